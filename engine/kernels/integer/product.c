#include "kernels/integer/product.h"
#include "kernels/integer/byte_dots.h"
#include "kernels/integer/rounding.h"

enum { TILE_ROWS = 6, TILE_VECTORS = VEC_REGISTERS / 8, PANEL_COLUMNS = TILE_VECTORS * LANES };

/* ---- Panels ---- */

/* A panel is a cache line whose first byte says whether all its weights are small; the sum of each column;
 * and for each word of the depth, that of each column. Columns are padded to whole vectors. */
enum { HEADER_BYTES = CACHE_LINE };

#ifdef DOT_AMX
#include "kernels/integer/tile_instructions.h"

/* The matrix unit takes the depth in equal chunks. */
static size_t chunks_of(size_t depth) {
    return CEIL_DIV(depth, REGISTER_ROW_BYTES);
}

static size_t padded_depth(size_t depth) {
    return ROUND_UP(depth, chunks_of(depth) * WORD_BYTES);
}
#else
static size_t padded_depth(size_t depth) {
    return ROUND_UP(depth, WORD_BYTES);
}
#endif

static size_t panel_bytes(size_t depth, size_t columns) {
    size_t bytes = (padded_depth(depth) + WORD_BYTES) * ROUND_UP(columns, LANES);
    return HEADER_BYTES + ROUND_UP(bytes, CACHE_LINE);
}

static void pack_panel(void *to, ByteMatrix b, size_t depth, size_t columns) {
    size_t vectors = CEIL_DIV(columns, LANES), padded = padded_depth(depth);
    char *words = (char *)to + HEADER_BYTES + vectors * VEC_BYTES;
    Sums sums[TILE_VECTORS] = {0};
    IntVec is_large = {0};
    for (size_t k = 0; k < padded; k += WORD_BYTES)
        for (size_t v = 0; v < vectors; v++, words += VEC_BYTES) {
            Sums word = {0};
            IntVec is_inside = vec_lane_numbers() < (int)(columns - v * LANES);
            UNROLL for (size_t i = 0; i < WORD_BYTES; i++) {
                if (k + i >= depth)
                    break;
                IntVec bytes = lanes_load_upto(b.data + (k + i) * b.stride + v * LANES, columns - v * LANES);
                IntVec weights = ((bytes ^ (b.is_signed ? SIGN_BIT : 0)) - SIGN_BIT) & is_inside;
                is_large |= (IntVec)((Sums)(weights + LARGEST_SMALL_WEIGHT) > 2 * LARGEST_SMALL_WEIGHT);
                sums[v] += (Sums)weights;
                word |= ((Sums)weights & UINT8_MAX) << 8 * i;
            }
            memcpy(words, &word, VEC_BYTES);
        }
    memset(to, 0, HEADER_BYTES);
    *(bool *)to = !vec_any(is_large);
    memcpy((char *)to + HEADER_BYTES, sums, vectors * VEC_BYTES);
}

/* ---- Register tiles ---- */

/* What the tiles of a product share. */
typedef struct {
    Finisher finisher;
    Sums start[ROW_VECTORS];
    const ByteProduct *product;
    const char *column_sums, *weights;
    size_t depth;
    uintptr_t ahead;
    size_t ahead_step; /* for each word */
} Sweep;

INLINE void add_products(Sweep *s, Sums *sums, size_t first, int rows, int vectors, Way way) {
    size_t stride = s->product->a_stride, step = s->ahead_step;
    const uint8_t *a = s->product->a + first * stride, *end = a + s->depth;
    const char *b = s->weights;
    uintptr_t ahead = s->ahead;
    UNROLL for (int i = 0; i < rows * vectors; i++) sums[i] = s->start[i % vectors];
    do {
        __builtin_prefetch((const void *)ahead, 0, 2);
        UNROLL for (int pass = 0; pass < passes_of(way); pass++) {
            Bytes weights[TILE_VECTORS];
            UNROLL for (int v = 0; v < vectors; v++) {
                weights[v] = weights_for(way, pass, bytes_load(b + v * VEC_BYTES));
            }
            UNROLL for (int r = 0; r < rows; r++) {
                Bytes levels = levels_for(way, pass, a + r * stride);
                UNROLL for (int v = 0; v < vectors; v++) {
                    sums[r * vectors + v] = add_byte_products(way, sums[r * vectors + v], levels, weights[v]);
                }
            }
            __asm__("" : "+r"(a), "+r"(b)); /* loading again is cheaper than keeping it for the next pass */
        }
        ahead += step;
        b += vectors * VEC_BYTES;
    } while ((a += WORD_BYTES) < end);
    s->ahead = ahead;
}

/* sum (a - za)(b - zb) = sum a b - za sum b - zb (sum a - depth za), where one za for all is in the start. */
static void finish_from_memory(const Sweep *s, Sums *sums, size_t first, size_t rows) {
    const ByteProduct *p = s->product;
    for (size_t at = 0, v = 0; (p->row_zeros || p->column_zeros) && at < p->columns; at += LANES, v++) {
        Sums column_sums = (Sums)bytes_load(s->column_sums + v * VEC_BYTES);
        Sums zeros = p->column_zeros ? sums_load_upto(p->column_zeros + at, p->columns - at) : (Sums){0};
        for (size_t r = 0; r < rows; r++) {
            uint32_t own_zero = p->row_zeros ? p->row_zeros[first + r] : 0;
            uint32_t row_sum = p->column_zeros ? p->row_sums[first + r] : 0;
            sums[r * ROW_VECTORS + v] -=
                own_zero * column_sums + (row_sum - (uint32_t)p->depth * (own_zero + p->a_zero)) * zeros;
        }
    }
    finish_rows(&s->finisher, sums, first, rows);
}

INLINE void tile_through_memory(Sweep *s, size_t first, int rows, int vectors, Way way) {
    Sums sums[TILE_ROWS * TILE_VECTORS], stored[TILE_ROWS * ROW_VECTORS];
    add_products(s, sums, first, rows, vectors, way);
    UNROLL for (int i = 0; i < rows * vectors; i++) stored[i / vectors * ROW_VECTORS + i % vectors] = sums[i];
    finish_from_memory(s, stored, first, rows);
}

/* Whole tiles that become whole vectors of bytes never leave the registers. Returns the rows that it did. */
INLINE size_t direct_tiles(Sweep *s, int vectors, Way way) {
    size_t first = 0, stride = s->finisher.out.stride;
    for (size_t rows = s->product->rows; first + TILE_ROWS <= rows; first += TILE_ROWS) {
        Sums sums[TILE_ROWS * TILE_VECTORS];
        add_products(s, sums, first, TILE_ROWS, vectors, way);
        UNROLL for (int r = 0; r < TILE_ROWS; r++) {
            finish_directly(&s->finisher, sums + r * vectors, vectors, (first + r) * stride, vectors * LANES,
                            false);
        }
    }
    return first;
}

INLINE void multiply_as(Sweep *s, int vectors, Way way) {
    const ByteProduct *p = s->product;
    bool is_simple = s->finisher.is_direct && !p->out.finish->rounds_again && !p->column_zeros &&
                     !p->row_zeros && p->columns == (size_t)vectors * LANES;
    size_t first = is_simple ? direct_tiles(s, vectors, way) : 0;
    for (; first + TILE_ROWS <= p->rows; first += TILE_ROWS)
        tile_through_memory(s, first, TILE_ROWS, vectors, way);
    for (; first + 4 <= p->rows; first += 4)
        tile_through_memory(s, first, 4, vectors, way);
    for (; first + 2 <= p->rows; first += 2)
        tile_through_memory(s, first, 2, vectors, way);
    if (first < p->rows)
        tile_through_memory(s, first, 1, vectors, way);
}

INLINE void multiply_by(Sweep *s, size_t vectors, Way way) {
    if (vectors == TILE_VECTORS)
        multiply_as(s, TILE_VECTORS, way);
    else if (vectors == 1 || TILE_VECTORS == 2)
        multiply_as(s, 1, way);
    else if (vectors == 2)
        multiply_as(s, 2, way);
    else
        multiply_as(s, TILE_VECTORS - 1, way);
}

#ifdef DOT_AMX
/* ---- AMX. Registers 0 to 3 hold two by two sums, 4 and 5 the upper and lower rows of A, and 6 and 7 the
 * left and right columns of B. ---- */

enum { BLOCK_ROWS = 2 * REGISTER_ROWS };

/* Its instructions take as long for a few rows or words as for 16. */
static bool matrix_unit_pays(const ByteProduct *p) {
    return p->rows >= TILE_ROWS && p->depth >= REGISTER_ROW_BYTES / 2;
}

static void configure_tiles(size_t rows, uint16_t chunk) {
    uint8_t upper = MIN(rows, REGISTER_ROWS), lower = MAX(rows - upper, 1), words = chunk / WORD_BYTES;
    TileConfig config = {
        .palette = 1,
        .row_bytes = {VEC_BYTES, VEC_BYTES, VEC_BYTES, VEC_BYTES, chunk, chunk, VEC_BYTES, VEC_BYTES},
        .rows = {upper, upper, lower, lower, upper, lower, words, words},
    };
    TILES_CONFIGURE(config);
}

/* Vectors `v` and `v + 1` of the rows from `first` on. */
INLINE void multiply_block(Sweep *s, Sums *sums, size_t first, size_t v, size_t vectors, bool has_lower) {
    const ByteProduct *p = s->product;
    size_t depth = padded_depth(p->depth), chunk = depth / chunks_of(p->depth);
    size_t b_stride = vectors * VEC_BYTES, c_stride = ROW_VECTORS * VEC_BYTES;
    const uint8_t *a = p->a + first * p->a_stride;
    const char *b = s->weights + v * VEC_BYTES;
    bool has_right = v + 1 < vectors;
    TILE_LOAD(0, s->start + v, 0);
    TILE_LOAD(1, s->start + v + has_right, 0);
    TILE_LOAD(2, s->start + v, 0);
    TILE_LOAD(3, s->start + v + has_right, 0);
    for (size_t k = 0; k < depth; k += chunk, b += chunk / WORD_BYTES * b_stride) {
        TILE_LOAD(4, a + k, p->a_stride);
        TILE_LOAD(6, b, b_stride);
        TILE_ADD_PRODUCTS(0, 4, 6);
        if (has_right) {
            TILE_LOAD(7, b + VEC_BYTES, b_stride);
            TILE_ADD_PRODUCTS(1, 4, 7);
        }
        if (has_lower) {
            TILE_LOAD(5, a + REGISTER_ROWS * p->a_stride + k, p->a_stride);
            TILE_ADD_PRODUCTS(2, 5, 6);
            if (has_right)
                TILE_ADD_PRODUCTS(3, 5, 7);
        }
        for (size_t i = 0; i < s->ahead_step; i++, s->ahead += CACHE_LINE)
            __builtin_prefetch((const void *)s->ahead, 0, 2);
    }
    TILE_STORE(0, sums + v, c_stride);
    TILE_STORE(1, sums + v + 1, c_stride);
    TILE_STORE(2, sums + REGISTER_ROWS * ROW_VECTORS + v, c_stride);
    TILE_STORE(3, sums + REGISTER_ROWS * ROW_VECTORS + v + 1, c_stride);
}

static void multiply_by_matrix_unit(Sweep *s, size_t vectors) {
    const ByteProduct *p = s->product;
    size_t chunk = padded_depth(p->depth) / chunks_of(p->depth), blocks = CEIL_DIV(p->rows, BLOCK_ROWS);
    _Alignas(CACHE_LINE) Sums sums[BLOCK_ROWS * ROW_VECTORS];
    s->ahead_step = p->ahead ? CEIL_DIV(2 * chunk / WORD_BYTES, blocks) : 0; /* here, lines for each chunk */
    for (size_t first = 0; first < p->rows; first += BLOCK_ROWS) {
        size_t rows = MIN(p->rows - first, BLOCK_ROWS);
        if (first == 0 || rows < BLOCK_ROWS)
            configure_tiles(rows, chunk);
        for (size_t v = 0; v < vectors; v += 2)
            multiply_block(s, sums, first, v, vectors, rows > REGISTER_ROWS);
        finish_from_memory(s, sums, first, rows);
    }
    TILES_RELEASE();
}
#endif

static void multiply(const ByteProduct *p) {
    size_t vectors = CEIL_DIV(p->columns, LANES), tiles = CEIL_DIV(p->rows, TILE_ROWS);
    Sweep s;
    s.product = p;
    s.column_sums = (const char *)p->panel + HEADER_BYTES;
    s.weights = s.column_sums + vectors * VEC_BYTES;
    s.depth = ROUND_UP(p->depth, WORD_BYTES);
    s.ahead = (uintptr_t)(p->ahead ? p->ahead : p->panel);
    s.ahead_step = p->ahead ? MIN(CEIL_DIV(vectors * VEC_BYTES, tiles), CACHE_LINE) : 0;
    prepare_finisher(&s.finisher, &p->out, p->columns);
    for (size_t v = 0; v < vectors; v++)
        s.start[v] = starting_sums(&p->out, p->columns, (int)v,
                                   (Sums)bytes_load(s.column_sums + v * VEC_BYTES), p->a_zero - LEVEL_SHIFT);
#ifdef DOT_AMX
    if (matrix_unit_pays(p)) {
        multiply_by_matrix_unit(&s, vectors);
        return;
    }
#endif
#ifdef HAS_SHORT_SUMS
    if (*(const bool *)p->panel) {
        multiply_by(&s, vectors, BY_SHORT_SUMS);
        return;
    }
#endif
    multiply_by(&s, vectors, USUAL_WAY);
}

const ByteKernels DOT_KERNELS(byte_kernels) = {
    .lanes = LANES,
#ifdef DOT_AMX
    .tile_rows = BLOCK_ROWS,
#else
    .tile_rows = TILE_ROWS,
#endif
    .panel_columns = PANEL_COLUMNS,
    .padded_depth = padded_depth,
    .panel_bytes = panel_bytes,
    .pack_panel = pack_panel,
    .multiply = multiply,
};
