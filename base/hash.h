/* 128-bit fingerprints: wide enough to stand for what was hashed. Not for secrets. */
#pragma once

#include "base/common.h"

typedef struct {
    uint64_t low, high;
} Hash;

static inline uint64_t hash_fold(uint64_t a, uint64_t b) {
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline Hash hash_word(Hash seed, uint64_t word) {
    uint64_t low = hash_fold(seed.low ^ word ^ 0x243f6a8885a308d3, 0x9e3779b97f4a7c15) + seed.high;
    uint64_t high = hash_fold(seed.high + word + 0x13198a2e03707344, 0xc2b2ae3d27d4eb4f) ^ low;
    return (Hash){low, high};
}

static inline Hash hash_pointer(const void *pointer) {
    return hash_word((Hash){0}, (uintptr_t)pointer);
}

static inline Hash hash_bytes(Hash seed, const void *data, size_t size) {
    const char *bytes = data;
    uint64_t word;
    size_t left = size;
    for (; left >= sizeof word; left -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        seed = hash_word(seed, word);
    }
    for (word = (uint64_t)size << 56; left > 0; left--)
        word |= (uint64_t)(uint8_t)bytes[left - 1] << 8 * (left - 1);
    return hash_word(seed, word);
}

static inline Hash hash_text(Hash seed, const char *text) {
    return hash_bytes(seed, text, strlen(text));
}

static inline Hash hash_join(Hash seed, Hash other) {
    return hash_word(hash_word(seed, other.low), other.high);
}

static inline bool hash_equal(Hash a, Hash b) {
    return a.low == b.low && a.high == b.high;
}
