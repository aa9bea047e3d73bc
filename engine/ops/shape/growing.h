/* Operators on a growing axis. It is bound at its room, of which the first `extent + offset` indexes count,
 * where the extent is an int64 that each run brings. The rest is padding, and may hold anything. */
#pragma once

#include "ir/builder.h"

/* On a node that overwrites a graph input: that is a state, and so is really written where it lies. */
#define WRITES_STATE "__writes_state"

typedef struct {
    Value *extent;
    int axis;
    int64_t offset;
} GrowingAxis;

/* `x` with `filler` as its padding. */
Value *op_padded(Builder *b, Value *x, GrowingAxis along, double filler);

/* Whether `value` comes from op_padded() with that filler along `axis`, which counts from the end. */
bool is_padded(const Value *value, int axis, double filler, GrowingAxis *along);

/* The state, with `fresh` written at the start of its padding. */
Value *op_append(Builder *b, Value *state, Value *fresh, GrowingAxis along);

/* `x` as a value that is no constant, so that nothing which is built on it is folded while binding. */
Value *op_unfolded(Builder *b, Value *x, Value *extent);

/* The axis of `to` that is all of that axis of `from` after a reshape, or -1. Neither shape is empty. */
int axis_after_reshape(const Shape *from, int axis, const Shape *to);
