/* Automatic loss scaling. The scale is a variable, and one flag, the same on every replica, says whether an
 * update is made. */
#pragma once

#include "compile/training.h"

/* Declares the variables, as optimizer state, so that checkpoints keep them. */
WeftStatus prepare_loss_scale(WeftProgram *program, WeftError *error);

/* `squares` is the sum of the squares of all reduced gradients. It gives the flag, and adapts the scale. */
Value *judge_gradients(Builder *b, const WeftProgram *program, Value *squares);
