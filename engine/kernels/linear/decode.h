/* Turns weights that are stored in few bits into float32, a run at a time. */
#pragma once

#include "base/common.h"
#include "kernels/isa.h"

BEGIN_UNPADDED
typedef struct {
    int64_t type; /* a WeftType: of floats, or WEFT_UINT8 for levels that are packed lowest bits first */
    int64_t bits, block; /* of a level, and how many levels in a row share a scale */
} Encoding;
END_UNPADDED

typedef struct {
    Encoding encoding;
    const void *codes;
    const float *scales, *zeros; /* for each block; without zero points, the middle of the range is zero */
} Encoded;

typedef struct {
    /* The elements from `first` on, of 16-bit floats or of levels. */
    void (*decode)(const Encoded *from, size_t first, size_t count, float *to);
} DecodeKernels;

DECLARE_KERNELS(DecodeKernels, decode_kernels);
