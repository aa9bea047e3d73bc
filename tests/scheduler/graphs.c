#include "graphs.h"

#include "base/hash.h"
#include <stdio.h>
#include <stdlib.h>

static int draw(Hash *seed, int limit) {
    *seed = hash_word(*seed, 1);
    return (int)(seed->high % (uint64_t)limit);
}

WeftTaskGraph *graph_empty(size_t alignment) {
    WeftTaskGraph *graph;
    if (weft_task_graph_new(alignment, &graph, NULL) != WEFT_OK)
        abort();
    return graph;
}

WeftBufferId graph_buffer(WeftTaskGraph *graph, const char *name, size_t bytes) {
    return weft_task_graph_add_buffer(graph, &(WeftBuffer){name, bytes});
}

WeftTaskGraph *graph_of(const WeftTask *tasks, size_t count) {
    WeftTaskGraph *graph = graph_empty(1);
    for (size_t i = 0; i < count; i++)
        weft_task_graph_add_task(graph, &tasks[i]);
    return graph;
}

WeftTaskGraph *graph_chain(int count, WeftTask task) {
    WeftTaskGraph *graph = graph_of(&task, 1);
    for (int t = 1; t < count; t++)
        weft_task_graph_add_after(graph, weft_task_graph_add_task(graph, &task), t - 1);
    return graph;
}

static WeftBufferId random_buffer(WeftTaskGraph *graph, Hash *seed) {
    size_t bytes = draw(seed, 8) == 0 ? 0 : 1 + draw(seed, draw(seed, 2) ? 20 : 200);
    return weft_task_graph_add_buffer(graph, &(WeftBuffer){.bytes = bytes, .keep = draw(seed, 12) == 0});
}

WeftTaskGraph *graph_random(uint64_t seed, RandomShape shape) {
    WeftTaskGraph *graph = graph_empty(1);
    Hash state = {seed};
    WeftBufferId latest = random_buffer(graph, &state), reads[3], writes[2];
    for (int t = 0; t < shape.n_tasks; t++) {
        if (draw(&state, 6) == 0)
            latest = random_buffer(graph, &state);
        WeftTask task = {.reads = reads, .writes = writes, .n_reads = draw(&state, 4), .tiles = 1};
        for (size_t i = 0; i < task.n_reads; i++)
            reads[i] = latest - draw(&state, MIN(shape.reach, (int)latest + 1));
        task.n_writes = 1 + (draw(&state, 4) == 0);
        for (size_t i = 0; i < task.n_writes; i++)
            latest = writes[i] = random_buffer(graph, &state);
        if (shape.most_tiles) {
            task.tiles = draw(&state, 2) ? 1 : draw(&state, shape.most_tiles + 1);
            task.cost = draw(&state, 3) * 2000;
        }
        if (shape.priorities) {
            task.priority = draw(&state, 4) ? 0 : draw(&state, 3) - 1;
            task.phase = draw(&state, 2) ? 0 : 1 + 3 * t / shape.n_tasks;
        }
        if (shape.lanes) {
            task.lane = draw(&state, 4) ? WEFT_LANE_COMPUTE : 1 + draw(&state, 2);
            task.group = draw(&state, 4);
        }
        weft_task_graph_add_task(graph, &task);
    }
    return graph;
}

static WeftBufferId add_layer(WeftTaskGraph *graph, WeftBufferId a, WeftBufferId b, size_t bytes) {
    WeftBufferId result = graph_buffer(graph, NULL, bytes);
    weft_task_graph_add_task(graph, &(WeftTask){READS(a, b), WRITES(result), .tiles = 8, .cost = bytes});
    return result;
}

WeftTaskGraph *graph_network(int n_tasks, bool training) {
    WeftTaskGraph *graph = graph_empty(64);
    Hash seed = {0};
    WeftBufferId x = graph_buffer(graph, NULL, 1 << 16);
    for (int t = 0; t < (training ? n_tasks / 4 : n_tasks); t += 4) {
        size_t bytes = (size_t)(1 + draw(&seed, 16)) << 14;
        WeftBufferId wide = add_layer(graph, x, x, 4 * bytes), side = add_layer(graph, x, x, bytes);
        x = add_layer(graph, add_layer(graph, wide, wide, bytes), side, bytes);
    }
    if (!training)
        return graph;
    WeftBufferId n_layers = x, gradient = x;
    for (WeftBufferId saved = n_layers; saved-- > 0;) {
        add_layer(graph, gradient, saved, 4096 * (1 + draw(&seed, 16)));
        gradient = add_layer(graph, gradient, saved, weft_task_graph_buffer(graph, saved)->bytes);
    }
    for (WeftBufferId layer = 0; layer < n_layers; layer++)
        weft_task_graph_add_task(graph,
                                 &(WeftTask){READS(n_layers + 1 + 2 * layer), .tiles = 1, .cost = 4096});
    return graph;
}

WeftSchedule *schedule_verified(const WeftTaskGraph *graph, WeftScheduleOptions options) {
    WeftSchedule *schedule;
    WeftError error;
    if (weft_schedule_new(graph, &options, &schedule, &error) || weft_schedule_verify(schedule, &error)) {
        fprintf(stderr, "%s\n", error.message);
        abort();
    }
    return schedule;
}

void schedule_free_with(WeftSchedule *schedule, WeftTaskGraph *graph) {
    weft_schedule_free(schedule);
    weft_task_graph_free(graph);
}
