#include "pool/bell.h"

#include "base/clock.h"
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Waking a sleeper takes tens of microseconds, as long as many a task. So a thread spins across the gaps
 * within a run and between back-to-back runs, but soon offers its core to any thread that has work. */
enum { YIELD_AFTER_NS = 30000, SLEEP_AFTER_NS = 500000, SPINS_PER_CLOCK_READ = 32 };

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}

void bell_ring(Bell *bell) {
    if (!(atomic_fetch_add(&bell->word, 2) & 1))
        return;
    int saved_errno = errno;
    atomic_fetch_and(&bell->word, ~1u);
    syscall(SYS_futex, &bell->word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
    errno = saved_errno;
}

void bell_sleep(Bell *bell, uint32_t heard) {
    for (;;) {
        uint32_t word = heard;
        if (!atomic_compare_exchange_strong(&bell->word, &word, heard | 1) && word != (heard | 1))
            return;
        syscall(SYS_futex, &bell->word, FUTEX_WAIT_PRIVATE, heard | 1, NULL, NULL, 0);
    }
}

void bell_wait(Bell *bell, uint32_t heard) {
    for (uint64_t start = 0, now = 0; now - start < SLEEP_AFTER_NS;) {
        for (int spin = 0; spin < SPINS_PER_CLOCK_READ; spin++) {
            if (bell_rings(bell) != heard)
                return;
            relax();
        }
        now = clock_ns();
        start = start ? start : now;
        if (now - start > YIELD_AFTER_NS)
            sched_yield();
    }
    bell_sleep(bell, heard);
}
