/* Runs one node at once, outside any plan. */
#pragma once

#include "ir/lowering/lower.h"

typedef struct {
    Isa isa;
    const struct WeftOptions *options;
    WeftPool *pool; /* NULL: the calling thread does it all */
} Evaluator;

/* `data` holds the addresses of the node's inputs, then those of its outputs. */
WeftStatus evaluate_node(Evaluator evaluator, const Node *node, void *const data[], WeftError *error);

/* Runs each tile of a task, with a copy of `like` that has its index, scratch and place for a failure. */
WeftStatus run_tiles(WeftPool *pool, const Task *task, Tile like, WeftError *error);
