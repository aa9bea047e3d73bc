/* Memory that is cut into numbered cells, with neighbours that have the same past kept together. A stretch
 * goes by its first cell, and what is known of it is in the caller's own array. */
#pragma once

#include "tasks/ids.h"

typedef struct {
    uint64_t *starts; /* a bit for each cell that starts a stretch */
    uint32_t *ends;   /* by stretch */
} Stretches;

/* One stretch over cells 0 to `last`. The arena tells whether memory ran out. */
static inline Stretches stretches_new(Arena *arena, uint32_t last) {
    Stretches stretches = {ARENA_NEW(arena, uint64_t, last / 64 + 1),
                           ARENA_NEW(arena, uint32_t, (size_t)last + 1)};
    if (stretches.starts && stretches.ends) {
        stretches.starts[0] = 1;
        stretches.ends[0] = NO_ID;
    }
    return stretches;
}

/* Makes a stretch start at `cell`, and returns the one that the cell was in. */
static inline uint32_t stretches_split(Stretches *stretches, uint32_t cell) {
    uint32_t word = cell / 64;
    uint64_t bits = stretches->starts[word] & UINT64_MAX >> (63 - cell % 64);
    while (!bits)
        bits = stretches->starts[--word];
    uint32_t start = word * 64 + 63 - __builtin_clzll(bits);
    if (start != cell) {
        stretches->starts[cell / 64] |= 1ull << cell % 64;
        stretches->ends[cell] = stretches->ends[start];
        stretches->ends[start] = cell;
    }
    return start;
}

/* Makes one of all from `first` up to `end`, where stretches start. */
static inline void stretches_merge(Stretches *stretches, uint32_t first, uint32_t end) {
    for (uint32_t cell = stretches->ends[first]; cell < end; cell = stretches->ends[cell])
        stretches->starts[cell / 64] &= ~(1ull << cell % 64);
    stretches->ends[first] = end;
}
