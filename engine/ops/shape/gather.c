/* Gather, GatherElements and GatherND. */
#include "ir/axes.h"
#include "ir/lowering/cutting.h"
#include "ir/numbers.h"
#include "ops/shape/copy.h"
#include "ops/shape/indexing.h"
#include "ops/shape/shape.h"

static IndexKind kind_of(const Node *node) {
    return *(const IndexKind *)node->op->data;
}

static void gather_infer(Builder *b, Node *node) {
    const Value *x = node->in[0];
    int64_t batch_rank = attr_int(node, "batch_dims", 0);
    if (!build_require(b, batch_rank >= 0, "batch_dims is negative"))
        return;
    int axis = keep_axis(b, node, batch_rank, x->shape.rank);
    if (!build_failed(b))
        set_output(node, 0, x->type, picked_shape(b, kind_of(node), &x->shape, node->in[1], axis));
}

typedef struct {
    Indexing indexing;
    size_t cell_bytes, picks_per_tile;
} GatherArgs;

static inline __attribute__((always_inline)) void
copy_cells(char *to, const char *data, const int64_t cells[], size_t count, size_t bytes) {
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * bytes, data + cells[i] * bytes, bytes);
}

static void gather_tile(const Tile *tile) {
    const GatherArgs *args = tile->args;
    Range picks = tile_range(tile->index, args->picks_per_tile, args->indexing.n_picks);
    int64_t cells[PICKS_AT_ONCE];
    for (size_t first = picks.first; first < picks.end; first += PICKS_AT_ONCE) {
        size_t count = MIN(PICKS_AT_ONCE, picks.end - first);
        if (!find_cells(tile, &args->indexing, tile->in[1], (Range){first, first + count}, cells))
            return;
        char *to = (char *)tile->out[0] + first * args->cell_bytes;
        if (args->cell_bytes == 4)
            copy_cells(to, tile->in[0], cells, count, 4);
        else if (args->cell_bytes == 8)
            copy_cells(to, tile->in[0], cells, count, 8);
        else
            copy_cells(to, tile->in[0], cells, count, args->cell_bytes);
    }
}

/* The position that a Gather takes, if its indices are one literal that is in range; otherwise -1. */
static int64_t fixed_position(const Node *node) {
    const Value *indices = node->in[1];
    if (kind_of(node) != BY_AXIS || !value_is_constant(indices) || !indices->data ||
        value_elements(indices) != 1)
        return -1;
    int64_t index = load_int(indices->type, indices->data, 0), size = value_dim(node->in[0], axis_of(node));
    return index < -size || index >= size ? -1 : (index + size) % size;
}

static WeftStatus gather_lower(Lowering *l, const Node *node) {
    const Shape *data = &node->in[0]->shape;
    int axis = axis_of(node);
    int64_t position = fixed_position(node);
    if (position >= 0) {
        int64_t inner = shape_product(data, axis + 1, data->rank);
        return emit_strided(l, node, position * inner, INTS(shape_product(data, 0, axis), inner),
                            (const int64_t[]){data->dims[axis] * inner, 1});
    }
    GatherArgs args = {indexing_of(kind_of(node), data, node->in[1], axis)};
    size_t cell = args.indexing.cell_elements;
    args.cell_bytes = cell * weft_type_size(node->in[0]->type);
    args.picks_per_tile = finer_items(l, args.indexing.n_picks, items_per_tile(cell), 2 * args.cell_bytes);
    return emit(l, (Task){gather_tile, CEIL_DIV(args.indexing.n_picks, args.picks_per_tile), ARGS(args)});
}

static Value *gather_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_scatter_sum(b, kind_of(node), dy[0], node->in[1], axis_of(node), node->in[0]->shape);
}

/* An index that may be out of range must still be looked at. */
static bool picks_the_only_slice(const Node *node) {
    double index;
    return value_dim(node->in[0], axis_of(node)) == 1 && is_uniform(node->in[1], &index) &&
           (index == 0 || index == -1);
}

static int gather_axis(const Node *node, const AxisQuestion *q) {
    IndexKind kind = kind_of(node);
    int first = axis_of(node), index_rank = node->in[1]->shape.rank;
    if (q->input == 1)
        return kind == BY_AXIS                                 ? first + q->axis
               : kind == BY_TUPLE && q->axis == index_rank - 1 ? AXIS_MIXED
                                                               : q->axis;
    int64_t n_indexed = kind == BY_TUPLE ? value_dim(node->in[1], -1) : 1;
    if (q->axis < first)
        return q->axis;
    return q->axis < first + n_indexed ? AXIS_INDEXED : carry_broadcast(node, q);
}

const OpDef gather_ops[] = {
    {"Gather", .since = 1, .inputs = {2}, .types = TYPES_TENSOR, .attributes = "axis:i",
     .infer = gather_infer, .lower = gather_lower, .grad = gather_grad, .data = &(const IndexKind){BY_AXIS},
     .only_moves = true, .keeps_order = picks_the_only_slice, .operands = {OPERAND_WEIGHT},
     .carry_axis = gather_axis},
    {"GatherElements", .since = 11, .inputs = {2}, .types = TYPES_TENSOR, .attributes = "axis:i",
     .infer = gather_infer, .lower = gather_lower, .grad = gather_grad,
     .data = &(const IndexKind){BY_ELEMENT}, .carry_axis = gather_axis},
    {"GatherND", .since = 11, .inputs = {2}, .types = TYPES_TENSOR, .attributes = "batch_dims:i",
     .infer = gather_infer, .lower = gather_lower, .grad = gather_grad, .data = &(const IndexKind){BY_TUPLE},
     .carry_axis = gather_axis},
    {0},
};
