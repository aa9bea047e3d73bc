/* Convolutions that multiply every tap, a strip at a time, reading the image where it lies. */
#pragma once

#include "kernels/vision/conv_output.h"
#include "kernels/vision/joining.h"
#include "kernels/vision/strip.h"

typedef struct {
    Strips strips;
    const float *x;
    size_t x_stride; /* between pixels */
    size_t x_first;  /* only for depthwise: the pixel that `x` points to */
    const float *weights;
    size_t tap_stride;
    size_t columns; /* output channels */
    ConvOutput out;

    /* Only for direct ones: the part of the sums that this call adds up, and what to fetch for the next. */
    Range taps;
    size_t depth;
    Joining joining;
    size_t first_input; /* the one that `x` points to */
    const void *ahead;
    size_t ahead_bytes, ahead_runs, ahead_stride; /* as in a GemmBlock */
} StripProduct;

typedef struct {
    /* One panel. For each tap, the weights are `depth` rows of `columns` rounded up to whole vectors. */
    void (*convolve)(const StripProduct *product);
} DirectKernels;

typedef struct {
    /* Any number of channels, each with one weight for each tap, and readable up to a whole vector. */
    void (*convolve)(const StripProduct *product);
} DepthwiseKernels;

DECLARE_KERNELS(DirectKernels, direct_kernels);
DECLARE_KERNELS(DepthwiseKernels, depthwise_kernels);
