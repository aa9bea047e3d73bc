/* The vector loops of data movement. */
#pragma once

#include "kernels/isa.h"

typedef struct {
    /* to[r * to_stride + c] = from[c * from_stride + r], for any 4-byte type. */
    void (*transpose)(float *to, int64_t to_stride, const float *from, int64_t from_stride, int64_t rows,
                      int64_t columns);
    void (*transpose_bytes)(uint8_t *to, int64_t to_stride, const uint8_t *from, int64_t from_stride,
                            int64_t rows, int64_t columns);
    void (*add)(float *sums, const float *terms, size_t count);
} MoveKernels;

DECLARE_KERNELS(MoveKernels, move_kernels);
