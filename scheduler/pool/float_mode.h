/* The one floating-point mode that tiles run in: round to nearest, no traps, denormals kept.
 * Results then do not depend on which thread ran a tile, nor on what the host program has set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint64_t FloatMode;

#if defined(__x86_64__)
enum {
    TILE_FLOAT_MODE = 0x1f80,     /* MXCSR: every exception masked */
    FLUSHING_FLOAT_MODE = 0x9fc0, /* also flush to zero, and denormals are zero */
};

static inline FloatMode float_mode_get(void) {
    uint32_t mode;
    __asm__ volatile("stmxcsr %0" : "=m"(mode) : : "memory");
    return mode;
}

static inline void float_mode_set(FloatMode mode) {
    uint32_t word = (uint32_t)mode;
    __asm__ volatile("ldmxcsr %0" : : "m"(word) : "memory");
}
#elif defined(__aarch64__)
enum { TILE_FLOAT_MODE = 0, FLUSHING_FLOAT_MODE = 1 << 24 }; /* FPCR: flush to zero */

static inline FloatMode float_mode_get(void) {
    FloatMode mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode) : : "memory");
    return mode;
}

static inline void float_mode_set(FloatMode mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#else
#error "weft runs on x86-64 and aarch64"
#endif

/* Returns the mode to hand back to float_mode_leave(). */
static inline FloatMode float_mode_enter(void) {
    FloatMode before = float_mode_get();
    float_mode_set(TILE_FLOAT_MODE);
    return before;
}

static inline void float_mode_leave(FloatMode before) {
    float_mode_set(before);
}

static inline FloatMode float_mode_flush(bool flushes) {
    FloatMode before = float_mode_get();
    if (flushes)
        float_mode_set(FLUSHING_FLOAT_MODE);
    return before;
}

static inline void float_mode_restore(const FloatMode *before) {
    float_mode_set(*before);
}

/* Denormals count as zero until the scope ends. It is for float32 products and updates only, where gradients
 * and moments decay into them, and each one would cost some CPUs a hundred cycles in every term that reads
 * it. */
#define FLUSH_DENORMALS_IF(flushes)                                                                          \
    __attribute__((cleanup(float_mode_restore), unused)) FloatMode outer_float_mode =                        \
        float_mode_flush(flushes)
#define FLUSH_DENORMALS() FLUSH_DENORMALS_IF(true)
