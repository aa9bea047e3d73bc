/* ConvInteger and QLinearConv. */
#include "ir/formulas.h"
#include "ops/vision/conv.h"

#define TYPES_BYTE (TYPE_BIT(WEFT_INT8) | TYPE_BIT(WEFT_UINT8))

/* One number, or else one for each output channel, along the first axis of a tensor of that rank. */
static Value *per_filter(Builder *b, const Convolution *conv, Value *numbers, int rank, const char *name) {
    int64_t count = value_elements(numbers), filters = conv->groups * conv->outputs;
    if (count != 1 && count != filters)
        return build_fail(b, "%s has %lld numbers for %lld output channels", name, (long long)count,
                          (long long)filters);
    return op_per_channel(b, numbers, rank + 1);
}

static Value *single(Builder *b, Value *number, const char *name) {
    if (value_elements(number) != 1)
        return build_fail(b, "%s must be one number, not %s", name, shape_text(&number->shape).text);
    return op_reshape(b, number, SCALAR_SHAPE);
}

static Value *centered(Builder *b, Value *bytes, Value *zero_point) {
    if (!type_in(bytes->type, TYPES_BYTE) || (zero_point && zero_point->type != bytes->type))
        return build_fail(b, "a tensor and its zero point must both be int8, or both uint8");
    Value *numbers = op_cast(b, bytes, WEFT_FLOAT32);
    return zero_point ? op_sub(b, numbers, op_cast(b, zero_point, WEFT_FLOAT32)) : numbers;
}

static Value *integer_sums(Builder *b, const Convolution *conv, Value *x, Value *x_zero, Value *w,
                           Value *w_zero) {
    x = centered(b, x, x_zero ? single(b, x_zero, "x_zero_point") : NULL);
    w = centered(b, w, w_zero ? per_filter(b, conv, w_zero, w->shape.rank, "w_zero_point") : NULL);
    Value *sums = op_convolve(b, conv, op_cast(b, x, WEFT_FLOAT64), op_cast(b, w, WEFT_FLOAT64), NULL);
    return op_cast(b, sums, WEFT_INT32);
}

static void conv_integer_expand(Builder *b, const Node *node, Value *y[]) {
    Convolution conv;
    if (convolution_from(b, node, node->in[1], false, &conv))
        y[0] = integer_sums(b, &conv, node->in[0], node_input(node, 2), node->in[1], node_input(node, 3));
}

static void qlinear_conv_expand(Builder *b, const Node *node, Value *y[]) {
    enum { X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS };
    Value *const *in = node->in;
    Convolution conv;
    if (!convolution_from(b, node, in[W], false, &conv))
        return;
    int rank = in[X]->shape.rank - 1;
    Value *sums = integer_sums(b, &conv, in[X], in[X_ZERO], in[W], in[W_ZERO]);
    if (node_input(node, BIAS))
        sums = op_add(b, sums, per_filter(b, &conv, in[BIAS], rank, "the bias"));
    Value *scale =
        op_mul(b, single(b, in[X_SCALE], "x_scale"), per_filter(b, &conv, in[W_SCALE], rank, "w_scale"));
    scale = op_div(b, scale, single(b, in[Y_SCALE], "y_scale"));
    Value *real = op_mul(b, op_cast(b, sums, WEFT_FLOAT32), scale);
    Value *zero = op_cast(b, single(b, in[Y_ZERO], "y_zero_point"), WEFT_FLOAT32);
    double least = in[Y_ZERO]->type == WEFT_INT8 ? INT8_MIN : 0;
    Value *level = build(b, "Clip",
                         INPUTS(op_add(b, op_unary(b, "Round", real), zero), scalar_like(b, real, least),
                                scalar_like(b, real, least + UINT8_MAX)),
                         NO_ATTRS);
    y[0] = op_cast(b, level, in[Y_ZERO]->type);
}

const OpDef quantized_conv_ops[] = {
    {"ConvInteger", .since = 10, .inputs = {2, 4}, .types = TYPES_BYTE, .attributes = CONV_ATTRIBUTES,
     .expand = conv_integer_expand},
    {"QLinearConv", .since = 10, .inputs = {8, 9}, .types = TYPES_BYTE, .attributes = CONV_ATTRIBUTES,
     .expand = qlinear_conv_expand},
    {0},
};
