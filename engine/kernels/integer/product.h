/* Exact products of 8-bit integers, with 32-bit sums that wrap. A is levels, and packing makes B signed. */
#pragma once

#include "kernels/integer/finish.h"

enum { MOST_PANEL_COLUMNS = 64 };

typedef struct {
    const uint8_t *data;
    size_t stride; /* of the rows */
    bool is_signed;
} ByteMatrix;

/* (a - a's zeros)(b - b's zeros), for any number of rows and one panel. */
typedef struct {
    size_t rows, columns, depth;
    const uint8_t *a; /* padded_depth() bytes of each row are read */
    size_t a_stride;
    const void *panel;
    int32_t a_zero;
    const int32_t *row_zeros;    /* NULL, or one for each row; `a_zero` is then 0 */
    const int32_t *column_zeros; /* NULL, or one for each column, signed as B is once packed */
    const int32_t *row_sums;     /* needed with those */
    const void *ahead;           /* it fetches as much as the panel holds from here, into the cache */
    SumsOutput out;
} ByteProduct;

typedef struct ByteKernels {
    size_t lanes, tile_rows, panel_columns;
    size_t (*padded_depth)(size_t depth);

    /* Of a panel of up to panel_columns. */
    size_t (*panel_bytes)(size_t depth, size_t columns);
    void (*pack_panel)(void *to, ByteMatrix b, size_t depth, size_t columns);

    void (*multiply)(const ByteProduct *product);
} ByteKernels;

DECLARE_DOT_KERNELS(ByteKernels, byte_kernels);

/* Of the panels of that many columns, one after the other. */
static inline size_t packed_bytes(const ByteKernels *kernels, size_t depth, size_t columns) {
    size_t width = kernels->panel_columns;
    return columns / width * kernels->panel_bytes(depth, width) +
           (columns % width ? kernels->panel_bytes(depth, columns % width) : 0);
}
