/* Choosing a token from its scores, with the meanings and the order of transformers: the temperature, then
 * top-k, then top-p. */
#pragma once

#include "base/error.h"
#include <weft/generate.h>

typedef struct {
    float weight;
    int32_t token;
} Candidate;

/* `room` has a candidate for each score. `draw` tells this choice from the others of the same seed.
 * Fails if a score is NaN or +infinity, or all are -infinity. */
WeftStatus sample_token(const float scores[], size_t count, const WeftSampling *sampling, uint64_t draw,
                        Candidate room[], int64_t *out, WeftError *error);
