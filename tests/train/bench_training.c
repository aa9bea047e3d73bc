/* What training adds to a model's own products: the updates, the fused loss, and a step's fixed cost. */
#include "base/clock.h"
#include "train/fixtures.h"
#include <stdio.h>

#define SUM_OF(elements) "input x f32[n,1]; weight w f32[" elements "]; y = Mul(x, w); loss = ReduceSum(y)"

static const struct {
    const char *name, *model, *x, *target;
    WeftOptimizerKind kind;
    double elements;
} cases[] = {
    {"a step on one number", SUM_OF("1"), "f32[1,1]", NULL, WEFT_ADAM, 1},
    {"SGD, in cache", SUM_OF("200000"), "f32[1,1]", NULL, WEFT_SGD, 2e5},
    {"AdamW, in cache", SUM_OF("200000"), "f32[1,1]", NULL, WEFT_ADAM, 2e5},
    {"AdamW, from memory", SUM_OF("10000000"), "f32[1,1]", NULL, WEFT_ADAM, 1e7},
    {"AdamW on an embedding",
     "input x i64[n]; weight w f32[30000,384]; y = Gather(w, x); loss = ReduceSum(y)", "i64[512]", NULL,
     WEFT_ADAM, 30000 * 384},
    {"cross-entropy, 50,000 classes", "input x f32[n,1]; weight w f32[50000]; y = Add(x, w); output y",
     "f32[128,1]", "i64[128]", WEFT_SGD, 128 * 5e4},
};

TEST_EACH(step, cases) {
    WeftOptions *options = options_to_train(cases[row].target ? "cross-entropy" : "loss",
                                            (WeftOptimizer){cases[row].kind}, 1e-3);
    weft_options_set_hyper(options, NULL, WEFT_WEIGHT_DECAY, 0.01, false);
    WeftTrainer *trainer = new_trainer(cases[row].model, options);
    const WeftBatch *batch = batch_of(cases[row].x, cases[row].target);
    uint64_t best = UINT64_MAX, end = clock_ns() + 300000000;
    for (uint64_t start, steps = 0; (start = clock_ns()) < end || steps < 5; steps++) {
        double loss;
        WeftStatus status = weft_trainer_step(trainer, batch, &loss, &test_error);
        uint64_t took = clock_ns() - start;
        best = MIN(best, took);
        MUST(status);
    }
    printf("%-32s %10.1f us a step on one thread, %7.2f ns an element\n", cases[row].name, (double)best / 1e3,
           (double)best / cases[row].elements);
    fflush(stdout);
    weft_trainer_free(trainer);
}
