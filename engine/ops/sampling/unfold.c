/* Col2Im and MaxUnpool: scattering values back into an image. */
#include "ops/sampling/sampling.h"

static Value *scatter_into_zeros(Builder *b, Shape shape, Value *indices, Value *values,
                                 const char *reduction) {
    Values inputs = INPUTS(op_full(b, values->type, shape, 0), indices, values);
    return build(b, "ScatterElements", inputs,
                 ATTRS(int_attr("axis", -1), text_attr("reduction", reduction)));
}

static int64_t listed(const Node *node, const char *name, int index, int64_t otherwise) {
    Ints list = attr_ints(node, name);
    return index < list.count ? list.items[index] : otherwise;
}

static bool lists_are_sane(Builder *b, const Node *node, int n_axes) {
    static const char *const names[] = {"pads", "strides", "dilations", "kernel_shape"};
    for (size_t i = 0; i < COUNT(names); i++) {
        Ints list = attr_ints(node, names[i]);
        bool is_sane = list.count == 0 || list.count == (i == 0 ? 2 * n_axes : n_axes);
        for (int k = 0; k < list.count; k++)
            is_sane &= list.items[k] >= (i > 0) && list.items[k] < 1 << 18;
        if (!is_sane)
            build_fail(b, "its %s do not suit an image of %d axes", names[i], n_axes);
    }
    return !build_failed(b);
}

/* Blocks are summed into the padded image, whose margins are then cut off. */
static void col2im_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0];
    Shape image = checked_shape(b, known_ints(b, node->in[1])),
          block = checked_shape(b, known_ints(b, node->in[2]));
    int n_axes = image.rank;
    int64_t taps = shape_elements(&block);
    if (!build_require(b,
                       x->shape.rank == 3 && n_axes == block.rank && n_axes > 0 && 2 * n_axes <= MAX_RANK &&
                           taps > 0 && value_dim(x, 1) % taps == 0,
                       "blocks of %s do not fit the input %s", shape_text(&block).text,
                       shape_text(&x->shape).text) ||
        !lists_are_sane(b, node, n_axes))
        return;
    Shape padded = {2 + n_axes, {value_dim(x, 0), value_dim(x, 1) / taps}}, places = {2 * n_axes};
    for (int axis = 0; axis < n_axes; axis++) {
        padded.dims[2 + axis] =
            image.dims[axis] + listed(node, "pads", axis, 0) + listed(node, "pads", n_axes + axis, 0);
        int64_t room =
            padded.dims[2 + axis] - listed(node, "dilations", axis, 1) * (block.dims[axis] - 1) - 1;
        places.dims[axis] = block.dims[axis];
        places.dims[n_axes + axis] = room < 0 ? 0 : room / listed(node, "strides", axis, 1) + 1;
    }
    if (!build_require(b,
                       shape_is_valid(&padded) && shape_is_valid(&places) &&
                           shape_product(&places, n_axes, places.rank) == value_dim(x, 2),
                       "%lld blocks do not cover an image of %s", (long long)value_dim(x, 2),
                       shape_text(&image).text))
        return;
    Value *index = scalar_int(b, 0);
    for (int axis = 0; axis < n_axes; axis++) {
        Value *along = op_add(
            b, op_ramp(b, WEFT_INT64, &places, axis, 0, (double)listed(node, "dilations", axis, 1)),
            op_ramp(b, WEFT_INT64, &places, n_axes + axis, 0, (double)listed(node, "strides", axis, 1)));
        index = op_add(b, op_mul(b, index, scalar_int(b, padded.dims[2 + axis])), along);
    }
    Shape rows = SHAPE(padded.dims[0] * padded.dims[1], shape_elements(&places));
    index = op_expand(b, op_reshape(b, index, SHAPE(rows.dims[1])), rows);
    Value *y = scatter_into_zeros(b, SHAPE(rows.dims[0], shape_product(&padded, 2, padded.rank)), index,
                                  op_reshape(b, x, rows), "add");
    y = op_reshape(b, y, padded);
    for (int axis = 0; axis < n_axes; axis++)
        y = op_slice(b, y, 2 + axis, listed(node, "pads", axis, 0),
                     listed(node, "pads", axis, 0) + image.dims[axis]);
    out[0] = y;
}

static void max_unpool_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0], *indices = node->in[1];
    Shape shape = x->shape, flat = SHAPE(value_elements(x));
    int n_axes = shape.rank - 2;
    if (!build_require(b, n_axes > 0 && shape_equal(&shape, &indices->shape),
                       "indices of %s do not fit the input %s", shape_text(&indices->shape).text,
                       shape_text(&shape).text) ||
        !lists_are_sane(b, node, n_axes))
        return;
    for (int axis = 0; axis < n_axes; axis++)
        shape.dims[2 + axis] = (shape.dims[2 + axis] - 1) * listed(node, "strides", axis, 1) +
                               listed(node, "kernel_shape", axis, 1) - listed(node, "pads", axis, 0) -
                               listed(node, "pads", n_axes + axis, 0);
    shape = checked_shape(b, node_input(node, 2) ? known_ints(b, node->in[2]) : shape_dims(&shape));
    Value *y = scatter_into_zeros(b, SHAPE(shape_elements(&shape)), op_reshape(b, indices, flat),
                                  op_reshape(b, x, flat), "none");
    out[0] = op_reshape(b, y, shape);
}

const OpDef unfold_ops[] = {
    {"Col2Im", .since = 18, .inputs = {3}, .types = TYPES_NUMBER,
     .attributes = "dilations:ints pads:ints strides:ints", .expand = col2im_expand, .widens = true},
    {"MaxUnpool", .since = 9, .inputs = {2, 3}, .types = TYPES_FLOAT,
     .attributes = "kernel_shape:ints pads:ints strides:ints", .expand = max_unpool_expand},
    {0},
};
