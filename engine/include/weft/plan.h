/* The order and the memory of a run, known before it starts. */
#ifndef WEFT_PLAN_H
#define WEFT_PLAN_H

#include <weft/program.h>

/* How hard plans are searched for. The default is WEFT_EFFORT_AUTO, with spare arena. */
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

#endif
