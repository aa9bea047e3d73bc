/* A trainer that is one stage of a pipeline. Every rank of the job makes each of these calls. */
#pragma once

#include "ir/variables/staging.h"
#include "train/parts.h"

static inline bool awaits_cut(const WeftTrainer *trainer) {
    return trainer->staging && trainer->staging->state != STAGES_SETTLED;
}

/* ---- cut.c ---- */

/* Has the ranks agree on a cut for the inputs that the main request has, and plans that request for it. It
 * fails on all ranks or on none, and with the memory limit that would do for all. */
WeftStatus cut_and_plan(WeftTrainer *trainer, WeftError *error);

/* ---- flights.c ---- */

/* What the caller does for each micro batch. */
typedef struct {
    /* May be NULL. It feeds what is not in the batch, from memory that it takes in `copies`. */
    WeftStatus (*feed)(void *context, const Runner *runner, Round round, Arena *copies, WeftError *error);
    void (*collect)(void *context, const Runner *runner, Round round); /* only on the last stage */
    void *context;
} RoundHooks;

/* Takes a batch through the stages: forward, and if the runner has an optimizer, back again and into one
 * update. */
WeftStatus run_through_stages(WeftTrainer *trainer, const Runner *runner, const WeftBatch *batch,
                              const RoundHooks *hooks, WeftError *error);

/* Frees the further requests that it has made of the main program. */
void flights_free(WeftTrainer *trainer);
