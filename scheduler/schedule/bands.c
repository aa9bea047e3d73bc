/* A sweep through the order remembers, for each stretch of memory, the steps that last wrote it and those
 * that have read it since. A reader waits for the writers, and a writer for both. It is all one whether the
 * bytes are a task's input, are updated in place, or were another buffer's.
 *
 * The bands of one task never wait for each other, though what they may touch can overlap. So a task first
 * finds what all its bands wait for, and only then leaves its own traces. */
#include "schedule/bands.h"

#include "base/map.h"
#include "schedule/stretches.h"
#include "schedule/touches.h"
#include <stdlib.h>

/* A list of steps. Stretches that were once one share its tail. */
typedef struct Trace {
    const struct Trace *next;
    uint32_t step;
} Trace;

typedef struct {
    const Trace *writers, *readers;
    WeftTaskId writing_task;
    bool readers_follow_writers; /* so whoever waits for the readers can pass over the writers */
} Past;

typedef ARRAY(uint32_t) StepList;

/* After memory has run out, which the arena remembers, the functions here do nothing harmful. */
typedef struct {
    Arena *arena;
    const WeftTaskGraph *graph;
    const Problem *problem;
    const Accesses *accesses; /* by task */
    Stretches stretches;
    Past *pasts; /* by stretch */

    ARRAY(Step) steps;
    ARRAY(Ids) preds;    /* by step */
    StepList awaited_in; /* by step: the last round in which it was awaited */
    Ids *steps_of;       /* by task: one for each band */
    uint32_t *ends;      /* by task: 1 + the step that follows all its bands, or 0 */
    Map joins;           /* by the set of steps that they wait for */

    StepList awaited; /* by the step that is being made */
    uint32_t round;
} Sweep;

/* ---- Steps and joins ---- */

static uint32_t add_step(Sweep *sweep, Step step, const uint32_t *preds, size_t n_preds) {
    Arena *arena = sweep->arena;
    Ids kept = {arena_copy(arena, preds, n_preds * sizeof *preds), n_preds};
    bool added = !arena->refused && ARRAY_PUSH(arena, &sweep->preds, kept) &&
                 ARRAY_PUSH(arena, &sweep->awaited_in, 0) && ARRAY_PUSH(arena, &sweep->steps, step);
    return added ? sweep->steps.count - 1 : NO_ID;
}

static Hash hash_of_set(const uint32_t *steps, size_t count) {
    Hash sum = {0};
    for (size_t i = 0; i < count; i++) {
        Hash one = hash_word(hash_word((Hash){0}, steps[i]), 0);
        sum = (Hash){sum.low + one.low, sum.high + one.high};
    }
    return sum;
}

static int ascending(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* A step that ends when all of these have, or NO_ID if there are none. It overwrites them. */
static uint32_t join(Sweep *sweep, uint32_t *steps, size_t count) {
    if (count < 2)
        return count ? steps[0] : NO_ID;
    Hash key = hash_of_set(steps, count);
    const uint32_t *known = map_find(&sweep->joins, key);
    if (known)
        return *known;
    qsort(steps, count, sizeof *steps, ascending); /* neighbouring bands run on neighbouring workers */
    for (; count > MOST_JOINED; count = CEIL_DIV(count, MOST_JOINED))
        for (size_t first = 0; first < count; first += MOST_JOINED)
            steps[first / MOST_JOINED] = join(sweep, steps + first, MIN(count - first, MOST_JOINED));
    uint32_t step = add_step(sweep, (Step){.task = NO_ID}, steps, count);
    map_store(sweep->arena, &sweep->joins, key, arena_copy(sweep->arena, &step, sizeof step));
    return step;
}

/* The step that ends when the whole task has. Tasks that only join two phases are first met here. */
static uint32_t end_of(Sweep *sweep, uint32_t task) {
    if (sweep->ends[task])
        return sweep->ends[task] - 1;
    bool is_phase = task >= sweep->graph->tasks.count;
    Ids parts = is_phase ? sweep->problem->preds[task] : sweep->steps_of[task];
    uint32_t *steps = arena_copy(sweep->arena, parts.items, parts.count * sizeof *steps);
    if (!steps)
        return NO_ID;
    for (uint32_t i = 0; is_phase && i < parts.count; i++)
        steps[i] = end_of(sweep, steps[i]);
    sweep->ends[task] = 1 + join(sweep, steps, parts.count);
    return sweep->ends[task] - 1;
}

/* ---- What a step waits for ---- */

static void start_round(Sweep *sweep) {
    sweep->awaited.count = 0;
    sweep->round++;
}

static void await_step(Sweep *sweep, uint32_t step) {
    if (step == NO_ID || sweep->awaited_in.items[step] == sweep->round)
        return;
    sweep->awaited_in.items[step] = sweep->round;
    (void)ARRAY_PUSH(sweep->arena, &sweep->awaited, step);
}

static void await_traces(Sweep *sweep, const Trace *trace) {
    for (; trace; trace = trace->next)
        await_step(sweep, trace->step);
}

static void split_around(Sweep *sweep, const Access *access) {
    sweep->pasts[access->first] = sweep->pasts[stretches_split(&sweep->stretches, access->first)];
    sweep->pasts[access->end] = sweep->pasts[stretches_split(&sweep->stretches, access->end)];
}

static void await_clashes(Sweep *sweep, const Access *access) {
    split_around(sweep, access);
    for (uint32_t cell = access->first; cell < access->end; cell = sweep->stretches.ends[cell]) {
        const Past *past = &sweep->pasts[cell];
        if (!access->writes || !past->readers_follow_writers)
            await_traces(sweep, past->writers);
        if (access->writes)
            await_traces(sweep, past->readers);
    }
}

/* ---- The traces that a task leaves ---- */

static const Trace *prepend(Sweep *sweep, uint32_t step, const Trace *rest) {
    if (rest && rest->step == step)
        return rest;
    return arena_copy(sweep->arena, &(Trace){rest, step}, sizeof(Trace));
}

static void leave_trace(Sweep *sweep, WeftTaskId task, const Access *access) {
    uint32_t step =
        access->band == ALL_BANDS ? end_of(sweep, task) : sweep->steps_of[task].items[access->band];
    split_around(sweep, access);
    for (uint32_t cell = access->first; cell < access->end; cell = sweep->stretches.ends[cell]) {
        Past *past = &sweep->pasts[cell];
        if (access->writes) {
            past->writers = prepend(sweep, step, past->writers);
            past->writing_task = task;
        } else {
            past->readers = prepend(sweep, step, past->readers);
            past->readers_follow_writers |= past->writing_task != task;
        }
    }
}

/* A writer has waited for all before it, so they are forgotten. The task's own readers are not, since they
 * may be other bands. */
static void leave_traces(Sweep *sweep, WeftTaskId task) {
    EACH (access, sweep->accesses[task])
        if (access->writes) {
            split_around(sweep, access);
            stretches_merge(&sweep->stretches, access->first, access->end);
            sweep->pasts[access->first] = (Past){0};
        }
    EACH (access, sweep->accesses[task])
        if (access->writes)
            leave_trace(sweep, task, access);
    EACH (access, sweep->accesses[task])
        if (!access->writes)
            leave_trace(sweep, task, access);
}

/* ---- The sweep ---- */

static bool has_bands(const WeftTaskGraph *graph, WeftTaskId task) {
    return bands_of_task(graph, task).count > 0;
}

/* By task, the earlier ones that it was told to wait for whole. */
static StepList *list_afters(Arena *arena, const WeftTaskGraph *graph) {
    StepList *afters = ARENA_NEW(arena, StepList, graph->tasks.count);
    EACH (edge, graph->afters)
        if (!afters || (!edge->by_bytes && !ARRAY_PUSH(arena, &afters[edge->task], edge->earlier)))
            return NULL;
    return afters;
}

static void await_whole_tasks(Sweep *sweep, WeftTaskId task, StepList afters) {
    EACH (earlier, afters)
        await_step(sweep, end_of(sweep, *earlier));
    EACH (pred, sweep->problem->preds[task])
        if (!has_bands(sweep->graph, task) || !has_bands(sweep->graph, *pred))
            await_step(sweep, end_of(sweep, *pred));
}

/* What all of the task's bands wait for has been awaited in this round. */
static void add_bands(Sweep *sweep, WeftTaskId task) {
    Bands bands = bands_of_task(sweep->graph, task);
    const Access *access = sweep->accesses[task].items, *end = access + sweep->accesses[task].count;
    Ids *own = &sweep->steps_of[task];
    if (!(own->items = ARENA_NEW(sweep->arena, uint32_t, MAX(bands.count, 1))))
        return;
    for (; access < end && access->band == ALL_BANDS; access++)
        await_clashes(sweep, access);
    uint32_t gate = bands.count > 1 ? join(sweep, sweep->awaited.items, sweep->awaited.count) : NO_ID;
    for (Step step = step_of_task(sweep->graph, task); own->count < MAX(bands.count, 1); own->count++) {
        if (bands.count > 1) {
            start_round(sweep);
            step.tiles = bands.items[own->count].tiles;
        }
        for (; access < end && access->band == own->count; access++)
            await_clashes(sweep, access);
        if (sweep->awaited.count > MOST_JOINED) {
            uint32_t all = join(sweep, sweep->awaited.items, sweep->awaited.count);
            start_round(sweep);
            await_step(sweep, all);
        }
        await_step(sweep, gate);
        own->items[own->count] = add_step(sweep, step, sweep->awaited.items, sweep->awaited.count);
        step.tiles_before += step.tiles;
    }
}

/* The count of steps that nothing waits for is a join like any other. */
static void join_sinks(Sweep *sweep) {
    bool *is_awaited = ARENA_NEW(sweep->arena, bool, sweep->steps.count);
    if (!is_awaited)
        return;
    EACH (preds, sweep->preds)
        EACH (pred, *preds)
            is_awaited[*pred] = true;
    start_round(sweep);
    for (uint32_t s = 0; s < sweep->steps.count; s++)
        await_step(sweep, is_awaited[s] ? NO_ID : s);
    if (sweep->awaited.count > MOST_JOINED)
        join(sweep, sweep->awaited.items, sweep->awaited.count);
}

bool link_bands(Arena *arena, const WeftTaskGraph *graph, const Problem *problem, const WeftTaskId *order,
                const size_t *offsets, Steps *steps) {
    SCOPED_ARENA(scratch);
    uint32_t last_cell = 0, last_communication = NO_ID;
    Sweep sweep = {&scratch, graph, problem, find_accesses(&scratch, graph, offsets, &last_cell)};
    sweep.stretches = stretches_new(&scratch, last_cell);
    sweep.pasts = ARENA_NEW(&scratch, Past, (size_t)last_cell + 1);
    sweep.steps_of = ARENA_NEW(&scratch, Ids, graph->tasks.count);
    sweep.ends = ARENA_NEW(&scratch, uint32_t, problem->n_tasks);
    StepList *afters = list_afters(&scratch, graph);
    if (!sweep.accesses || !afters)
        return false;
    for (size_t i = 0; i < graph->tasks.count && !scratch.refused; i++) {
        WeftTaskId task = order[i];
        start_round(&sweep);
        await_whole_tasks(&sweep, task, afters[task]);
        bool communicates = offsets && graph->tasks.items[task].lane == WEFT_LANE_COMMUNICATION;
        if (communicates && last_communication != NO_ID)
            await_step(&sweep, end_of(&sweep, last_communication));
        last_communication = communicates ? task : last_communication;
        add_bands(&sweep, task);
        if (!scratch.refused)
            leave_traces(&sweep, task);
    }
    if (!scratch.refused)
        join_sinks(&sweep);
    *steps = (Steps){arena_copy(arena, sweep.steps.items, sweep.steps.count * sizeof(Step)),
                     .count = sweep.steps.count};
    return !scratch.refused && steps->steps && steps_finish(arena, sweep.preds.items, steps);
}
