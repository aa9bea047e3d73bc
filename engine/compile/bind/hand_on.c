/* What leaves a segment: results, and the values that host nodes and later segments read. */
#include "compile/bind/binder_state.h"

static const Value *model_result(const SegmentBinder *s, size_t index, const char **name) {
    const Frame *frame = s->binder.frame;
    *name =
        frame->is_body ? frame->graph->results.items[index].name : s->binder.program->results.items[index];
    return frame->is_body ? frame->graph->results.items[index].value : graph_find(frame->graph, *name);
}

static void deliver(SegmentBinder *s, const char *name, Value *value, int cell) {
    Graph *graph = s->binder.b->graph;
    if (!build_failed(s->binder.b) && build_check_memory(s->binder.b, graph_add_result(graph, name, value)))
        graph->results.items[graph->results.count - 1].cell = cell + 1;
}

/* Puts a value in its cell, unless that is where it came from. */
static void export_value(SegmentBinder *s, const Value *model_value) {
    Value *value = value_current(s->binder.bound[model_value->id]);
    const Node *producer = model_value->producer;
    bool is_in_cell =
        value->kind == VALUE_INPUT && (!producer || s->states[producer->id] == NODE_DONE_EARLIER);
    if (producer_if(value, "SequenceOf"))
        build_unsupported(s->binder.b,
                          "the sequence '%.200s' is read by a node whose work depends on data, "
                          "which is not supported when training",
                          model_value->name);
    if (!is_in_cell && !s->is_exported[model_value->id])
        deliver(s, model_value->name, value, model_value->id);
    s->is_exported[model_value->id] = true;
}

static bool is_literal(const Value *value) {
    return value_is_constant(value) && (value->data || value->stored);
}

/* A derived constant belongs to one bound graph, so a later segment derives it again, finding it in the
 * store. */
static bool must_bind_again(const SegmentBinder *s, const Node *node) {
    for (int i = 0; i < node->n_out; i++) {
        const Value *out = node->out[i] ? s->binder.bound[node->out[i]->id] : NULL;
        if (value_is_constant(out) && !is_literal(out) && s->is_awaited[node->out[i]->id])
            return true;
    }
    return false;
}

static void hand_on_inputs(SegmentBinder *s, const Node *node) {
    for (int i = 0; i < node->n_in; i++) {
        const Value *input = node->in[i];
        if (!input)
            continue;
        const Value *value = s->binder.bound[input->id];
        bool is_captured_weight =
            i >= node->n_in - node->n_captured && s->binder.frame->cells[input->id].stored;
        if (s->states[node->id] == NODE_WAITING)
            s->is_awaited[input->id] = true;
        else if (value && !is_captured_weight)
            export_value(s, input);
    }
}

void hand_on(SegmentBinder *s) {
    Builder *b = s->binder.b;
    const Graph *source = s->binder.frame->graph;
    bool *is_done = BUILD_NEW(b, bool, (size_t)source->n_nodes);
    const Value **literals = BUILD_NEW(b, const Value *, (size_t)source->n_values);
    if (build_failed(b))
        return;
    if (s->previous)
        memcpy(literals, s->previous->literals, (size_t)source->n_values * sizeof *literals);
    EACH_NODE_REVERSED (node, source) {
        if (s->states[node->id] == NODE_BOUND && must_bind_again(s, node))
            s->states[node->id] = NODE_WAITING;
        for (int i = 0; s->states[node->id] == NODE_BOUND && i < node->n_out; i++) {
            const Value *out = node->out[i], *value = out ? s->binder.bound[out->id] : NULL;
            if (value && is_literal(value))
                literals[out->id] = value;
            else if (value && s->is_awaited[out->id])
                export_value(s, out);
        }
        if (s->states[node->id] == NODE_WAITING || s->states[node->id] == NODE_ON_HOST)
            hand_on_inputs(s, node);
        is_done[node->id] = s->states[node->id] != NODE_WAITING && s->states[node->id] != NODE_LEFT_OUT;
    }
    s->binder.segment->is_done = is_done;
    s->binder.segment->literals = literals;
}

/* A host node's output is delivered by the segment after it, and any other by the segment that binds it. */
static bool was_delivered(const SegmentBinder *s, const Value *model_value) {
    if (s->binder.binding.needs_one_graph) /* there, the last segment delivers all */
        return false;
    if (!s->previous || !model_value->producer)
        return s->previous;
    EACH (node, s->previous->host_nodes)
        if (*node == model_value->producer)
            return false;
    return s->previous->is_done[model_value->producer->id];
}

void deliver_results(SegmentBinder *s) {
    const Frame *frame = s->binder.frame;
    Builder *b = s->binder.b;
    for (size_t i = 0; i < frame->n_results; i++) {
        const char *name;
        const Value *model_value = model_result(s, i, &name);
        if (!model_value && s->binder.segment->is_last)
            build_check_memory(b, ARRAY_PUSH(b->graph->arena, &s->pipeline->awaited,
                                             (AwaitedResult){name, result_cell(frame, i)}));
        Value *value = model_value && !was_delivered(s, model_value) ? find_bound(s, model_value) : NULL;
        bool stays_in_state = false;
        if (value && !frame->is_body)
            value = shape_output(s, name, value, &stays_in_state);
        if (value)
            deliver(s, name, value, stays_in_state ? -1 : result_cell(frame, i));
    }
}
