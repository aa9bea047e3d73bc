/* ai.graphcore's gather and scatter, which may treat the first axis as a batch of groups. */
#include "ops/shape/indexing.h"
#include "ops/shape/shape.h"
#include <inttypes.h>
#include <math.h>

/* Checks group_size, and says whether there are groups. */
static bool is_grouped(Builder *b, const Node *node, int axis) {
    int64_t groups = attr_int(node, "group_size", 1);
    const Value *x = node->in[0], *indices = node->in[1];
    bool fits =
        axis > 0 && indices->shape.rank > 0 && value_dim(x, 0) == groups && value_dim(indices, 0) == groups;
    return groups != 1 &&
           build_require(b, fits, "shapes %s and %s do not make %" PRId64 " groups before axis %d",
                         shape_text(&x->shape).text, shape_text(&indices->shape).text, groups, axis);
}

static void grouped_gather_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0], *indices = node->in[1];
    int axis = checked_axis(b, attr_int(node, "axis", 0), x->shape.rank);
    if (!is_grouped(b, node, axis)) {
        out[0] = op_gather(b, x, indices, axis);
        return;
    }
    for (int i = 1; i < axis; i++)
        indices = op_unsqueeze(b, indices, 1);
    indices = op_surround(b, indices, 0, 1);
    Shape batched = indices->shape;
    memcpy(batched.dims, x->shape.dims, axis * sizeof *batched.dims);
    out[0] =
        build(b, "GatherND", INPUTS(x, op_expand(b, indices, batched)), ATTRS(int_attr("batch_dims", axis)));
}

/* A slot without updates holds 0, and not the infinity that its reduction started from. */
static Value *clear_empty_slots(Builder *b, Value *y, Value *indices, int axis) {
    Value *ones = op_full(b, WEFT_INT64, indices->shape, 1);
    Value *counts = op_scatter_sum(b, BY_ELEMENT, ones, indices, axis, y->shape);
    return op_where(b, op_cast(b, counts, WEFT_BOOL), y, scalar_like(b, y, 0));
}

static Value *leading_corner(Builder *b, Value *x, const Shape *shape) {
    for (int axis = 0; axis < x->shape.rank && axis < shape->rank; axis++)
        if (shape->dims[axis] < x->shape.dims[axis])
            x = op_slice(b, x, axis, 0, shape->dims[axis]);
    return x;
}

static bool covers(const Shape *large, const Shape *small) {
    bool fits = large->rank == small->rank;
    for (int axis = 0; fits && axis < small->rank; axis++)
        fits = large->dims[axis] >= small->dims[axis];
    return fits;
}

static void scatter_reduce_expand(Builder *b, const Node *node, Value *out[]) {
    static const char *const names[] = {"sum", "max", "min", "mul", "none", NULL};
    static const double neutrals[] = {0, -INFINITY, INFINITY, 1, 0};
    Value *x = node->in[0], *indices = node->in[1], *start = node_input(node, 2);
    int axis = checked_axis(b, attr_int(node, "axis", -1), x->shape.rank);
    int reduction = checked_choice(b, node, "reduction", names);
    is_grouped(b, node, axis);
    bool broadcasts = attr_int(node, "enable_index_broadcast", 1);
    x = broadcasts ? x : leading_corner(b, x, &indices->shape);
    Shape shape = x->shape;
    shape.dims[axis] = attr_int(node, "axis_size", -1);
    if (!build_require(b, shape.dims[axis] >= 0, "needs an axis_size of 0 or more") ||
        !require_rank(b, indices, 0, shape.rank) ||
        !build_require(b, !start || covers(&start->shape, &shape),
                       "the initial values must have shape %s, or a larger one", shape_text(&shape).text))
        return;
    if (broadcasts)
        indices = op_expand(b, op_surround(b, indices, 0, shape.rank - indices->shape.rank), x->shape);
    double neutral = neutrals[reduction];
    Value *y =
        build(b, "ScatterElements", INPUTS(start ? start : op_full(b, x->type, shape, neutral), indices, x),
              ATTRS(int_attr("axis", axis), text_attr("reduction", reduction ? names[reduction] : "add")));
    out[0] = isinf(neutral) && !start ? clear_empty_slots(b, y, indices, axis) : y;
}

const OpDef group_ops[] = {
    {"GroupedGather", DOMAIN_GRAPHCORE, .since = 1, .inputs = {2}, .types = TYPES_TENSOR,
     .attributes = "axis:i group_size:i", .expand = grouped_gather_expand},
    {"ScatterReduce", DOMAIN_GRAPHCORE, .since = 1, .inputs = {2, 3}, .types = TYPES_NUMBER,
     .attributes = "axis:i axis_size:i reduction:s group_size:i enable_index_broadcast:i",
     .expand = scatter_reduce_expand},
    {0},
};
