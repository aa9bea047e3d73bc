#include "ir/formulas.h"

Value *op_unary(Builder *b, const char *op, Value *x) {
    return build(b, op, INPUTS(x), NO_ATTRS);
}

Value *op_binary(Builder *b, const char *op, Value *x, Value *y) {
    return build(b, op, INPUTS(x, y), NO_ATTRS);
}

Value *op_add(Builder *b, Value *x, Value *y) {
    return op_binary(b, "Add", x, y);
}

Value *op_sub(Builder *b, Value *x, Value *y) {
    return op_binary(b, "Sub", x, y);
}

Value *op_mul(Builder *b, Value *x, Value *y) {
    return op_binary(b, "Mul", x, y);
}

Value *op_div(Builder *b, Value *x, Value *y) {
    return op_binary(b, "Div", x, y);
}

Value *op_neg(Builder *b, Value *x) {
    return op_unary(b, "Neg", x);
}

Value *op_matmul(Builder *b, Value *x, Value *y) {
    return op_binary(b, "MatMul", x, y);
}

Value *op_where(Builder *b, Value *condition, Value *x, Value *y) {
    return build(b, "Where", INPUTS(condition, x, y), NO_ATTRS);
}

Value *op_times(Builder *b, Value *x, double factor) {
    return op_mul(b, x, scalar_like(b, x, factor));
}

Value *op_plus(Builder *b, Value *x, double term) {
    return op_add(b, x, scalar_like(b, x, term));
}

static Value *constant_dims(Builder *b, const Shape *shape) {
    if (shape->rank > MAX_RANK)
        return build_unsupported(b, "rank %d is above the limit of %d", shape->rank, MAX_RANK);
    return constant_ints(b, shape_dims(shape));
}

Value *op_reshape(Builder *b, Value *x, Shape shape) {
    return build(b, "Reshape", INPUTS(x, constant_dims(b, &shape)), ATTRS(int_attr("allowzero", 1)));
}

Value *op_expand(Builder *b, Value *x, Shape shape) {
    return op_binary(b, "Expand", x, constant_dims(b, &shape));
}

Value *op_transpose(Builder *b, Value *x, Ints permutation) {
    return build(b, "Transpose", INPUTS(x), ATTRS(ints_attr("perm", permutation)));
}

Value *op_swap_axes(Builder *b, Value *x, int first, int second) {
    int64_t permutation[MAX_RANK];
    for (int axis = 0; axis < MAX_RANK; axis++)
        permutation[axis] = axis;
    first = checked_axis(b, first, x->shape.rank);
    second = checked_axis(b, second, x->shape.rank);
    SWAP(permutation[first], permutation[second]);
    return op_transpose(b, x, (Ints){permutation, x->shape.rank});
}

Value *op_squeeze(Builder *b, Value *x, int axis) {
    return op_binary(b, "Squeeze", x, constant_ints(b, INTS(axis)));
}

Value *op_unsqueeze(Builder *b, Value *x, int axis) {
    return op_binary(b, "Unsqueeze", x, constant_ints(b, INTS(axis)));
}

Value *op_slice(Builder *b, Value *x, int axis, int64_t start, int64_t end) {
    Value *starts = constant_ints(b, INTS(start)), *ends = constant_ints(b, INTS(end));
    return build(b, "Slice", INPUTS(x, starts, ends, constant_ints(b, INTS(axis))), NO_ATTRS);
}

Value *op_concat(Builder *b, Values parts, int axis) {
    return build(b, "Concat", parts, ATTRS(int_attr("axis", axis)));
}

Value *op_gather(Builder *b, Value *x, Value *indices, int axis) {
    return build(b, "Gather", INPUTS(x, indices), ATTRS(int_attr("axis", axis)));
}

Value *op_pad(Builder *b, Value *x, int axis, int64_t before, int64_t after) {
    int64_t pads[2 * MAX_RANK] = {0};
    axis = checked_axis(b, axis, x->shape.rank);
    pads[axis] = before;
    pads[x->shape.rank + axis] = after;
    return op_binary(b, "Pad", x, constant_ints(b, (Ints){pads, 2 * x->shape.rank}));
}

Value *op_full(Builder *b, WeftType type, Shape shape, double number) {
    return op_expand(b, scalar(b, type, number), shape);
}

Value *op_iota(Builder *b, int64_t count) {
    Value *start = scalar_int(b, 0), *limit = scalar_int(b, count);
    return build(b, "Range", INPUTS(start, limit, scalar_int(b, 1)), NO_ATTRS);
}

Value *op_reduce(Builder *b, const char *op, Value *x, Ints axes, bool keep_dims) {
    Attrs attrs = ATTRS(int_attr("keepdims", keep_dims), int_attr("noop_with_empty_axes", 1));
    return build(b, op, INPUTS(x, constant_ints(b, axes)), attrs);
}

Value *op_reduce_all(Builder *b, const char *op, Value *x) {
    return build(b, op, INPUTS(x), ATTRS(int_attr("keepdims", 0)));
}

Value *op_sum_to(Builder *b, Value *x, Shape shape) {
    int64_t axes[MAX_RANK];
    int count = 0, added = x->shape.rank - shape.rank;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (x->shape.dims[axis] != 1 && (axis < added || shape.dims[axis - added] == 1))
            axes[count++] = axis;
    return op_reshape(b, op_reduce(b, "ReduceSum", x, (Ints){axes, count}, true), shape);
}

Value *op_minus_from(Builder *b, double number, Value *x) {
    return op_sub(b, scalar_like(b, x, number), x);
}
