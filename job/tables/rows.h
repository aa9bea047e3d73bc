/* Tables as a data set. One pass checks every cell and writes each row as a record of fixed size to a
 * nameless file, so that batches come in any order, and memory does not grow with the rows. */
#pragma once

#include "job/tables/classes.h"
#include "job/tables/texts.h"

/* A record is a list of these. Tokens and strings lie in a second file, and take two: where, and how long. */
typedef union {
    double number;
    int64_t integer;
} Field;

typedef enum { HOLDS_NUMBERS, HOLDS_LABEL, HOLDS_STRING, HOLDS_TOKENS } Holding;

/* Some columns of the table, and where they lie in a record. */
typedef struct {
    Holding holding;
    Names columns;
    size_t first;
    WeftType type;                  /* that its numbers must fit */
    const double *mean, *deviation; /* or NULL */
} Part;

/* What makes one column of the data set. */
typedef struct {
    size_t part;
    Feeding feeding;
    bool has_fixed_length; /* of tokens */
} Supply;

typedef struct {
    Bytes *file;
    Buffer pending;
} Spool;

typedef struct {
    WeftDataset dataset;
    Arena arena;
    ARRAY(Part) parts;
    Supply *supplies; /* beside `dataset.columns` */
    size_t n_fields, id_part;
    Layout layout;
    ClassIndex classes;
    TextCoder coder;

    Spool records, heap;
    Hash hash;
    size_t longest, n_cut; /* of the texts */

    /* The batch that was read last. */
    Arena batch;
    size_t *samples, n_samples;
    Field *fields;
    const void **extents; /* [sample][part] */
    char *name;
} Rows;

/* Adds the rows of a table (spool.c), and writes out what is pending. */
WeftStatus spool_table(Rows *rows, Table *table, char decimal, WeftError *error);
