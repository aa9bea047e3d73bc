/* GridSample, AffineGrid and DeformConv: reading an image at computed positions. They are spelled as gathers
 * and arithmetic, so the positions get gradients too. */
#include "ops/sampling/sampling.h"

#include "ops/math/elementwise.h"
#include "ops/vision/window.h"

typedef enum { LINEAR, NEAREST, CUBIC } Interpolation;
typedef enum { ZEROS, BORDER, REFLECTION } Outside;

typedef struct {
    Interpolation interpolation;
    Outside outside;
    bool aligns_corners;
} Sampler;

enum { MOST_AXES = 4, MOST_TAPS = 4 };

/* The pixels along one axis that a position draws on. */
typedef struct {
    Value *indices[MOST_TAPS], *weights[MOST_TAPS];
    int count;
} Neighbours;

static Value *clip(Builder *b, Value *x, double least, double most) {
    return build(b, "Clip", INPUTS(x, scalar_like(b, x, least), scalar_like(b, x, most)), NO_ATTRS);
}

static Value *bring_inside(Builder *b, const Sampler *sampler, Value *x, int64_t length) {
    double low = sampler->aligns_corners ? 0 : -0.5, span = (double)length - sampler->aligns_corners;
    if (sampler->outside == REFLECTION && span > 0) { /* a triangle wave */
        Value *turns = op_times(b, op_plus(b, x, -low), 0.5 / span);
        x = op_plus(
            b, op_times(b, op_unary(b, "Abs", op_sub(b, turns, op_unary(b, "Round", turns))), 2 * span), low);
    }
    return clip(b, x, 0, (double)length - 1);
}

/* Keys's cubic with a = -0.75, for the pixel `offset` from the one below the position. */
static Value *cubic_weight(Builder *b, Value *fraction, int offset) {
    const double a = -0.75;
    Value *x = offset > 0 ? op_minus_from(b, offset, fraction) : op_plus(b, fraction, -offset);
    if (offset == 0 || offset == 1)
        return op_plus(b, op_mul(b, op_plus(b, op_times(b, x, a + 2), -(a + 3)), op_square(b, x)), 1);
    return op_times(b, op_plus(b, op_mul(b, op_plus(b, op_mul(b, op_plus(b, x, -5), x), 8), x), -4), a);
}

static Neighbours find_neighbours(Builder *b, const Sampler *sampler, Value *position, int64_t length) {
    if (sampler->outside != ZEROS && sampler->interpolation != CUBIC)
        position = bring_inside(b, sampler, position, length);
    Value *below =
        op_unary(b, "Detach", op_unary(b, sampler->interpolation == NEAREST ? "Round" : "Floor", position));
    Value *fraction = op_sub(b, position, below);
    Neighbours found = {.count = sampler->interpolation == NEAREST  ? 1
                                 : sampler->interpolation == LINEAR ? 2
                                                                    : 4};
    for (int tap = 0; tap < found.count; tap++) {
        int offset = tap - (sampler->interpolation == CUBIC);
        Value *pixel = op_plus(b, below, offset),
              *inside = op_unary(b, "Round", bring_inside(b, sampler, pixel, length));
        Value *weight = sampler->interpolation == CUBIC     ? cubic_weight(b, fraction, offset)
                        : sampler->interpolation == NEAREST ? scalar_like(b, position, 1)
                        : tap                               ? fraction
                                                            : op_minus_from(b, 1, fraction);
        found.weights[tap] = sampler->outside == ZEROS
                                 ? op_only_where(b, op_binary(b, "Equal", pixel, inside), weight)
                                 : weight;
        found.indices[tap] =
            clip(b, op_cast(b, inside, WEFT_INT64), 0, (double)length - 1); /* a NaN lands anywhere */
    }
    return found;
}

/* Reads x[N, C, ...] at positions[axis][N, 1, P], which count pixels, giving [N, C, P]. */
static Value *sample_at(Builder *b, const Sampler *sampler, Value *x, Value *const positions[]) {
    int n_axes = x->shape.rank - 2, n_corners = 1;
    Neighbours neighbours[MOST_AXES];
    for (int axis = 0; axis < n_axes; axis++) {
        neighbours[axis] = find_neighbours(b, sampler, positions[axis], x->shape.dims[2 + axis]);
        n_corners *= neighbours[axis].count;
    }
    Value *pixels = op_reshape(
              b, x, SHAPE(x->shape.dims[0], x->shape.dims[1], shape_product(&x->shape, 2, x->shape.rank))),
          *sum = NULL;
    Shape shape = SHAPE(x->shape.dims[0], x->shape.dims[1], value_dim(positions[0], 2));
    for (int corner = 0; corner < n_corners; corner++) {
        Value *index = NULL, *weight = NULL;
        for (int axis = 0, rest = corner; axis < n_axes; rest /= neighbours[axis++].count) {
            Value *its_index = neighbours[axis].indices[rest % neighbours[axis].count],
                  *its_weight = neighbours[axis].weights[rest % neighbours[axis].count];
            index = index ? op_add(b, op_mul(b, index, scalar_int(b, x->shape.dims[2 + axis])), its_index)
                          : its_index;
            weight = weight ? op_mul(b, weight, its_weight) : its_weight;
        }
        Value *term = build(b, "GatherElements", INPUTS(pixels, op_expand(b, index, shape)),
                            ATTRS(int_attr("axis", 2)));
        term = op_mul(b, term, op_cast(b, weight, x->type));
        sum = sum ? op_add(b, sum, term) : term;
    }
    return sum;
}

static void grid_sample_expand(Builder *b, const Node *node, Value *out[]) {
    static const char *const modes[] = {"linear", "nearest", "cubic", "bilinear", "nearest", "bicubic", NULL};
    static const char *const paddings[] = {"zeros", "border", "reflection", NULL};
    Sampler sampler = {checked_choice(b, node, "mode", modes) % 3,
                       checked_choice(b, node, "padding_mode", paddings), attr_int(node, "align_corners", 0)};
    Value *x = node->in[0], *grid = node->in[1], *positions[MOST_AXES];
    int n_axes = x->shape.rank - 2;
    bool fits = n_axes >= 1 && n_axes <= MOST_AXES && grid->shape.rank == x->shape.rank &&
                value_dim(grid, -1) == n_axes && value_dim(grid, 0) == value_dim(x, 0);
    if (!build_require(b, fits && type_in(grid->type, TYPES_FLOAT),
                       "a grid of %s does not fit an image of %s", shape_text(&grid->shape).text,
                       shape_text(&x->shape).text))
        return;
    Shape shape = x->shape, flat = SHAPE(value_dim(x, 0), 1, shape_product(&grid->shape, 1, 1 + n_axes));
    for (int axis = 0; axis < n_axes; axis++) { /* a grid lists the innermost axis first */
        double length = (double)x->shape.dims[2 + axis];
        Value *unit = op_reshape(b, op_slice(b, grid, -1, n_axes - 1 - axis, n_axes - axis), flat);
        positions[axis] =
            op_plus(b, op_times(b, unit, (length - sampler.aligns_corners) / 2), (length - 1) / 2);
        shape.dims[2 + axis] = grid->shape.dims[1 + axis];
    }
    if (build_failed(b))
        return;
    Value *image = type_in(x->type, TYPES_FLOAT) ? x : op_cast(b, x, WEFT_FLOAT64);
    out[0] = op_cast(b, op_reshape(b, sample_at(b, &sampler, image, positions), shape), x->type);
}

Value *op_ramp(Builder *b, WeftType type, const Shape *shape, int axis, double start, double step) {
    Value *counted = op_cast(b, op_iota(b, shape->dims[axis]), type);
    return aligned_at(b, op_plus(b, op_times(b, counted, step), start), axis, shape->rank);
}

static void affine_grid_expand(Builder *b, const Node *node, Value *out[]) {
    Value *theta = node->in[0], *columns[MOST_AXES];
    Shape size = checked_shape(b, known_ints(b, node->in[1]));
    int n_axes = size.rank - 2;
    if (!build_require(b,
                       (n_axes == 2 || n_axes == 3) &&
                           shape_equal(&theta->shape, &SHAPE(size.dims[0], n_axes, n_axes + 1)),
                       "a theta of %s does not fit the size %s", shape_text(&theta->shape).text,
                       shape_text(&size).text))
        return;
    Shape points = {n_axes + 1};
    memcpy(points.dims, size.dims + 2, (size_t)n_axes * sizeof(int64_t));
    points.dims[n_axes] = 1;
    bool aligns = attr_int(node, "align_corners", 0);
    for (int axis = 0; axis < n_axes; axis++) {
        double step = 2.0 / (double)MAX(points.dims[axis] - aligns, 1);
        columns[n_axes - 1 - axis] =
            op_expand(b, op_ramp(b, theta->type, &points, axis, aligns ? -1 : step / 2 - 1, step), points);
    }
    columns[n_axes] = op_full(b, theta->type, points, 1);
    Value *base = op_reshape(b, op_concat(b, (Values){columns, n_axes + 1}, -1),
                             SHAPE(shape_elements(&points), n_axes + 1));
    memmove(size.dims + 1, size.dims + 2, (size_t)n_axes * sizeof(int64_t));
    size.dims[size.rank - 1] = n_axes;
    out[0] = op_reshape(b, op_matmul(b, base, op_swap_axes(b, theta, 1, 2)), size);
}

/* Along one axis, where each tap of each output reads: offsets[groups, taps, axes, outputs] from its usual
 * place. */
static Value *deformed_positions(Builder *b, const Window *window, Value *offsets, int axis) {
    Shape places = {1 + 2 * window->rank, {value_dim(offsets, 0)}};
    const WindowAxis *axes = window->axes + WINDOW_AXES - window->rank, *along = &axes[axis];
    for (int i = 0; i < window->rank; i++) {
        places.dims[1 + i] = axes[i].size;
        places.dims[1 + window->rank + i] = axes[i].out;
    }
    Value *usual =
        op_add(b, op_ramp(b, offsets->type, &places, 1 + axis, (double)-along->pad, (double)along->dilation),
               op_ramp(b, offsets->type, &places, 1 + window->rank + axis, 0, (double)along->stride));
    Value *positions = op_add(b, op_reshape(b, op_slice(b, offsets, 2, axis, axis + 1), places), usual);
    return op_reshape(b, positions, SHAPE(places.dims[0], 1, shape_product(&places, 1, places.rank)));
}

static void deform_conv_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0], *w = node->in[1], *bias = node_input(node, 3), *mask = node_input(node, 4),
          *positions[MOST_AXES];
    int64_t groups = attr_int(node, "group", 1), offset_groups = attr_int(node, "offset_group", 1);
    int64_t batch = value_dim(x, 0), channels = value_dim(x, 1), filters = value_dim(w, 0);
    bool fits = x->shape.rank > 2 && w->shape.rank == x->shape.rank && groups > 0 && offset_groups > 0 &&
                offset_groups <= channels && channels % groups == 0 && channels % offset_groups == 0 &&
                filters % groups == 0;
    Window window;
    if (!build_require(b, fits, "weights of %s, or its groups, do not fit an image of %s",
                       shape_text(&w->shape).text, shape_text(&x->shape).text) ||
        !window_of_node(b, node, (Ints){w->shape.dims + 2, w->shape.rank - 2}, &window))
        return;
    int64_t taps = window_size(&window), outputs = window_outputs(&window);
    Shape grouped = x->shape;
    grouped.dims[0] *= offset_groups;
    grouped.dims[1] /= offset_groups;
    Value *offsets = op_reshape(b, node->in[2], SHAPE(grouped.dims[0], taps, window.rank, outputs));
    for (int axis = 0; axis < window.rank && !build_failed(b); axis++)
        positions[axis] = deformed_positions(b, &window, offsets, axis);
    x = op_reshape(b, x, grouped);
    if (build_failed(b))
        return;
    Value *columns = sample_at(b, &(Sampler){LINEAR, ZEROS}, x, positions);
    if (mask)
        columns = op_mul(b, columns, op_reshape(b, mask, SHAPE(grouped.dims[0], 1, taps * outputs)));
    columns = op_reshape(b, columns, SHAPE(batch, groups, channels / groups * taps, outputs));
    Value *y =
        op_matmul(b, op_reshape(b, w, SHAPE(groups, filters / groups, channels / groups * taps)), columns);
    y = op_reshape(b, y, window_output_shape(&window, filters, false));
    out[0] = bias ? op_add(b, y, aligned_at(b, bias, 1, y->shape.rank)) : y;
}

const OpDef grid_ops[] = {
    {"GridSample", .since = 16, .inputs = {2}, .types = TYPES_NUMBER,
     .attributes = "mode:s padding_mode:s align_corners:i", .expand = grid_sample_expand, .widens = true},
    {"AffineGrid", .since = 20, .inputs = {2}, .types = TYPES_FLOAT, .attributes = "align_corners:i",
     .expand = affine_grid_expand, .widens = true},
    {"DeformConv", .since = 19, .inputs = {3, 5}, .types = TYPES_FLOAT, .expand = deform_conv_expand,
     .widens = true,
     .attributes = "dilations:ints group:i kernel_shape:ints offset_group:i pads:ints strides:ints",
     .operands = {[1] = OPERAND_WEIGHT, [3] = OPERAND_BIAS}},
    {0},
};
