#include "compile/autodiff/quotients.h"

#include "compile/passes.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include <math.h>

enum { FROM_SAMPLES = 1, FROM_STATE = 2, SEARCHED = 4 };

static void mark_sources(const Graph *graph, const TrainOptions *options, uint8_t sources[]) {
    EACH (input, graph->inputs)
        if ((*input)->name && sample_axis_of(options, (*input)->name) != WEFT_NO_SAMPLE_AXIS)
            sources[(*input)->id] = FROM_SAMPLES;
    EACH_NODE (node, graph) {
        uint8_t from = node->op->varies ? FROM_STATE : 0;
        for (int i = 0; i < node->n_in; i++)
            if (node->in[i])
                from |= node->in[i]->variable ? FROM_STATE : sources[node->in[i]->id];
        for (int i = 0; i < node->n_out; i++)
            sources[node->out[i]->id] = from;
    }
}

/* Which of two operands is a literal; -1 if neither. */
static int literal_side(const Node *node, double *number) {
    return node->n_in != 2                   ? -1
           : is_uniform(node->in[1], number) ? 1
           : is_uniform(node->in[0], number) ? 0
                                             : -1;
}

/* Takes one node of the guard into the divisor, and gives its operand. NULL if it is no such node. */
static Value *take_guard(const Node *node, Divisor *d) {
    Function function = function_of(node);
    if (node->op->is_view || function == FN_CAST)
        return node->in[0];
    double number;
    int side = literal_side(node, &number);
    if (side < 0)
        return NULL;
    if (function == FN_ADD)
        d->offset += d->scale * number;
    else if (function == FN_MUL && number > 0)
        d->scale *= number;
    else if (function == FN_DIV && side == 1 && number > 0)
        d->scale /= number;
    else if (function == FN_MAX)
        d->least = MAX(d->least, d->scale * number + d->offset);
    else
        return NULL;
    return node->in[!side];
}

/* Clip(x, least, most) with no upper bound to speak of is a guard too. */
static Value *take_clip(const Node *node, Divisor *d) {
    double least, most;
    if (function_of(node) != FN_CLIP || node->n_in != 3 || !is_uniform(node->in[1], &least) ||
        !is_uniform(node->in[2], &most) || most < 1e18)
        return NULL;
    d->least = MAX(d->least, d->scale * least + d->offset);
    return node->in[0];
}

static bool read_divisor(Node *div, Quotient *out) {
    *out = (Quotient){.div = div, .count = div->in[1], .divisor = {.scale = 1, .least = -INFINITY}};
    while (out->count && out->count->producer && !out->count->producer->op->reduces) {
        const Node *node = out->count->producer;
        out->count =
            function_of(node) == FN_CLIP ? take_clip(node, &out->divisor) : take_guard(node, &out->divisor);
    }
    const Reduction *reduction = out->count && out->count->producer ? out->count->producer->params : NULL;
    if (!reduction || reduction->function != FN_ADD)
        return false;
    out->divisor.is_mean = reduction->is_mean;
    return true;
}

static bool is_linear(Function function) {
    return function == FN_ADD || function == FN_SUB || function == FN_MUL || function == FN_DIV ||
           function == FN_NEG || function == FN_SCALE || function == FN_SCALED_ADD || function == FN_CAST;
}

/* Only through scalars: a quotient with an axis may be one for each sample, as in pooling under a mask. */
static void search(Value *value, uint8_t sources[], Quotients *out) {
    Node *node = value->producer;
    if (!node || value->shape.rank > 0 || !(sources[value->id] & FROM_SAMPLES) ||
        sources[value->id] & SEARCHED)
        return;
    sources[value->id] |= SEARCHED;
    Function function = function_of(node);
    if (function == FN_DIV && (sources[node->in[1]->id] & ~SEARCHED) == FROM_SAMPLES) {
        if (out->count < MOST_QUOTIENTS && read_divisor(node, &out->items[out->count]))
            out->count++;
        return;
    }
    if ((function == FN_DIV || (function == FN_MUL && sources[node->in[0]->id] & FROM_SAMPLES)) &&
        sources[node->in[1]->id] & FROM_SAMPLES)
        return;
    for (int i = 0; i < node->n_in && (is_linear(function) || node->op->is_view); i++)
        if (node->in[i])
            search(node->in[i], sources, out);
}

bool find_quotients(const Graph *graph, const TrainOptions *options, Value *loss, Quotients *out) {
    SCOPED_ARENA(scratch);
    uint8_t *sources = ARENA_NEW(&scratch, uint8_t, (size_t)graph->n_values);
    if (!sources)
        return false;
    mark_sources(graph, options, sources);
    while (loss->shape.rank > 0 && loss->producer && loss->producer->op->is_view)
        loss = loss->producer->in[0];
    out->count = 0;
    search(loss, sources, out);
    return true;
}

/* ---- The pass ---- */

static void name_list(Builder *b, Value *numbers[], int count, const char *name) {
    for (int i = 0; i < count; i++)
        numbers[i] = op_reshape(b, op_cast(b, numbers[i], WEFT_FLOAT64), SHAPE(1));
    name_value(b, count ? op_concat(b, (Values){numbers, count}, 0) : op_full(b, WEFT_FLOAT64, SHAPE(0), 0),
               name);
}

/* The loss is linear in each quotient, so its gradient there is the quotient's weight. What is left of the
 * loss without them is a mean over the samples. */
static void score_terms(Builder *b, Value *loss, const Quotients *quotients) {
    Value *values[MOST_QUOTIENTS], *terms[MOST_QUOTIENTS];
    for (int i = 0; i < quotients->count; i++)
        values[i] = quotients->items[i].div->out[0];
    build_gradients(b, loss, (Values){values, quotients->count}, terms);
    for (int i = 0; i < quotients->count; i++)
        terms[i] = op_mul(b, terms[i], quotients->items[i].div->in[0]);
    name_list(b, terms, quotients->count, QUOTIENT_TERMS);
    for (int i = 0; i < quotients->count && !build_failed(b); i++)
        value_replace(b->graph, values[i], scalar_like(b, values[i], 0));
}

static void divide_by_inputs(Builder *b, Value *divisors, const Quotients *quotients) {
    if (!build_require(b, value_elements(divisors) == quotients->count, "the loss has %d quotients, not %lld",
                       quotients->count, (long long)value_elements(divisors)))
        return;
    for (int i = 0; i < quotients->count; i++) {
        Node *div = quotients->items[i].div;
        builder_replace(b, div);
        Value *divisor = op_cast(b, op_gather(b, divisors, scalar_int(b, i), 0), div->in[1]->type);
        if (!build_failed(b))
            node_set_input(div, 1, divisor);
    }
}

void set_quotients_apart(Compilation *c) {
    const TrainOptions *options = &c->options->train;
    Builder *b = &c->builder;
    if (!c->program->train || !c->is_whole)
        return;
    Value *divisors = graph_find(c->graph, WEFT_DIVISORS_INPUT),
          *loss = graph_find(c->graph, c->program->train->loss);
    bool divides = divisors && value_elements(divisors);
    if (!divides && !options->scores_terms && !options->only_counts)
        return;
    Quotients quotients = {0};
    if (!build_check_memory(b, find_quotients(c->graph, options, loss, &quotients)))
        return;
    if (divides) {
        divide_by_inputs(b, divisors, &quotients);
        return;
    }
    Value *counts[MOST_QUOTIENTS];
    for (int i = 0; i < quotients.count; i++)
        counts[i] = quotients.items[i].count;
    name_list(b, counts, quotients.count, QUOTIENT_COUNTS);
    if (options->scores_terms)
        score_terms(b, loss, &quotients);
}
