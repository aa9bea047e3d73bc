/* The element-wise operators of PopART's domain. Atan2, Expm1 and Log1p are in transcendental.c. */
#include "ops/math/elementwise.h"

static Value *scaled(Builder *b, Value *x, double factor) {
    return build(b, "Scale", INPUTS(x), ATTRS(float_attr("scale", factor)));
}

/* Integers are rounded toward zero. */
static void scale_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0];
    if (type_in(x->type, TYPES_INTEGER))
        out[0] = op_cast(b, scaled(b, op_cast(b, x, WEFT_FLOAT64), attr_float(node, "scale", 1)), x->type);
}

static Value *scale_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return scaled(b, dy[0], attr_float(node, "scale", 1));
}

static const char *const scale_names[] = {"scale0", "scale1"};

/* A scale that is an input takes the place of its attribute. */
static void scaled_add_expand(Builder *b, const Node *node, Value *out[]) {
    if (node->n_in == 2)
        return;
    Value *terms[2];
    Attr scales[2];
    for (int i = 0; i < 2; i++) {
        Value *x = node->in[i], *scale = node_input(node, 2 + i);
        terms[i] = scale ? op_mul(b, x, op_cast(b, scale, x->type)) : x;
        scales[i] = float_attr(scale_names[i], scale ? 1 : attr_float(node, scale_names[i], 1));
    }
    out[0] = build(b, "ScaledAdd", (Values){terms, 2}, (Attrs){scales, 2});
}

static Value *scaled_add_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return sum_to_input(b, scaled(b, dy[0], attr_float(node, scale_names[input], 1)), node, input);
}

static Value *square_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_mul(b, dy[0], scaled(b, node->in[0], 2));
}

static void xnor_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = op_unary(b, "BitwiseNot", build(b, "BitwiseXor", node_inputs(node), NO_ATTRS));
}

static void binary_const_scalar_expand(Builder *b, const Node *node, Value *out[]) {
    static const char *const choices[] = {"Add", "Sub", "Mul", "Div", "Pow"};
    int64_t place = attr_int(node, "scalar_in_index", -1);
    if (!build_require(b, has_attr(node, "value") && (place == 0 || place == 1),
                       "it needs a 'value', and a 'scalar_in_index' of 0 or 1"))
        return;
    Value *x = node->in[0], *number = scalar_like(b, x, attr_float(node, "value", 0));
    for (size_t i = 0; i < COUNT(choices); i++)
        if (same_text(attr_text(node, "op", ""), choices[i]))
            out[0] = op_binary(b, choices[i], place ? x : number, place ? number : x);
    if (!out[0])
        build_fail(b, "'op' must be Add, Sub, Mul, Div or Pow");
}

static void increment_mod_expand(Builder *b, const Node *node, Value *out[]) {
    if (!build_require(b, has_attr(node, "increment") && has_attr(node, "modulus"),
                       "it needs an 'increment' and a 'modulus'"))
        return;
    Value *sum = op_plus(b, node->in[0], attr_float(node, "increment", 0));
    out[0] = op_with(b, "Fmod", sum, attr_float(node, "modulus", 0));
}

static void add_bias_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = op_add(b, node->in[0], aligned_at(b, node->in[1], 1, node->in[0]->shape.rank));
}

static Value *times_power_of_two(Builder *b, Value *x, Value *exponent) {
    Value *power = op_binary(b, "Pow", scalar(b, WEFT_FLOAT32, 2), exponent);
    return op_mul(b, op_cast(b, x, WEFT_FLOAT32), power);
}

static void scale_then_cast_expand(Builder *b, const Node *node, Value *out[]) {
    const char *to = attr_text(node, "to", "");
    int64_t exponent = known_int(b, node->in[1], 0);
    if (build_require(b, same_text(to, "FLOAT8_143") || same_text(to, "FLOAT8_152"),
                      "'to' must be FLOAT8_143 or FLOAT8_152, not '%s'", to) &&
        build_require(b, exponent >= -32 && exponent <= 32, "the exponent %lld is outside -32 .. 32",
                      (long long)exponent))
        out[0] = op_cast(b, times_power_of_two(b, node->in[0], node->in[1]),
                         same_text(to, "FLOAT8_143") ? WEFT_FLOAT8_E4M3FNUZ : WEFT_FLOAT8_E5M2FNUZ);
}

static void cast_then_scale_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = op_cast(b, times_power_of_two(b, node->in[0], node->in[1]), WEFT_FLOAT16);
}

static void normalize_image_expand(Builder *b, const Node *node, Value *out[]) {
    Value *image = node->in[0], *offsets = node->in[1], *scales = node->in[2];
    double scale = attr_float(node, "scale", 1);
    if (!build_require(b, scale != 0 && value_dim(image, -1) == 3,
                       "it needs three channels last, and a scale that is not 0"))
        return;
    Value *centred = op_sub(b, op_times(b, op_cast(b, image, offsets->type), scale), offsets);
    out[0] = op_pad(b, op_mul(b, centred, scales), -1, 0, 1);
}

/* counts: how many gradients lay below, and at or above, the edge near float16's largest number. */
static void loss_scale_update_expand(Builder *b, const Node *node, Value *out[]) {
    const double share_allowed_above = 1e-7; /* PopART's default; the setting is not in the file */
    Value *factor = node->in[0], *counts = op_cast(b, node->in[1], WEFT_FLOAT64);
    WeftType type = attr_type(b, node, "updateFactorDType", factor->type, TYPES_FLOAT);
    if (!build_require(b, shape_equal(&counts->shape, &SHAPE(2)), "it needs two counts"))
        return;
    Value *below = op_gather(b, counts, scalar_int(b, 0), 0),
          *above = op_gather(b, counts, scalar_int(b, 1), 0);
    Value *too_many =
        op_binary(b, "Greater", above, op_times(b, below, share_allowed_above / (1 - share_allowed_above)));
    out[0] =
        op_mul(b, op_cast(b, factor, type), op_where(b, too_many, scalar(b, type, 0.5), scalar(b, type, 2)));
}

#define TWO(allowed) .inputs = {2}, .types = (allowed)

const OpDef graphcore_math_ops[] = {
    {"Scale", DOMAIN_GRAPHCORE, 1, .inputs = {1}, .types = TYPES_NUMBER, .expand = scale_expand,
     .attributes = "scale:f", ELEMENTWISE(FN_SCALE, {"scale", 1}), .grad = scale_grad},
    {"ScaledAdd", DOMAIN_GRAPHCORE, 1, .inputs = {2, 4}, .types = TYPES_FLOAT,
     .attributes = "scale0:f scale1:f", ELEMENTWISE(FN_SCALED_ADD, {"scale0", 1}, {"scale1", 1}),
     .expand = scaled_add_expand, .grad = scaled_add_grad},
    {"Square", DOMAIN_GRAPHCORE, 1, .inputs = {1}, .types = TYPES_NUMBER, ELEMENTWISE(FN_SQUARE),
     .grad = square_grad},
    {"Detach", DOMAIN_GRAPHCORE, 1, .inputs = {1}, .types = TYPES_TENSOR, .infer = infer_like_input,
     .lower = lower_as_view, .no_grad = INPUT_BIT(0), .is_view = true},
    {"Gelu", DOMAIN_GRAPHCORE, 1, ONE_FLOAT, ALIAS("Gelu", {"approximate", ATTR_TEXT, .text = "tanh"})},
    {"GeluErf", DOMAIN_GRAPHCORE, 1, ONE_FLOAT, ALIAS("Gelu")},
    {"Swish", DOMAIN_GRAPHCORE, 1, ONE_FLOAT, ALIAS("Swish")},
    {"Round", DOMAIN_GRAPHCORE, 1, ONE_FLOAT, ALIAS("Round"), .no_grad = INPUT_BIT(0)},
    {"NearbyInt", DOMAIN_GRAPHCORE, 1, ONE_FLOAT, ALIAS("Round"), .no_grad = INPUT_BIT(0)},
    {"Fmod", DOMAIN_GRAPHCORE, 1, TWO(TYPES_NUMBER), ALIAS("Mod", {"fmod", ATTR_INT, .i = 1})},
    {"Remainder", DOMAIN_GRAPHCORE, 1, TWO(TYPES_NUMBER), ALIAS("Mod")},
    {"AddLhsInplace", DOMAIN_GRAPHCORE, 1, TWO(TYPES_NUMBER), ALIAS("Add")},
    {"BitwiseNot", DOMAIN_GRAPHCORE, 1, .inputs = {1}, .types = TYPES_INTEGER, ALIAS("BitwiseNot")},
    {"BitwiseAnd", DOMAIN_GRAPHCORE, 1, TWO(TYPES_INTEGER), ALIAS("BitwiseAnd")},
    {"BitwiseOr", DOMAIN_GRAPHCORE, 1, TWO(TYPES_INTEGER), ALIAS("BitwiseOr")},
    {"BitwiseXor", DOMAIN_GRAPHCORE, 1, TWO(TYPES_INTEGER), ALIAS("BitwiseXor")},
    {"BitwiseXnor", DOMAIN_GRAPHCORE, 1, TWO(TYPES_INTEGER), .expand = xnor_expand},
    {"BinaryConstScalar", DOMAIN_GRAPHCORE, 1, .inputs = {1}, .types = TYPES_NUMBER,
     .attributes = "op:s value:f scalar_in_index:i", .expand = binary_const_scalar_expand},
    {"IncrementMod", DOMAIN_GRAPHCORE, 1, .inputs = {1}, .types = TYPES_NUMBER,
     .attributes = "increment:f modulus:f", .expand = increment_mod_expand},
    {"AddBias", DOMAIN_GRAPHCORE, 1, TWO(TYPES_FLOAT), .expand = add_bias_expand},
    {"Pow2ScaleThenCast", DOMAIN_GRAPHCORE, 1, TWO(TYPES_FLOAT), .attributes = "to:s",
     .expand = scale_then_cast_expand},
    {"CastThenPow2Scale", DOMAIN_GRAPHCORE, 1, TWO(TYPES_FLOAT8), .attributes = "to:i",
     .expand = cast_then_scale_expand},
    {"NormalizeImage", DOMAIN_GRAPHCORE, 1, .inputs = {3}, .types = TYPES_NUMBER, .attributes = "scale:f",
     .expand = normalize_image_expand},
    {"LossScaleUpdate", DOMAIN_GRAPHCORE, 1, TWO(TYPES_FLOAT), .attributes = "updateFactorDType:i",
     .expand = loss_scale_update_expand},
    {0},
};
