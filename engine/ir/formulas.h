/* Shorthands for build(), so that expansions and gradients read as formulas. */
#pragma once

#include "ir/builder.h"

Value *op_unary(Builder *b, const char *op, Value *x);
Value *op_binary(Builder *b, const char *op, Value *x, Value *y);

Value *op_add(Builder *b, Value *x, Value *y);
Value *op_sub(Builder *b, Value *x, Value *y);
Value *op_mul(Builder *b, Value *x, Value *y);
Value *op_div(Builder *b, Value *x, Value *y);
Value *op_neg(Builder *b, Value *x);
Value *op_matmul(Builder *b, Value *x, Value *y);
Value *op_where(Builder *b, Value *condition, Value *x, Value *y);
Value *op_times(Builder *b, Value *x, double factor);
Value *op_plus(Builder *b, Value *x, double term);

/* `x` itself if it has that type. */
Value *op_cast(Builder *b, Value *x, WeftType type);

/* A dimension of 0 is 0. One may be -1. */
Value *op_reshape(Builder *b, Value *x, Shape shape);
Value *op_expand(Builder *b, Value *x, Shape shape);
Value *op_transpose(Builder *b, Value *x, Ints permutation);
Value *op_swap_axes(Builder *b, Value *x, int first, int second);
Value *op_squeeze(Builder *b, Value *x, int axis);
Value *op_unsqueeze(Builder *b, Value *x, int axis);
Value *op_slice(Builder *b, Value *x, int axis, int64_t start, int64_t end);
Value *op_concat(Builder *b, Values parts, int axis);
Value *op_gather(Builder *b, Value *x, Value *indices, int axis);

/* Zeros before and after, along one axis. */
Value *op_pad(Builder *b, Value *x, int axis, int64_t before, int64_t after);

Value *op_full(Builder *b, WeftType type, Shape shape, double number);

/* 0, 1, ..., count - 1 as int64. */
Value *op_iota(Builder *b, int64_t count);

/* `op` is "ReduceSum" or another of its family. With no axes, nothing is reduced. */
Value *op_reduce(Builder *b, const char *op, Value *x, Ints axes, bool keep_dims);
Value *op_reduce_all(Builder *b, const char *op, Value *x);

/* Undoes a broadcast from `shape`, as gradients must: ReduceSum then Reshape, even if there is nothing to
 * sum. */
Value *op_sum_to(Builder *b, Value *x, Shape shape);

/* number - x */
Value *op_minus_from(Builder *b, double number, Value *x);
