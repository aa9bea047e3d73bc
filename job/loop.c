/* The training loop. Where it stands follows from the count of updates alone, so that is all it resumes from.
 * Whatever ends it, keep_work() comes next. */
#include "base/clock.h"
#include "job/presets.h"
#include "job/training.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

/* ---- Ranks decide together, or some would wait for the others for ever ---- */

static WeftStatus vote(WeftTraining *job, WeftStatus status, bool stops, bool *flag, WeftError *error) {
    enum { FAILED, STOPS, FLAG };
    double votes[] = {[FAILED] = status != WEFT_OK, [STOPS] = stops, [FLAG] = flag && *flag};
    WeftStatus counting = weft_transport_sum(job->spec.transport, votes, COUNT(votes), status ? NULL : error);
    job->ends_together = counting == WEFT_OK && votes[FAILED] + votes[STOPS] > 0;
    TRY(status);
    TRY(counting);
    if (votes[FAILED] > 0)
        return error_set(error, WEFT_IO, "another rank has failed");
    if (votes[STOPS] > 0)
        return error_set(error, WEFT_CANCELLED, "interrupted after step %" PRIu64, job->progress.step);
    if (flag)
        *flag = votes[FLAG] > 0;
    return WEFT_OK;
}

WeftStatus share_outcome(WeftTraining *job, WeftStatus status, WeftError *error) {
    return vote(job, status, false, NULL, error);
}

WeftStatus go_on_together(WeftTraining *job, WeftStatus status, bool *flag, WeftError *error) {
    return vote(job, status, job->is_stopping || weft_recorder_is_stopping(job->spec.recorder), flag, error);
}

void weft_training_stop(WeftTraining *job) {
    job->is_stopping = true;
    weft_recorder_stop(job->spec.recorder); /* which may hold the step paused */
}

/* ---- One step ---- */

/* This process's part of a step's samples. */
typedef struct {
    size_t first, count, in_all;
    uint64_t shuffle;
} Share;

static Share share_of_step(const WeftTraining *job, uint64_t step) {
    size_t start = step % job->progress.steps_per_epoch * job->batch;
    Share share = {.in_all = MIN(job->batch, job->usable - start)};
    weft_trainer_share(job->subject.trainer, share.in_all, &share.first, &share.count);
    share.first += start;
    /* A model that takes just this data may have constants that belong to its rows, as an adjacency does. */
    const WeftSampleReport *report = &job->subject.report;
    bool has_fixed_rows = !report->takes_any_batch && report->declared_batch == job->training.count;
    if (!job->spec.keeps_order && !has_fixed_rows)
        share.shuffle = mix_bits(mix_bits(job->spec.seed) + step / job->progress.steps_per_epoch) | 1;
    return share;
}

WeftStatus read_step(WeftTraining *job, WeftBatch *batch, WeftError *error) {
    Share now = share_of_step(job, job->progress.step), next = share_of_step(job, job->progress.step + 1);
    TRY(read_batch(&job->training, now.first, now.count, now.shuffle, &job->buffer, error));
    expect_batch(&job->training, next.first, next.count, next.shuffle);
    *batch = (WeftBatch){job->buffer.feeds, job->buffer.n_feeds, now.in_all};
    return WEFT_OK;
}

static WeftStatus read_loss_scale(WeftTraining *job, WeftError *error) {
    if (!job->spec.optimizer.adapts_loss_scale)
        return WEFT_OK;
    WeftTrainer *trainer = job->subject.trainer;
    double skipped;
    TRY(weft_trainer_read(trainer, WEFT_SKIPPED_STATE, &skipped, sizeof skipped, error));
    job->progress.skipped = (uint64_t)skipped;
    return weft_trainer_read(trainer, WEFT_LOSS_SCALE_STATE, &job->progress.loss_scale, sizeof(double),
                             error);
}

static WeftStatus update(WeftTraining *job, const WeftBatch *batch, WeftError *error) {
    WeftTrainer *trainer = job->subject.trainer;
    WeftProgress *progress = &job->progress;
    const WeftRateSchedule *schedule = &job->spec.schedule;
    double rate = weft_preset_rate(&job->spec.optimizer) *
                  weft_rate_factor(schedule, progress->step, progress->total_steps);
    if (rate_changes(schedule))
        TRY(weft_trainer_set_hyper(trainer, NULL, WEFT_LEARNING_RATE, rate, error));
    weft_recorder_set_course(job->spec.recorder, progress->total_steps, rate);
    uint64_t start_ns = clock_ns();
    double loss = 0;
    TRY(error_context(error, weft_trainer_step(trainer, batch, &loss, error), "step %" PRIu64,
                      progress->step + 1));
    uint64_t now_ns = clock_ns();
    progress->step++;
    progress->loss = loss;
    progress->samples = batch->samples;
    progress->seconds = (double)(now_ns - job->updated_ns) * 1e-9;
    job->step_seconds = (double)(now_ns - start_ns) * 1e-9;
    job->updated_ns = now_ns;
    job->checkpoints.is_stale = true;
    job->has_diverged = !isfinite(loss);
    TRY(weft_recorder_end_step(job->spec.recorder, error));
    return read_loss_scale(job, error);
}

/* Skipping is to find a scale that works, not to hide that none does. */
static WeftStatus judge_skips(WeftTraining *job, WeftError *error) {
    const WeftProgress *progress = &job->progress;
    if (!progress->skipped ||
        (progress->loss_scale > WEFT_LEAST_LOSS_SCALE && progress->skipped < progress->total_steps))
        return WEFT_OK;
    job->has_diverged = true;
    return error_set(error, WEFT_CHECK_FAILED,
                     "%" PRIu64 " of %" PRIu64 " updates were skipped, since their gradients were not finite "
                     "at loss scales down to %g; --check-finite finds where that begins",
                     progress->skipped, progress->step, 2 * progress->loss_scale);
}

static WeftStatus judge_step(WeftTraining *job, WeftError *error) {
    if (job->has_diverged)
        return error_set(error, WEFT_CHECK_FAILED,
                         "the loss is %s at step %" PRIu64
                         ", so nothing more is saved; look at the data, or lower the learning rate",
                         isnan(job->progress.loss) ? "NaN" : "infinite", job->progress.step);
    TRY(judge_skips(job, error));
    return held_out_is_due(job) ? held_out_judge(job, error) : WEFT_OK;
}

/* A full disk may have room again later, so training goes on. */
static WeftStatus checkpoint_on_the_way(WeftTraining *job, WeftError *error) {
    WeftError fault = {0};
    if (checkpoint_write(job, false, &fault) == WEFT_OK)
        return WEFT_OK;
    if (fault.status == WEFT_CHECK_FAILED) {
        job->has_diverged = true;
        return error_copy(error, &fault);
    }
    job->ends_together = false;
    notes_say(job->spec.job.notes, "warning: training goes on without a new checkpoint: %s", fault.message);
    return WEFT_OK;
}

static WeftStatus take_step(WeftTraining *job, WeftError *error) {
    WeftBatch batch = {0};
    WeftStatus status = error_copy(error, &job->report_fault);
    if (status == WEFT_OK)
        status = read_step(job, &batch, error);
    bool has_nans = job->checkpoints.path && !job->checkpoints.survives_nans && batch_has_nans(&batch);
    bool is_due = checkpoint_is_due(job, has_nans);
    TRY(go_on_together(job, status, &is_due, error));
    if (is_due)
        TRY(checkpoint_on_the_way(job, error));
    TRY(update(job, &batch, error));
    job->checkpoints.survives_nans |= has_nans;

    status = judge_step(job, error);
    if (job->spec.on_step)
        job->report_fault.status = job->spec.on_step(job->spec.context, &job->progress, &job->report_fault);
    return status;
}

/* ---- All steps ---- */

static bool is_finished(const WeftTraining *job) {
    return job->progress.step >= job->progress.total_steps || is_out_of_patience(job);
}

static WeftStatus take_steps(WeftTraining *job, WeftError *error) {
    /* The job may have been stopped during an evaluation, or have nothing left to do but that. */
    bool was_judged = job->best.judged_step == (double)job->progress.step;
    if (job->held_out.count &&
        (is_finished(job) || (watches_figure(job) && !was_judged && held_out_is_due(job))))
        TRY(held_out_judge(job, error));
    job->updated_ns = clock_ns();
    while (!is_finished(job))
        TRY(take_step(job, error));
    if (job->progress.step < job->progress.total_steps)
        notes_say(job->spec.job.notes, "stopped early: the held-out %s has not improved since step %" PRIu64,
                  weft_figure_name(job->spec.watched), job->progress.best_step);
    return share_outcome(job, error_copy(error, &job->report_fault), error);
}

/* ---- The end ---- */

/* A model is smaller than a checkpoint, and may be on another disk. It gets a name that says it is
 * unfinished. */
static void rescue_weights(WeftTraining *job) {
    const char *save = job->spec.save;
    int stem = (int)(strlen(save) - (has_ending(save, ".onnx") ? strlen(".onnx") : 0));
    const char *path = arena_printf(&job->arena, "%.*s.step%" PRIu64 ".onnx", stem, save, job->progress.step);
    bool is_free = !is_first_rank(job) || (path && access(path, F_OK) != 0);
    if (share_outcome(job, is_free ? WEFT_OK : WEFT_IO, NULL) == WEFT_OK &&
        save_model(job, path, NULL) == WEFT_OK)
        notes_say(job->spec.job.notes, "the weights alone are saved in %s", path);
}

/* Only the first failure is returned, but each is in the message. */
static void add_fault(WeftError *outcome, const WeftError *fault) {
    error_append(outcome, fault->status, "%s", fault->message);
}

/* The model comes first: if there is room for only one file, that is the one. */
static void keep_work(WeftTraining *job, WeftError *outcome) {
    const WeftTrainingSpec *spec = &job->spec;
    bool is_done = outcome->status == WEFT_OK || (is_finished(job) && !spec->keeps_best);
    bool must_save = is_done && spec->save && !spec->keeps_best;
    WeftError fault = {0};
    if (must_save && !(job->progress.is_saved = save_all(job, &fault) == WEFT_OK))
        add_fault(outcome, &fault);
    if (is_done && spec->keeps_best && !job->progress.is_saved)
        error_set(outcome, WEFT_CHECK_FAILED, "the held-out %s never had a value, so no model is the best",
                  weft_figure_name(spec->watched));

    if (is_done && job->progress.is_saved && !spec->checkpoint) {
        checkpoint_remove(job);
        return;
    }
    if (!job->checkpoints.path || !job->checkpoints.is_stale || fault.status == WEFT_CHECK_FAILED ||
        checkpoint_write(job, is_done, &fault) == WEFT_OK)
        return;
    add_fault(outcome, &fault);
    if (spec->save && !must_save)
        rescue_weights(job);
}

/* Not if they hold a NaN, or only half of an update; and not if some ranks are still in the middle of one. */
static bool weights_are_sound(const WeftTraining *job, WeftStatus status) {
    return !job->has_diverged && weft_trainer_is_between_steps(job->subject.trainer) &&
           (status == WEFT_OK || !job->spec.transport || job->ends_together);
}

WeftStatus weft_training_run(WeftTraining *job, WeftError *error) {
    if (job->has_run)
        return error_set(error, WEFT_INVALID, "a job runs only once");
    if (!job->training.count)
        return error_set(error, WEFT_INVALID, "no data is given to train on");
    job->has_run = true;
    TRY(saving_start(job, error));
    TRY(checkpoints_start(job, error));
    TRY(held_out_try(job, error));
    unsigned stages, stage = weft_trainer_own_stage(job->subject.trainer, &stages);
    weft_recorder_set_pipeline_stage(job->spec.recorder, stage, stages);
    TRY(weft_recorder_join_ranks(job->spec.recorder, job->spec.transport, error));
    if (job->spec.on_start)
        TRY(job->spec.on_start(job->spec.context, &job->progress, error));

    WeftError outcome = {0};
    outcome.status = take_steps(job, &outcome);
    if (weights_are_sound(job, outcome.status))
        keep_work(job, &outcome);
    return error_copy(error, &outcome);
}
