#include "compile/autodiff/optimizer/loss_scale.h"

#include "compile/autodiff/optimizer/update.h"
#include "ops/collective/collective.h"
#include <math.h>

/* The updates since the scale last changed. */
#define STREAK_STATE LOSS_PREFIX "streak"

enum { USUAL_START = 65536, USUAL_PERIOD = 2000 }; /* those of PyTorch's GradScaler */

/* Each of these keeps scaled numbers in state, or before it is known whether they are finite. */
static const char *objection(const WeftProgram *program) {
    const WeftOptions *options = &program->options;
    const WeftOptimizer *optimizer = &options->train.optimizer;
    if (hyper_setting(options, NULL, WEFT_LOSS_SCALE).may_change)
        return "a loss scale that is not changed by hand";
    if (optimizer->scales_state)
        return "state that does not hold the scale";
    if (optimizer->kind == WEFT_SGD && options->train.clipping.count && !optimizer->clips_gradients)
        return "SGD's clipping to act on the unscaled gradients";
    EACH (weight, program->train->weights)
        if (is_trained(weight) && is_sgd1(options, weight->about.name))
            return "SGD's velocity to be separate";
    return NULL;
}

static double first_scale(const WeftOptions *options) {
    double scale = USUAL_START;
    EACH (given, options->train.hypers)
        if (given->hyper == WEFT_LOSS_SCALE)
            scale = given->value;
    return scale;
}

WeftStatus prepare_loss_scale(WeftProgram *program, WeftError *error) {
    if (!program->options.train.optimizer.adapts_loss_scale)
        return WEFT_OK;
    const char *needed = objection(program);
    if (needed)
        return error_set(error, WEFT_INVALID, "automatic loss scaling needs %s", needed);
    const Variable likes[] = {{WEFT_LOSS_SCALE_STATE, WEFT_FLOAT64, .fill = first_scale(&program->options)},
                              {STREAK_STATE, WEFT_FLOAT64},
                              {WEFT_SKIPPED_STATE, WEFT_FLOAT64}};
    for (size_t i = 0; i < COUNT(likes); i++) {
        Variable *state;
        TRY(variables_declare(program->variables, &likes[i], &state, error));
        if (!ARRAY_PUSH(&program->arena, &program->train->state, state))
            return arena_error(&program->arena, error);
    }
    return WEFT_OK;
}

static Value *state_value(Builder *b, const WeftProgram *program, const char *name) {
    return variable_value(b, variables_find(program->variables, name));
}

Value *judge_gradients(Builder *b, const WeftProgram *program, Value *squares) {
    unsigned period = program->options.train.optimizer.loss_scale_period;
    Value *scale = state_value(b, program, WEFT_LOSS_SCALE_STATE),
          *streak = state_value(b, program, STREAK_STATE),
          *skipped = state_value(b, program, WEFT_SKIPPED_STATE);
    squares = over_replicas(b, squares, NULL, OVER_SUM); /* groups of replicas have gradients of their own */
    Value *is_finite = op_binary(b, "Less", squares, scalar_like(b, squares, INFINITY));

    Value *longer = op_plus(b, streak, 1), *zero = scalar_like(b, streak, 0);
    Value *waits = op_binary(b, "Less", longer, scalar_like(b, streak, period ? period : USUAL_PERIOD));
    Value *halved =
        op_binary(b, "Max", op_times(b, scale, 0.5), scalar_like(b, scale, WEFT_LEAST_LOSS_SCALE));
    Value *kept = op_where(b, waits, scale, op_times(b, scale, 2));
    op_binary(b, "CopyVarUpdate", scale, op_where(b, is_finite, kept, halved));
    op_binary(b, "CopyVarUpdate", streak, op_where(b, op_binary(b, "And", is_finite, waits), longer, zero));
    op_binary(b, "CopyVarUpdate", skipped, op_where(b, is_finite, skipped, op_plus(b, skipped, 1)));
    return is_finite;
}
