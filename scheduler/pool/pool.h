/* The pool's threads, and how they meet the jobs that callers bring. */
#pragma once

#include "pool/bell.h"
#include "pool/teams.h"
#include <pthread.h>
#include <weft/scheduler.h>

enum { N_LANES = WEFT_LANE_IO + 1, N_SEATS = 256 };

/* A tile's working memory. Only its worker touches the bytes, so their pages come to lie near it. */
typedef struct {
    size_t size;
    char *bytes;
} Scratch;

typedef struct {
    /* Written by the worker, and seldom read by others. */
    alignas(CACHE_LINE) WeftJob *_Atomic visiting; /* its caller may not return until the worker has left */
    Bell left;                                     /* rings after each visit */
    atomic_bool busy;                              /* running tiles */
    Scratch *scratch;

    alignas(CACHE_LINE) Scratch *_Atomic larger_scratch; /* left here by a caller, for the next visit */
    atomic_size_t promised_scratch;
    atomic_bool started;
    WeftPool *pool;
    unsigned index;
    WeftLane lane;
    pthread_t thread;
} Worker;

struct WeftPool {
    unsigned n_threads;
    Worker *workers; /* [0] stands for the callers and has no thread; the two lanes come last */
    unsigned n_teams;
    Team *teams;       /* after these, one for each of the two lanes */
    uint16_t *team_of; /* by worker */
    Cpu *cpus;         /* by worker, if each is held to the processors that share its cache */
    atomic_bool closing;
    atomic_uint forks;       /* between the first process and the one that started the threads */
    pthread_mutex_t growing; /* guards the starting of lanes and the handing out of scratch */
    alignas(CACHE_LINE) atomic_uint n_seats; /* none beyond these has ever been taken */
    WeftJob *_Atomic seats[N_SEATS];         /* the jobs that are running */
};

/* With those of the lanes. */
static inline unsigned count_teams(const WeftPool *pool) {
    return pool->n_teams + N_LANES - 1;
}

/* As weft_pool_new(). `cpus` is NULL, or has one for each thread. */
WeftStatus pool_new_on(const Cpu *cpus, unsigned threads, WeftPool **out, WeftError *error);

/* NULL if memory ran out. */
Scratch *scratch_new(size_t size);
void scratch_free(Scratch *scratch);

/* Sees that each of `lanes` (a bit for each) has its threads, and each of them enough scratch. */
WeftStatus pool_prepare(WeftPool *pool, unsigned lanes, size_t scratch_bytes, WeftError *error);

/* Opens the job to the pool's threads. Returns its seat, or N_SEATS if all are taken. */
unsigned pool_seat(WeftPool *pool, WeftJob *job);

/* Returns once no other thread is touching the job. */
void pool_unseat(WeftPool *pool, unsigned seat);
