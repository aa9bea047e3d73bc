/* Exponentials, logarithms, and the trigonometric and hyperbolic functions. */
#include "ops/math/elementwise.h"
#include <math.h>

static Value *exp_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_mul(b, dy[0], node->out[0]);
}

static Value *expm1_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_mul(b, dy[0], op_plus(b, node->out[0], 1));
}

static Value *log_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_div(b, dy[0], node->in[0]);
}

static Value *log1p_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_div(b, dy[0], op_plus(b, node->in[0], 1));
}

static Value *erf_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_mul(b, dy[0],
                  op_times(b, op_unary(b, "Exp", op_neg(b, op_square(b, node->in[0]))), M_2_SQRTPI));
}

static Value *sin_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_mul(b, dy[0], op_unary(b, "Cos", node->in[0]));
}

static Value *cos_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_neg(b, op_mul(b, dy[0], op_unary(b, "Sin", node->in[0])));
}

static Value *tan_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_mul(b, dy[0], op_plus(b, op_square(b, node->out[0]), 1));
}

static Value *asin_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_div(b, dy[0], op_unary(b, "Sqrt", op_minus_from(b, 1, op_square(b, node->in[0]))));
}

static Value *acos_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_neg(b, asin_grad(b, node, dy, input));
}

static Value *atan_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_div(b, dy[0], op_plus(b, op_square(b, node->in[0]), 1));
}

static Value *sinh_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_mul(b, dy[0], op_unary(b, "Cosh", node->in[0]));
}

static Value *cosh_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_mul(b, dy[0], op_unary(b, "Sinh", node->in[0]));
}

static Value *tanh_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_mul(b, dy[0], op_minus_from(b, 1, op_square(b, node->out[0])));
}

static Value *asinh_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_div(b, dy[0], op_unary(b, "Cosh", node->out[0]));
}

static Value *acosh_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_div(b, dy[0], op_unary(b, "Sinh", node->out[0]));
}

static Value *atanh_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_div(b, dy[0], op_minus_from(b, 1, op_square(b, node->in[0])));
}

/* Opset 9 allowed integers. */
static void erf_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0];
    if (!type_is_float(x->type))
        out[0] = op_cast(b, op_unary(b, "Erf", op_cast(b, x, WEFT_FLOAT64)), x->type);
}

static Value *atan2_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *rise = node->in[0], *run = node->in[1];
    Value *squares = op_add(b, op_square(b, run), op_square(b, rise));
    Value *slope = input == 0 ? op_div(b, run, squares) : op_neg(b, op_div(b, rise, squares));
    return sum_to_input(b, op_mul(b, dy[0], slope), node, input);
}

const OpDef transcendental_ops[] = {
    {"Exp", .since = 1, ONE_FLOAT, .attributes = OLD_HINT, ELEMENTWISE(FN_EXP), .grad = exp_grad},
    {"Expm1", .since = 29, ONE_FLOAT, ELEMENTWISE(FN_EXPM1), .grad = expm1_grad},
    {"Log", .since = 1, ONE_FLOAT, .attributes = OLD_HINT, ELEMENTWISE(FN_LOG), .grad = log_grad},
    {"Log1p", .since = 29, ONE_FLOAT, ELEMENTWISE(FN_LOG1P), .grad = log1p_grad},
    {"Erf", .since = 9, .inputs = {1}, .types = TYPES_NUMBER, ELEMENTWISE(FN_ERF), .expand = erf_expand,
     .grad = erf_grad},
    {"Sin", .since = 7, ONE_FLOAT, ELEMENTWISE(FN_SIN), .grad = sin_grad},
    {"Cos", .since = 7, ONE_FLOAT, ELEMENTWISE(FN_COS), .grad = cos_grad},
    {"Tan", .since = 7, ONE_FLOAT, ELEMENTWISE(FN_TAN), .grad = tan_grad},
    {"Asin", .since = 7, ONE_FLOAT, ELEMENTWISE(FN_ASIN), .grad = asin_grad},
    {"Acos", .since = 7, ONE_FLOAT, ELEMENTWISE(FN_ACOS), .grad = acos_grad},
    {"Atan", .since = 7, ONE_FLOAT, ELEMENTWISE(FN_ATAN), .grad = atan_grad},
    {"Sinh", .since = 9, ONE_FLOAT, ELEMENTWISE(FN_SINH), .grad = sinh_grad},
    {"Cosh", .since = 9, ONE_FLOAT, ELEMENTWISE(FN_COSH), .grad = cosh_grad},
    {"Tanh", .since = 1, ONE_FLOAT, .attributes = OLD_HINT, ELEMENTWISE(FN_TANH), .grad = tanh_grad},
    {"Asinh", .since = 9, ONE_FLOAT, ELEMENTWISE(FN_ASINH), .grad = asinh_grad},
    {"Acosh", .since = 9, ONE_FLOAT, ELEMENTWISE(FN_ACOSH), .grad = acosh_grad},
    {"Atanh", .since = 9, ONE_FLOAT, ELEMENTWISE(FN_ATANH), .grad = atanh_grad},
    {"Expm1", DOMAIN_GRAPHCORE, 1, ONE_FLOAT, ELEMENTWISE(FN_EXPM1), .grad = expm1_grad},
    {"Log1p", DOMAIN_GRAPHCORE, 1, ONE_FLOAT, ELEMENTWISE(FN_LOG1P), .grad = log1p_grad},
    {"Atan2", DOMAIN_GRAPHCORE, 1, .inputs = {2}, .types = TYPES_FLOAT, ELEMENTWISE(FN_ATAN2),
     .grad = atan2_grad},
    {0},
};
