/* Optimizers with PyTorch's defaults and meanings, and the learning rate's schedule. */
#include "job/presets.h"

#include <math.h>

typedef struct {
    const char *name;
    WeftOptimizerKind kind;
    double rate, epsilon, alpha;
    double decoupled_decay; /* 0: decay is added to the gradient, and there is none by default */
} Defaults;

static const Defaults presets[] = {
    {"adamw", WEFT_ADAM, .rate = 1e-3, .epsilon = 1e-8, .decoupled_decay = 0.01},
    {"sgd", WEFT_SGD, .rate = 1e-3},
    {"adam", WEFT_ADAM, .rate = 1e-3, .epsilon = 1e-8},
    {"adamax", WEFT_ADAMAX, .rate = 2e-3, .epsilon = 1e-8},
    {"lamb", WEFT_LAMB, .rate = 1e-3, .epsilon = 1e-6, .decoupled_decay = 0.01},
    {"adagrad", WEFT_ADAGRAD, .rate = 1e-2, .epsilon = 1e-10},
    {"rmsprop", WEFT_RMSPROP, .rate = 1e-2, .epsilon = 1e-8, .alpha = 0.99},
    {"adadelta", WEFT_ADADELTA, .rate = 1, .epsilon = 1e-6, .alpha = 0.9},
};

static const Defaults *defaults_of(const WeftPreset *preset) {
    for (const Defaults *defaults = presets; defaults < presets + COUNT(presets); defaults++)
        if (!preset->name || same_text(preset->name, defaults->name))
            return defaults;
    return NULL;
}

static WeftStatus refuse_name(const char *name, WeftError *error) {
    const char *names[COUNT(presets)];
    for (size_t i = 0; i < COUNT(presets); i++)
        names[i] = presets[i].name;
    return error_set(error, WEFT_INVALID, "the optimizer is one of %s; not '%s'",
                     names_label(names, COUNT(names)).text, name);
}

/* NULL if it is not given. The last one counts. */
static const double *given_value(const WeftPreset *preset, WeftHyper hyper) {
    for (size_t i = preset->n_values; i-- > 0;)
        if (preset->values[i].hyper == hyper)
            return &preset->values[i].value;
    return NULL;
}

double weft_preset_rate(const WeftPreset *preset) {
    const double *given = given_value(preset, WEFT_LEARNING_RATE);
    return given ? *given : defaults_of(preset)->rate;
}

WeftStatus weft_options_set_preset(WeftOptions *options, const WeftPreset *preset, bool rate_may_change,
                                   WeftError *error) {
    const Defaults *defaults = defaults_of(preset);
    if (!defaults)
        return refuse_name(preset->name, error);
    WeftOptimizer optimizer = {
        .kind = defaults->kind,
        .adds_decay_to_gradient = defaults->decoupled_decay == 0,
        .separates_velocity = defaults->kind == WEFT_SGD,
        .clips_gradients = true,
        .accumulation = MAX(preset->accumulation, 1),
        .state_type = WEFT_FLOAT32,
        .as_pytorch = defaults->kind == WEFT_ADAMAX || defaults->kind == WEFT_LAMB,
        .adapts_loss_scale = preset->adapts_loss_scale,
    };
    weft_options_set_optimizer(options, &optimizer);

    const WeftHyperValue usual[] = {{WEFT_WEIGHT_DECAY, defaults->decoupled_decay},
                                    {WEFT_EPSILON, defaults->epsilon},
                                    {WEFT_ALPHA, defaults->alpha}};
    for (const WeftHyperValue *value = usual; value < usual + COUNT(usual); value++)
        if (value->value != 0 && !given_value(preset, value->hyper))
            weft_options_set_hyper(options, NULL, value->hyper, value->value, false);
    for (size_t i = 0; i < preset->n_values; i++)
        if (preset->values[i].hyper != WEFT_LEARNING_RATE)
            weft_options_set_hyper(options, NULL, preset->values[i].hyper, preset->values[i].value, false);
    double rate = weft_preset_rate(preset); /* a rate of 0 cannot be compiled in */
    weft_options_set_hyper(options, NULL, WEFT_LEARNING_RATE, rate, rate_may_change || rate == 0);
    return WEFT_OK;
}

double weft_rate_factor(const WeftRateSchedule *schedule, uint64_t done, uint64_t total) {
    if (done < schedule->warmup)
        return (double)(done + 1) / (double)schedule->warmup;
    uint64_t since = done - schedule->warmup, falls = since / MAX(schedule->period, 1);
    double part = done < total ? (double)since / (double)(total - schedule->warmup) : 1;
    switch (schedule->curve) {
    case WEFT_RATE_COSINE:
        return (1 + cos(M_PI * part)) / 2;
    case WEFT_RATE_LINEAR:
        return 1 - part;
    case WEFT_RATE_STEP:
        return pow(schedule->factor, (double)falls);
    default:
        return 1;
    }
}
