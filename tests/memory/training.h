/* A short training run, whose outcome no way of saving memory may change. */
#pragma once

#include "base/hash.h"
#include "support/text_model.h"

enum { N_STEPS = 3 };

typedef struct {
    double losses[N_STEPS];
    Hash weights;
    WeftMemoryReport report;
    size_t arena_bytes;
} Outcome;

/* Six layers with dropout and normalisation, on a batch of 256; and a large table with a sparse gradient. */
extern const char deep_model[], table_model[];

/* Options that train with Adam. */
WeftOptions *training_options(void);

/* Gives `options`, with that limit. */
WeftOptions *limited(WeftOptions *options, size_t limit);

/* The one that the refusal in test_error names. */
size_t named_limit(void);

/* Frees the options. */
WeftStatus train_briefly(const char *model, WeftOptions *options, Outcome *outcome);

void assert_same_training(const Outcome *got, const Outcome *want);
