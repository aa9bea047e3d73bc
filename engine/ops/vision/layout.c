#include "ops/vision/layout.h"

#include "ir/layout.h"
#include "ops/vision/packed_conv.h"
#include "ops/vision/pool.h"

static bool has_fast_kernels(const Node *node) {
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && !value_elements(node->in[i]))
            return false;
    return node->out[0]->type == WEFT_FLOAT32 && value_elements(node->out[0]);
}

Value *convolution_last(Builder *b, const Node *node) {
    if (!has_fast_kernels(node))
        return NULL;
    return op_channels_first(b, op_packed_conv(b, *convolution_of(node), op_channels_last(b, node->in[0]),
                                               node->in[1], node_input(node, 2)));
}

Value *weight_gradient_last(Builder *b, const Node *node) {
    const Convolution *conv = attr_bytes(node, "conv");
    if (!has_fast_kernels(node))
        return NULL;
    return op_packed_weight_gradient(b, *conv, op_channels_last(b, node->in[0]),
                                     op_channels_last(b, node->in[1]));
}

/* Whether a gradient pools the same windows again, to learn the winners. */
static bool winners_are_wanted(const Node *node) {
    EACH_USE (use, node->in[0])
        if (node_is(use->node, "Pool") && use->node->n_out == 2 &&
            !memcmp(pooling_of(use->node), pooling_of(node), sizeof(Pooling)))
            return true;
    return false;
}

Value *pool_last(Builder *b, const Node *node) {
    Pooling pooling = *pooling_of(node);
    if (pooling.channels_last || !has_fast_kernels(node) ||
        (node_is(node, "MaxPool") && value_is_used(node_output(node, 1))))
        return NULL;
    Value *out[2];
    int n_out = winners_are_wanted(node) ? 2 : 1;
    pooling.channels_last = true;
    build_pool(b, &pooling,
               INPUTS(op_channels_last(b, node->in[0]), op_channels_last(b, node_input(node, 1))), n_out,
               out);
    if (node_is(node, "Pool") && node->n_out == 2)
        value_replace(b->graph, node->out[1], op_channels_first(b, out[1]));
    return op_channels_first(b, out[0]);
}
