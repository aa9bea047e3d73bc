/* Orders a graph of tasks for the least memory, places its buffers in one arena, and runs it on a pool of
 * threads. It knows nothing of tensors, and can be used without the rest of weft. */
#ifndef WEFT_SCHEDULER_H
#define WEFT_SCHEDULER_H

#include <weft/status.h>

/* ---- Task graphs ---- */

typedef struct WeftTaskGraph WeftTaskGraph;

/* Tasks and buffers each count up from 0, in the order in which they were added. */
typedef uint32_t WeftTaskId;
typedef uint32_t WeftBufferId;

/* A buffer has at most one writer. It is live from the start of that task (without one, from the very start)
 * to the end of its last reader. One of 0 bytes takes no room, and only orders its writer and readers. */
typedef struct {
    const char *name; /* borrowed for the life of the graph; may be NULL */
    size_t bytes;
    bool keep;     /* live to the very end */
    uint32_t part; /* with `spare_arena`, parts share no bytes, so that they never wait for each other */
} WeftBuffer;

typedef enum {
    WEFT_LANE_COMPUTE,       /* the pool's workers; a tile should not block */
    WEFT_LANE_COMMUNICATION, /* one thread that may block, and runs its tasks strictly in schedule order */
    WEFT_LANE_IO,            /* another thread that may block */
} WeftLane;

/* A task follows the writers of what it reads. To update a buffer in place, list it among the reads and put
 * the task after the other readers. */
typedef struct {
    const char *name;                   /* borrowed for the life of the graph; may be NULL */
    const WeftBufferId *reads, *writes; /* copied; repeats are harmless */
    size_t n_reads, n_writes;
    uint32_t tiles; /* pieces that may run at once; with 0, the task only orders others */
    uint64_t cost;  /* rough nanoseconds on one core, for all tiles together; 0 if unknown */
    int priority;   /* of the tasks that could come next in the order, one with the highest priority does */
    uint32_t phase; /* from 1: follows every task of an earlier phase, in the run too; 0: any time */
    uint32_t group; /* from 1: the workers are split evenly among the groups, and prefer their own; 0: any */
    WeftLane lane;
} WeftTask;

/* Sizes are rounded up to `alignment`, a power of two, and offsets are multiples of it.
 * The caller owns `*out`. One thread at a time may add to a graph. */
WEFT_API WEFT_NODISCARD WeftStatus weft_task_graph_new(size_t alignment, WeftTaskGraph **out,
                                                       WeftError *error);
WEFT_API void weft_task_graph_free(WeftTaskGraph *graph);

/* A graph remembers the first failure of these three (no memory, an unknown id, a second writer), ignores
 * later additions, and weft_schedule_new() reports it. */
WEFT_API WeftBufferId weft_task_graph_add_buffer(WeftTaskGraph *graph, const WeftBuffer *buffer);
WEFT_API WeftTaskId weft_task_graph_add_task(WeftTaskGraph *graph, const WeftTask *task);
WEFT_API void weft_task_graph_add_after(WeftTaskGraph *graph, WeftTaskId task, WeftTaskId earlier);

/* Bytes from `first` up to `end` of a buffer. One of 0 bytes stands for memory elsewhere, of any size. */
typedef struct {
    WeftBufferId buffer;
    bool writes; /* and may read */
    size_t first, end;
} WeftTouch;

/* Says that the next `tiles` tiles of the task that was added last use no other bytes than these, which are
 * copied. A task that has such bands must have all its tiles in them. Where both a buffer's writer and its
 * reader have bands, a band waits only for those that touch the same bytes, if either writes them. */
WEFT_API void weft_task_graph_add_band(WeftTaskGraph *graph, uint32_t tiles, const WeftTouch *touches,
                                       size_t n_touches);

/* For updates in place: `task` follows `earlier` as a reader follows a writer, so band by band if both have
 * bands. Failures of these two are remembered like those above. */
WEFT_API void weft_task_graph_add_after_bytes(WeftTaskGraph *graph, WeftTaskId task, WeftTaskId earlier);

/* What was added, with sizes rounded up. NULL for an unknown id; otherwise valid until the next addition. */
WEFT_API const WeftTask *weft_task_graph_task(const WeftTaskGraph *graph, WeftTaskId task);
WEFT_API const WeftBuffer *weft_task_graph_buffer(const WeftTaskGraph *graph, WeftBufferId buffer);

/* ---- Schedules ---- */

/* An order, an arena, and the dependencies that make reusing its bytes safe. Threads may share it. */
typedef struct WeftSchedule WeftSchedule;

typedef enum {
    WEFT_EFFORT_QUICK, /* about a microsecond a task; never worse than a valid order as listed */
    WEFT_EFFORT_EXACT, /* searches for the least peak, its proof and a tight arena, within the budget */
    WEFT_EFFORT_AUTO,  /* exact, for about 2% of the time that the tasks cost; quick if that is too little */
} WeftEffort;

typedef struct {
    WeftEffort effort;
    uint64_t work; /* the exact search's budget, in steps of a few nanoseconds; 0: about a second's worth */
    double time_limit; /* seconds, in place of the default budget, so plans may vary; 0: none */
    bool spare_arena;  /* spend up to 10% more arena to keep reuse edges off the critical path */
    unsigned workers;  /* that the schedule is meant for; 0: few. It is safe on any number */
} WeftScheduleOptions;

typedef struct {
    size_t n_tasks, n_buffers;
    const WeftTaskId *order;  /* n_tasks of them */
    const size_t *offsets;    /* in the arena, by buffer */
    size_t peak_bytes;        /* the most that is live during one task of the order */
    size_t lower_bound_bytes; /* no order has a lower peak */
    bool optimal;             /* the two are equal */
    size_t arena_bytes;
    size_t peak_step;            /* the place in the order where the peak is first reached */
    const WeftBufferId *at_peak; /* the buffers that are live there */
    size_t n_at_peak;
    size_t n_reuse_edges;
    /* In the units of WeftTask.cost, where an unknown cost counts 1 a tile. The critical path is the time
     * that unlimited workers would take, so a task on it counts as one of its tiles. */
    uint64_t total_cost, critical_path, critical_path_without_reuse;
} WeftScheduleSummary;

/* `options` may be NULL. `graph` must outlive the schedule and stay unchanged. The caller owns `*out`.
 * A cycle is WEFT_INVALID, and the message names its members. */
WEFT_API WEFT_NODISCARD WeftStatus weft_schedule_new(const WeftTaskGraph *graph,
                                                     const WeftScheduleOptions *options, WeftSchedule **out,
                                                     WeftError *error);
WEFT_API void weft_schedule_free(WeftSchedule *schedule);

/* These results last as long as the schedule. */
WEFT_API const WeftScheduleSummary *weft_schedule_summary(const WeftSchedule *schedule);
WEFT_API const WeftTaskGraph *weft_schedule_graph(const WeftSchedule *schedule);

/* Simulates a run on `workers` threads from the tasks' costs and tiles. Hand-overs and memory are free. */
WEFT_API WEFT_NODISCARD WeftStatus weft_schedule_predict_speedup(const WeftSchedule *schedule,
                                                                 unsigned workers, double *speedup,
                                                                 WeftError *error);

/* The time from the first task to the last, in the units of WeftTask.cost. */
typedef struct {
    uint64_t predicted; /* by that simulation */
    uint64_t
        lower_bound; /* no order, arena or dealing of tiles takes less, if a task's tiles cost the same */
} WeftMakespan;

WEFT_API WEFT_NODISCARD WeftStatus weft_schedule_makespan(const WeftSchedule *schedule, unsigned workers,
                                                          WeftMakespan *makespan, WeftError *error);

/* The same from measured times, as in WeftRun.least_ns. A task that waits for another starts 1 us after it.
 */
WEFT_API WEFT_NODISCARD WeftStatus weft_schedule_measured_makespan(const WeftSchedule *schedule,
                                                                   unsigned workers, const uint64_t *tile_ns,
                                                                   WeftMakespan *makespan, WeftError *error);

/* What a pool releases at once: a task, one of its bands, or a join without tiles. */
typedef struct {
    WeftTaskId task; /* UINT32_MAX for a join */
    uint32_t first_tile, n_tiles;
    bool is_serial;            /* one thread runs all its tiles */
    const uint32_t *followers; /* the later steps that wait for it */
    size_t n_followers;
} WeftStep;

/* Steps are in the pool's order of preference, which is the schedule's. False past the last. */
WEFT_API bool weft_schedule_step(const WeftSchedule *schedule, size_t index, WeftStep *step);

/* Of all tasks together. */
WEFT_API size_t weft_schedule_tiles(const WeftSchedule *schedule);

/* Checks from first principles that a run keeps every constraint of the graph, and that buffers which share
 * bytes are ordered. For tests: it takes quadratic time. */
WEFT_API WEFT_NODISCARD WeftStatus weft_schedule_verify(const WeftSchedule *schedule, WeftError *error);

/* ---- Pools and jobs ---- */

/* Worker threads. Any number of threads may run jobs on one pool at once. */
typedef struct WeftPool WeftPool;

/* The smaller of the CPU affinity and the cgroup quota. */
WEFT_API unsigned weft_default_threads(void);

/* `threads` includes the caller of a run, so 1 starts none; 0 means weft_default_threads().
 * Threads that a pool starts block all signals. Free a pool after its jobs. */
WEFT_API WEFT_NODISCARD WeftStatus weft_pool_new(unsigned threads, WeftPool **out, WeftError *error);
WEFT_API void weft_pool_free(WeftPool *pool);
WEFT_API unsigned weft_pool_threads(const WeftPool *pool);

/* Does one tile, rounding to the nearest float. `scratch` is 64-byte aligned, undefined, and this call's
 * alone. `worker` is 0 on the run's caller, 1 to threads - 1 on the pool's workers, threads on the
 * communication lane and threads + 1 on the I/O lane. Any status but WEFT_OK stops the run. */
typedef WeftStatus WeftTileFunction(void *context, WeftTaskId task, uint32_t tile, void *scratch,
                                    unsigned worker);

/* Neighbouring tiles of one task that one worker ran back to back. Times are on CLOCK_MONOTONIC. */
typedef struct {
    WeftTaskId task;
    uint32_t first_tile, n_tiles;
    unsigned worker;
    bool stolen; /* they were meant for another worker */
    uint64_t start_ns, end_ns;
} WeftSpan;

/* Called on the thread that ran the span, before any tile that waits for it starts. */
typedef void WeftSpanObserver(void *context, const WeftSpan *span);

typedef struct {
    const WeftSchedule *schedule;
    WeftTileFunction *tile;
    void *context;
    size_t scratch_bytes;       /* the most that any tile needs */
    bool in_order;              /* one task at a time, in schedule order, all on the caller (lanes too) */
    WeftSpanObserver *observer; /* may be NULL */
    void *observer_context;
    uint64_t *least_ns; /* if given: for each tile of each step in turn, lowered to the time that it takes */
} WeftRun;

/* The state of one run at a time, of any schedule. It only grows, so a warm run allocates nothing. */
typedef struct WeftJob WeftJob;

WEFT_API WEFT_NODISCARD WeftStatus weft_job_new(WeftPool *pool, WeftJob **out, WeftError *error);
WEFT_API void weft_job_free(WeftJob *job);

/* Works alongside the pool until every task is done. After a failure or a cancel it returns the first such
 * status as soon as no tile is running; the message names the task.
 * A tile may run another job (the body of a loop), which stops when the outer one does. */
WEFT_API WEFT_NODISCARD WeftStatus weft_job_run(WeftJob *job, const WeftRun *run, WeftError *error);

/* Makes the run in progress, or else the next one, return WEFT_CANCELLED. Safe in any thread and in a
 * signal handler. */
WEFT_API void weft_job_cancel(WeftJob *job);

/* For long or blocking tiles to poll: whether the job of this thread's tile has failed or been cancelled. */
WEFT_API bool weft_tile_should_stop(void);

/* Calls `tile` with task 0 and each tile below `tiles`, as a job of one task would. */
WEFT_API WEFT_NODISCARD WeftStatus weft_pool_for(WeftPool *pool, uint32_t tiles, size_t scratch_bytes,
                                                 WeftTileFunction *tile, void *context, WeftError *error);

#endif
