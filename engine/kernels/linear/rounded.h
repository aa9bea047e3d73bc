/* Products of narrow weights with rows that are rounded to 8 bits, block by block. Within a block the sum is
 * an exact integer, so every way to multiply bytes gives the same bits. */
#pragma once

#include "kernels/linear/gemm.h"
#include "kernels/linear/narrow.h"

enum { ROUNDED_UNIT = 16 }; /* a block is a multiple of this */

typedef struct {
    size_t blocks, block;
    int bits; /* of the weights */
} BlockSizes;

/* A rounded row is one of these for each block, and then its levels, in the order in which the words of the
 * weights are taken apart. */
typedef struct {
    float scale;
    int32_t start; /* what the middle of the weights' range takes off the sum */
} RoundedBlock;

static inline size_t rounded_row_bytes(BlockSizes sizes) {
    return sizes.blocks * (sizeof(RoundedBlock) + sizes.block);
}

/* The weights are as in a NarrowPanel. */
typedef struct {
    BlockSizes sizes;
    const void *x, *words;
    const void *scales;
    bool has_halved_scales; /* bfloat16 */
    const float *zeros;
    size_t rows, columns;
    GemmOutput out;
} RoundedPanel;

typedef struct {
    /* A block with a number that is not finite gets NaN as its scale. */
    void (*round)(void *to, const float *x, size_t rows, BlockSizes sizes);
    void (*multiply)(const RoundedPanel *panel);
} RoundedKernels;

DECLARE_DOT_KERNELS(RoundedKernels, rounded_kernels);
