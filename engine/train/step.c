/* One update from a whole batch. Each part's loss counts by its share of the samples, and divides by the
 * counts of the whole (compile/autodiff/quotients.h). */
#include "compile/autodiff/optimizer/replicas.h"
#include "compile/autodiff/optimizer/update.h"
#include "train/parts.h"
#include <weft/events.h>

typedef struct {
    WeftTrainer *trainer;
    const WeftBatch *batch;
    const Runner *runner;
    Arena *scratch;
    size_t rounds;
    const Survey *survey; /* NULL if the batch stays whole */
    double counts[MOST_QUOTIENTS];
    PartWeights weights;
} Stepping;

static WeftStatus require_separate_velocity(const WeftProgram *program, WeftError *error) {
    EACH (weight, program->train->weights)
        if (program->global_replicas > 1 && is_sgd1(&program->options, weight->about.name))
            return error_set(
                error, WEFT_INVALID,
                "a batch that the replicas cannot share equally needs SGD's velocity to be separate");
    return WEFT_OK;
}

static WeftStatus start_step(Stepping *step, WeftError *error) {
    WeftTrainer *trainer = step->trainer;
    const WeftProgram *program = weft_trainer_program(trainer);
    size_t samples = step->batch->samples;
    if (!has_optimizer(&program->options) || program->options.train.optimizer.reduction != WEFT_SUM)
        return error_set(error, WEFT_INVALID, "a step needs an optimizer whose reduction is WEFT_SUM");
    TRY(check_batch(trainer, step->batch, error));
    size_t parts = count_parts(trainer, samples);
    if (parts > 1)
        TRY(trainer_survey(trainer, step->batch, &step->survey, error));
    if (step->survey && step->survey->is_followed) /* or else planning finds a better reason to fail */
        TRY(require_sound_cut(step->survey, samples, parts, error));

    size_t replicas = (size_t)program->replicas;
    size_t n_divisors = step->survey && !*step->survey->report.mixing ? (size_t)step->survey->n_divisors : 0;
    step->weights = (PartWeights){.shares = ARENA_NEW(step->scratch, double, replicas),
                                  .divisors = ARENA_NEW(step->scratch, double, replicas *n_divisors),
                                  .n_divisors = n_divisors};
    if (!step->weights.shares || !step->weights.divisors)
        return arena_error(step->scratch, error);

    Cutter cutter = cutter_for(trainer, samples);
    for (Round round; next_round(&cutter, &round);)
        step->rounds++;
    bool must_accumulate = step->rounds > 1 && micro_batches(&program->options) == 1;
    if (must_accumulate)
        TRY(require_separate_velocity(program, error));
    return trainer_runner(trainer, must_accumulate ? RUNNER_ACCUMULATING : RUNNER_MAIN, &step->runner, error);
}

static WeftStatus plan_round(Stepping *step, WeftError *error) {
    Cutter cutter = cutter_for(step->trainer, step->batch->samples);
    Round round;
    next_round(&cutter, &round);
    TRY(feed_round(step->runner, step->batch, 0, round, step->scratch, error));
    TRY(feed_part_weights(step->runner, &step->weights, error));
    TRY(weft_request_plan(step->runner->request, error));
    if (!step->survey)
        return WEFT_OK;
    return require_sound_cut(step->survey, step->batch->samples,
                             count_parts(step->trainer, step->batch->samples), error);
}

/* ---- Planning ---- */

static WeftStatus plan_first_round(WeftTrainer *trainer, const WeftBatch *batch, WeftError *error) {
    SCOPED_ARENA(scratch);
    Stepping step = {.trainer = trainer, .batch = batch, .scratch = &scratch};
    TRY(start_step(&step, error));
    return plan_round(&step, error);
}

/* Why smaller micro batches would change the result; NULL if they would not. */
static const char *objection_to_cutting(const Survey *survey) {
    if (*survey->report.mixing)
        return survey->report.mixing;
    if (*survey->report.normalizing)
        return survey->report.normalizing;
    return survey->is_random ? "each part would draw other random numbers" : NULL;
}

static bool can_cut_finer(const WeftTrainer *trainer, size_t samples) {
    for (int kind = RUNNER_MAIN + 1; kind < N_RUNNERS; kind++)
        if (trainer->runners[kind].program)
            return false;
    return !weft_trainer_fixed_batch(trainer) && cutter_for(trainer, samples).most > 1;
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
        if (!can_cut_finer(trainer, batch->samples))
            return error_copy(error, &closest);
        const Survey *survey;
        TRY(trainer_survey(trainer, batch, &survey, error));
        const char *objection = objection_to_cutting(survey);
        if (objection) {
            error_append(&closest, closest.status, "The batch stays whole: %s", objection);
            return error_copy(error, &closest);
        }
        TRY(trainer_set_micro_batches(trainer, 2 * micro_batches(&program->options), error));
    }
    return WEFT_OK;
}

/* ---- Stepping ---- */

static WeftStatus count_whole_batch(Stepping *step, WeftError *error) {
    const Runner *counter;
    size_t n_counts = step->weights.n_divisors, first = 0;
    TRY(trainer_runner(step->trainer, RUNNER_COUNTING, &counter, error));
    Cutter cutter = cutter_for(step->trainer, step->batch->samples);
    for (Round round; next_round(&cutter, &round);) {
        SCOPED_ARENA(copies);
        TRY(feed_round(counter, step->batch, first, round, &copies, error));
        TRY(weft_request_run(counter->request, error));
        double share = (double)round.size / (double)step->batch->samples;
        for (size_t replica = 0; replica < takers_here(counter->program, round);
             replica++, first += round.size)
            for (size_t i = 0; i < n_counts; i++)
                step->counts[i] += number_on(counter, QUOTIENT_COUNTS, replica, i, n_counts) *
                                   (step->survey->divisors[i].is_mean ? share : 1);
    }
    return sum_over_processes(counter->program, step->counts, n_counts, error);
}

static void weigh_round(Stepping *step, Round round) {
    const WeftProgram *program = step->runner->program;
    PartWeights *weights = &step->weights;
    double share = (double)round.size / (double)step->batch->samples;
    for (size_t replica = 0; replica < (size_t)program->replicas; replica++) {
        bool adds_up = step->survey && step->survey->loss_is_sum;
        weights->shares[replica] = replica >= takers_here(program, round) ? 0 : adds_up ? 1 : share;
        for (size_t i = 0; i < weights->n_divisors; i++) {
            const Divisor *divisor = &step->survey->divisors[i];
            weights->divisors[replica * weights->n_divisors + i] =
                divisor_of(divisor, step->counts[i]) * (divisor->is_mean ? 1 : share);
        }
    }
}

WeftStatus weft_trainer_step(WeftTrainer *trainer, const WeftBatch *batch, double *loss, WeftError *error) {
    SCOPED_ARENA(scratch);
    Stepping step = {.trainer = trainer, .batch = batch, .scratch = &scratch};
    TRY(start_step(&step, error));
    if (step.survey && !step.survey->is_followed)
        TRY(plan_round(&step, error));
    if (step.weights.n_divisors)
        TRY(count_whole_batch(&step, error));
    WeftProgram *program = step.runner->program;
    Cutter cutter = cutter_for(trainer, batch->samples);
    size_t first = 0, index = 0;
    *loss = 0;
    for (Round round; next_round(&cutter, &round); index++) {
        SCOPED_ARENA(copies);
        TRY(feed_round(step.runner, batch, first, round, &copies, error));
        weigh_round(&step, round);
        TRY(run_micro_batch(trainer, step.runner, &step.weights, index, step.rounds, error));
        for (size_t replica = 0; replica < takers_here(program, round); replica++, first += round.size)
            *loss +=
                step.weights.shares[replica] * number_on(step.runner, program->train->loss, replica, 0, 1);
    }
    TRY(sum_over_processes(program, loss, 1, error));
    weft_recorder_add_loss(program->options.inspect.recorder, trainer->steps, *loss, false);
    return WEFT_OK;
}
