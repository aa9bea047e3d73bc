/* One run of `weft train`: train.c sets it up from the flags, and job.c carries it out. */
#pragma once

#include "train/training.h"

typedef struct {
    Session *session;
    Samples training, held_out; /* the second may have none */
    size_t batch;
    size_t usable; /* samples in an epoch: a fixed batch may leave some over */
    uint64_t total_steps;
    bool shuffles;

    const char *log, *save, *checkpoint;    /* each may be NULL */
    uint64_t checkpoint_every, score_every; /* 0: at the end, and after each epoch */
    bool resumes;
} Job;

static inline uint64_t steps_per_epoch(const Job *job) {
    return (job->usable + job->batch - 1) / job->batch;
}

/* Plans the first step, which finds whatever blocks training. */
WeftStatus job_plan(const Job *job, WeftError *error);

WeftStatus job_run(const Job *job, WeftError *error);
