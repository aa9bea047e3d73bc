/* Whole jobs: training a model on a data set, and judging it on one. This is libweft-job.
 *
 * A job is described by a struct, in which zero is the default of every field. It has no global state,
 * handles no signal and prints nothing, so several may run in one process, each on a thread of its own. */
#ifndef WEFT_JOB_H
#define WEFT_JOB_H

#include <weft/adapters.h>
#include <weft/data.h>
#include <weft/events.h>
#include <weft/replicas.h>

/* ---- Optimizers with PyTorch's defaults and meanings ---- */

typedef struct {
    WeftHyper hyper;
    double value;
} WeftHyperValue;

typedef struct {
    const char *name;             /* adamw (NULL), sgd, adam, adamax, lamb, adagrad, rmsprop or adadelta */
    const WeftHyperValue *values; /* those that differ from its defaults */
    size_t n_values;
    unsigned accumulation;  /* micro batches for each update */
    bool adapts_loss_scale; /* as in WeftOptimizer */
} WeftPreset;

/* Sets the optimizer and its values, for a trainer that no job drives. */
WEFT_API WEFT_NODISCARD WeftStatus weft_options_set_preset(WeftOptions *options, const WeftPreset *preset,
                                                           bool rate_may_change, WeftError *error);

/* The learning rate, given or default, of a preset that weft_options_set_preset() has accepted. */
WEFT_API double weft_preset_rate(const WeftPreset *preset);

/* ---- The learning rate over time ---- */

typedef enum {
    WEFT_RATE_CONSTANT,
    WEFT_RATE_COSINE, /* these two reach 0 after the last step */
    WEFT_RATE_LINEAR,
    WEFT_RATE_STEP, /* times `factor` every `period` steps */
} WeftRateCurve;

typedef struct {
    WeftRateCurve curve;
    uint64_t warmup; /* steps over which the rate first rises */
    uint64_t period;
    double factor;
} WeftRateSchedule;

/* What the rate is multiplied by for the update that follows `done` of `total`. */
WEFT_API double weft_rate_factor(const WeftRateSchedule *schedule, uint64_t done, uint64_t total);

/* ---- How good a model is ---- */

typedef struct {
    uint64_t labelled, predicted, correct;
    double recall, precision, f1, auc;
} WeftClassFigures;

/* A figure that does not apply, or has no value on this data, is NaN. */
typedef struct {
    size_t samples;
    double values[WEFT_N_FIGURES];
    const WeftClassFigures *classes; /* by number */
    size_t n_classes;
    const uint64_t *confusion; /* [label][prediction]. NULL in training, and above 1024 classes */
} WeftFigures;

/* ---- What both kinds of job start from ---- */

typedef struct {
    const WeftModel *model; /* it stays as it is: the job prepares a copy for its data */

    /* Threads, replicas, frozen weights, clipping, the loss's settings and the like. The job adds its own
     * settings to them, so each job needs its own. May be NULL. */
    WeftOptions *options;

    const char *loss,
        *prediction; /* as for weft_options_set_loss(). NULL: cross-entropy, or for a text next-token */
    WeftData data;
    WeftDataset *dataset; /* the caller's own, in place of `data` */
    size_t batch; /* samples at a time, in all. 0: 32 (8 for next-token), or the next that the model takes */
    WeftNotes notes;
} WeftJobSpec;

/* ---- Evaluation ---- */

typedef struct WeftEvaluation WeftEvaluation;

/* Judges the model on every sample. `spec` is borrowed for this call only. The caller owns `*out`. */
WEFT_API WEFT_NODISCARD WeftStatus weft_evaluate(const WeftJobSpec *spec, WeftEvaluation **out,
                                                 WeftError *error);
WEFT_API void weft_evaluation_free(WeftEvaluation *evaluation);

/* Both belong to the evaluation. The model's metadata names the classes, if the data did. */
WEFT_API const WeftFigures *weft_evaluation_figures(const WeftEvaluation *evaluation);
WEFT_API const WeftModel *weft_evaluation_model(const WeftEvaluation *evaluation);

/* ---- Training ---- */

typedef struct {
    uint64_t step, total_steps, steps_per_epoch; /* `step` counts the updates made, before a resume too */
    size_t samples;                              /* of the last update */
    double loss;                                 /* from before it. NaN until one is made */
    double seconds;                              /* from the update before it, or from the start */
    double loss_scale;                           /* of the next update, if it adapts; or else 0 */
    uint64_t skipped;                            /* of the updates, because their gradients overflowed */

    const WeftFigures *held_out; /* the latest, or NULL */
    uint64_t held_out_step;
    uint64_t best_step; /* 0 unless a figure is watched and has had a value */
    double best_value;

    const char *checkpoint; /* where the job can be resumed from, or NULL */
    uint64_t checkpoint_step;
    bool is_saved; /* the file `save` has this job's weights */
} WeftProgress;

typedef struct {
    WeftJobSpec job;

    WeftPreset optimizer;
    WeftRateSchedule schedule;
    uint64_t epochs, steps; /* `steps` counts only if `epochs` is 0 */
    uint64_t seed;          /* of the shuffle, and of all that is random in the model */
    bool keeps_order;       /* no shuffle */

    /* The held-out set: a fraction of the samples, or other data, or the caller's own data set. */
    double holdout;
    WeftData held_out_data;
    WeftDataset *held_out_dataset;
    uint64_t evaluate_every; /* steps. 0: each epoch */

    WeftFigure watched; /* the held-out figure by which these two judge */
    bool keeps_best;    /* `save` gets the best weights, as soon as they are found, in place of the last */
    unsigned patience;  /* the job ends after so many evaluations in a row that are no better. 0: never */

    /* However a job with either file ends, its work is kept. If only `save` is given, the checkpoint is
     * `save` + ".checkpoint", and goes once the model is saved. For next-token, a `save` that is a folder, or
     * is new and does not end in ".onnx", gets model.onnx and copies of the tokenizer's and the model's
     * settings. */
    const char *save, *checkpoint;
    uint64_t checkpoint_every; /* steps */
    double checkpoint_seconds; /* and in any case this often. 0: five minutes */
    double grace_seconds;      /* how long the process may live once it is asked to stop. 0: ten seconds */
    bool resumes;              /* from the checkpoint, if it exists */
    bool accepts_new_data;     /* even if that was made on other samples or labels */

    size_t memory_limit,
        reserved_bytes;       /* as for weft_options_set_memory_limit(); the job adds its buffers */
    WeftRecorder *recorder;   /* it gets the held-out figures, and its controllers may stop the job */
    WeftTransport *transport; /* makes this one rank of a job */
    const char *agreement;    /* further lines of text that all ranks must have alike */

    /* On the job's thread: before the first step, and after each one and its evaluation. A failure ends the
     * job, with its work kept. Either may be NULL. */
    WeftStatus (*on_start)(void *context, const WeftProgress *progress, WeftError *error);
    WeftStatus (*on_step)(void *context, const WeftProgress *progress, WeftError *error);
    void *context;

    WeftLora lora; /* with a rank, the job adds fresh adapters to the model, and trains only those */
    const char *save_adapter; /* a folder for the adapters alone, in PEFT's format. It is kept as `save` is */
} WeftTrainingSpec;

/* Belongs to one thread at a time, but for weft_training_stop(). */
typedef struct WeftTraining WeftTraining;

/* Opens the data and plans a step, which finds whatever blocks training. It writes nothing. Without data, the
 * job can only be looked at. `spec` is copied; what it points to must outlive `*out`, which the caller owns.
 */
WEFT_API WEFT_NODISCARD WeftStatus weft_training_open(const WeftTrainingSpec *spec, WeftTraining **out,
                                                      WeftError *error);
WEFT_API void weft_training_free(WeftTraining *training);

/* Carries the job out, once. A stop is WEFT_CANCELLED, and a loss that is not finite WEFT_CHECK_FAILED. */
WEFT_API WEFT_NODISCARD WeftStatus weft_training_run(WeftTraining *training, WeftError *error);

/* Has the job finish its step, keep its work and return. Safe in any thread and in a signal handler. */
WEFT_API void weft_training_stop(WeftTraining *training);

/* Both belong to the job. */
WEFT_API const WeftProgress *weft_training_progress(const WeftTraining *training);
WEFT_API WeftTrainer *weft_training_trainer(const WeftTraining *training);

#endif
