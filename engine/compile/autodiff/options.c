#include "ir/options/options.h"
#include "compile/autodiff/optimizer/hyper.h"
#include <math.h>

void weft_options_set_loss(WeftOptions *options, const char *loss, const char *prediction) {
    options->train.loss = loss ? options_text(options, loss) : NULL;
    options->train.prediction = prediction ? options_text(options, prediction) : NULL;
}

void weft_options_add_loss(WeftOptions *options, double weight, const char *loss, const char *prediction,
                           const char *target) {
    if (!loss || !isfinite(weight)) {
        options_fail(options, WEFT_INVALID, "an added loss needs a name and a finite weight");
        return;
    }
    LossWish wish = {
        .loss = options_text(options, loss),
        .prediction = prediction ? options_text(options, prediction) : NULL,
        .target = target ? options_text(options, target) : NULL,
        .weight = weight,
    };
    OPTIONS_PUSH(options, &options->train.added_losses, wish);
}

static bool is_weight(double number) {
    return number >= 0 && isfinite(number);
}

static WeftLossWeights copy_weights(WeftOptions *options, WeftLossWeights given) {
    double *values = given.count ? options_alloc(options, given.count, sizeof *values) : NULL;
    for (size_t i = 0; values && i < given.count; i++) {
        values[i] = given.values[i];
        if (!is_weight(values[i]))
            options_fail(options, WEFT_INVALID, "a class's weight must be finite and not negative, not %g",
                         values[i]);
    }
    return (WeftLossWeights){values, values ? given.count : 0};
}

void weft_options_set_loss_settings(WeftOptions *options, const WeftLossSettings *settings) {
    if (!is_weight(settings->label_smoothing) || settings->label_smoothing > 1)
        options_fail(options, WEFT_INVALID, "label smoothing must be from 0 to 1, not %g",
                     settings->label_smoothing);
    if (!is_weight(settings->huber_delta) || !is_weight(settings->temperature))
        options_fail(options, WEFT_INVALID, "a loss's delta and temperature must be finite and not negative");
    WeftLossSettings *kept = &options->train.loss_settings;
    *kept = *settings;
    kept->class_weights = copy_weights(options, settings->class_weights);
    kept->positive_weights = copy_weights(options, settings->positive_weights);
}

void weft_options_set_ignore_index(WeftOptions *options, int64_t label) {
    options->train.ignore_index = label;
    options->train.has_ignore_index = true;
}

void weft_options_anchor_gradients(WeftOptions *options, bool anchor) {
    options->train.anchors_gradients = anchor;
}

void weft_options_freeze(WeftOptions *options, const char *glob) {
    OPTIONS_PUSH(options, &options->train.frozen, options_text(options, glob));
}

void weft_options_train_only(WeftOptions *options, const char *glob) {
    OPTIONS_PUSH(options, &options->train.chosen, options_text(options, glob));
}

void weft_options_also_train(WeftOptions *options, const char *glob) {
    OPTIONS_PUSH(options, &options->train.added, options_text(options, glob));
}

void weft_options_tie(WeftOptions *options, const char *weight, const char *to) {
    OPTIONS_PUSH(options, &options->train.ties,
                 (WeightTie){options_text(options, weight), options_text(options, to)});
}

void weft_options_untie(WeftOptions *options, const char *glob) {
    OPTIONS_PUSH(options, &options->train.untied, options_text(options, glob));
}

void weft_options_keep_modes(WeftOptions *options, bool keep) {
    options->train.keeps_modes = keep;
}

void weft_options_set_training_mode(WeftOptions *options, bool training) {
    options->train.forces_training_mode = training;
}

void weft_options_free_batch(WeftOptions *options, bool free_batch) {
    options->train.frees_batch = free_batch;
}

void weft_options_set_optimizer(WeftOptions *options, const WeftOptimizer *optimizer) {
    WeftType state = optimizer->state_type;
    if ((unsigned)optimizer->kind > WEFT_ADADELTA || (unsigned)optimizer->reduction > WEFT_RUNNING_MEAN)
        options_fail(options, WEFT_INVALID, "no such optimizer or reduction");
    else if (state != WEFT_UNDEFINED && state != WEFT_FLOAT32 && state != WEFT_FLOAT16)
        options_fail(options, WEFT_INVALID, "optimizer state cannot be %s", weft_type_name(state));
    else
        options->train.optimizer = *optimizer;
}

void weft_options_set_hyper(WeftOptions *options, const char *weight, WeftHyper hyper, double value,
                            bool may_change) {
    HyperSetting setting = {weight ? options_text(options, weight) : NULL, hyper, value, may_change};
    WeftError error;
    if (hyper_check(&setting, &error) == WEFT_OK)
        OPTIONS_PUSH(options, &options->train.hypers, setting);
    else
        options_fail(options, error.status, "%s", error.message);
}

void weft_options_add_clipping(WeftOptions *options, const char *const *weights, size_t count,
                               double max_norm) {
    if (!(max_norm > 0)) {
        options_fail(options, WEFT_INVALID, "the norm to clip at must be above 0, not %g", max_norm);
        return;
    }
    ClipGroup group = {.max_norm = max_norm};
    if (weights && (group.weights = options_alloc(options, count, sizeof *group.weights)))
        for (; group.count < count; group.count++)
            group.weights[group.count] = options_text(options, weights[group.count]);
    OPTIONS_PUSH(options, &options->train.clipping, group);
}

void weft_options_set_sample_axis(WeftOptions *options, const char *input, int axis) {
    if (axis < WEFT_NO_SAMPLE_AXIS || axis >= MAX_RANK) {
        options_fail(options, WEFT_INVALID, "samples cannot lie along axis %d", axis);
        return;
    }
    const char *copy = options_text(options, input);
    if (copy)
        OPTIONS_PUSH(options, &options->train.sample_axes, (SampleAxis){copy, axis});
}
