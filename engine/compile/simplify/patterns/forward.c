/* Patterns that remove or simplify ordinary operators. */
#include "compile/simplify/patterns/rewrites.h"
#include "ops/shape/params.h"

/* A replacement is called "<the old name>:<the pattern>". */
static void name_after_pattern(Builder *b) {
    if (!b->name || !*b->name)
        return;
    b->name = arena_printf(b->graph->arena, "%s:%s", b->name, b->made_by);
    build_check_memory(b, b->name);
}

static bool is_copy(const Node *node) {
    return node_is(node, "Sum") ? node->n_in == 1 : node_is(node, "Pad") && moves_nothing(node);
}

/* The producer of the input takes over the output, and its name. */
Value *drop_copy_and_its_input(Builder *b, const Node *node) {
    Value *x = is_copy(node) ? node->in[0] : NULL;
    if (!x || !x->producer || !sole_consumer(x) || value_is_constant(x))
        return NULL;
    if (x->name)
        build_check_memory(b, map_put(b->graph->arena, &b->graph->names, x->name, NULL));
    x->name = NULL;
    return x;
}

/* Consumers read the input instead. An anchor keeps its own tensor. */
Value *drop_copy(Builder *b, const Node *node) {
    return (is_copy(node) || node_is(node, "Identity")) && !node->out[0]->n_results ? node->in[0] : NULL;
}

static bool is_idle(const Node *node) {
    if (node->n_in == 0 || !node->in[0] || node->n_out != 1 || node_is(node, "Identity") ||
        node->placement.role == ROLE_OPTIMIZER || node->in[0]->type != node->out[0]->type ||
        !shape_equal(&node->in[0]->shape, &node->out[0]->shape))
        return false;
    if (node_is(node, "Scale"))
        return attr_float(node, "scale", 1) == 1;
    if (node_is(node, "Dropout"))
        return attr_float(node, "ratio", 0) == 0;
    if (node_is(node, "Gather"))
        return value_dim(node->in[0], axis_of(node)) == 1;
    if (node_is(node, "Sum") || node_is(node, "Max") || node_is(node, "Min") || node_is(node, "Clip"))
        return node->n_in == 1 && !node->attrs.count;
    return node_is(node, "Cast") || node->op->reduces || moves_nothing(node);
}

Value *idle_to_identity(Builder *b, const Node *node) {
    if (!is_idle(node))
        return NULL;
    name_after_pattern(b);
    return op_unary(b, "Identity", node->in[0]);
}

/* Scale(x, -1) = Neg(x) */
Value *scale_to_negation(Builder *b, const Node *scale) {
    if (attr_float(scale, "scale", 1) != -1)
        return NULL;
    name_after_pattern(b);
    return op_neg(b, scale->in[0]);
}

/* Sum(x, y) = Add(x, y) */
Value *sum_to_add(Builder *b, const Node *sum) {
    if (sum->n_in != 2)
        return NULL;
    name_after_pattern(b);
    return op_add(b, sum->in[0], sum->in[1]);
}

/* Cast(Expand(x)) = Expand(Cast(x)) */
Value *cast_before_expanding(Builder *b, const Node *cast) {
    const Node *expand = producer_if(cast->in[0], "Expand");
    if (!expand || !sole_consumer(cast->in[0]))
        return NULL;
    Value *small;
    name_after_pattern(b);
    build_like(b, cast, INPUTS(expand->in[0]), &small);
    return op_expand(b, small, cast->out[0]->shape);
}

/* ---- Sum(Pad(x), Pad(y), ...) = Concat(x, y, ...), if zeros are added along one axis and nothing overlaps
 * ---- */

/* The one axis along which a tensor of the sum's shape was padded with zeros, or -1. */
static int padded_axis(const Value *term, const Value *sum) {
    const Node *pad = producer_if(term, "Pad");
    double filler = 0;
    if (!pad || term->n_results || !shape_equal(&term->shape, &sum->shape) ||
        pad_params(pad)->mode != PAD_CONSTANT ||
        (pad_filler(pad) && (!is_uniform(pad_filler(pad), &filler) || filler != 0)))
        return -1;
    int found = -1;
    for (int axis = 0; axis < term->shape.rank; axis++) {
        int64_t before = pad_params(pad)->before[axis], after = pad_params(pad)->after[axis];
        if (before < 0 || after < 0 || (before + after && found >= 0))
            return -1;
        found = before + after ? axis : found;
    }
    return found;
}

/* The term whose data begins first, at `from` or later. */
static const Node *next_pad(const Node *sum, int axis, int64_t from) {
    const Node *next = NULL;
    for (int i = 0; i < sum->n_in; i++) {
        const Node *pad = sum->in[i]->producer;
        int64_t start = pad_params(pad)->before[axis];
        if (start >= from && (!next || start < pad_params(next)->before[axis]))
            next = pad;
    }
    return next;
}

Value *sum_of_pads_to_concat(Builder *b, const Node *sum) {
    int axis = padded_axis(sum->in[0], sum->out[0]);
    for (int i = 0; i < sum->n_in; i++)
        if (axis < 0 || padded_axis(sum->in[i], sum->out[0]) != axis ||
            !value_elements(sum->in[i]->producer->in[0]))
            return NULL;
    Value **parts = BUILD_NEW(b, Value *, sum->n_in);
    int64_t end = 0;
    name_after_pattern(b);
    for (int i = 0; parts && i < sum->n_in; i++) {
        const Node *pad = next_pad(sum, axis, end);
        if (!pad)
            return NULL;
        const PadParams *pads = pad_params(pad);
        int64_t before = pads->before[axis] - end, after = i + 1 == sum->n_in ? pads->after[axis] : 0;
        parts[i] = before || after ? op_pad(b, pad->in[0], axis, before, after) : pad->in[0];
        end = pads->before[axis] + value_dim(pad->in[0], axis);
    }
    return parts ? op_concat(b, (Values){parts, sum->n_in}, axis) : NULL;
}
