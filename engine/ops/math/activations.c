/* Activation functions. Where it can, a gradient reads y rather than x, so that x need not be kept. */
#include "ir/options/options.h"
#include "ir/widening.h"
#include "ops/math/elementwise.h"
#include <float.h>

static Value *relu_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_binary(b, "ReluBackward", dy[0], node->out[0]);
}

static Value *leaky_relu_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    double alpha = attr_float(node, "alpha", 0.01);
    Value *is_positive = op_with(b, "Greater", alpha >= 0 ? node->out[0] : node->in[0], 0);
    return op_where(b, is_positive, dy[0], op_times(b, dy[0], alpha));
}

/* Before opset 7, a list of slopes went with the channels. */
static void prelu_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0], *slope = node->in[1];
    if (node->version < 7 && slope->shape.rank == 1 && x->shape.rank > 2)
        out[0] = op_binary(b, "PRelu", x, aligned_at(b, slope, 1, x->shape.rank));
}

static Value *prelu_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *x = node->in[0];
    if (input == 1)
        return sum_to_input(b, op_mul(b, dy[0], op_with(b, "Min", x, 0)), node, 1);
    return sum_to_input(b, op_where(b, op_with(b, "Greater", x, 0), dy[0], op_mul(b, dy[0], node->in[1])),
                        node, 0);
}

static Value *elu_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    double alpha = attr_float(node, "alpha", 1);
    Value *y = node->out[0], *is_positive = op_with(b, "Greater", alpha >= 0 ? y : node->in[0], 0);
    return op_where(b, is_positive, dy[0], op_mul(b, dy[0], op_plus(b, y, alpha)));
}

static void selu_expand(Builder *b, const Node *node, Value *out[]) {
    bool is_first = node->version < 6;
    double alpha = attr_float(node, "alpha", is_first ? 1.6732f : 1.67326319217681884765625);
    Value *elu = build(b, "Elu", INPUTS(node->in[0]), ATTRS(float_attr("alpha", alpha)));
    out[0] = op_times(b, elu, attr_float(node, "gamma", is_first ? 1.0507f : 1.05070102214813232421875));
}

static void celu_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0];
    double alpha = attr_float(node, "alpha", 1);
    Value *below =
        op_times(b, op_unary(b, "Expm1", op_with(b, "Div", op_with(b, "Min", x, 0), alpha)), alpha);
    out[0] = op_where(b, op_with(b, "Less", x, 0), below, x);
}

static void thresholded_relu_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = op_only_where(b, op_with(b, "Greater", node->in[0], attr_float(node, "alpha", 1)), node->in[0]);
}

static void shrink_expand(Builder *b, const Node *node, Value *out[]) {
    WeftType type = node->in[0]->type;
    Value *x = op_cast(b, node->in[0], type_is_float(type) ? type : WEFT_FLOAT64);
    double bias = attr_float(node, "bias", 0), lambda = attr_float(node, "lambd", 0.5);
    Value *above = op_only_where(b, op_with(b, "Greater", x, lambda), op_plus(b, x, -bias));
    out[0] = op_cast(b, op_where(b, op_with(b, "Less", x, -lambda), op_plus(b, x, bias), above), type);
}

/* ---- Clip. As a primitive it has both bounds, as inputs. ---- */

/* An absent bound is the largest finite number: float32's while bounds were attributes, later the type's.
 * Numbers that stay float32 between 16-bit operators must not be cut off at the narrow type's. */
static double default_bound(const Builder *b, const Node *node) {
    bool stays_wide = b->options->optimize && wide_source(node->in[0]);
    switch (node->version < 11 || stays_wide ? WEFT_FLOAT32 : node->in[0]->type) {
    case WEFT_FLOAT16:
        return 65504;
    case WEFT_BFLOAT16:
        return 0x1.fep127;
    case WEFT_FLOAT64:
        return DBL_MAX;
    default:
        return FLT_MAX;
    }
}

static void clip_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0], *low = node_input(node, 1), *high = node_input(node, 2);
    if (low && high && !type_in(x->type, TYPES_HALF))
        return;
    if (!type_is_float(x->type) && !has_attr(node, "min") && !has_attr(node, "max")) {
        out[0] = low ? op_binary(b, "Max", x, low) : high ? op_binary(b, "Min", x, high) : x;
        return;
    }
    Value *wide = op_widened(b, x);
    low = low ? op_widened(b, low) : scalar_like(b, wide, attr_float(node, "min", -default_bound(b, node)));
    high = high ? op_widened(b, high) : scalar_like(b, wide, attr_float(node, "max", default_bound(b, node)));
    out[0] = op_cast(b, build(b, "Clip", INPUTS(wide, low, high), NO_ATTRS), x->type);
}

static void clip_infer(Builder *b, Node *node) {
    infer_step(b, node, (Step){FN_CLIP});
}

static Value *only_between(Builder *b, Value *gradient, Value *x, Value *low, Value *high) {
    return op_only_where(b, op_binary(b, "Greater", x, low),
                         op_only_where(b, op_binary(b, "Less", x, high), gradient));
}

static Value *clip_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *y = node->out[0], *low = node->in[1], *high = node->in[2];
    if (input == 0)
        return sum_to_input(b, only_between(b, dy[0], y, low, high), node, 0);
    Value *share = input == 1 ? op_only_where(b, op_binary(b, "Less", low, high), dy[0]) : dy[0];
    return sum_to_input(b, op_only_where(b, op_binary(b, "Equal", y, node->in[input]), share), node, input);
}

/* ---- Smooth ones ---- */

static Value *sigmoid_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *y = node->out[0];
    return op_mul(b, dy[0], op_mul(b, y, op_minus_from(b, 1, y)));
}

static Value *hard_sigmoid_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *y = node->out[0], *dx = op_times(b, dy[0], attr_float(node, "alpha", 0.2));
    return only_between(b, dx, y, scalar_like(b, y, 0), scalar_like(b, y, 1));
}

static Value *swish_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *z = op_times(b, node->in[0], attr_float(node, "alpha", 1)), *gate = op_unary(b, "Sigmoid", z);
    return op_mul(b, dy[0], op_mul(b, gate, op_plus(b, op_mul(b, z, op_minus_from(b, 1, gate)), 1)));
}

static Value *hard_swish_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *x = node->in[0], *bend = op_mul(b, dy[0], op_plus(b, op_times(b, x, 1.0 / 3), 0.5));
    return op_only_where(b, op_with(b, "Greater", x, -3), op_where(b, op_with(b, "Less", x, 3), bend, dy[0]));
}

static Value *softplus_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_mul(b, dy[0], op_unary(b, "Sigmoid", node->in[0]));
}

static void softsign_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = op_div(b, node->in[0], op_plus(b, op_unary(b, "Abs", node->in[0]), 1));
}

static void mish_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = op_mul(b, node->in[0], op_unary(b, "Tanh", op_unary(b, "Softplus", node->in[0])));
}

/* For Gelu, and for GeluBackward(dy, x). */
static void gelu_infer(Builder *b, Node *node) {
    const char *approximate = attr_text(node, "approximate", "none");
    bool is_tanh = same_text(approximate, "tanh");
    Function forward = is_tanh ? FN_GELU_TANH : FN_GELU,
             backward = is_tanh ? FN_GELU_TANH_BACKWARD : FN_GELU_BACKWARD;
    if (build_require(b, is_tanh || same_text(approximate, "none"),
                      "'approximate' must be none or tanh, not '%s'", approximate))
        infer_step(b, node, (Step){node->n_in == 1 ? forward : backward});
}

static Attr approximation_of(const Node *node) {
    return text_attr("approximate", attr_text(node, "approximate", "none"));
}

static Value *gelu_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return build(b, "GeluBackward", INPUTS(dy[0], node->in[0]), ATTRS(approximation_of(node)));
}

static Value *gated(Builder *b, const Node *node, const char *activation, Attr attribute) {
    Value *gate = node->in[0], *x = node->in[1];
    if (!shape_equal(&gate->shape, &x->shape))
        return build_fail(b, "the inputs must have one shape, not %s and %s", shape_text(&gate->shape).text,
                          shape_text(&x->shape).text);
    return op_mul(b, build(b, activation, INPUTS(gate), ATTRS(attribute)), x);
}

static void geglu_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = gated(b, node, "Gelu", approximation_of(node));
}

static void swiglu_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = gated(b, node, "Swish", float_attr("alpha", attr_float(node, "alpha", 1)));
}

#define TWO_FLOATS .inputs = {2}, .types = TYPES_FLOAT

const OpDef activation_ops[] = {
    {"Relu", .since = 1, .inputs = {1}, .types = TYPES_NUMBER, .attributes = OLD_HINT, ELEMENTWISE(FN_RELU),
     .grad = relu_grad},
    {"LeakyRelu", .since = 1, ONE_FLOAT, .attributes = "alpha:f " OLD_HINT,
     ELEMENTWISE(FN_LEAKY_RELU, {"alpha", 0.01}), .grad = leaky_relu_grad},
    {"PRelu", .since = 1, .inputs = {2}, .types = TYPES_NUMBER, .attributes = OLD_HINT, ELEMENTWISE(FN_PRELU),
     .expand = prelu_expand, .grad = prelu_grad, .operands = {[1] = OPERAND_WEIGHT}},
    {"Elu", .since = 1, ONE_FLOAT, .attributes = "alpha:f " OLD_HINT, ELEMENTWISE(FN_ELU, {"alpha", 1}),
     .grad = elu_grad},
    {"Selu", .since = 1, ONE_FLOAT, .attributes = "alpha:f gamma:f " OLD_HINT, .expand = selu_expand,
     .widens = true},
    {"Celu", .since = 12, ONE_FLOAT, .attributes = "alpha:f", .expand = celu_expand, .widens = true},
    {"ThresholdedRelu", .since = 1, ONE_FLOAT, .attributes = "alpha:f", .expand = thresholded_relu_expand,
     .widens = true},
    {"Shrink", .since = 9, .inputs = {1}, .types = TYPES_NUMBER, .attributes = "bias:f lambd:f",
     .expand = shrink_expand, .widens = true},
    {"Clip", .since = 1, .inputs = {1, 3}, .types = TYPES_NUMBER, .attributes = "min:f max:f " OLD_HINT,
     ELEMENTWISE_BY(clip_infer), .expand = clip_expand, .grad = clip_grad},
    {"Sigmoid", .since = 1, ONE_FLOAT, .attributes = OLD_HINT, ELEMENTWISE(FN_SIGMOID), .grad = sigmoid_grad},
    {"HardSigmoid", .since = 1, ONE_FLOAT, .attributes = "alpha:f beta:f " OLD_HINT,
     ELEMENTWISE(FN_HARD_SIGMOID, {"alpha", 0.2}, {"beta", 0.5}), .grad = hard_sigmoid_grad},
    {"Swish", .since = 24, ONE_FLOAT, .attributes = "alpha:f", ELEMENTWISE(FN_SWISH, {"alpha", 1}),
     .grad = swish_grad},
    {"HardSwish", .since = 14, ONE_FLOAT, ELEMENTWISE(FN_HARD_SWISH), .grad = hard_swish_grad},
    {"Softplus", .since = 1, ONE_FLOAT, ELEMENTWISE(FN_SOFTPLUS), .grad = softplus_grad},
    {"Softsign", .since = 1, ONE_FLOAT, .expand = softsign_expand, .widens = true},
    {"Mish", .since = 18, ONE_FLOAT, .expand = mish_expand, .widens = true},
    {"Gelu", .since = 20, ONE_FLOAT, .attributes = "approximate:s", ELEMENTWISE_BY(gelu_infer),
     .grad = gelu_grad, .widens = true},
    {"GeGLU", .since = 29, TWO_FLOATS, .attributes = "approximate:s", .expand = geglu_expand, .widens = true},
    {"SwiGLU", .since = 28, TWO_FLOATS, .attributes = "alpha:f", .expand = swiglu_expand, .widens = true},
    {"ReluBackward", DOMAIN_WEFT, 1, TWO_FLOATS, ELEMENTWISE(FN_RELU_BACKWARD)},
    {"GeluBackward", DOMAIN_WEFT, 1, TWO_FLOATS, .attributes = "approximate:s", ELEMENTWISE_BY(gelu_infer),
     .widens = true},
    {0},
};
