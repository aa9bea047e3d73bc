#include "ir/graph.h"

Graph *graph_new(Arena *arena) {
    Graph *graph = ARENA_NEW(arena, Graph, 1);
    if (graph)
        graph->arena = arena;
    return graph;
}

Value *graph_new_value(Graph *graph, ValueKind kind) {
    Value *value = ARENA_NEW(graph->arena, Value, 1);
    if (value) {
        value->kind = kind;
        value->id = graph->n_values++;
    }
    return value;
}

/* Dozens of passes each walk all nodes. In a graph that outgrows the cache they would wait for every one, so
 * nodes lie side by side, in the order of their making, and a walk fetches those that it
 * will probably reach. */
enum { MOST_NODES_TOGETHER = 512, NODES_AHEAD = 12 };

static Node *take_node(Graph *graph) {
    if (!graph->n_spare_nodes) {
        int count = MIN(graph->n_nodes / 8 + 1, MOST_NODES_TOGETHER);
        graph->spare_nodes = ARENA_NEW(graph->arena, Node, (size_t)count);
        if (!graph->spare_nodes)
            return NULL;
        graph->n_spare_nodes = count;
    }
    graph->n_spare_nodes--;
    return graph->spare_nodes++;
}

static void fetch_neighbour(const Node *node, ptrdiff_t distance) {
    const char *neighbour = (const char *)node + distance * (ptrdiff_t)sizeof *node;
    __builtin_prefetch(neighbour);
    __builtin_prefetch(neighbour + CACHE_LINE);
}

Node *graph_new_node(Graph *graph, int n_in, int n_out) {
    Node *node = take_node(graph);
    Value **values = ARENA_NEW(graph->arena, Value *, (size_t)n_in + (size_t)n_out);
    Use *links = ARENA_NEW(graph->arena, Use, (size_t)n_in);
    if (!node || !values || !links)
        return NULL;
    node->id = graph->n_nodes++;
    node->domain = "";
    node->in = values;
    node->out = values + n_in;
    node->n_in = n_in;
    node->n_out = n_out;
    node->links = links;
    node->graph = graph;
    return node;
}

static void link_input(Node *node, int index) {
    Value *value = node->in[index];
    if (!value)
        return;
    Use *use = &node->links[index];
    *use = (Use){node, index, .next = value->uses};
    if (use->next)
        use->next->previous = use;
    value->uses = use;
    value->n_uses++;
}

static void unlink_input(Node *node, int index) {
    Use *use = &node->links[index];
    if (!use->node)
        return;
    Value *value = node->in[index];
    *(use->previous ? &use->previous->next : &value->uses) = use->next;
    if (use->next)
        use->next->previous = use->previous;
    value->n_uses--;
    use->node = NULL;
}

static void link_node(Graph *graph, Node *node, Node *before) {
    node->next = before;
    node->previous = before ? before->previous : graph->last;
    *(node->previous ? &node->previous->next : &graph->first) = node;
    *(before ? &before->previous : &graph->last) = node;
}

static void unlink_node(Graph *graph, const Node *node) {
    *(node->previous ? &node->previous->next : &graph->first) = node->next;
    *(node->next ? &node->next->previous : &graph->last) = node->previous;
}

void graph_move_to_end(Graph *graph, Node *node) {
    unlink_node(graph, node);
    link_node(graph, node, NULL);
}

void graph_insert(Graph *graph, Node *node, Node *before) {
    link_node(graph, node, before && before->is_removed ? node_following(before) : before);
    for (int i = 0; i < node->n_in; i++)
        link_input(node, i);
    for (int i = 0; i < node->n_out; i++) {
        if (node->out[i]) {
            node->out[i]->producer = node;
            node->out[i]->output_index = i;
        }
    }
    graph->n_changes++;
}

void graph_remove(Graph *graph, Node *node) {
    if (node->is_removed)
        return;
    unlink_node(graph, node);
    for (int i = 0; i < node->n_in; i++)
        unlink_input(node, i);
    node->is_removed = true;
    graph->n_changes++;
}

Node *node_following(const Node *node) {
    fetch_neighbour(node, NODES_AHEAD);
    Node *next = node->next;
    while (next && next->is_removed)
        next = next->next;
    return next;
}

Node *node_preceding(const Node *node) {
    fetch_neighbour(node, -NODES_AHEAD);
    Node *previous = node->previous;
    while (previous && previous->is_removed)
        previous = previous->previous;
    return previous;
}

void node_set_input(Node *node, int index, Value *value) {
    unlink_input(node, index);
    node->in[index] = value;
    link_input(node, index);
    node->graph->n_changes++;
}

void value_replace(Graph *graph, Value *old, Value *replacement) {
    if (old == replacement)
        return;
    for (Use *use = old->uses, *next; use; use = next) {
        next = use->next;
        if (use->node != replacement->producer)
            node_set_input(use->node, use->index, replacement);
    }
    for (Result *result = graph->results.items; old->n_results; result++) {
        if (result->value == old) {
            result->value = replacement;
            old->n_results--;
            replacement->n_results++;
        }
    }
    if (!replacement->name)
        replacement->name = old->name;
    if (value_current(replacement) == old) /* an earlier replacement is being undone */
        replacement->replaced_by = NULL;
    old->replaced_by = replacement;
    graph->n_changes++;
}

bool graph_name(Graph *graph, Value *value, const char *name) {
    if (!value->name)
        value->name = name;
    return map_put(graph->arena, &graph->names, name, value);
}

Value *graph_find(const Graph *graph, const char *name) {
    Value *value = value_current(map_get(&graph->names, name));
    return value && value->producer && value->producer->is_removed ? NULL : value;
}

bool graph_add_result(Graph *graph, const char *name, Value *value) {
    if (!ARRAY_PUSH(graph->arena, &graph->results, (Result){name, value}))
        return false;
    value->n_results++;
    return true;
}

bool graph_add_order(Graph *graph, Node *earlier, Node *later) {
    earlier->is_ordered = later->is_ordered = true;
    graph->n_changes++;
    return ARRAY_PUSH(graph->arena, &later->after, earlier);
}

const char *node_label(const Node *node) {
    if (node->origins.count)
        node = node->origins.items[0];
    if (node->name && *node->name)
        return node->name;
    for (int i = 0; i < node->n_out; i++)
        if (node->out[i] && node->out[i]->name)
            return node->out[i]->name;
    return node->type;
}

WeftStatus node_blame(const Node *node, WeftStatus status, WeftError *error) {
    const char *type = node->origins.count ? node->origins.items[0]->type : node->type;
    return error_context(error, status, "node '%.200s' (%s)", node_label(node), type);
}
