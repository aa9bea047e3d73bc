/* Weights of 8 bits, in the order in which the kernels read them. For a constant, packing runs once. */
#pragma once

#include "ir/builder.h"
#include "kernels/integer/product.h"
#include "kernels/integer/windows.h"

const ByteKernels *byte_kernels_for(Isa isa, const struct WeftOptions *options);
const ByteWindowKernels *byte_window_kernels_for(Isa isa, const struct WeftOptions *options);

/* Before rows of A are copied there. What pads them meets weights of zero and so changes no sum, but a memory
 * checker cannot know that. Clearing whole rows is quicker than finding their ends. */
static inline void clear_padded_rows(void *rows, size_t count, size_t row_bytes) {
    memset(rows, 0, count * row_bytes);
}

BEGIN_UNPADDED
/* Each group becomes the panels of a matrix with taps * inputs rows and `outputs` columns. */
typedef struct {
    int64_t groups, inputs, outputs, taps;
    int64_t joined;            /* so many of the source's groups make one of these */
    int64_t has_outputs_first; /* the source is [groups, outputs, inputs, taps], or else those matrices */
} ByteFilters;
END_UNPADDED

static inline ByteFilters byte_matrices(int64_t count, int64_t rows, int64_t columns) {
    return (ByteFilters){.groups = count, .inputs = rows, .outputs = columns, .taps = 1, .joined = 1};
}

/* `zeros` are what lies between joined groups: a signed int32 for each output, or NULL. */
Value *op_pack_bytes(Builder *b, const ByteFilters *filters, Value *weights, Value *zeros);

/* What PackByteWindows makes of the weights of one kernel's width of channels. */
static inline size_t packed_window_bytes(const ByteWindowKernels *kernels, size_t taps) {
    return (1 + CEIL_DIV(taps, 2)) * kernels->channels * sizeof(int32_t);
}
