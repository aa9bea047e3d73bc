/* A loaded model, as the rest of the engine sees it. */
#pragma once

#include "ir/graph.h"
#include <stdatomic.h>

typedef struct {
    const char *key, *value;
} Metadata;

struct WeftModel {
    Arena arena;
    atomic_int references;
    /* Sorted, with local functions inlined. Every value has its name, and `graph->names` has it. */
    Graph *graph;
    ARRAY(WeftPort) inputs, outputs; /* beside graph->inputs and graph->results */
    ARRAY(Metadata) metadata;
    Map metadata_by_key; /* for weft_model_metadata() */
    WeftModelSummary summary;
    WeftError obstacles;       /* every reason found on loading why it cannot run; WEFT_OK if there is none */
    struct Document *document; /* what saving needs, and the open files */
};

/* Balanced by weft_model_free(). */
static inline WeftModel *model_retain(const WeftModel *model) {
    WeftModel *shared = (WeftModel *)model;
    atomic_fetch_add(&shared->references, 1);
    return shared;
}
