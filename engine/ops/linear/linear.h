/* The operators and passes of this folder, and what they share. */
#pragma once

#include "ir/builder.h"

/* The shape of NumPy's matmul; false, and a failed builder, if the operands do not fit. */
bool matmul_shape(Builder *b, const Value *left, const Value *right, Shape *shape);

/* (level - zero) scale, as float32 [rows, blocks * block]. `scales` and `zeros`, which may be NULL, are
 * float32 [rows, blocks, 1], and `bytes` has just those levels. It has no gradient. */
Value *op_decode_blocks(Builder *b, Value *bytes, Value *scales, Value *zeros, int bits, int64_t block);

/* The one axis of a bound Softmax or LogSoftmax, counted from the front. */
int softmax_axis(const Node *node);

/* `infer` for one float32 output whose shape is the attribute "shape". */
void infer_stated_shape(Builder *b, Node *node);

/* The first axis that a LayerNormalization or RMSNormalization takes together, counted from the front. */
int normalized_axis(const Node *node);
