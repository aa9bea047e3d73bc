/* A table's rows as passages: a prompt, and an answer that ends in a stop token. Each is tokenized alone, as
 * the prompt will be when the model generates. */
#include "job/language/corpus.h"

#include "job/tables/reader.h"

typedef struct {
    Scribe *scribe;
    Table *table;
    size_t prompt, answer; /* columns. SIZE_MAX: there is no prompt */
    size_t longest;
    size_t n_cut, n_left_out;
    Arena scratch;
    ARRAY(int64_t) ids; /* of one row */
} Dialogues;

/* ---- Columns ---- */

static const char *usual_names[] = {"prompt", "question",   "instruction", "input",  "context", "system",
                                    "answer", "completion", "response",    "output", "text"};

/* Where each kind starts. Prompts are followed by what is at most a part of one. */
enum { PROMPTS = 0, PARTS = 4, ANSWERS = 6, TEXTS = 10, END = COUNT(usual_names) };

/* The first column with such a name, other than `taken`; or SIZE_MAX. */
static size_t find_usual(const Table *table, size_t first, size_t end, size_t taken) {
    size_t column;
    for (size_t i = first; i < end; i++)
        if (find_column(table, usual_names[i], &column, &(WeftError){0}) == WEFT_OK && column != taken)
            return column;
    return SIZE_MAX;
}

/* A guess must not leave out what the answers reply to. */
static WeftStatus guess_prompt(Dialogues *d, WeftError *error) {
    const Table *table = d->table;
    d->prompt = find_usual(table, PROMPTS, PARTS, d->answer);
    size_t more = d->prompt == SIZE_MAX ? SIZE_MAX : find_usual(table, PROMPTS, ANSWERS, d->prompt);
    if (more == SIZE_MAX || more == d->answer)
        return WEFT_OK;
    return error_set(error, WEFT_INVALID,
                     "%s has both '%s' and '%s', but a prompt is one column: join them, or choose one with "
                     "--prompt-column",
                     table->path, name_label(table->header.items[d->prompt]).text,
                     name_label(table->header.items[more]).text);
}

static WeftStatus choose_columns(Dialogues *d, const char *prompt, const char *answer, bool takes_prompt,
                                 WeftError *error) {
    const Table *table = d->table;
    d->prompt = SIZE_MAX;
    d->answer = find_usual(table, ANSWERS, END, SIZE_MAX);
    if (prompt)
        TRY(find_column(table, prompt, &d->prompt, error));
    if (answer)
        TRY(find_column(table, answer, &d->answer, error));
    if (takes_prompt && !prompt)
        TRY(guess_prompt(d, error));
    bool lacks_prompt = takes_prompt && d->prompt == SIZE_MAX && table->header.count > 1 &&
                        d->answer != find_usual(table, TEXTS, END, SIZE_MAX);
    if (d->answer == SIZE_MAX || d->answer == d->prompt || lacks_prompt)
        return error_set(error, WEFT_INVALID,
                         "%s has the columns %s: name two with --prompt-column and --answer-column, or one "
                         "with --text-column",
                         table->path, names_label(table->header.items, table->header.count).text);
    return WEFT_OK;
}

/* ---- Rows ---- */

static WeftStatus add_ids(Dialogues *d, const int64_t *ids, size_t count, WeftError *error) {
    for (size_t i = 0; i < count; i++)
        if (!ARRAY_PUSH(&d->scratch, &d->ids, ids[i]))
            return arena_error(&d->scratch, error);
    return WEFT_OK;
}

static WeftStatus add_cell(Dialogues *d, size_t column, WeftError *error) {
    const char *text = column == SIZE_MAX ? "" : table_cell(d->table, column);
    WeftTokens tokens;
    WeftError fault;
    if (!*text)
        return WEFT_OK;
    if (scribe_encode(d->scribe, text, strlen(text), &tokens, &fault) != WEFT_OK)
        return fault.status == WEFT_INVALID ? cell_error(d->table, column, error, "%s", fault.message)
                                            : error_copy(error, &fault);
    size_t skipped = d->ids.count == d->scribe->opening.count && scribe_opens_twice(d->scribe, tokens);
    return add_ids(d, tokens.ids + skipped, tokens.count - skipped, error);
}

static bool ends_in_stop(const Dialogues *d) {
    EACH (stop, d->scribe->decoder->stop_tokens)
        if (d->ids.count && *stop == d->ids.items[d->ids.count - 1])
            return true;
    return false;
}

static WeftStatus add_row(Dialogues *d, WeftError *error) {
    Scribe *scribe = d->scribe;
    const Decoder *decoder = scribe->decoder;
    d->ids.count = 0;
    TRY(add_ids(d, scribe->opening.items, scribe->opening.count, error));
    TRY(add_cell(d, d->prompt, error));
    size_t n_before = d->ids.count, first_judged = MAX(n_before, 1);
    TRY(add_cell(d, d->answer, error));
    bool has_answer = d->ids.count > n_before;
    if (!ends_in_stop(d))
        TRY(add_ids(d, decoder->stop_tokens.items, MIN(decoder->stop_tokens.count, 1), error));
    size_t count = MIN(d->ids.count, d->longest + 1);
    if (!has_answer || count <= first_judged) {
        d->n_left_out++;
        return WEFT_OK;
    }
    d->n_cut += count < d->ids.count;
    Corpus *corpus = scribe->corpus;
    corpus->hash = hash_word(hash_word(corpus->hash, count), first_judged);
    if (!ARRAY_PUSH(&corpus->arena, &corpus->passages,
                    (Passage){corpus->n_tokens, (uint32_t)count, (uint32_t)first_judged}))
        return arena_error(&corpus->arena, error);
    return scribe_append(scribe, d->ids.items, count, error);
}

static WeftStatus add_rows(Dialogues *d, WeftError *error) {
    for (;;) {
        TRY(table_next(d->table, error));
        if (!d->table->has_row)
            return WEFT_OK;
        TRY(add_row(d, error));
    }
}

static void describe(const Dialogues *d, size_t count, WeftNotes notes) {
    const char *path = d->table->path, *const *header = d->table->header.items;
    if (d->prompt == SIZE_MAX)
        notes_say(notes, "%s: %zu texts in '%s'", path, count, name_label(header[d->answer]).text);
    else
        notes_say(notes, "%s: %zu answers in '%s', each after its prompt in '%s'", path, count,
                  name_label(header[d->answer]).text, name_label(header[d->prompt]).text);
    if (d->n_cut)
        notes_say(notes, "%s: %zu of them are cut to %zu tokens, which --sequence changes", path, d->n_cut,
                  d->longest);
    if (d->n_left_out)
        notes_say(notes, "%s: %zu more rows are left out, since they have no answer within %zu tokens", path,
                  d->n_left_out, d->longest);
}

WeftStatus scribe_add_table(Scribe *scribe, const char *path, const WeftData *data, size_t longest,
                            WeftNotes notes, WeftError *error) {
    SCOPED_TABLE(table);
    const WeftColumns *texts = &data->table.texts;
    const char *prompt = data->text.prompt, *answer = texts->count ? texts->names[0] : data->text.answer;
    const char *names[] = {answer, prompt};
    Names expected = {.items = names + !answer, .count = (size_t)(!!answer + !!prompt)};
    if (!expected.count)
        expected = (Names){.items = usual_names, .count = COUNT(usual_names)};
    TRY(table_open(path, &expected, data->table.is_unquoted, &table, error));
    Dialogues d = {scribe, &table, .longest = longest};
    TRY(choose_columns(&d, prompt, answer, !texts->count, error));
    size_t before = scribe->corpus->passages.count;
    WeftStatus status = add_rows(&d, error);
    arena_free(&d.scratch);
    if (status == WEFT_OK)
        describe(&d, scribe->corpus->passages.count - before, notes);
    return status;
}
