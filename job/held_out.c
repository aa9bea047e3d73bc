/* Judging a training job on its held-out set, and knowing the best weights so far. */
#include "job/data/bytes.h"
#include "job/scoring.h"
#include "job/training.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

static WeftStatus between_batches(void *job, WeftStatus status, WeftError *error) {
    return go_on_together(job, status, NULL, error);
}

/* AUC holds every score, so unless it is watched it is only for small sets. */
static size_t most_scores(const WeftTraining *job) {
    return job->spec.watched == WEFT_FIGURE_AUC ? 1 << 24 : job->spec.memory_limit ? 1 << 15 : 1 << 18;
}

/* The scores are taken to be the model's largest output, as it declares that. */
size_t held_out_bytes(const WeftTraining *job) {
    /* Arrays that double, in this tally and in the last; and one class's entries, with room to sort them. */
    enum { PER_SCORE = 2 * 4 * (sizeof(float) + sizeof(bool)), PER_ROW = 2 * 2 * sizeof(double) };
    double most = 0;
    const WeftPort *port;
    for (size_t i = 0;
         job->spec.watched == WEFT_FIGURE_AUC && (port = weft_model_output(job->subject.model, i)); i++) {
        double scores = (double)job->held_out.count, width = 1;
        for (int axis = 1; axis < port->shape.rank; axis++)
            scores *= width = (double)MAX(port->shape.dims[axis], 1);
        most = MAX(most, MIN(scores, (double)most_scores(job)) * (PER_SCORE + PER_ROW / width));
    }
    return (size_t)most;
}

static WeftStatus score(WeftTraining *job, const Samples *samples, Tally *tally, WeftError *error) {
    *tally = (Tally){.most_scores = most_scores(job), .is_of_tokens = predicts_tokens(&job->spec.job)};
    Scoring scoring = {
        .mixing = job->subject.report.mixing,
        .trainer = job->subject.trainer,
        .samples = samples,
        .batch = job->judged_at_once,
        .transport = job->spec.transport,
        .after_reading = between_batches,
        .context = job,
    };
    WeftStatus status = score_samples(&scoring, tally, error);
    if (status != WEFT_OK)
        arena_free(&tally->arena);
    return status == WEFT_CANCELLED ? status : error_context(error, status, "the held-out set");
}

/* A step need not hold its predictions whole, so it may fit a memory limit where judging as many samples does
 * not. Ranks could not agree on another size, since one fails while the others wait for it. */
static bool can_judge_fewer(const WeftTraining *job) {
    return job->judged_at_once > 1 && !job->spec.transport && !*job->subject.report.mixing &&
           !weft_trainer_fixed_batch(job->subject.trainer);
}

static WeftStatus score_first_batch(WeftTraining *job, Tally *tally, WeftError *error) {
    Samples few = job->held_out;
    for (;; job->judged_at_once = CEIL_DIV(job->judged_at_once, 2)) {
        few.count = MIN(few.count, job->judged_at_once);
        WeftStatus status = score(job, &few, tally, error);
        if (status != WEFT_CHECK_FAILED || !can_judge_fewer(job))
            return status;
    }
}

WeftStatus held_out_try(WeftTraining *job, WeftError *error) {
    Tally tally;
    if (!job->held_out.count)
        return WEFT_OK;
    TRY(score_first_batch(job, &tally, error));
    arena_free(&tally.arena);
    WeftFigure figure = job->spec.watched;
    bool needs_numbers = figure == WEFT_FIGURE_MAE || figure == WEFT_FIGURE_R2;
    bool fits_tokens = figure == WEFT_FIGURE_ACCURACY || figure == WEFT_FIGURE_PERPLEXITY;
    if (watches_figure(job) && figure != WEFT_FIGURE_LOSS &&
        (tally.is_of_tokens ? !fits_tokens : figure == WEFT_FIGURE_PERPLEXITY))
        return error_set(error, WEFT_INVALID, "%s is no figure of the loss '%s'", weft_figure_name(figure),
                         job->subject.spec.loss);
    if (watches_figure(job) && figure != WEFT_FIGURE_LOSS &&
        (!tally.width || needs_numbers != (tally.kind == WEFT_PREDICTS_NUMBERS)))
        return error_set(error, WEFT_INVALID, "%s is a figure of %s, which the loss '%s' does not judge",
                         weft_figure_name(figure), needs_numbers ? "a regression" : "classes",
                         job->subject.spec.loss);
    return WEFT_OK;
}

bool held_out_is_due(const WeftTraining *job) {
    const WeftProgress *progress = &job->progress;
    uint64_t every = job->spec.evaluate_every ? job->spec.evaluate_every : progress->steps_per_epoch;
    return job->held_out.count && progress->step &&
           (progress->step % every == 0 || progress->step == progress->total_steps);
}

/* ---- The best so far ---- */

/* -1 if the file cannot be read. */
static double checksum_of(const char *path) {
    Bytes *bytes;
    if (!has_room_beside(path) || bytes_open(path, &bytes, NULL) != WEFT_OK)
        return -1;
    Bytef chunk[1 << 15];
    uLong crc = 0;
    bool is_read = true;
    for (uint64_t at = 0; is_read && at < bytes_size(bytes); at += sizeof chunk) {
        size_t count = MIN(sizeof chunk, bytes_size(bytes) - at);
        is_read = bytes_read(bytes, at, count, chunk, NULL) == WEFT_OK;
        crc = crc32_z(crc, chunk, count);
    }
    bytes_free(bytes);
    return is_read ? (double)crc : -1;
}

static void publish_best(WeftTraining *job) {
    job->progress.best_step = (uint64_t)job->best.step;
    job->progress.best_value = job->best.step > 0 ? job->best.value : NAN;
    job->progress.is_saved = job->spec.keeps_best && job->best.step > 0;
}

static WeftStatus weigh_against_best(WeftTraining *job, double value, WeftError *error) {
    Best *best = &job->best;
    double step = (double)job->progress.step;
    if (step == 0 || step == best->judged_step)
        return WEFT_OK;
    bool is_better = isfinite(value) &&
                     (best->step == 0 ||
                      (weft_figure_is_error(job->spec.watched) ? value < best->value : value > best->value));
    if (is_better && job->spec.keeps_best)
        TRY(save_all(job, error));
    if (is_better)
        *best =
            (Best){.step = step,
                   .value = value,
                   .checksum = job->spec.keeps_best && is_first_rank(job) ? checksum_of(job->spec.save) : -1};
    else
        best->waited++;
    best->judged_step = step;
    job->checkpoints.is_stale = true;
    publish_best(job);
    return WEFT_OK;
}

WeftStatus held_out_judge(WeftTraining *job, WeftError *error) {
    Tally tally;
    TRY(score(job, &job->held_out, &tally, error));
    arena_free(&job->tally.arena);
    job->tally = tally;
    const WeftFigures *figures = job->progress.held_out = &job->tally.figures;
    job->progress.held_out_step = job->progress.step;
    weft_recorder_add_figures(job->spec.recorder, job->progress.step, figures->values);
    return watches_figure(job) ? weigh_against_best(job, figures->values[job->spec.watched], error) : WEFT_OK;
}

/* ---- Across a resume ---- */

static Label best_line_start(const WeftTraining *job) {
    Label start;
    snprintf(start.text, sizeof start.text, BEST_LINE "%s of %zu:", weft_figure_name(job->spec.watched),
             job->held_out.count);
    return start;
}

/* The numbers are written as their bits, which no locale changes. */
Label best_line(const WeftTraining *job) {
    Label line = watches_figure(job) ? best_line_start(job) : (Label){""};
    uint64_t words[sizeof(Best) / sizeof(double)];
    memcpy(words, &job->best, sizeof words);
    for (size_t i = 0; i < COUNT(words) && watches_figure(job); i++)
        sprintf(line.text + strlen(line.text), " %016" PRIx64, words[i]);
    return line;
}

static Best read_best(const WeftTraining *job, const char *line) {
    Best best = {0};
    Label start = best_line_start(job);
    if (!line || !starts_with(line, start.text))
        return best;
    uint64_t words[sizeof(Best) / sizeof(double)];
    char *next = (char *)line + strlen(start.text);
    for (size_t i = 0; i < COUNT(words); i++)
        words[i] = strtoull(next, &next, 16);
    memcpy(&best, words, sizeof best);
    if (best.step == 0 || !job->spec.keeps_best ||
        (best.checksum >= 0 && best.checksum == checksum_of(job->spec.save)))
        return best;
    notes_say(job->spec.job.notes, "%s is not the best model of step %.0f, so the search for one starts anew",
              job->spec.save, best.step);
    return (Best){0};
}

WeftStatus best_resume(WeftTraining *job, const char *line, WeftError *error) {
    if (!watches_figure(job))
        return WEFT_OK;
    job->best = read_best(job, line);
    TRY(weft_transport_sum(job->spec.transport, (double *)&job->best, sizeof(Best) / sizeof(double), error));
    publish_best(job);
    return WEFT_OK;
}
