/* Where to cut a row of pieces into stages. It knows of costs and sizes, and nothing of graphs. */
#pragma once

#include "base/array.h"
#include "base/error.h"

/* A weight, a constant or a tensor of the optimizer: resident on every stage that has a piece that uses it.
 */
typedef struct {
    double bytes;
    size_t first, last; /* of those pieces */
    bool is_updated;    /* so that its copies, if it has any, cost a sum of gradients and its traffic */
} Resident;

typedef struct {
    double ns, update_ns; /* for each micro batch, and for each update */
    double kept_bytes;    /* from a micro batch's forward pass for its backward pass */
    double passing_bytes; /* the most that one of its tasks works on */
    double live_bytes;    /* what would cross a cut just before it */
    bool may_begin;       /* a stage */
    ARRAY(size_t) residents;
} Piece;

typedef struct {
    Piece *pieces;
    size_t n_pieces;
    ARRAY(Resident) residents;
    unsigned n_stages, micro_batches;
    const double *room; /* in bytes, for each stage; infinite without a limit */
} Row;

/* What a stretch of pieces costs as a stage. */
typedef struct {
    double ns; /* of a step, without waiting */
    double resident_bytes, bytes_per_batch;
} Load;

/* Fills `firsts` with the first piece of each stage, and `loads` beside it. The stages take about equal
 * times, and fit their room. If no cut fits, they overflow about equally. */
WeftStatus balance_stages(const Row *row, size_t firsts[], Load loads[], WeftError *error);
