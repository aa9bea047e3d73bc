/* What the pool costs for each task, and how much of the machine's own speed-up it delivers. */
#include "graphs.h"

#include "base/clock.h"
#include "base/common.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { REPEATS = 60, N_TASKS = 100, N_TILES = 8 };

/* Each round waits for the one before, so memory plays no part. */
static void *multiply_add(void *rounds) {
    volatile double seed = 0.5;
    double x = seed;
    for (size_t i = 0; i < (size_t)rounds; i++)
        x = x * 0.999 + 0.001;
    seed = x;
    return NULL;
}

static WeftStatus run_tile(void *rounds, WeftTaskId task, uint32_t tile, void *scratch, unsigned worker) {
    multiply_add(rounds);
    return WEFT_OK;
}

/* The least time of a run, in nanoseconds. Frees the graph. */
static double time_graph(WeftTaskGraph *graph, unsigned threads, size_t rounds) {
    WeftSchedule *schedule;
    WeftPool *pool;
    WeftJob *job;
    if (weft_schedule_new(graph, NULL, &schedule, NULL) || weft_pool_new(threads, &pool, NULL) ||
        weft_job_new(pool, &job, NULL))
        abort();
    uint64_t best = UINT64_MAX;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        uint64_t start = clock_ns();
        if (weft_job_run(job, &(WeftRun){schedule, run_tile, (void *)rounds}, NULL) != WEFT_OK)
            abort();
        uint64_t time = clock_ns() - start;
        best = MIN(best, time);
    }
    weft_job_free(job);
    weft_pool_free(pool);
    schedule_free_with(schedule, graph);
    return (double)best;
}

/* The speed-up of two loops on two plain threads. */
static double machine_speedup(size_t rounds, double *ns_per_round) {
    uint64_t alone = UINT64_MAX, together = UINT64_MAX;
    for (int repeat = 0; repeat < REPEATS / 2; repeat++) {
        pthread_t thread;
        uint64_t start = clock_ns();
        multiply_add((void *)rounds);
        uint64_t middle = clock_ns();
        if (pthread_create(&thread, NULL, multiply_add, (void *)rounds) != 0)
            abort();
        multiply_add((void *)rounds);
        pthread_join(thread, NULL);
        uint64_t end = clock_ns();
        alone = MIN(alone, middle - start);
        together = MIN(together, end - middle);
    }
    *ns_per_round = (double)alone / (double)rounds;
    return 2.0 * (double)alone / (double)together;
}

static WeftTaskGraph *empty_tasks(int shape, int count) {
    if (shape == 0)
        return graph_chain(count, (WeftTask){.tiles = 1});
    if (shape == 1)
        return graph_random(1, (RandomShape){count, 100});
    WeftTaskGraph *graph = graph_empty(1);
    for (int t = 0; t < count; t++)
        weft_task_graph_add_task(graph, &(WeftTask){.tiles = 1});
    return graph;
}

int main(void) {
    static const char *const shapes[] = {"in a chain", "at random", "independent"};
    for (int shape = 0; shape < 3; shape++)
        printf("100,000 empty tasks, %-12s %4.0f ns each on 1 thread, %4.0f on 2\n", shapes[shape],
               time_graph(empty_tasks(shape, 100000), 1, 0) / 100000,
               time_graph(empty_tasks(shape, 100000), 2, 0) / 100000);
    double ns_per_round, ceiling = machine_speedup(3000000, &ns_per_round);
    printf("two independent loops: %.2fx\n", ceiling);
    for (int microseconds = 5; microseconds <= 80; microseconds *= 4) {
        WeftTask task = {.tiles = N_TILES, .cost = 1000 * microseconds};
        size_t rounds = (size_t)((double)task.cost / N_TILES / ns_per_round);
        double speedup = time_graph(graph_chain(N_TASKS, task), 1, rounds) /
                         time_graph(graph_chain(N_TASKS, task), 2, rounds);
        printf("a chain of %d tasks of %2d us: %.2fx on 2 threads, %.0f%% of that\n", N_TASKS, microseconds,
               speedup, 100 * speedup / ceiling);
    }
}
