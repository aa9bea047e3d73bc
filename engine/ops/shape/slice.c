/* Slice, and the ai.graphcore operators that are one. */
#include "ir/axes.h"
#include "ir/layout.h"
#include "ops/shape/copy.h"
#include "ops/shape/indexing.h"
#include "ops/shape/shape.h"
#include <inttypes.h>

/* Resolves one axis by Python's rules, and returns its new size. A step that is never taken becomes 1. */
static int64_t slice_axis(int64_t size, int64_t end, int64_t *start, int64_t *step) {
    int64_t first = *start < 0 ? *start + size : *start;
    end = end < 0 ? end + size : end;
    first = *step > 0 ? clamp(first, 0, size) : clamp(first, 0, size - 1);
    end = *step > 0 ? clamp(end, 0, size) : clamp(end, -1, size - 1);
    int64_t span = *step > 0 ? end - first : first - end;
    int64_t stride = *step > 0 ? *step : -MAX(*step, -INT64_MAX);
    int64_t count = span > 0 ? (span - 1) / stride + 1 : 0;
    *start = count ? first : 0;
    *step = count > 1 ? *step : 1;
    return count;
}

static void slice_infer(Builder *b, Node *node) {
    Ints starts = attr_or_input_ints(b, node, "starts", 1), ends = attr_or_input_ints(b, node, "ends", 2);
    Ints given = attr_or_input_ints(b, node, "axes", 3), steps = known_ints(b, node_input(node, 4));
    Shape shape = node->in[0]->shape;
    int count = starts.count, axes[MAX_RANK];
    given = given.count ? given : first_axes(count);
    checked_axes(b, given, shape.rank, axes);
    SliceParams *params = BUILD_NEW(b, SliceParams, 1);
    if (!build_require(b,
                       ends.count == count && given.count == count && (!steps.count || steps.count == count),
                       "starts, ends, axes and steps differ in length"))
        return;
    for (int axis = 0; axis < shape.rank; axis++)
        params->steps[axis] = 1;
    for (int i = 0; i < count; i++) {
        int axis = axes[i];
        params->starts[axis] = starts.items[i];
        params->steps[axis] = steps.count ? steps.items[i] : 1;
        if (!build_require(b, params->steps[axis], "the step along axis %d is 0", axis))
            return;
        shape.dims[axis] =
            slice_axis(shape.dims[axis], ends.items[i], &params->starts[axis], &params->steps[axis]);
    }
    node->params = params;
    set_output(node, 0, node->in[0]->type, shape);
}

static WeftStatus slice_lower(Lowering *l, const Node *node) {
    const SliceParams *params = slice_params(node);
    int64_t strides[MAX_RANK], first = 0;
    shape_strides(&node->in[0]->shape, strides);
    for (int axis = 0; axis < node->in[0]->shape.rank; axis++) {
        first += params->starts[axis] * strides[axis];
        strides[axis] *= params->steps[axis];
    }
    return emit_strided(l, node, first, shape_dims(&node->out[0]->shape), strides);
}

static Value *slice_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    const SliceParams *params = slice_params(node);
    const Shape *shape = &node->in[0]->shape;
    PadParams margins = {PAD_CONSTANT};
    Value *dx = dy[0];
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t start = params->starts[axis], step = params->steps[axis], count = value_dim(dy[0], axis);
        if (step == 1) {
            margins.before[axis] = start;
            margins.after[axis] = shape->dims[axis] - start - count;
        } else {
            Value *places =
                build(b, "Range",
                      INPUTS(scalar_int(b, start), scalar_int(b, start + count * step), scalar_int(b, step)),
                      NO_ATTRS);
            dx = op_ungather(b, dx, places, axis, shape->dims[axis]);
        }
    }
    return shape_equal(&dx->shape, shape) ? dx : op_pad_with(b, dx, &margins, NULL);
}

static Value *slice_of_lists(Builder *b, Value *x, Ints starts, Ints ends, Ints axes, Ints steps) {
    return build(b, "Slice",
                 INPUTS(x, constant_ints(b, starts), constant_ints(b, ends), constant_ints(b, axes),
                        constant_ints(b, steps)),
                 NO_ATTRS);
}

Value *op_slice_with(Builder *b, Value *x, const SliceParams *params, Shape shape) {
    int64_t ends[MAX_RANK];
    int rank = shape.rank;
    for (int axis = 0; axis < rank; axis++) {
        int64_t end = params->starts[axis] + shape.dims[axis] * params->steps[axis];
        ends[axis] = end < 0 ? INT64_MIN : end;
    }
    return slice_of_lists(b, x, (Ints){params->starts, rank}, (Ints){ends, rank}, first_axes(rank),
                          (Ints){params->steps, rank});
}

static void graphcore_slice_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = slice_of_lists(b, node->in[0], attr_ints(node, "starts"), attr_ints(node, "ends"),
                            attr_ints(node, "axes"), attr_ints(node, "steps"));
}

static void reverse_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0];
    int axes[MAX_RANK];
    uint32_t reversed = checked_axes(b, attr_ints(node, "dimensions"), x->shape.rank, axes);
    SliceParams params;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        params.starts[axis] = reversed >> axis & 1 ? x->shape.dims[axis] - 1 : 0;
        params.steps[axis] = reversed >> axis & 1 ? -1 : 1;
    }
    out[0] = op_slice_with(b, x, &params, x->shape);
}

static void subsample_expand(Builder *b, const Node *node, Value *out[]) {
    static const int64_t zeros[MAX_RANK];
    Value *x = node->in[0];
    Ints strides = attr_ints(node, "strides");
    int count = strides.count;
    for (int i = 0; i < count; i++)
        if (strides.items[i] <= 0)
            build_fail(b, "cannot have a stride of %" PRId64, strides.items[i]);
    if (require_rank(b, x, count, MAX_RANK))
        out[0] = slice_of_lists(b, x, (Ints){zeros, count}, (Ints){x->shape.dims, count}, first_axes(count),
                                strides);
}

static Value *slice_last(Builder *b, const Node *node) {
    Value *x = node->in[0];
    if (!is_restored(x))
        return NULL;
    SliceParams params = *slice_params(node);
    move_channels_last(params.starts, x->shape.rank);
    move_channels_last(params.steps, x->shape.rank);
    return op_channels_first(
        b, op_slice_with(b, op_channels_last(b, x), &params, shape_when_last(node->out[0]->shape)));
}

static bool slice_keeps_order(const Node *node) {
    return all_equal(slice_params(node)->steps, node->in[0]->shape.rank, 1);
}

static int slice_carry(const Node *node, const AxisQuestion *q) {
    const SliceParams *params = slice_params(node);
    bool takes_periods =
        params->starts[q->axis] % q->period == 0 && value_dim(node->out[0], q->axis) % q->period == 0;
    return params->steps[q->axis] == 1 && takes_periods ? q->axis : AXIS_MIXED;
}

const OpDef slice_ops[] = {
    {"Slice", .since = 1, .inputs = {1, 5}, .types = TYPES_TENSOR,
     .attributes = "starts:ints ends:ints axes:ints", .infer = slice_infer, .lower = slice_lower,
     .grad = slice_grad, .channels_last = slice_last, .only_moves = true, .keeps_order = slice_keeps_order,
     .carry_axis = slice_carry},
    {"Slice", DOMAIN_GRAPHCORE, .since = 1, .inputs = {1}, .types = TYPES_TENSOR,
     .attributes = "starts:ints ends:ints axes:ints steps:ints", .expand = graphcore_slice_expand},
    {"Reverse", DOMAIN_GRAPHCORE, .since = 1, .inputs = {1}, .types = TYPES_TENSOR,
     .attributes = "dimensions:ints", .expand = reverse_expand},
    {"Subsample", DOMAIN_GRAPHCORE, .since = 1, .inputs = {1}, .types = TYPES_TENSOR,
     .attributes = "strides:ints", .expand = subsample_expand},
    {0},
};
