#include "pool/pool.h"

#include "base/pages.h"
#include "base/thread.h"
#include "pool/float_mode.h"
#include "pool/job.h"
#include <stdlib.h>

enum { MOST_THREADS = 4096, LEAST_MAPPED_BYTES = 128 << 10 };

static unsigned count_workers(const WeftPool *pool) {
    return pool->n_threads + N_LANES - 1;
}

Scratch *scratch_new(size_t size) {
    Scratch *scratch = malloc(sizeof *scratch);
    if (scratch)
        *scratch = (Scratch){size, pages_alloc(size)};
    if (!scratch || scratch->bytes)
        return scratch;
    free(scratch);
    return NULL;
}

void scratch_free(Scratch *scratch) {
    if (scratch)
        pages_free(scratch->bytes, scratch->size);
    free(scratch);
}

/* The worker says which job it is about to touch, then checks that the job is still seated; the caller
 * empties the seat, then checks that nobody has said so. One of the two must see the other.
 * If it `only_looks`, it returns whether there is work. */
static bool visit(Worker *worker, WeftJob *_Atomic *seat, bool only_looks) {
    WeftJob *job = atomic_load(seat);
    if (!job)
        return false;
    bool has_work = false;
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
            .team = worker->pool->team_of[worker->index],
            .lane = worker->lane,
            .busy = &worker->busy,
            .scratch = worker->scratch ? worker->scratch->bytes : NULL,
        };
        if (only_looks)
            has_work = sees_work(&hand);
        else
            work_on_job(&hand);
    }
    atomic_store_explicit(&worker->visiting, NULL, memory_order_release);
    bell_ring(&worker->left);
    return has_work;
}

static bool visit_all(Worker *worker, bool only_looks) {
    WeftPool *pool = worker->pool;
    for (unsigned i = 0, n_seats = atomic_load(&pool->n_seats); i < n_seats; i++)
        if (visit(worker, &pool->seats[(worker->index + i) % n_seats], only_looks))
            return true;
    return false;
}

/* Within its cache's processors the system still moves it, away from a busy one. If this fails, it only runs
 * anywhere. */
static void stay_near_team(const Worker *worker, const Team *team) {
    const WeftPool *pool = worker->pool;
    cpu_set_t near[CPU_SETS];
    CPU_ZERO_S(sizeof near, near);
    for (const Cpu *cpu = pool->cpus; cpu < pool->cpus + pool->n_threads; cpu++)
        if (cpu->cache == team->cache && cpu->package == team->package)
            CPU_SET_S(cpu->number, sizeof near, near);
    sched_setaffinity(0, sizeof near, near);
}

static void *worker_main(void *argument) {
    static const char *const names[N_LANES] = {"weft-worker", "weft-comm", "weft-io"};
    Worker *worker = argument;
    WeftPool *pool = worker->pool;
    Team *team = &pool->teams[pool->team_of[worker->index]];
    uint32_t me = 1u << (worker->index - team->first);
    bool computes = worker->lane == WEFT_LANE_COMPUTE;
    pthread_setname_np(pthread_self(), names[worker->lane]);
    if (pool->cpus && computes)
        stay_near_team(worker, team);
    float_mode_enter();
    for (;;) {
        visit_all(worker, false);
        bench_sit(&team->bench, me);
        if (atomic_load(&pool->closing))
            return NULL;
        if (visit_all(worker, true))
            bench_stand(&team->bench, me);
        else
            bench_wait(&team->bench, me, computes); /* a lane has no core of its own to spin on */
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
    for (unsigned t = 0; pool->forks != forks && t < count_teams(pool); t++)
        pool->teams[t].bench.word = 0;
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

/* One block holds the pool and its arrays, those with the strictest alignment first. */
static WeftPool *lay_out_pool(const Cpu *cpus, unsigned threads, size_t *bytes) {
    size_t n_teams = form_teams(cpus, threads, NULL, NULL), workers = threads + N_LANES - 1;
    *bytes = ROUND_UP(sizeof(WeftPool) + workers * sizeof(Worker) + (n_teams + N_LANES - 1) * sizeof(Team) +
                          threads * sizeof(Cpu) + (workers + n_teams * n_teams) * sizeof(uint16_t),
                      CACHE_LINE);
    WeftPool *pool = aligned_alloc(CACHE_LINE, *bytes);
    if (!pool)
        return NULL;
    *pool = (WeftPool){threads, (Worker *)(pool + 1), n_teams, .forks = atomic_load(&forks),
                       .growing = PTHREAD_MUTEX_INITIALIZER};
    pool->teams = (Team *)(pool->workers + workers);
    Cpu *own_cpus = (Cpu *)(pool->teams + count_teams(pool));
    pool->team_of = (uint16_t *)(own_cpus + threads);
    pool->cpus = cpus ? memcpy(own_cpus, cpus, threads * sizeof *cpus) : NULL;
    form_teams(cpus, threads, pool->teams, pool->team_of + workers);
    return pool;
}

WeftStatus pool_new_on(const Cpu *cpus, unsigned threads, WeftPool **out, WeftError *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    size_t bytes;
    WeftPool *pool = lay_out_pool(cpus, threads, &bytes);
    if (!pool)
        return error_no_memory(error, bytes);
    for (unsigned lane = 1; lane < N_LANES; lane++)
        pool->teams[pool->n_teams + lane - 1] = (Team){.first = threads + lane - 1, .count = 1};
    for (unsigned i = 0, t = 0; i < count_workers(pool); i++) {
        t += i == pool->teams[t].first + pool->teams[t].count;
        pool->team_of[i] = (uint16_t)t;
        pool->workers[i] = (Worker){.pool = pool, .index = i, .lane = i < threads ? 0 : i - threads + 1};
    }
    WeftStatus status = pool_prepare(pool, 1u << WEFT_LANE_COMPUTE, 0, error);
    if (status == WEFT_OK)
        *out = pool;
    else
        weft_pool_free(pool);
    return status;
}

/* A pool minds the caches only if it has a thread for each allowed processor. A smaller one would have to
 * choose among them, and the system knows better which are free. NULL if there is nothing to mind. */
static Cpu *find_caches(unsigned threads) {
    cpu_set_t allowed[CPU_SETS];
    if (threads <= 2 || sched_getaffinity(0, sizeof allowed, allowed) != 0 ||
        (unsigned)CPU_COUNT_S(sizeof allowed, allowed) != threads)
        return NULL;
    Cpu *cpus = calloc(threads, sizeof *cpus);
    if (cpus)
        list_cpus("/sys/devices/system/cpu", allowed, cpus);
    if (cpus && (cpus[0].cache != cpus[threads - 1].cache || cpus[0].package != cpus[threads - 1].package))
        return cpus;
    free(cpus);
    return NULL;
}

WeftStatus weft_pool_new(unsigned threads, WeftPool **out, WeftError *error) {
    *out = NULL;
    if (threads > MOST_THREADS)
        return error_set(error, WEFT_INVALID, "a pool has at most %d threads, not %u", MOST_THREADS, threads);
    threads = threads ? threads : weft_default_threads();
    Cpu *cpus = find_caches(threads);
    WeftStatus status = pool_new_on(cpus, threads, out, error);
    free(cpus);
    return status;
}

void weft_pool_free(WeftPool *pool) {
    if (!pool)
        return;
    forget_parents_threads(pool);
    atomic_store(&pool->closing, true);
    for (unsigned t = 0; t < count_teams(pool); t++)
        bench_call(&pool->teams[t].bench, WHOLE_BENCH);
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
        if (worker->pool->cpus) /* a smaller block would share pages that this thread has touched */
            scratch_bytes = MAX(scratch_bytes, LEAST_MAPPED_BYTES);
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
