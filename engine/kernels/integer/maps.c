#include "kernels/integer/maps.h"
#include "kernels/integer/rounding.h"

/* Runs of one to two pieces, as two that may overlap. */
#define COPY_IN_PIECES(Piece, flips)                                                                         \
    for (size_t i = 0, last = runs.bytes - sizeof(Piece); i < runs.count; i++) {                             \
        Piece pieces[2];                                                                                     \
        memcpy(&pieces[0], from + i * runs.from_stride, sizeof(Piece));                                      \
        memcpy(&pieces[1], from + i * runs.from_stride + last, sizeof(Piece));                               \
        pieces[0] ^= (flips);                                                                                \
        pieces[1] ^= (flips);                                                                                \
        memcpy(to + i * runs.to_stride, &pieces[0], sizeof(Piece));                                          \
        memcpy(to + i * runs.to_stride + last, &pieces[1], sizeof(Piece));                                   \
    }

static void copy_runs(uint8_t *to, const uint8_t *from, Runs runs, uint8_t flip) {
    typedef uint8_t Sixteen __attribute__((vector_size(16)));
    uint64_t flips = flip * UINT64_C(0x0101010101010101);
    if (runs.bytes >= VEC_BYTES) {
        size_t last = runs.bytes - VEC_BYTES;
        for (size_t i = 0; i < runs.count; i++) {
            uint8_t *y = to + i * runs.to_stride;
            const uint8_t *x = from + i * runs.from_stride;
            for (size_t at = 0; at < last; at += VEC_BYTES)
                bytes_store_upto(y + at, bytes_load(x + at) ^ flip, VEC_BYTES);
            bytes_store_upto(y + last, bytes_load(x + last) ^ flip, VEC_BYTES);
        }
    } else if (runs.bytes > 2 * sizeof(Sixteen)) {
        for (size_t i = 0; i < runs.count; i++)
            bytes_store_upto(to + i * runs.to_stride,
                             bytes_load_upto(from + i * runs.from_stride, runs.bytes) ^ flip, runs.bytes);
    } else if (runs.bytes >= sizeof(Sixteen)) {
        COPY_IN_PIECES(Sixteen, flip)
    } else if (runs.bytes >= sizeof(uint64_t)) {
        COPY_IN_PIECES(uint64_t, flips)
    } else if (runs.bytes >= sizeof(uint32_t)) {
        COPY_IN_PIECES(uint32_t, (uint32_t)flips)
    } else if (runs.bytes >= sizeof(uint16_t)) {
        COPY_IN_PIECES(uint16_t, (uint16_t)flips)
    } else if (runs.bytes) {
        COPY_IN_PIECES(uint8_t, flip)
    }
}

INLINE int32_t sum_of_lanes(Sums sums) {
    typedef uint32_t Four __attribute__((vector_size(16)));
    Four blocks[BLOCKS], all = {0};
    memcpy(blocks, &sums, sizeof sums);
    UNROLL for (int i = 0; i < BLOCKS; i++) all += blocks[i];
    all += __builtin_shufflevector(all, all, 2, 3, 0, 1);
    return (int32_t)(all[0] + all[1]);
}

static void sum_runs(int32_t *to, const uint8_t *from, Runs runs) {
    for (size_t i = 0; i < runs.count; i++) {
        Sums sums = {0};
        for (size_t at = 0; at < runs.bytes; at += VEC_BYTES) {
            UnsignedShorts two =
                (UnsignedShorts)bytes_load_upto(from + i * runs.from_stride + at, runs.bytes - at);
            sums = add_short_products(sums, (Shorts)((two & UINT8_MAX) + (two >> 8)), 1 + (Shorts){0});
        }
        to[i] = sum_of_lanes(sums);
    }
}

static void sum_across_runs(int32_t *to, const uint8_t *from, Runs runs, uint8_t flip) {
    for (size_t at = 0; at < runs.bytes; at += LANES) {
        Sums sums = {0};
        for (size_t i = 0; i < runs.count; i++)
            sums += (Sums)lanes_load_upto(from + i * runs.from_stride + at, runs.bytes - at) ^ flip;
        vec_store_upto((float *)to + at, (Vec)sums, runs.bytes - at);
    }
}

static Extremes extremes(const float *x, size_t rows, size_t count, size_t stride) {
    enum { CHAINS = 2 };
    Vec least[CHAINS] = {0}, most[CHAINS] = {0};
    IntVec has_nan = {0};
    for (size_t r = 0; r < rows; r++)
        for (size_t at = 0; at < count; at += CHAINS * LANES)
            UNROLL for (size_t i = 0; i < CHAINS; i++) {
                size_t place = at + i * LANES;
                Vec v = place < count ? vec_load_upto(x + r * stride + place, count - place) : (Vec){0};
                least[i] = vec_min(v, least[i]);
                most[i] = vec_max(v, most[i]);
                has_nan |= vec_is_nan(v);
            }
    if (vec_any(has_nan))
        return (Extremes){NAN, NAN};
    return (Extremes){-vec_largest(-vec_min(least[0], least[1])), vec_largest(vec_max(most[0], most[1]))};
}

static void quantize(uint8_t *y, const float *x, size_t count, Levels levels) {
    Rounder rounder = rounder_for(levels);
    for (size_t at = 0; at < count; at += VEC_BYTES) {
        Vec steps[ROW_VECTORS];
        UNROLL for (size_t v = 0; v < ROW_VECTORS; v++) {
            size_t place = at + v * LANES;
            steps[v] = place < count ? vec_load_upto(x + place, count - place) / levels.scale : (Vec){0};
        }
        bytes_store_upto(y + at, round_to_bytes(&rounder, steps, ROW_VECTORS), count - at);
    }
}

#if defined(__AVX512F__)
/* The table as 128 pairs of bytes, of which an instruction reaches 64. Each index is in 16 bits of its own.
 */
INLINE UnsignedShorts entries_at(const uint8_t *table, UnsignedShorts indices) {
    Native pair = (Native)(indices >> 1), halves[2];
    UNROLL for (size_t i = 0; i < 2; i++) {
        halves[i] = _mm512_permutex2var_epi16((Native)bytes_load(table + 2 * i * VEC_BYTES), pair,
                                              (Native)bytes_load(table + (2 * i + 1) * VEC_BYTES));
    }
    __mmask32 is_upper = _mm512_test_epi16_mask((Native)indices, _mm512_set1_epi16(SIGN_BIT));
    UnsignedShorts both = (UnsignedShorts)_mm512_mask_blend_epi16(is_upper, halves[0], halves[1]);
    return (UnsignedShorts)_mm512_srlv_epi16((Native)both, (Native)((indices & 1) << 3));
}

INLINE Bytes entries_of(const uint8_t *table, Bytes x) {
    UnsignedShorts two = (UnsignedShorts)x;
    return (Bytes)((entries_at(table, two & UINT8_MAX) & UINT8_MAX) | entries_at(table, two >> 8) << 8);
}
#elif defined(__AVX2__)
/* Sixteen entries at a time. An index that is beyond them gets its sign bit set, and so picks zero. */
INLINE Bytes entries_of(const uint8_t *table, Bytes x) {
    Bytes found = {0};
    UNROLL for (int first = 0; first <= UINT8_MAX; first += 16) {
        Native part = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)(table + first)));
        found |=
            (Bytes)_mm256_shuffle_epi8(part, _mm256_adds_epu8((Native)x, _mm256_set1_epi8(SIGN_BIT - 16)));
        x -= 16;
    }
    return found;
}
#endif

static void look_up(uint8_t *y, const uint8_t *x, size_t count, const uint8_t table[UINT8_MAX + 1]) {
#ifdef __AVX2__
    for (size_t at = 0; at < count; at += VEC_BYTES)
        bytes_store_upto(y + at, entries_of(table, bytes_load_upto(x + at, count - at)), count - at);
#else
    for (size_t i = 0; i < count; i++)
        y[i] = table[x[i]];
#endif
}

INLINE Vec centered(const uint8_t *x, size_t count, Levels levels) {
    return to_floats((lanes_load_upto(x, count) ^ levels.flip) - levels.zero);
}

/* Both sum and product are a (b k + ka) + b kb. */
static void combine(uint8_t *y, const uint8_t *a, const uint8_t *b, Runs runs, const ByteArithmetic *how) {
    Levels a_levels = how->a, b_levels = how->b;
    Rounder rounder = rounder_for(how->y);
    float k = how->multiplies ? a_levels.scale * b_levels.scale / how->y.scale : 0;
    float ka = how->multiplies ? 0 : a_levels.scale / how->y.scale;
    float kb = how->multiplies ? 0 : b_levels.scale / how->y.scale;
    for (size_t i = 0; i < runs.count; i++)
        for (size_t at = 0; at < runs.bytes; at += VEC_BYTES) {
            Vec steps[ROW_VECTORS] = {0};
            UNROLL for (size_t v = 0; v < ROW_VECTORS; v++) {
                size_t place = at + v * LANES;
                if (place >= runs.bytes)
                    break;
                Vec left = centered(a + i * runs.to_stride + place, runs.bytes - place, a_levels);
                Vec right = centered(b + i * runs.from_stride + place, runs.bytes - place, b_levels);
                steps[v] = left * (right * k + ka) + right * kb;
            }
            bytes_store_upto(y + i * runs.to_stride + at, round_to_bytes(&rounder, steps, ROW_VECTORS),
                             runs.bytes - at);
        }
}

const ByteMapKernels KERNELS(byte_map_kernels) = {
    .copy_runs = copy_runs,
    .sum_runs = sum_runs,
    .sum_across_runs = sum_across_runs,
    .extremes = extremes,
    .quantize = quantize,
    .look_up = look_up,
    .combine = combine,
};
