/* A task graph as its author stated it. */
#pragma once

#include "tasks/ids.h"
#include <weft/scheduler.h>

typedef struct {
    WeftTaskId task, earlier;
} AfterEdge;

struct WeftTaskGraph {
    Arena arena;
    size_t alignment;
    ARRAY(WeftTask) tasks;
    ARRAY(WeftBuffer) buffers;
    ARRAY(WeftTaskId) writers; /* by buffer; NO_ID without one */
    ARRAY(AfterEdge) afters;
    uint64_t total_bytes, total_tiles, total_cost;
    WeftError failure; /* the first one */
};

/* For messages: 'name' in quotes, or #number without one. */
typedef struct {
    char text[128];
} TaskLabel;

TaskLabel label_of_task(const WeftTaskGraph *graph, WeftTaskId task);
TaskLabel label_of_buffer(const WeftTaskGraph *graph, WeftBufferId buffer);
