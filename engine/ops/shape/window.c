/* Operators that read or write windows whose places are data. They compute indices, so that one plan serves
 * every place. */
#include "ops/shape/shape.h"
#include <inttypes.h>

static bool require_list(Builder *b, const Value *list, int64_t length, const char *what) {
    return build_require(b, value_elements(list) == length, "there are %" PRId64 " %s instead of %" PRId64,
                         value_elements(list), what, length);
}

static Value *op_less(Builder *b, Value *x, Value *y) {
    return op_binary(b, "Less", x, y);
}

static void reverse_sequence_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0];
    int64_t time_axis = attr_int(node, "time_axis", 0), batch_axis = attr_int(node, "batch_axis", 1);
    if (!require_rank(b, x, 2, MAX_RANK) ||
        !build_require(b, (time_axis == 0 && batch_axis == 1) || (time_axis == 1 && batch_axis == 0),
                       "one of time_axis and batch_axis must be 0, and the other 1") ||
        !require_list(b, node->in[1], value_dim(x, (int)batch_axis), "lengths"))
        return;
    Value *lengths = op_within(b, node->in[1], 0, value_dim(x, (int)time_axis), "a sequence length");
    lengths = op_reshape(b, lengths, time_axis ? SHAPE(value_dim(x, 0), 1) : SHAPE(value_dim(x, 1)));
    Value *time = op_surround(b, op_iota(b, value_dim(x, (int)time_axis)), 0, time_axis ? 0 : 1);
    Value *source = op_where(b, op_less(b, time, lengths), op_sub(b, op_plus(b, lengths, -1), time), time);
    source = op_expand(b, op_surround(b, source, 0, x->shape.rank - 2), x->shape);
    out[0] = build(b, "GatherElements", INPUTS(x, source), ATTRS(int_attr("axis", time_axis)));
}

static void tensor_scatter_expand(Builder *b, const Node *node, Value *out[]) {
    Value *cache = node->in[0], *update = node->in[1], *starts = node_input(node, 2);
    int axis = checked_axis(b, attr_int(node, "axis", -2), cache->shape.rank);
    bool is_circular = checked_choice(b, node, "mode", (const char *const[]){"linear", "circular", NULL});
    int64_t batch = value_dim(cache, 0), room = value_dim(cache, axis), length = value_dim(update, axis);
    Shape fitting = cache->shape;
    fitting.dims[axis] = MIN(length, room);
    if (!build_require(b, axis > 0, "the axis cannot be that of the batch") ||
        !build_require(b, shape_equal(&fitting, &update->shape),
                       "an update of shape %s does not fit a cache of %s", shape_text(&update->shape).text,
                       shape_text(&cache->shape).text) ||
        (starts && !require_list(b, starts, batch, "write indices")))
        return;
    Value *places = op_iota(b, length);
    if (starts) {
        starts = op_within(b, starts, 0, is_circular ? INT64_MAX - length : room - length, "a write index");
        places = op_add(b, op_reshape(b, starts, SHAPE(batch, 1, 1)), places);
    }
    if (is_circular)
        places = op_binary(b, "Mod", places, scalar_int(b, MAX(room, 1)));

    int64_t heads = shape_product(&fitting, 1, axis), width = shape_product(&fitting, axis + 1, fitting.rank);
    Value *lines = op_reshape(b, op_iota(b, batch * heads), SHAPE(batch, heads, 1));
    Value *rows = op_add(b, op_mul(b, lines, scalar_int(b, room)), places);
    Value *written =
        build(b, "ScatterND",
              INPUTS(op_reshape(b, cache, SHAPE(batch * heads * room, width)), op_surround(b, rows, 0, 1),
                     op_reshape(b, update, SHAPE(batch, heads, length, width))),
              NO_ATTRS);
    out[0] = op_reshape(b, written, cache->shape);
}

/* ---- DynamicSlice, DynamicUpdate, DynamicAdd and DynamicZero ---- */

typedef struct {
    int count;
    int axes[MAX_RANK];
    Value *offsets[MAX_RANK];
    Shape shape;
} Window;

static Window window_of(Builder *b, const Node *node) {
    Value *x = node->in[0];
    Ints axes = attr_ints(node, "axes"), sizes = attr_ints(node, "sizes");
    Window window = {.shape = x->shape};
    checked_axes(b, axes, x->shape.rank, window.axes);
    if (!build_require(b, sizes.count == axes.count, "there are %d sizes for %d axes", sizes.count,
                       axes.count) ||
        !require_list(b, node->in[1], axes.count, "offsets"))
        return window;
    Value *offsets = op_reshape(b, node->in[1], SHAPE(axes.count));
    for (int i = 0; i < axes.count; i++, window.count++) {
        int64_t size = sizes.items[i], room = value_dim(x, window.axes[i]);
        if (!build_require(b, size > 0 && size <= room, "a window of %" PRId64 " does not fit axis %d of %s",
                           size, window.axes[i], shape_text(&x->shape).text))
            break;
        window.shape.dims[window.axes[i]] = size;
        window.offsets[i] = op_within(b, op_slice(b, offsets, 0, i, i + 1), 0, room - size, "an offset");
    }
    return window;
}

static void dynamic_slice_expand(Builder *b, const Node *node, Value *out[]) {
    Window window = window_of(b, node);
    const Value *like = node_input(node, 2);
    Value *y = node->in[0];
    for (int i = 0; i < window.count; i++) {
        int axis = window.axes[i];
        y = op_gather(b, y, op_add(b, op_iota(b, window.shape.dims[axis]), window.offsets[i]), axis);
    }
    out[0] = op_reshape(b, y, like ? like->shape : window.shape);
}

/* `outside`, with `slice` in the node's window. A NULL slice is zeros. */
static Value *pasted(Builder *b, const Node *node, Value *slice, Value *outside) {
    Window window = window_of(b, node);
    const Value *x = node->in[0];
    Value *is_inside = scalar(b, WEFT_BOOL, 1);
    slice = slice ? op_reshape(b, slice, window.shape) : NULL;
    for (int i = 0; i < window.count; i++) {
        int axis = window.axes[i];
        Value *at = op_sub(b, op_iota(b, value_dim(x, axis)), window.offsets[i]);
        Value *nearest = build(
            b, "Clip", INPUTS(at, scalar_int(b, 0), scalar_int(b, window.shape.dims[axis] - 1)), NO_ATTRS);
        Value *is_within = op_surround(b, op_binary(b, "Equal", at, nearest), 0, x->shape.rank - axis - 1);
        is_inside = op_binary(b, "And", is_inside, is_within);
        slice = slice ? op_gather(b, slice, nearest, axis) : NULL;
    }
    return op_where(b, is_inside, slice ? slice : zero_like(b, x), outside);
}

static void dynamic_update_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = pasted(b, node, node_input(node, 2), node->in[0]);
}

static void dynamic_add_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = op_add(b, node->in[0], pasted(b, node, node->in[2], zero_like(b, node->in[0])));
}

/* ---- SequenceSlice ---- */

/* The offsets of runs of `counts` rows of `x`, checked. */
static Value *run_starts(Builder *b, Value *offsets, Value *counts, const Value *x) {
    require_list(b, offsets, value_elements(counts), "offsets");
    Value *starts = op_within(b, op_reshape(b, offsets, counts->shape), 0, value_dim(x, 0), "an offset");
    return op_sub(b, op_within(b, op_add(b, starts, counts), 0, value_dim(x, 0), "the end of a run"), counts);
}

static void sequence_slice_expand(Builder *b, const Node *node, Value *out[]) {
    Value *source = node->in[0], *target = node->in[1];
    Shape fitting = source->shape;
    fitting.dims[0] = value_dim(target, 0);
    if (!require_rank(b, source, 1, MAX_RANK) ||
        !build_require(b, shape_equal(&fitting, &target->shape), "the rows of %s do not fit those of %s",
                       shape_text(&source->shape).text, shape_text(&target->shape).text))
        return;
    Value *counts =
        op_within(b, op_reshape(b, node->in[2], SHAPE(-1)), 0, value_dim(source, 0), "a count of rows");
    Value *from = run_starts(b, node->in[3], counts, source),
          *to = run_starts(b, node->in[4], counts, target);

    /* A table of target rows by runs: the source row that the run puts there, or -1. */
    Value *none = scalar_int(b, -1), *at = op_sub(b, op_surround(b, op_iota(b, fitting.dims[0]), 0, 1), to);
    Value *is_in_run = op_binary(b, "And", op_less(b, none, at), op_less(b, at, counts));
    Value *rows =
        op_reduce(b, "ReduceMax", op_where(b, is_in_run, op_add(b, at, from), none), INTS(1), false);
    out[0] = op_where(b, op_surround(b, op_less(b, none, rows), 0, fitting.rank - 1),
                      op_gather(b, source, rows, 0),
                      attr_int(node, "zeroUnused", 0) ? zero_like(b, target) : target);
}

static const char window_attributes[] = "axes:ints sizes:ints noOverlap:i";

const OpDef window_ops[] = {
    {"ReverseSequence", .since = 10, .inputs = {2}, .types = TYPES_TENSOR,
     .attributes = "batch_axis:i time_axis:i", .expand = reverse_sequence_expand},
    {"TensorScatter", .since = 24, .inputs = {2, 3}, .types = TYPES_TENSOR, .attributes = "axis:i mode:s",
     .expand = tensor_scatter_expand},
    {"DynamicSlice", DOMAIN_GRAPHCORE, .since = 1, .inputs = {2, 3}, .types = TYPES_TENSOR,
     .attributes = window_attributes, .expand = dynamic_slice_expand, .no_grad = INPUT_BIT(2)},
    {"DynamicUpdate", DOMAIN_GRAPHCORE, .since = 1, .inputs = {3}, .types = TYPES_TENSOR,
     .attributes = window_attributes, .expand = dynamic_update_expand},
    {"DynamicZero", DOMAIN_GRAPHCORE, .since = 1, .inputs = {2}, .types = TYPES_TENSOR,
     .attributes = window_attributes, .expand = dynamic_update_expand},
    {"DynamicAdd", DOMAIN_GRAPHCORE, .since = 1, .inputs = {3}, .types = TYPES_NUMBER,
     .attributes = window_attributes, .expand = dynamic_add_expand},
    {"SequenceSlice", DOMAIN_GRAPHCORE, .since = 1, .inputs = {5}, .types = TYPES_TENSOR,
     .attributes = "zeroUnused:i", .expand = sequence_slice_expand},
    {0},
};
