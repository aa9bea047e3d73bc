/* Convolutions on the bfloat16 tiles of matrix products. A tile copies the windows of one
 * box of pixels into its scratch, so no unfolded image ever exists. The image, the addend and the result
 * may each be bfloat16. */
#include "ir/formulas.h"
#include "ops/vision/conv_tasks.h"

/* Packed rows stay in the L2 cache, and many columns share the cost of packing them. */
enum { LEAST_BOX_PIXELS = 48, MOST_BOX_PIXELS = 192, MOST_UNFOLDED_BYTES = 1 << 19, LEAST_COLUMNS = 128 };
enum { WANTED_TILES = 8 };

static Factor factor_of(const ConvPlan *plan) {
    const Convolution *conv = &plan->conv;
    size_t depth = window_size(&conv->window) * conv->inputs;
    Stack stack = conv->window.is_transposed ? (Stack){0, conv->outputs, 1} : (Stack){0, 1, depth};
    return (Factor){1, depth, conv->outputs, stack, METHOD_BFLOAT16};
}

Value *op_pack_unfolded_weights(Builder *b, const ConvPlan *plan, Value *weights) {
    const Window *window = &plan->conv.window;
    Factor factor = factor_of(plan);
    if (window_size(window) > 1) {
        weights = op_reshape(b, weights, SHAPE(value_dim(weights, 0), value_dim(weights, 1), -1));
        weights = op_transpose(b, weights, window->is_transposed ? INTS(2, 0, 1) : INTS(0, 2, 1));
    }
    return op_pack_factor(b, weights, &factor);
}

typedef struct {
    ConvPlan plan;
    StripWalk walk;
    Packing packing;
    bool is_pointwise, weights_first, has_narrow_image, has_narrow_addend;
    size_t columns_per_tile, column_blocks;
    size_t packed_bytes, partial_bytes; /* the scratch starts with packed rows and partial sums */
    const GatherKernels *gather;
} UnfoldedArgs;

/* The part of the result that one tile makes. */
typedef struct {
    Range pixels, columns;
} Box;

/* The first block of the depth brings the other terms, and the last one the activation. */
static void aim_panel(const Tile *tile, Box box, size_t block, size_t column, PanelProduct *p) {
    const UnfoldedArgs *args = tile->args;
    ConvOutput whole = conv_output_of(tile, &args->plan);
    bool is_last = block + 1 == args->packing.n_blocks;
    size_t at = box.pixels.first * whole.stride + column;
    p->out = (GemmOutput){.accumulate = block > 0, .residual_stride = whole.stride};
    p->narrow = (NarrowOutput){.stride = whole.stride};
    if (args->plan.is_narrow) {
        p->out.c = (float *)((char *)tile->scratch + args->packed_bytes) + (column - box.columns.first);
        p->out.c_stride = args->columns_per_tile;
        p->narrow.y = is_last ? (uint16_t *)tile->out[0] + at : NULL;
    } else {
        p->out.c = whole.y + at;
        p->out.c_stride = whole.stride;
    }
    if (is_last)
        p->out.activation = whole.activation;
    if (block == 0 && whole.bias)
        p->out.bias = whole.bias + column;
    if (block == 0 && args->has_narrow_addend)
        p->narrow.residual = (const uint16_t *)tile->in[CONV_ADDEND] + at;
    else if (block == 0 && whole.addend)
        p->out.residual = whole.addend + at;
}

static void multiply_block(const Tile *tile, const void *rows, Box box, size_t block) {
    const UnfoldedArgs *args = tile->args;
    const Packing *packing = &args->packing;
    const Multiplier *multiplier = packing->multiplier;
    const char *weights = tile->in[CONV_WEIGHTS];
    Range depth = packing_block(packing, block), columns = box.columns;
    PanelProduct p = {box.pixels.end - box.pixels.first, .depth = depth.end - depth.first,
                      .packed_rows = tile->scratch};
    if (args->has_narrow_image) {
        p.packed_rows = (const uint16_t *)rows + depth.first;
        p.packed_stride = packing->depth;
    } else {
        multiplier->pack_rows(tile->scratch, (Matrix){(const float *)rows + depth.first, packing->depth, 1},
                              p.rows, p.depth);
    }
    for (size_t n = columns.first; n < columns.end; n += p.columns) {
        p.columns = MIN(columns.end - n, multiplier->panel_columns);
        p.panel = weights + packing_offset(packing, block, n);
        /* A worker mostly takes its tiles in order, so after the last block come the next columns. */
        size_t next_block = block, next = n + p.columns;
        if (next == columns.end) {
            next_block = (block + 1) % packing->n_blocks;
            next = next_block ? columns.first : next % packing->columns;
        }
        p.ahead = weights + packing_offset(packing, next_block, next);
        p.ahead_bytes = multiplier->panels_bytes(p.depth, p.columns);
        aim_panel(tile, box, block, n, &p);
        multiplier->multiply(&p);
    }
}

static void unfolded_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    const UnfoldedArgs *args = tile->args;
    const Convolution *conv = &args->plan.conv;
    size_t boxes = args->walk.n_boxes;
    size_t box = args->weights_first ? tile->index % boxes : tile->index / args->column_blocks;
    size_t column_block = args->weights_first ? tile->index / boxes : tile->index % args->column_blocks;
    char *spare = (char *)tile->scratch + args->packed_bytes + args->partial_bytes;
    Strips strips = walk_box(&args->walk, box, spare);
    size_t words =
        args->has_narrow_image ? conv->inputs / 2 : conv->inputs; /* copying moves pairs as floats */
    const float *rows = tile->in[CONV_X];
    if (args->is_pointwise) {
        rows += strips.pixels.first * words;
    } else {
        float *windows = (float *)(spare + args->walk.scratch_bytes);
        args->gather->unfold(strips, (ImageSlice){rows, words, words}, window_size(&conv->window), windows);
        rows = windows;
    }
    Range columns = tile_range(column_block, args->columns_per_tile, conv->outputs);
    for (size_t block = 0; block < args->packing.n_blocks; block++)
        multiply_block(tile, rows, (Box){strips.pixels, columns}, block);
}

bool conv_may_be_narrow(const ConvPlan *plan, int input) {
    const Convolution *conv = &plan->conv;
    if (plan->algorithm != CONV_UNFOLDED)
        return false;
    if (input == CONV_X)
        return conv->inputs % 2 == 0 && factor_of(plan).depth % NARROW_UNIT == 0;
    return input == CONV_ADDEND && conv->outputs % NARROW_UNIT == 0 && !plan->canvas.channels;
}

WeftStatus lower_unfolded_conv(Lowering *l, const Node *node) {
    const ConvPlan *plan = conv_plan(node);
    const Window *window = &plan->conv.window;
    Factor factor = factor_of(plan);
    const Value *addend = node_input(node, CONV_ADDEND);
    UnfoldedArgs args = {*plan,
                         .packing = packing_for(&factor, l->isa),
                         .is_pointwise = window_is_pointwise(window),
                         .has_narrow_image = node->in[CONV_X]->type == WEFT_BFLOAT16,
                         .has_narrow_addend = addend && addend->type == WEFT_BFLOAT16,
                         .gather = PICK_KERNELS(gather_kernels, l->isa)};
    const Multiplier *multiplier = args.packing.multiplier;
    size_t pixels = window->batch * window_outputs(window),
           row_bytes = factor.depth * weft_type_size(node->in[CONV_X]->type);
    args.weights_first = factor.columns > 4 * pixels;

    size_t box =
        MIN(pixels / WANTED_TILES, args.is_pointwise ? MOST_BOX_PIXELS : MOST_UNFOLDED_BYTES / row_bytes);
    TRY(walk_plan(l, window, MIN(MAX(box, LEAST_BOX_PIXELS), MOST_BOX_PIXELS), &args.walk));
    args.walk.merges_taps = true;
    size_t columns = MAX(factor.columns / CEIL_DIV(WANTED_TILES, args.walk.n_boxes), LEAST_COLUMNS);
    args.columns_per_tile = (args.walk.n_boxes % 2 ? balanced_part : even_part)(factor.columns, columns,
                                                                                multiplier->panel_columns);
    args.column_blocks = CEIL_DIV(factor.columns, args.columns_per_tile);

    if (plan->is_narrow && args.packing.n_blocks > 1)
        args.partial_bytes =
            ROUND_UP(args.walk.box_pixels * args.columns_per_tile * sizeof(float), CACHE_LINE);
    if (!args.has_narrow_image)
        args.packed_bytes =
            ROUND_UP(multiplier->rows_bytes(args.walk.box_pixels, args.packing.block_depth), CACHE_LINE);
    size_t unfolded_bytes = args.is_pointwise ? 0 : args.walk.box_pixels * row_bytes;
    return emit_conv(l, node,
                     (Task){unfolded_tile, args.walk.n_boxes * args.column_blocks, ARGS(args),
                            .scratch_bytes = args.packed_bytes + args.partial_bytes +
                                             args.walk.scratch_bytes + unfolded_bytes});
}
