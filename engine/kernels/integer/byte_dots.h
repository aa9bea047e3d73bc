/* The ways to add to each sum the four products of a word of unsigned bytes and one of signed bytes. All are
 * exact. Only for files in `byte_dot_sources`. */
#pragma once

#include "kernels/integer/byte_vec.h"

typedef enum {
    BY_INSTRUCTION,
    BY_WIDENING,     /* the even bytes as 16-bit integers, and then the odd ones */
    BY_SHORT_SUMS,   /* x86 adds pairs of products in 16 bits, which is exact only for small weights */
    BY_SUMS_OF_FOUR, /* with smaller ones yet, those of this word and the next fit together */
} Way;

#if defined(X86) && !defined(DOT_PLAIN) || defined(NEON) && defined(DOT_DOTPROD)
#define USUAL_WAY BY_INSTRUCTION
#else
#define USUAL_WAY BY_WIDENING
#endif

#if defined(DOT_PLAIN) && defined(__AVX2__)
#define HAS_SHORT_SUMS
#endif

/* NEON multiplies signed bytes only, so it takes this much less than each unsigned one. */
#if defined(NEON) && defined(DOT_DOTPROD)
enum { LEVEL_SHIFT = 128 };
#else
enum { LEVEL_SHIFT = 0 };
#endif

INLINE int passes_of(Way way) {
    return way == BY_WIDENING ? 2 : 1;
}

/* Each operand as that pass takes it. */
INLINE Bytes levels_for(Way way, int pass, const uint8_t *four) {
    uint32_t word;
    memcpy(&word, four, sizeof word);
    UnsignedShorts all = (UnsignedShorts)(word + (Sums){0});
    return way != BY_WIDENING ? (Bytes)all ^ LEVEL_SHIFT : (Bytes)(pass ? all >> 8 : all & UINT8_MAX);
}

INLINE Bytes weights_for(Way way, int pass, Bytes weights) {
    return way != BY_WIDENING ? weights : (Bytes)((Shorts)((UnsignedShorts)weights << (pass ? 0 : 8)) >> 8);
}

/* In assembly, because compilers copy the sums around the intrinsics, or reorder them and spill. */
INLINE Sums add_byte_products(Way way, Sums sums, Bytes levels, Bytes weights) {
#if defined(__AVX2__)
    Sums pairs;
    if (way == BY_INSTRUCTION)
        __asm__(VNNI_PREFIX "vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(levels), "v"(weights));
    else if (way == BY_SHORT_SUMS)
        __asm__("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
                : "+v"(sums), "=&v"(pairs)
                : "v"(levels), "v"(weights), "v"(1 + (Shorts){0}));
    else
        __asm__("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
                : "+v"(sums), "=&v"(pairs)
                : "v"(levels), "v"(weights));
    return sums;
#elif defined(NEON) && defined(DOT_DOTPROD)
    __asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(levels), "w"(weights));
    return sums;
#elif defined(NEON)
    return (Sums)vpadalq_s16((int32x4_t)sums, (Shorts)levels * (Shorts)weights); /* each product fits */
#else
    return add_short_products(sums, (Shorts)levels, (Shorts)weights);
#endif
}

#ifdef HAS_SHORT_SUMS
typedef uint8_t StoredBytes __attribute__((vector_size(VEC_BYTES), aligned(1), may_alias));

/* Five instructions for two words, in place of six. No register is left for the weights. */
INLINE Sums add_two_words(Sums sums, Bytes levels, Bytes next_levels, const void *weights,
                          const void *next_weights) {
    Sums pairs, next_pairs;
    __asm__(
        "vpmaddubsw %5, %3, %1; vpmaddubsw %6, %4, %2; vpaddw %2, %1, %1; vpmaddwd %7, %1, %1; vpaddd %1, %0, %0"
        : "+v"(sums), "=&v"(pairs), "=&v"(next_pairs)
        : "v"(levels), "v"(next_levels), "m"(*(const StoredBytes *)weights),
          "m"(*(const StoredBytes *)next_weights), "v"(1 + (Shorts){0}));
    return sums;
}

/* Whether 16 bits hold the products of any levels with each pair of weights, and the pair beside it in
 * `more`. That is so if neither the positive nor the negative ones add up to more than 128. */
INLINE bool short_sums_fit(Bytes weights, Bytes more) {
    Native ones = X86(set1_epi8)(1), zero = {0};
    Shorts above = (Shorts)X86(maddubs_epi16)(ones, X86(max_epi8)((Native)weights, zero)) +
                   (Shorts)X86(maddubs_epi16)(ones, X86(max_epi8)((Native)more, zero));
    Shorts below = (Shorts)X86(maddubs_epi16)(ones, X86(min_epi8)((Native)weights, zero)) +
                   (Shorts)X86(maddubs_epi16)(ones, X86(min_epi8)((Native)more, zero));
    return !vec_any((IntVec)((above > INT16_MAX / UINT8_MAX) | (below < INT16_MIN / UINT8_MAX)) != 0);
}
#endif
