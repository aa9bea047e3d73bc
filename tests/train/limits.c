/* What training does to fit a memory limit. */
#include "train/fixtures.h"
#include <weft/memory.h>

#define WIDE(more)                                                                                           \
    "input x f32[n,1]; weight w f32[1,50000]; h = MatMul(x, w); t = " more "(h); loss = ReduceMean(t)"

static const struct {
    const char *model, *x;
    bool is_cut;
} jobs[] = {
    {WIDE("Tanh"), "f32[128,1]", true}, /* one activation is larger than the limit */
    {"input x i64[n]; weight table f32[20000,100]; e = Gather(table, x); loss = ReduceSumSquare(e)",
     "i64[5] = 0 19999 -2 9000 0", false}, /* and so is a table with its state */
};

static WeftTrainer *limited(const char *model, size_t limit) {
    WeftOptions *options = options_to_train("loss", (WeftOptimizer){WEFT_ADAM}, 0.1);
    weft_options_set_hyper(options, NULL, WEFT_EPSILON, 1e-3, false);
    if (limit)
        weft_options_set_memory_limit(options, limit, 0);
    return new_trainer(model, options);
}

TEST_EACH(a_limit_changes_no_weight, jobs) {
    WeftTrainer *tight = limited(jobs[row].model, 20 << 20), *loose = limited(jobs[row].model, 0);
    const WeftBatch *batch = batch_of(jobs[row].x, NULL);
    MUST(weft_trainer_plan(tight, batch, &test_error));
    ck_assert_int_eq(weft_trainer_micro_batches(tight) > 1, jobs[row].is_cut);
    for (int step = 0; step < 2; step++)
        ck_assert_double_eq_tol(step_on(tight, batch), step_on(loose, batch), 1e-4);
    assert_same_weights(tight, loose, 1e-5);
    weft_trainer_free(tight);
    weft_trainer_free(loose);
}

TEST(a_batch_is_not_cut_if_that_would_show) {
    WeftTrainer *trainer = limited(WIDE("Dropout"), 20 << 20);
    MUST_FAIL(weft_trainer_plan(trainer, batch_of("f32[128,1]", NULL), &test_error), WEFT_CHECK_FAILED,
              "limit");
    ck_assert_uint_eq(weft_trainer_micro_batches(trainer), 1);
    weft_trainer_free(trainer);
}
