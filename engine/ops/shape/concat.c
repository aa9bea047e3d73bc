/* Concat and Split, each of which is the other's gradient. */
#include "ir/axes.h"
#include "ir/layout.h"
#include "ops/shape/copy.h"
#include "ops/shape/shape.h"
#include <inttypes.h>

/* Seen as a matrix whose rows start at `axis`, a tensor is its parts side by side.
 * This is one row's length. */
static int64_t row_length(const Value *value, int axis) {
    return value_elements(value) ? shape_product(&value->shape, axis, value->shape.rank) : 0;
}

/* Every row, as far as the shorter of the two goes. */
static void copy_rows(Copy *copy, int axis, const Value *from, const Value *to) {
    int64_t from_length = row_length(from, axis), to_length = row_length(to, axis);
    copy->rank = 2;
    copy->axes[0] = (CopyAxis){shape_product(&to->shape, 0, axis), from_length, to_length};
    copy->axes[1] = (CopyAxis){MIN(from_length, to_length), 1, 1};
}

/* ---- Concat ---- */

static bool fits_beside(const Shape *part, const Shape *whole, int axis) {
    bool fits = part->rank == whole->rank;
    for (int i = 0; fits && i < part->rank; i++)
        fits = i == axis || part->dims[i] == whole->dims[i];
    return fits;
}

/* PyTorch lets an empty tensor of any shape take part, so the first that has elements sets the shape. */
static const Value *leading_part(const Node *node) {
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && value_elements(node->in[i]))
            return node->in[i];
    return node->in[0];
}

typedef struct {
    int axis;        /* first, for axis_of() */
    int64_t *starts; /* of each input along it */
} Joint;

static void concat_infer(Builder *b, Node *node) {
    const Value *leader = leading_part(node);
    Shape shape = leader->shape;
    int axis = keep_axis(b, node, 1, shape.rank);
    if (!build_require(b, node->version < 4 || has_attr(node, "axis"), "no axis is given"))
        return;
    Joint *joint = BUILD_NEW(b, Joint, 1);
    int64_t *starts = BUILD_NEW(b, int64_t, node->n_in);
    if (!joint || !starts)
        return;
    *joint = (Joint){axis, starts};
    node->params = joint;
    shape.dims[axis] = 0;
    for (int i = 0; i < node->n_in; i++) {
        const Value *part = node->in[i];
        if (!build_require(b, part, "input %d is missing", i) || !require_same_type(b, leader, part))
            return;
        starts[i] = shape.dims[axis];
        if (fits_beside(&part->shape, &shape, axis))
            shape.dims[axis] = size_sum(shape.dims[axis], part->shape.dims[axis]);
        else if (value_elements(part) || !value_elements(leader))
            build_fail(b, "cannot join %s and %s along axis %d", shape_text(&leader->shape).text,
                       shape_text(&part->shape).text, axis);
    }
    set_output(node, 0, leader->type, shape);
}

static void describe_input(const Node *node, int index, Copy *copy) {
    copy->input = index;
    copy->to += copy->axes[1].size;
    copy_rows(copy, axis_of(node), node->in[index], node->out[0]);
}

static WeftStatus concat_lower(Lowering *l, const Node *node) {
    const Value *leader = leading_part(node);
    if (value_elements(leader) == value_elements(node->out[0]))
        return emit_view(l, node->out[0], leader, 0);
    return emit_copies(l, node, node->n_in, describe_input);
}

static Value *concat_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    if (!value_elements(node->in[input]))
        return NULL;
    int axis = axis_of(node);
    int64_t start = ((const Joint *)node->params)->starts[input];
    return op_slice(b, dy[0], axis, start, start + value_dim(node->in[input], axis));
}

/* ---- Split ---- */

/* The size of all parts but the last, when no sizes are given. */
static int64_t even_size(Builder *b, const Node *node, int64_t total) {
    int64_t parts = attr_int(node, "num_outputs", node->n_out);
    if (parts != node->n_out)
        build_fail(b, "num_outputs is %" PRId64 ", but there are %d outputs", parts, node->n_out);
    else if (node->version < 18 && total % parts)
        build_fail(b, "cannot split %" PRId64 " into %" PRId64 " equal parts", total, parts);
    return CEIL_DIV(total, node->n_out);
}

static void split_infer(Builder *b, Node *node) {
    const Value *x = node->in[0];
    Shape shape = x->shape;
    int axis = keep_axis(b, node, 0, shape.rank);
    Ints sizes = attr_or_input_ints(b, node, "split", 1);
    if (!build_require(b, !sizes.count || sizes.count == node->n_out, "there are %d sizes for %d outputs",
                       sizes.count, node->n_out))
        return;
    int64_t left = shape.dims[axis], even = sizes.count ? 0 : even_size(b, node, left);
    bool fits = true;
    for (int i = 0; fits && i < node->n_out; i++) {
        shape.dims[axis] = sizes.count ? sizes.items[i] : MIN(even, left);
        fits = shape.dims[axis] >= 0 && shape.dims[axis] <= left;
        left -= fits ? shape.dims[axis] : 0;
        set_output(node, i, x->type, shape);
    }
    if (!fits || left)
        build_fail(b, "the sizes do not add up to axis %d of %s", axis, shape_text(&x->shape).text);
}

static void describe_output(const Node *node, int index, Copy *copy) {
    copy->output = index;
    copy->from += copy->axes[1].size;
    copy_rows(copy, axis_of(node), node->in[0], node->out[index]);
}

static WeftStatus split_lower(Lowering *l, const Node *node) {
    if (node->n_out > 1 && shape_product(&node->in[0]->shape, 0, axis_of(node)) > 1)
        return emit_copies(l, node, node->n_out, describe_output);
    size_t offset = 0;
    for (int i = 0; i < node->n_out; offset += value_bytes(node->out[i++]))
        TRY(emit_view(l, node->out[i], node->in[0], offset));
    return WEFT_OK;
}

static Value *split_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value **parts = BUILD_NEW(b, Value *, node->n_out);
    if (!parts)
        return NULL;
    for (int i = 0; i < node->n_out; i++)
        parts[i] = dy[i] ? dy[i] : op_full(b, node->out[i]->type, node->out[i]->shape, 0);
    return op_concat(b, (Values){parts, node->n_out}, axis_of(node));
}

void op_split(Builder *b, Value *x, int axis, Ints sizes, Value *parts[]) {
    build_many(b, "Split", INPUTS(x, constant_ints(b, sizes)), ATTRS(int_attr("axis", axis)), sizes.count,
               parts);
}

static Value *concat_last(Builder *b, const Node *node) {
    Value **parts = reads_restored(node) ? BUILD_NEW(b, Value *, node->n_in) : NULL;
    int count = 0;
    for (int i = 0; parts && i < node->n_in; i++)
        if (value_elements(node->in[i]))
            parts[count++] = op_channels_last(b, node->in[i]);
    if (!count)
        return NULL;
    return op_channels_first(
        b, op_concat(b, (Values){parts, count}, axis_when_last(axis_of(node), parts[0]->shape.rank)));
}

static Value *split_last(Builder *b, const Node *node) {
    Value *x = node->in[0];
    int64_t *sizes = is_restored(x) ? BUILD_NEW(b, int64_t, node->n_out) : NULL;
    Value **parts = sizes ? BUILD_NEW(b, Value *, node->n_out) : NULL;
    if (!parts)
        return NULL;
    for (int i = 0; i < node->n_out; i++)
        sizes[i] = value_dim(node->out[i], axis_of(node));
    op_split(b, op_channels_last(b, x), axis_when_last(axis_of(node), x->shape.rank),
             (Ints){sizes, node->n_out}, parts);
    for (int i = 1; i < node->n_out; i++)
        value_replace(b->graph, node->out[i], op_channels_first(b, parts[i]));
    return op_channels_first(b, parts[0]);
}

static int concat_axis(const Node *node, const AxisQuestion *q) {
    for (int i = 0; q->axis == axis_of(node) && i < node->n_in; i++)
        if (value_elements(node->in[i]) && value_dim(node->in[i], q->axis) % q->period)
            return AXIS_MIXED;
    return q->axis;
}

static int split_axis(const Node *node, const AxisQuestion *q) {
    for (int i = 0; i <= q->output; i++)
        if (value_dim(node->out[i], q->axis) % q->period)
            return AXIS_MIXED;
    return q->axis;
}

const OpDef concat_ops[] = {
    {"Concat", .since = 1, .inputs = {1, MANY}, .types = TYPES_TENSOR, .attributes = "axis:i",
     .infer = concat_infer, .lower = concat_lower, .grad = concat_grad, .channels_last = concat_last,
     .only_moves = true, .carry_axis = concat_axis},
    {"Split", .since = 1, .inputs = {1, 2}, .outputs = MANY, .types = TYPES_TENSOR,
     .attributes = "axis:i split:ints num_outputs:i", .infer = split_infer, .lower = split_lower,
     .grad = split_grad, .no_grad = INPUT_BIT(1), .channels_last = split_last, .only_moves = true,
     .carry_axis = split_axis},
    {0},
};
