/* Ordering a graph's nodes, and checking its links. */
#include "ir/op.h"

enum { UNVISITED = -2, ON_PATH = -1 };

typedef struct {
    Node *node;
    int next; /* which predecessor to look at */
} Visit;

static int count_predecessors(const Node *node) {
    return node->n_in + (int)node->after.count;
}

/* NULL where there is none. */
static Node *predecessor(const Node *node, int index) {
    Node *found = index >= node->n_in ? node->after.items[index - node->n_in]
                  : node->in[index]   ? node->in[index]->producer
                                      : NULL;
    return found && !found->is_removed ? found : NULL;
}

/* Numbers the nodes, and gives the first that comes before one of its predecessors. */
static Node *first_misplaced(const Graph *graph) {
    int position = 0;
    EACH_NODE (node, graph)
        node->position = position++;
    EACH_NODE (node, graph) {
        for (int i = 0; i < count_predecessors(node); i++) {
            const Node *earlier = predecessor(node, i);
            if (earlier && earlier->position >= node->position)
                return node;
        }
    }
    return NULL;
}

static WeftStatus report_cycle(const Visit *path, size_t depth, const Node *closing, WeftError *error) {
    enum { MOST_NAMED = 20 };
    SCOPED_ARENA(scratch);
    const char *names = arena_printf(&scratch, "'%.80s'", node_label(closing));
    for (int named = 0; names && depth-- > 0; named++) {
        if (named < MOST_NAMED || path[depth].node == closing)
            names = arena_printf(&scratch, "%s%s -> '%.80s'", names, named > MOST_NAMED ? " -> ..." : "",
                                 node_label(path[depth].node));
        if (path[depth].node == closing)
            break;
    }
    if (!names)
        return arena_error(&scratch, error);
    return error_set(error, WEFT_INVALID, "the graph has a cycle: %s", names);
}

static void relink(Graph *graph, Node *const order[], size_t count) {
    for (size_t i = 0; i < count; i++) {
        order[i]->previous = i > 0 ? order[i - 1] : NULL;
        order[i]->next = i + 1 < count ? order[i + 1] : NULL;
    }
    graph->first = order[0];
    graph->last = order[count - 1];
}

WeftStatus graph_sort(Graph *graph, WeftError *error) {
    if (!first_misplaced(graph))
        return WEFT_OK;
    SCOPED_ARENA(scratch);
    size_t count = (size_t)graph->last->position + 1;
    Node **order = ARENA_NEW(&scratch, Node *, count);
    Visit *path = ARENA_NEW(&scratch, Visit, count);
    if (!order || !path)
        return arena_error(&scratch, error);
    EACH_NODE (node, graph)
        node->position = UNVISITED;
    int placed = 0;
    EACH_NODE (root, graph) {
        if (root->position != UNVISITED)
            continue;
        root->position = ON_PATH;
        path[0] = (Visit){root};
        for (size_t depth = 1; depth > 0;) {
            Visit *visit = &path[depth - 1];
            if (visit->next == count_predecessors(visit->node)) {
                visit->node->position = placed;
                order[placed++] = visit->node;
                depth--;
                continue;
            }
            Node *earlier = predecessor(visit->node, visit->next++);
            if (earlier && earlier->position == ON_PATH)
                return report_cycle(path, depth, earlier, error);
            if (earlier && earlier->position == UNVISITED) {
                earlier->position = ON_PATH;
                path[depth++] = (Visit){earlier};
            }
        }
    }
    relink(graph, order, count);
    return WEFT_OK;
}

static const char *value_fault(const Value *value) {
    if (value->producer && value->producer->is_removed)
        return "it reads a value whose producer was removed";
    if (value->kind == VALUE_TEMPORARY && !value->producer)
        return "it reads a value that nothing produces";
    return NULL;
}

static const char *node_fault(const Node *node) {
    for (int i = 0; i < node->n_in; i++) {
        const Value *value = node->in[i];
        if (value && value_fault(value))
            return value_fault(value);
        const Use *use = &node->links[i];
        if (value && (use->node != node || (use->previous ? use->previous->next : value->uses) != use))
            return "an input does not list it as a use";
        if (value && node_is_constant(node) && !value_is_constant(value))
            return "it derives a constant from what is not constant";
    }
    for (int i = 0; i < node->n_out; i++)
        if (node->out[i] && (node->out[i]->producer != node || node->out[i]->output_index != i))
            return "an output has another producer";
    return NULL;
}

WeftStatus graph_verify(const Graph *graph, WeftError *error) {
    const Node *misplaced = first_misplaced(graph);
    EACH_NODE (node, graph) {
        const char *fault = node == misplaced ? "it comes before one of its predecessors" : node_fault(node);
        if (fault)
            return node_blame(node, error_set(error, WEFT_INVALID, "as %s, %s", node->type, fault), error);
    }
    EACH (result, graph->results)
        if (value_fault(result->value) || !result->value->n_results)
            return error_set(error, WEFT_INVALID, "the result '%s' is not computed", result->name);
    return WEFT_OK;
}
