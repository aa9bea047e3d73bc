/* Linked with the allocator wrapped, to count allocations and to make each one fail in turn. */
#include "graphs.h"

#include "support/test.h"
#include <stdatomic.h>
#include <stdlib.h>

static atomic_int n_allocations, failing_allocation;

static bool may_allocate(void) {
    return atomic_fetch_add(&n_allocations, 1) + 1 != atomic_load(&failing_allocation);
}

/* The linker's --wrap dictates these names. */
void *__real_malloc(size_t bytes), *__wrap_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t bytes),
    *__wrap_aligned_alloc(size_t alignment, size_t bytes);
void *__real_pages_alloc(size_t bytes), *__wrap_pages_alloc(size_t bytes);

void *__wrap_malloc(size_t bytes) {
    return may_allocate() ? __real_malloc(bytes) : NULL;
}

void *__wrap_calloc(size_t count, size_t size) {
    return may_allocate() ? __real_calloc(count, size) : NULL;
}

void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
    return may_allocate() ? __real_aligned_alloc(alignment, bytes) : NULL;
}

void *__wrap_pages_alloc(size_t bytes) {
    return may_allocate() ? __real_pages_alloc(bytes) : NULL;
}

static WeftStatus do_nothing(void *context, WeftTaskId task, uint32_t tile, void *scratch, unsigned worker) {
    return WEFT_OK;
}

TEST(a_warm_run_allocates_nothing) {
    WeftTaskGraph *large = graph_random(1, (RandomShape){300, 20, 9, .lanes = true}),
                  *small = graph_network(40, true);
    WeftSchedule *schedules[] = {schedule_verified(large, (WeftScheduleOptions){0}),
                                 schedule_verified(small, (WeftScheduleOptions){0})};
    WeftPool *pool;
    WeftJob *job;
    MUST(weft_pool_new(3, &pool, &test_error));
    MUST(weft_job_new(pool, &job, &test_error));
    MUST(weft_job_run(job, &(WeftRun){schedules[0], do_nothing, .scratch_bytes = 5000}, &test_error));
    int before = n_allocations, failures = 0; /* asserting would allocate */
    for (int run = 0; run < 20; run++)
        failures += weft_job_run(job, &(WeftRun){schedules[run % 2], do_nothing, .scratch_bytes = 250 * run},
                                 NULL) != WEFT_OK;
    ck_assert(n_allocations == before && failures == 0);
    weft_job_free(job);
    weft_pool_free(pool);
    schedule_free_with(schedules[0], large);
    schedule_free_with(schedules[1], small);
}

static WeftStatus plan_and_run(const WeftTaskGraph *graph, const WeftScheduleOptions *options) {
    WeftSchedule *schedule = NULL;
    WeftPool *pool = NULL;
    WeftJob *job = NULL;
    WeftStatus status = weft_schedule_new(graph, options, &schedule, NULL);
    status = status ? status : weft_schedule_verify(schedule, NULL);
    status = status ? status : weft_schedule_predict_speedup(schedule, 4, &(double){0}, NULL);
    status = status ? status : weft_pool_new(2, &pool, NULL);
    status = status ? status : weft_job_new(pool, &job, NULL);
    status = status ? status : weft_job_run(job, &(WeftRun){schedule, do_nothing, .scratch_bytes = 64}, NULL);
    weft_job_free(job);
    weft_pool_free(pool);
    weft_schedule_free(schedule);
    return status;
}

TEST_ROWS(any_allocation_may_fail, 2) {
    WeftScheduleOptions options = {WEFT_EFFORT_EXACT, 60000, .spare_arena = true};
    for (int failing = 2;; failing += 1 + failing / 100) { /* the first makes the graph itself */
        n_allocations = 0;
        failing_allocation = failing;
        WeftTaskGraph *graph = graph_random(2, (RandomShape){40, 15, 4, .priorities = row});
        WeftStatus status = plan_and_run(graph, &options);
        weft_task_graph_free(graph);
        failing_allocation = 0;
        bool failed = n_allocations >= failing;
        ck_assert_msg(status == (failed ? WEFT_NO_MEMORY : WEFT_OK), "allocation %d gave status %d", failing,
                      status);
        if (!failed)
            break;
    }
}
