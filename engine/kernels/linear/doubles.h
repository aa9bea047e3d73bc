/* Products of float64 matrices, which are read where they lie. */
#pragma once

#include "kernels/isa.h"

typedef struct {
    const double *a, *b;
    double *y;
    size_t rows, depth, columns;
    size_t stride; /* between the rows of `b`, and of `y` */
} DoubleProduct;

typedef struct {
    void (*multiply)(const DoubleProduct *product);
} DoubleKernels;

DECLARE_KERNELS(DoubleKernels, double_kernels);
