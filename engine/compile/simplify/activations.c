/* Finds GELU, Swish and HardSwish in the pieces that exporters write. Each is x (offset + scale gate(p(x)))
 * for a polynomial p, so rather than match every way to bracket that, this multiplies the pieces out. */
#include "compile/passes.h"
#include "kernels/gelu.h"
#include "ops/math/elementwise.h"
#include <math.h>

enum { TERMS = 4, MOST_PIECES = 16 };

typedef struct {
    double of[TERMS]; /* coefficients, by power */
} Polynomial;

typedef struct {
    const Node *pieces[MOST_PIECES];
    int n_pieces;
    double factor;
    Value *factors[2]; /* x and the gate's side, in either order */
    int n_factors;
} Match;

/* The producer of a value that nothing else reads, which becomes a piece. x itself is read twice. */
static const Node *take_piece(Match *m, const Value *value, const char *type) {
    const Node *node = producer_if(value, type);
    if (!node || !sole_consumer(value) || value_is_constant(value) || m->n_pieces == MOST_PIECES)
        return NULL;
    return m->pieces[m->n_pieces++] = node;
}

static bool multiply(Polynomial a, Polynomial b, Polynomial *product) {
    *product = (Polynomial){0};
    for (int i = 0; i < TERMS; i++) {
        for (int j = 0; j < TERMS; j++) {
            if (i + j < TERMS)
                product->of[i + j] += a.of[i] * b.of[j];
            else if (a.of[i] != 0 && b.of[j] != 0)
                return false;
        }
    }
    return true;
}

static bool is_square_or_cube(const Value *value, double *exponent) {
    const Node *power = producer_if(value, "Pow");
    return power && is_uniform(power->in[1], exponent) && (*exponent == 2 || *exponent == 3);
}

/* Reads `value` as a polynomial in `*variable`, which is set to the first unknown that is met. */
static bool read_polynomial(Match *m, Value *value, Value **variable, Polynomial *p) {
    Polynomial a, b;
    const Node *node;
    double divisor, exponent;
    *p = (Polynomial){0};
    if (is_uniform(value, &p->of[0]))
        return true;
    if ((node = take_piece(m, value, "Square")))
        return read_polynomial(m, node->in[0], variable, &a) && multiply(a, a, p);
    /* Small powers are not spelled out where patterns are chosen. */
    if (is_square_or_cube(value, &exponent) && (node = take_piece(m, value, "Pow")))
        return read_polynomial(m, node->in[0], variable, &a) && multiply(a, a, p) &&
               (exponent == 2 || multiply(*p, a, p));
    if ((node = take_piece(m, value, "Div")))
        return is_uniform(node->in[1], &divisor) && read_polynomial(m, node->in[0], variable, &a) &&
               multiply(a, (Polynomial){{1 / divisor}}, p);
    if ((node = take_piece(m, value, "Mul")) || (node = take_piece(m, value, "Add"))) {
        if (!read_polynomial(m, node->in[0], variable, &a) || !read_polynomial(m, node->in[1], variable, &b))
            return false;
        for (int i = 0; i < TERMS; i++)
            p->of[i] = a.of[i] + b.of[i];
        return node_is(node, "Add") || multiply(a, b, p);
    }
    *variable = *variable ? *variable : value;
    *p = (Polynomial){{0, 1}};
    return *variable == value;
}

static bool read_factors(Match *m, const Node *product) {
    for (int i = 0; i < 2; i++) {
        Value *operand = product->in[i];
        bool divides = i == 1 && node_is(product, "Div");
        const Node *inner;
        double number;
        if (is_uniform(operand, &number))
            m->factor *= divides ? 1 / number : number;
        else if (divides)
            return false;
        else if ((inner = take_piece(m, operand, "Mul")) || (inner = take_piece(m, operand, "Div"))) {
            if (!read_factors(m, inner))
                return false;
        } else if (m->n_factors < 2)
            m->factors[m->n_factors++] = operand;
        else
            return false;
    }
    return true;
}

/* To within the rounding of a few float32 constants. */
static bool is_near(Polynomial p, Polynomial wanted) {
    for (int i = 0; i < TERMS; i++)
        if (!(fabs(p.of[i] - wanted.of[i]) <= 2e-6 * fabs(wanted.of[i])))
            return false;
    return true;
}

static bool clips_to(const Node *clip, double low, double high) {
    double bounds[2];
    return is_uniform(clip->in[1], &bounds[0]) && is_uniform(clip->in[2], &bounds[1]) && bounds[0] == low &&
           bounds[1] == high;
}

/* The operator that is x outer(gate(inner(x))), or NULL. */
static const char *name_of(Polynomial outer, const Node *gate, Polynomial inner, Attr *attribute) {
    const Polynomial same = {{0, 1}}, half_way_to_one = {{0.5, 0.5}}, hard_ramp = {{0.5, 1.0 / 6}};
    if (node_is(gate, "Erf") && is_near(outer, half_way_to_one) &&
        is_near(inner, (Polynomial){{0, M_SQRT1_2}}))
        return "Gelu";
    if (node_is(gate, "Tanh") && is_near(outer, half_way_to_one) &&
        is_near(inner, (Polynomial){{0, GELU_LINEAR / 2, 0, GELU_CUBIC / 2}})) {
        *attribute = text_attr("approximate", "tanh");
        return "Gelu";
    }
    if (node_is(gate, "Sigmoid") && is_near(outer, same) && is_near(inner, (Polynomial){{0, inner.of[1]}})) {
        *attribute = float_attr("alpha", inner.of[1]);
        return "Swish";
    }
    if (node_is(gate, "HardSigmoid") && is_near(outer, same) && is_near(inner, same) &&
        is_near((Polynomial){{attr_float(gate, "beta", 0.5), attr_float(gate, "alpha", 0.2)}}, hard_ramp))
        return "HardSwish";
    if (node_is(gate, "Clip") && is_near(outer, (Polynomial){{0, 1.0 / 6}}) &&
        is_near(inner, (Polynomial){{3, 1}}) && clips_to(gate, 0, 6))
        return "HardSwish";
    return NULL;
}

static Value *recognize_with(Builder *b, Match m, Value *x, Value *gate_side) {
    Value *gated = NULL;
    Polynomial outer, inner;
    if (!read_polynomial(&m, gate_side, &gated, &outer) || !gated || !gated->producer)
        return NULL;
    const Node *gate = take_piece(&m, gated, gated->producer->type);
    if (!gate || !gate->op->is_elementwise || !read_polynomial(&m, gate->in[0], &x, &inner))
        return NULL;
    multiply(outer, (Polynomial){{m.factor}}, &outer);
    Attr attribute = {0};
    const char *type = name_of(outer, gate, inner, &attribute);
    for (int i = 0; type && i < m.n_pieces; i++)
        builder_absorb(b, m.pieces[i]);
    return type ? build(b, type, INPUTS(x), (Attrs){&attribute, attribute.name != NULL}) : NULL;
}

static Value *recognize_activation(Builder *b, const Node *node) {
    Match m = {.factor = 1};
    if (node->out[0]->type != WEFT_FLOAT32 || !read_factors(&m, node) || m.n_factors != 2)
        return NULL;
    Value *found = NULL;
    for (int i = 0; i < 2 && !found; i++)
        if (shape_equal(&m.factors[i]->shape, &node->out[0]->shape))
            found = recognize_with(b, m, m.factors[i], m.factors[!i]);
    return found;
}

static const Rule rules[] = {
    {"gated-activation", "Mul", recognize_activation},
    {"gated-activation", "Div", recognize_activation},
    {0},
};

void recognize_activations(Compilation *c) {
    apply_rules(&c->builder, rules);
}
