/* AdaGrad, RMSProp and AdaDelta. Accl1 gathers squared gradients, Accl2 the mean gradient (centred RMSProp)
 * or the squared changes (AdaDelta), and Accl3 is the momentum. */
#include "compile/autodiff/optimizer/update.h"

static unsigned adaptive_state(const WeftOptions *options, const char *weight) {
    WeftOptimizerKind kind = options->train.optimizer.kind;
    return 1 << ACCL1 | (kind == WEFT_CENTERED_RMSPROP || kind == WEFT_ADADELTA) << ACCL2 |
           hyper_is_used(options, weight, WEFT_MOMENTUM) << ACCL3;
}

static void adaptive_begin(Update *u) {
    u->x = unscaled_gradient(u, u->unscale, hyper(u, WEFT_WEIGHT_DECAY));
}

static Value *normalised_gradient(Update *u) {
    Builder *b = u->b;
    WeftOptimizerKind kind = u->optimizer->kind;
    Value *alpha = hyper(u, WEFT_ALPHA), *epsilon = hyper(u, WEFT_EPSILON);
    Value *squares = kind == WEFT_ADAGRAD
                         ? accumulate(u, ACCL1, u->x, ACCUMULATE_DAMPENED_SQUARE, scalar_like(b, alpha, 1))
                         : accumulate(u, ACCL1, u->x, ACCUMULATE_MOVING_SQUARE, alpha);
    if (kind == WEFT_ADADELTA) {
        Value *change =
            build(b, "AdaDeltaUpdater", INPUTS(u->x, squares, u->state[ACCL2], epsilon), NO_ATTRS);
        accumulate(u, ACCL2, change, ACCUMULATE_MOVING_SQUARE, alpha);
        return change;
    }
    Value *mean = u->state[ACCL2] ? accumulate(u, ACCL2, u->x, ACCUMULATE_MOVING, alpha) : NULL;
    return build(b, "RMSPropUpdater", INPUTS(u->x, squares, mean, epsilon),
                 ATTRS(int_attr("as_tensorflow", u->optimizer->as_tensorflow)));
}

static Value *adaptive_finish(Update *u) {
    Builder *b = u->b;
    Value *change = normalised_gradient(u), *rate = hyper(u, WEFT_LEARNING_RATE);
    if (u->state[ACCL3] && u->optimizer->as_tensorflow) {
        /* TensorFlow keeps the rate inside the momentum. */
        change = overwrite(u, "SGD1AcclUpdate",
                           INPUTS(u->state[ACCL3], change, hyper(u, WEFT_MOMENTUM), rate), NO_ATTRS);
        rate = scalar_like(b, rate, 1);
    } else if (u->state[ACCL3]) {
        change = accumulate(u, ACCL3, change, ACCUMULATE_DECAY, hyper(u, WEFT_MOMENTUM));
    }
    Value *kept = u->optimizer->adds_decay_to_gradient
                      ? NULL
                      : op_minus_from(b, 1, op_mul(b, rate, hyper(u, WEFT_WEIGHT_DECAY)));
    return overwrite(u, "ScaledVarUpdate", INPUTS(u->weight, change, rate, kept), NO_ATTRS);
}

const Method adaptive_method = {adaptive_state, adaptive_begin, adaptive_finish};
