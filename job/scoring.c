#include "job/scoring.h"

#include "job/subject.h"
#include <math.h>
#include <stdlib.h>

typedef struct {
    const Scoring *scoring;
    BatchBuffer buffer;
    WeftScore score;
} Pass;

static WeftStatus score_buffer(Pass *pass, WeftStatus reading, size_t samples, WeftScore *score,
                               WeftError *error) {
    const Scoring *scoring = pass->scoring;
    TRY(scoring->after_reading ? scoring->after_reading(scoring->context, reading, error) : reading);
    return weft_trainer_evaluate(
        scoring->trainer, &(WeftBatch){pass->buffer.feeds, pass->buffer.n_feeds, samples}, score, error);
}

/* Samples that do not fill a fixed batch are followed by repeats of the first of them. A batch of nothing but
 * that sample tells how much of the loss is theirs. */
static WeftStatus score_rest(Pass *pass, size_t first, size_t unit, Tally *tally, WeftError *error) {
    const Samples *samples = pass->scoring->samples;
    WeftScore repeats = {0};
    size_t real = samples->count - first;
    tally->padded = unit;
    TRY(score_buffer(pass, read_padded(samples, first, 1, unit, &pass->buffer, error), unit, &repeats,
                     error));
    weft_score_discount(&pass->score, &repeats, (double)(unit - real) / (double)unit);
    tally->real = real;
    return score_buffer(pass, read_padded(samples, first, real, unit, &pass->buffer, error), unit,
                        &pass->score, error);
}

WeftStatus check_scoring(const Scoring *scoring, WeftError *error) {
    size_t unit = MAX(weft_trainer_fixed_batch(scoring->trainer), 1), rest = scoring->samples->count % unit;
    if (!rest || !*scoring->mixing)
        return WEFT_OK;
    return error_set(error, WEFT_INVALID,
                     "the model takes only batches of %zu, and %s, so the last %zu cannot be judged", unit,
                     scoring->mixing, rest);
}

static WeftStatus score_batches(Pass *pass, Tally *tally, WeftError *error) {
    const Scoring *scoring = pass->scoring;
    const Samples *samples = scoring->samples;
    size_t unit = MAX(weft_trainer_fixed_batch(scoring->trainer), 1);
    size_t whole = samples->count - samples->count % unit;
    TRY(check_scoring(scoring, error));
    for (size_t first = 0; first < whole; first += scoring->batch) {
        size_t count = MIN(scoring->batch, whole - first), skipped, own;
        weft_trainer_share(scoring->trainer, count, &skipped, &own);
        WeftStatus reading = read_batch(samples, first + skipped, own, 0, &pass->buffer, error);
        expect_batch(samples, first + count + skipped, own, 0);
        TRY(score_buffer(pass, reading, count, &pass->score, error));
    }
    return whole < samples->count ? score_rest(pass, whole, unit, tally, error) : WEFT_OK;
}

WeftStatus score_samples(const Scoring *scoring, Tally *tally, WeftError *error) {
    Pass pass = {scoring};
    weft_trainer_observe(scoring->trainer, tally_add, tally);
    WeftStatus status = score_batches(&pass, tally, error);
    weft_trainer_observe(scoring->trainer, NULL, NULL);
    batch_buffer_free(&pass.buffer);
    TRY(status);
    TRY(tally_finish(tally, scoring->transport, error));
    tally->figures.samples = scoring->samples->count;
    double loss = pass.score.loss / pass.score.weight;
    tally->figures.values[WEFT_FIGURE_LOSS] = isnan(loss) ? NAN : loss; /* printed without a sign */
    if (tally->is_of_tokens && !isnan(loss))
        tally->figures.values[WEFT_FIGURE_PERPLEXITY] = exp(loss);
    return WEFT_OK;
}

/* ---- As a job of its own ---- */

struct WeftEvaluation {
    Subject subject;
    Tally tally;
};

static WeftStatus evaluate(WeftEvaluation *evaluation, const WeftJobSpec *spec, WeftError *error) {
    Subject *subject = &evaluation->subject;
    Samples samples;
    TRY(subject_prepare(subject, spec, WEFT_FOR_JUDGING, error));
    TRY(subject_compile(subject, error));
    TRY(subject_samples(subject, &spec->data, spec->dataset, &samples, error));
    TRY(subject_follow(subject, samples.dataset, error));
    if (subject->report.declared_batch && subject->report.takes_any_batch) {
        weft_options_free_batch(subject->spec.options, true);
        TRY(subject_compile(subject, error));
    }
    note_logits(weft_trainer_program(subject->trainer), spec->notes);
    size_t unit = MAX(weft_trainer_fixed_batch(subject->trainer), 1),
           wanted = spec->batch ? spec->batch : usual_samples(spec);
    Scoring scoring = {.trainer = subject->trainer,
                       .samples = &samples,
                       .batch = ROUND_UP(wanted, unit),
                       .mixing = subject->report.mixing};
    size_t at_once = subject->report.takes_any_batch ? scoring.batch : unit;
    if (samples.count > at_once)
        note_mixing(&subject->report, "figures", at_once, spec->notes);
    return score_samples(&scoring, &evaluation->tally, error);
}

WeftStatus weft_evaluate(const WeftJobSpec *spec, WeftEvaluation **out, WeftError *error) {
    if (!(*out = calloc(1, sizeof **out)))
        return error_no_memory(error, sizeof **out);
    (*out)->tally =
        (Tally){.most_scores = 1 << 24, .wants_confusion = true, .is_of_tokens = predicts_tokens(spec)};
    WeftStatus status = evaluate(*out, spec, error);
    if (status != WEFT_OK) {
        weft_evaluation_free(*out);
        *out = NULL;
    }
    return status;
}

void weft_evaluation_free(WeftEvaluation *evaluation) {
    if (!evaluation)
        return;
    subject_close(&evaluation->subject);
    arena_free(&evaluation->tally.arena);
    free(evaluation);
}

const WeftFigures *weft_evaluation_figures(const WeftEvaluation *evaluation) {
    return &evaluation->tally.figures;
}

const WeftModel *weft_evaluation_model(const WeftEvaluation *evaluation) {
    return evaluation->subject.model;
}
