/* One request's values for one of the model's graphs: what goes in, what comes out,
 * and what crosses a cut. */
#pragma once

#include "base/block.h"
#include "compile/program.h"

typedef struct {
    Tensor tensor;        /* of one replica; the others' data follow. WEFT_UNDEFINED while it has none */
    const Stored *stored; /* a weight, which plans take as a constant */
    Block own, spare;     /* the two take turns when a result is fed back as an input */
    void *external;       /* the caller's buffer, in place of `own` */
    size_t external_bytes;
} Cell;

typedef struct Frame {
    WeftRequest *request;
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

/* The request owns the frame, and frees its cells with frames_free(). */
WeftStatus frame_new(WeftRequest *request, const Graph *graph, Frame **out, WeftError *error);
void frames_free(Frame *newest);

/* Gives the cell a type, a shape, and room for `copies` of such a tensor. */
WeftStatus cell_prepare(Cell *cell, WeftType type, const Shape *shape, int copies, WeftError *error);

/* The frame of a body of a node that is running in `outer`, with its captured values set. */
WeftStatus frame_enter(Frame *outer, const Node *node, const Graph *body, Frame **out, WeftError *error);

/* Moves results that are now inputs out of harm's way. */
void frame_protect_inputs(Frame *frame, size_t n_inputs);

/* Computes the results from the inputs, plan by plan. */
WeftStatus frame_run(Frame *frame, WeftError *error);
