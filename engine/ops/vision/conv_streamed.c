/* Convolutions of few pixels with many weights that change in every run. A tile takes one panel through all
 * the pixels, and packs it block by block in the cache, while the next block comes from memory. */
#include "kernels/vision/direct.h"
#include "ops/vision/conv_tasks.h"

enum { BLOCK_ROWS = 576 }; /* a block, its packed form and the next one stay in the L2 cache */

enum { PACKING_PIXELS = 30 }; /* take as long as packing a block does */

typedef struct {
    ConvPlan plan;
    FilterPacking packing;
    StripWalk walk;
    size_t columns, panels; /* of a panel, and of each group */
    size_t block_inputs, block_floats;
    const GemmKernels *gemm;
    const DirectKernels *kernels;
} StreamedArgs;

/* The block that the worker is likely to want at `step`, counting through the tiles. */
static FilterBlock block_at(const StreamedArgs *args, const float *weights, size_t step) {
    const FilterPacking *p = &args->packing;
    size_t blocks = CEIL_DIV(p->inputs, args->block_inputs);
    size_t panel = step / blocks / args->walk.n_boxes % (p->groups * args->panels);
    return filter_block(p, weights, panel / args->panels,
                        tile_range(step % blocks, args->block_inputs, p->inputs),
                        tile_range(panel % args->panels, args->columns, p->outputs));
}

static void fetch_during(StripProduct *product, FilterBlock block) {
    product->ahead = block.first;
    product->ahead_bytes = (block.is_transposed ? block.columns : block.inputs) * block.taps * sizeof(float);
    product->ahead_runs = block.is_transposed ? block.inputs : block.columns;
    product->ahead_stride = (block.is_transposed ? block.input_stride : block.output_stride) * sizeof(float);
}

static void streamed_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    const StreamedArgs *args = tile->args;
    const Convolution *conv = &args->plan.conv;
    size_t panel = tile->index / args->walk.n_boxes, group = panel / args->panels;
    size_t blocks = CEIL_DIV(conv->inputs, args->block_inputs);
    size_t first_output = group * conv->outputs + panel % args->panels * args->columns;
    ConvOutput out = conv_output_from(conv_output_of(tile, &args->plan), first_output);
    float *packed = (float *)((char *)tile->scratch + args->walk.scratch_bytes);
    StripProduct product = {.strips = walk_box(&args->walk, tile->index % args->walk.n_boxes, tile->scratch),
                            .x = (const float *)tile->in[CONV_X] + group * conv->inputs,
                            .x_stride = conv->groups * conv->inputs,
                            .weights = packed,
                            .taps = {0, args->packing.taps},
                            .joining = args->plan.joining};
    for (size_t i = 0, step = tile->index * blocks; i < blocks; i++, step++) {
        FilterBlock block = block_at(args, tile->in[CONV_WEIGHTS], step);
        product.columns = block.columns;
        product.depth = block.inputs;
        product.tap_stride = block.inputs * ROUND_UP(block.columns, args->gemm->lanes);
        product.out = conv_output_of_part(out, i == 0, i + 1 == blocks);
        gather_filters(args->gemm, block, packed, product.tap_stride, packed + args->block_floats);
        fetch_during(&product, block_at(args, tile->in[CONV_WEIGHTS], step + 1));
        args->kernels->convolve(&product);
        product.x += block.inputs;
        product.first_input += block.inputs;
    }
}

static void streamed_touches(const void *args, size_t index, Range in[], Range out[]) {
    const StripWalk *walk = &((const StreamedArgs *)args)->walk;
    conv_box_touches(walk, index % walk->n_boxes, in, out);
}

WeftStatus lower_streamed_conv(Lowering *l, const Node *node) {
    const Convolution *conv = &conv_plan(node)->conv;
    StreamedArgs args = {*conv_plan(node), filter_packing(conv, l->isa),
                         .gemm = PICK_KERNELS(gemm_kernels, l->isa),
                         .kernels = PICK_KERNELS(direct_kernels, l->isa)};
    args.block_inputs = even_part(conv->inputs, BLOCK_ROWS / args.packing.taps, args.gemm->lanes);
    args.block_floats = args.block_inputs * args.packing.taps * args.gemm->panel_columns;
    TRY(walk_plan(l, &conv->window, MOST_STREAMED_PIXELS, &args.walk));
    size_t lanes = args.gemm->lanes;
    Division across = {CEIL_DIV(conv->outputs, lanes), args.gemm->panel_columns / lanes, 0.4};
    walk_cut_finer(l, &args.walk, conv->groups, conv_pixel_ns(conv, lanes), PACKING_PIXELS, &across);
    args.columns = across.per_tile * lanes;
    args.panels = CEIL_DIV(conv->outputs, args.columns);
    return emit_conv(l, node,
                     (Task){streamed_tile, conv->groups * args.panels * args.walk.n_boxes, ARGS(args),
                            .scratch_bytes = args.walk.scratch_bytes + 2 * args.block_floats * sizeof(float),
                            .touches = streamed_touches});
}
