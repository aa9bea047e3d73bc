/* Whole layers that a file holds as one node. They expand into primitives, which weft fuses its own way. */
#pragma once

#include "ops/shape/shape.h"

/* Float32, float64, and the 16-bit floats computed as float32. */
#define FLOAT_LAYER .types = TYPES_FLOAT, .widens = true

/* x + term, where the term may be NULL. */
static inline Value *plus_optional(Builder *b, Value *x, Value *term) {
    return term ? op_add(b, x, term) : x;
}

/* Fails unless `x`, which may be NULL, has that shape. True if the builder is still sound. */
static inline bool require_shape(Builder *b, const Value *x, const char *name, Shape shape) {
    return build_require(b, !x || shape_equal(&x->shape, &shape), "%s must be %s, not %s", name,
                         shape_text(&shape).text, shape_text(&x->shape).text);
}

/* Fills the outputs that the node has. */
static inline void give_outputs(const Node *node, Value *out[], Values results) {
    for (int i = 0; i < MIN(node->n_out, results.count); i++)
        out[i] = results.items[i];
}

/* (a - a_zero) (b - b_zero) a_scale b_scale in float32. The zero points may be NULL. */
Value *op_integer_product(Builder *b, Value *const a[3], Value *const weights[3]);

/* Rotates pairs of the first `2 * half` numbers of each head of x[B,H,S,D]. The tables are [B,S,half], or
 * broadcast to that. Pairs are neighbours if `interleaved`, and else `half` apart. */
Value *op_rotate(Builder *b, Value *x, Value *cosines, Value *sines, bool interleaved);
