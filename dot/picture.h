/* A picture's memory, and its passage to and from weft-graphviz. */
#pragma once

#include "base/arena.h"
#include <stdatomic.h>
#include <stdio.h>
#include <weft/dot.h>

/* Graphviz takes quadratic time, so a larger picture has no clusters, and is cut into columns that it lays
 * out one by one. */
enum { MOST_BOXES_IN_ONE_PIECE = 1500, BOXES_IN_A_COLUMN = 200 };

enum { PAGE_PADDING = 4 }; /* around a fitted picture */

typedef struct {
    WeftPicture shown;
    Arena arena;
    int *box_of_node;
    int n_nodes;
    atomic_bool is_cancelled;
} Picture;

/* Both ends are of one build, which is checked, so the structs travel as they are. False on failure. */
bool picture_write(const WeftPicture *picture, FILE *stream);
bool picture_read(WeftPicture *picture, Arena *arena, FILE *stream);
