#include "base/clock.h"
#include "runtime/request_state.h"
#include <stdlib.h>
#include <weft/plan.h>

struct TimedPlan {
    Plan *plan;
    uint64_t *least_ns;
    uint64_t start_ns, end_ns;
};

static void forget(struct TimedPlan *timed) {
    plan_release(timed->plan);
    free(timed->least_ns);
    *timed = (struct TimedPlan){0};
}

/* A run that takes another way than the one before starts its times afresh from there. */
WeftStatus tile_times_for(const Execution *execution, uint64_t **least_ns, WeftError *error) {
    TileTimes *times = &execution->request->tile_times;
    *least_ns = NULL;
    if (!times->is_on)
        return WEFT_OK;
    if (execution->is_first)
        times->n_run = 0;
    if (times->n_run == times->plans.count &&
        !ARRAY_PUSH(&times->arena, &times->plans, (struct TimedPlan){0}))
        return arena_error(&times->arena, error);
    struct TimedPlan *timed = &times->plans.items[times->n_run];
    if (timed->plan != execution->plan) {
        size_t bytes = (weft_schedule_tiles(execution->plan->schedule) + 1) * sizeof(uint64_t);
        forget(timed);
        if (!(timed->least_ns = malloc(bytes)))
            return error_no_memory(error, bytes);
        memset(timed->least_ns, 0xff, bytes);
        timed->plan = plan_retain((Plan *)execution->plan);
    }
    times->n_run++;
    *least_ns = timed->least_ns;
    timed->start_ns = clock_ns();
    return WEFT_OK;
}

void tile_times_end(TileTimes *times) {
    if (times->is_on)
        times->plans.items[times->n_run - 1].end_ns = clock_ns();
}

void tile_times_free(TileTimes *times) {
    EACH (timed, times->plans)
        forget(timed);
    arena_free(&times->arena);
}

void weft_request_time_tiles(WeftRequest *request) {
    request->tile_times.is_on = true;
}

bool weft_request_timed_plan(const WeftRequest *request, size_t index, WeftTimedPlan *plan) {
    if (index >= request->tile_times.n_run)
        return false;
    const struct TimedPlan *timed = &request->tile_times.plans.items[index];
    *plan = (WeftTimedPlan){timed->plan->schedule, timed->least_ns, timed->end_ns - timed->start_ns};
    return true;
}
