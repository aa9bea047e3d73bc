/* What Softmax's gradient shares with that of fused attention. */
#pragma once

#include "ir/types.h"
#include "kernels/linear/rows.h"

typedef struct {
    const RowKernels *kernels;
    WeftType type;
    size_t rows, count;
    bool took_log;
} SoftmaxRows;

/* A row whose scores are all masked is NaN, which the model then replaces. No gradient comes back to such a
 * row, and none leaves it. `dx` may be `dy` or `y`. */
void softmax_rows_backward(SoftmaxRows of, void *dx, const void *dy, const void *y);
