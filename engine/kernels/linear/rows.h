/* Softmax and normalization of adjacent rows of `count` elements, forward and backward.
 * The output may be the first input. */
#pragma once

#include "ir/types.h"
#include "kernels/isa.h"

typedef struct {
    size_t count;
    double epsilon;
    bool centers; /* false: the mean is taken to be zero, as in RMSNormalization */
} Norm;

typedef struct {
    void (*softmax)(void *y, const void *x, size_t rows, size_t count, bool takes_log);

    /* Of `columns` adjacent columns, whose `count` elements lie `stride` apart. */
    void (*softmax_columns)(void *y, const void *x, size_t columns, size_t count, size_t stride,
                            bool takes_log);

    void (*softmax_backward)(void *dx, const void *dy, const void *y, size_t rows, size_t count,
                             bool took_log);

    /* `bias` may be NULL. */
    void (*normalize)(void *y, const void *x, const void *scale, const void *bias, size_t rows, Norm norm);

    /* `d_scale` and `d_bias` get the sums over these rows. */
    void (*normalize_backward)(void *dx, void *d_scale, void *d_bias, const void *dy, const void *x,
                               const void *scale, size_t rows, Norm norm);
} RowKernels;

DECLARE_KERNELS(RowKernels, row_kernels);
extern const RowKernels row_kernels_float64;

static inline const RowKernels *row_kernels_for(WeftType type, Isa isa) {
    return type == WEFT_FLOAT64 ? &row_kernels_float64 : PICK_KERNELS(row_kernels, isa);
}
