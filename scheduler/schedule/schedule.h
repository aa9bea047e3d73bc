/* What a pool runs: the tasks in their order, with every edge that a parallel run must respect. */
#pragma once

#include "order/spine.h"

typedef struct {
    WeftTaskId task; /* NO_ID for a step that only joins edges */
    uint32_t tiles;
    uint32_t first_tile; /* the tiles of all steps are numbered in one sequence */
    uint32_t n_preds;
    uint32_t group;
    uint8_t lane;
    bool tiny; /* cheaper to run than to hand to another thread */
} Step;

/* Edges lead from earlier steps to later ones. */
typedef struct {
    Step *steps;
    Ids *succs; /* by step, ascending */
    uint32_t count;
    uint32_t n_sinks, n_groups;
    unsigned lanes; /* a bit for each one in use */
    size_t n_reuse_edges;
} Steps;

struct WeftSchedule {
    Arena arena;
    const WeftTaskGraph *graph;
    WeftScheduleSummary summary;
    Steps steps;
};

/* A problem with its order decided. */
typedef struct {
    const WeftTaskGraph *graph;
    const Problem *problem;
    const Spine *spine;
    const uint32_t *order;
    const Life *lives;
} Ordered;

/* Adds to the problem's edges those that make it safe to reuse bytes. False if memory ran out. */
bool steps_build(Arena *arena, const Ordered *ordered, const size_t *offsets, Steps *steps);
