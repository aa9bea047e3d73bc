/* Finding a table's separator and header. Spreadsheets choose the first by their language, and people put
 * titles and notes above the second. So the top of the file is read with each separator, and each of its rows
 * is a candidate. */
#include "job/tables/reader.h"

#include <stdlib.h>
#include <utf8proc.h>

enum { ROWS_TRIED = 40 };

/* ---- Names ---- */

const char *trimmed(Arena *arena, const char *text) {
    text += strspn(text, " \t");
    int length = (int)strlen(text);
    while (length && strchr(" \t", text[length - 1]))
        length--;
    return arena_printf(arena, "%.*s", length, text);
}

const char *folded_name(Arena *arena, const char *name) {
    char *folded = (char *)utf8proc_NFKC_Casefold((const utf8proc_uint8_t *)name);
    const char *kept = folded ? trimmed(arena, folded) : NULL;
    free(folded);
    return kept;
}

static size_t count_matches(const Table *table, const char *name, bool folds, size_t *last) {
    SCOPED_ARENA(scratch);
    size_t count = 0;
    name = folds ? folded_name(&scratch, name) : name;
    for (size_t i = 0; name && *name && i < table->header.count; i++)
        if (same_text(name, folds ? folded_name(&scratch, table->header.items[i]) : table->header.items[i])) {
            *last = i;
            count++;
        }
    return count;
}

WeftStatus find_column(const Table *table, const char *name, size_t *out, WeftError *error) {
    size_t count = count_matches(table, name, false, out);
    if (count == 0)
        count = count_matches(table, name, true, out);
    if (count > 1)
        return error_set(error, WEFT_INVALID, "%s has %zu columns called '%s'", table->path, count,
                         name_label(name).text);
    return count
               ? WEFT_OK
               : error_set(error, WEFT_INVALID, "%s has no column '%s'; it has %s", table->path,
                           name_label(name).text, names_label(table->header.items, table->header.count).text);
}

/* ---- Candidates ---- */

typedef struct {
    char separator;
    size_t line;
    size_t width, filled; /* up to its last cell that is not empty; and how many of those are not */
    size_t matches;       /* of the expected names */
    size_t followers;     /* rows below it that fit it */
} Candidate;

static Candidate describe_row(const Table *table, const Names *folded) {
    SCOPED_ARENA(scratch);
    Candidate row = {.separator = table->separator, .line = table->line};
    for (size_t i = 0; i < table->n_cells; i++) {
        if (!*table_cell(table, i))
            continue;
        row.width = i + 1;
        row.filled++;
        const char *cell = folded->count ? folded_name(&scratch, table_cell(table, i)) : NULL;
        bool is_expected = false;
        EACH (name, *folded)
            is_expected |= cell && same_text(*name, cell);
        row.matches += is_expected;
    }
    return row;
}

/* With a separator that the file does not use, every row is one cell, and all of them fit. */
static bool is_better(const Candidate *a, const Candidate *b) {
    if (a->matches != b->matches)
        return a->matches > b->matches;
    if ((a->filled > 1 && a->followers) != (b->filled > 1 && b->followers))
        return a->filled > 1 && a->followers;
    return a->followers || b->followers ? a->followers > b->followers : a->filled > b->filled;
}

/* A fault ends the trial. If this is the separator, reading the rows will come upon it again. */
static void try_separator(Table *table, char separator, const Names *folded, Candidate *best) {
    Candidate rows[ROWS_TRIED];
    size_t count = 0;
    if (table_rewind(table, separator, NULL) != WEFT_OK)
        return;
    while (count < ROWS_TRIED && table_next_of_any_width(table, NULL) == WEFT_OK && table->has_row)
        rows[count++] = describe_row(table, folded);
    for (size_t i = 0; i < count; i++) {
        for (size_t below = i + 1; below < count; below++)
            rows[i].followers += rows[below].width == rows[i].width;
        /* Only an index, as pandas writes it, goes without a name. More gaps make a row of headings. */
        if (!rows[i].matches && rows[i].filled + 1 < rows[i].width)
            rows[i].followers = 0;
        if (!best->line || is_better(&rows[i], best))
            *best = rows[i];
    }
}

static bool looks_like_a_number(const char *text) {
    return strpbrk(text, "0123456789") && !text[strspn(text, "0123456789+-.,eE")];
}

/* Without a header, the first row would be lost. */
static bool looks_like_data(const Names *header) {
    EACH (name, *header)
        if (**name && !looks_like_a_number(*name))
            return false;
    return true;
}

WeftStatus find_header(Table *table, const Names *expected, WeftError *error) {
    Names folded = {0};
    EACH (name, *expected)
        if (!ARRAY_PUSH(&table->arena, &folded, folded_name(&table->arena, *name)))
            return arena_error(&table->arena, error);

    /* Among equals the first wins, and commas come after those that leave them to numbers and
     * sentences. */
    Candidate best = {0};
    for (const char *separator = "\t;,|"; *separator; separator++)
        try_separator(table, *separator, &folded, &best);

    TRY(table_rewind(table, best.separator ? best.separator : ',', error));
    do
        TRY(table_next_of_any_width(table, error));
    while (table->has_row && table->line < best.line);
    if (!table->has_row || !best.width)
        return error_set(error, WEFT_INVALID, "%s is empty", table->path);
    table->header_line = table->line;
    for (size_t i = 0; i < best.width; i++) {
        const char *name = trimmed(&table->arena, table_cell(table, i));
        if (!name || !ARRAY_PUSH(&table->arena, &table->header, name))
            return arena_error(&table->arena, error);
    }
    if (!best.matches && looks_like_data(&table->header))
        return error_set(error, WEFT_INVALID,
                         "%s, line %zu has numbers where a header should name the columns", table->path,
                         table->line);
    return WEFT_OK;
}
