#include "ops/shape/growing.h"

#include "ir/numbers.h"
#include "ops/shape/shape.h"

int axis_after_reshape(const Shape *from, int axis, const Shape *to) {
    for (int found = 0; found < to->rank; found++)
        if (to->dims[found] == from->dims[axis] &&
            shape_product(to, 0, found) == shape_product(from, 0, axis))
            return found;
    return -1;
}

/* A tensor as `lines`, each of `room` cells. */
typedef struct {
    size_t lines, tile_lines, room, cell_bytes;
    int64_t offset;
    size_t fresh;
    size_t element_bytes;
    int64_t filler;
} Lines;

static Lines lines_of(const Node *node) {
    const Value *x = node->in[0];
    int axis = (int)attr_int(node, "axis", 0);
    size_t size = weft_type_size(x->type);
    return (Lines){
        .lines = (size_t)shape_product(&x->shape, 0, axis),
        .room = (size_t)value_dim(x, axis),
        .cell_bytes = (size_t)shape_product(&x->shape, axis + 1, x->shape.rank) * size,
        .offset = attr_int(node, "offset", 0),
        .element_bytes = size,
    };
}

static size_t length_now(const Tile *tile) {
    return (size_t)(*(const int64_t *)tile->in[1] + ((const Lines *)tile->args)->offset);
}

/* ---- Padded ---- */

Value *op_padded(Builder *b, Value *x, GrowingAxis along, double filler) {
    if (!build_require(b, type_is_numeric(x->type), "%s cannot be padded", weft_type_name(x->type)))
        return x;
    return build(
        b, "Padded", INPUTS(x, along.extent),
        ATTRS(int_attr("axis", along.axis), int_attr("offset", along.offset), float_attr("filler", filler)));
}

bool is_padded(const Value *value, int axis, double filler, GrowingAxis *along) {
    const Node *node = producer_if(value, "Padded");
    if (!node || attr_int(node, "axis", 0) != value->shape.rank + axis ||
        attr_float(node, "filler", 0) != filler)
        return false;
    *along = (GrowingAxis){node->in[1], value->shape.rank + axis, attr_int(node, "offset", 0)};
    return true;
}

static void padded_tile(const Tile *tile) {
    const Lines *a = tile->args;
    size_t line_bytes = a->room * a->cell_bytes, kept = length_now(tile) * a->cell_bytes;
    Range lines = tile_range(tile->index, a->tile_lines, a->lines);
    for (size_t line = lines.first; line < lines.end; line++) {
        char *to = (char *)tile->out[0] + line * line_bytes;
        if (tile->out[0] != tile->in[0])
            memcpy(to, (const char *)tile->in[0] + line * line_bytes, kept);
        size_t padding = line_bytes - kept;
        memcpy(to + kept, &a->filler, MIN(padding, a->element_bytes));
        for (size_t done = a->element_bytes; done < padding; done *= 2)
            memcpy(to + kept + done, to + kept, MIN(done, padding - done));
    }
}

static WeftStatus padded_lower(Lowering *l, const Node *node) {
    Lines args = lines_of(node);
    args.tile_lines = items_per_tile(args.room * args.cell_bytes / args.element_bytes);
    store_double(node->in[0]->type, &args.filler, 0, attr_float(node, "filler", 0));
    return emit(
        l, (Task){padded_tile, CEIL_DIV(args.lines, args.tile_lines), ARGS(args), .may_reuse = INPUT_BIT(0)});
}

/* ---- Append ---- */

Value *op_append(Builder *b, Value *state, Value *fresh, GrowingAxis along) {
    return build(
        b, "Append", INPUTS(state, along.extent, fresh),
        ATTRS(int_attr("axis", along.axis), int_attr("offset", along.offset), int_attr(WRITES_STATE, 1)));
}

static void append_infer(Builder *b, Node *node) {
    int axis = (int)attr_int(node, "axis", 0);
    Shape wanted = node->in[0]->shape;
    wanted.dims[axis] = value_dim(node->in[2], axis);
    if (require_same_type(b, node->in[0], node->in[2]) &&
        build_require(b, shape_equal(&wanted, &node->in[2]->shape), "%s does not continue the state",
                      shape_text(&node->in[2]->shape).text))
        infer_like_input(b, node);
}

static void append_tile(const Tile *tile) {
    const Lines *a = tile->args;
    size_t bytes = a->fresh * a->cell_bytes, length = length_now(tile);
    Range lines = tile_range(tile->index, a->tile_lines, a->lines);
    for (size_t line = lines.first; line < lines.end; line++)
        memcpy((char *)tile->out[0] + (line * a->room + length) * a->cell_bytes,
               (const char *)tile->in[2] + line * bytes, bytes);
}

static WeftStatus append_lower(Lowering *l, const Node *node) {
    Lines args = lines_of(node);
    args.fresh = (size_t)value_dim(node->in[2], (int)attr_int(node, "axis", 0));
    args.tile_lines = items_per_tile(args.fresh * args.cell_bytes / args.element_bytes);
    return emit(l, (Task){append_tile, CEIL_DIV(args.lines, args.tile_lines), ARGS(args)});
}

Value *op_unfolded(Builder *b, Value *x, Value *extent) {
    return value_is_constant(x) ? op_binary(b, "Unfolded", x, extent) : x;
}

const OpDef growing_ops[] = {
    {"Append", DOMAIN_WEFT, .inputs = {3}, .infer = append_infer, .lower = append_lower,
     .overwrites = INPUT_BIT(0)},
    {"Padded", DOMAIN_WEFT, .inputs = {2}, .infer = infer_like_input, .lower = padded_lower},
    {"Unfolded", DOMAIN_WEFT, .inputs = {2}, .infer = infer_like_input, .lower = lower_as_view,
     .is_view = true, .only_moves = true},
    {0},
};
