#include "train/trainer.h"
#include "compile/autodiff/optimizer/hyper.h"
#include "compile/autodiff/optimizer/replicas.h"
#include "compile/parameters/parameters.h"
#include "ir/variables/storage.h"
#include "runtime/memory_report.h"
#include "runtime/store.h"
#include "train/stages.h"
#include <stdlib.h>

static WeftStatus start_runner(Runner *runner, const WeftModel *model, const WeftOptions *options,
                               WeftError *error) {
    WeftOptions used = *options;
    if (options->replicas.staging) /* a stage always sums its gradients, and updates when the others do */
        used.train.optimizer.accumulation = MAX(micro_batches(options), 2);
    if (!runner->program)
        TRY(weft_compile(model, &used, &runner->program, error));
    return weft_request_new(runner->program, &runner->request, error);
}

static void stop_runner(const Runner *runner) {
    weft_request_free(runner->request);
    weft_program_free(runner->program);
}

static WeftStatus new_with_defaults(const WeftModel *model, WeftTrainer **out, WeftError *error) {
    WeftOptions *defaults;
    *out = NULL;
    TRY(weft_options_new(&defaults, error));
    WeftStatus status = weft_trainer_new(model, defaults, out, error);
    weft_options_free(defaults);
    return status;
}

WeftStatus weft_trainer_new(const WeftModel *model, const WeftOptions *options, WeftTrainer **out,
                            WeftError *error) {
    if (!options)
        return new_with_defaults(model, out, error);
    WeftTrainer *trainer = *out = calloc(1, sizeof *trainer);
    if (!trainer)
        return error_no_memory(error, sizeof *trainer);
    options_copy(&trainer->options, options);
    trainer->options.train.is_in_trainer = true;
    WeftStatus status = staging_new(options, &trainer->staging, error);
    trainer->options.replicas.staging = trainer->staging;
    if (status == WEFT_OK)
        status = start_runner(&trainer->runners[RUNNER_MAIN], model, &trainer->options, error);
    if (status != WEFT_OK) {
        weft_trainer_free(trainer);
        *out = NULL;
    }
    return status;
}

void weft_trainer_free(WeftTrainer *trainer) {
    if (!trainer)
        return;
    flights_free(trainer);
    for (int kind = N_RUNNERS - 1; kind >= 0; kind--)
        stop_runner(&trainer->runners[kind]);
    weft_trainer_free(trainer->forerunner);
    options_release(&trainer->options);
    staging_free(trainer->staging);
    block_free(&trainer->undo);
    free(trainer);
}

void trainer_make_room(WeftTrainer *trainer, const Runner *spared) {
    for (const Runner *runner = trainer->runners; runner < trainer->runners + N_RUNNERS; runner++)
        if (runner != spared && runner->request)
            request_make_room(runner->request);
    const Runner *scoring = &trainer->runners[RUNNER_SCORING];
    if (scoring != spared && scoring->request && trainer->options.memory_use.limit)
        request_drop_outputs(scoring->request); /* they hold a batch's predictions */
}

WeftStatus trainer_runner(WeftTrainer *trainer, RunnerKind kind, const Runner **out, WeftError *error) {
    *out = &trainer->runners[kind];
    if (kind != RUNNER_COUNTING || !(*out)->request)
        trainer_make_room(trainer, *out);
    if ((*out)->request)
        return WEFT_OK;
    const WeftProgram *first = weft_trainer_program(trainer);
    WeftOptions options = trainer->options;
    options.pool = first->pool;
    if (has_optimizer(&options))
        options.train.variables = first->variables;
    if (kind == RUNNER_ACCUMULATING) {
        options.train.optimizer.accumulation = 2;
    } else {
        options.train.is_scoring = true;
        options.train.only_counts = kind == RUNNER_COUNTING;
        options.train.scores_terms =
            kind == RUNNER_SCORING && trainer->survey.n_divisors && !*trainer->survey.report.mixing;
        options.inspect = (InspectOptions){0};
    }
    if (kind == RUNNER_COUNTING) /* it reads no weight, and so has nothing to spill */
        options.memory_use = (MemoryOptions){.phases = options.memory_use.phases,
                                             .virtual_graphs = options.memory_use.virtual_graphs};
    TRY(start_runner(&trainer->runners[kind], first->model, &options, error));
    store_free((*out)->program->constants); /* frozen weights are held once */
    (*out)->program->constants = store_retain(first->constants);
    return WEFT_OK;
}

WeftStatus trainer_set_micro_batches(WeftTrainer *trainer, unsigned count, WeftError *error) {
    Runner fresh = {0}, *old = &trainer->runners[RUNNER_MAIN];
    WeftOptions options = trainer->options;
    options.train.optimizer.accumulation = count;
    options.train.variables = old->program->variables;
    WeftStatus status = start_runner(&fresh, old->program->model, &options, error);
    if (status == WEFT_OK) {
        SWAP(fresh, *old);
        trainer->options.train.optimizer.accumulation = count;
        if (trainer->staging)
            trainer->staging->micro_batches = count;
    }
    stop_runner(&fresh);
    return status;
}

WeftStatus trainer_with_weights(WeftTrainer *trainer, const char *const *names, size_t count,
                                WeftTrainer **out, WeftError *error) {
    const WeftProgram *program = weft_trainer_program(trainer);
    WeftOptions options = trainer->options;
    memset(&options.train.listed, 0, sizeof options.train.listed);
    for (size_t i = 0; i < count; i++)
        OPTIONS_PUSH(&options, &options.train.listed, options_text(&options, names[i]));
    TRY(weft_trainer_new(model_as_given(program->model), &options, out, error));
    weft_trainer_observe(*out, trainer->observer, trainer->observer_context);
    return WEFT_OK;
}

unsigned weft_trainer_micro_batches(const WeftTrainer *trainer) {
    return micro_batches(&trainer->options);
}

WeftProgram *weft_trainer_program(const WeftTrainer *trainer) {
    return trainer->runners[RUNNER_MAIN].program;
}

WeftRequest *weft_trainer_request(const WeftTrainer *trainer) {
    return trainer->runners[trainer->stepping].request;
}

uint64_t weft_trainer_steps(const WeftTrainer *trainer) {
    return trainer->steps;
}

bool weft_trainer_is_between_steps(const WeftTrainer *trainer) {
    return !trainer->is_torn;
}

void weft_trainer_observe(WeftTrainer *trainer, WeftPredictionObserver *observer, void *context) {
    trainer->observer = observer;
    trainer->observer_context = context;
}

size_t weft_trainer_state_bytes(const WeftTrainer *trainer) {
    const TrainState *train = weft_trainer_program(trainer)->train;
    size_t bytes = 0;
    for (size_t i = 0; train && i < train->state.count; i++)
        if (variable_is_here(variable_holder(train->state.items[i])))
            bytes += variable_local_bytes(variable_holder(train->state.items[i]));
    return bytes;
}

WeftStatus weft_trainer_set_hyper(WeftTrainer *trainer, const char *weight, WeftHyper hyper, double value,
                                  WeftError *error) {
    return hyper_change(weft_trainer_program(trainer), &(HyperSetting){weight, hyper, value, true}, error);
}

/* ---- Running ---- */

WeftStatus feed_replicas(const Runner *runner, const char *name, WeftType type, Shape shape, const void *data,
                         WeftError *error) {
    WeftTensor tensor = {type, shape, (void *)data};
    if (runner->program->replicas > 1) {
        if (shape.rank >= MAX_RANK)
            return error_set(error, WEFT_UNSUPPORTED, "'%s' has no room for an axis of replicas", name);
        tensor.shape = (Shape){shape.rank + 1, {runner->program->replicas}};
        copy_bytes(tensor.shape.dims + 1, shape.dims, (size_t)shape.rank * sizeof *shape.dims);
    }
    return weft_request_set_input(runner->request, name, &tensor, error);
}

WeftStatus feed_part_weights(const Runner *runner, const PartWeights *weights, WeftError *error) {
    if (!map_get(&runner->program->input_by_name, WEFT_SHARE_INPUT))
        return WEFT_OK;
    TRY(feed_replicas(runner, WEFT_SHARE_INPUT, WEFT_FLOAT64, SCALAR_SHAPE, weights->shares, error));
    return feed_replicas(runner, WEFT_DIVISORS_INPUT, WEFT_FLOAT64, SHAPE(weights->n_divisors),
                         weights->divisors, error);
}

/* Whether the failed step has left no trace in what a checkpoint holds. */
static bool take_back(WeftTrainer *trainer, const Runner *runner, size_t count) {
    const WeftOptimizer *optimizer = &runner->program->options.train.optimizer;
    bool accumulates_in_state = count > 1 && optimizer->kind == WEFT_SGD && !optimizer->separates_velocity;
    return !accumulates_in_state && !request_began_update(runner->request) &&
           undo_restore(runner->program, &trainer->undo, NULL) == WEFT_OK;
}

void weft_trainer_reseed(WeftTrainer *trainer, uint64_t seed) {
    trainer->reseeding = (Reseeding){true, seed, trainer->steps};
}

RunPosition position_of_part(const WeftTrainer *trainer, const WeftProgram *program, size_t index,
                             size_t count) {
    return (RunPosition){
        .step = trainer->steps,
        .first_part = (size_t)first_replica(program) * count + index * (size_t)program->replicas,
        .part_stride = 1,
        .skips_update = index + 1 < count,
        .reseeding = trainer->reseeding,
    };
}

WeftStatus run_micro_batch(WeftTrainer *trainer, const Runner *runner, size_t index, size_t count,
                           WeftError *error) {
    const WeftProgram *program = runner->program;
    *request_position(runner->request) = position_of_part(trainer, program, index, count);
    bool updates = has_optimizer(&program->options);
    if (updates && index == 0)
        TRY(undo_remember(program, &trainer->undo, error));
    WeftStatus status = weft_request_run(runner->request, error);
    if (updates && status != WEFT_OK && !take_back(trainer, runner, count))
        trainer->is_torn = true;
    TRY(status);
    trainer->steps += index + 1 == count;
    return WEFT_OK;
}

/* ---- Weights ---- */

static WeftStatus find_variable(const WeftTrainer *trainer, const char *name, size_t bytes, Variable **out,
                                WeftError *error) {
    if (!(*out = variables_find(weft_trainer_program(trainer)->variables, name)))
        return error_set(error, WEFT_INVALID, "'%s' is no trained weight, statistic or optimizer state",
                         name);
    size_t wanted = variable_whole_elements(*out) * weft_type_size(variable_model_type(*out));
    if (bytes != wanted)
        return error_set(error, WEFT_INVALID, "'%s' has %zu bytes, not %zu", name, wanted, bytes);
    return WEFT_OK;
}

WeftStatus weft_trainer_read(WeftTrainer *trainer, const char *name, void *to, size_t bytes,
                             WeftError *error) {
    Variable *variable;
    TRY(find_variable(trainer, name, bytes, &variable, error));
    return variable_read_narrow(variable, 0, variable_whole_elements(variable), to, error);
}

WeftStatus weft_trainer_write(WeftTrainer *trainer, const char *name, const void *from, size_t bytes,
                              WeftError *error) {
    Variable *variable;
    TRY(find_variable(trainer, name, bytes, &variable, error));
    return variable_write_narrow(variable, 0, variable_whole_elements(variable), from, error);
}

/* No rank of a pipeline need have room for the whole model, so rank 0 collects it in a file. */
static WeftStatus make_room_for_stages(const WeftProgram *program, Spill *spill, WeftError *error) {
    Site site = job_site(&program->options);
    size_t bytes = 1;
    EACH (variable, program->variables->all)
        bytes += (*variable)->initial ? stored_bytes((*variable)->initial) : 0;
    spill->folder = program->options.memory_use.spill_folder;
    spill->folder = spill->folder ? spill->folder : spill_usual_folder();
    WeftError fault = {0};
    if (site.rank == 0)
        fault.status = spill_reserve(spill, bytes, &fault);
    return ranks_share_failure(&site, &fault, error);
}

WeftStatus weft_trainer_save_model(WeftTrainer *trainer, const char *path, WeftError *error) {
    SCOPED_ARENA(scratch);
    trainer_make_room(trainer, NULL);
    const WeftProgram *program = weft_trainer_program(trainer);
    NewWeights weights = {0};
    __attribute__((cleanup(spill_close))) Spill collected = {0};
    size_t offset = 0;
    if (trainer->staging)
        TRY(make_room_for_stages(program, &collected, error));
    EACH (variable, program->variables->all) {
        if (!(*variable)->initial)
            continue;
        NewWeight weight = {(*variable)->name};
        TRY(variable_require_finite(*variable, weight_label(program->train, weight.name), error));
        TRY(trainer->staging ? variable_park(*variable, &collected, offset, &weight.data, error)
                             : variable_contents(*variable, &scratch, &weight.data, error));
        offset += stored_bytes(&weight.data);
        if (!ARRAY_PUSH(&scratch, &weights, weight))
            return arena_error(&scratch, error);
    }
    if (job_site(&program->options).rank > 0)
        return WEFT_OK;
    WeftModel *model;
    if (program->train && program->train->analysis)
        TRY(model_for_saving(program->train->analysis, &scratch, &weights, &model, error));
    else
        model = model_retain(program->model);
    ModelChanges changes = {weights.items, weights.count, .is_for_inference = true};
    WeftStatus status = model_save(model, &changes, path, error);
    weft_model_free(model);
    return status;
}
