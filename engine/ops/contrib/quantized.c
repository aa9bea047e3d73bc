/* The layers that ONNX Runtime's quantization tools write. */
#include "ops/transformer/layers.h"

Value *op_integer_product(Builder *b, Value *const a[3], Value *const weights[3]) {
    Value *sums = build(b, "MatMulInteger", INPUTS(a[0], weights[0], a[2], weights[2]), NO_ATTRS);
    return op_mul(b, op_cast(b, sums, WEFT_FLOAT32), op_mul(b, a[1], weights[1]));
}

static void to_float_expand(Builder *b, const Node *node, Value *out[]) {
    Value *a[] = {node->in[0], node->in[2], node_input(node, 4)};
    Value *weights[] = {node->in[1], node->in[3], node_input(node, 5)};
    out[0] = plus_optional(b, op_integer_product(b, a, weights), node_input(node, 6));
}

static void dynamic_expand(Builder *b, const Node *node, Value *out[]) {
    Value *a[3], *weights[] = {node->in[1], node->in[2], node_input(node, 3)};
    build_many(b, "DynamicQuantizeLinear", INPUTS(node->in[0]), NO_ATTRS, 3, a);
    out[0] = plus_optional(b, op_integer_product(b, a, weights), node_input(node, 4));
}

static Value *op_quantize(Builder *b, Value *x, Value *scale, Value *zero) {
    if (!build_require(b, scale, "it lacks the scale of its output"))
        return x;
    return build(b, "QuantizeLinear", INPUTS(x, scale, zero), NO_ATTRS);
}

/* `in` is a tensor, its scale and its zero point. */
static Value *op_dequantize(Builder *b, Value *const in[3]) {
    return build(b, "DequantizeLinear", (Values){in, 3}, NO_ATTRS);
}

static void gemm_expand(Builder *b, const Node *node, Value *out[]) {
    enum { A, B = 3, C = 6, Y_SCALE, Y_ZERO };
    Value *const *in = node->in, *bias = node_input(node, C);
    Value *a[] = {attr_int(node, "transA", 0) ? op_swap_axes(b, in[A], 0, 1) : in[A], in[A + 1], in[A + 2]};
    Value *weights[] = {attr_int(node, "transB", 0) ? op_swap_axes(b, in[B], 0, 1) : in[B], in[B + 1],
                        in[B + 2]};
    Value *y = op_integer_product(b, a, weights);
    if (bias)
        y = op_add(b, y, op_mul(b, op_cast(b, bias, WEFT_FLOAT32), op_mul(b, a[1], weights[1])));
    y = op_times(b, y, attr_float(node, "alpha", 1));
    out[0] = node_input(node, Y_SCALE) ? op_quantize(b, y, in[Y_SCALE], node_input(node, Y_ZERO)) : y;
}

/* The table names the operator that runs between dequantizing and quantizing. */
static void pool_expand(Builder *b, const Node *node, Value *out[]) {
    if (attr_int(node, "channels_last", 0))
        build_unsupported(b, "channels_last is not supported");
    Value *y = build(b, node->op->data, INPUTS(op_dequantize(b, node->in)), node->attrs);
    out[0] = op_quantize(b, y, node_input(node, 3), node_input(node, 4));
}

static void softmax_expand(Builder *b, const Node *node, Value *out[]) {
    Attrs axis = ATTRS(int_attr("axis", attr_int(node, "axis", -1))); /* whatever the opset's default is */
    Node softmax = {
        .op = op_named("Softmax"),
        .version = (int)clamp(attr_int(node, "opset", 13), 1, 13),
        .n_out = 1,
    };
    build_check_memory(b, attrs_copy(b->graph->arena, axis, &softmax.attrs));
    Value *y;
    build_like(b, &softmax, INPUTS(op_dequantize(b, node->in)), &y);
    out[0] = op_quantize(b, y, node_input(node, 3), node_input(node, 4));
}

static void concat_expand(Builder *b, const Node *node, Value *out[]) {
    int count = node->n_in / 3;
    Value **parts = BUILD_NEW(b, Value *, (size_t)count);
    if (!build_require(b, node->n_in % 3 == 2, "each part needs a scale and a zero point"))
        return;
    for (int i = 0; i < count; i++)
        parts[i] = op_dequantize(b, node->in + 2 + 3 * i);
    out[0] =
        op_quantize(b, build(b, "Concat", (Values){parts, count}, node->attrs), node->in[0], node->in[1]);
}

/* W or R, from [directions, inputs, gates] with a scale for each direction or gate, to LSTM's form. */
static Value *recurrent_weights(Builder *b, Value *weights, Value *scales, Value *zeros) {
    if (!build_require(b, scales && zeros, "its weights need scales and zero points") ||
        !require_rank(b, weights, 3, 3))
        return weights;
    Shape of_gate = SHAPE(value_dim(weights, 0), 1, -1);
    Value *centred =
        op_sub(b, op_cast(b, weights, WEFT_FLOAT32), op_cast(b, op_reshape(b, zeros, of_gate), WEFT_FLOAT32));
    return op_swap_axes(b, op_mul(b, centred, op_reshape(b, scales, of_gate)), 1, 2);
}

/* Only the weights are rounded. ONNX Runtime also rounds the input, and the state at every step. */
static void lstm_expand(Builder *b, const Node *node, Value *out[]) {
    enum { W = 1, R, W_SCALE = 8, W_ZERO, R_SCALE, R_ZERO };
    Value *in[W_SCALE];
    for (int i = 0; i < W_SCALE; i++)
        in[i] = node_input(node, i);
    in[W] = recurrent_weights(b, in[W], node_input(node, W_SCALE), node_input(node, W_ZERO));
    in[R] = recurrent_weights(b, in[R], node_input(node, R_SCALE), node_input(node, R_ZERO));
    build_many(b, "LSTM", (Values){in, W_SCALE}, node->attrs, node->n_out, out);
}

static void where_expand(Builder *b, const Node *node, Value *out[]) {
    Value *y = op_where(b, node->in[0], op_dequantize(b, node->in + 1), op_dequantize(b, node->in + 4));
    out[0] = op_quantize(b, y, node->in[7], node->in[8]);
}

#define BYTES .types = TYPE_BIT(WEFT_INT8) | TYPE_BIT(WEFT_UINT8)

const OpDef fused_quantized_ops[] = {
    {"MatMulIntegerToFloat", DOMAIN_MICROSOFT, 1, .inputs = {4, 7}, BYTES, .expand = to_float_expand,
     .widens = true},
    {"DynamicQuantizeMatMul", DOMAIN_MICROSOFT, 1, .inputs = {3, 5}, .types = TYPE_BIT(WEFT_FLOAT32),
     .expand = dynamic_expand},
    {"QGemm", DOMAIN_MICROSOFT, 1, .inputs = {6, 9}, BYTES, .attributes = "alpha:f transA:i transB:i",
     .expand = gemm_expand},
    {"QLinearGlobalAveragePool", DOMAIN_MICROSOFT, 1, .inputs = {5}, BYTES, .attributes = "channels_last:i",
     .expand = pool_expand, .data = "GlobalAveragePool"},
    {"QLinearAveragePool", DOMAIN_MICROSOFT, 1, .inputs = {4, 5}, BYTES,
     .attributes =
         "auto_pad:s ceil_mode:i channels_last:i count_include_pad:i kernel_shape:ints pads:ints strides:ints",
     .expand = pool_expand, .data = "AveragePool"},
    {"QLinearSoftmax", DOMAIN_MICROSOFT, 1, .inputs = {4, 5}, BYTES, .attributes = "axis:i opset:i",
     .expand = softmax_expand},
    {"QLinearConcat", DOMAIN_MICROSOFT, 1, .inputs = {5, MANY}, .attributes = "axis:i",
     .expand = concat_expand},
    {"QLinearWhere", DOMAIN_MICROSOFT, 1, .inputs = {9}, .types = TYPE_BIT(WEFT_BOOL),
     .expand = where_expand},
    {"DynamicQuantizeLSTM", DOMAIN_MICROSOFT, 1, .inputs = {3, 12}, .outputs = 3,
     .types = TYPE_BIT(WEFT_FLOAT32),
     .attributes = "activation_alpha:floats activation_beta:floats activations:texts clip:f direction:s "
                   "hidden_size:i input_forget:i",
     .expand = lstm_expand},
    {0},
};
