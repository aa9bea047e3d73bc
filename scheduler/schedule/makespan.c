/* The time of a run on any number of workers: a simulation, and a bound that no schedule can beat. */
#include "schedule/bands.h"
#include "schedule/timing.h"

enum { N_LANES = WEFT_LANE_IO + 1 };

/* From the end of a tile until another core can start one that waited for it. Estimates are too rough for it.
 */
enum { HAND_OVER_NS = 1000 };

/* The tiles' times: measured, or else an equal part of their task's cost. */
typedef struct {
    const WeftTaskGraph *graph;
    const uint64_t *measured;
} Clock;

/* `count` tiles of the step, from its `first` on. Estimates are rounded up if `rounds_up`. */
static uint64_t time_of(Clock clock, const Step *step, uint32_t first, uint32_t count, bool rounds_up) {
    if (count == 0)
        return 0;
    if (!clock.measured) {
        __uint128_t cost = (__uint128_t)cost_of(&clock.graph->tasks.items[step->task]) * count;
        return (uint64_t)(rounds_up ? CEIL_DIV(cost, step->task_tiles) : cost / step->task_tiles);
    }
    uint64_t sum = 0;
    for (uint32_t i = 0; i < count; i++)
        sum += clock.measured[step->first_tile + first + i];
    return sum;
}

/* ---- The simulation: each free worker takes a share of the earliest step that is ready ---- */

typedef struct {
    uint32_t waiting, shares, started, finished;
} Progress;

enum { HANDED_OVER = 1 << 30 }; /* marks an event at which a step has one step less to wait for */

typedef struct {
    const Steps *steps;
    Clock clock;
    Progress *progress;
    KeyedHeap ready[N_LANES]; /* steps, earliest first */
    unsigned idle[N_LANES];
    KeyedHeap events; /* by their time: a share of a step ends, or its followers learn that all have */
    uint64_t now;
} Simulation;

static void make_ready(Simulation *sim, uint32_t s) {
    if (sim->steps->steps[s].tiles)
        keyed_push(&sim->ready[sim->steps->steps[s].lane], s, s);
    else
        keyed_push(&sim->events, sim->now, s | HANDED_OVER);
}

static void start_shares(Simulation *sim, int lane) {
    for (KeyedHeap *ready = &sim->ready[lane]; ready->count && sim->idle[lane]; sim->idle[lane]--) {
        uint32_t s = ready->items[0].id;
        const Step *step = &sim->steps->steps[s];
        Progress *progress = &sim->progress[s];
        uint32_t mine = step->tiles / progress->shares + (progress->started < step->tiles % progress->shares);
        keyed_push(&sim->events, sim->now + time_of(sim->clock, step, progress->started, mine, true), s);
        if (++progress->started == progress->shares)
            keyed_pop(ready);
    }
}

static void take_event(Simulation *sim, uint64_t hand_over) {
    Keyed event = keyed_pop(&sim->events);
    uint32_t s = event.id & ~HANDED_OVER;
    sim->now = event.key;
    if (event.id & HANDED_OVER) {
        EACH (succ, sim->steps->succs[s])
            if (--sim->progress[*succ].waiting == 0)
                make_ready(sim, *succ);
        return;
    }
    sim->idle[sim->steps->steps[s].lane]++;
    if (++sim->progress[s].finished == sim->progress[s].shares && sim->steps->succs[s].count)
        keyed_push(&sim->events, sim->now + hand_over, s | HANDED_OVER);
}

/* Tiles of one cost are dealt out in a share for each worker. Measured ones go one by one, as if stolen. */
static uint32_t count_shares(Clock clock, const Step *step, unsigned workers) {
    return step_is_serial(step) ? 1 : clock.measured ? step->tiles : MIN(step->tiles, workers);
}

static bool simulate(const Steps *steps, Clock clock, unsigned workers, uint64_t *time) {
    SCOPED_ARENA(scratch);
    Simulation sim = {steps, clock, ARENA_NEW(&scratch, Progress, steps->count), .idle = {workers, 1, 1},
                      .events = {ARENA_NEW(&scratch, Keyed, (size_t)workers + 2 + steps->count)}};
    for (int lane = 0; lane < N_LANES; lane++)
        sim.ready[lane].items = ARENA_NEW(&scratch, Keyed, steps->count);
    if (scratch.refused)
        return false;
    for (uint32_t s = 0; s < steps->count; s++) {
        sim.progress[s] = (Progress){steps->steps[s].n_preds, count_shares(clock, &steps->steps[s], workers)};
        if (steps->steps[s].n_preds == 0)
            make_ready(&sim, s);
    }
    for (;;) {
        bool is_settled = !sim.events.count || sim.events.items[0].key > sim.now;
        for (int lane = 0; is_settled && lane < N_LANES; lane++)
            start_shares(&sim, lane);
        if (sim.events.count == 0)
            break;
        take_event(&sim, clock.measured && workers > 1 ? HAND_OVER_NS : 0);
    }
    *time = sim.now;
    return true;
}

WeftStatus weft_schedule_predict_speedup(const WeftSchedule *schedule, unsigned workers, double *speedup,
                                         WeftError *error) {
    if (workers == 0)
        return error_set(error, WEFT_INVALID, "a speed-up needs at least one worker");
    Clock clock = {schedule->graph};
    uint64_t alone, together;
    if (!simulate(&schedule->steps, clock, 1, &alone) ||
        !simulate(&schedule->steps, clock, workers, &together))
        return error_no_memory(error, 0);
    *speedup = together ? (double)alone / (double)together : 1;
    return WEFT_OK;
}

/* ---- The lower bound, from the graph's own edges alone ---- */

typedef struct {
    Steps steps;
    Clock clock;
    unsigned workers;
    Keyed *starts; /* twice as many as steps */
} Bounder;

/* With all threads to itself. */
static uint64_t least_time(const Bounder *b, const Step *step) {
    if (step->lane != WEFT_LANE_COMPUTE)
        return time_of(b->clock, step, 0, step->tiles, false);
    if (!b->clock.measured)
        return time_of(b->clock, step, 0, (uint32_t)CEIL_DIV((uint64_t)step->tiles, b->workers), true);
    uint64_t time = time_of(b->clock, step, 0, step->tiles, false) / b->workers;
    for (uint32_t i = 0; i < step->tiles; i++)
        time = MAX(time, b->clock.measured[step->first_tile + i]);
    return time;
}

/* Fills `starts` with the earliest time at which each step can start; or `backwards`, with the least time
 * that must follow its end. Returns the longest path. */
static uint64_t find_starts(Bounder *b, bool backwards) {
    uint32_t n = b->steps.count;
    uint64_t length = 0;
    for (uint32_t s = 0; s < n; s++)
        b->starts[s] = (Keyed){0, s};
    for (uint32_t i = 0; i < n; i++) {
        uint32_t s = backwards ? n - 1 - i : i;
        for (uint32_t k = 0; backwards && k < b->steps.succs[s].count; k++)
            b->starts[s].key = MAX(b->starts[s].key, b->starts[n + b->steps.succs[s].items[k]].key);
        uint64_t end = b->starts[n + s].key = b->starts[s].key + least_time(b, &b->steps.steps[s]);
        length = MAX(length, end);
        for (uint32_t k = 0; !backwards && k < b->steps.succs[s].count; k++) {
            Keyed *later = &b->starts[b->steps.succs[s].items[k]];
            later->key = MAX(later->key, end);
        }
    }
    return length;
}

/* The longest path; or some time, and then all the work of a lane that cannot start earlier, spread over its
 * threads. */
static uint64_t bound_one_way(Bounder *b, bool backwards) {
    uint32_t n = b->steps.count;
    uint64_t bound = find_starts(b, backwards), work[N_LANES] = {0};
    keyed_sort(b->starts, b->starts + n, n);
    for (uint32_t i = n; i-- > 0;) {
        const Step *step = &b->steps.steps[b->starts[i].id];
        unsigned threads = step->lane == WEFT_LANE_COMPUTE ? b->workers : 1;
        work[step->lane] += time_of(b->clock, step, 0, step->tiles, false);
        bound = MAX(bound, b->starts[i].key + CEIL_DIV(work[step->lane], threads));
    }
    return bound;
}

static bool bound_makespan(const WeftSchedule *schedule, Clock clock, unsigned workers, uint64_t *bound) {
    SCOPED_ARENA(scratch);
    Bounder b = {.clock = clock, .workers = workers};
    Problem problem;
    if (!problem_from_graph(&scratch, clock.graph, &problem) ||
        !link_bands(&scratch, clock.graph, &problem, schedule->summary.order, NULL, &b.steps) ||
        !(b.starts = ARENA_NEW(&scratch, Keyed, (size_t)2 * b.steps.count)))
        return false;
    uint64_t forwards = bound_one_way(&b, false), backwards = bound_one_way(&b, true);
    *bound = MAX(forwards, backwards);
    return true;
}

WeftStatus weft_schedule_measured_makespan(const WeftSchedule *schedule, unsigned workers,
                                           const uint64_t *tile_ns, WeftMakespan *makespan,
                                           WeftError *error) {
    if (workers == 0)
        return error_set(error, WEFT_INVALID, "a makespan needs at least one worker");
    Clock clock = {schedule->graph, tile_ns};
    if (!simulate(&schedule->steps, clock, workers, &makespan->predicted) ||
        !bound_makespan(schedule, clock, workers, &makespan->lower_bound))
        return error_no_memory(error, 0);
    return WEFT_OK;
}

WeftStatus weft_schedule_makespan(const WeftSchedule *schedule, unsigned workers, WeftMakespan *makespan,
                                  WeftError *error) {
    return weft_schedule_measured_makespan(schedule, workers, NULL, makespan, error);
}
