/* Makes each float32 MatMul a FusedMatMul, which reads its operands through strides and finishes its sums
 * while they are in registers; then packs the weights. */
#include "lower/operands.h"
#include "ops/linear/linear.h"
#include "ops/linear/recurrence.h"
#include "ops/math/activation_of_node.h"

/* A product, and what it has swallowed so far. */
typedef struct {
    Product product;
    Value *in[PRODUCT_INPUTS];
    Shape shape;
} Fusion;

static Fusion fusion_of(const Node *fused) {
    Fusion f = {*(const Product *)attr_bytes(fused, "product"), .shape = fused->out[0]->shape};
    copy_bytes(f.in, fused->in, fused->n_in * sizeof f.in[0]);
    return f;
}

static Value *build_fused(Builder *b, const Fusion *f) {
    return build(b, "FusedMatMul", (Values){f->in, PRODUCT_INPUTS},
                 ATTRS(bytes_attr("product", &f->product, sizeof f->product),
                       ints_attr("shape", shape_dims(&f->shape))));
}

static Value *fuse_operands(Builder *b, const Node *node) {
    if (node->out[0]->type != WEFT_FLOAT32 || !value_elements(node->out[0]) || !value_elements(node->in[0]))
        return NULL;
    View left, right;
    Product product = product_of(node->in[0], node->in[1], true, &left, &right);
    return build_fused(b, &(Fusion){product, {left.base, right.base}, node->out[0]->shape});
}

/* Starts from the product behind `value`, if only `reader` sees it and it has no activation yet. */
static bool start_fusion(Fusion *f, const Node *reader, const Value *value, const Node **product) {
    if (value_elements(value) != value_elements(reader->out[0]))
        return false;
    while (sole_consumer(value) && producer_if(value, "Reshape") && !value->producer->is_ordered)
        value = value->producer->in[0];
    *product = producer_if(value, "FusedMatMul");
    if (!*product || !sole_consumer(value) || (*product)->is_ordered ||
        (*product)->placement.once_per_update != reader->placement.once_per_update)
        return false;
    *f = fusion_of(*product);
    f->shape = reader->out[0]->shape;
    return f->product.activation.kind == ACTIVATION_NONE;
}

static Value *finish_fusion(Builder *b, const Fusion *f, const Node *product) {
    builder_absorb(b, product);
    return build_fused(b, f);
}

static Value *fuse_term(Builder *b, const Node *node) {
    for (int side = 0; side < 2 && node->n_in == 2; side++) {
        Fusion f;
        const Node *product;
        if (!start_fusion(&f, node, node->in[side], &product))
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
    Fusion f;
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
    Fusion f;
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

/* ---- Packing ---- */

static Value *pack_product(Builder *b, const Node *node) {
    Fusion f = fusion_of(node);
    Factor *factor = &f.product.b;
    Value *weight = f.in[PRODUCT_B];
    if (f.product.b_is_packed || factor->method != METHOD_PLAIN)
        return NULL;
    /* A weight that is broadcast would be packed once for each use, and anew for each batch size. */
    f.product.b_is_packed = value_is_constant(weight) && factor->batches * factor->depth * factor->columns <=
                                                             (size_t)value_elements(weight);
    factor->method = choose_method(&f.product, f.product.b_is_packed, b->options, b->isa);
    if (f.product.b_is_packed)
        f.in[PRODUCT_B] = op_pack_factor(b, weight, factor);
    return f.product.b_is_packed || factor->method != METHOD_PLAIN ? build_fused(b, &f) : NULL;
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
