#include "schedule/timing.h"

static uint64_t cost_of(const WeftTask *task) {
    return !task || task->tiles == 0 ? 0 : task->cost ? task->cost : task->tiles;
}

/* Into how many pieces the cost divides: a lane has one thread. */
static uint32_t pieces_of(const WeftTask *task) {
    return task && task->tiles && task->lane == WEFT_LANE_COMPUTE ? task->tiles : 1;
}

/* The time of some of a task's pieces, rounded up. */
static uint64_t time_of_pieces(const WeftTask *task, uint32_t count) {
    return (uint64_t)CEIL_DIV((__uint128_t)cost_of(task) * count, pieces_of(task));
}

static uint64_t least_time(const WeftTaskGraph *graph, WeftTaskId id) {
    const WeftTask *task = weft_task_graph_task(graph, id);
    return CEIL_DIV(cost_of(task), pieces_of(task));
}

uint64_t total_task_cost(const WeftTaskGraph *graph) {
    uint64_t total = 0;
    for (size_t t = 0; t < graph->tasks.count; t++)
        total += cost_of(&graph->tasks.items[t]);
    return total;
}

uint64_t find_leeways(const Ordered *ordered, Leeway *leeways) {
    const Problem *problem = ordered->problem;
    uint64_t length = 0;
    for (uint32_t i = 0; i < problem->n_tasks; i++) {
        uint32_t task = ordered->order[i];
        uint64_t start = 0;
        EACH (pred, problem->preds[task])
            start = MAX(start, leeways[*pred].earliest_end);
        leeways[task].earliest_end = start + least_time(ordered->graph, task);
        length = MAX(length, leeways[task].earliest_end);
    }
    for (uint32_t i = problem->n_tasks; i-- > 0;) {
        uint32_t task = ordered->order[i];
        uint64_t end = length;
        EACH (succ, problem->succs[task])
            end = MIN(end, leeways[*succ].latest_start);
        leeways[task].latest_start = end - least_time(ordered->graph, task);
    }
    return length;
}

bool steps_critical_path(const WeftTaskGraph *graph, const Steps *steps, uint64_t *length) {
    SCOPED_ARENA(scratch);
    uint64_t *remaining = ARENA_NEW(&scratch, uint64_t, steps->count);
    *length = 0;
    for (uint32_t s = steps->count; remaining && s-- > 0;) {
        EACH (succ, steps->succs[s])
            remaining[s] = MAX(remaining[s], remaining[*succ]);
        remaining[s] += least_time(graph, steps->steps[s].task);
        *length = MAX(*length, remaining[s]);
    }
    return remaining;
}

/* A step in the simulation. Like the pool, it deals the tiles out in at most one share for each worker. */
typedef struct {
    uint32_t waiting, shares, started, finished;
} Progress;

typedef struct {
    const WeftSchedule *schedule;
    Progress *progress;
    KeyedHeap ready[WEFT_LANE_IO + 1]; /* steps, earliest first */
    unsigned idle[WEFT_LANE_IO + 1];
    KeyedHeap running; /* shares, by the time they end */
    uint64_t now;
} Simulation;

static void start_shares(Simulation *sim, int lane) {
    for (KeyedHeap *ready = &sim->ready[lane]; ready->count && sim->idle[lane]; sim->idle[lane]--) {
        uint32_t s = ready->items[0].id;
        const WeftTask *task = weft_task_graph_task(sim->schedule->graph, sim->schedule->steps.steps[s].task);
        Progress *step = &sim->progress[s];
        uint32_t pieces = pieces_of(task),
                 mine = pieces / step->shares + (step->started < pieces % step->shares);
        keyed_push(&sim->running, sim->now + time_of_pieces(task, mine), s);
        if (++step->started == step->shares)
            keyed_pop(ready);
    }
}

static void finish_share(Simulation *sim) {
    const Steps *steps = &sim->schedule->steps;
    Keyed share = keyed_pop(&sim->running);
    sim->now = share.key;
    sim->idle[steps->steps[share.id].lane]++;
    if (++sim->progress[share.id].finished == sim->progress[share.id].shares)
        EACH (succ, steps->succs[share.id])
            if (--sim->progress[*succ].waiting == 0)
                keyed_push(&sim->ready[steps->steps[*succ].lane], *succ, *succ);
}

static bool simulate(const WeftSchedule *schedule, unsigned workers, uint64_t *time) {
    SCOPED_ARENA(scratch);
    const Steps *steps = &schedule->steps;
    Simulation sim = {schedule, ARENA_NEW(&scratch, Progress, steps->count), .idle = {workers, 1, 1},
                      .running = {ARENA_NEW(&scratch, Keyed, (size_t)workers + 2)}};
    for (size_t lane = 0; lane < COUNT(sim.ready); lane++)
        sim.ready[lane].items = ARENA_NEW(&scratch, Keyed, steps->count);
    if (scratch.refused)
        return false;
    for (uint32_t s = 0; s < steps->count; s++) {
        const Step *step = &steps->steps[s];
        uint32_t pieces = step->tiny ? 1 : pieces_of(weft_task_graph_task(schedule->graph, step->task));
        sim.progress[s] = (Progress){step->n_preds, MIN(pieces, workers)};
        if (step->n_preds == 0)
            keyed_push(&sim.ready[step->lane], s, s);
    }
    for (;; finish_share(&sim)) {
        for (size_t lane = 0; lane < COUNT(sim.ready); lane++)
            start_shares(&sim, lane);
        if (sim.running.count == 0)
            break;
    }
    *time = sim.now;
    return true;
}

WeftStatus weft_schedule_predict_speedup(const WeftSchedule *schedule, unsigned workers, double *speedup,
                                         WeftError *error) {
    if (workers == 0)
        return error_set(error, WEFT_INVALID, "a speed-up needs at least one worker");
    uint64_t alone, together;
    if (!simulate(schedule, 1, &alone) || !simulate(schedule, workers, &together))
        return error_no_memory(error, 0);
    *speedup = together ? (double)alone / (double)together : 1;
    return WEFT_OK;
}

/* ---- A lower bound on the makespan, from the graph's own edges alone ---- */

typedef struct {
    const WeftTaskGraph *graph;
    Problem problem;
    unsigned workers;
    uint32_t *order, *waiting;
    Keyed *starts; /* twice as many as tasks */
} Bounder;

static unsigned threads_of(const Bounder *b, WeftLane lane) {
    return lane == WEFT_LANE_COMPUTE ? b->workers : 1;
}

/* Fills `starts` with the earliest time at which each task can start, if each before it has all threads to
 * itself. Returns the latest end. */
static uint64_t find_starts(Bounder *b, const Ids *preds, const Ids *succs) {
    uint32_t count = 0;
    uint64_t length = 0;
    for (uint32_t id = 0; id < b->problem.n_tasks; id++) {
        b->starts[id] = (Keyed){0, id};
        b->waiting[id] = preds[id].count;
        if (!b->waiting[id])
            b->order[count++] = id;
    }
    for (uint32_t i = 0; i < count; i++) {
        const WeftTask *task = weft_task_graph_task(b->graph, b->order[i]);
        uint64_t end =
            b->starts[b->order[i]].key + time_of_pieces(task, CEIL_DIV(pieces_of(task), b->workers));
        length = MAX(length, end);
        EACH (succ, succs[b->order[i]]) {
            b->starts[*succ].key = MAX(b->starts[*succ].key, end);
            if (--b->waiting[*succ] == 0)
                b->order[count++] = *succ;
        }
    }
    return length;
}

/* The longest path; or some time, and then all the work of a lane that cannot start earlier, spread over its
 * threads. */
static uint64_t bound_one_way(Bounder *b, const Ids *preds, const Ids *succs) {
    uint32_t n = b->problem.n_tasks;
    uint64_t bound = find_starts(b, preds, succs), work[WEFT_LANE_IO + 1] = {0};
    keyed_sort(b->starts, b->starts + n, n);
    for (uint32_t i = n; i-- > 0;) {
        const WeftTask *task = weft_task_graph_task(b->graph, b->starts[i].id);
        if (!task)
            continue;
        work[task->lane] += cost_of(task);
        bound = MAX(bound, b->starts[i].key + CEIL_DIV(work[task->lane], threads_of(b, task->lane)));
    }
    return bound;
}

static bool bound_makespan(const WeftTaskGraph *graph, unsigned workers, uint64_t *bound) {
    SCOPED_ARENA(scratch);
    Bounder b = {.graph = graph, .workers = workers};
    if (!problem_from_graph(&scratch, graph, &b.problem))
        return false;
    b.order = ARENA_NEW(&scratch, uint32_t, b.problem.n_tasks);
    b.waiting = ARENA_NEW(&scratch, uint32_t, b.problem.n_tasks);
    b.starts = ARENA_NEW(&scratch, Keyed, (size_t)2 * b.problem.n_tasks);
    if (scratch.refused)
        return false;
    uint64_t forwards = bound_one_way(&b, b.problem.preds, b.problem.succs);
    uint64_t backwards = bound_one_way(&b, b.problem.succs, b.problem.preds);
    *bound = MAX(forwards, backwards);
    return true;
}

WeftStatus weft_schedule_makespan(const WeftSchedule *schedule, unsigned workers, WeftMakespan *makespan,
                                  WeftError *error) {
    if (workers == 0)
        return error_set(error, WEFT_INVALID, "a makespan needs at least one worker");
    if (!simulate(schedule, workers, &makespan->predicted) ||
        !bound_makespan(schedule->graph, workers, &makespan->lower_bound))
        return error_no_memory(error, 0);
    return WEFT_OK;
}
