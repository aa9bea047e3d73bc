/* What the operators with bodies share. */
#pragma once

#include "ir/binding.h"
#include "ir/lowering/host.h"

/* NULL if the node has no such attribute. */
static inline const Graph *body_of(const Node *node, const char *name) {
    const Attr *attr = attrs_find(node->attrs, name, ATTR_GRAPH);
    return attr ? attr->graph : NULL;
}

/* The frame of a body, once it is known to have that many inputs and at least that many outputs. */
WeftStatus enter_body(HostCall *call, const char *name, size_t n_inputs, size_t n_outputs, Frame **frame);

static inline Tensor *body_input(Frame *frame, size_t index) {
    Cell *cell = &frame->cells[input_cell(frame, index)];
    cell->stored = NULL;
    return &cell->tensor;
}

static inline const Tensor *body_output(const Frame *frame, size_t index) {
    return &frame->cells[result_cell(frame, index)].tensor;
}

/* The one element of a condition or a count. */
WeftStatus read_single(const Tensor *tensor, const char *what, int64_t *number, WeftError *error);

/* An entry of a list of axes or directions, which are 0 by default. */
static inline int64_t listed(Ints list, size_t index) {
    return index < (size_t)list.count ? list.items[index] : 0;
}

/* `expand` for Loop and Scan. They leave the node to the host unless the graph may not be cut. */
void unroll_loop(Builder *b, const Node *node, Value *out[]);
void unroll_scan(Builder *b, const Node *node, Value *out[]);
