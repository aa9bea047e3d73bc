/* Numbers by which a checkpoint knows its model. They are stored, so how they are made must never change. */
#pragma once

#include "base/hash.h"
#include "ir/graph.h"

/* Every node, attribute and weight. */
WeftStatus fingerprint_graph(const Graph *graph, Hash *out, WeftError *error);

/* As checkpoints of format 1 have it: types and inputs of nodes, and the start of each weight. */
WeftStatus fingerprint_graph_1(const Graph *graph, Hash *out, WeftError *error);
