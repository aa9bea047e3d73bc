/* --optimizer and its settings, and the learning rate's schedule. */
#include "commands.h"
#include "train/training.h"

static const char *name, *schedule = "constant";
static double clip_norm, step_factor = 0.1, values[WEFT_LOSS_SCALE + 1];
static int64_t accumulate = 1, warmup, step_every;
static bool nesterov, keeps_modes, adapts_loss_scale;

/* The flags that are a hyper-parameter as they stand. */
static const char *const hyper_flags[COUNT(values)] = {
    [WEFT_LEARNING_RATE] = "lr",      [WEFT_WEIGHT_DECAY] = "weight-decay",
    [WEFT_MOMENTUM] = "momentum",     [WEFT_NESTEROV] = "nesterov",
    [WEFT_BETA1] = "beta1",           [WEFT_BETA2] = "beta2",
    [WEFT_ALPHA] = "alpha",           [WEFT_EPSILON] = "eps",
    [WEFT_LOSS_SCALE] = "loss-scale",
};

WeftStatus chosen_schedule(WeftRateSchedule *out, WeftError *error) {
    static const char *const curves[] = {[WEFT_RATE_CONSTANT] = "constant",
                                         [WEFT_RATE_COSINE] = "cosine",
                                         [WEFT_RATE_LINEAR] = "linear",
                                         [WEFT_RATE_STEP] = "step"};
    *out =
        (WeftRateSchedule){.warmup = (uint64_t)warmup, .period = (uint64_t)step_every, .factor = step_factor};
    while (out->curve < COUNT(curves) && !same_text(schedule, curves[out->curve]))
        out->curve++;
    if (out->curve == COUNT(curves))
        return error_set(error, WEFT_INVALID, "--schedule takes constant, cosine, linear or step, not '%s'",
                         schedule);
    bool is_stepped = out->curve == WEFT_RATE_STEP;
    if (is_stepped != (step_every > 0) || (!is_stepped && flag_was_given("step-factor")))
        return error_set(error, WEFT_INVALID,
                         "--schedule step and --step-every go together, with or without --step-factor");
    return WEFT_OK;
}

WeftPreset chosen_optimizer(void) {
    static WeftHyperValue given[COUNT(values)];
    WeftPreset preset = {.name = name,
                         .values = given,
                         .accumulation = (unsigned)accumulate,
                         .adapts_loss_scale = adapts_loss_scale};
    values[WEFT_NESTEROV] = nesterov;
    for (WeftHyper hyper = 0; hyper < COUNT(values); hyper++)
        if (hyper_flags[hyper] && flag_was_given(hyper_flags[hyper]))
            given[preset.n_values++] = (WeftHyperValue){hyper, values[hyper]};
    return preset;
}

/* A training job sets its own optimizer. Other commands get one only if they are asked for it. */
static WeftStatus configure(Session *session, WeftError *error) {
    bool is_wanted = false;
    for (const Flag *flag = optimizer_flags.flags; flag->name; flag++)
        is_wanted |= flag_was_given(flag->name);
    if (!is_wanted)
        return WEFT_OK;
    weft_options_keep_modes(session->options, keeps_modes);
    if (flag_was_given("clip-norm"))
        weft_options_add_clipping(session->options, NULL, 0, clip_norm);
    WeftPreset preset = chosen_optimizer();
    return same_text(current_command()->name, "train")
               ? WEFT_OK
               : weft_options_set_preset(session->options, &preset, false, error);
}

const FlagGroup optimizer_flags = {
    "The optimizer (defaults are PyTorch's)",
    (const Flag[]){
        {"optimizer", FLAG_TEXT, &name, "NAME",
         "adamw (default), sgd, adam, adamax, lamb, adagrad, rmsprop, adadelta"},
        {"lr", FLAG_NUMBER, &values[WEFT_LEARNING_RATE], "X", "the learning rate"},
        {"weight-decay", FLAG_NUMBER, &values[WEFT_WEIGHT_DECAY], "X",
         "decoupled for adamw and lamb, else L2"},
        {"momentum", FLAG_NUMBER, &values[WEFT_MOMENTUM], "X", "for sgd and rmsprop"},
        {"nesterov", FLAG_SWITCH, &nesterov, NULL, "Nesterov's momentum, for sgd"},
        {"beta1", FLAG_NUMBER, &values[WEFT_BETA1], "X", "for the Adam family"},
        {"beta2", FLAG_NUMBER, &values[WEFT_BETA2], "X", "for the Adam family"},
        {"alpha", FLAG_NUMBER, &values[WEFT_ALPHA], "X", "rmsprop's alpha, and adadelta's rho"},
        {"eps", FLAG_NUMBER, &values[WEFT_EPSILON], "X", "keeps denominators above 0"},
        {"clip-norm", FLAG_NUMBER, &clip_norm, "X", "limit the norm of all gradients together"},
        {"loss-scale", FLAG_NUMBER, &values[WEFT_LOSS_SCALE], "X",
         "multiply the loss by X for the backward pass; gradients are float32, so it is seldom needed"},
        {"auto-loss-scale", FLAG_SWITCH, &adapts_loss_scale, NULL,
         "adapt that factor, from 65536 by default, and skip updates that overflow"},
        {"accumulate", FLAG_COUNT, &accumulate, "K", "cut each batch into K micro batches, to save memory"},
        {"keep-modes", FLAG_SWITCH, &keeps_modes, NULL, "dropout and batch normalisation stay as exported"},
        {0},
    },
    .configure = configure,
};

const FlagGroup rate_schedule_flags = {
    "The learning rate over time",
    (const Flag[]){
        {"schedule", FLAG_TEXT, &schedule, "NAME", "constant (default), cosine or linear to 0, or step"},
        {"warmup", FLAG_NATURAL, &warmup, "N", "first rise to --lr over N steps"},
        {"step-every", FLAG_COUNT, &step_every, "N", "for step: fall every N steps"},
        {"step-factor", FLAG_NUMBER, &step_factor, "X", "for step: by this factor (default: 0.1)"},
        {0},
    },
};
