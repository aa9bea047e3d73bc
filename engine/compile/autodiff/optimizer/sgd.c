/* v = momentum v + (1 - dampening) (g + decay w), and w -= rate v. What is stored is v times its scaling.
 *   SGD0 has no momentum, and so no v.
 *   SGD1 sums the micro batches straight into v, and prepares v for the next update at the end of this one.
 *   SGD2 keeps v apart from that sum. */
#include "compile/autodiff/optimizer/replicas.h"
#include "compile/autodiff/optimizer/update.h"
#include "ops/collective/collective.h"

bool is_sgd1(const WeftOptions *options, const char *weight) {
    const WeftOptimizer *optimizer = &options->train.optimizer;
    return optimizer->kind == WEFT_SGD && !optimizer->separates_velocity &&
           hyper_is_used(options, weight, WEFT_MOMENTUM);
}

static unsigned sgd_state(const WeftOptions *options, const char *weight) {
    return is_sgd1(options, weight) ? 1 << ACCL : hyper_is_used(options, weight, WEFT_MOMENTUM) << ACCL1;
}

/* How many replicas' velocities are summed into the one that moves the weight. */
static double copies_summed(const Update *u) {
    return u->state[ACCL] && micro_batches(&u->program->options) > 1 ? u->b->replicas : 1;
}

/* What goes into the stored velocity for each unit of (g + decay w). */
static Value *intake(const Update *u) {
    return op_mul(u->b, op_minus_from(u->b, 1, hyper(u, WEFT_DAMPENING)), hyper(u, WEFT_VELOCITY_SCALING));
}

static Value *decay_intake(const Update *u) {
    return op_mul(u->b, intake(u), hyper(u, WEFT_WEIGHT_DECAY));
}

static Value *gradient_intake(const Update *u) {
    return op_times(u->b, op_mul(u->b, intake(u), u->unscale), copies_summed(u));
}

static Value *sgd1_velocity(Update *u) {
    Builder *b = u->b;
    bool accumulates = micro_batches(&u->program->options) > 1;
    if (!accumulates)
        u->x = over_replicas(b, u->x, NULL, OVER_SUM);
    Value *velocity = accumulate(u, ACCL, u->x, ACCUMULATE_DAMPENED, gradient_intake(u));
    if (!accumulates)
        return velocity;
    if (u->state[ACCUM])
        reduce_gradient(u);
    b->placement.once_per_update = true;
    u->own_velocity = b->replicas > 1 ? velocity : NULL;
    return u->state[ACCL] = over_replicas(b, velocity, NULL, OVER_SUM);
}

static Value *sgd2_velocity(Update *u) {
    Value *momentum = hyper(u, WEFT_MOMENTUM), *decay = decay_intake(u), *factor = gradient_intake(u);
    u->state[ACCL1] =
        overwrite(u, "SGD2PartialAcclUpdate", INPUTS(u->state[ACCL1], u->weight, momentum, decay), NO_ATTRS);
    return accumulate(u, ACCL1, u->x, ACCUMULATE_DAMPENED, factor);
}

static void sgd_begin(Update *u) {
    if (!uses(u, WEFT_MOMENTUM))
        return;
    Value *velocity = u->state[ACCL] ? sgd1_velocity(u) : sgd2_velocity(u);
    if (!uses(u, WEFT_NESTEROV)) {
        u->x = velocity;
        return;
    }
    Value *decay = op_times(u->b, decay_intake(u), copies_summed(u));
    u->x = build(u->b, "SGD1Nesterov",
                 INPUTS(u->x, u->weight, velocity, gradient_intake(u), decay, hyper(u, WEFT_MOMENTUM)),
                 NO_ATTRS);
}

static Value *sgd0_finish(Update *u) {
    Builder *b = u->b;
    Value *rate = op_mul(b, hyper(u, WEFT_LEARNING_RATE), op_minus_from(b, 1, hyper(u, WEFT_DAMPENING)));
    Value *kept = op_minus_from(b, 1, op_mul(b, rate, hyper(u, WEFT_WEIGHT_DECAY)));
    return overwrite(u, "SGD0VarUpdate", INPUTS(u->weight, u->x, op_mul(b, rate, u->unscale), kept),
                     NO_ATTRS);
}

static Value *sgd_finish(Update *u) {
    if (!uses(u, WEFT_MOMENTUM))
        return sgd0_finish(u);
    Builder *b = u->b;
    Value *scaling = op_times(b, hyper(u, WEFT_VELOCITY_SCALING), copies_summed(u));
    Value *rate = op_div(b, hyper(u, WEFT_LEARNING_RATE), scaling);
    Value *updated = overwrite(u, u->state[ACCL] ? "SGD1VarUpdate" : "SGD2VarUpdate",
                               INPUTS(u->weight, u->x, rate), NO_ATTRS);
    if (u->state[ACCL]) {
        Value *momentum = op_times(b, hyper(u, WEFT_MOMENTUM), 1 / copies_summed(u));
        Value *next = overwrite(u, "SGD1AcclUpdate",
                                INPUTS(u->state[ACCL], updated, momentum, decay_intake(u)), NO_ATTRS);
        if (u->own_velocity)
            op_binary(b, "CopyVarUpdate", u->own_velocity, next);
    }
    return updated;
}

const Method sgd_method = {sgd_state, sgd_begin, sgd_finish};
