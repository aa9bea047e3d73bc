/* Packing, reuse edges, the verifier that checks them, and what they cost in time. */
#include "graphs.h"

#include "schedule/schedule.h"
#include "support/test.h"

TEST_ROWS(random_graphs_pass_the_verifier, 3) {
    for (int seed = 0; seed < 30; seed++) {
        RandomShape shape = {10 + 10 * seed, 2 + seed * seed % 50, 9, .priorities = row == 1,
                             .lanes = row == 2};
        WeftTaskGraph *graph = graph_random(seed, shape);
        WeftSchedule *tight = schedule_verified(graph, (WeftScheduleOptions){0});
        WeftSchedule *roomy = schedule_verified(graph, (WeftScheduleOptions){.spare_arena = true});
        const WeftScheduleSummary *a = weft_schedule_summary(tight), *b = weft_schedule_summary(roomy);
        ck_assert_uint_le(b->arena_bytes, a->arena_bytes + a->arena_bytes / 10);
        ck_assert(a->critical_path_without_reuse <= b->critical_path && b->critical_path <= a->critical_path);
        weft_schedule_free(tight);
        weft_schedule_free(roomy);
        schedule_free_with(schedule_verified(graph, (WeftScheduleOptions){WEFT_EFFORT_EXACT, 300000}), graph);
    }
}

TEST_ROWS(networks_pack_quickly_and_closely, 4) {
    WeftTaskGraph *graph = graph_network(row / 2 ? 5000 : 300, row % 2);
    WeftSchedule *schedule = schedule_verified(graph, (WeftScheduleOptions){0});
    const WeftScheduleSummary *summary = weft_schedule_summary(schedule);
    ck_assert_uint_le(summary->arena_bytes, summary->peak_bytes + summary->peak_bytes / (row % 2 ? 100 : 5));
    schedule_free_with(schedule, graph);
}

enum { JIGSAW_STEPS = 40, JIGSAW_BYTES = 1000 };

typedef struct {
    WeftTaskGraph *graph;
    uint64_t seed;
    WeftBufferId reads[JIGSAW_STEPS][64], writes[JIGSAW_STEPS][64];
    WeftTask tasks[JIGSAW_STEPS];
} Jigsaw;

/* Cuts a rectangle of steps and bytes into buffers, which therefore fit it exactly. */
static void cut_jigsaw(Jigsaw *jigsaw, int first, int last, int bytes, int depth) {
    if (depth > 0 && depth % 2 && last > first) {
        int middle = first + test_random_below(&jigsaw->seed, last - first);
        cut_jigsaw(jigsaw, first, middle, bytes, depth - 1);
        cut_jigsaw(jigsaw, middle + 1, last, bytes, depth - 1);
    } else if (depth > 0 && bytes > 1) {
        int lower = 1 + test_random_below(&jigsaw->seed, bytes - 1);
        cut_jigsaw(jigsaw, first, last, lower, depth - 1);
        cut_jigsaw(jigsaw, first, last, bytes - lower, depth - 1);
    } else {
        WeftBufferId buffer = graph_buffer(jigsaw->graph, NULL, bytes);
        jigsaw->writes[first][jigsaw->tasks[first].n_writes++] = buffer;
        if (last > first)
            jigsaw->reads[last][jigsaw->tasks[last].n_reads++] = buffer;
    }
}

TEST_ROWS(the_search_puts_a_jigsaw_together, 8) {
    Jigsaw jigsaw = {graph_empty(1), row};
    cut_jigsaw(&jigsaw, 0, JIGSAW_STEPS - 1, JIGSAW_BYTES, 6);
    for (int t = 0; t < JIGSAW_STEPS; t++) {
        jigsaw.tasks[t].reads = jigsaw.reads[t];
        jigsaw.tasks[t].writes = jigsaw.writes[t];
        if (weft_task_graph_add_task(jigsaw.graph, &jigsaw.tasks[t]) > 0)
            weft_task_graph_add_after(jigsaw.graph, t, t - 1);
    }
    WeftSchedule *schedule = schedule_verified(jigsaw.graph, (WeftScheduleOptions){WEFT_EFFORT_EXACT});
    ck_assert_uint_eq(weft_schedule_summary(schedule)->arena_bytes, JIGSAW_BYTES);
    schedule_free_with(schedule, jigsaw.graph);
}

/* Two branches of two 100 ns tasks, each with a 64-byte temporary, beside a large buffer that is kept. */
static WeftTaskGraph *two_branches(void) {
    WeftTaskGraph *graph = graph_empty(64);
    weft_task_graph_add_buffer(graph, &(WeftBuffer){"weights", 6400, .keep = true});
    for (int branch = 0; branch < 2; branch++) {
        WeftBufferId temporary = graph_buffer(graph, branch ? "right" : "left", 50);
        weft_task_graph_add_task(graph, &(WeftTask){"make", WRITES(temporary), .tiles = 1, .cost = 100});
        weft_task_graph_add_task(graph, &(WeftTask){"use", READS(temporary), .tiles = 1, .cost = 100});
    }
    return graph;
}

static double speedup_of(const WeftSchedule *schedule, unsigned workers) {
    double speedup;
    MUST(weft_schedule_predict_speedup(schedule, workers, &speedup, &test_error));
    return speedup;
}

TEST_ROWS(spare_arena_buys_back_parallelism, 2) {
    WeftTaskGraph *graph = two_branches();
    WeftSchedule *schedule = schedule_verified(graph, (WeftScheduleOptions){.spare_arena = row});
    const WeftScheduleSummary *summary = weft_schedule_summary(schedule);
    ck_assert_uint_eq(summary->peak_bytes, 6400 + 64);
    ck_assert_uint_eq(summary->arena_bytes, 6400 + (row ? 128 : 64));
    ck_assert_uint_eq(summary->n_reuse_edges, row ? 0 : 1);
    ck_assert_uint_eq(summary->total_cost, 400);
    ck_assert_uint_eq(summary->critical_path_without_reuse, 200);
    ck_assert_uint_eq(summary->critical_path, row ? 200 : 400);
    ck_assert_double_eq(speedup_of(schedule, 8), row ? 2 : 1);
    WeftMakespan makespan;
    MUST(weft_schedule_makespan(schedule, 8, &makespan, &test_error));
    ck_assert_uint_eq(makespan.predicted, row ? 200 : 400);
    ck_assert_uint_eq(makespan.lower_bound, 200);
    schedule_free_with(schedule, graph);
}

/* Phases of tasks, whose least time on three workers is plain to see. */
static const struct {
    WeftTask tasks[5];
    uint64_t least;
} timed_phases[] = {
    {{{.tiles = 4, .cost = 400}}, 200},
    {{{.tiles = 1, .cost = 50, .phase = 1},
      {.tiles = 3, .cost = 300, .phase = 2},
      {.tiles = 3, .cost = 300, .phase = 2}},
     250},
    {{{.tiles = 3, .cost = 300, .phase = 1},
      {.tiles = 3, .cost = 300, .phase = 1},
      {.tiles = 1, .cost = 50, .phase = 2}},
     250},
    {{{.tiles = 3, .cost = 90, .lane = WEFT_LANE_IO},
      {.tiles = 1, .cost = 10, .lane = WEFT_LANE_IO},
      {.tiles = 1, .cost = 70}},
     100},
};

TEST_EACH(the_makespan_bound_meets_known_optima, timed_phases) {
    WeftTaskGraph *graph = graph_empty(64);
    for (const WeftTask *task = timed_phases[row].tasks; task->tiles; task++)
        weft_task_graph_add_task(graph, task);
    WeftSchedule *schedule = schedule_verified(graph, (WeftScheduleOptions){0});
    WeftMakespan makespan;
    MUST(weft_schedule_makespan(schedule, 3, &makespan, &test_error));
    ck_assert_uint_eq(makespan.lower_bound, timed_phases[row].least);
    schedule_free_with(schedule, graph);
}

TEST_ROWS(no_simulated_run_beats_the_makespan_bound, 20) {
    WeftTaskGraph *graph = graph_random(row, (RandomShape){40, 15, 4});
    WeftSchedule *schedule = schedule_verified(graph, (WeftScheduleOptions){.spare_arena = row % 2});
    for (unsigned workers = 1; workers < 20; workers += 3) {
        WeftMakespan makespan;
        MUST(weft_schedule_makespan(schedule, workers, &makespan, &test_error));
        ck_assert_uint_le(makespan.lower_bound, makespan.predicted);
        ck_assert_uint_ge(makespan.lower_bound, weft_schedule_summary(schedule)->critical_path_without_reuse);
    }
    schedule_free_with(schedule, graph);
}

/* A copy in which every task has that cost. */
static WeftTaskGraph *with_costs(const WeftSchedule *schedule, uint64_t cost) {
    const WeftTaskGraph *from = weft_schedule_graph(schedule);
    WeftTaskGraph *graph = graph_empty(1);
    for (WeftBufferId id = 0; weft_task_graph_buffer(from, id); id++)
        weft_task_graph_add_buffer(graph, weft_task_graph_buffer(from, id));
    for (WeftTaskId id = 0; weft_task_graph_task(from, id); id++) {
        WeftTask task = *weft_task_graph_task(from, id);
        task.tiles = 1;
        task.cost = cost;
        weft_task_graph_add_task(graph, &task);
    }
    return graph;
}

static size_t peak_with(const WeftSchedule *like, uint64_t cost, WeftEffort effort) {
    WeftTaskGraph *graph = with_costs(like, cost);
    WeftSchedule *schedule = schedule_verified(graph, (WeftScheduleOptions){effort, .work = 2000000});
    size_t peak = weft_schedule_summary(schedule)->peak_bytes;
    schedule_free_with(schedule, graph);
    return peak;
}

TEST(only_costly_graphs_are_searched_unasked) {
    int improved = 0;
    for (int seed = 0; seed < 10; seed++) {
        WeftTaskGraph *graph = graph_random(seed, (RandomShape){40, 15, 4});
        WeftSchedule *like = schedule_verified(graph, (WeftScheduleOptions){0});
        size_t quick = peak_with(like, 1000, WEFT_EFFORT_QUICK),
               exact = peak_with(like, 1000, WEFT_EFFORT_EXACT);
        ck_assert_uint_eq(peak_with(like, 1000, WEFT_EFFORT_AUTO), quick);
        ck_assert_uint_eq(peak_with(like, 1000000000, WEFT_EFFORT_AUTO), exact);
        improved += exact < quick;
        schedule_free_with(like, graph);
    }
    ck_assert_int_gt(improved, 0);
}

/* Three chains of a 64-byte temporary after another. Keeping them apart takes far more than a tenth. */
TEST_ROWS(parts_never_wait_for_each_other, 2) {
    WeftTaskGraph *graph = graph_empty(64);
    for (uint32_t i = 0; i < 6; i++) {
        WeftBufferId temporary =
            weft_task_graph_add_buffer(graph, &(WeftBuffer){NULL, 64, .part = i % 3 * 10});
        weft_task_graph_add_task(graph, &(WeftTask){"make", WRITES(temporary), .tiles = 1, .cost = 100});
        weft_task_graph_add_task(graph, &(WeftTask){"use", READS(temporary), .tiles = 1, .cost = 100});
    }
    WeftSchedule *schedule = schedule_verified(graph, (WeftScheduleOptions){.spare_arena = row});
    ck_assert_uint_eq(weft_schedule_summary(schedule)->arena_bytes, row ? 3 * 64 : 64);
    ck_assert_uint_eq(weft_schedule_summary(schedule)->critical_path, row ? 400 : 1200);
    schedule_free_with(schedule, graph);
}

TEST(tiles_count_towards_the_speedup) {
    WeftTaskGraph *graph = graph_chain(3, (WeftTask){.tiles = 6, .cost = 60000});
    WeftSchedule *schedule = schedule_verified(graph, (WeftScheduleOptions){0});
    ck_assert_uint_eq(weft_schedule_summary(schedule)->critical_path, 30000);
    ck_assert_double_eq(speedup_of(schedule, 2), 2);
    ck_assert_double_eq(speedup_of(schedule, 4), 3); /* two rounds of tiles */
    ck_assert_double_eq(speedup_of(schedule, 64), 6);
    schedule_free_with(schedule, graph);
}

TEST(many_readers_and_many_heirs_do_not_multiply) {
    WeftTaskGraph *graph = graph_empty(1);
    WeftBufferId shared = graph_buffer(graph, NULL, 500);
    for (int t = 0; t < 500; t++)
        weft_task_graph_add_task(graph, &(WeftTask){READS(shared)});
    for (int t = 0; t < 500; t++) {
        WeftBufferId heir = weft_task_graph_add_buffer(graph, &(WeftBuffer){.bytes = 1, .keep = true});
        weft_task_graph_add_task(graph, &(WeftTask){WRITES(heir)});
    }
    WeftSchedule *schedule = schedule_verified(graph, (WeftScheduleOptions){0});
    ck_assert_uint_eq(weft_schedule_summary(schedule)->arena_bytes, 500);
    ck_assert_uint_eq(weft_schedule_summary(schedule)->n_reuse_edges, 500);
    schedule_free_with(schedule, graph);
}

static const char *const damages[] = {"'left' and 'right' share bytes",
                                      "'use' may start before 'make'",
                                      "'left' is misaligned",
                                      "outside the arena",
                                      "departs from the order",
                                      "leads back",
                                      "never run"};

TEST_EACH(the_verifier_sees_damage, damages) {
    WeftTaskGraph *graph = two_branches();
    WeftSchedule *schedule = schedule_verified(graph, (WeftScheduleOptions){0});
    Steps *steps = &schedule->steps;
    steps->succs[1].count -= row == 0;
    steps->succs[0].count -= row == 1;
    ((size_t *)schedule->summary.offsets)[1] -= row == 2;
    schedule->summary.arena_bytes -= row == 3;
    steps->steps[0].task += row == 4;
    steps->succs[0].items[0] -= row == 5;
    steps->steps[3].task = row == 6 ? NO_ID : 3;
    MUST_FAIL(weft_schedule_verify(schedule, &test_error), WEFT_CHECK_FAILED, damages[row]);
    schedule_free_with(schedule, graph);
}
