/* Finding tiles: a step that was kept, a share that is on offer, or the far half of another worker's range.
 * Each function here that is given no `batch` only looks. */
#include "pool/job.h"

enum {
    LOOK_AHEAD = 16
}; /* ready steps that a worker searches for a share of its own before it takes another's */

/* An outsider helps a group only while all its members are occupied. */
static bool may_help(const Hand *hand, uint32_t s) {
    const WeftJob *job = hand->job;
    Crew crew = crew_of(job, &job->steps->steps[s]);
    if (is_member(hand, crew))
        return true;
    for (unsigned place = crew.first; place < crew.first + crew.count; place++)
        if (!atomic_load(place ? &job->pool->workers[place].busy : &job->caller_busy))
            return false;
    return true;
}

uint32_t next_ready(const Hand *hand, unsigned team, uint32_t from) {
    bool hid = false;
    uint32_t step = ready_set_next(&hand->job->offers[team].ready, from, &hid);
    if (hid && hand->lane == WEFT_LANE_COMPUTE) /* nobody else looks at a lane's steps */
        call_workers(hand, UINT32_MAX);
    return step;
}

/* ---- Shares ---- */

/* The members of the team whose shares of a step on offer are as good as this thread's own. */
static uint32_t own_shares(const Hand *hand, unsigned team, uint32_t s) {
    const Step *step = &hand->job->steps->steps[s];
    if (team != hand->team)
        return 0;
    if (step->tiles == step->task_tiles && (step->tiny || step->tiles == 1))
        return is_member(hand, crew_of(hand->job, step)) ? WHOLE_BENCH : 0;
    return 1u << (hand->place - hand->job->pool->teams[team].first);
}

/* Claims the last share that is left among `wanted`. */
static bool claim_share(Hand *hand, unsigned team, uint32_t s, uint32_t wanted, Batch *batch) {
    WeftJob *job = hand->job;
    _Atomic uint32_t *unclaimed = &job->offers[team].portions[s].unclaimed;
    uint32_t left = atomic_load_explicit(unclaimed, memory_order_relaxed), member;
    do {
        if (!(left & wanted) || !batch)
            return left & wanted;
        member = 31 - __builtin_clz(left & wanted);
    } while (!atomic_compare_exchange_weak(unclaimed, &left, left & ~(1u << member)));
    if (left == 1u << member)
        ready_set_remove(&job->offers[team].ready, s);
    const Step *step = &job->steps->steps[s];
    unsigned place = job->pool->teams[team].first + member;
    *batch =
        (Batch){s, share_start(step, &job->states[s], place), share_start(step, &job->states[s], place + 1),
                team, .stolen = !(own_shares(hand, team, s) >> member & 1)};
    return true;
}

static bool claim_ready(Hand *hand, unsigned team, Batch *batch) {
    const Portion *portions = hand->job->offers[team].portions;
    for (;;) {
        uint32_t other = NO_ID, looks_left = team == hand->team ? LOOK_AHEAD : 0;
        for (uint32_t s = next_ready(hand, team, 0); s != NO_ID; s = next_ready(hand, team, s + 1)) {
            if (claim_share(hand, team, s, own_shares(hand, team, s), batch))
                return true;
            if (other == NO_ID && atomic_load_explicit(&portions[s].unclaimed, memory_order_relaxed) &&
                may_help(hand, s))
                other = s;
            if (other != NO_ID && looks_left-- == 0)
                break;
        }
        if (other == NO_ID)
            return false;
        if (claim_share(hand, team, other, WHOLE_BENCH, batch))
            return true;
    }
}

/* ---- Ranges ---- */

static uint32_t step_of_tile(const Steps *steps, uint32_t tile) {
    uint32_t low = 0, high = steps->count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        *(steps->steps[middle].first_tile <= tile ? &low : &high) = middle;
    }
    return low;
}

/* The team whose portion holds the tile: the inverse of share_start(). */
static unsigned team_of_tile(const WeftJob *job, uint32_t s, uint32_t tile) {
    const Step *step = &job->steps->steps[s];
    const StepState *state = &job->states[s];
    uint64_t share = ((uint64_t)(tile - step->first_tile + 1) * state->dealt.count - 1) / step->tiles;
    return job->pool->team_of[state->dealt.first + share];
}

static bool steal_from(Hand *hand, unsigned place, Batch *batch) {
    const WeftJob *job = hand->job;
    _Atomic uint64_t *range = &job->ranges[place].tiles;
    uint64_t held = atomic_load(range);
    for (uint32_t first, end; first = (uint32_t)held, end = held >> 32, first < end;) {
        uint32_t s = step_of_tile(job->steps, first), middle = first + (end - first) / 2;
        if (!may_help(hand, s))
            return false;
        if (!batch)
            return true;
        if (atomic_compare_exchange_weak(range, &held, pack_range(first, middle))) {
            *batch = (Batch){s, middle, end, team_of_tile(job, s, middle), .stolen = true};
            return true;
        }
    }
    return false;
}

/* Thieves start at different members, each after its own place. */
static bool steal_range(Hand *hand, unsigned t, Batch *batch) {
    const WeftPool *pool = hand->job->pool;
    const Team *team = &pool->teams[t];
    uint32_t holders = pool->n_teams > 1 ? atomic_load(&hand->job->offers[t].holders) : WHOLE_BENCH;
    for (unsigned i = 1; holders && i <= team->count; i++) {
        unsigned member = (hand->place + i) % team->count;
        if (holders >> member & 1 && steal_from(hand, team->first + member, batch))
            return true;
    }
    return false;
}

bool find_batch(Hand *hand, Batch *batch) {
    const WeftPool *pool = hand->job->pool;
    if (hand->kept.count && batch) {
        *batch = whole_step(hand->job, take_kept(hand->job, &hand->kept));
        return true;
    }
    if (hand->lane != WEFT_LANE_COMPUTE)
        return claim_ready(hand, hand->team, batch);
    const uint16_t *teams = pool->teams[hand->team].by_distance;
    for (unsigned i = 0; i < pool->n_teams; i++)
        if (claim_ready(hand, teams[i], batch) || steal_range(hand, teams[i], batch))
            return true;
    return false;
}
