/* The scheduler and the pool without tensors: counts the primes below two million, a million at a time. */
#include <stdio.h>
#include <stdlib.h>
#include <weft/scheduler.h>

enum { LIMIT = 1000000, TILES = 20, TILE = LIMIT / TILES };
enum { LOW, HIGH, N_HALVES };
enum { SIEVE, COUNT, N_KINDS }; /* task 2h sieves half h, and task 2h + 1 counts it */

typedef struct {
    char *composite[N_HALVES]; /* in the arena */
    long primes[N_HALVES];
} Sieves;

static WeftStatus run_tile(void *context, WeftTaskId task, uint32_t tile, void *scratch, unsigned worker) {
    Sieves *sieves = context;
    long half = task / N_KINDS, base = half * LIMIT, first = base + (long)tile * TILE;
    char *composite = sieves->composite[half];
    if (task % N_KINDS == COUNT) {
        for (long i = 0; i < LIMIT; i++)
            sieves->primes[half] += !composite[i];
        return WEFT_OK;
    }
    for (long n = first; n < first + TILE; n++)
        composite[n - base] = n < 2;
    for (long d = 2; d * d < first + TILE; d++)
        for (long n = first > d * d ? (first + d - 1) / d * d : d * d; n < first + TILE; n += d)
            composite[n - base] = 1;
    return WEFT_OK;
}

static void check(WeftStatus status, const WeftError *error) {
    if (status != WEFT_OK) {
        fprintf(stderr, "%s\n", error->message);
        exit(EXIT_FAILURE);
    }
}

int main(void) {
    WeftError error;
    WeftTaskGraph *graph;
    check(weft_task_graph_new(64, &graph, &error), &error);
    for (int half = LOW; half <= HIGH; half++) {
        WeftBufferId marks = weft_task_graph_add_buffer(graph, &(WeftBuffer){"marks", LIMIT});
        weft_task_graph_add_task(graph,
                                 &(WeftTask){"sieve", .writes = &marks, .n_writes = 1, .tiles = TILES});
        weft_task_graph_add_task(graph, &(WeftTask){"count", .reads = &marks, .n_reads = 1, .tiles = 1});
    }

    /* Both halves get the same bytes, so the second sieve is made to wait for the first count. */
    WeftSchedule *schedule;
    check(weft_schedule_new(graph, NULL, &schedule, &error), &error);
    const WeftScheduleSummary *plan = weft_schedule_summary(schedule);
    char *arena = aligned_alloc(64, plan->arena_bytes);
    if (!arena)
        return EXIT_FAILURE;
    Sieves sieves = {{arena + plan->offsets[LOW], arena + plan->offsets[HIGH]}};

    WeftPool *pool;
    WeftJob *job;
    check(weft_pool_new(0, &pool, &error), &error);
    check(weft_job_new(pool, &job, &error), &error);
    check(weft_job_run(job, &(WeftRun){schedule, run_tile, &sieves}, &error), &error);
    long primes = sieves.primes[LOW] + sieves.primes[HIGH];
    printf("%ld primes below %d, found in %zu bytes\n", primes, N_HALVES * LIMIT, plan->arena_bytes);

    weft_job_free(job);
    weft_pool_free(pool);
    free(arena);
    weft_schedule_free(schedule);
    weft_task_graph_free(graph);
    return primes == 148933 ? EXIT_SUCCESS : EXIT_FAILURE;
}
