/* GroupedMatMul, and the products that ONNX Runtime's optimizer fuses with what is around them. */
#include "ops/transformer/layers.h"

/* With few tokens, each gets a copy of its matrix. With many, each group multiplies all of them. */
static void grouped_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0], *weights = node->in[1], *bias = node_input(node, 3);
    int64_t tokens = value_dim(x, 0), groups = value_dim(weights, 0);
    if (!require_rank(b, x, 2, 2) || !require_rank(b, weights, 3, 3) ||
        !require_shape(b, node->in[2], "group_indices", SHAPE(tokens, value_dim(node->in[2], 1))))
        return;
    Value *chosen = op_within(b, node->in[2], 0, groups - 1, "a group's index"), *y;
    bool is_few = value_elements(chosen) < groups;
    weights = is_few ? op_gather(b, weights, chosen, 0) : weights;
    weights = attr_int(node, "transB", 0) ? op_swap_axes(b, weights, -2, -1) : weights;
    if (is_few) {
        y = op_squeeze(b, op_matmul(b, op_reshape(b, x, SHAPE(tokens, 1, 1, value_dim(x, 1))), weights), 2);
    } else {
        Value *all = op_reshape(b, op_matmul(b, x, weights),
                                SHAPE(size_product(groups, tokens), value_dim(weights, 2)));
        Value *rows = op_add(b, op_mul(b, chosen, scalar_int(b, tokens)), op_positions(b, chosen, 0));
        y = op_gather(b, all, rows, 0);
    }
    out[0] = bias ? op_add(b, y, op_gather(b, bias, chosen, 0)) : y;
}

/* transBatch: the rows are the first axis, in front of the batch. */
static Value *operand(Builder *b, Value *x, bool is_transposed, bool has_rows_first) {
    for (int axis = 0; has_rows_first && axis < x->shape.rank - 2; axis++)
        x = op_swap_axes(b, x, axis, axis + 1);
    return is_transposed && x->shape.rank > 1 ? op_swap_axes(b, x, -2, -1) : x;
}

static void fused_matmul_expand(Builder *b, const Node *node, Value *out[]) {
    Value *left = operand(b, node->in[0], attr_int(node, "transA", 0), attr_int(node, "transBatchA", 0));
    Value *right = operand(b, node->in[1], attr_int(node, "transB", 0), attr_int(node, "transBatchB", 0));
    out[0] = op_times(b, op_matmul(b, left, right), attr_float(node, "alpha", 1));
}

static Attrs attrs_without(Builder *b, const Node *node, const char *prefix) {
    Attr *kept = BUILD_NEW(b, Attr, (size_t)node->attrs.count);
    int count = 0;
    for (int i = 0; kept && i < node->attrs.count; i++)
        if (!starts_with(node->attrs.items[i].name, prefix))
            kept[count++] = node->attrs.items[i];
    return (Attrs){kept, count};
}

/* The activation is an operator of ONNX. Its parameters are a list, or attributes with a prefix. */
static Value *activated(Builder *b, const Node *node, Value *x) {
    static const char *const activations[] = {
        "Identity", "Relu", "LeakyRelu",       "Sigmoid", "HardSigmoid", "HardSwish", "Tanh",
        "Clip",     "Elu",  "ThresholdedRelu", "Selu",    "Softplus",    "Softsign",  NULL};
    static const char *const names[] = {"activation_alpha", "activation_beta", "activation_gamma"};
    const char *type = activations[checked_choice(b, node, "activation", activations)];
    const Attr *list = attrs_find(node->attrs, "activation_params", ATTR_FLOATS);
    if (same_text(type, "Clip")) {
        if (!build_require(b, list && list->count == 2, "Clip needs two activation_params"))
            return x;
        return build(b, type,
                     INPUTS(x, scalar_like(b, x, list->floats[0]), scalar_like(b, x, list->floats[1])),
                     NO_ATTRS);
    }
    Attr given[COUNT(names)];
    int count = 0;
    for (int i = 0; i < (int)COUNT(names); i++) {
        bool is_listed = list && i < list->count;
        if (is_listed || has_attr(node, names[i]))
            given[count++] = float_attr(names[i] + strlen("activation_"),
                                        is_listed ? list->floats[i] : attr_float(node, names[i], 0));
    }
    return build(b, type, INPUTS(x), (Attrs){given, count});
}

/* The table names the plain operator. A fourth input is added before the activation. */
static void activated_expand(Builder *b, const Node *node, Value *out[]) {
    Value *y = build(b, node->op->data, (Values){node->in, MIN(node->n_in, 3)},
                     attrs_without(b, node, "activation"));
    out[0] = activated(b, node, plus_optional(b, y, node_input(node, 3)));
}

#define FUSED_MATMUL                                                                                         \
    DOMAIN_MICROSOFT, 1, .inputs = {2}, FLOAT_LAYER, .expand = fused_matmul_expand,                          \
                         .attributes = "alpha:f transA:i transB:i transBatchA:i transBatchB:i"

const OpDef fused_product_ops[] = {
    {"GroupedMatMul", .since = 29, .inputs = {3, 4}, FLOAT_LAYER, .attributes = "transB:i",
     .expand = grouped_expand},
    {"FusedMatMul", FUSED_MATMUL, .operands = {OPERAND_WEIGHT, OPERAND_WEIGHT}},
    {"TransposeMatMul", FUSED_MATMUL},
    {"FusedGemm", DOMAIN_MICROSOFT, 1, .inputs = {2, 3}, FLOAT_LAYER,
     .attributes = "alpha:f beta:f transA:i transB:i activation:s activation_alpha:f activation_beta:f "
                   "activation_gamma:f",
     .expand = activated_expand, .data = "Gemm", .operands = {OPERAND_WEIGHT, OPERAND_WEIGHT, OPERAND_BIAS}},
    {"FusedConv", DOMAIN_MICROSOFT, 1, .inputs = {2, 4}, FLOAT_LAYER,
     .attributes = "auto_pad:s dilations:ints group:i kernel_shape:ints pads:ints strides:ints activation:s "
                   "activation_params:floats",
     .expand = activated_expand, .data = "Conv", .operands = {[1] = OPERAND_WEIGHT, OPERAND_BIAS}},
    {0},
};
