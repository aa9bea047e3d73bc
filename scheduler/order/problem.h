/* A task graph reduced to what decides its peak memory. A buffer is live from its first user to its last,
 * whoever writes it, so the problem reads the same backwards in time. */
#pragma once

#include "tasks/task_graph.h"

typedef struct {
    size_t bytes;
    bool from_start, to_end; /* live before its first user; after its last */
} Demand;

typedef struct {
    uint32_t n_tasks; /* the graph's own, then one empty task between each phase and the next */
    uint32_t n_buffers;
    Ids *preds, *succs;    /* by task, without repeats */
    Ids *uses, *users;     /* by task and by buffer; they leave out empty and resident buffers */
    const Demand *demands; /* by buffer */
    size_t resident;       /* the bytes of the buffers that are live throughout */
    const int *priorities; /* by task; NULL if all are equal */
} Problem;

/* The steps of an order during which a buffer is live, both included. */
typedef struct {
    uint32_t first, last;
    size_t bytes;
} Life;

/* Each returns false if memory ran out. The result lives in `arena`, and may share the source's lists. */
bool problem_from_graph(Arena *arena, const WeftTaskGraph *graph, Problem *problem);
bool problem_reversed(Arena *arena, const Problem *problem, Problem *reversed);

/* Tasks order[first..end), renumbered from 0, when all before them have run and none after. */
bool problem_window(Arena *arena, const Problem *problem, const uint32_t *order, const Life *lives,
                    uint32_t first, uint32_t end, Problem *window);

/* Fills `lives`, by buffer. */
void problem_lives(const Problem *problem, const uint32_t *order, Life *lives);

/* Fills `profile`, which has a spare last item, with each step's live bytes. Returns the largest. */
size_t lives_profile(const Life *lives, uint32_t n_lives, uint32_t n_steps, size_t *profile);

/* Bytes that are live before the first task. */
size_t problem_initial_bytes(const Problem *problem);

/* Names a cycle among the tasks that are missing from `order`, which stopped short after `n_ordered`. */
WeftStatus report_task_cycle(const WeftTaskGraph *graph, const Problem *problem, const uint32_t *order,
                             uint32_t n_ordered, WeftError *error);
