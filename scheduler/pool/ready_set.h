/* The steps that are ready, as bits that any thread may change, so that the earliest is quick to find. */
#pragma once

#include "tasks/ids.h"
#include <stdatomic.h>

typedef struct {
    _Atomic uint64_t *summary; /* a bit for each word that may have any set */
    _Atomic uint64_t *words;
    uint32_t n_words;
} ReadySet;

static inline size_t ready_set_room(uint32_t n_steps) {
    return CEIL_DIV(n_steps, 64 * 64) + CEIL_DIV(n_steps, 64);
}

/* An empty set in `room`, which has ready_set_room() words. */
static inline ReadySet ready_set_in(_Atomic uint64_t *room, uint32_t n_steps) {
    for (size_t i = 0; i < ready_set_room(n_steps); i++)
        atomic_init(&room[i], 0);
    return (ReadySet){room, room + CEIL_DIV(n_steps, 64 * 64), CEIL_DIV(n_steps, 64)};
}

static inline void ready_set_add(const ReadySet *set, uint32_t step) {
    uint32_t word = step / 64;
    atomic_fetch_or(&set->words[word], 1ull << step % 64);
    if (!(atomic_load(&set->summary[word / 64]) >> word % 64 & 1))
        atomic_fetch_or(&set->summary[word / 64], 1ull << word % 64);
}

static inline void ready_set_remove(const ReadySet *set, uint32_t step) {
    atomic_fetch_and(&set->words[step / 64], ~(1ull << step % 64));
}

/* Summary bits are dropped lazily, and only in large sets: while a bit is off, a step that has just been
 * added is hidden from other threads. Returns true if that happened, in which case they must be told to look
 * again. */
static inline bool ready_set_forget(const ReadySet *set, uint32_t word) {
    if (set->n_words <= 16)
        return false;
    atomic_fetch_and(&set->summary[word / 64], ~(1ull << word % 64));
    if (!atomic_load(&set->words[word]))
        return false;
    atomic_fetch_or(&set->summary[word / 64], 1ull << word % 64);
    return true;
}

/* The earliest ready step from `step` on, or NO_ID. Sets `*hid` as ready_set_forget() says. */
static inline uint32_t ready_set_next(const ReadySet *set, uint32_t step, bool *hid) {
    for (uint32_t word = step / 64; word < set->n_words;) {
        uint64_t candidates = atomic_load(&set->summary[word / 64]) >> word % 64;
        if (!candidates) {
            word = (word / 64 + 1) * 64;
            continue;
        }
        word += __builtin_ctzll(candidates);
        uint64_t bits = atomic_load(&set->words[word]);
        if (!bits && ready_set_forget(set, word)) {
            *hid = true;
            continue;
        }
        if (word == step / 64)
            bits &= UINT64_MAX << step % 64;
        if (bits)
            return word * 64 + __builtin_ctzll(bits);
        word++;
    }
    return NO_ID;
}
