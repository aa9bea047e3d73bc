/* Finding tiles, running them, and releasing the steps that waited for them. */
#include "pool/job.h"

#include "base/clock.h"

enum {
    MOST_SHARES = 64, /* the bits of StepState.unclaimed */
    MOST_KEPT = 16,   /* tiny steps beyond this many are worth sharing after all */
    LOOK_AHEAD = 16, /* ready steps that a worker searches for a share of its own before it takes another's */
};

/* Tiles of one step, in the numbering of the whole schedule. */
typedef struct {
    uint32_t step, first, end;
    bool stolen;
} Batch;

/* The places of the workers that a step prefers. */
typedef struct {
    unsigned first, count;
} Crew;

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

/* ---- Who runs what ---- */

static Crew crew_of(const WeftJob *job, const Step *step) {
    uint64_t n_threads = job->pool->n_threads;
    if (step->lane != WEFT_LANE_COMPUTE)
        return (Crew){n_threads + step->lane - 1, 1};
    if (step->group == 0)
        return (Crew){0, n_threads};
    unsigned first = (step->group - 1) * n_threads / job->steps->n_groups;
    unsigned end = step->group * n_threads / job->steps->n_groups;
    return (Crew){first, MAX(end - first, 1)};
}

static bool is_member(const Hand *hand, Crew crew) {
    return hand->place - crew.first < crew.count;
}

/* An outsider helps a group only while all its members are occupied. */
static bool may_help(const Hand *hand, Crew crew) {
    if (is_member(hand, crew))
        return true;
    for (unsigned place = crew.first; place < crew.first + crew.count; place++)
        if (!atomic_load_explicit(place ? &hand->job->pool->workers[place].busy : &hand->job->caller_busy,
                                  memory_order_relaxed))
            return false;
    return true;
}

static unsigned count_shares(const Step *step, Crew crew) {
    return step->tiny ? 1 : MIN(MIN(step->tiles, crew.count), MOST_SHARES);
}

static uint64_t own_share(const Hand *hand, const Step *step, Crew crew) {
    return is_member(hand, crew) ? 1ull << (hand->place - crew.first) % count_shares(step, crew) : 0;
}

static uint32_t next_ready(Hand *hand, uint32_t from) {
    bool hid = false;
    uint32_t step = ready_set_next(&hand->job->ready[hand->lane], from, &hid);
    hand->lanes_to_tell |= (unsigned)hid << hand->lane;
    return step;
}

static void tell_others(Hand *hand) {
    for (int lane = 0; lane < N_LANES; lane++)
        if (hand->lanes_to_tell >> lane & 1)
            bell_ring(&hand->job->pool->news[lane].bell);
    if (hand->lanes_to_tell >> WEFT_LANE_COMPUTE & 1 && hand->place != 0)
        bell_ring(&hand->job->news);
    hand->lanes_to_tell = 0;
}

/* ---- Releasing steps ---- */

static bool should_keep(Hand *hand, uint32_t s, Crew crew) {
    const Step *step = &hand->job->steps->steps[s];
    if (step->tiles == 0)
        return true;
    if (!is_member(hand, crew))
        return false;
    if (step->tiny)
        return hand->n_kept < MOST_KEPT;
    return step->tiles == 1 && hand->n_kept == 0 && next_ready(hand, 0) > s;
}

static void release(Hand *hand, uint32_t s) {
    WeftJob *job = hand->job;
    const Step *step = &job->steps->steps[s];
    Crew crew = crew_of(job, step);
    atomic_store_explicit(&job->states[s].unfinished, step->tiles, memory_order_relaxed);
    if (should_keep(hand, s, crew)) {
        job->states[s].next_kept = hand->last_kept; /* a stack: tiny steps overtake a long one */
        hand->last_kept = s;
        hand->n_kept++;
        return;
    }
    atomic_store_explicit(&job->states[s].unclaimed, UINT64_MAX >> (64 - count_shares(step, crew)),
                          memory_order_release);
    ready_set_add(&job->ready[step->lane], s);
    hand->lanes_to_tell |= 1u << step->lane;
}

void release_first_steps(Hand *hand) {
    for (uint32_t s = 0; s < hand->job->steps->count; s++)
        if (hand->job->steps->steps[s].n_preds == 0)
            release(hand, s);
    tell_others(hand);
}

/* True for the thread that brings the count to 0. Whoever has the whole of it needs no atomic change. */
static bool count_down(_Atomic uint32_t *count, uint32_t by, uint32_t whole) {
    return by == whole || atomic_fetch_sub_explicit(count, by, memory_order_acq_rel) == by;
}

static void finish_tiles(Hand *hand, uint32_t s, uint32_t n_tiles) {
    WeftJob *job = hand->job;
    const Steps *steps = job->steps;
    if (!count_down(&job->states[s].unfinished, n_tiles, steps->steps[s].tiles))
        return;
    EACH (succ, steps->succs[s])
        if (count_down(&job->states[*succ].waiting, 1, steps->steps[*succ].n_preds))
            release(hand, *succ);
    if (steps->succs[s].count == 0 && atomic_fetch_sub(&job->sinks_left, 1) == 1)
        bell_ring(&job->news);
}

/* ---- Finding tiles ---- */

static uint64_t pack_range(uint32_t first, uint32_t end) {
    return (uint64_t)end << 32 | first;
}

static Batch whole_step(const WeftJob *job, uint32_t s) {
    const Step *step = &job->steps->steps[s];
    return (Batch){s, step->first_tile, step->first_tile + step->tiles};
}

/* Claims the last share that is left among `wanted`. */
static bool claim_share(Hand *hand, uint32_t s, uint64_t wanted, Batch *batch) {
    WeftJob *job = hand->job;
    _Atomic uint64_t *unclaimed = &job->states[s].unclaimed;
    uint64_t left = atomic_load_explicit(unclaimed, memory_order_relaxed), share;
    do {
        if (!(left & wanted))
            return false;
        share = 63 - __builtin_clzll(left & wanted);
    } while (!atomic_compare_exchange_weak(unclaimed, &left, left & ~(1ull << share)));
    const Step *step = &job->steps->steps[s];
    if (left == 1ull << share)
        ready_set_remove(&job->ready[step->lane], s);
    Crew crew = crew_of(job, step);
    unsigned n_shares = count_shares(step, crew);
    *batch = (Batch){s, step->first_tile + step->tiles * share / n_shares,
                     step->first_tile + step->tiles * (share + 1) / n_shares,
                     .stolen = own_share(hand, step, crew) != 1ull << share};
    return true;
}

static bool claim_ready(Hand *hand, Batch *batch) {
    const WeftJob *job = hand->job;
    for (;;) {
        uint32_t other = NO_ID, looks_left = LOOK_AHEAD;
        for (uint32_t s = next_ready(hand, 0); s != NO_ID && looks_left; s = next_ready(hand, s + 1)) {
            const Step *step = &job->steps->steps[s];
            Crew crew = crew_of(job, step);
            if (claim_share(hand, s, own_share(hand, step, crew), batch))
                return true;
            if (other != NO_ID)
                looks_left--;
            else if (atomic_load_explicit(&job->states[s].unclaimed, memory_order_relaxed) &&
                     may_help(hand, crew))
                other = s;
        }
        if (other == NO_ID)
            return false;
        if (claim_share(hand, other, UINT64_MAX, batch))
            return true;
    }
}

static uint32_t step_of_tile(const Steps *steps, uint32_t tile) {
    uint32_t low = 0, high = steps->count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        *(steps->steps[middle].first_tile <= tile ? &low : &high) = middle;
    }
    return low;
}

static bool steal_range(Hand *hand, Batch *batch) {
    const WeftJob *job = hand->job;
    unsigned n_threads = job->pool->n_threads;
    for (unsigned i = 1; i < n_threads; i++) {
        _Atomic uint64_t *range = &job->ranges[(hand->place + i) % n_threads].tiles;
        uint64_t held = atomic_load_explicit(range, memory_order_relaxed);
        for (uint32_t first, end; first = (uint32_t)held, end = held >> 32, first < end;) {
            *batch = (Batch){step_of_tile(job->steps, first), first + (end - first) / 2, end, .stolen = true};
            if (!may_help(hand, crew_of(job, &job->steps->steps[batch->step])))
                break;
            if (atomic_compare_exchange_weak(range, &held, pack_range(first, batch->first)))
                return true;
        }
    }
    return false;
}

static bool find_batch(Hand *hand, Batch *batch) {
    if (hand->n_kept == 0)
        return claim_ready(hand, batch) || (hand->lane == WEFT_LANE_COMPUTE && steal_range(hand, batch));
    *batch = whole_step(hand->job, hand->last_kept);
    hand->last_kept = hand->job->states[batch->step].next_kept;
    hand->n_kept--;
    return true;
}

/* ---- Running tiles ---- */

/* Takes the first tile of this worker's own range, unless thieves have left none. */
static bool take_next(_Atomic uint64_t *range) {
    uint64_t held = atomic_load_explicit(range, memory_order_relaxed);
    while ((uint32_t)held < held >> 32)
        if (atomic_compare_exchange_weak_explicit(range, &held, held + 1, memory_order_relaxed,
                                                  memory_order_relaxed))
            return true;
    return false;
}

/* With a `range`, it holds the batch's tiles after the first. Returns how many tiles were done. */
static uint32_t run_tiles(Hand *hand, Batch batch, _Atomic uint64_t *range) {
    WeftJob *job = hand->job;
    const WeftRun *run = &job->run;
    const Step *step = &job->steps->steps[batch.step];
    WeftSpan span = {step->task, batch.first - step->first_tile, .worker = hand->worker,
                     .stolen = batch.stolen};
    span.start_ns = run->observer ? clock_ns() : 0;
    while (span.n_tiles < batch.end - batch.first && !has_stopped(job) &&
           (!range || span.n_tiles == 0 || take_next(range))) {
        WeftStatus status =
            run->tile(run->context, span.task, span.first_tile + span.n_tiles++, hand->scratch, hand->worker);
        if (status != WEFT_OK)
            job_stop(job, status, span.task);
    }
    if (run->observer && span.n_tiles) {
        span.end_ns = clock_ns();
        run->observer(run->observer_context, &span);
    }
    return span.n_tiles;
}

static void run_batch(Hand *hand, Batch batch) {
    WeftJob *job = hand->job;
    bool shared =
        batch.end - batch.first > 1 && hand->lane == WEFT_LANE_COMPUTE && !job->steps->steps[batch.step].tiny;
    _Atomic uint64_t *range = shared ? &job->ranges[hand->place].tiles : NULL;
    atomic_store_explicit(hand->busy, true, memory_order_relaxed);
    if (range)
        atomic_store_explicit(range, pack_range(batch.first + 1, batch.end), memory_order_release);
    /* Idle workers may have passed over these tiles while they changed hands, or this one looked free. */
    if ((shared && batch.stolen) || (job->steps->n_groups && (shared || next_ready(hand, 0) != NO_ID)))
        hand->lanes_to_tell |= 1u << hand->lane;
    tell_others(hand);
    uint32_t n_tiles = run_tiles(hand, batch, range);
    atomic_store_explicit(hand->busy, false, memory_order_relaxed);
    if (!has_stopped(job))
        finish_tiles(hand, batch.step, n_tiles);
    tell_others(hand);
}

bool work_on_job(Hand *hand) {
    const Hand *outer = hand_of_thread;
    hand_of_thread = hand;
    bool worked = false;
    for (Batch batch; !has_stopped(hand->job) && find_batch(hand, &batch); worked = true)
        run_batch(hand, batch);
    tell_others(hand);
    hand_of_thread = outer;
    return worked;
}

void work_in_order(Hand *hand) {
    const Hand *outer = hand_of_thread;
    hand_of_thread = hand;
    for (uint32_t s = 0; s < hand->job->steps->count && !has_stopped(hand->job); s++)
        run_tiles(hand, whole_step(hand->job, s), NULL);
    hand_of_thread = outer;
}
