/* How far a job has got: a bar on a terminal, and otherwise a plain line now and then. */
#pragma once

#include "frame/common.h"

typedef struct {
    uint64_t total, steps_per_epoch;
    bool is_terminal, is_drawn;
    double start_ms, shown_ms;
    uint64_t steps, samples; /* since the start */
    double loss;             /* a moving average */
} Progress;

Progress progress_start(uint64_t total, uint64_t steps_per_epoch);

/* `step` updates have now been made. */
void progress_advance(Progress *progress, uint64_t step, size_t samples, double loss);

/* For a job whose total counts samples, of which so many are now done. A short one shows nothing. */
void progress_count(Progress *progress, size_t samples);

/* Takes the bar away, before something else is written. */
void progress_clear(Progress *progress);
