/* Binds one of a model's graphs to the shapes in a frame. Where a shape depends on a value that is still to
 * be computed, the graph is cut: what can be bound is one segment, and the rest is bound when
 * that has run. */
#pragma once

#include "compile/pipeline.h"
#include "compile/program.h"
#include "ir/lowering/frame.h"

/* What a segment assumes about one cell. */
typedef struct {
    int cell;
    const Stored *stored; /* that it is this weight; or else: */
    WeftType type;
    Shape shape;
    const void *contents; /* if a shape depends on them */
} Assumption;

typedef struct Segment {
    const Graph *source;
    ARRAY(Assumption) assumptions;
    ARRAY(int) input_cells;         /* beside the bound graph's inputs */
    ARRAY(const Node *) host_nodes; /* run after the tasks */
    bool is_last;

    /* If states grow in place (growth.h): the extents for which it holds, and what a run adds. */
    bool grows;
    int64_t least_extent, most_extent, growth;

    /* For binding the next segment. */
    const bool *is_done;          /* by the id of a model's node */
    const Value *const *literals; /* by the id of a model's value */
} Segment;

/* Fills the pipeline's graph, which is empty, with the segment that follows `previous` (NULL: the first). */
WeftStatus bind_segment(Pipeline *pipeline, const Frame *frame, const Segment *previous, Segment *segment,
                        WeftError *error);

/* Whether a segment was bound to what the frame holds now. */
bool segment_fits(const Segment *segment, const Frame *frame, int replicas);
