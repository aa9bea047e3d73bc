#pragma once

#include "ir/lowering/cutting.h"
#include "ops/linear/view.h"

/* The bytes from the first element to the last of a block, in some of a stack's matrices. */
static inline Range stack_bytes(const Stack *stack, Range matrices, Range rows, Range columns) {
    Range all = {0};
    for (size_t i = matrices.first; i < matrices.end; i++)
        all = range_hull(all, range_of_block(stack_offset(stack, i), rows, stack->row_stride, columns,
                                             stack->column_stride));
    return range_times(all, sizeof(float));
}
