/* The vector of the instruction set being compiled. Only for files in `simd_sources`. */
#pragma once

#include "base/common.h"
#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { LANES = VEC_BYTES / sizeof(float) };

#if VEC_BYTES == 64 || defined(__aarch64__)
#define VEC_REGISTERS 32
#else
#define VEC_REGISTERS 16
#endif

typedef float Vec __attribute__((vector_size(VEC_BYTES)));
typedef int32_t IntVec __attribute__((vector_size(VEC_BYTES))); /* also what comparisons give: -1 or 0 */
typedef float UnalignedVec __attribute__((vector_size(VEC_BYTES), aligned(4), may_alias));

#ifdef ROLLED_LOOPS /* in builds for testing, where unrolling only takes time */
#define UNROLL
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif
#define INLINE static inline __attribute__((always_inline))

INLINE Vec vec_splat(float x) {
    return x - (Vec){0};
}

INLINE Vec vec_load(const float *from) {
    return *(const UnalignedVec *)from;
}

INLINE void vec_store(float *to, Vec v) {
    *(UnalignedVec *)to = v;
}

#ifdef __AVX2__
INLINE __m256i first_lanes(size_t count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
#endif

/* The first `count` lanes, at most LANES; the rest are zero. Nothing past them is touched. */
INLINE Vec vec_load_part(const float *from, size_t count) {
#if defined(__AVX512F__)
    return _mm512_maskz_loadu_ps((__mmask16)((1u << count) - 1), from);
#elif defined(__AVX2__)
    return _mm256_maskload_ps(from, first_lanes(count));
#else
    Vec v = {0};
    memcpy(&v, from, count * sizeof(float));
    return v;
#endif
}

INLINE void vec_store_part(float *to, Vec v, size_t count) {
#if defined(__AVX512F__)
    _mm512_mask_storeu_ps(to, (__mmask16)((1u << count) - 1), v);
#else
    memcpy(to, &v, count * sizeof(float)); /* AVX2's masked store is slower than this on AMD */
#endif
}

/* Masked moves are slow on some CPUs, so whole vectors avoid them. `count` may exceed LANES. */
INLINE Vec vec_load_upto(const float *from, size_t count) {
    return count >= LANES ? vec_load(from) : vec_load_part(from, count);
}

INLINE void vec_store_upto(float *to, Vec v, size_t count) {
    if (count >= LANES)
        vec_store(to, v);
    else
        vec_store_part(to, v, count);
}

INLINE Vec vec_select(IntVec mask, Vec yes, Vec no) {
    return (Vec)((mask & (IntVec)yes) | (~mask & (IntVec)no));
}

INLINE bool vec_any(IntVec mask) {
#if defined(__AVX512F__)
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask);
#elif defined(__AVX2__)
    return _mm256_movemask_ps((Vec)mask);
#else
    int32_t any = 0;
    UNROLL for (int i = 0; i < LANES; i++) any |= mask[i];
    return any;
#endif
}

INLINE IntVec vec_is_nan(Vec v) {
    return v != v; /* NOLINT(misc-redundant-expression): NaN */
}

/* Both give `b` if either is NaN, so put the data second to keep its NaNs. */
INLINE Vec vec_max(Vec a, Vec b) {
#if defined(__AVX512F__)
    return _mm512_max_ps(a, b);
#elif defined(__AVX2__)
    return _mm256_max_ps(a, b);
#else
    return vec_select(a > b, a, b);
#endif
}

INLINE Vec vec_min(Vec a, Vec b) {
#if defined(__AVX512F__)
    return _mm512_min_ps(a, b);
#elif defined(__AVX2__)
    return _mm256_min_ps(a, b);
#else
    return vec_select(a < b, a, b);
#endif
}

INLINE float vec_sum(Vec v) {
#if defined(__AVX512F__)
    return _mm512_reduce_add_ps(v);
#else
    UNROLL for (int half = LANES / 2; half > 0; half /= 2) {
        UNROLL for (int i = 0; i < half; i++) v[i] += v[i + half];
    }
    return v[0];
#endif
}

INLINE float vec_largest(Vec v) {
#if defined(__AVX512F__)
    return _mm512_reduce_max_ps(v);
#else
    float largest = v[0];
    UNROLL for (int i = 1; i < LANES; i++) largest = MAX(largest, v[i]);
    return largest;
#endif
}
