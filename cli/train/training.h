/* What the parts of `weft train` offer each other. */
#pragma once

#include "frame/session.h"
#include "job/fixed_batch.h"
#include <weft/train.h>

/* ---- loss_flags.c ---- */

/* As given to --loss; NULL if it was not. */
const char *chosen_loss(void);

/* Says so, if cross-entropy has looked behind a softmax. */
void announce_logits(const WeftProgram *program);

/* ---- optimizer_flags.c ---- */

/* What the flags describe. */
WeftOptimizer chosen_optimizer(void);

/* Sets the learning rate for the trainer's next update, out of `total`. */
WeftStatus follow_schedule(WeftTrainer *trainer, uint64_t total, WeftError *error);

/* ---- weights.c ---- */

/* Says what trains and what does not. Fails if nothing does. */
WeftStatus announce_weights(const WeftProgram *program, WeftError *error);

/* For --dry-run: each weight, and the memory needed if the request has a plan. */
void print_weights(Session *session);
