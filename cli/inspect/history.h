/* A recording, read to its end and digested. */
#pragma once

#include "frame/session.h"
#include <weft/events.h>

/* One plan, and the time that its tasks took in the runs that count. */
typedef struct {
    const WeftGraph *graph;
    double *task_ns;
    size_t runs;
} PlanTimes;

typedef struct {
    const WeftGraph *plan;
    WeftRunEvent run;
    WeftSpan *spans;
    size_t n_spans;
} RecordedRun;

typedef struct {
    char *model, *command, *failure; /* the last is NULL if the job succeeded */
    bool is_cut_short;
    const WeftGraph *stages[16];
    size_t n_stages;
    PlanTimes *plans;
    size_t n_plans;
    size_t counted_runs; /* the first is cold, and counts only if it is alone */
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

/* `path` is a recording, or a model, which is then run for `seconds` under the current command's flags. */
WeftStatus history_of(const char *path, double seconds, History *out, WeftError *error);

/* Refuses the flags that say how to run a model, if all of `paths` are recordings. */
WeftStatus check_model_flags(const Texts *paths, WeftError *error);

/* The graph at that stage, which is that of the last stage before it to change anything. NULL if there is
 * none. */
const WeftGraph *history_stage(const History *history, const char *stage);

/* Of the plan that took most time, the run of median length. NULL if no run was recorded. */
const RecordedRun *history_typical_run(const History *history);

/* Whether a recorded run is among those that count. */
bool history_counts(const History *history, const RecordedRun *run);

/* A file without a name, for a recording that is only read back. */
typedef struct {
    FILE *stream;
    char path[32];
} ScratchFile;

WeftStatus scratch_file_open(ScratchFile *file, WeftError *error);
