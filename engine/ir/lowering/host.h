/* What an operator's `host` function works with. */
#pragma once

#include "ir/lowering/frame.h"
#include "ir/op.h"

struct HostCall {
    const Tensor *const *in; /* node->n_in of them; NULL for one that is left out */
    WeftError *error;        /* the node's name is put in front afterwards */
    Arena *scratch;          /* released when the function returns */
    Arena *lasting; /* released when the next run starts: for strings and the elements of sequences */
    const Node *node;
    Frame *frame;

    /* For a node with bodies: the frame of one, with its captured values set, and a run from its inputs. */
    WeftStatus (*enter)(Frame *outer, const Node *node, const Graph *body, Frame **out, WeftError *error);
    WeftStatus (*run)(Frame *body, WeftError *error);
};

/* Makes room for an output; `*data` is undefined. An output that the node leaves out gets scratch memory. */
WeftStatus host_output(HostCall *call, int index, WeftType type, Shape shape, void **data);

/* The same, filled with a copy of `tensor`. */
WeftStatus host_output_copy(HostCall *call, int index, const Tensor *tensor);

/* Makes the first output `sequence` and one undefined element more. If `sequence` is what the node gave in a
 * loop's last trip, it mostly grows in place. */
WeftStatus host_output_appended(HostCall *call, const Tensor *sequence, Tensor **items);
