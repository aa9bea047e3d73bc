/* How a table in CSV, TSV or JSON Lines becomes a model's inputs. This is part of libweft-job; <weft/data.h>
 * opens them, and docs/tables.md has the rules. */
#ifndef WEFT_TABLES_H
#define WEFT_TABLES_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *const *names;
    size_t count;
} WeftColumns;

/* A field that is zero keeps what the model's metadata says, or else has the default. */
typedef struct {
    WeftColumns features; /* numbers, in the order that the model takes them (default: all other columns) */
    WeftColumns ignored;  /* left out of that default */
    WeftColumns targets;  /* one of classes, or any number of numbers */
    WeftColumns texts;    /* one, or two that make a pair */
    const char *id;       /* the column that names each row in predictions */

    bool standardizes; /* training scales each feature to a mean of 0 and a deviation of 1 */
    double holdout;    /* the rows that a job holds out have no say in that. The job sets this */

    const char *tokenizer; /* a tokenizer.json (default: the one beside the model) */
    size_t max_tokens;     /* longer texts are cut (default: as the input or the tokenizer says, or 512) */

    /* How this file is written, which the model does not remember. */
    char decimal;     /* '.' or ','. Only if it is stated may the other, or a space, part thousands */
    bool is_unquoted; /* quotation marks are text like any other */
} WeftTableOptions;

#endif
