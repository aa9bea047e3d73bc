/* From a table's cells to records. */
#include "job/tables/rows.h"

#include <float.h>
#include <math.h>

enum { PENDING_BYTES = 256 << 10 };

static WeftStatus flush(Spool *spool, WeftError *error) {
    if (!spool->file)
        TRY(bytes_temporary(&spool->file, error));
    TRY(bytes_append(spool->file, spool->pending.bytes, spool->pending.size, error));
    spool->pending.size = 0;
    return WEFT_OK;
}

static WeftStatus put(Rows *rows, Spool *spool, const void *bytes, size_t size, WeftError *error) {
    if (!buffer_add(&spool->pending, bytes, size))
        return error_no_memory(error, size);
    rows->hash = hash_bytes(rows->hash, bytes, size);
    return spool->pending.size < PENDING_BYTES ? WEFT_OK : flush(spool, error);
}

static int64_t heap_size(const Rows *rows) {
    return (int64_t)((rows->heap.file ? bytes_size(rows->heap.file) : 0) + rows->heap.pending.size);
}

/* Whether `type` holds the number, apart from the rounding of a float. */
static bool fits(WeftType type, double number) {
    if (type == WEFT_FLOAT32)
        return fabs(number) <= FLT_MAX;
    double narrow, back = NAN;
    WeftTensor there = {.type = type, .data = &narrow};
    if (weft_type_size(type) > sizeof narrow ||
        weft_tensor_convert(&(WeftTensor){.type = WEFT_FLOAT64, .data = &number}, &there, NULL) != WEFT_OK ||
        weft_tensor_convert(&there, &(WeftTensor){.type = WEFT_FLOAT64, .data = &back}, NULL) != WEFT_OK)
        return false;
    return strstr(weft_type_name(type), "float") ? isfinite(back) : back == number && fabs(number) < 0x1p53;
}

static WeftStatus take_numbers(const Part *part, NumberReader *numbers, const Table *table,
                               const size_t *columns, Field *to, WeftError *error) {
    for (size_t i = 0; i < part->columns.count; i++) {
        TRY(read_number(numbers, table, columns[i], &to[i].number, error));
        if (part->mean)
            to[i].number = (to[i].number - part->mean[i]) / part->deviation[i];
        if (!fits(part->type, to[i].number))
            return cell_error(table, columns[i], error, "%s does not fit the model's %s",
                              table_cell(table, columns[i]), weft_type_name(part->type));
    }
    return WEFT_OK;
}

/* As a number, since the target of a single score may also be a probability. */
static WeftStatus take_label(const Rows *rows, const Part *part, NumberReader *numbers, const Table *table,
                             size_t column, Field *to, WeftError *error) {
    bool is_index = part->type == WEFT_INT64, has_one_score = !is_index && rows->classes.names.count <= 2;
    int64_t label;
    WeftStatus status = class_of_cell(&rows->classes, table, column, &label, error);
    if (status != WEFT_OK)
        return has_one_score && read_number(numbers, table, column, &to->number, NULL) == WEFT_OK &&
                       to->number > 0 && to->number < 1
                   ? WEFT_OK
                   : status;
    if (!is_index && (label < 0 || label >= (int64_t)MAX(rows->classes.names.count, 2)))
        return cell_error(table, column, error, "%s is no class of the model", table_cell(table, column));
    to->number = (double)label;
    return WEFT_OK;
}

static WeftStatus take_tokens(Rows *rows, const Part *part, const Table *table, const size_t *columns,
                              WeftError *error) {
    for (size_t i = 0; i < part->columns.count; i++)
        if (!*table_cell(table, columns[i]))
            return cell_error(table, columns[i], error, "the cell is empty");
    const char *text = table_cell(table, columns[0]),
               *pair = part->columns.count > 1 ? table_cell(table, columns[1]) : NULL;
    WeftEncodeInput input = {.text = text,
                             .size = strlen(text),
                             .pair = pair,
                             .pair_size = pair ? strlen(pair) : 0,
                             .max_length = rows->layout.max_tokens};
    WeftTokens tokens;
    TRY(error_context(error, weft_coder_encode(rows->coder.coder, &input, &tokens, error), "%s, line %zu",
                      table->path, table->line));
    if (!tokens.count)
        return cell_error(table, columns[0], error, "the text has no tokens");
    rows->longest = MAX(rows->longest, tokens.count);
    rows->n_cut += tokens.dropped > 0;
    for (size_t i = 0; i < tokens.count; i++)
        TRY(put(rows, &rows->heap, &(Token){(int32_t)tokens.ids[i], (int32_t)tokens.type_ids[i]},
                sizeof(Token), error));
    return WEFT_OK;
}

static WeftStatus take_part(Rows *rows, const Part *part, NumberReader *numbers, const Table *table,
                            const size_t *columns, Field *to, WeftError *error) {
    if (part->holding == HOLDS_NUMBERS)
        return take_numbers(part, numbers, table, columns, to, error);
    if (part->holding == HOLDS_LABEL)
        return take_label(rows, part, numbers, table, columns[0], to, error);
    const char *cell = table_cell(table, columns[0]);
    to[0].integer = heap_size(rows);
    TRY(part->holding == HOLDS_TOKENS ? take_tokens(rows, part, table, columns, error)
                                      : put(rows, &rows->heap, cell, strlen(cell) + 1, error));
    to[1].integer = heap_size(rows) - to[0].integer;
    return WEFT_OK;
}

WeftStatus spool_table(Rows *rows, Table *table, char decimal, WeftError *error) {
    SCOPED_ARENA(scratch);
    SCOPED_NUMBERS(numbers);
    TRY(numbers_open(decimal, &numbers, error));
    Field *record = ARENA_NEW(&scratch, Field, rows->n_fields);
    size_t **columns = ARENA_NEW(&scratch, size_t *, rows->parts.count), first = rows->dataset.count;
    if (!record || !columns)
        return arena_error(&scratch, error);
    for (size_t i = 0; i < rows->parts.count; i++)
        TRY(find_columns(table, &rows->parts.items[i].columns, &scratch, &columns[i], error));
    for (;; rows->dataset.count++) {
        TRY(table_next(table, error));
        if (!table->has_row)
            break;
        for (size_t i = 0; i < rows->parts.count; i++) {
            const Part *part = &rows->parts.items[i];
            TRY(take_part(rows, part, &numbers, table, columns[i], record + part->first, error));
        }
        TRY(put(rows, &rows->records, record, rows->n_fields * sizeof *record, error));
    }
    if (rows->dataset.count == first)
        return error_set(error, WEFT_INVALID, "%s has no rows below its header", table->path);
    TRY(require_plain_marks(&numbers, table, error));
    TRY(flush(&rows->records, error));
    return flush(&rows->heap, error);
}
