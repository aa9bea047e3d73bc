/* Gradients pass around quantized tensors as if nothing had been rounded. An operator that quantizes leaves a
 * float carrier beside its result. Where that result becomes floats again, the carrier takes their gradient:
 *
 *     Cast(f(StraightThrough(q, carrier))) = StraightThrough(Cast(f(q)), f(carrier))
 *
 * f is whatever the model does to the integers in between: moving them, pooling, adding a bias. */
#include "compile/passes.h"
#include "ops/quantized/levels.h"

enum { FURTHEST = 64 }; /* nodes that a search visits */

static bool is_operand(const Node *node, int input) {
    const Value *x = node->in[input];
    return x && (input == 0 || (x->type == node->out[0]->type && x->type != WEFT_INT64));
}

/* NULL if no quantizing operator lies behind `q`. */
static Value *carrier_of(Builder *b, const Value *q, int *budget) {
    const Node *node = q->producer;
    if (node_is(node, "StraightThrough"))
        return node->in[1];
    if (!node || !node->op->grad || type_in(q->type, TYPES_FLOAT) || q->type == WEFT_BOOL || --*budget < 0)
        return NULL;
    if (node_is(node, "Cast"))
        return carrier_of(b, node->in[0], budget);
    if (node->out[0]->type != q->type)
        return NULL;
    Value **in = BUILD_NEW(b, Value *, (size_t)(node->n_in + node->n_out));
    bool has_carrier = false;
    for (int i = 0; in && i < node->n_in; i++)
        if (is_operand(node, i) && (in[i] = carrier_of(b, node->in[i], budget)))
            has_carrier = true;
    if (!has_carrier)
        return NULL;
    for (int i = 0; i < node->n_in; i++)
        if (!in[i])
            in[i] = node->in[i] && node->in[i]->type == q->type && is_operand(node, i)
                        ? op_cast(b, node->in[i], WEFT_FLOAT32)
                        : node->in[i];
    build_like(b, node, (Values){in, node->n_in}, in + node->n_in);
    return in[node->n_in + q->output_index];
}

void pass_gradients_straight_through(Compilation *c) {
    Builder *b = &c->builder;
    if (!builds_gradients(b))
        return;
    EACH_NODE (node, c->graph) {
        Value *y = node_is(node, "Cast") ? node->out[0] : NULL;
        if (!y || !type_in(y->type, TYPES_FLOAT) || type_in(node->in[0]->type, TYPES_FLOAT))
            continue;
        builder_replace(b, node);
        int budget = FURTHEST;
        Value *carrier = carrier_of(b, node->in[0], &budget);
        if (!carrier)
            continue;
        carrier = op_cast(b, carrier, y->type);
        b->before = node->next;
        Value *joined = op_straight_through(b, y, carrier);
        if (build_failed(b))
            return;
        if (joined != y)
            value_replace(c->graph, y, joined);
    }
}
