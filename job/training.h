/* A training job. setup.c opens it and loop.c carries it out, with checkpoints.c and held_out.c. */
#pragma once

#include "job/figures.h"
#include "job/subject.h"
#include <stdatomic.h>

typedef struct {
    const char *path;            /* where it belongs; NULL if the job keeps none */
    const char *spare;           /* where it goes while `path` holds an earlier job that got further */
    uint64_t earlier_steps;      /* of that job */
    const char *data, *settings; /* what it must agree on, as lines of text */
    uint64_t tried_ns;           /* when one was last written, or failed to be */
    double seconds;              /* that writing takes */
    bool is_stale;               /* the job has moved on since */
    bool survives_nans;          /* a step on such data has gone well */
} Checkpoints;

/* All doubles, so that rank 0 can hand it out. */
typedef struct {
    double step, value;
    double waited;      /* evaluations since */
    double judged_step; /* of the last evaluation */
    double checksum;    /* of the saved file */
} Best;

struct WeftTraining {
    Arena arena;
    WeftTrainingSpec spec;
    Subject subject;
    Samples training, held_out; /* either may have none */
    const char *model_folder;   /* that `spec.save` lies in, if it gets the model's other files too */
    bool saves_only_adapter;
    size_t batch;
    size_t judged_at_once;  /* of the held-out set: a batch, or less under a memory limit */
    bool reading_overflows; /* reading a batch would pass the memory limit by itself */
    size_t usable;          /* samples in an epoch: a fixed batch may leave some over */

    WeftProgress progress;
    BatchBuffer buffer;
    Tally tally;
    Checkpoints checkpoints;
    Best best;
    uint64_t updated_ns;
    double step_seconds;
    WeftError report_fault; /* of `on_step`, until the other ranks have heard of it */
    atomic_bool is_stopping;
    bool has_run, has_diverged;
    bool ends_together; /* all ranks know of the failure, so they can still save */
};

static inline bool is_first_rank(const WeftTraining *job) {
    return !job->spec.transport || job->spec.transport->rank == 0;
}

static inline bool watches_figure(const WeftTraining *job) {
    return job->spec.keeps_best || job->spec.patience;
}

/* ---- loop.c ---- */

/* Reads this process's share of the next step. */
WeftStatus read_step(WeftTraining *job, WeftBatch *batch, WeftError *error);

/* Fails on every rank if `status` is a failure on any. */
WeftStatus share_outcome(WeftTraining *job, WeftStatus status, WeftError *error);

/* The same, but a wish to stop is a failure too. `*flag`, if given, becomes true if it is on any rank. */
WeftStatus go_on_together(WeftTraining *job, WeftStatus status, bool *flag, WeftError *error);

/* ---- saving.c ---- */

/* Refuses what could not be written, and makes `spec.save` the job's main file: the model, or else the
 * adapters' weights. The second call follows once the weights are chosen, and the third makes the folders. */
WeftStatus saving_choose(WeftTraining *job, WeftError *error);
WeftStatus saving_check(const WeftTraining *job, WeftError *error);
WeftStatus saving_start(WeftTraining *job, WeftError *error);

/* All that the job is asked to save, or only a model. Both fail on every rank or on none. */
WeftStatus save_all(WeftTraining *job, WeftError *error);
WeftStatus save_model(WeftTraining *job, const char *path, WeftError *error);

/* ---- checkpoints.c ---- */

/* Notes what the job reads, has the ranks compare that, and resumes if it should. */
WeftStatus checkpoints_start(WeftTraining *job, WeftError *error);

/* Whether `path` is, or will be, a plain file: nothing belongs beside /dev/stdout or a pipe. */
bool has_room_beside(const char *path);

/* Before a step. A NaN in its data is likely to spoil the weights. */
bool checkpoint_is_due(const WeftTraining *job, bool batch_has_nans);

/* That of a finished job takes its own path in any case. */
WeftStatus checkpoint_write(WeftTraining *job, bool is_finished, WeftError *error);

/* For one that nobody asked for, once the model is saved. */
void checkpoint_remove(WeftTraining *job);

/* ---- held_out.c ---- */

/* Finds whatever would keep the held-out set from being judged, without waiting for an epoch. */
WeftStatus held_out_try(WeftTraining *job, WeftError *error);

/* What judging holds beside its plan and its batch. */
size_t held_out_bytes(const WeftTraining *job);

bool held_out_is_due(const WeftTraining *job);

/* Judges the weights, and saves them if they are the best and that is wanted. */
WeftStatus held_out_judge(WeftTraining *job, WeftError *error);

static inline bool is_out_of_patience(const WeftTraining *job) {
    return job->spec.patience && job->best.waited >= job->spec.patience;
}

/* The line that a checkpoint keeps on the best so far, and taking up from such a line, which may be NULL. */
#define BEST_LINE "best "
Label best_line(const WeftTraining *job);
WeftStatus best_resume(WeftTraining *job, const char *line, WeftError *error);
