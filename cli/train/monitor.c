#include "train/monitor.h"

#include "judge/figures.h"
#include "replicas/ranks.h"
#include <inttypes.h>
#include <math.h>
#include <weft/file.h>

static void say_note(void *context, const char *line) {
    progress_clear(&((Monitor *)context)->progress);
    say("%s", line);
}

static WeftStatus open_log(Monitor *monitor, WeftError *error) {
    AUTO_FREE char *kept = NULL;
    if (monitor->resumes)
        TRY(weft_file_copy_aside(monitor->log_path, true, &kept, error));
    if (kept)
        say("note: the earlier log is kept as %s", kept);
    return weft_file_open_growing(monitor->log_path, false, &monitor->log, error);
}

static WeftStatus start(void *context, const WeftProgress *progress, WeftError *error) {
    Monitor *monitor = context;
    stop_on_interrupts(monitor->training);
    if (monitor->log_path && !is_follower())
        TRY(open_log(monitor, error));
    monitor->progress = progress_start(progress->total_steps, progress->steps_per_epoch);
    return WEFT_OK;
}

static void say_held_out(Monitor *monitor, const WeftProgress *progress) {
    if (!progress->held_out || monitor->said_step == progress->held_out_step + 1)
        return;
    monitor->said_step = progress->held_out_step + 1;
    progress_clear(&monitor->progress);
    say("step %" PRIu64 ": held-out %s%s", progress->held_out_step, figures_label(progress->held_out).text,
        progress->best_step && progress->best_step == progress->held_out_step ? " (the best so far)" : "");
}

static void add_loss_scale(json_t *object, const WeftProgress *progress) {
    if (!progress->loss_scale)
        return;
    json_object_set_new(object, "loss_scale", json_real(progress->loss_scale));
    json_object_set_new(object, "skipped", json_integer((json_int_t)progress->skipped));
}

static WeftStatus log_step(Monitor *monitor, const WeftProgress *progress, WeftError *error) {
    size_t state_bytes = weft_trainer_state_bytes(weft_training_trainer(monitor->training));
    json_t *line = json_pack("{sI so sf sI sI}", "step", (json_int_t)progress->step, "loss",
                             json_number(progress->loss), "ms", 1e3 * progress->seconds, "peak_rss_bytes",
                             (json_int_t)peak_rss_bytes(), "optimizer_state_bytes", (json_int_t)state_bytes);
    add_loss_scale(line, progress);
    if (progress->held_out && progress->held_out_step == progress->step)
        add_figures(line, "held_out_", progress->held_out);
    print_json(monitor->log, line);
    return fflush(monitor->log) || ferror(monitor->log)
               ? error_errno(error, "cannot write %s", monitor->log_path)
               : WEFT_OK;
}

static WeftStatus step(void *context, const WeftProgress *progress, WeftError *error) {
    Monitor *monitor = context;
    if (isfinite(progress->loss))
        progress_advance(&monitor->progress, progress->step, progress->samples, progress->loss);
    say_held_out(monitor, progress);
    return monitor->log ? log_step(monitor, progress, error) : WEFT_OK;
}

void monitor_attach(Monitor *monitor, WeftTrainingSpec *spec) {
    spec->job.notes = (WeftNotes){say_note, monitor};
    monitor->resumes = spec->resumes;
    spec->on_start = start;
    spec->on_step = step;
    spec->context = monitor;
}

static void add_results(json_t *result, const WeftTrainingSpec *spec, const WeftProgress *progress) {
    json_object_set_new(result, "steps", json_integer((json_int_t)progress->step));
    if (isfinite(progress->loss))
        json_object_set_new(result, "loss", json_number(progress->loss));
    add_loss_scale(result, progress);
    if (progress->held_out)
        add_figures(result, "held_out_", progress->held_out);
    if (progress->best_step)
        json_object_set_new(result, "best",
                            json_pack("{ss sI so}", "figure", weft_figure_name(spec->watched), "step",
                                      (json_int_t)progress->best_step, "value",
                                      json_number(progress->best_value)));
}

WeftStatus monitor_finish(Monitor *monitor, const WeftTrainingSpec *spec, json_t *result, WeftStatus status,
                          WeftError *error) {
    const WeftProgress *progress = weft_training_progress(monitor->training);
    progress_clear(&monitor->progress);
    say_held_out(monitor, progress);
    if (status == WEFT_OK && progress->skipped)
        say("%" PRIu64 " of %" PRIu64 " updates overflowed and were skipped; the loss scale ends at %g",
            progress->skipped, progress->step, progress->loss_scale);
    if (monitor->log)
        fclose(monitor->log);
    if (status == WEFT_OK || progress->samples)
        add_results(result, spec, progress);
    AUTO_FREE char *saved =
        format_text("%s%s%s", spec->save ? spec->save : "", spec->save && spec->save_adapter ? " and " : "",
                    spec->save_adapter ? spec->save_adapter : "");
    if (progress->is_saved && spec->keeps_best)
        say("saved %s, as of step %" PRIu64 ": held-out %s", saved, progress->best_step,
            figure_label(spec->watched, progress->best_value).text);
    else if (progress->is_saved)
        say("saved %s", saved);
    if (status == WEFT_OK || !progress->checkpoint || is_follower())
        return status;
    WeftError cause = *error;
    return error_set(error, status, "%s; `--checkpoint %s --resume` goes on from step %" PRIu64 "%s",
                     cause.message, progress->checkpoint, progress->checkpoint_step,
                     status == WEFT_INVALID || status == WEFT_CHECK_FAILED
                         ? ", with --new-data if you mend the data"
                         : "");
}
