/* Makes each float32 MatMul a FusedMatMul, which reads its operands through strides and finishes its sums
 * while they are in registers. */
#include "compile/fuse/activation_of_node.h"
#include "compile/passes.h"
#include "ops/linear/linear.h"
#include "ops/linear/product.h"

static Value *fuse_operands(Builder *b, const Node *node) {
    if (node->out[0]->type != WEFT_FLOAT32 || !value_elements(node->out[0]) || !value_elements(node->in[0]))
        return NULL;
    View left, right;
    Product product = product_of(node->in[0], node->in[1], true, &left, &right);
    return op_fused_product(b, &(FusedProduct){product, {left.base, right.base}, node->out[0]->shape});
}

/* Starts from the product behind `value`, if only `reader` sees it and it has no activation yet. */
static bool start_fusion(FusedProduct *f, const Node *reader, const Value *value, const Node **product) {
    if (value_elements(value) != value_elements(reader->out[0]))
        return false;
    while (sole_consumer(value) && producer_if(value, "Reshape") && !value->producer->is_ordered)
        value = value->producer->in[0];
    *product = producer_if(value, "FusedMatMul");
    if (!*product || !sole_consumer(value) || (*product)->is_ordered ||
        (*product)->placement.once_per_update != reader->placement.once_per_update)
        return false;
    *f = fused_product_of(*product);
    f->shape = reader->out[0]->shape;
    return f->product.activation.kind == ACTIVATION_NONE;
}

static Value *finish_fusion(Builder *b, const FusedProduct *f, const Node *product) {
    builder_absorb(b, product);
    return op_fused_product(b, f);
}

static Value *fuse_term(Builder *b, const Node *node) {
    for (int side = 0; side < 2 && node->n_in == 2; side++) {
        FusedProduct f;
        const Node *product;
        if (!start_fusion(&f, node, node->in[side], &product) || is_denormal_literal(node->in[1 - side]))
            continue;
        Value *term = node->in[1 - side];
        int64_t columns = (int64_t)f.product.b.columns;
        if (!f.in[PRODUCT_BIAS] && value_elements(term) == columns && value_dim(term, -1) == columns)
            f.in[PRODUCT_BIAS] = term;
        else if (!f.in[PRODUCT_RESIDUAL] && value_elements(term) == value_elements(node->out[0]))
            f.in[PRODUCT_RESIDUAL] = term;
        else
            continue;
        return finish_fusion(b, &f, product);
    }
    return NULL;
}

static Value *fuse_factor(Builder *b, const Node *node) {
    FusedProduct f;
    const Node *product;
    double factor;
    const Value *unscaled = scaled_operand(node, &factor);
    if (!unscaled || !start_fusion(&f, node, unscaled, &product) || f.in[PRODUCT_BIAS] ||
        f.in[PRODUCT_RESIDUAL] || !is_usable_factor(f.product.scale * factor))
        return NULL;
    f.product.scale *= (float)factor;
    return finish_fusion(b, &f, product);
}

static Value *fuse_activation(Builder *b, const Node *node) {
    FusedProduct f;
    const Node *product;
    if (!node->n_in || !node->n_out || !node->in[0] || !node->out[0] ||
        !start_fusion(&f, node, node->in[0], &product) || !activation_of_node(node, &f.product.activation))
        return NULL;
    return finish_fusion(b, &f, product);
}

void fuse_products(Compilation *c) {
    static const Rule rules[] = {
        {"fuse-operands", "MatMul", fuse_operands},
        {"fuse-term", "Add", fuse_term},
        {"fuse-term", "Sum", fuse_term},
        {"fuse-factor", "Mul", fuse_factor},
        {"fuse-factor", "Div", fuse_factor},
        {"fuse-activation", NULL, fuse_activation},
        {0},
    };
    apply_rules(&c->builder, rules);
}
