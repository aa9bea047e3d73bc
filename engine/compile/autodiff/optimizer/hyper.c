#include "compile/autodiff/optimizer/hyper.h"
#include "compile/training.h"
#include "ir/variables/storage.h"
#include <math.h>

enum { EVERY_FAMILY = FAMILY_SGD | FAMILY_ADAM | FAMILY_ADAPTIVE };

/* Beyond it, the squares in a gradient's norm overflow and the rate over the scale vanishes. Either would
 * turn updates into zeros, with nothing to show for it. */
static const double MOST_LOSS_SCALE = 0x1p48;

static const struct {
    const char *name;
    double standard;
    unsigned families;
    bool is_positive;
    double below; /* if not 0 */
} hypers[] = {
    [WEFT_LEARNING_RATE] = {"learning rate", 0.1, EVERY_FAMILY},
    [WEFT_WEIGHT_DECAY] = {"weight decay", 0, EVERY_FAMILY},
    [WEFT_MOMENTUM] = {"momentum", 0, FAMILY_SGD | FAMILY_ADAPTIVE},
    [WEFT_DAMPENING] = {"dampening", 0, FAMILY_SGD},
    [WEFT_VELOCITY_SCALING] = {"velocity scaling", 1, FAMILY_SGD, .is_positive = true},
    [WEFT_NESTEROV] = {"Nesterov flag", 0, FAMILY_SGD},
    [WEFT_BETA1] = {"beta1", 0.9, FAMILY_ADAM, .below = 1},
    [WEFT_BETA2] = {"beta2", 0.999, FAMILY_ADAM, .below = 1},
    [WEFT_ALPHA] = {"alpha", 0.99, FAMILY_ADAPTIVE},
    [WEFT_EPSILON] = {"epsilon", 1e-6, FAMILY_ADAM | FAMILY_ADAPTIVE, .is_positive = true},
    [WEFT_MAX_WEIGHT_NORM] = {"largest weight norm", 10, FAMILY_ADAM},
    [WEFT_LOSS_SCALE] = {"loss scale", 1, EVERY_FAMILY, .is_positive = true},
};

WeftStatus hyper_check(const HyperSetting *setting, WeftError *error) {
    WeftHyper hyper = setting->hyper;
    if ((size_t)hyper >= COUNT(hypers))
        return error_set(error, WEFT_INVALID, "no hyper-parameter has the number %d", (int)hyper);
    const char *name = hypers[hyper].name;
    bool must_be_positive =
        hypers[hyper].is_positive || (hyper == WEFT_LEARNING_RATE && !setting->may_change);
    if (!isfinite(setting->value) || setting->value < 0 || (must_be_positive && setting->value == 0))
        return error_set(error, WEFT_INVALID, "the %s must be %s, not %g", name,
                         must_be_positive ? "above 0" : "0 or more", setting->value);
    if (hypers[hyper].below && setting->value >= hypers[hyper].below)
        return error_set(error, WEFT_INVALID, "%s must be below %g, not %g", name, hypers[hyper].below,
                         setting->value);
    if (hyper == WEFT_LOSS_SCALE &&
        (setting->value < WEFT_LEAST_LOSS_SCALE || setting->value > MOST_LOSS_SCALE))
        return error_set(error, WEFT_INVALID, "the loss scale must lie between 2^%d and 2^%d, not %g",
                         ilogb(WEFT_LEAST_LOSS_SCALE), ilogb(MOST_LOSS_SCALE), setting->value);
    if (hyper == WEFT_LOSS_SCALE && setting->weight)
        return error_set(error, WEFT_INVALID, "the loss scale is the same for all weights");
    if (hyper == WEFT_NESTEROV && setting->may_change)
        return error_set(error, WEFT_INVALID, "the Nesterov flag cannot change between runs");
    return WEFT_OK;
}

HyperSetting hyper_setting(const WeftOptions *options, const char *weight, WeftHyper hyper) {
    HyperSetting found = {NULL, hyper, hypers[hyper].standard};
    if (hyper == WEFT_LEARNING_RATE && family_of(options->train.optimizer.kind) == FAMILY_ADAPTIVE)
        found.value = 0.01;
    if (hyper == WEFT_MAX_WEIGHT_NORM && options->train.optimizer.as_pytorch)
        found.value = INFINITY;
    EACH (setting, options->train.hypers)
        if (setting->hyper == hyper && (setting->weight ? same_text(setting->weight, weight) : !found.weight))
            found = *setting;
    return found;
}

bool hyper_is_used(const WeftOptions *options, const char *weight, WeftHyper hyper) {
    HyperSetting setting = hyper_setting(options, weight, hyper);
    return setting.may_change || setting.value != 0;
}

static const char *variable_name(Arena *arena, const HyperSetting *setting) {
    return arena_printf(arena, "%s of %s", hypers[setting->hyper].name,
                        setting->weight ? setting->weight : "the optimizer");
}

Value *hyper_value(Builder *b, const WeftProgram *program, const char *weight, WeftHyper hyper) {
    if (hyper == WEFT_LOSS_SCALE && program->options.train.optimizer.adapts_loss_scale)
        return variable_value(b, variables_find(program->variables, WEFT_LOSS_SCALE_STATE));
    HyperSetting setting = hyper_setting(&program->options, weight, hyper);
    if (!setting.may_change)
        return scalar(b, WEFT_FLOAT64, setting.value);
    const char *name = variable_name(b->graph->arena, &setting);
    return build_check_memory(b, name) ? variable_value(b, variables_find(program->variables, name))
                                       : build_nothing(b);
}

static WeftStatus check_nesterov(const WeftOptions *options, const char *weight, WeftError *error) {
    if (hyper_is_used(options, weight, WEFT_NESTEROV) &&
        (!hyper_is_used(options, weight, WEFT_MOMENTUM) || hyper_is_used(options, weight, WEFT_DAMPENING)))
        return error_set(error, WEFT_INVALID, "Nesterov needs momentum, and no dampening");
    return WEFT_OK;
}

WeftStatus prepare_hypers(WeftProgram *program, WeftError *error) {
    const WeftOptions *options = &program->options;
    EACH (given, options->train.hypers) {
        if (!(hypers[given->hyper].families & family_of(options->train.optimizer.kind)))
            return error_set(error, WEFT_INVALID, "this optimizer has no %s", hypers[given->hyper].name);
        if (given->weight && !is_trained(find_weight(program->train, given->weight)))
            return error_set(error, WEFT_INVALID, "a %s is given for '%s', which is no trained weight",
                             hypers[given->hyper].name, given->weight);
        TRY(check_nesterov(options, given->weight, error));
        HyperSetting last = hyper_setting(options, given->weight, given->hyper);
        if (!last.may_change)
            continue;
        Variable *variable, like = {variable_name(&program->arena, &last), WEFT_FLOAT64, .fill = last.value};
        if (!like.name)
            return arena_error(&program->arena, error);
        TRY(variables_declare(program->variables, &like, &variable, error));
    }
    return WEFT_OK;
}

WeftStatus hyper_change(WeftProgram *program, const HyperSetting *setting, WeftError *error) {
    TRY(hyper_check(setting, error));
    SCOPED_ARENA(scratch);
    const char *name = variable_name(&scratch, setting);
    if (!name)
        return arena_error(&scratch, error);
    Variable *variable = variables_find(program->variables, name);
    if (!variable)
        return error_set(error, WEFT_INVALID, "the %s was not set as one that may change", name);
    return variable_write(variable, 0, sizeof setting->value, &setting->value, error);
}
