#include "order/problem.h"

#include <limits.h>

/* Lists that are filled one after another, each without repeats. */
typedef struct {
    Ids *lists;
    uint32_t *room;
    uint32_t *listed_in; /* by item: 1 + the last list that took it */
} ListWriter;

static ListWriter list_writer(Arena *arena, uint32_t n_lists, size_t most_entries, uint32_t n_items) {
    return (ListWriter){ARENA_NEW(arena, Ids, n_lists), ARENA_NEW(arena, uint32_t, most_entries),
                        ARENA_NEW(arena, uint32_t, n_items)};
}

static void list_add(ListWriter *writer, uint32_t list, uint32_t item) {
    if (writer->listed_in[item] == list + 1)
        return;
    writer->listed_in[item] = list + 1;
    if (writer->lists[list].count++ == 0)
        writer->lists[list].items = writer->room;
    *writer->room++ = item;
}

typedef ARRAY(AfterEdge) AfterEdges;

/* One joining task between neighbouring phases takes the place of an edge for each pair of their tasks. */
static bool join_phases(Arena *arena, const WeftTaskGraph *graph, AfterEdges *edges, uint32_t *n_tasks) {
    size_t count = 0;
    for (size_t t = 0; t < graph->tasks.count; t++)
        count += graph->tasks.items[t].phase > 0;
    Keyed *phased = ARENA_NEW(arena, Keyed, 2 * count);
    if (!phased)
        return false;
    for (uint32_t t = 0, i = 0; i < count; t++)
        if (graph->tasks.items[t].phase)
            phased[i++] = (Keyed){graph->tasks.items[t].phase, t};
    keyed_sort(phased, phased + count, count);
    for (size_t i = 0; i < count; i++) {
        *n_tasks += i > 0 && phased[i].key != phased[i - 1].key;
        if (phased[i].key != phased[0].key &&
            !ARRAY_PUSH(arena, edges, (AfterEdge){phased[i].id, *n_tasks - 1}))
            return false;
        if (phased[i].key != phased[count - 1].key &&
            !ARRAY_PUSH(arena, edges, (AfterEdge){*n_tasks, phased[i].id}))
            return false;
    }
    return true;
}

static bool find_edges(Arena *arena, const WeftTaskGraph *graph, size_t n_uses, Problem *problem) {
    AfterEdges edges = {graph->afters.items, graph->afters.count, graph->afters.count};
    if (!join_phases(arena, graph, &edges, &problem->n_tasks))
        return false;
    Keyed *afters = ARENA_NEW(arena, Keyed, 2 * edges.count);
    ListWriter preds = list_writer(arena, problem->n_tasks, n_uses + edges.count, problem->n_tasks);
    if (arena->refused)
        return false;
    for (size_t i = 0; i < edges.count; i++)
        afters[i] = (Keyed){edges.items[i].task, edges.items[i].earlier};
    keyed_sort(afters, afters + edges.count, edges.count);
    for (size_t t = 0, next = 0; t < problem->n_tasks; t++) {
        const WeftTask *task = weft_task_graph_task(graph, t);
        for (size_t i = 0; task && i < task->n_reads; i++)
            if (graph->writers.items[task->reads[i]] != NO_ID)
                list_add(&preds, t, graph->writers.items[task->reads[i]]);
        for (; next < edges.count && afters[next].key == t; next++)
            list_add(&preds, t, afters[next].id);
    }
    problem->preds = preds.lists;
    problem->succs = ids_transpose(arena, preds.lists, problem->n_tasks, problem->n_tasks);
    return problem->succs;
}

static bool find_uses(Arena *arena, const WeftTaskGraph *graph, size_t n_uses, Problem *problem) {
    Demand *demands = ARENA_NEW(arena, Demand, problem->n_buffers);
    ListWriter uses = list_writer(arena, problem->n_tasks, n_uses, problem->n_buffers);
    if (arena->refused)
        return false;
    for (uint32_t b = 0; b < problem->n_buffers; b++) {
        const WeftBuffer *buffer = &graph->buffers.items[b];
        demands[b] = (Demand){buffer->bytes, graph->writers.items[b] == NO_ID, buffer->keep};
    }
    for (uint32_t t = 0; t < graph->tasks.count; t++) {
        const WeftTask *task = &graph->tasks.items[t];
        for (size_t i = 0; i < task->n_reads + task->n_writes; i++) {
            uint32_t b = i < task->n_reads ? task->reads[i] : task->writes[i - task->n_reads];
            if (demands[b].bytes && !(demands[b].from_start && demands[b].to_end))
                list_add(&uses, t, b);
        }
    }
    for (uint32_t b = 0; b < problem->n_buffers; b++)
        if (!uses.listed_in[b]) {
            demands[b].from_start = demands[b].to_end = true;
            problem->resident += demands[b].bytes;
        }
    problem->demands = demands;
    problem->uses = uses.lists;
    problem->users = ids_transpose(arena, uses.lists, problem->n_tasks, problem->n_buffers);
    return problem->users;
}

static bool find_priorities(Arena *arena, const WeftTaskGraph *graph, Problem *problem) {
    bool differ = false;
    for (size_t t = 1; t < graph->tasks.count; t++)
        differ |= graph->tasks.items[t].priority != graph->tasks.items[0].priority;
    if (!differ)
        return true;
    int *priorities = ARENA_NEW(arena, int, problem->n_tasks);
    for (uint32_t t = 0; priorities && t < problem->n_tasks; t++)
        priorities[t] = t < graph->tasks.count ? graph->tasks.items[t].priority : INT_MAX;
    problem->priorities = priorities;
    return priorities;
}

bool problem_from_graph(Arena *arena, const WeftTaskGraph *graph, Problem *problem) {
    *problem = (Problem){.n_tasks = graph->tasks.count, .n_buffers = graph->buffers.count};
    size_t n_uses = 0;
    for (size_t t = 0; t < graph->tasks.count; t++)
        n_uses += graph->tasks.items[t].n_reads + graph->tasks.items[t].n_writes;
    return find_edges(arena, graph, n_uses, problem) && find_uses(arena, graph, n_uses, problem) &&
           find_priorities(arena, graph, problem);
}

bool problem_reversed(Arena *arena, const Problem *problem, Problem *reversed) {
    Demand *demands = arena_copy(arena, problem->demands, problem->n_buffers * sizeof *demands);
    for (uint32_t b = 0; demands && b < problem->n_buffers; b++)
        SWAP(demands[b].from_start, demands[b].to_end);
    *reversed = *problem;
    reversed->demands = demands;
    SWAP(reversed->preds, reversed->succs);
    return demands;
}

bool problem_window(Arena *arena, const Problem *problem, const uint32_t *order, const Life *lives,
                    uint32_t first, uint32_t end, Problem *window) {
    uint32_t n = end - first, n_preds = 0, n_uses = 0;
    for (uint32_t step = first; step < end; step++) {
        n_preds += problem->preds[order[step]].count;
        n_uses += problem->uses[order[step]].count;
    }
    /* 1 + the new number, or 0 for what lies outside. */
    uint32_t *new_task = ARENA_NEW(arena, uint32_t, problem->n_tasks);
    uint32_t *new_buffer = ARENA_NEW(arena, uint32_t, problem->n_buffers);
    Demand *demands = ARENA_NEW(arena, Demand, n_uses + 1);
    int *priorities = problem->priorities ? ARENA_NEW(arena, int, n) : NULL;
    ListWriter preds = list_writer(arena, n, n_preds, n), uses = list_writer(arena, n, n_uses, n_uses);
    if (arena->refused)
        return false;
    *window =
        (Problem){n, .preds = preds.lists, .uses = uses.lists, .demands = demands, .priorities = priorities};
    for (uint32_t t = 0; t < n; t++) {
        uint32_t old = order[first + t];
        new_task[old] = t + 1;
        if (priorities)
            priorities[t] = problem->priorities[old];
        EACH (pred, problem->preds[old])
            if (new_task[*pred])
                list_add(&preds, t, new_task[*pred] - 1);
        EACH (b, problem->uses[old]) {
            Demand demand = problem->demands[*b];
            demand.from_start |= lives[*b].first < first;
            demand.to_end |= lives[*b].last >= end;
            if (demand.from_start && demand.to_end)
                continue;
            if (!new_buffer[*b]) {
                demands[window->n_buffers] = demand;
                new_buffer[*b] = ++window->n_buffers;
            }
            list_add(&uses, t, new_buffer[*b] - 1);
        }
    }
    for (uint32_t b = 0; b < problem->n_buffers; b++)
        if (!new_buffer[b] && lives[b].first < end && lives[b].last >= first)
            window->resident += lives[b].bytes;
    demands[window->n_buffers++] = (Demand){window->resident, true, true};
    window->succs = ids_transpose(arena, preds.lists, n, n);
    window->users = ids_transpose(arena, uses.lists, n, window->n_buffers);
    return !arena->refused;
}

void problem_lives(const Problem *problem, const uint32_t *order, Life *lives) {
    for (uint32_t b = 0; b < problem->n_buffers; b++) {
        Demand demand = problem->demands[b];
        lives[b] = (Life){demand.from_start ? 0 : NO_ID, demand.to_end ? MAX(problem->n_tasks, 1) - 1 : 0,
                          demand.bytes};
    }
    for (uint32_t step = 0; step < problem->n_tasks; step++)
        EACH (b, problem->uses[order[step]]) {
            lives[*b].first = MIN(lives[*b].first, step);
            lives[*b].last = MAX(lives[*b].last, step);
        }
}

size_t lives_profile(const Life *lives, uint32_t n_lives, uint32_t n_steps, size_t *profile) {
    memset(profile, 0, (n_steps + 1) * sizeof *profile);
    for (uint32_t b = 0; b < n_lives; b++) {
        profile[lives[b].first] += lives[b].bytes;
        profile[lives[b].last + 1] -= lives[b].bytes;
    }
    size_t peak = profile[0];
    for (uint32_t step = 1; step < n_steps; step++) {
        profile[step] += profile[step - 1];
        peak = MAX(peak, profile[step]);
    }
    return peak;
}

size_t problem_initial_bytes(const Problem *problem) {
    size_t bytes = problem->resident;
    for (uint32_t b = 0; b < problem->n_buffers; b++)
        if (problem->demands[b].from_start && !problem->demands[b].to_end)
            bytes += problem->demands[b].bytes;
    return bytes;
}
