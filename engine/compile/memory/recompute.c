/* Computes forward results again for the backward pass, so that they need not be kept. */
#include "compile/memory/memory.h"
#include "compile/passes.h"

#include <math.h>

bool can_recompute(const Node *node) {
    const OpDef *op = node->op;
    if (op->has_effect || op->overwrites || op->spans_replicas || node->is_ordered ||
        node->placement.role == ROLE_TRANSFER)
        return false;
    for (int i = 0; i < node->n_in; i++) {
        const Value *input = node->in[i];
        if (input && input->kind == VALUE_TEMPORARY && !input->n_results && is_pinned(input))
            return false; /* it will have been overwritten */
    }
    return !node_is_constant(node);
}

static Node *first_reader_of_outputs(const Node *node, int position) {
    Node *first = NULL;
    for (int i = 0; i < node->n_out; i++) {
        Node *reader = is_pinned(node->out[i]) ? NULL : next_reader(node->out[i], position);
        first = reader && (!first || reader->position < first->position) ? reader : first;
    }
    return first;
}

/* The clone goes before `reader`, and serves the readers after `position`. */
static Node *clone_node(Builder *b, const Node *node, Node *reader, int position) {
    Value **out = BUILD_NEW(b, Value *, (size_t)node->n_out);
    if (!out)
        return NULL;
    int first_id = b->graph->n_nodes;
    build_for(b, reader);
    b->origins = node->origins;
    b->name = node->name;
    b->placement.role = node->placement.role;
    b->placement.once_per_update = node->placement.once_per_update;
    b->placement.recompute = RECOMPUTE_CLONE;
    build_like(b, node, node_inputs(node), out);
    position_new_nodes(reader, first_id);
    for (int i = 0; i < node->n_out && !build_failed(b); i++) {
        if (node->out[i]->name && !out[i]->name)
            out[i]->name = arena_printf(b->graph->arena, "%s__re", node->out[i]->name);
    }
    for (int i = 0; i < node->n_out && !build_failed(b); i++)
        if (!is_pinned(node->out[i]))
            redirect_later_readers(b, node->out[i], out[i], position);
    return out[0]->producer;
}

/* A clone is itself a late reader of its inputs, so each of those that is recomputed goes in front of it in
 * turn. */
void recompute_after(Builder *b, Value *value, int position, Recomputes *recomputes) {
    SCOPED_ARENA(scratch);
    ValueList wanted = {0};
    bool has_room = ARRAY_PUSH(&scratch, &wanted, value);
    while (wanted.count && has_room && !build_failed(b)) {
        value = wanted.items[--wanted.count];
        Node *reader = next_reader(value, position);
        if (!reader || is_pinned(value))
            continue;
        const Node *node = value->producer;
        for (int i = 0; i < node->n_in && has_room; i++) {
            Value *input = node->in[i] ? behind_views(node->in[i]) : NULL;
            if (input && input->kind == VALUE_TEMPORARY && recomputes(input, position))
                has_room = ARRAY_PUSH(&scratch, &wanted, input);
        }
        clone_node(b, node, reader, position);
    }
    if (!has_room)
        arena_error(&scratch, &b->error);
}

Recomputations start_recomputations(Builder *b) {
    return (Recomputations){b, BUILD_NEW(b, Node *, (size_t)b->graph->n_nodes)};
}

void recompute_node(Recomputations *r, const Node *node, int position) {
    Node *reader = build_failed(r->b) ? NULL : first_reader_of_outputs(node, position);
    if (!reader)
        return;
    Node **front = &r->foremost[reader->position];
    *front = clone_node(r->b, node, *front ? *front : reader, position);
}

/* ---- Marks, by the user or by a mode ---- */

static bool is_forward_work(const Node *node) {
    return node->placement.role == ROLE_FORWARD && node->position != IS_VIEW && !node_is_constant(node);
}

static bool is_normalisation(const Node *node) {
    for (int i = 0; i < node->origins.count; i++)
        if (strstr(node->origins.items[i]->type, "Normalization"))
            return true;
    return false;
}

static int last_forward_reader(const Value *value, int end) {
    int last = value->producer->position;
    for (const Node *reader; (reader = next_reader(value, last)) && reader->position < end;)
        last = reader->position;
    return last;
}

/* Cuts the forward pass into runs of K, K - 1, ... nodes. In each, it keeps what is live where
 * that is least. */
static void keep_checkpoints(Builder *b, int end) {
    int64_t *live = BUILD_NEW(b, int64_t, (size_t)end + 1); /* after each position */
    int *next_cut = BUILD_NEW(b, int, (size_t)end + 1);
    if (build_failed(b))
        return;
    EACH_NODE (node, b->graph) {
        for (int i = 0; is_forward_work(node) && i < node->n_out; i++) {
            live[node->position] += (int64_t)value_bytes(node->out[i]);
            live[last_forward_reader(node->out[i], end)] -= (int64_t)value_bytes(node->out[i]);
        }
    }
    for (int at = 1; at < end; at++)
        live[at] += live[at - 1];
    int length = MAX((int)(0.75 * (floor(sqrt(2.0 * end)) - 1)), 1), filled = 0;
    for (int first = 0; first < end; first += length, length = MAX(length - 1, 1)) {
        int cut = first;
        for (int at = first; at < MIN(first + length, end); at++)
            cut = live[at] <= live[cut] ? at : cut;
        for (; filled <= cut; filled++)
            next_cut[filled] = cut;
    }
    EACH_NODE (node, b->graph)
        for (int i = 0; is_forward_work(node) && i < node->n_out; i++)
            if (node->position >= filled || last_forward_reader(node->out[i], end) > next_cut[node->position])
                node->placement.recompute = RECOMPUTE_KEEP;
}

static void mark_by_mode(Compilation *c, int end) {
    const MemoryOptions *options = &c->options->memory_use;
    WeftRecomputation mode = options->recomputation;
    EACH_NODE (node, c->graph)
        if (is_forward_work(node) && node->placement.recompute == RECOMPUTE_YES && options->phases < 2)
            build_fail(&c->builder,
                       "node '%.200s' is marked for recomputation, so no automatic mode can be chosen",
                       node_label(node));
    if (mode == WEFT_RECOMPUTE_STANDARD)
        keep_checkpoints(&c->builder, end);
    EACH_NODE (node, c->graph)
        if (is_forward_work(node) && !node->placement.recompute &&
            (mode != WEFT_RECOMPUTE_NORMS || is_normalisation(node)))
            node->placement.recompute = RECOMPUTE_YES;
}

static bool is_marked(const Node *node) {
    return is_forward_work(node) && node->placement.recompute == RECOMPUTE_YES && can_recompute(node);
}

void recompute_marked(Compilation *c) {
    bool has_backward = false, has_marks = c->options->memory_use.recomputation != WEFT_RECOMPUTE_MARKED;
    EACH_NODE (node, c->graph) {
        has_backward |= node->placement.role == ROLE_BACKWARD;
        has_marks |= node->placement.recompute == RECOMPUTE_YES;
    }
    if (!has_backward || !has_marks)
        return;
    int end = put_forward_first(c->graph);
    if (c->options->memory_use.recomputation != WEFT_RECOMPUTE_MARKED)
        mark_by_mode(c, end);
    Recomputations recomputations = start_recomputations(&c->builder);
    EACH_NODE_REVERSED (node, c->graph)
        if (node->position < end && is_marked(node))
            recompute_node(&recomputations, node, end - 1);
}
