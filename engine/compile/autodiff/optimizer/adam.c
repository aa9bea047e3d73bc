/* Adam, AdaMax and Lamb: moving averages of the gradient (Accl1) and of its square (Accl2). */
#include "compile/autodiff/optimizer/update.h"

static unsigned adam_state(const WeftOptions *options, const char *weight) {
    WeftOptimizerKind kind = options->train.optimizer.kind;
    bool corrects_bias = kind != WEFT_ADAM_NO_BIAS && kind != WEFT_LAMB_NO_BIAS;
    return 1 << ACCL1 | 1 << ACCL2 | corrects_bias << STEP_COUNT;
}

/* `x` in the units of the state. */
static Value *as_state(const Update *u, Value *x) {
    return u->optimizer->scales_state ? op_mul(u->b, x, hyper(u, WEFT_LOSS_SCALE)) : x;
}

static void adam_begin(Update *u) {
    u->x = unscaled_gradient(u, as_state(u, u->unscale), as_state(u, hyper(u, WEFT_WEIGHT_DECAY)));
}

/* PyTorch adds epsilon here, and leaves none for the quotient. */
static Value *largest_gradient(Update *u, Value *beta2, Value **epsilon) {
    Value *inside = u->optimizer->as_pytorch ? *epsilon : NULL;
    *epsilon = inside ? scalar_like(u->b, inside, 0) : *epsilon;
    return u->state[ACCL2] = overwrite(u, "Accumulate", INPUTS(u->state[ACCL2], u->x, beta2, inside),
                                       ATTRS(int_attr("kind", ACCUMULATE_INFINITY)));
}

static Value *adam_finish(Update *u) {
    Builder *b = u->b;
    WeftOptimizerKind kind = u->optimizer->kind;
    bool decays = !u->optimizer->adds_decay_to_gradient && uses(u, WEFT_WEIGHT_DECAY);
    Value *beta1 = hyper(u, WEFT_BETA1), *beta2 = hyper(u, WEFT_BETA2), *rate = hyper(u, WEFT_LEARNING_RATE);
    Value *mean = accumulate(u, ACCL1, u->x, ACCUMULATE_MOVING, beta1);
    Value *epsilon = as_state(u, hyper(u, WEFT_EPSILON));
    Value *spread = kind == WEFT_ADAMAX ? largest_gradient(u, beta2, &epsilon)
                                        : accumulate(u, ACCL2, u->x, ACCUMULATE_MOVING_SQUARE, beta2);
    Value *change = build(b, "AdamUpdater",
                          INPUTS(decays ? u->weight : NULL, mean, spread, u->state[STEP_COUNT], beta1, beta2,
                                 epsilon, hyper(u, WEFT_WEIGHT_DECAY)),
                          ATTRS(int_attr("is_adamax", kind == WEFT_ADAMAX)));
    Value *weight_square = NULL, *change_square = NULL, *limit = NULL;
    bool adapts = uses(u, WEFT_MAX_WEIGHT_NORM) && (!u->optimizer->as_pytorch || uses(u, WEFT_WEIGHT_DECAY));
    if ((kind == WEFT_LAMB || kind == WEFT_LAMB_NO_BIAS) && adapts) {
        weight_square = op_unary(b, "LambSquare", u->weight);
        change_square = op_unary(b, "LambSquare", change);
        limit = hyper(u, WEFT_MAX_WEIGHT_NORM);
    }
    return overwrite(u, "AdamVarUpdate", INPUTS(u->weight, change, weight_square, change_square, rate, limit),
                     NO_ATTRS);
}

const Method adam_method = {adam_state, adam_begin, adam_finish};
