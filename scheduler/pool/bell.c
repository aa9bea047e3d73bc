#include "pool/bell.h"

#include "pool/patience.h"
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void bell_ring(Bell *bell) {
    if (!(atomic_fetch_add(&bell->word, 2) & 1))
        return;
    int saved_errno = errno;
    atomic_fetch_and(&bell->word, ~1u);
    syscall(SYS_futex, &bell->word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
    errno = saved_errno;
}

void bell_wait(Bell *bell, uint32_t heard) {
    if (spin_for_change(&bell->word, ~1u, heard))
        return;
    for (;;) {
        uint32_t word = heard;
        if (!atomic_compare_exchange_strong(&bell->word, &word, heard | 1) && word != (heard | 1))
            return;
        syscall(SYS_futex, &bell->word, FUTEX_WAIT_PRIVATE, heard | 1, NULL, NULL, 0);
    }
}
