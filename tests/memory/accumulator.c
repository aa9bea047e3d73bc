/* Two running sums of matrix products, which take turns over eight phases and two virtual graphs. */
#include "runtime/request.h"
#include "support/text_model.h"
#include <stdio.h>
#include <stdlib.h>

enum { PHASES = 8, SIZE = 40 };

/* The weight of phase n is n - 2 throughout. One sum is the first operand of its Adds, and the other the
 * second. */
static WeftModel *accumulating_model(void) {
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    for (int n = -2; n < PHASES; n++) {
        char place[64];
        snprintf(place, sizeof place, "__execution_phase=%d __ipu_number=%d", n < 0 ? n + 2 : n, (n + 2) % 2);
        if (n < 0) {
            fprintf(stream,
                    "sum%d = ai.graphcore:Init() shape=[%d,%d] data_type=11 tensor_type=0 init_type=1 %s\n",
                    n + 2, SIZE, SIZE, place);
            continue;
        }
        fprintf(stream, "weight w%d f32[%d,%d] = %d\n", n, SIZE, SIZE, n - 2);
        fprintf(stream, "product%d = MatMul(x, w%d) %s; part%d = Relu(product%d) %s\n", n, n, place, n, n,
                place);
        fprintf(stream, n % 2 ? "sum%d = Add(sum%d, part%d) %s\n" : "sum%d = Add(part%d, sum%d) %s\n", n + 2,
                n, n, place);
    }
    fclose(stream);
    WeftModel *model = text_model(
        "opset 9; input x f32[%d,%d]\n%s total = Add(sum8, sum9) __execution_phase=7 __ipu_number=1; output total",
        SIZE, SIZE, text);
    free(text);
    return model;
}

static WeftOptions *phased_options(void) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_phases(options, PHASES);
    weft_options_set_threads(options, 2);
    return options;
}

static void run_and_check(TestRun *run, WeftOptions *options) {
    MUST(test_run(run, accumulating_model(), options, (const char *[]){"f32[40,40] = 1", NULL}));
    WeftTensor want = text_tensor("f32[40,40] = 600"); /* 40 * (1 + 2 + 3 + 4 + 5) */
    assert_close("total", test_output(run, 0), &want, 0);
    weft_options_free(options);
}

typedef struct {
    char names[2][200]; /* linear, efficient */
} Layouts;

static void note_layout(void *context, const char *tensor, bool is_efficient) {
    char *names = ((Layouts *)context)->names[is_efficient];
    snprintf(names + strlen(names), 200 - strlen(names), "%s ", tensor);
}

TEST_ROWS(accumulators_are_efficient_by_their_pattern, 2) {
    WeftOptions *options = phased_options();
    if (row == 1)
        weft_options_set_pattern(options, "InitAccumulate", false);
    TestRun run;
    run_and_check(&run, options);
    Layouts layouts = {0};
    MUST(weft_request_visit_layouts(run.request, note_layout, &layouts, &test_error));
    ck_assert_str_eq(layouts.names[false], row == 0 ? "" : "sum0 sum1 ");
    ck_assert_str_eq(layouts.names[true],
                     row == 0 ? "w0 w1 w2 w3 w4 w5 w6 w7 x sum0 sum1 " : "w0 w1 w2 w3 w4 w5 w6 w7 x ");

    /* The report is the plan's: an efficient accumulator has the very bytes of its last sum. */
    const Plan *plan = request_first_plan(run.request);
    for (int i = 0; i < 2; i++) {
        const Slot *first = tasks_slot(&plan->tasks, graph_find(plan->graph, i ? "sum1" : "sum0"), 0);
        const Slot *later = tasks_slot(&plan->tasks, graph_find(plan->graph, i ? "sum7" : "sum8"), 0);
        ck_assert((slot_region(first) == slot_region(later)) == (row == 0));
    }
    test_run_free(&run);
}

TEST(tasks_get_their_phase_and_group) {
    TestRun run;
    run_and_check(&run, phased_options());
    const WeftSchedule *schedule = weft_request_schedule(run.request, NULL);
    const WeftScheduleSummary *summary = weft_schedule_summary(schedule);
    uint32_t phase = 1;
    for (size_t step = 0; step < summary->n_tasks; step++) {
        const WeftTask *task = weft_task_graph_task(weft_schedule_graph(schedule), summary->order[step]);
        ck_assert(task->phase == phase || task->phase == phase + 1);
        ck_assert_uint_eq(task->group, 2 - task->phase % 2);
        phase = task->phase;
    }
    ck_assert_uint_eq(phase, PHASES);
    test_run_free(&run);
}

TEST(a_phase_beyond_the_last_is_refused) {
    WeftOptions *options = phased_options();
    weft_options_set_phases(options, PHASES - 1);
    TestRun run;
    MUST_FAIL(test_run(&run, accumulating_model(), options, NULL), WEFT_INVALID,
              "is in phase 7, but there are only 7");
    test_run_free(&run);
    weft_options_free(options);
}

/* Holds each phase's work until the next phase's weights have arrived. If a load had to wait for the phase
 * before it, that would never happen, and the test would time out. */
typedef struct {
    Watcher watcher;
    atomic_int n_loaded, n_overlaps;
} Overlap;

static void hold_until_loaded(Watcher *self, const Execution *execution, const WeftSpan *span) {
    Overlap *overlap = (Overlap *)self;
    const Node *node = execution->plan->tasks.tasks.items[span->task].node;
    int phase = node ? node->placement.execution_phase : 0;
    if (node_is(node, "SpillLoad"))
        overlap->n_loaded |= 1 << phase;
    if (!node || node->placement.role == ROLE_TRANSFER || node_is(node, "Init") || phase == PHASES)
        return;
    while (!(overlap->n_loaded >> (phase + 1) & 1))
        sched_yield();
    overlap->n_overlaps |= 1 << phase;
}

TEST(weights_load_while_the_phase_before_computes) {
    WeftOptions *options = phased_options();
    weft_options_spill_classes(options, WEFT_WEIGHTS);
    TestRun run;
    run_and_check(&run, options);
    ck_assert_int_eq(count_planned(&run, "SpillLoad"), PHASES);
    Overlap overlap = {{.span = hold_until_loaded}};
    request_watch(run.request, &overlap.watcher);
    MUST(weft_request_run(run.request, &test_error));
    ck_assert_int_eq(overlap.n_overlaps, (1 << PHASES) - 2);
    test_run_free(&run);
}
