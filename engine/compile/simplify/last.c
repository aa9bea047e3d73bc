/* Last(f(x)) = f(Last(x)), where Last takes the last index along an axis that f does not mix. A decoder then
 * takes only its last position through the output layer, and through the end of the layer before. */
#include "compile/passes.h"
#include "compile/program.h"
#include "ir/axes.h"
#include "ir/formulas.h"
#include "ir/options/options.h"
#include "ops/shape/growing.h"
#include "ops/shape/params.h"

enum { MOST_OPERANDS = 8 };

/* The axis of which the node takes the last index, and nothing else; or -1. */
static int axis_of_last(const Node *node) {
    if (!node_is(node, "Slice") || node->is_ordered)
        return -1;
    const Shape *from = &node->in[0]->shape;
    for (int axis = 0; axis < from->rank; axis++) {
        Shape wanted = *from;
        wanted.dims[axis] = 1;
        if (from->dims[axis] > 1 && shape_equal(&wanted, &node->out[0]->shape) &&
            slice_params(node)->starts[axis] == from->dims[axis] - 1 &&
            all_equal(slice_params(node)->steps, from->rank, 1))
            return axis;
    }
    return -1;
}

/* The same for all readers of the node. */
static int axis_read_last(const Node *node) {
    int axis = node->n_out && node->out[0]->uses ? axis_of_last(node->out[0]->uses->node) : -1;
    if (axis < 0 || node->out[0]->n_results || !value_elements(node->out[0]))
        return -1;
    for (int i = 1; i < node->n_out; i++)
        if (value_is_used(node->out[i]))
            return -1;
    EACH_USE (use, node->out[0])
        if (use->index || axis_of_last(use->node) != axis)
            return -1;
    return axis;
}

static Value *last_along(Builder *b, Value *x, int axis) {
    return op_slice(b, x, axis, value_dim(x, axis) - 1, value_dim(x, axis));
}

static Value *on_last_index(Builder *b, const Node *node, int axis, Shape shape) {
    if (node->op->is_view) {
        int before = axis_after_reshape(&node->out[0]->shape, axis, &node->in[0]->shape);
        return before < 0 ? NULL : op_reshape(b, last_along(b, node->in[0], before), shape);
    }
    int (*carry)(const Node *, const AxisQuestion *) =
        node->op->is_elementwise ? carry_broadcast : node->op->carry_axis;
    if (!carry || node->op->only_moves || node->n_in > MOST_OPERANDS || node->n_out > MOST_OPERANDS)
        return NULL;
    Value *in[MOST_OPERANDS], *out[MOST_OPERANDS];
    for (int i = 0; i < node->n_in; i++) {
        in[i] = node->in[i];
        for (int own = 0; in[i] && own < in[i]->shape.rank; own++)
            if (value_dim(in[i], own) == value_dim(node->out[0], axis) &&
                carry(node, &(AxisQuestion){i, own, .period = 1}) == axis)
                in[i] = last_along(b, in[i], own);
    }
    build_like(b, node, (Values){in, node->n_in}, out);
    return out[0];
}

void compute_last_only(Compilation *c) {
    Builder *b = &c->builder;
    if (!c->options->state.kept_last.count || c->program->train)
        return;
    EACH_NODE_REVERSED (node, c->graph) {
        int axis = axis_read_last(node);
        if (axis < 0 || node->is_ordered || node_is_constant(node) || node->op->varies ||
            node->op->overwrites || node->op->has_effect)
            continue;
        builder_replace(b, node);
        Value *whole = node->out[0];
        Shape shape = whole->uses->node->out[0]->shape;
        Value *last = on_last_index(b, node, axis, shape);
        if (b->error.status == WEFT_NO_MEMORY)
            return;
        bool is_built = last && !build_failed(b) && shape_equal(&last->shape, &shape);
        b->error.status = WEFT_OK; /* an operator may have its shape among its attributes */
        while (is_built && whole->uses) {
            Node *slice = whole->uses->node;
            value_replace(c->graph, slice->out[0], last);
            graph_remove(c->graph, slice);
        }
        if (is_built)
            graph_remove(c->graph, node);
    }
}
