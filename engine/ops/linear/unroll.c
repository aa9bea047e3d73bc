/* Recurrent cells with unusual activations, clipping, peepholes or coupled gates, unrolled step by step. */
#include "ir/formulas.h"
#include "ops/linear/recurrence.h"
#include "ops/shape/params.h"
#include <strings.h>

enum { MOST_ACTIVATIONS = 3 };

typedef struct {
    const char *name;
    int n_parameters;
    float alpha, beta;
} Function;

static const Function functions[] = {
    {"Sigmoid"},
    {"Tanh"},
    {"Relu"},
    {"Softsign"},
    {"Softplus"},
    {"Elu", 1, 1},
    {"LeakyRelu", 1, 0.01f},
    {"ThresholdedRelu", 1, 1},
    {"HardSigmoid", 2, 0.2f, 0.5f},
    {"Affine", 2, 1, 0},
    {"ScaledTanh", 2, 1, 1},
};

static int activations_per_direction(const Recurrence *r) {
    return r->kind == CELL_LSTM ? 3 : r->kind == CELL_GRU ? 2 : 1;
}

static const char *usual_activation(const Recurrence *r, int index) {
    return r->kind != CELL_RNN && index % activations_per_direction(r) == 0 ? "Sigmoid" : "Tanh";
}

static const char *activation_name(const Node *node, const Recurrence *r, int index) {
    const Attr *names = attrs_find(node->attrs, "activations", ATTR_TEXTS);
    return !names ? usual_activation(r, index) : index < names->count ? names->texts[index] : "";
}

bool has_usual_activations(const Node *node, const Recurrence *r) {
    for (int i = 0; i < r->directions * activations_per_direction(r); i++)
        if (strcasecmp(activation_name(node, r, i), usual_activation(r, i)))
            return false;
    return true;
}

static void take_parameter(const Node *node, const char *list, int *taken, float *parameter) {
    const Attr *given = attrs_find(node->attrs, list, ATTR_FLOATS);
    if (given && *taken < given->count)
        *parameter = given->floats[(*taken)++];
}

/* Alphas and betas go, in order, to the functions that have one. */
static void read_activations(Builder *b, const Node *node, const Recurrence *r, Function chosen[]) {
    int alphas = 0, betas = 0, count = (int)r->directions * activations_per_direction(r);
    for (int i = 0; i < count; i++) {
        const char *name = activation_name(node, r, i);
        for (size_t f = 0; f < COUNT(functions); f++)
            if (!strcasecmp(name, functions[f].name))
                chosen[i] = functions[f];
        if (!*name)
            build_fail(b, "it needs %d activations", count);
        else if (!chosen[i].name)
            build_fail(b, "there is no activation \"%s\"", name);
        if (chosen[i].n_parameters >= 1)
            take_parameter(node, "activation_alpha", &alphas, &chosen[i].alpha);
        if (chosen[i].n_parameters == 2)
            take_parameter(node, "activation_beta", &betas, &chosen[i].beta);
    }
}

static Value *apply(Builder *b, const Function *f, Value *x) {
    if (same_text(f->name, "Affine"))
        return op_plus(b, op_times(b, x, f->alpha), f->beta);
    if (same_text(f->name, "ScaledTanh"))
        return op_times(b, op_unary(b, "Tanh", op_times(b, x, f->beta)), f->alpha);
    const Attr parameters[] = {float_attr("alpha", f->alpha), float_attr("beta", f->beta)};
    return build(b, f->name, INPUTS(x), (Attrs){parameters, f->n_parameters});
}

/* One direction, as it goes through time. */
typedef struct {
    Builder *b;
    const Node *node;
    const Recurrence *r;
    const Function *functions;
    Value *weights[4];       /* [H,H] for each gate, transposed */
    Value *peepholes, *bias; /* [3 H] of an LSTM, optional; [H] of a GRU */
    Value *h, *c;            /* [B,H] */
} Cell;

static Value *gate_part(const Cell *cell, Value *x, int axis, int gate) {
    return op_slice(cell->b, x, axis, gate * cell->r->hidden, (gate + 1) * cell->r->hidden);
}

static Value *activate(const Cell *cell, int function, Value *x) {
    Builder *b = cell->b;
    if (has_attr(cell->node, "clip")) {
        double clip = attr_float(cell->node, "clip", 0);
        x = build(b, "Clip", INPUTS(x, scalar_like(b, x, -clip), scalar_like(b, x, clip)), NO_ATTRS);
    }
    return apply(b, &cell->functions[function], x);
}

static Value *gate_sum(const Cell *cell, Value *input, int gate) {
    return op_add(cell->b, gate_part(cell, input, 1, gate), op_matmul(cell->b, cell->h, cell->weights[gate]));
}

static Value *complement(Builder *b, Value *x) {
    return op_sub(b, scalar_like(b, x, 1), x);
}

static void gru_step(Cell *cell, Value *input) {
    Builder *b = cell->b;
    Value *update = activate(cell, 0, gate_sum(cell, input, 0)),
          *reset = activate(cell, 0, gate_sum(cell, input, 1));
    Value *recurrent = attr_int(cell->node, "linear_before_reset", 0)
                           ? op_mul(b, reset, op_add(b, op_matmul(b, cell->h, cell->weights[2]), cell->bias))
                           : op_add(b, op_matmul(b, op_mul(b, reset, cell->h), cell->weights[2]), cell->bias);
    Value *candidate = activate(cell, 1, op_add(b, gate_part(cell, input, 1, 2), recurrent));
    Value *fresh = op_mul(b, complement(b, update), candidate);
    cell->h = op_add(b, fresh, op_mul(b, update, cell->h));
}

static Value *lstm_gate(const Cell *cell, Value *input, int gate) {
    Value *sum = gate_sum(cell, input, gate);
    if (cell->peepholes)
        sum = op_add(cell->b, sum, op_mul(cell->b, gate_part(cell, cell->peepholes, 0, gate), cell->c));
    return activate(cell, 0, sum);
}

static void lstm_step(Cell *cell, Value *input) {
    Builder *b = cell->b;
    Value *in = lstm_gate(cell, input, 0);
    Value *forget = attr_int(cell->node, "input_forget", 0) ? complement(b, in) : lstm_gate(cell, input, 2);
    Value *fresh = op_mul(b, in, activate(cell, 1, gate_sum(cell, input, 3)));
    cell->c = op_add(b, op_mul(b, forget, cell->c), fresh);
    Value *out = lstm_gate(cell, input, 1);
    cell->h = op_mul(b, out, apply(b, &cell->functions[2], cell->c));
}

/* Returns the step's output. A sequence that has ended keeps its state, and gives zeros. */
static Value *step(Cell *cell, Value *input, Value *lengths, int64_t time) {
    Builder *b = cell->b;
    Value *h = cell->h, *c = cell->c;
    if (cell->r->kind == CELL_LSTM)
        lstm_step(cell, input);
    else if (cell->r->kind == CELL_GRU)
        gru_step(cell, input);
    else
        cell->h = activate(cell, 0, gate_sum(cell, input, 0));
    if (!lengths)
        return cell->h;
    Value *goes_on = op_binary(b, "Less", scalar_like(b, lengths, (double)time), op_unsqueeze(b, lengths, 1));
    Value *y = op_where(b, goes_on, cell->h, scalar_like(b, h, 0));
    cell->h = op_where(b, goes_on, cell->h, h);
    cell->c = c ? op_where(b, goes_on, cell->c, c) : NULL;
    return y;
}

static Value *pick(Builder *b, Value *x, int axis, int64_t index) {
    return x ? op_squeeze(b, op_slice(b, x, axis, index, index + 1), axis) : NULL;
}

/* Gives [T,B,1,H]. */
static Value *run_direction(Cell *cell, Value *const in[], int64_t direction) {
    Builder *b = cell->b;
    const Recurrence *r = cell->r;
    Value **items = BUILD_NEW(b, Value *, r->steps), *inputs = pick(b, in[RECURRENCE_INPUT], 2, direction);
    int64_t *ones = BUILD_NEW(b, int64_t, r->steps);
    if (build_failed(b))
        return inputs;
    for (int64_t i = 0; i < r->steps; i++)
        ones[i] = 1;
    op_split(b, inputs, 0, (Ints){ones, (int)r->steps}, items);
    for (int64_t i = 0; i < r->steps; i++) {
        int64_t time = runs_backwards(r, direction) ? r->steps - 1 - i : i;
        items[time] = step(cell, op_squeeze(b, items[time], 0), in[RECURRENCE_LENGTHS], time);
    }
    return op_reshape(b, op_concat(b, (Values){items, (int)r->steps}, 0),
                      SHAPE(r->steps, r->batch, 1, r->hidden));
}

void unroll_recurrence(Builder *b, const Node *node, const Recurrence *r, Value *const in[RECURRENCE_INPUTS],
                       Value *out[RECURRENCE_OUTPUTS]) {
    Function chosen[2 * MOST_ACTIVATIONS] = {0};
    read_activations(b, node, r, chosen);
    if (!build_require(b, r->steps <= 1 << 16, "a cell with these options takes at most 65536 steps"))
        return;
    Value *y[2], *h[2], *c[2];
    for (int d = 0; d < r->directions; d++) {
        Value *extra = pick(b, in[RECURRENCE_EXTRA], 0, d), *weights = pick(b, in[RECURRENCE_R], 0, d);
        Cell cell = {b,
                     node,
                     r,
                     chosen + d * activations_per_direction(r),
                     .bias = extra,
                     .c = r->kind == CELL_LSTM ? extra : NULL};
        cell.peepholes = pick(b, node_input(node, IN_PEEPHOLES), 0, d);
        cell.h = pick(b, in[RECURRENCE_H], 0, d);
        for (int gate = 0; gate < cell_gates(r->kind); gate++)
            cell.weights[gate] = op_swap_axes(b, gate_part(&cell, weights, 0, gate), 0, 1);
        y[d] = run_direction(&cell, in, d);
        h[d] = op_unsqueeze(b, cell.h, 0);
        c[d] = cell.c ? op_unsqueeze(b, cell.c, 0) : NULL;
    }
    out[RECURRENCE_Y] = op_concat(b, (Values){y, (int)r->directions}, 2);
    out[RECURRENCE_LAST_H] = op_concat(b, (Values){h, (int)r->directions}, 0);
    if (r->kind == CELL_LSTM)
        out[RECURRENCE_LAST_C] = op_concat(b, (Values){c, (int)r->directions}, 0);
}
