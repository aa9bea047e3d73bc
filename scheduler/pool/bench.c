#include "pool/bench.h"

#include "pool/patience.h"
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

uint32_t bench_call(Bench *bench, uint32_t whom) {
    if (!(bench_sitting(bench) & whom))
        return 0;
    uint32_t before = atomic_fetch_and(&bench->word, ~(whom | whom << BENCH_PLACES));
    uint32_t sleepers = before >> BENCH_PLACES & whom;
    if (sleepers) {
        int saved_errno = errno;
        syscall(SYS_futex, &bench->word, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, NULL, NULL, sleepers);
        errno = saved_errno;
    }
    return before & whom;
}

void bench_wait(Bench *bench, uint32_t me, bool spins_first) {
    if (spins_first && spin_for_change(&bench->word, me, me))
        return;
    for (uint32_t word; (word = atomic_load(&bench->word)) & me;) {
        uint32_t asleep = word | me << BENCH_PLACES;
        if (word == asleep || atomic_compare_exchange_strong(&bench->word, &word, asleep))
            syscall(SYS_futex, &bench->word, FUTEX_WAIT_BITSET_PRIVATE, asleep, NULL, NULL, me);
    }
}
