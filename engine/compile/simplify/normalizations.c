/* Recognises LayerNormalization and RMSNormalization in the pieces that older opsets spell them with:
 *
 *     x / sqrt(mean(x^2) + epsilon) * scale + bias,  where for the former x is input - mean(input) */
#include "compile/passes.h"
#include "ir/formulas.h"
#include "ops/linear/linear.h"
#include "ops/math/reduce.h"

enum { MOST_PIECES = 12 };

typedef struct {
    Value *x, *scale, *bias;
    int axis;
    double epsilon;
    const Node *pieces[MOST_PIECES];
    int n_pieces;
} Match;

/* The producer if it is of that type, and may be swallowed. It joins the match. */
static const Node *take(Match *m, const Value *value, const char *type) {
    const Node *node = producer_if(value, type);
    if (!node || node->is_ordered || !sole_consumer(value))
        return NULL;
    return m->pieces[m->n_pieces++] = node;
}

static bool is_number(const Value *value, double wanted) {
    double number;
    return value_elements(value) == 1 && is_uniform(value, &number) && number == wanted;
}

static bool squares(const Node *node, const Value *x) {
    return node && node->n_in && node->in[0] == x &&
           (node_is(node, "Square") || (node_is(node, "Mul") && node->in[1] == x) ||
            (node_is(node, "Pow") && is_number(node->in[1], 2)));
}

/* The first of the last axes that a mean is taken over, and keeps; -1 if it is of any other kind. */
static int first_reduced_axis(const Node *mean) {
    int rank = mean->in[0]->shape.rank, axis = reduced_axes(mean) ? __builtin_ctz(reduced_axes(mean)) : rank;
    return axis < rank && mean->out[0]->shape.rank == rank &&
                   reduced_axes(mean) == (1u << rank) - (1u << axis)
               ? axis
               : -1;
}

/* sqrt(mean(x^2) + epsilon) */
static bool match_deviation(Match *m, const Value *deviation) {
    const Node *root = take(m, deviation, "Sqrt"), *sum = root ? take(m, root->in[0], "Add") : NULL;
    if (!sum)
        return false;
    int side = producer_if(sum->in[0], "ReduceMean") ? 0 : 1;
    const Node *mean = take(m, sum->in[side], "ReduceMean");
    if (!mean || !is_uniform(sum->in[1 - side], &m->epsilon) ||
        !shape_equal(&sum->out[0]->shape, &mean->out[0]->shape) || !squares(mean->in[0]->producer, m->x) ||
        mean->in[0]->n_results)
        return false;
    m->pieces[m->n_pieces++] = mean->in[0]->producer;
    m->axis = first_reduced_axis(mean);
    return m->axis >= 0;
}

static bool match_inverse_deviation(Match *m, const Value *inverse) {
    const Node *node = take(m, inverse, "Reciprocal");
    if (node)
        return match_deviation(m, node->in[0]);
    node = take(m, inverse, "Div");
    return node && is_number(node->in[0], 1) && match_deviation(m, node->in[1]);
}

static bool match_normalized(Match *m, const Value *normalized) {
    const Node *node = take(m, normalized, "Div");
    if (node) {
        m->x = node->in[0];
        return match_deviation(m, node->in[1]);
    }
    node = take(m, normalized, "Mul");
    if (!node)
        return false;
    int side = value_elements(node->in[0]) < value_elements(node->in[1]);
    m->x = node->in[side];
    return match_inverse_deviation(m, node->in[1 - side]);
}

/* Whether x is input - mean(input); it then becomes the input. */
static bool match_centering(Match *m) {
    const Node *difference = producer_if(m->x, "Sub");
    const Node *mean = difference ? producer_if(difference->in[1], "ReduceMean") : NULL;
    if (!mean || mean->in[0] != difference->in[0] || first_reduced_axis(mean) != m->axis ||
        difference->is_ordered)
        return false;
    m->pieces[m->n_pieces++] = difference;
    m->pieces[m->n_pieces++] = mean;
    m->x = difference->in[0];
    return true;
}

/* Whether `operand` has one element for each position that is normalized together. */
static bool is_per_position(const Value *operand, const Value *x, int axis) {
    int count = x->shape.rank - axis;
    for (int i = 1; i <= count; i++)
        if (value_dim(operand, -i) != value_dim(x, -i))
            return false;
    return operand->shape.rank <= x->shape.rank &&
           value_elements(operand) == shape_product(&x->shape, axis, x->shape.rank);
}

static Value *recognize_scaled(Builder *b, const Node *node) {
    for (int side = 0; side < 2 && type_in(node->out[0]->type, TYPES_FLOAT); side++) {
        Match m = {.scale = node->in[1 - side]};
        if (!match_normalized(&m, node->in[side]) || !is_per_position(m.scale, m.x, m.axis))
            continue;
        const char *op = match_centering(&m) ? "LayerNormalization" : "RMSNormalization";
        for (int i = 0; i < m.n_pieces; i++)
            builder_absorb(b, m.pieces[i]);
        return build(b, op, INPUTS(m.x, m.scale),
                     ATTRS(int_attr("axis", m.axis), float_attr("epsilon", m.epsilon)));
    }
    return NULL;
}

static Value *absorb_bias(Builder *b, const Node *node) {
    for (int side = 0; side < 2; side++) {
        Match m = {.bias = node->in[1 - side]};
        const Node *norm = take(&m, node->in[side], "LayerNormalization");
        if (!norm || node_input(norm, 2) || !is_per_position(m.bias, norm->in[0], normalized_axis(norm)))
            continue;
        builder_absorb(b, norm);
        return build(b, norm->type, INPUTS(norm->in[0], norm->in[1], m.bias), norm->attrs);
    }
    return NULL;
}

void recognize_normalizations(Compilation *c) {
    static const Rule rules[] = {
        {"recognize-normalization", "Mul", recognize_scaled},
        {"normalization-bias", "Add", absorb_bias},
        {0},
    };
    apply_rules(&c->builder, rules);
}
