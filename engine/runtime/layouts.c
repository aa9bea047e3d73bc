/* Which of the tensors that no computation lays out take their layout from a kernel that consumes them. */
#include "runtime/request.h"

#include "ops/math/elementwise.h"

enum { FARTHEST_SEARCH = 16 };

/* These pack an operand, or cut it into tiles of their own choosing. */
static bool creates_layout(const Node *node) {
    static const char *const types[] = {"MatMul", "Gemm", "Conv", "ConvTranspose", "LSTM", "GRU", "RNN"};
    for (size_t i = 0; i < COUNT(types); i++)
        if (node_is(node, types[i]))
            return true;
    return false;
}

static bool is_elementwise(const Node *node) {
    return node->op->lower == elementwise_lower;
}

static bool passes_layout_on(const Use *use) {
    const Node *node = use->node;
    if (node->op->is_view || node_is(node, "Transpose"))
        return use->index == 0;
    return is_elementwise(node) && value_elements(node->in[use->index]) == value_elements(node->out[0]);
}

static bool is_binary(const Node *node) {
    return is_elementwise(node) && node->n_in == 2;
}

/* An Init that starts a chain of sums follows the tiles of what is added to it. */
static bool starts_accumulation(const Use *use) {
    const Node *node = use->node;
    if (!is_binary(node) || !producer_if(node->in[use->index], "Init"))
        return false;
    const Node *other = node->in[1 - use->index]->producer;
    EACH_USE (next, node->out[0])
        if (!is_binary(next->node))
            return false;
    return other && !node_is(other, "Init") && node->out[0]->uses;
}

static bool is_efficient(const Value *value, bool follows_sums, int depth) {
    EACH_USE (use, value)
        if (creates_layout(use->node) || (follows_sums && starts_accumulation(use)) ||
            (depth < FARTHEST_SEARCH && passes_layout_on(use) &&
             is_efficient(use->node->out[0], false, depth + 1)))
            return true;
    return false;
}

WeftStatus weft_request_visit_layouts(WeftRequest *request, WeftLayoutVisitor *visit, void *context,
                                      WeftError *error) {
    SCOPED_ARENA(arena);
    Graph *graph;
    TRY(request_trace_stages(request, &(StageObserver){.last = STAGE_BOUND}, &arena, &graph, error));
    bool *is_visited = ARENA_NEW(&arena, bool, (size_t)graph->n_values);
    if (!is_visited)
        return arena_error(&arena, error);
    bool follows_sums = pattern_is_on(&request_program(request)->options, "InitAccumulate");
    EACH_NODE (node, graph) {
        for (int i = 0; i < node->n_in; i++) {
            const Value *value = node->in[i];
            bool is_source = value && (value->kind == VALUE_INPUT || value->variable || value->stored ||
                                       producer_if(value, "Init"));
            if (is_source && value->name && !is_visited[value->id])
                visit(context, value->name, is_efficient(value, follows_sums, 0));
            if (is_source)
                is_visited[value->id] = true;
        }
    }
    return WEFT_OK;
}
