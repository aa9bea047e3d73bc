/* What the algorithms behind packed_conv.h share. */
#pragma once

#include "kernels/vision/winograd.h"
#include "ops/linear/product.h"
#include "ops/vision/packed_conv.h"
#include "ops/vision/walk.h"
#include "pool/float_mode.h"

/* ---- Weights (conv_weights.c) ---- */

BEGIN_UNPADDED
/* It says nothing of the image, so plans for all shapes share the result. */
typedef struct {
    int64_t groups, inputs, outputs, taps;
    int64_t is_transposed;
    int64_t panel_columns;
    int64_t patch; /* Winograd's, if the weights are transformed too */
} FilterPacking;
END_UNPADDED

FilterPacking filter_packing(const Convolution *conv, Isa isa);

/* Some inputs of some filters, in the model's order. The taps of each are adjacent. */
typedef struct {
    const float *first;
    size_t taps, inputs, columns;
    size_t input_stride, output_stride;
    bool is_transposed; /* the columns of an input are adjacent, rather than the inputs of a column */
} FilterBlock;

FilterBlock filter_block(const FilterPacking *p, const float *weights, size_t group, Range inputs,
                         Range outputs);

/* Writes to[tap * tap_stride + input * width + column], in rows of whole vectors. `spare` is as large. */
void gather_filters(const GemmKernels *gemm, FilterBlock block, float *to, size_t tap_stride, float *spare);

/* For each group, the panels that GemmKernels.pack() would make of a [taps * inputs, outputs] matrix.
 * Depthwise weights are one such matrix, [taps, channels], of one panel. */
Value *op_pack_conv_weights(Builder *b, const ConvPlan *plan, Value *weights);

/* ---- Algorithms (conv_*.c) ---- */

/* What the tiles of one convolution write, counted from the first channel. */
ConvOutput conv_output_of(const Tile *tile, const ConvPlan *plan);

/* For one of several calls that add up a sum: the first brings the other terms, and the last finishes it. */
static inline ConvOutput conv_output_of_part(ConvOutput out, bool is_first, bool is_last) {
    if (!is_first) {
        out.bias = NULL;
        out.addend = out.y;
    }
    return is_last ? out : (ConvOutput){out.y, out.stride, out.bias, out.addend};
}

/* Once out[0] is narrowed: the operands that have the output's shape follow it. */
static inline void conv_touches_like_output(Range in[], const Range out[]) {
    in[CONV_ADDEND] = in[CONV_GATE] = in[CONV_CANVAS] = out[0];
}

static inline void conv_box_touches(const StripWalk *walk, size_t box, Range in[], Range out[]) {
    walk_touches(walk, box, &in[CONV_X], &out[0]);
    conv_touches_like_output(in, out);
}

/* The time of one output pixel, for `channels` of its channels. */
static inline double conv_pixel_ns(const Convolution *conv, size_t channels) {
    return 2.0 * (double)window_size(&conv->window) * (double)conv->inputs * (double)channels / FLOPS_PER_NS;
}

/* Emits a task of `node`, a PackedConv, which may write over its addend. */
WeftStatus emit_conv(Lowering *l, const Node *node, Task task);

WeftStatus lower_direct_conv(Lowering *l, const Node *node);
WeftStatus lower_depthwise_conv(Lowering *l, const Node *node);
WeftStatus lower_expanded_conv(Lowering *l, const Node *node);
WeftStatus lower_winograd_conv(Lowering *l, const Node *node);
WeftStatus lower_unfolded_conv(Lowering *l, const Node *node);
WeftStatus lower_streamed_conv(Lowering *l, const Node *node);

enum { MOST_STREAMED_PIXELS = 400 };

/* The weights of an unfolded convolution, as a matrix product packs them. */
Value *op_pack_unfolded_weights(Builder *b, const ConvPlan *plan, Value *weights);

/* Into how many ranges of pixels a weight gradient is cut, so that it has enough tiles. */
int weight_gradient_splits(const ConvPlan *plan, Isa isa);

/* The patches of the inputs and of the outputs of a 3 x 3 convolution. */
PatchGrid winograd_input_grid(const ConvPlan *plan);
PatchGrid winograd_output_grid(const ConvPlan *plan);
size_t winograd_patches(const ConvPlan *plan);

/* As even_part(), but a few parts come in pairs, or else one worker would be left alone with the last. */
static inline size_t balanced_part(size_t total, size_t most, size_t unit) {
    size_t parts = CEIL_DIV(total, MAX(most, 1));
    return ROUND_UP(CEIL_DIV(total, parts > 1 ? ROUND_UP(parts, 2) : 1), unit);
}

static inline size_t winograd_points(const ConvPlan *plan) {
    return (size_t)(plan->patch + 2) * (plan->patch + 2);
}

/* Matrices of `floats` floats for each point, spaced so that they do not fall into the same cache sets. */
static inline size_t winograd_point_stride(size_t floats) {
    return ROUND_UP(floats, 32) + 16;
}
