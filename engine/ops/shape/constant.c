/* Operators that make a tensor out of attributes and shapes. */
#include "ir/numbers.h"
#include "ops/shape/shape.h"
#include <math.h>

static Value *constant_of_attribute(Builder *b, const Attr *attr) {
    switch (attr->kind) {
    case ATTR_INT:
        return scalar_int(b, attr->i);
    case ATTR_FLOAT:
        return scalar(b, WEFT_FLOAT32, attr->f);
    case ATTR_TEXT:
        return constant(b, WEFT_STRING, SCALAR_SHAPE, &attr->text);
    case ATTR_INTS:
        return constant(b, WEFT_INT64, SHAPE(attr->count), attr->ints);
    case ATTR_FLOATS:
        return constant(b, WEFT_FLOAT32, SHAPE(attr->count), attr->floats);
    case ATTR_TEXTS:
        return constant(b, WEFT_STRING, SHAPE(attr->count), attr->texts);
    default:
        return constant_stored(b, attr->tensor);
    }
}

static void constant_expand(Builder *b, const Node *node, Value *out[]) {
    int n_values = 0;
    for (int i = 0; i < node->attrs.count; i++)
        if (!starts_with(node->attrs.items[i].name, "__")) {
            out[0] = constant_of_attribute(b, &node->attrs.items[i]);
            n_values++;
        }
    if (n_values != 1)
        out[0] = build_fail(b, "needs exactly one value, but has %d", n_values);
}

static int64_t clamped_axis(int64_t axis, int rank) {
    return clamp(axis < 0 ? axis + rank : axis, 0, rank);
}

static void shape_expand(Builder *b, const Node *node, Value *out[]) {
    const Shape *shape = &node->in[0]->shape;
    int64_t start = clamped_axis(attr_int(node, "start", 0), shape->rank);
    int64_t end = clamped_axis(attr_int(node, "end", shape->rank), shape->rank);
    out[0] = constant_ints(b, (Ints){shape->dims + start, (int)MAX(end - start, 0)});
}

static void size_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = scalar_int(b, value_elements(node->in[0]));
}

static void constant_of_shape_expand(Builder *b, const Node *node, Value *out[]) {
    const Attr *given = attrs_find(node->attrs, "value", ATTR_TENSOR);
    Value *filler = given ? constant_stored(b, given->tensor) : scalar(b, WEFT_FLOAT32, 0);
    Shape shape = checked_shape(b, known_ints(b, node->in[0]));
    if (!build_require(b, value_elements(filler) == 1, "the value must be one element, not of shape %s",
                       shape_text(&filler->shape).text))
        return;
    out[0] = op_expand(b, op_reshape(b, filler, SCALAR_SHAPE), shape);
}

/* ---- Range ---- */

static int64_t integer_range_length(Builder *b, const Node *node) {
    __int128 start = known_int(b, node->in[0], 0), limit = known_int(b, node->in[1], 0);
    __int128 delta = known_int(b, node->in[2], 1);
    if (!build_require(b, delta != 0, "the step is 0"))
        return 0;
    __int128 span = delta > 0 ? limit - start : start - limit, step = delta > 0 ? delta : -delta;
    return span > 0 ? (int64_t)MIN(CEIL_DIV(span, step), INT64_MAX) : 0;
}

static int64_t float_range_length(Builder *b, const Node *node) {
    double start = known_number(b, node->in[0], 0), limit = known_number(b, node->in[1], 0);
    double delta = known_number(b, node->in[2], 1), length = ceil((limit - start) / delta);
    if (!build_require(b, isfinite(length), "no number of steps of %g leads from %g to %g", delta, start,
                       limit))
        return 0;
    return length < 0x1p62 ? (int64_t)MAX(length, 0) : INT64_MAX;
}

static void range_infer(Builder *b, Node *node) {
    WeftType type = node->in[0]->type;
    for (int i = 0; i < node->n_in; i++)
        if (!require_same_type(b, node->in[0], node->in[i]) ||
            !build_require(b, value_elements(node->in[i]) == 1, "input %d must be one number", i))
            return;
    int64_t length = type_is_float(type) ? float_range_length(b, node) : integer_range_length(b, node);
    set_output(node, 0, type, SHAPE(length));
}

typedef struct {
    WeftType type;
    size_t length;
} RangeArgs;

enum { RANGE_TILE = 1024 };

static void float_range_tile(const Tile *tile) {
    const RangeArgs *args = tile->args;
    Range range = tile_range(tile->index, RANGE_TILE, args->length);
    double start = load_double(args->type, tile->in[0], 0), delta = load_double(args->type, tile->in[2], 0);
    double numbers[RANGE_TILE];
    for (size_t i = range.first; i < range.end; i++)
        numbers[i - range.first] = start + (double)i * delta;
    store_doubles(args->type, tile->out[0], range.first, range.end - range.first, numbers);
}

static void integer_range_tile(const Tile *tile) {
    const RangeArgs *args = tile->args;
    Range range = tile_range(tile->index, RANGE_TILE, args->length);
    uint64_t start = load_int(args->type, tile->in[0], 0), delta = load_int(args->type, tile->in[2], 0);
    int64_t numbers[RANGE_TILE];
    for (size_t i = range.first; i < range.end; i++)
        numbers[i - range.first] = (int64_t)(start + i * delta);
    store_ints(args->type, tile->out[0], range.first, range.end - range.first, numbers);
}

static WeftStatus range_lower(Lowering *l, const Node *node) {
    RangeArgs args = {node->out[0]->type, value_elements(node->out[0])};
    return emit(l, (Task){type_is_float(args.type) ? float_range_tile : integer_range_tile,
                          CEIL_DIV(args.length, RANGE_TILE), ARGS(args)});
}

const OpDef constant_ops[] = {
    {"Constant", .since = 1,
     .attributes = "value:t sparse_value:t value_int:i value_ints:ints value_float:f value_floats:floats "
                   "value_string:s value_strings:texts",
     .expand = constant_expand},
    {"Shape", .since = 1, .inputs = {1}, .types = TYPES_TENSOR, .attributes = "start:i end:i",
     .expand = shape_expand, .no_grad = INPUT_BIT(0)},
    {"Size", .since = 1, .inputs = {1}, .types = TYPES_TENSOR, .expand = size_expand,
     .no_grad = INPUT_BIT(0)},
    {"ConstantOfShape", .since = 9, .inputs = {1}, .types = TYPES_INDEX, .attributes = "value:t",
     .expand = constant_of_shape_expand},
    {"Range", .since = 11, .inputs = {3}, .types = TYPES_NUMBER, .attributes = "stash_type:i",
     .infer = range_infer, .lower = range_lower, .no_grad = INPUT_BIT(0) | INPUT_BIT(1) | INPUT_BIT(2)},
    {0},
};
