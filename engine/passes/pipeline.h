/* Takes a bound graph through the stages. */
#pragma once

#include "passes/pass.h"

/* Sees a graph on its way through the pipeline. */
typedef struct StageObserver {
    /* After each pass that changed the graph, and with a NULL `pass` at the end of each stage. */
    WeftStatus (*see)(struct StageObserver *self, const Graph *graph, Stage stage, const char *pass,
                      WeftError *error);
    Stage last; /* where request_trace_stages() stops */
} StageObserver;

/* A result that the model does not have, but that a pass may make. */
typedef struct {
    const char *name;
    int cell;
    bool is_found;
} AwaitedResult;

typedef struct {
    Compilation compilation;
    ARRAY(AwaitedResult) awaited;
    StageObserver *observer; /* may be NULL */
} Pipeline;

WeftStatus pipeline_run(Pipeline *pipeline, Stage last, WeftError *error);
