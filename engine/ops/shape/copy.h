/* The strided copy that serves Transpose, Slice, Split, Concat, Expand and Tile, for any element type. */
#pragma once

#include "ir/lowering/lower.h"

/* One dimension of a copy. Strides count elements; `from` may be zero or negative. */
typedef struct {
    int64_t size, from, to;
} CopyAxis;

/* A box of elements that goes from one input of a node to one of its outputs. */
typedef struct {
    int input, output;
    int64_t from, to; /* where its first element lies */
    int rank;
    CopyAxis axes[2 * MAX_RANK]; /* outermost first, in the order of the output */
} Copy;

/* Fills the first output, densely, from a box of the first input. It is a view if the box is contiguous. */
WeftStatus emit_strided(Lowering *l, const Node *node, int64_t first, Ints sizes, const int64_t strides[]);

/* Emits one task, for copies that together fill the node's outputs. `describe` is asked for each of them in
 * turn, and finds `copy` as it left it, or zeroed at first. */
WeftStatus emit_copies(Lowering *l, const Node *node, int count,
                       void (*describe)(const Node *node, int index, Copy *copy));

/* Copies `count` elements of `size` bytes. Strides count elements. */
void copy_elements(void *to, int64_t to_stride, const void *from, int64_t from_stride, int64_t count,
                   size_t size);
