/* Stepping and scoring on whole batches. A batch is cut into rounds; in each, the replicas of all processes
 * take equally many samples. Each part's mean loss counts by its share of the batch. */
#include "compile/autodiff/optimizer/replicas.h"
#include "compile/autodiff/optimizer/update.h"
#include "ir/numbers.h"
#include "train/trainer.h"
#include <weft/events.h>

typedef struct {
    size_t size;   /* samples for each replica */
    size_t takers; /* the first so many replicas; the others repeat samples, with a share of 0 */
} Round;

typedef struct {
    size_t left, unit, most, replicas;
} Cutter;

size_t weft_trainer_fixed_batch(const WeftTrainer *trainer) {
    EACH (port, weft_trainer_program(trainer)->inputs)
        if (!port->has_default && port->shape.rank > 0 && port->shape.dims[0] > 0)
            return (size_t)port->shape.dims[0];
    return 0;
}

static Cutter cutter_for(const WeftTrainer *trainer, size_t samples) {
    const WeftProgram *program = weft_trainer_program(trainer);
    size_t replicas = (size_t)program->global_replicas, rounds = micro_batches(&program->options);
    size_t unit = MAX(weft_trainer_fixed_batch(trainer), 1);
    size_t most = weft_trainer_fixed_batch(trainer) ? unit : CEIL_DIV(samples, replicas * rounds);
    return (Cutter){samples - samples % unit, unit, most, replicas};
}

static bool next_round(Cutter *cutter, Round *round) {
    size_t units = cutter->left / cutter->unit;
    *round = units < cutter->replicas
                 ? (Round){cutter->unit, units}
                 : (Round){MIN(units / cutter->replicas * cutter->unit, cutter->most), cutter->replicas};
    cutter->left -= round->size * round->takers;
    return units > 0;
}

static size_t takers_here(const WeftProgram *program, Round round) {
    size_t before = MIN(round.takers, (size_t)first_replica(program));
    return MIN(round.takers - before, (size_t)program->replicas);
}

void weft_trainer_share(const WeftTrainer *trainer, size_t samples, size_t *first, size_t *count) {
    const WeftProgram *program = weft_trainer_program(trainer);
    Cutter cutter = cutter_for(trainer, samples);
    *first = *count = 0;
    for (Round round; next_round(&cutter, &round);) {
        *first += round.size * MIN(round.takers, (size_t)first_replica(program));
        *count += round.size * takers_here(program, round);
    }
    if (*count == 0) { /* it still needs something to repeat */
        *first = 0;
        *count = MIN(cutter.unit, samples);
    }
}

/* ---- Feeding ---- */

static WeftStatus check_batch(const WeftTrainer *trainer, const WeftBatch *batch, WeftError *error) {
    size_t unit = MAX(weft_trainer_fixed_batch(trainer), 1), first, rows;
    weft_trainer_share(trainer, batch->samples, &first, &rows);
    if (!weft_trainer_program(trainer)->train)
        return error_set(error, WEFT_INVALID, "the trainer has no loss");
    if (batch->samples == 0 || batch->samples % unit)
        return error_set(error, WEFT_INVALID,
                         "the model takes %zu samples at a time, so a batch cannot have %zu", unit,
                         batch->samples);
    for (const WeftFeed *feed = batch->feeds; feed < batch->feeds + batch->n_feeds; feed++) {
        const Shape *shape = &feed->tensor.shape;
        if (shape->rank < 1 || shape->rank > MAX_RANK || !shape_is_valid(shape) ||
            (size_t)shape->dims[0] != rows)
            return error_set(error, WEFT_INVALID, "the first axis of '%s' should count %zu samples",
                             feed->name, rows);
    }
    return WEFT_OK;
}

static size_t row_elements(const WeftFeed *feed) {
    return (size_t)shape_product(&feed->tensor.shape, 1, feed->tensor.shape.rank);
}

/* `takers` replicas get `size` samples each, from sample `first` on. */
static WeftStatus feed_round(const Runner *runner, const WeftBatch *batch, size_t first, size_t size,
                             size_t takers, Arena *scratch, WeftError *error) {
    size_t replicas = (size_t)runner->program->replicas;
    for (const WeftFeed *feed = batch->feeds; feed < batch->feeds + batch->n_feeds; feed++) {
        size_t row = row_elements(feed) * weft_type_size(feed->tensor.type), part = size * row;
        const char *all = feed->tensor.data, *data = all ? all + first * row : NULL;
        if (all && takers < replicas) {
            char *filled = arena_alloc(scratch, replicas, part);
            if (!filled)
                return arena_error(scratch, error);
            for (size_t i = 0; i < replicas; i++)
                copy_bytes(filled + i * part, i < takers ? data + i * part : all, part);
            data = filled;
        }
        Shape shape = feed->tensor.shape;
        shape.dims[0] = (int64_t)size;
        TRY(feed_replicas(runner, feed->name, feed->tensor.type, shape, data, error));
    }
    return WEFT_OK;
}

/* What the loss of these samples is a mean over: their labels that are not ignored, or else the samples. */
static double weight_of(const TrainState *train, const WeftBatch *batch, size_t first, size_t count) {
    for (const WeftFeed *feed = batch->feeds; feed < batch->feeds + batch->n_feeds; feed++) {
        if (train->loss_kind != LOSS_CROSS_ENTROPY || !same_text(feed->name, train->target) ||
            feed->tensor.type != WEFT_INT64 || !feed->tensor.data)
            continue;
        const int64_t *labels = (const int64_t *)feed->tensor.data + first * row_elements(feed);
        size_t labelled = 0;
        for (size_t i = 0; i < count * row_elements(feed); i++)
            labelled += labels[i] != train->ignore_index;
        return (double)labelled;
    }
    return (double)count;
}

static double loss_on(const Runner *runner, size_t replica) {
    const WeftTensor *loss = weft_request_output(runner->request, runner->program->train->loss);
    return load_double(loss->type, loss->data, replica);
}

/* ---- Stepping ---- */

typedef struct {
    const Runner *runner;
    size_t rounds;
    double weight; /* of the whole batch; at first, of this process's share */
    double *shares;
} Stepping;

static WeftStatus require_separate_velocity(const WeftProgram *program, WeftError *error) {
    EACH (weight, program->train->weights)
        if (program->global_replicas > 1 && is_sgd1(&program->options, weight->about.name))
            return error_set(
                error, WEFT_INVALID,
                "a batch that the replicas cannot share equally needs SGD's velocity to be separate");
    return WEFT_OK;
}

static WeftStatus start_step(WeftTrainer *trainer, const WeftBatch *batch, Stepping *step, Arena *scratch,
                             WeftError *error) {
    const WeftProgram *program = weft_trainer_program(trainer);
    if (!has_optimizer(&program->options) || program->options.train.optimizer.reduction != WEFT_SUM)
        return error_set(error, WEFT_INVALID, "a step needs an optimizer whose reduction is WEFT_SUM");
    TRY(check_batch(trainer, batch, error));
    *step = (Stepping){.shares = ARENA_NEW(scratch, double, program->replicas)};
    if (!step->shares)
        return arena_error(scratch, error);
    Cutter cutter = cutter_for(trainer, batch->samples);
    size_t taken = 0;
    for (Round round; next_round(&cutter, &round); step->rounds++)
        taken += round.size * takers_here(program, round);
    step->weight = weight_of(program->train, batch, 0, taken);
    bool must_accumulate = step->rounds > 1 && micro_batches(&program->options) == 1;
    if (must_accumulate)
        TRY(require_separate_velocity(program, error));
    return trainer_runner(trainer, must_accumulate ? RUNNER_ACCUMULATING : RUNNER_MAIN, &step->runner, error);
}

static WeftStatus plan_first_round(WeftTrainer *trainer, const WeftBatch *batch, WeftError *error) {
    SCOPED_ARENA(scratch);
    Stepping step;
    TRY(start_step(trainer, batch, &step, &scratch, error));
    Cutter cutter = cutter_for(trainer, batch->samples);
    Round round;
    next_round(&cutter, &round);
    TRY(feed_round(step.runner, batch, 0, round.size, takers_here(step.runner->program, round), &scratch,
                   error));
    TRY(feed_shares(step.runner, step.shares, error));
    return weft_request_plan(step.runner->request, error);
}

/* Smaller micro batches give the same result, unless something looks at a whole one or counts them. */
static bool may_cut_finer(const WeftTrainer *trainer, size_t samples) {
    const WeftProgram *program = weft_trainer_program(trainer);
    EACH (weight, program->train->weights)
        if (weight->about.role == WEFT_WEIGHT_STATISTIC && !program->options.train.keeps_modes)
            return false;
    EACH_NODE (node, program->model->graph)
        if (node_is(node, "Dropout") || (node_is(node, "BatchNormalization") && node->n_out > 1))
            return false;
    return !weft_trainer_fixed_batch(trainer) && cutter_for(trainer, samples).most > 1 &&
           !trainer->runners[RUNNER_SCORING].program && !trainer->runners[RUNNER_ACCUMULATING].program;
}

WeftStatus weft_trainer_plan(WeftTrainer *trainer, const WeftBatch *batch, WeftError *error) {
    WeftError attempt = {0}, closest = {0};
    size_t least_limit = SIZE_MAX;
    while (plan_first_round(trainer, batch, &attempt) != WEFT_OK) {
        const WeftProgram *program = weft_trainer_program(trainer);
        if (attempt.status != WEFT_CHECK_FAILED)
            return error_copy(error, &attempt);
        if (program->least_limit < least_limit) {
            least_limit = program->least_limit;
            closest = attempt;
        }
        if (!may_cut_finer(trainer, batch->samples))
            return error_copy(error, &closest);
        TRY(trainer_set_micro_batches(trainer, 2 * micro_batches(&program->options), error));
    }
    return WEFT_OK;
}

WeftStatus weft_trainer_step(WeftTrainer *trainer, const WeftBatch *batch, double *loss, WeftError *error) {
    SCOPED_ARENA(scratch);
    Stepping step;
    TRY(start_step(trainer, batch, &step, &scratch, error));
    WeftProgram *program = step.runner->program;
    TRY(sum_over_processes(program, &step.weight, 1, error));
    Cutter cutter = cutter_for(trainer, batch->samples);
    size_t first = 0, index = 0;
    *loss = 0;
    for (Round round; next_round(&cutter, &round); index++) {
        size_t takers = takers_here(program, round);
        TRY(feed_round(step.runner, batch, first, round.size, takers, &scratch, error));
        for (size_t i = 0; i < (size_t)program->replicas; i++)
            step.shares[i] = i < takers
                                 ? weight_of(program->train, batch, first + i * round.size, round.size) /
                                       MAX(step.weight, 1)
                                 : 0;
        TRY(run_micro_batch(trainer, step.runner, step.shares, index, step.rounds, error));
        for (size_t i = 0; i < takers; i++)
            *loss += step.shares[i] * loss_on(step.runner, i);
        first += takers * round.size;
    }
    TRY(sum_over_processes(program, loss, 1, error));
    weft_recorder_add_loss(program->options.inspect.recorder, trainer->steps, *loss, false);
    return WEFT_OK;
}

/* ---- Scoring ---- */

static void count_labels(const Runner *runner, size_t takers, WeftScore *score) {
    const WeftTensor *labels = weft_request_output(runner->request, SCORED_LABELS);
    const int64_t *wanted = labels->data,
                  *chosen = weft_request_output(runner->request, SCORED_PREDICTIONS)->data;
    for (size_t i = 0; i < weft_tensor_elements(labels) / (size_t)runner->program->replicas * takers; i++) {
        if (wanted[i] < 0)
            continue;
        score->labelled++;
        score->correct += wanted[i] == chosen[i];
        if (score->observe)
            score->observe(score->context, wanted[i], chosen[i]);
    }
}

static WeftStatus add_scores(WeftProgram *program, const WeftScore *own, WeftScore *score, WeftError *error) {
    double sums[] = {own->loss, own->weight, (double)own->labelled, (double)own->correct};
    TRY(sum_over_processes(program, sums, COUNT(sums), error));
    score->loss += sums[0];
    score->weight += sums[1];
    score->labelled += (uint64_t)sums[2];
    score->correct += (uint64_t)sums[3];
    return WEFT_OK;
}

WeftStatus weft_trainer_evaluate(WeftTrainer *trainer, const WeftBatch *batch, WeftScore *score,
                                 WeftError *error) {
    SCOPED_ARENA(scratch);
    const Runner *runner;
    TRY(check_batch(trainer, batch, error));
    TRY(trainer_runner(trainer, RUNNER_SCORING, &runner, error));
    WeftScore own = {.observe = score->observe, .context = score->context};
    Cutter cutter = cutter_for(trainer, batch->samples);
    size_t first = 0;
    for (Round round; next_round(&cutter, &round);) {
        size_t takers = takers_here(runner->program, round);
        TRY(feed_round(runner, batch, first, round.size, takers, &scratch, error));
        TRY(weft_request_run(runner->request, error));
        count_labels(runner, takers, &own);
        for (size_t i = 0; i < takers; i++, first += round.size) {
            double weight = weight_of(runner->program->train, batch, first, round.size);
            own.loss += weight * loss_on(runner, i);
            own.weight += weight;
        }
    }
    return add_scores(runner->program, &own, score, error);
}
