/* What a request holds. Only the runtime looks inside; modules use runtime/request.h. */
#pragma once

#include "runtime/request.h"
#include "runtime/state.h"
#include "runtime/tile_times.h"

struct WeftRequest {
    Arena arena;
    WeftProgram *program;
    WeftJob *job;
    Frame *frame;    /* of the model's main graph */
    Frame *frames;   /* all of them, newest first */
    Tensor *outputs; /* as the caller sees them */
    Plan *first_plan;
    States *states;
    Watcher *watcher;
    RunPosition position;
    TileTimes tile_times;

    /* Plans run one after another, so they share these. */
    Block memory;    /* the arena of the schedule */
    Block addresses; /* of the regions, then of the operands */
    Arena lasting;   /* strings and the elements of sequences */
    Spill spill;
    uint64_t n_bodies_run;
    atomic_bool is_cancelled, began_update;
};

/* Runs the tasks of a plan on the frame's inputs, into its results. */
WeftStatus execute_plan(Frame *frame, Plan *plan, WeftError *error);
