/* One update from a whole batch. Each part's loss counts by its share of the samples, and divides by the
 * counts of the whole (compile/autodiff/quotients.h). */
#include "compile/autodiff/optimizer/replicas.h"
#include "compile/autodiff/optimizer/update.h"
#include "train/stages.h"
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
    double loss;
} Stepping;

static WeftStatus require_separate_velocity(const WeftProgram *program, WeftError *error) {
    EACH (weight, program->train->weights)
        if (program->global_replicas > 1 && is_sgd1(&program->options, weight->about.name))
            return error_set(
                error, WEFT_INVALID,
                "a batch that the replicas cannot share equally needs SGD's velocity to be separate");
    return WEFT_OK;
}

static WeftStatus make_weights(PartWeights *weights, size_t replicas, Arena *arena, WeftError *error) {
    weights->shares = ARENA_NEW(arena, double, replicas);
    weights->divisors = ARENA_NEW(arena, double, weights->n_divisors *replicas);
    return weights->shares && weights->divisors ? WEFT_OK : arena_error(arena, error);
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

    step->weights.n_divisors =
        step->survey && !*step->survey->report.mixing ? (size_t)step->survey->n_divisors : 0;
    TRY(make_weights(&step->weights, (size_t)program->replicas, step->scratch, error));

    step->rounds = count_rounds(trainer, samples);
    /* The variables have settled around that runner's plan, and the other's may need more room. */
    bool keeps_accumulating = program->options.memory_use.limit && trainer->stepping == RUNNER_ACCUMULATING;
    bool must_accumulate = (step->rounds > 1 || keeps_accumulating) && micro_batches(&program->options) == 1;
    if (must_accumulate)
        TRY(require_separate_velocity(program, error));
    RunnerKind kind = must_accumulate ? RUNNER_ACCUMULATING : RUNNER_MAIN;
    TRY(trainer_runner(trainer, kind, &step->runner, error));
    trainer->stepping = kind;
    return WEFT_OK;
}

static WeftStatus plan_round(Stepping *step, WeftError *error) {
    Cutter cutter = cutter_for(step->trainer, step->batch->samples);
    Round round;
    next_round(&cutter, &round);
    TRY(feed_round(step->runner, step->batch, 0, round, step->scratch, error));
    TRY(feed_part_weights(step->runner, &step->weights, error));
    TRY(awaits_cut(step->trainer) ? cut_and_plan(step->trainer, error)
                                  : weft_request_plan(step->runner->request, error));
    if (!step->survey)
        return WEFT_OK;
    return require_sound_cut(step->survey, step->batch->samples,
                             count_parts(step->trainer, step->batch->samples), error);
}

/* ---- Planning ---- */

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
    if (trainer->staging && !awaits_cut(trainer)) /* the other stages would not follow */
        return false;
    return !weft_trainer_fixed_batch(trainer) && cutter_for(trainer, samples).most > 1;
}

static WeftStatus plan_first_round(WeftTrainer *trainer, const WeftBatch *batch, WeftError *error) {
    SCOPED_ARENA(scratch);
    Stepping step = {.trainer = trainer, .batch = batch, .scratch = &scratch};
    TRY(start_step(&step, error));
    WeftProgram *program = step.runner->program;
    const Survey *survey = NULL;
    if (program->options.memory_use.limit && can_cut_finer(trainer, batch->samples))
        TRY(trainer_survey(trainer, batch, &survey, error));
    program->has_finer_cut = survey && !objection_to_cutting(survey);
    WeftStatus status = plan_round(&step, error);
    program->has_finer_cut = false;
    return status;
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
        TRY(trainer_set_micro_batches(trainer, 2 * weft_trainer_micro_batches(trainer), error));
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
    return weft_transport_sum(site_of(&counter->program->options).transport, step->counts, n_counts, error);
}

static double share_of_loss(const Stepping *step, Round round) {
    return step->survey && step->survey->loss_is_sum ? 1 : (double)round.size / (double)step->batch->samples;
}

/* Each round's numbers are its own, since a stage has several rounds under way. */
static WeftStatus weigh_round(void *context, const Runner *runner, Round round, Arena *copies,
                              WeftError *error) {
    Stepping *step = context;
    size_t replicas = (size_t)runner->program->replicas;
    PartWeights *weights = &step->weights;
    TRY(make_weights(weights, replicas, copies, error));
    double share = (double)round.size / (double)step->batch->samples;
    for (size_t replica = 0; replica < replicas; replica++) {
        weights->shares[replica] =
            replica < takers_here(runner->program, round) ? share_of_loss(step, round) : 0;
        for (size_t i = 0; i < weights->n_divisors; i++) {
            const Divisor *divisor = &step->survey->divisors[i];
            weights->divisors[replica * weights->n_divisors + i] =
                divisor_of(divisor, step->counts[i]) * (divisor->is_mean ? 1 : share);
        }
    }
    return feed_part_weights(runner, weights, error);
}

static void add_loss(void *context, const Runner *runner, Round round) {
    Stepping *step = context;
    for (size_t replica = 0; replica < takers_here(runner->program, round); replica++)
        step->loss +=
            share_of_loss(step, round) * number_on(runner, runner->program->train->loss, replica, 0, 1);
}

static WeftStatus run_rounds(Stepping *step, WeftError *error) {
    Cutter cutter = cutter_for(step->trainer, step->batch->samples);
    size_t first = 0, index = 0;
    for (Round round; next_round(&cutter, &round); index++) {
        SCOPED_ARENA(copies);
        TRY(feed_round(step->runner, step->batch, first, round, &copies, error));
        TRY(weigh_round(step, step->runner, round, &copies, error));
        TRY(run_micro_batch(step->trainer, step->runner, index, step->rounds, error));
        add_loss(step, step->runner, round);
        first += round.size * takers_here(step->runner->program, round);
    }
    return WEFT_OK;
}

/* After a failure, other stages may have made their updates. */
static WeftStatus run_rounds_in_stages(Stepping *step, WeftError *error) {
    WeftTrainer *trainer = step->trainer;
    WeftStatus status = run_through_stages(trainer, step->runner, step->batch,
                                           &(RoundHooks){weigh_round, add_loss, step}, error);
    trainer->is_torn |= status != WEFT_OK;
    trainer->steps += status == WEFT_OK;
    return status;
}

WeftStatus weft_trainer_step(WeftTrainer *trainer, const WeftBatch *batch, double *loss, WeftError *error) {
    SCOPED_ARENA(scratch);
    Stepping step = {.trainer = trainer, .batch = batch, .scratch = &scratch};
    if (awaits_cut(trainer))
        TRY(weft_trainer_plan(trainer, batch, error));
    TRY(start_step(&step, error));
    if (step.survey && !step.survey->is_followed)
        TRY(plan_round(&step, error));
    if (step.weights.n_divisors)
        TRY(count_whole_batch(&step, error));
    WeftProgram *program = step.runner->program;
    TRY(trainer->staging ? run_rounds_in_stages(&step, error) : run_rounds(&step, error));
    *loss = step.loss;
    TRY(sum_over_processes(program, loss, 1, error));
    weft_recorder_add_loss(program->options.inspect.recorder, trainer->steps, *loss, false);
    return WEFT_OK;
}
