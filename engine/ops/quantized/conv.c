/* ConvInteger and QLinearConv: an IntegerConv, and arithmetic that passes then fuse into it. */
#include "ir/layout.h"
#include "ops/quantized/integer_layer.h"
#include "ops/quantized/levels.h"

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

/* ---- Exact sums ---- */

static Value *centered(Builder *b, Quantized q) {
    Value *numbers = op_cast(b, q.bytes, WEFT_FLOAT32);
    return q.zero ? op_sub(b, numbers, op_cast(b, q.zero, WEFT_FLOAT32)) : numbers;
}

static Value *sums_of_bytes(Builder *b, const Convolution *conv, Quantized x, Quantized w) {
    Shape shape = window_output_shape(&conv->window, conv->groups * conv->outputs, false);
    if (!value_elements(x.bytes) || !value_elements(w.bytes) || !shape_elements(&shape))
        return op_full(b, WEFT_INT32, shape, 0);
    x.bytes = op_channels_last(b, x.bytes);
    IntegerLayer layer = integer_conv(b, *conv, x, w);
    return op_channels_first(b, op_integer_layer(b, &layer));
}

static Value *integer_sums(Builder *b, const Node *node, const Convolution *conv, Quantized x, Quantized w) {
    if (!type_in(w.bytes->type, TYPES_BYTE) || (x.zero && x.zero->type != x.bytes->type) ||
        (w.zero && w.zero->type != w.bytes->type))
        return build_fail(b, "a tensor and its zero point must both be int8, or both uint8");
    x.zero = x.zero ? single(b, x.zero, "x_zero_point") : NULL;
    w.zero = w.zero ? per_filter(b, conv, w.zero, w.bytes->shape.rank, "w_zero_point") : NULL;
    if (build_failed(b))
        return x.bytes;
    Value *sums = sums_of_bytes(b, conv, x, w);
    if (!builds_gradients(b))
        return sums;
    return op_straight_through(b, sums,
                               build(b, "Conv", INPUTS(centered(b, x), centered(b, w)), node->attrs));
}

/* ---- The operators ---- */

static void conv_integer_expand(Builder *b, const Node *node, Value *y[]) {
    Convolution conv;
    if (convolution_from(b, node, node->in[1], false, &conv))
        y[0] = integer_sums(b, node, &conv, (Quantized){node->in[0], node_input(node, 2)},
                            (Quantized){node->in[1], node_input(node, 3)});
}

static void qlinear_conv_expand(Builder *b, const Node *node, Value *y[]) {
    enum { X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS };
    Value *const *in = node->in;
    Convolution conv;
    if (!convolution_from(b, node, in[W], false, &conv))
        return;
    int rank = in[X]->shape.rank - 1;
    Value *sums =
        integer_sums(b, node, &conv, (Quantized){in[X], in[X_ZERO]}, (Quantized){in[W], in[W_ZERO]});
    if (node_input(node, BIAS))
        sums = op_add(b, sums, per_filter(b, &conv, in[BIAS], rank, "the bias"));
    Value *scale =
        op_mul(b, single(b, in[X_SCALE], "x_scale"), per_filter(b, &conv, in[W_SCALE], rank, "w_scale"));
    scale = op_div(b, scale, single(b, in[Y_SCALE], "y_scale"));
    Value *real = op_mul(b, op_cast(b, sums, WEFT_FLOAT32), scale);
    y[0] = op_steps_to_level(b, real, single(b, in[Y_ZERO], "y_zero_point"));
}

const OpDef quantized_conv_ops[] = {
    {"ConvInteger", .since = 10, .inputs = {2, 4}, .types = TYPES_BYTE, .attributes = CONV_ATTRIBUTES,
     .expand = conv_integer_expand},
    {"QLinearConv", .since = 10, .inputs = {8, 9}, .types = TYPES_BYTE, .attributes = CONV_ATTRIBUTES,
     .expand = qlinear_conv_expand},
    {0},
};
