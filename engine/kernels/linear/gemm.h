/* The float32 matrix product of one block on one thread: what MatMul, attention and convolution share.
 *
 * A is read where it lies. B is packed into panels of `panel_columns` columns: a panel holds its columns of
 * the first row, then of the second, and so on. The last panel is only as wide as the vectors that it needs,
 * and is padded with zeros. So a panel whose first column is `n` starts at `n * depth`. */
#pragma once

#include "kernels/activation.h"
#include "kernels/isa.h"

/* Element (row, column) is data[row * row_stride + column * column_stride]. */
typedef struct {
    const float *data;
    size_t row_stride, column_stride;
} Matrix;

static inline Matrix matrix_from(Matrix m, size_t row, size_t column) {
    m.data += row * m.row_stride + column * m.column_stride;
    return m;
}

static inline Matrix matrix_transposed(Matrix m) {
    return (Matrix){m.data, m.column_stride, m.row_stride};
}

/* c = activation(scale sums + bias + residual), with c itself as one more term if `accumulate` is set.
 * Zero leaves a part out, the scale too. */
typedef struct {
    float *c;
    size_t c_stride;
    bool accumulate;
    const float *bias;     /* one for each column */
    const float *residual; /* may be c */
    size_t residual_stride;
    Activation activation;
    float scale;
} GemmOutput;

static inline GemmOutput gemm_output_from(GemmOutput out, size_t row, size_t column) {
    out.c += row * out.c_stride + column;
    if (out.bias)
        out.bias += column;
    if (out.residual)
        out.residual += row * out.residual_stride + column;
    return out;
}

typedef struct {
    size_t rows, columns, depth;

    /* Either a matrix, or `taps` runs of depth / taps adjacent elements for each row, of which run `t` of
     * row `r` starts at a_runs[t * rows + r]. */
    Matrix a;
    const float *const *a_runs;
    size_t taps;

    /* Packed panels, if b_stride is 0. Otherwise rows that lie so far apart, and can be read up to the next
     * whole vector. */
    const float *b;
    size_t b_stride;

    GemmOutput out;

    /* Fetched into the cache during the last panel: the weights that this thread is likely to need next. */
    const void *ahead;
    size_t ahead_bytes;
    size_t ahead_runs, ahead_stride; /* if not 0: so many runs of ahead_bytes, so many bytes apart */
} GemmBlock;

typedef struct {
    size_t lanes, tile_rows, panel_columns;

    /* Any sizes. Each panel meets all rows in turn, so the rows and two panels should fit the L2 cache. */
    void (*multiply)(const GemmBlock *block);

    /* Writes gemm_packed_floats() floats. Fast if either stride of `b` is 1. */
    void (*pack)(float *to, Matrix b, size_t depth, size_t columns);

    /* to[row * to_stride + column] = from(row, column). Fast if either stride of `from` is 1. */
    void (*copy)(float *to, size_t to_stride, Matrix from, size_t rows, size_t columns);
} GemmKernels;

DECLARE_KERNELS(GemmKernels, gemm_kernels);

static inline size_t gemm_packed_floats(const GemmKernels *kernels, size_t depth, size_t columns) {
    return depth * ROUND_UP(columns, kernels->lanes);
}
