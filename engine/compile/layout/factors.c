/* Packs the constant factors of products. A packed weight is a derived constant, so all plans share it. */
#include "compile/halves.h"
#include "compile/passes.h"
#include "ir/lowering/operands.h"
#include "ops/linear/recurrence.h"

enum { LEAST_HALVED_COLUMNS = 64 }; /* those panels are padded to their full width */

static Value *pack_product(Builder *b, const Node *node) {
    FusedProduct f = fused_product_of(node);
    Factor *factor = &f.product.b;
    Value *weight = f.in[PRODUCT_B];
    if (f.product.b_is_packed || f.product.b_encoding.type || factor->method != METHOD_PLAIN)
        return NULL;
    /* A weight that is broadcast would be packed once for each use, and anew for each batch size. */
    f.product.b_is_packed = value_is_constant(weight) && factor->batches * factor->depth * factor->columns <=
                                                             (size_t)value_elements(weight);
    factor->method = choose_method(factor->depth, b->options);
    if (f.product.b_is_packed && factor->method == METHOD_PLAIN && factor->columns >= LEAST_HALVED_COLUMNS &&
        can_be_halved(b, weight))
        factor->method = METHOD_HALVED;
    if (f.product.b_is_packed)
        f.in[PRODUCT_B] = op_pack_factor(b, weight, factor);
    return f.product.b_is_packed || factor->method != METHOD_PLAIN ? op_fused_product(b, &f) : NULL;
}

static Value *pack_recurrence(Builder *b, const Node *node) {
    Value *weight = node->in[RECURRENCE_R];
    if (!value_is_constant(weight) || weight->type != WEFT_FLOAT32)
        return NULL;
    const Recurrence *r = attr_bytes(node, "recurrence");
    Factor factor = recurrence_factor(r);
    Value *in[RECURRENCE_INPUTS], *out[RECURRENCE_OUTPUTS];
    all_inputs(node, RECURRENCE_INPUTS, in);
    in[RECURRENCE_R] = op_pack_factor(b, weight, &factor);
    build_recurrence(b, r, in, out);
    for (int i = 1; i < RECURRENCE_OUTPUTS && !build_failed(b); i++)
        value_replace(b->graph, node->out[i], out[i]);
    return out[0];
}

void pack_factors(Compilation *c) {
    static const Rule rules[] = {
        {"pack-product", "FusedMatMul", pack_product},
        {"pack-recurrence", "Recurrence", pack_recurrence},
        {0},
    };
    apply_rules(&c->builder, rules);
}
