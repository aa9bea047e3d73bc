/* What modules may do with a request, beyond the public functions. */
#pragma once

#include "runtime/plan.h"

/* One run of one plan. */
typedef struct Execution {
    WeftRequest *request;
    const Plan *plan;
    char *const *regions; /* the address of each of the plan's regions */
    bool is_first;        /* of the plans of this run */
} Execution;

/* Where a value is during a run, or NULL. The arena is reused, so a temporary holds its contents only from
 * its producer to its last consumer. */
void *execution_data(const Execution *execution, const Value *value, int replica);

/* Follows the runs of a request. Any function may be NULL, and a status other than WEFT_OK ends the run. */
typedef struct Watcher {
    /* Around each plan of a run, those of bodies too, on the caller's thread. `begin` may set or clear the
     * functions below, and `end` follows it even if the run fails. */
    WeftStatus (*begin)(struct Watcher *self, const Execution *execution, WeftError *error);
    WeftStatus (*end)(struct Watcher *self, const Execution *execution, WeftError *error);

    /* On the worker that ran it. */
    void (*span)(struct Watcher *self, const Execution *execution, const WeftSpan *span);

    /* With either of these, tasks run one at a time, in schedule order, on the caller's thread. */
    WeftStatus (*before_task)(struct Watcher *self, const Execution *execution, WeftTaskId task,
                              WeftError *error);
    WeftStatus (*after_task)(struct Watcher *self, const Execution *execution, WeftTaskId task,
                             WeftError *error);

    /* plan->segment.host_nodes.items[index] has run, from `start_ns` on the clock until now. */
    void (*after_host)(struct Watcher *self, WeftRequest *request, const Plan *plan, size_t index,
                       uint64_t start_ns);

    /* The whole run is over, whether or not it failed. */
    void (*finish)(struct Watcher *self, WeftRequest *request);
} Watcher;

/* A seed that replaces the program's, and counts its steps from `step` on. */
typedef struct {
    bool is_set;
    uint64_t seed, step;
} Reseeding;

/* What a run is within a longer job. A new request has all zero but `part_stride`. */
typedef struct {
    uint64_t step;               /* seeds random numbers, and counts up after each run that skips no update */
    uint64_t first_part;         /* Tile.part of replica r is first_part + r * part_stride */
    size_t first_task, end_task; /* unless the end is 0, only these run: sections of a pipeline's stage */
    uint64_t part_stride;
    bool skips_update; /* leaves out the nodes that are once_per_update */
    Reseeding reseeding;
} RunPosition;

RunPosition *request_position(WeftRequest *request);
WeftProgram *request_program(const WeftRequest *request);

/* Plans for the current inputs, and says where values will lie in the runs of that plan's sections. The arena
 * then keeps its contents from run to run, until request_end_sections(). */
WeftStatus request_place(WeftRequest *request, Execution *out, WeftError *error);
void request_end_sections(WeftRequest *request);

/* Whether a cancel is waiting to take effect. */
bool request_is_cancelled(const WeftRequest *request);

/* Whether the last run, which skipped no update, got as far as the optimizer's work on more than single
 * numbers. */
bool request_began_update(const WeftRequest *request);

/* `watcher` is borrowed, and may be NULL. Change it between runs. */
void request_watch(WeftRequest *request, Watcher *watcher);

/* What was set for program->inputs.items[index], without a leading axis of replicas; NULL if nothing was. */
const Tensor *request_input(const WeftRequest *request, size_t index);

/* The same as the last run read it, which for a state is not what it holds now. WEFT_UNDEFINED for none. */
WeftStatus request_input_as_read(const WeftRequest *request, size_t index, Arena *arena, Tensor *out,
                                 WeftError *error);

/* The first plan of the last run or weft_request_plan(), or NULL. */
const Plan *request_first_plan(const WeftRequest *request);

/* Binds the current inputs afresh and runs the passes up to observer->last, without lowering or reading
 * weights. `*graph` lives in `arena`, and must not outlive the program. */
WeftStatus request_trace_stages(WeftRequest *request, StageObserver *observer, Arena *arena, Graph **graph,
                                WeftError *error);
