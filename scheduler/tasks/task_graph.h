/* A task graph as its author stated it. */
#pragma once

#include "tasks/ids.h"
#include <weft/scheduler.h>

typedef struct {
    WeftTaskId task, earlier;
    bool by_bytes; /* between tasks with bands, it orders only those that touch the same bytes */
} AfterEdge;

typedef struct {
    uint32_t tiles, n_touches;
    const WeftTouch *touches;
} Band;

typedef ARRAY(Band) Bands;

struct WeftTaskGraph {
    Arena arena;
    size_t alignment;
    ARRAY(WeftTask) tasks;
    ARRAY(WeftBuffer) buffers;
    ARRAY(WeftTaskId) writers; /* by buffer; NO_ID without one */
    ARRAY(AfterEdge) afters;
    ARRAY(Bands) bands;    /* by task, up to the last that has any */
    uint32_t banded_tiles; /* of that task */
    uint64_t total_bytes, total_tiles, total_cost;
    WeftError failure; /* the first one */
};

/* None for a task that has not said what its tiles touch. */
static inline Bands bands_of_task(const WeftTaskGraph *graph, WeftTaskId task) {
    return task < graph->bands.count ? graph->bands.items[task] : (Bands){0};
}

/* The graph's first failure, or else that of a last task whose bands leave tiles out. */
WeftStatus task_graph_check(const WeftTaskGraph *graph, WeftError *error);

/* For messages: 'name' in quotes, or #number without one. */
typedef struct {
    char text[128];
} TaskLabel;

TaskLabel label_of_task(const WeftTaskGraph *graph, WeftTaskId task);
TaskLabel label_of_buffer(const WeftTaskGraph *graph, WeftBufferId buffer);
