#include "job/tables/rows.h"

#include "job/data/kinds.h"
#include "job/data/labels.h"
#include "job/data/metadata.h"
#include <inttypes.h>
#include <stdlib.h>

/* ---- Batches ---- */

static bool lies_in_heap(const Part *part) {
    return part->holding == HOLDS_STRING || part->holding == HOLDS_TOKENS;
}

static WeftStatus load_extents(Rows *rows, size_t row, WeftError *error) {
    for (size_t i = 0; i < rows->parts.count; i++) {
        if (!lies_in_heap(&rows->parts.items[i]) || i == rows->id_part)
            continue;
        const Field *place = rows->fields + row * rows->n_fields + rows->parts.items[i].first;
        void *bytes = arena_alloc(&rows->batch, (size_t)place[1].integer, 1);
        if (!(rows->extents[row * rows->parts.count + i] = bytes))
            return arena_error(&rows->batch, error);
        TRY(bytes_read(rows->heap.file, (uint64_t)place[0].integer, (size_t)place[1].integer, bytes, error));
    }
    return WEFT_OK;
}

/* Each column asks for the same samples, so they are read once. */
static WeftStatus load_batch(Rows *rows, const size_t *samples, size_t count, WeftError *error) {
    if (count == rows->n_samples && (!count || memcmp(samples, rows->samples, count * sizeof *samples) == 0))
        return WEFT_OK;
    size_t size = rows->n_fields * sizeof(Field);
    arena_free(&rows->batch);
    rows->n_samples = 0;
    if (!(rows->samples = arena_copy(&rows->batch, samples, count * sizeof *samples)) ||
        !(rows->fields = arena_alloc(&rows->batch, count, size)) ||
        !(rows->extents = ARENA_NEW(&rows->batch, const void *, count * rows->parts.count)))
        return arena_error(&rows->batch, error);
    for (size_t i = 0, run; i < count; i += run) {
        for (run = 1; i + run < count && samples[i + run] == samples[i] + run;)
            run++;
        TRY(bytes_read(rows->records.file, samples[i] * size, run * size, rows->fields + i * rows->n_fields,
                       error));
    }
    for (size_t i = 0; i < count; i++)
        TRY(load_extents(rows, i, error));
    rows->n_samples = count;
    return WEFT_OK;
}

/* Text `index` of the batch, where each sample has `n_texts` of them in its first parts. */
static const Token *tokens_at(const Rows *rows, size_t index, size_t n_texts, size_t *count) {
    size_t sample = index / n_texts, part = index % n_texts;
    *count = (size_t)rows->fields[sample * rows->n_fields + rows->parts.items[part].first + 1].integer /
             sizeof(Token);
    return rows->extents[sample * rows->parts.count + part];
}

static WeftStatus give_tokens(const Rows *rows, const Supply *supply, WeftTensor *to, WeftError *error) {
    SCOPED_ARENA(scratch);
    int64_t *last_dim = &to->shape.dims[to->shape.rank - 1];
    size_t each = rows->layout.has_texts_apart ? 2 : 1, n_texts = each * rows->n_samples, count;
    size_t length = supply->has_fixed_length ? (size_t)*last_dim : 1;
    for (size_t i = 0; i < n_texts; i++) {
        tokens_at(rows, i, each, &count);
        length = MAX(length, count);
    }
    *last_dim = (int64_t)length;
    int64_t *wide = ARENA_NEW(&scratch, int64_t, n_texts * length);
    if (!wide)
        return arena_error(&scratch, error);
    for (size_t i = 0; i < n_texts; i++) {
        const Token *tokens = tokens_at(rows, i, each, &count);
        pad_tokens(&rows->coder.info, supply->feeding, tokens, count, length, wide + i * length);
    }
    return weft_tensor_convert(&(WeftTensor){WEFT_INT64, to->shape, wide}, to, error);
}

static WeftStatus read_column(WeftDataset *self, size_t column, const size_t *samples, size_t count,
                              uint64_t variation, WeftTensor *to, WeftError *error) {
    Rows *rows = (Rows *)self;
    const Supply *supply = &rows->supplies[column];
    const Part *part = &rows->parts.items[supply->part];
    TRY(load_batch(rows, samples, count, error));
    if (part->holding == HOLDS_TOKENS)
        return give_tokens(rows, supply, to, error);
    WeftShape shape = {1, {(int64_t)weft_tensor_elements(&self->columns[column].tensor)}};
    size_t size = weft_tensor_bytes(&self->columns[column].tensor);
    for (size_t i = 0; i < count; i++) {
        Field *fields = rows->fields + i * rows->n_fields + part->first;
        if (part->holding == HOLDS_STRING)
            ((const void **)to->data)[i] = rows->extents[i * rows->parts.count + supply->part];
        else if (part->holding == HOLDS_LABEL && shape.dims[0] > 1)
            set_label(to, i, (int64_t)fields->number);
        else
            TRY(weft_tensor_convert(&(WeftTensor){WEFT_FLOAT64, shape, fields},
                                    &(WeftTensor){to->type, shape, (char *)to->data + i * size}, error));
    }
    return WEFT_OK;
}

static WeftStatus name_row(WeftDataset *self, size_t sample, const char **out, WeftError *error) {
    Rows *rows = (Rows *)self;
    Field place[2];
    TRY(bytes_read(rows->records.file,
                   (sample * rows->n_fields + rows->parts.items[rows->id_part].first) * sizeof(Field),
                   sizeof place, place, error));
    char *name = realloc(rows->name, (size_t)place[1].integer);
    if (!name)
        return error_no_memory(error, (size_t)place[1].integer);
    *out = rows->name = name;
    return bytes_read(rows->heap.file, (uint64_t)place[0].integer, (size_t)place[1].integer, name, error);
}

static WeftStatus identify(WeftDataset *self, uint64_t *out, WeftError *error) {
    *out = ((Rows *)self)->hash.low;
    return WEFT_OK;
}

static WeftStatus measure(WeftDataset *self, size_t batch, size_t *bytes, WeftError *error) {
    const Rows *rows = (Rows *)self;
    size_t tokens = rows->longest * (rows->layout.has_texts_apart ? 2 : 1);
    *bytes = rows->arena.reserved + rows->records.pending.room + rows->heap.pending.room +
             batch * (rows->n_fields * sizeof(Field) + tokens * (sizeof(Token) + sizeof(int64_t)));
    return WEFT_OK;
}

static void free_rows(WeftDataset *self) {
    Rows *rows = (Rows *)self;
    text_coder_close(&rows->coder);
    bytes_free(rows->records.file);
    bytes_free(rows->heap.file);
    free(rows->records.pending.bytes);
    free(rows->heap.pending.bytes);
    free(rows->name);
    arena_free(&rows->batch);
    arena_free(&rows->arena);
    free(rows);
}

/* ---- Which part feeds which input ---- */

static bool add_part(Rows *rows, Part part) {
    part.first = rows->n_fields;
    rows->n_fields += lies_in_heap(&part) ? 2 : part.columns.count;
    return ARRAY_PUSH(&rows->arena, &rows->parts, part);
}

static bool add_named_part(Rows *rows, const char *name, WeftType type) {
    Part part = {.holding = type == WEFT_STRING ? HOLDS_STRING : HOLDS_NUMBERS, .type = type};
    return names_add(&rows->arena, &part.columns, "%s", name) && add_part(rows, part);
}

static bool add_column(Rows *rows, const char *name, WeftType type, WeftShape shape, Supply supply) {
    size_t index = rows->dataset.n_columns++;
    shape.dims[0] = 1;
    rows->supplies[index] = supply;
    rows->dataset.columns[index] = (WeftFeed){arena_text(&rows->arena, name), {type, shape}};
    return rows->dataset.columns[index].name;
}

/* The texts are part 0, or when apart, 0 and 1. */
static bool add_text_parts(Rows *rows) {
    Names texts = rows->layout.texts;
    size_t step = rows->layout.has_texts_apart ? 1 : texts.count;
    for (size_t i = 0; i < texts.count; i += step)
        if (!add_part(rows, (Part){.holding = HOLDS_TOKENS, .columns = {texts.items + i, step}}))
            return false;
    return true;
}

static WeftStatus add_input(Rows *rows, const WeftPort *port, Feeding feeding, WeftError *error) {
    const Layout *layout = &rows->layout;
    WeftType type = port->type ? port->type : WEFT_FLOAT32;
    int64_t declared = row_elements(port);
    Supply supply = {.part = rows->parts.count, .feeding = feeding};
    WeftShape shape = port->shape;
    bool has_room = true;
    if (feeding == FED_BY_NAME) {
        has_room = add_named_part(rows, port->name, type);
    } else if (feeding == FED_BY_FEATURES) {
        int64_t count = (int64_t)layout->features.count;
        if (!count || port->is_sequence || !shape.rank ||
            (declared < 0 ? shape.rank > 2 : declared != count) || (type == WEFT_STRING && count > 1))
            return error_set(error, WEFT_INVALID, "input '%s' is %s, which the columns (%s) do not fit",
                             port->name, port_label(port).text,
                             names_label(layout->features.items, layout->features.count).text);
        shape = declared < 0 ? (WeftShape){2, {1, count}} : shape;
        has_room = add_part(rows, (Part){.holding = type == WEFT_STRING ? HOLDS_STRING : HOLDS_NUMBERS,
                                         .columns = layout->features,
                                         .type = type,
                                         .mean = layout->mean,
                                         .deviation = layout->deviation});
    } else {
        supply = (Supply){.part = 0, .feeding = feeding, .has_fixed_length = declared > 0};
        shape = layout->has_texts_apart ? (WeftShape){3, {1, 2, declared}} : (WeftShape){2, {1, declared}};
        if (declared > 0 && (size_t)declared < layout->max_tokens)
            return error_set(error, WEFT_INVALID, "input '%s' is %s, so it cannot take %zu tokens",
                             port->name, port_label(port).text, layout->max_tokens);
    }
    return has_room && add_column(rows, port->name, type, shape, supply) ? WEFT_OK
                                                                         : arena_error(&rows->arena, error);
}

static WeftStatus add_target(Rows *rows, const WeftData *data, const WeftModel *model,
                             const WeftProgram *program, WeftError *error) {
    Part part = {.holding = HOLDS_NUMBERS, .columns = rows->layout.targets};
    int64_t count = (int64_t)part.columns.count, scores = count_scores(model, data->prediction);
    WeftFeed column = {weft_program_target_name(program),
                       {target_type(program, weft_program_target_name(program)),
                        shape_of_scores(model, data->prediction, count)}};
    if (!count || data->target)
        return error_set(error, WEFT_INVALID,
                         "a table has its target in a column: name that with --target-column");
    if (has_labels(data, &rows->layout)) {
        part.holding = HOLDS_LABEL;
        TRY(label_column(data, model, program, &rows->arena, &column, error));
        TRY(class_index_new(model, &rows->arena, &rows->classes, error));
    } else if (scores >= 0 && scores != count) {
        return error_set(error, WEFT_INVALID,
                         "the model gives %" PRId64 " numbers for a sample, but the target is %s", scores,
                         names_label(part.columns.items, part.columns.count).text);
    }
    part.type = column.tensor.type;
    Supply supply = {.part = rows->parts.count};
    return add_part(rows, part) && add_column(rows, column.name, part.type, column.tensor.shape, supply)
               ? WEFT_OK
               : arena_error(&rows->arena, error);
}

/* Each takes one number, or a class's number, from the column of its name. */
static WeftStatus add_further_targets(Rows *rows, const WeftProgram *program, WeftError *error) {
    const char *name;
    for (size_t i = 0; (name = weft_program_added_target(program, i)); i++) {
        Supply supply = {.part = rows->parts.count};
        WeftType type = target_type(program, name);
        if (!add_named_part(rows, name, type) || !add_column(rows, name, type, (WeftShape){1}, supply))
            return arena_error(&rows->arena, error);
    }
    return WEFT_OK;
}

static WeftStatus plan_parts(Rows *rows, const WeftData *data, const WeftModel *model,
                             const WeftProgram *program, const Table *table, WeftError *error) {
    size_t n_inputs = 0;
    while (weft_program_input(program, n_inputs))
        n_inputs++;
    if (!(rows->dataset.columns = ARENA_NEW(&rows->arena, WeftFeed, n_inputs)) ||
        !(rows->supplies = ARENA_NEW(&rows->arena, Supply, n_inputs)) || !add_text_parts(rows))
        return arena_error(&rows->arena, error);
    for (size_t i = 0; weft_model_input(model, i); i++) {
        Feeding feeding = feeding_of(model, weft_model_input(model, i), &rows->layout, table);
        if (feeding != FED_BY_DEFAULT)
            TRY(add_input(rows, weft_model_input(model, i), feeding, error));
    }
    if (!rows->dataset.n_columns)
        return error_set(error, WEFT_INVALID, "the model has no input to take samples");
    if (weft_program_target_name(program))
        TRY(add_target(rows, data, model, program, error));
    else if (weft_program_loss_name(program) && data->table.targets.count)
        return error_set(error, WEFT_INVALID,
                         "this loss takes no --target-column; an input takes the column of its name");
    TRY(add_further_targets(rows, program, error));
    if (!data->table.id)
        return WEFT_OK;
    rows->id_part = rows->parts.count;
    if (!add_named_part(rows, data->table.id, WEFT_STRING))
        return arena_error(&rows->arena, error);
    rows->dataset.name = name_row;
    rows->dataset.name_title = rows->parts.items[rows->id_part].columns.items[0];
    return WEFT_OK;
}

/* ---- The kind ---- */

static bool claims(const WeftData *data, const WeftModel *model) {
    for (size_t i = 0; i < data->n_inputs; i++)
        if (is_table_name(data->inputs[i]))
            return true;
    return false;
}

static WeftStatus add_table(Rows *rows, Table *table, char decimal, WeftNotes notes, WeftError *error) {
    size_t before = rows->dataset.count, cut_before = rows->n_cut;
    TRY(spool_table(rows, table, decimal, error));
    size_t count = rows->dataset.count - before;
    if (table->header_line > 1)
        notes_say(notes, "%s: %zu rows below the header on line %zu", table->path, count, table->header_line);
    else
        notes_say(notes, "%s: %zu rows", table->path, count);
    if (rows->n_cut > cut_before)
        notes_say(notes, "%s: %zu of the %zu texts are cut to %zu tokens, which --max-tokens changes",
                  table->path, rows->n_cut - cut_before, rows->layout.has_texts_apart ? 2 * count : count,
                  rows->layout.max_tokens);
    return WEFT_OK;
}

static WeftStatus open_rows(const WeftData *data, const WeftModel *model, const WeftProgram *program,
                            WeftNotes notes, WeftDataset **out, WeftError *error) {
    Rows *rows = calloc(1, sizeof *rows);
    if (!rows)
        return error_no_memory(error, sizeof *rows);
    rows->dataset =
        (WeftDataset){.read = read_column, .free = free_rows, .identify = identify, .measure = measure};
    rows->id_part = SIZE_MAX;
    *out = &rows->dataset;
    TRY(load_layout(model, &rows->arena, &rows->layout, error));
    if (rows->layout.texts.count)
        TRY(text_coder_open(model, &data->table, &rows->layout, &rows->coder, error));
    for (size_t i = 0; i < data->n_inputs; i++) {
        SCOPED_TABLE(table);
        TRY(open_for_layout(data->inputs[i], model, &rows->layout, &data->table, &table, error));
        if (i == 0)
            TRY(plan_parts(rows, data, model, program, &table, error));
        TRY(add_table(rows, &table, data->table.decimal, notes, error));
    }
    text_coder_close(&rows->coder);
    for (size_t i = 0; i < rows->dataset.n_columns; i++) {
        WeftShape *shape = &rows->dataset.columns[i].tensor.shape;
        if (rows->parts.items[rows->supplies[i].part].holding == HOLDS_TOKENS &&
            !rows->supplies[i].has_fixed_length)
            shape->dims[shape->rank - 1] = (int64_t)rows->longest;
    }
    return WEFT_OK;
}

const DataKind table_data = {.claims = claims, .prepare = prepare_tables, .open = open_rows};
