/* Sees through transposes, reshapes, slices, broadcasts and constant factors, so that a product can read its
 * operands where they already lie. */
#pragma once

#include "ir/builder.h"
#include "kernels/linear/gemm.h"

enum { MOST_RUNS = MAX_RANK + 4 };

BEGIN_UNPADDED
/* Nested loops over memory, outermost first. No loop has size 1, and no two could be one. */
typedef struct {
    int64_t count;
    struct {
        int64_t size, stride;
    } loops[MOST_RUNS];
} Walk;
END_UNPADDED

/* Where the walk is after `index` steps. */
size_t walk_offset(const Walk *walk, size_t index);

/* A tensor whose elements, in row-major order, are `scale` times those that `walk` meets in `base`. */
typedef struct {
    Value *base;
    double scale;
    size_t offset;
    Walk walk;
} View;

/* `value` as it is. */
View view_whole(Value *value);

BEGIN_UNPADDED
/* A stack of matrices within a tensor. */
typedef struct {
    size_t offset, row_stride, column_stride;
    Walk batch;
} Stack;
END_UNPADDED

static inline size_t stack_offset(const Stack *stack, size_t index) {
    return stack->offset + walk_offset(&stack->batch, index);
}

static inline Matrix stack_matrix(const Stack *stack, const void *tensor, size_t index) {
    return (Matrix){(const float *)tensor + stack_offset(stack, index), stack->row_stride,
                    stack->column_stride};
}

static inline Stack stack_transposed(Stack stack) {
    SWAP(stack.row_stride, stack.column_stride);
    return stack;
}

/* The view as matrices of `rows` by `columns`, stacked in the shape `own`, and broadcast to the shape
 * `batch`. False if strides cannot express that, or neither is 1; never for a whole view. */
bool view_as_stack(const View *view, Shape own, Shape batch, int64_t rows, int64_t columns, Stack *stack);

/* The same for `value`, which is traced if that works, and else taken whole. */
View trace_stack(Value *value, Shape own, Shape batch, int64_t rows, int64_t columns, Stack *stack);

/* All but the last two dimensions. */
static inline Shape batch_shape(const Value *value) {
    Shape shape = value->shape;
    shape.rank = MAX(shape.rank - 2, 0);
    return shape;
}

/* Far enough from 0 and infinity that a few such can be multiplied in float32. */
bool is_usable_factor(double factor);

/* The tensor that `node` multiplies or divides by one usable number, and the factor; or NULL. */
Value *scaled_operand(const Node *node, double *factor);

/* The last of the transposes, reshapes and factors that alone read `y`, which a kernel can as well write at
 * once: `value` is `scale` times y, with y's matrices at `stack`. */
typedef struct {
    Value *value;
    double scale;
    Stack stack;
} Destination;

/* `y` is the result of a product, and not empty. With `needs_rows`, each row stays in one piece. */
Destination find_destination(Value *y, bool needs_rows);
