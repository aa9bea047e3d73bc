/* Pad in all its modes, and CenterCropPad. What is cropped is gone before anything is
 * mirrored or repeated. */
#include "ir/axes.h"
#include "ir/layout.h"
#include "ops/shape/copy.h"
#include "ops/shape/indexing.h"
#include "ops/shape/shape.h"
#include <inttypes.h>

static const char *const mode_names[] = {"constant", "reflect", "edge", "wrap", NULL};

/* Along one axis, `kept` elements from input position `from` on appear from output position `to` on. */
typedef struct {
    int64_t from, to, kept;
    int64_t input_size, output_size;
} PadAxis;

static PadAxis pad_axis(const Node *node, int axis) {
    int64_t before = pad_params(node)->before[axis], after = pad_params(node)->after[axis];
    int64_t size = value_dim(node->in[0], axis);
    return (PadAxis){MAX(-before, 0), MAX(before, 0), MAX(size + MIN(before, 0) + MIN(after, 0), 0), size,
                     size + before + after};
}

static int64_t floor_modulo(int64_t x, int64_t period) {
    return (x % period + period) % period;
}

/* The input position that an output position shows; -1 for the filler. */
static int64_t source_of(const PadAxis *axis, PadMode mode, int64_t position) {
    int64_t at = position - axis->to, last = axis->kept - 1;
    if (at >= 0 && at <= last)
        return axis->from + at;
    if (mode == PAD_CONSTANT)
        return -1;
    if (mode == PAD_WRAP)
        return axis->from + floor_modulo(at, axis->kept);
    if (mode == PAD_EDGE || last == 0)
        return axis->from + clamp(at, 0, last);
    at = floor_modulo(at, 2 * last);
    return axis->from + MIN(at, 2 * last - at);
}

/* ---- Binding ---- */

/* Before opset 11, the amounts and the filler were attributes. */
static void pad_expand(Builder *b, const Node *node, Value *out[]) {
    if (node_input(node, 1))
        return;
    Value *x = node->in[0];
    double filler = attr_float(node, "value", 0);
    Value *pads = constant_ints(b, attr_ints(node, has_attr(node, "paddings") ? "paddings" : "pads"));
    out[0] = build(b, "Pad", INPUTS(x, pads, filler != 0 ? scalar_like(b, x, filler) : NULL),
                   ATTRS(text_attr("mode", attr_text(node, "mode", mode_names[PAD_CONSTANT]))));
}

static void read_amounts(Builder *b, const Node *node, PadParams *params) {
    const int64_t largest = INT64_MAX / 4;
    int rank = node->in[0]->shape.rank, axes[MAX_RANK];
    Ints pads = known_ints(b, node->in[1]);
    Ints given = node_input(node, 3) ? known_ints(b, node->in[3]) : first_axes(rank);
    checked_axes(b, given, rank, axes);
    if (!build_require(b, pads.count == 2 * given.count, "there are %d pads for %d axes", pads.count,
                       given.count))
        return;
    for (int i = 0; i < pads.count; i++) {
        if (pads.items[i] < -largest || pads.items[i] > largest)
            build_fail(b, "cannot pad by %" PRId64, pads.items[i]);
        (i < given.count ? params->before : params->after)[axes[i % given.count]] = pads.items[i];
    }
}

static void pad_infer(Builder *b, Node *node) {
    const Value *x = node->in[0], *filler = pad_filler(node);
    PadParams *params = node->params = BUILD_NEW(b, PadParams, 1);
    if (!params)
        return;
    params->mode = checked_choice(b, node, "mode", mode_names);
    read_amounts(b, node, params);
    if (filler && require_same_type(b, x, filler) && value_elements(filler) > 1)
        build_fail(b, "the constant must be one element, not of shape %s", shape_text(&filler->shape).text);
    Shape shape = x->shape;
    for (int i = 0; i < shape.rank && !build_failed(b); i++) {
        PadAxis axis = pad_axis(node, i);
        shape.dims[i] = axis.output_size;
        if (axis.output_size < 0)
            build_fail(b, "cannot crop more than there is of axis %d of %s", i, shape_text(&x->shape).text);
        else if (params->mode != PAD_CONSTANT && axis.output_size && !axis.kept)
            build_fail(b, "mode \"%s\" has nothing to repeat along axis %d", mode_names[params->mode], i);
    }
    set_output(node, 0, x->type, shape);
}

Value *op_pad_with(Builder *b, Value *x, const PadParams *params, Value *filler) {
    int rank = x->shape.rank;
    int64_t pads[2 * MAX_RANK];
    memcpy(pads, params->before, rank * sizeof *pads);
    memcpy(pads + rank, params->after, rank * sizeof *pads);
    return build(b, "Pad", INPUTS(x, constant_ints(b, (Ints){pads, 2 * rank}), filler),
                 ATTRS(text_attr("mode", mode_names[params->mode])));
}

/* ---- Running. The axes behind the last padded one move together, as a cell. ---- */

typedef struct {
    PadMode mode;
    WeftType type;
    bool has_filler;
    int rank;
    PadAxis axes[MAX_RANK];
    size_t cell_elements, n_cells;
} PadArgs;

/* The first cell of the input line that an output line shows; -1 for the filler. */
static int64_t source_line(const PadArgs *args, int64_t line) {
    int64_t first = 0, stride = args->axes[args->rank - 1].input_size;
    for (int i = args->rank - 2; i >= 0; i--) {
        const PadAxis *axis = &args->axes[i];
        int64_t source = source_of(axis, args->mode, line % axis->output_size);
        if (source < 0)
            return -1;
        first += source * stride;
        stride *= axis->input_size;
        line /= axis->output_size;
    }
    return first;
}

/* Writes positions `at` .. `end` - 1 of one line. */
static void pad_line(const Tile *tile, int64_t line, int64_t at, int64_t end) {
    const PadArgs *args = tile->args;
    const PadAxis *axis = &args->axes[args->rank - 1];
    const void *filler = args->has_filler ? tile->in[2] : zero_element(args->type);
    size_t size = weft_type_size(args->type), cell = args->cell_elements * size;
    int64_t first = source_line(args, line), kept_end = axis->to + axis->kept;
    for (int64_t count; at < end; at += count) {
        char *to = (char *)tile->out[0] + (line * axis->output_size + at) * cell;
        int64_t source = first < 0 ? -1 : source_of(axis, args->mode, at);
        if (source < 0) {
            count = (first >= 0 && at < axis->to ? MIN(axis->to, end) : end) - at;
            copy_elements(to, 1, filler, 0, count * (int64_t)args->cell_elements, size);
        } else {
            count = at >= axis->to && at < kept_end ? MIN(kept_end, end) - at : 1;
            memcpy(to, (const char *)tile->in[0] + (first + source) * cell, count * cell);
        }
    }
}

static void pad_tile(const Tile *tile) {
    const PadArgs *args = tile->args;
    Range cells = tile_range(tile->index, items_per_tile(args->cell_elements), args->n_cells);
    int64_t length = args->axes[args->rank - 1].output_size;
    int64_t first = (int64_t)cells.first, end = (int64_t)cells.end;
    for (int64_t line = first / length; line * length < end; line++)
        pad_line(tile, line, MAX(first - line * length, 0), MIN(end - line * length, length));
}

static WeftStatus pad_lower(Lowering *l, const Node *node) {
    const PadParams *params = pad_params(node);
    const Shape *shape = &node->out[0]->shape;
    const Value *filler = pad_filler(node);
    PadArgs args = {params->mode, node->out[0]->type, filler && value_elements(filler)};
    for (int i = 0; i < shape->rank; i++) {
        args.axes[i] = pad_axis(node, i);
        if (params->before[i] || params->after[i])
            args.rank = i + 1;
    }
    if (!args.rank)
        return lower_as_view(l, node);
    args.n_cells = shape_product(shape, 0, args.rank);
    args.cell_elements = shape_product(shape, args.rank, shape->rank);
    return emit(l, (Task){pad_tile, CEIL_DIV(args.n_cells, items_per_tile(args.cell_elements)), ARGS(args)});
}

/* ---- Gradients ---- */

static Value *filler_grad(Builder *b, const Node *node, Value *dy) {
    Value *x = node->in[0], *filler = pad_filler(node);
    if (pad_params(node)->mode != PAD_CONSTANT || !value_elements(filler))
        return NULL;
    Value *is_filled =
        op_pad_with(b, op_full(b, x->type, x->shape, 0), pad_params(node), scalar_like(b, x, 1));
    return op_reshape(b, op_reduce_all(b, "ReduceSum", op_mul(b, dy, is_filled)), filler->shape);
}

/* Along each axis, the other modes are a Gather, whose indices are the padded positions. */
static Value *repeated_grad(Builder *b, const Node *node, Value *dy) {
    const PadParams *params = pad_params(node);
    for (int axis = 0; axis < node->in[0]->shape.rank; axis++) {
        PadParams line = {params->mode, {params->before[axis]}, {params->after[axis]}};
        int64_t size = value_dim(node->in[0], axis);
        if (line.before[0] || line.after[0])
            dy = op_ungather(b, dy, op_pad_with(b, op_iota(b, size), &line, NULL), axis, size);
    }
    return dy;
}

static Value *pad_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    const PadParams *params = pad_params(node);
    if (input != 0)
        return filler_grad(b, node, dy[0]);
    if (params->mode != PAD_CONSTANT)
        return repeated_grad(b, node, dy[0]);
    PadParams opposite = {PAD_CONSTANT};
    for (int axis = 0; axis < MAX_RANK; axis++) {
        opposite.before[axis] = -params->before[axis];
        opposite.after[axis] = -params->after[axis];
    }
    return op_pad_with(b, dy[0], &opposite, NULL);
}

/* ---- CenterCropPad ---- */

static void center_crop_pad_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0];
    Shape sizes = checked_shape(b, known_ints(b, node->in[1]));
    Ints given = has_attr(node, "axes") ? attr_ints(node, "axes") : first_axes(x->shape.rank);
    int axes[MAX_RANK];
    checked_axes(b, given, x->shape.rank, axes);
    if (!build_require(b, sizes.rank == given.count, "there are %d sizes for %d axes", sizes.rank,
                       given.count))
        return;
    PadParams params = {PAD_CONSTANT};
    for (int i = 0; i < given.count; i++) {
        int64_t growth = sizes.dims[i] - x->shape.dims[axes[i]];
        params.before[axes[i]] = growth / 2;
        params.after[axes[i]] = growth - growth / 2;
    }
    out[0] = op_pad_with(b, x, &params, NULL);
}

static Value *pad_last(Builder *b, const Node *node) {
    Value *x = node->in[0];
    if (!is_restored(x))
        return NULL;
    PadParams params = *pad_params(node);
    move_channels_last(params.before, x->shape.rank);
    move_channels_last(params.after, x->shape.rank);
    return op_channels_first(b, op_pad_with(b, op_channels_last(b, x), &params, pad_filler(node)));
}

static bool pad_keeps_order(const Node *node) {
    int rank = node->in[0]->shape.rank;
    return all_equal(pad_params(node)->before, rank, 0) && all_equal(pad_params(node)->after, rank, 0);
}

static int pad_carry(const Node *node, const AxisQuestion *q) {
    return pad_params(node)->before[q->axis] || pad_params(node)->after[q->axis] ? AXIS_MIXED
                                                                                 : carry_any_axis(node, q);
}

const OpDef pad_ops[] = {
    {"Pad", .since = 1, .inputs = {1, 4}, .types = TYPES_TENSOR,
     .attributes = "mode:s pads:ints paddings:ints value:f", .expand = pad_expand, .infer = pad_infer,
     .lower = pad_lower, .grad = pad_grad, .channels_last = pad_last, .only_moves = true,
     .keeps_order = pad_keeps_order, .carry_axis = pad_carry},
    {"CenterCropPad", .since = 18, .inputs = {2}, .types = TYPES_TENSOR, .attributes = "axes:ints",
     .expand = center_crop_pad_expand},
    {0},
};
