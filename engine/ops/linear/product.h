/* A float32 matrix product as tasks: what MatMul and FusedMatMul lower to. */
#pragma once

#include "ir/lowering/lower.h"
#include "kernels/linear/decode.h"
#include "kernels/linear/multiplier.h"
#include "ops/linear/view.h"

typedef enum { METHOD_PLAIN, METHOD_BFLOAT16, METHOD_HALVED } Method;

const Multiplier *multiplier_for(Method method, Isa isa);

BEGIN_UNPADDED
/* The right-hand side: `batches` matrices of `depth` by `columns`. Nothing here depends on the left-hand
 * side, so every plan shares one packed copy of a weight. */
typedef struct {
    size_t batches, depth, columns;
    Stack stack;
    int64_t method;
} Factor;

/* y = activation(scale a b + bias + residual), for each of `b.batches`. */
typedef struct {
    size_t rows;
    Stack a;
    Factor b;
    int64_t b_is_packed;
    float scale;
    Activation activation;
    Encoding b_encoding; /* set for a constant that stays as it is stored; `b.stack` counts its elements */
} Product;
END_UNPADDED

/* The inputs of FusedMatMul. All but two are optional; the scales and zero points are those of B's levels. */
enum { PRODUCT_A, PRODUCT_B, PRODUCT_BIAS, PRODUCT_RESIDUAL, PRODUCT_SCALES, PRODUCT_ZEROS, PRODUCT_INPUTS };

/* The product that MatMul computes, and the views that its strides refer to. */
Product product_of(Value *left, Value *right, bool traces, View *a, View *b);

/* The fastest way that the options allow, for products of that depth. */
Method choose_method(size_t depth, const struct WeftOptions *options);

/* Takes the operands from the node. */
WeftStatus emit_product(Lowering *l, const Product *product);

/* The size, in whole units, of equal parts of at most about `most`. */
static inline size_t even_part(size_t total, size_t most, size_t unit) {
    return ROUND_UP(CEIL_DIV(total, CEIL_DIV(total, MAX(most, 1))), unit);
}

/* PopART's annotations of a MatMul that is to run in slices. */
#define SERIALISATION_MODE "__serialize_matmul_mode"
#define SERIALISATION_FACTOR "__serialize_matmul_factor"

/* ---- Packed factors ---- */

/* A packed matrix is the panels of each block of the depth in turn. */
typedef struct {
    const Multiplier *multiplier;
    size_t depth, columns;
    size_t block_depth, n_blocks;
    size_t block_bytes, bytes;
} Packing;

Packing packing_for(const Factor *factor, Isa isa);

static inline Range packing_block(const Packing *packing, size_t block) {
    return tile_range(block, packing->block_depth, packing->depth);
}

/* Where the panel that starts at `column` lies. */
size_t packing_offset(const Packing *packing, size_t block, size_t column);

WeftStatus emit_packing(Lowering *l, const Factor *factor, Slot *source, Slot *packed);

/* The packed form of the matrices that `factor` describes within `base`. */
Value *op_pack_factor(Builder *b, Value *base, const Factor *factor);

/* A FusedMatMul node, as passes take it apart and build it again. */
typedef struct {
    Product product;
    Value *in[PRODUCT_INPUTS];
    Shape shape;
} FusedProduct;

static inline FusedProduct fused_product_of(const Node *fused) {
    FusedProduct f = {*(const Product *)attr_bytes(fused, "product"), .shape = fused->out[0]->shape};
    copy_bytes(f.in, fused->in, fused->n_in * sizeof f.in[0]);
    return f;
}

static inline Value *op_fused_product(Builder *b, const FusedProduct *f) {
    return build(b, "FusedMatMul", (Values){f->in, PRODUCT_INPUTS},
                 ATTRS(bytes_attr("product", &f->product, sizeof f->product),
                       ints_attr("shape", shape_dims(&f->shape))));
}
