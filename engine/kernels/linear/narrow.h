/* Products with weights of a few bits each, which become floats only in registers. */
#pragma once

#include "kernels/isa.h"

enum { NARROW_PANEL = 32 }; /* columns */

/* One panel of weights, and the rows that it multiplies. */
typedef struct {
    const float *x;      /* [rows, blocks * block] */
    const void *words;   /* uint32 [depth * bits / 32, NARROW_PANEL]: runs of a column, lowest bits first */
    const float *scales; /* [blocks, NARROW_PANEL] */
    const float *zeros;  /* the same, or NULL for the middle of the range */
    float *y;
    size_t rows, columns, y_stride;
    size_t blocks, block;
    int bits;
} NarrowPanel;

typedef struct {
    void (*multiply)(const NarrowPanel *panel);
} NarrowKernels;

DECLARE_KERNELS(NarrowKernels, narrow_kernels);
