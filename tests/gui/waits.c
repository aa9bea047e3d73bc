/* The critical path and idle workers, in a made-up run of a real plan. */
#include "model/waits.h"
#include "gui/fixture.h"

/* "slow" and "quick" run at once, and "join" follows on the worker of "quick". */
static Run *run_of_a_fork(WeftDocument **document) {
    static const struct {
        const char *node;
        unsigned worker;
        uint64_t start_ns, end_ns;
    } times[] = {{"slow", 0, 0, 800}, {"quick", 1, 0, 100}, {"join", 1, 850, 950}};
    write_model(
        "fork.onnx",
        "input x f32[8,8]; input z f32[8,8]; a = MatMul(x, z) name=\"slow\"; b = MatMul(z, x) name=\"quick\"\n"
        "y = MatMul(a, b) name=\"join\"; output y");
    const WeftGraph *plan = (*document = open_document("fork.onnx"))->plan;
    Run *run = run_new(plan, &(WeftRunEvent){.threads = 2});
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
        WeftTaskId task = 0;
        while (plan->tasks[task].node != weft_graph_find_node(plan, times[i].node))
            task++;
        run_add_spans(run,
                      &(WeftSpan){task, 0, 1, times[i].worker, false, times[i].start_ns, times[i].end_ns}, 1);
    }
    run_end_part(run, &(WeftRunEvent){.end_ns = 1000});
    return run;
}

TEST(the_critical_path_is_the_longest_chain) {
    g_autoptr(WeftDocument) document = NULL;
    g_autoptr(Run) run = run_of_a_fork(&document);
    uint64_t ns;
    g_autoptr(GArray) path = critical_path(run, &ns);
    ck_assert_uint_eq(path->len, 2);
    ck_assert_str_eq(run->plan->nodes[g_array_index(path, int, 1)].name, "slow");
    ck_assert_uint_eq(ns, 900);

    for (int task = 0; task < run->plan->n_tasks; task++) /* "join" now overlaps "slow" */
        if (run->tasks[task].start_ns == 850)
            run->tasks[task].start_ns = 300;
    g_array_unref(critical_path(run, &ns));
    ck_assert_uint_eq(ns, 950);
}

static const struct {
    unsigned worker;
    double ns;
    const char *words;
} gaps[] = {
    {1, 400, "Idle for 750 ns\nMeanwhile slow runs"},
    {1, 400, "Next here is join, which waits for slow"},
    {1, 820, "No task runs anywhere\nNext here is join, whose inputs are ready"},
    {0, 900, "Idle for 200 ns\nMeanwhile join runs"},
};

TEST_EACH(a_gap_is_explained, gaps) {
    g_autoptr(WeftDocument) document = NULL;
    g_autoptr(Run) run = run_of_a_fork(&document);
    g_autofree char *text = explain_idleness(run, gaps[row].worker, gaps[row].ns);
    ASSERT_CONTAINS(text, gaps[row].words);
    ck_assert_ptr_null(explain_idleness(run, 0, 400));
}

/* Rank 1 begins 200 ns before rank 0, and works until rank 0 takes over. */
TEST(ranks_share_one_timeline) {
    g_autoptr(WeftDocument) document = open_chain(1);
    WeftRunEvent first = {.threads = 2, .start_ns = 1200, .end_ns = 2000, .continues = true, .ranks = 2};
    WeftRunEvent second = {.threads = 1, .start_ns = 1000, .end_ns = 1600, .rank = 1, .ranks = 2};
    g_autoptr(Run) run = run_new(document->plan, &first);
    run_add_spans(run, (WeftSpan[]){{0, 0, 1, 0, false, 1600, 1900}, {0, 1, 1, 1, false, 1700, 2000}}, 2);
    run_end_part(run, &first);
    run_begin_part(run, document->plan, &second);
    run_add_spans(run, &(WeftSpan){0, 0, 1, 0, false, 1000, 1600}, 1);
    run_end_part(run, &second);
    ck_assert(run->length_ns == 1000 && run->n_workers == 3 && run_span_at(run, 0, 650) &&
              run_span_at(run, 4, 0));
    ck_assert_double_eq_tol(share_of_bubbles(run, &run->ranks[0]), 0.6, 1e-9);
    ck_assert_double_eq_tol(share_of_bubbles(run, &run->ranks[1]), 0.4, 1e-9);
    g_autofree char *text = explain_idleness(run, 0, 300);
    ASSERT_CONTAINS(text, "runs on rank 1");
}
