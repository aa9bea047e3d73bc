#include "schedule/touches.h"

/* One end of an access. Space 0 is the arena, and space 1 + b is buffer b by itself. */
typedef struct {
    size_t byte;
    uint32_t space;
} Bound;

typedef struct {
    const WeftTaskGraph *graph;
    const size_t *offsets;
    bool *changes; /* by buffer: whether any task writes it */
    Access *accesses;
    Bound *bounds; /* two for each access */
    uint32_t count;
} Survey;

static void add_access(Survey *survey, WeftTouch touch, uint32_t band) {
    bool in_arena = survey->offsets && survey->graph->buffers.items[touch.buffer].bytes;
    if (touch.first == touch.end || (!in_arena && !survey->changes[touch.buffer]))
        return;
    size_t base = in_arena ? survey->offsets[touch.buffer] : 0, at = survey->count++;
    uint32_t space = in_arena ? 0 : 1 + touch.buffer;
    survey->bounds[2 * at] = (Bound){base + touch.first, space};
    survey->bounds[2 * at + 1] = (Bound){base + touch.end, space};
    survey->accesses[at] = (Access){.band = band, .writes = touch.writes};
}

static void add_whole_task(Survey *survey, const WeftTask *task) {
    for (size_t i = 0; i < task->n_reads + task->n_writes; i++) {
        WeftBufferId buffer = i < task->n_reads ? task->reads[i] : task->writes[i - task->n_reads];
        size_t bytes = survey->graph->buffers.items[buffer].bytes;
        add_access(survey, (WeftTouch){buffer, i >= task->n_reads, 0, bytes ? bytes : SIZE_MAX}, ALL_BANDS);
    }
}

static bool is_common(Bands bands, uint32_t i) {
    const WeftTouch *first = i < bands.items[0].n_touches ? &bands.items[0].touches[i] : NULL;
    EACH (band, bands) {
        const WeftTouch *touch = i < band->n_touches ? &band->touches[i] : NULL;
        if (!first || !touch || touch->buffer != first->buffer || touch->writes != first->writes ||
            touch->first != first->first || touch->end != first->end)
            return false;
    }
    return true;
}

/* Only the first 64 touches of a band are looked at for being common, which saves time and nothing else. */
static void add_bands(Survey *survey, Bands bands) {
    uint64_t common = 0;
    for (uint32_t i = 0; i < MIN(bands.items[0].n_touches, 64); i++)
        if (is_common(bands, i)) {
            common |= 1ull << i;
            add_access(survey, bands.items[0].touches[i], ALL_BANDS);
        }
    for (uint32_t b = 0; b < bands.count; b++)
        for (uint32_t i = 0; i < bands.items[b].n_touches; i++)
            if (i >= 64 || !(common >> i & 1))
                add_access(survey, bands.items[b].touches[i], b);
}

/* Fills `changes`, and returns the most accesses that there can be. */
static size_t find_changes(Survey *survey) {
    const WeftTaskGraph *graph = survey->graph;
    size_t most = 0;
    for (size_t b = 0; b < graph->buffers.count; b++)
        survey->changes[b] = graph->writers.items[b] != NO_ID;
    for (WeftTaskId t = 0; t < graph->tasks.count; t++) {
        Bands bands = bands_of_task(graph, t);
        most += bands.count ? 0 : graph->tasks.items[t].n_reads + graph->tasks.items[t].n_writes;
        EACH (band, bands) {
            most += band->n_touches;
            for (uint32_t i = 0; i < band->n_touches; i++)
                survey->changes[band->touches[i].buffer] |= band->touches[i].writes;
        }
    }
    return most;
}

/* Sorts the bounds by space and byte, and numbers the different ones. `sorted` has room for twice as many. */
static uint32_t number_cells(const Survey *survey, Keyed *sorted) {
    const Bound *bounds = survey->bounds;
    uint32_t n = 2 * survey->count, cell = 0;
    for (uint32_t i = 0; i < n; i++)
        sorted[i] = (Keyed){bounds[i].byte, i};
    keyed_sort(sorted, sorted + n, n);
    for (uint32_t i = 0; i < n; i++)
        sorted[i].key = bounds[sorted[i].id].space;
    keyed_sort(sorted, sorted + n, n);
    for (uint32_t i = 0; i < n; i++) {
        uint32_t id = sorted[i].id;
        cell +=
            i > 0 && (sorted[i].key != sorted[i - 1].key || bounds[id].byte != bounds[sorted[i - 1].id].byte);
        *(id % 2 ? &survey->accesses[id / 2].end : &survey->accesses[id / 2].first) = cell;
    }
    return cell;
}

Accesses *find_accesses(Arena *arena, const WeftTaskGraph *graph, const size_t *offsets,
                        uint32_t *last_cell) {
    SCOPED_ARENA(scratch);
    Survey survey = {graph, offsets, ARENA_NEW(&scratch, bool, graph->buffers.count)};
    size_t most = survey.changes ? find_changes(&survey) : SIZE_MAX;
    if (most > INT32_MAX)
        return NULL;
    Accesses *by_task = ARENA_NEW(arena, Accesses, graph->tasks.count);
    survey.accesses = ARENA_NEW(arena, Access, most);
    survey.bounds = ARENA_NEW(&scratch, Bound, 2 * most);
    if (!by_task || !survey.accesses || !survey.bounds)
        return NULL;
    for (WeftTaskId t = 0; t < graph->tasks.count; t++) {
        uint32_t first = survey.count;
        Bands bands = bands_of_task(graph, t);
        if (bands.count)
            add_bands(&survey, bands);
        else
            add_whole_task(&survey, &graph->tasks.items[t]);
        by_task[t] = (Accesses){survey.accesses + first, survey.count - first};
    }
    Keyed *sorted = ARENA_NEW(&scratch, Keyed, (size_t)4 * survey.count);
    if (!sorted)
        return NULL;
    *last_cell = number_cells(&survey, sorted);
    return by_task;
}
