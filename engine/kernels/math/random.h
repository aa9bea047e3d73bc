/* Random numbers from a counter: element i of a stream is a hash of the stream's key and i. So any tile can
 * make its own, and a gradient or a recomputation can make the same ones again. */
#pragma once

#include "kernels/isa.h"

typedef struct {
    uint64_t key;
    uint64_t first; /* the counter of the first element */
    size_t count;
} Draw;

typedef struct {
    /* From 0 up to 1, in steps of 2^-24. */
    void (*uniform)(Draw draw, float *y);

    /* y is 0 where the uniform number is below `ratio`, and elsewhere x / (1 - ratio). */
    void (*dropout)(Draw draw, float ratio, const float *x, float *y);
} RandomKernels;

DECLARE_KERNELS(RandomKernels, random_kernels);
