/* What every band touches, with the arena and all memory outside it cut into one row of cells. */
#pragma once

#include "tasks/task_graph.h"

typedef struct {
    uint32_t first, end; /* cells */
    uint32_t band;       /* within its task; ALL_BANDS if each of them has this very touch */
    bool writes;
} Access;

#define ALL_BANDS NO_ID

typedef struct {
    Access *items; /* task by task; within a task, those of all bands first, and then band by band */
    size_t count;
} Accesses;

/* By task. One without bands touches all that it lists. Without `offsets`, no two buffers share bytes.
 * NULL if memory ran out. */
Accesses *find_accesses(Arena *arena, const WeftTaskGraph *graph, const size_t *offsets, uint32_t *last_cell);
