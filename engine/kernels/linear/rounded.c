#include "kernels/linear/rounded.h"

#include "kernels/linear/tile_output.h"
#include "kernels/math/vec_types.h"
#include <float.h>

enum {
    TILE_ROWS = LANES == 16 ? 6 : 3,
    TILE_VECTORS = 2,
    ROW_VECTORS = NARROW_PANEL / LANES, /* one row takes the whole panel, and so reads memory in order */
    MOST_SUMS = 12,
    FETCH_AHEAD = 2048,
};

typedef uint32_t Words __attribute__((vector_size(VEC_BYTES), aligned(1), may_alias));
typedef uint32_t Word __attribute__((aligned(1), may_alias));
typedef int16_t Shorts __attribute__((vector_size(VEC_BYTES)));
typedef int8_t Unit __attribute__((vector_size(ROUNDED_UNIT)));

/* ---- Rounding ---- */

/* One shift and one mask leave every (8 / bits)-th weight of a word, each in a byte. */
INLINE Unit in_order_of_words(Unit u, int bits) {
    return bits == 4   ? __builtin_shufflevector(u, u, 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15)
           : bits == 2 ? __builtin_shufflevector(u, u, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15)
                       : u;
}

INLINE Unit narrowed(const IntVec levels[ROUNDED_UNIT / LANES]) {
#if defined(__AVX512F__)
    return (Unit)_mm512_cvtepi32_epi8((__m512i)levels[0]);
#elif defined(__AVX2__)
    __m256i shorts =
        _mm256_permute4x64_epi64(_mm256_packs_epi32((__m256i)levels[0], (__m256i)levels[1]), 0xd8);
    return (Unit)_mm_packs_epi16(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1));
#else
    Unit unit;
    UNROLL for (int i = 0; i < ROUNDED_UNIT; i++) unit[i] = (int8_t)levels[i / LANES][i % LANES];
    return unit;
#endif
}

INLINE RoundedBlock round_block(int8_t *to, const float *x, size_t count, int bits) {
    Vec largest = {0}, total = {0};
    for (size_t i = 0; i < count; i += LANES) {
        Vec size = vec_abs(vec_load(x + i));
        largest = vec_max(vec_select(vec_is_nan(size), vec_splat(INFINITY), size), largest);
    }
    float peak = vec_largest(largest), factor = 127 / peak;
    if (!(factor > 0 && factor <= FLT_MAX)) {
        memset(to, 0, count);
        return (RoundedBlock){peak <= FLT_MAX ? 0 : NAN};
    }
    for (size_t i = 0; i < count; i += ROUNDED_UNIT) {
        IntVec levels[ROUNDED_UNIT / LANES];
        UNROLL for (int v = 0; v < ROUNDED_UNIT / LANES; v++) {
            Vec level = vec_load(x + i + v * LANES) * factor + ROUNDING_SHIFT - ROUNDING_SHIFT;
            levels[v] = __builtin_convertvector(level, IntVec);
            total += level;
        }
        Unit unit = in_order_of_words(narrowed(levels), bits);
        memcpy(to + i, &unit, sizeof unit);
    }
    return (RoundedBlock){peak / 127, (int32_t)vec_sum(total) * -(1 << (bits - 1))};
}

static void round_rows(void *to, const float *x, size_t rows, BlockSizes sizes) {
    for (size_t row = 0; row < rows; row++) {
        RoundedBlock *blocks = (RoundedBlock *)((char *)to + row * rounded_row_bytes(sizes));
        int8_t *levels = (int8_t *)(blocks + sizes.blocks);
        for (size_t i = 0; i < sizes.blocks; i++, x += sizes.block)
            blocks[i] = round_block(levels + i * sizes.block, x, sizes.block, sizes.bits);
    }
}

/* ---- Multiplying ---- */

INLINE IntVec sum_pairs(Shorts a, Shorts b) {
#if defined(__AVX512F__)
    return (IntVec)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    return (IntVec)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#else
    IntVec products = (IntVec)(a * b); /* a byte times a signed byte fits */
    return (products >> 16) + ((IntVec)((Words)products << 16) >> 16);
#endif
}

/* Adds to each lane its four unsigned `weights` times the four signed `levels`. */
INLINE IntVec add_dots(IntVec sum, Words weights, Words levels, int bits) {
#if defined(__AVX512F__) && !defined(DOT_PLAIN)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(levels));
    return sum;
#elif defined(__AVX2__) && defined(DOT_VNNI)
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(weights), "x"(levels));
    return sum;
#else
    /* The older instruction for bytes saturates, but not with weights of 4 bits. */
#if defined(__AVX512F__)
    if (bits < 8)
        return sum +
               sum_pairs((Shorts)_mm512_maddubs_epi16((__m512i)weights, (__m512i)levels), 1 + (Shorts){0});
#elif defined(__AVX2__)
    if (bits < 8)
        return sum +
               sum_pairs((Shorts)_mm256_maddubs_epi16((__m256i)weights, (__m256i)levels), 1 + (Shorts){0});
#endif
    return sum + sum_pairs((Shorts)weights & 0xff, (Shorts)(levels << 8) >> 8) +
           sum_pairs((Shorts)(weights >> 8) & 0xff, (Shorts)levels >> 8);
#endif
}

/* One word of each column. */
INLINE void add_word(IntVec *dots, const char *words, const char *levels, size_t stride, int rows,
                     int vectors, int bits) {
    UNROLL for (int plane = 0; plane < 8 / bits; plane++) {
        Words weights[ROW_VECTORS];
        UNROLL for (int v = 0; v < vectors; v++) {
            weights[v] = ((const Words *)words)[v] >> plane * bits & ((1u << bits) - 1) * 0x01010101u;
        }
        UNROLL for (int r = 0; r < rows; r++) {
            Words four = ((const Word *)(levels + r * stride))[plane] + (Words){0};
            UNROLL for (int v = 0; v < vectors; v++) {
                dots[r * vectors + v] = add_dots(dots[r * vectors + v], weights[v], four, bits);
            }
        }
    }
}

INLINE Vec load_scales(const RoundedPanel *p, size_t at, bool fetches) {
    const char *from =
        (const char *)p->scales + at * (p->has_halved_scales ? sizeof(uint16_t) : sizeof(float));
    if (fetches)
        __builtin_prefetch(from + FETCH_AHEAD / 4);
    return p->has_halved_scales ? typed_load(WEFT_BFLOAT16, from) : typed_load(WEFT_FLOAT32, from);
}

INLINE void multiply_tile(const RoundedPanel *p, size_t row, size_t column, int rows, int vectors, int bits,
                          bool has_zeros) {
    size_t stride = rounded_row_bytes(p->sizes), block = p->sizes.block;
    const char *blocks = (const char *)p->x + row * stride,
               *words = (const char *)p->words + column * sizeof(Word);
    const char *levels = blocks + p->sizes.blocks * sizeof(RoundedBlock);
    Vec sums[MOST_SUMS];
    UNROLL for (int i = 0; i < rows * vectors; i++) sums[i] = (Vec){0};
    for (size_t at = column; at < p->sizes.blocks * NARROW_PANEL;
         at += NARROW_PANEL, blocks += sizeof(RoundedBlock)) {
        IntVec dots[MOST_SUMS];
        UNROLL for (int i = 0; i < rows * vectors; i++) {
            dots[i] = ((const RoundedBlock *)(blocks + i / vectors * stride))->start + (IntVec){0};
        }
        for (const char *end = levels + block; levels < end;
             levels += 32 / bits, words += NARROW_PANEL * sizeof(Word)) {
            if (rows == 1) {
                __builtin_prefetch(words + FETCH_AHEAD);
                __builtin_prefetch(words + FETCH_AHEAD + CACHE_LINE);
            }
            add_word(dots, words, levels, stride, rows, vectors, bits);
        }
        Vec scales[ROW_VECTORS];
        UNROLL for (int v = 0; v < vectors; v++) scales[v] =
            load_scales(p, at + (size_t)v * LANES, rows == 1);
        UNROLL for (int i = 0; i < rows * vectors; i++) {
            const RoundedBlock *own = (const RoundedBlock *)(blocks + i / vectors * stride);
            size_t place = at + (size_t)(i % vectors * LANES);
            Vec dot = __builtin_convertvector(dots[i], Vec);
            if (has_zeros) /* exact for whole zero points, so a level at its zero point gives 0 */
                dot += (vec_load(p->zeros + place) / (float)(1 << (bits - 1)) - 1) * (float)own->start;
            sums[i] += dot * (scales[i % vectors] * own->scale);
        }
    }
    GemmOutput out = gemm_output_from(p->out, row, column);
    output_sums(&out, sums, rows, vectors, MIN(p->columns - column, (size_t)vectors * LANES));
}

INLINE void multiply_panel(const RoundedPanel *p, int bits, bool has_zeros) {
    size_t row = 0;
    for (; row + TILE_ROWS <= p->rows; row += TILE_ROWS)
        for (size_t column = 0; column < p->columns; column += TILE_VECTORS * LANES)
            multiply_tile(p, row, column, TILE_ROWS, TILE_VECTORS, bits, has_zeros);
    for (; row < p->rows; row++)
        multiply_tile(p, row, 0, 1, ROW_VECTORS, bits, has_zeros);
}

static void multiply(const RoundedPanel *p) {
    if (p->sizes.bits == 4)
        p->zeros ? multiply_panel(p, 4, true) : multiply_panel(p, 4, false);
    else if (p->sizes.bits == 8)
        p->zeros ? multiply_panel(p, 8, true) : multiply_panel(p, 8, false);
    else
        multiply_panel(p, 2, p->zeros);
}

const RoundedKernels DOT_KERNELS(rounded_kernels) = {round_rows, multiply};
