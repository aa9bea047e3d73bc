/* Operators on 16-bit floats compute in float32, between casts that weft adds. Those are implicit: unlike a
 * Cast that the model asks for, they promise no rounding, and passes drop them in pairs. */
#pragma once

#include "ir/formulas.h"

#define IMPLICIT_CAST "is_implicit" /* the attribute that op_cast() gives them */

/* `x`, which may be NULL, as float32 if it is a 16-bit float. */
Value *op_widened(Builder *b, Value *x);

/* A cast whose rounding is part of the result. */
Value *op_round_to(Builder *b, Value *x, WeftType type);

/* The float32 value that `x` was implicitly narrowed from, or NULL. */
Value *wide_source(const Value *x);

/* For an operator whose outputs are not all of one type, in place of `widens`: builds it on widened inputs,
 * and leaves the casts of `out` to the caller. False, with nothing built, if no input is a 16-bit float. */
bool expand_widened(Builder *b, const Node *node, Value *out[]);
