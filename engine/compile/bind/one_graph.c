/* A loss is differentiated as one graph, so that graph cannot be cut where a shape depends on data. Instead,
 * scouts go before it: segments that compute only what the shapes need, such as the output of a NonZero or a
 * count. The last segment then binds the whole model again, and takes just those values from their cells.
 * Both draw the same random numbers, and only the last one changes a variable. */
#include "compile/bind/binder_state.h"
#include "compile/training.h"

/* ---- What the results and the loss need ---- */

static void raise_need(SegmentBinder *s, const Value *value, Need need) {
    if (value)
        s->needs[value->id] = (uint8_t)MAX(s->needs[value->id], need);
}

static Need need_of(const SegmentBinder *s, const Node *node) {
    Need need = node->op->has_effect || node->op->overwrites ? NEEDED : UNNEEDED;
    for (int i = 0; i < node->n_out; i++)
        need = node->out[i] ? MAX(need, s->needs[node->out[i]->id]) : need;
    return need;
}

bool node_is_needed(const SegmentBinder *s, const Node *node) {
    return need_of(s, node) != UNNEEDED;
}

/* A primitive without a gradient compares or counts. */
static bool passes_gradients(const Node *node) {
    int64_t to = node_is(node, "Cast") ? attr_int(node, "to", 0) : WEFT_FLOAT32;
    return (!node->op->infer || node->op->grad) && to > 0 && to < WEFT_NOTHING &&
           type_in((WeftType)to, TYPES_FLOAT);
}

void mark_needs(SegmentBinder *s) {
    const WeftProgram *program = s->binder.program;
    const Graph *graph = s->binder.frame->graph;
    const TrainState *train = program->train;
    EACH (name, program->results)
        raise_need(s, graph_find(graph, *name), NEEDED);
    if (train) {
        EACH (name, train->watched)
            raise_need(s, graph_find(graph, *name), NEEDED);
        Need need = program->options.train.is_scoring ? NEEDED : NEEDED_WITH_GRADIENT;
        EACH (term, train->terms) {
            raise_need(s, graph_find(graph, term->prediction), need);
            if (term->target && !term->is_fed)
                raise_need(s, graph_find(graph, term->target), need);
        }
    }
    EACH_NODE_REVERSED (node, graph) {
        Need need = need_of(s, node);
        for (int i = 0; i < node->n_in; i++)
            raise_need(s, node->in[i],
                       passes_gradients(node) && input_takes_gradient(node, i) ? need : MIN(need, NEEDED));
    }
}

/* ---- Host nodes have no gradient ---- */

static bool wants_gradient(const TrainState *train, const Value *value) {
    if (value->variable)
        return is_trained(find_weight(train, value->variable->name)) ||
               is_watched(train, value->variable->name);
    return producer_if(value, "GradientTap") ||
           (value->kind == VALUE_INPUT && is_watched(train, value->name));
}

/* Quantized numbers do, straight through. */
static bool may_have_gradient(WeftType type) {
    return type != WEFT_BOOL && type != WEFT_INT64 && type != WEFT_STRING;
}

static bool is_downstream(const SegmentBinder *s, const bool *marks, const Value *value) {
    return value && (marks[value->id] || wants_gradient(s->binder.program->train, value));
}

/* By the id of a bound value: whether it is computed from a tensor whose gradient is wanted. */
static void mark_downstream(const SegmentBinder *s, bool *marks) {
    EACH_NODE (node, s->binder.b->graph) {
        bool found = false;
        for (int i = 0; i < node->n_in; i++)
            found |= input_takes_gradient(node, i) && is_downstream(s, marks, node->in[i]);
        for (int i = 0; found && i < node->n_out; i++)
            marks[node->out[i]->id] = may_have_gradient(node->out[i]->type);
    }
}

/* A body declares the types of what it gives. Other host nodes give indices and counts after their first
 * output. */
static bool may_give_floats(const Node *node, int output) {
    for (const Attr *attr = node->attrs.items; attr < node->attrs.items + node->attrs.count; attr++) {
        size_t index = (size_t)output + node_is(node, "Loop"); /* which gives its condition first */
        if (attr->kind == ATTR_GRAPH && index < attr->graph->results.count)
            return may_have_gradient(attr->graph->results.items[index].value->type);
    }
    return output == 0;
}

static bool blocks_gradient(const SegmentBinder *s, const bool *marks, const Node *node) {
    bool gets_one = false, owes_one = false;
    for (int i = 0; i < node->n_out; i++)
        gets_one |=
            node->out[i] && s->needs[node->out[i]->id] == NEEDED_WITH_GRADIENT && may_give_floats(node, i);
    for (int i = 0; i < node->n_in; i++)
        owes_one |=
            input_takes_gradient(node, i) && is_downstream(s, marks, s->binder.bound[node->in[i]->id]);
    return gets_one && owes_one;
}

static void refuse_blocked_gradients(const SegmentBinder *s) {
    Builder *b = s->binder.b;
    bool *marks = BUILD_NEW(b, bool, (size_t)b->graph->n_values);
    if (!marks)
        return;
    mark_downstream(s, marks);
    EACH (node, s->binder.segment->host_nodes)
        if (blocks_gradient(s, marks, *node))
            error_append(&b->error, WEFT_UNSUPPORTED,
                         "node '%.200s' (%s): its work or shape depends on data, so it has no gradient",
                         node_label(*node), (*node)->type);
}

/* ---- Scouts ---- */

/* Whether the node waits although all its inputs are bound, because it needs the contents of one. */
static bool awaits_contents(const SegmentBinder *s, const Node *node) {
    bool waits = s->states[node->id] == NODE_WAITING;
    for (int i = 0; i < node->n_in; i++)
        waits &= !node->in[i] || s->binder.bound[node->in[i]->id];
    return waits;
}

/* Only counts, indices and conditions may come from a cell. Floats would lose their gradient on the way. */
static bool finds_what_is_awaited(const SegmentBinder *s, const Node *node) {
    bool is_awaited = false;
    for (int i = 0; i < node->n_out; i++) {
        const Value *value = node->out[i] ? s->binder.bound[node->out[i]->id] : NULL;
        if (!value)
            continue;
        if (value_is_constant(value) || (may_have_gradient(value->type) && value->type != WEFT_INT32))
            return false;
        EACH_USE (use, node->out[i])
            is_awaited |= awaits_contents(s, use->node);
    }
    return is_awaited;
}

static void drop_updates(Graph *graph) {
    EACH_NODE (node, graph) {
        if (!node_is(node, "CopyVarUpdate"))
            continue;
        value_replace(graph, node->out[0], node->in[1]);
        graph_remove(graph, node);
    }
}

void turn_into_scout(SegmentBinder *s) {
    refuse_blocked_gradients(s);
    drop_updates(s->binder.b->graph);
    const Node *waiting = NULL;
    bool finds_something = s->binder.segment->host_nodes.count > 0;
    /* In this order, so that the readers of a node still have the state that binding gave them. */
    EACH_NODE (node, s->binder.frame->graph) {
        waiting = !waiting && awaits_contents(s, node) ? node : waiting;
        bool is_kept = s->states[node->id] == NODE_BOUND && finds_what_is_awaited(s, node);
        for (int i = 0; is_kept && i < node->n_out; i++)
            if (node->out[i])
                s->is_awaited[node->out[i]->id] = finds_something = true;
        if (!is_kept && s->states[node->id] == NODE_BOUND)
            s->states[node->id] = NODE_WAITING;
    }
    if (!finds_something && waiting)
        error_append(
            &s->binder.b->error, WEFT_UNSUPPORTED,
            "node '%.200s' (%s): its shape depends on computed floats, which is not supported with a loss",
            node_label(waiting), waiting->type);
}
