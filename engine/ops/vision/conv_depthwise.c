/* Depthwise convolutions, alone or with the pointwise convolution that widens their input. */
#include "kernels/linear/cut_rows.h"
#include "kernels/vision/direct.h"
#include "ops/vision/conv_tasks.h"

enum { TILE_WORK = 1 << 15 }; /* in vector multiply-adds */

/* A band of the wide image stays in the L2 cache, and is tall enough that its borders, which the next band
 * makes again, cost little. */
enum { BAND_BYTES = 1 << 18, BAND_CHANNELS = 64, LEAST_BAND_LINES = 7 };

typedef struct {
    ConvPlan plan;
    StripWalk walk;
    size_t tile_channels, channel_blocks;
    const GemmKernels *gemm;
    const DepthwiseKernels *kernels;
} DepthwiseArgs;

static WeftStatus plan_boxes(Lowering *l, const Node *node, size_t pixels, DepthwiseArgs *args) {
    *args = (DepthwiseArgs){*conv_plan(node), .gemm = PICK_KERNELS(gemm_kernels, l->isa),
                            .kernels = PICK_KERNELS(depthwise_kernels, l->isa)};
    TRY(walk_plan(l, &args->plan.conv.window, pixels, &args->walk));
    args->walk.merges_taps = true;
    return WEFT_OK;
}

static Range channels_of(const Tile *tile) {
    const DepthwiseArgs *args = tile->args;
    return tile_range(tile->index % args->channel_blocks, args->tile_channels, args->plan.conv.groups);
}

static void depthwise_touches(const void *args, size_t index, Range in[], Range out[]) {
    const DepthwiseArgs *a = args;
    conv_box_touches(&a->walk, index / a->channel_blocks, in, out);
}

/* Whether any box is whole lines, and expands enough pixels at once to get the usual bits. */
static bool lines_are_long(const Window *window) {
    const WindowAxis *width = &window->axes[2];
    return MIN(width->in, width->out) >= LEAST_CUT_ROWS && MAX(width->pad, width->pad_end) < width->size &&
           width->dilation == 1 && window->batch * window->axes[1].out > 1;
}

/* Tiles usually take `channels`. Each does the work of `overhead` pixels again. */
static void cut_channels(const Lowering *l, DepthwiseArgs *args, size_t channels, double vector_ns,
                         double overhead) {
    size_t lanes = args->gemm->lanes, all = args->plan.conv.groups;
    Division across = {CEIL_DIV(all, lanes), CEIL_DIV(channels, lanes), 0.5};
    if (args->plan.algorithm != CONV_EXPANDED || lines_are_long(&args->plan.conv.window))
        walk_cut_finer(l, &args->walk, 1, vector_ns, overhead, &across);
    args->tile_channels = across.per_tile * lanes;
    args->channel_blocks = CEIL_DIV(all, args->tile_channels);
}

static StripProduct product_for(const Tile *tile, Range channels) {
    const DepthwiseArgs *args = tile->args;
    return (StripProduct){
        .strips = walk_box(&args->walk, tile->index / args->channel_blocks, tile->scratch),
        .weights = (const float *)tile->in[CONV_WEIGHTS] + channels.first,
        .tap_stride = ROUND_UP(args->plan.conv.groups, args->gemm->lanes),
        .columns = channels.end - channels.first,
        .out = conv_output_from(conv_output_of(tile, &args->plan), channels.first),
    };
}

static void depthwise_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    const DepthwiseArgs *args = tile->args;
    Range channels = channels_of(tile);
    StripProduct product = product_for(tile, channels);
    product.x = (const float *)tile->in[CONV_X] + channels.first;
    product.x_stride = args->plan.conv.groups;
    args->kernels->convolve(&product);
}

WeftStatus lower_depthwise_conv(Lowering *l, const Node *node) {
    const Convolution *conv = &conv_plan(node)->conv;
    size_t vectors = CEIL_DIV(conv->groups, PICK_KERNELS(gemm_kernels, l->isa)->lanes);
    size_t pixels = TILE_WORK / (window_size(&conv->window) * vectors);
    DepthwiseArgs args;
    TRY(plan_boxes(l, node, MIN(MAX(pixels, 2 * STRIP_ROWS), 1024), &args));
    cut_channels(l, &args, conv->groups, conv_pixel_ns(conv, args.gemm->lanes), 1);
    return emit_conv(l, node,
                     (Task){depthwise_tile, args.walk.n_boxes * args.channel_blocks, ARGS(args),
                            .scratch_bytes = args.walk.scratch_bytes, .touches = depthwise_touches});
}

/* ---- With an expansion ---- */

/* The input lines that so many lines of output read. */
static size_t lines_read(const Window *window, size_t lines) {
    const WindowAxis *height = &window->axes[1];
    return MIN((lines - 1) * height->stride + (height->size - 1) * height->dilation + 1, (size_t)height->in);
}

static size_t band_lines(const Window *window) {
    size_t line_bytes = window->axes[2].in * BAND_CHANNELS * sizeof(float);
    size_t lines = MAX(BAND_BYTES / line_bytes / window->axes[1].stride, LEAST_BAND_LINES);
    return balanced_part(window->axes[1].out, lines, 1);
}

bool expansion_pays(const Convolution *depthwise, int64_t inputs) {
    const Window *window = &depthwise->window;
    if (window->rank != 2 || window->is_transposed || window_is_pointwise(window) ||
        depthwise->groups < 2 * inputs)
        return false;
    size_t lines = band_lines(window), bands = CEIL_DIV(window->axes[1].out, lines);
    size_t band_bytes = lines_read(window, lines) * window->axes[2].in * BAND_CHANNELS * sizeof(float);
    bool repeats_little = 3 * bands * lines_read(window, lines) <= 4 * (size_t)window->axes[1].in;
    return repeats_little && band_bytes <= 4 * BAND_BYTES;
}

/* From the first pixel that the strips read to the last. */
static Range pixels_read(Strips strips) {
    Range read = {SIZE_MAX, 0};
    for (const Strip *strip = strips.items; strip < strips.items + strips.count; strip++) {
        if (!strip->n_taps)
            continue;
        read.first = MIN(read.first, strip->in[0] + strip->taps[0].pixel);
        read.end =
            MAX(read.end, strip->in[strip->rows - 1] + strip->taps[strip->n_taps - 1].pixel + strip->run);
    }
    return read.end ? read : (Range){0};
}

/* Some channels of some pixels of the wide image, which may lie in several panels of the weights. */
static void expand(const Tile *tile, Range pixels, Range channels, float *band, size_t stride) {
    const DepthwiseArgs *args = tile->args;
    size_t inputs = args->plan.expansion.inputs, panel = args->gemm->panel_columns;
    const float *bias = tile->in[CONV_EXPANSION_BIAS];
    for (size_t n = channels.first, end; n < channels.end; n = end) {
        Range columns = tile_range(n / panel, panel, args->plan.conv.groups);
        end = MIN(columns.end, channels.end);
        args->gemm->multiply(
            &(GemmBlock){pixels.end - pixels.first, end - n, inputs,
                         .a = {(const float *)tile->in[CONV_X] + pixels.first * inputs, inputs, 1},
                         .b = (const float *)tile->in[CONV_EXPANSION] + columns.first * inputs + n % panel,
                         .b_stride = ROUND_UP(columns.end - columns.first, args->gemm->lanes),
                         .out = {band + n - channels.first, stride, .bias = bias ? bias + n : NULL,
                                 .activation = args->plan.expansion.activation}});
    }
}

static void expanded_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    const DepthwiseArgs *args = tile->args;
    Range channels = channels_of(tile);
    StripProduct product = product_for(tile, channels);
    Range pixels = pixels_read(product.strips);
    float *band = (float *)((char *)tile->scratch + args->walk.scratch_bytes);
    product.x = band;
    product.x_stride = ROUND_UP(product.columns, args->gemm->lanes);
    product.x_first = pixels.first;
    expand(tile, pixels, channels, band, product.x_stride);
    args->kernels->convolve(&product);
}

WeftStatus lower_expanded_conv(Lowering *l, const Node *node) {
    const Convolution *conv = &conv_plan(node)->conv;
    const Window *window = &conv->window;
    DepthwiseArgs args;
    TRY(plan_boxes(l, node, band_lines(window) * window->axes[2].out, &args));
    double widening =
        (double)window_inputs(window) / (double)window_outputs(window) * args.plan.expansion.inputs;
    double taps = (double)window_size(window),
           lines_again = (double)lines_read(window, 1) / (double)window->axes[1].stride - 1;
    cut_channels(l, &args, BAND_CHANNELS, 2 * (widening + taps) * (double)args.gemm->lanes / FLOPS_PER_NS,
                 MAX(lines_again, 0) * (double)window->axes[2].out * widening / (widening + taps));
    size_t band_bytes =
        lines_read(window, args.walk.box[2]) * window->axes[2].in * BAND_CHANNELS * sizeof(float);
    return emit_conv(l, node,
                     (Task){expanded_tile, args.walk.n_boxes * args.channel_blocks, ARGS(args),
                            .scratch_bytes = args.walk.scratch_bytes + band_bytes,
                            .flops = 2.0 * value_elements(node->in[CONV_X]) * conv->groups,
                            .touches = depthwise_touches});
}
