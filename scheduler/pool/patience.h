/* How long a thread spins for news before it sleeps. */
#pragma once

#include "base/clock.h"
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Waking a sleeper takes tens of microseconds, as long as many a task. So a thread spins across the gaps
 * within a run and between back-to-back runs, but soon offers its core to any thread that has work. */
enum { YIELD_AFTER_NS = 30000, SLEEP_AFTER_NS = 500000, SPINS_PER_CLOCK_READ = 32 };

static inline void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}

/* Spins while the bits of `mask` are `unchanged`. False if it is time to sleep. */
static inline bool spin_for_change(const _Atomic uint32_t *word, uint32_t mask, uint32_t unchanged) {
    for (uint64_t start = 0, now = 0; now - start < SLEEP_AFTER_NS;) {
        for (int spin = 0; spin < SPINS_PER_CLOCK_READ; spin++) {
            if ((atomic_load(word) & mask) != unchanged)
                return true;
            relax();
        }
        now = clock_ns();
        start = start ? start : now;
        if (now - start > YIELD_AFTER_NS)
            sched_yield();
    }
    return false;
}
