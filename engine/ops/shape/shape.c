#include "ops/shape/shape.h"

int keep_axis(Builder *b, Node *node, int64_t otherwise, int rank) {
    static const int axes[MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    int axis = checked_axis(b, attr_int(node, "axis", otherwise), rank);
    node->params = (void *)&axes[axis];
    return axis;
}

uint32_t checked_axes(Builder *b, Ints given, int rank, int axes[MAX_RANK]) {
    uint32_t seen = 0;
    for (int i = 0; i < given.count; i++) {
        int axis = checked_axis(b, given.items[i], rank);
        if (!build_require(b, !(seen >> axis & 1), "axis %d is given twice", axis))
            return 0;
        seen |= 1u << axis;
        axes[i] = axis;
    }
    return seen;
}

Ints first_axes(int count) {
    static const int64_t axes[MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    return (Ints){axes, MIN(count, MAX_RANK)};
}

bool require_rank(Builder *b, const Value *x, int least, int most) {
    int rank = x->shape.rank;
    const char *bound = least == most ? "" : rank < least ? "at least " : "at most ";
    return build_require(b, rank >= least && rank <= most, "needs a tensor of rank %s%d, not of shape %s",
                         bound, rank < least ? least : most, shape_text(&x->shape).text);
}

bool require_same_type(Builder *b, const Value *x, const Value *y) {
    return build_require(b, x->type == y->type, "cannot mix %s with %s", weft_type_name(x->type),
                         weft_type_name(y->type));
}

const void *zero_element(WeftType type) {
    static const char *const empty = "";
    static const double zeros[2];
    return type == WEFT_STRING ? (const void *)&empty : zeros;
}

Value *zero_like(Builder *b, const Value *like) {
    return constant(b, like->type, SCALAR_SHAPE, zero_element(like->type));
}

Value *op_surround(Builder *b, Value *x, int before, int after) {
    if (!require_rank(b, x, 0, MAX_RANK - before - after))
        return x;
    Shape shape = {before + x->shape.rank + after};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i < before ? 1 : value_dim(x, i - before);
    return op_reshape(b, x, shape);
}

Value *op_positions(Builder *b, const Value *x, int axis) {
    return op_surround(b, op_iota(b, value_dim(x, axis)), 0, MAX(x->shape.rank - axis - 1, 0));
}
