/* For host operators: a tensor seen as a row of slices along one axis. */
#pragma once

#include "ir/lowering/host.h"

typedef struct {
    Tensor tensor;
    int axis;
    size_t count;
    size_t n_runs, run_elements; /* a slice is not contiguous, but lies in runs */
} Slices;

/* Fails if the axis is out of range. A negative one counts from the end. */
WeftStatus slices_along(HostCall *call, Tensor tensor, int64_t axis, Slices *slices);

/* Along the node's "axis", or else the elements of the flattened tensor. */
WeftStatus slices_or_elements(HostCall *call, Tensor tensor, Slices *slices);

/* The index of the first element of one run of a slice. */
static inline size_t run_start(const Slices *slices, size_t slice, size_t run) {
    return (run * slices->count + slice) * slices->run_elements;
}

/* Like `slices`, but with `count` of them and no data yet. */
Slices slices_resized(const Slices *slices, size_t count);

void copy_slices(const Slices *to, size_t to_first, const Slices *from, size_t from_first, size_t count);
