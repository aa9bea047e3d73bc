/* MatMulInteger and QLinearMatMul. With one matrix B and one zero point for A, that is an IntegerMatMul. Else
 * it is a ByteMatMul, whose sums nothing is fused into. */
#include "ops/linear/product.h"
#include "ir/axes.h"
#include "ir/lowering/operands.h"
#include "kernels/integer/maps.h"
#include "ops/linear/linear.h"
#include "ops/quantized/integer_layer.h"
#include "ops/quantized/levels.h"
#include "ops/quantized/packed_bytes.h"

enum { TILE_ROWS = 192, TILE_WORK = 1 << 23 };
enum { LEAST_TILE_COLUMNS = 192 }; /* enough to repay copying the rows */

/* The attribute of ByteMatMul. */
BEGIN_UNPADDED
typedef struct {
    Product product;
    int64_t a_is_signed, b_is_signed;
} ByteMatMul;
END_UNPADDED

typedef struct {
    ByteMatMul op;
    const ByteKernels *kernels;
    const ByteMapKernels *maps;
    bool has_zero_for_each[2];
    size_t tile_rows, tile_columns;
} Args;

/* ---- ByteMatMul(a, packed b, a's zero points, b's) ---- */

/* Each side has no zero point, one, or one for each row or column. */

static void load_zeros(const Tile *tile, int side, size_t first, size_t count, int32_t *zeros) {
    const Args *args = tile->args;
    const uint8_t *given = tile->in[2 + side];
    bool is_signed = side ? args->op.b_is_signed : args->op.a_is_signed;
    for (size_t i = 0; i < count; i++) {
        uint8_t byte = given ? given[args->has_zero_for_each[side] ? first + i : 0] : 0;
        zeros[i] = (is_signed ? byte ^ 0x80 : byte) - (side ? 128 : 0);
    }
}

static void multiply_tile(const Tile *tile) {
    const Args *args = tile->args;
    const Product *p = &args->op.product;
    size_t depth = p->b.depth, columns = p->b.columns;
    size_t column_tiles = CEIL_DIV(columns, args->tile_columns),
           row_tiles = CEIL_DIV(p->rows, args->tile_rows);
    size_t batch = tile->index / column_tiles / row_tiles;
    Range m = tile_range(tile->index / column_tiles % row_tiles, args->tile_rows, p->rows);
    Range n = tile_range(tile->index % column_tiles, args->tile_columns, columns);
    const uint8_t *a = (const uint8_t *)tile->in[0] + stack_offset(&p->a, batch) + m.first * depth;
    const char *b = (const char *)tile->in[1] + stack_offset(&p->b.stack, batch) / (depth * columns) *
                                                    packed_bytes(args->kernels, depth, columns);

    static const Finish as_sums = {WEFT_INT32};
    int32_t a_zeros[TILE_ROWS], a_sums[TILE_ROWS], b_zeros[MOST_PANEL_COLUMNS];
    ByteProduct product = {
        .rows = m.end - m.first,
        .depth = depth,
        .a = tile->scratch,
        .a_stride = args->kernels->padded_depth(depth),
        .row_zeros = a_zeros,
        .column_zeros = b_zeros,
        .row_sums = a_sums,
    };
    load_zeros(tile, 0, batch * p->rows + m.first, product.rows, a_zeros);
    if (product.a_stride > depth)
        clear_padded_rows(tile->scratch, product.rows, product.a_stride);
    args->maps->copy_runs(tile->scratch, a, (Runs){product.rows, depth, product.a_stride, depth},
                          args->op.a_is_signed ? SIGN_BIT : 0);
    args->maps->sum_runs(a_sums, product.a, (Runs){product.rows, depth, .from_stride = product.a_stride});
    for (size_t column = n.first; column < n.end; column += product.columns) {
        product.columns = MIN(n.end - column, args->kernels->panel_columns);
        product.panel = b + packed_bytes(args->kernels, depth, column);
        product.out = sums_output_at((SumsOutput){&as_sums, tile->out[0], .stride = columns},
                                     batch * p->rows + m.first, column);
        load_zeros(tile, 1, batch * columns + column, product.columns, b_zeros);
        args->kernels->multiply(&product);
    }
}

static WeftStatus multiply_lower(Lowering *l, const Node *node) {
    Args args = {*(const ByteMatMul *)attr_bytes(node, "product"), byte_kernels_for(l->isa, l->options),
                 PICK_KERNELS(byte_map_kernels, l->isa)};
    const Product *p = &args.op.product;
    Slot *in[4];
    for (int side = 0; side < 2; side++) {
        const Value *zeros = node_input(node, 2 + side);
        args.has_zero_for_each[side] = zeros && value_elements(zeros) > 1;
    }
    args.tile_rows = MIN(even_part(p->rows, TILE_ROWS, args.kernels->tile_rows), TILE_ROWS);
    size_t columns = TILE_WORK / (MAX(args.tile_rows, 24) * p->b.depth);
    args.tile_columns =
        even_part(p->b.columns, MAX(columns, LEAST_TILE_COLUMNS), args.kernels->panel_columns);
    size_t tiles =
        p->b.batches * CEIL_DIV(p->rows, args.tile_rows) * CEIL_DIV(p->b.columns, args.tile_columns);
    return emit(l, (Task){multiply_tile, tiles, ARGS(args),
                          args.tile_rows * args.kernels->padded_depth(p->b.depth),
                          all_slots(l, node, COUNT(in), in),
                          .flops = 2.0 * value_elements(node->out[0]) * p->b.depth});
}

static void multiply_infer(Builder *b, Node *node) {
    set_output(node, 0, WEFT_INT32, checked_shape(b, attr_ints(node, "shape")));
}

/* ---- The operators ---- */

/* A scale or zero point, shaped to broadcast. A list holds one for each row of A, but each column of B. */
static Value *as_column(Builder *b, Value *x) {
    return x && x->shape.rank == 1 && value_elements(x) > 1 ? op_unsqueeze(b, x, 1) : x;
}

/* One zero point, or all that `shape` has. */
static Value *zero_points(Builder *b, Value *zeros, const Value *matrix, Shape shape) {
    Shape both;
    if (!zeros ||
        !build_require(b, zeros->type == matrix->type, "a zero point must be %s like its matrix, not %s",
                       weft_type_name(matrix->type), weft_type_name(zeros->type)) ||
        value_elements(zeros) == 1)
        return zeros;
    if (!shape_broadcast(&zeros->shape, &shape, &both) || shape_elements(&both) != shape_elements(&shape))
        return build_fail(b, "the zero points %s do not fit the matrix %s", shape_text(&zeros->shape).text,
                          shape_text(&matrix->shape).text);
    return op_expand(b, zeros, both);
}

static Value *as_real(Builder *b, Value *x) {
    return op_cast(b, value_elements(x) == 1 ? op_reshape(b, x, SCALAR_SHAPE) : x, WEFT_FLOAT32);
}

static Value *centered(Builder *b, Value *x, Value *zeros) {
    x = op_cast(b, x, WEFT_FLOAT32);
    return zeros ? op_sub(b, x, as_real(b, zeros)) : x;
}

static Value *real_product(Builder *b, Value *left, Value *right, Value *a_zeros, Value *b_zeros) {
    return op_matmul(b, centered(b, left, as_column(b, a_zeros)), centered(b, right, b_zeros));
}

static void integer_expand(Builder *b, const Node *node, Value *out[]) {
    Value *left = node->in[0], *right = node->in[1];
    Shape shape, rows, columns;
    if (!build_require(b, type_in(right->type, TYPES_BYTE), "B must be int8 or uint8, not %s",
                       weft_type_name(right->type)) ||
        !matmul_shape(b, left, right, &shape))
        return;
    if (!value_elements(left) || !value_elements(right)) {
        out[0] = op_full(b, WEFT_INT32, shape, 0);
        return;
    }
    left = left->shape.rank == 1 ? op_unsqueeze(b, left, 0) : left;
    right = right->shape.rank == 1 ? op_unsqueeze(b, right, 1) : right;
    if (!matmul_shape(b, left, right, &rows))
        return;
    View views[2];
    ByteMatMul op = {product_of(left, right, false, &views[0], &views[1]), left->type == WEFT_INT8,
                     right->type == WEFT_INT8};
    columns = op.product.b.batches == 1 ? SHAPE(1, value_dim(right, -1)) : rows;
    rows.dims[rows.rank - 1] = columns.dims[columns.rank - 2] = 1;
    Value *a_zeros = zero_points(b, as_column(b, node_input(node, 2)), left, rows);
    Value *b_zeros = zero_points(b, node_input(node, 3), right, columns);
    if (build_failed(b))
        return;
    if (node->in[1]->shape.rank == 2 && (!a_zeros || value_elements(a_zeros) == 1)) {
        IntegerLayer layer =
            integer_matmul(b, (Quantized){node->in[0], a_zeros}, (Quantized){right, b_zeros}, false);
        out[0] = op_integer_layer(b, &layer);
    } else {
        Shape batch = batch_shape(right);
        ByteFilters matrices =
            byte_matrices(shape_elements(&batch), value_dim(right, -2), value_dim(right, -1));
        out[0] =
            build(b, "ByteMatMul", INPUTS(left, op_pack_bytes(b, &matrices, right, NULL), a_zeros, b_zeros),
                  ATTRS(bytes_attr("product", &op, sizeof op), ints_attr("shape", shape_dims(&shape))));
    }
    if (builds_gradients(b))
        out[0] = op_straight_through(
            b, out[0], real_product(b, node->in[0], node->in[1], node_input(node, 2), node_input(node, 3)));
}

enum { Q_A, Q_A_SCALE, Q_A_ZERO, Q_B, Q_B_SCALE, Q_B_ZERO, Q_Y_SCALE, Q_Y_ZERO, Q_INPUTS };

static Value *centered_product(Builder *b, Value *const in[]) {
    if (type_in(in[Q_A]->type, TYPES_BYTE) && type_in(in[Q_B]->type, TYPES_BYTE))
        return op_cast(
            b, build(b, "MatMulInteger", INPUTS(in[Q_A], in[Q_B], in[Q_A_ZERO], in[Q_B_ZERO]), NO_ATTRS),
            WEFT_FLOAT32);
    return real_product(b, in[Q_A], in[Q_B], in[Q_A_ZERO], in[Q_B_ZERO]);
}

static void qlinear_expand(Builder *b, const Node *node, Value *out[]) {
    Value *const *in = node->in;
    Value *scale = op_mul(b, as_real(b, as_column(b, in[Q_A_SCALE])), as_real(b, in[Q_B_SCALE]));
    scale = op_div(b, scale, as_real(b, in[Q_Y_SCALE]));
    Value *y = op_mul(b, centered_product(b, in), scale);
    out[0] = op_steps_to_level(b, y, in[Q_Y_ZERO]);
}

static int multiply_axis(const Node *node, const AxisQuestion *q) {
    return carry_leading_axes(node, q) == AXIS_MIXED ? AXIS_MIXED : carry_broadcast(node, q);
}

const OpDef quantized_product_ops[] = {
    {"MatMulInteger", .since = 10, .inputs = {2, 4}, .types = TYPES_BYTE, .expand = integer_expand},
    {"QLinearMatMul", .since = 10, .inputs = {Q_INPUTS}, .expand = qlinear_expand},
    {"ByteMatMul", DOMAIN_WEFT, .inputs = {2, 4}, .infer = multiply_infer, .lower = multiply_lower,
     .packs = INPUT_BIT(0) | INPUT_BIT(1), .carry_axis = multiply_axis},
    {0},
};
