/* Execution phases and virtual graphs: which nodes run together, and on which workers. */
#include "compile/memory/memory.h"
#include "compile/passes.h"

static double weight_bytes(const Node *node) {
    double bytes = 0;
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && (node->in[i]->variable || node->in[i]->stored))
            bytes += (double)value_bytes(node->in[i]);
    return bytes;
}

static double resident_bytes(const Node *node) {
    double bytes = weight_bytes(node);
    for (int i = 0; i < node->n_out && !node->op->is_view; i++)
        bytes += (double)value_bytes(node->out[i]);
    return bytes;
}

static int *phase_of(Node *node) {
    return &node->placement.execution_phase;
}

static int *virtual_graph_of(Node *node) {
    return &node->placement.virtual_graph;
}

/* Cuts the list of nodes into `count` stretches of about equal size. A node of no size stays with the one
 * before. */
static void deal_out(Graph *graph, unsigned count, double (*size_of)(const Node *),
                     int *(*share_of)(Node *)) {
    double total = 0, dealt = 0;
    EACH_NODE (node, graph)
        total += size_of(node);
    int share = 1;
    EACH_NODE (node, graph) {
        double size = size_of(node);
        if (size > 0)
            share = 1 + (int)((dealt + size / 2) / total * count);
        dealt += size;
        if (!*share_of(node))
            *share_of(node) = share;
    }
}

/* It runs before the backward pass is made, which then inherits the choices. */
void deal_out_nodes(Compilation *c) {
    const MemoryOptions *options = &c->options->memory_use;
    if (options->virtual_graphs > 1)
        deal_out(c->graph, options->virtual_graphs, resident_bytes, virtual_graph_of);
    if (options->phases < 2)
        return;
    EACH_NODE (node, c->graph)
        if (*phase_of(node) > (int)options->phases || *phase_of(node) < 0)
            build_fail(&c->builder, "node '%.200s' is in phase %d, but there are only %u", node_label(node),
                       *phase_of(node) - 1, options->phases);
    deal_out(c->graph, options->phases, weight_bytes, phase_of);
}

static int latest_phase_before(const Node *node) {
    int latest = 0;
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && node->in[i]->producer)
            latest = MAX(latest, node->in[i]->producer->position);
    EACH (earlier, node->after)
        latest = MAX(latest, (*earlier)->position);
    return latest;
}

/* An update has to wait for every reader of what it overwrites, so it, and what follows from it, gets no
 * phase. */
void settle_phases(Compilation *c) {
    enum { UNPHASED = INT32_MAX };
    int phases = (int)c->options->memory_use.phases;
    if (phases < 2)
        return;
    EACH_NODE (node, c->graph) {
        Placement *placement = &node->placement;
        int own = placement->role == ROLE_BACKWARD && placement->execution_phase
                      ? 2 * phases - placement->execution_phase
                      : placement->execution_phase;
        bool is_free = node->op->overwrites || node->op->spans_replicas || placement->role == ROLE_OPTIMIZER;
        node->position = node_is_constant(node) ? 0
                         : is_free              ? UNPHASED
                                                : MAX(own, latest_phase_before(node));
        placement->scheduled_phase = node->position == UNPHASED ? 0 : node->position;
    }
    /* The later passes take the list for the order of the run. */
    for (int phase = 1; phase <= 2 * phases; phase++) {
        for (Node *node = c->graph->first, *last = c->graph->last, *next; node; node = next) {
            next = node == last ? NULL : node->next;
            if (node->position == (phase < 2 * phases ? phase : UNPHASED))
                graph_move_to_end(c->graph, node);
        }
    }
}
