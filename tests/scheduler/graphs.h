/* Task graphs for tests and benchmarks. */
#pragma once

#include <weft/scheduler.h>

/* Brief lists of buffers: `(WeftTask){READS(a, b), WRITES(c)}`. */
#define ID_LIST(...) ((const WeftBufferId[]){__VA_ARGS__})
#define READS(...)                                                                                           \
    .reads = ID_LIST(__VA_ARGS__), .n_reads = sizeof ID_LIST(__VA_ARGS__) / sizeof(WeftBufferId)
#define WRITES(...)                                                                                          \
    .writes = ID_LIST(__VA_ARGS__), .n_writes = sizeof ID_LIST(__VA_ARGS__) / sizeof(WeftBufferId)

typedef struct {
    int n_tasks;
    int reach;       /* a task reads among this many of the latest buffers */
    int most_tiles;  /* 0: one tile each */
    bool priorities; /* and phases */
    bool lanes;      /* and groups */
} RandomShape;

/* These abort if memory runs out. */
WeftTaskGraph *graph_empty(size_t alignment);
WeftBufferId graph_buffer(WeftTaskGraph *graph, const char *name, size_t bytes);
WeftTaskGraph *graph_of(const WeftTask *tasks, size_t count);
WeftTaskGraph *graph_chain(int count, WeftTask task);

/* Has inputs, kept and unread buffers, shared reads and tasks with several results. Mere order is stated
 * as empty buffers, so that a test can read the whole graph back. */
WeftTaskGraph *graph_random(uint64_t seed, RandomShape shape);

/* Residual blocks of four tasks with a side branch. For training, a backward pass and updates follow. */
WeftTaskGraph *graph_network(int n_tasks, bool training);

/* Aborts with the message if scheduling or the verifier fails. */
WeftSchedule *schedule_verified(const WeftTaskGraph *graph, WeftScheduleOptions options);
void schedule_free_with(WeftSchedule *schedule, WeftTaskGraph *graph);
