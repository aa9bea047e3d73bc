/* Graphs and arguments that cannot be scheduled. */
#include "graphs.h"

#include "base/common.h"
#include "support/test.h"
#include <math.h>

static void must_refuse(WeftTaskGraph *graph, WeftStatus status, const char *words) {
    WeftSchedule *schedule;
    MUST_FAIL(weft_schedule_new(graph, NULL, &schedule, &test_error), status, words);
    ck_assert_ptr_null(schedule);
    weft_task_graph_free(graph);
}

/* The buffers are x, y and z. */
static const struct {
    WeftTask tasks[4];
    WeftStatus status;
    const char *words;
} bad_graphs[] = {
    {{{"tail", READS(0)}, {"a", READS(2), WRITES(0)}, {"b", READS(0), WRITES(1)}, {"c", READS(1), WRITES(2)}},
     WEFT_INVALID,
     "next: 'a' -> 'b' -> 'c' -> 'a'"},
    {{{NULL, READS(0), WRITES(0)}}, WEFT_INVALID, "cycle, each needed by the next: #0 -> #0"},
    {{{"early", READS(0), .phase = 1}, {"late", WRITES(0), .phase = 2}},
     WEFT_INVALID,
     "'late' -> 'early' -> (a later phase) -> 'late'"},
    {{{"a", WRITES(1)}, {"b", WRITES(1)}, {"c", READS(7)}},
     WEFT_INVALID,
     "buffer 'y' has two writers, 'a' and 'b'"},
    {{{"a", WRITES(3)}}, WEFT_INVALID, "task 'a' uses buffer #3, which does not exist"},
    {{{"a", .lane = 7}}, WEFT_INVALID, "unknown lane"},
    {{{"a", .tiles = UINT32_MAX}, {"b", .tiles = 1}},
     WEFT_UNSUPPORTED,
     "with task 'b', the graph has too many tiles"},
    {{{"a", .cost = UINT64_MAX}}, WEFT_UNSUPPORTED, "costs too much"},
};

TEST_EACH(bad_graphs_are_refused_by_name, bad_graphs) {
    WeftTaskGraph *graph = graph_empty(1);
    graph_buffer(graph, "x", 1);
    graph_buffer(graph, "y", 1);
    graph_buffer(graph, "z", 1);
    for (int t = 0; t < 4; t++)
        weft_task_graph_add_task(graph, &bad_graphs[row].tasks[t]);
    weft_task_graph_add_after(graph, 3, 2);
    must_refuse(graph, bad_graphs[row].status, bad_graphs[row].words);
}

TEST(a_long_cycle_is_cut_short) {
    WeftTaskGraph *graph = graph_chain(5000, (WeftTask){"link"});
    weft_task_graph_add_after(graph, 0, 4999);
    must_refuse(graph, WEFT_INVALID, "'link' -> 4850 more -> 'link'");
}

TEST(an_edge_needs_both_its_tasks) {
    WeftTaskGraph *graph = graph_chain(2, (WeftTask){0});
    weft_task_graph_add_after(graph, 1, 2);
    must_refuse(graph, WEFT_INVALID, "task #2, which does not exist");
}

TEST(sizes_cannot_overflow) {
    WeftTaskGraph *graph = graph_empty(64);
    graph_buffer(graph, "vast", SIZE_MAX);
    must_refuse(graph, WEFT_UNSUPPORTED, "with buffer 'vast' of 18446744073709551615 bytes");
}

TEST(bad_arguments_are_refused) {
    WeftTaskGraph *graph;
    WeftSchedule *schedule;
    WeftPool *pool;
    MUST_FAIL(weft_task_graph_new(48, &graph, &test_error), WEFT_INVALID, "power of two");
    MUST_FAIL(weft_pool_new(1000000, &pool, &test_error), WEFT_INVALID, "at most 4096 threads");
    MUST(weft_pool_new(0, &pool, &test_error));
    MUST_FAIL(weft_pool_for(pool, 1, SIZE_MAX, NULL, NULL, &test_error), WEFT_NO_MEMORY, "memory");
    weft_pool_free(pool);
    graph = graph_empty(1);
    MUST_FAIL(weft_schedule_new(graph, &(WeftScheduleOptions){.time_limit = NAN}, &schedule, &test_error),
              WEFT_INVALID, "time limit");
    schedule = schedule_verified(graph, (WeftScheduleOptions){WEFT_EFFORT_EXACT});
    MUST_FAIL(weft_schedule_predict_speedup(schedule, 0, &(double){0}, &test_error), WEFT_INVALID,
              "one worker");
    schedule_free_with(schedule, graph);
}
