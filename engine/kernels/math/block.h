/* A few rows of an element-wise operation: what one call of a kernel works on. */
#pragma once

#include "kernels/isa.h"
#include "kernels/math/step.h"

typedef struct {
    const void *data;
    size_t row_stride; /* in elements; 0 if every row reads the same */
    bool repeats;      /* one element serves the whole row */
} Operand;

typedef struct {
    size_t rows, columns;
    Operand in[MAX_ARITY]; /* those past the function's arity are copies of the first */
    void *out;             /* dense; it may be one of the inputs */
} Block;

typedef void BlockKernel(const Step *step, const Block *block);

/* A SIMD kernel if there is one for the step's function and types, and otherwise a generic one. */
BlockKernel *kernel_for_step(const Step *step, Isa isa);

typedef struct {
    BlockKernel *of_float32[FN_COUNT];
    BlockKernel *to_float32[WEFT_BFLOAT16 + 1],
        *from_float32[WEFT_BFLOAT16 + 1]; /* casts, by the other type */
} BlockKernels;

DECLARE_KERNELS(BlockKernels, block_kernels);
