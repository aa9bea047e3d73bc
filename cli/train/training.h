/* What the parts of `weft train` offer each other. */
#pragma once

#include "frame/session.h"
#include <weft/train.h>

/* ---- adapter_flags.c ---- */

WeftStatus describe_adapters(WeftTrainingSpec *spec, WeftError *error);

/* ---- loss_flags.c ---- */

/* As given to --loss; NULL if it was not. */
const char *chosen_loss(void);

/* ---- optimizer_flags.c ---- */

/* What the flags describe. */
WeftPreset chosen_optimizer(void);
WeftStatus chosen_schedule(WeftRateSchedule *out, WeftError *error);

/* ---- weights.c ---- */

/* Says what trains and what does not. Fails if nothing does. */
WeftStatus announce_weights(const WeftProgram *program, WeftError *error);

/* For --dry-run: each weight, and the memory needed if the request has a plan. */
void print_weights(Session *session);
