/* When a training job writes a checkpoint, where to, and what it must agree on to resume from one.
 * Only rank 0 looks at files. */
#include "base/clock.h"
#include "job/training.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/plan.h>

enum {
    USUAL_SECONDS = 300,
    USUAL_GRACE_SECONDS = 10,
    LEAST_PAUSE = 50, /* times as long as writing takes, so that checkpoints nobody timed cost 2% at most */
};

static const double GUESSED_BYTES_PER_SECOND = 3e8;

/* ---- What it must agree on ---- */

static const char *data_line(WeftTraining *job, uint32_t checksum) {
    return arena_printf(&job->arena, "data of %zu samples with checksum %08" PRIx32, job->training.count,
                        checksum);
}

/* This is done at the start, since a stop leaves no time for it, and the files may have changed by then. */
static WeftStatus identify(WeftTraining *job, WeftError *error) {
    Checkpoints *c = &job->checkpoints;
    const WeftTrainingSpec *spec = &job->spec;
    const char *target = weft_program_target_name(weft_trainer_program(job->subject.trainer));
    uint32_t checksum;
    TRY(dataset_fingerprint(job->training.dataset, target, &checksum, error));
    c->data = data_line(job, checksum);
    c->settings =
        arena_printf(&job->arena, "loss %s\nbatch %zu\nseed %" PRIu64 "\n%s", job->subject.spec.loss,
                     job->batch, spec->seed, spec->keeps_order ? "not shuffled" : "shuffled");
    const char *all =
        arena_printf(&job->arena, "%s\n%s\n%s\n%zu samples held out", spec->agreement ? spec->agreement : "",
                     c->data, c->settings, job->held_out.count);
    if (job->arena.refused)
        return arena_error(&job->arena, error);
    return weft_trainer_check_ranks(job->subject.trainer, all, error);
}

/* ---- Resuming ---- */

/* NULL if there is none. */
static const char *line_of(Arena *arena, const char *text, const char *start) {
    for (const char *line = text; line; line = strchr(line, '\n'), line += line != NULL)
        if (starts_with(line, start))
            return arena_printf(arena, "%.*s", (int)strcspn(line, "\n"), line);
    return NULL;
}

/* Format 1 has a checksum of a sample of the rows as they were read. Data that identifies itself, as images
 * do, is not read to the same bits by every release, so there only the count can be compared. */
static WeftStatus data_line_of_format_1(WeftTraining *job, const char *stored, const char **out,
                                        WeftError *error) {
    uint32_t checksum = 0;
    if (job->training.dataset->identify)
        checksum = (uint32_t)strtoul(strrchr(stored, ' '), NULL, 16);
    else
        TRY(samples_fingerprint(&job->training, &checksum, error));
    *out = data_line(job, checksum);
    return WEFT_OK;
}

/* The lines that may differ are taken from the file, and the trainer compares the whole. */
static WeftStatus resume(WeftTraining *job, const WeftCheckpointSummary *found, WeftError *error) {
    Checkpoints *c = &job->checkpoints;
    Arena *arena = &job->arena;
    const char *data = c->data, *stored = line_of(arena, found->text, "data of ");
    const char *best = line_of(arena, found->text, BEST_LINE);
    if (stored && job->spec.accepts_new_data)
        data = stored;
    else if (stored && found->version == 1)
        TRY(data_line_of_format_1(job, stored, &data, error));
    const char *text =
        arena_printf(arena, "%s\n%s%s%s", data, c->settings, best ? "\n" : "", best ? best : "");
    if (arena->refused)
        return arena_error(arena, error);
    const WeftProgram *planned = weft_trainer_program(job->subject.trainer);
    TRY(weft_trainer_load_checkpoint(job->subject.trainer, c->path, text, error));
    if (weft_trainer_program(job->subject.trainer) != planned)
        notes_say(job->spec.job.notes,
                  "this job began in the first release, and goes on with the weights that it "
                  "trained there; a new job would choose others");
    job->progress.step = job->progress.checkpoint_step = weft_trainer_steps(job->subject.trainer);
    job->progress.checkpoint = c->path;
    notes_say(job->spec.job.notes, "resumed after step %" PRIu64 " of %" PRIu64, job->progress.step,
              job->progress.total_steps);
    return best_resume(job, best, error);
}

/* ---- Where it goes ---- */

bool has_room_beside(const char *path) {
    struct stat status;
    return !starts_with(path, "/dev/fd/") && !starts_with(path, "/proc/") && !starts_with(path, "/dev/std") &&
           (stat(path, &status) != 0 || S_ISREG(status.st_mode));
}

static WeftStatus choose_path(WeftTraining *job, bool *exists, WeftError *error) {
    const WeftTrainingSpec *spec = &job->spec;
    const char *path = spec->checkpoint;
    if (!path && spec->save && !(path = arena_printf(&job->arena, "%s.checkpoint", spec->save)))
        return arena_error(&job->arena, error);
    bool looks = path && is_first_rank(job);
    double found[] = {looks && (spec->checkpoint || has_room_beside(spec->save)),
                      looks && access(path, F_OK) == 0};
    TRY(weft_transport_sum(spec->transport, found, COUNT(found), error));
    job->checkpoints.path = found[0] > 0 ? path : NULL;
    *exists = found[0] > 0 && found[1] > 0;
    if (!job->checkpoints.path && (spec->resumes || spec->checkpoint_every))
        return error_set(error, WEFT_INVALID, "%s is no plain file, so a checkpoint needs a path of its own",
                         spec->save);
    return WEFT_OK;
}

/* The first of PATH.1, PATH.2, ... that does not exist. */
static const char *unused_path(WeftTraining *job) {
    for (unsigned number = 1;; number++) {
        const char *path = arena_printf(&job->arena, "%s.%u", job->checkpoints.path, number);
        if (!path || access(path, F_OK) != 0)
            return path;
    }
}

static double guess_seconds(const WeftTraining *job) {
    WeftFootprint footprint = weft_request_footprint(weft_trainer_request(job->subject.trainer));
    return 0.01 + (double)footprint.variable_bytes / GUESSED_BYTES_PER_SECOND;
}

/* Elsewhere a "checkpoint" is often the weights to start from, which a user may name here by mistake. */
static WeftStatus spare_other_file(const WeftTraining *job, bool is_checkpoint, WeftError *error) {
    const char *path = job->spec.checkpoint;
    struct stat status;
    if (is_checkpoint || !path || !is_first_rank(job) || !has_room_beside(path) || stat(path, &status) != 0 ||
        status.st_size == 0)
        return WEFT_OK;
    return error_set(error, WEFT_INVALID,
                     "the checkpoint would overwrite %s, which is no checkpoint that this weft reads: name "
                     "another file, or remove that one",
                     path);
}

WeftStatus checkpoints_start(WeftTraining *job, WeftError *error) {
    Checkpoints *c = &job->checkpoints;
    WeftNotes notes = job->spec.job.notes;
    bool exists = false;
    TRY(choose_path(job, &exists, error));
    if (c->path || job->spec.transport)
        TRY(identify(job, error));
    c->seconds = guess_seconds(job);
    c->tried_ns = clock_ns();
    if (!exists && job->spec.resumes)
        notes_say(notes, "there is no %s yet, so this is the start", c->path);
    if (!exists)
        return WEFT_OK;

    WeftCheckpointSummary found = {0};
    bool is_checkpoint = is_first_rank(job) && has_room_beside(c->path) &&
                         weft_checkpoint_summarize(c->path, &found, NULL) == WEFT_OK;
    if (job->spec.resumes)
        return resume(job, &found, error);
    TRY(share_outcome(job, spare_other_file(job, is_checkpoint, error), error));
    /* Some other file that only happens to have the default's name is never replaced. */
    c->earlier_steps = is_checkpoint ? found.steps : job->spec.checkpoint ? 0 : UINT64_MAX;
    if (is_checkpoint)
        notes_say(notes,
                  "%s holds step %" PRIu64
                  ", but this job does not resume; that file stays until it is as far",
                  c->path, found.steps);
    return WEFT_OK;
}

/* ---- Writing ---- */

/* A process that is killed soon after it is asked to stop cannot finish a slow step and then save. It saves
 * beforehand instead, as often as that is cheap. */
bool checkpoint_is_due(const WeftTraining *job, bool batch_has_nans) {
    const Checkpoints *c = &job->checkpoints;
    const WeftTrainingSpec *spec = &job->spec;
    if (!c->path || !c->is_stale)
        return false;
    if (batch_has_nans || (spec->checkpoint_every && job->progress.step % spec->checkpoint_every == 0))
        return true;
    double grace = spec->grace_seconds > 0 ? spec->grace_seconds : USUAL_GRACE_SECONDS;
    double period = spec->checkpoint_seconds > 0 ? spec->checkpoint_seconds
                                                 : MAX(USUAL_SECONDS, LEAST_PAUSE * c->seconds);
    if (job->step_seconds + c->seconds > grace / 2)
        period = MIN(period, LEAST_PAUSE * c->seconds);
    return is_first_rank(job) && (double)(clock_ns() - c->tried_ns) * 1e-9 >= period;
}

/* A finished job that is still behind has the path that was asked for, and the earlier one takes its spare.
 */
static WeftStatus trade_places(WeftTraining *job, WeftError *error) {
    Checkpoints *c = &job->checkpoints;
    const char *aside = unused_path(job);
    if (!aside)
        return arena_error(&job->arena, error);
    if (rename(c->path, aside) != 0 || rename(c->spare, c->path) != 0)
        return error_errno(error, "cannot move %s to %s", c->spare, c->path);
    if (rename(aside, c->spare) == 0)
        aside = c->spare;
    notes_say(job->spec.job.notes, "the earlier checkpoint of step %" PRIu64 " is now %s", c->earlier_steps,
              aside);
    job->progress.checkpoint = c->path;
    return WEFT_OK;
}

static WeftStatus write_and_place(WeftTraining *job, bool is_finished, WeftError *error) {
    SCOPED_ARENA(scratch);
    Checkpoints *c = &job->checkpoints;
    bool is_behind = is_first_rank(job) && job->progress.step < c->earlier_steps;
    if (is_behind && !c->spare && !(c->spare = unused_path(job)))
        return arena_error(&job->arena, error);
    const char *path = is_behind ? c->spare : c->path;
    const char *text = arena_printf(&scratch, "%s\n%s%s%s", c->data, c->settings,
                                    watches_figure(job) ? "\n" : "", best_line(job).text);
    if (!text)
        return arena_error(&scratch, error);
    TRY(weft_trainer_save_checkpoint(job->subject.trainer, path, text, error));
    if (c->spare && job->progress.checkpoint == c->spare && !is_behind)
        unlink(c->spare);
    job->progress.checkpoint = path;
    job->progress.checkpoint_step = job->progress.step;
    return is_behind && is_finished && job->spec.checkpoint ? trade_places(job, error) : WEFT_OK;
}

/* No rank returns before the file is complete: once one of them exits, mpirun kills the one that is writing.
 */
WeftStatus checkpoint_write(WeftTraining *job, bool is_finished, WeftError *error) {
    Checkpoints *c = &job->checkpoints;
    uint64_t start_ns = clock_ns();
    WeftStatus status = share_outcome(job, write_and_place(job, is_finished, error), error);
    c->tried_ns = clock_ns();
    c->is_stale = status != WEFT_OK;
    if (status == WEFT_OK)
        c->seconds = (double)(c->tried_ns - start_ns) * 1e-9;
    return status;
}

void checkpoint_remove(WeftTraining *job) {
    if (job->progress.checkpoint && is_first_rank(job))
        unlink(job->progress.checkpoint);
    job->progress.checkpoint = NULL;
}
