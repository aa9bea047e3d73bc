/* Steps for many workers: one for each band of tiles, waiting only for the bands that touch its bytes. */
#pragma once

#include "schedule/schedule.h"

/* A step waits for about this many at most, and else for a tree of joins, so few workers write its count. */
enum { MOST_JOINED = 8 };

/* `order` has the graph's own tasks. Without `offsets`, the steps have only the edges that every order and
 * every arena would have. False if memory ran out. */
bool link_bands(Arena *arena, const WeftTaskGraph *graph, const Problem *problem, const WeftTaskId *order,
                const size_t *offsets, Steps *steps);
