/* Winograd convolutions. A tile takes some patches all the way from the image to the output, so that nothing
 * transformed leaves its worker's cache. */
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
    size_t patches, patches_per_tile, patch_blocks;
    size_t columns_per_tile, column_blocks;
    size_t inputs_per_chunk;
    size_t input_stride, sum_stride, weight_stride; /* between points, in scratch */
    const GemmKernels *gemm;
    const WinogradKernels *kernels;
} WinogradArgs;

/* One panel's share of one chunk of the inputs. */
typedef struct {
    size_t rows, columns, width;
    Range inputs;
    const float *weights; /* the panel's */
    const float *next;    /* where the next step's weights start */
    Points image, sums;
    float *spare;
} Step;

static void multiply_points(const WinogradArgs *args, const Step *step) {
    const ConvPlan *plan = &args->plan;
    size_t depth = step->inputs.end - step->inputs.first, points = winograd_points(plan);
    size_t stored_stride = plan->conv.inputs * step->width, floats = depth * step->width;
    const float *weights = step->weights + step->inputs.first * step->width;
    size_t stride = plan->transforms_ahead ? stored_stride : args->weight_stride;
    if (!plan->transforms_ahead) {
        args->kernels->weights(plan->patch, (Points){(float *)weights, stored_stride, step->width}, depth,
                               plan->conv.window.is_transposed, (Points){step->spare, stride, step->width});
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
            .out = {step->sums.data + point * step->sums.point_stride, step->sums.row_stride,
                    step->inputs.first > 0},
        };
        if (plan->transforms_ahead) {
            block.ahead = point + 1 < points ? block.b + stride : step->next;
            block.ahead_bytes = floats * sizeof(float);
        } else if (point < points_per_tap * WINOGRAD_TAPS) {
            size_t part = floats / points_per_tap;
            block.ahead = step->next + point / points_per_tap * stored_stride + point % points_per_tap * part;
            block.ahead_bytes = part * sizeof(float);
        }
        args->gemm->multiply(&block);
    }
}

static void winograd_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    const WinogradArgs *args = tile->args;
    const ConvPlan *plan = &args->plan;
    const Convolution *conv = &plan->conv;
    size_t block = tile->index / args->patch_blocks, group = block / args->column_blocks;
    Range patches = tile_range(tile->index % args->patch_blocks, args->patches_per_tile, args->patches);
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
            step.weights = weights + n * depth;
            step.next = n + panel < columns.end
                            ? step.weights + panel * depth + c * panel
                            : weights + columns.first * depth + step.inputs.end % inputs * step.width;
            step.sums = (Points){sums + kept * points * args->sum_stride, args->sum_stride, step.width};
            multiply_points(args, &step);
            if (step.inputs.end < inputs)
                continue;
            ConvOutput out = conv_output_from(conv_output_of(tile, plan), group * conv->outputs + n);
            PlainOperands plain = {.x = {x, conv->groups * inputs, inputs},
                                   .grid = &args->input_grid,
                                   .filters = step.weights + transformed * step.width,
                                   .width = step.width,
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

static void cut_tiles(WinogradArgs *args) {
    const Convolution *conv = &args->plan.conv;
    TileLimits most = args->plan.transforms_ahead ? with_stored_weights : with_fresh_weights;
    args->patches_per_tile = balanced_part(args->patches, most.patches, 1);
    if (args->patches >= 2 * ENOUGH_BLOCKS * args->patches_per_tile)
        args->patches_per_tile = ROUND_UP(args->patches_per_tile, args->gemm->tile_rows);
    args->patch_blocks = CEIL_DIV(args->patches, args->patches_per_tile);
    args->inputs_per_chunk = even_part(conv->inputs, most.inputs, args->gemm->lanes);
    size_t columns = args->patch_blocks < ENOUGH_BLOCKS ? with_fresh_weights.columns : most.columns;
    args->columns_per_tile = even_part(conv->outputs, columns, args->gemm->panel_columns);
    args->column_blocks = CEIL_DIV(conv->outputs, args->columns_per_tile);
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
    size_t panel = args.gemm->panel_columns;
    size_t kept_panels =
        args.inputs_per_chunk < (size_t)plan->conv.inputs ? args.columns_per_tile / panel : 1;
    args.input_stride = winograd_point_stride(args.patches_per_tile * args.inputs_per_chunk);
    args.sum_stride = winograd_point_stride(args.patches_per_tile * panel);
    args.weight_stride = plan->transforms_ahead ? 0 : winograd_point_stride(args.inputs_per_chunk * panel);
    size_t floats = args.input_stride + args.weight_stride + kept_panels * args.sum_stride;
    return emit_conv(l, node,
                     (Task){winograd_tile, plan->conv.groups * args.column_blocks * args.patch_blocks,
                            ARGS(args), .scratch_bytes = winograd_points(plan) * floats * sizeof(float)});
}
