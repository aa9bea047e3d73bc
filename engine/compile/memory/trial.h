/* Changes to a graph that can be taken back, so that ways to fit it can be compared by really lowering them.
 * It covers what the memory passes do: nodes, links, results and where variables live, but not graph_name().
 */
#pragma once

#include "compile/pass.h"

typedef struct {
    void *place;
    const void *contents;
    size_t bytes;
} Remembered;

typedef struct {
    Compilation *c;
    Arena memory, made; /* what there was, and what the graph has allocated since */
    ARRAY(Remembered) remembered;
    size_t spill_bytes;
} Trial;

/* From here on, the graph's changes are only tried. */
WeftStatus trial_begin(Trial *trial, Compilation *c, WeftError *error);

/* Takes them back, but not a failure of the builder. It may be called on a zeroed trial. */
void trial_end(Trial *trial);
