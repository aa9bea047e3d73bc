/* One whole run, as flat arrays of spans. Times count from its start, and leave out pauses. */
#pragma once

#include <glib.h>
#include <weft/events.h>

typedef struct {
    uint64_t start_ns, end_ns;
    uint32_t tiles_done;
} TaskTime;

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
    GArray **lanes; /* of WeftSpan, in order: the workers, then communication and I/O */
    unsigned n_lanes;
    TaskTime *tasks;
    size_t n_spans, n_stolen;
    uint64_t length_ns, busy_ns, paused_ns;
    int replicas;
    bool is_finished;
} Run;

Run *run_new(const WeftGraph *plan, const WeftRunEvent *event);
Run *run_ref(Run *run);
void run_unref(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_unref)

/* The spans that follow are of this plan. */
void run_begin_part(Run *run, const WeftGraph *plan);

/* Brings `plan` up to date, which must be done before the run is shown. `others` are runs that may have taken
 * the same plans. False if memory ran out. */
bool run_join(Run *run, const GPtrArray *others);

void run_add_spans(Run *run, const WeftSpan *spans, size_t n_spans);
void run_end_part(Run *run, const WeftRunEvent *event);

/* The first span of the lane that ends after `ns`, or the lane's length. */
guint run_find_span(const Run *run, unsigned lane, double ns);

/* NULL if the lane is idle then. */
const WeftSpan *run_span_at(const Run *run, unsigned lane, double ns);

/* How far a task has come at that time, from 0 to 1. */
double run_progress(const Run *run, int task, double ns);
