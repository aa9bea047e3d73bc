/* The options of looking inside a program. */
#pragma once

#include "base/array.h"
#include <weft/events.h>

typedef struct {
    WeftStageObserver *see;
    void *context;
} StageSubscriber;

typedef struct {
    bool keeps_inputs; /* no task takes over the bytes of an input, so both can be read after it has run */
    struct StageObserver *observer; /* sees every graph that the program compiles */
    struct Watcher *watcher;        /* of every new request */
    WeftRecorder *recorder;
    ARRAY(StageSubscriber) subscribers;

    /* Set with the first subscriber: they give each program an `observer` of its own, and free it. */
    WeftStatus (*attach)(WeftProgram *program, WeftError *error);
    void (*detach)(WeftProgram *program);
} InspectOptions;
