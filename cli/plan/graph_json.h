/* Reads a bare task graph from JSON, in the format that docs/scheduling.md describes. */
#pragma once

#include <jansson.h>
#include <weft/scheduler.h>

typedef struct {
    WeftTaskGraph *graph;
    json_t *document; /* the graph borrows its names */
} JsonGraph;

/* On success the caller releases `*out` with json_graph_free(). Cycles are left for the scheduler to find. */
WeftStatus json_graph_read(const void *text, size_t size, JsonGraph *out, WeftError *error);
void json_graph_free(JsonGraph *graph);
