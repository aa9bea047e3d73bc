/* Decides which tensors are bytes. A file says so with pairs of Quantize and Dequantize around float
 * operators; here those operators come to read the bytes themselves. What they give stays float32 until
 * requantize.c, which comes after the channels have moved. */
#include "compile/fuse/activation_of_node.h"
#include "compile/passes.h"
#include "ir/formulas.h"
#include "ir/layout.h"
#include "ir/lowering/operands.h"
#include "ops/quantized/byte_ops.h"
#include "ops/quantized/integer_layer.h"
#include "ops/shape/params.h"
#include "ops/vision/pool.h"
#include <math.h>

enum { DEEPEST_SEARCH = 8, MOST_POOL_TAPS = 1024 };

/* A longer sum could wrap around, which the model's floats do not. */
enum { MOST_TERMS = INT32_MAX / (UINT8_MAX * UINT8_MAX) };

/* ---- What rounding passes through ---- */

static bool is_max_pool(const Node *node) {
    const Pooling *pooling = pooling_of(node);
    return pooling && pooling->kind == POOL_MAX && !value_is_used(node_output(node, 1)) &&
           window_size(&pooling->window) <= MOST_POOL_TAPS && value_elements(node->in[0]) &&
           value_elements(node->out[0]);
}

/* Whether each element of `x` is one of the first input of its producer, or padding. */
static bool is_selection(const Value *x) {
    const Node *node = x->producer;
    return node && !node->is_ordered && !value_is_constant(x) && !is_restored(x) &&
           !node_is(node, "Concat") && (node->op->only_moves || is_max_pool(node));
}

static Value *op_byte_max_pool(Builder *b, const Node *pool, Value *bytes) {
    const Window *window = &pooling_of(pool)->window;
    return op_channels_first(b, build(b, "ByteMaxPool", INPUTS(op_channels_last(b, bytes)),
                                      ATTRS(bytes_attr("window", window, sizeof *window))));
}

/* The selection that gives `x`, made from `bytes`, which have those levels. */
static Value *select_bytes(Builder *b, const Value *x, Value *bytes, Levels levels) {
    const Node *node = x->producer;
    builder_absorb(b, node);
    if (is_max_pool(node))
        return op_byte_max_pool(b, node, bytes);
    if (node_is(node, "Pad")) {
        Value *filler = pad_filler(node) ? pad_filler(node) : scalar_like(b, x, 0);
        return op_pad_with(b, bytes, pad_params(node), op_quantize_to(b, filler, levels));
    }
    Value **in = BUILD_NEW(b, Value *, (size_t)(node->n_in + node->n_out));
    if (!in)
        return bytes;
    Values inputs = all_inputs(node, node->n_in, in);
    in[0] = bytes;
    build_like(b, node, inputs, in + node->n_in);
    return in[node->n_in + x->output_index];
}

/* Whether `x` is bytes at heart, or comes from a layer that can give them. */
static bool comes_from_integers(const Value *x) {
    IntegerLayer layer;
    Activation activation;
    for (int depth = 0; depth < DEEPEST_SEARCH && x->producer; depth++, x = x->producer->in[0]) {
        if (producer_if(x, "Dequantize") || producer_if(x, "Concat") || integer_layer_of(x->producer, &layer))
            return true;
        if (!sole_consumer(x) ||
            !(is_selection(x) || is_restored(x) || activation_of_node(x->producer, &activation)))
            return false;
    }
    return false;
}

/* ---- Rules on Quantize ---- */

/* Quantize(Dequantize(q)) = q, if both have the same levels */
static Value *drop_round_trip(Builder *b, const Node *node) {
    const Node *inner = producer_if(node->in[0], "Dequantize");
    Levels from, to;
    if (!levels_of(node, &to) || !levels_of(inner, &from) || to.low > 0 || to.high < UINT8_MAX)
        return NULL;
    return from.scale == to.scale && from.zero == to.zero && from.flip == to.flip ? inner->in[0] : NULL;
}

static int32_t level_of(float real, Levels levels) {
    float level = nearbyintf(real / levels.scale) + (float)levels.zero;
    return (int32_t)MIN(MAX(level, (float)levels.low), (float)levels.high);
}

/* Quantize(Clip(x)) = Quantize(x), with fewer levels */
static Value *clamp_levels(Builder *b, const Node *node) {
    const Node *clip = node->in[0]->producer;
    Activation bounds;
    Levels levels;
    if (!levels_of(node, &levels) || !activation_of_node(clip, &bounds) || bounds.kind != ACTIVATION_CLIP ||
        !(bounds.alpha <= bounds.beta) || clip->is_ordered ||
        !shape_equal(&clip->in[0]->shape, &node->in[0]->shape))
        return NULL;
    Levels fewer = levels;
    fewer.low = level_of(bounds.alpha, levels);
    fewer.high = level_of(bounds.beta, levels);
    builder_absorb(b, clip);
    return op_quantize_to(b, clip->in[0], fewer);
}

/* Quantize(select(x)) = select(Quantize(x)), since rounding keeps the order of numbers */
static Value *quantize_before_selecting(Builder *b, const Node *node) {
    const Value *x = node->in[0];
    Levels levels;
    if (!levels_of(node, &levels) || !is_selection(x) || !comes_from_integers(x))
        return NULL;
    /* A window of nothing but padding gives the type's least byte. */
    if (levels.low && is_max_pool(x->producer))
        return NULL;
    return select_bytes(b, x, op_quantize_to(b, x->producer->in[0], levels), levels);
}

/* Quantize(Concat(x, y)) = Concat(Quantize(x), Quantize(y)) */
static Value *quantize_parts(Builder *b, const Node *node) {
    const Node *concat = producer_if(node->in[0], "Concat");
    if (!concat || concat->is_ordered || !sole_consumer(node->in[0]))
        return NULL;
    Value **parts = BUILD_NEW(b, Value *, (size_t)concat->n_in), *y;
    if (!parts)
        return NULL;
    for (int i = 0; i < concat->n_in; i++)
        build_like(b, node, INPUTS(concat->in[i], node->in[1], node->in[2]), &parts[i]);
    builder_absorb(b, concat);
    build_like(b, concat, (Values){parts, concat->n_in}, &y);
    return y;
}

/* ---- Layers ---- */

typedef struct {
    Quantized q;
    Value *scale;
} Dequantized;

static Dequantized operands_of(const Node *dequantize) {
    return (Dequantized){{dequantize->in[0], dequantize->in[2]}, dequantize->in[1]};
}

/* The bytes that `x` stands for, with one scale. The rules above clear up what this builds. */
static bool find_bytes(Builder *b, Value *x, Dequantized *found) {
    const Value *source = x;
    for (int depth = 0; depth < DEEPEST_SEARCH && is_selection(source) && sole_consumer(source); depth++) {
        double filler = 0;
        const Node *pad = producer_if(source, "Pad");
        if (pad && pad_filler(pad) && (!is_uniform(pad_filler(pad), &filler) || filler != 0))
            return false;
        source = source->producer->in[0];
    }
    const Node *dequantize = producer_if(source, "Dequantize");
    Levels levels;
    if (!dequantize || dequantize->is_ordered || value_elements(dequantize->in[1]) != 1 ||
        !value_elements(x) || (source != x && !levels_of(dequantize, &levels)))
        return false;
    *found = operands_of(dequantize);
    if (source != x)
        found->q.bytes = op_quantize_to(b, x, levels);
    return true;
}

/* Constant bytes with one scale, or one for each index of `axis`. */
static bool find_weights(const Value *weights, int axis, Dequantized *found) {
    const Node *dequantize = producer_if(weights, "Dequantize");
    if (!dequantize || !value_is_constant(weights) || !value_elements(weights))
        return false;
    *found = operands_of(dequantize);
    int64_t scales = value_elements(found->scale);
    return scales == 1 || value_dim(found->scale, axis - weights->shape.rank) == scales;
}

static Value *as_real_layer(Builder *b, IntegerLayer layer, Value *x_scale, Value *scales) {
    layer.plan.finish.type = WEFT_FLOAT32;
    layer.in[LAYER_FACTOR] = x_scale;
    layer.in[LAYER_SCALES] = op_one_for_each(b, scales, layer.shape.dims[layer.shape.rank - 1]);
    return op_integer_layer(b, &layer);
}

static Value *convolve_bytes(Builder *b, const Node *node) {
    const Convolution *conv = convolution_of(node);
    Dequantized x, weights;
    if (conv->window.is_transposed || window_size(&conv->window) * conv->inputs > MOST_TERMS ||
        !value_elements(node->out[0]) || !find_weights(node->in[1], 0, &weights) ||
        !find_bytes(b, node->in[0], &x))
        return NULL;
    x.q.bytes = op_channels_last(b, x.q.bytes);
    IntegerLayer layer = integer_conv(b, *conv, x.q, weights.q);
    layer.in[LAYER_BIASES] = node_input(node, 2);
    return op_channels_first(b, as_real_layer(b, layer, x.scale, weights.scale));
}

static Value *multiply_by_weights(Builder *b, const Node *node) {
    const Value *matrix = node->in[1];
    const Node *transpose = producer_if(matrix, "Transpose");
    bool is_transposed = matrix->shape.rank == 2 && transpose && permutation_of(transpose).items[0] == 1;
    Dequantized x, weights;
    if (matrix->shape.rank != 2 || value_dim(node->in[0], -1) > MOST_TERMS ||
        !find_weights(is_transposed ? transpose->in[0] : matrix, !is_transposed, &weights) ||
        !find_bytes(b, node->in[0], &x))
        return NULL;
    return as_real_layer(b, integer_matmul(b, x.q, weights.q, is_transposed), x.scale, weights.scale);
}

/* Unless its result is rounded too, such a product is better left to attention. */
static Value *multiply_bytes(Builder *b, const Node *node) {
    Dequantized left, right;
    if (!node_is(sole_consumer(node->out[0]), "Quantize") || value_dim(node->in[0], -1) > MOST_TERMS ||
        !find_bytes(b, node->in[0], &left) || !find_bytes(b, node->in[1], &right))
        return NULL;
    Value *sums =
        build(b, "MatMulInteger", INPUTS(left.q.bytes, right.q.bytes, left.q.zero, right.q.zero), NO_ATTRS);
    return op_mul(b, op_cast(b, sums, WEFT_FLOAT32), op_mul(b, left.scale, right.scale));
}

/* A mean whose windows all count as many taps is a depthwise convolution with ones. */
static Value *average_bytes(Builder *b, const Node *node) {
    const Pooling *pooling = pooling_of(node);
    const Window *window = &pooling->window;
    int64_t taps = window_size(window), channels = value_dim(node->in[0], 1);
    bool counts_padding = pooling->kind == POOL_PADDED_MEAN;
    Dequantized x;
    if (!value_elements(node->out[0]) || taps > MOST_POOL_TAPS ||
        window_divisor(window, 0, counts_padding) != taps ||
        window_divisor(window, window_outputs(window) - 1, counts_padding) != taps ||
        !find_bytes(b, node->in[0], &x))
        return NULL;
    Convolution conv = {*window, channels, 1, 1};
    x.q.bytes = op_channels_last(b, x.q.bytes);
    IntegerLayer layer =
        integer_conv(b, conv, x.q, (Quantized){op_full(b, WEFT_INT8, conv_weights_shape(&conv), 1)});
    return op_channels_first(b,
                             as_real_layer(b, layer, x.scale, scalar(b, WEFT_FLOAT32, 1.0 / (double)taps)));
}

static Value *pool_bytes(Builder *b, const Node *node) {
    return type_in(node->in[0]->type, TYPES_BYTE) && is_max_pool(node)
               ? op_byte_max_pool(b, node, node->in[0])
               : NULL;
}

/* Gather(Dequantize(table)) = Dequantize(Gather(table)), so that the table stays narrow */
static Value *gather_bytes(Builder *b, const Node *node) {
    const Node *dequantize = producer_if(node->in[0], "Dequantize");
    if (!dequantize || dequantize->is_ordered || value_elements(dequantize->in[1]) != 1)
        return NULL;
    Value *y = select_bytes(b, node->out[0], dequantize->in[0], (Levels){0});
    build_like(b, dequantize, INPUTS(y, dequantize->in[1], dequantize->in[2]), &y);
    return y;
}

void choose_precision(Compilation *c) {
    static const Rule rules[] = {
        {"drop-round-trip", "Quantize", drop_round_trip},
        {"clamp-levels", "Quantize", clamp_levels},
        {"quantize-before-selecting", "Quantize", quantize_before_selecting},
        {"quantize-parts", "Quantize", quantize_parts},
        {"convolve-bytes", "Conv", convolve_bytes},
        {"multiply-by-byte-weights", "MatMul", multiply_by_weights},
        {"multiply-bytes", "MatMul", multiply_bytes},
        {"average-bytes", "AveragePool", average_bytes},
        {"pool-bytes", "MaxPool", pool_bytes},
        {"gather-bytes", "Gather", gather_bytes},
        {0},
    };
    apply_rules(&c->builder, rules);
}
