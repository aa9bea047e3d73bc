/* libcsv and jansson parse. They get one line at a time, so that every message can name its line. */
#include "job/tables/reader.h"

#include "base/utf8.h"
#include <jansson.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { CHUNK = 128 << 10, LONGEST_ROW = 64 << 20 };

bool buffer_add(Buffer *buffer, const void *bytes, size_t size) {
    if (size >= buffer->room - buffer->size) {
        size_t room = 2 * (buffer->size + size) + 64;
        char *moved = realloc(buffer->bytes, room);
        if (!moved)
            return false;
        buffer->bytes = moved;
        buffer->room = room;
    }
    copy_bytes(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    buffer->bytes[buffer->size] = '\0';
    return true;
}

static bool is_of_type(const char *path, const char *ending) {
    size_t length = strlen(path) - (has_ending(path, ".gz") ? 3 : 0), count = strlen(ending);
    return length >= count && strncasecmp(path + length - count, ending, count) == 0;
}

static bool is_json_lines(const char *path) {
    return is_of_type(path, ".jsonl") || is_of_type(path, ".ndjson");
}

bool is_table_name(const char *path) {
    return is_of_type(path, ".csv") || is_of_type(path, ".tsv") || is_json_lines(path);
}

WeftStatus cell_error(const Table *table, size_t column, WeftError *error, const char *format, ...) {
    va_list args;
    va_start(args, format);
    error_vset(error, WEFT_INVALID, format, args);
    va_end(args);
    return error_context(error, WEFT_INVALID, "%s, line %zu, column '%s'", table->path, table->line,
                         name_label(table->header.items[column]).text);
}

/* ---- Lines ---- */

/* Leaves `*out` at -1 at the end of the file. */
static WeftStatus peek(Table *t, int *out, WeftError *error) {
    if (t->taken == t->chunk.size) {
        t->chunk.size = MIN(bytes_size(t->bytes) - t->position, CHUNK);
        t->taken = 0;
        TRY(error_context(error, bytes_read(t->bytes, t->position, t->chunk.size, t->chunk.bytes, error),
                          "%s", t->path));
        TRY(error_context(error, bytes_check(t->bytes, error), "%s", t->path));
        t->chunk.bytes[t->chunk.size] = '\0';
        t->position += t->chunk.size;
    }
    *out = t->taken < t->chunk.size ? (unsigned char)t->chunk.bytes[t->taken] : -1;
    return WEFT_OK;
}

static WeftStatus refuse_byte(const Table *t, size_t place, int byte, WeftError *error) {
    return error_set(error, WEFT_INVALID,
                     "%s, line %zu: byte %zu is 0x%02X, which is not UTF-8 text. Save the file as UTF-8",
                     t->path, t->lines_read, place + 1, (unsigned)byte);
}

static WeftStatus require_utf8(const Table *t, WeftError *error) {
    const char *text = t->text.bytes;
    for (size_t at = 0, length; at < t->text.size; at += length)
        if (!(length = (signed char)text[at] > 0 ? 1 : text[at] ? utf8_decode(text + at, NULL) : 0))
            return refuse_byte(t, at, (unsigned char)text[at], error);
    return WEFT_OK;
}

/* Gives a line that ends in \n, however the file ends it; and none at the end of the file. */
static WeftStatus read_line(Table *t, WeftError *error) {
    t->text.size = 0;
    int next;
    TRY(peek(t, &next, error));
    if (next < 0)
        return WEFT_OK;
    t->lines_read++;
    while (next >= 0 && next != '\r' && next != '\n') {
        size_t length = MAX(strcspn(t->chunk.bytes + t->taken, "\r\n"), 1); /* a NUL stops it too */
        if (t->text.size > LONGEST_ROW)
            return error_set(error, WEFT_INVALID, "%s, line %zu is longer than 64 MiB", t->path,
                             t->lines_read);
        if (!buffer_add(&t->text, t->chunk.bytes + t->taken, length))
            return error_no_memory(error, t->text.size);
        t->taken += length;
        TRY(peek(t, &next, error));
    }
    t->taken += next >= 0;
    if (next == '\r') {
        TRY(peek(t, &next, error));
        t->taken += next == '\n';
    }
    if (!buffer_add(&t->text, "\n", 1))
        return error_no_memory(error, t->text.size);
    if (t->lines_read == 1 && starts_with(t->text.bytes, "\uFEFF"))
        memmove(t->text.bytes, t->text.bytes + 3, (t->text.size -= 3) + 1);
    return require_utf8(t, error);
}

/* ---- Rows ---- */

static void add_cell(void *bytes, size_t size, void *table) {
    Table *t = table;
    size_t start = t->cells.size;
    if (buffer_add(&t->cells, bytes, size) && buffer_add(&t->cells, "", 1) &&
        buffer_add(&t->starts, &start, sizeof start))
        t->n_cells++;
    else
        t->has_run_out = true;
}

static void end_row(int last, void *table) {
    ((Table *)table)->has_row = true;
}

/* A quotation mark within a bare cell, as in 5" nail, can only be text. Within a quoted one it is an error,
 * since libcsv would otherwise read on, and might join two rows into one. */
static WeftStatus parse_line(Table *t, WeftError *error) {
    for (size_t at = 0; at < t->text.size; at++) {
        at += csv_parse(&t->parser, t->text.bytes + at, t->text.size - at, add_cell, end_row, t);
        if (at == t->text.size)
            break;
        if (csv_error(&t->parser) != CSV_EPARSE)
            return error_no_memory(error, 0);
        if (t->parser.quoted)
            return error_set(
                error, WEFT_INVALID,
                "%s, line %zu: cell %zu goes on behind its closing quotation mark. Double the marks "
                "within a cell, or give --unquoted if they are all text",
                t->path, t->line, t->n_cells + 1);
        csv_set_opts(&t->parser, CSV_REPALL_NL);
        csv_parse(&t->parser, t->text.bytes + at, 1, add_cell, end_row, t);
        csv_set_opts(&t->parser, CSV_REPALL_NL | CSV_STRICT);
    }
    return WEFT_OK;
}

static WeftStatus read_separated(Table *t, WeftError *error) {
    while (!t->has_row) {
        TRY(read_line(t, error));
        if (!t->text.size && t->lines_read < t->line)
            return WEFT_OK;
        if (!t->text.size || t->parser.entry_pos > LONGEST_ROW)
            return error_set(error, WEFT_INVALID,
                             "%s, line %zu: the quotation mark that opens cell %zu is never closed", t->path,
                             t->line, t->n_cells + 1);
        TRY(parse_line(t, error));
    }
    return WEFT_OK;
}

static void add_value(Table *t, json_t *value) {
    if (!value || json_is_null(value) || json_is_string(value)) {
        add_cell((char *)json_string_value(value), json_string_length(value), t);
        return;
    }
    char text[64] = "";
    size_t size = json_dumpb(value, text, sizeof text, JSON_ENCODE_ANY);
    add_cell(size <= sizeof text ? text : "[...]", size <= sizeof text ? size : 5, t);
}

/* The keys of the first object are the header. */
static WeftStatus read_object(Table *t, WeftError *error) {
    TRY(read_line(t, error));
    t->has_row = t->text.size;
    if (!t->has_row || !t->text.bytes[strspn(t->text.bytes, " \t\n")])
        return WEFT_OK;
    json_error_t fault;
    json_auto_t *object = json_loadb(t->text.bytes, t->text.size - 1, JSON_REJECT_DUPLICATES, &fault);
    if (!json_is_object(object))
        return error_set(error, WEFT_INVALID, "%s, line %zu must be one JSON object%s%s", t->path, t->line,
                         object ? "" : ": ", object ? "" : fault.text);
    const char *key;
    json_t *value;
    if (!t->header.count)
        json_object_foreach(object, key, value) t->has_run_out |=
            !names_add(&t->arena, &t->header, "%s", key);
    EACH (name, t->header) {
        value = json_object_get(object, *name);
        for (void *at = json_object_iter(object); !value && at; at = json_object_iter_next(object, at))
            value = strcasecmp(json_object_iter_key(at), *name) == 0 ? json_object_iter_value(at) : NULL;
        add_value(t, value);
    }
    return WEFT_OK;
}

static bool is_blank(const Table *t) {
    for (size_t i = 0; i < t->n_cells; i++)
        if (!t->separator || table_cell(t, i)[strspn(table_cell(t, i), " \t")])
            return false;
    return true;
}

WeftStatus table_next_of_any_width(Table *t, WeftError *error) {
    do {
        t->has_row = false;
        t->n_cells = t->cells.size = t->starts.size = 0;
        t->line = t->lines_read + 1;
        TRY(t->separator ? read_separated(t, error) : read_object(t, error));
        if (t->has_run_out)
            return error_no_memory(error, 0);
    } while (t->has_row && is_blank(t));
    return WEFT_OK;
}

/* In a row of another width, the cells may have slipped into the wrong columns. */
WeftStatus table_next(Table *t, WeftError *error) {
    TRY(table_next_of_any_width(t, error));
    size_t width = t->n_cells;
    while (width > t->header.count && !*table_cell(t, width - 1))
        width--;
    if (!t->has_row || width == t->header.count)
        return WEFT_OK;
    return error_set(error, WEFT_INVALID, "%s, line %zu has %zu cell%s, but the header on line %zu has %zu%s",
                     t->path, t->line, width, width == 1 ? "" : "s", t->header_line, t->header.count,
                     width > t->header.count ? ". A cell that contains the separator needs quotation marks"
                                             : "");
}

/* ---- Files ---- */

WeftStatus table_rewind(Table *t, char separator, WeftError *error) {
    csv_free(&t->parser);
    if (csv_init(&t->parser, CSV_REPALL_NL | CSV_STRICT) != 0)
        return error_no_memory(error, 0);
    csv_set_delim(&t->parser, (unsigned char)separator);
    csv_set_quote(&t->parser, t->is_unquoted ? '\0' : '"'); /* no line has a NUL */
    csv_set_blk_size(&t->parser, CHUNK);
    t->separator = separator;
    t->position = t->chunk.size = t->taken = t->lines_read = 0;
    return WEFT_OK;
}

WeftStatus table_open(const char *path, const Names *expected, bool is_unquoted, Table *t, WeftError *error) {
    *t = (Table){.path = path, .is_unquoted = is_unquoted, .chunk.bytes = malloc(CHUNK + 1)};
    if (!t->chunk.bytes)
        return error_no_memory(error, CHUNK);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return error_set(error, WEFT_INVALID, "%s is a pipe, but a table is read more than once", path);
    TRY(error_context(error, bytes_open(path, &t->bytes, error), "%s", path));
    if (!is_json_lines(path))
        return find_header(t, expected, error);
    TRY(table_next_of_any_width(t, error));
    return t->has_row ? table_rewind(t, 0, error) : error_set(error, WEFT_INVALID, "%s is empty", path);
}

void table_close(Table *t) {
    csv_free(&t->parser);
    bytes_free(t->bytes);
    free(t->chunk.bytes);
    free(t->text.bytes);
    free(t->cells.bytes);
    free(t->starts.bytes);
    arena_free(&t->arena);
}
