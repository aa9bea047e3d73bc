/* Maximum flow, by Dinic's method. */
#pragma once

#include "order/budget.h"
#include "tasks/ids.h"

enum { FLOW_SOURCE, FLOW_SINK };
#define FLOW_UNLIMITED (SIZE_MAX / 2)

typedef struct {
    uint32_t to, next; /* `next` leaves the same node */
    size_t room;
} FlowArc;

typedef struct {
    uint32_t first_arc, current_arc;
    uint32_t level; /* its distance from the sink */
} FlowNode;

typedef struct {
    FlowNode *nodes;
    FlowArc *arcs; /* arc i ^ 1 is the reverse of arc i */
    uint32_t n_nodes, n_arcs;
    uint32_t *trail; /* a queue of nodes, or a path of arcs */
} FlowNetwork;

/* Makes room for so many nodes besides the source and the sink. False if the arena has refused anything. */
bool flow_network_init(Arena *arena, FlowNetwork *network, size_t most_nodes, size_t most_arcs);

/* Leaves the source and the sink. */
void flow_clear(FlowNetwork *network);
uint32_t flow_add_node(FlowNetwork *network);
void flow_add_arc(FlowNetwork *network, uint32_t from, uint32_t to, size_t capacity);

/* The greatest flow, or what had been sent when the budget ran out. */
size_t flow_maximise(FlowNetwork *network, Budget *budget);
