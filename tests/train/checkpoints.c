/* Checkpoints and saved models. */
#include "train/checkpoint_job.h"
#include "train/fixtures.h"
#include "train/trainer.h"
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define KEPT_FILE TESTS_FOLDER "/version1.checkpoint"

/* The first weight is larger than a chunk of the checksum. */
#define NETWORK                                                                                                   \
    "input x f32[n,130]; weight w f32[130,140]; weight s f32[140]; weight m f32[140] = 0; weight v f32[140] = 1;" \
    "b = Identity(m); h = MatMul(x, w); n = BatchNormalization(h, s, b, m, v); y = Dropout(n); output y"

static char path[] = "/tmp/weft-test-XXXXXX";

static void remove_file(void) {
    unlink(path);
}

static void make_path(void) {
    strcpy(path, "/tmp/weft-test-XXXXXX");
    ck_assert_int_eq(close(mkstemp(path)), 0);
    atexit(remove_file);
}

static WeftTrainer *start(const char *model, WeftOptimizerKind kind) {
    WeftOptions *options = options_to_train("mse", (WeftOptimizer){kind, .accumulation = 2}, 0.01);
    weft_options_set_hyper(options, NULL, WEFT_WEIGHT_DECAY, 0.1, false);
    if (kind == WEFT_SGD || kind == WEFT_ADADELTA)
        weft_options_set_hyper(options, NULL, WEFT_MOMENTUM, 0.9, false);
    return new_trainer(model, options);
}

static void take_steps(WeftTrainer *trainer, int count) {
    while (count-- > 0)
        step_on(trainer, batch_of("f32[8,130]", "f32[8,140]"));
}

static const WeftOptimizerKind kinds[] = {WEFT_SGD, WEFT_ADAM, WEFT_LAMB, WEFT_ADADELTA};

TEST_EACH(twelve_steps_equal_six_and_six, kinds) {
    make_path();
    WeftTrainer *straight = start(NETWORK, kinds[row]), *resumed = start(NETWORK, kinds[row]);
    take_steps(straight, 6);
    MUST(weft_trainer_save_checkpoint(straight, path, "job", &test_error));
    take_steps(straight, 6);
    MUST(weft_trainer_load_checkpoint(resumed, path, "job", &test_error));
    ck_assert_uint_eq(weft_trainer_steps(resumed), 6);
    take_steps(resumed, 6);
    assert_same_weights(straight, resumed, 0);
    weft_trainer_free(straight);
    weft_trainer_free(resumed);
}

static const struct {
    const char *model;
    WeftOptimizerKind kind;
    const char *job, *words;
} strangers[] = {
    {NETWORK "; z = Neg(y)", WEFT_ADAM, "data 1\nseed 2", "another model"},
    {NETWORK, WEFT_LAMB, "data 1\nseed 2", "\"optimizer adam\" where this one has \"optimizer lamb\""},
    {NETWORK, WEFT_ADAM, "data 1\nseed 23", "\"seed 2\" where this one has \"seed 23\""},
};

TEST_EACH(another_job_cannot_resume, strangers) {
    make_path();
    WeftTrainer *first = start(NETWORK, WEFT_ADAM), *other = start(strangers[row].model, strangers[row].kind);
    MUST(weft_trainer_save_checkpoint(first, path, "data 1\nseed 2", &test_error));
    MUST_FAIL(weft_trainer_load_checkpoint(other, path, strangers[row].job, &test_error), WEFT_INVALID,
              strangers[row].words);
    MUST_FAIL(weft_trainer_load_checkpoint(other, "/no/such/file", NULL, &test_error), WEFT_IO,
              "/no/such/file");
    weft_trainer_free(first);
    weft_trainer_free(other);
}

/* Adam's first step moves each weight by the rate, against its gradient. */
TEST(format_version_1_still_opens) {
    WeftTrainer *trainer = kept_job_trainer();
    MUST(weft_trainer_load_checkpoint(trainer, KEPT_FILE, KEPT_JOB, &test_error));
    ck_assert_uint_eq(weft_trainer_steps(trainer), 1);
    assert_variable(trainer, "w", "f32[2] = 0.5 2.5");
    assert_variable(trainer, "Accl1___w", "f32[2] = 0.2 -0.4");
    assert_variable(trainer, "Accl2___w", "f32[2] = 0.004 0.016");
    assert_variable(trainer, "Step___w", "f32[] = 1");
    weft_trainer_free(trainer);
}

TEST(float16_weights_of_version_1_become_master_copies) {
    WeftOptimizer adam = {WEFT_ADAM, .state_type = WEFT_FLOAT32};
    WeftTrainer *trainer = new_trainer("input x f16[n,2]; weight w f16[2] = 1 2; y = Mul(x, w); output y",
                                       options_to_train("mse", adam, 0.25));
    MUST(weft_trainer_load_checkpoint(
        trainer, TESTS_FOLDER "/version1-float16.checkpoint",
        "data of 1 samples with checksum c736ef78\nloss mse\nbatch 32\nseed 0\nshuffled", &test_error));
    assert_variable(trainer, "w", "f16[2] = 0.75 1.75");
    assert_variable(trainer, "Accl1___w", "f32[2] = 0.4 3.2");
    weft_trainer_free(trainer);
}

static WeftStatus read_bytes(WeftTrainer *trainer, char *bytes, size_t size) {
    FILE *stream = fmemopen(bytes, size, "rb");
    WeftStatus status = checkpoint_read(trainer, stream, KEPT_JOB, &test_error);
    fclose(stream);
    return status;
}

TEST(any_damage_is_refused_and_changes_nothing) {
    char bytes[1024];
    FILE *kept = fopen(KEPT_FILE, "rb");
    size_t size = fread(bytes, 1, sizeof bytes, kept);
    fclose(kept);
    WeftTrainer *trainer = kept_job_trainer();
    for (size_t i = 0; i < size; i++) {
        bytes[i] ^= 2;
        ck_assert_int_ne(read_bytes(trainer, bytes, size), WEFT_OK);
        ASSERT_CONTAINS(test_error.message, i < 8    ? "not a weft checkpoint"
                                            : i < 16 ? "format version"
                                                     : "damaged");
        bytes[i] ^= 2;
        ck_assert_int_eq(read_bytes(trainer, bytes, MAX(i, 1)), WEFT_INVALID);
    }
    assert_variable(trainer, "w", "f32[2] = 1 2");
    ck_assert_uint_eq(weft_trainer_steps(trainer), 0);
    weft_trainer_free(trainer);
}

TEST(weights_that_are_not_finite_replace_no_file) {
    make_path();
    WeftTrainer *trainer = kept_job_trainer();
    MUST(weft_trainer_save_checkpoint(trainer, path, NULL, &test_error));
    MUST(weft_trainer_write(trainer, "w", (float[]){1, NAN}, 2 * sizeof(float), &test_error));
    MUST_FAIL(weft_trainer_save_checkpoint(trainer, path, NULL, &test_error), WEFT_CHECK_FAILED,
              "'w' holds a NaN");
    MUST_FAIL(weft_trainer_save_model(trainer, path, &test_error), WEFT_CHECK_FAILED, "'w' holds a NaN");
    MUST(weft_trainer_load_checkpoint(trainer, path, NULL, &test_error));
    assert_variable(trainer, "w", "f32[2] = 1 2");
    weft_trainer_free(trainer);
}
