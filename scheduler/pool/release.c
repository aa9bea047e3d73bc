/* Releasing the steps that waited for finished tiles, and calling one idle worker for each share of them. */
#include "pool/job.h"

enum { MOST_KEPT = 16 }; /* tiny steps beyond this many are worth sharing after all */

Crew crew_of(const WeftJob *job, const Step *step) {
    uint64_t n_threads = job->pool->n_threads;
    if (step->lane != WEFT_LANE_COMPUTE)
        return (Crew){n_threads + step->lane - 1, 1};
    if (step->group == 0)
        return (Crew){0, n_threads};
    unsigned first = (step->group - 1) * n_threads / job->steps->n_groups;
    unsigned end = step->group * n_threads / job->steps->n_groups;
    return (Crew){first, MAX(end - first, 1)};
}

/* ---- Calling ---- */

static uint32_t idle_members(const WeftJob *job, unsigned team) {
    return bench_sitting(&job->pool->teams[team].bench) |
           (team == 0 ? bench_sitting(&job->callers_bench) : 0);
}

/* Returns how many of them were idle. */
static uint32_t call_members(WeftJob *job, unsigned team, uint32_t members) {
    uint32_t called = bench_call(&job->pool->teams[team].bench, members);
    if (team == 0 && members & CALLER)
        called |= bench_call(&job->callers_bench, CALLER);
    return __builtin_popcount(called);
}

void call_workers(const Hand *hand, uint32_t count) {
    const WeftPool *pool = hand->job->pool;
    const uint16_t *teams = pool->teams[hand->lane == WEFT_LANE_COMPUTE ? hand->team : 0].by_distance;
    for (unsigned i = 0; count && i < pool->n_teams; i++)
        for (uint32_t idle; count && (idle = idle_members(hand->job, teams[i]));) {
            while ((uint32_t)__builtin_popcount(idle) > count)
                idle &= ~(1u << (31 - __builtin_clz(idle)));
            count -= call_members(hand->job, teams[i], idle);
        }
}

/* The shares whose own workers were busy go to any others, but for one that this thread is about to take.
 * With groups, not every worker may take every share, so all must look. */
static void call_for_the_rest(Hand *hand) {
    bool takes_one = hand->lane == WEFT_LANE_COMPUTE && hand->kept.count == 0;
    if (hand->untold)
        call_workers(hand, hand->job->steps->n_groups ? UINT32_MAX : hand->untold - takes_one);
    hand->untold = 0;
}

/* ---- Releasing ---- */

/* A band goes to the workers that would have got its tiles from the whole task: they have made the same band
 * of the task before. A whole task for one worker stays near the one that has made its last input. */
static Crew deal(const Hand *hand, const Step *step, Crew crew) {
    if (step->tiles < step->task_tiles) {
        unsigned first = (uint64_t)step->tiles_before * crew.count / step->task_tiles;
        unsigned end = (uint64_t)(step->tiles_before + step->tiles) * crew.count / step->task_tiles;
        return (Crew){crew.first + first, step->tiny ? 1 : MIN(MAX(end - first, 1), step->tiles)};
    }
    unsigned shares = step->tiny ? 1 : MIN(step->tiles, crew.count);
    return (Crew){shares == 1 && is_member(hand, crew) ? hand->place : crew.first, shares};
}

static void offer(Hand *hand, uint32_t s, Crew dealt) {
    WeftJob *job = hand->job;
    const WeftPool *pool = job->pool;
    const Step *step = &job->steps->steps[s];
    StepState *state = &job->states[s];
    unsigned first_team = pool->team_of[dealt.first],
             last_team = pool->team_of[dealt.first + dealt.count - 1];
    state->dealt.first = (uint16_t)dealt.first;
    state->dealt.count = (uint16_t)dealt.count;
    atomic_store_explicit(&state->unfinished, last_team + 1 - first_team, memory_order_relaxed);
    for (unsigned t = first_team; t <= last_team; t++) {
        const Team *team = &pool->teams[t];
        unsigned first = MAX(team->first, dealt.first);
        unsigned end = MIN(team->first + team->count, dealt.first + dealt.count);
        uint32_t members = ((1u << (end - first)) - 1) << (first - team->first);
        Portion *portion = &job->offers[t].portions[s];
        atomic_store_explicit(&portion->unfinished,
                              share_start(step, state, end) - share_start(step, state, first),
                              memory_order_relaxed);
        atomic_store_explicit(&portion->unclaimed, members, memory_order_release);
        ready_set_add(&job->offers[t].ready, s);
        uint32_t called = call_members(job, t, members);
        hand->untold += step->lane == WEFT_LANE_COMPUTE ? end - first - called : 0;
    }
}

static void keep(const WeftJob *job, Kept *kept, uint32_t s) {
    job->states[s].next_kept = kept->last; /* a stack: tiny steps overtake a long one */
    *kept = (Kept){kept->count + 1, s};
}

static bool should_keep(Hand *hand, uint32_t s, Crew crew) {
    const Step *step = &hand->job->steps->steps[s];
    if (!is_member(hand, crew))
        return false;
    if (step->tiny)
        return hand->kept.count < MOST_KEPT;
    return step->tiles == 1 && hand->kept.count == 0 && next_ready(hand, hand->team, 0) > s;
}

static void release(Hand *hand, uint32_t s) {
    const Step *step = &hand->job->steps->steps[s];
    Crew crew = crew_of(hand->job, step);
    if (step->tiles == 0)
        keep(hand->job, &hand->joins, s);
    else if (should_keep(hand, s, crew))
        keep(hand->job, &hand->kept, s);
    else
        offer(hand, s, deal(hand, step, crew));
}

/* True for the thread that brings the count to 0. One that finds all the rest its own needs no atomic change.
 */
static bool count_down(_Atomic uint32_t *count, uint32_t by) {
    return atomic_load_explicit(count, memory_order_acquire) == by ||
           atomic_fetch_sub_explicit(count, by, memory_order_acq_rel) == by;
}

static void finish_step(Hand *hand, uint32_t s) {
    WeftJob *job = hand->job;
    EACH (succ, job->steps->succs[s])
        if (job->steps->steps[*succ].n_preds == 1 || count_down(&job->states[*succ].waiting, 1))
            release(hand, *succ);
    if (job->steps->succs[s].count == 0 && atomic_fetch_sub(&job->sinks_left, 1) == 1)
        bench_call(&job->callers_bench, CALLER);
}

static void settle(Hand *hand) {
    while (hand->joins.count)
        finish_step(hand, take_kept(hand->job, &hand->joins));
    call_for_the_rest(hand);
}

void release_first_steps(Hand *hand) {
    for (uint32_t s = 0; s < hand->job->steps->count; s++)
        if (hand->job->steps->steps[s].n_preds == 0)
            release(hand, s);
    settle(hand);
}

void finish_tiles(Hand *hand, Batch batch, uint32_t n_tiles) {
    WeftJob *job = hand->job;
    if (n_tiles < job->steps->steps[batch.step].tiles &&
        !(count_down(&job->offers[batch.team].portions[batch.step].unfinished, n_tiles) &&
          count_down(&job->states[batch.step].unfinished, 1)))
        return;
    finish_step(hand, batch.step);
    settle(hand);
}
