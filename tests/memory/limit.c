#include "memory/training.h"

#include "runtime/plan.h"
#include <stdio.h>
#include <stdlib.h>

static const int percents[] = {0, 10, 20, 35, 50, 60, 70}; /* of the arena, to be saved */

TEST_EACH(training_fits_and_gives_the_same_bits, percents) {
    Outcome plain, fitted;
    MUST(train_briefly(deep_model, training_options(), &plain));
    size_t limit = plain.report.needed_bytes - plain.arena_bytes * (size_t)percents[row] / 100;
    MUST(train_briefly(deep_model, limited(training_options(), limit), &fitted));
    assert_same_training(&fitted, &plain);
    ck_assert_uint_le(fitted.report.needed_bytes, limit);
    if (percents[row] == 0)
        ck_assert_double_eq(fitted.report.extra_time, 0);
}

TEST(a_refusal_names_a_limit_that_works) {
    Outcome plain, fitted;
    MUST(train_briefly(table_model, training_options(), &plain));
    ck_assert_int_eq(train_briefly(table_model, limited(training_options(), 1000), &fitted),
                     WEFT_CHECK_FAILED);
    size_t least = named_limit();
    ck_assert_uint_lt(least, plain.report.needed_bytes * 2 / 3);
    MUST(train_briefly(table_model, limited(training_options(), least), &fitted));
    assert_same_training(&fitted, &plain);
}

TEST(a_trained_table_need_not_fit) {
    Outcome plain, fitted;
    size_t table_bytes = sizeof(float[20000][128]);
    MUST(train_briefly(table_model, training_options(), &plain));
    ck_assert_int_eq(train_briefly(table_model, limited(training_options(), 1000), &fitted),
                     WEFT_CHECK_FAILED);
    MUST(train_briefly(table_model, limited(training_options(), named_limit()), &fitted));
    assert_same_training(&fitted, &plain);
    /* The weights and Adam's two moments go out and come back, and the lookup reads just its six rows. */
    ck_assert_uint_eq(fitted.report.moved_bytes, 6 * table_bytes + sizeof(float[6][128]));
}

TEST(a_table_that_is_looked_up_often_has_no_whole_gradient) {
    const char *model =
        "input ids i64[6]; weight w1 f32[20000,128]; weight far i64[2,3] = 1 4095 4096 9000 -2 19000;"
        "weight one i32[] = 1; a = Gather(w1, ids); b = Gather(w1, far); c = Gather(w1, one);"
        "weight flat i64[2] = 6 128; r = Reshape(b, flat); y = Sum(a, r, c); square = Mul(y, y);"
        "loss = ReduceMean(square) keepdims=0; output loss";
    Outcome plain, merged;
    WeftOptions *options = training_options();
    weft_options_set_optimize(options, false);
    MUST(train_briefly(model, options, &plain));
    MUST(train_briefly(model, training_options(), &merged));
    ck_assert_double_eq_tol(merged.losses[N_STEPS - 1], plain.losses[N_STEPS - 1], 1e-5);
    ck_assert_uint_lt(merged.arena_bytes, sizeof(float[20000][128]) / 10);
}

/* The replicas share the reduced gradients. */
TEST(replicas_fit_and_give_the_same_bits) {
    Outcome outcomes[2];
    size_t limit = 0;
    for (int round = 0; round < 3; round++) {
        WeftOptions *options = training_options();
        weft_options_set_replicas(options, 2);
        WeftStatus status =
            train_briefly(deep_model, round ? limited(options, limit) : options, &outcomes[round > 0]);
        ck_assert_int_eq(status, round == 1 ? WEFT_CHECK_FAILED : WEFT_OK);
        limit = round == 1 ? named_limit() : 1000;
    }
    assert_same_training(&outcomes[1], &outcomes[0]);
}

static WeftModel *wide_model(void) {
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    for (int i = 0; i < 24; i++)
        fprintf(stream, "weight w%d f32[512,512]; m%d = MatMul(h%d, w%d); h%d = Tanh(m%d);", i, i, i, i,
                i + 1, i);
    fclose(stream);
    WeftModel *model = text_model("input h0 f32[2,512]; %s output h24", text);
    free(text);
    return model;
}

TEST(inference_streams_weights_that_do_not_fit) {
    enum { LIMIT = 14 << 20 };
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_threads(options, 2);
    TestRun plain, fitted;
    MUST(test_run(&plain, wide_model(), options, NULL));
    MUST(test_run(&fitted, wide_model(), limited(options, LIMIT), NULL));
    assert_close("streamed", test_output(&fitted, 0), test_output(&plain, 0), 0);
    WeftMemoryReport report = weft_request_memory_report(fitted.request);
    ck_assert_uint_le(report.needed_bytes, LIMIT);
    ck_assert_uint_ge(report.streamed_weight_bytes, 10 << 20);
    test_run_free(&plain);
    test_run_free(&fitted);
    weft_options_free(options);
}

/* Each shape's plan takes memory too. */
TEST_ROWS(other_plans_stay_only_if_there_is_room, 2) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    const char *model = "input x f32[n,64]; weight w f32[64,64]; m = MatMul(x, w); y = Tanh(m); output y";
    const char *const large[] = {"f32[9,64]", NULL};
    TestRun run;
    MUST(test_run(&run, text_model("%s", model), limited(options, 1 << 30), large));
    size_t needed = weft_request_memory_report(run.request).needed_bytes;
    test_run_free(&run);
    MUST(test_run(&run, text_model("%s", model), limited(options, row ? 1 << 30 : needed), large));
    for (int i = 1; i <= 3; i++) {
        WeftTensor x = text_tensor(i % 2 ? "f32[8,64]" : large[0]);
        MUST(weft_request_set_input(run.request, "x", &x, &test_error));
        MUST(weft_request_run(run.request, &test_error));
    }
    ck_assert_uint_eq(plans_made(run.program), row ? 2 : 4);
    test_run_free(&run);
    weft_options_free(options);
}

TEST(a_limit_that_cannot_be_planned_for_is_refused) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    TestRun run;
    MUST_FAIL(test_run(&run, text_model("input x f32[4]; y = NonZero(x); output y"),
                       limited(options, 1 << 30), NULL),
              WEFT_UNSUPPORTED, "depend on data");
    test_run_free(&run);
    weft_options_free(options);
}
