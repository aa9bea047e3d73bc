/* Why a plan takes the time and the memory that it does. */
#include "base/arena.h"

#include <stdlib.h>
#include <weft/graph.h>

void weft_task_time_add(WeftTaskTime *time, const WeftSpan *span) {
    time->start_ns = time->tiles_done ? MIN(time->start_ns, span->start_ns) : span->start_ns;
    time->end_ns = MAX(time->end_ns, span->end_ns);
    time->tiles_done += MAX(span->n_tiles, 1);
}

static int by_start(const void *left, const void *right) {
    const WeftSpan *a = left, *b = right;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

uint64_t weft_spans_covered_ns(WeftSpan spans[], size_t count) {
    uint64_t covered = 0, reached = 0;
    if (count)
        qsort(spans, count, sizeof *spans, by_start);
    for (size_t i = 0; i < count; i++) {
        covered += spans[i].end_ns - MIN(MAX(spans[i].start_ns, reached), spans[i].end_ns);
        reached = MAX(reached, spans[i].end_ns);
    }
    return covered;
}

/* False if a task has run more than once. */
static bool gather_tasks(const WeftGraph *plan, const WeftTaskTime tasks[], int replica,
                         WeftNodeTime nodes[]) {
    for (int t = 0; t < plan->n_tasks; t++) {
        if (tasks[t].tiles_done > MAX(plan->tasks[t].tiles, 1))
            return false;
        if (plan->tasks[t].node < 0 || plan->tasks[t].replica != replica || !tasks[t].tiles_done)
            continue;
        WeftNodeTime *node = &nodes[plan->tasks[t].node];
        node->start_ns = node->end_ns ? MIN(node->start_ns, tasks[t].start_ns) : tasks[t].start_ns;
        node->end_ns = MAX(node->end_ns, tasks[t].end_ns);
    }
    return true;
}

/* A node without work, such as a view, hands on what it waits for. */
static void follow_inputs(const WeftGraph *plan, int index, WeftNodeTime nodes[]) {
    WeftNodeTime *node = &nodes[index];
    for (int i = 0; i < plan->nodes[index].n_inputs; i++) {
        int value = plan->nodes[index].inputs[i], from = value < 0 ? -1 : plan->values[value].producer;
        if (from < 0)
            continue;
        if (nodes[from].chain_ns > node->chain_ns)
            node->before = from, node->chain_ns = nodes[from].chain_ns;
        from = nodes[from].end_ns ? from : nodes[from].awaited;
        if (from >= 0 && (node->awaited < 0 || nodes[from].end_ns > nodes[node->awaited].end_ns))
            node->awaited = from;
    }
    /* A node's first tiles may run before the last of the one before it, and that time counts once. */
    int earlier = node->before;
    while (node->end_ns && earlier >= 0 && !nodes[earlier].end_ns)
        earlier = nodes[earlier].before;
    uint64_t from_ns = MAX(node->start_ns, earlier < 0 ? 0 : nodes[earlier].end_ns);
    node->chain_ns += node->end_ns - MIN(from_ns, node->end_ns);
}

uint64_t weft_graph_time_nodes(const WeftGraph *plan, const WeftTaskTime tasks[], int replica,
                               WeftNodeTime nodes[]) {
    for (int n = 0; n < plan->n_nodes; n++)
        nodes[n] = (WeftNodeTime){.awaited = -1, .before = -1};
    if (!gather_tasks(plan, tasks, replica, nodes))
        return 0;
    int last = -1;
    uint64_t longest = 0;
    for (int n = 0; n < plan->n_nodes; n++) {
        follow_inputs(plan, n, nodes);
        if (nodes[n].chain_ns > longest)
            last = n, longest = nodes[n].chain_ns;
    }
    for (; last >= 0; last = nodes[last].before)
        nodes[last].is_critical = nodes[last].end_ns > 0;
    return longest;
}

bool weft_node_is_recomputed(const WeftGraphNode *node) {
    return same_text(node->made_by, "recompute");
}

bool weft_node_is_spill(const WeftGraphNode *node) {
    return node->role == WEFT_ROLE_TRANSFER && starts_with(node->type, "Spill");
}

uint64_t weft_graph_arena_limit(const WeftGraph *plan) {
    bool is_known = plan->needed_bytes && plan->needed_bytes <= plan->memory_limit;
    return is_known ? plan->arena_bytes + (plan->memory_limit - plan->needed_bytes) : 0;
}
