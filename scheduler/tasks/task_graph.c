#include "tasks/task_graph.h"

#include <stdio.h>
#include <stdlib.h>

/* Totals stay far enough below the width of their types that no later sum needs a check. */
static const uint64_t MOST_BYTES = 1ull << 56, MOST_COST = 1ull << 56, MOST_TILES = UINT32_MAX;
static const size_t MOST_ITEMS = 1 << 28;

static TaskLabel label_of(const char *name, size_t id) {
    TaskLabel label;
    if (name)
        snprintf(label.text, sizeof label.text, "'%.120s'", name);
    else
        snprintf(label.text, sizeof label.text, "#%zu", id);
    return label;
}

TaskLabel label_of_task(const WeftTaskGraph *graph, WeftTaskId task) {
    return label_of(graph->tasks.items[task].name, task);
}

TaskLabel label_of_buffer(const WeftTaskGraph *graph, WeftBufferId buffer) {
    return label_of(graph->buffers.items[buffer].name, buffer);
}

WeftStatus weft_task_graph_new(size_t alignment, WeftTaskGraph **out, WeftError *error) {
    *out = NULL;
    if (alignment == 0 || (alignment & (alignment - 1)) || alignment > MOST_BYTES)
        return error_set(error, WEFT_INVALID, "an alignment must be a power of two, not %zu", alignment);
    if (!(*out = calloc(1, sizeof **out)))
        return error_no_memory(error, sizeof **out);
    (*out)->alignment = alignment;
    return WEFT_OK;
}

void weft_task_graph_free(WeftTaskGraph *graph) {
    if (graph)
        arena_free(&graph->arena);
    free(graph);
}

static WeftStatus add_buffer(WeftTaskGraph *graph, WeftBuffer buffer, WeftError *error) {
    if (buffer.bytes > MOST_BYTES || graph->total_bytes + buffer.bytes > MOST_BYTES ||
        graph->buffers.count == MOST_ITEMS)
        return error_set(error, WEFT_UNSUPPORTED, "with buffer %s of %zu bytes, the graph is too large",
                         label_of(buffer.name, graph->buffers.count).text, buffer.bytes);
    buffer.bytes = (buffer.bytes + graph->alignment - 1) & -graph->alignment;
    graph->total_bytes += buffer.bytes;
    if (!ARRAY_PUSH(&graph->arena, &graph->writers, NO_ID) ||
        !ARRAY_PUSH(&graph->arena, &graph->buffers, buffer))
        return arena_error(&graph->arena, error);
    return WEFT_OK;
}

static WeftStatus check_buffers(const WeftTaskGraph *graph, WeftTaskId id, WeftError *error) {
    const WeftTask *task = &graph->tasks.items[id];
    for (size_t i = 0; i < task->n_reads + task->n_writes; i++) {
        WeftBufferId buffer = i < task->n_reads ? task->reads[i] : task->writes[i - task->n_reads];
        if (buffer >= graph->buffers.count)
            return error_set(error, WEFT_INVALID, "task %s uses buffer #%u, which does not exist",
                             label_of_task(graph, id).text, buffer);
    }
    return WEFT_OK;
}

static WeftStatus become_writer(WeftTaskGraph *graph, WeftTaskId id, WeftError *error) {
    const WeftTask *task = &graph->tasks.items[id];
    for (size_t i = 0; i < task->n_writes; i++) {
        WeftTaskId *writer = &graph->writers.items[task->writes[i]];
        if (*writer != NO_ID && *writer != id)
            return error_set(error, WEFT_INVALID, "buffer %s has two writers, %s and %s",
                             label_of_buffer(graph, task->writes[i]).text, label_of_task(graph, *writer).text,
                             label_of_task(graph, id).text);
        *writer = id;
    }
    return WEFT_OK;
}

static WeftStatus check_last_bands(const WeftTaskGraph *graph, WeftError *error) {
    WeftTaskId last = graph->bands.count - 1;
    if (!graph->bands.count || graph->banded_tiles == graph->tasks.items[last].tiles)
        return WEFT_OK;
    return error_set(error, WEFT_INVALID, "the bands of task %s hold %u of its %u tiles",
                     label_of_task(graph, last).text, graph->banded_tiles, graph->tasks.items[last].tiles);
}

WeftStatus task_graph_check(const WeftTaskGraph *graph, WeftError *error) {
    return graph->failure.status != WEFT_OK ? error_copy(error, &graph->failure)
                                            : check_last_bands(graph, error);
}

static WeftStatus add_task(WeftTaskGraph *graph, WeftTask task, WeftError *error) {
    TRY(check_last_bands(graph, error));
    WeftTaskId id = graph->tasks.count;
    task.reads = arena_copy(&graph->arena, task.reads, task.n_reads * sizeof *task.reads);
    task.writes = arena_copy(&graph->arena, task.writes, task.n_writes * sizeof *task.writes);
    if (!task.reads || !task.writes || !ARRAY_PUSH(&graph->arena, &graph->tasks, task))
        return arena_error(&graph->arena, error);
    graph->total_tiles += task.tiles;
    graph->total_cost += MIN(task.cost, MOST_COST);
    if (graph->total_tiles > MOST_TILES || graph->total_cost >= MOST_COST || id == MOST_ITEMS)
        return error_set(error, WEFT_UNSUPPORTED,
                         "with task %s, the graph has too many tiles or costs too much",
                         label_of_task(graph, id).text);
    if ((unsigned)task.lane > WEFT_LANE_IO)
        return error_set(error, WEFT_INVALID, "task %s has an unknown lane", label_of_task(graph, id).text);
    TRY(check_buffers(graph, id, error));
    return become_writer(graph, id, error);
}

WeftBufferId weft_task_graph_add_buffer(WeftTaskGraph *graph, const WeftBuffer *buffer) {
    WeftBufferId id = graph->buffers.count;
    if (graph->failure.status == WEFT_OK)
        add_buffer(graph, *buffer, &graph->failure);
    return id;
}

WeftTaskId weft_task_graph_add_task(WeftTaskGraph *graph, const WeftTask *task) {
    WeftTaskId id = graph->tasks.count;
    if (graph->failure.status == WEFT_OK)
        add_task(graph, *task, &graph->failure);
    return id;
}

static void add_edge(WeftTaskGraph *graph, AfterEdge edge) {
    if (graph->failure.status != WEFT_OK)
        return;
    if (MAX(edge.task, edge.earlier) >= graph->tasks.count)
        error_set(&graph->failure, WEFT_INVALID, "an ordering edge names task #%u, which does not exist",
                  MAX(edge.task, edge.earlier));
    else if (!ARRAY_PUSH(&graph->arena, &graph->afters, edge))
        arena_error(&graph->arena, &graph->failure);
}

void weft_task_graph_add_after(WeftTaskGraph *graph, WeftTaskId task, WeftTaskId earlier) {
    add_edge(graph, (AfterEdge){task, earlier});
}

void weft_task_graph_add_after_bytes(WeftTaskGraph *graph, WeftTaskId task, WeftTaskId earlier) {
    add_edge(graph, (AfterEdge){task, earlier, .by_bytes = true});
}

/* The search starts at the `hint`th buffer, since touches mostly come in the order of the task's lists. */
static bool task_uses(const WeftTaskGraph *graph, WeftTaskId id, WeftBufferId buffer, size_t hint) {
    const WeftTask *task = &graph->tasks.items[id];
    if (buffer < graph->buffers.count && graph->writers.items[buffer] == id)
        return true;
    for (size_t i = 0; i < task->n_reads; i++)
        if (task->reads[(hint + i) % task->n_reads] == buffer)
            return true;
    return false;
}

static WeftStatus check_touch(const WeftTaskGraph *graph, const WeftTouch *touch, size_t index,
                              WeftError *error) {
    WeftTaskId id = graph->tasks.count - 1;
    if (!task_uses(graph, id, touch->buffer, index))
        return error_set(error, WEFT_INVALID,
                         "a band of task %s touches buffer #%u, which the task does not list",
                         label_of_task(graph, id).text, touch->buffer);
    size_t bytes = graph->buffers.items[touch->buffer].bytes;
    if (touch->first > touch->end || (bytes && touch->end > bytes))
        return error_set(error, WEFT_INVALID,
                         "a band of task %s touches bytes %zu to %zu, not within buffer %s",
                         label_of_task(graph, id).text, touch->first, touch->end,
                         label_of_buffer(graph, touch->buffer).text);
    return WEFT_OK;
}

static WeftStatus add_band(WeftTaskGraph *graph, uint32_t tiles, const WeftTouch *touches, size_t n_touches,
                           WeftError *error) {
    if (!graph->tasks.count)
        return error_set(error, WEFT_INVALID, "a band comes before any task");
    WeftTaskId id = graph->tasks.count - 1;
    for (; graph->bands.count <= id; graph->banded_tiles = 0)
        if (!ARRAY_PUSH(&graph->arena, &graph->bands, (Bands){0}))
            return arena_error(&graph->arena, error);
    if (tiles > graph->tasks.items[id].tiles - graph->banded_tiles || n_touches > MOST_ITEMS)
        return error_set(error, WEFT_INVALID, "a band of task %s is larger than the task",
                         label_of_task(graph, id).text);
    for (size_t i = 0; i < n_touches; i++)
        TRY(check_touch(graph, &touches[i], i, error));
    graph->banded_tiles += tiles;
    Band band = {tiles, n_touches, arena_copy(&graph->arena, touches, n_touches * sizeof *touches)};
    if (!band.touches || !ARRAY_PUSH(&graph->arena, &graph->bands.items[id], band))
        return arena_error(&graph->arena, error);
    return WEFT_OK;
}

void weft_task_graph_add_band(WeftTaskGraph *graph, uint32_t tiles, const WeftTouch *touches,
                              size_t n_touches) {
    if (graph->failure.status == WEFT_OK)
        add_band(graph, tiles, touches, n_touches, &graph->failure);
}

const WeftTask *weft_task_graph_task(const WeftTaskGraph *graph, WeftTaskId task) {
    return task < graph->tasks.count ? &graph->tasks.items[task] : NULL;
}

const WeftBuffer *weft_task_graph_buffer(const WeftTaskGraph *graph, WeftBufferId buffer) {
    return buffer < graph->buffers.count ? &graph->buffers.items[buffer] : NULL;
}
