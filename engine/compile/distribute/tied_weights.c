/* A weight that several stages read. Each has a copy, and sums its own part of the gradient over the micro
 * batches. The last of them, which holds the fewest activations, gets the other sums, keeps the optimizer's
 * state and makes the update. The trainer then renews the copies. */
#include "compile/autodiff/optimizer/update.h"
#include "compile/distribute/stages.h"
#include "compile/spreading.h"
#include "ir/variables/spread.h"
#include "ops/gradient/gradient_node.h"

typedef ARRAY(Value *) Partials;

static Value *op_add_to(Builder *b, Value *sum, Value *x) {
    return build(b, "Accumulate", INPUTS(sum, x), ATTRS(int_attr("kind", ACCUMULATE_ADD)));
}

/* The first plan has decided it, if there was one. */
static int updating_stage(const Staging *staging, Value *weight) {
    StageSet writers = variable_holder(weight->variable)->writers;
    if (writers && staging->state == STAGES_SETTLED)
        return (int)lowest_stage(writers);
    int last = NO_STAGE;
    EACH_USE (use, weight)
        last = MAX(last, stage_of(use->node));
    return last == NO_STAGE ? (int)staging->stage_of_piece[staging->n_pieces - 1] : last;
}

/* Autodiff has added up the outputs of generic gradient nodes, and of nothing else. */
static void list_partials(Builder *b, Value *sum, Partials *partials) {
    Partials open = {0};
    build_check_memory(b, ARRAY_PUSH(b->graph->arena, &open, sum));
    while (open.count && !build_failed(b)) {
        Value *value = open.items[--open.count];
        const Node *node = stage_of(value->producer) == NO_STAGE ? NULL : value->producer;
        if (gradient_forward(node))
            build_check_memory(b, ARRAY_PUSH(b->graph->arena, partials, value));
        for (int i = node && !gradient_forward(node) ? node->n_in : 0; i-- > 0;)
            build_check_memory(b, ARRAY_PUSH(b->graph->arena, &open, node->in[i]));
    }
}

/* NULL if that stage has none. */
static Value *sum_on_stage(Builder *b, Node *step, const Partials *partials, int stage) {
    builder_replace(b, step);
    b->placement.role = ROLE_BACKWARD;
    b->placement.pipeline_stage = stage + 1;
    Value *sum = NULL;
    EACH (partial, *partials)
        if (stage_of((*partial)->producer) == stage)
            sum = sum ? op_add(b, sum, *partial) : *partial;
    return sum;
}

static void accumulate_apart(Compilation *c, const Value *weight, Value *gradient) {
    Builder *b = &c->builder;
    const char *name = weight->variable->name;
    if (!build_require(b, !is_sgd1(c->options, name),
                       "'%s' is read on several stages, so SGD's velocity must be separate", name))
        return;
    b->placement.role = ROLE_OPTIMIZER;
    b->tags.updated = weight->variable;
    Variable *accumulator = find_state(b, c->program, name, ACCUM);
    if (accumulator)
        op_add_to(b, variable_value(b, accumulator), gradient);
}

void set_tied_gradients_apart(Compilation *c) {
    const Staging *staging = staging_of(c);
    Builder *b = &c->builder;
    for (Node *step = c->graph->first; staging && step && !build_failed(b); step = node_following(step)) {
        if (!node_is(step, "OptimizerStep"))
            continue;
        Value *weight = step->in[0];
        int owner = updating_stage(staging, weight);
        step->placement.pipeline_stage = owner + 1;
        if (staging->state == STAGES_MEASURING)
            continue;
        Partials partials = {0};
        list_partials(b, step->in[1], &partials);
        StageSet others = 0;
        EACH (partial, partials)
            others |= stage_bit((unsigned)stage_of((*partial)->producer)) & ~stage_bit((unsigned)owner);
        if (!others)
            continue;
        for (; others; others &= others - 1)
            accumulate_apart(c, weight, sum_on_stage(b, step, &partials, (int)lowest_stage(others)));
        Value *own = sum_on_stage(b, step, &partials, owner);
        own = own ? own : op_full(b, step->in[1]->type, weight->shape, 0);
        if (!build_failed(b))
            node_set_input(step, 1, own);
    }
}

/* The other stages' sums are those that nothing reads. */
static void join(Builder *b, Node *owner) {
    Value *sum = owner->out[0];
    EACH_USE (use, owner->in[0]) {
        Node *other = use->node;
        if (other == owner || build_failed(b))
            continue;
        builder_replace(b, owner);
        b->before = sum->producer->next;
        b->placement.once_per_update = true;
        b->tags.updated = NULL; /* each replica has its own sum, unlike the update that follows */
        Value *joined = op_add_to(b, sum, other->out[0]);
        b->placement.pipeline_stage = other->placement.pipeline_stage;
        op_unary(b, "AccumulatorZero", other->out[0]);
        if (!build_failed(b))
            value_replace(b->graph, sum, joined);
        sum = joined;
    }
}

void join_tied_gradients(Compilation *c) {
    EACH_NODE (node, c->graph) {
        const Value *sum = node_is(node, "Accumulate") ? node->in[0] : NULL;
        if (!sum || !sum->variable || !value_is_used(node->out[0]))
            continue;
        bool is_tied = false;
        EACH_USE (use, sum)
            is_tied |=
                use->index == 0 && node_is(use->node, "Accumulate") && !value_is_used(use->node->out[0]);
        if (is_tied)
            join(&c->builder, node);
    }
}
