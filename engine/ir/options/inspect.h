/* The options of looking inside a program. */
#pragma once

#include "base/array.h"
#include <weft/program.h>

/* Every file of the engine sees the options, and few of them need <weft/events.h>. */
struct WeftGraph;

typedef struct {
    WeftStatus (*see)(void *context, const struct WeftGraph *graph, WeftError *error);
    void *context;
} StageSubscriber;

typedef struct {
    bool keeps_inputs; /* no task takes over the bytes of an input, so both can be read after it has run */
    struct StageObserver *observer; /* sees every graph that the program compiles */
    struct Watcher *watcher;        /* of every new request */
    struct WeftRecorder *recorder;
    ARRAY(StageSubscriber) subscribers;

    /* Set with the first subscriber: they give each program an `observer` of its own, and free it. */
    WeftStatus (*attach)(WeftProgram *program, WeftError *error);
    void (*detach)(WeftProgram *program);
} InspectOptions;
