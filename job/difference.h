/* How far one model's output lies from another's, summed over batches. */
#pragma once

#include "job/data/compare.h"

/* Start from zeros. */
typedef struct {
    double furthest, peak, dot, old_squares, new_squares;
    size_t values;         /* but for infinities that both have */
    size_t rows, agreeing; /* in their top class */
    size_t old_nans, new_nans;
    bool has_other_shape;
    bool counts_repeats; /* samples that only filled a batch could not be told from the real ones */
    WeftError mismatch;  /* the first that is beyond the tolerance */
} Difference;

/* Of the `padded` samples along `axis`, those after the `real` ones are repeats. */
typedef struct {
    size_t real, padded;
    int axis;
} Filling;

WeftStatus difference_add(Difference *difference, WeftTensor old, WeftTensor new, Tolerance tolerance,
                          Filling filling, WeftError *error);

double difference_cosine(const Difference *difference);
