/* Reductions of float32 lines. */
#pragma once

#include "kernels/isa.h"
#include "kernels/math/step.h"

/* Reduces `width` lines of `length` elements, `stride` apart, into y, and divides by `divisor`. The lines lie
 * side by side, or with a stride of 1, one after another. */
typedef struct {
    const void *x;
    void *y;
    size_t length, width, stride;
    size_t divisor;
} LineGroup;

typedef struct {
    void (*reduce)(Function function, const LineGroup *strip); /* of float32 */
} ReduceKernels;

DECLARE_KERNELS(ReduceKernels, reduce_kernels);
