/* Vectors of float32, read from and written to memory that holds other types. Bools become masks. */
#pragma once

#include "ir/numbers.h"
#include "kernels/vec_math.h"

typedef uint32_t WordVec __attribute__((vector_size(VEC_BYTES)));
typedef uint16_t HalfVec __attribute__((vector_size(VEC_BYTES / 2)));
typedef uint8_t ByteVec __attribute__((vector_size(VEC_BYTES / 4)));

INLINE size_t lane_size(WeftType type) {
    return type == WEFT_FLOAT32 || type == WEFT_INT32 ? 4 : type_in(type, TYPES_HALF) ? 2 : 1;
}

/* LANES elements of `size` bytes, each in the low bits of a word. */
INLINE WordVec words_load(size_t size, const void *from) {
    WordVec words = {0};
    if (size == 4)
        return (WordVec)vec_load(from);
#if defined(__AVX512F__)
    words = (WordVec)(size == 2 ? _mm512_cvtepu16_epi32(_mm256_loadu_si256(from))
                                : _mm512_cvtepu8_epi32(_mm_loadu_si128(from)));
#elif defined(__AVX2__)
    words = (WordVec)(size == 2 ? _mm256_cvtepu16_epi32(_mm_loadu_si128(from))
                                : _mm256_cvtepu8_epi32(_mm_loadl_epi64(from)));
#else
    for (int i = 0; i < LANES; i++)
        words[i] = size == 2 ? ((const uint16_t *)from)[i] : ((const uint8_t *)from)[i];
#endif
    return words;
}

INLINE void words_store(size_t size, void *to, WordVec words) {
    HalfVec halves = __builtin_convertvector(words, HalfVec);
    ByteVec bytes = __builtin_convertvector(halves, ByteVec);
    memcpy(to, size == 4 ? (void *)&words : size == 2 ? (void *)&halves : (void *)&bytes, size * LANES);
}

INLINE Vec float16_load(const void *from) {
#if defined(__AVX512F__)
    return _mm512_cvtph_ps(_mm256_loadu_si256(from));
#elif defined(__AVX2__)
    return _mm256_cvtph_ps(_mm_loadu_si128(from));
#else
    WordVec code = words_load(2, from), magnitude = code & 0x7fff;
    Vec y = (Vec)((magnitude << 13) + ((127 - 15) << 23));
    y = vec_select(magnitude >= 0x7c00, (Vec)(magnitude << 13 | 0x7f800000), y);
    y = vec_select(magnitude < 0x400, __builtin_convertvector((IntVec)magnitude, Vec) * 0x1p-24f, y);
    return (Vec)((WordVec)y | (code & 0x8000) << 16);
#endif
}

/* Drops low bits, to the nearest and ties to even. */
INLINE WordVec words_rounded(WordVec words, int dropped) {
    return (words + ((1u << (dropped - 1)) - 1) + (words >> dropped & 1)) >> dropped;
}

INLINE void float16_store(void *to, Vec x) {
#if defined(__AVX512F__)
    _mm256_storeu_si256(to, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__AVX2__)
    _mm_storeu_si128(to, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
#else
    Vec a = vec_min(vec_splat(0x1p16f), vec_abs(x));
    WordVec normal = words_rounded((WordVec)a - ((127 - 15) << 23), 13);
    WordVec subnormal = (WordVec)(a + 0.5f) & 0x7ff; /* the sum's last place is that of a subnormal */
    Vec code = vec_select(a < 0x1p-14f, (Vec)subnormal, (Vec)normal);
    code = vec_select(a >= 0, code, (Vec)((WordVec){0} + 0x7e00));
    words_store(2, to, (WordVec)code | ((WordVec)x >> 16 & 0x8000));
#endif
}

INLINE Vec typed_load(WeftType type, const void *from) {
    if (type == WEFT_FLOAT16)
        return float16_load(from);
    WordVec words = words_load(lane_size(type), from);
    if (type == WEFT_FLOAT32 || type == WEFT_BFLOAT16)
        return (Vec)(type == WEFT_FLOAT32 ? words : words << 16);
    if (type == WEFT_BOOL)
        return (Vec)(words != 0);
    return __builtin_convertvector(type == WEFT_INT8 ? (IntVec)(words << 24) >> 24 : (IntVec)words, Vec);
}

INLINE void typed_store(WeftType type, void *to, Vec x) {
    WordVec words = (WordVec)x;
    if (type == WEFT_FLOAT32)
        vec_store(to, x);
    else if (type == WEFT_FLOAT16)
        float16_store(to, x);
    else if (type == WEFT_BFLOAT16)
        words_store(
            2, to,
            (WordVec)vec_select(vec_abs(x) >= 0, (Vec)words_rounded(words, 16), (Vec)(words >> 16 | 0x40)));
    else if (type == WEFT_BOOL)
        words_store(1, to, words & 1);
    else
        words_store(lane_size(type), to, (WordVec) __builtin_convertvector(x, IntVec));
}

/* The same for the first `count` lanes. */
INLINE Vec typed_load_part(WeftType type, const void *from, size_t count) {
    if (type == WEFT_FLOAT32)
        return vec_load_part(from, count);
    uint16_t padded[2 * LANES] = {0};
    memcpy(padded, from, count * lane_size(type));
    return typed_load(type, padded);
}

INLINE void typed_store_part(WeftType type, void *to, Vec x, size_t count) {
    if (type == WEFT_FLOAT32) {
        vec_store_part(to, x, count);
        return;
    }
    uint16_t padded[2 * LANES];
    typed_store(type, padded, x);
    memcpy(to, padded, count * lane_size(type));
}
