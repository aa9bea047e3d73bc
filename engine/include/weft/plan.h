/* The order and the memory of a run, known before it starts. */
#ifndef WEFT_PLAN_H
#define WEFT_PLAN_H

#include <weft/program.h>

/* How hard plans are searched for. The default is WEFT_EFFORT_AUTO, with spare arena. With 0 `workers`, plans
 * are for the program's threads. Results do not depend on that number. */
WEFT_API void weft_options_set_schedule(WeftOptions *options, const WeftScheduleOptions *schedule);

/* The very schedule that the request's last plan or run used, or NULL. Tasks bear the names of the model's
 * nodes, and buffers those of its tensors. Where shapes depend on computed values, it reaches up to the
 * first of them, and `*is_whole` (if given) is false. It lasts until the next run or plan. */
WEFT_API const WeftSchedule *weft_request_schedule(const WeftRequest *request, bool *is_whole);

/* The memory that this plan needs beside its arena. */
typedef struct {
    size_t constant_bytes; /* weights, in the form that the kernels read */
    size_t variable_bytes; /* trained weights and optimizer state */
    size_t output_bytes;
    size_t scratch_bytes; /* of all workers */
} WeftFootprint;

WEFT_API WeftFootprint weft_request_footprint(const WeftRequest *request);

/* Has later runs time every tile. */
WEFT_API void weft_request_time_tiles(WeftRequest *request);

/* One of the plans that a run has gone through, with the least time that each of its tiles has taken. */
typedef struct {
    const WeftSchedule *schedule;
    const uint64_t *tile_ns; /* as in WeftRun.least_ns */
    uint64_t elapsed_ns;     /* from its first tile to its last, in the last run */
} WeftTimedPlan;

/* Those of the last run, in turn; false past the last. They last until the next run. */
WEFT_API bool weft_request_timed_plan(const WeftRequest *request, size_t index, WeftTimedPlan *plan);

#endif
