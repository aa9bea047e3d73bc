/* Rules that drop arithmetic which does nothing, and make powers cheap. */
#include "compile/passes.h"
#include "ir/widening.h"
#include "ops/math/elementwise.h"

static bool fits_output(const Node *node, const Value *x) {
    return x->type == node->out[0]->type && shape_equal(&x->shape, &node->out[0]->shape);
}

static bool is_number(const Value *value, double wanted) {
    double number;
    return is_uniform(value, &number) && number == wanted;
}

/* x + 0 = x - 0 = x * 1 = x / 1 = x */
static Value *drop_neutral_operand(Builder *b, const Node *node) {
    double neutral = node_is(node, "Mul") || node_is(node, "Div");
    int sides = node_is(node, "Add") || node_is(node, "Mul") ? 2 : 1;
    for (int i = 0; i < sides; i++)
        if (fits_output(node, node->in[i]) && is_number(node->in[!i], neutral))
            return node->in[i];
    return NULL;
}

/* A cast to the same type, or a reshape to the same shape. */
static Value *drop_if_unchanged(Builder *b, const Node *node) {
    return fits_output(node, node->in[0]) ? node->in[0] : NULL;
}

/* Sum(x) = x; Sum(x, y) = Add(x, y), which epilogues know */
static Value *shorten_sum(Builder *b, const Node *node) {
    return node->n_in == 1 ? node->in[0] : node->n_in == 2 ? op_add(b, node->in[0], node->in[1]) : NULL;
}

static Value *drop_scale_by_one(Builder *b, const Node *node) {
    return attr_float(node, "scale", 1) == 1 ? node->in[0] : NULL;
}

static Value *drop_idle_dropout(Builder *b, const Node *node) {
    return attr_float(node, "ratio", 0) == 0 ? node->in[0] : NULL;
}

/* A sum of one term is that term. */
static Value *drop_sum_of_one(Builder *b, const Node *node) {
    Value *x = node->in[0];
    if (!value_elements(x) || value_elements(x) != value_elements(node->out[0]))
        return NULL;
    return fits_output(node, x) ? x : op_reshape(b, x, node->out[0]->shape);
}

/* Cast(Cast(x)) = x, if the type in between holds every x. But the model's own casts must still round an x
 * that would otherwise stay wide. */
static Value *drop_round_trip(Builder *b, const Node *node) {
    const Node *inner = producer_if(node->in[0], "Cast");
    if (!inner || inner->in[0]->type != node->out[0]->type || wide_source(inner->in[0]))
        return NULL;
    WeftType type = node->out[0]->type, between = node->in[0]->type;
    bool is_exact = (type_in(type, TYPES_HALF) && between == WEFT_FLOAT32) ||
                    (type_in(type, TYPES_FLOAT) && between == WEFT_FLOAT64) ||
                    (type_in(type, TYPES_INTEGER) && between == WEFT_INT64);
    return is_exact ? inner->in[0] : NULL;
}

static Value *small_power(Builder *b, Value *x, double exponent) {
    if (exponent == 1)
        return x;
    if (exponent == 2 || exponent == 4)
        return op_square(b, small_power(b, x, exponent / 2));
    if (exponent == 3)
        return op_mul(b, op_square(b, x), x);
    if (!type_is_float(x->type))
        return NULL;
    if (exponent == -0.5 || exponent == -1 || exponent == -2)
        return op_unary(b, "Reciprocal", small_power(b, x, -exponent));
    return exponent == 0.5 ? op_unary(b, "Sqrt", x) : NULL;
}

static Value *spell_out_power(Builder *b, const Node *node) {
    double exponent;
    return fits_output(node, node->in[0]) && is_uniform(node->in[1], &exponent)
               ? small_power(b, node->in[0], exponent)
               : NULL;
}

static const Rule rules[] = {
    {"add-zero", "Add", drop_neutral_operand},
    {"subtract-zero", "Sub", drop_neutral_operand},
    {"multiply-by-one", "Mul", drop_neutral_operand},
    {"divide-by-one", "Div", drop_neutral_operand},
    {"scale-by-one", "Scale", drop_scale_by_one},
    {"short-sum", "Sum", shorten_sum},
    {"idle-dropout", "Dropout", drop_idle_dropout},
    {"sum-of-one", "ReduceSum", drop_sum_of_one},
    {"same-shape", "Reshape", drop_if_unchanged},
    {"same-type", "Cast", drop_if_unchanged},
    {"cast-round-trip", "Cast", drop_round_trip},
    {"small-power", "Pow", spell_out_power},
    {0},
};

void simplify_arithmetic(Compilation *c) {
    apply_rules(&c->builder, rules);
}
