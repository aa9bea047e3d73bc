/* The caller's side of a run. */
#include "pool/job.h"

#include "base/pages.h"
#include "pool/float_mode.h"
#include <stdlib.h>

WeftStatus weft_job_new(WeftPool *pool, WeftJob **out, WeftError *error) {
    size_t bytes = sizeof(WeftJob) + pool->n_threads * sizeof(HeldRange) + count_teams(pool) * sizeof(Offers);
    WeftJob *job = *out = aligned_alloc(CACHE_LINE, bytes);
    if (!job)
        return error_no_memory(error, bytes);
    *job = (WeftJob){pool, .ranges = (HeldRange *)(job + 1)};
    job->offers = (Offers *)(job->ranges + pool->n_threads);
    return WEFT_OK;
}

void weft_job_free(WeftJob *job) {
    if (!job)
        return;
    scratch_free(job->scratch);
    pages_free(job->room, job->room_bytes);
    free(job);
}

void job_stop(WeftJob *job, WeftStatus status, WeftTaskId task) {
    uint64_t none = 0;
    if (atomic_compare_exchange_strong(&job->failure, &none, (uint64_t)task << 32 | status))
        bench_call(&job->callers_bench, CALLER);
}

void weft_job_cancel(WeftJob *job) {
    job_stop(job, WEFT_CANCELLED, NO_ID);
}

static WeftStatus reserve_scratch(WeftJob *job, size_t bytes, WeftError *error) {
    if (job->scratch && job->scratch->size >= bytes)
        return WEFT_OK;
    scratch_free(job->scratch);
    job->scratch = scratch_new(bytes);
    return job->scratch ? WEFT_OK : error_no_memory(error, bytes);
}

static WeftStatus reset_states(WeftJob *job, WeftError *error) {
    uint32_t n = job->steps->count;
    size_t state_bytes = ROUND_UP(n * sizeof(StepState), CACHE_LINE);
    size_t set_bytes = ROUND_UP(ready_set_room(n) * sizeof(uint64_t), CACHE_LINE);
    size_t team_bytes = set_bytes + ROUND_UP(n * sizeof(Portion), CACHE_LINE);
    size_t bytes = state_bytes + count_teams(job->pool) * team_bytes;
    if (job->room_bytes < bytes) {
        pages_free(job->room, job->room_bytes);
        job->room = pages_alloc(bytes);
        job->room_bytes = job->room ? bytes : 0;
        if (!job->room)
            return error_no_memory(error, bytes);
    }
    job->states = job->room;
    for (uint32_t s = 0; s < n; s++)
        atomic_init(&job->states[s].waiting, job->steps->steps[s].n_preds);
    for (unsigned t = 0; t < count_teams(job->pool); t++) { /* a portion is filled when it is offered */
        char *room = (char *)job->room + state_bytes + t * team_bytes;
        job->offers[t] = (Offers){ready_set_in((void *)room, n), (Portion *)(room + set_bytes)};
    }
    for (unsigned place = 0; place < job->pool->n_threads; place++)
        atomic_init(&job->ranges[place].tiles, 0);
    atomic_store(&job->sinks_left, job->steps->n_sinks);
    return WEFT_OK;
}

static bool is_over(const WeftJob *job) {
    return atomic_load(&job->sinks_left) == 0 || atomic_load(&job->failure);
}

static void work_with_pool(Hand *hand) {
    WeftJob *job = hand->job;
    unsigned seat = pool_seat(job->pool, job);
    if (seat == N_SEATS) { /* with so many callers, the workers have enough to do */
        work_in_order(hand);
        return;
    }
    release_first_steps(hand);
    for (work_on_job(hand); !is_over(job); work_on_job(hand)) {
        bench_sit(&job->callers_bench, CALLER);
        if (sees_work(hand) || is_over(job))
            bench_stand(&job->callers_bench, CALLER);
        else
            bench_wait(&job->callers_bench, CALLER, true);
    }
    pool_unseat(job->pool, seat);
}

static WeftStatus take_outcome(WeftJob *job, WeftError *error) {
    if (!atomic_load(&job->failure))
        return WEFT_OK;
    uint64_t failure = atomic_exchange(&job->failure, 0);
    WeftStatus status = (uint32_t)failure;
    if (status == WEFT_CANCELLED)
        return error_set(error, status, "the run was cancelled");
    return error_set(error, status, "task %s failed",
                     label_of_task(job->run.schedule->graph, failure >> 32).text);
}

WeftStatus weft_job_run(WeftJob *job, const WeftRun *run, WeftError *error) {
    const Hand *outer = current_hand();
    job->run = *run;
    job->steps = &run->schedule->steps;
    job->outer = outer ? outer->job : NULL;
    bool has_lanes = job->steps->lanes > 1u << WEFT_LANE_COMPUTE;
    bool on_lane = outer && outer->lane != WEFT_LANE_COMPUTE; /* which could not also serve this job */
    bool alone = run->in_order || job->steps->count == 0 || (has_lanes ? on_lane : job->pool->n_threads == 1);
    TRY(reserve_scratch(job, MAX(run->scratch_bytes, 1), error));
    if (!alone) {
        TRY(reset_states(job, error));
        TRY(pool_prepare(job->pool, job->steps->lanes | 1u << WEFT_LANE_COMPUTE, job->scratch->size, error));
    }
    Hand hand = {job, .worker = outer && outer->job->pool == job->pool ? outer->worker : 0,
                 .busy = &job->caller_busy, .scratch = job->scratch->bytes};
    FloatMode mode = float_mode_enter();
    if (alone)
        work_in_order(&hand);
    else
        work_with_pool(&hand);
    float_mode_leave(mode);
    return take_outcome(job, error);
}

WeftStatus weft_pool_for(WeftPool *pool, uint32_t tiles, size_t scratch_bytes, WeftTileFunction *tile,
                         void *context, WeftError *error) {
    WeftTask task = {"parallel loop"};
    WeftTaskGraph graph = {.tasks = {&task, 1}};
    WeftSchedule schedule = {
        .graph = &graph,
        .steps = {&(Step){.tiles = tiles, .task_tiles = tiles}, &(Ids){0}, .count = 1, .n_sinks = 1}};
    WeftJob *job;
    TRY(weft_job_new(pool, &job, error));
    WeftStatus status = weft_job_run(job, &(WeftRun){&schedule, tile, context, scratch_bytes}, error);
    weft_job_free(job);
    return status;
}
