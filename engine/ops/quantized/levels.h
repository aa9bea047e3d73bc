/* Rounding to a quantized type, and the way of gradients around it. */
#pragma once

#include "ir/formulas.h"

/* Whether the graph will be differentiated, so that integers need op_straight_through(). */
bool builds_gradients(const Builder *b);

/* `value`, with the gradient of `carrier`: a float tensor that `value` is the rounded form of. The carrier is
 * never computed. If `value` is quantized, the gradient comes from wherever it is cast back to floats. */
Value *op_straight_through(Builder *b, Value *value, Value *carrier);

/* round(x) + zero as `type`, clamped to its range. `zero` is float32 like `x`, or NULL. */
Value *op_nearest_level(Builder *b, Value *x, Value *zero, WeftType type, bool saturates);

/* The same as the type of `zero`, which broadcasts. */
Value *op_steps_to_level(Builder *b, Value *x, Value *zero);
