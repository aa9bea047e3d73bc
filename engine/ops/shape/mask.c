/* Operators that compare positions to decide what each element is. */
#include "ops/math/elementwise.h"
#include "ops/shape/shape.h"
#include <inttypes.h>

/* For each row of the last two axes, the column in which diagonal `k` crosses it. */
static Value *diagonal_columns(Builder *b, const Value *x, int64_t k) {
    Value *rows = op_positions(b, x, x->shape.rank - 2);
    return op_add(b, rows, scalar_int(b, clamp(k, -value_dim(x, -2), value_dim(x, -1))));
}

static void trilu_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0];
    if (!require_rank(b, x, 2, MAX_RANK))
        return;
    Value *diagonal = diagonal_columns(b, x, known_int(b, node_input(node, 1), 0));
    Value *is_kept = op_binary(b, attr_int(node, "upper", 1) ? "GreaterOrEqual" : "LessOrEqual",
                               op_iota(b, value_dim(x, -1)), diagonal);
    out[0] = op_where(b, is_kept, x, zero_like(b, x));
}

static void eye_like_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0];
    if (!require_rank(b, x, 2, 2))
        return;
    Value *diagonal = diagonal_columns(b, x, attr_int(node, "k", 0));
    out[0] = op_cast(b, op_binary(b, "Equal", op_iota(b, value_dim(x, 1)), diagonal),
                     attr_type(b, node, "dtype", x->type, TYPES_TENSOR));
}

static void one_hot_expand(Builder *b, const Node *node, Value *out[]) {
    Value *indices = op_cast(b, node->in[0], WEFT_INT64), *values = node->in[2];
    int64_t depth = known_int(b, node->in[1], 0);
    int rank = indices->shape.rank + 1, axis = checked_axis(b, attr_int(node, "axis", -1), rank);
    if (!build_require(b, depth > 0, "cannot have a depth of %" PRId64, depth) ||
        !build_require(b, shape_equal(&values->shape, &SHAPE(2)), "needs two values, not a shape of %s",
                       shape_text(&values->shape).text))
        return;
    if (node->version >= 11)
        indices = op_where(b, op_binary(b, "Less", indices, scalar_int(b, 0)),
                           op_add(b, indices, scalar_int(b, depth)), indices);
    Value *classes = op_surround(b, op_iota(b, depth), 0, rank - axis - 1);
    out[0] = op_where(b, op_binary(b, "Equal", op_unsqueeze(b, indices, axis), classes),
                      op_slice(b, values, 0, 1, 2), op_slice(b, values, 0, 0, 1));
}

/* Before opset 13, all axes from `axis` on counted as one. */
static void hardmax_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0];
    bool is_old = node->version < 13;
    int axis = checked_axis(b, attr_int(node, "axis", is_old ? 1 : -1), x->shape.rank);
    if (!value_elements(x)) {
        out[0] = op_unary(b, "Identity", x);
        return;
    }
    int end = is_old ? x->shape.rank : axis + 1;
    Value *lines =
        op_reshape(b, x, SHAPE(shape_product(&x->shape, 0, axis), shape_product(&x->shape, axis, end), -1));
    Value *best = build(b, "ArgMax", INPUTS(lines), ATTRS(int_attr("axis", 1)));
    out[0] =
        op_reshape(b, op_cast(b, op_binary(b, "Equal", best, op_positions(b, lines, 1)), x->type), x->shape);
}

const OpDef mask_ops[] = {
    {"Trilu", .since = 14, .inputs = {1, 2}, .types = TYPES_TENSOR, .attributes = "upper:i",
     .expand = trilu_expand},
    {"EyeLike", .since = 9, .inputs = {1}, .types = TYPES_TENSOR, .attributes = "dtype:i k:i",
     .expand = eye_like_expand, .no_grad = INPUT_BIT(0)},
    {"OneHot", .since = 9, .inputs = {3}, .types = TYPES_NUMBER, .attributes = "axis:i",
     .expand = one_hot_expand, .no_grad = INPUT_BIT(0) | INPUT_BIT(1)},
    {"Hardmax", .since = 1, .inputs = {1}, .types = TYPES_FLOAT, .attributes = "axis:i",
     .expand = hardmax_expand, .no_grad = INPUT_BIT(0)},
    {0},
};
