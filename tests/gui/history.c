/* Runs and losses, from made-up events. */
#include "gui/fixture.h"

static void add_run(History *history, const WeftGraph *plan, uint64_t index, uint64_t length_ns) {
    WeftRunEvent run = {index, .threads = 1, .start_ns = 5000, .end_ns = 5000 + length_ns};
    WeftSpan span = {.n_tiles = 1, .start_ns = run.start_ns, .end_ns = run.end_ns};
    history_add(history, &(WeftEvent){WEFT_EVENT_RUN_BEGIN, .graph = plan, run});
    history_add(history, &(WeftEvent){WEFT_EVENT_SPANS, .spans = &span, .n_spans = 1});
    history_add(history, &(WeftEvent){WEFT_EVENT_RUN_END, .run = run});
}

TEST(means_and_the_typical_run_leave_out_the_first) {
    g_autoptr(WeftDocument) document = open_chain(1);
    const uint64_t lengths[] = {90000, 100, 500, 300};
    for (uint64_t i = 0; i < G_N_ELEMENTS(lengths); i++)
        add_run(&document->history, document->plan, i, lengths[i]);
    Run *typical = history_typical(&document->history);
    ck_assert_uint_eq(typical->length_ns, 300);
    Profile *profile = profile_new(&document->history, typical);
    ck_assert_double_eq_tol(profile->node_ns[document->plan->tasks[0].node], 300, 1e-9);
    profile_free(profile);
}

TEST(time_stands_still_in_a_pause) {
    g_autoptr(WeftDocument) document = open_chain(1);
    History *history = &document->history;
    WeftSpan span = {.n_tiles = 1, .start_ns = 9100, .end_ns = 9300};
    history_add(
        history,
        &(WeftEvent){WEFT_EVENT_RUN_BEGIN, .graph = document->plan, {.threads = 1, .start_ns = 1000}});
    history_add(history, &(WeftEvent){WEFT_EVENT_PAUSED, 1050});
    history_add(history, &(WeftEvent){WEFT_EVENT_RESUMED, 9050});
    history_add(history, &(WeftEvent){WEFT_EVENT_SPANS, .spans = &span, .n_spans = 1});
    const Run *run = history_latest(history);
    ck_assert_uint_eq(run->length_ns, 300);
    ck_assert_double_eq(run_progress(run, 0, 99), 0);
    ck_assert_double_eq_tol(run_progress(run, 0, 200), 0.5, 0.01);
    ck_assert_double_eq(run_progress(run, 0, 300), 1);
}

TEST(the_time_left_follows_the_pace_without_pauses) {
    g_autoptr(WeftDocument) document = open_chain(1);
    History *history = &document->history;
    add_run(history, document->plan, 0, 100);
    history_add(history, &(WeftEvent){WEFT_EVENT_LOSS, 1000, .loss = {10, 1, .total_steps = 100}});
    ck_assert_double_lt(history_ns_left(history), 0);
    history_add(history, &(WeftEvent){WEFT_EVENT_PAUSED, 1050});
    history_add(history, &(WeftEvent){WEFT_EVENT_RESUMED, 9050});
    history_add(history, &(WeftEvent){WEFT_EVENT_LOSS, 9100, .loss = {20, 10, .total_steps = 100}});
    ck_assert_double_eq(history_ns_left(history), 800);
}

TEST(only_recordings_of_training_are_compared) {
    g_autoptr(WeftDocument) document = open_chain(1);
    write_samples();
    succeeds(
        "weft train chain.onnx -i x=x.npy --loss mse --target y.npy --steps 3 --record t.weft && weft run chain.onnx -i x.npy --record r.weft");
    const char *refused[] = {"r.weft", "chain.onnx", "absent", "."};
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        weft_document_set_problem(document, NULL, NULL);
        weft_document_add_rival(document, refused[i]);
        AWAIT(!document->pending);
        ck_assert(document->problem && !document->rivals->len);
    }
    for (int i = 0; i <= MOST_RIVALS; i++)
        weft_document_add_rival(document, "t.weft");
    AWAIT(!document->pending);
    ck_assert_uint_eq(document->rivals->len, MOST_RIVALS);
    ck_assert_uint_eq(history_last_loss(&((Rival *)document->rivals->pdata[0])->history, false)->step, 3);
}

TEST(a_long_job_takes_bounded_memory_and_keeps_its_whole_curve) {
    enum { STEPS = 100000 };
    g_autoptr(WeftDocument) document = open_chain(1);
    History *history = &document->history;
    for (uint64_t step = 1; step <= STEPS; step++) {
        double loss = (double)step;
        history_add(history, &(WeftEvent){WEFT_EVENT_LOSS, .loss = {step, 1, loss, loss, loss}});
        if (step % 200 == 0)
            add_run(history, document->plan, step, 10);
    }
    ck_assert_uint_eq(history->runs->len, HISTORY_RUNS);
    ck_assert_uint_le(history->losses[0]->len, HISTORY_LOSSES);
    uint64_t reached = 0;
    for (guint i = 0; i < history->losses[0]->len; i++) {
        const WeftLossEvent *point = &g_array_index(history->losses[0], WeftLossEvent, i);
        ck_assert_double_eq(point->least, reached + 1);
        ck_assert_double_eq_tol(point->mean, (point->least + point->most) / 2, 1e-6);
        ck_assert_double_eq(point->most, reached += point->n_steps);
    }
    ck_assert_uint_eq(reached, STEPS);
}
