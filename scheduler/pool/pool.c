#include "pool/pool.h"

#include "base/pages.h"
#include "base/thread.h"
#include "pool/float_mode.h"
#include "pool/job.h"
#include <stdlib.h>

enum { MOST_THREADS = 4096 };

static unsigned count_workers(const WeftPool *pool) {
    return pool->n_threads + N_LANES - 1;
}

Scratch *scratch_new(size_t size) {
    Scratch *scratch = size < PTRDIFF_MAX ? pages_alloc(sizeof *scratch + size) : NULL;
    if (scratch)
        scratch->size = size;
    return scratch;
}

void scratch_free(Scratch *scratch) {
    if (scratch)
        pages_free(scratch, sizeof *scratch + scratch->size);
}

/* The worker says which job it is about to touch, then checks that the job is still seated; the caller
 * empties the seat, then checks that nobody has said so. One of the two must see the other. */
static bool visit(Worker *worker, WeftJob *_Atomic *seat) {
    WeftJob *job = atomic_load(seat);
    if (!job)
        return false;
    bool worked = false;
    atomic_store(&worker->visiting, job);
    if (atomic_load(seat) == job) {
        if (atomic_load(&worker->larger_scratch)) {
            scratch_free(worker->scratch);
            worker->scratch = atomic_exchange(&worker->larger_scratch, NULL);
        }
        Hand hand = {
            .job = job,
            .place = worker->index,
            .worker = worker->index,
            .lane = worker->lane,
            .busy = &worker->busy,
            .scratch = worker->scratch ? worker->scratch->bytes : NULL,
        };
        worked = work_on_job(&hand);
    }
    atomic_store_explicit(&worker->visiting, NULL, memory_order_release);
    bell_ring(&worker->left);
    return worked;
}

static void *worker_main(void *argument) {
    static const char *const names[N_LANES] = {"weft-worker", "weft-comm", "weft-io"};
    Worker *worker = argument;
    WeftPool *pool = worker->pool;
    Bell *news = &pool->news[worker->lane].bell;
    pthread_setname_np(pthread_self(), names[worker->lane]);
    float_mode_enter();
    for (;;) {
        uint32_t heard = bell_rings(news);
        if (atomic_load(&pool->closing))
            return NULL;
        bool worked = false;
        for (unsigned i = 0, n_seats = atomic_load(&pool->n_seats); i < n_seats; i++)
            worked |= visit(worker, &pool->seats[(worker->index + i) % n_seats]);
        if (worked)
            continue;
        if (worker->lane == WEFT_LANE_COMPUTE)
            bell_wait(news, heard);
        else
            bell_sleep(news, heard); /* a lane has no core of its own to spin on */
    }
}

static atomic_uint forks; /* between the first process and this one */

static void count_fork(void) {
    atomic_fetch_add(&forks, 1);
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, count_fork);
}

/* A forked child has the pool's memory but none of its threads. It starts its own when it needs them. */
static void forget_parents_threads(WeftPool *pool) {
    if (atomic_load(&pool->forks) == atomic_load(&forks))
        return;
    pthread_mutex_lock(&pool->growing);
    for (unsigned i = 0; pool->forks != forks && i < count_workers(pool); i++) {
        pool->workers[i].started = pool->workers[i].busy = false;
        pool->workers[i].visiting = NULL;
    }
    for (unsigned seat = 0; pool->forks != forks && seat < N_SEATS; seat++)
        pool->seats[seat] = NULL;
    atomic_store(&pool->forks, atomic_load(&forks));
    pthread_mutex_unlock(&pool->growing);
}

static WeftStatus start_worker(Worker *worker, WeftError *error) {
    if (!thread_start(&worker->thread, worker_main, worker))
        return error_errno(error, "cannot start thread %u", worker->index);
    atomic_store(&worker->started, true);
    return WEFT_OK;
}

WeftStatus weft_pool_new(unsigned threads, WeftPool **out, WeftError *error) {
    *out = NULL;
    if (threads > MOST_THREADS)
        return error_set(error, WEFT_INVALID, "a pool has at most %d threads, not %u", MOST_THREADS, threads);
    threads = threads ? threads : weft_default_threads();
    size_t bytes = sizeof(WeftPool) + (threads + N_LANES - 1) * sizeof(Worker);
    WeftPool *pool = aligned_alloc(CACHE_LINE, bytes);
    if (!pool)
        return error_no_memory(error, bytes);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    *pool = (WeftPool){threads, (Worker *)(pool + 1), .forks = atomic_load(&forks),
                       .growing = PTHREAD_MUTEX_INITIALIZER};
    for (unsigned i = 0; i < count_workers(pool); i++)
        pool->workers[i] = (Worker){.pool = pool, .index = i, .lane = i < threads ? 0 : i - threads + 1};
    WeftStatus status = pool_prepare(pool, 1u << WEFT_LANE_COMPUTE, 0, error);
    if (status == WEFT_OK)
        *out = pool;
    else
        weft_pool_free(pool);
    return status;
}

void weft_pool_free(WeftPool *pool) {
    if (!pool)
        return;
    forget_parents_threads(pool);
    atomic_store(&pool->closing, true);
    for (int lane = 0; lane < N_LANES; lane++)
        bell_ring(&pool->news[lane].bell);
    for (Worker *worker = pool->workers; worker < pool->workers + count_workers(pool); worker++) {
        if (atomic_load(&worker->started))
            pthread_join(worker->thread, NULL);
        scratch_free(worker->scratch);
        scratch_free(atomic_load(&worker->larger_scratch));
    }
    pthread_mutex_destroy(&pool->growing);
    free(pool);
}

unsigned weft_pool_threads(const WeftPool *pool) {
    return pool->n_threads;
}

/* The worker may be using its scratch for another job, so it makes the exchange itself. */
static WeftStatus equip(Worker *worker, size_t scratch_bytes, WeftError *error) {
    if (atomic_load(&worker->promised_scratch) < scratch_bytes) {
        Scratch *larger = scratch_new(scratch_bytes);
        if (!larger)
            return error_no_memory(error, scratch_bytes);
        scratch_free(atomic_exchange(&worker->larger_scratch, larger));
        atomic_store(&worker->promised_scratch, scratch_bytes);
    }
    return atomic_load(&worker->started) ? WEFT_OK : start_worker(worker, error);
}

WeftStatus pool_prepare(WeftPool *pool, unsigned lanes, size_t scratch_bytes, WeftError *error) {
    forget_parents_threads(pool);
    for (Worker *worker = pool->workers + 1; worker < pool->workers + count_workers(pool); worker++) {
        bool equipped =
            atomic_load(&worker->started) && atomic_load(&worker->promised_scratch) >= scratch_bytes;
        if (equipped || !(lanes >> worker->lane & 1))
            continue;
        pthread_mutex_lock(&pool->growing);
        WeftStatus status = equip(worker, scratch_bytes, error);
        pthread_mutex_unlock(&pool->growing);
        TRY(status);
    }
    return WEFT_OK;
}

unsigned pool_seat(WeftPool *pool, WeftJob *job) {
    for (unsigned seat = 0; seat < N_SEATS; seat++) {
        WeftJob *empty = NULL;
        if (atomic_load(&pool->seats[seat]) ||
            !atomic_compare_exchange_strong(&pool->seats[seat], &empty, job))
            continue;
        unsigned n_seats = atomic_load(&pool->n_seats);
        while (n_seats <= seat && !atomic_compare_exchange_weak(&pool->n_seats, &n_seats, seat + 1))
            continue;
        return seat;
    }
    return N_SEATS;
}

void pool_unseat(WeftPool *pool, unsigned seat) {
    WeftJob *job = atomic_exchange(&pool->seats[seat], NULL);
    for (Worker *worker = pool->workers + 1; worker < pool->workers + count_workers(pool); worker++)
        for (uint32_t heard; heard = bell_rings(&worker->left), atomic_load(&worker->visiting) == job;)
            bell_wait(&worker->left, heard);
}
