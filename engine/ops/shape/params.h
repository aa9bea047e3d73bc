/* What passes may know of the data-movement primitives, and how they build them anew.
 * Every list has one entry for each axis of the input, and axes count from the front. */
#pragma once

#include "ir/builder.h"

/* ---- Concat, Split, Gather and TopK. The sizes of the parts are those of the values. ---- */

static inline int axis_of(const Node *node) {
    return *(const int *)node->params;
}

/* Fills `parts` with one piece of `x` for each of `sizes`. */
void op_split(Builder *b, Value *x, int axis, Ints sizes, Value *parts[]);

/* ---- Transpose ---- */

/* Axis i of the output is axis items[i] of the input. */
static inline Ints permutation_of(const Node *transpose) {
    return (Ints){transpose->params, transpose->in[0]->shape.rank};
}

/* Whether only axes of size 1 change place, so that the bytes stay as they are. */
bool transpose_is_view(const Node *transpose);

/* ---- Slice. Output element i along an axis is input element start + i * step. ---- */

typedef struct {
    int64_t starts[MAX_RANK], steps[MAX_RANK];
} SliceParams;

static inline const SliceParams *slice_params(const Node *slice) {
    return slice->params;
}

/* `shape` is that of the result. */
Value *op_slice_with(Builder *b, Value *x, const SliceParams *params, Shape shape);

/* ---- Pad. A negative amount crops. ---- */

typedef enum { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP } PadMode;

typedef struct {
    PadMode mode;
    int64_t before[MAX_RANK], after[MAX_RANK];
} PadParams;

static inline const PadParams *pad_params(const Node *pad) {
    return pad->params;
}

/* The one element that PAD_CONSTANT fills with; NULL for zero. Every version of Pad is bound to this form. */
static inline Value *pad_filler(const Node *pad) {
    return node_input(pad, 2);
}

Value *op_pad_with(Builder *b, Value *x, const PadParams *params, Value *filler);

/* ---- Any node ---- */

/* Whether it only moves data, and its one output equals its first input. */
static inline bool moves_nothing(const Node *node) {
    const OpDef *op = node->op;
    return op->only_moves && node->n_out == 1 && node_input(node, 0) &&
           shape_equal(&node->in[0]->shape, &node->out[0]->shape) &&
           (!op->keeps_order || op->keeps_order(node));
}

static inline bool all_equal(const int64_t numbers[], int count, int64_t wanted) {
    for (int i = 0; i < count; i++)
        if (numbers[i] != wanted)
            return false;
    return true;
}
