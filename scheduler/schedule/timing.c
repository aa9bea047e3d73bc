#include "schedule/timing.h"

/* Into how many pieces the cost divides: a lane has one thread. */
static uint32_t pieces_of(const WeftTask *task) {
    return task && task->tiles && task->lane == WEFT_LANE_COMPUTE ? task->tiles : 1;
}

static uint64_t least_time(const WeftTaskGraph *graph, WeftTaskId id) {
    const WeftTask *task = weft_task_graph_task(graph, id);
    return CEIL_DIV(cost_of(task), pieces_of(task));
}

uint64_t total_task_cost(const WeftTaskGraph *graph) {
    uint64_t total = 0;
    for (size_t t = 0; t < graph->tasks.count; t++)
        total += cost_of(&graph->tasks.items[t]);
    return total;
}

uint64_t find_leeways(const Ordered *ordered, Leeway *leeways) {
    const Problem *problem = ordered->problem;
    uint64_t length = 0;
    for (uint32_t i = 0; i < problem->n_tasks; i++) {
        uint32_t task = ordered->order[i];
        uint64_t start = 0;
        EACH (pred, problem->preds[task])
            start = MAX(start, leeways[*pred].earliest_end);
        leeways[task].earliest_end = start + least_time(ordered->graph, task);
        length = MAX(length, leeways[task].earliest_end);
    }
    for (uint32_t i = problem->n_tasks; i-- > 0;) {
        uint32_t task = ordered->order[i];
        uint64_t end = length;
        EACH (succ, problem->succs[task])
            end = MIN(end, leeways[*succ].latest_start);
        leeways[task].latest_start = end - least_time(ordered->graph, task);
    }
    return length;
}

bool steps_critical_path(const WeftTaskGraph *graph, const Steps *steps, uint64_t *length) {
    SCOPED_ARENA(scratch);
    uint64_t *remaining = ARENA_NEW(&scratch, uint64_t, steps->count);
    *length = 0;
    for (uint32_t s = steps->count; remaining && s-- > 0;) {
        EACH (succ, steps->succs[s])
            remaining[s] = MAX(remaining[s], remaining[*succ]);
        remaining[s] += least_time(graph, steps->steps[s].task);
        *length = MAX(*length, remaining[s]);
    }
    return remaining;
}
