/* Training: losses, optimizers, and the trainer that runs them.
 *
 * A loss alone gives gradients: a program then also returns the loss, "Gradient___t" can be anchored for any
 * tensor t, and no weight changes. With an optimizer as well, a trainer updates the weights. */
#ifndef WEFT_TRAIN_H
#define WEFT_TRAIN_H

#include <weft/program.h>

/* ---- The loss ---- */

/* A one-element tensor of the model; or else a built-in loss between `prediction` (NULL: the first output)
 * and a target, which becomes the program's input weft_program_target_name(). docs/losses.md defines each. */
WEFT_API void weft_options_set_loss(WeftOptions *options, const char *loss, const char *prediction);

/* The built-in losses: "cross-entropy", "bce", "mse" and so on. NULL past the last. */
WEFT_API const char *weft_loss_name(size_t index);

/* What a loss compares. */
typedef enum {
    WEFT_LOSS_OF_MODEL,   /* no built-in loss has that name */
    WEFT_LOSS_OF_CLASSES, /* logits with int64 labels, or with shares of the classes in the logits' shape */
    WEFT_LOSS_OF_FLAGS,   /* logits of independent labels with targets from 0 to 1 */
    WEFT_LOSS_OF_NUMBERS,
    WEFT_LOSS_OF_PAIRS, /* two vectors. There is no target, and each input gains a second axis of 2 */
} WeftLossKind;

WEFT_API WeftLossKind weft_loss_kind(const char *loss);

/* Adds `weight` times another loss, given as for the first. `target` is a tensor of the model, or else an
 * input that the program gains, or has for another term. NULL is "target_" and the prediction's name. */
WEFT_API void weft_options_add_loss(WeftOptions *options, double weight, const char *loss,
                                    const char *prediction, const char *target);

typedef struct {
    const double *values;
    size_t count;
} WeftLossWeights;

/* Zero is the default of every field. The lists are for the first term, and the rest for each term that takes
 * them. One that no term takes is an error. */
typedef struct {
    WeftLossWeights class_weights;    /* PyTorch's `weight`, for cross-entropy and bce */
    WeftLossWeights positive_weights; /* its `pos_weight`, for bce */
    double label_smoothing;           /* for cross-entropy */
    double huber_delta;               /* 0: 1 */
    double temperature;               /* for contrastive. 0: 0.05 */
} WeftLossSettings;

/* The lists are copied. */
WEFT_API void weft_options_set_loss_settings(WeftOptions *options, const WeftLossSettings *settings);

/* The label that cross-entropy leaves out. The default is -100. */
WEFT_API void weft_options_set_ignore_index(WeftOptions *options, int64_t label);

/* Anchors the gradient of every trained weight. */
WEFT_API void weft_options_anchor_gradients(WeftOptions *options, bool anchor);

/* The output that holds the loss, and the input that takes the target. NULL if there is none. */
WEFT_API const char *weft_program_loss_name(const WeftProgram *program);
WEFT_API const char *weft_program_target_name(const WeftProgram *program);

/* The further inputs that added losses take their targets from. NULL past the last. */
WEFT_API const char *weft_program_added_target(const WeftProgram *program, size_t index);

/* The name that the target will have, for use before compiling. */
WEFT_API const char *weft_model_target_name(const WeftModel *model);

/* The logits that the loss found behind a final Softmax, LogSoftmax or Sigmoid, or NULL. */
WEFT_API const char *weft_program_hidden_logits(const WeftProgram *program);

/* ---- What trains ---- */

/* A glob matches a weight's name or label, or the name or any scope of a node that reads it. One that matches
 * nothing is an error. Freezing wins over choosing. A running statistic is frozen, and what was taken for a
 * constant is chosen, only by its exact name or label. */
WEFT_API void weft_options_freeze(WeftOptions *options, const char *glob);
WEFT_API void weft_options_train_only(WeftOptions *options, const char *glob);

/* Trains what was taken for a constant, beside the rest. */
WEFT_API void weft_options_also_train(WeftOptions *options, const char *glob);

/* Makes `weight` the same parameter as `to`, whose shape it has or has transposed. Each is a name or label.
 */
WEFT_API void weft_options_tie(WeftOptions *options, const char *weight, const char *to);

/* Gives each node that reads the weight, or a copy of it, a parameter of its own. */
WEFT_API void weft_options_untie(WeftOptions *options, const char *glob);

/* With an optimizer, dropout and batch normalisation run in training mode, even in a model that was exported
 * for inference. With true, they do as the model says. */
WEFT_API void weft_options_keep_modes(WeftOptions *options, bool keep);

/* With true, a program that has a loss and no optimizer runs them in training mode too, so that it gives the
 * loss and the gradients of a training step. */
WEFT_API void weft_options_set_training_mode(WeftOptions *options, bool training);

typedef enum {
    WEFT_WEIGHT_TRAINED,
    WEFT_WEIGHT_FROZEN,
    WEFT_WEIGHT_STATISTIC,  /* a running mean or variance */
    WEFT_WEIGHT_NORMALISER, /* these three are kinds of constant */
    WEFT_WEIGHT_MASK,
    WEFT_WEIGHT_POSITION_TABLE,
    WEFT_WEIGHT_UNREACHED, /* no gradient gets to it */
    WEFT_WEIGHT_CONSTANT,  /* any other buffer or constant */
    WEFT_WEIGHT_TIED, /* it follows `tied_to`: as a copy, perhaps transposed or repeated, or a function */
    WEFT_WEIGHT_QUANTIZED, /* a layer's weight, in integers */
} WeftWeightRole;

typedef struct {
    const char *name;        /* of its tensor, as anchors, hyper-parameters and trainers take it */
    const char *consumer;    /* the first node that computes with it, or NULL */
    const char *untied_from; /* the initializer that an exporter merged it with, or NULL */
    WeftType type;
    WeftShape shape;
    WeftWeightRole role;
    const char *label;   /* what its module calls it, or else `name` */
    const char *tied_to; /* the name of another weight, or NULL */
    const char *reason;  /* for the role */
    bool is_guess;       /* the file leaves the role or the tie open, so the user should hear of it */
} WeftWeight;

/* The stored floating-point and quantized tensors of a program that has a loss: initializers and Constant
 * nodes, in bodies too. One that stands for several things comes once for each. NULL past the last. */
WEFT_API const WeftWeight *weft_program_weight(const WeftProgram *program, size_t index);

/* What the exporter left out or folded, so that training differs from the module's, and the call that keeps
 * it. NULL past the last. */
WEFT_API const char *weft_program_export_note(const WeftProgram *program, size_t index);

/* Whether training would move the model's matrices. If not, it fails and says why. */
WEFT_API WEFT_NODISCARD WeftStatus weft_program_check_weights(const WeftProgram *program, WeftError *error);

/* ---- Samples ---- */

typedef struct {
    const char *name;
    WeftTensor tensor;
} WeftFeed;

enum { WEFT_NO_SAMPLE_AXIS = -1 }; /* one value serves all samples, as a rate or a flag does */

/* Which axis of an input counts samples. By default it is the first. */
WEFT_API void weft_options_set_sample_axis(WeftOptions *options, const char *input, int axis);

/* Lets those axes have any length, whatever the model declares. That is right only for a graph that does not
 * rely on the declared length: see `takes_any_batch`. */
WEFT_API void weft_options_free_batch(WeftOptions *options, bool free_batch);

/* What a program does with its samples: in its loss if it has one, and otherwise in its outputs. */
typedef struct {
    size_t declared_batch; /* 0 if the model leaves it free */
    bool takes_any_batch;  /* it is free, or weft_options_free_batch() changes no sample's result */

    /* Both are empty unless cutting a batch would change the result. */
    char mixing[300];      /* a clause that names the node, such as "node 's' (Softmax) mixes the samples" */
    char normalizing[300]; /* the same for a batch normalisation in training mode */
    bool is_seen_to_mix;   /* otherwise `mixing` says only where the trail was lost */
} WeftSampleReport;

/* Follows samples through the program's graph. `data` is one batch of any size: it needs shapes, and contents
 * only where those decide shapes or branches. `input_axes` is beside it; NULL stands for the first axis of
 * each. `output_axes`, if given, gets an axis for each output, or WEFT_NO_SAMPLE_AXIS if none is seen to be
 * theirs. */
WEFT_API WEFT_NODISCARD WeftStatus weft_program_follow_samples(const WeftProgram *program,
                                                               const WeftFeed data[], size_t n_data,
                                                               const int input_axes[], int output_axes[],
                                                               WeftSampleReport *report, WeftError *error);

/* Finds an axis for each of `data`, by following each one that could be the samples'. Data whose rows cannot
 * be taken apart, such as a graph's nodes with its edges, has none, and is one sample. */
WEFT_API WEFT_NODISCARD WeftStatus weft_program_find_sample_axes(const WeftProgram *program,
                                                                 const WeftFeed data[], size_t n_data,
                                                                 int axes[], WeftError *error);

/* ---- Optimizers ---- */

typedef enum {
    WEFT_NO_OPTIMIZER,
    WEFT_SGD,
    WEFT_ADAM,
    WEFT_ADAM_NO_BIAS,
    WEFT_ADAMAX,
    WEFT_LAMB,
    WEFT_LAMB_NO_BIAS,
    WEFT_ADAGRAD,
    WEFT_RMSPROP,
    WEFT_CENTERED_RMSPROP,
    WEFT_ADADELTA,
} WeftOptimizerKind;

/* How the gradients of micro batches and replicas combine. */
typedef enum { WEFT_SUM, WEFT_MEAN, WEFT_RUNNING_MEAN } WeftReduction;

/* Zero is the default of every field. docs/training.md has the equations. */
typedef struct {
    WeftOptimizerKind kind;
    bool adds_decay_to_gradient; /* L2 regularisation in place of decoupled decay. SGD always does */
    bool separates_velocity;     /* SGD2, which keeps momentum apart from the accumulator, in place of SGD1 */
    bool scales_state;           /* Adam family: the loss scale stays inside the moments */
    bool as_tensorflow;          /* RMSProp: TensorFlow's variant */
    bool clips_gradients;        /* clipping acts on the unscaled gradient before all else, as in PyTorch */
    unsigned accumulation;       /* micro batches for each update */
    WeftReduction reduction;
    /* Of state and accumulators: WEFT_FLOAT32, WEFT_FLOAT16, or else the weight's. With WEFT_FLOAT32, updates
     * go to float32 master copies of 16-bit weights, which are rounded when they are read, scored or saved.
     */
    WeftType state_type;
    /* AdaMax has epsilon inside the maximum. Lamb is timm's: by default it clips all gradients to a norm of 1
     * and has no largest weight norm, and a weight without decay takes Adam's step. */
    bool as_pytorch;
    /* Automatic loss scaling. An update whose gradients are not all finite is skipped, and halves the scale;
     * `loss_scale_period` (0: 2000) others in a row double it. It starts at WEFT_LOSS_SCALE, or else 65536.
     */
    bool adapts_loss_scale;
    unsigned loss_scale_period;
} WeftOptimizer;

/* Then two float64 numbers are optimizer state: the next update's scale, and how many have been skipped. */
#define WEFT_LOSS_SCALE_STATE "Loss___scale"
#define WEFT_SKIPPED_STATE "Loss___skipped"
#define WEFT_LEAST_LOSS_SCALE 0x1p-16

typedef enum {
    WEFT_LEARNING_RATE,    /* 0.1; 0.01 for AdaGrad, RMSProp and AdaDelta */
    WEFT_WEIGHT_DECAY,     /* 0 */
    WEFT_MOMENTUM,         /* 0 */
    WEFT_DAMPENING,        /* 0 */
    WEFT_VELOCITY_SCALING, /* 1 */
    WEFT_NESTEROV,         /* 0 or 1, and never changes */
    WEFT_BETA1,            /* 0.9 */
    WEFT_BETA2,            /* 0.999 */
    WEFT_ALPHA,            /* 0.99 */
    WEFT_EPSILON,          /* 1e-6 */
    WEFT_MAX_WEIGHT_NORM,  /* 10 */
    WEFT_LOSS_SCALE,       /* 1, and the same for all weights */
} WeftHyper;

WEFT_API void weft_options_set_optimizer(WeftOptions *options, const WeftOptimizer *optimizer);

/* For the weight of that name, or with NULL for all others. Unless it `may_change`, it is compiled in. */
WEFT_API void weft_options_set_hyper(WeftOptions *options, const char *weight, WeftHyper hyper, double value,
                                     bool may_change);

/* Limits the joint norm of a group of weights' updates. NULL `weights` means all, as the only group. */
WEFT_API void weft_options_add_clipping(WeftOptions *options, const char *const *weights, size_t count,
                                        double max_norm);

/* ---- Named patterns ---- */

typedef enum {
    WEFT_PATTERNS_NONE,
    WEFT_PATTERNS_MINIMAL,
    WEFT_PATTERNS_DEFAULT,
    WEFT_PATTERNS_ALL,
} WeftPatternLevel;

/* After either call, the chosen patterns are the only rewrites until the backward pass and the optimizer are
 * in place. None is needed to run: a gradient whose pattern is off is expanded later. */
WEFT_API void weft_options_set_patterns(WeftOptions *options, WeftPatternLevel level);
WEFT_API void weft_options_set_pattern(WeftOptions *options, const char *name, bool is_on);

/* NULL past the last. `level`, if given, gets the lowest level that has it. */
WEFT_API const char *weft_pattern_name(size_t index, WeftPatternLevel *level);

/* ---- Trainers ---- */

/* A model's weights and optimizer state, and the programs that update and evaluate them. It belongs to one
 * thread at a time. Without an optimizer it can only evaluate, and without a loss only run data flows. */
typedef struct WeftTrainer WeftTrainer;

/* `model` and `options` are borrowed for this call only. The caller owns `*out`. */
WEFT_API WEFT_NODISCARD WeftStatus weft_trainer_new(const WeftModel *model, const WeftOptions *options,
                                                    WeftTrainer **out, WeftError *error);
WEFT_API void weft_trainer_free(WeftTrainer *trainer);

/* Inputs of a trainer's program, which the trainer feeds: how much a part of the batch counts, and what the
 * loss divides by where that is counted over the whole batch. */
#define WEFT_SHARE_INPUT "Loss___share"
#define WEFT_DIVISORS_INPUT "Loss___divisors"

/* Both belong to the trainer. The request holds the plan and the anchors of the last micro batch, and may
 * be another after the next step. */
WEFT_API WeftProgram *weft_trainer_program(const WeftTrainer *trainer);
WEFT_API WeftRequest *weft_trainer_request(const WeftTrainer *trainer);

/* The updates made so far, those before a loaded checkpoint included. */
WEFT_API uint64_t weft_trainer_steps(const WeftTrainer *trainer);

/* Has the next steps draw the random numbers of a new trainer with that seed. No checkpoint keeps this. */
WEFT_API void weft_trainer_reseed(WeftTrainer *trainer, uint64_t seed);

/* The optimizer state that this process holds. */
WEFT_API size_t weft_trainer_state_bytes(const WeftTrainer *trainer);

/* Changes a value that was set with `may_change`, under the same `weight`. */
WEFT_API WEFT_NODISCARD WeftStatus weft_trainer_set_hyper(WeftTrainer *trainer, const char *weight,
                                                          WeftHyper hyper, double value, WeftError *error);

/* Along their sample axes, the inputs hold this process's share of the batch. */
typedef struct {
    const WeftFeed *feeds;
    size_t n_feeds;
    size_t samples; /* in all processes */
} WeftBatch;

/* Which consecutive samples of a batch this process takes: all of them, if it is alone. */
WEFT_API void weft_trainer_share(const WeftTrainer *trainer, size_t samples, size_t *first, size_t *count);

/* The batch that the model declares, of which every other must be a multiple; 0 if it is free. */
WEFT_API size_t weft_trainer_fixed_batch(const WeftTrainer *trainer);

/* Plans a step for batches of that shape, whose data may be NULL. It finds whatever blocks training.
 * Under a memory limit, call it before all else: if smaller micro batches would fit and change no result, it
 * takes those, and so replaces the trainer's program and request. */
WEFT_API WEFT_NODISCARD WeftStatus weft_trainer_plan(WeftTrainer *trainer, const WeftBatch *batch,
                                                     WeftError *error);

WEFT_API unsigned weft_trainer_micro_batches(const WeftTrainer *trainer);

/* One update. The batch is cut over processes, replicas and micro batches, which are weighed so that the
 * gradient and `*loss` (from before the update) are those of the whole batch, however it falls. A cut that
 * would change them is refused, unless that is only through batch normalisation.
 * It needs WEFT_SUM. A failure in mid-run may leave some weights updated. */
WEFT_API WEFT_NODISCARD WeftStatus weft_trainer_step(WeftTrainer *trainer, const WeftBatch *batch,
                                                     double *loss, WeftError *error);

/* False once a step has failed in the middle of its update, until a checkpoint is loaded. A step
 * that fails earlier, as on a bad label, leaves no trace in a checkpoint. */
WEFT_API bool weft_trainer_is_between_steps(const WeftTrainer *trainer);

/* Sums over batches. Start from zeros; the loss of all their samples together is loss / weight. */
typedef struct {
    double loss, weight;
    uint64_t labelled, correct; /* both 0 unless the loss is a cross-entropy, built in or the model's own */

    /* If set, it hears of each label in this process. */
    void (*observe)(void *context, int64_t label, int64_t predicted);
    void *context;

    double running_sums[18]; /* the trainer's own */
} WeftScore;

/* Adds a batch to `score`, with the shares of all processes. Dropout and batch normalisation run in inference
 * mode, and nothing changes. */
WEFT_API WEFT_NODISCARD WeftStatus weft_trainer_evaluate(WeftTrainer *trainer, const WeftBatch *batch,
                                                         WeftScore *score, WeftError *error);

/* Takes a share of `part` out of the loss of `score`, for samples that only fill a batch up. It shows once
 * the next batch is added. */
WEFT_API void weft_score_discount(WeftScore *score, const WeftScore *part, double share);

typedef enum {
    WEFT_PREDICTS_CLASS,   /* a logit for each class; `labels` and `chosen` have a class for each row */
    WEFT_PREDICTS_FLAGS,   /* logits of independent labels, with `targets` from 0 to 1 */
    WEFT_PREDICTS_NUMBERS, /* estimates of `targets` */
} WeftPredictionKind;

/* What a loss has compared, for some samples of this process. It lasts for one call. */
typedef struct {
    WeftPredictionKind kind;
    size_t rows, width;
    const float *values, *targets;  /* [rows, width]. Millions of class logits are left out, as NULL */
    const int64_t *labels, *chosen; /* a label of -1 is ignored */
} WeftPredictions;

typedef void WeftPredictionObserver(void *context, const WeftPredictions *predictions);

/* From now on, evaluating shows its predictions to `observer` (NULL: to none), if the loss is built in or a
 * cross-entropy. */
WEFT_API void weft_trainer_observe(WeftTrainer *trainer, WeftPredictionObserver *observer, void *context);

/* ---- Data flow: many micro batches in one call, with B batches, A micro batches and R replicas ---- */

typedef struct {
    const char *name;
    WeftTensor tensor; /* the type and shape of one micro batch; the data of [B, A, R] of them */
    size_t bytes;      /* of all the data */
    bool is_broadcast; /* the data is [B, A], and every replica sees the same */
} WeftInputStream;

typedef enum {
    WEFT_RETURN_FINAL,   /* [R]: the last micro batch */
    WEFT_RETURN_EVERY_N, /* [B / period, A, R]: the last batch of each period */
    WEFT_RETURN_ALL,     /* [B, A, R] */
    WEFT_RETURN_SUM,     /* [R]: summed over B and A */
} WeftReturn;

typedef struct {
    const char *name; /* the loss, an anchor, or without an optimizer an output */
    WeftReturn kind;
    size_t period; /* only for WEFT_RETURN_EVERY_N */
    void *data;
    size_t bytes;
} WeftAnchorStream;

typedef struct {
    size_t batches;
    const WeftInputStream *inputs;
    size_t n_inputs;
    const WeftAnchorStream *anchors;
    size_t n_anchors;
} WeftDataFlow;

/* Makes `flow->batches` updates, if there is an optimizer. Gradients combine by its `reduction` alone. */
WEFT_API WEFT_NODISCARD WeftStatus weft_trainer_run(WeftTrainer *trainer, const WeftDataFlow *flow,
                                                    WeftError *error);

/* ---- Weights and checkpoints ---- */

/* A trained weight or running statistic, or optimizer state such as "Accl1___w", whole and in the model's
 * layout. `bytes` must be its size. */
WEFT_API WEFT_NODISCARD WeftStatus weft_trainer_read(WeftTrainer *trainer, const char *name, void *to,
                                                     size_t bytes, WeftError *error);
WEFT_API WEFT_NODISCARD WeftStatus weft_trainer_write(WeftTrainer *trainer, const char *name,
                                                      const void *from, size_t bytes, WeftError *error);

/* Writes the model's own graph with the new weights. An older file is replaced only by a complete one, and a
 * weight that is not finite is WEFT_CHECK_FAILED. */
WEFT_API WEFT_NODISCARD WeftStatus weft_trainer_save_model(WeftTrainer *trainer, const char *path,
                                                           WeftError *error);

/* Writes weights, optimizer state and the step, in the same way. `job` is text that tells this job from
 * others: its data, batch size and seed, say, one to a line. */
WEFT_API WEFT_NODISCARD WeftStatus weft_trainer_save_checkpoint(WeftTrainer *trainer, const char *path,
                                                                const char *job, WeftError *error);

/* Refuses, and changes nothing, if the file is damaged or of another model, optimizer or `job`. A job that
 * began in format 1 keeps the weights that it trained there. If those are others, the trainer gets a new
 * program and request, with the hyper-parameters of its options. */
WEFT_API WEFT_NODISCARD WeftStatus weft_trainer_load_checkpoint(WeftTrainer *trainer, const char *path,
                                                                const char *job, WeftError *error);

typedef struct {
    uint64_t version, steps;
    char text[4096]; /* the start of its manifest, which has the lines of `job` */
} WeftCheckpointSummary;

/* Reads only the start of the file, so it does not notice damage. */
WEFT_API WEFT_NODISCARD WeftStatus weft_checkpoint_summarize(const char *path, WeftCheckpointSummary *out,
                                                             WeftError *error);

#endif
