/* Convolutions and products of bytes with packed weights: the ones that quantized networks really run.
 * Both have their channels last, and finish their sums as kernels/integer/finish.h says.
 *
 *     IntegerConv(x, weights, ...)
 *     IntegerMatMul(x, weights, ...)    planned as a pointwise convolution whose pixels are the rows
 *
 * A second output, if it has one, is what Extremes would give for the first. */
#pragma once

#include "ir/lowering/lower.h"
#include "kernels/integer/finish.h"
#include "ops/vision/conv.h"

BEGIN_UNPADDED
typedef struct {
    Convolution conv;
    Finish finish;
} IntegerPlan;
END_UNPADDED

/* All but the first two are optional. The factor and the zero of x are one number; the addend is like the
 * output; the others have a number for each output channel. */
enum {
    LAYER_X,
    LAYER_WEIGHTS,
    LAYER_X_ZERO,
    LAYER_WEIGHT_ZEROS,
    LAYER_OFFSETS,
    LAYER_FACTOR,
    LAYER_SCALES,
    LAYER_BIASES,
    LAYER_ADDEND,
    LAYER_INPUTS
};

/* Such a node, as passes take it apart and build it again. */
typedef struct {
    const char *type;
    IntegerPlan plan;
    Value *in[LAYER_INPUTS];
    Shape shape;
} IntegerLayer;

/* A tensor of bytes and its zero point, which may be NULL. */
typedef struct {
    Value *bytes, *zero;
} Quantized;

/* Layers that give int32. No operand may be empty. x has one zero point; the weights, which are in the
 * model's order, have one or else one for each output channel. */
IntegerLayer integer_conv(Builder *b, Convolution conv, Quantized x, Quantized weights);
IntegerLayer integer_matmul(Builder *b, Quantized x, Quantized matrix, bool is_transposed);

Value *op_integer_layer(Builder *b, const IntegerLayer *layer);
void build_integer_layer(Builder *b, const IntegerLayer *layer, int n_out, Value *out[]);

/* False for any other node, or none. */
bool integer_layer_of(const Node *node, IntegerLayer *layer);

/* One number, or one for each of `count`, as a vector of that many. */
Value *op_one_for_each(Builder *b, Value *numbers, int64_t count);

/* ---- Between the files that lower them ---- */

static inline bool is_depthwise_layer(const Convolution *conv) {
    return conv->groups > 1 && conv->inputs == 1 && conv->outputs == 1;
}

/* What a tile needs of a layer besides its geometry. */
typedef struct {
    Finish finish;
    size_t x_channels, channels;
    uint8_t x_flip;
} LayerOperands;

LayerOperands layer_operands(const Node *node);
SumsOutput layer_output(const Tile *tile, const LayerOperands *operands);
uint8_t layer_x_zero(const Tile *tile, const LayerOperands *operands);

/* For a TouchFunction: the tile gives some channels of those pixels. */
void layer_touches(const Window *window, const LayerOperands *operands, Range pixels, Range channels,
                   Range *x, Range *y);

WeftStatus emit_layer(Lowering *l, const Node *node, Task task);

size_t count_dense_tiles(const Convolution *conv, Isa isa, const struct WeftOptions *options);
WeftStatus lower_dense_layer(Lowering *l, const Node *node);
WeftStatus lower_depthwise_layer(Lowering *l, const Node *node);
