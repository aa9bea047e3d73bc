/* Cuts a product into tiles. A tile is some rows times some panels, over the whole depth.
 * A factor that is not packed ahead is packed panel by panel into the worker's scratch, where it stays in
 * cache. Rows are packed by a task of their own if several tiles share them. */
#include "ops/linear/product.h"
#include "ir/lowering/operands.h"
#include "ir/options/options.h"
#include "ops/linear/stack_bytes.h"
#include "pool/float_mode.h"

enum {
    TILE_WORK = 1 << 20,     /* multiply-adds: some 15 microseconds */
    STREAMING_ROWS = 8,      /* with fewer rows, reading B takes as long as this many would */
    FETCHING_ROWS = 8,       /* take as long as it does to fetch a panel that no cache holds */
    CACHED_ROWS = 192,       /* what the L2 cache holds beside two panels */
    SHARING_ROWS = 512,      /* enough to make the packing of a panel negligible */
    CACHED_FACTOR = 1 << 18, /* bytes of B that can stay in the L2 cache while rows go by */
};

const Multiplier *multiplier_for(Method method, Isa isa) {
    if (method == METHOD_HALVED)
        return PICK_KERNELS(halved_multiplier, isa);
    return method == METHOD_BFLOAT16 ? PICK_KERNELS(bfloat_multiplier, isa)
                                     : PICK_KERNELS(plain_multiplier, isa);
}

Method choose_method(size_t depth, const WeftOptions *options) {
    /* Shallow products gain nothing, and include those that turn positions into angles. */
    return options->linear.bfloat16 && depth >= 16 ? METHOD_BFLOAT16 : METHOD_PLAIN;
}

Product product_of(Value *left, Value *right, bool traces, View *a, View *b) {
    bool is_vector = right->shape.rank == 1;
    Shape left_batch = batch_shape(left), right_batch = batch_shape(right), batch;
    int64_t rows = value_dim(left, -2), depth = value_dim(left, -1),
            columns = is_vector ? 1 : value_dim(right, -1);
    if (shape_elements(&right_batch) == 1) { /* all of A's matrices are then one tall one */
        rows *= shape_elements(&left_batch);
        left_batch = right_batch = SCALAR_SHAPE;
    }
    shape_broadcast(&left_batch, &right_batch, &batch);
    Product p = {rows, .b = {shape_elements(&batch), depth, columns}};
    if (traces) {
        *a = trace_stack(left, left_batch, batch, rows, depth, &p.a);
        *b = trace_stack(right, right_batch, batch, depth, columns, &p.b.stack);
    } else {
        *a = view_whole(left);
        *b = view_whole(right);
        view_as_stack(a, left_batch, batch, rows, depth, &p.a);
        view_as_stack(b, right_batch, batch, depth, columns, &p.b.stack);
    }
    p.scale = (float)(a->scale * b->scale);
    return p;
}

typedef enum { ROWS_IN_PLACE, ROWS_PACKED_BY_TILE, ROWS_PACKED_BY_TASK } RowSource;

typedef struct {
    Product product;
    Packing packing;
    RowSource row_source;
    size_t tile_batches, tile_rows, tile_columns; /* the most that one takes */
    size_t row_tiles, column_tiles;
    size_t middle;                /* if not 0: this tile and the next are the two halves of one */
    size_t panel_scratch;         /* the bytes before the packed rows */
    const DecodeKernels *decoder; /* for a narrow factor, whose panels are first decoded into scratch */
    size_t decoded_at;
} Tiling;

/* Where a strip lies among the rows that a task has packed. */
static size_t rows_offset(const Tiling *t, size_t block, size_t row) {
    const Multiplier *m = t->packing.multiplier;
    Range k = packing_block(&t->packing, block);
    return block * m->rows_bytes(t->product.rows, t->packing.block_depth) +
           m->rows_bytes(row, k.end - k.first);
}

/* Rows that lie across memory are packed many at a time, since they share cache lines. */
static size_t rows_per_packing_tile(const Tiling *t) {
    return t->product.a.column_stride == 1 ? 2 * t->packing.multiplier->strip_rows : 96;
}

static void pack_rows_tile(const Tile *tile) {
    const Tiling *t = tile->args;
    size_t block = tile->index % t->packing.n_blocks;
    Range m = tile_range(tile->index / t->packing.n_blocks, rows_per_packing_tile(t), t->product.rows);
    Range k = packing_block(&t->packing, block);
    Matrix a = matrix_from(stack_matrix(&t->product.a, tile->in[0], 0), m.first, k.first);
    t->packing.multiplier->pack_rows((char *)tile->out[0] + rows_offset(t, block, m.first), a,
                                     m.end - m.first, k.end - k.first);
}

/* What one tile does for one matrix of the batch. */
typedef struct {
    size_t batch;
    Range m, n;
} Patch;

/* The first block of the depth brings the other terms, and the last one the activation. */
static GemmOutput output_of_block(const Tile *tile, const Patch *patch, size_t block) {
    const Tiling *t = tile->args;
    size_t columns = t->packing.columns, start = patch->batch * t->product.rows * columns;
    GemmOutput out = {(float *)tile->out[0] + start, columns, .accumulate = block > 0,
                      .scale = t->product.scale == 1 ? 0 : t->product.scale};
    if (block == 0) {
        out.bias = tile->in[PRODUCT_BIAS];
        out.residual = tile->in[PRODUCT_RESIDUAL] ? (const float *)tile->in[PRODUCT_RESIDUAL] + start : NULL;
        out.residual_stride = columns;
    }
    if (block + 1 == t->packing.n_blocks)
        out.activation = t->product.activation;
    return out;
}

static void find_rows(const Tile *tile, const Patch *patch, size_t block, PanelProduct *p) {
    const Tiling *t = tile->args;
    if (t->row_source == ROWS_PACKED_BY_TASK) {
        p->packed_rows = (const char *)tile->in[PRODUCT_A] + rows_offset(t, block, patch->m.first);
        return;
    }
    size_t k = packing_block(&t->packing, block).first;
    p->a = matrix_from(stack_matrix(&t->product.a, tile->in[PRODUCT_A], patch->batch), patch->m.first, k);
    if (t->row_source == ROWS_PACKED_BY_TILE) {
        char *rows = (char *)tile->scratch + t->panel_scratch;
        t->packing.multiplier->pack_rows(rows, p->a, p->rows, p->depth);
        p->packed_rows = rows;
    }
}

static const char *packed_panel(const Tile *tile, const Patch *patch, size_t block, size_t column) {
    const Packing *packing = &((const Tiling *)tile->args)->packing;
    return (const char *)tile->in[PRODUCT_B] + patch->batch * packing->bytes +
           packing_offset(packing, block, column);
}

static Matrix panel_source(const Tile *tile, const Patch *patch, size_t block, size_t column) {
    const Tiling *t = tile->args;
    return matrix_from(stack_matrix(&t->product.b.stack, tile->in[PRODUCT_B], patch->batch),
                       packing_block(&t->packing, block).first, column);
}

/* The panel of a narrow factor, as runs of elements that lie `stride` apart. */
typedef struct {
    size_t first, count, length, stride;
    bool are_rows;
} Runs;

static Runs panel_runs(const Tiling *t, const Patch *patch, size_t block, size_t column) {
    const Stack *b = &t->product.b.stack;
    Range k = packing_block(&t->packing, block);
    size_t depth = k.end - k.first;
    size_t columns = MIN(t->packing.columns - column, t->packing.multiplier->panel_columns);
    size_t first = stack_offset(b, patch->batch) + k.first * b->row_stride + column * b->column_stride;
    return b->column_stride == 1 ? (Runs){first, depth, columns, b->row_stride, true}
                                 : (Runs){first, columns, depth, b->column_stride, false};
}

static Matrix decode_panel(const Tile *tile, const Patch *patch, size_t block, size_t column) {
    const Tiling *t = tile->args;
    Encoded from = {t->product.b_encoding, tile->in[PRODUCT_B], tile->in[PRODUCT_SCALES],
                    tile->in[PRODUCT_ZEROS]};
    Runs runs = panel_runs(t, patch, block, column);
    float *to = (float *)((char *)tile->scratch + t->decoded_at);
    for (size_t i = 0; i < runs.count; i++)
        t->decoder->decode(&from, runs.first + i * runs.stride, runs.length, to + i * runs.length);
    Matrix decoded = {to, runs.length, 1};
    return runs.are_rows ? decoded : matrix_transposed(decoded);
}

static void find_panel(const Tile *tile, const Patch *patch, size_t block, size_t column, PanelProduct *p) {
    const Tiling *t = tile->args;
    if (t->product.b_is_packed) {
        p->panel = packed_panel(tile, patch, block, column);
        return;
    }
    Matrix source = (t->decoder ? decode_panel : panel_source)(tile, patch, block, column);
    t->packing.multiplier->pack_panel(tile->scratch, source, p->depth, p->columns);
    p->panel = tile->scratch;
}

/* A worker mostly takes its tiles in order, so the panel after its last is known too. */
static void look_ahead(const Tile *tile, const Patch *patch, size_t block, size_t column, PanelProduct *p) {
    const Tiling *t = tile->args;
    column += p->columns;
    if (column == patch->n.end) {
        block = (block + 1) % t->packing.n_blocks;
        column = block ? patch->n.first : column;
    }
    if (column == t->packing.columns) {
        p->ahead_bytes = 0;
    } else if (t->product.b_is_packed) {
        p->ahead = packed_panel(tile, patch, block, column);
        p->ahead_bytes = t->packing.multiplier->panels_bytes(p->depth, p->columns);
    } else if (t->decoder) {
        Runs runs = panel_runs(t, patch, block, column);
        size_t bits = t->product.b_encoding.bits ? (size_t)t->product.b_encoding.bits : 16;
        p->ahead = (const char *)tile->in[PRODUCT_B] + runs.first * bits / 8;
        p->ahead_bytes = runs.length * bits / 8;
        p->ahead_runs = runs.count;
        p->ahead_stride = runs.stride * bits / 8;
    } else {
        Matrix b = panel_source(tile, patch, block, column);
        bool by_rows = b.column_stride == 1;
        p->ahead = b.data;
        p->ahead_bytes = (by_rows ? p->columns : p->depth) * sizeof(float);
        p->ahead_runs = by_rows ? p->depth : p->columns;
        p->ahead_stride = (by_rows ? b.row_stride : b.column_stride) * sizeof(float);
    }
}

static void multiply_patch(const Tile *tile, const Patch *patch) {
    const Packing *packing = &((const Tiling *)tile->args)->packing;
    for (size_t block = 0; block < packing->n_blocks; block++) {
        Range k = packing_block(packing, block);
        GemmOutput out = output_of_block(tile, patch, block);
        PanelProduct p = {.rows = patch->m.end - patch->m.first, .depth = k.end - k.first};
        find_rows(tile, patch, block, &p);
        for (size_t column = patch->n.first; column < patch->n.end; column += p.columns) {
            p.columns = MIN(patch->n.end - column, packing->multiplier->panel_columns);
            p.out = gemm_output_from(out, patch->m.first, column);
            find_panel(tile, patch, block, column, &p);
            look_ahead(tile, patch, block, column, &p);
            packing->multiplier->multiply(&p);
        }
    }
}

/* The first patch of a tile. */
static Patch patch_of_tile(const Tiling *t, size_t index, Range *batches) {
    size_t whole = index - (t->middle && index > t->middle), rest = whole / t->column_tiles;
    size_t strip = t->packing.multiplier->strip_rows;
    Range rows = nth_part(rest % t->row_tiles, t->row_tiles, t->product.rows, strip);
    if (t->middle && whole == t->middle) {
        Range half = nth_part(index - whole, 2, rows.end - rows.first, strip);
        rows = (Range){rows.first + half.first, rows.first + half.end};
    }
    *batches = tile_range(rest / t->row_tiles, t->tile_batches, t->product.b.batches);
    return (Patch){batches->first, rows,
                   tile_range(whole % t->column_tiles, t->tile_columns, t->packing.columns)};
}

static void product_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    Range batches;
    for (Patch patch = patch_of_tile(tile->args, tile->index, &batches); patch.batch < batches.end;
         patch.batch++)
        multiply_patch(tile, &patch);
}

static Range rows_touched(const Tiling *t, Range batches, Range rows) {
    return stack_bytes(&t->product.a, batches, rows, (Range){0, t->product.b.depth});
}

/* From the first block of the depth to the last. */
static Range packed_rows_touched(const Tiling *t, Range rows) {
    return (Range){rows_offset(t, 0, rows.first), rows_offset(t, t->packing.n_blocks - 1, rows.end)};
}

static void pack_rows_touches(const void *args, size_t index, Range in[], Range out[]) {
    const Tiling *t = args;
    Range rows = tile_range(index / t->packing.n_blocks, rows_per_packing_tile(t), t->product.rows);
    in[0] = rows_touched(t, (Range){0, 1}, rows);
    out[0] = packed_rows_touched(t, rows);
}

static void product_touches(const void *args, size_t index, Range in[], Range out[]) {
    const Tiling *t = args;
    Range batches;
    Patch patch = patch_of_tile(t, index, &batches);
    size_t rows = t->product.rows;
    Range all_rows = {batches.first * rows + patch.m.first, (batches.end - 1) * rows + patch.m.end};
    in[PRODUCT_A] = t->row_source == ROWS_PACKED_BY_TASK ? packed_rows_touched(t, patch.m)
                                                         : rows_touched(t, batches, patch.m);
    in[PRODUCT_RESIDUAL] = out[0] = range_times(all_rows, t->packing.columns * sizeof(float));
}

/* Each cut of the rows fetches or packs the panels again. A panel is never split: its parts lie too far apart
 * in the caches, and each takes as long as the whole. */
static void cut_finer(const Lowering *l, Tiling *t) {
    const Product *p = &t->product;
    const Multiplier *m = t->packing.multiplier;
    size_t strips = most_parts(p->rows, m->strip_rows), panels = CEIL_DIV(p->b.columns, m->panel_columns);
    size_t per_matrix = t->row_tiles * t->column_tiles;
    double unit_ns =
        2.0 * (double)m->strip_rows * (double)m->panel_columns * (double)p->b.depth / FLOPS_PER_NS;
    Division batches = {p->b.batches, t->tile_batches};
    cut_for_workers(l, per_matrix, unit_ns * (double)(strips * panels) / (double)per_matrix, &batches, NULL);
    t->tile_batches = MIN(batches.per_tile, p->b.batches);
    double rows_again = p->b_is_packed && t->packing.bytes <= CACHED_FACTOR ? 2 : FETCHING_ROWS;
    Division down = {strips, CEIL_DIV(strips, t->row_tiles), rows_again / (double)m->strip_rows};
    Division across = {panels, CEIL_DIV(t->tile_columns, m->panel_columns), 0.02};
    if (!cut_for_workers(l, CEIL_DIV(p->b.batches, t->tile_batches), unit_ns * (double)t->tile_batches, &down,
                         &across))
        return;
    t->row_tiles = CEIL_DIV(strips, down.per_tile);
    t->tile_columns = across.per_tile * m->panel_columns;
    t->column_tiles = CEIL_DIV(panels, across.per_tile);
}

static void choose_tile(Tiling *t) {
    const Product *p = &t->product;
    const Multiplier *m = t->packing.multiplier;
    size_t depth = MAX(p->b.depth, 1), columns = p->b.columns, panels = CEIL_DIV(columns, m->panel_columns);
    bool is_tall = p->rows > columns && (p->b_is_packed ? t->packing.bytes <= CACHED_FACTOR : panels == 1);
    if (is_tall) {
        size_t rows = MAX(TILE_WORK / (depth * columns), p->b_is_packed ? 24 : 96);
        t->tile_rows = even_part(p->rows, MIN(rows, SHARING_ROWS), m->strip_rows);
        t->tile_columns = columns;
    } else {
        t->tile_rows = even_part(p->rows, p->b_is_packed ? CACHED_ROWS : SHARING_ROWS, m->strip_rows);
        size_t column_work = MAX(MIN(t->tile_rows, p->rows), STREAMING_ROWS) * depth;
        t->tile_columns = even_part(columns, TILE_WORK / column_work, m->panel_columns);
    }
    t->row_tiles = MIN(CEIL_DIV(p->rows, t->tile_rows), most_parts(p->rows, m->strip_rows));
    t->column_tiles = CEIL_DIV(columns, t->tile_columns);
    t->tile_batches = MAX(TILE_WORK / MAX(p->rows, STREAMING_ROWS) / MAX(depth, 16) / MAX(columns, 16), 1);
}

/* Two workers share the odd tile, or one of them would be left alone with it. */
static size_t count_tiles(const Lowering *l, Tiling *t) {
    size_t tiles = CEIL_DIV(t->product.b.batches, t->tile_batches) * t->row_tiles * t->column_tiles;
    size_t least_rows = 2 * MAX(2 * FETCHING_ROWS, t->packing.multiplier->strip_rows);
    bool has_two_halves = t->product.rows >= t->row_tiles * least_rows + t->packing.multiplier->strip_rows;
    t->middle = workers_of(l) == 2 && tiles % 2 && has_two_halves ? tiles / 2 : 0;
    return tiles + (t->middle > 0);
}

static RowSource choose_row_source(const Tiling *t) {
    const Product *p = &t->product;
    size_t span = p->a.column_stride * p->b.depth * sizeof(float);
    if (t->packing.multiplier->reads_rows_in_place &&
        (p->a.column_stride == 1 || span <= 1 << 15 || p->b.columns <= 64))
        return ROWS_IN_PLACE;
    return t->column_tiles == 1 || p->rows <= 2 || p->b.batches > 1 ? ROWS_PACKED_BY_TILE
                                                                    : ROWS_PACKED_BY_TASK;
}

WeftStatus emit_product(Lowering *l, const Product *product) {
    Tiling t = {*product, packing_for(&product->b, l->isa)};
    const Multiplier *m = t.packing.multiplier;
    choose_tile(&t);
    cut_finer(l, &t);
    t.tile_rows = longest_part(t.row_tiles, product->rows, m->strip_rows);
    t.row_source = choose_row_source(&t);
    size_t n_tiles = count_tiles(l, &t);

    Slot *in[PRODUCT_INPUTS] = {0};
    all_slots(l, l->node, PRODUCT_INPUTS, in);
    if (!product->b_is_packed)
        t.panel_scratch = m->panels_bytes(t.packing.block_depth, m->panel_columns);
    if (product->b_encoding.type && product->b_encoding.type != WEFT_FLOAT32) {
        t.decoder = PICK_KERNELS(decode_kernels, l->isa);
        t.decoded_at = ROUND_UP(t.panel_scratch, CACHE_LINE);
        t.panel_scratch = t.decoded_at + t.packing.block_depth * m->panel_columns * sizeof(float);
    }
    if (t.row_source == ROWS_PACKED_BY_TASK) {
        Slot *rows = slot_temporary(l, rows_offset(&t, t.packing.n_blocks - 1, product->rows));
        size_t tiles = t.packing.n_blocks * CEIL_DIV(product->rows, rows_per_packing_tile(&t));
        TRY(emit(l, (Task){pack_rows_tile, tiles, ARGS(t), .in = SLOTS(in[PRODUCT_A]), .out = SLOTS(rows),
                           .touches = pack_rows_touches}));
        in[PRODUCT_A] = rows;
    }
    size_t row_scratch =
        t.row_source == ROWS_PACKED_BY_TILE ? m->rows_bytes(t.tile_rows, t.packing.block_depth) : 0;
    return emit(l,
                (Task){
                    product_tile,
                    n_tiles,
                    ARGS(t),
                    .scratch_bytes = t.panel_scratch + row_scratch,
                    .in = {in, COUNT(in)},
                    .may_reuse = INPUT_BIT(PRODUCT_RESIDUAL),
                    .flops = 2.0 * product->b.batches * product->rows * product->b.depth * product->b.columns,
                    .touches = product_touches,
                });
}
