/* Where this process stands among the stages of a pipeline. Consecutive ranks are the replicas of one stage.
 * A trainer owns this, and its programs reach it through their options. */
#pragma once

#include "ir/variables/ranks.h"

enum { MOST_STAGES = 64 };

typedef uint64_t StageSet; /* a bit for each */

typedef enum {
    STAGES_UNCUT,
    STAGES_MEASURING, /* each piece of the model counts as a stage, and the graph stays whole */
    STAGES_PLACING,   /* there is a cut, and the next plan decides which stages hold each variable */
    STAGES_SETTLED,
} StagingState;

typedef struct Staging {
    WeftTransport peers; /* the ranks of this stage, numbered from 0 */
    WeftTransport *job;
    unsigned count, own;
    unsigned micro_batches;
    bool is_limited; /* some rank has a memory limit */
    StagingState state;

    /* A cut falls between two pieces. A piece is a node of the model with its bodies, or a marked stage. */
    Arena arena;
    Map place_of_node; /* by the address of a model's node: its piece's entry in `stage_of_piece` */
    unsigned *stage_of_piece;
    size_t n_pieces;
    WeftStage *stages;
} Staging;

/* `*out` is NULL if the options ask for no stages. */
WeftStatus staging_new(const WeftOptions *options, Staging **out, WeftError *error);
void staging_free(Staging *staging);

static inline StageSet stage_bit(unsigned stage) {
    return (StageSet)1 << stage;
}

static inline unsigned lowest_stage(StageSet stages) {
    return (unsigned)__builtin_ctzll(stages);
}

/* The rank of that stage that works on the same samples as this one. */
static inline unsigned rank_of_stage(const Staging *staging, unsigned stage) {
    return stage * staging->peers.ranks + staging->peers.rank;
}

/* How many micro batches a stage has begun, at most, and not yet finished. */
static inline unsigned batches_under_way(const Staging *staging, unsigned stage) {
    return MIN(staging->count - stage, staging->micro_batches);
}

static inline Hash node_key(const Node *model_node) {
    return hash_pointer(model_node);
}

/* Whether this process has the bytes of a variable that holds its own. */
static inline bool variable_is_here(const Variable *holder) {
    return !holder->holders || holder->holders & stage_bit(holder->staging->own);
}
