/* Folds work that is the same for a whole channel into the operator before it. */
#include "compile/fuse/activation_of_node.h"
#include "compile/passes.h"
#include "ir/formulas.h"
#include "ops/shape/params.h"
#include "ops/vision/channel.h"
#include "ops/vision/conv.h"

/* numbers * scale + shift, where NULL numbers are zeros, and a NULL scale or shift is left out. */
static Value *scaled(Builder *b, Value *numbers, Value *scale, Value *shift) {
    if (!numbers)
        return shift;
    numbers = scale ? op_mul(b, numbers, scale) : numbers;
    return shift ? op_add(b, numbers, shift) : numbers;
}

static Value *scaled_filters(Builder *b, const Convolution *conv, Value *weights, Value *scale) {
    int64_t groups = conv->groups, taps = window_size(&conv->window);
    bool transposed = conv->window.is_transposed;
    Value *filters = op_reshape(b, weights,
                                transposed ? SHAPE(groups, conv->inputs, conv->outputs, taps)
                                           : SHAPE(groups * conv->outputs, conv->inputs * taps));
    scale = op_reshape(b, scale,
                       transposed ? SHAPE(groups, 1, conv->outputs, 1) : SHAPE(groups * conv->outputs, 1));
    return op_reshape(b, op_mul(b, filters, scale), weights->shape);
}

static bool absorbs(const Value *x) {
    return sole_consumer(x) && (convolution_of(x->producer) || producer_if(x, "ChannelAffine"));
}

/* x * scale + shift, computed by the producer of x. Weights that change are not worth scaling. */
static Value *absorb(Builder *b, Value *x, Value *scale, Value *shift) {
    const Node *node = x->producer;
    const Convolution *conv = convolution_of(node);
    if (conv && scale && !(value_is_constant(scale) && value_is_constant(node->in[1])))
        return NULL;
    builder_absorb(b, node);
    b->name = node->name;
    Value *bias = scaled(b, node_input(node, 2), scale, shift);
    if (!conv)
        return op_channel_affine(b, node->in[0], scaled(b, node->in[1], scale, NULL), bias);
    return op_convolve(b, conv, node->in[0],
                       scale ? scaled_filters(b, conv, node->in[1], scale) : node->in[1], bias);
}

static Value *fold_affine(Builder *b, const Node *node) {
    if (channel_form(node).per_sample || !absorbs(node->in[AFFINE_X]))
        return NULL;
    return absorb(b, node->in[AFFINE_X], node->in[AFFINE_SCALE], node_input(node, AFFINE_SHIFT));
}

/* `operand` as a vector, if it broadcasts over `x` as one number for each channel. */
static Value *as_channel_vector(Builder *b, Value *operand, const Value *x) {
    int64_t channels = value_dim(x, 1);
    bool fits = operand->shape.rank <= x->shape.rank && value_elements(operand) == channels &&
                value_dim(operand, 1 - x->shape.rank) == channels;
    return fits ? op_reshape(b, operand, SHAPE(channels)) : NULL;
}

static Value *fold_arithmetic(Builder *b, const Node *node) {
    for (int side = 0; side < 2; side++) {
        Value *x = node->in[side];
        const Node *affine = producer_if(x, "ChannelAffine");
        bool adds = node_is(node, "Add");
        if (!absorbs(x) || is_denormal_literal(node->in[!side]) ||
            (adds && affine && channel_form(affine).per_sample && !node_input(affine, AFFINE_SHIFT)))
            continue;
        Value *vector = as_channel_vector(b, node->in[!side], x);
        if (vector)
            return absorb(b, x, adds ? NULL : vector, adds ? vector : NULL);
    }
    return NULL;
}

/* Conv(Pad(x)) = Conv(x) with more padding */
static Value *fold_padding(Builder *b, const Node *node) {
    const Node *pad = producer_if(node->in[0], "Pad");
    double filler = 0;
    if (!pad || pad_params(pad)->mode != PAD_CONSTANT ||
        (pad_filler(pad) && !is_uniform(pad_filler(pad), &filler)) || filler != 0)
        return NULL;
    const PadParams *margins = pad_params(pad);
    Convolution conv = *convolution_of(node);
    for (int axis = 0, rank = pad->in[0]->shape.rank; axis < rank; axis++) {
        int64_t before = margins->before[axis], after = margins->after[axis];
        if (before < 0 || after < 0 || (axis < 2 && (before || after)))
            return NULL;
        if (axis >= 2) {
            WindowAxis *a = &conv.window.axes[WINDOW_AXES - rank + axis];
            *a = (WindowAxis){
                .in = a->in - before - after,
                .out = a->out,
                .size = a->size,
                .stride = a->stride,
                .dilation = a->dilation,
                .pad = a->pad + before,
                .pad_end = a->pad_end + after,
            };
        }
    }
    builder_absorb(b, pad);
    return op_convolve(b, &conv, pad->in[0], node->in[1], node_input(node, 2));
}

void fold_into_convolutions(Compilation *c) {
    static const Rule rules[] = {
        {"fold-normalization", "ChannelAffine", fold_affine},
        {"fold-channel-scale", "Mul", fold_arithmetic},
        {"fold-channel-shift", "Add", fold_arithmetic},
        {"fold-padding", "Conv", fold_padding},
        {0},
    };
    apply_rules(&c->builder, rules);
}
