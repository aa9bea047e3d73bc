/* weft generate: a language model continues a text. */
#include "commands.h"

#include "frame/overwrites.h"
#include "job/language/decoder.h"
#include <stdlib.h>
#include <unistd.h>
#include <weft/generate.h>

static const char *prompt, *prompt_path, *tokenizer_path;
static int64_t max_tokens = 256, top_k = 50, context, piece;
static double temperature = 1, top_p = 1;
static bool ignores_eos;
static Texts stop_tokens;

typedef struct {
    Session session;
    WeftGenerator *generator;
    size_t n_prompt, n_new;
    double prompt_ms, decode_ms;
    WeftTextEnding ending;
    bool is_in_line;
} Generating;

static WeftStatus add_file(WeftGenerator *generator, WeftError *error) {
    FILE *file = same_text(prompt_path, "-") ? stdin : fopen(prompt_path, "re");
    if (!file)
        return error_errno(error, "cannot open %s", prompt_path);
    AUTO_FREE char *text = NULL;
    size_t room = 0;
    ssize_t size = getdelim(&text, &room, '\0', file);
    WeftStatus status = ferror(file) ? error_errno(error, "cannot read %s", prompt_path) : WEFT_OK;
    if (file != stdin)
        fclose(file);
    TRY(status);
    if (size > 0 && !text[size - 1])
        return error_set(error, WEFT_INVALID, "%s is not text in UTF-8: it has a zero byte", prompt_path);
    const char *start = size <= 0 ? "" : starts_with(text, "\xef\xbb\xbf") ? text + 3 : text;
    return error_context(error, weft_generator_add_text(generator, start, strlen(start), error), "%s",
                         prompt_path);
}

static WeftStatus start_answer(Generating *g, WeftError *error) {
    AUTO_FREE int64_t *stops = allocate(stop_tokens.count + 1, sizeof *stops);
    for (size_t i = 0; i < stop_tokens.count; i++)
        if ((stops[i] = weft_tokenizer_id(weft_generator_tokenizer(g->generator), stop_tokens.items[i])) < 0)
            return error_set(
                error, WEFT_INVALID,
                "--stop-token: the vocabulary has no '%s'; `weft tokenize` shows how it spells a text",
                name_label(stop_tokens.items[i]).text);
    WeftSampling sampling = {
        .max_tokens = (size_t)max_tokens,
        .temperature = temperature,
        .top_k = (size_t)top_k,
        .top_p = top_p,
        .seed = g->session.seed,
        .ignores_eos = ignores_eos,
        .stop_tokens = stops,
        .n_stop_tokens = stop_tokens.count,
    };
    TRY(weft_generator_start(g->generator, &sampling, error));
    weft_generator_tokens(g->generator, &g->n_prompt);
    return WEFT_OK;
}

static WeftStatus prepare(Generating *g, const char *path, WeftError *error) {
    Session *session = &g->session;
    TRY(session_load(session, path, error));
    TRY(decoder_visit_files(path, spare_file, error));
    SCOPED_ARENA(scratch);
    const char *model_path;
    TRY(decoder_find_model(&scratch, path, &model_path, error));
    TRY(spare_file(model_path, error));
    WeftGeneratorSpec spec = {
        .path = path,
        .model = session->model,
        .tokenizer = tokenizer_path,
        .options = session->options,
        .context = (size_t)context,
        .piece = (size_t)piece,
        .notes = said_notes,
    };
    memory_limit_generator(&spec);
    TRY(weft_generator_new(&spec, &g->generator, error));
    session->program = weft_generator_program(g->generator);
    session->request = weft_generator_request(g->generator);
    TRY(prompt ? weft_generator_add_text(g->generator, prompt, strlen(prompt), error)
               : add_file(g->generator, error));
    TRY(start_answer(g, error));
    return session_start(session, error);
}

/* What a model writes must not steer the terminal. */
static void show(Generating *g, const WeftGenerated *next, bool is_terminal) {
    for (size_t at = 0, length; at < next->size; at += MAX(length, 1)) {
        const char *text = next->text + at;
        length = !is_terminal ? next->size : *text == '\n' || *text == '\t' ? 1 : printable_length(text);
        fwrite(length ? text : "?", 1, MAX(length, 1), stdout);
    }
    g->is_in_line = next->size ? next->text[next->size - 1] != '\n' : g->is_in_line;
    fflush(stdout);
}

static WeftStatus write_answer(Generating *g, WeftError *error) {
    bool is_terminal = isatty(STDOUT_FILENO);
    catch_interrupts(g->session.request);
    for (double start = now_ms(); !g->ending; g->n_new++) {
        WeftGenerated next;
        WeftStatus status = weft_generator_next(g->generator, &next, error);
        /* --check-finite can say more of scores that are not finite. */
        TRY(session_ran(&g->session, status == WEFT_CHECK_FAILED ? WEFT_OK : status, error));
        TRY(status);
        g->ending = next.ending;
        if (!wants_json)
            show(g, &next, is_terminal);
        if (ferror(stdout))
            return error_errno(error, "cannot write to standard output");
        *(g->n_new ? &g->decode_ms : &g->prompt_ms) = now_ms() - start - (g->n_new ? g->prompt_ms : 0);
    }
    return WEFT_OK;
}

static json_t *json_ids(const int64_t ids[], size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer(ids[i]));
    return list;
}

static WeftStatus report(Generating *g, WeftError *error) {
    size_t count, size;
    const int64_t *ids = weft_generator_tokens(g->generator, &count);
    if (g->ending == WEFT_CONTEXT_FULL)
        say("stopped, because the context of %zu tokens is full", count);
    if (g->ending == WEFT_MAX_TOKENS && !flag_was_given("max-tokens"))
        say("stopped after %zu tokens; --max-tokens allows more", g->n_new);
    if (!wants_json) {
        say("a prompt of %zu tokens in %.0f ms, then %.1f tokens a second; peak memory %s", g->n_prompt,
            g->prompt_ms, g->n_new > 1 ? 1e3 * (double)(g->n_new - 1) / g->decode_ms : 1e3 / g->prompt_ms,
            size_label(peak_rss_bytes()).text);
        return WEFT_OK;
    }
    const char *text;
    TRY(weft_generator_answer(g->generator, &text, &size, error));
    json_object_update_new(g->session.json,
                           json_pack("{so so ss% ss sf sf sI}", "prompt_tokens", json_ids(ids, g->n_prompt),
                                     "tokens", json_ids(ids + g->n_prompt, g->n_new), "text", text, size,
                                     "ending", weft_text_ending_name(g->ending), "prompt_ms", g->prompt_ms,
                                     "decode_ms", g->decode_ms, "peak_rss_bytes",
                                     (json_int_t)peak_rss_bytes()));
    return WEFT_OK;
}

static WeftStatus check_flags(WeftError *error) {
    if (!prompt == !prompt_path)
        return error_set(error, WEFT_INVALID, "give either --prompt TEXT or --prompt-file FILE");
    if (prompt_path)
        TRY(spare_file(prompt_path, error));
    if (top_p <= 0 || top_p > 1)
        return error_set(error, WEFT_INVALID, "--top-p must be above 0, and at most 1");
    if (temperature == 0 && (flag_was_given("top-k") || flag_was_given("top-p")))
        say("note: --temperature 0 always takes the likeliest token, so --top-k and --top-p change nothing");
    return WEFT_OK;
}

static WeftStatus generate(const Texts *operands, WeftError *error) {
    TRY(check_flags(error));
    Generating g = {0};
    WeftStatus status = prepare(&g, operands->items[0], error);
    if (status == WEFT_OK)
        status = write_answer(&g, error);
    if (g.is_in_line)
        putchar('\n');
    fflush(stdout);
    if (status == WEFT_OK)
        status = report(&g, error);
    g.session.borrows_request = true;
    status = session_close(&g.session, status, error);
    weft_generator_free(g.generator);
    return status;
}

const Command generate_command = {
    .name = "generate",
    .operands = "FOLDER",
    .summary = "Continue a text with a language model; FOLDER has its model.onnx and tokenizer.json",
    .examples = "  weft generate smollm2 --prompt \"The capital of France is\" --temperature 0\n"
                "  weft generate smollm2 --prompt-file chat.txt --temperature 0.7 --top-p 0.9 --seed 3\n"
                "  weft generate gpt2/onnx/decoder_model_merged.onnx --prompt \"Once upon\" --json\n",
    .flags =
        (const Flag[]){
            {"prompt", FLAG_TEXT, &prompt, "TEXT", "the text to continue; it may spell out special tokens"},
            {"prompt-file", FLAG_TEXT, &prompt_path, "FILE", "the same from a file; - is standard input"},
            {"max-tokens", FLAG_COUNT, &max_tokens, "N", "the most new tokens (default: 256)"},
            {"temperature", FLAG_NUMBER, &temperature, "X",
             "0 always takes the likeliest token (default: 1)"},
            {"top-k", FLAG_NATURAL, &top_k, "N", "draw from the N likeliest tokens; 0 is all (default: 50)"},
            {"top-p", FLAG_NUMBER, &top_p, "X", "and from the fewest of those that make up X (default: 1)"},
            {"ignore-eos", FLAG_SWITCH, &ignores_eos, .help = "go on after the model's own end tokens"},
            {"stop-token", FLAG_LIST, &stop_tokens, "TOKEN", "also stop at this token; repeatable"},
            {"context", FLAG_COUNT, &context, "N", "the most tokens in all (default: the model's)"},
            {"piece", FLAG_COUNT, &piece, "N", "compute the prompt N tokens at a time (default: 256)"},
            {"tokenizer", FLAG_TEXT, &tokenizer_path, "FILE", "a tokenizer.json in place of the folder's"},
            {0},
        },
    .groups = {&adapter_flags, &compile_flags, &memory_limit_flags, &watch_flags, &json_flags},
    .run = generate,
};
