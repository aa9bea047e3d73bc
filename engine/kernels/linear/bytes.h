/* Exact products of 8-bit integers, with 32-bit sums that wrap.
 * Packing makes A unsigned and B signed, by moving each with its zero point where needed. */
#pragma once

#include "kernels/isa.h"

typedef struct {
    const uint8_t *data;
    size_t stride; /* of the rows */
    bool is_signed;
} ByteMatrix;

/* c = (a - a_zeros)(b - b_zeros), for any number of rows and one panel. */
typedef struct {
    size_t rows, columns, depth;
    const void *packed_rows, *panel;
    const int32_t *a_zeros, *b_zeros; /* one for each row and each of panel_columns, as moved by packing */
    int32_t *c;
    size_t c_stride;
} ByteProduct;

typedef struct {
    size_t tile_rows, panel_columns;

    /* The rows, each padded to whole words, and then the sum of each. */
    void (*pack_rows)(void *to, ByteMatrix a, size_t rows, size_t depth);

    /* For each word of the depth, that of each of panel_columns; and then the sum of each column. */
    void (*pack_panel)(void *to, ByteMatrix b, size_t depth, size_t columns);

    /* Meanwhile it fetches what follows the panel into the cache. */
    void (*multiply)(const ByteProduct *product);
} ByteKernels;

DECLARE_KERNELS(ByteKernels, byte_kernels);

/* Of `count` packed rows or columns. */
static inline size_t packed_bytes(size_t count, size_t depth) {
    return count * (CEIL_DIV(depth, 4) + 1) * sizeof(uint32_t);
}
