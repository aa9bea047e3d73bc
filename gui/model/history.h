/* The runs and losses of a job, in bounded memory however long it goes on. */
#pragma once

#include "model/run.h"

enum { HISTORY_RUNS = 100, HISTORY_SPANS = 1 << 20, HISTORY_LOSSES = 2048 };

typedef struct {
    GPtrArray *runs;   /* the latest, oldest first */
    GArray *losses[2]; /* of WeftLossEvent, by `is_held_out`; neighbours merge as they grow */
    uint64_t loss_stride[2];
    uint64_t paused_at_ns, peak_resident_bytes;
    uint64_t first_step, first_loss_ns, last_loss_ns; /* of training; pauses move the first time on */
} History;

void history_init(History *history);
void history_clear(History *history);
void history_add(History *history, const WeftEvent *event);

/* Makes the runs fit to be shown, after events have been added. */
void history_settle(History *history);

/* These are NULL if there is no run. The typical one has the median length. */
Run *history_latest(const History *history);
Run *history_typical(const History *history);

/* NULL if there is none yet. */
const WeftLossEvent *history_last_loss(const History *history, bool is_held_out);

/* Of training, at its pace so far; negative if unknown. */
double history_ns_left(const History *history);

/* Mean times over the recent runs of one plan. */
typedef struct {
    const WeftGraph *plan;
    GArray *spans;   /* of WeftSpan: one for each task and worker, as long as its mean */
    double *node_ns; /* on all workers together */
    double *node_flops;
    double total_ns;
    unsigned n_runs;
} Profile;

Profile *profile_new(const History *history, const Run *like);
void profile_free(Profile *profile);
