/* Convolutions as the model states them: channels first, in any floating-point type. */
#pragma once

#include "ops/vision/window.h"

BEGIN_UNPADDED
/* The weights are [groups * outputs, inputs, taps...], or for a transposed window
 * [groups * inputs, outputs, taps...]. */
typedef struct {
    Window window;
    int64_t groups;
    int64_t inputs, outputs; /* the channels of one group */
} Convolution;
END_UNPADDED

#define CONV_ATTRIBUTES "auto_pad:s dilations:ints group:i kernel_shape:ints pads:ints strides:ints"

/* Reads the attributes of `node`, whose first input is the image. False if the builder has failed. */
bool convolution_from(Builder *b, const Node *node, const Value *weights, bool transposed, Convolution *conv);

/* That of a Conv, a ConvTranspose or a Convolve. NULL for any other node, or none. */
const Convolution *convolution_of(const Node *node);

/* `bias` may be NULL. */
Value *op_convolve(Builder *b, const Convolution *conv, Value *x, Value *weights, Value *bias);
Value *op_conv_weight_gradient(Builder *b, const Convolution *conv, Value *x, Value *dy);

Shape conv_weights_shape(const Convolution *conv);
double conv_flops(const Convolution *conv);

/* [C] as [C, 1, ...], which broadcasts over a channels-first tensor of that rank. */
Value *op_per_channel(Builder *b, Value *vector, int rank);
