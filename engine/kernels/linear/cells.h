/* One step of a recurrent cell with the usual activations, for some hidden units of one sequence. */
#pragma once

#include "ir/types.h"
#include "kernels/isa.h"

/* The GRU is the one that resets after its product (linear_before_reset). */
typedef enum { CELL_RNN, CELL_GRU, CELL_LSTM, CELL_KINDS } CellKind;

static inline int64_t cell_gates(CellKind kind) {
    return kind == CELL_LSTM ? 4 : kind == CELL_GRU ? 3 : 1;
}

/* How many numbers a step saves for each unit, for its gradient. The first is the state before it. */
static inline int64_t cell_saved(CellKind kind) {
    return kind == CELL_LSTM ? 7 : kind == CELL_GRU ? 5 : 2;
}

/* The gates of `input`, and the parts of `saved`, lie `hidden` apart; those of `recurrent`, `units` apart. */
typedef struct {
    size_t units, hidden;
    const void *input, *recurrent; /* x W plus biases, and h R */
    const void *h_before;
    const void *extra; /* the LSTM's c before the step; the GRU's bias of its third recurrent gate */
    void *h, *c;
    void *saved; /* may be NULL */
} CellStep;

/* For all `hidden` units. `dh` and `dc` are updated; to `dh` the caller then adds d_recurrent R. */
typedef struct {
    size_t hidden;
    const void *saved, *dy;
    void *dh, *dc;
    void *d_input, *d_recurrent; /* the second only for a GRU; otherwise they are equal */
} CellStepBackward;

typedef struct {
    void (*forward[CELL_KINDS])(const CellStep *step);
    void (*backward[CELL_KINDS])(const CellStepBackward *step);
} CellKernels;

DECLARE_KERNELS(CellKernels, cell_kernels);
extern const CellKernels cell_kernels_float64;
