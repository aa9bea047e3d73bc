/* A recording, read to its end and digested. */
#pragma once

#include "frame/session.h"
#include <weft/events.h>

/* One plan, and the time that its tasks took in the runs that count. */
typedef struct {
    const WeftGraph *graph;
    double *task_ns;
    double *task_runs; /* how often each ran: in a loop, many times a run */
} PlanTimes;

/* A whole run. */
typedef struct {
    const WeftGraph *plan;   /* all that it took, joined */
    const WeftGraph **parts; /* those, each once */
    size_t n_parts;
    WeftRunEvent run;
    WeftSpan *spans;
    size_t n_spans;
    bool counts;
} RecordedRun;

typedef struct {
    char *model, *command, *failure; /* the last is NULL if the job succeeded */
    bool is_cut_short;
    const WeftGraph *stages[16];
    size_t n_stages;
    PlanTimes *plans;
    size_t n_plans;
    size_t counted_runs; /* the first is cold, and one that is cut short is not whole: they count only if no
                            other does */
    double counted_ns;   /* from their starts to their ends */
    uint64_t runs, dropped_spans, peak_resident_bytes;
    RecordedRun *timeline; /* every recorded run, in order */
    size_t n_recorded;
    WeftLossEvent *losses;
    size_t n_losses;
} History;

/* Whatever happens, history_free() must follow. */
WeftStatus history_read(const char *path, History *out, WeftError *error);
void history_free(History *history);

/* A stage that changed nothing is not recorded, so the one before stands for it. NULL if there is none. */
const WeftGraph *history_stage(const History *history, const char *stage);

/* Of the runs that count, that of median length. NULL if no run was recorded. */
const RecordedRun *history_typical_run(const History *history);

/* Fails if the recording at `path` has nothing to time. */
WeftStatus history_require_runs(const History *history, const char *path, WeftError *error);
