/* The `channels_last` traits of convolutions and pools, whose fast kernels know no other layout. */
#pragma once

#include "ir/builder.h"

#define CHANNELS_LAST(convert) .channels_last = convert, .needs_channels_last = true

Value *convolution_last(Builder *b, const Node *node);
Value *weight_gradient_last(Builder *b, const Node *node);
Value *pool_last(Builder *b, const Node *node);
