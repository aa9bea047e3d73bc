/* Takes a bound graph through the stages. */
#pragma once

#include "compile/passes.h"

typedef enum {
    PASS_OPTIMIZES,  /* it is left out when optimization is off */
    PASS_SIMPLIFIES, /* the same, and when the user has chosen patterns, who expects to see those alone */
    PASS_REQUIRED,
} PassKind;

/* After a pass has changed the graph, the pipeline sorts it and removes dead nodes. */
typedef struct {
    Stage stage;
    const char *name;
    void (*run)(Compilation *c);
    PassKind kind;
    const char *reason; /* for the manual: what it is for, and why it comes here */
} Pass;

/* In the order in which they run. It ends with a NULL name. */
extern const Pass passes[];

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
