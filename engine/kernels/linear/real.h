/* Lets a kernel be written once for two types. In `simd_sources`, Real is float and Vec is a vector of them.
 * In float64.c both are double, so that gradient checks test the very formulas that training runs. */
#pragma once

#ifdef VEC_BYTES
#include "kernels/vec_math.h"

typedef float Real;

/* Lanes past `count` are `filler`. */
INLINE Vec vec_keep(Vec v, size_t count, float filler) {
    return count >= LANES ? v : vec_select(vec_lane_numbers() < (int)count, v, vec_splat(filler));
}

INLINE Vec vec_is_one(Vec v) {
    return vec_select(v == 1, v, (Vec){0});
}

#else
#include "base/common.h"
#include <math.h>

typedef double Real, Vec;

enum { LANES = 1 };

#define ISA_SUFFIX float64
#define UNROLL
#define INLINE static inline

#define vec_splat(x) ((double)(x))
#define vec_load(from) (*(from))
#define vec_load_upto(from, count) (*(from))
#define vec_store_upto(to, v, count) (*(to) = (v))
#define vec_keep(v, count, filler) (v)
#define vec_is_one(v) ((double)((v) == 1))
#define vec_max(a, b) MAX(a, b)
#define vec_sum(v) (v)
#define vec_largest(v) (v)
#define vec_exp_nonpositive exp
#define vec_log log
#define vec_tanh tanh
#define vec_sigmoid(x) (1 / (1 + exp(-(x))))
#endif

/* Runs the body for each vector of `count` elements: it starts at `i`, and `left` elements remain. Whole
 * vectors get a copy of the body in which `left` is a constant, so that it needs no masks. */
#define EACH_VECTOR(i, left, count, ...)                                                                     \
    do {                                                                                                     \
        size_t i = 0;                                                                                        \
        for (const size_t left UNUSED = LANES; i + LANES <= (count); i += LANES) {                           \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
        if (i < (count)) {                                                                                   \
            const size_t left UNUSED = (count) % LANES;                                                      \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    } while (0)
