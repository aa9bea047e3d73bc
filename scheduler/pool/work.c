/* Running tiles. */
#include "pool/job.h"

#include "base/clock.h"

static _Thread_local const Hand *hand_of_thread;

const Hand *current_hand(void) {
    return hand_of_thread;
}

static bool has_stopped(WeftJob *job) {
    if (atomic_load_explicit(&job->failure, memory_order_relaxed))
        return true;
    for (const WeftJob *outer = job->outer; outer; outer = outer->outer)
        if (atomic_load_explicit(&outer->failure, memory_order_relaxed)) {
            job_stop(job, WEFT_CANCELLED, NO_ID);
            return true;
        }
    return false;
}

bool weft_tile_should_stop(void) {
    return hand_of_thread && has_stopped(hand_of_thread->job);
}

/* Takes the first tile of this worker's own range, unless thieves have left none. */
static bool take_next(_Atomic uint64_t *range) {
    uint64_t held = atomic_load_explicit(range, memory_order_relaxed);
    while ((uint32_t)held < held >> 32)
        if (atomic_compare_exchange_weak_explicit(range, &held, held + 1, memory_order_relaxed,
                                                  memory_order_relaxed))
            return true;
    return false;
}

/* A tile's time starts where the last one's ended, so it includes what the pool does in between. */
static void time_tile(Hand *hand, uint64_t *least_ns) {
    uint64_t start = hand->clock_ns;
    hand->clock_ns = clock_ns();
    *least_ns = MIN(*least_ns, MAX(hand->clock_ns - start, 1));
}

/* With a `range`, it holds the batch's tiles after the first. Returns how many tiles were done. */
static uint32_t run_tiles(Hand *hand, Batch batch, _Atomic uint64_t *range) {
    WeftJob *job = hand->job;
    const WeftRun *run = &job->run;
    const Step *step = &job->steps->steps[batch.step];
    WeftSpan span = {step->task, step->tiles_before + batch.first - step->first_tile, .worker = hand->worker,
                     .stolen = batch.stolen};
    span.start_ns = run->observer ? clock_ns() : 0;
    for (; span.n_tiles < batch.end - batch.first && !has_stopped(job) &&
           (!range || span.n_tiles == 0 || take_next(range));
         span.n_tiles++) {
        WeftStatus status =
            run->tile(run->context, span.task, span.first_tile + span.n_tiles, hand->scratch, hand->worker);
        if (status != WEFT_OK)
            job_stop(job, status, span.task);
        if (run->least_ns)
            time_tile(hand, &run->least_ns[batch.first + span.n_tiles]);
    }
    if (run->observer && span.n_tiles) {
        span.end_ns = clock_ns();
        run->observer(run->observer_context, &span);
    }
    return span.n_tiles;
}

/* Lets others steal all but the batch's first tile. A lone team needs no list of holders. */
static uint32_t run_sharing(Hand *hand, Batch batch) {
    WeftJob *job = hand->job;
    _Atomic uint64_t *range = &job->ranges[hand->place].tiles;
    _Atomic uint32_t *holders = job->pool->n_teams > 1 ? &job->offers[hand->team].holders : NULL;
    uint32_t me = 1u << (hand->place - job->pool->teams[hand->team].first);
    atomic_store(range, pack_range(batch.first + 1, batch.end));
    if (holders)
        atomic_fetch_or(holders, me);
    call_workers(hand, job->steps->n_groups ? UINT32_MAX : batch.end - batch.first - 1);
    uint32_t n_tiles = run_tiles(hand, batch, range);
    if (holders)
        atomic_fetch_and_explicit(holders, ~me, memory_order_relaxed);
    return n_tiles;
}

/* Outsiders may have passed over a group's tiles while this member looked free. */
static void become_busy(Hand *hand) {
    if (!hand->job->steps->n_groups || hand->lane != WEFT_LANE_COMPUTE) {
        atomic_store_explicit(hand->busy, true, memory_order_relaxed);
        return;
    }
    atomic_store(hand->busy, true);
    if (find_batch(hand, NULL))
        call_workers(hand, UINT32_MAX);
}

static void run_batch(Hand *hand, Batch batch) {
    WeftJob *job = hand->job;
    bool shared = batch.end - batch.first > 1 && !step_is_serial(&job->steps->steps[batch.step]);
    hand->clock_ns = job->run.least_ns ? clock_ns() : 0;
    become_busy(hand);
    uint32_t n_tiles = shared ? run_sharing(hand, batch) : run_tiles(hand, batch, NULL);
    atomic_store_explicit(hand->busy, false, memory_order_relaxed);
    if (!has_stopped(job))
        finish_tiles(hand, batch, n_tiles);
}

void work_on_job(Hand *hand) {
    const Hand *outer = hand_of_thread;
    hand_of_thread = hand;
    for (Batch batch; !has_stopped(hand->job) && find_batch(hand, &batch);)
        run_batch(hand, batch);
    hand_of_thread = outer;
}

bool sees_work(Hand *hand) {
    return !has_stopped(hand->job) && find_batch(hand, NULL);
}

void work_in_order(Hand *hand) {
    const Hand *outer = hand_of_thread;
    hand_of_thread = hand;
    hand->clock_ns = hand->job->run.least_ns ? clock_ns() : 0;
    for (uint32_t s = 0; s < hand->job->steps->count && !has_stopped(hand->job); s++)
        run_tiles(hand, whole_step(hand->job, s), NULL);
    hand_of_thread = outer;
}
