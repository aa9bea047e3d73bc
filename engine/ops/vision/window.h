/* The geometry of a window that slides over an image: what convolutions and pools share. */
#pragma once

#include "ir/builder.h"
#include "kernels/vision/strip.h"

enum { WINDOW_AXES = 3 };

BEGIN_UNPADDED
/* Tap t of output o reads input o * stride + t * dilation - pad. In a transposed window, inputs and outputs
 * change places in that equation. */
typedef struct {
    int64_t in, out, size, stride, dilation, pad, pad_end;
} WindowAxis;

typedef struct {
    WindowAxis axes[WINDOW_AXES]; /* depth, height, width; an image of lower rank has the last ones */
    int64_t batch;
    int32_t rank;
    int32_t is_transposed;
} Window;
END_UNPADDED

/* These read `strides`, `dilations`, `pads` and their like for a node whose first input is the image.
 * They return false if the builder has failed. */
bool window_of_node(Builder *b, const Node *node, Ints size, Window *window);
bool transposed_window_of_node(Builder *b, const Node *node, Ints size, Window *window);

/* The window that carries gradients the other way. */
Window window_transposed(Window window);

/* The pixels of one image, and the taps of one window. */
int64_t window_inputs(const Window *window);
int64_t window_outputs(const Window *window);
int64_t window_size(const Window *window);

/* Whether each output reads only the input in its own place. */
bool window_is_pointwise(const Window *window);

Shape window_output_shape(const Window *window, int64_t channels, bool channels_last);

/* The taps of one output that fall inside the input, along one axis. */
typedef struct {
    int64_t count;
    int64_t tap, tap_step;
    int64_t input, input_step;
} Reach;

Reach window_reach(const Window *window, int axis, int64_t output);

/* Lists the taps of an output pixel that fall inside the input, and returns how many there are. */
size_t window_taps(const Window *window, int64_t pixel, Tap taps[]);
size_t window_most_taps(const Window *window);

/* How many taps of an output pixel fall inside the input, or else inside the input and its padding. */
int64_t window_divisor(const Window *window, int64_t pixel, bool counts_padding);
