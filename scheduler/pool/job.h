/* The state of one run, shared by the threads that work on it.
 *
 * A ready step's tiles are divided into one share for each of some neighbouring workers, and each of their
 * teams is offered its portion. A worker claims its own share and holds it as a range that it eats from the
 * front. Only when nothing of its own is ready does it claim another's share, or steal the far half of
 * another's range: in its own team first, and then in ever farther ones. So tile i of one task after another
 * tends to stay on one core, and a slow core only does fewer tiles. */
#pragma once

#include "pool/pool.h"
#include "pool/ready_set.h"
#include "schedule/schedule.h"

typedef struct {
    _Atomic uint32_t waiting;    /* for this many steps */
    _Atomic uint32_t unfinished; /* portions */
    union {
        struct {
            uint16_t first, count; /* the places of the workers that have a share */
        } dealt;
        uint32_t next_kept; /* links the steps that one thread keeps for itself */
    };
} StepState;

/* One team's shares of one step. */
typedef struct {
    _Atomic uint32_t unclaimed;  /* a bit for each member */
    _Atomic uint32_t unfinished; /* tiles */
} Portion;

/* What one team is offered. */
typedef struct {
    alignas(CACHE_LINE) ReadySet ready;
    Portion *portions;                            /* by step */
    alignas(CACHE_LINE) _Atomic uint32_t holders; /* a bit for each member that may hold a range */
} Offers;

/* The tiles that one worker holds and has not begun: the first in the low half, the end in the high half. */
typedef struct {
    alignas(CACHE_LINE) _Atomic uint64_t tiles;
} HeldRange;

struct WeftJob {
    /* Unchanged during a run. */
    WeftPool *pool;
    WeftRun run;
    const Steps *steps;
    const WeftJob *outer; /* the job whose tile is running this one */
    StepState *states;    /* by step */
    Offers *offers;       /* by team */
    HeldRange *ranges;    /* by worker */
    Scratch *scratch;     /* the caller's */
    void *room;           /* for `states`, and the arrays of `offers` */
    size_t room_bytes;
    _Atomic uint64_t failure; /* 0, or the first status in the low half and its task in the high half */

    alignas(CACHE_LINE) Bench callers_bench; /* it works on no other job, so it cannot sit with its team */
    _Atomic uint32_t sinks_left;
    alignas(CACHE_LINE) atomic_bool caller_busy;
};

enum { CALLER = 1 }; /* its bit, on its bench and in the first team */

/* Steps that one thread will run without telling anyone. */
typedef struct {
    uint32_t count, last;
} Kept;

/* One thread at work on one job. */
typedef struct {
    WeftJob *job;
    unsigned place;  /* among the job's workers; the caller's is 0 */
    unsigned worker; /* what tiles are told; not `place` if a worker is the caller of a nested job */
    unsigned team;
    WeftLane lane;
    atomic_bool *busy;
    void *scratch;
    Kept kept, joins;
    uint32_t untold;   /* shares that it has offered, and called nobody for */
    uint64_t clock_ns; /* when its last timed tile ended */
} Hand;

/* Tiles of one step, in the numbering of the whole schedule. */
typedef struct {
    uint32_t step, first, end;
    uint32_t team; /* whose portion they are of; NO_ID for a step that was kept */
    bool stolen;
} Batch;

/* The places of some workers. */
typedef struct {
    unsigned first, count;
} Crew;

/* The hand whose tile this thread is in, if any. */
const Hand *current_hand(void);

/* Records the first failure, and tells the caller. `task` may be NO_ID. */
void job_stop(WeftJob *job, WeftStatus status, WeftTaskId task);

/* ---- Offering tiles (release.c) ---- */

/* The workers that a step prefers. */
Crew crew_of(const WeftJob *job, const Step *step);

static inline bool is_member(const Hand *hand, Crew crew) {
    return hand->place - crew.first < crew.count;
}

/* The first tile of the share of the worker at `place`, or the step's end for the place after the last. */
static inline uint32_t share_start(const Step *step, const StepState *state, unsigned place) {
    return step->first_tile + (uint64_t)step->tiles * (place - state->dealt.first) / state->dealt.count;
}

static inline Batch whole_step(const WeftJob *job, uint32_t s) {
    const Step *step = &job->steps->steps[s];
    return (Batch){s, step->first_tile, step->first_tile + step->tiles, NO_ID};
}

static inline uint32_t take_kept(const WeftJob *job, Kept *kept) {
    uint32_t s = kept->last;
    *kept = (Kept){kept->count - 1, job->states[s].next_kept};
    return s;
}

/* The caller releases the steps that wait for nothing. */
void release_first_steps(Hand *hand);

/* Counts `n_tiles` of the batch as done, and releases the steps that waited for them. */
void finish_tiles(Hand *hand, Batch batch, uint32_t n_tiles);

/* Calls up to `count` idle workers, the nearest first. */
void call_workers(const Hand *hand, uint32_t count);

/* ---- Finding tiles (find.c) ---- */

/* The earliest step from `from` on that is offered to the team, or NO_ID. */
uint32_t next_ready(const Hand *hand, unsigned team, uint32_t from);

/* Claims tiles for this thread. Without `batch`, it only says whether there are any. */
bool find_batch(Hand *hand, Batch *batch);

static inline uint64_t pack_range(uint32_t first, uint32_t end) {
    return (uint64_t)end << 32 | first;
}

/* ---- Running tiles (work.c) ---- */

/* Runs tiles until none is to be had or the job stops. */
void work_on_job(Hand *hand);

/* Whether that would run any. */
bool sees_work(Hand *hand);

/* Runs the whole job on this thread. */
void work_in_order(Hand *hand);
