/* PackConvWeights: from the model's order to the one that the kernels read. */
#include "kernels/linear/gemm.h"
#include "ops/vision/conv_tasks.h"

FilterPacking filter_packing(const Convolution *conv, Isa isa) {
    return (FilterPacking){
        .groups = conv->groups,
        .inputs = conv->inputs,
        .outputs = conv->outputs,
        .taps = window_size(&conv->window),
        .is_transposed = conv->window.is_transposed,
        .panel_columns = PICK_KERNELS(gemm_kernels, isa)->panel_columns,
    };
}

Value *op_pack_conv_weights(Builder *b, const ConvPlan *plan, Value *weights) {
    const Convolution *conv = &plan->conv;
    const GemmKernels *gemm = PICK_KERNELS(gemm_kernels, b->isa);
    FilterPacking packing = filter_packing(conv, b->isa);
    packing.patch = plan->transforms_ahead ? plan->patch : 0;
    if (plan->algorithm == CONV_DEPTHWISE)
        packing = (FilterPacking){
            .groups = 1,
            .inputs = 1,
            .outputs = conv->groups,
            .taps = packing.taps,
            .is_transposed = false,
            .panel_columns = ROUND_UP(conv->groups, gemm->lanes),
        };
    return build(b, "PackConvWeights", INPUTS(weights),
                 ATTRS(bytes_attr("packing", &packing, sizeof packing)));
}

/* Transformed filters are followed by the plain ones, for the patches that go the direct way. */
static int64_t packed_taps(const FilterPacking *p) {
    return p->taps + (p->patch ? (p->patch + 2) * (p->patch + 2) : 0);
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

FilterBlock filter_block(const FilterPacking *p, const float *weights, size_t group, Range inputs,
                         Range outputs) {
    size_t input_stride = p->is_transposed ? p->outputs * p->taps : p->taps;
    size_t output_stride = p->is_transposed ? p->taps : p->inputs * p->taps;
    size_t start = group * p->inputs * p->outputs * p->taps + inputs.first * input_stride +
                   outputs.first * output_stride;
    return (FilterBlock){
        .first = weights + start,
        .taps = p->taps,
        .inputs = inputs.end - inputs.first,
        .columns = outputs.end - outputs.first,
        .input_stride = input_stride,
        .output_stride = output_stride,
        .is_transposed = p->is_transposed,
    };
}

void gather_filters(const GemmKernels *gemm, FilterBlock block, float *to, size_t tap_stride, float *spare) {
    size_t taps = block.taps, inputs = block.inputs, columns = block.columns;
    size_t width = ROUND_UP(columns, gemm->lanes);
    const float *weights = block.first;
    for (size_t tap = 0; columns < width && tap < taps; tap++)
        memset(to + tap * tap_stride, 0, inputs * width * sizeof(float));
    if (taps == 1) {
        gemm->copy(to, width, (Matrix){weights, block.input_stride, block.output_stride}, inputs, columns);
    } else if (block.is_transposed) {
        for (size_t c = 0; c < inputs; c++, weights += block.input_stride) {
            /* The runs are too short, and too far apart, for the hardware to see them coming. */
            for (size_t i = 0; c + 1 < inputs && i < columns * taps; i += CACHE_LINE / sizeof(float))
                __builtin_prefetch(weights + block.input_stride + i, 0, 2);
            gemm->copy(to + c * width, tap_stride, (Matrix){weights, 1, taps}, taps, columns);
        }
    } else { /* transposing whole squares first pays for the second copy */
        gemm->copy(spare, width, (Matrix){weights, 1, block.output_stride}, inputs * taps, columns);
        for (size_t tap = 0; tap < taps; tap++)
            gemm->copy(to + tap * tap_stride, width, (Matrix){spare + tap * width, taps * width, 1}, inputs,
                       columns);
    }
}

/* A tile is some inputs of one panel. */
static void pack_tile(const Tile *tile) {
    const PackArgs *args = tile->args;
    const FilterPacking *p = &args->packing;
    size_t panel = tile->index / args->blocks, group = panel / args->panels;
    Range inputs = tile_range(tile->index % args->blocks, args->inputs_per_block, p->inputs);
    Range outputs = tile_range(panel % args->panels, p->panel_columns, p->outputs);
    FilterBlock block = filter_block(p, tile->in[0], group, inputs, outputs);
    size_t width = ROUND_UP(block.columns, args->gemm->lanes), depth = packed_taps(p) * p->inputs;
    float *to = (float *)tile->out[0] + group * gemm_packed_floats(args->gemm, depth, p->outputs) +
                outputs.first * depth + inputs.first * width;
    size_t tap_stride = p->inputs * width;
    float *filters = to + (packed_taps(p) - p->taps) * tap_stride;
    gather_filters(args->gemm, block, filters, tap_stride, tile->scratch);
    if (p->patch)
        args->winograd->weights(p->patch, (Points){filters, tap_stride, width}, block.inputs,
                                p->is_transposed, (Points){to, tap_stride, width});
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
                          .scratch_bytes = block_bytes});
}

const OpDef conv_weight_ops[] = {
    {"PackConvWeights", DOMAIN_WEFT, .inputs = {1}, .infer = pack_infer, .lower = pack_lower,
     .packs = INPUT_BIT(0)},
    {0},
};
