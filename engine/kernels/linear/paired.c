/* Products with a third fewer multiplications, for CPUs whose adders work beside their multipliers.
 *
 * Winograd's identity of 1968 gets two terms of a dot product from one multiplication and two additions:
 *
 *     a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1
 *
 * The last two products belong to one row or to one column, so packing sums them once. Taking two of every
 * three terms like this, and the third as it is, keeps both kinds of unit busy.
 *
 * The additions lose the smaller operand's digits, so packing brings all to one size, by exact powers of two:
 * first each row of B, against the matching column of A (the balance), then each row of A and column of B.
 * The balance also has scattered signs, so that the unwanted products cancel rather than pile up. */
#include "kernels/linear/multiplier.h"
#include "kernels/linear/tile_output.h"
#include "kernels/prefetch.h"

#if VEC_BYTES == 64

enum { STRIP_ROWS = 12, VECTORS = 2, PANEL_COLUMNS = VECTORS * LANES, GROUP = 3 * LANES };

typedef struct {
    float excess[LANES], scale[LANES]; /* of each row: the sum of a0 a1, and what it was divided by */
    float groups[][STRIP_ROWS][GROUP];
} Strip;

typedef struct {
    float excess[PANEL_COLUMNS], scale[PANEL_COLUMNS];
    float rows[][PANEL_COLUMNS]; /* padded with zeros to a multiple of 3 */
} Panel;

static size_t rows_bytes(size_t rows, size_t depth) {
    return CEIL_DIV(rows, STRIP_ROWS) * (sizeof(Strip) + STRIP_ROWS * ROUND_UP(depth, GROUP) * sizeof(float));
}

static size_t panels_bytes(size_t depth, size_t columns) {
    return CEIL_DIV(columns, PANEL_COLUMNS) * (sizeof(Panel) + ROUND_UP(depth, 3) * VECTORS * sizeof(Vec));
}

/* ---- Powers of two ---- */

enum {
    MANTISSA_BITS = 23,
    EXPONENT_OF_ONE = 127,
    EXPONENT_MOST = 253, /* whose reciprocal is still normal */
};

INLINE IntVec exponent_of(Vec x) {
    return (IntVec)x >> MANTISSA_BITS & 0xff;
}

/* Of a power of two. That of zero is finite. */
INLINE Vec reciprocal(Vec power) {
    return (Vec)(((2 * EXPONENT_OF_ONE - exponent_of(power)) << MANTISSA_BITS) | ((IntVec)power & INT32_MIN));
}

/* Zero stays zero, and what is too large to invert becomes one. */
INLINE Vec power_of_two(IntVec exponent) {
    return vec_select(exponent > EXPONENT_MOST, vec_splat(1), (Vec)(exponent << MANTISSA_BITS));
}

/* Near the root mean square of `count` magnitudes, without squares that could overflow or vanish. */
INLINE Vec typical_size(Vec largest, Vec total, size_t count) {
    IntVec mean = exponent_of(total) - (63 - __builtin_clzll(count | 1));
    IntVec exponent = (exponent_of(largest) + mean) >> 1;
    Vec size = vec_select(exponent > 0, power_of_two(exponent), power_of_two(exponent_of(largest)));
    return vec_select(largest > 0, size, (Vec){0});
}

/* ---- Packing ---- */

static float largest_of_row(const float *row, size_t stride, size_t count) {
    Vec largest = {0};
    if (stride == 1)
        for (size_t n = 0; n < count; n += LANES)
            largest = vec_max(vec_abs(vec_load_upto(row + n, count - n)), largest);
    else
        for (size_t n = 0; n < count; n++)
            largest[0] = MAX(fabsf(row[n * stride]), largest[0]);
    return vec_largest(largest);
}

static void find_balance(float *balance, Matrix b, size_t depth, size_t columns) {
    if (b.row_stride == 1) {
        memset(balance, 0, depth * sizeof(float));
        for (size_t n = 0; n < columns; n++)
            for (size_t k = 0; k < depth; k += LANES) {
                Vec size = vec_abs(vec_load_upto(matrix_from(b, k, n).data, depth - k));
                vec_store_upto(balance + k, vec_max(size, vec_load_upto(balance + k, depth - k)), depth - k);
            }
    } else {
        for (size_t k = 0; k < depth; k++)
            balance[k] = largest_of_row(matrix_from(b, k, 0).data, b.column_stride, columns);
    }
    const Vec signs = {1, 1, -1, 1, -1, -1, -1, 1, 1, -1, 1, 1, 1, -1, -1, -1};
    for (size_t k = 0; k < depth; k += LANES) {
        Vec sizes = power_of_two(exponent_of(vec_load_upto(balance + k, depth - k)));
        vec_store_upto(balance + k, sizes * signs, depth - k);
    }
}

/* A row whose groups start `group_stride` floats apart. */
typedef struct {
    const float *data;
    size_t group_stride, depth;
    const float *balance;
} Row;

INLINE void load_group(Row row, size_t group, Vec x[3]) {
    UNROLL for (size_t v = 0; v < 3; v++) {
        size_t k = group * GROUP + v * LANES;
        x[v] = k >= row.depth
                   ? (Vec){0}
                   : vec_load_upto(row.data + group * row.group_stride + v * LANES, row.depth - k) *
                         vec_load_upto(row.balance + k, row.depth - k);
    }
}

/* a0 a1 for each of the 16 triples in a group. */
INLINE Vec excess_of_group(const Vec x[3]) {
    Vec a0 = __builtin_shufflevector(x[0], x[1], 0, 3, 6, 9, 12, 15, 18, 21, 24, 27, 30, 0, 0, 0, 0, 0);
    Vec a1 = __builtin_shufflevector(x[0], x[1], 1, 4, 7, 10, 13, 16, 19, 22, 25, 28, 31, 0, 0, 0, 0, 0);
    return __builtin_shufflevector(a0, x[2], 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 17, 20, 23, 26, 29) *
           __builtin_shufflevector(a1, x[2], 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 18, 21, 24, 27, 30);
}

INLINE Vec size_of_row(Row row) {
    Vec largest = {0}, total = {0}, x[3];
    for (size_t group = 0; group * GROUP < row.depth; group++) {
        load_group(row, group, x);
        UNROLL for (int v = 0; v < 3; v++) x[v] = vec_abs(x[v]);
        largest = vec_max(vec_max(vec_max(x[0], x[1]), x[2]), largest);
        total += x[0] + x[1] + x[2];
    }
    return typical_size(vec_splat(vec_largest(largest)), vec_splat(vec_sum(total)), row.depth);
}

/* `row` is the first, and the others follow `stride` floats apart. */
static void pack_strip(Strip *strip, Row row, size_t stride, size_t rows) {
    const float *first = row.data;
    for (size_t r = 0; r < rows; r++) {
        row.data = first + r * stride;
        strip->scale[r] = size_of_row(row)[0];
    }
    for (size_t r = 0; r < rows; r++) {
        row.data = first + r * stride;
        Vec shrink = reciprocal(vec_splat(strip->scale[r])), excess = {0}, x[3];
        for (size_t group = 0; group * GROUP < row.depth; group++) {
            load_group(row, group, x);
            UNROLL for (int v = 0; v < 3; v++) vec_store(&strip->groups[group][r][v * LANES], x[v] *= shrink);
            excess += excess_of_group(x);
        }
        strip->excess[r] = vec_sum(excess);
    }
}

static Strip *strip_of(const void *packed, size_t row, size_t depth) {
    return (Strip *)((const char *)packed + rows_bytes(row - row % STRIP_ROWS, depth));
}

/* Puts the numbers in their places, going through memory in its own order. */
static void transpose_rows(void *to, Matrix a, size_t rows, size_t depth) {
    for (size_t k = 0; k < depth; k += LANES) {
        for (size_t ahead = k + LANES; ahead < MIN(k + 2 * LANES, depth); ahead++)
            for (size_t r = 0; r < rows; r += LANES)
                __builtin_prefetch(matrix_from(a, r, ahead).data, 0, 2);
        for (size_t r = 0; r < rows; r += STRIP_ROWS)
            KERNELS(gemm_kernels)
                .copy(&strip_of(to, r, depth)->groups[k / GROUP][0][k % GROUP], GROUP, matrix_from(a, r, k),
                      MIN(rows - r, STRIP_ROWS), MIN(depth - k, LANES));
    }
}

static void pack_rows(void *to, Matrix a, size_t rows, size_t depth, const float *balance) {
    if (a.column_stride != 1)
        transpose_rows(to, a, rows, depth);
    for (size_t r = 0; r < rows; r += STRIP_ROWS) {
        Strip *strip = strip_of(to, r, depth);
        size_t count = MIN(rows - r, STRIP_ROWS);
        if (a.column_stride == 1)
            pack_strip(strip, (Row){matrix_from(a, r, 0).data, GROUP, depth, balance}, a.row_stride, count);
        else
            pack_strip(strip, (Row){strip->groups[0][0], STRIP_ROWS * GROUP, depth, balance}, GROUP, count);
    }
}

/* Scales a panel that holds B's own numbers. */
static void normalize_panel(Panel *panel, size_t depth, const float *balance) {
    float unbalance[MOST_DEPTH + LANES];
    for (size_t k = 0; k < depth; k += LANES)
        vec_store(unbalance + k, reciprocal(vec_load_upto(balance + k, depth - k)));
    unbalance[depth] = unbalance[depth + 1] = 0;

    Vec largest[VECTORS] = {0}, total[VECTORS] = {0}, excess[VECTORS] = {0}, shrink[VECTORS];
    for (size_t k = 0; k < depth; k++) {
        UNROLL for (int v = 0; v < VECTORS; v++) {
            Vec size = vec_abs(vec_load(&panel->rows[k][v * LANES]) * unbalance[k]);
            largest[v] = vec_max(size, largest[v]);
            total[v] += size;
        }
    }
    UNROLL for (int v = 0; v < VECTORS; v++) {
        Vec size = typical_size(largest[v], total[v], depth);
        vec_store(panel->scale + v * LANES, size);
        shrink[v] = reciprocal(size);
    }
    for (size_t k = 0; k < depth; k += 3) {
        UNROLL for (int v = 0; v < VECTORS; v++) {
            Vec b[3];
            UNROLL for (int i = 0; i < 3; i++) {
                float *at = &panel->rows[k + i][v * LANES];
                vec_store(at, b[i] = vec_load(at) * unbalance[k + i] * shrink[v]);
            }
            excess[v] += b[0] * b[1];
        }
    }
    UNROLL for (int v = 0; v < VECTORS; v++) vec_store(panel->excess + v * LANES, excess[v]);
}

static void pack_panel(void *to, Matrix b, size_t depth, size_t columns, const float *balance) {
    Panel *panel = to;
    size_t filled = columns == PANEL_COLUMNS ? depth : 0;
    memset(panel->rows + filled, 0, (ROUND_UP(depth, 3) - filled) * sizeof panel->rows[0]);
    KERNELS(gemm_kernels).copy(panel->rows[0], PANEL_COLUMNS, b, depth, columns);
    normalize_panel(panel, depth, balance);
}

/* ---- The tile ---- */

/* Compilers would broadcast `a` once for both vectors, which takes a turn from the adders. An operand that
 * is broadcast from memory does not. */
INLINE Vec plus_broadcast(Vec b, const float *a) {
#ifdef __AVX512F__
    Vec sum;
    __asm__("vaddps %2%{1to16%}, %1, %0" : "=v"(sum) : "v"(b), "m"(*a));
    return sum;
#else
    return b + *a;
#endif
}

INLINE Vec add_broadcast_product(Vec sum, Vec b, const float *a) {
#ifdef __AVX512F__
    __asm__ volatile("vfmadd231ps %2%{1to16%}, %1, %0" : "+v"(sum) : "v"(b), "m"(*a));
    return sum;
#else
    return sum + b * *a;
#endif
}

/* Written out so that it keeps its place among the others. */
INLINE Vec add_product(Vec sum, Vec left, Vec right) {
#ifdef __AVX512F__
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
    return sum;
#else
    return sum + left * right;
#endif
}

/* The third terms go half a tile ahead of the pairs, so that neither waits for the other's sum. */
INLINE void add_three_terms(Vec *sums, int rows, const float *a, const float *b_rows) {
    Vec b[3][VECTORS];
    UNROLL for (int i = 0; i < 3 * VECTORS; i++) b[i / VECTORS][i % VECTORS] = vec_load(b_rows + i * LANES);
    UNROLL for (int i = 0; i < rows * VECTORS; i++) {
        const float *pair = a + i / VECTORS * GROUP;
        sums[i] = add_product(sums[i], plus_broadcast(b[1][i % VECTORS], pair),
                              plus_broadcast(b[0][i % VECTORS], pair + 1));
        int j = (i + rows) % (rows * VECTORS);
        sums[j] = add_broadcast_product(sums[j], b[2][j % VECTORS], a + j / VECTORS * GROUP + 2);
    }
}

typedef struct {
    const PanelProduct *product;
    const Strip *strip;
    size_t row; /* in the strip */
    GemmOutput out;
    Prefetch prefetch;
} Sweep;

INLINE size_t multiply_tile(Sweep *sweep, int rows) {
    const Panel *panel = sweep->product->panel;
    const Strip *strip = sweep->strip;
    Prefetch prefetch = sweep->prefetch;
    Vec sums[STRIP_ROWS * VECTORS];
    UNROLL for (int i = 0; i < rows * VECTORS; i++) {
        sums[i] = -strip->excess[sweep->row + i / VECTORS] - vec_load(panel->excess + i % VECTORS * LANES);
    }
    const float *b = panel->rows[0], *end = b + sweep->product->depth * PANEL_COLUMNS;
    for (size_t group = 0; b < end; group++) {
        const float *a = strip->groups[group][sweep->row];
        for (const float *stop = b + MIN(end - b, GROUP * PANEL_COLUMNS); b < stop;
             b += 3 * PANEL_COLUMNS, a += 3) {
            prefetch_turn(&prefetch);
            prefetch_turn(&prefetch);
            add_three_terms(sums, rows, a, b);
        }
    }
    sweep->prefetch = prefetch;
    UNROLL for (int i = 0; i < rows * VECTORS; i++) {
        sums[i] =
            sums[i] * strip->scale[sweep->row + i / VECTORS] * vec_load(panel->scale + i % VECTORS * LANES);
    }
    output_sums(&sweep->out, sums, rows, VECTORS, sweep->product->columns);
    return rows;
}

/* Returns how many of the rows it took. */
static size_t multiply_some_rows(Sweep *sweep, size_t rows) {
    return rows >= STRIP_ROWS ? multiply_tile(sweep, STRIP_ROWS)
           : rows == 8        ? multiply_tile(sweep, 8)
           : rows >= 6        ? multiply_tile(sweep, 6)
           : rows >= 4        ? multiply_tile(sweep, 4)
           : rows == 3        ? multiply_tile(sweep, 3)
           : rows == 2        ? multiply_tile(sweep, 2)
                              : multiply_tile(sweep, 1);
}

static void multiply(const PanelProduct *p) {
    size_t turns = 2 * MAX(p->rows / STRIP_ROWS, 1) * CEIL_DIV(p->depth, 3);
    Sweep sweep = {p, .prefetch =
                          prefetch_runs(p->ahead, p->ahead_bytes, p->ahead_runs, p->ahead_stride, turns)};
    for (size_t row = 0; row < p->rows;) {
        sweep.row = row % STRIP_ROWS;
        sweep.strip = strip_of(p->packed_rows, row, p->depth);
        sweep.out = gemm_output_from(p->out, row, 0);
        row += multiply_some_rows(&sweep, p->rows - row);
    }
}

const Multiplier KERNELS(paired_multiplier) = {
    .strip_rows = STRIP_ROWS,
    .panel_columns = PANEL_COLUMNS,
    .rows_bytes = rows_bytes,
    .panels_bytes = panels_bytes,
    .find_balance = find_balance,
    .pack_rows = pack_rows,
    .pack_panel = pack_panel,
    .multiply = multiply,
};

#else
const Multiplier KERNELS(paired_multiplier) = {0};
#endif
