/* Collects one tensor from each trip of a loop, and joins them along a new axis. */
#pragma once

#include "ir/lowering/host.h"

typedef struct {
    Tensor item; /* the type and shape of each */
    char *bytes;
    size_t count, capacity;
} Stack;

WeftStatus stack_push(HostCall *call, Stack *stack, const Tensor *item);

/* Makes it an output. `declared` is the body's own value, which says what an empty stack would have held. */
WeftStatus stack_deliver(HostCall *call, const Stack *stack, const Value *declared, int output, int64_t axis,
                         bool reversed);

/* Copies index `at` of `axis` from `whole` to `slice->data`, or back. */
void copy_slice(const Tensor *whole, int axis, int64_t at, void *slice, bool into_whole);
