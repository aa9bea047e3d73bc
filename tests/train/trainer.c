/* Steps on whole batches, scoring, and data flows. */
#include "train/fixtures.h"

#define TOKENS(batch)                                                                                        \
    "input x f32[" batch                                                                                     \
    ",2,3]; weight w f32[3,4]; weight b f32[4]; h = MatMul(x, w); y = Add(h, b); output y"

static const struct {
    const char *loss, *model, *x, *target;
    unsigned micro_batches;
} splits[] = {
    {"mse", TOKENS("n"), "f32[6,2,3]", "f32[6,2,4]", 3},
    {"l1", TOKENS("n"), "f32[7,2,3]", "f32[7,2,4]", 3},
    {"mse", TOKENS("n"), "f32[2,2,3]", "f32[2,2,4]", 4},
    {"cross-entropy", TOKENS("n"), "f32[5,2,3]", "i64[5,2] = 0 1 2 -100 -100 -100 -100 -100 3 -100", 3},
    {"cross-entropy", TOKENS("2"), "f32[6,2,3]", "i64[6,2] = 0 1 2 -100 1 1 -100 -100 3 -100 0 0", 3},
    {"cross-entropy", TOKENS("1"), "f32[3,2,3]", "i64[3,2] = 0 1 2 -100 1 1", 1},
};

TEST_EACH(a_step_does_not_depend_on_how_the_batch_is_cut, splits) {
    WeftTrainer *whole =
        new_trainer(TOKENS("n"), options_to_train(splits[row].loss, (WeftOptimizer){WEFT_SGD}, 1));
    WeftOptimizer cutting = {WEFT_SGD, .accumulation = splits[row].micro_batches};
    WeftTrainer *cut = new_trainer(splits[row].model, options_to_train(splits[row].loss, cutting, 1));
    const WeftBatch *batch = batch_of(splits[row].x, splits[row].target);
    for (int step = 0; step < 3; step++) {
        WeftScore score = {0};
        double loss = 0;
        MUST(weft_trainer_evaluate(cut, batch, &score, &test_error));
        MUST(weft_trainer_step(cut, batch, &loss, &test_error));
        ck_assert_double_eq_tol(step_on(whole, batch), loss, 1e-6);
        ck_assert_double_eq_tol(score.loss / score.weight, loss, 1e-6);
    }
    ck_assert_uint_eq(weft_trainer_steps(cut), 3);
    assert_same_weights(whole, cut, 1e-6);
    weft_trainer_free(whole);
    weft_trainer_free(cut);
}

/* Large enough for several tiles in the products, the embedding, the norms and the updates. */
TEST(any_number_of_threads_gives_equal_bits) {
    WeftTrainer *trainers[3];
    for (unsigned i = 0; i < COUNT(trainers); i++) {
        WeftOptions *options =
            options_to_train("cross-entropy", (WeftOptimizer){WEFT_LAMB, .accumulation = 2}, 0.01);
        weft_options_set_threads(options, 1 + 2 * i);
        weft_options_add_clipping(options, NULL, 0, 0.5);
        trainers[i] = new_trainer(
            "input x i64[n,8]; weight table f32[600,128]; weight g f32[128]; weight w f32[128,700];"
            "e = Gather(table, x); d = Dropout(e); l = LayerNormalization(d, g); y = MatMul(l, w); output y",
            options);
        for (int step = 0; step < 3; step++)
            step_on(trainers[i], batch_of("i64[24,8]", "i64[24,8]"));
    }
    assert_same_weights(trainers[0], trainers[1], 0);
    assert_same_weights(trainers[0], trainers[2], 0);
    for (size_t i = 0; i < COUNT(trainers); i++)
        weft_trainer_free(trainers[i]);
}

TEST(dropout_gives_a_sample_the_same_mask_in_any_equal_cut) {
    WeftTrainer *trainers[2];
    for (unsigned i = 0; i < COUNT(trainers); i++) {
        trainers[i] =
            new_trainer("input x f32[n,9]; weight w f32[9]; p = Mul(x, w); y = Dropout(p); output y",
                        options_to_train("mse", (WeftOptimizer){WEFT_SGD, .accumulation = 1 + 2 * i}, 1));
        for (int step = 0; step < 2; step++)
            step_on(trainers[i], batch_of("f32[6,9]", "f32[6,9]"));
    }
    assert_same_weights(trainers[0], trainers[1], 1e-6);
    weft_trainer_free(trainers[0]);
    weft_trainer_free(trainers[1]);
}

#define DROPS                                                                                                \
    "input x f32[n,64]; weight w f32[64] = 1; p = Mul(x, w); d = Dropout(p); loss = ReduceMin(d); output loss"

TEST_ROWS(dropout_is_on_only_while_training, 2) {
    WeftOptions *options = options_to_train("loss", (WeftOptimizer){WEFT_SGD}, 1e-9);
    weft_options_keep_modes(options, row);
    WeftTrainer *trainer = new_trainer(DROPS, options);
    WeftScore score = {0};
    ck_assert_double_eq(step_on(trainer, batch_of("f32[1,64] = 1", NULL)), row);
    MUST(weft_trainer_evaluate(trainer, batch_of("f32[1,64] = 1", NULL), &score, &test_error));
    ck_assert(score.loss == 1 && score.weight == 1 && score.labelled == 0);
    weft_trainer_free(trainer);
}

static void tally(void *context, int64_t label, int64_t predicted) {
    ((int(*)[2])context)[label][predicted]++;
}

TEST_ROWS(scoring_counts_right_labels_without_an_optimizer, 2) {
    const char *model =
        row ? "input x f32[n,2]; input target i64[n]; loss = SoftmaxCrossEntropyLoss(x, target) ignore_index=-100; output loss"
            : "input x f32[n,2]; y = Softmax(x); output y";
    WeftTrainer *trainer = new_trainer(model, options_with_loss(row ? "loss" : "cross-entropy"));
    int table[2][2] = {0};
    WeftScore score = {.observe = tally, .context = table};
    const WeftBatch *batch = batch_of("f32[4,2] = 1 0 1 0 0 1 0 1", "i64[4] = 0 1 1 -100");
    MUST(weft_trainer_evaluate(trainer, batch, &score, &test_error));
    ck_assert(score.labelled == 3 && score.correct == 2);
    ck_assert(table[0][0] == 1 && table[0][1] == 0 && table[1][0] == 1 && table[1][1] == 1);
    MUST_FAIL(weft_trainer_step(trainer, batch, &score.loss, &test_error), WEFT_INVALID,
              "needs an optimizer");
    weft_trainer_free(trainer);
}

TEST(a_batch_must_fit_the_model) {
    WeftTrainer *trainer = new_trainer(TOKENS("2"), options_to_train("mse", (WeftOptimizer){WEFT_SGD}, 1));
    float bias[4] = {1, 2, 3, 4};
    ck_assert_uint_eq(weft_trainer_fixed_batch(trainer), 2);
    MUST_FAIL(weft_trainer_plan(trainer, batch_of("f32[3,2,3]", "f32[3,2,4]"), &test_error), WEFT_INVALID,
              "2 samples at a time");
    MUST_FAIL(weft_trainer_plan(trainer, batch_of("f32[2,2,3]", "f32[4,2,4]"), &test_error), WEFT_INVALID,
              "'target' should count 2");
    MUST_FAIL(weft_trainer_write(trainer, "b", bias, 3, &test_error), WEFT_INVALID, "16 bytes");
    MUST_FAIL(weft_trainer_read(trainer, "x", bias, 3, &test_error), WEFT_INVALID, "no trained weight");
    MUST(weft_trainer_write(trainer, "b", bias, sizeof bias, &test_error));
    assert_variable(trainer, "b", "f32[4] = 1 2 3 4");
    weft_trainer_free(trainer);
}

/* ---- Data flow: 4 batches of 2 micro batches, x = 1 .. 8. Each update takes the batch's sum off w. ---- */

static const struct {
    const char *name;
    WeftReturn kind;
    size_t period;
    const char *wanted;
} returns[] = {
    {"loss", WEFT_RETURN_ALL, 0, "f32[8] = 0 0 -9 -12 -50 -60 -147 -168"},
    {"w", WEFT_RETURN_ALL, 0, "f32[8] = 0 0 -3 -3 -10 -10 -21 -21"},
    {"x", WEFT_RETURN_EVERY_N, 2, "f32[4] = 3 4 7 8"},
    {"Gradient___w", WEFT_RETURN_FINAL, 0, "f32[1] = 8"},
    {"Gradient___w", WEFT_RETURN_SUM, 0, "f32[1] = 36"},
    {"x", WEFT_RETURN_EVERY_N, 3, "error: does not divide 4"},
    {"x", WEFT_RETURN_ALL, 2, "error: has a period"},
    {"x", WEFT_RETURN_ALL, 0, "error: needs 32 bytes"},
    {"p", WEFT_RETURN_FINAL, 0, "error: 'p' is no anchor"},
};

TEST_EACH(an_anchor_returns, returns) {
    WeftOptions *options = options_to_train("loss", (WeftOptimizer){WEFT_SGD, .accumulation = 2}, 1);
    if (!same_text(returns[row].name, "p"))
        weft_options_add_anchor(options, returns[row].name);
    WeftTrainer *trainer = new_trainer("input x f32[1]; weight w f32[1] = 0; loss = Mul(x, w)", options);
    bool fails = starts_with(returns[row].wanted, "error: ");
    float x[] = {1, 2, 3, 4, 5, 6, 7, 8}, returned[8] = {99};
    WeftTensor want = text_tensor(fails ? "f32[1]" : returns[row].wanted),
               got = {want.type, want.shape, returned};
    WeftInputStream input = {"x", {WEFT_FLOAT32, SHAPE(1), x}, sizeof x, .is_broadcast = row % 2};
    WeftAnchorStream anchor = {returns[row].name, returns[row].kind, returns[row].period, returned,
                               weft_tensor_bytes(&want)};
    WeftDataFlow flow = {4, &input, 1, &anchor, 1};
    if (fails) {
        MUST_FAIL(weft_trainer_run(trainer, &flow, &test_error), WEFT_INVALID,
                  returns[row].wanted + strlen("error: "));
    } else {
        MUST(weft_trainer_run(trainer, &flow, &test_error));
        assert_close(returns[row].name, &got, &want, 0);
    }
    assert_variable(trainer, "w", fails ? "f32[1] = 0" : "f32[1] = -36");
    flow.batches = 3;
    MUST_FAIL(weft_trainer_run(trainer, &flow, &test_error), WEFT_INVALID, "6 micro batches need 24");
    weft_trainer_free(trainer);
}

TEST(a_trainer_needs_no_options) {
    WeftModel *model = text_model("input x f32[1]; y = Neg(x); output y");
    WeftTrainer *trainer;
    MUST(weft_trainer_new(model, NULL, &trainer, &test_error));
    ck_assert_str_eq(weft_program_output_name(weft_trainer_program(trainer), 0), "y");
    weft_trainer_free(trainer);
    weft_model_free(model);
}
