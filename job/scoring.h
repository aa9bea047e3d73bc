/* Judging a trainer's weights on a set of samples. */
#pragma once

#include "job/data/samples.h"
#include "job/figures.h"

typedef struct {
    WeftTrainer *trainer;
    const Samples *samples;
    size_t batch;       /* one that the model takes */
    const char *mixing; /* of the trainer's WeftSampleReport */
    WeftTransport *transport;

    /* If set, it hears how the reading of each batch went, and returns whether to go on. */
    WeftStatus (*after_reading)(void *context, WeftStatus status, WeftError *error);
    void *context;
} Scoring;

/* Fails if some samples could not be judged. */
WeftStatus check_scoring(const Scoring *scoring, WeftError *error);

/* Fills in `tally->figures`, from every sample. Whatever happens, the tally's arena must be freed. */
WeftStatus score_samples(const Scoring *scoring, Tally *tally, WeftError *error);
