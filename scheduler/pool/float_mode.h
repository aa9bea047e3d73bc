/* The one floating-point mode that tiles run in: round to nearest, no traps, denormals flushed to zero.
 * Results then do not depend on which thread ran a tile, nor on what the host program has set. */
#pragma once

#include <stdint.h>

typedef uint64_t FloatMode;

#if defined(__x86_64__)
enum { TILE_FLOAT_MODE = 0x9fc0 }; /* MXCSR: flush to zero, denormals are zero, every exception masked */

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
enum { TILE_FLOAT_MODE = 1 << 24 }; /* FPCR: flush to zero */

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
