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

/* One process's share of a run. Its lanes are its workers, then communication and I/O. */
typedef struct {
    unsigned rank, pipeline_stage, threads, first_lane;
    uint64_t peak_resident_bytes;
} RunRank;

/* A whole run; with several ranks, a whole step. */
typedef struct {
    const WeftGraph *plan;   /* all that it took, joined */
    const WeftGraph **parts; /* those, each once */
    size_t n_parts;
    WeftRunEvent run;
    WeftSpan *spans; /* whose `worker` is a lane */
    size_t n_spans;
    RunRank *ranks;
    size_t n_ranks;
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

/* That run's plan, or else one that was saved without a run. NULL if there is neither. */
const WeftGraph *history_plan(const History *history);

/* Fails if the recording at `path` has nothing to time. */
WeftStatus history_require_runs(const History *history, const char *path, WeftError *error);

const RunRank *rank_of_lane(const RecordedRun *run, unsigned lane);

/* Of all ranks. */
unsigned count_workers(const RecordedRun *run);

/* A time for each node of the run's plan, for the caller to free. `*critical_ns` is 0 if there is no such
 * path. */
WeftNodeTime *time_nodes(const RecordedRun *run, int replica, uint64_t *critical_ns);
