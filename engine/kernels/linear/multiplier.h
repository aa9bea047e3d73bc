/* A way to multiply float32 matrices: how it packs the rows of A and the columns of B, and its register tile.
 * No function takes more depth than MOST_DEPTH: a deeper product is a sum of several. */
#pragma once

#include "kernels/linear/gemm.h"

enum { MOST_DEPTH = 768 }; /* two panels and a hundred rows fit the L2 cache */

/* The result, or a term of it, as bfloat16. The columns then come in multiples of NARROW_UNIT, and the
 * sums take no scale. */
typedef struct {
    uint16_t *y;              /* in place of `c`, which then holds only the sums of earlier depths */
    const uint16_t *residual; /* one more term. It may be y */
    size_t stride;            /* of both */
} NarrowOutput;

enum { NARROW_UNIT = 32 };

/* Any number of rows times one panel. */
typedef struct {
    size_t rows, columns, depth;
    const void *packed_rows;
    Matrix a; /* in place of packed rows, where the multiplier allows it */
    const void *panel;
    GemmOutput out;
    const void *ahead; /* as in a GemmBlock: the next panel, or what it will be packed from */
    size_t ahead_bytes, ahead_runs, ahead_stride;

    /* Only for bfloat16, whose packed rows are simply rows of it, padded to NARROW_UNIT with zeros. */
    size_t packed_stride; /* in elements, if they are part of longer rows */
    NarrowOutput narrow;
} PanelProduct;

typedef struct {
    size_t strip_rows, panel_columns;
    bool reads_rows_in_place;

    /* Packed sizes. They are also where a row or column starts, if it is the first of a strip or panel. */
    size_t (*rows_bytes)(size_t rows, size_t depth);
    size_t (*panels_bytes)(size_t depth, size_t columns);

    void (*pack_rows)(void *to, Matrix a, size_t rows, size_t depth);
    void (*pack_panel)(void *to, Matrix b, size_t depth, size_t columns);

    void (*multiply)(const PanelProduct *product);

    /* Only for bfloat16: whether this CPU multiplies it at twice the rate of float32, or more. */
    bool (*is_faster)(void);
} Multiplier;

DECLARE_KERNELS(Multiplier, plain_multiplier);
DECLARE_KERNELS(Multiplier, bfloat_multiplier);
DECLARE_KERNELS(Multiplier, halved_multiplier);
