/* PopART's own forms of the normalizations, of LSTM and of convolutions. */
#include "ops/transformer/layers.h"

static void group_norm_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0];
    out[0] = build(b, "GroupNormalization", node_inputs(node), node->attrs);
    if (node->n_out == 1 || build_failed(b))
        return;
    int64_t groups = value_dim(x, 0) * attr_int(node, "num_groups", 0),
            members = value_elements(x) / MAX(groups, 1);
    Value *rows[3];
    build_many(b, "LayerNormalization",
               INPUTS(op_reshape(b, x, SHAPE(groups, members)), op_full(b, x->type, SHAPE(members), 1)),
               ATTRS(float_attr("epsilon", attr_float(node, "epsilon", 1e-5f))), 3, rows);
    for (int i = 1; i < node->n_out; i++)
        out[i] = op_reshape(b, op_cast(b, rows[i], x->type), SHAPE(groups));
}

/* As in ONNX's opset 9, but the running variance is unbiased. */
static void batch_norm_expand(Builder *b, const Node *node, Value *out[]) {
    enum { RUNNING_VARIANCE = 2, BATCH_VARIANCE = 4 };
    Node plain = {.op = op_named("BatchNormalization"),
                  .version = 9,
                  .n_out = node->n_out > 1 ? 5 : 1,
                  .attrs = node->attrs};
    Value *results[5];
    build_like(b, &plain, node_inputs(node), results);
    if (node->n_out > RUNNING_VARIANCE && b->mode != MODE_INFERENCE) {
        int64_t population = value_elements(node->in[0]) / MAX(value_elements(node->in[3]), 1);
        double missing = (1 - attr_float(node, "momentum", 0.9)) / (double)MAX(population - 1, 1);
        results[RUNNING_VARIANCE] =
            op_add(b, results[RUNNING_VARIANCE], op_times(b, results[BATCH_VARIANCE], missing));
    }
    give_outputs(node, out, (Values){results, plain.n_out});
}

/* ---- LSTM ---- */

/* PopART's gates are forget, input, cell, output; ONNX's are input, output, forget, cell. */
static Value *in_onnx_order(Builder *b, Value *gates) {
    return op_gather(b, gates, constant_ints(b, INTS(1, 3, 0, 2)), 0);
}

/* Some rows of each gate's matrix, as [1, 4 hidden, rows]. */
static Value *gate_weights(Builder *b, Value *weights, int64_t first, int64_t end) {
    Value *part = op_swap_axes(b, op_slice(b, in_onnx_order(b, weights), 1, first, end), 1, 2);
    return op_reshape(b, part, SHAPE(1, 4 * value_dim(weights, 2), end - first));
}

static void lstm_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0], *weights = node->in[1], *bias = node_input(node, 2), *state = node_input(node, 3);
    Value *lengths = node_input(node, 4);
    int64_t width = value_dim(x, 2), hidden = value_dim(weights, 2);
    if (!require_shape(b, weights, "the weights", SHAPE(4, width + hidden, hidden)) ||
        !require_shape(b, bias, "the biases", SHAPE(4, hidden)) ||
        !require_shape(b, state, "the initial state", SHAPE(2, value_dim(x, 1), hidden)))
        return;
    if (bias)
        bias = op_pad(b, op_reshape(b, in_onnx_order(b, bias), SHAPE(1, 4 * hidden)), 1, 0, 4 * hidden);
    Value *results[3];
    build_many(b, "LSTM",
               INPUTS(x, gate_weights(b, weights, 0, width), gate_weights(b, weights, width, width + hidden),
                      bias, lengths ? op_cast(b, lengths, WEFT_INT32) : NULL,
                      state ? op_slice(b, state, 0, 0, 1) : NULL, state ? op_slice(b, state, 0, 1, 2) : NULL),
               NO_ATTRS, 3, results);
    Value *h = attr_int(node, "output_full_sequence", 1) ? op_squeeze(b, results[0], 1)
                                                         : op_squeeze(b, results[1], 0);
    give_outputs(node, out, INPUTS(h, op_squeeze(b, results[2], 0)));
}

/* ---- MultiConv ---- */

/* One convolution's share of a list that covers all: `each` entries for each spatial axis. */
static Ints share_of(Builder *b, const Node *node, const char *name, int each, int first_axis, int axes) {
    Ints all = attr_ints(node, name);
    if (!all.count || !build_require(b, all.count >= each * (first_axis + axes), "%s is too short", name))
        return (Ints){0};
    return (Ints){all.items + each * first_axis, each * axes};
}

/* Puts `step` - 1 zeros between neighbours along the axis. */
static Value *spread_out(Builder *b, Value *x, int axis, int64_t step) {
    if (step == 1 || !build_require(b, step > 0, "inDilations must be positive"))
        return x;
    Shape shape = x->shape;
    shape.dims[axis] = size_product(shape.dims[axis], step);
    x = op_reshape(b, op_pad(b, op_unsqueeze(b, x, axis + 1), axis + 1, 0, step - 1), shape);
    return op_slice(b, x, axis, 0, 1 - step);
}

static Value *one_convolution(Builder *b, const Node *node, int index, int first_axis) {
    static const char *const passed_on[] = {"strides", "dilations", "pads"};
    Value *x = node->in[3 * index], *weights = node->in[3 * index + 1];
    int axes = x->shape.rank - 2;
    Attr attrs[COUNT(passed_on) + 1] = {int_attr("group", value_dim(x, 1) / MAX(value_dim(weights, 1), 1))};
    int count = 1;
    for (size_t i = 0; i < COUNT(passed_on); i++) {
        Ints share =
            share_of(b, node, passed_on[i], same_text(passed_on[i], "pads") ? 2 : 1, first_axis, axes);
        if (share.count)
            attrs[count++] = ints_attr(passed_on[i], share);
    }
    Ints steps = share_of(b, node, "inDilations", 1, first_axis, axes);
    for (int i = 0; i < steps.count; i++)
        x = spread_out(b, x, 2 + i, steps.items[i]);
    Value *y = build(b, "Conv", INPUTS(x, weights), (Attrs){attrs, count});
    Ints pads = share_of(b, node, "outPads", 2, first_axis, axes);
    for (int i = 0; i < pads.count / 2; i++)
        y = op_pad(b, y, 2 + i, pads.items[i], pads.items[axes + i]);
    Value *bias = node_input(node, 3 * index + 2);
    return bias ? op_binary(b, "AddBias", y, bias) : y;
}

static void multi_conv_expand(Builder *b, const Node *node, Value *out[]) {
    int count = CEIL_DIV(node->n_in, 3), first_axis = 0;
    if (attr_int(node, "numConvs", count) != count || node->n_out > count)
        build_fail(b, "its inputs are those of %d convolutions", count);
    for (int i = 0; i < node->n_out && !build_failed(b); i++) {
        Value *x = node_input(node, 3 * i);
        if (!build_require(b, x && node_input(node, 3 * i + 1), "convolution %d lacks an input", i) ||
            !require_rank(b, x, 3, MAX_RANK))
            return;
        out[i] = one_convolution(b, node, i, first_axis);
        first_axis += x->shape.rank - 2;
    }
}

const OpDef graphcore_layer_ops[] = {
    {"GroupNormalization", DOMAIN_GRAPHCORE, 1, .inputs = {3}, .outputs = 3, FLOAT_LAYER,
     .attributes = "epsilon:f num_groups:i", .expand = group_norm_expand,
     .operands = {[1] = OPERAND_WEIGHT, OPERAND_BIAS}},
    {"BatchNormalization", DOMAIN_GRAPHCORE, 1, .inputs = {5}, .outputs = 5, FLOAT_LAYER,
     .attributes = "epsilon:f momentum:f spatial:i unbiased_variance:i", .expand = batch_norm_expand,
     .no_grad = INPUT_BIT(3) | INPUT_BIT(4),
     .operands = {[1] = OPERAND_WEIGHT, OPERAND_BIAS, OPERAND_STATISTIC, OPERAND_STATISTIC}},
    {"LSTM", DOMAIN_GRAPHCORE, 1, .inputs = {2, 5}, .outputs = 2, FLOAT_LAYER,
     .attributes = "output_full_sequence:i", .expand = lstm_expand},
    /* The last three attributes steer an IPU's planner. */
    {"MultiConv", DOMAIN_GRAPHCORE, 1, .inputs = {2, MANY}, .outputs = MANY, FLOAT_LAYER,
     .attributes =
         "numConvs:i strides:ints pads:ints dilations:ints inDilations:ints outPads:ints planType:s "
         "perConvReservedTiles:i cycleBackOff:f",
     .expand = multi_conv_expand},
    {0},
};
