/* Light work on bytes. */
#pragma once

#include "kernels/integer/finish.h"

/* `count` runs of `bytes` each. */
typedef struct {
    size_t count, bytes;
    size_t to_stride, from_stride;
} Runs;

BEGIN_UNPADDED
/* y = a + b or a b, as the real numbers that they stand for. */
typedef struct {
    Levels a, b, y;
    int32_t multiplies;
} ByteArithmetic;
END_UNPADDED

typedef struct {
    float least, most; /* both NaN if any number is */
} Extremes;

typedef struct {
    void (*copy_runs)(uint8_t *to, const uint8_t *from, Runs runs, uint8_t flip);

    /* The sum of each run's bytes; `to_stride` is not used. */
    void (*sum_runs)(int32_t *to, const uint8_t *from, Runs runs);

    /* The sum of the levels in each place of the runs. */
    void (*sum_across_runs)(int32_t *to, const uint8_t *from, Runs runs, uint8_t flip);

    /* Of `rows` runs of `count` floats, and zero. */
    Extremes (*extremes)(const float *x, size_t rows, size_t count, size_t stride);

    void (*quantize)(uint8_t *y, const float *x, size_t count, Levels levels);
    void (*look_up)(uint8_t *y, const uint8_t *x, size_t count, const uint8_t table[UINT8_MAX + 1]);

    /* `to_stride` is that of `y` and `a`, and `from_stride` that of `b`. */
    void (*combine)(uint8_t *y, const uint8_t *a, const uint8_t *b, Runs runs, const ByteArithmetic *how);
} ByteMapKernels;

DECLARE_KERNELS(ByteMapKernels, byte_map_kernels);
