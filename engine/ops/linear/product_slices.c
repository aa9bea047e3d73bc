/* A FusedMatMul in slices of its rows, depth or columns. An operand that is stored along that axis is cut.
 * One that has the axis elsewhere stays whole, and the slice reads a part of it through its strides. */
#include "ir/formulas.h"
#include "ir/slicing.h"
#include "ops/linear/product.h"

enum { NO_AXIS = -1, BY_ROWS, BY_DEPTH, BY_COLUMNS };

static size_t *extent_of(Product *p, int axis) {
    return axis == BY_ROWS ? &p->rows : axis == BY_DEPTH ? &p->b.depth : &p->b.columns;
}

/* Which of its two axes, `first` and the next, a matrix that fills `value` is stored along. */
static int stored_axis(Product *p, const Value *value, const Stack *stack, int first) {
    size_t rows = *extent_of(p, first), columns = *extent_of(p, first + 1);
    if (stack->offset || (size_t)value_elements(value) != rows * columns)
        return NO_AXIS;
    if (rows > 1 && stack->row_stride == columns && stack->column_stride == 1)
        return first;
    return columns > 1 && stack->column_stride == rows && stack->row_stride == 1 ? first + 1 : NO_AXIS;
}

/* Only such a right-hand side can be read in parts. */
static bool has_plain_factor(const FusedProduct *f) {
    return !f->product.b_is_packed && f->in[PRODUCT_B]->type == WEFT_FLOAT32;
}

static int axis_of_input(FusedProduct *f, int input) {
    Product *p = &f->product;
    if (input != FIRST_OUTPUT && !f->in[input])
        return NO_AXIS;
    switch (input) {
    case PRODUCT_A:
        return stored_axis(p, f->in[input], &p->a, BY_ROWS);
    case PRODUCT_B:
        return has_plain_factor(f) ? stored_axis(p, f->in[input], &p->b.stack, BY_DEPTH) : NO_AXIS;
    case PRODUCT_RESIDUAL:
    case FIRST_OUTPUT:
        return BY_ROWS;
    default:
        return NO_AXIS;
    }
}

static bool plan_product(const Node *node, int input, int64_t rows, Cutting *cutting) {
    FusedProduct f = fused_product_of(node);
    int axis = axis_of_input(&f, input);
    if (axis == NO_AXIS || f.product.b.batches != 1 || (axis != BY_ROWS && !has_plain_factor(&f)) ||
        *extent_of(&f.product, axis) % (size_t)rows)
        return false;
    *cutting = (Cutting){.cuts_outputs = axis == BY_ROWS, .way = axis};
    for (int i = 0; i < PRODUCT_INPUTS; i++)
        cutting->inputs |= axis_of_input(&f, i) == axis ? INPUT_BIT(i) : 0;
    return true;
}

static Value *some_columns(Builder *b, Value *term, Slice columns) {
    if (!term)
        return NULL;
    return op_slice(b, op_reshape(b, term, SHAPE(-1, columns.rows)), 1, columns.first,
                    columns.first + columns.count);
}

/* The sum so far is the next slice's residual, which it overwrites. */
static void build_product(Builder *b, const SliceCall *call, Value *out[]) {
    FusedProduct f = fused_product_of(call->node);
    Product *p = &f.product;
    int axis = call->cutting.way;
    Slice slice = slice_among(call->slice, (int64_t)*extent_of(p, axis));
    *extent_of(p, axis) = (size_t)slice.count;
    copy_bytes(f.in, call->in.items, (size_t)call->in.count * sizeof f.in[0]);
    if (axis != BY_COLUMNS && !(call->cutting.inputs & INPUT_BIT(PRODUCT_A)))
        p->a.offset += (size_t)slice.first * (axis == BY_ROWS ? p->a.row_stride : p->a.column_stride);
    Stack *right = &p->b.stack;
    if (axis != BY_ROWS && !(call->cutting.inputs & INPUT_BIT(PRODUCT_B)))
        right->offset += (size_t)slice.first * (axis == BY_DEPTH ? right->row_stride : right->column_stride);

    if (axis == BY_ROWS) {
        f.shape = shape_of_slice(f.shape, call->slice);
    } else if (axis == BY_COLUMNS) {
        f.shape = SHAPE((int64_t)p->rows, slice.count);
        f.in[PRODUCT_BIAS] = some_columns(b, f.in[PRODUCT_BIAS], slice);
        f.in[PRODUCT_RESIDUAL] = some_columns(b, f.in[PRODUCT_RESIDUAL], slice);
    } else {
        f.in[PRODUCT_BIAS] = call->previous ? NULL : f.in[PRODUCT_BIAS];
        f.in[PRODUCT_RESIDUAL] = call->previous ? call->previous : f.in[PRODUCT_RESIDUAL];
        p->activation = is_last_slice(slice) ? p->activation : (Activation){0};
    }
    out[0] = op_fused_product(b, &f);
}

static void join_product(Builder *b, const Node *node, Cutting cutting, Values parts, Value *out[]) {
    out[0] = cutting.way == BY_DEPTH ? parts.items[parts.count - 1]
                                     : op_reshape(b, op_concat(b, parts, 1), node->out[0]->shape);
}

const Slicing product_slicing = {plan_product, build_product, join_product};
