/* A RoundedProduct adds and activates its sums while they are in registers. */
#include "compile/fuse/activation_of_node.h"
#include "compile/halves.h"
#include "compile/passes.h"
#include "ir/widening.h"
#include "ops/contrib/rounded_product.h"

static bool takes_over(const Node *reader, const Value *value, RoundedProduct *p) {
    const Node *product = producer_if(value, "RoundedProduct");
    if (!product || !sole_consumer(value) || product->is_ordered ||
        !shape_equal(&value->shape, &reader->out[0]->shape))
        return false;
    *p = rounded_product_of(product);
    return p->activation.kind == ACTIVATION_NONE;
}

static Value *fuse_term(Builder *b, const Node *node) {
    for (int side = 0; side < 2; side++) {
        RoundedProduct p;
        Value *term = node->in[1 - side];
        if (!takes_over(node, node->in[side], &p) || is_denormal_literal(term))
            continue;
        bool is_row = value_elements(term) == p.columns && value_dim(term, -1) == p.columns;
        int input = is_row && !p.in[ROUNDED_BIAS] ? ROUNDED_BIAS : ROUNDED_RESIDUAL;
        if (input == ROUNDED_RESIDUAL &&
            (p.in[input] || value_elements(term) != value_elements(node->out[0])))
            continue;
        p.in[input] = term;
        builder_absorb(b, node->in[side]->producer);
        return build_rounded_product(b, &p);
    }
    return NULL;
}

static Value *fuse_activation(Builder *b, const Node *node) {
    RoundedProduct p;
    if (!takes_over(node, node_input(node, 0), &p) || !activation_of_node(node, &p.activation))
        return NULL;
    builder_absorb(b, node->in[0]->producer);
    return build_rounded_product(b, &p);
}

static Value *halve_scales(Builder *b, const Node *node) {
    RoundedProduct p = rounded_product_of(node);
    if (!can_be_halved(b, p.in[ROUNDED_SCALES]))
        return NULL;
    p.in[ROUNDED_SCALES] = op_round_to(b, p.in[ROUNDED_SCALES], WEFT_BFLOAT16);
    return build_rounded_product(b, &p);
}

void fuse_rounded_products(Compilation *c) {
    static const Rule rules[] = {
        {"fuse-rounded-term", "Add", fuse_term},
        {"fuse-rounded-activation", NULL, fuse_activation},
        {"halve-scales", "RoundedProduct", halve_scales},
        {0},
    };
    apply_rules(&c->builder, rules);
}
