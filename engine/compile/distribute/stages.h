/* Pipelining. Every rank compiles the whole step, in which each node has a stage or else is computed wherever
 * it is needed. Only then does it keep its own part, so the stages together compute what one process would.
 */
#pragma once

#include "compile/passes.h"
#include "compile/program.h"
#include "ir/variables/staging.h"
#include "ops/collective/crossing.h"

enum { NO_STAGE = -1 };

static inline int stage_of(const Node *node) {
    return node && !node_is_constant(node) ? node->placement.pipeline_stage - 1 : NO_STAGE;
}

/* NULL unless this graph is to get stages. What a loss divides by is counted on every rank alike. */
static inline const Staging *staging_of(const Compilation *c) {
    const Staging *staging = c->options->replicas.staging;
    return staging && staging->state != STAGES_UNCUT && c->is_whole && !c->options->train.only_counts
               ? staging
               : NULL;
}

/* Brings the sums that other stages have made of a tied weight's gradient to the stage that updates it. */
void join_tied_gradients(Compilation *c);

/* ---- Where and when each node runs, and how its outputs travel ---- */

typedef struct {
    StageSet stages;
    int section;
    bool is_forward;
} Duty;

/* In a micro batch, tensors are handed from neighbour to neighbour. In an update they go straight. */
typedef struct {
    int furthest_forward, furthest_back; /* both the producer's stage, if it is not handed on */
    StageSet updating;
    bool is_shared;
    StageSet holders, writers; /* of a variable */
} Route;

typedef struct {
    Duty *duties;  /* by node id */
    Route *routes; /* by value id */
    int n_sections;
} Timetable;

/* False if the builder has failed. */
bool make_timetable(Compilation *c, Timetable *out);

/* The exchange in which an update hands over what was computed in that section. */
static inline int exchange_after(int section) {
    return MAX(section, SECTION_UPDATE) + 1;
}
