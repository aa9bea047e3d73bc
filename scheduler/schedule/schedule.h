/* What a pool runs: the tasks in their order, with every edge that a parallel run must respect. */
#pragma once

#include "order/spine.h"

/* A task, one band of a task, or a join. */
typedef struct {
    WeftTaskId task; /* NO_ID for a step that only joins edges */
    uint32_t tiles;
    uint32_t first_tile; /* the tiles of all steps are numbered in one sequence */
    uint32_t n_preds;
    uint32_t tiles_before, task_tiles; /* where it lies within its task */
    uint32_t group;
    uint8_t lane;
    bool tiny; /* cheaper to run than to hand to another thread */
} Step;

static inline bool step_is_serial(const Step *step) {
    return step->tiny || step->lane != WEFT_LANE_COMPUTE;
}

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

/* All of a task's tiles, as a step that is not yet linked. */
Step step_of_task(const WeftTaskGraph *graph, WeftTaskId id);

/* Numbers the tiles of the steps, and derives all else from the steps that each waits for. False if memory
 * ran out. */
bool steps_finish(Arena *arena, Ids *preds, Steps *steps);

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
