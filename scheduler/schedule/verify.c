/* Checks a schedule against the graph as stated, sharing no logic with the code that made it. */
#include "schedule/schedule.h"

typedef struct {
    const WeftSchedule *schedule;
    const WeftTaskGraph *graph;
    uint32_t *first_step, *last_step; /* by task; joins may lie between them */
    const Band **bands;               /* by step; NULL for a join, and for a task without bands */
    uint64_t *before; /* a row of bits for each step: the steps that must end before it starts */
    size_t row_words;
    Ids *users; /* by buffer */
    WeftError *error;
} Verifier;

static bool step_precedes(const Verifier *v, uint32_t earlier, uint32_t later) {
    return v->before[later * v->row_words + earlier / 64] >> earlier % 64 & 1;
}

static bool touches_clash(const Verifier *v, const WeftTouch *a, const WeftTouch *b) {
    const WeftBuffer *buffers = v->graph->buffers.items;
    const size_t *offsets = v->schedule->summary.offsets;
    if (!a->writes && !b->writes)
        return false;
    if (a->buffer == b->buffer)
        return MAX(a->first, b->first) < MIN(a->end, b->end);
    return buffers[a->buffer].bytes && buffers[b->buffer].bytes &&
           MAX(offsets[a->buffer] + a->first, offsets[b->buffer] + b->first) <
               MIN(offsets[a->buffer] + a->end, offsets[b->buffer] + b->end);
}

/* A task without bands may touch all that it lists. */
static WeftTouch touch_of(const Verifier *v, uint32_t step, size_t i) {
    if (v->bands[step])
        return v->bands[step]->touches[i];
    const WeftTask *task = &v->graph->tasks.items[v->schedule->steps.steps[step].task];
    WeftBufferId buffer = i < task->n_reads ? task->reads[i] : task->writes[i - task->n_reads];
    size_t bytes = v->graph->buffers.items[buffer].bytes;
    return (WeftTouch){buffer, i >= task->n_reads, 0, bytes ? bytes : SIZE_MAX};
}

static size_t count_touches(const Verifier *v, uint32_t step) {
    const WeftTask *task = weft_task_graph_task(v->graph, v->schedule->steps.steps[step].task);
    return v->bands[step] ? v->bands[step]->n_touches : task ? task->n_reads + task->n_writes : 0;
}

static bool steps_clash(const Verifier *v, uint32_t a, uint32_t b) {
    for (size_t i = 0; i < count_touches(v, a); i++)
        for (size_t j = 0; j < count_touches(v, b); j++) {
            WeftTouch mine = touch_of(v, a, i), theirs = touch_of(v, b, j);
            if (touches_clash(v, &mine, &theirs))
                return true;
        }
    return false;
}

/* Whether each step of one task precedes each of the other; or, `by_bytes`, each that it clashes with. */
static bool precedes(const Verifier *v, WeftTaskId earlier, WeftTaskId later, bool by_bytes) {
    const Step *steps = v->schedule->steps.steps;
    for (uint32_t a = v->first_step[earlier]; a <= v->last_step[earlier]; a++)
        for (uint32_t b = v->first_step[later]; b <= v->last_step[later]; b++)
            if (steps[a].task == earlier && steps[b].task == later && !step_precedes(v, a, b) &&
                (!by_bytes || steps_clash(v, a, b)))
                return false;
    return v->last_step[earlier] < v->first_step[later];
}

static bool has_bands(const Verifier *v, WeftTaskId task) {
    return bands_of_task(v->graph, task).count > 0;
}

static WeftStatus require_order(const Verifier *v, WeftTaskId earlier, WeftTaskId later, bool by_bytes) {
    if (precedes(v, earlier, later, by_bytes && has_bands(v, earlier) && has_bands(v, later)))
        return WEFT_OK;
    return error_set(v->error, WEFT_CHECK_FAILED, "task %s may start before %s has ended",
                     label_of_task(v->graph, later).text, label_of_task(v->graph, earlier).text);
}

/* The steps must be the tasks of the order, each whole or band by band. */
static WeftStatus match_steps(Verifier *v) {
    const Steps *steps = &v->schedule->steps;
    uint32_t s = 0;
    for (size_t i = 0; i < v->graph->tasks.count; i++) {
        WeftTaskId task = v->schedule->summary.order[i];
        Bands bands = bands_of_task(v->graph, task);
        for (uint32_t b = 0, done = 0; b < MAX(bands.count, 1); b++, done += steps->steps[s++].tiles) {
            while (s < steps->count && steps->steps[s].task == NO_ID)
                s++;
            if (s == steps->count)
                return error_set(v->error, WEFT_CHECK_FAILED, "some tasks never run");
            const Step *step = &steps->steps[s];
            v->bands[s] = bands.count ? &bands.items[b] : NULL;
            if (step->task != task || (b == 0 && v->first_step[task] != NO_ID) ||
                step->tiles_before != done ||
                step->tiles != (bands.count ? bands.items[b].tiles : v->graph->tasks.items[task].tiles))
                return error_set(v->error, WEFT_CHECK_FAILED, "step %u departs from the order", s);
            v->first_step[task] = MIN(v->first_step[task], s);
            v->last_step[task] = s;
        }
    }
    for (; s < steps->count; s++)
        if (steps->steps[s].task != NO_ID)
            return error_set(v->error, WEFT_CHECK_FAILED, "step %u departs from the order", s);
    return WEFT_OK;
}

static WeftStatus follow_edges(Verifier *v) {
    const Steps *steps = &v->schedule->steps;
    for (uint32_t s = 0; s < steps->count; s++)
        EACH (succ, steps->succs[s]) {
            if (*succ <= s)
                return error_set(v->error, WEFT_CHECK_FAILED, "an edge leads back from step %u", s);
            for (size_t word = 0; word <= s / 64; word++)
                v->before[*succ * v->row_words + word] |= v->before[s * v->row_words + word];
            v->before[*succ * v->row_words + s / 64] |= 1ull << s % 64;
        }
    return WEFT_OK;
}

/* Bands do not pass an order on from task to task, so every two steps are compared. */
static WeftStatus check_bands(const Verifier *v) {
    const Steps *steps = &v->schedule->steps;
    for (uint32_t b = 0; v->graph->bands.count && b < steps->count; b++)
        for (uint32_t a = 0; steps->steps[b].task != NO_ID && a < v->first_step[steps->steps[b].task]; a++)
            if (!step_precedes(v, a, b) && steps_clash(v, a, b))
                return error_set(
                    v->error, WEFT_CHECK_FAILED,
                    "tile %u of task %s and tile %u of %s touch the same bytes but are not ordered",
                    steps->steps[a].tiles_before, label_of_task(v->graph, steps->steps[a].task).text,
                    steps->steps[b].tiles_before, label_of_task(v->graph, steps->steps[b].task).text);
    return WEFT_OK;
}

static WeftStatus check_constraints(const Verifier *v) {
    const WeftTaskGraph *graph = v->graph;
    EACH (edge, graph->afters)
        TRY(require_order(v, edge->earlier, edge->task, edge->by_bytes));
    WeftTaskId last_communication = NO_ID;
    for (size_t i = 0; i < graph->tasks.count; i++) {
        WeftTaskId id = v->schedule->summary.order[i];
        const WeftTask *task = &graph->tasks.items[id];
        for (size_t r = 0; r < task->n_reads; r++)
            if (graph->writers.items[task->reads[r]] != NO_ID)
                TRY(require_order(v, graph->writers.items[task->reads[r]], id, true));
        for (WeftTaskId other = 0; task->phase && other < graph->tasks.count; other++)
            if (graph->tasks.items[other].phase > task->phase)
                TRY(require_order(v, id, other, false));
        if (task->lane != WEFT_LANE_COMMUNICATION)
            continue;
        if (last_communication != NO_ID)
            TRY(require_order(v, last_communication, id, false));
        last_communication = id;
    }
    return WEFT_OK;
}

static bool dies_before(const Verifier *v, WeftBufferId old, WeftBufferId heir) {
    WeftTaskId writer = v->graph->writers.items[heir];
    if (writer == NO_ID || v->graph->buffers.items[old].keep || v->users[old].count == 0)
        return false;
    EACH (user, v->users[old])
        if (!precedes(v, *user, writer, v->graph->bands.count > 0))
            return false;
    return true;
}

static WeftStatus check_arena(const Verifier *v) {
    const WeftTaskGraph *graph = v->graph;
    const WeftBuffer *buffers = graph->buffers.items;
    const size_t *offsets = v->schedule->summary.offsets;
    for (WeftBufferId a = 0; a < graph->buffers.count; a++) {
        size_t end = offsets[a] + buffers[a].bytes;
        if (offsets[a] % graph->alignment || end > v->schedule->summary.arena_bytes)
            return error_set(v->error, WEFT_CHECK_FAILED, "buffer %s is misaligned or outside the arena",
                             label_of_buffer(graph, a).text);
        for (WeftBufferId b = 0; b < a; b++)
            if (MAX(offsets[a], offsets[b]) < MIN(end, offsets[b] + buffers[b].bytes) &&
                !dies_before(v, a, b) && !dies_before(v, b, a))
                return error_set(v->error, WEFT_CHECK_FAILED,
                                 "buffers %s and %s share bytes but are not ordered",
                                 label_of_buffer(graph, b).text, label_of_buffer(graph, a).text);
    }
    return WEFT_OK;
}

static Ids *find_users(Arena *arena, const WeftTaskGraph *graph) {
    Ids *uses = ARENA_NEW(arena, Ids, graph->tasks.count);
    for (size_t t = 0; uses && t < graph->tasks.count; t++) {
        const WeftTask *task = &graph->tasks.items[t];
        uses[t] =
            (Ids){ARENA_NEW(arena, uint32_t, task->n_reads + task->n_writes), task->n_reads + task->n_writes};
        if (!uses[t].items)
            return NULL;
        copy_bytes(uses[t].items, task->reads, task->n_reads * sizeof *task->reads);
        copy_bytes(uses[t].items + task->n_reads, task->writes, task->n_writes * sizeof *task->writes);
    }
    return uses ? ids_transpose(arena, uses, graph->tasks.count, graph->buffers.count) : NULL;
}

WeftStatus weft_schedule_verify(const WeftSchedule *schedule, WeftError *error) {
    SCOPED_ARENA(scratch);
    const WeftTaskGraph *graph = schedule->graph;
    size_t row_words = CEIL_DIV(schedule->steps.count, 64);
    Verifier verifier = {
        .schedule = schedule,
        .graph = graph,
        .first_step = ARENA_NEW(&scratch, uint32_t, graph->tasks.count),
        .last_step = ARENA_NEW(&scratch, uint32_t, graph->tasks.count),
        .bands = ARENA_NEW(&scratch, const Band *, schedule->steps.count),
        .before = ARENA_NEW(&scratch, uint64_t, schedule->steps.count * row_words),
        .row_words = row_words,
        .users = find_users(&scratch, graph),
        .error = error,
    };
    if (scratch.refused)
        return arena_error(&scratch, error);
    memset(verifier.first_step, 0xff, graph->tasks.count * sizeof *verifier.first_step);
    TRY(match_steps(&verifier));
    TRY(follow_edges(&verifier));
    TRY(check_constraints(&verifier));
    TRY(check_arena(&verifier));
    return check_bands(&verifier);
}
