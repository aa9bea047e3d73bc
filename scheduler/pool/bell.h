/* How threads wait for news: read the bell, look for work, and if there was none, wait for another ring. */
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

/* Return once the bell has rung since bell_rings() gave `heard`. The first spins for a while before it
 * sleeps. */
void bell_wait(Bell *bell, uint32_t heard);
void bell_sleep(Bell *bell, uint32_t heard);
