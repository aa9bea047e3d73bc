/* A picture with the view and the graphs that its indices refer to, and what lies where in it. */
#pragma once

#include <glib.h>
#include <weft/dot.h>

typedef struct {
    const WeftGraph *graph, *before;
    WeftView *view;
    WeftPicture *picture;
    const char *basis; /* of the numbers that colour it: "on made-up inputs"; else NULL */
} Sheet;

/* These take over `view` and `picture`. Threads may share a sheet. */
Sheet *sheet_new(const WeftGraph *graph, const WeftGraph *before, WeftView *view, WeftPicture *picture);
Sheet *sheet_ref(Sheet *sheet);
void sheet_unref(Sheet *sheet);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sheet, sheet_unref)

/* The innermost thing at a point: a box, perhaps with one of its lines; else an edge; else a cluster. */
typedef struct {
    int box, edge, cluster; /* -1 for those that it is not */
    const WeftLine *line;
} Hit;

Hit sheet_hit(const Sheet *sheet, WeftPoint at, float reach);

/* The group of the view that a hit folds or unfolds, or -1. */
int sheet_group_at(const Sheet *sheet, Hit hit);

/* The nodes of the graph that a box or a cluster stands for. */
GArray *sheet_nodes_at(const Sheet *sheet, Hit hit);

/* The value of an input's or an output's box, or -1. */
int sheet_value_of(const Sheet *sheet, int box);

/* The nearest box in a direction, one that an edge leads to if possible; or -1. */
int sheet_neighbour(const Sheet *sheet, int box, WeftPoint direction);

WeftPoint centre_of(WeftRect rect);
bool rect_contains(WeftRect rect, WeftPoint point);
bool rects_overlap(WeftRect a, WeftRect b);
