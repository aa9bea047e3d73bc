/* What `weft train` prints and logs while its job runs. */
#pragma once

#include "train/progress.h"
#include <jansson.h>
#include <stdio.h>
#include <weft/job.h>

/* Set `log_path`, which may be NULL, and leave the rest zeroed. */
typedef struct {
    const char *log_path;
    FILE *log;
    bool resumes;
    WeftTraining *training;
    Progress progress;
    uint64_t said_step; /* of the last held-out figures that were printed, plus one */
} Monitor;

/* Has the job report to `monitor`, whose `training` must be set before it runs. */
void monitor_attach(Monitor *monitor, WeftTrainingSpec *spec);

/* Says how the job has ended, adds that to `result`, and returns `status`. */
WeftStatus monitor_finish(Monitor *monitor, const WeftTrainingSpec *spec, json_t *result, WeftStatus status,
                          WeftError *error);
