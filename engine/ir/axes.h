/* The trait `carry_axis`: what becomes of one axis of one input. The answer is the axis of the output along
 * which each slice comes from the same slice of the input alone, and all in the same way; or else a fate. */
#pragma once

#include "ir/op.h"

typedef struct AxisQuestion {
    int input, axis, output;
    int64_t period; /* slices this far apart belong together, so whole periods may be added or dropped */
} AxisQuestion;

enum {
    AXIS_MIXED = -1,
    AXIS_SUMMED = -2,
    AXIS_AVERAGED = -3,
    AXIS_NORMALIZED = -4, /* statistics are taken along it, for batch normalisation */
    AXIS_RANGED = -5,     /* its range is taken, which sets only how numbers are rounded */
    AXIS_INDEXED = -6,    /* the values of input 1 say which slices are read or written */
    AXIS_INDEXING = -7,   /* they say where these slices go */
};

/* For an operand that lines up with the output at the last axis. */
static inline int carry_broadcast(const Node *node, const AxisQuestion *q) {
    return q->axis + node->out[q->output]->shape.rank - node->in[q->input]->shape.rank;
}

/* For an operator that works on each element of its first input alone, with the others as tables. */
static inline int carry_any_axis(const Node *node, const AxisQuestion *q) {
    return q->input == 0 ? q->axis : AXIS_MIXED;
}

/* The same for each row, which is all but the last axis; and for each index of the first axis. */
static inline int carry_leading_axes(const Node *node, const AxisQuestion *q) {
    return q->input == 0 && q->axis + 1 < node->in[0]->shape.rank ? q->axis : AXIS_MIXED;
}

static inline int carry_first_axis(const Node *node, const AxisQuestion *q) {
    return q->input == 0 && q->axis == 0 && q->output == 0 && node->in[0]->shape.rank > 1 ? 0 : AXIS_MIXED;
}

/* The same for each line along `mixed`. */
static inline int carry_all_but(const AxisQuestion *q, int mixed) {
    return q->input == 0 && q->axis != mixed ? q->axis : AXIS_MIXED;
}

/* On a reduction whose fate is AXIS_RANGED. */
#define SETS_ROUNDING "__sets_rounding"
