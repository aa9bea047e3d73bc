/* MatMul, Gemm, and the FusedMatMul that passes make of them. */
#include "ir/axes.h"
#include "ir/formulas.h"
#include "ir/numbers.h"
#include "ir/slicing.h"
#include "kernels/linear/doubles.h"
#include "ops/linear/linear.h"
#include "ops/linear/product.h"

bool matmul_shape(Builder *b, const Value *left, const Value *right, Shape *shape) {
    Shape left_batch = batch_shape(left), right_batch = batch_shape(right);
    bool fits = left->shape.rank && right->shape.rank &&
                value_dim(left, -1) == value_dim(right, right->shape.rank == 1 ? -1 : -2) &&
                shape_broadcast(&left_batch, &right_batch, shape);
    if (!build_require(b, fits, "cannot multiply %s by %s", shape_text(&left->shape).text,
                       shape_text(&right->shape).text))
        return false;
    if (left->shape.rank > 1)
        shape->dims[shape->rank++] = value_dim(left, -2);
    if (right->shape.rank > 1)
        shape->dims[shape->rank++] = value_dim(right, -1);
    return true;
}

static void check_serialisation(Builder *b, const Node *node, const Shape *product) {
    static const char *const modes[] = {"none", "input_channels", "reducing_dim", "output_channels", NULL};
    const Value *left = node->in[0];
    int64_t sizes[] = {0, value_dim(left, -2), value_dim(left, -1),
                       node->in[1]->shape.rank > 1 ? product->dims[product->rank - 1] : 1};
    int mode = checked_choice(b, node, SERIALISATION_MODE, modes);
    int64_t factor = attr_int(node, SERIALISATION_FACTOR, 1);
    if (mode && (factor < 1 || sizes[mode] % factor))
        build_fail(b, "the serialisation factor %lld does not divide its %s, which is %lld",
                   (long long)factor, modes[mode], (long long)sizes[mode]);
}

static void matmul_infer(Builder *b, Node *node) {
    const Value *left = node->in[0], *right = node->in[1];
    Shape shape;
    if (build_require(b, left->type == right->type, "cannot multiply %s by %s", weft_type_name(left->type),
                      weft_type_name(right->type)) &&
        matmul_shape(b, left, right, &shape)) {
        set_output(node, 0, left->type, shape);
        check_serialisation(b, node, &shape);
    }
}

/* ---- Integers and narrow floats: a tile is part of one row, summed in double or wrapping around ---- */

enum { GENERIC_COLUMNS = 256 };

typedef struct {
    Product product;
    WeftType type;
} GenericArgs;

/* Where the operands of a tile start, in elements. */
typedef struct {
    size_t a, b, y, columns;
} GenericRow;

static GenericRow generic_row(const Product *p, size_t index) {
    size_t parts = CEIL_DIV(p->b.columns, GENERIC_COLUMNS), row = index / parts, batch = row / p->rows;
    Range n = tile_range(index % parts, GENERIC_COLUMNS, p->b.columns);
    return (GenericRow){stack_offset(&p->a, batch) + row % p->rows * p->b.depth,
                        stack_offset(&p->b.stack, batch) + n.first, row * p->b.columns + n.first,
                        n.end - n.first};
}

static void real_tile(const Tile *tile) {
    const GenericArgs *args = tile->args;
    GenericRow row = generic_row(&args->product, tile->index);
    double sums[GENERIC_COLUMNS] = {0}, b[GENERIC_COLUMNS];
    for (size_t k = 0; k < args->product.b.depth; k++) {
        double a = load_double(args->type, tile->in[0], row.a + k);
        load_doubles(args->type, tile->in[1], row.b + k * args->product.b.columns, row.columns, b);
        for (size_t n = 0; n < row.columns; n++)
            sums[n] += a * b[n];
    }
    store_doubles(args->type, tile->out[0], row.y, row.columns, sums);
}

static void integer_tile(const Tile *tile) {
    const GenericArgs *args = tile->args;
    GenericRow row = generic_row(&args->product, tile->index);
    uint64_t sums[GENERIC_COLUMNS] = {0}, b[GENERIC_COLUMNS];
    for (size_t k = 0; k < args->product.b.depth; k++) {
        uint64_t a = load_int(args->type, tile->in[0], row.a + k);
        load_ints(args->type, tile->in[1], row.b + k * args->product.b.columns, row.columns, (int64_t *)b);
        for (size_t n = 0; n < row.columns; n++)
            sums[n] += a * b[n];
    }
    store_ints(args->type, tile->out[0], row.y, row.columns, (const int64_t *)sums);
}

/* ---- float64 ---- */

enum { DOUBLE_ROWS = 16 };

typedef struct {
    Product product;
    const DoubleKernels *kernels;
} DoubleArgs;

static void double_tile(const Tile *tile) {
    const DoubleArgs *args = tile->args;
    const Product *p = &args->product;
    size_t across = CEIL_DIV(p->b.columns, GENERIC_COLUMNS), down = CEIL_DIV(p->rows, DOUBLE_ROWS);
    size_t batch = tile->index / across / down;
    Range rows = tile_range(tile->index / across % down, DOUBLE_ROWS, p->rows);
    Range columns = tile_range(tile->index % across, GENERIC_COLUMNS, p->b.columns);
    args->kernels->multiply(&(DoubleProduct){
        .a = (const double *)tile->in[0] + stack_offset(&p->a, batch) + rows.first * p->b.depth,
        .b = (const double *)tile->in[1] + stack_offset(&p->b.stack, batch) + columns.first,
        .y = (double *)tile->out[0] + (batch * p->rows + rows.first) * p->b.columns + columns.first,
        .rows = rows.end - rows.first,
        .depth = p->b.depth,
        .columns = columns.end - columns.first,
        .stride = p->b.columns,
    });
}

static WeftStatus matmul_lower(Lowering *l, const Node *node) {
    View a, b;
    Product p = product_of(node->in[0], node->in[1], false, &a, &b);
    GenericArgs args = {p, node->in[0]->type};
    if (args.type == WEFT_FLOAT32) {
        p.b.method = choose_method(p.b.depth, l->options);
        return emit_product(l, &p);
    }
    size_t across = p.b.batches * CEIL_DIV(p.b.columns, GENERIC_COLUMNS);
    double flops = 2.0 * value_elements(node->out[0]) * p.b.depth;
    if (args.type == WEFT_FLOAT64) {
        DoubleArgs doubles = {p, PICK_KERNELS(double_kernels, l->isa)};
        return emit(
            l, (Task){double_tile, across * CEIL_DIV(p.rows, DOUBLE_ROWS), ARGS(doubles), .flops = flops});
    }
    return emit(l, (Task){type_is_float(args.type) ? real_tile : integer_tile, across * p.rows, ARGS(args),
                          .flops = flops});
}

/* ---- Gradients ---- */

static Value *transposed(Builder *b, Value *x) {
    return op_swap_axes(b, x, x->shape.rank - 2, x->shape.rank - 1);
}

static Value *as_one_matrix(Builder *b, Value *x) {
    return op_reshape(b, x, SHAPE(shape_product(&x->shape, 0, x->shape.rank - 1), value_dim(x, -1)));
}

/* The gradient of the right-hand side is built in the order in which its numbers are stored: a weight that
 * the model transposes then gets its gradient with no transpose, since this one cancels the model's. */
static Value *right_gradient(Builder *b, Value *left, Value *dy, const Value *right) {
    const Node *transpose = producer_if(right, "Transpose");
    if (transpose && right->shape.rank == 2)
        return transposed(b, op_matmul(b, transposed(b, dy), left));
    return op_matmul(b, transposed(b, left), dy);
}

static Value *matmul_grad(Builder *b, const Node *node, Value *const dys[], int input) {
    Value *left = node->in[0], *right = node->in[1], *dy = dys[0];
    if (right->shape.rank == 1) {
        right = op_unsqueeze(b, right, 1);
        dy = op_unsqueeze(b, dy, dy->shape.rank);
    }
    if (left->shape.rank == 1) {
        left = op_unsqueeze(b, left, 0);
        dy = op_unsqueeze(b, dy, dy->shape.rank - 1);
    }
    if (build_failed(b))
        return NULL;
    if (input == 1 && right->shape.rank == 2 && left->shape.rank > 2) { /* the product then sums the batch */
        left = as_one_matrix(b, left);
        dy = as_one_matrix(b, dy);
    }
    Value *dx = input == 0 ? op_matmul(b, dy, transposed(b, right)) : right_gradient(b, left, dy, right);
    const Shape *as_matrix = input == 0 ? &left->shape : &right->shape, *wanted = &node->in[input]->shape;
    if (!shape_equal(&dx->shape, as_matrix))
        dx = op_sum_to(b, dx, *as_matrix);
    return shape_equal(as_matrix, wanted) ? dx : op_reshape(b, dx, *wanted);
}

/* ---- Gemm ---- */

/* Integers with a fractional factor are multiplied as reals. */
static Value *scaled(Builder *b, Value *x, double factor, WeftType type) {
    x = op_cast(b, x, type);
    return factor == 1 ? x : op_times(b, x, factor);
}

static void gemm_expand(Builder *b, const Node *node, Value *out[]) {
    Value *left = node->in[0], *right = node->in[1], *c = node_input(node, 2);
    /* Opset 29 lets A have any rank. */
    bool fits = right->shape.rank == 2 && (left->shape.rank == 2 || node->version >= 29);
    if (!build_require(b, fits, "A and B must be matrices, not %s and %s", shape_text(&left->shape).text,
                       shape_text(&right->shape).text))
        return;
    double alpha = attr_float(node, "alpha", 1), beta = attr_float(node, "beta", 1);
    bool is_exact = type_is_float(left->type) || (alpha == 1 && beta == 1);
    WeftType type = is_exact ? left->type : WEFT_FLOAT64;
    Value *y = op_matmul(b, attr_int(node, "transA", 0) && left->shape.rank > 1 ? transposed(b, left) : left,
                         attr_int(node, "transB", 0) ? transposed(b, right) : right);
    y = scaled(b, y, alpha, type);
    if (c && beta != 0) {
        if (!build_require(b, shape_broadcasts_to(&c->shape, y->shape), "cannot add C %s to the product %s",
                           shape_text(&c->shape).text, shape_text(&y->shape).text))
            return;
        y = op_add(b, y, scaled(b, c, beta, type));
    }
    out[0] = op_cast(b, y, left->type);
}

/* ---- FusedMatMul ---- */

void infer_stated_shape(Builder *b, Node *node) {
    set_output(node, 0, WEFT_FLOAT32, checked_shape(b, attr_ints(node, "shape")));
}

static WeftStatus fused_lower(Lowering *l, const Node *node) {
    return emit_product(l, attr_bytes(node, "product"));
}

static int matmul_axis(const Node *node, const AxisQuestion *q) {
    int rank = node->in[q->input]->shape.rank, summed = rank - 1 - (q->input == 1 && rank > 1);
    if (q->axis == summed)
        return AXIS_MIXED;
    if (node->in[!q->input]->shape.rank == 1) /* the output lacks the summed axis */
        return q->axis - (q->axis > summed);
    return carry_broadcast(node, q);
}

extern const Slicing product_slicing;

const OpDef matmul_ops[] = {
    {"MatMul", .since = 1, .inputs = {2}, .types = TYPES_NUMBER, .infer = matmul_infer, .lower = matmul_lower,
     .grad = matmul_grad, .widens = true, .packs = INPUT_BIT(0) | INPUT_BIT(1),
     .operands = {OPERAND_WEIGHT, OPERAND_WEIGHT}, .carry_axis = matmul_axis},
    {"Gemm", .since = 1, .inputs = {2, 3}, .types = TYPES_NUMBER,
     .attributes = "alpha:f beta:f broadcast:i transA:i transB:i", .expand = gemm_expand, .widens = true,
     .operands = {OPERAND_WEIGHT, OPERAND_WEIGHT, OPERAND_BIAS}},
    {"FusedMatMul", DOMAIN_WEFT, .inputs = {2, PRODUCT_INPUTS}, .infer = infer_stated_shape,
     .lower = fused_lower, .packs = INPUT_BIT(0) | INPUT_BIT(1), .slicing = &product_slicing},
    {0},
};
