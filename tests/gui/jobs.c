/* Real jobs, started and steered through a document. */
#include "gui/fixture.h"
#include "model/kinship.h"
#include "model/rows.h"

#include <math.h>
#include <signal.h>

static void assert_status(const WeftDocument *document, const char *words) {
    g_autofree char *status = weft_document_status(document);
    ASSERT_CONTAINS(status, words);
}

TEST(a_run_leaves_a_profile_that_adds_up) {
    g_autoptr(WeftDocument) document = open_chain(3);
    run_to_end(document);
    ASSERT_CONTAINS(document->log->str, "median");
    g_autoptr(GListStore) rows = rows_of_plan(document->plan, document->profile);
    double shares = 0;
    for (guint i = 0; i < g_list_model_get_n_items(G_LIST_MODEL(rows)); i++) {
        g_autoptr(WeftRow) each = g_list_model_get_item(G_LIST_MODEL(rows), i);
        shares += each->share;
    }
    ck_assert_double_eq_tol(shares, 1, 1e-9);
    ck_assert_double_lt(weft_document_moment(document), 0);
}

TEST(a_breakpoint_pauses_once_and_shows_the_tensor) {
    write_chain(2);
    write_samples();
    g_autoptr(WeftDocument) document = open_document("chain.onnx");
    recipe_set(&document->recipe, SETTING_INPUT, "x=x.npy");
    weft_document_toggle_breakpoint(document, "block0/product");
    weft_document_start(document, false);
    AWAIT(document->state == JOB_PAUSED && !document->contents.is_awaited);
    assert_status(document, "Paused after block0/product");
    ck_assert_double_eq(document->contents.summary.values[0], (1 + 9 + 17 + 25 + 33 + 41 + 49 + 57) / 64.0);

    int steps = document->pause.steps_done;
    weft_document_command(document, WEFT_COMMAND_STEP);
    AWAIT(document->pause.steps_done > steps);
    assert_status(document, "Paused after block0/relu");
    weft_document_command(document, WEFT_COMMAND_CONTINUE);
    AWAIT(!document->feed && !document->pending);
    ck_assert_int_eq(document->state, JOB_DONE);
}

static WeftDocument *open_loop(void) {
    write_model("loop.onnx",
                "input x f32[4]; weight trips i64[] = 5; s = Abs(x) name=\"before\";"
                "r = Loop(trips, , s) name=\"repeat\" body={ input i i64[]; input go bool[]; input v f32[4];"
                " n = Exp(v) name=\"grow\"; m = Sub(n, n) name=\"cancel\"; u = Add(m, n); output go u };"
                "y = Neg(r) name=\"after\"; output y");
    WeftDocument *document = open_document("loop.onnx");
    recipe_set(&document->recipe, SETTING_SECONDS, "0");
    return document;
}

TEST(a_run_of_several_plans_is_shown_whole) {
    g_autoptr(WeftDocument) document = open_loop();
    ck_assert(document->plan->is_partial);
    run_to_end(document);
    const char *const names[] = {"before", "grow", "after"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        ck_assert_double_gt(document->profile->node_ns[weft_graph_find_node(document->plan, names[i])], 0);
    weft_document_show_stage(document, "planned");
    ck_assert(!document->graph->is_partial && weft_graph_find_node(document->graph, "after") >= 0);
}

TEST(it_stops_at_a_nan_in_a_body) {
    g_autoptr(WeftDocument) document = open_loop();
    weft_document_stop_on_nan(document, true);
    weft_document_start(document, false);
    AWAIT(document->state == JOB_PAUSED && !document->contents.is_awaited);
    assert_status(document, "First NaN in cancel");
    ck_assert(document->selection.in_graph[weft_graph_find_node(document->graph, "cancel")]);
    ck_assert_uint_gt(document->contents.summary.nans, 0);
    weft_document_close(document);
}

TEST(a_pause_between_runs_shows_the_last_one) {
    g_autoptr(WeftDocument) document = open_chain(1);
    recipe_set(&document->recipe, SETTING_SECONDS, "200");
    weft_document_start(document, false);
    AWAIT(document->run && document->run->is_finished);
    weft_document_command(document, WEFT_COMMAND_PAUSE);
    AWAIT(document->state == JOB_PAUSED);
    ck_assert_uint_gt(document->run->n_spans, 0);
    weft_document_close(document);
}

TEST(it_stops_at_the_first_nan) {
    write_model("nan.onnx", "input x f32[4]; n = Neg(x); r = Sqrt(n) name=\"root\"; y = Relu(r); output y");
    g_autoptr(WeftDocument) document = open_document("nan.onnx");
    weft_document_stop_on_nan(document, true);
    weft_document_start(document, false);
    AWAIT(document->state == JOB_PAUSED && !document->contents.is_awaited);
    assert_status(document, "First NaN in root");
    ck_assert_uint_eq(document->contents.summary.nans, 4);
    ck_assert_double_nan(document->contents.summary.mean);
    weft_document_command(document, WEFT_COMMAND_STOP);
    AWAIT(!document->feed && !document->pending);
    ck_assert_int_eq(document->state, JOB_STOPPED);
    ck_assert_ptr_null(document->problem);
}

TEST_ROWS(stopping_or_closing_keeps_the_weights, 2) {
    g_autoptr(WeftDocument) document = open_chain(1);
    set_up_training(document, "1000000000", "0");
    recipe_set(&document->recipe, SETTING_SAVE, "out.onnx");
    weft_document_start(document, false);
    AWAIT(document->run && document->run->is_finished);
    for (int presses = 0; presses < 2 * row; presses++)
        weft_document_command(document, WEFT_COMMAND_STOP);
    weft_document_close(document);
    succeeds("while ! test -s out.onnx.checkpoint; do sleep 0.02; done");
}

TEST(training_brings_a_backward_pass_and_a_falling_loss) {
    g_autoptr(WeftDocument) document = open_chain(1);
    set_up_training(document, "20", "0.001");
    run_to_end(document);
    assert_status(document, "step 20 of 20");
    ck_assert_double_eq(history_last_loss(&document->history, false)->learning_rate, 0.001);
    ck_assert_str_eq(document->graph->stage, "differentiated");
    const GArray *losses = document->history.losses[0];
    double first = 0;
    for (int column = 0; column < 8; column++)
        first += pow(log((232 + 8 * column) / 64.0), 2) / 8;
    ck_assert_double_eq_tol(g_array_index(losses, WeftLossEvent, 0).most, first, 1e-4);
    ck_assert_double_lt(g_array_index(losses, WeftLossEvent, losses->len - 1).least, first - 0.01);
}

/* Batch normalisation has collectives long before there is a backward pass. */
TEST(replicas_are_shown_with_the_collectives_of_their_gradients) {
    write_model("norm.onnx", "opset 17; input x f32[n,8]; weight s f32[8]; weight b f32[8]; weight m f32[8];"
                             "weight v f32[8]; y = BatchNormalization(x, s, b, m, v); output y");
    g_autoptr(WeftDocument) document = open_document("norm.onnx");
    write_samples();
    recipe_copy(&document->recipe, &(Recipe){true,
                                             {[SETTING_INPUT] = "x=x.npy",
                                              [SETTING_LOSS] = "mse",
                                              [SETTING_TARGET] = "y.npy",
                                              [SETTING_STEPS] = "1",
                                              [SETTING_REPLICAS] = "2"}});
    run_to_end(document);
    ck_assert_int_gt(count_role(document->graph, WEFT_ROLE_BACKWARD), 0);
    ck_assert_int_eq(count_role(document->graph, WEFT_ROLE_COLLECTIVE),
                     4); /* two statistics, two gradients */
}

static const struct {
    SettingId setting;
    const char *value, *words;
} failures[] = {
    {SETTING_INPUT, "x=absent.npy", "absent.npy"},
    {SETTING_FLAGS, "--no-such-flag", "no-such-flag"},
    {SETTING_DIM, "'", "Free dimensions"},
};

TEST_EACH(a_failure_is_told_and_the_graph_stays, failures) {
    g_autoptr(WeftDocument) document = open_chain(1);
    recipe_set(&document->recipe, failures[row].setting, failures[row].value);
    weft_document_start(document, false);
    AWAIT(!document->feed && !document->pending);
    ck_assert_int_eq(document->state, JOB_FAILED);
    ASSERT_CONTAINS(document->problem, failures[row].words);
    ck_assert_int_eq(document->graph->n_nodes, 4);
}

TEST(a_job_that_dies_leaves_what_it_sent) {
    g_autoptr(WeftDocument) document = open_chain(1);
    g_autofree char *children = NULL, *list = g_strdup_printf("/proc/self/task/%d/children", getpid());
    recipe_set(&document->recipe, SETTING_SECONDS, "200");
    weft_document_start(document, false);
    AWAIT(document->run);
    ck_assert(g_file_get_contents(list, &children, NULL, NULL) && atoi(children) > 0);
    kill(atoi(children), SIGKILL);
    AWAIT(!document->feed && !document->pending);
    ASSERT_CONTAINS(document->problem, "signal 9");
    ck_assert_uint_gt(document->history.runs->len, 0);
}

TEST(a_recording_opens_with_its_runs_and_watched_tensors) {
    write_chain(1);
    succeeds(
        "weft bench chain.onnx --seconds 0 --record all.weft --watch y && head -c -20 all.weft > cut.weft");
    g_autoptr(WeftDocument) document = open_document("all.weft"), cut = open_document("cut.weft");
    ASSERT_CONTAINS(document->command, "weft bench chain.onnx");
    for (guint i = 0; i < document->history.runs->len; i++)
        weft_document_turn_run(document, -1);
    weft_document_turn_run(document, 1);
    ck_assert_uint_eq(document->run->event.index, 1);
    weft_document_select_named(document, "y");
    ck_assert_uint_eq(document->contents.summary.elements, 8);
    ASSERT_CONTAINS(cut->problem, "breaks off");
    ck_assert_ptr_nonnull(cut->run);
}
