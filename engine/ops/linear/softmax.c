/* Softmax and LogSoftmax. */
#include "ops/linear/softmax.h"
#include "ir/axes.h"
#include "ir/formulas.h"
#include "ir/lowering/cutting.h"
#include "ir/numbers.h"
#include "ir/slicing.h"
#include "ops/linear/linear.h"
#include <math.h>

static bool takes_log(const Node *node) {
    return starts_with(node->type, "Log");
}

static int64_t axis_as_written(const Node *node) {
    return attr_int(node, "axis", node->version < 13 ? 1 : -1);
}

int softmax_axis(const Node *node) {
    int64_t axis = axis_as_written(node);
    return (int)(axis < 0 ? axis + node->in[0]->shape.rank : axis);
}

/* Before opset 13, every axis from `axis` on belongs to one softmax. */
static void softmax_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0];
    if (node->version >= 13)
        return;
    int rank = x->shape.rank, axis = checked_axis(b, axis_as_written(node), rank);
    if (axis == rank - 1)
        return;
    Shape flat = SHAPE(shape_product(&x->shape, 0, axis), shape_product(&x->shape, axis, rank));
    out[0] = op_reshape(b, op_unary(b, node->type, op_reshape(b, x, flat)), x->shape);
}

static void softmax_infer(Builder *b, Node *node) {
    checked_axis(b, axis_as_written(node), node->in[0]->shape.rank);
    infer_like_input(b, node);
}

/* The tensor is `outer` by `count` by `inner`. A tile has `per_tile` of the outer or, if there are several,
 * of the inner. */
typedef struct {
    const RowKernels *kernels;
    WeftType type;
    size_t outer, count, inner, per_tile, size;
    bool takes_log;
} SoftmaxArgs;

static SoftmaxArgs softmax_args(Lowering *l, const Node *node) {
    const Value *x = node->in[0];
    int axis = softmax_axis(node);
    SoftmaxArgs args = {row_kernels_for(x->type, l->isa),
                        x->type,
                        shape_product(&x->shape, 0, axis),
                        value_dim(x, axis),
                        shape_product(&x->shape, axis + 1, x->shape.rank),
                        .size = weft_type_size(x->type),
                        .takes_log = takes_log(node)};
    args.per_tile = ROUND_UP(items_per_tile(args.count), args.inner == 1 ? 1 : 16);
    if (args.inner == 1)
        args.per_tile = finer_items(l, args.outer, args.per_tile, 2 * args.count * args.size);
    return args;
}

static void rows_tile(const Tile *tile) {
    const SoftmaxArgs *args = tile->args;
    Range rows = tile_range(tile->index, args->per_tile, args->outer);
    size_t at = rows.first * args->count * args->size;
    args->kernels->softmax((char *)tile->out[0] + at, (const char *)tile->in[0] + at, rows.end - rows.first,
                           args->count, args->takes_log);
}

static void rows_touches(const void *args, size_t index, Range in[], Range out[]) {
    const SoftmaxArgs *a = args;
    in[0] = out[0] = range_times(tile_range(index, a->per_tile, a->outer), a->count * a->size);
}

static void columns_tile(const Tile *tile) {
    const SoftmaxArgs *args = tile->args;
    Range columns = tile_range(tile->index / args->outer, args->per_tile, args->inner);
    size_t at = (tile->index % args->outer * args->count * args->inner + columns.first) * args->size;
    args->kernels->softmax_columns((char *)tile->out[0] + at, (const char *)tile->in[0] + at,
                                   columns.end - columns.first, args->count, args->inner, args->takes_log);
}

static WeftStatus softmax_lower(Lowering *l, const Node *node) {
    SoftmaxArgs args = softmax_args(l, node);
    bool is_rows = args.inner == 1;
    size_t tiles =
        is_rows ? CEIL_DIV(args.outer, args.per_tile) : args.outer * CEIL_DIV(args.inner, args.per_tile);
    return emit(l, (Task){is_rows ? rows_tile : columns_tile, tiles, ARGS(args), .may_reuse = INPUT_BIT(0),
                          .flops = 20.0 * value_elements(node->in[0]),
                          .touches = is_rows ? rows_touches : NULL});
}

/* ---- Backward, along the last axis: (dy, y) gives dx ---- */

static bool is_discarded(SoftmaxRows of, const void *dy, const void *y, size_t row) {
    size_t first = row * of.count;
    bool found =
        of.type == WEFT_FLOAT32 ? isnan(((const float *)y)[first]) : isnan(((const double *)y)[first]);
    for (size_t i = 0; found && i < of.count; i++)
        found = load_double(of.type, dy, first + i) == 0;
    return found;
}

void softmax_rows_backward(SoftmaxRows of, void *dx, const void *dy, const void *y) {
    size_t bytes = of.count * weft_type_size(of.type);
    for (size_t first = 0, end = 0; first < of.rows; first = ++end) {
        while (end < of.rows && !is_discarded(of, dy, y, end))
            end++;
        of.kernels->softmax_backward((char *)dx + first * bytes, (const char *)dy + first * bytes,
                                     (const char *)y + first * bytes, end - first, of.count, of.took_log);
        if (end < of.rows)
            memset((char *)dx + end * bytes, 0, bytes);
    }
}

static void backward_tile(const Tile *tile) {
    const SoftmaxArgs *args = tile->args;
    Range rows = tile_range(tile->index, args->per_tile, args->outer);
    size_t at = rows.first * args->count * args->size;
    softmax_rows_backward(
        (SoftmaxRows){args->kernels, args->type, rows.end - rows.first, args->count, args->takes_log},
        (char *)tile->out[0] + at, (const char *)tile->in[0] + at, (const char *)tile->in[1] + at);
}

static WeftStatus backward_lower(Lowering *l, const Node *node) {
    SoftmaxArgs args = softmax_args(l, node);
    return emit(l,
                (Task){backward_tile, CEIL_DIV(args.outer, args.per_tile), ARGS(args),
                       .may_reuse = INPUT_BIT(0) | INPUT_BIT(1), .flops = 4.0 * value_elements(node->in[0])});
}

static Value *softmax_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *y = node->out[0];
    int axis = softmax_axis(node);
    if (axis == y->shape.rank - 1)
        return op_binary(b, takes_log(node) ? "LogSoftmaxBackward" : "SoftmaxBackward", dy[0], y);
    Value *zero = scalar_like(b, y, 0);
    y = op_where(b, op_binary(b, "And", op_unary(b, "IsNaN", y), op_binary(b, "Equal", dy[0], zero)), zero,
                 y);
    if (takes_log(node))
        return op_sub(b, dy[0],
                      op_mul(b, op_unary(b, "Exp", y), op_reduce(b, "ReduceSum", dy[0], INTS(axis), true)));
    return op_mul(b, y, op_sub(b, dy[0], op_reduce(b, "ReduceSum", op_mul(b, y, dy[0]), INTS(axis), true)));
}

static int softmax_carry(const Node *node, const AxisQuestion *q) {
    return carry_all_but(q, softmax_axis(node));
}

#define SOFTMAX                                                                                              \
    .since = 1, .inputs = {1}, .types = TYPES_FLOAT, .attributes = "axis:i", .expand = softmax_expand,       \
    .infer = softmax_infer, .lower = softmax_lower, .grad = softmax_grad, .widens = true,                    \
    .slicing = &slicing_along_axes
#define BACKWARD                                                                                             \
    DOMAIN_WEFT, .inputs = {2}, .infer = infer_like_input, .lower = backward_lower, .widens = true,          \
                 .slicing = &slicing_by_lines

const OpDef softmax_ops[] = {
    {"Softmax", SOFTMAX, .carry_axis = softmax_carry},
    {"LogSoftmax", SOFTMAX, .carry_axis = softmax_carry},
    {"SoftmaxBackward", BACKWARD},
    {"LogSoftmaxBackward", BACKWARD},
    {0},
};
