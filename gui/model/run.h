/* One whole run, or of several ranks one step, as flat arrays of spans. Times count from its start. They
 * leave out pauses, unless other ranks have run on meanwhile. */
#pragma once

#include "model/phrase.h"
#include <glib.h>
#include <weft/events.h>

/* One process's share of a run. Its lanes are its workers, then communication and I/O. */
typedef struct {
    unsigned rank, pipeline_stage, threads, first_lane;
    uint64_t peak_resident_bytes;
} RunRank;

/* Where the nodes, values and tasks of one plan begin among those of the whole run. */
typedef struct {
    int node, value, task;
} PartStart;

typedef struct {
    const WeftGraph *plan; /* all its parts joined, as of run_join() */
    GPtrArray *parts;      /* the plans that it has taken, each once */
    PartStart part;        /* of the latest */
    int n_tasks;           /* of them all */
    bool needs_join;
    WeftRunEvent event;
    RunRank *ranks;
    GArray **lanes; /* of WeftSpan, in order; rank by rank */
    unsigned n_ranks, n_lanes, n_workers;
    WeftTaskTime *tasks;
    size_t n_spans, n_stolen;
    uint64_t length_ns, paused_ns;
    uint64_t busy_ns; /* of the workers */
    int replicas;
    bool is_finished;
} Run;

Run *run_new(const WeftGraph *plan, const WeftRunEvent *event);
Run *run_ref(Run *run);
void run_unref(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_unref)

/* The spans that follow are of this plan. */
void run_begin_part(Run *run, const WeftGraph *plan, const WeftRunEvent *event);

/* Brings `plan` up to date, which must be done before the run is shown. `others` are runs that may have taken
 * the same plans. False if memory ran out. */
bool run_join(Run *run, const GPtrArray *others);

void run_add_spans(Run *run, const WeftSpan *spans, size_t n_spans);
void run_end_part(Run *run, const WeftRunEvent *event);

const RunRank *run_rank_of(const Run *run, unsigned lane);

/* "rank 2", or in a pipeline "rank 2 · stage 1". */
Phrase run_rank_name(const Run *run, const RunRank *rank);

/* The first span of the lane that ends after `ns`, or the lane's length. */
guint run_find_span(const Run *run, unsigned lane, double ns);
guint run_find_later_span(const Run *run, unsigned lane, double ns, guint low);

/* NULL if the lane is idle then. */
const WeftSpan *run_span_at(const Run *run, unsigned lane, double ns);

/* How far a task has come at that time, from 0 to 1. */
double run_progress(const Run *run, int task, double ns);
