#include "ir/slicing.h"

#include "ir/axes.h"
#include "ir/formulas.h"

int axis_of_rows(const Shape *shape, int64_t rows) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape_product(shape, 0, axis + 1) % rows == 0)
            return axis;
    return -1;
}

Shape shape_of_slice(Shape shape, Slice slice) {
    int axis = axis_of_rows(&shape, slice.rows);
    assert(axis >= 0);
    shape.dims[axis] = slice_among(slice, shape_product(&shape, 0, axis + 1)).count;
    for (int before = 0; before < axis; before++)
        shape.dims[before] = 1;
    return shape;
}

uint32_t present_inputs(const Node *node) {
    uint32_t inputs = 0;
    for (int i = 0; i < MIN(node->n_in, 32); i++)
        inputs |= node->in[i] ? INPUT_BIT(i) : 0;
    return inputs;
}

typedef int Carry(const Node *node, const AxisQuestion *q);

/* How many indices the input has along the axes that become the output's up to `last`. They must be its first
 * ones, in order; if not, this is 0. */
static int64_t carried_indices(const Node *node, Carry *carry, int input, int last) {
    const Shape *shape = &node->in[input]->shape;
    int64_t indices = 1;
    for (int axis = 0, latest = -1; axis < shape->rank; axis++) {
        if (shape->dims[axis] == 1)
            continue;
        int to = carry(node, &(AxisQuestion){input, axis, .period = 1});
        bool leads = to >= 0 && to <= last;
        if (leads && to <= latest)
            return 0;
        indices *= leads ? shape->dims[axis] : 1;
        latest = leads ? to : last;
    }
    return indices;
}

static bool plan_carried(const Node *node, Carry *carry, int64_t rows, Cutting *cutting) {
    const Shape *shape = &node->out[0]->shape;
    int last = axis_of_rows(shape, rows);
    *cutting = (Cutting){.cuts_outputs = true};
    for (int i = 0; last >= 0 && i < node->n_in; i++) {
        int64_t indices = node->in[i] ? carried_indices(node, carry, i, last) : 1;
        if (indices != 1 && (i >= 32 || indices != shape_product(shape, 0, last + 1)))
            return false;
        cutting->inputs |= indices == 1 ? 0 : INPUT_BIT(i);
    }
    return cutting->inputs;
}

bool plan_broadcast_slices(const Node *node, int input, int64_t rows, Cutting *cutting) {
    return plan_carried(node, carry_broadcast, rows, cutting);
}

static bool sums_rows(const Node *node, int64_t rows) {
    const Shape *shape = &node->in[0]->shape;
    int last = axis_of_rows(shape, rows);
    for (int axis = 0; axis <= last; axis++)
        if (shape->dims[axis] > 1 &&
            node->op->carry_axis(node, &(AxisQuestion){0, axis, .period = 1}) != AXIS_SUMMED)
            return false;
    return last >= 0;
}

/* Further inputs of a reduction say what it does, and are never cut. */
static int carry_first_input(const Node *node, const AxisQuestion *q) {
    return q->input && node->op->reduces ? AXIS_MIXED : node->op->carry_axis(node, q);
}

static bool plan_along_axes(const Node *node, int input, int64_t rows, Cutting *cutting) {
    if (node->op->is_elementwise)
        return plan_broadcast_slices(node, input, rows, cutting);
    *cutting = (Cutting){INPUT_BIT(0)};
    if (input == 0 && node->op->reduces && sums_rows(node, rows))
        return true;
    return plan_carried(node, carry_first_input, rows, cutting);
}

static void build_alike(Builder *b, const SliceCall *call, Value *out[]) {
    build_like(b, call->node, call->in, out);
    if (!call->cutting.cuts_outputs && call->previous)
        out[0] = op_add(b, call->previous, out[0]);
}

static bool plan_by_lines(const Node *node, int input, int64_t rows, Cutting *cutting) {
    const Shape *shape = &node->in[0]->shape;
    *cutting = (Cutting){present_inputs(node), .cuts_outputs = true};
    return shape->rank > 1 && shape_product(shape, 0, shape->rank - 1) % rows == 0;
}

const Slicing slicing_along_axes = {plan_along_axes, build_alike};
const Slicing slicing_by_lines = {plan_by_lines, build_alike};

const Slicing *slicing_of(const Node *node) {
    if (node->op->varies || node->is_ordered || node_is_constant(node))
        return NULL;
    return node->op->is_elementwise ? &slicing_along_axes : node->op->slicing;
}
