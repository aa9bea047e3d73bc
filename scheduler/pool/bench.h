/* Where a few threads wait for work, and can be called one by one. Each is a bit.
 *
 *     one that finds no work:   bench_sit(); look once more; then bench_stand() or bench_wait()
 *     one that has made work:   publish it; bench_call() some of bench_sitting()
 *
 * Both write before they read, so one of the two sees the other. tests/scheduler/bench.pml is a model of it.
 */
#pragma once

#include "base/common.h"
#include <stdatomic.h>

enum { BENCH_PLACES = 8, WHOLE_BENCH = (1 << BENCH_PLACES) - 1 };

typedef struct {
    _Atomic uint32_t word; /* who is sitting; and BENCH_PLACES bits higher, who of those may be asleep */
} Bench;

static inline uint32_t bench_sitting(const Bench *bench) {
    return atomic_load(&bench->word) & WHOLE_BENCH;
}

static inline void bench_sit(Bench *bench, uint32_t me) {
    atomic_fetch_or(&bench->word, me);
}

static inline void bench_stand(Bench *bench, uint32_t me) {
    atomic_fetch_and(&bench->word, ~me);
}

/* Returns those of `whom` that were sitting, and now are not. It costs one system call if any of them sleeps,
 * and is safe in a signal handler. */
uint32_t bench_call(Bench *bench, uint32_t whom);

/* Returns once this thread has been called. */
void bench_wait(Bench *bench, uint32_t me, bool spins_first);
