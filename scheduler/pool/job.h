/* The state of one run, shared by the threads that work on it.
 *
 * A ready step's tiles are divided into one share for each worker. A worker claims its own share and holds it
 * as a range that it eats from the front. Only when nothing of its own is ready does it claim another's
 * share, or steal the far half of another's range. So tile i of one task after another tends to stay on one
 * core. */
#pragma once

#include "pool/pool.h"
#include "pool/ready_set.h"
#include "schedule/schedule.h"

typedef struct {
    _Atomic uint64_t unclaimed;  /* a bit for each share */
    _Atomic uint32_t waiting;    /* for this many steps */
    _Atomic uint32_t unfinished; /* tiles */
    uint32_t next_kept;          /* links the steps that one thread keeps for itself */
} StepState;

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
    ReadySet ready[N_LANES];
    HeldRange *ranges; /* by worker */
    Scratch *scratch;  /* the caller's */
    void *room;        /* for `states` and `ready` */
    size_t room_bytes;
    _Atomic uint64_t failure; /* 0, or the first status in the low half and its task in the high half */

    alignas(CACHE_LINE) Bell news; /* for the caller */
    _Atomic uint32_t sinks_left;
    alignas(CACHE_LINE) atomic_bool caller_busy;
};

/* One thread at work on one job. */
typedef struct {
    WeftJob *job;
    unsigned place;  /* among the job's workers; the caller's is 0 */
    unsigned worker; /* what tiles are told; not `place` if a worker is the caller of a nested job */
    WeftLane lane;
    atomic_bool *busy;
    void *scratch;
    uint32_t n_kept, last_kept; /* ready steps that this thread will run without telling anyone */
    unsigned lanes_to_tell;     /* a bit for each lane that has new work */
} Hand;

/* The hand whose tile this thread is in, if any. */
const Hand *current_hand(void);

/* Records the first failure, and tells the caller. `task` may be NO_ID. */
void job_stop(WeftJob *job, WeftStatus status, WeftTaskId task);

/* The caller releases the steps that wait for nothing. */
void release_first_steps(Hand *hand);

/* Runs tiles until none is to be had or the job stops. False if it found none. */
bool work_on_job(Hand *hand);

/* Runs the whole job on this thread. */
void work_in_order(Hand *hand);
