/* Operators that keep the bytes and change at most the shape. */
#include "ir/binding.h"
#include "ir/options/options.h"
#include "ops/shape/shape.h"

static Value *identity_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return dy[0];
}

/* The requested shape, with its zeros copied from the input and its -1 left in. */
static Shape requested_shape(Builder *b, const Node *node) {
    const Shape *from = &node->in[0]->shape;
    Ints dims = attr_or_input_ints(b, node, "shape", 1);
    if (!build_require(b, node_input(node, 1) || has_attr(node, "shape"), "no shape is given") ||
        dims.count > MAX_RANK)
        return checked_shape(b, dims);
    bool copies_zeros = !attr_int(node, "allowzero", 0);
    Shape shape = {dims.count};
    for (int i = 0; i < dims.count; i++) {
        bool is_copied = dims.items[i] == 0 && copies_zeros;
        if (is_copied && i >= from->rank)
            build_fail(b, "cannot copy dimension %d of %s", i, shape_text(from).text);
        shape.dims[i] = is_copied ? from->dims[i] : dims.items[i];
    }
    return shape;
}

/* An exporter that traced one batch writes its size into each Reshape, alone or as a factor of the first
 * axis. Under weft_options_free_batch(), this puts the real size in its place. `shape` may have a -1. */
static void stretch_to_batch(const Builder *b, const Node *reshape, Shape *shape) {
    const Value *x = reshape->in[0];
    bool is_models_own = b->binding && reshape->version != LATEST_VERSION;
    if (!is_models_own || !b->options->train.frees_batch || shape->rank == 0 || shape->dims[0] < 1 ||
        value_is_constant(x) || x->kind == VALUE_VARIABLE)
        return;
    EACH (port, b->binding->model->inputs) {
        const Value *input = graph_find(b->graph, port->name);
        int64_t declared = input ? declared_samples(&b->options->train, port) : 0;
        if (declared < 1 || shape->dims[0] % declared)
            continue;
        int64_t samples = value_dim(input, sample_axis_of(&b->options->train, port->name));
        bool is_stale = shape_is_valid(shape)
                            ? shape_elements(shape) != value_elements(x)
                            : shape->dims[0] == declared && x->shape.rank > 0 && value_dim(x, 0) == samples;
        if (is_stale)
            shape->dims[0] = size_product(shape->dims[0] / declared, samples);
        return;
    }
}

static void reshape_infer(Builder *b, Node *node) {
    const Value *x = node->in[0];
    Shape shape = requested_shape(b, node);
    stretch_to_batch(b, node, &shape);
    int64_t elements = value_elements(x), product = 1;
    int open = -1;
    bool is_valid = true;
    for (int i = 0; i < shape.rank; i++) {
        if (shape.dims[i] == -1 && open < 0)
            open = i;
        else if (shape.dims[i] < 0)
            is_valid = false;
        else
            product = size_product(product, shape.dims[i]);
    }
    is_valid &= open < 0 ? product == elements : product > 0 && elements % product == 0;
    if (!build_require(b, is_valid, "cannot reshape %s to %s", shape_text(&x->shape).text,
                       shape_text(&shape).text))
        return;
    if (open >= 0)
        shape.dims[open] = elements / product;
    set_output(node, 0, x->type, shape);
}

static Value *reshape_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_reshape(b, dy[0], node->in[0]->shape);
}

static void flatten_expand(Builder *b, const Node *node, Value *out[]) {
    const Shape *shape = &node->in[0]->shape;
    int64_t given = attr_int(node, "axis", 1);
    int axis = given == shape->rank ? shape->rank : checked_axis(b, given, shape->rank);
    out[0] = op_reshape(b, node->in[0],
                        SHAPE(shape_product(shape, 0, axis), shape_product(shape, axis, shape->rank)));
}

static void squeeze_expand(Builder *b, const Node *node, Value *out[]) {
    const Shape *from = &node->in[0]->shape;
    int axes[MAX_RANK];
    uint32_t chosen = checked_axes(b, attr_or_input_ints(b, node, "axes", 1), from->rank, axes);
    Shape shape = {0};
    for (int i = 0; i < from->rank; i++) {
        if (chosen ? !(chosen >> i & 1) : from->dims[i] != 1)
            shape.dims[shape.rank++] = from->dims[i];
        else if (from->dims[i] != 1)
            build_fail(b, "axis %d of %s is not of size 1", i, shape_text(from).text);
    }
    out[0] = op_reshape(b, node->in[0], shape);
}

static void unsqueeze_expand(Builder *b, const Node *node, Value *out[]) {
    const Shape *from = &node->in[0]->shape;
    Ints given = attr_or_input_ints(b, node, "axes", 1);
    if (!build_require(b, node_input(node, 1) || has_attr(node, "axes"), "no axes are given") ||
        !build_require(b, given.count <= MAX_RANK - from->rank, "the rank would be above %d", MAX_RANK))
        return;
    Shape shape = {from->rank + given.count};
    int axes[MAX_RANK];
    uint32_t added = checked_axes(b, given, shape.rank, axes);
    for (int i = 0, next = 0; i < shape.rank; i++)
        shape.dims[i] = added >> i & 1 ? 1 : from->dims[next++];
    out[0] = op_reshape(b, node->in[0], shape);
}

const OpDef reshape_ops[] = {
    {"Identity", .since = 1, .inputs = {1}, .infer = infer_like_input, .lower = lower_as_view,
     .grad = identity_grad, .is_view = true, .only_moves = true},
    {"Reshape", .since = 1, .inputs = {1, 2}, .types = TYPES_TENSOR,
     .attributes = "shape:ints allowzero:i consumed_inputs:ints", .infer = reshape_infer,
     .lower = lower_as_view, .grad = reshape_grad, .is_view = true, .only_moves = true},
    {"Flatten", .since = 1, .inputs = {1}, .types = TYPES_TENSOR, .attributes = "axis:i",
     .expand = flatten_expand, .is_view = true, .only_moves = true},
    {"Squeeze", .since = 1, .inputs = {1, 2}, .types = TYPES_TENSOR, .attributes = "axes:ints",
     .expand = squeeze_expand, .is_view = true, .only_moves = true},
    {"Unsqueeze", .since = 1, .inputs = {1, 2}, .types = TYPES_TENSOR, .attributes = "axes:ints",
     .expand = unsqueeze_expand, .is_view = true, .only_moves = true},
    {0},
};
