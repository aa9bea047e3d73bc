/* What the files of this folder share. */
#pragma once

#include "ir/formulas.h"
#include "ir/lowering/lower.h"
#include "ops/shape/params.h"

#define TYPES_INDEX (TYPE_BIT(WEFT_INT32) | TYPE_BIT(WEFT_INT64))

/* Sizes that overflow become INT64_MAX, which no shape may hold. */
static inline int64_t size_sum(int64_t a, int64_t b) {
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

static inline int64_t size_product(int64_t a, int64_t b) {
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static inline int64_t clamp(int64_t x, int64_t low, int64_t high) {
    return MIN(MAX(x, low), high);
}

/* Checks the node's "axis" attribute, and leaves it for axis_of(). */
int keep_axis(Builder *b, Node *node, int64_t otherwise, int rank);

/* Counts each of `given` from the front, into `axes`. Fails, giving 0, if one is out of range or repeats.
 * Returns the set of them, as bits. */
uint32_t checked_axes(Builder *b, Ints given, int rank, int axes[MAX_RANK]);

/* 0, 1, ..., count - 1, for a count of at most MAX_RANK. */
Ints first_axes(int count);

bool require_rank(Builder *b, const Value *x, int least, int most);
bool require_same_type(Builder *b, const Value *x, const Value *y);

/* One element of zero bytes, or the empty string. */
const void *zero_element(WeftType type);
Value *zero_like(Builder *b, const Value *like);

/* `x` with `before` axes of size 1 in front and `after` behind. */
Value *op_surround(Builder *b, Value *x, int before, int after);

/* 0, 1, ..., along `axis` of `x`, in a shape that broadcasts against it. */
Value *op_positions(Builder *b, const Value *x, int axis);

/* Integers as int64. The run fails, saying `what` they are, if one is outside low .. high. */
Value *op_within(Builder *b, Value *integers, int64_t low, int64_t high, const char *what);

/* `x`. The run fails, with the `rule` and the element, where `holds`, of the same shape, is false. */
Value *op_require(Builder *b, Value *x, Value *holds, const char *rule);
