#include "compile/memory/uses.h"

static bool only_views(const Node *node) {
    return node->op->is_view || node->op->is_window;
}

void number_nodes(Graph *graph) {
    int position = 0;
    EACH_NODE (node, graph)
        node->position = only_views(node) ? IS_VIEW : position++;
}

static Node *earlier_of(Node *a, Node *b) {
    return a && (!b || a->position <= b->position) ? a : b;
}

static Node *next_reader_through(Node *node, int position) {
    if (node->position != IS_VIEW)
        return node->position > position ? node : NULL;
    Node *first = NULL;
    for (int i = 0; i < node->n_out; i++)
        first = earlier_of(first, next_reader(node->out[i], position));
    return first;
}

Node *next_reader(const Value *value, int position) {
    Node *first = NULL;
    EACH_USE (use, value)
        first = earlier_of(next_reader_through(use->node, position), first);
    return first;
}

Node *real_reader(Node *node) {
    Node *reader = node->position == IS_VIEW ? next_reader(node->out[0], IS_VIEW) : node;
    return reader ? reader : node;
}

Value *updated_output(const Node *node, int input) {
    uint32_t overwritten = node->op->overwrites;
    if (input >= 32 || !(overwritten & INPUT_BIT(input)))
        return NULL;
    return node_output(node, __builtin_popcount(overwritten & (INPUT_BIT(input) - 1)));
}

bool is_pinned(const Value *value) {
    EACH_USE (use, value) {
        if (updated_output(use->node, use->index))
            return true;
        for (int i = 0; use->node->position == IS_VIEW && i < use->node->n_out; i++)
            if (is_pinned(use->node->out[i]))
                return true;
    }
    return value->n_results > 0;
}

void build_for(Builder *b, Node *reader) {
    builder_replace(b, reader);
    b->placement.recompute = RECOMPUTE_UNDEFINED;
    b->placement.location = (Ints){0};
    b->placement.on_io_tiles = false;
}

void position_new_nodes(const Node *reader, int first_id) {
    for (Node *node = reader->previous; node && node->id >= first_id; node = node->previous)
        node->position = only_views(node) ? IS_VIEW : reader->position;
}

static void redirect_view(Builder *b, const Node *view, int input, Value *copy, int position) {
    Value **values = BUILD_NEW(b, Value *, (size_t)(view->n_in + view->n_out));
    if (!values)
        return;
    memcpy(values, view->in, (size_t)view->n_in * sizeof *values);
    values[input] = copy;
    Value **out = values + view->n_in;
    build_like(b, view, (Values){values, view->n_in}, out);
    for (int i = 0; i < view->n_out && !build_failed(b); i++) {
        if (out[i] != copy)
            out[i]->producer->position = IS_VIEW;
        redirect_later_readers(b, view->out[i], out[i], position);
    }
}

void redirect_later_readers(Builder *b, Value *value, Value *copy, int position) {
    for (Use *use = value->uses, *next; use && !build_failed(b); use = next) {
        next = use->next;
        Node *node = use->node;
        if (!next_reader_through(node, position))
            continue;
        if (node->position == IS_VIEW)
            redirect_view(b, node, use->index, copy, position);
        else
            node_set_input(node, use->index, copy);
    }
}

Value *behind_views(Value *value) {
    while (value->producer && value->producer->position == IS_VIEW && !value_is_constant(value))
        value = value->producer->in[0];
    return value;
}

static bool follows_backward(const Node *node) {
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && node->in[i]->producer && node->in[i]->producer->position)
            return true;
    EACH (earlier, node->after)
        if ((*earlier)->position && !(*earlier)->is_removed)
            return true;
    return false;
}

int put_forward_first(Graph *graph) {
    EACH_NODE (node, graph)
        node->position = (node->placement.role != ROLE_FORWARD && node->placement.role != ROLE_COLLECTIVE) ||
                         follows_backward(node);
    int end = 0;
    for (Node *node = graph->first, *last = graph->last, *next; node; node = next) {
        next = node == last ? NULL : node->next;
        end += !node->position && !only_views(node);
        if (node->position)
            graph_move_to_end(graph, node);
    }
    number_nodes(graph);
    return end;
}
