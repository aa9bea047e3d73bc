/* The time and memory that building and scheduling a graph takes. */
#include "graphs.h"

#include "base/clock.h"
#include "base/common.h"
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

typedef enum { INFERENCE, TRAINING, TANGLED } Kind;

static void measure(Kind kind, int n_tasks, WeftScheduleOptions options) {
    static const char *const kinds[] = {"inference", "training", "random"};
    uint64_t best = UINT64_MAX;
    WeftScheduleSummary summary = {0};
    for (int repeats = options.effort == WEFT_EFFORT_EXACT ? 1 : 3 + 30000 / n_tasks; repeats > 0;
         repeats--) {
        uint64_t start = clock_ns();
        WeftTaskGraph *graph = kind == TANGLED ? graph_random(1, (RandomShape){n_tasks, 100})
                                               : graph_network(n_tasks, kind == TRAINING);
        WeftSchedule *schedule;
        if (weft_schedule_new(graph, &options, &schedule, NULL) != WEFT_OK)
            abort();
        summary = *weft_schedule_summary(schedule);
        schedule_free_with(schedule, graph);
        uint64_t time = clock_ns() - start;
        best = MIN(best, time);
    }
    printf("%-10s %-6s %7zu %10.3f %11.3f %11.3f\n", kinds[kind], options.effort ? "exact" : "quick",
           summary.n_tasks, best * 1e-6, (double)summary.lower_bound_bytes / summary.peak_bytes,
           (double)summary.arena_bytes / summary.peak_bytes);
}

int main(void) {
    mallopt(M_MMAP_THRESHOLD, 128 << 10); /* fixed, or only the smaller graphs would reuse warm pages */
    printf("graph      effort   tasks         ms  bound/peak  arena/peak\n");
    for (Kind kind = INFERENCE; kind <= TANGLED; kind++) {
        measure(kind, 300, (WeftScheduleOptions){.spare_arena = true});
        measure(kind, 10000, (WeftScheduleOptions){0});
        measure(kind, 100000, (WeftScheduleOptions){0});
        measure(kind, 100000, (WeftScheduleOptions){WEFT_EFFORT_EXACT});
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("peak resident memory: %ld MiB\n", usage.ru_maxrss >> 10);
}
