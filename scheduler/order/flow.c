#include "order/flow.h"

bool flow_network_init(Arena *arena, FlowNetwork *network, size_t most_nodes, size_t most_arcs) {
    *network =
        (FlowNetwork){ARENA_NEW(arena, FlowNode, most_nodes + 2), ARENA_NEW(arena, FlowArc, 2 * most_arcs),
                      .trail = ARENA_NEW(arena, uint32_t, most_nodes + 2)};
    return !arena->refused;
}

void flow_clear(FlowNetwork *network) {
    network->n_nodes = network->n_arcs = 0;
    while (network->n_nodes <= FLOW_SINK)
        flow_add_node(network);
}

uint32_t flow_add_node(FlowNetwork *network) {
    network->nodes[network->n_nodes].first_arc = NO_ID;
    return network->n_nodes++;
}

void flow_add_arc(FlowNetwork *network, uint32_t from, uint32_t to, size_t capacity) {
    network->arcs[network->n_arcs] = (FlowArc){to, network->nodes[from].first_arc, capacity};
    network->nodes[from].first_arc = network->n_arcs++;
    network->arcs[network->n_arcs] = (FlowArc){from, network->nodes[to].first_arc, 0};
    network->nodes[to].first_arc = network->n_arcs++;
}

/* False once the source cannot reach the sink. */
static bool find_levels(FlowNetwork *network) {
    FlowNode *nodes = network->nodes;
    for (uint32_t node = 0; node < network->n_nodes; node++)
        nodes[node] = (FlowNode){nodes[node].first_arc, nodes[node].first_arc, NO_ID};
    uint32_t *queue = network->trail, count = 0;
    queue[count++] = FLOW_SINK;
    nodes[FLOW_SINK].level = 0;
    for (uint32_t i = 0; i < count && nodes[FLOW_SOURCE].level == NO_ID; i++)
        for (uint32_t arc = nodes[queue[i]].first_arc; arc != NO_ID; arc = network->arcs[arc].next) {
            uint32_t from = network->arcs[arc].to;
            if (network->arcs[arc ^ 1].room && nodes[from].level == NO_ID) {
                nodes[from].level = nodes[queue[i]].level + 1;
                queue[count++] = from;
            }
        }
    return nodes[FLOW_SOURCE].level != NO_ID;
}

/* Sends what it can down one shortest path; 0 if none is left. Dead ends are not tried again. */
static size_t augment(FlowNetwork *network) {
    FlowArc *arcs = network->arcs;
    uint32_t *path = network->trail, length = 0;
    for (uint32_t at = FLOW_SOURCE; at != FLOW_SINK;) {
        FlowNode *node = &network->nodes[at];
        uint32_t arc = node->current_arc;
        while (arc != NO_ID && !(arcs[arc].room && network->nodes[arcs[arc].to].level == node->level - 1))
            arc = arcs[arc].next;
        node->current_arc = arc;
        if (arc != NO_ID) {
            path[length++] = arc;
            at = arcs[arc].to;
        } else if (length == 0) {
            return 0;
        } else {
            node->level = NO_ID;
            at = arcs[path[--length] ^ 1].to;
        }
    }
    size_t sent = FLOW_UNLIMITED;
    for (uint32_t i = 0; i < length; i++)
        sent = MIN(sent, arcs[path[i]].room);
    for (uint32_t i = 0; i < length; i++) {
        arcs[path[i]].room -= sent;
        arcs[path[i] ^ 1].room += sent;
    }
    return sent;
}

size_t flow_maximise(FlowNetwork *network, Budget *budget) {
    size_t total = 0;
    while (budget_spend(budget, 2 * network->n_arcs) && find_levels(network))
        for (size_t sent;
             (sent = augment(network)) && budget_spend(budget, network->nodes[FLOW_SOURCE].level);)
            total += sent;
    return total;
}
