/* Normalizations that are formulas, and those that ONNX Runtime's tools fuse with a sum before them. */
#include "ir/widening.h"
#include "ops/transformer/layers.h"
#include <float.h>

static Value *one_where_zero(Builder *b, Value *x) {
    return op_where(b, op_binary(b, "Equal", x, scalar_like(b, x, 0)), scalar_like(b, x, 1), x);
}

static void lp_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0];
    int64_t p = attr_int(node, "p", 2);
    Ints axes = INTS(attr_int(node, "axis", -1));
    if (!build_require(b, p == 1 || p == 2, "p must be 1 or 2"))
        return;
    /* Dividing by the largest magnitude first keeps the powers in range, and does not change the result. */
    Value *peak = op_reduce(b, "ReduceMax", op_unary(b, "Abs", op_unary(b, "Detach", x)), axes, true);
    peak = op_binary(b, "Min", peak, scalar_like(b, x, x->type == WEFT_FLOAT64 ? DBL_MAX : FLT_MAX));
    x = op_div(b, x, one_where_zero(b, peak));
    Value *sum = one_where_zero(b, op_reduce(b, p == 1 ? "ReduceL1" : "ReduceSumSquare", x, axes, true));
    out[0] = op_div(b, x, p == 1 ? sum : op_unary(b, "Sqrt", sum));
}

static void mean_variance_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0];
    Ints axes = has_attr(node, "axes") ? attr_ints(node, "axes") : INTS(0, 2, 3);
    axes = axes.count ? axes : first_axes(x->shape.rank);
    Value *centered = op_sub(b, x, op_reduce(b, "ReduceMean", x, axes, true));
    Value *variance = op_reduce(b, "ReduceMean", op_mul(b, centered, centered), axes, true);
    out[0] =
        op_div(b, centered, op_plus(b, op_unary(b, "Sqrt", variance), attr_float(node, "epsilon", 1e-9f)));
}

/* ---- ONNX Runtime's ---- */

static void simplified_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = build(b, "RMSNormalization", node_inputs(node), node->attrs);
}

static void skip_expand(Builder *b, const Node *node, Value *out[]) {
    if (expand_widened(b, node, out)) { /* outputs 1 and 2, the statistics, stay float32 */
        for (int i = 0; i < node->n_out; i += 3)
            out[i] = op_cast(b, out[i], node->in[0]->type);
        return;
    }
    bool centers = node_is(node, "SkipLayerNormalization");
    double epsilon = attr_float(node, "epsilon", 1e-12f);
    Attrs attrs = ATTRS(float_attr("epsilon", epsilon));
    Value *sum = op_add(b, plus_optional(b, node->in[0], node_input(node, centers ? 4 : 3)), node->in[1]);
    if (centers) {
        build_many(b, "LayerNormalization", INPUTS(sum, node->in[2], node_input(node, 3)), attrs,
                   MIN(node->n_out, 3), out);
    } else {
        Value *power = op_reduce(b, "ReduceMean", op_mul(b, sum, sum), INTS(-1), true);
        give_outputs(node, out,
                     INPUTS(build(b, "RMSNormalization", INPUTS(sum, node->in[2]), attrs),
                            op_full(b, sum->type, power->shape, 0),
                            op_unary(b, "Reciprocal", op_unary(b, "Sqrt", op_plus(b, power, epsilon)))));
    }
    if (node->n_out > 3)
        out[3] = sum;
}

static void embed_expand(Builder *b, const Node *node, Value *out[]) {
    enum { IDS, SEGMENTS, WORD_TABLE, POSITION_TABLE, SEGMENT_TABLE, SCALE, BIAS, MASK, POSITIONS };
    Value *const *in = node->in, *mask = node_input(node, MASK), *positions = node_input(node, POSITIONS);
    if (!build_require(b,
                       node->n_in > BIAS && in[WORD_TABLE] && in[POSITION_TABLE] &&
                           !in[SEGMENTS] == !in[SEGMENT_TABLE],
                       "it lacks one of its tables, or the segments"))
        return;
    positions = positions ? positions : op_iota(b, value_dim(in[IDS], 1));
    Value *sum =
        op_add(b, op_gather(b, in[WORD_TABLE], in[IDS], 0), op_gather(b, in[POSITION_TABLE], positions, 0));
    if (in[SEGMENTS])
        sum = op_add(b, sum, op_gather(b, in[SEGMENT_TABLE], in[SEGMENTS], 0));
    Value *y = build(b, "LayerNormalization", INPUTS(sum, in[SCALE], in[BIAS]),
                     ATTRS(float_attr("epsilon", attr_float(node, "epsilon", 1e-12f))));
    Value *lengths = mask ? op_reduce(b, "ReduceSum", mask, INTS(1), false)
                          : op_full(b, WEFT_INT32, SHAPE(value_dim(in[IDS], 0)), 0);
    give_outputs(node, out, INPUTS(y, lengths, sum));
}

#define SKIP .outputs = 4, .types = TYPES_FLOAT, .attributes = "epsilon:f", .expand = skip_expand

const OpDef fused_norm_ops[] = {
    {"LpNormalization", .since = 1, .inputs = {1}, FLOAT_LAYER, .attributes = "axis:i p:i",
     .expand = lp_expand},
    {"MeanVarianceNormalization", .since = 9, .inputs = {1}, FLOAT_LAYER, .attributes = "axes:ints epsilon:f",
     .expand = mean_variance_expand},
    /* ONNX Runtime's tools write this one into ONNX's domain. */
    {"SimplifiedLayerNormalization", .since = 1, .inputs = {2}, .types = TYPES_FLOAT,
     .attributes = "axis:i epsilon:f stash_type:i", .expand = simplified_expand,
     .operands = {[1] = OPERAND_WEIGHT}},
    {"SkipLayerNormalization", DOMAIN_MICROSOFT, 1, .inputs = {3, 5}, SKIP,
     .operands = {[2] = OPERAND_WEIGHT, OPERAND_BIAS, OPERAND_BIAS}},
    {"SkipSimplifiedLayerNormalization", DOMAIN_MICROSOFT, 1, .inputs = {3, 4}, SKIP,
     .operands = {[2] = OPERAND_WEIGHT, OPERAND_BIAS}},
    {"EmbedLayerNormalization", DOMAIN_MICROSOFT, 1, .inputs = {1, 9}, .outputs = 3, .types = TYPES_INDEX,
     .attributes = "epsilon:f mask_index_type:i", .expand = embed_expand, .widens = true,
     .operands = {[2] = OPERAND_WEIGHT, OPERAND_WEIGHT, OPERAND_WEIGHT, OPERAND_WEIGHT, OPERAND_BIAS}},
    {0},
};
