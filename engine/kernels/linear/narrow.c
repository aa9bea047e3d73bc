#include "kernels/linear/narrow.h"

#include "kernels/vec.h"

enum { NV = 2, STRIP = NV * LANES, MOST_ROWS = VEC_REGISTERS / 4, ROW_SETS = 4, FETCH_AHEAD = 2048 };

typedef uint32_t Words __attribute__((vector_size(VEC_BYTES), aligned(1), may_alias));

/* `rows` rows by STRIP columns. Each weight is decoded once for all of the rows. A level at its zero point
 * must give exactly 0: one multiply-add does that only for the default zero point, which is a power of two.
 */
INLINE void multiply_strip(const NarrowPanel *p, size_t row, size_t column, const int rows, int bits,
                           bool has_zeros) {
    /* One row's sums would wait for their own last terms, so its terms go to several sets in turn. */
    const int sets = rows == 1 ? ROW_SETS : 1;
    const size_t per_word = 32 / (size_t)bits, depth = p->blocks * p->block;
    const float *x = p->x + row * depth;
    const char *next = (const char *)p->words + column * sizeof(uint32_t);
    Vec sums[MOST_ROWS][NV] = {0};
    for (size_t at = column; at < p->blocks * NARROW_PANEL; at += NARROW_PANEL) {
        Vec scale[NV], offset[NV];
        UNROLL for (int v = 0; v < NV; v++) {
            scale[v] = vec_load(p->scales + at + v * LANES);
            offset[v] =
                has_zeros ? -vec_load(p->zeros + at + v * LANES) : -scale[v] * (float)(1 << (bits - 1));
        }
        for (const float *end = x + p->block; x < end; next += NARROW_PANEL * sizeof(uint32_t)) {
            Words words[NV];
            UNROLL for (int v = 0; v < NV; v++) {
                __builtin_prefetch(next + FETCH_AHEAD + v * VEC_BYTES);
                words[v] = ((const Words *)next)[v];
            }
            for (size_t k = 0; k < per_word; k += (size_t)sets, x += sets) {
                UNROLL for (int term = 0; term < sets * NV; term++) {
                    int set = term / NV, v = term % NV;
                    Vec level = __builtin_convertvector((IntVec)(words[v] & ((1u << bits) - 1)), Vec);
                    Vec weight = has_zeros ? (level + offset[v]) * scale[v] : level * scale[v] + offset[v];
                    words[v] >>= bits;
                    UNROLL for (int i = 0; i < rows; i++) sums[i + set][v] +=
                        x[(size_t)i * depth + (size_t)set] * weight;
                }
            }
        }
    }
    UNROLL for (int i = NV; i < sets * NV; i++) sums[0][i % NV] += sums[i / NV][i % NV];
    UNROLL for (int i = 0; i < rows; i++) {
        UNROLL for (int v = 0; v < NV; v++) {
            size_t at = column + (size_t)v * LANES;
            if (at < p->columns)
                vec_store_part(p->y + (row + (size_t)i) * p->y_stride + at, sums[i][v],
                               MIN(p->columns - at, LANES));
        }
    }
}

INLINE void multiply_panel(const NarrowPanel *p, bool has_zeros) {
    for (size_t column = 0; column < p->columns; column += STRIP) {
        size_t row = 0;
        for (; row + MOST_ROWS <= p->rows; row += MOST_ROWS)
            multiply_strip(p, row, column, MOST_ROWS, p->bits, has_zeros);
        for (; row + 3 <= p->rows; row += 3)
            multiply_strip(p, row, column, 3, p->bits, has_zeros);
        for (; row < p->rows; row++)
            p->bits == 4 ? multiply_strip(p, row, column, 1, 4, has_zeros)
                         : multiply_strip(p, row, column, 1, p->bits, has_zeros);
    }
}

static void multiply(const NarrowPanel *p) {
    if (p->zeros)
        multiply_panel(p, true);
    else
        multiply_panel(p, false);
}

const NarrowKernels KERNELS(narrow_kernels) = {multiply};
