#include "kernels/linear/doubles.h"

#include "kernels/vec.h"

typedef double Doubles __attribute__((vector_size(VEC_BYTES), aligned(8), may_alias));

enum { WIDTH = VEC_BYTES / sizeof(double), ROWS = 4, VECTORS = 2 };

INLINE void multiply_block(const DoubleProduct *p, size_t row, size_t column, int rows) {
    Doubles sums[ROWS * VECTORS] = {0};
    const double *a = p->a + row * p->depth, *b = p->b + column;
    for (size_t k = 0; k < p->depth; k++, b += p->stride)
        UNROLL for (int i = 0; i < rows * VECTORS; i++) sums[i] +=
            a[i / VECTORS * p->depth + k] * ((const Doubles *)b)[i % VECTORS];
    UNROLL for (int i = 0; i < rows * VECTORS;
                i++)((Doubles *)(p->y + (row + i / VECTORS) * p->stride + column))[i % VECTORS] = sums[i];
}

INLINE void multiply_column(const DoubleProduct *p, size_t row, size_t column, int rows) {
    double sums[ROWS] = {0};
    const double *a = p->a + row * p->depth, *b = p->b + column;
    for (size_t k = 0; k < p->depth; k++, b += p->stride)
        UNROLL for (int i = 0; i < rows; i++) sums[i] += a[i * p->depth + k] * *b;
    UNROLL for (int i = 0; i < rows; i++) p->y[(row + i) * p->stride + column] = sums[i];
}

INLINE void multiply_rows(const DoubleProduct *p, size_t row, int rows) {
    size_t column = 0;
    for (; column + (size_t)VECTORS * WIDTH <= p->columns; column += (size_t)VECTORS * WIDTH)
        multiply_block(p, row, column, rows);
    for (; column < p->columns; column++)
        multiply_column(p, row, column, rows);
}

static void multiply(const DoubleProduct *product) {
    const DoubleProduct p = *product; /* which no store to `y` can change */
    size_t row = 0;
    for (; row + ROWS <= p.rows; row += ROWS)
        multiply_rows(&p, row, ROWS);
    for (; row < p.rows; row++)
        multiply_rows(&p, row, 1);
}

const DoubleKernels KERNELS(double_kernels) = {multiply};
