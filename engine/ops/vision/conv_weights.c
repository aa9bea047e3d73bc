/* PackConvWeights: from the model's order to the one that the kernels read. */
#include "ops/linear/kernels/gemm.h"
#include "ops/vision/conv_tasks.h"

/* It says nothing of the image, so plans for all shapes share the result. */
typedef struct {
    int64_t groups, inputs, outputs, taps;
    int64_t is_transposed;
    int64_t panel_columns;
    int64_t patch; /* Winograd's, if the weights are transformed too */
} FilterPacking;

Value *op_pack_conv_weights(Builder *b, const ConvPlan *plan, Value *weights) {
    const Convolution *conv = &plan->conv;
    const GemmKernels *gemm = PICK_KERNELS(gemm_kernels, b->isa);
    FilterPacking packing = {conv->groups,
                             conv->inputs,
                             conv->outputs,
                             window_size(&conv->window),
                             conv->window.is_transposed,
                             gemm->panel_columns,
                             plan->transforms_ahead ? plan->patch : 0};
    if (plan->algorithm == CONV_DEPTHWISE)
        packing =
            (FilterPacking){1, 1, conv->groups, packing.taps, false, ROUND_UP(conv->groups, gemm->lanes)};
    return build(b, "PackConvWeights", INPUTS(weights),
                 ATTRS(bytes_attr("packing", &packing, sizeof packing)));
}

static int64_t packed_taps(const FilterPacking *p) {
    return p->patch ? (p->patch + 2) * (p->patch + 2) : p->taps;
}

static void pack_infer(Builder *b, Node *node) {
    const FilterPacking *p = attr_bytes(node, "packing");
    size_t floats =
        gemm_packed_floats(PICK_KERNELS(gemm_kernels, b->isa), packed_taps(p) * p->inputs, p->outputs);
    set_output(node, 0, WEFT_FLOAT32, SHAPE(p->groups, floats));
}

typedef struct {
    FilterPacking packing;
    size_t panels, blocks, inputs_per_block;
    const GemmKernels *gemm;
    const WinogradKernels *winograd;
} PackArgs;

/* to[tap * tap_stride + input * width + column] */
static void gather_filters(const PackArgs *args, const float *weights, size_t inputs, size_t columns,
                           float *to, size_t tap_stride, float *spare) {
    const FilterPacking *p = &args->packing;
    size_t width = ROUND_UP(columns, args->gemm->lanes), taps = p->taps;
    size_t input_stride = p->is_transposed ? p->outputs * taps : taps;
    size_t output_stride = p->is_transposed ? taps : p->inputs * taps;
    for (size_t tap = 0; columns < width && tap < taps; tap++)
        memset(to + tap * tap_stride, 0, inputs * width * sizeof(float));
    if (taps == 1) {
        args->gemm->copy(to, width, (Matrix){weights, input_stride, output_stride}, inputs, columns);
    } else if (p->is_transposed) {
        for (size_t c = 0; c < inputs; c++, weights += input_stride) {
            /* The runs are too short, and too far apart, for the hardware to see them coming. */
            for (size_t i = 0; c + 1 < inputs && i < columns * taps; i += CACHE_LINE / sizeof(float))
                __builtin_prefetch(weights + input_stride + i, 0, 2);
            args->gemm->copy(to + c * width, tap_stride, (Matrix){weights, 1, taps}, taps, columns);
        }
    } else { /* transposing whole squares first pays for the second copy */
        args->gemm->copy(spare, width, (Matrix){weights, 1, output_stride}, inputs * taps, columns);
        for (size_t tap = 0; tap < taps; tap++)
            args->gemm->copy(to + tap * tap_stride, width, (Matrix){spare + tap * width, taps * width, 1},
                             inputs, columns);
    }
}

/* A tile is some inputs of one panel. */
static void pack_tile(const Tile *tile) {
    const PackArgs *args = tile->args;
    const FilterPacking *p = &args->packing;
    size_t panel = tile->index / args->blocks, group = panel / args->panels;
    Range inputs = tile_range(tile->index % args->blocks, args->inputs_per_block, p->inputs);
    Range outputs = tile_range(panel % args->panels, p->panel_columns, p->outputs);
    size_t count = inputs.end - inputs.first, columns = outputs.end - outputs.first;
    size_t width = ROUND_UP(columns, args->gemm->lanes), depth = packed_taps(p) * p->inputs;
    size_t filter = p->is_transposed ? inputs.first * p->outputs + outputs.first
                                     : outputs.first * p->inputs + inputs.first;
    const float *from = (const float *)tile->in[0] + (group * p->inputs * p->outputs + filter) * p->taps;
    float *to = (float *)tile->out[0] + group * gemm_packed_floats(args->gemm, depth, p->outputs) +
                outputs.first * depth + inputs.first * width;
    if (!p->patch) {
        gather_filters(args, from, count, columns, to, p->inputs * width, tile->scratch);
        return;
    }
    size_t tap_stride = count * width;
    float *filters = (float *)tile->scratch + p->taps * tap_stride;
    gather_filters(args, from, count, columns, filters, tap_stride, tile->scratch);
    args->winograd->weights(p->patch, (Points){filters, tap_stride, width}, count, p->is_transposed,
                            (Points){to, p->inputs * width, width});
}

static WeftStatus pack_lower(Lowering *l, const Node *node) {
    PackArgs args = {*(const FilterPacking *)attr_bytes(node, "packing"),
                     .gemm = PICK_KERNELS(gemm_kernels, l->isa),
                     .winograd = PICK_KERNELS(winograd_kernels, l->isa)};
    const FilterPacking *p = &args.packing;
    args.panels = CEIL_DIV(p->outputs, p->panel_columns);
    args.inputs_per_block = MIN(ROUND_UP(items_per_tile(p->taps * p->panel_columns), 16), (size_t)p->inputs);
    args.blocks = CEIL_DIV(p->inputs, args.inputs_per_block);
    size_t block_bytes = args.inputs_per_block * p->taps * p->panel_columns * sizeof(float);
    return emit(l, (Task){pack_tile, p->groups * args.panels * args.blocks, ARGS(args),
                          .scratch_bytes = 2 * block_bytes});
}

const OpDef conv_weight_ops[] = {
    {"PackConvWeights", DOMAIN_WEFT, .inputs = {1}, .infer = pack_infer, .lower = pack_lower},
    {0},
};
