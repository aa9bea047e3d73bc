/* --optimizer and its settings, with PyTorch's defaults and meanings, and the learning rate's schedule. */
#include "commands.h"
#include "train/training.h"
#include <math.h>

typedef struct {
    const char *name;
    WeftOptimizerKind kind;
    double rate, epsilon, alpha;
    double decoupled_decay; /* 0: decay is added to the gradient, and there is none by default */
} Preset;

static const Preset presets[] = {
    {"adamw", WEFT_ADAM, 1e-3, 1e-8, .decoupled_decay = 0.01},
    {"sgd", WEFT_SGD, 1e-3},
    {"adam", WEFT_ADAM, 1e-3, 1e-8},
    {"adamax", WEFT_ADAMAX, 2e-3, 1e-8},
    {"lamb", WEFT_LAMB, 1e-3, 1e-6, .decoupled_decay = 0.01},
    {"adagrad", WEFT_ADAGRAD, 1e-2, 1e-10},
    {"rmsprop", WEFT_RMSPROP, 1e-2, 1e-8, 0.99},
    {"adadelta", WEFT_ADADELTA, 1, 1e-6, 0.9},
};

static const char *name, *schedule = "constant";
static const Preset *preset = presets;
static double rate, clip_norm, step_factor = 0.1, values[WEFT_LOSS_SCALE + 1];
static int64_t accumulate = 1, warmup, step_every;
static bool nesterov, keeps_modes;

/* The flags that are a hyper-parameter as they stand. */
static const char *const hyper_flags[COUNT(values)] = {
    [WEFT_WEIGHT_DECAY] = "weight-decay",
    [WEFT_MOMENTUM] = "momentum",
    [WEFT_BETA1] = "beta1",
    [WEFT_BETA2] = "beta2",
    [WEFT_ALPHA] = "alpha",
    [WEFT_EPSILON] = "eps",
    [WEFT_LOSS_SCALE] = "loss-scale",
};

/* ---- The schedule ---- */

static bool rate_changes(void) {
    return warmup || !same_text(schedule, "constant");
}

static WeftStatus check_schedule(WeftError *error) {
    bool is_stepped = same_text(schedule, "step");
    if (!is_stepped && !same_text(schedule, "constant") && !same_text(schedule, "cosine") &&
        !same_text(schedule, "linear"))
        return error_set(error, WEFT_INVALID, "--schedule takes constant, cosine, linear or step, not '%s'",
                         schedule);
    if (is_stepped != (step_every > 0) || (!is_stepped && flag_was_given("step-factor")))
        return error_set(error, WEFT_INVALID,
                         "--schedule step and --step-every go together, with or without --step-factor");
    return WEFT_OK;
}

static double rate_factor(double step, double total) {
    if (step < (double)warmup)
        return (step + 1) / (double)warmup;
    double since = step - (double)warmup, done = since / (total - (double)warmup);
    return same_text(schedule, "cosine")   ? (1 + cos(M_PI * done)) / 2
           : same_text(schedule, "linear") ? 1 - done
           : same_text(schedule, "step")   ? pow(step_factor, floor(since / (double)step_every))
                                           : 1;
}

WeftStatus follow_schedule(WeftTrainer *trainer, uint64_t total, WeftError *error) {
    if (!rate_changes())
        return WEFT_OK;
    double factor = rate_factor((double)weft_trainer_steps(trainer), (double)total);
    return weft_trainer_set_hyper(trainer, NULL, WEFT_LEARNING_RATE, rate * factor, error);
}

/* ---- The optimizer ---- */

WeftOptimizer chosen_optimizer(void) {
    return (WeftOptimizer){
        .kind = preset->kind,
        .adds_decay_to_gradient = preset->decoupled_decay == 0,
        .separates_velocity = preset->kind == WEFT_SGD,
        .clips_gradients = true,
        .accumulation = (unsigned)accumulate,
        .state_type = WEFT_FLOAT32,
    };
}

static WeftStatus find_preset(WeftError *error) {
    AUTO_TEXTS names = {0};
    for (preset = presets; preset < presets + COUNT(presets); preset++) {
        if (!name || same_text(name, preset->name))
            return WEFT_OK;
        texts_add(&names, "%s", preset->name);
    }
    AUTO_FREE char *list = texts_join(&names, ", ");
    return error_set(error, WEFT_INVALID, "--optimizer takes one of %s; not '%s'", list, name);
}

static void set_hypers(WeftOptions *options) {
    const double standard[COUNT(values)] = {[WEFT_WEIGHT_DECAY] = preset->decoupled_decay,
                                            [WEFT_EPSILON] = preset->epsilon,
                                            [WEFT_ALPHA] = preset->alpha,
                                            [WEFT_NESTEROV] = nesterov};
    for (WeftHyper hyper = 0; hyper < COUNT(values); hyper++) {
        bool is_given = hyper_flags[hyper] && flag_was_given(hyper_flags[hyper]);
        if (is_given || standard[hyper] != 0)
            weft_options_set_hyper(options, NULL, hyper, is_given ? values[hyper] : standard[hyper], false);
    }
    rate = flag_was_given("lr") ? rate : preset->rate;
    weft_options_set_hyper(options, NULL, WEFT_LEARNING_RATE, rate, rate_changes() || rate == 0);
}

/* Commands other than `train` get an optimizer only if they are asked for one. */
static WeftStatus configure(Session *session, WeftError *error) {
    bool is_wanted = same_text(current_command()->name, "train");
    for (const Flag *flag = optimizer_flags.flags; flag->name; flag++)
        is_wanted |= flag_was_given(flag->name);
    if (!is_wanted)
        return WEFT_OK;
    TRY(find_preset(error));
    TRY(check_schedule(error));
    WeftOptimizer optimizer = chosen_optimizer();
    weft_options_set_optimizer(session->options, &optimizer);
    weft_options_keep_modes(session->options, keeps_modes);
    set_hypers(session->options);
    if (flag_was_given("clip-norm"))
        weft_options_add_clipping(session->options, NULL, 0, clip_norm);
    return WEFT_OK;
}

const FlagGroup optimizer_flags = {
    "The optimizer (defaults are PyTorch's)",
    (const Flag[]){
        {"optimizer", FLAG_TEXT, &name, "NAME",
         "adamw (default), sgd, adam, adamax, lamb, adagrad, rmsprop, adadelta"},
        {"lr", FLAG_NUMBER, &rate, "X", "the learning rate"},
        {"weight-decay", FLAG_NUMBER, &values[WEFT_WEIGHT_DECAY], "X",
         "decoupled for adamw and lamb, else L2"},
        {"momentum", FLAG_NUMBER, &values[WEFT_MOMENTUM], "X", "for sgd and rmsprop"},
        {"nesterov", FLAG_SWITCH, &nesterov, NULL, "Nesterov's momentum, for sgd"},
        {"beta1", FLAG_NUMBER, &values[WEFT_BETA1], "X", "for the Adam family"},
        {"beta2", FLAG_NUMBER, &values[WEFT_BETA2], "X", "for the Adam family"},
        {"alpha", FLAG_NUMBER, &values[WEFT_ALPHA], "X", "rmsprop's alpha, and adadelta's rho"},
        {"eps", FLAG_NUMBER, &values[WEFT_EPSILON], "X", "keeps denominators above 0"},
        {"clip-norm", FLAG_NUMBER, &clip_norm, "X", "limit the norm of all gradients together"},
        {"loss-scale", FLAG_NUMBER, &values[WEFT_LOSS_SCALE], "X", "keeps float16 gradients from vanishing"},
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
