/* Products of factors rounded to bfloat16, with float32 sums. A word holds two steps of the depth. */
#include "kernels/linear/dot_tile.h"
#include "kernels/linear/multiplier.h"
#include "kernels/math/vec_types.h"
#ifdef __AVX512F__
#include "kernels/linear/amx.h"
#endif

enum { CHUNK = 2 * LANES }; /* of the depth, converted at a time */

INLINE Vec dot_words(Vec sum, Words a, Words b, bool is_native) {
#ifdef __AVX512F__
    if (is_native) {
        __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
        return sum;
    }
#endif
    sum += (Vec)(a & 0xffff0000) * (Vec)(b & 0xffff0000);
    return sum + (Vec)(a << 16) * (Vec)(b << 16);
}

/* To nearest, ties to even, in the high half of each word. */
INLINE Words rounded(Vec x) {
    Words bits = (Words)x, nearest = bits + 0x7fff + (bits >> 16 & 1);
    return (Words)vec_select(vec_abs(x) <= INFINITY, (Vec)nearest, vec_splat(NAN)) & 0xffff0000;
}

static size_t rows_bytes(size_t rows, size_t depth) {
    return rows * ROUND_UP(depth, CHUNK) * sizeof(uint16_t);
}

static size_t panels_bytes(size_t depth, size_t columns) {
    return ROUND_UP(depth, CHUNK) * ROUND_UP(columns, PANEL_COLUMNS) * sizeof(uint16_t);
}

typedef uint16_t Halves __attribute__((vector_size(VEC_BYTES / 2), aligned(2), may_alias));

INLINE void store_chunk(uint16_t *to, Vec first, Vec second, bool is_native) {
#ifdef __AVX512F__
    if (is_native) {
        __asm__("vcvtne2ps2bf16 %1, %2, %0" : "=v"(*(Words *)to) : "v"(first), "v"(second));
        return;
    }
#endif
    *(Halves *)to = __builtin_convertvector(rounded(first) >> 16, Halves);
    *(Halves *)(to + LANES) = __builtin_convertvector(rounded(second) >> 16, Halves);
}

static bool has_native_bfloat(void) {
#ifdef __AVX512F__
    return __builtin_cpu_supports("avx512bf16");
#else
    return false;
#endif
}

static void pack_rows(void *to, Matrix a, size_t rows, size_t depth) {
    size_t stride = ROUND_UP(depth, CHUNK), most = a.column_stride == 1 ? 1 : LANES;
    bool is_native = has_native_bfloat();
    float copied[LANES * CHUNK];
    for (size_t first = 0; first < rows; first += most)
        for (size_t k = 0; k < depth; k += CHUNK) {
            size_t height = MIN(rows - first, most), count = MIN(depth - k, CHUNK);
            Matrix part = matrix_from(a, first, k);
            if (a.column_stride != 1) {
                KERNELS(gemm_kernels).copy(copied, CHUNK, part, height, count);
                part = (Matrix){copied, CHUNK, 1};
            }
            for (size_t r = 0; r < height; r++, part.data += part.row_stride)
                store_chunk((uint16_t *)to + (first + r) * stride + k, vec_load_upto(part.data, count),
                            vec_load_upto(part.data + LANES, count - MIN(count, LANES)), is_native);
        }
}

static void pack_panel(void *to, Matrix b, size_t depth, size_t columns) {
    Words *words = to;
    float copied[CHUNK * PANEL_COLUMNS];
    for (size_t k = 0; k < depth; k += CHUNK) {
        Matrix part = matrix_from(b, k, 0);
        bool is_whole = k + CHUNK <= depth && columns == PANEL_COLUMNS;
        if (!is_whole)
            memset(copied, 0, sizeof copied);
        if (!is_whole || b.column_stride != 1) {
            KERNELS(gemm_kernels).copy(copied, PANEL_COLUMNS, part, MIN(depth - k, CHUNK), columns);
            part = (Matrix){copied, PANEL_COLUMNS, 1};
        }
        for (size_t r = 0; r < LANES; r++, part.data += 2 * part.row_stride)
            for (size_t n = 0; n < PANEL_COLUMNS; n += LANES)
                *words++ = rounded(vec_load(part.data + n)) >> 16 |
                           rounded(vec_load(part.data + part.row_stride + n));
    }
}

static size_t words_between_rows(const PanelProduct *p) {
    return (p->packed_stride ? p->packed_stride : ROUND_UP(p->depth, CHUNK)) / 2;
}

/* One vector of a row, with all its terms. */
INLINE Vec finished(const GemmOutput *out, const uint16_t *residual, Vec sum, size_t n) {
    if (out->accumulate)
        sum += vec_load(out->c + n);
    if (out->bias)
        sum += vec_load(out->bias + n);
    if (out->residual)
        sum += vec_load(out->residual + n);
    if (residual)
        sum += typed_load(WEFT_BFLOAT16, residual + n);
    Activation activation = out->activation;
    return activation.kind == ACTIVATION_CLIP ? vec_clamp(sum, activation.alpha, activation.beta) : sum;
}

/* The usual end of a layer, with its choices made once for the whole tile. */
INLINE void output_clamped(const PanelProduct *p, size_t row, size_t rows, const Vec *sums,
                           bool has_residual) {
    Vec bias[TILE_VECTORS];
    UNROLL for (int v = 0; v < TILE_VECTORS; v++) bias[v] = vec_load(p->out.bias + v * LANES);
    Activation clip = p->out.activation;
    bool is_native = has_native_bfloat();
    for (size_t at = row * p->narrow.stride; rows--; at += p->narrow.stride, sums += TILE_VECTORS) {
        Vec y[TILE_VECTORS];
        UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
            y[v] = sums[v] + bias[v];
            if (has_residual)
                y[v] += typed_load(WEFT_BFLOAT16, p->narrow.residual + at + v * LANES);
            if (clip.kind)
                y[v] = vec_clamp(y[v], clip.alpha, clip.beta);
        }
        UNROLL for (int v = 0; v < TILE_VECTORS; v += 2)
            store_chunk(p->narrow.y + at + v * LANES, y[v], y[v + 1], is_native);
    }
}

/* Out of line, or it would take registers from the sums while they are made. Each row of `sums` is a panel.
 */
static __attribute__((noinline)) void output_narrow(const PanelProduct *shared, size_t row, size_t rows,
                                                    Vec *sums) {
    const PanelProduct own = *shared, *p = &own; /* so that the compiler knows that no store changes it */
    bool is_native = has_native_bfloat(), is_clamp = activation_is_clamp(p->out.activation);
    if (is_clamp && p->narrow.y && p->out.bias && !p->out.accumulate && !p->out.residual &&
        p->columns == PANEL_COLUMNS) {
        p->narrow.residual ? output_clamped(p, row, rows, sums, true)
                           : output_clamped(p, row, rows, sums, false);
        return;
    }
    for (size_t end = row + rows; row < end; row++, sums += TILE_VECTORS) {
        GemmOutput out = gemm_output_from(p->out, row, 0);
        const uint16_t *residual = p->narrow.residual ? p->narrow.residual + row * p->narrow.stride : NULL;
        uint16_t *y = p->narrow.y ? p->narrow.y + row * p->narrow.stride : NULL;
        float *wide = y ? (float *)sums : out.c;
        for (size_t n = 0; n < p->columns; n += CHUNK) {
            Vec first = finished(&out, residual, sums[n / LANES], n),
                second = finished(&out, residual, sums[n / LANES + 1], n + LANES);
            if (y && is_clamp) {
                store_chunk(y + n, first, second, is_native);
            } else {
                vec_store(wide + n, first);
                vec_store(wide + n + LANES, second);
            }
        }
        if (!is_clamp)
            activate_rows(out.activation, wide, 1, p->columns, 0);
        for (size_t n = 0; y && !is_clamp && n < p->columns; n += CHUNK)
            store_chunk(y + n, vec_load(wide + n), vec_load(wide + n + LANES), is_native);
    }
}

INLINE void output_tile(const PanelProduct *p, size_t row, Vec *sums, int rows) {
    if (p->narrow.y || p->narrow.residual) {
        Vec spilled[TILE_ROWS * TILE_VECTORS];
        UNROLL for (int i = 0; i < rows * TILE_VECTORS; i++) spilled[i] = sums[i];
        output_narrow(p, row, rows, spilled);
        return;
    }
    GemmOutput out = gemm_output_from(p->out, row, 0);
    output_sums(&out, sums, rows, TILE_VECTORS, p->columns);
}

INLINE void multiply_tile(const PanelProduct *p, size_t row, int rows, Prefetch *prefetch, bool is_native) {
    size_t words = CEIL_DIV(p->depth, 2), stride = words_between_rows(p);
    Vec sums[TILE_ROWS * TILE_VECTORS];
    dot_tile(sums, rows, (const uint32_t *)p->packed_rows + row * stride, stride, p->panel, words, prefetch,
             is_native);
    output_tile(p, row, sums, rows);
}

INLINE void multiply(const PanelProduct *p, bool is_native) {
    size_t turns = CEIL_DIV(p->rows, TILE_ROWS) * CEIL_DIV(p->depth, 2);
    Prefetch prefetch = prefetch_runs(p->ahead, p->ahead_bytes, p->ahead_runs, p->ahead_stride, turns);
    EACH_DOT_TILE(multiply_tile, p, &prefetch, is_native);
}

#ifdef __AVX512F__
INLINE void output_rows(const PanelProduct *p, size_t row, int rows, const Vec *all, size_t first) {
    Vec sums[TILE_ROWS * TILE_VECTORS];
    UNROLL for (int i = 0; i < rows * TILE_VECTORS; i++) sums[i] = all[row * TILE_VECTORS + i];
    output_tile(p, first + row, sums, rows);
}

/* A chunk of the packed rows, and of a vector's width of the panel, is just what the matrix unit loads. */
static void multiply_by_matrix_unit(const PanelProduct *p) {
    enum { BLOCK_ROWS = 2 * AMX_ROWS, MOST_FETCHES = 32 };
    size_t chunks = CEIL_DIV(p->depth, CHUNK), halves = CEIL_DIV(p->columns, 2 * LANES);
    size_t stride = words_between_rows(p) / LANES;
    size_t steps = MAX(CEIL_DIV(p->rows, BLOCK_ROWS) * halves * chunks, 1);
    size_t fetches = MIN(CEIL_DIV(p->ahead_bytes * MAX(p->ahead_runs, 1), steps * CACHE_LINE), MOST_FETCHES);
    Prefetch prefetch =
        prefetch_runs(p->ahead, p->ahead_bytes, p->ahead_runs, p->ahead_stride, steps * fetches);
    _Alignas(CACHE_LINE) Vec sums[BLOCK_ROWS * TILE_VECTORS] = {0};
    PanelProduct block = *p;
    for (size_t first = 0; first < p->rows; first += BLOCK_ROWS) {
        block.rows = MIN(p->rows - first, BLOCK_ROWS);
        if (first == 0 || block.rows < BLOCK_ROWS)
            amx_configure(block.rows);
        for (size_t half = 0; half < halves; half++) {
            const Vec *a = (const Vec *)p->packed_rows + first * stride,
                      *b = (const Vec *)p->panel + 2 * half;
            amx_zero_sums();
            for (size_t chunk = 0; chunk < chunks; chunk++, b += AMX_ROWS * TILE_VECTORS) {
                amx_add_terms(block.rows, a + chunk, stride, b, TILE_VECTORS);
                for (size_t i = 0; i < fetches; i++)
                    prefetch_turn(&prefetch);
            }
            amx_store_sums(sums + 2 * half, TILE_VECTORS);
        }
        EACH_DOT_TILE(output_rows, &block, sums, first);
    }
    amx_release();
}
#endif

static void multiply_bfloat(const PanelProduct *p) {
#ifdef __AVX512F__
    if (isa_has_matrix_unit()) {
        multiply_by_matrix_unit(p);
        return;
    }
    if (has_native_bfloat()) {
        multiply(p, true);
        return;
    }
#endif
    multiply(p, false);
}

/* Intel's vector instruction is no faster than two of float32. */
static bool is_faster(void) {
#ifdef __AVX512F__
    return isa_has_matrix_unit() || (has_native_bfloat() && __builtin_cpu_is("amd"));
#else
    return false;
#endif
}

const Multiplier KERNELS(bfloat_multiplier) = {
    .strip_rows = TILE_ROWS,
    .panel_columns = PANEL_COLUMNS,
    .rows_bytes = rows_bytes,
    .panels_bytes = panels_bytes,
    .pack_rows = pack_rows,
    .pack_panel = pack_panel,
    .multiply = multiply_bfloat,
    .is_faster = is_faster,
};
