#include "graphs.h"

#include "pool/pool.h"
#include "support/test.h"
#include <dirent.h>
#include <fenv.h>
#include <float.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    WeftTaskGraph *graph;
    WeftSchedule *schedule;
    WeftPool *pool;
    WeftJob *job;
} Rig;

static Rig rig_on(WeftPool *pool, WeftTaskGraph *graph) {
    Rig rig = {graph, .pool = pool};
    MUST(weft_schedule_new(graph, NULL, &rig.schedule, &test_error));
    MUST(weft_job_new(pool, &rig.job, &test_error));
    return rig;
}

static Rig rig_new(unsigned threads, WeftTaskGraph *graph) {
    WeftPool *pool;
    MUST(weft_pool_new(threads, &pool, &test_error));
    ck_assert_uint_eq(weft_pool_threads(pool), threads);
    return rig_on(pool, graph);
}

static void rig_leave(Rig *rig) {
    weft_job_free(rig->job);
    schedule_free_with(rig->schedule, rig->graph);
}

static void rig_free(Rig *rig) {
    rig_leave(rig);
    weft_pool_free(rig->pool);
}

static WeftStatus rig_run(Rig *rig, WeftTileFunction *tile, void *context) {
    return weft_job_run(rig->job, &(WeftRun){rig->schedule, tile, context}, &test_error);
}

static void await_count(atomic_int *count, int least) {
    while (atomic_load(count) < least)
        usleep(50);
}

static WeftStatus count_tile(void *count, WeftTaskId task, uint32_t tile, void *scratch, unsigned worker) {
    atomic_fetch_add((atomic_int *)count, 1);
    return WEFT_OK;
}

/* ---- Real data through the arena ---- */

typedef struct {
    const WeftTaskGraph *graph;
    const size_t *offsets;
    uint8_t *arena;
    unsigned threads;
    size_t scratch_bytes;
    atomic_int tiles_run, tiles_observed;
} Flow;

static uint8_t byte_of(WeftBufferId buffer, size_t i) {
    return (uint8_t)(buffer * 37 + i * 11 + 1);
}

/* Each tile checks all that its task reads, and writes its own bytes of each result. */
static WeftStatus flow_tile(void *context, WeftTaskId id, uint32_t tile, void *scratch, unsigned worker) {
    Flow *flow = context;
    const WeftTask *task = weft_task_graph_task(flow->graph, id);
    bool right = task->lane ? worker == flow->threads + task->lane - 1 : worker < flow->threads;
    right &= (uintptr_t)scratch % 64 == 0 && tile < task->tiles;
    memset(scratch, 1, flow->scratch_bytes);
    for (const WeftBufferId *b = task->reads; b < task->reads + task->n_reads; b++) {
        const WeftBuffer *buffer = weft_task_graph_buffer(flow->graph, *b);
        bool written = true;
        for (WeftTaskId t = 0; t < id; t++) {
            const WeftTask *other = weft_task_graph_task(flow->graph, t);
            written &= other->tiles || (other->writes[0] != *b && other->writes[other->n_writes - 1] != *b);
        }
        for (size_t i = 0; written && i < buffer->bytes; i++)
            right &= flow->arena[flow->offsets[*b] + i] == byte_of(*b, i);
    }
    for (const WeftBufferId *b = task->writes; b < task->writes + task->n_writes; b++)
        for (size_t i = tile; i < weft_task_graph_buffer(flow->graph, *b)->bytes; i += task->tiles)
            flow->arena[flow->offsets[*b] + i] = byte_of(*b, i);
    atomic_fetch_add_explicit(&flow->tiles_run, 1, memory_order_relaxed);
    return right ? WEFT_OK : WEFT_CHECK_FAILED;
}

static void flow_span(void *context, const WeftSpan *span) {
    if (span->start_ns && span->start_ns <= span->end_ns)
        atomic_fetch_add_explicit(&((Flow *)context)->tiles_observed, span->n_tiles, memory_order_relaxed);
}

/* Fills the buffers that no task writes, and returns the number of tiles. */
static int start_flow(Flow *flow, const WeftScheduleSummary *summary) {
    bool *written = calloc(summary->n_buffers, sizeof *written);
    int tiles = 0;
    for (WeftTaskId t = 0; t < summary->n_tasks; t++) {
        const WeftTask *task = weft_task_graph_task(flow->graph, t);
        written[task->writes[0]] = written[task->writes[task->n_writes - 1]] = true;
        tiles += task->tiles;
    }
    for (WeftBufferId b = 0; b < summary->n_buffers; b++)
        for (size_t i = 0; !written[b] && i < weft_task_graph_buffer(flow->graph, b)->bytes; i++)
            flow->arena[flow->offsets[b] + i] = byte_of(b, i);
    free(written);
    return tiles;
}

static void *flow_random_graphs(void *pool) {
    static atomic_int seeds;
    WeftJob *job;
    MUST(weft_job_new(pool, &job, &test_error));
    for (int round = 0; round < 40; round++) {
        RandomShape shape = {5 + 3 * round, 4 + round, 40, .priorities = round % 3 == 0, .lanes = round % 2};
        Rig rig = rig_on(pool, graph_random(atomic_fetch_add(&seeds, 1), shape));
        const WeftScheduleSummary *summary = weft_schedule_summary(rig.schedule);
        Flow flow = {rig.graph, summary->offsets, calloc(summary->arena_bytes, 1), weft_pool_threads(pool),
                     round * 100};
        int tiles = start_flow(&flow, summary);
        WeftRun run = {rig.schedule, flow_tile, &flow, flow.scratch_bytes, .observer = flow_span, &flow};
        MUST(weft_job_run(job, &run, &test_error));
        ck_assert_int_eq(flow.tiles_run, tiles);
        ck_assert_int_eq(flow.tiles_observed, tiles);
        free(flow.arena);
        rig_leave(&rig);
    }
    weft_job_free(job);
    return NULL;
}

static const struct {
    unsigned threads, callers;
} crowds[] = {{1, 1}, {2, 1}, {7, 1}, {70, 1}, {1, 4}, {3, 8}};

TEST_EACH(data_survives_reuse_and_stealing, crowds) {
    WeftPool *pool;
    pthread_t callers[8];
    MUST(weft_pool_new(crowds[row].threads, &pool, &test_error));
    for (unsigned i = 0; i < crowds[row].callers; i++)
        ck_assert_int_eq(pthread_create(&callers[i], NULL, flow_random_graphs, pool), 0);
    for (unsigned i = 0; i < crowds[row].callers; i++)
        pthread_join(callers[i], NULL);
    weft_pool_free(pool);
}

TEST(a_large_graph_runs_every_tile) {
    Rig rig = rig_new(3, graph_random(1, (RandomShape){20000, 3000}));
    atomic_int count = 0;
    for (int run = 0; run < 3; run++)
        MUST(rig_run(&rig, count_tile, &count));
    ck_assert_int_eq(count, 60000);
    rig_free(&rig);
}

/* ---- Who runs what ---- */

typedef struct {
    atomic_int arrived;
    int party; /* tiles wait until this many are running */
    unsigned workers[64];
} Meeting;

/* Hangs unless the tiles run at the same time. */
static WeftStatus meet(void *context, WeftTaskId task, uint32_t tile, void *scratch, unsigned worker) {
    Meeting *meeting = context;
    meeting->workers[task + tile] = worker;
    int place = atomic_fetch_add(&meeting->arrived, 1) + 1;
    await_count(&meeting->arrived, ROUND_UP(place, meeting->party));
    return WEFT_OK;
}

TEST(independent_branches_overlap) {
    Rig rig = rig_new(3, graph_of((WeftTask[]){{.tiles = 1}, {.tiles = 1}, {.tiles = 1}}, 3));
    for (int run = 0; run < 20; run++) {
        MUST(rig_run(&rig, meet, &(Meeting){.party = 3}));
        usleep(run % 2 * 2000); /* the workers are sometimes asleep */
    }
    rig_free(&rig);
}

TEST(lanes_block_without_holding_up_the_worker) {
    WeftTask tasks[] = {
        {.tiles = 1}, {.tiles = 1, .lane = WEFT_LANE_COMMUNICATION}, {.tiles = 1, .lane = WEFT_LANE_IO}};
    Rig rig = rig_new(1, graph_of(tasks, 3));
    Meeting meeting = {.party = 3};
    MUST(rig_run(&rig, meet, &meeting));
    ck_assert_mem_eq(meeting.workers, ((unsigned[]){0, 1, 2}), 3 * sizeof(unsigned));
    rig_free(&rig);
}

TEST(tasks_keep_to_their_group_while_it_is_free) {
    WeftTaskGraph *graph = graph_empty(1);
    for (int t = 0; t < 64; t++) {
        weft_task_graph_add_task(graph, &(WeftTask){.tiles = 1, .group = 1 + t / 4 % 2});
        if (t > 0)
            weft_task_graph_add_after(graph, t, t - 1);
    }
    Rig rig = rig_new(4, graph);
    Meeting meeting = {.party = 1};
    MUST(rig_run(&rig, meet, &meeting));
    for (int t = 0; t < 64; t++)
        ck_assert_uint_eq(meeting.workers[t] / 2, t / 4 % 2);
    rig_free(&rig);
}

TEST(others_help_a_group_that_is_busy) {
    WeftTask tasks[] = {{.tiles = 1, .group = 2}, {.tiles = 1, .group = 2}};
    Rig rig = rig_new(2, graph_of(tasks, 2));
    for (int run = 0; run < 20; run++)
        MUST(rig_run(&rig, meet, &(Meeting){.party = 2}));
    rig_free(&rig);
}

TEST(tiny_tasks_stay_on_the_caller) {
    Rig rig = rig_new(4, graph_chain(60, (WeftTask){.tiles = 4, .cost = 100}));
    Meeting meeting = {.party = 1};
    MUST(rig_run(&rig, meet, &meeting));
    ck_assert_mem_eq(meeting.workers, (unsigned[64]){0}, sizeof meeting.workers);
    rig_free(&rig);
}

typedef struct {
    atomic_int begun, done;
    WeftSpan spans[2][8];
    int n_spans[2];
} Theft;

/* Once both have begun, the caller is stuck in its first tile until the other has done all the rest. */
static WeftStatus stall_caller(void *context, WeftTaskId task, uint32_t tile, void *scratch,
                               unsigned worker) {
    Theft *theft = context;
    atomic_fetch_add(&theft->begun, 1);
    await_count(&theft->begun, 2);
    if (worker == 0)
        await_count(&theft->done, 15);
    atomic_fetch_add(&theft->done, 1);
    return WEFT_OK;
}

static void record_span(void *context, const WeftSpan *span) {
    Theft *theft = context;
    theft->spans[span->worker][theft->n_spans[span->worker]++] = *span;
}

TEST(thieves_take_the_far_half) {
    Rig rig = rig_new(2, graph_chain(1, (WeftTask){.tiles = 16}));
    Theft theft = {0};
    MUST(weft_job_run(rig.job,
                      &(WeftRun){rig.schedule, stall_caller, &theft, .observer = record_span, &theft},
                      &test_error));
    static const uint32_t first_tiles[] = {8, 4, 2, 1};
    ck_assert_int_eq(theft.n_spans[1], 4);
    for (int i = 0; i < 4; i++) {
        ck_assert_uint_eq(theft.spans[1][i].first_tile, first_tiles[i]);
        ck_assert_uint_eq(theft.spans[1][i].n_tiles, first_tiles[i]);
        ck_assert_int_eq(theft.spans[1][i].stolen, i > 0);
    }
    rig_free(&rig);
}

typedef struct {
    WeftTaskId tasks[200];
    atomic_int count;
    const WeftTaskGraph *graph;
    bool every_lane;
} Log;

static WeftStatus log_task(void *context, WeftTaskId task, uint32_t tile, void *scratch, unsigned worker) {
    Log *log = context;
    if (log->every_lane || weft_task_graph_task(log->graph, task)->lane == WEFT_LANE_COMMUNICATION)
        log->tasks[atomic_fetch_add(&log->count, 1)] = task;
    return log->every_lane && worker != 0 ? WEFT_CHECK_FAILED : WEFT_OK;
}

TEST_ROWS(communication_and_runs_in_order_follow_the_schedule, 2) {
    Rig rig = rig_new(4, graph_random(5, (RandomShape){200, 100, .lanes = true}));
    Log log = {.graph = rig.graph, .every_lane = row};
    MUST(weft_job_run(rig.job, &(WeftRun){rig.schedule, log_task, &log, .in_order = row}, &test_error));
    const WeftTaskId *order = weft_schedule_summary(rig.schedule)->order, *logged = log.tasks;
    for (int i = 0; i < 200; i++)
        if (row || weft_task_graph_task(rig.graph, order[i])->lane == WEFT_LANE_COMMUNICATION)
            ck_assert_uint_eq(*logged++, order[i]);
    ck_assert_int_eq(logged - log.tasks, log.count);
    ck_assert_int_gt(log.count, 10);
    rig_free(&rig);
}

/* ---- Stopping ---- */

static WeftStatus fail_third(void *count, WeftTaskId task, uint32_t tile, void *scratch, unsigned worker) {
    count_tile(count, task, tile, scratch, worker);
    return task == 2 ? WEFT_IO : WEFT_OK;
}

TEST_ROWS(a_failure_stops_the_run_and_spares_the_next, 3) {
    Rig rig = rig_new(1 + row, graph_chain(10, (WeftTask){"load", .tiles = 50}));
    atomic_int count = 0;
    MUST_FAIL(rig_run(&rig, fail_third, &count), WEFT_IO, "task 'load' failed");
    ck_assert_int_le(atomic_exchange(&count, 0), 100 + 1 + row);
    MUST(rig_run(&rig, count_tile, &count));
    ck_assert_int_eq(count, 500);
    rig_free(&rig);
}

static WeftJob *job_to_cancel;

static void cancel_on_signal(int number) {
    weft_job_cancel(job_to_cancel); /* NOLINT(bugprone-signal-handler): it is made for this */
}

static WeftStatus wait_for_stop(void *count, WeftTaskId task, uint32_t tile, void *scratch, unsigned worker) {
    count_tile(count, task, tile, scratch, worker);
    while (!weft_tile_should_stop())
        usleep(50);
    return WEFT_OK;
}

static void *signal_once_begun(void *count) {
    await_count(count, 1);
    raise(SIGUSR1);
    return NULL;
}

TEST_ROWS(a_signal_handler_cancels_any_lane, 3) {
    Rig rig = rig_new(3, graph_chain(100, (WeftTask){.tiles = 100, .lane = row}));
    job_to_cancel = rig.job;
    signal(SIGUSR1, cancel_on_signal);
    atomic_int count = 0;
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, signal_once_begun, &count), 0);
    MUST_FAIL(rig_run(&rig, wait_for_stop, &count), WEFT_CANCELLED, "cancelled");
    pthread_join(thread, NULL);
    ck_assert_int_le(count, 3);
    ck_assert(!weft_tile_should_stop());
    rig_free(&rig);
}

TEST(an_early_cancel_stops_one_run) {
    Rig rig = rig_new(2, graph_chain(3, (WeftTask){.tiles = 2}));
    atomic_int count = 0;
    weft_job_cancel(rig.job);
    MUST_FAIL(rig_run(&rig, count_tile, &count), WEFT_CANCELLED, "cancelled");
    MUST(rig_run(&rig, count_tile, &count));
    ck_assert_int_eq(count, 6);
    rig_free(&rig);
}

/* ---- Nesting ---- */

typedef struct {
    Rig *rig;
    int depth;
    atomic_int *leaves;
    int cancel_at; /* this many leaves */
} Nest;

static WeftStatus nest(void *context, WeftTaskId task, uint32_t tile, void *scratch, unsigned worker) {
    Nest inner = *(Nest *)context;
    if (inner.depth-- > 0)
        return weft_pool_for(inner.rig->pool, 5, 0, nest, &inner, NULL);
    if (atomic_fetch_add(inner.leaves, 1) + 1 == inner.cancel_at)
        weft_job_cancel(inner.rig->job);
    while (inner.cancel_at && !weft_tile_should_stop())
        usleep(50);
    return WEFT_OK;
}

TEST_ROWS(jobs_nest_and_stop_together, 3) {
    Rig rig = rig_new(1 + row, graph_chain(2, (WeftTask){.tiles = 3}));
    atomic_int leaves = 0;
    MUST(rig_run(&rig, nest, &(Nest){&rig, 3, &leaves}));
    ck_assert_int_eq(atomic_exchange(&leaves, 0), 2 * 3 * 5 * 5 * 5);
    MUST_FAIL(rig_run(&rig, nest, &(Nest){&rig, 3, &leaves, 1}), WEFT_CANCELLED, "cancelled");
    ck_assert_int_le(leaves, 1 + row);
    rig_free(&rig);
}

static WeftStatus descend(void *context, WeftTaskId task, uint32_t tile, void *scratch, unsigned worker) {
    Nest *at = context;
    return --at->depth ? weft_pool_for(at->rig->pool, 1, 0, descend, at, NULL) : WEFT_OK;
}

TEST(more_jobs_than_the_pool_has_seats_still_run) {
    Rig rig = rig_new(2, graph_chain(1, (WeftTask){.tiles = 1}));
    Nest at = {&rig, 300};
    MUST(rig_run(&rig, descend, &at));
    ck_assert_int_eq(at.depth, 0);
    rig_free(&rig);
}

/* ---- What the threads are like ---- */

static WeftStatus check_thread(void *meeting, WeftTaskId task, uint32_t tile, void *scratch,
                               unsigned worker) {
    volatile float least = FLT_MIN, denormal = least / 2, one = 1, sum = one + least;
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    meet(meeting, task, tile, scratch, worker);
    return denormal > 0 && sum == 1 && sigismember(&blocked, SIGINT) == (worker != 0) ? WEFT_OK
                                                                                      : WEFT_CHECK_FAILED;
}

TEST(threads_share_a_float_mode_and_block_signals) {
    fesetround(FE_UPWARD);
    WeftTask tasks[] = {{.tiles = 1}, {.tiles = 1}, {.tiles = 1, .lane = WEFT_LANE_IO}};
    Rig rig = rig_new(2, graph_of(tasks, 3));
    MUST(rig_run(&rig, check_thread, &(Meeting){.party = 3}));
    volatile float least = FLT_MIN, one = 1;
    ck_assert(least / 2 > 0 && one + least > 1);
    fesetround(FE_TONEAREST);
    rig_free(&rig);
}

static int count_sleeping_workers(void) {
    int count = 0;
    DIR *threads = opendir("/proc/self/task");
    for (struct dirent *entry; (entry = readdir(threads));) {
        char path[300], line[100] = "";
        snprintf(path, sizeof path, "/proc/self/task/%s/stat", entry->d_name);
        FILE *file = fopen(path, "r");
        if (!file)
            continue;
        count += fgets(line, sizeof line, file) && strstr(line, "(weft-worker) S");
        fclose(file);
    }
    closedir(threads);
    return count;
}

TEST(idle_workers_sleep) {
    Rig rig = rig_new(4, graph_chain(1, (WeftTask){.tiles = 4}));
    MUST(rig_run(&rig, meet, &(Meeting){.party = 4}));
    for (int tries = 0; tries < 10000 && count_sleeping_workers() < 3; tries++)
        usleep(1000);
    for (int look = 0; look < 20; look++, usleep(500))
        ck_assert_int_eq(count_sleeping_workers(), 3);
    rig_free(&rig);
}

/* ---- Many cores ---- */

static int count_sitting(const WeftPool *pool) {
    int count = 0;
    for (unsigned t = 0; t < pool->n_teams; t++)
        count += __builtin_popcount(bench_sitting(&pool->teams[t].bench));
    return count;
}

/* Every visit to a job rings the worker's bell, and so shows that it was awake. */
static int count_visitors(const WeftPool *pool, uint32_t rings[]) {
    int count = 0;
    for (unsigned i = 1; i < pool->n_threads; i++) {
        count += bell_rings(&pool->workers[i].left) != rings[i];
        rings[i] = bell_rings(&pool->workers[i].left);
    }
    return count;
}

static const int parties[] = {1, 2, 5, 11, 64};

TEST_EACH(only_as_many_workers_wake_as_there_are_tiles, parties) {
    Rig rig = rig_new(64, graph_chain(1, (WeftTask){.tiles = parties[row]}));
    while (count_sitting(rig.pool) < 63 || count_sleeping_workers() < 63)
        usleep(1000);
    uint32_t rings[64] = {0};
    count_visitors(rig.pool, rings);
    MUST(rig_run(&rig, meet, &(Meeting){.party = parties[row]}));
    ck_assert_int_eq(count_visitors(rig.pool, rings), parties[row] - 1);
    rig_free(&rig);
}

/* One worker's share is stuck behind its first tile, and only other teams are left to take it. */
static WeftStatus stall_first_team(void *context, WeftTaskId task, uint32_t tile, void *scratch,
                                   unsigned worker) {
    Theft *theft = context;
    if (worker < BENCH_PLACES) {
        atomic_fetch_add(&theft->begun, 1);
        while (theft->begun + theft->done < 640)
            usleep(200);
    } else {
        atomic_fetch_add(&theft->done, 1);
    }
    return WEFT_OK;
}

TEST(other_teams_take_over_from_a_slow_one) {
    Rig rig = rig_new(64, graph_chain(1, (WeftTask){.tiles = 640}));
    Theft theft = {0};
    MUST(rig_run(&rig, stall_first_team, &theft));
    ck_assert_int_le(theft.begun, BENCH_PLACES);
    ck_assert_int_eq(theft.begun + theft.done, 640);
    rig_free(&rig);
}
