/* The Reduce operators. */
#include "ops/math/reduce.h"
#include "ir/axes.h"
#include "ir/layout.h"
#include "ir/slicing.h"
#include "ops/math/elementwise.h"
#include <math.h>

static uint32_t read_axes(Builder *b, const Node *node) {
    Ints list = attr_or_input_ints(b, node, "axes", 1);
    int rank = node->in[0]->shape.rank;
    uint32_t axes = list.count || attr_int(node, "noop_with_empty_axes", 0) ? 0 : (1u << rank) - 1;
    for (int i = 0; i < list.count; i++)
        axes |= 1u << checked_axis(b, list.items[i], MAX(rank, 1));
    return axes;
}

Shape reduced_shape(const Shape *shape, uint32_t axes, bool keep_dims) {
    Shape reduced = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (keep_dims || !(axes >> axis & 1))
            reduced.dims[reduced.rank++] = axes >> axis & 1 ? 1 : shape->dims[axis];
    return reduced;
}

static void reduction_infer(Builder *b, Node *node) {
    Reduction *reduction = node->params = BUILD_NEW(b, Reduction, 1);
    if (!reduction)
        return;
    *reduction = *(const Reduction *)node->op->data;
    reduction->axes = read_axes(b, node);
    const Value *x = node->in[0];
    set_output(node, 0, x->type, reduced_shape(&x->shape, reduction->axes, attr_int(node, "keepdims", 1)));
}

static Value *reduce_over(Builder *b, const char *op, Value *x, uint32_t axes, bool keep_dims) {
    int64_t list[MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (axes >> axis & 1)
            list[count++] = axis;
    return op_reduce(b, op, x, (Ints){list, count}, keep_dims);
}

/* ---- Gradients ---- */

/* A value in the shape of the node's output, ready to broadcast against its input. */
static Value *with_kept_axes(Builder *b, const Node *node, Value *y) {
    Shape shape = reduced_shape(&node->in[0]->shape, reduced_axes(node), true);
    return shape_equal(&shape, &y->shape) ? y : op_reshape(b, y, shape);
}

static Value *sum_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_expand(b, with_kept_axes(b, node, dy[0]), node->in[0]->shape);
}

static Value *mean_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    double terms = (double)value_elements(node->in[0]) / (double)value_elements(node->out[0]);
    return sum_grad(b, node, (Value *[]){op_with(b, "Div", dy[0], terms)}, input);
}

/* Elements that tie share the gradient. */
static Value *extreme_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *x = node->in[0];
    Value *wins = op_cast(b, op_binary(b, "Equal", x, with_kept_axes(b, node, node->out[0])), x->type);
    Value *winners = reduce_over(b, "ReduceSum", wins, reduced_axes(node), true);
    return op_mul(b, wins, op_div(b, with_kept_axes(b, node, dy[0]), winners));
}

/* The product of the others, found without dividing by zero. */
static Value *product_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *x = node->in[0], *is_zero = op_cast(b, op_with(b, "Equal", x, 0), x->type);
    Value *nonzero = op_add(b, x, is_zero);
    Value *zeros = reduce_over(b, "ReduceSum", is_zero, reduced_axes(node), true);
    Value *others = op_div(b, reduce_over(b, "ReduceProd", nonzero, reduced_axes(node), true), nonzero);
    return op_only_where(b, op_binary(b, "Equal", zeros, is_zero),
                         op_mul(b, with_kept_axes(b, node, dy[0]), others));
}

/* ---- Composites ---- */

/* The sum of `terms` over the node's axes. */
static Value *sum_as(Builder *b, const Node *node, Value *terms) {
    return reduce_over(b, "ReduceSum", terms, read_axes(b, node), attr_int(node, "keepdims", 1));
}

static Value *as_real(Builder *b, Value *x) {
    return type_is_float(x->type) ? x : op_cast(b, x, WEFT_FLOAT64);
}

static void l1_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = sum_as(b, node, op_unary(b, "Abs", node->in[0]));
}

static void sum_square_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = sum_as(b, node, op_square(b, node->in[0]));
}

/* The root is kept away from zero, so that the norm of a zero vector has a gradient of zero, not NaN. */
static void l2_expand(Builder *b, const Node *node, Value *out[]) {
    Value *squares = sum_as(b, node, op_square(b, as_real(b, node->in[0])));
    Value *is_zero = op_with(b, "Equal", squares, 0);
    Value *root = op_unary(b, "Sqrt", op_where(b, is_zero, scalar_like(b, squares, 1), squares));
    out[0] = op_cast(b, op_where(b, is_zero, scalar_like(b, root, 0), root), node->in[0]->type);
}

static void log_sum_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = op_cast(b, op_unary(b, "Log", sum_as(b, node, as_real(b, node->in[0]))), node->in[0]->type);
}

static void log_sum_exp_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = as_real(b, node->in[0]);
    Value *largest = op_unary(b, "Detach", reduce_over(b, "ReduceMax", x, read_axes(b, node), true));
    Value *shift = op_only_where(b, op_with(b, "Less", op_unary(b, "Abs", largest), INFINITY), largest);
    Value *log = op_unary(b, "Log", sum_as(b, node, op_unary(b, "Exp", op_sub(b, x, shift))));
    out[0] = op_cast(b, op_add(b, log, op_reshape(b, shift, log->shape)), node->in[0]->type);
}

static Value *reduction_last(Builder *b, const Node *node) {
    if (!is_restored(node->in[0]))
        return NULL;
    int rank = node->in[0]->shape.rank, count = 0;
    uint32_t reduced = reduced_axes(node);
    int64_t axes[MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        if (reduced >> axis & 1)
            axes[count++] = axis_when_last(axis, rank);
    Value *y = op_channels_first(
        b, op_reduce(b, node->type, op_channels_last(b, node->in[0]), (Ints){axes, count}, true));
    return node->out[0]->shape.rank == rank ? y : op_reshape(b, y, node->out[0]->shape);
}

static int reduction_axis(const Node *node, const AxisQuestion *q) {
    const Reduction *reduction = node->params;
    if (has_attr(node, SETS_ROUNDING))
        return AXIS_RANGED;
    if (reduction->axes >> q->axis & 1)
        return reduction->function != FN_ADD ? AXIS_MIXED : reduction->is_mean ? AXIS_AVERAGED : AXIS_SUMMED;
    bool keeps_axes = node->out[0]->shape.rank == node->in[0]->shape.rank;
    return q->axis - (keeps_axes ? 0 : __builtin_popcount(reduction->axes & ((1u << q->axis) - 1)));
}

#define REDUCES(allowed)                                                                                     \
    .since = 1, .inputs = {1, 2}, .types = (allowed),                                                        \
    .attributes = "axes:ints keepdims:i noop_with_empty_axes:i", .widens = true
#define REDUCTION(...)                                                                                       \
    .infer = reduction_infer, .lower = reduction_lower, .channels_last = reduction_last, .reduces = true,    \
    .carry_axis = reduction_axis, .slicing = &slicing_along_axes, .data = (&(const Reduction){__VA_ARGS__})

const OpDef reduce_ops[] = {
    {"ReduceSum", REDUCES(TYPES_NUMBER), REDUCTION(FN_ADD), .grad = sum_grad},
    {"ReduceMean", REDUCES(TYPES_NUMBER), REDUCTION(FN_ADD, .is_mean = true), .grad = mean_grad},
    {"ReduceProd", REDUCES(TYPES_NUMBER), REDUCTION(FN_MUL), .grad = product_grad},
    {"ReduceMax", REDUCES(TYPES_NUMBER | TYPE_BIT(WEFT_BOOL)), REDUCTION(FN_MAX), .grad = extreme_grad},
    {"ReduceMin", REDUCES(TYPES_NUMBER | TYPE_BIT(WEFT_BOOL)), REDUCTION(FN_MIN), .grad = extreme_grad},
    {"ReduceL1", REDUCES(TYPES_NUMBER), .expand = l1_expand},
    {"ReduceL2", REDUCES(TYPES_NUMBER), .expand = l2_expand},
    {"ReduceSumSquare", REDUCES(TYPES_NUMBER), .expand = sum_square_expand},
    {"ReduceLogSum", REDUCES(TYPES_NUMBER), .expand = log_sum_expand},
    {"ReduceLogSumExp", REDUCES(TYPES_NUMBER), .expand = log_sum_exp_expand},
    {0},
};
