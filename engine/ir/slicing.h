/* The trait `slicing`: how an operator works on its operands a slice at a time.
 *
 * A tensor that is *cut* counts as so many equal rows, and a slice of it is the bytes of some neighbouring
 * rows, whatever its shape. So the same cut passes through every view. */
#pragma once

#include "ir/builder.h"

typedef struct {
    int64_t first, count, rows;
    int64_t most; /* the count of every slice but the last */
} Slice;

enum { FIRST_OUTPUT = -1 };

typedef struct {
    uint32_t inputs;   /* INPUT_BIT of each that is cut, which includes all that are overwritten */
    bool cuts_outputs; /* all of them; or else each slice contributes to the whole */
    int way;           /* the operator's own */
} Cutting;

/* The node for one slice. */
typedef struct {
    const Node *node;
    Cutting cutting;
    Slice slice;
    Values in;       /* those that are cut have only the slice's rows */
    Value *previous; /* the first output for the slice before; NULL for the first */
} SliceCall;

typedef struct Slicing {
    /* How it works if that input, or FIRST_OUTPUT, is cut into `rows`, which are at least 2; false if it
     * cannot. The caller checks that the operand is among those cut. */
    bool (*plan)(const Node *node, int input, int64_t rows, Cutting *cutting);

    void (*build)(Builder *b, const SliceCall *call, Value *out[]);

    /* Unless the outputs are cut: makes them of the slices' first outputs. Without it, those are a running
     * sum, and the last is the node's. */
    void (*join)(Builder *b, const Node *node, Cutting cutting, Values parts, Value *out[]);
} Slicing;

/* For an operator that builds alike on smaller operands, and whose `carry_axis` holds for every axis of
 * every input. Element-wise ones have it without saying so. */
extern const Slicing slicing_along_axes;

/* The same for one that keeps the last axis to itself, where each input has the same other axes. */
extern const Slicing slicing_by_lines;

const Slicing *slicing_of(const Node *node);

/* A `plan` for operands that broadcast. */
bool plan_broadcast_slices(const Node *node, int input, int64_t rows, Cutting *cutting);

/* The first axis up to which the shape has a multiple of `rows` indices; -1 if there is none. */
int axis_of_rows(const Shape *shape, int64_t rows);

/* It keeps the rank: the axes before axis_of_rows() become 1. */
Shape shape_of_slice(Shape shape, Slice slice);

static inline bool is_last_slice(Slice slice) {
    return slice.first + slice.count == slice.rows;
}

/* The same slice, of a multiple of its rows. */
static inline Slice slice_among(Slice slice, int64_t rows) {
    int64_t each = rows / slice.rows;
    return (Slice){each * slice.first, each * slice.count, rows, each * slice.most};
}

/* The bit of each input that the node has. */
uint32_t present_inputs(const Node *node);
