/* Vectors of bytes and of 16-bit integers. Only for files in `simd_sources` and `byte_dot_sources`.
 *
 * x86 widens and narrows within blocks of 16 bytes. So the bytes of four vectors of words lie *dealt*: each
 * block has four of the first vector, four of the second, and so on. */
#pragma once

#include "kernels/vec_math.h"

#if defined(__AVX512F__)
#define X86(name) _mm512_##name
#define VNNI_PREFIX ""
typedef __m512i Native;
#elif defined(__AVX2__)
#define X86(name) _mm256_##name
#define VNNI_PREFIX "%{vex%} " /* or the assembler takes AVX-512's form */
typedef __m256i Native;
#elif defined(__x86_64__) && VEC_BYTES == 16
#define X86(name) _mm_##name
typedef __m128i Native;
#elif defined(__aarch64__) && VEC_BYTES == 16
#define NEON
#include <arm_neon.h>
#endif

/* Elsewhere these are loops over lanes, which gain nothing by being inlined and take long to compile. */
#if defined(X86) || defined(NEON)
#define BYTE_STEP INLINE
#else
#define BYTE_STEP static UNUSED __attribute__((noinline))
#endif

enum { BLOCKS = VEC_BYTES / 16, WORD_BYTES = 4 };

typedef uint8_t Bytes __attribute__((vector_size(VEC_BYTES)));
typedef int16_t Shorts __attribute__((vector_size(VEC_BYTES)));
typedef uint16_t UnsignedShorts __attribute__((vector_size(VEC_BYTES)));
typedef uint32_t Sums __attribute__((vector_size(VEC_BYTES))); /* unsigned, so that they wrap */

/* ---- Memory. Nothing past `count` is touched, and it may exceed what a vector holds. ---- */

INLINE Bytes bytes_load(const void *from) {
    Bytes v;
    memcpy(&v, from, sizeof v);
    return v;
}

/* Fewer than VEC_BYTES, in pieces whose sizes the compiler knows. */
INLINE void copy_few_bytes(uint8_t *to, const uint8_t *from, size_t count) {
    UNROLL for (size_t piece = VEC_BYTES / 2; piece > 0; piece /= 2) {
        if (count >= piece) {
            memcpy(to, from, piece);
            memcpy(to + count - piece, from + count - piece, piece);
            return;
        }
    }
}

#ifdef __AVX512F__
INLINE __mmask64 first_bytes(size_t count) {
    return count >= VEC_BYTES ? ~(__mmask64)0 : ((__mmask64)1 << count) - 1;
}
#endif

BYTE_STEP Bytes bytes_load_upto(const uint8_t *from, size_t count) {
    if (count >= VEC_BYTES)
        return bytes_load(from);
#ifdef __AVX512F__
    return (Bytes)_mm512_maskz_loadu_epi8(first_bytes(count), from);
#else
    Bytes v = {0};
    copy_few_bytes((uint8_t *)&v, from, count);
    return v;
#endif
}

BYTE_STEP void bytes_store_upto(uint8_t *to, Bytes v, size_t count) {
    if (count >= VEC_BYTES) {
        memcpy(to, &v, VEC_BYTES);
        return;
    }
    if (count == VEC_BYTES / 2) {
        memcpy(to, &v, VEC_BYTES / 2);
        return;
    }
#ifdef __AVX512F__
    _mm512_mask_storeu_epi8(to, first_bytes(count), (Native)v);
#else
    copy_few_bytes(to, (const uint8_t *)&v, count);
#endif
}

/* A byte for each lane. */
BYTE_STEP IntVec lanes_load_upto(const uint8_t *from, size_t count) {
#if defined(__AVX512F__)
    return (IntVec)_mm512_cvtepu8_epi32(count >= LANES ? _mm_loadu_si128((const __m128i *)from)
                                                       : _mm_maskz_loadu_epi8(first_bytes(count), from));
#else
    typedef uint8_t LaneBytes __attribute__((vector_size(LANES)));
    LaneBytes bytes = {0};
#ifdef __AVX2__
    if (count >= LANES)
        return (IntVec)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)from));
#endif
    if (count >= LANES)
        memcpy(&bytes, from, LANES);
    else
        memcpy(&bytes, from, count);
    return __builtin_convertvector(bytes, IntVec);
#endif
}

INLINE Sums sums_load_upto(const int32_t *from, size_t count) {
    return (Sums)vec_load_upto((const float *)from, count);
}

/* ---- Order ---- */

/* The words as a matrix with so many rows, transposed. */
BYTE_STEP Bytes words_transposed(Bytes v, int rows) {
    IntVec to = vec_lane_numbers(), from = to % rows * (LANES / rows) + to / rows;
#if defined(__AVX512F__)
    return (Bytes)_mm512_permutexvar_epi32((Native)from, (Native)v);
#elif defined(__AVX2__)
    return (Bytes)_mm256_permutevar8x32_epi32((Native)v, (Native)from);
#else
    for (int i = 0; BLOCKS > 1 && i < LANES; i++)
        to[i] = ((IntVec)v)[from[i]];
    return BLOCKS > 1 ? (Bytes)to : v;
#endif
}

INLINE Bytes bytes_dealt(Bytes in_order) {
    return words_transposed(in_order, WORD_BYTES);
}

INLINE Bytes bytes_in_order(Bytes dealt) {
    return words_transposed(dealt, BLOCKS);
}

/* ---- Widening and narrowing ---- */

/* Each word of the four vectors gets a byte of `a` in its lower half, and that of `b` in its upper one. */
BYTE_STEP void widen_in_pairs(Bytes dealt_a, Bytes dealt_b, Shorts pairs[WORD_BYTES]) {
#if defined(X86)
    Native a = (Native)dealt_a, b = (Native)dealt_b, zero = {0};
    Native halves[] = {X86(unpacklo_epi8)(a, b), X86(unpackhi_epi8)(a, b)};
    UNROLL for (int i = 0; i < 2; i++) {
        pairs[2 * i] = (Shorts)X86(unpacklo_epi8)(halves[i], zero);
        pairs[2 * i + 1] = (Shorts)X86(unpackhi_epi8)(halves[i], zero);
    }
#elif defined(NEON)
    uint8x16_t halves[] = {vzip1q_u8(dealt_a, dealt_b), vzip2q_u8(dealt_a, dealt_b)};
    UNROLL for (int i = 0; i < 2; i++) {
        pairs[2 * i] = (Shorts)vmovl_u8(vget_low_u8(halves[i]));
        pairs[2 * i + 1] = (Shorts)vmovl_high_u8(halves[i]);
    }
#else
    for (int i = 0; i < VEC_BYTES; i++) {
        pairs[i / 4 % 4][2 * (i / 16 * 4 + i % 4)] = dealt_a[i];
        pairs[i / 4 % 4][2 * (i / 16 * 4 + i % 4) + 1] = dealt_b[i];
    }
#endif
}

/* The words plus `zero`, clamped to 0 .. 255, and dealt. */
BYTE_STEP Bytes narrow_to_bytes(const IntVec words[WORD_BYTES], Shorts zero) {
#if defined(X86)
    Native first = X86(packs_epi32)((Native)words[0], (Native)words[1]);
    Native second = X86(packs_epi32)((Native)words[2], (Native)words[3]);
    return (Bytes)X86(packus_epi16)(X86(adds_epi16)(first, (Native)zero),
                                    X86(adds_epi16)(second, (Native)zero));
#elif defined(NEON)
    int16x8_t first = vqmovn_high_s32(vqmovn_s32(words[0]), words[1]);
    int16x8_t second = vqmovn_high_s32(vqmovn_s32(words[2]), words[3]);
    return vqmovun_high_s16(vqmovun_s16(vqaddq_s16(first, zero)), vqaddq_s16(second, zero));
#else
    Bytes dealt;
    for (int i = 0; i < VEC_BYTES; i++) {
        int64_t level = (int64_t)words[i / 4 % 4][i / 16 * 4 + i % 4] + zero[0];
        dealt[i] = (uint8_t)MIN(MAX(level, 0), UINT8_MAX);
    }
    return dealt;
#endif
}

/* Ties go to even. For numbers up to 255; those below -255 give some integer that is as well. */
BYTE_STEP IntVec nearest_integers(Vec x) {
#if defined(X86)
    return (IntVec)X86(cvtps_epi32)(x);
#elif defined(NEON)
    return vcvtnq_s32_f32(x);
#else
    Vec shifted = vec_max(x, vec_splat(-256)) + ROUNDING_SHIFT;
    return (IntVec)shifted - (IntVec)vec_splat(ROUNDING_SHIFT);
#endif
}

INLINE Vec to_floats(IntVec x) {
    return __builtin_convertvector(x, Vec);
}

/* ---- Arithmetic ---- */

BYTE_STEP Bytes bytes_max(Bytes a, Bytes b) {
#if defined(X86)
    return (Bytes)X86(max_epu8)((Native)a, (Native)b);
#elif defined(NEON)
    return vmaxq_u8(a, b);
#else
    return a ^ ((a ^ b) & (Bytes)(a < b));
#endif
}

/* Adds to each sum the two products of its halves of `a` and `b`. */
BYTE_STEP Sums add_short_products(Sums sums, Shorts a, Shorts b) {
#if defined(X86) && !defined(DOT_PLAIN)
    __asm__(VNNI_PREFIX "vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "vm"(b));
    return sums;
#elif defined(X86)
    return sums + (Sums)X86(madd_epi16)((Native)a, (Native)b);
#elif defined(NEON)
    return sums + (Sums)vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
#else
    Sums low = (Sums)((IntVec)((Sums)a << 16) >> 16) * (Sums)((IntVec)((Sums)b << 16) >> 16);
    return sums + low + (Sums)((IntVec)a >> 16) * (Sums)((IntVec)b >> 16);
#endif
}
