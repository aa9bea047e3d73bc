/* Cuts direct convolutions into tiles. */
#include "kernels/linear/gemm.h"
#include "kernels/vision/direct.h"
#include "ops/vision/conv_tasks.h"

#include <math.h>

/* The rows of a panel that meet all the strips of a box in turn: they stay in the L2 cache. */
enum { CHUNK_ROWS = 640 };

/* In vector multiply-adds. Small convolutions get smaller tiles, so that every worker has some. */
enum { LEAST_TILE_WORK = 1 << 15, MOST_TILE_WORK = 1 << 19, WANTED_TILES = 16 };

/* A box's inputs stay in the L2 cache, and are enough to pay for fetching a panel. */
enum { MOST_BOX_BYTES = 1 << 18, LEAST_BOX_PIXELS = 48 };

typedef struct {
    ConvPlan plan;
    StripWalk walk;
    size_t panels; /* of each group */
    size_t panels_per_tile, panel_blocks;
    bool weights_first; /* neighbouring tiles share their weights, rather than their pixels */
    size_t taps_per_chunk, inputs_per_chunk;
    const GemmKernels *gemm;
    const DirectKernels *kernels;
} DirectArgs;

/* A chunk is whole taps, or some inputs of one tap. Either way it is contiguous, and the next one follows. */
static void convolve_panel(const DirectArgs *args, StripProduct product) {
    size_t inputs = args->plan.conv.inputs, taps = window_size(&args->plan.conv.window);
    size_t width = ROUND_UP(product.columns, args->gemm->lanes);
    ConvOutput out = product.out;
    const float *x = product.x, *weights = product.weights;
    product.tap_stride = inputs * width;
    product.joining = args->plan.joining;
    for (size_t tap = 0; tap < taps; tap += args->taps_per_chunk) {
        for (size_t c = 0; c < inputs; c += args->inputs_per_chunk) {
            product.taps = (Range){tap, MIN(tap + args->taps_per_chunk, taps)};
            product.depth = MIN(args->inputs_per_chunk, inputs - c);
            product.x = x + c;
            product.first_input = c;
            product.weights = weights + c * width;
            size_t end = (product.taps.end - 1) * inputs + c + product.depth;
            product.ahead = weights + end * width;
            product.ahead_bytes = (product.taps.end - tap) * product.depth * width * sizeof(float);
            product.out = conv_output_of_part(out, tap == 0 && c == 0, end == taps * inputs);
            args->kernels->convolve(&product);
        }
    }
}

static size_t box_of_tile(const DirectArgs *args, size_t index) {
    return args->weights_first ? index % args->walk.n_boxes : index / args->panel_blocks;
}

static void direct_touches(const void *args, size_t index, Range in[], Range out[]) {
    conv_box_touches(&((const DirectArgs *)args)->walk, box_of_tile(args, index), in, out);
}

static void direct_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    const DirectArgs *args = tile->args;
    const Convolution *conv = &args->plan.conv;
    size_t boxes = args->walk.n_boxes, depth = window_size(&conv->window) * conv->inputs;
    size_t block = args->weights_first ? tile->index / boxes : tile->index % args->panel_blocks;
    Strips strips = walk_box(&args->walk, box_of_tile(args, tile->index), tile->scratch);
    ConvOutput out = conv_output_of(tile, &args->plan);
    Range panels = tile_range(block, args->panels_per_tile, conv->groups * args->panels);
    for (size_t panel = panels.first; panel < panels.end; panel++) {
        size_t group = panel / args->panels;
        Range columns = tile_range(panel % args->panels, args->gemm->panel_columns, conv->outputs);
        size_t first_weight =
            group * gemm_packed_floats(args->gemm, depth, conv->outputs) + columns.first * depth;
        convolve_panel(args, (StripProduct){
                                 .strips = strips,
                                 .x = (const float *)tile->in[CONV_X] + group * conv->inputs,
                                 .x_stride = conv->groups * conv->inputs,
                                 .weights = (const float *)tile->in[CONV_WEIGHTS] + first_weight,
                                 .columns = columns.end - columns.first,
                                 .out = conv_output_from(out, group * conv->outputs + columns.first),
                             });
    }
}

static double tile_work(double total) {
    return MIN(MAX(total / WANTED_TILES, LEAST_TILE_WORK), MOST_TILE_WORK);
}

WeftStatus lower_direct_conv(Lowering *l, const Node *node) {
    DirectArgs args = {*conv_plan(node), .gemm = PICK_KERNELS(gemm_kernels, l->isa),
                       .kernels = PICK_KERNELS(direct_kernels, l->isa)};
    const Convolution *conv = &args.plan.conv;
    size_t taps = window_size(&conv->window), pixels = conv->window.batch * window_outputs(&conv->window);
    args.inputs_per_chunk = even_part(conv->inputs, CHUNK_ROWS, 1);
    args.taps_per_chunk = even_part(taps, CHUNK_ROWS / conv->inputs, 1);
    args.panels = CEIL_DIV(conv->outputs, args.gemm->panel_columns);
    args.weights_first = value_elements(node->in[CONV_WEIGHTS]) > value_elements(node->in[CONV_X]);

    size_t panels = conv->groups * args.panels;
    double total = conv_flops(conv) / 2 / args.gemm->lanes, work = tile_work(total);
    double per_pixel = total / pixels;
    double box = args.weights_first ? work * panels / per_pixel : work / per_pixel;
    size_t pixel_bytes = MAX(value_bytes(node->in[CONV_X]) / pixels, 1);
    box = MAX(MIN(box, (double)MOST_BOX_BYTES / pixel_bytes), LEAST_BOX_PIXELS);
    TRY(walk_plan(l, &conv->window, MIN(box, 1024), &args.walk));
    args.walk.merges_taps = conv->groups == 1 && taps * conv->inputs <= CHUNK_ROWS;
    args.panels_per_tile = even_part(panels, lround(work * panels / (per_pixel * args.walk.box_pixels)), 1);
    Division across = {panels, args.panels_per_tile, 0.05};
    walk_cut_finer(l, &args.walk, 1, conv_pixel_ns(conv, conv->outputs) / (double)args.panels, 4, &across);
    args.panels_per_tile = across.per_tile;
    args.panel_blocks = CEIL_DIV(panels, args.panels_per_tile);
    return emit_conv(l, node,
                     (Task){direct_tile, args.walk.n_boxes * args.panel_blocks, ARGS(args),
                            .scratch_bytes = args.walk.scratch_bytes, .touches = direct_touches});
}
