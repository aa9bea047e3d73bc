#include "kernels/integer/product.h"
#include "kernels/integer/byte_dots.h"
#include "kernels/integer/rounding.h"

#if defined(HAS_SHORT_SUMS) && VEC_REGISTERS == 16
enum { TILE_ROWS = 5 }; /* those take five registers besides the sums */
#else
enum { TILE_ROWS = 6 };
#endif
enum { TILE_VECTORS = VEC_REGISTERS / 8, PANEL_COLUMNS = TILE_VECTORS * LANES };

/* ---- Panels. One is the sum of each column; for each word of the depth, that of each column; and, where
 * there is a choice, a byte for each word with the fastest Way that is exact. Columns are padded to whole
 * vectors. ---- */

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
    size_t words = padded_depth(depth) / WORD_BYTES,
           bytes = (1 + words) * CEIL_DIV(columns, LANES) * VEC_BYTES;
#ifdef HAS_SHORT_SUMS
    bytes += words;
#endif
    return ROUND_UP(bytes, CACHE_LINE);
}

#ifdef HAS_SHORT_SUMS
static void choose_ways(uint8_t *ways, const char *weights, size_t words, size_t vectors) {
    for (size_t k = 0; k < words; k++) {
        bool fits_alone = true, fits_with_next = k + 1 < words;
        for (size_t v = 0; v < vectors; v++, weights += VEC_BYTES) {
            fits_alone &= short_sums_fit(bytes_load(weights), (Bytes){0});
            fits_with_next = fits_with_next &&
                             short_sums_fit(bytes_load(weights), bytes_load(weights + vectors * VEC_BYTES));
        }
        ways[k] = fits_with_next ? BY_SUMS_OF_FOUR : fits_alone ? BY_SHORT_SUMS : BY_WIDENING;
    }
}
#endif

static void pack_panel(void *to, ByteMatrix b, size_t depth, size_t columns) {
    size_t vectors = CEIL_DIV(columns, LANES), padded = padded_depth(depth);
    char *words = (char *)to + vectors * VEC_BYTES;
    Sums sums[TILE_VECTORS] = {0};
    for (size_t k = 0; k < padded; k += WORD_BYTES)
        for (size_t v = 0; v < vectors; v++, words += VEC_BYTES) {
            Sums word = {0};
            IntVec is_inside = vec_lane_numbers() < (int)(columns - v * LANES);
            UNROLL for (size_t i = 0; i < WORD_BYTES; i++) {
                if (k + i >= depth)
                    break;
                IntVec bytes = lanes_load_upto(b.data + (k + i) * b.stride + v * LANES, columns - v * LANES);
                IntVec weights = ((bytes ^ (b.is_signed ? SIGN_BIT : 0)) - SIGN_BIT) & is_inside;
                sums[v] += (Sums)weights;
                word |= ((Sums)weights & UINT8_MAX) << 8 * i;
            }
            memcpy(words, &word, VEC_BYTES);
        }
    memcpy(to, sums, vectors * VEC_BYTES);
#ifdef HAS_SHORT_SUMS
    choose_ways((uint8_t *)words, (const char *)to + vectors * VEC_BYTES, padded / WORD_BYTES, vectors);
#endif
}

/* ---- Register tiles ---- */

/* What the tiles of a product share. */
typedef struct {
    Finisher finisher;
    Sums start[ROW_VECTORS];
    const ByteProduct *product;
    const char *column_sums, *weights;
    size_t words;
    uintptr_t ahead;
    size_t ahead_step; /* for each word */
} Sweep;

/* Where a tile is along the depth. */
typedef struct {
    const uint8_t *a;
    const char *b;
    uintptr_t ahead;
    size_t a_stride, ahead_step;
} Cursor;

INLINE void advance(Cursor *at, int vectors) {
    __builtin_prefetch((const void *)at->ahead, 0, 2);
    at->ahead += at->ahead_step;
    at->a += WORD_BYTES;
    at->b += vectors * VEC_BYTES;
}

INLINE void add_word(Cursor *at, Sums *sums, int rows, int vectors, Way way) {
    UNROLL for (int pass = 0; pass < passes_of(way); pass++) {
        /* Loading again is cheaper than keeping operands from another pass, or for another way. */
        __asm__ volatile("" : "+r"(at->a), "+r"(at->b));
        Bytes weights[TILE_VECTORS];
        UNROLL for (int v = 0; v < vectors; v++) weights[v] =
            weights_for(way, pass, bytes_load(at->b + v * VEC_BYTES));
        UNROLL for (int r = 0; r < rows; r++) {
            Bytes levels = levels_for(way, pass, at->a + r * at->a_stride);
            UNROLL for (int v = 0; v < vectors; v++) {
                sums[r * vectors + v] = add_byte_products(way, sums[r * vectors + v], levels, weights[v]);
            }
        }
    }
    advance(at, vectors);
}

#ifdef HAS_SHORT_SUMS
INLINE void add_word_and_next(Cursor *at, Sums *sums, int rows, int vectors) {
    UNROLL for (int r = 0; r < rows; r++) {
        Bytes levels = levels_for(BY_SUMS_OF_FOUR, 0, at->a + r * at->a_stride);
        Bytes next = levels_for(BY_SUMS_OF_FOUR, 0, at->a + r * at->a_stride + WORD_BYTES);
        UNROLL for (int v = 0; v < vectors; v++) {
            sums[r * vectors + v] = add_two_words(sums[r * vectors + v], levels, next, at->b + v * VEC_BYTES,
                                                  at->b + (vectors + v) * VEC_BYTES);
        }
    }
    advance(at, vectors);
    advance(at, vectors);
}
#endif

INLINE void add_products(Sweep *s, Sums *sums, size_t first, int rows, int vectors) {
    size_t stride = s->product->a_stride;
    Cursor at = {s->product->a + first * stride, s->weights, s->ahead, stride, s->ahead_step};
    const char *end = s->weights + s->words * vectors * VEC_BYTES;
    UNROLL for (int i = 0; i < rows * vectors; i++) sums[i] = s->start[i % vectors];
#ifdef HAS_SHORT_SUMS
    const uint8_t *way = (const uint8_t *)end;
    do {
        if (__builtin_expect(*way == BY_SUMS_OF_FOUR, true)) {
            add_word_and_next(&at, sums, rows, vectors);
            way += 2;
        } else if (*way++ == BY_SHORT_SUMS) {
            add_word(&at, sums, rows, vectors, BY_SHORT_SUMS);
        } else {
            add_word(&at, sums, rows, vectors, BY_WIDENING);
        }
    } while (at.b < end);
#else
    do
        add_word(&at, sums, rows, vectors, USUAL_WAY);
    while (at.b < end);
#endif
    s->ahead = at.ahead;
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

INLINE void tile_through_memory(Sweep *s, size_t first, int rows, int vectors) {
    Sums sums[TILE_ROWS * TILE_VECTORS], stored[TILE_ROWS * ROW_VECTORS];
    add_products(s, sums, first, rows, vectors);
    UNROLL for (int i = 0; i < rows * vectors; i++) stored[i / vectors * ROW_VECTORS + i % vectors] = sums[i];
    finish_from_memory(s, stored, first, rows);
}

/* Whole tiles that become whole vectors of bytes never leave the registers. With any branch in their finish,
 * GCC would spill the sums. Returns the rows that it did. */
INLINE size_t direct_tiles(Sweep *s, int vectors) {
    size_t first = 0, stride = s->finisher.out.stride;
    for (size_t rows = s->product->rows; first + TILE_ROWS <= rows; first += TILE_ROWS) {
        Sums sums[TILE_ROWS * TILE_VECTORS];
        add_products(s, sums, first, TILE_ROWS, vectors);
        UNROLL for (int r = 0; r < TILE_ROWS; r++) {
            finish_directly(&s->finisher, sums + r * vectors, vectors, (first + r) * stride, vectors * LANES,
                            false);
        }
    }
    return first;
}

INLINE void multiply_as(Sweep *s, int vectors) {
    const ByteProduct *p = s->product;
    bool is_simple = s->finisher.is_direct && !p->out.finish->rounds_again && !p->column_zeros &&
                     !p->row_zeros && p->columns == (size_t)vectors * LANES;
    size_t first = is_simple ? direct_tiles(s, vectors) : 0;
    for (; first + TILE_ROWS <= p->rows; first += TILE_ROWS)
        tile_through_memory(s, first, TILE_ROWS, vectors);
    for (; first + 4 <= p->rows; first += 4)
        tile_through_memory(s, first, 4, vectors);
    for (; first + 2 <= p->rows; first += 2)
        tile_through_memory(s, first, 2, vectors);
    if (first < p->rows)
        tile_through_memory(s, first, 1, vectors);
}

static void multiply_in_registers(Sweep *s, size_t vectors) {
    if (vectors == TILE_VECTORS)
        multiply_as(s, TILE_VECTORS);
    else if (vectors == 1 || TILE_VECTORS == 2)
        multiply_as(s, 1);
    else if (vectors == 2)
        multiply_as(s, 2);
    else
        multiply_as(s, TILE_VECTORS - 1);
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
    s.column_sums = p->panel;
    s.weights = s.column_sums + vectors * VEC_BYTES;
    s.words = CEIL_DIV(p->depth, WORD_BYTES);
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
    multiply_in_registers(&s, vectors);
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
