/* The rows of a CSV, TSV or JSON Lines file, one at a time and as text. */
#pragma once

#include "job/data/bytes.h"
#include <csv.h>

/* Bytes that grow, and are reused from row to row. */
typedef struct {
    char *bytes;
    size_t size, room;
} Buffer;

/* False if memory ran out. */
bool buffer_add(Buffer *buffer, const void *bytes, size_t size);

typedef struct {
    const char *path;
    char separator; /* 0 for JSON Lines */
    Names header;   /* "" for a column without a name */
    size_t header_line;

    /* The last row that was read. */
    size_t line; /* where it begins */
    size_t n_cells;
    Buffer cells, starts; /* texts that end in NUL, and a size_t for each */

    Arena arena;
    Bytes *bytes;
    uint64_t position; /* of the end of `chunk` in the file */
    Buffer chunk, text;
    size_t taken, lines_read;
    struct csv_parser parser;
    bool is_unquoted, has_row, has_run_out;
} Table;

bool is_table_name(const char *path);

/* Finds the separator and the header, helped by the names of columns that are `expected`. Whatever happens,
 * table_close() must follow. */
WeftStatus table_open(const char *path, const Names *expected, bool is_unquoted, Table *table,
                      WeftError *error);
void table_close(Table *table);
#define SCOPED_TABLE(name) __attribute__((cleanup(table_close))) Table name = {0}

/* Reads the next row that is not blank. At the end, `table->has_row` is false. */
WeftStatus table_next(Table *table, WeftError *error);

static inline const char *table_cell(const Table *table, size_t column) {
    return column < table->n_cells ? table->cells.bytes + ((const size_t *)table->starts.bytes)[column] : "";
}

/* Puts the file, the line and the column before the message. */
WeftStatus cell_error(const Table *table, size_t column, WeftError *error, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* ---- For header.c ---- */

/* Starts again from the first line, to read rows as they come, of any width. */
WeftStatus table_rewind(Table *table, char separator, WeftError *error);
WeftStatus table_next_of_any_width(Table *table, WeftError *error);

/* Leaves the table just behind its header. */
WeftStatus find_header(Table *table, const Names *expected, WeftError *error);

/* ---- Names ---- */

/* Without the spaces around it. NULL if memory ran out. */
const char *trimmed(Arena *arena, const char *text);

/* Without case, width, and the spaces around it. NULL if memory ran out, or if it is not UTF-8. */
const char *folded_name(Arena *arena, const char *name);

/* The column of that name, or else the one that differs only in what folded_name() drops. */
WeftStatus find_column(const Table *table, const char *name, size_t *out, WeftError *error);
