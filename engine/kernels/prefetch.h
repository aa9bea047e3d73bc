/* Memory that a register tile pulls towards the cache while it computes. Only for files in `simd_sources`. */
#pragma once

#include "kernels/vec.h"

/* It advances `step` bytes for each turn of the tile's loop. */
typedef struct {
    uintptr_t next, run_end;
    size_t step, run_bytes, stride;
} Prefetch;

/* Spreads `runs` runs of `bytes` over `turns`. More than a line a turn is left to the hardware. */
INLINE Prefetch prefetch_runs(const void *start, size_t bytes, size_t runs, size_t stride, size_t turns) {
    static const char nothing;
    uintptr_t first = (uintptr_t)(start && bytes ? start : &nothing);
    size_t step = MIN(CEIL_DIV(bytes * MAX(runs, 1), MAX(turns, 1)), CACHE_LINE);
    return (Prefetch){first, runs && bytes ? first + bytes : UINTPTR_MAX, step, bytes, stride};
}

INLINE Prefetch prefetch_over(const void *start, size_t bytes, size_t turns) {
    return prefetch_runs(start, bytes, 0, 0, turns);
}

INLINE void prefetch_turn(Prefetch *prefetch) {
    __builtin_prefetch((const void *)prefetch->next, 0, 2);
    prefetch->next += prefetch->step;
    if (__builtin_expect(prefetch->next >= prefetch->run_end, 0)) {
        prefetch->run_end += prefetch->stride;
        prefetch->next = prefetch->run_end - prefetch->run_bytes;
    }
}
