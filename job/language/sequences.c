/* Texts as the samples of a decoder that learns the next token. The model is the one that generates: beside
 * its tokens it gets a mask of ones, positions from 0 and empty caches. Short samples are padded at their
 * ends, which no earlier token can see. */
#include "job/data/kinds.h"
#include "job/data/metadata.h"
#include "job/language/corpus.h"
#include "job/tables/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <weft/file.h>

enum { USUAL_SEQUENCE = 128, USUAL_LONGEST_ROW = 512, LENGTH_UNIT = 16, NOT_JUDGED = -100 };

typedef enum { HOLDS_TOKENS, HOLDS_TARGETS, HOLDS_ONES, HOLDS_POSITIONS, HOLDS_ZEROS } Contents;

typedef struct {
    WeftDataset dataset;
    Corpus corpus;
    size_t length; /* of the longest sample */
    bool has_one_length;
    Contents *contents; /* these two are beside `dataset.columns` */
    int *axes;
} Sequences;

/* ---- Batches ---- */

static Passage passage_of(const Sequences *s, size_t sample) {
    return s->corpus.passages.count ? s->corpus.passages.items[sample]
                                    : (Passage){sample * s->length, (uint32_t)s->length + 1, 1};
}

/* Each length needs a plan, so there are only four for each power of two. */
static size_t batch_length(const Sequences *s, const size_t *samples, size_t count) {
    size_t length = s->has_one_length ? s->length : 1, unit = LENGTH_UNIT;
    for (size_t i = 0; i < count; i++)
        length = MAX(length, passage_of(s, samples[i]).count - 1);
    while (8 * unit < length)
        unit *= 2;
    return MIN(ROUND_UP(length, unit), s->length);
}

static WeftStatus fill_row(const Sequences *s, Contents contents, size_t sample, size_t length, int64_t *to,
                           int32_t *tokens, WeftError *error) {
    Passage passage = passage_of(s, sample);
    if (contents == HOLDS_TOKENS || contents == HOLDS_TARGETS)
        TRY(bytes_read(s->corpus.file, passage.first * sizeof *tokens, passage.count * sizeof *tokens, tokens,
                       error));
    for (size_t i = 0; i < length; i++) {
        bool is_real = i + 1 < passage.count;
        if (contents == HOLDS_TOKENS)
            to[i] = tokens[is_real ? i : passage.count - 1];
        else if (contents == HOLDS_TARGETS)
            to[i] = is_real && i + 1 >= passage.first_judged ? tokens[i + 1] : NOT_JUDGED;
        else
            to[i] = contents == HOLDS_ONES ? 1 : (int64_t)i;
    }
    return WEFT_OK;
}

static WeftStatus read_column(WeftDataset *self, size_t column, const size_t *samples, size_t count,
                              uint64_t variation, WeftTensor *to, WeftError *error) {
    const Sequences *s = (Sequences *)self;
    if (s->contents[column] == HOLDS_ZEROS) {
        memset(to->data, 0, weft_tensor_bytes(to));
        return WEFT_OK;
    }
    SCOPED_ARENA(scratch);
    size_t length = batch_length(s, samples, count), rows = s->axes[column] == 0 ? count : 1;
    int64_t *wide = ARENA_NEW(&scratch, int64_t, rows * length);
    int32_t *tokens = ARENA_NEW(&scratch, int32_t, length + 1);
    if (!wide || !tokens)
        return arena_error(&scratch, error);
    for (size_t i = 0; i < rows; i++)
        TRY(fill_row(s, s->contents[column], i < count ? samples[i] : 0, length, wide + i * length, tokens,
                     error));
    to->shape.dims[to->shape.rank - 1] = (int64_t)length;
    return weft_tensor_convert(&(WeftTensor){WEFT_INT64, to->shape, wide}, to, error);
}

static WeftStatus identify(WeftDataset *self, uint64_t *out, WeftError *error) {
    *out = hash_word(((Sequences *)self)->corpus.hash, ((Sequences *)self)->length).low;
    return WEFT_OK;
}

/* Only a memory limit asks. It is planned for the longest batch, and each further plan would take memory too.
 */
static WeftStatus measure(WeftDataset *self, size_t batch, size_t *bytes, WeftError *error) {
    Sequences *s = (Sequences *)self;
    s->has_one_length = true;
    *bytes = s->corpus.arena.reserved + (batch + 1) * (s->length + 1) * sizeof(int64_t);
    return WEFT_OK;
}

static void free_sequences(WeftDataset *self) {
    corpus_free(&((Sequences *)self)->corpus);
    free(self);
}

/* ---- Columns ---- */

static void add_column(Sequences *s, const char *name, WeftTensor tensor, Contents contents, int axis) {
    size_t index = s->dataset.n_columns++;
    s->dataset.columns[index] = (WeftFeed){arena_text(&s->corpus.arena, name), tensor};
    s->contents[index] = contents;
    s->axes[index] = axis;
}

static void add_input(Sequences *s, const WeftPort *port, WeftShape shape, Contents contents) {
    if (port)
        add_column(s, port->name, (WeftTensor){port->type, shape}, contents,
                   shape.rank == 2 ? 0 : WEFT_NO_SAMPLE_AXIS);
}

static WeftStatus add_columns(Sequences *s, const Decoder *d, const WeftProgram *program, WeftError *error) {
    Arena *arena = &s->corpus.arena;
    size_t most = d->caches.count + 6;
    if (!(s->dataset.columns = ARENA_NEW(arena, WeftFeed, most)) ||
        !(s->contents = ARENA_NEW(arena, Contents, most)) || !(s->axes = ARENA_NEW(arena, int, most)))
        return arena_error(arena, error);
    s->dataset.sample_axes = s->axes;
    WeftShape rows = {2, {1, (int64_t)s->length}};
    add_input(s, d->tokens, rows, HOLDS_TOKENS);
    add_input(s, d->mask, rows, HOLDS_ONES);
    add_input(s, d->positions, rows, HOLDS_POSITIONS);
    add_input(s, d->cache_positions, (WeftShape){1, {(int64_t)s->length}}, HOLDS_POSITIONS);
    if (d->has_past) { /* following the samples needs its contents, to choose a branch */
        static const int64_t no;
        WeftTensor flag = {d->has_past->type, {d->has_past->shape.rank != 0, {1}}, (void *)&no};
        add_column(s, d->has_past->name, flag, HOLDS_ZEROS, WEFT_NO_SAMPLE_AXIS);
    }
    EACH (cache, d->caches) {
        WeftTensor empty = cache->empty;
        empty.shape.dims[0] = 1;
        add_column(s, cache->past, empty, HOLDS_ZEROS, 0);
    }
    if (weft_program_target_name(program))
        add_column(s, weft_program_target_name(program), (WeftTensor){WEFT_INT64, rows}, HOLDS_TARGETS, 0);
    return arena->refused ? arena_error(arena, error) : WEFT_OK;
}

/* ---- Opening ---- */

static WeftStatus check_options(const WeftData *data, bool has_tables, WeftError *error) {
    const WeftTableOptions *table = &data->table;
    bool names_columns = data->text.prompt || data->text.answer || table->texts.count;
    if (!data->n_inputs || data->target || data->n_arrays)
        return error_set(error, WEFT_INVALID,
                         WEFT_NEXT_TOKEN " takes text files or tables, which are their own target");
    for (size_t i = 0; i < data->n_inputs; i++)
        if (is_table_name(data->inputs[i]) != has_tables)
            return error_set(error, WEFT_INVALID, "give text files or tables, not both");
    if (names_columns && !has_tables)
        return error_set(error, WEFT_INVALID, "%s is a text, and has no columns", data->inputs[0]);
    if (table->texts.count > 1 || (table->texts.count && (data->text.prompt || data->text.answer)))
        return error_set(error, WEFT_INVALID,
                         "give one --text-column, or --prompt-column and --answer-column");
    if (table->features.count || table->ignored.count || table->targets.count || table->id ||
        table->standardizes || table->decimal || table->max_tokens)
        return error_set(error, WEFT_INVALID,
                         "of the settings for tables, " WEFT_NEXT_TOKEN " takes only --text-column, "
                         "--tokenizer and --unquoted; the others are --prompt-column, --answer-column and "
                         "--sequence");
    return WEFT_OK;
}

static WeftStatus choose_length(Sequences *s, const Decoder *d, size_t wanted, bool has_tables,
                                WeftError *error) {
    size_t declared = d->tokens->shape.rank == 2 ? (size_t)MAX(d->tokens->shape.dims[1], 0) : 0;
    size_t context = d->context ? (size_t)d->context : INT32_MAX - 1;
    s->has_one_length = declared || !has_tables;
    s->length = wanted     ? wanted
                : declared ? declared
                           : MIN(has_tables ? USUAL_LONGEST_ROW : USUAL_SEQUENCE, context);
    if (declared && s->length != declared)
        return error_set(error, WEFT_INVALID, "input '%s' is %s, so it cannot take sequences of %zu",
                         d->tokens->name, port_label(d->tokens).text, s->length);
    if (s->length > context)
        return error_set(error, WEFT_INVALID, "a sequence of %zu is longer than the model's context of %zu",
                         s->length, context);
    return WEFT_OK;
}

static WeftStatus read_texts(Sequences *s, Scribe *scribe, const WeftData *data, WeftNotes notes,
                             WeftError *error) {
    for (size_t i = 0; i < data->n_inputs; i++)
        TRY(scribe_add_text(scribe, data->inputs[i], error));
    uint64_t n_tokens = s->corpus.n_tokens;
    Label files = names_label(data->inputs, data->n_inputs);
    if (n_tokens <= s->length)
        return error_set(error, WEFT_INVALID,
                         "%s: %" PRIu64 " tokens are too few for one sequence of %zu and the token after it; "
                         "--sequence changes that",
                         files.text, n_tokens, s->length);
    s->dataset.count = (size_t)((n_tokens - 1) / s->length);
    notes_say(notes, "%s: %" PRIu64 " tokens, in %zu sequences of %zu", files.text, n_tokens,
              s->dataset.count, s->length);
    return WEFT_OK;
}

static WeftStatus read_tables(Sequences *s, Scribe *scribe, const WeftData *data, WeftNotes notes,
                              WeftError *error) {
    for (size_t i = 0; i < data->n_inputs; i++)
        TRY(scribe_add_table(scribe, data->inputs[i], data, s->length, notes, error));
    s->dataset.count = s->corpus.passages.count;
    size_t longest = 1;
    EACH (passage, s->corpus.passages)
        longest = MAX(longest, passage->count - 1);
    s->length = s->has_one_length ? s->length : longest;
    return WEFT_OK;
}

static WeftStatus open_decoder(Decoder *d, const WeftData *data, const WeftModel *model, WeftError *error) {
    SCOPED_ARENA(scratch);
    const char *own, *path = weft_model_path(model);
    TRY(find_beside_model(model, "tokenizer.json", &scratch, &own, error));
    if (!own && data->table.tokenizer) /* a model that was saved alone has its settings there too */
        path = data->table.tokenizer;
    if (!path)
        return error_set(error, WEFT_INVALID,
                         "a model that comes from no file needs a tokenizer to be named");
    TRY(decoder_adopt(d, model, path, data->table.tokenizer, error));
    const WeftPort *port;
    for (size_t i = 0; (port = weft_model_output(model, i)); i++)
        if (same_text(port->name, d->logits) && port->shape.rank == 3 && port->shape.dims[1] == 1 &&
            d->tokens->shape.rank == 2 && d->tokens->shape.dims[1] != 1)
            return error_set(error, WEFT_UNSUPPORTED,
                             "the logits are %s, but a loss needs those of every position: export them all, "
                             "which for GenAI's builder is without prune_lm_head",
                             port_label(port).text);
    if (!data->prediction && !same_text(weft_model_output(model, 0)->name, d->logits))
        return error_set(error, WEFT_INVALID, "the logits are not the first output: give --prediction %s",
                         d->logits);
    return WEFT_OK;
}

static WeftStatus open_sequences(const WeftData *data, const WeftModel *model, const WeftProgram *program,
                                 WeftNotes notes, WeftDataset **out, WeftError *error) {
    __attribute__((cleanup(decoder_close))) Decoder decoder = {0};
    __attribute__((cleanup(scribe_close))) Scribe scribe = {0};
    if (!same_text(data->loss, WEFT_NEXT_TOKEN))
        return error_set(
            error, WEFT_INVALID,
            "a text file, --sequence, --prompt-column and --answer-column need --loss " WEFT_NEXT_TOKEN);
    bool has_tables = data->n_inputs && is_table_name(data->inputs[0]);
    TRY(check_options(data, has_tables, error));
    TRY(open_decoder(&decoder, data, model, error));
    Sequences *s = calloc(1, sizeof *s);
    if (!s)
        return error_no_memory(error, sizeof *s);
    s->dataset =
        (WeftDataset){.read = read_column, .free = free_sequences, .identify = identify, .measure = measure};
    *out = &s->dataset;
    TRY(choose_length(s, &decoder, data->text.sequence, has_tables, error));
    TRY(scribe_open(&scribe, &s->corpus, &decoder, error));
    TRY((has_tables ? read_tables : read_texts)(s, &scribe, data, notes, error));
    return add_columns(s, &decoder, program, error);
}

bool is_for_language(const WeftData *data) {
    bool has_text =
        data->n_inputs && (has_ending(data->inputs[0], ".txt") || has_ending(data->inputs[0], ".txt.gz"));
    return has_text || data->text.sequence || data->text.prompt || data->text.answer;
}

static bool claims(const WeftData *data, const WeftModel *model) {
    return same_text(data->loss, WEFT_NEXT_TOKEN) || is_for_language(data);
}

const DataKind language_data = {.claims = claims, .open = open_sequences};
