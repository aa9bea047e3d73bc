/* A trainer is up to four programs over one set of variables. */
#pragma once

#include "compile/training.h"
#include "ir/variables/staging.h"
#include "runtime/request.h"
#include "train/survey.h"
#include "train/undo.h"
#include <stdio.h>

typedef enum {
    RUNNER_MAIN,
    RUNNER_ACCUMULATING, /* for a batch that the replicas cannot share out in one run, if the main one must */
    RUNNER_SCORING,
    RUNNER_COUNTING, /* what the loss divides by, before a batch is cut */
    N_RUNNERS,
} RunnerKind;

typedef struct {
    WeftProgram *program;
    WeftRequest *request;
} Runner;

struct WeftTrainer {
    Runner runners[N_RUNNERS]; /* all but the first are compiled when they are first needed */
    WeftOptions options;       /* as they were given */
    RunnerKind stepping;       /* of the last step that was planned or run */
    uint64_t steps;
    Reseeding reseeding;
    Survey survey; /* see trainer_survey() */
    bool is_surveyed;
    Hash model_fingerprint; /* zero until a checkpoint needs it */
    Block undo;
    bool is_torn; /* a step failed when its update had begun */
    WeftPredictionObserver *observer;
    void *observer_context;
    Staging *staging;                           /* NULL unless it is a stage of a pipeline */
    WeftRequest *further_requests[MOST_STAGES]; /* of the main program, for the micro batches under way */
    Block outbox;                               /* what is on its way to another stage */
    WeftTrainer *forerunner; /* see trainer_with_weights(): callers may still hold its program */
};

/* Under a memory limit, a step's arena makes way for whatever else the trainer does. `spared` may be NULL. */
void trainer_make_room(WeftTrainer *trainer, const Runner *spared);

WeftStatus trainer_runner(WeftTrainer *trainer, RunnerKind kind, const Runner **out, WeftError *error);

/* Replaces the main runner, which must be the only one. The variables stay. */
WeftStatus trainer_set_micro_batches(WeftTrainer *trainer, unsigned count, WeftError *error);

/* A trainer like this one, in which the stored tensors of those names are the parameters, each as it stands.
 */
WeftStatus trainer_with_weights(WeftTrainer *trainer, const char *const *names, size_t count,
                                WeftTrainer **out, WeftError *error);

/* Gives the request a tensor of which each replica has one: `shape` is one replica's. */
WeftStatus feed_replicas(const Runner *runner, const char *name, WeftType type, Shape shape, const void *data,
                         WeftError *error);

/* How the parts of one micro batch count. Each list is by replica. */
typedef struct {
    double *shares, *divisors;
    size_t n_divisors; /* for each; with 0, the loss divides by the part's own counts */
} PartWeights;

/* Of micro batch `index` of `count`; the last one makes the update. */
RunPosition position_of_part(const WeftTrainer *trainer, const WeftProgram *program, size_t index,
                             size_t count);

/* Runs it, on what has been fed. */
WeftStatus run_micro_batch(WeftTrainer *trainer, const Runner *runner, size_t index, size_t count,
                           WeftError *error);

/* Does nothing for a program that weighs no parts. */
WeftStatus feed_part_weights(const Runner *runner, const PartWeights *weights, WeftError *error);

/* weft_trainer_load_checkpoint() on a stream that can seek. */
WeftStatus checkpoint_read(WeftTrainer *trainer, FILE *stream, const char *job, WeftError *error);
