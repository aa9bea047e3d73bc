/* Channels last, for the operators' `channels_last` traits. A converted node is followed by a tagged
 * Transpose, which restores the model's layout for whoever still wants it. A node that reads such a Transpose
 * is converted in turn, if it can be, and the Transposes that nothing reads are dropped. */
#pragma once

#include "ir/builder.h"

/* `x` (which may be NULL) with its channels last, as cheaply as it can be had; and the way back. */
Value *op_channels_last(Builder *b, Value *x);
Value *op_channels_first(Builder *b, Value *x);

/* Whether op_channels_first() made it, so that it is at hand with its channels last. `x` may be NULL. */
bool is_restored(const Value *x);

/* Whether an input of the output's rank is. */
bool reads_restored(const Node *node);

/* Whether `x` only repeats or reorders something, so that it is as cheap to make with its channels last. */
bool is_cheap_to_reorder(const Value *x);

/* Where an axis goes; and the same for a list with an item for each axis, and for a shape. */
int axis_when_last(int axis, int rank);
void move_channels_last(int64_t items[], int rank);
Shape shape_when_last(Shape shape);

Value *elementwise_channels_last(Builder *b, const Node *node);
