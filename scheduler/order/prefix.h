/* The state of a search for an order: the set of tasks that have run, which alone decides what is live. */
#pragma once

#include "order/problem.h"

typedef struct {
    size_t live;
    uint32_t n_done;
    uint32_t origin, last; /* for the search's own use: where it came from, and by which task */
    uint64_t bits[];       /* the tasks that have run, then those that are ready */
} Prefix;

/* Extends prefixes without letting the live bytes pass a ceiling. */
typedef struct {
    const Problem *problem;
    uint32_t n_words; /* in each of a prefix's two sets */
    size_t ceiling;
    size_t least_refused; /* any ceiling below this would have given the same answers */
    uint64_t work;        /* done since the caller last took it */
    uint32_t *order;      /* if not NULL, receives each task as it runs */
} Stepper;

static inline size_t prefix_size(const Stepper *stepper) {
    return sizeof(Prefix) + 2 * stepper->n_words * sizeof(uint64_t);
}

void prefix_start(const Stepper *stepper, Prefix *prefix);

bool prefix_is_ready(const Stepper *stepper, const Prefix *prefix, uint32_t task);

/* The first ready task from `task` on, or NO_ID. */
uint32_t prefix_next_ready(const Stepper *stepper, const Prefix *prefix, uint32_t task);

/* Runs a ready task; false, with nothing changed, if it does not fit. */
bool prefix_run(Stepper *stepper, Prefix *prefix, uint32_t task);

/* Runs every chain of tasks that fits and leaves no more live than it found. Live bytes are submodular in the
 * set that has run, so moving such a chain forward harms no order, and there is nothing to choose. */
void prefix_run_forced(Stepper *stepper, Prefix *prefix);
