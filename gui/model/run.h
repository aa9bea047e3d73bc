/* One run of one plan, as flat arrays of spans. Times count from its start, and leave out pauses. */
#pragma once

#include <glib.h>
#include <weft/events.h>

typedef struct {
    uint64_t start_ns, end_ns;
    uint32_t tiles_done;
} TaskTime;

typedef struct {
    const WeftGraph *plan;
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

void run_add_spans(Run *run, const WeftSpan *spans, size_t n_spans);
void run_finish(Run *run, const WeftRunEvent *event);

/* The first span of the lane that ends after `ns`, or the lane's length. */
guint run_find_span(const Run *run, unsigned lane, double ns);

/* How far a task has come at that time, from 0 to 1. */
double run_progress(const Run *run, int task, double ns);
