/* A picture as a Graphviz graph, and Graphviz's layout as the picture's geometry. */
#pragma once

#include "picture.h"
#include <gvc.h>

enum { BOX_PADDING_X = 10, BOX_PADDING_Y = 3, CLUSTER_MARGIN = 10 };

typedef struct {
    Agraph_t *graph;
    Agraph_t **clusters;
    Agnode_t **nodes;
    Agedge_t **edges; /* NULL for a stub */
} Built;

static inline float row_height(const WeftLine *line) {
    return line->size + 3;
}

/* These return false if memory ran out. */
bool build_graph(const WeftPicture *picture, bool has_heading, Arena *arena, Built *out);
bool read_geometry(const Built *built, Arena *arena, WeftPicture *picture);

/* Fixes a laid-out graph in place, and lays the clusters' labels over the edges that cross them. */
bool raise_labels(GVC_t *context, const WeftPicture *picture, const Built *built);

/* Gives a graph that has just been built the geometry of its fitted picture, and that page's size. */
bool place_graph(const WeftPicture *picture, const Built *built);

bool add_tooltips(const WeftPicture *picture, const Built *built);

/* A cluster's label as a node, which is drawn over the edges. It has no place yet. NULL if memory ran out. */
Agnode_t *raise_label(const WeftPicture *picture, const Built *built, int cluster);

void set_attribute(void *object, const char *name, const char *format, ...) PRINTF_LIKE(3, 4);
