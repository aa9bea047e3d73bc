/* Turns an order and a placement into steps. Whoever overwrites bytes must wait for their last occupant's
 * users; that occupant waited for the one before, so a sweep through time need only remember one. */
#include "schedule/schedule.h"
#include "schedule/stretches.h"

/* Waking a worker and moving the data to its cache take about this long. */
enum { TINY_NS = 3000 };

/* A buffer with more users than this gets a joining step, or many readers and many heirs would multiply. */
enum { MOST_DIRECT_EDGES = 8 };

/* The arena is cut into cells at every buffer's ends. */
typedef struct {
    uint32_t *cells; /* buffer b covers cells [cells[2b], cells[2b + 1]) */
    Stretches stretches;
    uint32_t *occupants; /* by stretch; NO_ID for bytes not yet used */
} Occupancy;

typedef struct {
    Arena *arena;
    const Ordered *ordered;
    Occupancy occupancy;
    Steps *steps;
    Ids *preds;              /* by step */
    uint32_t *step_of;       /* by task */
    uint32_t *join_of;       /* by buffer: its joining step, or 0 */
    uint32_t *linked_to;     /* by step: 1 + the last task that was made to wait for it */
    ARRAY(uint32_t) awaited; /* by the task at hand */
} Linker;

Step step_of_task(const WeftTaskGraph *graph, WeftTaskId id) {
    const WeftTask *task = weft_task_graph_task(graph, id);
    if (!task)
        return (Step){.task = NO_ID};
    return (Step){id,
                  task->tiles,
                  .task_tiles = task->tiles,
                  .group = task->group,
                  .lane = task->lane,
                  .tiny = task->cost > 0 && task->cost < TINY_NS};
}

bool steps_finish(Arena *arena, Ids *preds, Steps *steps) {
    if (!(steps->succs = ids_transpose(arena, preds, steps->count, steps->count)))
        return false;
    for (uint32_t s = 0, n_tiles = 0; s < steps->count; n_tiles += steps->steps[s++].tiles) {
        Step *step = &steps->steps[s];
        step->first_tile = n_tiles;
        step->n_preds = preds[s].count;
        steps->n_groups = MAX(steps->n_groups, step->group);
        steps->lanes |= 1u << step->lane;
        steps->n_sinks += steps->succs[s].count == 0;
    }
    return true;
}

static bool start_occupancy(Arena *arena, const Ordered *ordered, const size_t *offsets, Occupancy *out) {
    uint32_t n_buffers = ordered->problem->n_buffers, n_bounds = 0, cell = 0;
    Keyed *bounds = ARENA_NEW(arena, Keyed, 4 * n_buffers);
    *out = (Occupancy){ARENA_NEW(arena, uint32_t, 2 * n_buffers), stretches_new(arena, 2 * n_buffers),
                       ARENA_NEW(arena, uint32_t, 2 * n_buffers + 1)};
    if (arena->refused)
        return false;
    for (uint32_t b = 0; b < n_buffers; b++)
        if (ordered->problem->users[b].count) {
            bounds[n_bounds++] = (Keyed){offsets[b], 2 * b};
            bounds[n_bounds++] = (Keyed){offsets[b] + ordered->lives[b].bytes, 2 * b + 1};
        }
    keyed_sort(bounds, bounds + n_bounds, n_bounds);
    for (uint32_t i = 0; i < n_bounds; i++) {
        cell += i > 0 && bounds[i].key != bounds[i - 1].key;
        out->cells[bounds[i].id] = cell;
    }
    out->occupants[0] = NO_ID;
    return true;
}

static void split_at(Occupancy *occupancy, uint32_t cell) {
    occupancy->occupants[cell] = occupancy->occupants[stretches_split(&occupancy->stretches, cell)];
}

static uint32_t add_step(Linker *linker, Step step, Ids preds) {
    Steps *steps = linker->steps;
    linker->preds[steps->count] = preds;
    steps->steps[steps->count] = step;
    return steps->count++;
}

static bool await_step(Linker *linker, uint32_t task, uint32_t step) {
    if (linker->linked_to[step] == task + 1)
        return true;
    linker->linked_to[step] = task + 1;
    return ARRAY_PUSH(linker->arena, &linker->awaited, step);
}

static bool await_join(Linker *linker, uint32_t task, uint32_t buffer) {
    if (!linker->join_of[buffer]) {
        Ids users = linker->ordered->problem->users[buffer];
        Ids preds = {ARENA_NEW(linker->arena, uint32_t, users.count), users.count};
        if (!preds.items)
            return false;
        for (uint32_t i = 0; i < users.count; i++)
            preds.items[i] = linker->step_of[users.items[i]];
        linker->join_of[buffer] = add_step(linker, (Step){.task = NO_ID}, preds);
    }
    return await_step(linker, task, linker->join_of[buffer]);
}

static bool await_users(Linker *linker, uint32_t task, uint32_t buffer) {
    const Ordered *ordered = linker->ordered;
    Ids users = ordered->problem->users[buffer];
    if (users.count > MOST_DIRECT_EDGES)
        return await_join(linker, task, buffer);
    EACH (user, users) {
        bool implied = spine_orders(ordered->spine, *user, task) ||
                       (users.count > 1 && *user == ordered->graph->writers.items[buffer]);
        if (!implied && !await_step(linker, task, linker->step_of[*user]))
            return false;
    }
    return true;
}

/* `task` writes the buffer; it is NO_ID at the very start, when no bytes are in use. */
static bool occupy(Linker *linker, uint32_t task, uint32_t buffer) {
    Occupancy *occupancy = &linker->occupancy;
    uint32_t first = occupancy->cells[2 * buffer], end = occupancy->cells[2 * buffer + 1];
    split_at(occupancy, first);
    split_at(occupancy, end);
    for (uint32_t cell = first; cell < end; cell = occupancy->stretches.ends[cell])
        if (occupancy->occupants[cell] != NO_ID && !await_users(linker, task, occupancy->occupants[cell]))
            return false;
    stretches_merge(&occupancy->stretches, first, end);
    occupancy->occupants[first] = buffer;
    return true;
}

static bool link_task(Linker *linker, uint32_t id, uint32_t *last_communication) {
    const Problem *problem = linker->ordered->problem;
    const WeftTask *task = weft_task_graph_task(linker->ordered->graph, id);
    bool communicates = task && task->lane == WEFT_LANE_COMMUNICATION;
    linker->awaited.count = 0;
    EACH (pred, problem->preds[id])
        if (!await_step(linker, id, linker->step_of[*pred]))
            return false;
    if (communicates && *last_communication != NO_ID && !await_step(linker, id, *last_communication))
        return false;
    size_t n_stated = linker->awaited.count;
    EACH (b, problem->uses[id])
        if (linker->ordered->graph->writers.items[*b] == id && !occupy(linker, id, *b))
            return false;
    linker->steps->n_reuse_edges += linker->awaited.count - n_stated;

    Ids preds = {arena_copy(linker->arena, linker->awaited.items, linker->awaited.count * sizeof(uint32_t)),
                 linker->awaited.count};
    linker->step_of[id] = add_step(linker, step_of_task(linker->ordered->graph, id), preds);
    if (communicates)
        *last_communication = linker->step_of[id];
    return preds.items;
}

bool steps_build(Arena *arena, const Ordered *ordered, const size_t *offsets, Steps *steps) {
    SCOPED_ARENA(scratch);
    const Problem *problem = ordered->problem;
    uint32_t most = problem->n_tasks, last_communication = NO_ID;
    for (uint32_t b = 0; b < problem->n_buffers; b++)
        most += problem->users[b].count > MOST_DIRECT_EDGES;
    *steps = (Steps){ARENA_NEW(arena, Step, most)};
    Linker linker = {&scratch,
                     ordered,
                     .steps = steps,
                     .preds = ARENA_NEW(&scratch, Ids, most),
                     .step_of = ARENA_NEW(&scratch, uint32_t, problem->n_tasks),
                     .join_of = ARENA_NEW(&scratch, uint32_t, problem->n_buffers),
                     .linked_to = ARENA_NEW(&scratch, uint32_t, most)};
    if (!steps->steps || !start_occupancy(&scratch, ordered, offsets, &linker.occupancy))
        return false;
    for (uint32_t b = 0; b < problem->n_buffers; b++)
        if (problem->demands[b].from_start && problem->users[b].count && !occupy(&linker, NO_ID, b))
            return false;
    for (uint32_t i = 0; i < problem->n_tasks; i++)
        if (!link_task(&linker, ordered->order[i], &last_communication))
            return false;
    return steps_finish(arena, linker.preds, steps);
}
