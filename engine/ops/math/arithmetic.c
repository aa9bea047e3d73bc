/* Sums, products, powers, extremes and rounding. */
#include "ops/math/elementwise.h"

static Value *add_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return sum_to_input(b, dy[0], node, input);
}

static Value *sub_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return sum_to_input(b, input ? op_neg(b, dy[0]) : dy[0], node, input);
}

static Value *mul_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return sum_to_input(b, op_mul(b, dy[0], node->in[!input]), node, input);
}

static Value *div_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *x = node->in[0], *divisor = node->in[1];
    if (input == 0)
        return sum_to_input(b, op_div(b, dy[0], divisor), node, 0);
    return sum_to_input(b, op_neg(b, op_div(b, op_mul(b, dy[0], x), op_square(b, divisor))), node, 1);
}

static void mod_infer(Builder *b, Node *node) {
    int64_t fmod = attr_int(node, "fmod", 0);
    if (build_require(b, fmod == 0 || fmod == 1, "'fmod' must be 0 or 1"))
        infer_step(b, node, (Step){fmod ? FN_MOD_TRUNCATED : FN_MOD_FLOORED});
}

/* y = x - n divisor, for a whole n */
static Value *mod_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    if (input == 0)
        return sum_to_input(b, dy[0], node, 0);
    Value *minus_n = op_unary(b, "Round", op_div(b, op_sub(b, node->out[0], node->in[0]), node->in[1]));
    return sum_to_input(b, op_mul(b, dy[0], minus_n), node, 1);
}

/* The exponent may have a type of its own, so this widens by itself. */
static void pow_expand(Builder *b, const Node *node, Value *out[]) {
    Value *base = node->in[0], *exponent = node->in[1];
    WeftType type = type_in(base->type, TYPES_HALF) ? WEFT_FLOAT32 : base->type;
    if (!build_require(b, type_in(exponent->type, TYPES_NUMBER), "the exponent cannot be %s",
                       weft_type_name(exponent->type)))
        return;
    if (!type_is_float(type) && type != exponent->type)
        type = type_is_float(exponent->type) ? WEFT_FLOAT64 : WEFT_INT64;
    if (type == base->type && type == exponent->type) {
        expand_old_broadcast(b, node, out);
        return;
    }
    build_like(b, node, INPUTS(op_cast(b, base, type), op_cast(b, exponent, type)), out);
    out[0] = op_cast(b, out[0], base->type);
}

static void pow_infer(Builder *b, Node *node) {
    infer_step(b, node, (Step){FN_POW});
}

static Value *pow_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *base = node->in[0], *exponent = node->in[1], *slope, *is_flat;
    if (input == 0) {
        slope = op_mul(b, exponent, op_binary(b, "Pow", base, op_plus(b, exponent, -1)));
        is_flat = op_with(b, "Equal", exponent, 0);
    } else {
        slope = op_mul(b, node->out[0], op_unary(b, "Log", base));
        is_flat =
            op_binary(b, "And", op_with(b, "Equal", base, 0), op_with(b, "GreaterOrEqual", exponent, 0));
    }
    return sum_to_input(b, op_where(b, is_flat, scalar_like(b, base, 0), op_mul(b, dy[0], slope)), node,
                        input);
}

/* Halves a list of inputs that is too long for one formula. */
static void variadic_expand(Builder *b, const Node *node, Value *out[]) {
    if (node->n_in <= MAX_FORMULA_INPUTS)
        return;
    int half = node->n_in / 2;
    Value *first = build(b, node->type, (Values){node->in, half}, NO_ATTRS);
    Value *second = build(b, node->type, (Values){node->in + half, node->n_in - half}, NO_ATTRS);
    out[0] = op_binary(b, node->type, first, second);
}

static void mean_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = op_with(b, "Div", build(b, "Sum", node_inputs(node), NO_ATTRS), node->n_in);
}

/* Inputs that tie share the gradient. */
static Value *extreme_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *y = node->out[0], *wins[MAX_FORMULA_INPUTS];
    for (int i = 0; i < node->n_in; i++)
        wins[i] = op_cast(b, op_binary(b, "Equal", node->in[i], y), y->type);
    Value *winners = build(b, "Sum", (Values){wins, node->n_in}, NO_ATTRS);
    return sum_to_input(b, op_mul(b, dy[0], op_div(b, wins[input], winners)), node, input);
}

static Value *neg_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_neg(b, dy[0]);
}

static Value *abs_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_mul(b, dy[0], op_unary(b, "Sign", node->in[0]));
}

static Value *reciprocal_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_mul(b, op_neg(b, op_unary(b, "Reciprocal", op_square(b, node->in[0]))), dy[0]);
}

static Value *sqrt_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_div(b, dy[0], op_times(b, node->out[0], 2));
}

#define BINARY .inputs = {2}, .types = TYPES_NUMBER, .attributes = OLD_HINT " " OLD_BROADCAST
#define VARIADIC .inputs = {1, MANY}, .types = TYPES_NUMBER, .attributes = OLD_HINT

const OpDef arithmetic_ops[] = {
    {"Add", .since = 1, BINARY, ELEMENTWISE(FN_ADD), .expand = expand_old_broadcast, .grad = add_grad},
    {"Sub", .since = 1, BINARY, ELEMENTWISE(FN_SUB), .expand = expand_old_broadcast, .grad = sub_grad},
    {"Mul", .since = 1, BINARY, ELEMENTWISE(FN_MUL), .expand = expand_old_broadcast, .grad = mul_grad},
    {"Div", .since = 1, BINARY, ELEMENTWISE(FN_DIV), .expand = expand_old_broadcast, .grad = div_grad},
    {"Pow", .since = 1, BINARY, ELEMENTWISE_BY(pow_infer), .expand = pow_expand, .grad = pow_grad},
    {"Mod", .since = 10, .inputs = {2}, .types = TYPES_NUMBER, .attributes = "fmod:i",
     ELEMENTWISE_BY(mod_infer), .grad = mod_grad},
    {"Sum", .since = 1, VARIADIC, ELEMENTWISE(FN_ADD), .expand = variadic_expand, .grad = add_grad},
    {"Max", .since = 1, VARIADIC, ELEMENTWISE(FN_MAX), .expand = variadic_expand, .grad = extreme_grad},
    {"Min", .since = 1, VARIADIC, ELEMENTWISE(FN_MIN), .expand = variadic_expand, .grad = extreme_grad},
    {"Mean", .since = 1, VARIADIC, .expand = mean_expand, .widens = true},
    {"Neg", .since = 1, .inputs = {1}, .types = TYPES_NUMBER, .attributes = OLD_HINT, ELEMENTWISE(FN_NEG),
     .grad = neg_grad},
    {"Abs", .since = 1, .inputs = {1}, .types = TYPES_NUMBER, .attributes = OLD_HINT, ELEMENTWISE(FN_ABS),
     .grad = abs_grad},
    {"Reciprocal", .since = 1, ONE_FLOAT, .attributes = OLD_HINT, ELEMENTWISE(FN_RECIPROCAL),
     .grad = reciprocal_grad},
    {"Sqrt", .since = 1, ONE_FLOAT, .attributes = OLD_HINT, ELEMENTWISE(FN_SQRT), .grad = sqrt_grad},
    {"Sign", .since = 9, .inputs = {1}, .types = TYPES_NUMBER, ELEMENTWISE(FN_SIGN), .no_grad = INPUT_BIT(0)},
    {"Floor", .since = 1, ONE_FLOAT, .attributes = OLD_HINT, ELEMENTWISE(FN_FLOOR), .no_grad = INPUT_BIT(0)},
    {"Ceil", .since = 1, ONE_FLOAT, .attributes = OLD_HINT, ELEMENTWISE(FN_CEIL), .no_grad = INPUT_BIT(0)},
    {"Round", .since = 11, ONE_FLOAT, ELEMENTWISE(FN_ROUND), .no_grad = INPUT_BIT(0)},
    {0},
};
