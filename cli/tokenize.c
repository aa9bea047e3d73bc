/* weft tokenize: the tokens that a tokenizer.json makes of each line of a text, and the way back. */
#include "commands.h"

#include <stdlib.h>
#include <weft/tokenizer.h>

static const char *input_path, *given_text;
static int64_t max_length;
static bool has_pairs, without_special, decodes;

typedef struct {
    WeftTokenizer *tokenizer;
    WeftCoder *coder;
    size_t n_lines, n_cut;

    /* The lists for --json, as text: as jansson's values they would cost more than the tokenizing. They are
     * printed last, so that a failure leaves no half of an object. */
    struct {
        FILE *stream;
        char *text;
        size_t size;
    } results, type_ids;
} Tokenizing;

static void write_list(FILE *stream, bool is_first, const int64_t *numbers, size_t count) {
    fputs(is_first ? "[" : ",[", stream);
    for (size_t i = 0; i < count; i++) { /* fprintf() would take a third of the command's time */
        char digits[24], *start = digits + sizeof digits;
        for (int64_t rest = numbers[i]; rest || start == digits + sizeof digits; rest /= 10)
            *--start = (char)('0' + rest % 10);
        if (i)
            *--start = ',';
        fwrite_unlocked(start, 1, (size_t)(digits + sizeof digits - start), stream);
    }
    fputc(']', stream);
}

static void print_tokens(const WeftTokenizer *tokenizer, const WeftTokens *tokens) {
    for (size_t i = 0; i < tokens->count; i++)
        printf(i ? " %d" : "%d", (int)tokens->ids[i]);
    for (size_t i = 0; i < tokens->count; i++) {
        const char *token = weft_tokenizer_token(tokenizer, tokens->ids[i]);
        printf("%c%s", i ? ' ' : '\t', name_label(token ? token : "?").text);
    }
    putchar('\n');
}

static WeftStatus encode_line(Tokenizing *t, const char *line, size_t size, WeftError *error) {
    WeftEncodeInput input = {
        .text = line, .size = size, .max_length = (size_t)max_length, .without_special = without_special};
    if (has_pairs) {
        const char *tab = memchr(line, '\t', size);
        if (!tab)
            return error_set(error, WEFT_INVALID, "--pairs needs a tab between the two texts");
        input.size = (size_t)(tab - line);
        input.pair = tab + 1;
        input.pair_size = size - input.size - 1;
    }
    WeftTokens tokens;
    TRY(weft_coder_encode(t->coder, &input, &tokens, error));
    t->n_cut += tokens.dropped > 0;
    if (wants_json)
        write_list(t->results.stream, t->n_lines == 1, tokens.ids, tokens.count);
    else
        print_tokens(t->tokenizer, &tokens);
    if (wants_json && has_pairs)
        write_list(t->type_ids.stream, t->n_lines == 1, tokens.type_ids, tokens.count);
    return WEFT_OK;
}

/* The ids end at a tab, so what encoding prints can be read back. */
static WeftStatus decode_line(Tokenizing *t, const char *line, size_t size, WeftError *error) {
    static const char between[] = " ,[]";
    AUTO_FREE int64_t *ids = allocate(size + 1, sizeof *ids);
    size_t count = 0;
    for (char *end; *(line += strspn(line, between)) && *line != '\t'; line = end, count++) {
        ids[count] = strtoll(line, &end, 10);
        if (end == line || !weft_tokenizer_token(t->tokenizer, ids[count]))
            return error_set(error, WEFT_INVALID, "\"%.*s\" is not the id of a token",
                             (int)strcspn(line, between), line);
    }
    const char *text;
    TRY(weft_coder_decode(t->coder, ids, count, without_special, &text, &size, error));
    if (!wants_json) {
        fwrite(text, 1, size, stdout);
        putchar('\n');
        return WEFT_OK;
    }
    json_auto_t *json = json_stringn(text, size);
    fputs(t->n_lines == 1 ? "" : ",", t->results.stream);
    return json_dumpf(json, t->results.stream, JSON_ENCODE_ANY)
               ? error_set(error, WEFT_NO_MEMORY, "out of memory")
               : WEFT_OK;
}

static WeftStatus take_line(Tokenizing *t, const char *line, size_t size, WeftError *error) {
    t->n_lines++;
    return decodes ? decode_line(t, line, size, error) : encode_line(t, line, size, error);
}

static WeftStatus take_file(Tokenizing *t, WeftError *error) {
    FILE *file = same_text(input_path, "-") ? stdin : fopen(input_path, "re");
    if (!file)
        return error_errno(error, "cannot open %s", input_path);
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    WeftStatus status = WEFT_OK;
    for (ssize_t size; status == WEFT_OK && (size = getline(&line, &capacity, file)) > 0;) {
        size -= line[size - 1] == '\n';
        size -= size && line[size - 1] == '\r';
        line[size] = 0;
        size_t mark = !t->n_lines && strncmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        status = take_line(t, line + mark, (size_t)size - mark, error);
        error_context(error, status, "%s, line %zu", input_path, t->n_lines);
    }
    if (status == WEFT_OK && !feof(file))
        status = error_errno(error, "cannot read %s", input_path);
    if (file != stdin)
        fclose(file);
    return status;
}

static WeftStatus take_input(Tokenizing *t, WeftError *error) {
    t->results.stream = open_memstream(&t->results.text, &t->results.size);
    t->type_ids.stream = open_memstream(&t->type_ids.text, &t->type_ids.size);
    if (!t->results.stream || !t->type_ids.stream)
        return error_errno(error, "cannot keep the results");
    TRY(given_text ? take_line(t, given_text, strlen(given_text), error) : take_file(t, error));
    if (fflush(t->results.stream) || fflush(t->type_ids.stream) || ferror(t->results.stream) ||
        ferror(t->type_ids.stream))
        return error_errno(error, "cannot keep the results");
    if (t->n_cut)
        say("%zu of %zu texts were cut to %d tokens", t->n_cut, t->n_lines, (int)max_length);
    if (wants_json)
        printf("{\"%s\":[%s]%s%s%s}\n", decodes ? "texts" : "ids", t->results.text,
               has_pairs ? ",\"type_ids\":[" : "", t->type_ids.text, has_pairs ? "]" : "");
    return WEFT_OK;
}

static WeftStatus tokenize(const Texts *operands, WeftError *error) {
    if (!input_path == !given_text)
        return error_set(error, WEFT_INVALID, "give either --input FILE or --text TEXT");
    if (decodes && (has_pairs || max_length))
        return error_set(error, WEFT_INVALID, "--pairs and --max-length do not apply to --decode");
    const char *given = operands->items[0];
    AUTO_FREE char *path = format_text("%s%s", given, is_folder(given) ? "/tokenizer.json" : "");
    Tokenizing t = {0};
    TRY(weft_tokenizer_load(path, &t.tokenizer, error));
    WeftStatus status = weft_coder_new(t.tokenizer, &t.coder, error);
    if (status == WEFT_OK)
        status = take_input(&t, error);
    if (t.results.stream)
        fclose(t.results.stream);
    if (t.type_ids.stream)
        fclose(t.type_ids.stream);
    free(t.results.text);
    free(t.type_ids.text);
    weft_coder_free(t.coder);
    weft_tokenizer_free(t.tokenizer);
    return status;
}

const Command tokenize_command = {
    .name = "tokenize",
    .operands = "TOKENIZER",
    .summary = "Turn lines of text into token ids, or back; TOKENIZER is a tokenizer.json or its folder",
    .examples = "  weft tokenize tokenizer.json --text \"Hello, world\"\n"
                "  weft tokenize tokenizer.json --input lines.txt --json\n"
                "  weft tokenize tokenizer.json --decode --text \"7592 1010 2088\"\n",
    .flags =
        (const Flag[]){
            {"input", FLAG_TEXT, &input_path, "FILE", "a text on each line, in UTF-8; - is standard input"},
            {"text", FLAG_TEXT, &given_text, "TEXT", "one text, in place of a file"},
            {"pairs", FLAG_SWITCH, &has_pairs, .help = "each line is two texts with a tab between them"},
            {"max-length", FLAG_COUNT, &max_length, "N", "cut to N tokens, the special ones included"},
            {"no-special", FLAG_SWITCH, &without_special,
             .help = "add no special tokens; with --decode, leave them out"},
            {"decode", FLAG_SWITCH, &decodes, .help = "each line is ids, to be turned into text"},
            {0},
        },
    .groups = {&json_flags},
    .run = tokenize,
};
