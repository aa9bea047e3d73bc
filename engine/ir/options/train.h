/* The options of training, and the choice of named patterns. */
#pragma once

#include "base/array.h"
#include "ir/variables/variables.h"
#include <weft/train.h>

typedef struct {
    const char *weight; /* NULL: every weight that has no setting of its own */
    WeftHyper hyper;
    double value;
    bool may_change;
} HyperSetting;

typedef struct {
    const char **weights; /* NULL: all */
    size_t count;
    double max_norm;
} ClipGroup;

typedef struct {
    const char *weight, *to;
} WeightTie;

typedef struct {
    bool is_chosen;   /* by the user, so other simplifications stand back until STAGE_EXPANDED */
    uint64_t enabled; /* if chosen: a bit for each row of the table of patterns */
} PatternSet;

typedef struct {
    const char *input;
    int axis;
} SampleAxis;

typedef struct {
    const char *loss, *prediction, *target;
    double weight;
} LossWish;

typedef struct {
    const char *loss, *prediction;
    ARRAY(LossWish) added_losses;
    WeftLossSettings loss_settings;
    int64_t ignore_index;
    bool has_ignore_index;
    bool anchors_gradients;

    WeftOptimizer optimizer;
    ARRAY(HyperSetting) hypers;
    ARRAY(ClipGroup) clipping;
    ARRAY(const char *) frozen, chosen, added, untied; /* globs */
    ARRAY(WeightTie) ties;
    bool keeps_modes, forces_training_mode;
    bool frees_batch;
    ARRAY(SampleAxis) sample_axes;
    PatternSet patterns;

    /* Set by a trainer for its own programs. */
    bool is_in_trainer;
    ARRAY(const char *)
    listed;               /* by a checkpoint: these stored tensors are the parameters, each as it stands */
    bool is_scoring;      /* the forward pass alone, in inference mode */
    bool scores_terms;    /* with the loss's quotients apart, so that batches add up */
    bool only_counts;     /* of that, only what the quotients divide by */
    Variables *variables; /* of the program that came first */
} TrainOptions;

/* The axis of an input that counts samples, or WEFT_NO_SAMPLE_AXIS. */
static inline int sample_axis_of(const TrainOptions *options, const char *input) {
    for (size_t i = options->sample_axes.count; i-- > 0;)
        if (same_text(options->sample_axes.items[i].input, input))
            return options->sample_axes.items[i].axis;
    return 0;
}

/* How many samples the model declares an input to have; 0 if any number will do, or it has none. */
static inline int64_t declared_samples(const TrainOptions *options, const WeftPort *port) {
    int axis = port->has_default ? WEFT_NO_SAMPLE_AXIS : sample_axis_of(options, port->name);
    return axis >= 0 && axis < port->shape.rank ? MAX(port->shape.dims[axis], 0) : 0;
}
