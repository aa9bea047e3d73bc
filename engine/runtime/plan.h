/* A plan runs one bound graph: the whole model, or else a body or a stretch between two cuts. */
#pragma once

#include "lower/tasks.h"
#include "runtime/binder.h"
#include "runtime/program.h"

typedef struct Plan {
    Arena arena;
    uint64_t serial; /* unique within the program */
    Graph *graph;    /* at STAGE_FINAL */
    Segment segment;
    TaskList tasks;
    WeftSchedule *schedule; /* its task and buffer ids are indexes into `tasks` */

    /* The cache's own. */
    struct Plan *parent;
    atomic_int references;
    atomic_bool is_loaded;
    struct HeldConstants *constants;
} Plan;

/* Sees a graph on its way through the pipeline. */
typedef struct StageObserver {
    /* After each pass that changed the graph, and with a NULL `pass` at the end of each stage. */
    WeftStatus (*see)(struct StageObserver *self, const Graph *graph, Stage stage, const char *pass,
                      WeftError *error);
    Stage last; /* where request_trace_stages() stops */
} StageObserver;
