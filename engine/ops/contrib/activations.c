/* The activations that ONNX Runtime's optimizer writes into files. */
#include "ops/math/elementwise.h"

/* GELU, in the approximation that the table names, after a bias if there is one. */
static void biased_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->n_in > 1 ? op_add(b, node->in[0], node->in[1]) : node->in[0];
    out[0] = build(b, "Gelu", INPUTS(x), ATTRS(text_attr("approximate", node->op->data)));
}

static void quick_gelu_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] =
        build(b, "Swish", node_inputs(node), ATTRS(float_attr("alpha", attr_float(node, "alpha", 1.702f))));
}

static void bias_split_gelu_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = op_add(b, node->in[0], node->in[1]);
    int64_t half = value_dim(x, -1) / 2;
    if (build_require(b, value_dim(x, -1) % 2 == 0, "the last axis must have an even length"))
        out[0] = op_binary(b, "GeGLU", op_slice(b, x, -1, half, 2 * half), op_slice(b, x, -1, 0, half));
}

#define FLOATS(...) .inputs = {__VA_ARGS__}, .types = TYPES_FLOAT, .widens = true

const OpDef microsoft_math_ops[] = {
    {"Gelu", DOMAIN_MICROSOFT, 1, FLOATS(1), ALIAS("Gelu")},
    {"BiasGelu", DOMAIN_MICROSOFT, 1, FLOATS(2), .expand = biased_expand, .data = "none"},
    {"FastGelu", DOMAIN_MICROSOFT, 1, FLOATS(1, 2), .expand = biased_expand, .data = "tanh"},
    {"QuickGelu", DOMAIN_MICROSOFT, 1, FLOATS(1), .attributes = "alpha:f", .expand = quick_gelu_expand},
    {"BiasSplitGelu", DOMAIN_MICROSOFT, 1, FLOATS(2), .expand = bias_split_gelu_expand},
    {"BiasAdd", DOMAIN_MICROSOFT, 1, FLOATS(3), ALIAS("Sum")},
    {0},
};
