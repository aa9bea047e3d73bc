/* Gives each buffer an offset, so that buffers which are live together share no byte. */
#pragma once

#include "order/budget.h"
#include "order/problem.h"

typedef struct {
    const Life *lives;
    uint32_t n_lives, n_steps;
    size_t peak; /* no arena is smaller */
} PackProblem;

typedef struct {
    size_t *offsets; /* by buffer */
    size_t arena;
} Placement;

static inline bool lives_overlap(Life a, Life b) {
    return (a.first <= b.last) & (b.first <= a.last);
}

/* Each returns false if memory ran out. */

/* A good placement in near-linear time. */
bool pack_quickly(const PackProblem *problem, Placement *out);

/* Fills the arena from the bottom: each valley in the skyline takes the longest life that fits in it. */
bool pack_skyline(const PackProblem *problem, Placement *out);

/* Puts each buffer at its lowest free offset, the largest first; then tries again with those that stuck out
 * moved forward, for up to `rounds` in all, as the budget allows. Keeps what improves on `best`. */
bool pack_first_fit(const PackProblem *problem, unsigned rounds, Budget *budget, Placement *best);

/* Lowers the arena of `best` until it is all but the peak, or the budget is spent. */
bool pack_searching(const PackProblem *problem, Budget *budget, Placement *best);
