/* How any number of threads wait for one: read the bell, look, and if it is too early, wait for another ring.
 */
#pragma once

#include "base/common.h"
#include <stdatomic.h>

typedef struct {
    _Atomic uint32_t word; /* twice the number of rings, plus 1 while someone may be asleep */
} Bell;

static inline uint32_t bell_rings(const Bell *bell) {
    return atomic_load(&bell->word) & ~1u;
}

/* Costs a system call only if someone sleeps. Safe in a signal handler. */
void bell_ring(Bell *bell);

/* Returns once the bell has rung since bell_rings() gave `heard`. */
void bell_wait(Bell *bell, uint32_t heard);
