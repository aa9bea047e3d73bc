/* A matrix of narrow numbers, as ONNX Runtime's tools store it. */
#pragma once

#include "ops/transformer/layers.h"

typedef struct {
    Value *bytes;          /* row by row, lowest bits first; each row is padded to whole blocks */
    Value *scales, *zeros; /* for each block; without zero points, the middle of the range is zero */
    int64_t rows, columns;
    int64_t block;
    int bits;
} Blocks;

/* x times the transposed matrix, which stays narrow in memory. */
bool fits_narrow_product(const Value *x, Blocks weights);
Value *op_narrow_product(Builder *b, Value *x, Blocks weights);
