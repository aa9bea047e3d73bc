/* Seeded tensors of the kinds that fast algorithms get wrong. Every number is exact in float32. */
#pragma once

#include "support/text_model.h"

typedef enum {
    INPUT_EVEN,
    INPUT_SPARSE,
    INPUT_WITH_HOLE,
    INPUT_FIRST_IS_OUTLIER,
    INPUT_OUTLIERS,
    INPUT_FILLED,
    INPUT_MASKED,
    INPUT_NOT_FINITE,
    INPUT_WIDE_RANGE,
    INPUT_MIXED_UNITS,
    INPUT_DECAYING,
    INPUT_LARGE_MEAN,
    INPUT_KINDS
} InputKind;

const char *input_kind_name(InputKind kind);

void fill_hard_input(double *x, const WeftShape *shape, InputKind kind, uint64_t *seed);
