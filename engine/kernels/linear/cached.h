/* The pieces of attention over a cache, whose keys and values are rows that are read where they lie. */
#pragma once

#include "kernels/isa.h"

/* `count` rows of `depth` adjacent floats. */
typedef struct {
    const float *data;
    size_t count, depth, stride;
} CachedRows;

/* Some keys' scores for a panel of queries, each of which is a column. `width` is whole vectors. */
typedef struct {
    float *scores; /* [keys, width]; they become weights, in proportion to `totals` */
    size_t first_key, keys, width;
    const int32_t *firsts, *ends; /* of the keys that each query sees; NULL if all see all of these */
    float *peaks, *totals;        /* of each query's scores so far, and of their weights */
    float *sums;                  /* [depth, width]: the values weighed so far, scaled to the new peaks */
    size_t depth;
} ScoreColumns;

typedef struct {
    /* Turns x[i] with x[half + i] by the angle i. */
    void (*rotate)(float *to, const float *x, const float *cosines, const float *sines, size_t half);

    /* scores[q * stride + k] = scale q k, for a few adjacent queries. */
    void (*score)(float *scores, size_t stride, const float *q, size_t queries, CachedRows keys, float scale);

    /* x = cap tanh(x / cap) */
    void (*cap)(float *x, size_t count, float cap);

    /* x = exp(x - peak), where `*peak` is first raised to the largest. Gives their sum. */
    float (*exponentiate)(float *x, size_t count, float *peak);

    /* Row q of `sums` is that of `weights` times the values. */
    void (*weigh)(float *sums, const float *weights, size_t stride, size_t queries, CachedRows values);

    void (*absorb)(const ScoreColumns *columns);
} CachedKernels;

DECLARE_KERNELS(CachedKernels, cached_kernels);
