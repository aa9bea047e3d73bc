/* Statistics of a tensor, in memory or in a file. */
#pragma once

#include "runtime/request.h"
#include <weft/graph.h>

WeftStatus summarize(const Stored *tensor, uint64_t first, WeftSummary *out, WeftError *error);

/* As weft_model_compare_weights(). */
WeftStatus compare_stored(const Stored *before, const Stored *after, double *difference, WeftError *error);

/* Where a value's contents are during a run; false if it has none, like a weight that was packed. */
bool locate_value(const Execution *execution, const Value *value, int replica, Stored *out);

typedef struct {
    uint64_t nans, infinities;
    uint64_t first; /* the first NaN, or else the first infinity */
} NonFinite;

/* All zero for a tensor that holds no floating-point numbers. */
WeftStatus count_non_finite(const Stored *tensor, NonFinite *out, WeftError *error);

/* Whether the task's node has then given all its outputs, on the task's replica. */
bool task_ends_node(const Plan *plan, const LoweredTask *task);
