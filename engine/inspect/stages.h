/* Follows a graph through the passes, and shows subscribers a snapshot of each stage. */
#pragma once

#include "inspect/snapshot.h"

typedef struct {
    StageObserver observer;
    const WeftProgram *program;
    const StageSubscriber *subscribers;
    size_t n_subscribers;
    Labels *labels;   /* may be NULL */
    const char *only; /* the one stage that is wanted, or NULL */

    _Atomic(const Graph *) followed; /* the first that was seen */
    atomic_bool is_done;
    Stage reached;
    Arena arena;
    ARRAY(const Node *) alive;
    ARRAY(const char *) passes;
    ARRAY(Stream__Removal *) removals;
} Follower;

/* The caller frees its arena. */
Follower follower_for(const WeftProgram *program, const StageSubscriber *subscribers, size_t n_subscribers);

/* Of a program that has subscribers, as a recorded one does. */
struct InspectState {
    Follower follower;
    Labels labels;
    uint64_t number; /* from 1; unlike an address, it is never used again */
};
