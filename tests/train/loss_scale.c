/* Automatic loss scaling. */
#include "ir/numbers.h"
#include "train/fixtures.h"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LINEAR "input x f32[n,2]; weight w f32[2] = 1 2; p = Mul(x, w); loss = ReduceMean(p); output loss"

static WeftTrainer *adapting_trainer(void) {
    WeftOptimizer optimizer = {WEFT_SGD, .adapts_loss_scale = true, .loss_scale_period = 2};
    WeftOptions *options = options_to_train("loss", optimizer, 1);
    weft_options_set_hyper(options, NULL, WEFT_LOSS_SCALE, 8, false);
    return new_trainer(LINEAR, options);
}

static const WeftBatch *finite_batch(void) {
    return batch_of("f32[1,2] = 1 1", NULL);
}

TEST(the_scale_halves_at_an_overflow_and_doubles_after_a_period) {
    static const struct {
        bool overflows;
        const char *scale, *w;
    } steps[] = {{false, "f64[] = 8", "f32[2] = 0.5 1.5"}, {true, "f64[] = 4", "f32[2] = 0.5 1.5"},
                 {false, "f64[] = 4", "f32[2] = 0 1"},     {false, "f64[] = 8", "f32[2] = -0.5 0.5"},
                 {false, "f64[] = 8", "f32[2] = -1 0"},    {false, "f64[] = 16", "f32[2] = -1.5 -0.5"}};
    WeftTrainer *trainer = adapting_trainer();
    for (size_t i = 0; i < COUNT(steps); i++) {
        step_on(trainer, steps[i].overflows ? batch_of("f32[1,2] = 1 1e38", NULL) : finite_batch());
        assert_variable(trainer, WEFT_LOSS_SCALE_STATE, steps[i].scale);
        assert_variable(trainer, "w", steps[i].w);
    }
    assert_variable(trainer, WEFT_SKIPPED_STATE, "f64[] = 1");
    weft_trainer_free(trainer);
}

TEST(a_checkpoint_keeps_the_scale_and_the_way_to_the_next) {
    char path[] = "/tmp/weft-test-XXXXXX";
    ck_assert_int_eq(close(mkstemp(path)), 0);
    WeftTrainer *before = adapting_trainer(), *after = adapting_trainer();
    for (int i = 0; i < 3; i++)
        step_on(before, finite_batch());
    MUST(weft_trainer_save_checkpoint(before, path, NULL, &test_error));
    MUST(weft_trainer_load_checkpoint(after, path, NULL, &test_error));
    unlink(path);
    step_on(after, finite_batch());
    assert_variable(after, WEFT_LOSS_SCALE_STATE, "f64[] = 32");
    weft_trainer_free(before);
    weft_trainer_free(after);
}

/* The loss is 2^-28 (w - x)^2 in all, so at this rate w goes a quarter of its way to x in each step. */
static double after_ten_steps(const char *type, WeftOptimizer optimizer, double scale) {
    char model[300], x[40];
    snprintf(
        model, sizeof model,
        "input x %s[n,1]; weight w %s[1] = 0; d = Sub(w, x); s = Mul(d, d); m = ReduceMean(s);"
        "t = ai.graphcore:Scale(m) scale=0.00006103515625; loss = ai.graphcore:Scale(t) scale=0.00006103515625;"
        "output loss",
        type, type);
    snprintf(x, sizeof x, "%s[2,1] = 1 1", type);
    optimizer.accumulation = 2;
    WeftOptions *options = options_to_train("loss", optimizer, 0x1p25);
    if (scale)
        weft_options_set_hyper(options, NULL, WEFT_LOSS_SCALE, scale, false);
    WeftTrainer *trainer = new_trainer(model, options);
    for (int i = 0; i < 10; i++)
        step_on(trainer, batch_of(x, NULL));
    WeftTensor w = variable_of(trainer, "w");
    weft_trainer_free(trainer);
    return load_double(w.type, w.data, 0);
}

TEST(float16_learns_as_float32_where_its_gradients_would_underflow) {
    double wanted = 1 - 0.056313515; /* 0.75^10 */
    WeftOptimizer plain = {WEFT_SGD}, adapting = {WEFT_SGD, .adapts_loss_scale = true};
    ck_assert_double_eq_tol(after_ten_steps("f32", plain, 0), wanted, 1e-6);
    ck_assert_double_eq(after_ten_steps("f16", plain, 0), 0);
    ck_assert_double_eq_tol(after_ten_steps("f16", adapting, 0), wanted, 2e-3);
    /* A gradient of 2^-27 overflows at 2^44 and 2^43, which leaves eight updates. */
    ck_assert_double_eq_tol(after_ten_steps("f16", adapting, 0x1p44), 1 - 0.100112915, 2e-3);
    ck_assert_double_eq_tol(after_ten_steps("f16", (WeftOptimizer){WEFT_SGD, .state_type = WEFT_FLOAT32}, 0),
                            wanted, 2e-3);
}

static const struct {
    WeftOptimizer optimizer;
    WeftHyper changing;
    const char *message;
} refused[] = {
    {{WEFT_SGD}, WEFT_MOMENTUM, "velocity to be separate"},
    {{WEFT_ADAM}, WEFT_LOSS_SCALE, "not changed by hand"},
    {{WEFT_ADAM, .scales_state = true}, WEFT_BETA1, "does not hold the scale"},
};

TEST_EACH(what_could_not_skip_an_update_is_refused, refused) {
    WeftOptimizer optimizer = refused[row].optimizer;
    optimizer.adapts_loss_scale = true;
    WeftOptions *options = options_to_train("loss", optimizer, 1);
    weft_options_set_hyper(options, NULL, refused[row].changing, 0.5, true);
    WeftTrainer *trainer;
    ck_assert_int_eq(try_trainer(LINEAR, options, &trainer), WEFT_INVALID);
    ck_assert_ptr_nonnull(strstr(test_error.message, refused[row].message));
}
