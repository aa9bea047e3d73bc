/* The model that is saved computes what the trainer scored, and 16-bit weights lose no update on the way. */
#include "train/fixtures.h"
#include <stdio.h>
#include <unistd.h>

static double score_of(WeftTrainer *trainer, const WeftBatch *batch) {
    WeftScore score = {0};
    MUST(weft_trainer_evaluate(trainer, batch, &score, &test_error));
    return score.loss / score.weight;
}

#define STATISTICS "weight g f32[1] = 2; weight b f32[1] = 1; weight mean f32[1] = 0; weight var f32[1] = 1;"

static const char *const models[] = {
    "input x f32[n,1];" STATISTICS "weight p f32[] = 0.5; weight on bool[] = 1;"
    "h, m, v = BatchNormalization(x, g, b, mean, var) training_mode=1; y = Dropout(h, p, on); output y",
    "opset 9; input x f32[n,1];" STATISTICS
    "h, m, v, bm, bv = BatchNormalization(x, g, b, mean, var); s = Add(h, bm); y = Add(s, v); output y",
    "opset 6; input x f32[n,1];" STATISTICS
    "h = BatchNormalization(x, g, b, mean, var); y = Dropout(h); output y",
    "input x f16[n,1]; weight w f16[1] = 0.3; h = Mul(x, w); y = Cast(h) to=1; output y",
};

TEST_EACH(the_saved_model_computes_what_was_scored, models) {
    WeftOptimizer sgd = {WEFT_SGD, .state_type = WEFT_FLOAT32};
    WeftTrainer *trainer = new_trainer(models[row], options_to_train("mse", sgd, 0.001));
    const char *x = strstr(models[row], "f16") ? "f16[4,1] = 1 3 7 13" : "f32[4,1] = 1 3 7 13";
    const WeftBatch *batch = batch_of(x, "f32[4,1] = 0");
    step_on(trainer, batch);
    char path[64];
    snprintf(path, sizeof path, "/tmp/weft-saved-%d.onnx", (int)getpid());
    MUST(weft_trainer_save_model(trainer, path, &test_error));
    WeftModel *saved;
    MUST(weft_model_load(path, &saved, &test_error));
    unlink(path);
    TestRun run;
    MUST(test_run(&run, saved, NULL, (const char *[]){x, NULL}));
    const float *y = test_output(&run, 0)->data;
    double loss = (y[0] * y[0] + y[1] * y[1] + y[2] * y[2] + y[3] * y[3]) / 4;
    ck_assert_double_eq_tol(score_of(trainer, batch), loss, 1e-6 * loss);
    test_run_free(&run);
    weft_trainer_free(trainer);
}

/* Each step takes 2^-13 from a weight whose neighbour below is 2^-11 away. Its gradient, 2^-26, is less than
 * float16's least number too. */
TEST_ROWS(small_gradients_and_updates_of_float16_weights_add_up, 2) {
    WeftOptimizer sgd = {WEFT_SGD, .state_type = WEFT_FLOAT32};
    WeftOptions *options = options_to_train("loss", sgd, 8192);
    weft_options_set_optimize(options, row);
    WeftTrainer *trainer = new_trainer(
        "input x f16[n]; weight w f16[1] = 1; weight tiny f32[] = 1.4901161e-8; h = Mul(x, w);"
        "r = Relu(h); t = Transpose(r); wide = Cast(t) to=1; d = ai.graphcore:Detach(tiny); y = Mul(wide, d); loss = ReduceMean(y); output loss",
        options);
    for (int step = 0; step < 1024; step++)
        step_on(trainer, batch_of("f16[1] = 1", NULL));
    assert_variable(trainer, "w", "f16[1] = 0.875");
    weft_trainer_free(trainer);
}
