#include "kernels/linear/bytes.h"
#include "kernels/linear/dot_tile.h"

typedef int16_t Shorts __attribute__((vector_size(VEC_BYTES)));
typedef uint8_t LaneBytes __attribute__((vector_size(LANES)));

INLINE Words dot_shorts(Shorts a, Shorts b) {
#if defined(__AVX512F__)
    return (Words)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    return (Words)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#else
    IntVec products = (IntVec)(a * b); /* a byte times a signed byte fits */
    return (Words)((products >> 16) + ((IntVec)((Words)products << 16) >> 16));
#endif
}

/* Without VNNI, bytes are widened first: the older instruction for bytes saturates. */
INLINE Vec dot_words(Vec sum, Words a, Words b, bool is_native) {
#ifdef __AVX512F__
    if (is_native) {
        __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
        return sum;
    }
#endif
    return (Vec)((Words)sum + dot_shorts((Shorts)a & 0xff, (Shorts)(b << 8) >> 8) +
                 dot_shorts((Shorts)(a >> 8) & 0xff, (Shorts)b >> 8));
}

static void pack_rows(void *to, ByteMatrix a, size_t rows, size_t depth) {
    size_t words = CEIL_DIV(depth, 4);
    uint32_t *sums = (uint32_t *)to + rows * words, flip = a.is_signed ? 0x80808080 : 0;
    for (size_t r = 0; r < rows; r++) {
        const uint8_t *from = a.data + r * a.stride;
        uint8_t *row = (uint8_t *)to + r * words * 4;
        Vec sum = {0};
        size_t k = 0;
        for (Words bytes; k + VEC_BYTES <= depth; k += VEC_BYTES) {
            memcpy(&bytes, from + k, VEC_BYTES);
            *(Words *)(row + k) = bytes ^= flip;
            sum = dot_words(sum, bytes, 0x01010101 + (Words){0}, false);
        }
        uint32_t total = 0;
        UNROLL for (int lane = 0; lane < LANES; lane++) total += ((Words)sum)[lane];
        for (; k < words * 4; k++)
            total += row[k] = k < depth ? from[k] ^ flip : 0;
        sums[r] = total;
    }
}

/* Lanes past `count` are zero before the flip. */
INLINE Words load_bytes(const uint8_t *from, size_t count, uint8_t flip) {
    LaneBytes bytes = {0};
    if (count >= LANES)
        memcpy(&bytes, from, LANES);
    else
        memcpy(&bytes, from, count);
    return __builtin_convertvector(bytes ^ flip, Words);
}

static void pack_panel(void *to, ByteMatrix b, size_t depth, size_t columns) {
    Words *words = to;
    Vec sums[TILE_VECTORS] = {0};
    for (size_t k = 0; k < depth; k += 4)
        for (size_t n = 0; n < PANEL_COLUMNS; n += LANES) {
            Words word = {0};
            for (size_t i = 0; i < 4 && k + i < depth && n < columns; i++)
                word |= load_bytes(b.data + (k + i) * b.stride + n, columns - n, b.is_signed ? 0 : 0x80)
                        << 8 * i;
            sums[n / LANES] = dot_words(sums[n / LANES], 0x01010101 + (Words){0}, word, false);
            *words++ = word;
        }
    memcpy(words, sums, sizeof sums);
}

/* sum (a - za)(b - zb) = sum a b - za sum b - zb (sum a - depth za) */
INLINE void multiply_tile(const ByteProduct *p, size_t row, int rows, Prefetch *prefetch, bool is_native) {
    size_t words = CEIL_DIV(p->depth, 4);
    const uint32_t *a = p->packed_rows, *row_sums = a + p->rows * words;
    const Words *column_sums = (const Words *)p->panel + words * TILE_VECTORS,
                *b_zeros = (const Words *)p->b_zeros;
    Vec sums[TILE_ROWS * TILE_VECTORS];
    dot_tile(sums, rows, a + row * words, words, p->panel, words, prefetch, is_native);
    UNROLL for (int r = 0; r < rows; r++) {
        uint32_t a_zero = p->a_zeros[row + r], a_sum = row_sums[row + r] - (uint32_t)p->depth * a_zero;
        UNROLL for (size_t v = 0; v < TILE_VECTORS; v++) {
            Words c = (Words)sums[r * TILE_VECTORS + v] - a_zero * column_sums[v] - a_sum * b_zeros[v];
            if (v * LANES < p->columns)
                vec_store_upto((float *)p->c + (row + r) * p->c_stride + v * LANES, (Vec)c,
                               p->columns - v * LANES);
        }
    }
}

INLINE void multiply(const ByteProduct *p, bool is_native) {
    size_t bytes = packed_bytes(PANEL_COLUMNS, p->depth), turns = CEIL_DIV(p->rows, TILE_ROWS) * p->depth / 4;
    Prefetch prefetch = prefetch_over((const char *)p->panel + bytes, bytes, turns);
    EACH_DOT_TILE(multiply_tile, p, &prefetch, is_native);
}

static void multiply_bytes(const ByteProduct *p) {
#ifdef __AVX512F__
    if (__builtin_cpu_supports("avx512vnni")) {
        multiply(p, true);
        return;
    }
#endif
    multiply(p, false);
}

const ByteKernels KERNELS(byte_kernels) = {TILE_ROWS, PANEL_COLUMNS, pack_rows, pack_panel, multiply_bytes};
