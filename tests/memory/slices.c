/* Operators in slices give what they give whole, and their large operands need not fit. */
#include "memory/training.h"

#include <math.h>
#include <stdio.h>

#define MEAN_SQUARE "square = Mul(y, y); loss = ReduceMean(square) keepdims=0; output loss"

/* Unlike Adam's, its steps show the size of a gradient. */
static WeftOptions *descending(double rate) {
    WeftOptions *options = training_options();
    weft_options_set_optimizer(options, &(WeftOptimizer){WEFT_SGD});
    weft_options_set_hyper(options, NULL, WEFT_LEARNING_RATE, rate, false);
    return options;
}

/* Up to rounding, and closer than the updates of one step would leave them. */
static void assert_like_training(const Outcome *got, const Outcome *want) {
    for (int step = 0; step < N_STEPS; step++)
        ck_assert_double_eq_tol(got->losses[step], want->losses[step], 2e-5 * fabs(want->losses[step]));
    ck_assert_double_gt(fabs(want->losses[N_STEPS - 1] / want->losses[0] - 1), 0.01);
}

#define TOKENS "input ids i64[3,401]; weight table f32[2,8]; x = Gather(table, ids); weight head f32[8,2048];"

static const struct {
    const char *name, *model, *trained;
} output_layers[] = {
    {"frozen", TOKENS "logits = MatMul(x, head);", "table"},
    {"trained, with a bias", TOKENS "weight bias f32[2048]; p = MatMul(x, head); logits = Add(p, bias);",
     "*"},
    {"capped", TOKENS "weight cap f32[] = 3; p = MatMul(x, head); t = Tanh(p); logits = Mul(t, cap);",
     "table"},
};

TEST_EACH(an_output_layer_runs_by_tokens, output_layers) {
    char model[1024];
    snprintf(
        model, sizeof model,
        "%s classes = Transpose(logits) perm=[0,2,1]; loss = SoftmaxCrossEntropyLoss(classes, ids); output loss",
        output_layers[row].model);
    Outcome outcomes[2];
    for (int optimizes = 0; optimizes < 2; optimizes++) {
        WeftOptions *options = descending(0.5);
        weft_options_train_only(options, output_layers[row].trained);
        weft_options_set_optimize(options, optimizes);
        MUST(train_briefly(model, options, &outcomes[optimizes]));
    }
    assert_like_training(&outcomes[1], &outcomes[0]);
    ck_assert_uint_lt(outcomes[1].arena_bytes, sizeof(float[3][401][2048]) * (row == 2 ? 9 : 5) / 10);
}

#define NORMALIZED(samples, side)                                                                            \
    "input x f32[" #samples ",2," #side "," #side                                                            \
    "]; weight w f32[64,2,3,3]; weight g f32[64]; weight s f32[64];"                                         \
    "weight mean f32[64]; weight var f32[64] = 1; c = Conv(x, w) pads=[1,1,1,1];"                            \
    "n = BatchNormalization(c, g, s, mean, var); r = Relu(n); y = MaxPool(r) kernel_shape=[4,4] strides=[4,4];" MEAN_SQUARE

static const struct {
    const char *name, *model;
    double rate;
    size_t operand_bytes;
} oversized[] = {
    {"samples, with batch normalisation", NORMALIZED(16, 32), 0.5, sizeof(float[16][64][32][32])},
    {"samples that divide nothing", NORMALIZED(17, 31), 0.5, sizeof(float[17][64][31][31])},
    {"a weight, by its depth",
     "input x f32[4,1501]; weight a f32[1501]; weight w f32[1501,1000]; weight bias f32[1000]; h = Mul(x, a);"
     "p = MatMul(h, w); q = Add(p, bias); y = Relu(q);" MEAN_SQUARE,
     0.3, sizeof(float[1501][1000])},
    {"a weight, by its columns",
     "input x f32[4,1000]; weight a f32[1000]; weight w f32[1501,1000]; weight bias f32[1501]; h = Mul(x, a);"
     "q = Gemm(h, w, bias) transB=1; y = Relu(q);" MEAN_SQUARE,
     0.1, sizeof(float[1501][1000])},
    {"a table that is the output layer too",
     "input ids i64[4]; weight at i64[4] = 0 5000 11999 -2; weight table f32[12001,128]; rows = Add(ids, at);"
     "e = Gather(table, rows); y = Gemm(e, table) transB=1;" MEAN_SQUARE,
     0.5, sizeof(float[12001][128])},
};

TEST_EACH(an_operand_need_not_fit, oversized) {
    const char *model = oversized[row].model;
    Outcome plain, fitted;
    MUST(train_briefly(model, descending(oversized[row].rate), &plain));
    ck_assert_int_eq(train_briefly(model, limited(descending(1), 1000), &fitted), WEFT_CHECK_FAILED);
    size_t least = named_limit();
    MUST(train_briefly(model, limited(descending(oversized[row].rate), least), &fitted));
    assert_like_training(&fitted, &plain);
    ck_assert_uint_le(fitted.report.needed_bytes, least);
    ck_assert_uint_lt(fitted.report.needed_bytes,
                      plain.report.needed_bytes - oversized[row].operand_bytes / 2);
    ck_assert_uint_lt(fitted.arena_bytes, oversized[row].operand_bytes * 3 / 2);
}

/* Clipping reads the sum whole, so a node of its own clears it. Two micro batches make one batch. */
TEST(a_sum_over_micro_batches_is_cleared_after_its_slices) {
    Outcome outcomes[2];
    for (int i = 0; i < 2; i++) {
        char model[512];
        snprintf(model, sizeof model,
                 "input x f32[8,256]; weight w f32[256,512]; y = MatMul(x, w) __serialize_matmul_mode=\"%s\" "
                 "__serialize_matmul_factor=4;" MEAN_SQUARE,
                 i ? "reducing_dim" : "none");
        WeftOptions *options = descending(0.3);
        weft_options_set_optimizer(options, &(WeftOptimizer){WEFT_SGD, .accumulation = 1 + i});
        weft_options_add_clipping(options, NULL, 0, 1000);
        MUST(train_briefly(model, options, &outcomes[i]));
    }
    assert_like_training(&outcomes[1], &outcomes[0]);
}

static const char *const frozen_products[] = {"weight w f32[1000,3001]; y = MatMul(x, w)",
                                              "weight w f32[3001,1000]; y = Gemm(x, w) transB=1"};

TEST_EACH(a_frozen_weight_need_not_fit, frozen_products) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_threads(options, 2);
    TestRun runs[2];
    for (int i = 0; i < 2; i++)
        MUST(test_run(&runs[i], text_model("input x f32[3,1000]; %s; output y", frozen_products[row]),
                      i ? limited(options, sizeof(float[1000][3001])) : options, NULL));
    assert_close("sliced", test_output(&runs[1], 0), test_output(&runs[0], 0), 1e-5);
    test_run_free(&runs[0]);
    test_run_free(&runs[1]);
    weft_options_free(options);
}

/* ---- PopART's annotations ---- */

#define SERIALISED                                                                                           \
    "input x f32[8,256]; weight a f32[256]; weight w f32[256,512]; h = Mul(x, a);"                           \
    "y = MatMul(h, w) __serialize_matmul_mode=\"%s\" __serialize_matmul_factor=%d;"

static const char *const modes[] = {"input_channels", "reducing_dim", "output_channels"};

TEST_EACH(a_serialised_product_trains_alike, modes) {
    Outcome outcomes[2];
    for (int i = 0; i < 2; i++) {
        char model[512];
        snprintf(model, sizeof model, SERIALISED MEAN_SQUARE, i ? modes[row] : "none", 4);
        MUST(train_briefly(model, descending(0.3), &outcomes[i]));
    }
    assert_like_training(&outcomes[1], &outcomes[0]);
    if (row > 0) /* the whole gradient never exists */
        ck_assert_uint_lt(outcomes[1].arena_bytes, sizeof(float[256][512]) / 2);
}

TEST_EACH(a_serialised_product_runs_in_so_many_slices, modes) {
    TestRun whole, sliced;
    MUST(test_run(&whole, text_model(SERIALISED "output y", modes[row], 1), NULL, NULL));
    MUST(test_run(&sliced, text_model(SERIALISED "output y", modes[row], 4), NULL, NULL));
    assert_close(modes[row], test_output(&sliced, 0), test_output(&whole, 0), 1e-5);
    ck_assert_int_eq(count_planned(&whole, "FusedMatMul"), 1);
    ck_assert_int_eq(count_planned(&sliced, "FusedMatMul"), 4);
    test_run_free(&whole);
    test_run_free(&sliced);
}

static const struct {
    const char *mode;
    int factor;
    const char *message;
} bad_annotations[] = {
    {"rows", 2, "unknown __serialize_matmul_mode 'rows'"},
    {"reducing_dim", 0, "factor 0 does not divide"},
    {"input_channels", 16, "does not divide its input_channels, which is 8"},
};

TEST_EACH(a_bad_serialisation_is_refused, bad_annotations) {
    TestRun run;
    WeftModel *model =
        text_model(SERIALISED "output y", bad_annotations[row].mode, bad_annotations[row].factor);
    MUST_FAIL(test_run(&run, model, NULL, NULL), WEFT_INVALID, bad_annotations[row].message);
    test_run_free(&run);
}
