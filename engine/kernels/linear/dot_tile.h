/* The register tile for narrow numbers, of which a 32-bit word holds two or four along the depth.
 * Only for files in `simd_sources`, which first define dot_words(). */
#pragma once

#include "kernels/linear/tile_output.h"
#include "kernels/prefetch.h"

enum {
    TILE_ROWS = VEC_REGISTERS == 32 ? 6 : 4,
    TILE_VECTORS = VEC_REGISTERS / 8,
    PANEL_COLUMNS = TILE_VECTORS * LANES
};

typedef uint32_t Words __attribute__((vector_size(VEC_BYTES), aligned(4), may_alias));

/* Adds to each lane the dot product of its words in `a` and `b`: by the CPU's own instruction, or by others
 * with the same result. */
INLINE Vec dot_words(Vec sum, Words a, Words b, bool is_native);

/* Rows of `words` words times a panel that has PANEL_COLUMNS words for each of them. */
INLINE void dot_tile(Vec *sums, int rows, const uint32_t *a, size_t a_stride, const Words *b, size_t words,
                     Prefetch *ahead, bool is_native) {
    Prefetch prefetch = *ahead;
    UNROLL for (int i = 0; i < rows * TILE_VECTORS; i++) sums[i] = (Vec){0};
    for (const uint32_t *end = a + words; a < end; a++, b += TILE_VECTORS) {
        prefetch_turn(&prefetch);
        UNROLL for (int i = 0; i < rows * TILE_VECTORS; i++) {
            sums[i] = dot_words(sums[i], a[i / TILE_VECTORS * a_stride] + (Words){0}, b[i % TILE_VECTORS],
                                is_native);
        }
    }
    *ahead = prefetch;
}

/* Tiles exist for 1, 2, 4 and TILE_ROWS rows. */
INLINE size_t dot_tile_rows(size_t left) {
    return left >= TILE_ROWS && left != 8 ? TILE_ROWS : left >= 4 ? 4 : MIN(left, 2);
}

/* Calls tile(p, row, rows, ...) for all of `p->rows`, each time with a constant `rows`. */
#define EACH_DOT_TILE(tile, p, ...)                                                                          \
    for (size_t row = 0, rows; row < (p)->rows; row += rows) {                                               \
        rows = dot_tile_rows((p)->rows - row);                                                               \
        if (rows == TILE_ROWS)                                                                               \
            tile(p, row, TILE_ROWS, __VA_ARGS__);                                                            \
        else if (rows == 4)                                                                                  \
            tile(p, row, 4, __VA_ARGS__);                                                                    \
        else if (rows == 2)                                                                                  \
            tile(p, row, 2, __VA_ARGS__);                                                                    \
        else                                                                                                 \
            tile(p, row, 1, __VA_ARGS__);                                                                    \
    }
