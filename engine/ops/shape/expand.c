/* Expand and Tile: copies that read their input more than once. */
#include "ir/axes.h"
#include "ir/layout.h"
#include "ops/shape/copy.h"
#include "ops/shape/shape.h"
#include <inttypes.h>

static void expand_infer(Builder *b, Node *node) {
    const Value *x = node->in[0];
    Shape wanted = checked_shape(b, known_ints(b, node->in[1])), shape;
    if (build_require(b, shape_broadcast(&x->shape, &wanted, &shape), "cannot broadcast %s with %s",
                      shape_text(&x->shape).text, shape_text(&wanted).text))
        set_output(node, 0, x->type, shape);
}

static WeftStatus expand_lower(Lowering *l, const Node *node) {
    const Shape *shape = &node->out[0]->shape;
    int64_t strides[MAX_RANK], dense = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        int64_t size = value_dim(node->in[0], axis - shape->rank);
        strides[axis] = size == 1 ? 0 : dense;
        dense *= size;
    }
    return emit_strided(l, node, 0, shape_dims(shape), strides);
}

static Value *expand_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_sum_to(b, dy[0], node->in[0]->shape);
}

/* Before opset 6, Tile took one count and one axis. */
static void tile_expand(Builder *b, const Node *node, Value *out[]) {
    if (node->n_in < 3)
        return;
    Value *x = node->in[0];
    int64_t repeats[MAX_RANK];
    for (int axis = 0; axis < MAX_RANK; axis++)
        repeats[axis] = 1;
    repeats[checked_axis(b, known_int(b, node->in[2], 0), x->shape.rank)] = known_int(b, node->in[1], 1);
    out[0] = op_binary(b, "Tile", x, constant_ints(b, (Ints){repeats, x->shape.rank}));
}

static void tile_infer(Builder *b, Node *node) {
    Shape shape = node->in[0]->shape;
    Ints repeats = known_ints(b, node->in[1]);
    if (!build_require(b, repeats.count == shape.rank, "there are %d repeats for shape %s", repeats.count,
                       shape_text(&shape).text))
        return;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (repeats.items[axis] < 0)
            build_fail(b, "cannot repeat %" PRId64 " times", repeats.items[axis]);
        shape.dims[axis] = size_product(shape.dims[axis], repeats.items[axis]);
    }
    set_output(node, 0, node->in[0]->type, shape);
}

/* Each axis becomes two: the repeats, which stand still in the input, and the axis itself. */
static WeftStatus tile_lower(Lowering *l, const Node *node) {
    const Shape *from = &node->in[0]->shape;
    int64_t dense[MAX_RANK], sizes[2 * MAX_RANK], strides[2 * MAX_RANK] = {0};
    shape_strides(from, dense);
    for (int axis = 0; axis < from->rank; axis++) {
        sizes[2 * axis] = value_dim(node->out[0], axis) / from->dims[axis];
        sizes[2 * axis + 1] = from->dims[axis];
        strides[2 * axis + 1] = dense[axis];
    }
    return emit_strided(l, node, 0, (Ints){sizes, 2 * from->rank}, strides);
}

static Value *tile_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    const Shape *from = &node->in[0]->shape, *to = &node->out[0]->shape;
    if (!shape_elements(to))
        return NULL;
    Value *dx = dy[0];
    for (int axis = 0; axis < from->rank; axis++) {
        int64_t repeats = to->dims[axis] / from->dims[axis];
        if (repeats > 1)
            dx =
                op_reduce(b, "ReduceSum", op_reshape(b, dx, SHAPE(shape_product(from, 0, axis), repeats, -1)),
                          INTS(1), false);
    }
    return op_reshape(b, dx, *from);
}

static Value *expand_last(Builder *b, const Node *node) {
    return reads_restored(node) ? op_channels_first(b, op_channels_last(b, node->out[0])) : NULL;
}

const OpDef expand_ops[] = {
    {"Expand", .since = 8, .inputs = {2}, .types = TYPES_TENSOR, .infer = expand_infer, .lower = expand_lower,
     .grad = expand_grad, .channels_last = expand_last, .only_moves = true, .carry_axis = carry_broadcast,
     .repeats = true},
    {"Tile", .since = 1, .inputs = {2, 3}, .types = TYPES_TENSOR, .expand = tile_expand, .infer = tile_infer,
     .lower = tile_lower, .grad = tile_grad, .only_moves = true, .carry_axis = carry_broadcast,
     .repeats = true},
    {0},
};
