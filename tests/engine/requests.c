/* What the public API promises about programs and requests. */
#include "runtime/request.h"
#include "support/text_model.h"
#include <pthread.h>
#include <weft/plan.h>

#define LAYER "input x f32[batch,64]; weight w f32[64,64]; h = MatMul(x, w); y = Relu(h); output y"

static void start(TestRun *run, const char *model) {
    MUST(test_run(run, text_model("%s", model), NULL, NULL));
}

static void feed(const TestRun *run, const char *name, const char *text) {
    WeftTensor tensor = text_tensor(text);
    MUST(weft_request_set_input(run->request, name, &tensor, &test_error));
}

static const struct {
    const char *name, *tensor, *words;
} bad_inputs[] = {
    {"x", "f32[2,63]", "input 'x' has shape [2,63], but the model wants [batch,64]"},
    {"x", "f32[64]", "has shape [64]"},
    {"x", "i32[2,64]", "input 'x' is int32, but the model wants float32"},
    {"z", "f32[1]", "no input named 'z'"},
};

TEST_EACH(a_bad_input_is_named, bad_inputs) {
    TestRun run;
    start(&run, LAYER);
    WeftTensor tensor = text_tensor(bad_inputs[row].tensor);
    MUST_FAIL(weft_request_set_input(run.request, bad_inputs[row].name, &tensor, &test_error), WEFT_INVALID,
              bad_inputs[row].words);
    test_run_free(&run);
}

TEST(every_missing_input_is_named) {
    TestRun run;
    start(&run, "input a f32[1]; input b f32[1]; y = Add(a, b); output y");
    WeftRequest *fresh;
    MUST(weft_request_new(run.program, &fresh, &test_error));
    MUST_FAIL(weft_request_run(fresh, &test_error), WEFT_INVALID,
              "input 'a' was not given\ninput 'b' was not given");
    weft_request_free(fresh);
    test_run_free(&run);
}

TEST(output_shapes_are_known_before_a_run) {
    TestRun run;
    start(&run, LAYER);
    MUST(weft_request_set_input(run.request, "x", &(WeftTensor){WEFT_FLOAT32, {2, {17, 64}}}, &test_error));
    MUST(weft_request_plan(run.request, &test_error));
    ck_assert_str_eq(shape_text(&test_output(&run, 0)->shape).text, "[17,64]");
    MUST_FAIL(weft_request_run(run.request, &test_error), WEFT_INVALID, "input 'x' has no data");
    test_run_free(&run);
}

TEST(outputs_go_to_the_callers_buffer) {
    TestRun run;
    start(&run, "input x f32[n]; y = Neg(x); output y");
    float buffer[3] = {0, 0, 99};
    MUST(weft_request_set_output(run.request, "y", buffer, 2 * sizeof(float), &test_error));
    feed(&run, "x", "f32[2] = 1 2");
    MUST(weft_request_run(run.request, &test_error));
    ck_assert(buffer[0] == -1 && buffer[1] == -2 && buffer[2] == 99);
    feed(&run, "x", "f32[3]");
    MUST_FAIL(weft_request_run(run.request, &test_error), WEFT_INVALID,
              "needs 12 bytes, but its buffer has 8");
    test_run_free(&run);
}

TEST(an_output_can_be_fed_back) {
    TestRun run;
    start(&run, "input x f32[n]; m = Neg(x); y = Concat(m, x) axis=0; output y");
    feed(&run, "x", "f32[1] = 1");
    for (int i = 0; i < 3; i++) {
        MUST(weft_request_run(run.request, &test_error));
        MUST(weft_request_set_input(run.request, "x", test_output(&run, 0), &test_error));
    }
    WeftTensor want = text_tensor("f32[8] = -1 1 1 -1 1 -1 -1 1");
    assert_close("three rounds", test_output(&run, 0), &want, 0);
    test_run_free(&run);
}

TEST(anchors_survive_fusion_and_reuse) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_add_anchor(options, "h");
    const char *model =
        "input x f32[1,2]; weight w f32[2,2] = 1 -2 3 -4; h = MatMul(x, w); y = Relu(h); output y";
    TestRun run;
    MUST(test_run(&run, text_model("%s", model), options, (const char *[]){"f32[1,2] = 1 1", NULL}));
    WeftTensor want = text_tensor("f32[1,2] = 4 -6");
    assert_close("h", weft_request_output(run.request, "h"), &want, 0);
    test_run_free(&run);
    weft_options_add_anchor(options, "nowhere");
    MUST_FAIL(test_run(&run, text_model("%s", model), options, NULL), WEFT_INVALID,
              "no tensor named 'nowhere'");
    test_run_free(&run);
    weft_options_free(options);
}

TEST(a_cancel_ends_one_run) {
    TestRun run;
    start(&run, LAYER);
    weft_request_cancel(run.request);
    MUST_FAIL(weft_request_run(run.request, &test_error), WEFT_CANCELLED, "cancelled");
    MUST(weft_request_run(run.request, &test_error));
    test_run_free(&run);
}

static void *run_request(void *request) {
    return (void *)(intptr_t)weft_request_run(request, NULL);
}

TEST(another_thread_cancels_an_endless_loop) {
    TestRun run;
    WeftModel *model = text_model(
        "input go bool[]; input s0 f32[]; last = Loop(, go, s0) body={ input i; input on; input s; n = Neg(s); output on n }; output last");
    MUST(test_run(&run, model, NULL, (const char *[]){"bool[] = 0", NULL}));
    feed(&run, "go", "bool[] = 1");
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, run_request, run.request), 0);
    while (plans_made(run.program) < 3) /* until the body has run */
        sched_yield();
    weft_request_cancel(run.request);
    void *status;
    pthread_join(thread, &status);
    ck_assert_int_eq((intptr_t)status, WEFT_CANCELLED);
    test_run_free(&run);
}

static const void *weights_in_use(const WeftRequest *request) {
    EACH (region, request_first_plan(request)->tasks.regions)
        if ((*region)->kind == REGION_CONSTANT && (*region)->bytes >= sizeof(float[64][64]))
            return (*region)->address;
    return NULL;
}

typedef struct {
    WeftProgram *program;
    const void *weights;
    int first_batch, n_wrong;
} Client;

enum { SHAPES_PER_CLIENT = 25, N_CLIENTS = 8 };

static void *send_shapes(void *argument) {
    Client *client = argument;
    WeftRequest *request;
    float ones[SHAPES_PER_CLIENT * N_CLIENTS * 64];
    for (size_t i = 0; i < COUNT(ones); i++)
        ones[i] = 1;
    if (weft_request_new(client->program, &request, NULL) != WEFT_OK)
        return NULL;
    for (int batch = client->first_batch; batch < client->first_batch + SHAPES_PER_CLIENT; batch++) {
        bool ran = weft_request_set_input(request, "x", &(WeftTensor){WEFT_FLOAT32, {2, {batch, 64}}, ones},
                                          NULL) == WEFT_OK &&
                   weft_request_run(request, NULL) == WEFT_OK;
        const float *y = weft_request_output(request, "y")->data;
        client->n_wrong += !ran || y[batch * 64 - 1] != 32 || weights_in_use(request) != client->weights;
    }
    weft_request_free(request);
    return client;
}

TEST(threads_share_a_program_and_one_copy_of_its_weights) {
    TestRun run;
    start(&run, "input x f32[batch,64]; weight w f32[64,64] = 0.5; y = MatMul(x, w); output y");
    Client clients[N_CLIENTS];
    pthread_t threads[N_CLIENTS];
    for (int i = 0; i < N_CLIENTS; i++) {
        clients[i] = (Client){run.program, weights_in_use(run.request), 1 + i * SHAPES_PER_CLIENT};
        ck_assert_ptr_nonnull(clients[i].weights);
        ck_assert_int_eq(pthread_create(&threads[i], NULL, send_shapes, &clients[i]), 0);
    }
    for (int i = 0; i < N_CLIENTS; i++) {
        void *finished;
        pthread_join(threads[i], &finished);
        ck_assert(finished && clients[i].n_wrong == 0);
    }
    test_run_free(&run);
}

TEST(plans_are_kept_but_not_for_ever) {
    TestRun run;
    start(&run, "input x f32[n]; y = Neg(x); output y");
    float data[200] = {0};
    for (int round = 0; round < 2; round++) {
        for (int n = 100; n < 110; n++) {
            MUST(weft_request_set_input(run.request, "x", &(WeftTensor){WEFT_FLOAT32, {1, {n}}, data},
                                        &test_error));
            MUST(weft_request_run(run.request, &test_error));
        }
    }
    ck_assert_uint_eq(plans_made(run.program), 11);
    for (int n = 0; n <= 100; n++) {
        MUST(weft_request_set_input(run.request, "x", &(WeftTensor){WEFT_FLOAT32, {1, {n}}, data},
                                    &test_error));
        MUST(weft_request_run(run.request, &test_error));
    }
    ck_assert_uint_ge(plans_made(run.program), 111); /* 100 has been forgotten */
    test_run_free(&run);
}

/* Of the two branches, the second must go first: it swells to 80 columns and leaves 30, and the other swells
 * to 60 and leaves 50. One run is too short to pay for the proof. */
TEST(a_shape_that_keeps_coming_gets_the_exact_search) {
    TestRun run;
    start(&run,
          "input x f32[1024,4]; weight wa f32[4,60]; weight wb f32[60,50]; weight wc f32[4,80];"
          "weight wd f32[80,30]; a = MatMul(x, wa); b = MatMul(a, wb); c = MatMul(x, wc); d = MatMul(c, wd);"
          "y = Concat(b, d) axis=1; output y");
    ck_assert(!weft_schedule_summary(weft_request_schedule(run.request, NULL))->optimal);
    for (int i = 0; i < 80; i++)
        MUST(weft_request_run(run.request, &test_error));
    const WeftScheduleSummary *summary = weft_schedule_summary(weft_request_schedule(run.request, NULL));
    ck_assert(summary->optimal);
    ck_assert_uint_eq(summary->peak_bytes, sizeof(float[1024][60 + 50 + 30]));
    ck_assert_uint_eq(plans_made(run.program), 2);
    test_run_free(&run);
}

#define NETWORK                                                                                              \
    "input x f32[3,16,24,24]; weight k f32[32,16,3,3]; weight w f32[576,200]; weight g f32[200];"            \
    "weight rows i64[2] = -1 576; c = Conv(x, k) pads=[1,1,1,1]; r = Relu(c); f = Reshape(r, rows);"         \
    "m = MatMul(f, w); n = LayerNormalization(m, g); s = Softmax(n); t = ReduceSum(m); output s t"

TEST(bits_do_not_depend_on_the_number_of_threads) {
    static const unsigned threads[] = {1, 2, 7};
    TestRun runs[COUNT(threads)];
    for (size_t i = 0; i < COUNT(threads); i++) {
        WeftOptions *options;
        MUST(weft_options_new(&options, &test_error));
        weft_options_set_threads(options, threads[i]);
        MUST(test_run(&runs[i], text_model(NETWORK), options, NULL));
        weft_options_free(options);
        for (size_t k = 0; k < 2; k++)
            ck_assert_mem_eq(test_output(&runs[i], k)->data, test_output(&runs[0], k)->data,
                             weft_tensor_bytes(test_output(&runs[0], k)));
    }
    for (size_t i = 0; i < COUNT(threads); i++)
        test_run_free(&runs[i]);
}
