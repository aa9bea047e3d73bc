/* Runs one node at once, on the calling thread. */
#pragma once

#include "lower/lower.h"

/* `data` holds the addresses of the node's inputs, then those of its outputs. */
WeftStatus evaluate_node(const Node *node, Isa isa, const struct WeftOptions *options, void *const data[],
                         WeftError *error);
