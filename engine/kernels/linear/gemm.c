#include "kernels/linear/cut_rows.h"
#include "kernels/linear/multiplier.h"
#include "kernels/linear/tile_output.h"
#include "kernels/linear/vec_transpose.h"
#include "kernels/prefetch.h"

/* 24 sums for 32 registers, 12 for 16. */
enum { TILE_ROWS = 6, TILE_VECTORS = VEC_REGISTERS / 8, PANEL_COLUMNS = TILE_VECTORS * LANES };

enum { LONG_DEPTH = 128 };

/* One panel of a block, as its tiles go down the rows. */
typedef struct {
    const GemmBlock *block;
    size_t row, columns;
    const float *b;
    size_t b_stride;
    GemmOutput out;
    Prefetch prefetch;
} Sweep;

INLINE void add_terms(Vec *sums, int rows, int vectors, const float *const a[], size_t at, const float *b) {
    UNROLL for (int i = 0; i < rows * vectors; i++) {
        sums[i] += a[i / vectors][at] * vec_load(b + i % vectors * LANES);
    }
}

INLINE void multiply_tile(Sweep *sweep, int rows, int vectors) {
    const GemmBlock *block = sweep->block;
    size_t taps = block->a_runs ? block->taps : 1, a_step = block->a_runs ? 1 : block->a.column_stride;
    size_t run = taps > 1 ? block->depth / taps : block->depth, b_stride = sweep->b_stride;
    const float *b = sweep->b;
    Prefetch prefetch = sweep->prefetch;
    Vec sums[TILE_ROWS * TILE_VECTORS];
    int count = rows * vectors, spares = count < 4 ? count : 0;
    bool alternates = spares && block->rows < LEAST_CUT_ROWS;
    UNROLL for (int i = 0; i < count + spares; i++) sums[i] = (Vec){0};

    /* The result's place is on its way while a long sum is made. */
    if (block->depth >= LONG_DEPTH) {
        UNROLL for (int i = 0; i < count; i++) {
            __builtin_prefetch(sweep->out.c + i / vectors * sweep->out.c_stride + i % vectors * LANES, 0, 2);
        }
    }
    for (size_t tap = 0; tap < taps; tap++) {
        const float *a[TILE_ROWS];
        UNROLL for (int r = 0; r < rows; r++) {
            a[r] = block->a_runs ? block->a_runs[tap * block->rows + sweep->row + r]
                                 : block->a.data + (sweep->row + r) * block->a.row_stride;
        }
        size_t left = run, at = 0;
        /* So few sums would wait for their own last terms, so every other term goes to a second set.
         * They read B as fast as it comes, and leave no time to fetch ahead. */
        for (; alternates && left >= 2; left -= 2, at += 2 * a_step, b += 2 * b_stride) {
            add_terms(sums, rows, vectors, a, at, b);
            add_terms(sums + count, rows, vectors, a, at + a_step, b + b_stride);
        }
        /* A counter would find no free register. */
        for (const float *end = b + left * b_stride; b != end; at += a_step, b += b_stride) {
            prefetch_turn(&prefetch);
            add_terms(sums, rows, vectors, a, at, b);
        }
    }
    if (alternates) {
        UNROLL for (int i = 0; i < spares; i++) sums[i] += sums[count + i];
    }
    sweep->prefetch = prefetch;
    output_sums(&sweep->out, sums, rows, vectors, sweep->columns);
}

INLINE void multiply_rows(Sweep *sweep, size_t rows, int vectors) {
    switch (rows) {
    case 1:
        multiply_tile(sweep, 1, vectors);
        break;
    case 2:
        multiply_tile(sweep, 2, vectors);
        break;
    case 3:
        multiply_tile(sweep, 3, vectors);
        break;
    case 4:
        multiply_tile(sweep, 4, vectors);
        break;
    case 5:
        multiply_tile(sweep, 5, vectors);
        break;
    default:
        multiply_tile(sweep, TILE_ROWS, vectors);
    }
}

static void multiply_any_tile(Sweep *sweep, size_t rows) {
    if (sweep->columns <= LANES)
        multiply_rows(sweep, rows, 1);
    else if (sweep->columns > PANEL_COLUMNS - LANES)
        multiply_rows(sweep, rows, TILE_VECTORS);
    else if (TILE_VECTORS > 2 && sweep->columns <= 2 * LANES)
        multiply_rows(sweep, rows, 2);
    else if (TILE_VECTORS > 2)
        multiply_rows(sweep, rows, TILE_VECTORS - 1);
}

static Prefetch prefetch_after(const GemmBlock *block, size_t end) {
    size_t turns = CEIL_DIV(block->rows, TILE_ROWS) * block->depth;
    if (end < block->columns && !block->b_stride)
        return prefetch_over(block->b + end * block->depth, PANEL_COLUMNS * block->depth * sizeof(float),
                             turns);
    return prefetch_runs(block->ahead, end == block->columns ? block->ahead_bytes : 0, block->ahead_runs,
                         block->ahead_stride, turns);
}

static void multiply(const GemmBlock *block) {
    for (size_t first = 0; first < block->columns; first += PANEL_COLUMNS) {
        size_t columns = MIN(block->columns - first, PANEL_COLUMNS);
        Sweep sweep = {
            .block = block,
            .columns = columns,
            .b = block->b + (block->b_stride ? first : first * block->depth),
            .b_stride = block->b_stride ? block->b_stride : ROUND_UP(columns, LANES),
            .out = gemm_output_from(block->out, 0, first),
            .prefetch = prefetch_after(block, first + columns),
        };
        for (size_t left = block->rows, rows; left > 0; left -= rows, sweep.row += rows) {
            /* The last two tiles share their rows, since a very short one cannot keep the CPU busy. */
            rows = left <= TILE_ROWS ? left : MIN(CEIL_DIV(left, 2), TILE_ROWS);
            multiply_any_tile(&sweep, rows);
            sweep.out = gemm_output_from(sweep.out, rows, 0);
        }
    }
}

/* ---- Packing ---- */

/* Rows of `to` get `width` floats: `columns`, or that rounded up to a vector with zeros. */

static void copy_rows(float *to, size_t to_stride, Matrix from, size_t rows, size_t columns, size_t width) {
    for (size_t r = 0; r < rows; r++, to += to_stride, from.data += from.row_stride)
        for (size_t n = 0; n < columns; n += LANES)
            vec_store_upto(to + n, vec_load_upto(from.data + n, columns - n), width - n);
}

INLINE void copy_square(float *to, size_t to_stride, Matrix from, size_t rows, size_t columns, size_t width) {
    Vec square[LANES];
    UNROLL for (size_t n = 0; n < LANES; n++, from.data += from.column_stride) {
        square[n] = n < columns ? vec_load_upto(from.data, rows) : (Vec){0};
    }
    vec_transpose(square);
    UNROLL for (size_t r = 0; r < LANES; r++, to += to_stride) {
        if (r < rows)
            vec_store_upto(to, square[r], width);
    }
}

static void copy_columns(float *to, size_t to_stride, Matrix from, size_t rows, size_t columns,
                         size_t width) {
    for (size_t n = 0; n < columns; n += LANES)
        for (size_t r = 0; r < rows; r += LANES) {
            float *corner = to + r * to_stride + n;
            if (r + LANES <= rows && n + LANES <= columns)
                copy_square(corner, to_stride, matrix_from(from, r, n), LANES, LANES, LANES);
            else
                copy_square(corner, to_stride, matrix_from(from, r, n), rows - r, columns - n, width - n);
        }
}

static void copy_padded(float *to, size_t to_stride, Matrix from, size_t rows, size_t columns, size_t width) {
    if (from.column_stride == 1)
        copy_rows(to, to_stride, from, rows, columns, width);
    else if (from.row_stride == 1)
        copy_columns(to, to_stride, from, rows, columns, width);
    else
        for (size_t r = 0; r < rows; r++)
            for (size_t n = 0; n < width; n++)
                to[r * to_stride + n] = n < columns ? *matrix_from(from, r, n).data : 0;
}

static void copy(float *to, size_t to_stride, Matrix from, size_t rows, size_t columns) {
    copy_padded(to, to_stride, from, rows, columns, columns);
}

static void pack(float *to, Matrix b, size_t depth, size_t columns) {
    for (size_t first = 0; first < columns; first += PANEL_COLUMNS) {
        size_t count = MIN(columns - first, PANEL_COLUMNS), width = ROUND_UP(count, LANES);
        copy_padded(to + first * depth, width, matrix_from(b, 0, first), depth, count, width);
    }
}

const GemmKernels KERNELS(gemm_kernels) = {LANES, TILE_ROWS, PANEL_COLUMNS, multiply, pack, copy};

/* ---- The same as a Multiplier. Its packed rows are simply row-major. ---- */

static size_t rows_bytes(size_t rows, size_t depth) {
    return rows * depth * sizeof(float);
}

static size_t panels_bytes(size_t depth, size_t columns) {
    return depth * ROUND_UP(columns, LANES) * sizeof(float);
}

static void pack_rows(void *to, Matrix a, size_t rows, size_t depth) {
    copy(to, depth, a, rows, depth);
}

static void pack_panel(void *to, Matrix b, size_t depth, size_t columns) {
    pack(to, b, depth, columns);
}

static void multiply_panel(const PanelProduct *p) {
    multiply(&(GemmBlock){p->rows, p->columns, p->depth,
                          p->packed_rows ? (Matrix){p->packed_rows, p->depth, 1} : p->a, .b = p->panel,
                          .out = p->out, .ahead = p->ahead, .ahead_bytes = p->ahead_bytes,
                          .ahead_runs = p->ahead_runs, .ahead_stride = p->ahead_stride});
}

const Multiplier KERNELS(plain_multiplier) = {
    .strip_rows = TILE_ROWS,
    .panel_columns = PANEL_COLUMNS,
    .reads_rows_in_place = true,
    .rows_bytes = rows_bytes,
    .panels_bytes = panels_bytes,
    .pack_rows = pack_rows,
    .pack_panel = pack_panel,
    .multiply = multiply_panel,
};
