/* Looking at tensors as numbers, and comparing them. */
#pragma once

#include "job/words.h"

/* A float may be off by rtol * |wanted| + atol + of_peak * the largest |wanted|. All else must be equal. */
typedef struct {
    double rtol, atol, of_peak;
    bool allows_rounding; /* rtol is at least a few steps of float16 or bfloat16, for those types */
} Tolerance;

/* WEFT_CHECK_FAILED, saying how they differ, unless type, shape and values agree. NaN equals NaN. */
WeftStatus compare_values(const WeftTensor *got, const WeftTensor *wanted, Tolerance tolerance,
                          WeftError *error);

/* The elements, with two for each complex one, and none for what has no numbers. NULL if memory ran out. */
double *numbers_in(Arena *arena, const WeftTensor *tensor, size_t *count);
