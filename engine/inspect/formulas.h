/* Finds how the length of an axis follows from a model's free dimensions, given its lengths in a few probes.
 */
#pragma once

#include "base/arena.h"

enum { PROBES = 4, MOST_FREE = 8 };

typedef struct {
    const char *name;          /* NULL if it has none */
    int64_t sizes[PROBES + 1]; /* in each probe, and then in the smallest case, where most are 1 */
} FreeDimension;

/* "batch", "height/2-1", "past+tokens", "12·batch"; "?" if nothing so simple fits. `lengths` is laid out like
 * FreeDimension.sizes, and its last may be -1 for unknown. NULL if memory ran out. */
const char *find_formula(Arena *arena, const FreeDimension *dims, int n_dims,
                         const int64_t lengths[PROBES + 1]);
