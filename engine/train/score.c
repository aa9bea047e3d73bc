/* Scoring batches, so that the loss is that of all their samples together, however they were batched. */
#include "compile/autodiff/optimizer/replicas.h"
#include "train/stages.h"

/* What WeftScore.running_sums holds, and after it what ranks add up as well. */
enum {
    SUM_SAMPLES,
    SUM_REST,
    SUM_COUNTS,
    SUM_TERMS = SUM_COUNTS + MOST_QUOTIENTS,
    N_RUNNING = SUM_TERMS + MOST_QUOTIENTS,
    SUM_LABELLED = N_RUNNING,
    SUM_CORRECT,
    N_SUMS
};

static_assert(sizeof((WeftScore *)0)->running_sums == N_RUNNING * sizeof(double), "they are public");

static void count_labels(const Runner *runner, size_t takers, const WeftScore *score, double sums[]) {
    const WeftTensor *labels = weft_request_output(runner->request, SCORED_LABELS);
    const int64_t *wanted = labels->data,
                  *chosen = weft_request_output(runner->request, SCORED_PREDICTIONS)->data;
    for (size_t i = 0; i < weft_tensor_elements(labels) / (size_t)runner->program->replicas * takers; i++) {
        if (wanted[i] < 0)
            continue;
        sums[SUM_LABELLED]++;
        sums[SUM_CORRECT] += wanted[i] == chosen[i];
        if (score->observe)
            score->observe(score->context, wanted[i], chosen[i]);
    }
}

static void show_predictions(const WeftTrainer *trainer, const Runner *runner, size_t takers) {
    const WeftTensor *labels = weft_request_output(runner->request, SCORED_LABELS);
    const WeftTensor *values = weft_request_output(runner->request, SCORED_VALUES);
    size_t width = (size_t)values->shape.dims[values->shape.rank - 1],
           n_labels = weft_tensor_elements(labels);
    if (!trainer->observer || !width)
        return;
    size_t rows = n_labels ? n_labels : weft_tensor_elements(values) / width;
    bool has_flags = loss_kind_of(runner->program->train->terms.items) == WEFT_LOSS_OF_FLAGS;
    WeftPredictions predictions = {
        .kind = n_labels    ? WEFT_PREDICTS_CLASS
                : has_flags ? WEFT_PREDICTS_FLAGS
                            : WEFT_PREDICTS_NUMBERS,
        .rows = rows / (size_t)runner->program->replicas * takers,
        .width = width,
        .values = weft_tensor_elements(values) ? values->data : NULL,
        .targets = weft_request_output(runner->request, SCORED_TARGETS)->data,
        .labels = labels->data,
        .chosen = weft_request_output(runner->request, SCORED_PREDICTIONS)->data,
    };
    trainer->observer(trainer->observer_context, &predictions);
}

static size_t count_terms(const Runner *runner, const Survey *survey) {
    return runner->program->options.train.scores_terms ? (size_t)survey->n_divisors : 0;
}

static void add_part(const Runner *runner, const Survey *survey, size_t replica, double samples,
                     double sums[]) {
    sums[SUM_SAMPLES] += samples;
    sums[SUM_REST] +=
        number_on(runner, runner->program->train->loss, replica, 0, 1) * (survey->loss_is_sum ? 1 : samples);
    for (size_t i = 0, n = count_terms(runner, survey); i < n; i++) {
        double weight = survey->divisors[i].is_mean ? samples : 1;
        sums[SUM_COUNTS + i] += weight * number_on(runner, QUOTIENT_COUNTS, replica, i, n);
        sums[SUM_TERMS + i] += weight * number_on(runner, QUOTIENT_TERMS, replica, i, n);
    }
}

static void conclude(const Survey *survey, size_t n_terms, WeftScore *score) {
    const double *sums = score->running_sums;
    double samples = sums[SUM_SAMPLES], loss = sums[SUM_REST] / (survey->loss_is_sum ? 1 : samples);
    for (size_t i = 0; i < n_terms; i++) {
        double scale = survey->divisors[i].is_mean ? 1 / samples : 1;
        loss += scale * sums[SUM_TERMS + i] / divisor_of(&survey->divisors[i], scale * sums[SUM_COUNTS + i]);
    }
    score->weight = n_terms == 1 && !survey->divisors[0].is_mean ? sums[SUM_COUNTS] : samples;
    score->loss = score->weight == 0 ? 0 : loss * score->weight;
}

typedef struct {
    const WeftTrainer *trainer;
    const WeftScore *score;
    double *sums;
} Scorer;

static void add_round(void *context, const Runner *runner, Round round) {
    const Scorer *scorer = context;
    size_t takers = takers_here(runner->program, round);
    count_labels(runner, takers, scorer->score, scorer->sums);
    show_predictions(scorer->trainer, runner, takers);
    for (size_t replica = 0; replica < takers; replica++)
        add_part(runner, &scorer->trainer->survey, replica, (double)round.size, scorer->sums);
}

static WeftStatus score_rounds(Scorer *scorer, const Runner *runner, const WeftBatch *batch,
                               WeftError *error) {
    Cutter cutter = cutter_for(scorer->trainer, batch->samples);
    size_t first = 0;
    for (Round round; next_round(&cutter, &round);
         first += round.size * takers_here(runner->program, round)) {
        SCOPED_ARENA(copies);
        TRY(feed_round(runner, batch, first, round, &copies, error));
        TRY(weft_request_run(runner->request, error));
        add_round(scorer, runner, round);
    }
    return WEFT_OK;
}

WeftStatus weft_trainer_evaluate(WeftTrainer *trainer, const WeftBatch *batch, WeftScore *score,
                                 WeftError *error) {
    const Runner *runner;
    const Survey *survey;
    if (awaits_cut(trainer))
        TRY(weft_trainer_plan(trainer, batch, error));
    TRY(check_batch(trainer, batch, error));
    TRY(trainer_survey(trainer, batch, &survey, error));
    TRY(trainer_runner(trainer, RUNNER_SCORING, &runner, error));
    double sums[N_SUMS] = {0};
    Scorer scorer = {trainer, score, sums};
    TRY(trainer->staging
            ? run_through_stages(trainer, runner, batch, &(RoundHooks){NULL, add_round, &scorer}, error)
            : score_rounds(&scorer, runner, batch, error));
    /* A model of one size has a loss for that size alone, so the mean of those is all that can be said. */
    if (!weft_trainer_fixed_batch(trainer))
        TRY(require_sound_cut(survey, batch->samples, count_parts(trainer, batch->samples), error));
    TRY(sum_over_processes(runner->program, sums, N_SUMS, error));
    for (size_t i = 0; i < N_RUNNING; i++)
        score->running_sums[i] += sums[i];
    score->labelled += (uint64_t)sums[SUM_LABELLED];
    score->correct += (uint64_t)sums[SUM_CORRECT];
    conclude(survey, count_terms(runner, survey), score);
    return WEFT_OK;
}

void weft_score_discount(WeftScore *score, const WeftScore *part, double share) {
    for (size_t i = 0; i < N_RUNNING; i++)
        score->running_sums[i] -= share * part->running_sums[i];
}
