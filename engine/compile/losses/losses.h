/* The built-in losses. Each is a formula and a row in table.c. By the row's kind, operands.c brings the
 * prediction and the target into the form that the formula expects.
 *
 * Write formulas as sums, means and quotients over the batch: compile/samples/ then sees whether a batch may
 * be cut, and how its parts add up. */
#pragma once

#include "compile/training.h"

typedef struct {
    /* Of one type and shape, with classes or labels on the last axis. For classes and flags, `prediction` has
     * logits. For pairs, both are [pairs, width]. */
    Value *prediction, *target;

    Value *labels; /* of classes: int64, without the last axis, in place of `target` */
    int64_t ignore_index;
    WeftLossSettings settings;
} Operands;

enum {
    TAKES_IGNORE_INDEX = 1,
    TAKES_CLASS_WEIGHTS = 2,
    TAKES_POSITIVE_WEIGHTS = 4,
    TAKES_SMOOTHING = 8,
    TAKES_DELTA = 16,
    TAKES_TEMPERATURE = 32,
};

typedef struct LossDef {
    const char *name;
    WeftLossKind kind;
    Value *(*formula)(Builder *b, const Operands *x); /* gives a scalar */
    unsigned takes;
} LossDef;

/* NULL if there is none of that name. */
const LossDef *find_loss(const char *name);

/* The model's final node whose input the term takes in place of its output, or NULL. */
const Node *hidden_activation(const LossDef *def, const Value *prediction);

Operands bind_operands(Builder *b, const WeftProgram *program, const LossTerm *term);

/* A setting's list as a tensor of `count` numbers, which it must have. `what` names it in the message. */
Value *weights_like(Builder *b, const Value *like, WeftLossWeights weights, int64_t count, const char *what);

/* Names the SCORED_ results, from the first term's operands: those are zeroed if it is the model's own. */
void add_scores(Builder *b, const LossTerm *term, const Operands *operands);

Value *cross_entropy_loss(Builder *b, const Operands *x);
