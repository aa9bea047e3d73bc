/* The job that version1.checkpoint belongs to, after one step on x = 2 -4. The fuzzer resumes it too. */
#pragma once

#include <weft/builder.h>
#include <weft/train.h>

#define KEPT_JOB "batch 1"

/* Adam at a rate of 0.5 on the sum of x w, where w starts as 1 2. NULL if it cannot be made. */
static inline WeftTrainer *kept_job_trainer(void) {
    WeftBuilder *b;
    WeftModel *model = NULL;
    WeftOptions *options = NULL;
    WeftTrainer *trainer = NULL;
    if (weft_builder_new(17, &b, NULL) != WEFT_OK)
        return NULL;
    const char *x = weft_builder_input(b, &(WeftPort){"x", WEFT_FLOAT32, {2, {1, 2}}}), *product = "p",
               *loss = "loss";
    const char *w = weft_builder_initializer(b, "w", &(WeftTensor){WEFT_FLOAT32, {1, {2}}, (float[]){1, 2}});
    weft_builder_node(b, "Mul", WEFT_INPUTS(x, w), &product, 1);
    weft_builder_node(b, "ReduceSum", WEFT_INPUTS(product), &loss, 1);
    if (weft_builder_finish(b, &model, NULL) == WEFT_OK && weft_options_new(&options, NULL) == WEFT_OK) {
        weft_options_set_threads(options, 1);
        weft_options_set_loss(options, "loss", NULL);
        weft_options_set_optimizer(options, &(WeftOptimizer){WEFT_ADAM});
        weft_options_set_hyper(options, NULL, WEFT_LEARNING_RATE, 0.5, false);
        if (weft_trainer_new(model, options, &trainer, NULL) != WEFT_OK)
            trainer = NULL;
    }
    weft_options_free(options);
    weft_model_free(model);
    return trainer;
}
