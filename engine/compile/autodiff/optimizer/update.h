/* The update of one weight, while it is being built from small operators. */
#pragma once

#include "compile/autodiff/optimizer/hyper.h"
#include "compile/training.h"
#include "ops/update/updates.h"

/* The tensors that an optimizer may keep for a weight. */
typedef enum { ACCUM, ACCL, ACCL1, ACCL2, ACCL3, STEP_COUNT, N_STATES } StateKind;

typedef struct {
    Builder *b;
    WeftProgram *program;
    const WeftOptimizer *optimizer;
    const char *name;
    Node *step; /* the OptimizerStep that this replaces */
    Value *weight;
    Value *state[N_STATES]; /* as it is so far; NULL for what this optimizer does not keep */
    Value *own_velocity;    /* SGD1: each replica's, if state[ACCL] has become their sum */
    Value *unscale;         /* the reduced gradient times this is the true one */
    Value *x;               /* the gradient, on its way to becoming the change of the weight */
    Value *gate;            /* if not NULL, weight and state change only when it is true */
} Update;

/* An optimizer is cut in two at the tensor that clipping scales. */
typedef struct {
    unsigned (*state_kept)(const WeftOptions *options, const char *weight); /* a bit for each StateKind */
    void (*begin)(Update *u);
    Value *(*finish)(Update *u); /* gives the updated weight */
} Method;

extern const Method sgd_method, adam_method, adaptive_method;

/* Whether SGD keeps this weight's velocity and accumulator as one tensor, and so takes each micro batch's
 * gradient as it comes. */
bool is_sgd1(const WeftOptions *options, const char *weight);

/* Declares every weight's state. */
WeftStatus prepare_state(WeftProgram *program, WeftError *error);
const Method *method_of(const WeftOptions *options);

/* NULL if the optimizer keeps none of that kind. */
Variable *find_state(Builder *b, const WeftProgram *program, const char *weight, StateKind kind);

/* ---- For the methods ---- */

static inline Value *hyper(const Update *u, WeftHyper which) {
    return hyper_value(u->b, u->program, u->name, which);
}

static inline bool uses(const Update *u, WeftHyper which) {
    return hyper_is_used(&u->program->options, u->name, which);
}

/* An operator that overwrites its first input, unless the update is skipped. */
Value *overwrite(const Update *u, const char *type, Values inputs, Attrs attrs);

/* `factor` is a float64 scalar, and may be NULL for ACCUMULATE_ADD. */
Value *accumulate(Update *u, StateKind state, Value *x, AccumulateKind kind, Value *factor);

/* Sums u->x over micro batches and replicas. What follows runs once for each update. */
void reduce_gradient(Update *u);

/* factor * u->x, plus decay * weight if the optimizer adds that to the gradient, in the type of the state. */
Value *unscaled_gradient(Update *u, Value *factor, Value *decay);

/* The variable that counts the micro batches so far, for WEFT_RUNNING_MEAN. */
#define MICRO_BATCH_COUNTER "Accum___"
