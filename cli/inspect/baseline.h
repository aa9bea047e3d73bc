/* A job beside an earlier one: what `weft report --baseline` shows, and what it may fail on. */
#pragma once

#include "inspect/history.h"
#include <weft/dot.h>

/* Plain text, row by row. The first row is the heading. */
typedef struct {
    const char *title;
    size_t n_columns, n_words; /* so many columns at the left hold words, and the others numbers */
    Texts cells;
    char *remark; /* may be NULL */
} Table;

enum { TABLE_FIGURES, TABLE_LAYERS, TABLE_CHANGES, TABLE_COUNT };

/* Each is negative if there is none. */
typedef struct {
    double slowdown, memory_growth; /* in percent */
    int64_t changes;
} Limits;

typedef struct {
    Table tables[TABLE_COUNT]; /* some may be empty */
    Texts warnings, failures;
    bool has_limits;
    WeftView *diff; /* NULL without two graphs */
} Comparison;

/* `baseline` may be NULL, which leaves one column of numbers. Whatever happens, comparison_free() must
 * follow. */
WeftStatus compare_jobs(const History *job, const History *baseline, Limits limits, Comparison *out,
                        WeftError *error);
void comparison_free(Comparison *comparison);

/* ---- summary.c ---- */

void write_markdown(FILE *stream, const char *title, const Comparison *comparison);
void html_comparison(FILE *page, const Comparison *comparison);
