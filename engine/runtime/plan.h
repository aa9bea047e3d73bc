/* A plan runs one bound graph: the whole model, or else a body or a stretch between two cuts. */
#pragma once

#include "compile/bind/binder.h"
#include "runtime/frames.h"
#include "runtime/store.h"

typedef struct Plan {
    Arena arena;
    WeftProgram *program;
    uint64_t serial; /* unique within the program */
    Graph *graph;    /* at STAGE_FINAL */
    Segment segment;
    TaskList tasks;
    WeftSchedule *schedule; /* its task and buffer ids are indexes into `tasks` */

    size_t spare_bytes; /* that it leaves under a memory limit, for other plans to stay */
    bool may_improve;   /* a longer search is worth it, once the shape has proved to be a regular one */

    struct Plan *parent; /* the plan of the segment before */
    atomic_int references;
    atomic_bool is_loaded;
    HeldConstants *constants;

    /* Under the cache's lock. */
    struct Plan *less_recent;
    bool is_cached;
    unsigned uses; /* counted only while it may improve */
} Plan;

/* Binds the segment that follows `previous` and runs the passes up to `last`. `*graph` lives in `arena`. */
WeftStatus compile_segment(const Frame *frame, const Segment *previous, StageObserver *observer, Stage last,
                           Arena *arena, Segment *segment, Graph **graph, WeftError *error);

/* Plans the segment that follows `parent` (NULL: the first). The caller holds the one reference. */
WeftStatus plan_new(const Frame *frame, Plan *parent, bool is_for_many_runs, Plan **out, WeftError *error);
Plan *plan_retain(Plan *plan);
void plan_release(Plan *plan);

/* Brings its constants and variables into memory, unless they are there. */
WeftStatus plan_load(Plan *plan, WeftError *error);

/* ---- The plans that a program keeps ---- */

typedef struct PlanCache PlanCache;

WeftStatus plan_cache_new(PlanCache **out, WeftError *error);
void plan_cache_free(PlanCache *cache);

/* Finds or makes the plan that fits the frame. The caller releases it. */
WeftStatus plan_for(const Frame *frame, Plan *parent, Plan **out, WeftError *error);

/* How many plans the program has made so far. */
uint64_t plans_made(const WeftProgram *program);
