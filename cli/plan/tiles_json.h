/* The file of `--tiles`: every tile of a run, with its time and the earlier entries that it waits for. */
#pragma once

#include "frame/report.h"
#include <weft/plan.h>

/* The plans run one after another. */
WeftStatus tiles_write(const char *path, const WeftTimedPlan *plans, size_t count, WeftError *error);

/* The times of the file's first plan, which must have the schedule's tiles. The caller frees them. */
WeftStatus tiles_read(const char *path, const WeftSchedule *schedule, uint64_t **tile_ns, WeftError *error);
