/* The least time that each tile of a request's runs has taken. */
#pragma once

#include "runtime/request.h"

typedef struct {
    bool is_on;
    Arena arena;
    ARRAY(struct TimedPlan) plans; /* by their place in a run */
    size_t n_run;                  /* of them, in the last run */
} TileTimes;

/* Where this execution's times belong; NULL if they are not wanted. */
WeftStatus tile_times_for(const Execution *execution, uint64_t **least_ns, WeftError *error);
void tile_times_end(TileTimes *times);

void tile_times_free(TileTimes *times);
