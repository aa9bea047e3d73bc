/* Channels last. A converted node is followed by a marked Transpose, which restores the model's layout for
 * whoever still wants it. A node that reads such a Transpose is converted in turn, if it can be. */
#include "compile/layout/channels_last.h"
#include "compile/passes.h"
#include "ir/formulas.h"
#include "ir/options/options.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/shape/params.h"
#include "ops/vision/channel.h"
#include "ops/vision/packed_conv.h"
#include "ops/vision/pool.h"

#define MARK "__restores_channels"

/* How far up a value is searched for a cheaper way to have its channels last. */
enum { DEEPEST_HOIST = 3 };

/* Where an axis goes. */
static int moved_axis(int axis, int rank) {
    return axis == 1 ? rank - 1 : axis - (axis > 1);
}

static void move_items(int64_t items[], int rank) {
    int64_t channels = items[1];
    memmove(items + 1, items + 2, (rank - 2) * sizeof *items);
    items[rank - 1] = channels;
}

static Shape moved_shape(Shape shape) {
    move_items(shape.dims, shape.rank);
    return shape;
}

Value *op_channels_first(Builder *b, Value *x) {
    int64_t order[MAX_RANK];
    for (int axis = 0; axis < x->shape.rank; axis++)
        order[axis] = moved_axis(axis, x->shape.rank);
    return build(b, "Transpose", INPUTS(x),
                 ATTRS(ints_attr("perm", (Ints){order, x->shape.rank}), int_attr(MARK, 1)));
}

static bool is_restored(const Value *x) {
    return producer_if(x, "Transpose") && has_attr(x->producer, MARK);
}

static bool reads_restored(const Node *node) {
    for (int i = 0; i < node->n_in; i++)
        if (is_restored(node->in[i]) && node->in[i]->shape.rank == node->out[0]->shape.rank)
            return true;
    return false;
}

static bool is_elementwise(const Node *node) {
    return node && node->op->lower == elementwise_lower;
}

/* Whether `x` only repeats or reorders something, so that it is as cheap to make with its channels last. */
static bool comes_in_any_order(const Value *x, int depth) {
    const Node *source = x->producer;
    if (node_is(source, "Transpose") || node_is(source, "Expand"))
        return true;
    if (!depth || !is_elementwise(source) || !sole_consumer(x))
        return false;
    for (int i = 0; i < source->n_in; i++)
        if (source->in[i] && shape_equal(&source->in[i]->shape, &x->shape) &&
            comes_in_any_order(source->in[i], depth - 1))
            return true;
    return false;
}

static Value *elementwise_last(Builder *b, const Node *node, int depth);

/* `x`, as it broadcasts to that rank, with its channels last. */
static Value *last_of_rank(Builder *b, Value *x, int rank, int depth) {
    if (x->shape.rank < rank) {
        Shape padded = {rank};
        for (int axis = 0; axis < rank; axis++)
            padded.dims[axis] = value_dim(x, axis - rank);
        x = op_reshape(b, x, padded);
    }
    /* Without optimization every tensor of the model is computed, so that a debugger can show it. */
    const Node *source = b->options->optimize ? x->producer : NULL;
    if (source && is_restored(x))
        return source->in[0];
    if (node_is(source, "Expand"))
        return op_expand(b, last_of_rank(b, source->in[0], rank, 0), moved_shape(x->shape));
    if (is_elementwise(source) && comes_in_any_order(x, depth))
        return elementwise_last(b, source, depth - 1);
    int64_t order[MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        order[moved_axis(axis, rank)] = axis;
    return op_transpose(b, x, (Ints){order, rank});
}

Value *op_channels_last(Builder *b, Value *x) {
    return x ? last_of_rank(b, x, x->shape.rank, DEEPEST_HOIST) : NULL;
}

static Value *elementwise_last(Builder *b, const Node *node, int depth) {
    Value **in = BUILD_NEW(b, Value *, node->n_in), *y = node->out[0];
    for (int i = 0; in && i < node->n_in; i++) {
        Value *x = node->in[i];
        in[i] = x && x->shape.rank ? last_of_rank(b, x, y->shape.rank, depth) : x;
    }
    Node *reader = b->before; /* the copy stands for `node` alone, even when it is made for a reader's sake */
    builder_replace(b, y->producer);
    b->before = reader;
    build_like(b, node, (Values){in, in ? node->n_in : 0}, &y);
    builder_replace(b, reader);
    return y;
}

/* ---- What must have its channels last ---- */

static bool has_fast_kernels(const Node *node) {
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && !value_elements(node->in[i]))
            return false;
    return node->out[0]->type == WEFT_FLOAT32 && value_elements(node->out[0]);
}

static Value *convolution_last(Builder *b, const Node *node) {
    if (!has_fast_kernels(node))
        return NULL;
    return op_channels_first(b, op_packed_conv(b, *convolution_of(node), op_channels_last(b, node->in[0]),
                                               node->in[1], node_input(node, 2)));
}

static Value *weight_gradient_last(Builder *b, const Node *node) {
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

static Value *pool_last(Builder *b, const Node *node) {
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

void put_channels_last(Compilation *c) {
    static const Rule rules[] = {
        {"channels-last", "Conv", convolution_last},
        {"channels-last", "ConvTranspose", convolution_last},
        {"channels-last", "Convolve", convolution_last},
        {"channels-last", "ConvWeightGradient", weight_gradient_last},
        {"channels-last", "MaxPool", pool_last},
        {"channels-last", "AveragePool", pool_last},
        {"channels-last", "SumPool", pool_last},
        {"channels-last", "Pool", pool_last},
        {0},
    };
    apply_rules(&c->builder, rules);
}

/* ---- What may follow suit ---- */

/* The Transpose that put_channels_last() left before a node, now that its input is converted too. */
static Value *carry_transpose(Builder *b, const Node *node) {
    Value *x = node->in[0];
    Ints order = permutation_of(node);
    for (int axis = 0; axis < order.count; axis++)
        if (order.items[moved_axis(axis, order.count)] != axis)
            return NULL;
    if (order.count < 3 || has_attr(node, MARK) || node->out[0]->n_results)
        return NULL;
    bool is_made_here = same_text(node->made_by, "channels-last");
    if (is_restored(x) ||
        (is_made_here && !producer_if(x, "Transpose") && comes_in_any_order(x, DEEPEST_HOIST)))
        return op_channels_last(b, x);
    return NULL;
}

static Value *carry_elementwise(Builder *b, const Node *node) {
    if (!is_elementwise(node) || !reads_restored(node))
        return NULL;
    return op_channels_first(b, elementwise_last(b, node, DEEPEST_HOIST));
}

static Value *carry_channel_op(Builder *b, const Node *node) {
    ChannelForm form = channel_form(node);
    bool is_affine = node_is(node, "ChannelAffine");
    Value *x = node->in[0], *second = node_input(node, 1), *out[2];
    if (form.channels_last || x->type != WEFT_FLOAT32 || !(is_restored(x) || is_restored(second)))
        return NULL;
    form.channels_last = true;
    build_channel_op(
        b, node->type, form,
        INPUTS(op_channels_last(b, x), is_affine ? second : op_channels_last(b, second), node_input(node, 2)),
        node->n_out, out);
    if (is_affine)
        return op_channels_first(b, out[0]);
    value_replace(b->graph, node->out[1], out[1]);
    return out[0];
}

static Value *carry_reduction(Builder *b, const Node *node) {
    if (!starts_with(node->type, "Reduce") || !is_restored(node->in[0]))
        return NULL;
    int rank = node->in[0]->shape.rank, count = 0;
    uint32_t reduced = reduced_axes(node);
    int64_t axes[MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        if (reduced >> axis & 1)
            axes[count++] = moved_axis(axis, rank);
    Value *y = op_channels_first(
        b, op_reduce(b, node->type, op_channels_last(b, node->in[0]), (Ints){axes, count}, true));
    return node->out[0]->shape.rank == rank ? y : op_reshape(b, y, node->out[0]->shape);
}

static Value *carry_concat(Builder *b, const Node *node) {
    Value **parts = reads_restored(node) ? BUILD_NEW(b, Value *, node->n_in) : NULL;
    int count = 0;
    for (int i = 0; parts && i < node->n_in; i++)
        if (value_elements(node->in[i]))
            parts[count++] = op_channels_last(b, node->in[i]);
    if (!count)
        return NULL;
    return op_channels_first(
        b, op_concat(b, (Values){parts, count}, moved_axis(axis_of(node), parts[0]->shape.rank)));
}

static Value *carry_split(Builder *b, const Node *node) {
    Value *x = node->in[0];
    int64_t *sizes = is_restored(x) ? BUILD_NEW(b, int64_t, node->n_out) : NULL;
    Value **parts = sizes ? BUILD_NEW(b, Value *, node->n_out) : NULL;
    if (!parts)
        return NULL;
    for (int i = 0; i < node->n_out; i++)
        sizes[i] = value_dim(node->out[i], axis_of(node));
    op_split(b, op_channels_last(b, x), moved_axis(axis_of(node), x->shape.rank), (Ints){sizes, node->n_out},
             parts);
    for (int i = 1; i < node->n_out; i++)
        value_replace(b->graph, node->out[i], op_channels_first(b, parts[i]));
    return op_channels_first(b, parts[0]);
}

static Value *carry_slice(Builder *b, const Node *node) {
    Value *x = node->in[0];
    if (!is_restored(x))
        return NULL;
    SliceParams params = *slice_params(node);
    move_items(params.starts, x->shape.rank);
    move_items(params.steps, x->shape.rank);
    return op_channels_first(
        b, op_slice_with(b, op_channels_last(b, x), &params, moved_shape(node->out[0]->shape)));
}

static Value *carry_pad(Builder *b, const Node *node) {
    Value *x = node->in[0];
    if (!is_restored(x))
        return NULL;
    PadParams params = *pad_params(node);
    move_items(params.before, x->shape.rank);
    move_items(params.after, x->shape.rank);
    return op_channels_first(b, op_pad_with(b, op_channels_last(b, x), &params, pad_filler(node)));
}

static Value *carry_resample(Builder *b, const Node *node) {
    Value *x = node->in[0];
    if (!is_restored(x))
        return NULL;
    int axis = moved_axis(attr_int(node, "axis", 0), x->shape.rank);
    return op_channels_first(b, build(b, "Resample", INPUTS(op_channels_last(b, x), node->in[1], node->in[2]),
                                      ATTRS(int_attr("axis", axis))));
}

static Value *carry_expand(Builder *b, const Node *node) {
    return reads_restored(node) ? op_channels_first(b, op_channels_last(b, node->out[0])) : NULL;
}

static bool has_images(const Graph *graph) {
    EACH_NODE (node, graph)
        if (node->n_out && is_restored(node->out[0]))
            return true;
    return false;
}

void carry_channels_last(Compilation *c) {
    static const Rule rules[] = {
        {"carry-channels-last", "Transpose", carry_transpose},
        {"carry-channels-last", "ChannelAffine", carry_channel_op},
        {"carry-channels-last", "ChannelMoments", carry_channel_op},
        {"carry-channels-last", "ChannelSums", carry_channel_op},
        {"carry-channels-last", "Concat", carry_concat},
        {"carry-channels-last", "Split", carry_split},
        {"carry-channels-last", "Slice", carry_slice},
        {"carry-channels-last", "Pad", carry_pad},
        {"carry-channels-last", "Resample", carry_resample},
        {"carry-channels-last", "Expand", carry_expand},
        {"carry-channels-last", NULL, carry_elementwise},
        {"carry-channels-last", NULL, carry_reduction},
        {0},
    };
    if (!has_images(c->graph))
        return;
    apply_rules(&c->builder, rules);
    simplify_movement(c);
    merge_duplicates(c);
}
