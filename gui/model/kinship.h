/* Which nodes of one stage stand for a node of another. It is what ties the views to one selection. */
#pragma once

#include <glib.h>
#include <weft/graph.h>

typedef struct Kinship Kinship;

/* Both are stages of one model, and are borrowed for this call only. */
Kinship *kinship_new(const WeftGraph *from, const WeftGraph *to);
void kinship_free(Kinship *kinship);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Kinship, kinship_free)

/* The nodes of `to`, the closest first, ended by -1. A `node` of -1 has none. */
const int *kinship_of(const Kinship *kinship, int node);

/* Makes `*slot` hold a reference to `graph`, which may be NULL. False if it already did. */
bool hold_graph(const WeftGraph **slot, const WeftGraph *graph);

/* An empty array that owns references to graphs. */
GPtrArray *graph_array_new(void);

/* Whether any node has it. `graph` may be NULL. */
int count_role(const WeftGraph *graph, WeftRole role);

/* Whether a scope is the one at `path`, or lies in it. */
bool is_within(const char *scope, const char *path);
