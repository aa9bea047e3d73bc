/* The backward pass: one generic node for each differentiated input, and a Sum of each value's partial
 * gradients. Only what lies between a wanted gradient and the loss is differentiated. */
#include "compile/autodiff/optimizer/hyper.h"
#include "compile/passes.h"
#include "compile/training.h"
#include "ops/gradient/gradient_node.h"

/* What is known about one value of the forward pass. */
typedef struct {
    bool is_downstream; /* of a tensor whose gradient is wanted */
    bool is_active;     /* and upstream of the loss */
    int n_awaited;      /* partial gradients that are still to come */
    ARRAY(Value *) partials;
    Value *total;
} Flow;

typedef struct {
    Builder *b;
    const TrainState *train; /* NULL where gradients get no names and update nothing */
    Flow *flows;             /* by value id */
    Arena *scratch;
} Backward;

Value *tap_if_watched(Builder *b, const WeftProgram *program, Value *value, const char *name) {
    bool is_own_variable = value->variable && same_text(value->variable->name, name);
    if (!program->train || !is_watched(program->train, name) || !type_in(value->type, TYPES_FLOAT) ||
        is_own_variable)
        return value;
    return build(b, "GradientTap", INPUTS(value), ATTRS(text_attr("tensor", name)));
}

/* The binder has tapped the model's tensors. This leaves those of a built-in loss. */
void tap_watched_tensors(Compilation *c) {
    if (!c->program->train || !c->is_whole)
        return;
    Builder *b = &c->builder;
    EACH (name, c->program->train->watched) {
        Value *value = graph_find(c->graph, *name);
        if (!build_require(b, value && type_in(value->type, TYPES_FLOAT),
                           "'%s' has no gradient: it is no floating-point tensor of the model", *name))
            return;
        if (value->kind == VALUE_VARIABLE || value->kind == VALUE_INPUT || producer_if(value, "GradientTap"))
            continue;
        builder_append(b, ROLE_FORWARD);
        if (value->producer)
            builder_replace(b, value->producer);
        b->before = value->producer ? value->producer->next : c->graph->first;
        value_replace(c->graph, value, tap_if_watched(b, c->program, value, *name));
    }
}

/* ---- What to differentiate ---- */

static void mark_downstream(Backward *back) {
    EACH_NODE (node, back->b->graph) {
        bool is_downstream = false;
        for (int i = 0; i < node->n_in; i++)
            is_downstream |= input_takes_gradient(node, i) && back->flows[node->in[i]->id].is_downstream;
        for (int i = 0; is_downstream && i < node->n_out; i++)
            if (node->out[i] && type_in(node->out[i]->type, TYPES_FLOAT))
                back->flows[node->out[i]->id].is_downstream = true;
    }
}

static bool has_active_output(const Backward *back, const Node *node) {
    for (int i = 0; i < node->n_out; i++)
        if (node->out[i] && back->flows[node->out[i]->id].is_active)
            return true;
    return false;
}

static bool gets_gradient(const Backward *back, const Node *node, int input) {
    return input_takes_gradient(node, input) && back->flows[node->in[input]->id].is_downstream;
}

/* Also lists every node that blocks the way. */
static void mark_active(Backward *back, const Value *loss) {
    back->flows[loss->id].is_active = back->flows[loss->id].is_downstream;
    EACH_NODE_REVERSED (node, back->b->graph) {
        bool passes_gradient = false;
        for (int i = 0; has_active_output(back, node) && i < node->n_in; i++)
            if (gets_gradient(back, node, i)) {
                back->flows[node->in[i]->id].is_active = passes_gradient = true;
                back->flows[node->in[i]->id].n_awaited++;
            }
        if (passes_gradient && !node->op->grad)
            error_append(&back->b->error, WEFT_UNSUPPORTED, "%s (%s) has no gradient", node_label(node),
                         node->origins.count ? node->origins.items[0]->type : node->type);
    }
}

/* ---- Building ---- */

static void name_gradient(Builder *b, Value *gradient, const char *of) {
    const char *name = arena_printf(b->graph->arena, GRADIENT_PREFIX "%s", of);
    if (!name || !graph_find(b->graph, name)) /* a tap's input may bear the same name as the tap */
        name_value(b, gradient, name);
}

/* Called as soon as the last partial exists, so that a weight's update comes early in the graph's order. */
static void join_partials(Backward *back, Value *value) {
    Builder *b = back->b;
    Flow *flow = &back->flows[value->id];
    if (!flow->total)
        flow->total = build(b, "Sum", (Values){flow->partials.items, (int)flow->partials.count}, NO_ATTRS);
    if (!back->train)
        return;
    const Node *tap = producer_if(value, "GradientTap");
    const char *name = tap ? attr_text(tap, "tensor", NULL) : value->name;
    if (name)
        name_gradient(b, as_model_has_it(b, flow->total, value), name);
    if (value->variable && is_trained(find_weight(back->train, value->variable->name))) {
        Placement placement = b->placement;
        b->placement.role = ROLE_OPTIMIZER;
        b->name = weight_label(back->train, value->variable->name);
        build_many(b, "OptimizerStep", INPUTS(value, flow->total), NO_ATTRS, 0, NULL);
        b->placement = placement;
    }
}

static void add_partial(Backward *back, Value *value, Value *partial) {
    Flow *flow = &back->flows[value->id];
    if (!ARRAY_PUSH(back->scratch, &flow->partials, partial))
        arena_error(back->scratch, &back->b->error);
    flow->n_awaited--;
}

static void differentiate_node(Backward *back, Node *node) {
    Builder *b = back->b;
    Value **dy = BUILD_NEW(b, Value *, node->n_out);
    if (!dy)
        return;
    for (int i = 0; i < node->n_out; i++)
        dy[i] = node->out[i] ? back->flows[node->out[i]->id].total : NULL;
    builder_replace(b, node);
    b->before = NULL;
    b->placement.role = ROLE_BACKWARD;
    b->placement.recompute = RECOMPUTE_UNDEFINED;
    for (int i = 0; i < node->n_in; i++)
        if (gets_gradient(back, node, i))
            add_partial(back, node->in[i], build_gradient_node(b, node, dy, i));

    /* Activations first: their gradients read the weights that are about to change. */
    for (int weights = 0; weights < 2; weights++)
        for (int i = 0; i < node->n_in && !build_failed(b); i++) {
            const Flow *flow = gets_gradient(back, node, i) ? &back->flows[node->in[i]->id] : NULL;
            if (flow && !flow->n_awaited && !flow->total && (node->in[i]->kind == VALUE_VARIABLE) == weights)
                join_partials(back, node->in[i]);
        }
}

/* From `dy`, the gradient of `y`, back to the values that are marked as downstream. */
static void run_backward(Backward *back, Value *y, Value *dy) {
    Builder *b = back->b;
    if (build_failed(b))
        return;
    Node *last = y->producer;
    mark_downstream(back);
    mark_active(back, y);
    if (build_failed(b) || !back->flows[y->id].is_active)
        return;
    back->flows[y->id].total = dy;
    join_partials(back, y);
    for (Node *node = last; node && !build_failed(b); node = node->previous)
        if (has_active_output(back, node))
            differentiate_node(back, node);
}

static bool start_backward(Backward *back) {
    back->flows = ARENA_NEW(back->scratch, Flow, back->b->graph->n_values);
    return build_check_memory(back->b, back->flows);
}

void build_gradients(Builder *b, Value *y, Values xs, Value *out[]) {
    SCOPED_ARENA(scratch);
    Backward back = {b, .scratch = &scratch};
    Value *ones = op_full(b, y->type, y->shape, 1);
    if (!start_backward(&back))
        return;
    for (int i = 0; i < xs.count; i++)
        back.flows[xs.items[i]->id].is_downstream = type_in(xs.items[i]->type, TYPES_FLOAT);
    run_backward(&back, y, ones);
    for (int i = 0; i < xs.count; i++) {
        Value *x = xs.items[i], *total = back.flows[x->id].total;
        out[i] = total ? total : op_full(b, x->type, x->shape, 0);
    }
}

/* ---- The loss of a program ---- */

static void want_gradient(Backward *back, const char *name) {
    const Value *value = graph_find(back->b->graph, name);
    if (value)
        back->flows[value->id].is_downstream = true;
}

/* The loss scale, times the share of the batch that this part has. */
static Value *loss_gradient(Builder *b, const WeftProgram *program, const Value *loss) {
    Value *scale = hyper_value(b, program, NULL, WEFT_LOSS_SCALE),
          *share = graph_find(b->graph, WEFT_SHARE_INPUT);
    Value *dy = op_reshape(b, share ? op_mul(b, scale, share) : scale, loss->shape);
    /* Only a cast from float32 promises no rounding, and so lets the gradients stay wide. */
    return op_cast(b, type_in(loss->type, TYPES_HALF) ? op_cast(b, dy, WEFT_FLOAT32) : dy, loss->type);
}

/* No gradient has come back to the tensor: it lies behind a Floor, say, or in a branch that is not taken. */
static void give_zero_gradient(Backward *back, const char *name, bool updates) {
    Builder *b = back->b;
    Value *value = graph_find(b->graph, name);
    if (!value || build_failed(b) || back->flows[value->id].total)
        return;
    builder_append(b, ROLE_BACKWARD);
    back->flows[value->id].total = op_full(b, value->type, value->shape, 0);
    if (updates)
        join_partials(back, value);
    else
        name_gradient(b, as_model_has_it(b, back->flows[value->id].total, value), name);
}

void differentiate(Compilation *c) {
    const TrainState *train = c->program->train;
    if (!train || !c->is_whole || c->options->train.is_scoring)
        return;
    SCOPED_ARENA(scratch);
    Backward back = {&c->builder, train, .scratch = &scratch};
    builder_append(back.b, ROLE_BACKWARD);
    Value *loss = graph_find(c->graph, train->loss), *dy = loss_gradient(back.b, c->program, loss);
    if (!start_backward(&back))
        return;
    EACH (weight, train->weights)
        if (is_trained(weight))
            want_gradient(&back, weight->about.name);
    EACH (name, train->watched)
        want_gradient(&back, *name);
    run_backward(&back, loss, dy);
    /* PyTorch leaves a weight without a gradient alone. But another micro batch may have given it one. */
    EACH (weight, train->weights)
        if (is_trained(weight))
            give_zero_gradient(&back, weight->about.name, micro_batches(c->options) > 1);
    EACH (name, train->watched)
        give_zero_gradient(&back, *name, false);
}
