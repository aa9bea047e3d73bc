/* Whether a program's batch may be cut, and how its parts then add up: compile/samples/ at work. */
#pragma once

#include "compile/autodiff/quotients.h"

typedef struct {
    WeftSampleReport report;
    bool is_followed; /* the graph could be bound for that */
    bool loss_is_sum; /* over the samples, rather than a mean */
    bool
        crosses_replicas; /* the model's own collective mixes the samples, so its author means it to be cut */
    bool is_random;
    Divisor divisors[MOST_QUOTIENTS];
    int n_divisors;
} Survey;

/* For inputs like `feeds`, with the samples where `options` say, and any number of them. `output_axes` may be
 * NULL. It fails only if memory runs out. */
WeftStatus survey_samples(const WeftProgram *program, const TrainOptions *options, const WeftFeed feeds[],
                          size_t n_feeds, int output_axes[], Survey *out, WeftError *error);
