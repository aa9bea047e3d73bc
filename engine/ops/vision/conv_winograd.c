/* Winograd convolutions. A tile takes some patches all the way from the image to the output, so that nothing
 * transformed leaves its worker's cache. */
#include "kernels/linear/cut_rows.h"
#include "kernels/linear/gemm.h"
#include "ops/vision/conv_tasks.h"

static PatchGrid grid_of(const ConvPlan *plan) {
    const WindowAxis *axes = plan->conv.window.axes;
    return (PatchGrid){CEIL_DIV(axes[2].out, plan->patch), CEIL_DIV(axes[1].out, plan->patch)};
}

PatchGrid winograd_input_grid(const ConvPlan *plan) {
    const Window *window = &plan->conv.window;
    const WindowAxis *height = &window->axes[1], *width = &window->axes[2];
    PatchGrid grid = grid_of(plan);
    grid.width = width->in;
    grid.height = height->in;
    grid.left = window->is_transposed ? width->pad - 2 : -width->pad;
    grid.top = window->is_transposed ? height->pad - 2 : -height->pad;
    return grid;
}

PatchGrid winograd_output_grid(const ConvPlan *plan) {
    PatchGrid grid = grid_of(plan);
    grid.width = plan->conv.window.axes[2].out;
    grid.height = plan->conv.window.axes[1].out;
    return grid;
}

size_t winograd_patches(const ConvPlan *plan) {
    PatchGrid grid = grid_of(plan);
    return plan->conv.window.batch * plan->conv.window.axes[0].out * grid.down * grid.across;
}

typedef struct {
    ConvPlan plan;
    PatchGrid input_grid, output_grid;
    size_t patches, patches_per_tile, patch_blocks, patch_unit;
    size_t columns_per_tile, column_blocks;
    size_t inputs_per_chunk;
    size_t input_stride, sum_stride, weight_stride; /* between points, in scratch */
    const GemmKernels *gemm;
    const WinogradKernels *kernels;
} WinogradArgs;

/* The share of one panel, or of some of its vectors, in one chunk of the inputs. */
typedef struct {
    size_t rows, columns, width;
    Range inputs;
    size_t panel_width;
    const float *weights; /* from the step's first column */
    const float *next;    /* where the next step's weights start */
    Points image, sums;
    float *spare;
} Step;

static void fetch_rows(GemmBlock *block, const Step *step, const float *first, size_t rows) {
    bool is_whole = step->width == step->panel_width;
    block->ahead = first;
    block->ahead_bytes = (is_whole ? rows : 1) * step->width * sizeof(float);
    block->ahead_runs = is_whole ? 0 : rows;
    block->ahead_stride = is_whole ? 0 : step->panel_width * sizeof(float);
}

static void multiply_points(const WinogradArgs *args, const Step *step) {
    const ConvPlan *plan = &args->plan;
    size_t depth = step->inputs.end - step->inputs.first, points = winograd_points(plan);
    size_t stored_stride = plan->conv.inputs * step->panel_width;
    const float *weights = step->weights + step->inputs.first * step->panel_width;
    size_t stride = plan->transforms_ahead ? stored_stride : args->weight_stride;
    if (!plan->transforms_ahead) {
        args->kernels->weights(plan->patch, (Points){(float *)weights, stored_stride, step->panel_width},
                               depth, plan->conv.window.is_transposed,
                               (Points){step->spare, stride, step->width});
        weights = step->spare;
    }
    size_t points_per_tap = points / WINOGRAD_TAPS;
    for (size_t point = 0; point < points; point++) {
        GemmBlock block = {
            step->rows,
            step->width,
            depth,
            .a = {step->image.data + point * step->image.point_stride, step->image.row_stride, 1},
            .b = weights + point * stride,
            .b_stride = plan->transforms_ahead ? step->panel_width : step->width,
            .out = {step->sums.data + point * step->sums.point_stride, step->sums.row_stride,
                    step->inputs.first > 0},
        };
        if (plan->transforms_ahead) {
            fetch_rows(&block, step, point + 1 < points ? block.b + stride : step->next, depth);
        } else if (point < points_per_tap * WINOGRAD_TAPS) {
            size_t rows = CEIL_DIV(depth, points_per_tap), first = point % points_per_tap * rows;
            fetch_rows(&block, step,
                       step->next + point / points_per_tap * stored_stride + first * step->panel_width, rows);
        }
        args->gemm->multiply(&block);
    }
}

static Range patches_of_tile(const WinogradArgs *args, size_t index) {
    return nth_part(index % args->patch_blocks, args->patch_blocks, args->patches, args->patch_unit);
}

/* Narrows an image's bytes to the lines that some patches of `side` pixels cover. */
static Range lines_touched(const WinogradArgs *args, const PatchGrid *grid, Range patches, int side,
                           Range bytes) {
    size_t images = args->patches / (grid->across * grid->down), lines[2];
    for (int end = 0; end < 2; end++) {
        size_t index = end ? patches.end - 1 : patches.first;
        ptrdiff_t row = patch_at(grid, index, args->plan.patch).row + end * side;
        lines[end] = index / (grid->across * grid->down) * grid->height + MIN(MAX(row, 0), grid->height);
    }
    return range_times((Range){lines[0], lines[1]}, bytes.end / (images * grid->height));
}

static void winograd_touches(const void *args, size_t index, Range in[], Range out[]) {
    const WinogradArgs *a = args;
    Range patches = patches_of_tile(a, index);
    in[CONV_X] = lines_touched(a, &a->input_grid, patches, a->plan.patch + 2, in[CONV_X]);
    out[0] = lines_touched(a, &a->output_grid, patches, a->plan.patch, out[0]);
    conv_touches_like_output(in, out);
}

static void winograd_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    const WinogradArgs *args = tile->args;
    const ConvPlan *plan = &args->plan;
    const Convolution *conv = &plan->conv;
    size_t block = tile->index / args->patch_blocks, group = block / args->column_blocks;
    Range patches = patches_of_tile(args, tile->index);
    Range columns = tile_range(block % args->column_blocks, args->columns_per_tile, conv->outputs);
    size_t points = winograd_points(plan), panel = args->gemm->panel_columns, inputs = conv->inputs;
    size_t transformed = plan->transforms_ahead ? points * inputs : 0,
           depth = transformed + WINOGRAD_TAPS * inputs;
    const float *x = (const float *)tile->in[CONV_X] + group * inputs;
    const float *weights =
        (const float *)tile->in[CONV_WEIGHTS] + group * gemm_packed_floats(args->gemm, depth, conv->outputs);
    Step step = {patches.end - patches.first,
                 .image = {tile->scratch, args->input_stride, args->inputs_per_chunk}};
    step.spare = step.image.data + points * args->input_stride;
    float *sums = step.spare + points * args->weight_stride;

    for (size_t c = 0; c < inputs; c += args->inputs_per_chunk) {
        step.inputs = (Range){c, MIN(c + args->inputs_per_chunk, inputs)};
        args->kernels->input(plan->patch, &args->input_grid, patches,
                             (ImageSlice){x + c, conv->groups * inputs, step.inputs.end - c}, step.image);
        for (size_t n = columns.first; n < columns.end; n += panel) {
            size_t kept = args->inputs_per_chunk < inputs ? (n - columns.first) / panel : 0;
            step.columns = MIN(panel, columns.end - n);
            step.width = ROUND_UP(step.columns, args->gemm->lanes);
            size_t within = n % panel;
            step.panel_width = ROUND_UP(MIN(panel, conv->outputs - (n - within)), args->gemm->lanes);
            step.weights = weights + (n - within) * depth + within;
            step.next = n + panel < columns.end ? step.weights + panel * depth + c * panel
                                                : weights + (columns.first - within) * depth + within +
                                                      step.inputs.end % inputs * step.panel_width;
            step.sums = (Points){sums + kept * points * args->sum_stride, args->sum_stride, step.width};
            multiply_points(args, &step);
            if (step.inputs.end < inputs)
                continue;
            ConvOutput out = conv_output_from(conv_output_of(tile, plan), group * conv->outputs + n);
            PlainOperands plain = {.x = {x, conv->groups * inputs, inputs},
                                   .grid = &args->input_grid,
                                   .filters = step.weights + transformed * step.panel_width,
                                   .width = step.panel_width,
                                   .flips = conv->window.is_transposed,
                                   .joining = plan->joining};
            args->kernels->output(plan->patch, &args->output_grid, patches, step.sums, step.columns, &plain,
                                  &out);
        }
    }
}

typedef struct {
    size_t patches, inputs, columns;
} TileLimits;

/* Stored transforms leave only the image to keep in the cache. Otherwise many patches must share the
 * transform of each filter, and the sums of few columns are all that fits beside them. */
static const TileLimits with_stored_weights = {24, 128, 256}, with_fresh_weights = {66, 32, 64};

enum { ENOUGH_BLOCKS = 8 };
enum { WEIGHT_PATCHES = 12 }; /* take as long as fetching or transforming their weights does */

static void cut_tiles(WinogradArgs *args) {
    const Convolution *conv = &args->plan.conv;
    TileLimits most = args->plan.transforms_ahead ? with_stored_weights : with_fresh_weights;
    args->patches_per_tile = balanced_part(args->patches, most.patches, 1);
    args->patch_unit =
        args->patches >= 2 * ENOUGH_BLOCKS * args->patches_per_tile ? args->gemm->tile_rows : 1;
    args->patch_blocks = CEIL_DIV(args->patches, ROUND_UP(args->patches_per_tile, args->patch_unit));
    args->inputs_per_chunk = even_part(conv->inputs, most.inputs, args->gemm->lanes);
    size_t columns = args->patch_blocks < ENOUGH_BLOCKS ? with_fresh_weights.columns : most.columns;
    args->columns_per_tile = even_part(conv->outputs, columns, args->gemm->panel_columns);
}

/* Each tile transforms its patches again, and fetches or even transforms its weights. */
static void cut_finer(const Lowering *l, WinogradArgs *args) {
    const ConvPlan *plan = &args->plan;
    size_t lanes = args->gemm->lanes, unit = args->patch_unit, units = most_parts(args->patches, unit);
    Division down = {units, CEIL_DIV(units, args->patch_blocks), WEIGHT_PATCHES / (double)unit,
                     .least = CEIL_DIV(LEAST_CUT_ROWS, unit)};
    Division across = {CEIL_DIV(plan->conv.outputs, lanes), args->columns_per_tile / lanes, 0.8,
                       .block = args->gemm->panel_columns / lanes};
    double unit_ns = 2.0 * (double)(unit * winograd_points(plan) * plan->conv.inputs * lanes) / FLOPS_PER_NS;
    if (args->patches < LEAST_CUT_ROWS || !cut_for_workers(l, plan->conv.groups, unit_ns, &down, &across))
        return;
    args->patch_blocks = MIN(CEIL_DIV(units, down.per_tile), most_parts(args->patches, LEAST_CUT_ROWS));
    args->columns_per_tile = across.per_tile * lanes;
}

WeftStatus lower_winograd_conv(Lowering *l, const Node *node) {
    const ConvPlan *plan = conv_plan(node);
    WinogradArgs args = {*plan,
                         winograd_input_grid(plan),
                         winograd_output_grid(plan),
                         winograd_patches(plan),
                         .gemm = PICK_KERNELS(gemm_kernels, l->isa),
                         .kernels = PICK_KERNELS(winograd_kernels, l->isa)};
    cut_tiles(&args);
    cut_finer(l, &args);
    args.patches_per_tile = longest_part(args.patch_blocks, args.patches, args.patch_unit);
    args.column_blocks = CEIL_DIV(plan->conv.outputs, args.columns_per_tile);
    size_t panel = args.gemm->panel_columns;
    size_t kept_panels =
        args.inputs_per_chunk < (size_t)plan->conv.inputs ? CEIL_DIV(args.columns_per_tile, panel) : 1;
    args.input_stride = winograd_point_stride(args.patches_per_tile * args.inputs_per_chunk);
    args.sum_stride = winograd_point_stride(args.patches_per_tile * panel);
    args.weight_stride = plan->transforms_ahead ? 0 : winograd_point_stride(args.inputs_per_chunk * panel);
    size_t floats = args.input_stride + args.weight_stride + kept_panels * args.sum_stride;
    return emit_conv(l, node,
                     (Task){winograd_tile, plan->conv.groups * args.column_blocks * args.patch_blocks,
                            ARGS(args), .scratch_bytes = winograd_points(plan) * floats * sizeof(float),
                            .touches = winograd_touches});
}
