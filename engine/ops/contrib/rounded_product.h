/* RoundedProduct: a product with narrow weights whose input is rounded to 8 bits, as MatMulNBits allows at an
 * accuracy_level of 4. */
#pragma once

#include "ir/builder.h"
#include "kernels/activation.h"

enum {
    ROUNDED_X,
    ROUNDED_WORDS,
    ROUNDED_SCALES,
    ROUNDED_ZEROS,
    ROUNDED_BIAS,
    ROUNDED_RESIDUAL,
    ROUNDED_INPUTS
};

/* The product that `narrow`, a result of op_narrow_product(), is; but rounded, if its blocks allow that. */
Value *op_rounded_product(Builder *b, Value *narrow);

/* A node as passes take it apart and build it again: activation(x w + bias + residual). */
typedef struct {
    Value *in[ROUNDED_INPUTS];
    int64_t columns, bits;
    Activation activation;
} RoundedProduct;

RoundedProduct rounded_product_of(const Node *node);
Value *build_rounded_product(Builder *b, const RoundedProduct *p);
