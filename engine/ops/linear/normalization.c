/* LayerNormalization and RMSNormalization. As primitives they have one output, and a scale and a bias with
 * one element for each normalized position; anything else is expanded to that. */
#include "ir/axes.h"
#include "ir/lowering/cutting.h"
#include "ir/widening.h"
#include "kernels/linear/rows.h"
#include "ops/linear/linear.h"

int normalized_axis(const Node *node) {
    int64_t axis = attr_int(node, "axis", -1);
    return (int)(axis < 0 ? axis + node->in[0]->shape.rank : axis);
}

static Norm norm_of(const Node *node) {
    const Shape *shape = &node->in[0]->shape;
    return (Norm){shape_product(shape, normalized_axis(node), shape->rank),
                  attr_float(node, "epsilon", 1e-5f), starts_with(node->type, "Layer")};
}

static Shape normalized_shape(const Node *node) {
    const Shape *shape = &node->in[0]->shape;
    Shape tail = {shape->rank - normalized_axis(node)};
    copy_bytes(tail.dims, shape->dims + normalized_axis(node), tail.rank * sizeof tail.dims[0]);
    return tail;
}

/* Whether an optional scale or bias is what the kernel takes. */
static bool is_per_position(const Node *node, const Value *operand) {
    int rank = operand ? operand->shape.rank : 0, before = MAX(rank - normalized_shape(node).rank, 0);
    return !operand ||
           (operand->type == node->in[0]->type && shape_product(&operand->shape, 0, before) == 1 &&
            value_elements(operand) == (int64_t)norm_of(node).count);
}

static Value *build_with(Builder *b, const Node *node, const char *op, Values inputs) {
    return build(
        b, op, inputs,
        ATTRS(int_attr("axis", normalized_axis(node)), float_attr("epsilon", norm_of(node).epsilon)));
}

/* Mean and InvStdDev are seldom read, and cost nothing then. */
static void build_statistics(Builder *b, const Node *node, Value *out[]) {
    int64_t axes[MAX_RANK], stash = attr_int(node, "stash_type", WEFT_FLOAT32);
    if (!build_require(b, stash > 0 && stash < 64 && type_in(stash, TYPES_FLOAT),
                       "stash_type must be a float type"))
        return;
    Ints normalized = {axes, normalized_shape(node).rank};
    for (int i = 0; i < normalized.count; i++)
        axes[i] = normalized_axis(node) + i;
    Value *x = node->in[0]->type == WEFT_FLOAT64 ? node->in[0] : op_cast(b, node->in[0], WEFT_FLOAT32);
    Value *mean = op_reduce(b, "ReduceMean", x, normalized, true), *centered = op_sub(b, x, mean);
    Value *variance = op_reduce(b, "ReduceMean", op_mul(b, centered, centered), normalized, true);
    Value *deviation = op_unary(b, "Sqrt", op_plus(b, variance, norm_of(node).epsilon));
    out[1] = op_cast(b, mean, stash);
    if (node->n_out > 2)
        out[2] = op_cast(b, op_unary(b, "Reciprocal", deviation), stash);
}

static bool operands_fit(Builder *b, const Node *node) {
    const Shape *shape = &node->in[0]->shape;
    checked_axis(b, attr_int(node, "axis", -1), shape->rank);
    for (int i = 1; i < node->n_in; i++) {
        if (node->in[i] && !shape_broadcasts_to(&node->in[i]->shape, *shape))
            build_fail(b, "cannot broadcast the %s %s to the input %s", i == 1 ? "scale" : "bias",
                       shape_text(&node->in[i]->shape).text, shape_text(shape).text);
    }
    return !build_failed(b);
}

static void norm_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0], *scale = node->in[1], *bias = node_input(node, 2);
    if (!operands_fit(b, node))
        return;
    if (expand_widened(b, node, out)) { /* RMSNormalization's result has the type of its scale */
        out[0] = op_cast(b, out[0], norm_of(node).centers ? x->type : scale->type);
        return;
    }
    if (!is_per_position(node, scale) || !is_per_position(node, bias)) {
        Value *normalized =
            build_with(b, node, node->type, INPUTS(x, op_full(b, x->type, normalized_shape(node), 1)));
        WeftType type = norm_of(node).centers ? x->type : scale->type;
        out[0] = op_mul(b, op_cast(b, normalized, type), op_cast(b, scale, type));
        out[0] = bias ? op_add(b, out[0], op_cast(b, bias, type)) : out[0];
    } else if (node->n_out > 1) {
        out[0] = build_with(b, node, node->type, node_inputs(node));
    }
    if (node->n_out > 1)
        build_statistics(b, node, out);
}

typedef struct {
    const RowKernels *kernels;
    Norm norm;
    size_t rows, per_tile, row_bytes;
} NormArgs;

static NormArgs norm_args(const Node *node, Isa isa, size_t least_rows) {
    const Value *x = node->in[0];
    Norm norm = norm_of(node);
    return (NormArgs){row_kernels_for(x->type, isa), norm, shape_product(&x->shape, 0, normalized_axis(node)),
                      MAX(items_per_tile(2 * norm.count), least_rows), norm.count * weft_type_size(x->type)};
}

static void norm_tile(const Tile *tile) {
    const NormArgs *args = tile->args;
    Range rows = tile_range(tile->index, args->per_tile, args->rows);
    size_t at = rows.first * args->row_bytes;
    args->kernels->normalize((char *)tile->out[0] + at, (const char *)tile->in[0] + at, tile->in[1],
                             tile->in[2], rows.end - rows.first, args->norm);
}

static void norm_touches(const void *args, size_t index, Range in[], Range out[]) {
    const NormArgs *a = args;
    in[0] = out[0] = range_times(tile_range(index, a->per_tile, a->rows), a->row_bytes);
}

static WeftStatus norm_lower(Lowering *l, const Node *node) {
    NormArgs args = norm_args(node, l->isa, 1);
    args.per_tile = finer_items(l, args.rows, args.per_tile, 2 * args.row_bytes);
    return emit(l, (Task){norm_tile, CEIL_DIV(args.rows, args.per_tile), ARGS(args),
                          .in = SLOTS(slot_of(l, node->in[0]), slot_of(l, node->in[1]),
                                      slot_of(l, node_input(node, 2))),
                          .may_reuse = INPUT_BIT(0), .flops = 8.0 * value_elements(node->in[0]),
                          .touches = norm_touches});
}

/* ---- Backward: (dy, x, scale) gives dx, and each tile's part of d_scale and d_bias ---- */

enum { BACKWARD_ROWS = 32 }; /* at least, so that the parts are small beside the input */

static void backward_infer(Builder *b, Node *node) {
    NormArgs args = norm_args(node, b->isa, BACKWARD_ROWS);
    infer_like_input(b, node);
    for (int i = 1; i < 3; i++)
        set_output(node, i, node->in[0]->type, SHAPE(CEIL_DIV(args.rows, args.per_tile), args.norm.count));
}

static void backward_tile(const Tile *tile) {
    const NormArgs *args = tile->args;
    Range rows = tile_range(tile->index, args->per_tile, args->rows);
    size_t at = rows.first * args->row_bytes, part = tile->index * args->row_bytes;
    args->kernels->normalize_backward((char *)tile->out[0] + at, (char *)tile->out[1] + part,
                                      (char *)tile->out[2] + part, (const char *)tile->in[0] + at,
                                      (const char *)tile->in[1] + at, tile->in[2], rows.end - rows.first,
                                      args->norm);
}

static void backward_touches(const void *args, size_t index, Range in[], Range out[]) {
    norm_touches(args, index, in, out);
    in[1] = in[0];
    out[1] = out[2] = range_times((Range){index, index + 1}, ((const NormArgs *)args)->row_bytes);
}

static WeftStatus backward_lower(Lowering *l, const Node *node) {
    NormArgs args = norm_args(node, l->isa, BACKWARD_ROWS);
    return emit(l, (Task){backward_tile, CEIL_DIV(args.rows, args.per_tile), ARGS(args),
                          .may_reuse = INPUT_BIT(0) | INPUT_BIT(1),
                          .flops = 16.0 * value_elements(node->in[0]), .touches = backward_touches});
}

static Value *norm_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Norm norm = norm_of(node);
    Value *out[3];
    build_many(b, norm.centers ? "LayerNormalizationBackward" : "RMSNormalizationBackward",
               INPUTS(dy[0], node->in[0], node->in[1]),
               ATTRS(int_attr("axis", normalized_axis(node)), float_attr("epsilon", norm.epsilon)), 3, out);
    if (input == 0)
        return out[0];
    return op_reshape(b, op_reduce(b, "ReduceSum", out[input], INTS(0), false), node->in[input]->shape);
}

static int normalization_axis(const Node *node, const AxisQuestion *q) {
    int axis = q->axis + node->in[0]->shape.rank - node->in[q->input]->shape.rank;
    return axis < normalized_axis(node) ? axis : AXIS_MIXED;
}

#define NORMALIZATION                                                                                        \
    .types = TYPES_FLOAT, .attributes = "axis:i epsilon:f stash_type:i", .expand = norm_expand,              \
    .infer = infer_like_input, .lower = norm_lower, .grad = norm_grad
#define BACKWARD                                                                                             \
    DOMAIN_WEFT, .inputs = {3}, .outputs = 3, .attributes = "axis:i epsilon:f", .infer = backward_infer,     \
                 .lower = backward_lower, .widens = true

const OpDef normalization_ops[] = {
    /* ONNX Runtime's tools write LayerNormalization into models of older opsets than its own, 17. */
    {"LayerNormalization", .since = 1, .inputs = {2, 3}, .outputs = 3, NORMALIZATION,
     .operands = {[1] = OPERAND_WEIGHT, OPERAND_BIAS}, .carry_axis = normalization_axis},
    {"RMSNormalization", .since = 23, .inputs = {2}, NORMALIZATION, .operands = {[1] = OPERAND_WEIGHT},
     .carry_axis = normalization_axis},
    {"LayerNormalizationBackward", BACKWARD},
    {"RMSNormalizationBackward", BACKWARD},
    {0},
};
