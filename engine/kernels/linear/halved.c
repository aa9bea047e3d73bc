/* Float32 products with a factor whose numbers have no bits in their lower halves. A panel keeps only the
 * upper ones, row by row at its full width, and is widened again as it is used. Nothing is rounded. */
#include "kernels/linear/multiplier.h"
#include "kernels/linear/tile_output.h"
#include "kernels/math/vec_types.h"

enum {
    VECTORS = 4,
    PANEL_COLUMNS = VECTORS * LANES,
    PACKED_DEPTH = 64,
    WIDENED_DEPTH = 192, /* 48 KiB of the stack at most */
    STREAMING_ROWS = 2,
    FETCH_AHEAD = 1024, /* halves */
};

static size_t rows_bytes(size_t rows, size_t depth) {
    return KERNELS(plain_multiplier).rows_bytes(rows, depth);
}

static void pack_rows(void *to, Matrix a, size_t rows, size_t depth) {
    KERNELS(plain_multiplier).pack_rows(to, a, rows, depth);
}

static size_t panels_bytes(size_t depth, size_t columns) {
    return depth * ROUND_UP(columns, PANEL_COLUMNS) * sizeof(uint16_t);
}

static void pack_panel(void *to, Matrix b, size_t depth, size_t columns) {
    float wide[PACKED_DEPTH * PANEL_COLUMNS] = {0};
    for (size_t first = 0; first < depth; first += PACKED_DEPTH) {
        size_t count = MIN(depth - first, PACKED_DEPTH);
        KERNELS(gemm_kernels).copy(wide, PANEL_COLUMNS, matrix_from(b, first, 0), count, columns);
        for (size_t i = 0; i < count * PANEL_COLUMNS; i += LANES)
            words_store(2, (uint16_t *)to + first * PANEL_COLUMNS + i, (WordVec)vec_load(wide + i) >> 16);
    }
}

static void stream_row(const PanelProduct *p, Matrix a, GemmOutput out) {
    const uint16_t *b = p->panel;
    Vec sums[VECTORS] = {0};
    for (size_t k = 0; k < p->depth; k++, b += PANEL_COLUMNS) {
        UNROLL for (int v = 0; v < VECTORS; v++) {
            if (v * LANES * sizeof *b % CACHE_LINE == 0)
                __builtin_prefetch(b + FETCH_AHEAD + v * LANES);
            sums[v] += a.data[k * a.column_stride] * typed_load(WEFT_BFLOAT16, b + v * LANES);
        }
    }
    output_sums(&out, sums, 1, VECTORS, p->columns);
}

static void multiply_widened(const PanelProduct *p, Matrix a) {
    _Alignas(CACHE_LINE) float wide[WIDENED_DEPTH * PANEL_COLUMNS];
    for (size_t first = 0; first < p->depth; first += WIDENED_DEPTH) {
        size_t count = MIN(p->depth - first, WIDENED_DEPTH);
        const uint16_t *b = (const uint16_t *)p->panel + first * PANEL_COLUMNS;
        for (size_t i = 0; i < count * PANEL_COLUMNS; i += LANES)
            vec_store(wide + i, typed_load(WEFT_BFLOAT16, b + i));
        GemmOutput out = p->out;
        if (first)
            out = (GemmOutput){out.c, out.c_stride, .accumulate = true, .scale = out.scale};
        out.activation = first + count == p->depth ? p->out.activation : (Activation){0};
        KERNELS(gemm_kernels)
            .multiply(&(GemmBlock){p->rows, p->columns, count, matrix_from(a, 0, first), .b = wide,
                                   .b_stride = PANEL_COLUMNS, .out = out, .ahead = b + count * PANEL_COLUMNS,
                                   .ahead_bytes = panels_bytes(WIDENED_DEPTH, PANEL_COLUMNS)});
    }
}

static void multiply(const PanelProduct *p) {
    Matrix a = p->packed_rows ? (Matrix){p->packed_rows, p->depth, 1} : p->a;
    if (p->rows > STREAMING_ROWS)
        multiply_widened(p, a);
    for (size_t row = 0; p->rows <= STREAMING_ROWS && row < p->rows; row++)
        stream_row(p, matrix_from(a, row, 0), gemm_output_from(p->out, row, 0));
}

const Multiplier KERNELS(halved_multiplier) = {
    .strip_rows = 6,
    .panel_columns = PANEL_COLUMNS,
    .reads_rows_in_place = true,
    .rows_bytes = rows_bytes,
    .panels_bytes = panels_bytes,
    .pack_rows = pack_rows,
    .pack_panel = pack_panel,
    .multiply = multiply,
};
