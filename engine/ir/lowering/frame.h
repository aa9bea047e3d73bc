/* One request's values for one of the model's graphs: what goes in, what comes out,
 * and what crosses a cut. */
#pragma once

#include "base/block.h"
#include "ir/graph.h"

typedef struct {
    Tensor tensor;        /* of one replica; the others' data follow. WEFT_UNDEFINED while it has none */
    const Stored *stored; /* a weight, which plans take as a constant */
    Block own, spare;     /* the two take turns when a result is fed back as an input */
    void *external;       /* the caller's buffer, in place of `own` */
    size_t external_bytes;
    bool outlasts_a_run; /* it is a sequence whose elements stay as they are during the next run of the frame
                          */
} Cell;

typedef struct Frame {
    struct WeftRequest *request;
    const Graph *graph;
    bool is_body;
    Cell *cells; /* one for each value of the graph, by id; then for each result; then for each added input */
    size_t n_results, n_cells;
    Map bodies;          /* their frames, by graph */
    struct Frame *older; /* in the request's list */
} Frame;

static inline int result_cell(const Frame *frame, size_t index) {
    return frame->graph->n_values + (int)index;
}

/* For an index into program->inputs, or into a body's inputs. */
static inline int input_cell(const Frame *frame, size_t index) {
    size_t own = frame->graph->inputs.count;
    return index < own ? frame->graph->inputs.items[index]->id
                       : result_cell(frame, frame->n_results + index - own);
}

/* Gives the cell a type, a shape, and room for `copies` of such a tensor. */
WeftStatus cell_prepare(Cell *cell, WeftType type, const Shape *shape, int copies, WeftError *error);

/* Moves results that are now inputs out of harm's way. */
void frame_protect_inputs(Frame *frame, size_t n_inputs);
