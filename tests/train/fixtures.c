#include "train/fixtures.h"
#include "compile/pipeline.h"
#include <stdlib.h>

WeftOptions *options_with_loss(const char *loss) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_threads(options, 1);
    weft_options_set_loss(options, loss, NULL);
    return options;
}

WeftOptions *options_to_train(const char *loss, WeftOptimizer optimizer, double rate) {
    WeftOptions *options = options_with_loss(loss);
    weft_options_set_optimizer(options, &optimizer);
    weft_options_set_hyper(options, NULL, WEFT_LEARNING_RATE, rate, false);
    return options;
}

WeftStatus try_trainer(const char *model, WeftOptions *options, WeftTrainer **out) {
    WeftModel *loaded = text_model("%s", model);
    WeftStatus status = weft_trainer_new(loaded, options, out, &test_error);
    weft_model_free(loaded);
    weft_options_free(options);
    return status;
}

WeftTrainer *new_trainer(const char *model, WeftOptions *options) {
    WeftTrainer *trainer;
    MUST(try_trainer(model, options, &trainer));
    return trainer;
}

const WeftBatch *batch_of(const char *x, const char *target) {
    static WeftFeed feeds[2];
    static WeftBatch batch;
    feeds[0] = (WeftFeed){"x", text_tensor(x)};
    if (target)
        feeds[1] = (WeftFeed){"target", text_tensor(target)};
    batch = (WeftBatch){feeds, target ? 2 : 1, (size_t)feeds[0].tensor.shape.dims[0]};
    return &batch;
}

double step_on(WeftTrainer *trainer, const WeftBatch *batch) {
    double loss;
    MUST(weft_trainer_step(trainer, batch, &loss, &test_error));
    MUST(weft_schedule_verify(weft_request_schedule(weft_trainer_request(trainer), NULL), &test_error));
    return loss;
}

WeftTensor variable_of(WeftTrainer *trainer, const char *name) {
    const Variable *variable = variables_find(weft_trainer_program(trainer)->variables, name);
    ck_assert_msg(variable, "there is no variable '%s'", name);
    WeftTensor tensor = random_tensor(variable_model_type(variable), variable->shape, &(uint64_t){1});
    MUST(weft_trainer_read(trainer, name, tensor.data, weft_tensor_bytes(&tensor), &test_error));
    return tensor;
}

void assert_variable(WeftTrainer *trainer, const char *name, const char *wanted) {
    WeftTensor got = variable_of(trainer, name), want = text_tensor(wanted);
    assert_close(name, &got, &want, 1e-6);
}

void assert_same_weights(WeftTrainer *one, WeftTrainer *other, double tolerance) {
    EACH (variable, weft_trainer_program(one)->variables->all) {
        const char *name = (*variable)->name;
        if (!variables_find(weft_trainer_program(other)->variables, name))
            continue;
        WeftTensor got = variable_of(one, name), want = variable_of(other, name);
        assert_close(name, &got, &want, tolerance);
    }
}

Staged *stage_model(const char *model, WeftOptions *options, Stage stage) {
    Staged *staged = calloc(1, sizeof *staged);
    ck_assert_msg(test_run(&staged->run, text_model("%s", model), options, NULL) == WEFT_OK, "%s: %s", model,
                  test_error.message);
    weft_options_free(options);
    MUST(request_trace_stages(staged->run.request, &(StageObserver){.last = stage}, &staged->arena,
                              &staged->graph, &test_error));
    return staged;
}

int count_nodes(const Staged *staged, const char *type) {
    int count = 0;
    EACH_NODE (node, staged->graph)
        count += node_is(node, type);
    return count;
}

void staged_free(Staged *staged) {
    arena_free(&staged->arena);
    test_run_free(&staged->run);
    free(staged);
}
