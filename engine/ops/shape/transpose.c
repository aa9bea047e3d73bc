/* Transpose, and the operators that are a Transpose between two Reshapes. */
#include "ir/axes.h"
#include "ir/layout.h"
#include "ir/slicing.h"
#include "ops/shape/copy.h"
#include "ops/shape/shape.h"
#include <inttypes.h>

static void transpose_infer(Builder *b, Node *node) {
    const Shape *from = &node->in[0]->shape;
    Ints given = attr_ints(node, "perm");
    int axes[MAX_RANK];
    if (!build_require(b, !given.count || given.count == from->rank, "perm has %d axes, but the shape is %s",
                       given.count, shape_text(from).text))
        return;
    checked_axes(b, given, from->rank, axes);
    int64_t *permutation = BUILD_NEW(b, int64_t, from->rank);
    if (build_failed(b))
        return;
    Shape shape = {from->rank};
    for (int i = 0; i < shape.rank; i++) {
        permutation[i] = given.count ? axes[i] : shape.rank - 1 - i;
        shape.dims[i] = from->dims[permutation[i]];
    }
    node->params = permutation;
    set_output(node, 0, node->in[0]->type, shape);
}

bool transpose_is_view(const Node *transpose) {
    Ints permutation = permutation_of(transpose);
    int64_t last = -1;
    for (int i = 0; i < permutation.count; i++) {
        if (transpose->out[0]->shape.dims[i] == 1)
            continue;
        if (permutation.items[i] < last)
            return false;
        last = permutation.items[i];
    }
    return true;
}

static WeftStatus transpose_lower(Lowering *l, const Node *node) {
    Ints permutation = permutation_of(node);
    int64_t dense[MAX_RANK], strides[MAX_RANK];
    shape_strides(&node->in[0]->shape, dense);
    for (int i = 0; i < permutation.count; i++)
        strides[i] = dense[permutation.items[i]];
    return emit_strided(l, node, 0, shape_dims(&node->out[0]->shape), strides);
}

static Value *transpose_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Ints permutation = permutation_of(node);
    int64_t inverse[MAX_RANK];
    for (int i = 0; i < permutation.count; i++)
        inverse[permutation.items[i]] = i;
    return op_transpose(b, dy[0], (Ints){inverse, permutation.count});
}

/* ---- Blocks of pixels as channels ---- */

/* 0 if the builder fails. */
static int64_t block_size(Builder *b, const Node *node) {
    int64_t size = attr_int(node, "blocksize", 0);
    bool is_sound =
        require_rank(b, node->in[0], 4, 4) &&
        build_require(b, size > 0 && size <= INT32_MAX, "cannot have a blocksize of %" PRId64, size);
    return is_sound ? size : 0;
}

static bool has_channels_first(Builder *b, const Node *node) {
    return checked_choice(b, node, "mode", (const char *const[]){"DCR", "CRD", NULL}) == 1;
}

static void depth_to_space_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0];
    int64_t k = block_size(b, node), n = value_dim(x, 0), h = value_dim(x, 2), w = value_dim(x, 3);
    if (!k || !build_require(b, value_dim(x, 1) % (k * k) == 0,
                             "the channels of %s do not make blocks of %" PRId64 " by %" PRId64,
                             shape_text(&x->shape).text, k, k))
        return;
    int64_t c = value_dim(x, 1) / (k * k);
    Value *blocks = has_channels_first(b, node)
                        ? op_transpose(b, op_reshape(b, x, SHAPE(n, c, k, k, h, w)), INTS(0, 1, 4, 2, 5, 3))
                        : op_transpose(b, op_reshape(b, x, SHAPE(n, k, k, c, h, w)), INTS(0, 3, 4, 1, 5, 2));
    out[0] = op_reshape(b, blocks, SHAPE(n, c, size_product(h, k), size_product(w, k)));
}

static void space_to_depth_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0];
    int64_t k = block_size(b, node), n = value_dim(x, 0), c = value_dim(x, 1);
    if (!k || !build_require(b, value_dim(x, 2) % k == 0 && value_dim(x, 3) % k == 0,
                             "the pixels of %s do not make blocks of %" PRId64 " by %" PRId64,
                             shape_text(&x->shape).text, k, k))
        return;
    int64_t h = value_dim(x, 2) / k, w = value_dim(x, 3) / k;
    Value *blocks =
        op_transpose(b, op_reshape(b, x, SHAPE(n, c, h, k, w, k)),
                     has_channels_first(b, node) ? INTS(0, 1, 3, 5, 2, 4) : INTS(0, 3, 5, 1, 2, 4));
    out[0] = op_reshape(b, blocks, SHAPE(n, size_product(c, k * k), h, w));
}

/* The Transpose that op_channels_last() left before a node, now that its input is converted too. */
static Value *transpose_last(Builder *b, const Node *node) {
    Value *x = node->in[0];
    Ints order = permutation_of(node);
    for (int axis = 0; axis < order.count; axis++)
        if (order.items[axis_when_last(axis, order.count)] != axis)
            return NULL;
    if (order.count < 3 || node->tags.layout == LAYOUT_RESTORED || node->out[0]->n_results)
        return NULL;
    bool is_made_here = node->tags.layout == LAYOUT_ENTERED;
    if (is_restored(x) || (is_made_here && !producer_if(x, "Transpose") && is_cheap_to_reorder(x)))
        return op_channels_last(b, x);
    return NULL;
}

static int transpose_axis(const Node *node, const AxisQuestion *q) {
    int axis = 0;
    while (permutation_of(node).items[axis] != q->axis)
        axis++;
    return axis;
}

const OpDef transpose_ops[] = {
    {"Transpose", .since = 1, .inputs = {1}, .types = TYPES_TENSOR, .attributes = "perm:ints",
     .infer = transpose_infer, .lower = transpose_lower, .grad = transpose_grad,
     .channels_last = transpose_last, .only_moves = true, .keeps_order = transpose_is_view,
     .carry_axis = transpose_axis, .slicing = &slicing_along_axes},
    {"DepthToSpace", .since = 1, .inputs = {1}, .types = TYPES_TENSOR, .attributes = "blocksize:i mode:s",
     .expand = depth_to_space_expand},
    {"DepthToSpace", DOMAIN_GRAPHCORE, .since = 1, .inputs = {1}, .types = TYPES_TENSOR,
     .attributes = "blocksize:i mode:s", .expand = depth_to_space_expand},
    {"SpaceToDepth", .since = 1, .inputs = {1}, .types = TYPES_TENSOR, .attributes = "blocksize:i mode:s",
     .expand = space_to_depth_expand},
    {0},
};
