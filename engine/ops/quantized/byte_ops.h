/* Quantizing to bytes, and light work on them, as primitives that passes can match.
 *
 *     Quantize(x, scale, zero)       float32 to the type of `zero`; one scale for all
 *     Dequantize(q, scale, zero)     and back; only a constant may have more, in shapes that broadcast
 *     Extremes(x)                    [parts, 2]: the least and the most of each part of x, and of zero
 *     ScaleOfExtremes(extremes)      the scale and the zero of DynamicQuantizeLinear
 *     ByteLookUp(q, table)           256 entries, for the byte's bits
 *     ByteArithmetic(a, b)           b is like a, or has one row for each matrix of it
 *     ByteMean(q)                    of each column of [matrices, rows, columns], as float32 */
#pragma once

#include "ir/builder.h"
#include "kernels/integer/maps.h"
#include "kernels/linear/rows.h"

/* Whether quantizing operators become these. Gradients need the arithmetic spelled out. */
bool keeps_bytes_together(const Builder *b);

/* The Levels of a Quantize or a Dequantize. False for any other node, or none, and unless its scale is one
 * known, positive and ordinary number, and its zero known too. */
bool levels_of(const Node *node, Levels *levels);

Value *op_quantize_to(Builder *b, Value *x, Levels levels);

/* The arithmetic that a Quantize or a Dequantize stands for. */
Value *spell_out_levels(Builder *b, const Node *node, Value *x);

/* Each row of `columns` of `right` serves `repeats` rows of `left`. */
Value *op_byte_arithmetic(Builder *b, const ByteArithmetic *how, Value *left, Value *right, int64_t repeats,
                          int64_t columns);
Value *op_byte_mean(Builder *b, Value *matrices, Levels levels);

/* Gives the normalized rows, and their Extremes. */
void build_normalize_for_quantizing(Builder *b, Norm norm, Values inputs, Value *out[2]);
