/* Weighted sums of rows. */
#pragma once

#include "kernels/isa.h"

typedef struct {
    /* For each of `length` positions, blends `width` rows of `count` floats, as in Taps. */
    void (*blend)(const float *x, const int64_t *sources, const float *weights, size_t length, size_t width,
                  size_t count, float *y);
} BlendKernels;

DECLARE_KERNELS(BlendKernels, blend_kernels);
