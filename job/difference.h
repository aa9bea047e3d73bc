/* How far one model's output lies from another's, summed over batches. */
#pragma once

#include "job/data/compare.h"

/* Start from zeros. */
typedef struct {
    double furthest, peak, dot, old_squares, new_squares;
    size_t rows, agreeing; /* in their top class */
    size_t old_nans, new_nans;
    bool has_other_shape;
    bool counts_repeats; /* samples that only filled a batch could not be told from the real ones */
    WeftError mismatch;  /* the first that is beyond the tolerance */
} Difference;

/* If `real` is less than `padded`, the rest of the batch is repeats. */
WeftStatus difference_add(Difference *difference, WeftTensor old, WeftTensor new, Tolerance tolerance,
                          size_t real, size_t padded, WeftError *error);

double difference_cosine(const Difference *difference);
