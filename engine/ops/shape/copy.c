/* A copy is cut into blocks: rectangles of its two innermost axes, small enough for the cache. */
#include "ops/shape/copy.h"
#include "base/arena.h"
#include "ir/lowering/cutting.h"
#include "kernels/move.h"

enum {
    TILE_ELEMENTS = 16384,
    LEAST_ELEMENTS = 1024, /* of a tile, for many workers */
    SQUARE_SIDE = 64,      /* of a transposed block of floats: what is read and written fits the L1 cache */
};

typedef struct {
    int input, output;
    int64_t from, to;
    int n_outer;
    const CopyAxis *outer;
    CopyAxis rows, columns;
    int64_t block_rows, block_columns;
    size_t n_blocks, blocks_per_tile, first_tile;
} Piece;

typedef struct {
    const Piece *pieces;
    size_t n_pieces, element_size;
    const MoveKernels *kernels;
} CopyArgs;

/* ---- Running ---- */

static inline __attribute__((always_inline)) void
copy_each(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t count, int64_t size) {
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_stride * size, from + i * from_stride * size, size);
}

/* Doubling what is already there lets memcpy do the work. */
static void repeat_start(char *to, size_t filled, size_t bytes) {
    for (; filled < bytes; filled *= 2)
        memcpy(to + filled, to, MIN(filled, bytes - filled));
}

void copy_elements(void *to, int64_t to_stride, const void *from, int64_t from_stride, int64_t count,
                   size_t size) {
    enum { SHORT_RUN = 32 };
    if (to_stride == 1 && from_stride == 1) {
        copy_bytes(to, from, count * size);
    } else if (to_stride == 1 && from_stride == 0 && count > SHORT_RUN) {
        copy_elements(to, 1, from, 0, SHORT_RUN, size);
        repeat_start(to, SHORT_RUN * size, count * size);
    } else if (size == 1) {
        copy_each(to, to_stride, from, from_stride, count, 1);
    } else if (size == 2) {
        copy_each(to, to_stride, from, from_stride, count, 2);
    } else if (size == 4) {
        copy_each(to, to_stride, from, from_stride, count, 4);
    } else if (size == 8) {
        copy_each(to, to_stride, from, from_stride, count, 8);
    } else {
        copy_each(to, to_stride, from, from_stride, count, (int64_t)size);
    }
}

static bool is_transposed(CopyAxis rows, CopyAxis columns) {
    return rows.from == 1 && columns.to == 1 && columns.from != 1 && columns.from != 0;
}

static void copy_rectangle(const CopyArgs *args, char *to, const char *from, CopyAxis rows,
                           CopyAxis columns) {
    int64_t size = (int64_t)args->element_size;
    if (size == sizeof(float) && is_transposed(rows, columns)) {
        args->kernels->transpose((float *)to, rows.to, (const float *)from, columns.from, rows.size,
                                 columns.size);
        return;
    }
    if (size == 1 && is_transposed(rows, columns)) {
        args->kernels->transpose_bytes((uint8_t *)to, rows.to, (const uint8_t *)from, columns.from, rows.size,
                                       columns.size);
        return;
    }
    if (columns.size < 8 && rows.size > columns.size)
        SWAP(rows, columns); /* a few long lines are faster than many short ones */
    for (int64_t r = 0; r < rows.size; r++)
        copy_elements(to + r * rows.to * size, columns.to, from + r * rows.from * size, columns.from,
                      columns.size, size);
}

/* Takes the next digit off `*index`, moves to that place along `axis`, and cuts the axis to the block. */
static CopyAxis enter_block(CopyAxis axis, int64_t block, int64_t *index, int64_t *from, int64_t *to) {
    if (block == axis.size)
        return axis;
    int64_t n_blocks = CEIL_DIV(axis.size, block), first = *index % n_blocks * block;
    *index /= n_blocks;
    *from += first * axis.from;
    *to += first * axis.to;
    axis.size = MIN(block, axis.size - first);
    return axis;
}

static void copy_blocks(const Tile *tile, const Piece *piece, Range blocks) {
    const CopyArgs *args = tile->args;
    for (size_t block = blocks.first; block < blocks.end; block++) {
        int64_t index = (int64_t)block, from = piece->from, to = piece->to;
        CopyAxis columns = enter_block(piece->columns, piece->block_columns, &index, &from, &to);
        CopyAxis rows = enter_block(piece->rows, piece->block_rows, &index, &from, &to);
        for (int i = piece->n_outer - 1; i >= 0; i--)
            enter_block(piece->outer[i], 1, &index, &from, &to);
        copy_rectangle(args, (char *)tile->out[piece->output] + to * args->element_size,
                       (const char *)tile->in[piece->input] + from * args->element_size, rows, columns);
    }
}

static void copy_tile(const Tile *tile) {
    const CopyArgs *args = tile->args;
    size_t low = 0, high = args->n_pieces;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(args->pieces[middle].first_tile <= tile->index ? &low : &high) = middle;
    }
    const Piece *piece = &args->pieces[low];
    copy_blocks(tile, piece,
                tile_range(tile->index - piece->first_tile, piece->blocks_per_tile, piece->n_blocks));
}

static void copy_all_tile(const Tile *tile) {
    const CopyArgs *args = tile->args;
    for (size_t i = 0; i < args->n_pieces; i++)
        copy_blocks(tile, &args->pieces[i], (Range){0, args->pieces[i].n_blocks});
}

/* ---- Planning ---- */

/* Drops axes of size 1, and joins neighbours that run on from one another. Returns how many are left. */
static int simplify_axes(const Copy *copy, CopyAxis axes[]) {
    int rank = 0;
    for (int i = 0; i < copy->rank; i++) {
        CopyAxis axis = copy->axes[i];
        if (axis.size == 1)
            continue;
        if (rank && axes[rank - 1].from == axis.size * axis.from && axes[rank - 1].to == axis.size * axis.to)
            axis.size *= axes[--rank].size;
        axes[rank++] = axis;
    }
    return rank;
}

static int64_t copy_size(const Copy *copy) {
    int64_t elements = 1;
    for (int i = 0; i < copy->rank; i++)
        elements *= copy->axes[i].size;
    return elements;
}

static void choose_blocks(const Lowering *l, Piece *piece, int64_t elements) {
    int64_t per_tile =
        LEAST_ELEMENTS * finer_items(l, CEIL_DIV(elements, LEAST_ELEMENTS), TILE_ELEMENTS / LEAST_ELEMENTS,
                                     2 * sizeof(float) * LEAST_ELEMENTS);
    int64_t rows = piece->rows.size, columns = piece->columns.size;
    bool is_square = is_transposed(piece->rows, piece->columns);
    int64_t area = is_square ? SQUARE_SIDE * SQUARE_SIDE : per_tile;
    int64_t widest = is_square ? area / MIN(rows, SQUARE_SIDE) : area;

    /* A short remainder would be slow, so a side is cut into equal lengths of whole cache lines. */
    int64_t n_across = MAX(columns / widest, 1);
    piece->block_columns = MIN(columns, ROUND_UP(CEIL_DIV(columns, n_across), 16));
    int64_t tallest = MAX(area / piece->block_columns, is_square ? SQUARE_SIDE : 1);
    piece->block_rows = MIN(rows, is_square ? ROUND_UP(tallest, 16) : tallest);

    piece->n_blocks = elements / (rows * columns) * CEIL_DIV(rows, piece->block_rows) *
                      CEIL_DIV(columns, piece->block_columns);
    piece->blocks_per_tile = MAX(per_tile / (piece->block_rows * piece->block_columns), 1);
}

static bool plan_piece(Lowering *l, const Copy *copy, Piece *piece) {
    static const CopyAxis unit = {1, 0, 0};
    CopyAxis axes[COUNT(copy->axes)];
    int rank = simplify_axes(copy, axes);
    *piece = (Piece){copy->input, copy->output, copy->from, copy->to};
    piece->columns = rank ? axes[--rank] : unit;
    for (int i = 0; i < rank; i++)
        if (is_transposed(axes[i], piece->columns))
            SWAP(axes[i], axes[rank - 1]);
    piece->rows = rank ? axes[--rank] : unit;
    piece->n_outer = rank;
    piece->outer = rank ? arena_copy(l->arena, axes, rank * sizeof *axes) : NULL;
    choose_blocks(l, piece, copy_size(copy));
    return !rank || piece->outer;
}

static WeftStatus emit_pieces(Lowering *l, const Node *node, Piece *pieces, size_t count, Slots in) {
    size_t tiles = 0, elements = 0;
    for (size_t i = 0; i < count; i++) {
        pieces[i].first_tile = tiles;
        tiles += CEIL_DIV(pieces[i].n_blocks, pieces[i].blocks_per_tile);
        elements += pieces[i].n_blocks * pieces[i].block_rows * pieces[i].block_columns;
    }
    CopyArgs args = {pieces, count, weft_type_size(node->out[0]->type), PICK_KERNELS(move_kernels, l->isa)};
    bool is_small = elements <= TILE_ELEMENTS;
    return emit(l, (Task){is_small ? copy_all_tile : copy_tile, is_small ? 1 : tiles, ARGS(args), .in = in});
}

WeftStatus emit_copies(Lowering *l, const Node *node, int count,
                       void (*describe)(const Node *node, int index, Copy *copy)) {
    Piece *pieces = ARENA_NEW(l->arena, Piece, count);
    if (!pieces)
        return arena_error(l->arena, l->error);
    size_t n_pieces = 0;
    Copy copy = {0};
    for (int i = 0; i < count; i++) {
        describe(node, i, &copy);
        if (copy_size(&copy) && !plan_piece(l, &copy, &pieces[n_pieces++]))
            return arena_error(l->arena, l->error);
    }
    return emit_pieces(l, node, pieces, n_pieces, (Slots){0});
}

WeftStatus emit_strided(Lowering *l, const Node *node, int64_t first, Ints sizes, const int64_t strides[]) {
    Copy copy = {.from = first, .rank = sizes.count};
    bool is_contiguous = true;
    int64_t dense = 1;
    for (int i = sizes.count - 1; i >= 0; dense *= sizes.items[i--]) {
        copy.axes[i] = (CopyAxis){sizes.items[i], strides[i], dense};
        is_contiguous &= sizes.items[i] == 1 || strides[i] == dense;
    }
    if (is_contiguous)
        return emit_view(l, node->out[0], node->in[0], first * weft_type_size(node->in[0]->type));
    Piece *piece = ARENA_NEW(l->arena, Piece, 1);
    if (!piece || !plan_piece(l, &copy, piece))
        return arena_error(l->arena, l->error);
    return emit_pieces(l, node, piece, 1, SLOTS(slot_of(l, node->in[0])));
}
