/* Windows that slide over each channel on its own: depthwise convolutions and max pools of bytes.
 * They take a vector's width of channels at a time, from a padded copy that has one vector for each pixel. */
#pragma once

#include "kernels/integer/finish.h"

/* One line of that copy: `before` pixels of padding, `count` of the image, and padding up to `total`. */
typedef struct {
    const uint8_t *from;
    const uint8_t *limit; /* the end of the image, up to which it may read */
    size_t stride, channels;
    size_t before, count, total;
    uint8_t padding, flip;
} StagedLine;

typedef struct {
    const uint8_t *staged;
    const size_t *taps; /* where each lies in it, for the first pixel; a last one makes their number even */
    size_t n_pairs;
    size_t lines, pixels, channels;
    size_t line_step, pixel_step; /* in `staged` */
    size_t y_line_step;           /* in rows of the output */
    const void *weights;
    int32_t x_zero;
    SumsOutput out;
} ByteWindows;

typedef struct ByteWindowKernels {
    size_t channels;
    void (*stage)(uint8_t *to, const StagedLine *line);

    /* The weights are an int32 for each channel, their sum; and then for each pair of taps, two int16. */
    void (*convolve)(const ByteWindows *windows);

    /* Of the output it uses only the place, and the type. */
    void (*max_pool)(const ByteWindows *windows);
} ByteWindowKernels;

DECLARE_DOT_KERNELS(ByteWindowKernels, byte_window_kernels);
