/* Kernels that gather the windows of a channels-last image: pools, and the steps of a weight gradient. */
#pragma once

#include "kernels/vision/strip.h"

typedef struct {
    const float *x;
    float *y;
    size_t channels;
    int32_t *winners;      /* like y: the tap that gave each maximum; may be NULL */
    const int32_t *routes; /* like x: the one tap through which each element is summed; may be NULL */
} PoolOperands;

/* Some channels of an image. */
typedef struct {
    const float *data;
    size_t stride; /* between pixels */
    size_t channels;
} ImageSlice;

/* What one output pixel adds to the weight gradients of some inputs. */
typedef struct {
    ImageSlice x;
    const Tap *taps;
    size_t n_taps, window_size;
    const uint16_t *inputs;
    size_t n_inputs;
    const float *dy; /* the pixel's */
    size_t columns;
    float *sums; /* [input][tap][column], in rows of whole vectors */
} PixelTerms;

typedef struct {
    void (*max_pool)(const PoolOperands *pool, const Strip *strip);
    void (*sum_pool)(const PoolOperands *pool, const Strip *strip, float factor);

    /* patches[pixel][tap][channel] for the pixels of `strips`, with zeros for the padding. */
    void (*unfold)(Strips strips, ImageSlice x, size_t taps, float *patches);

    /* sums[tap * stride + channel] += x * dy, over the pixels of `strips`. Rows of sums are whole vectors. */
    void (*correlate)(Strips strips, ImageSlice x, const float *dy, float *sums, size_t stride);

    /* Slow, but it multiplies no padding and mixes no pixels. */
    void (*add_pixel_terms)(const PixelTerms *terms);

    /* Among whole vectors. */
    bool (*has_nan)(const float *x, size_t count);
} GatherKernels;

DECLARE_KERNELS(GatherKernels, gather_kernels);
