/* How long a schedule should take, from its tasks' costs. */
#pragma once

#include "schedule/schedule.h"

/* When a task can run with unlimited workers, if the whole is to end as soon as the stated edges allow. */
typedef struct {
    uint64_t earliest_end, latest_start;
} Leeway;

static inline uint64_t cost_of(const WeftTask *task) {
    return !task || task->tiles == 0 ? 0 : task->cost ? task->cost : task->tiles;
}

uint64_t total_task_cost(const WeftTaskGraph *graph);

/* Fills `leeways`, by task, and returns the critical path without reuse edges. */
uint64_t find_leeways(const Ordered *ordered, Leeway *leeways);

/* False if memory ran out. */
bool steps_critical_path(const WeftTaskGraph *graph, const Steps *steps, uint64_t *length);
