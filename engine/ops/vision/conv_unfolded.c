/* Convolutions on the bfloat16 tiles of matrix products. A tile copies the windows of one
 * box of pixels into its scratch, so no unfolded image ever exists. */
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
    bool is_pointwise, weights_first;
    size_t columns_per_tile, column_blocks;
    size_t packed_bytes;
    const GatherKernels *gather;
} UnfoldedArgs;

/* The first block of the depth brings the other terms, and the last one the activation. */
static void multiply_block(const Tile *tile, Matrix rows, Range pixels, Range columns, size_t block) {
    const UnfoldedArgs *args = tile->args;
    const Packing *packing = &args->packing;
    const Multiplier *multiplier = packing->multiplier;
    const char *weights = tile->in[CONV_WEIGHTS];
    ConvOutput whole = conv_output_of(tile, &args->plan);
    GemmOutput out = {whole.y,
                      whole.stride,
                      .accumulate = block > 0,
                      .bias = block ? NULL : whole.bias,
                      .residual = block ? NULL : whole.addend,
                      .residual_stride = whole.stride};
    if (block + 1 == packing->n_blocks)
        out.activation = whole.activation;

    Range depth = packing_block(packing, block);
    PanelProduct p = {pixels.end - pixels.first, .depth = depth.end - depth.first,
                      .packed_rows = tile->scratch};
    multiplier->pack_rows(tile->scratch, matrix_from(rows, 0, depth.first), p.rows, p.depth);
    for (size_t n = columns.first; n < columns.end; n += p.columns) {
        p.columns = MIN(columns.end - n, multiplier->panel_columns);
        p.panel = weights + packing_offset(packing, block, n);
        bool is_last = n + p.columns == columns.end;
        p.ahead = weights + packing_offset(packing, (block + is_last) % packing->n_blocks,
                                           is_last ? columns.first : n + p.columns);
        p.ahead_bytes = multiplier->panels_bytes(p.depth, p.columns);
        p.out = gemm_output_from(out, pixels.first, n);
        multiplier->multiply(&p);
    }
}

static void unfolded_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    const UnfoldedArgs *args = tile->args;
    const Convolution *conv = &args->plan.conv;
    size_t boxes = args->walk.n_boxes, depth = args->packing.depth;
    size_t box = args->weights_first ? tile->index % boxes : tile->index / args->column_blocks;
    size_t column_block = args->weights_first ? tile->index / boxes : tile->index % args->column_blocks;
    char *spare = (char *)tile->scratch + args->packed_bytes;
    Strips strips = walk_box(&args->walk, box, spare);
    Matrix rows = {tile->in[CONV_X], depth, 1};
    if (args->is_pointwise) {
        rows = matrix_from(rows, strips.pixels.first, 0);
    } else {
        float *windows = (float *)(spare + args->walk.scratch_bytes);
        args->gather->unfold(strips, (ImageSlice){rows.data, conv->inputs, conv->inputs},
                             window_size(&conv->window), windows);
        rows.data = windows;
    }
    for (size_t block = 0; block < args->packing.n_blocks; block++)
        multiply_block(tile, rows, strips.pixels,
                       tile_range(column_block, args->columns_per_tile, conv->outputs), block);
}

WeftStatus lower_unfolded_conv(Lowering *l, const Node *node) {
    const ConvPlan *plan = conv_plan(node);
    const Window *window = &plan->conv.window;
    Factor factor = factor_of(plan);
    UnfoldedArgs args = {*plan, .packing = packing_for(&factor, l->isa),
                         .is_pointwise = window_is_pointwise(window),
                         .gather = PICK_KERNELS(gather_kernels, l->isa)};
    const Multiplier *multiplier = args.packing.multiplier;
    size_t pixels = window->batch * window_outputs(window), row_bytes = factor.depth * sizeof(float);
    args.weights_first = factor.columns > 4 * pixels;

    size_t box =
        MIN(pixels / WANTED_TILES, args.is_pointwise ? MOST_BOX_PIXELS : MOST_UNFOLDED_BYTES / row_bytes);
    TRY(walk_plan(l, window, MIN(MAX(box, LEAST_BOX_PIXELS), MOST_BOX_PIXELS), &args.walk));
    args.walk.merges_taps = true;
    size_t columns = MAX(factor.columns / CEIL_DIV(WANTED_TILES, args.walk.n_boxes), LEAST_COLUMNS);
    args.columns_per_tile = (args.walk.n_boxes % 2 ? balanced_part : even_part)(factor.columns, columns,
                                                                                multiplier->panel_columns);
    args.column_blocks = CEIL_DIV(factor.columns, args.columns_per_tile);

    args.packed_bytes =
        ROUND_UP(multiplier->rows_bytes(args.walk.box_pixels, args.packing.block_depth), CACHE_LINE);
    size_t unfolded_bytes = args.is_pointwise ? 0 : args.walk.box_pixels * row_bytes;
    return emit_conv(l, node,
                     (Task){unfolded_tile, args.walk.n_boxes * args.column_blocks, ARGS(args),
                            .scratch_bytes = args.packed_bytes + args.walk.scratch_bytes + unfolded_bytes});
}
