/* ScatterElements, ScatterND, and ScatterSum, the gradient of every gather. A tile owns a range of the
 * output, and goes through all updates in order for those that land in it. So the result never depends on
 * timing. */
#include "ir/axes.h"
#include "ir/numbers.h"
#include "ir/slicing.h"
#include "ir/widening.h"
#include "kernels/move.h"
#include "ops/shape/indexing.h"
#include "ops/shape/shape.h"
#include <math.h>

typedef enum { REDUCE_NONE, REDUCE_ADD, REDUCE_MUL, REDUCE_MAX, REDUCE_MIN } Reduction;

static const char *const reduction_names[] = {"none", "add", "mul", "max", "min", NULL};

typedef struct {
    IndexKind kind;
    int axis;
    Reduction reduction;
} ScatterParams;

/* ---- Binding ---- */

static IndexKind kind_of(const Node *node) {
    return node_is(node, "ScatterND") ? BY_TUPLE : BY_ELEMENT;
}

static void bind_scatter(Builder *b, Node *node, ScatterParams params, Shape shape, const Value *updates) {
    if (build_failed(b))
        return;
    Shape wanted = picked_shape(b, params.kind, &shape, node->in[1], params.axis);
    ScatterParams *kept = node->params = BUILD_NEW(b, ScatterParams, 1);
    if (!build_require(b, shape_equal(&wanted, &updates->shape), "the updates have shape %s instead of %s",
                       shape_text(&updates->shape).text, shape_text(&wanted).text))
        return;
    if (params.reduction != REDUCE_NONE && !type_is_numeric(updates->type))
        build_unsupported(b, "cannot reduce elements of type %s", weft_type_name(updates->type));
    *kept = params;
    set_output(node, 0, updates->type, shape);
}

static void scatter_infer(Builder *b, Node *node) {
    const Value *x = node->in[0];
    ScatterParams params = {kind_of(node), checked_axis(b, attr_int(node, "axis", 0), x->shape.rank),
                            checked_choice(b, node, "reduction", reduction_names)};
    require_same_type(b, x, node->in[2]);
    bind_scatter(b, node, params, x->shape, node->in[2]);
}

static void scatter_sum_infer(Builder *b, Node *node) {
    ScatterParams params = {attr_int(node, "kind", 0), (int)attr_int(node, "axis", 0), REDUCE_ADD};
    bind_scatter(b, node, params, checked_shape(b, attr_ints(node, "shape")), node->in[0]);
}

Value *op_scatter_sum(Builder *b, IndexKind kind, Value *picked, Value *indices, int axis, Shape shape) {
    return build(
        b, "ScatterSum", INPUTS(picked, indices),
        ATTRS(int_attr("kind", kind), int_attr("axis", axis), ints_attr("shape", shape_dims(&shape))));
}

Value *op_ungather(Builder *b, Value *picked, Value *indices, int axis, int64_t size) {
    Shape shape = picked->shape;
    shape.dims[axis] = size;
    return op_scatter_sum(b, BY_AXIS, picked, indices, axis, shape);
}

static bool plan_table_slices(const Node *node, int input, int64_t rows, Cutting *cutting) {
    *cutting = (Cutting){.cuts_outputs = true};
    return attr_int(node, "kind", 0) == BY_AXIS && attr_int(node, "axis", 0) == 0 &&
           value_dim(node->out[0], 0) % rows == 0;
}

/* Some rows of a table's gradient. What belongs to the others goes to one more row, which is dropped. */
static void build_table_slice(Builder *b, const SliceCall *call, Value *out[]) {
    Slice rows = slice_among(call->slice, value_dim(call->node->out[0], 0));
    Value *indices = op_cast(b, call->in.items[1], WEFT_INT64), *spare = scalar_int(b, rows.count);
    indices = op_binary(b, "Mod", op_sub(b, indices, scalar_int(b, rows.first)), scalar_int(b, rows.rows));
    Shape shape = call->node->out[0]->shape;
    shape.dims[0] = rows.count + 1;
    Value *sums =
        op_scatter_sum(b, BY_AXIS, call->in.items[0], op_binary(b, "Min", indices, spare), 0, shape);
    out[0] = op_slice(b, sums, 0, 0, rows.count);
}

static void old_scatter_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] =
        build(b, "ScatterElements", node_inputs(node), ATTRS(int_attr("axis", attr_int(node, "axis", 0))));
}

/* ---- Running ---- */

typedef struct {
    Indexing indexing;
    Reduction reduction;
    WeftType type;
    bool starts_from_zero;
    size_t n_cells, cells_per_tile;
    const MoveKernels *kernels;
} ScatterArgs;

static double reduce_doubles(Reduction reduction, double old, double update) {
    if (reduction == REDUCE_ADD || reduction == REDUCE_MUL)
        return reduction == REDUCE_ADD ? old + update : old * update;
    return isnan(update) || (reduction == REDUCE_MAX ? update > old : update < old) ? update : old;
}

static int64_t reduce_ints(Reduction reduction, bool is_unsigned, int64_t old, int64_t update) {
    uint64_t x = old, y = update;
    if (reduction == REDUCE_ADD || reduction == REDUCE_MUL)
        return (int64_t)(reduction == REDUCE_ADD ? x + y : x * y);
    return (is_unsigned ? y > x : update > old) == (reduction == REDUCE_MAX) ? update : old;
}

static void update_cell(const ScatterArgs *args, void *cell, const void *update, size_t bytes) {
    WeftType type = args->type;
    size_t count = args->indexing.cell_elements;
    if (args->reduction == REDUCE_NONE)
        memcpy(cell, update, bytes);
    else if (args->reduction == REDUCE_ADD && type == WEFT_FLOAT32)
        args->kernels->add(cell, update, count);
    else if (type_is_float(type))
        for (size_t i = 0; i < count; i++)
            store_double(
                type, cell, i,
                reduce_doubles(args->reduction, load_double(type, cell, i), load_double(type, update, i)));
    else
        for (size_t i = 0; i < count; i++)
            store_int(type, cell, i,
                      reduce_ints(args->reduction, type == WEFT_UINT64, load_int(type, cell, i),
                                  load_int(type, update, i)));
}

static void scatter_tile(const Tile *tile) {
    const ScatterArgs *args = tile->args;
    const char *updates = tile->in[args->starts_from_zero ? 0 : 2];
    char *out = tile->out[0];
    Range own = tile_range(tile->index, args->cells_per_tile, args->n_cells);
    size_t bytes = args->indexing.cell_elements * weft_type_size(args->type),
           n_picks = args->indexing.n_picks;
    if (args->starts_from_zero)
        memset(out + own.first * bytes, 0, (own.end - own.first) * bytes);
    else if (out != tile->in[0])
        memcpy(out + own.first * bytes, (const char *)tile->in[0] + own.first * bytes,
               (own.end - own.first) * bytes);
    int64_t cells[PICKS_AT_ONCE];
    for (size_t first = 0; first < n_picks; first += PICKS_AT_ONCE) {
        size_t count = MIN(PICKS_AT_ONCE, n_picks - first);
        if (!find_cells(tile, &args->indexing, tile->in[1], (Range){first, first + count}, cells))
            return;
        for (size_t i = 0; i < count; i++)
            if ((size_t)cells[i] - own.first < own.end - own.first)
                update_cell(args, out + cells[i] * bytes, updates + (first + i) * bytes, bytes);
    }
}

static WeftStatus scatter_lower(Lowering *l, const Node *node) {
    enum { ELEMENTS_PER_PICK = 128 }; /* keeps a tile's pass over the indices small beside its writing */
    const ScatterParams *params = node->params;
    const Value *y = node->out[0];
    ScatterArgs args = {indexing_of(params->kind, &y->shape, node->in[1], params->axis), params->reduction,
                        y->type, node_is(node, "ScatterSum"), .kernels = PICK_KERNELS(move_kernels, l->isa)};
    size_t cell = args.indexing.cell_elements;
    args.n_cells = value_elements(y) / cell;
    args.cells_per_tile = MAX(items_per_tile(cell), args.indexing.n_picks * ELEMENTS_PER_PICK / cell);
    return emit(l, (Task){scatter_tile, CEIL_DIV(args.n_cells, args.cells_per_tile), ARGS(args),
                          .may_reuse = args.starts_from_zero ? 0 : INPUT_BIT(0)});
}

/* ---- Formulas ---- */

static Value *op_pick(Builder *b, IndexKind kind, Value *data, Value *indices, int64_t axis) {
    static const char *const gathers[] = {
        [BY_AXIS] = "Gather", [BY_ELEMENT] = "GatherElements", [BY_TUPLE] = "GatherND"};
    return build(b, gathers[kind], INPUTS(data, indices),
                 ATTRS(int_attr(kind == BY_TUPLE ? "batch_dims" : "axis", axis)));
}

static Value *picks_of(Builder *b, const Node *node, Value *data) {
    return op_pick(b, kind_of(node), data, node->in[1], attr_int(node, "axis", 0));
}

/* For each element of the data, the sum of the `updates` that the node's indices send there. */
static Value *sum_of(Builder *b, const Node *node, Value *updates) {
    const Shape *shape = &node->in[0]->shape;
    return op_scatter_sum(b, kind_of(node), updates, node->in[1],
                          checked_axis(b, attr_int(node, "axis", 0), shape->rank), *shape);
}

static Value *remainder_of(Builder *b, Value *x, Value *quotient, Value *divisor) {
    return op_sub(b, x, op_mul(b, quotient, divisor));
}

/* Rounded down. Quotients and remainders are summed apart, so that nothing overflows. */
static Value *integer_mean(Builder *b, const Node *node, Value *x, Value *updates, Value *count) {
    Value *update_count = picks_of(b, node, count);
    Value *x_part = op_div(b, x, count), *update_part = op_div(b, updates, update_count);
    Value *rest = op_add(b, remainder_of(b, x, x_part, count),
                         sum_of(b, node, remainder_of(b, updates, update_part, update_count)));
    Value *carry = op_div(b, op_sub(b, rest, op_binary(b, "Mod", rest, count)), count);
    return op_add(b, op_add(b, x_part, sum_of(b, node, update_part)), carry);
}

static void mean_expand(Builder *b, const Node *node, Value *out[]) {
    WeftType type = node->in[0]->type;
    if (!same_text(attr_text(node, "reduction", NULL), "mean") ||
        !require_same_type(b, node->in[0], node->in[2]) ||
        !build_require(b, type_in(type, TYPES_NUMBER), "there is no mean of %s", weft_type_name(type)))
        return;
    WeftType wide = type_is_float(type) ? WEFT_FLOAT64 : type == WEFT_UINT64 ? type : WEFT_INT64;
    Value *x = op_cast(b, node->in[0], wide), *updates = op_cast(b, node->in[2], wide);
    Value *count = op_plus(b, sum_of(b, node, op_full(b, wide, updates->shape, 1)), 1);
    Value *mean = type_is_float(type) ? op_div(b, op_add(b, x, sum_of(b, node, updates)), count)
                                      : integer_mean(b, node, x, updates, count);
    out[0] = op_cast(b, mean, type);
}

/* In 16 bits a sum would stall once it is 2,048 times its terms. Other reductions only move numbers. */
static void scatter_expand(Builder *b, const Node *node, Value *out[]) {
    const char *reduction = attr_text(node, "reduction", NULL);
    if (!same_text(reduction, "add") && !same_text(reduction, "mul"))
        mean_expand(b, node, out);
    else if (require_same_type(b, node->in[0], node->in[2]) && expand_widened(b, node, out))
        out[0] = op_cast(b, out[0], node->in[0]->type);
}

static Value *scatter_again(Builder *b, const Node *node, Value *data, Value *updates) {
    Value *y;
    build_like(b, node, INPUTS(data, node->in[1], updates), &y);
    return y;
}

static Value *one_if_equal(Builder *b, Value *x, Value *y) {
    return op_cast(b, op_binary(b, "Equal", x, y), x->type);
}

/* The product of all other factors. Zeros cannot be divided out, so they are counted instead. */
static Value *factor_grad(Builder *b, const Node *node, Value *dy) {
    Value *updates = node->in[2], *is_zero = one_if_equal(b, updates, zero_like(b, updates));
    Value *nonzero = op_add(b, updates, is_zero);
    Value *product = scatter_again(b, node, node->in[0], nonzero);
    Value *has_no_other_zero = one_if_equal(b, picks_of(b, node, sum_of(b, node, is_zero)), is_zero);
    return op_mul(b, op_div(b, picks_of(b, node, op_mul(b, dy, product)), nonzero), has_no_other_zero);
}

/* All that tie for the extreme share its gradient. */
static Value *extreme_grad(Builder *b, const Node *node, Value *dy, int input) {
    Value *data_wins = one_if_equal(b, node->in[0], node->out[0]);
    Value *update_wins = one_if_equal(b, node->in[2], picks_of(b, node, node->out[0]));
    Value *share = op_div(b, dy, op_add(b, data_wins, sum_of(b, node, update_wins)));
    return input == 0 ? op_mul(b, share, data_wins) : op_mul(b, picks_of(b, node, share), update_wins);
}

static Value *scatter_sum_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    const ScatterParams *params = node->params;
    return op_pick(b, params->kind, dy[0], node->in[1], params->axis);
}

static Value *scatter_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *updates = node->in[2];
    switch (((const ScatterParams *)node->params)->reduction) {
    case REDUCE_NONE:
        return input ? picks_of(b, node, dy[0])
                     : scatter_again(b, node, dy[0], op_full(b, updates->type, updates->shape, 0));
    case REDUCE_ADD:
        return input ? picks_of(b, node, dy[0]) : dy[0];
    case REDUCE_MUL:
        return input ? factor_grad(b, node, dy[0]) : scatter_again(b, node, dy[0], updates);
    default:
        return extreme_grad(b, node, dy[0], input);
    }
}

static int scatter_elements_axis(const Node *node, const AxisQuestion *q) {
    if (q->axis != ((const ScatterParams *)node->params)->axis)
        return q->axis;
    return q->input == 0 ? AXIS_INDEXED : AXIS_INDEXING;
}

static int scatter_tuples_axis(const Node *node, const AxisQuestion *q) {
    if (q->input == 0)
        return q->axis < value_dim(node->in[1], -1) ? AXIS_INDEXED : q->axis;
    if (q->axis + 1 < node->in[1]->shape.rank)
        return AXIS_INDEXING;
    return q->input == 2 ? carry_broadcast(node, q) : AXIS_MIXED;
}

const OpDef scatter_ops[] = {
    {"Scatter", .since = 9, .inputs = {3}, .types = TYPES_TENSOR, .attributes = "axis:i",
     .expand = old_scatter_expand},
    {"ScatterElements", .since = 11, .inputs = {3}, .types = TYPES_TENSOR, .attributes = "axis:i reduction:s",
     .expand = scatter_expand, .infer = scatter_infer, .lower = scatter_lower, .grad = scatter_grad,
     .carry_axis = scatter_elements_axis},
    {"ScatterND", .since = 11, .inputs = {3}, .types = TYPES_TENSOR, .attributes = "reduction:s",
     .expand = scatter_expand, .infer = scatter_infer, .lower = scatter_lower, .grad = scatter_grad,
     .carry_axis = scatter_tuples_axis},
    {"ScatterSum", DOMAIN_WEFT, .since = 1, .inputs = {2}, .attributes = "kind:i axis:i shape:ints",
     .infer = scatter_sum_infer, .lower = scatter_lower, .grad = scatter_sum_grad, .widens = true,
     .slicing = &(const Slicing){plan_table_slices, build_table_slice}},
    {0},
};
