/* Builds the model y = x * slope + offset, and trains it to follow y = 3x - 1. */
#include <stdio.h>
#include <weft/weft.h>

static WeftStatus build_line(WeftModel **model, WeftError *error) {
    WeftBuilder *b;
    WeftStatus status = weft_builder_new(18, &b, error);
    if (status != WEFT_OK)
        return status;
    WeftTensor start = {WEFT_FLOAT32, {1, {1}}, (float[]){0.5F}};
    const char *x = weft_builder_input(b, &(WeftPort){"x", WEFT_FLOAT32, {2, {-1, 1}}, {"batch"}});
    const char *slope = weft_builder_initializer(b, "slope", &start);
    const char *offset = weft_builder_initializer(b, "offset", &start);
    const char *scaled = weft_builder_op(b, "Mul", WEFT_INPUTS(x, slope));
    const char *y = weft_builder_op(b, "Add", WEFT_INPUTS(scaled, offset));
    weft_builder_output(b, &(WeftPort){y, WEFT_FLOAT32, {2, {-1, 1}}, {"batch"}});
    return weft_builder_finish(b, model, error);
}

static WeftStatus fit(const WeftModel *model, WeftOptions *options, WeftTrainer **trainer, WeftError *error) {
    weft_options_set_loss(options, "mse", NULL);
    weft_options_set_optimizer(options, &(WeftOptimizer){WEFT_SGD});
    weft_options_set_hyper(options, NULL, WEFT_LEARNING_RATE, 0.2, false);
    weft_options_train_only(options, "slope");
    weft_options_train_only(options, "offset");
    WeftStatus status = weft_trainer_new(model, options, trainer, error);
    if (status != WEFT_OK)
        return status;
    const char *target = weft_program_target_name(weft_trainer_program(*trainer));
    WeftFeed feeds[] = {
        {"x", {WEFT_FLOAT32, {2, {4, 1}}, (float[]){-1, 0, 1, 2}}},
        {target, {WEFT_FLOAT32, {2, {4, 1}}, (float[]){-4, -1, 2, 5}}},
    };
    double loss;
    for (int step = 0; step < 100 && status == WEFT_OK; step++)
        status = weft_trainer_step(*trainer, &(WeftBatch){feeds, 2, 4}, &loss, error);
    return status;
}

int main(void) {
    WeftError error;
    WeftModel *model = NULL;
    WeftOptions *options = NULL;
    WeftTrainer *trainer = NULL;
    float slope, offset;

    bool fitted = build_line(&model, &error) == WEFT_OK && weft_options_new(&options, &error) == WEFT_OK &&
                  fit(model, options, &trainer, &error) == WEFT_OK &&
                  weft_trainer_read(trainer, "slope", &slope, sizeof slope, &error) == WEFT_OK &&
                  weft_trainer_read(trainer, "offset", &offset, sizeof offset, &error) == WEFT_OK;
    if (fitted)
        printf("y = %.2fx %+.2f\n", slope, offset);
    else
        fprintf(stderr, "%s\n", error.message);

    weft_trainer_free(trainer);
    weft_options_free(options);
    weft_model_free(model);
    return !fitted;
}
