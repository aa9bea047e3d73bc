/* PartialWeightGradient. A tile sums one block of the filters over one split of the pixels, and writes it in
 * the model's order. Splits depend on the shape alone and are added in order, so the bits never vary. */
#include "kernels/linear/cut_rows.h"
#include "kernels/linear/gemm.h"
#include "ops/vision/conv_slices.h"
#include "ops/vision/conv_tasks.h"

enum { WANTED_TILES = 16, MOST_TILES = 256, LEAST_SPLIT_PIXELS = 512 };
static const double MOST_TILE_FLOPS = 1e8;

/* What one step multiplies stays in the L2 cache. */
enum { STEP_PIXELS = 128, DIRECT_ROWS = 288, DIRECT_COLUMNS = 128 };
enum { STEP_PATCHES = 36, WINOGRAD_BLOCK = 64, WINOGRAD_ROWS = 6 };

/* How the filters are cut. A depthwise convolution counts as one group with one input. */
typedef struct {
    size_t groups, inputs, outputs, taps;
    size_t block_inputs, block_outputs;
    size_t input_blocks, output_blocks;
} Filters;

static Filters filters_of(const ConvPlan *plan, const GemmKernels *gemm) {
    const Convolution *conv = &plan->conv;
    Filters f = {conv->groups, conv->inputs, conv->outputs, window_size(&conv->window)};
    if (plan->algorithm == CONV_DEPTHWISE)
        f = (Filters){1, 1, conv->groups, f.taps};
    bool is_winograd = plan->algorithm == CONV_WINOGRAD;
    size_t most_inputs = is_winograd ? WINOGRAD_BLOCK : DIRECT_ROWS / f.taps;
    f.block_inputs =
        MIN(even_part(f.inputs, most_inputs, most_inputs < gemm->lanes ? 1 : gemm->lanes), f.inputs);
    f.block_outputs = even_part(f.outputs, is_winograd ? WINOGRAD_BLOCK : DIRECT_COLUMNS, gemm->lanes);
    f.input_blocks = CEIL_DIV(f.inputs, f.block_inputs);
    f.output_blocks = CEIL_DIV(f.outputs, f.block_outputs);
    return f;
}

static size_t count_blocks(const Filters *f) {
    return f->groups * f->input_blocks * f->output_blocks;
}

int weight_gradient_splits(const ConvPlan *plan, Isa isa) {
    Filters filters = filters_of(plan, PICK_KERNELS(gemm_kernels, isa));
    size_t pixels = plan->conv.window.batch * window_outputs(&plan->conv.window);
    size_t tiles = MIN(MAX(conv_flops(&plan->conv) / MOST_TILE_FLOPS, WANTED_TILES), MOST_TILES);
    return MAX(MIN(tiles / count_blocks(&filters), pixels / LEAST_SPLIT_PIXELS), 1);
}

typedef struct {
    ConvPlan plan;
    Filters filters;
    StripWalk walk;
    size_t steps; /* boxes, or runs of patches */
    size_t patches_per_step;
    size_t sum_floats; /* of a block */
    const GemmKernels *gemm;
    const GatherKernels *gather;
    const WinogradKernels *winograd;
} GradientArgs;

typedef struct {
    ImageSlice x, dy;
    Range steps;
    size_t width; /* of the rows of sums */
    float *sums;  /* [input][tap][output], which start as zeros */
    float *spare;
    float *filters; /* where the sums will go */
} Block;

/* ---- Mending: the gradients of some inputs are summed again, from their own terms alone ---- */

typedef struct {
    uint16_t items[DIRECT_ROWS];
    size_t count;
} Inputs;

static void start_again(const GradientArgs *args, const Block *block, size_t input, Inputs *inputs) {
    size_t floats = args->filters.taps * block->width;
    memset(block->sums + input * floats, 0, floats * sizeof(float));
    inputs->items[inputs->count++] = (uint16_t)input;
}

/* `pixels` are counted through the whole batch. */
static void add_pixels(const GradientArgs *args, const Block *block, const Inputs *inputs, Range pixels) {
    const Window *window = &args->plan.conv.window;
    size_t outputs = window_outputs(window), image_floats = window_inputs(window) * block->x.stride;
    Tap *taps = (Tap *)block->spare;
    PixelTerms terms = {.x = block->x,
                        .taps = taps,
                        .window_size = args->filters.taps,
                        .inputs = inputs->items,
                        .n_inputs = inputs->count,
                        .columns = block->dy.channels,
                        .sums = block->sums};
    for (size_t pixel = pixels.first; pixel < pixels.end; pixel++) {
        terms.x.data = block->x.data + pixel / outputs * image_floats;
        terms.n_taps = window_taps(window, pixel % outputs, taps);
        terms.dy = block->dy.data + pixel * block->dy.stride;
        args->gather->add_pixel_terms(&terms);
    }
}

/* Unfolded windows hold zeros for the padding, which an infinite gradient turns into NaN. */
static void mend_direct(const GradientArgs *args, const Block *block) {
    size_t floats = args->filters.taps * block->width;
    Inputs inputs = {.count = 0};
    if (window_is_pointwise(&args->plan.conv.window))
        return;
    for (size_t c = 0; c < block->x.channels; c++)
        if (args->gather->has_nan(block->sums + c * floats, floats))
            start_again(args, block, c, &inputs);
    for (size_t box = block->steps.first; inputs.count && box < block->steps.end; box++)
        add_pixels(args, block, &inputs, walk_box(&args->walk, box, block->spare).pixels);
}

static void mend_winograd(const GradientArgs *args, const Block *block, const float *sizes) {
    const ConvPlan *plan = &args->plan;
    PatchGrid x_grid = winograd_input_grid(plan), dy_grid = winograd_output_grid(plan);
    Range patches = {block->steps.first * args->patches_per_step,
                     MIN(block->steps.end * args->patches_per_step, winograd_patches(plan))};
    Inputs inputs = {.count = 0};
    for (size_t c = 0; c < block->x.channels; c++) {
        GradientSums sums = {.m = plan->patch,
                             .patches = patches,
                             .x_grid = &x_grid,
                             .dy_grid = &dy_grid,
                             .x = {block->x.data + c, block->x.stride, 1},
                             .dy = block->dy,
                             .sums = block->sums + c * WINOGRAD_TAPS * block->width,
                             .sizes = sizes + c * block->width};
        if (!args->winograd->gradient_holds(&sums))
            start_again(args, block, c, &inputs);
    }
    for (size_t index = patches.first; inputs.count && index < patches.end; index++) {
        Patch patch = patch_at(&dy_grid, index, plan->patch);
        for (int i = 0; i < plan->patch && patch_has(&dy_grid, patch, i, 0); i++) {
            size_t first = patch_pixel(&dy_grid, patch, i, 0);
            add_pixels(args, block, &inputs,
                       (Range){first, first + MIN(dy_grid.width - patch.column, plan->patch)});
        }
    }
}

/* ---- The three ways to sum a block ---- */

static void sum_depthwise(const GradientArgs *args, const Block *block) {
    for (size_t box = block->steps.first; box < block->steps.end; box++)
        args->gather->correlate(walk_box(&args->walk, box, block->spare), block->x, block->dy.data,
                                block->sums, block->width);
}

static void sum_direct(const GradientArgs *args, const Block *block) {
    size_t taps = args->filters.taps, inputs = block->x.channels, rows = taps * inputs, width = block->width;
    float *by_tap = block->spare, *packed = by_tap + args->sum_floats;
    float *strips = packed + ROUND_UP(args->walk.box_pixels * width, 16);
    float *patches = strips + args->walk.scratch_bytes / sizeof(float);
    for (size_t box = block->steps.first; box < block->steps.end; box++) {
        Strips listed = walk_box(&args->walk, box, strips);
        size_t pixels = listed.pixels.end - listed.pixels.first;
        Matrix dy = {block->dy.data + listed.pixels.first * block->dy.stride, block->dy.stride, 1};
        args->gather->unfold(listed, block->x, taps, patches);
        args->gemm->pack(packed, dy, pixels, block->dy.channels);
        args->gemm->multiply(&(GemmBlock){
            rows, width, pixels, .a = {patches, 1, rows}, .b = packed,
            .out = {by_tap, width, box > block->steps.first},
            .ahead = box == block->steps.first ? block->filters : NULL, .ahead_bytes = rows * sizeof(float),
            .ahead_runs = block->dy.channels, .ahead_stride = args->filters.inputs * taps * sizeof(float)});
    }
    for (size_t tap = 0; tap < taps && block->steps.first < block->steps.end; tap++)
        args->gemm->copy(block->sums + tap * width, taps * width,
                         (Matrix){by_tap + tap * inputs * width, width, 1}, inputs, width);
    mend_direct(args, block);
}

static size_t direct_spare_floats(const GradientArgs *args) {
    const Filters *f = &args->filters;
    size_t pixels = args->walk.box_pixels;
    return args->sum_floats + ROUND_UP(pixels * f->block_outputs, 16) + pixels * f->taps * f->block_inputs;
}

/* The image, the gradient and their products, one after the other. */
static float *place_points(const GradientArgs *args, size_t width, float *spare, Points points[3]) {
    size_t inputs = ROUND_UP(args->filters.block_inputs, args->gemm->lanes);
    points[0] = (Points){NULL, winograd_point_stride(args->patches_per_step * inputs), inputs};
    points[1] = (Points){NULL, winograd_point_stride(args->patches_per_step * width), width};
    points[2] = (Points){NULL, winograd_point_stride(WINOGRAD_ROWS * width), width};
    for (int i = 0; spare && i < 3; i++) {
        points[i].data = spare;
        spare += winograd_points(&args->plan) * points[i].point_stride;
    }
    return spare;
}

/* Fetches where some inputs of every `period`th filter will go, so that writing them waits for nothing. */
static void fetch_filters(const GradientArgs *args, const Block *block, Range inputs, size_t first,
                          size_t period) {
    size_t taps = args->filters.taps;
    for (size_t n = first; n < block->dy.channels; n += period)
        for (size_t i = inputs.first * taps; i < inputs.end * taps; i += CACHE_LINE / sizeof(float))
            __builtin_prefetch(block->filters + n * args->filters.inputs * taps + i, 0, 2);
}

static void sum_winograd(const GradientArgs *args, const Block *block) {
    const ConvPlan *plan = &args->plan;
    PatchGrid input_grid = winograd_input_grid(plan), output_grid = winograd_output_grid(plan);
    Points points[3], *image = points, *gradient = points + 1, *products = points + 2;
    float *sizes = place_points(args, block->width, block->spare, points);
    memset(sizes, 0, block->x.channels * block->width * sizeof(float));
    for (size_t step = block->steps.first; step < block->steps.end; step++) {
        Range patches = tile_range(step, args->patches_per_step, winograd_patches(plan));
        args->winograd->input(plan->patch, &input_grid, patches, block->x, *image);
        args->winograd->gradient(plan->patch, &output_grid, patches, block->dy, *gradient);
        for (size_t c = 0; c < block->x.channels; c += WINOGRAD_ROWS) {
            size_t rows = MIN(block->x.channels - c, WINOGRAD_ROWS);
            for (size_t point = 0; point < winograd_points(plan); point++) {
                if (step == block->steps.first)
                    fetch_filters(args, block, (Range){c, c + rows}, point, winograd_points(plan));
                args->gemm->multiply(&(GemmBlock){
                    rows, block->width, patches.end - patches.first,
                    .a = {image->data + point * image->point_stride + c, 1, image->row_stride},
                    .b = gradient->data + point * gradient->point_stride, .b_stride = block->width,
                    .out = {products->data + point * products->point_stride, block->width}});
            }
            args->winograd->weight_gradient(plan->patch, *products, rows,
                                            block->sums + c * WINOGRAD_TAPS * block->width,
                                            sizes + c * block->width);
        }
    }
    mend_winograd(args, block, sizes);
}

static size_t winograd_spare_floats(const GradientArgs *args) {
    Points points[3];
    place_points(args, args->filters.block_outputs, NULL, points);
    return winograd_points(&args->plan) *
               (points[0].point_stride + points[1].point_stride + points[2].point_stride) +
           args->filters.block_inputs * args->filters.block_outputs;
}

/* ---- The task ---- */

static void gradient_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    const GradientArgs *args = tile->args;
    const Filters *f = &args->filters;
    size_t index = tile->index % count_blocks(f), split = tile->index / count_blocks(f);
    size_t group = index / f->input_blocks / f->output_blocks, splits = args->plan.splits;
    Range inputs = tile_range(index % f->input_blocks, f->block_inputs, f->inputs);
    Range outputs = tile_range(index / f->input_blocks % f->output_blocks, f->block_outputs, f->outputs);
    size_t first_output = group * f->outputs + outputs.first, columns = outputs.end - outputs.first;
    size_t rows = (inputs.end - inputs.first) * f->taps;
    size_t filter = (split * f->groups * f->outputs + first_output) * f->inputs + inputs.first;
    Block block = {
        .x = {(const float *)tile->in[0] + group * f->inputs + inputs.first, f->groups * f->inputs,
              inputs.end - inputs.first},
        .dy = {(const float *)tile->in[1] + first_output, f->groups * f->outputs, columns},
        .steps = {split * args->steps / splits, (split + 1) * args->steps / splits},
        .width = ROUND_UP(columns, args->gemm->lanes),
        .sums = tile->scratch,
        .spare = (float *)tile->scratch + args->sum_floats,
        .filters = (float *)tile->out[0] + filter * f->taps,
    };
    memset(block.sums, 0, rows * block.width * sizeof(float));
    if (args->plan.algorithm == CONV_DEPTHWISE) {
        block.x = (ImageSlice){block.x.data + first_output, f->outputs, columns};
        sum_depthwise(args, &block);
    } else {
        (args->plan.algorithm == CONV_WINOGRAD ? sum_winograd : sum_direct)(args, &block);
    }
    size_t stride = f->inputs * f->taps, band = args->gemm->lanes;
    for (size_t first = 0; first < columns; first += band) /* few enough streams for the prefetcher */
        args->gemm->copy(block.filters + first * stride, stride, (Matrix){block.sums + first, 1, block.width},
                         MIN(columns - first, band), rows);
}

/* More workers get fewer inputs in a block. The splits would change the sums, and the outputs what is mended.
 * So would a product of very few rows, which for Winograd leaves only blocks whose last rows are enough. */
static void cut_finer(const Lowering *l, const ConvPlan *plan, Filters *f) {
    enum { FINE_WINOGRAD_BLOCK = 2 * WINOGRAD_ROWS + LEAST_CUT_ROWS };
    bool is_winograd = plan->algorithm == CONV_WINOGRAD;
    if (is_winograd ? f->block_inputs != WINOGRAD_BLOCK || f->inputs % WINOGRAD_BLOCK
                    : f->taps < LEAST_CUT_ROWS)
        return;
    size_t unit = is_winograd ? FINE_WINOGRAD_BLOCK : 1, copies = plan->splits * f->groups * f->output_blocks;
    Division inputs = {f->inputs / unit, f->block_inputs / unit, is_winograd ? 1 : 2};
    double unit_ns = conv_flops(&plan->conv) / FLOPS_PER_NS / (double)(copies * inputs.units);
    if (!cut_for_workers(l, copies, unit_ns, &inputs, NULL))
        return;
    f->block_inputs = is_winograd ? unit : inputs.per_tile;
    f->input_blocks = CEIL_DIV(f->inputs, f->block_inputs);
}

static WeftStatus gradient_lower(Lowering *l, const Node *node) {
    const ConvPlan *plan = conv_plan(node);
    GradientArgs args = {*plan, .gemm = PICK_KERNELS(gemm_kernels, l->isa),
                         .gather = PICK_KERNELS(gather_kernels, l->isa),
                         .winograd = PICK_KERNELS(winograd_kernels, l->isa)};
    args.filters = filters_of(plan, args.gemm);
    cut_finer(l, plan, &args.filters);
    const Filters *f = &args.filters;
    args.sum_floats = ROUND_UP(f->block_inputs * f->taps * f->block_outputs, 16);
    size_t floats = args.sum_floats;
    if (plan->algorithm == CONV_WINOGRAD) {
        size_t patches = winograd_patches(plan);
        args.patches_per_step = even_part(CEIL_DIV(patches, plan->splits), STEP_PATCHES, 1);
        args.steps = CEIL_DIV(patches, args.patches_per_step);
        floats += winograd_spare_floats(&args);
    } else {
        TRY(walk_plan(l, &plan->conv.window, STEP_PIXELS, &args.walk));
        args.walk.merges_taps = plan->algorithm == CONV_DIRECT && f->groups == 1 && f->input_blocks == 1;
        args.steps = args.walk.n_boxes;
        floats += direct_spare_floats(&args);
    }
    return emit(l, (Task){gradient_tile, plan->splits * count_blocks(f), ARGS(args),
                          .scratch_bytes = floats * sizeof(float) + args.walk.scratch_bytes,
                          .flops = conv_flops(&plan->conv)});
}

static void gradient_infer(Builder *b, Node *node) {
    const ConvPlan *plan = conv_plan(node);
    Shape weights = conv_weights_shape(&plan->conv);
    set_output(node, 0, WEFT_FLOAT32, SHAPE(plan->splits, shape_elements(&weights)));
}

const OpDef weight_gradient_ops[] = {
    {"PartialWeightGradient", DOMAIN_WEFT, .inputs = {2}, .infer = gradient_infer, .lower = gradient_lower,
     .slicing = &weight_gradient_slicing},
    {0},
};
