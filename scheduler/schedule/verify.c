/* Checks a schedule against the graph as stated, sharing no logic with the code that made it. */
#include "schedule/schedule.h"

typedef struct {
    const WeftSchedule *schedule;
    const WeftTaskGraph *graph;
    uint32_t *step_of; /* by task */
    uint64_t *before;  /* a row of bits for each step: the steps that must end before it starts */
    size_t row_words;
    Ids *users; /* by buffer */
    WeftError *error;
} Verifier;

static bool precedes(const Verifier *v, WeftTaskId earlier, WeftTaskId later) {
    uint32_t step = v->step_of[earlier];
    return v->before[v->step_of[later] * v->row_words + step / 64] >> step % 64 & 1;
}

static WeftStatus require_order(const Verifier *v, WeftTaskId earlier, WeftTaskId later) {
    if (precedes(v, earlier, later))
        return WEFT_OK;
    return error_set(v->error, WEFT_CHECK_FAILED, "task %s may start before %s has ended",
                     label_of_task(v->graph, later).text, label_of_task(v->graph, earlier).text);
}

static WeftStatus follow_edges(Verifier *v) {
    const Steps *steps = &v->schedule->steps;
    size_t n_tasks = 0;
    for (uint32_t s = 0; s < steps->count; s++) {
        WeftTaskId task = steps->steps[s].task;
        if (task != NO_ID) {
            if (n_tasks == v->graph->tasks.count || v->schedule->summary.order[n_tasks++] != task ||
                v->step_of[task] != NO_ID)
                return error_set(v->error, WEFT_CHECK_FAILED, "step %u departs from the order", s);
            v->step_of[task] = s;
        }
        EACH (succ, steps->succs[s]) {
            if (*succ <= s)
                return error_set(v->error, WEFT_CHECK_FAILED, "an edge leads back from step %u", s);
            for (size_t word = 0; word <= s / 64; word++)
                v->before[*succ * v->row_words + word] |= v->before[s * v->row_words + word];
            v->before[*succ * v->row_words + s / 64] |= 1ull << s % 64;
        }
    }
    if (n_tasks < v->graph->tasks.count)
        return error_set(v->error, WEFT_CHECK_FAILED, "some tasks never run");
    return WEFT_OK;
}

static WeftStatus check_constraints(const Verifier *v) {
    const WeftTaskGraph *graph = v->graph;
    for (size_t i = 0; i < graph->afters.count; i++)
        TRY(require_order(v, graph->afters.items[i].earlier, graph->afters.items[i].task));
    WeftTaskId last_communication = NO_ID;
    for (size_t i = 0; i < graph->tasks.count; i++) {
        WeftTaskId id = v->schedule->summary.order[i];
        const WeftTask *task = &graph->tasks.items[id];
        for (size_t r = 0; r < task->n_reads; r++)
            if (graph->writers.items[task->reads[r]] != NO_ID)
                TRY(require_order(v, graph->writers.items[task->reads[r]], id));
        for (WeftTaskId other = 0; task->phase && other < graph->tasks.count; other++)
            if (graph->tasks.items[other].phase > task->phase)
                TRY(require_order(v, id, other));
        if (task->lane != WEFT_LANE_COMMUNICATION)
            continue;
        if (last_communication != NO_ID)
            TRY(require_order(v, last_communication, id));
        last_communication = id;
    }
    return WEFT_OK;
}

static bool dies_before(const Verifier *v, WeftBufferId old, WeftBufferId heir) {
    WeftTaskId writer = v->graph->writers.items[heir];
    if (writer == NO_ID || v->graph->buffers.items[old].keep || v->users[old].count == 0)
        return false;
    EACH (user, v->users[old])
        if (!precedes(v, *user, writer))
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
        .step_of = ARENA_NEW(&scratch, uint32_t, graph->tasks.count),
        .before = ARENA_NEW(&scratch, uint64_t, schedule->steps.count * row_words),
        .row_words = row_words,
        .users = find_users(&scratch, graph),
        .error = error,
    };
    if (scratch.refused)
        return arena_error(&scratch, error);
    memset(verifier.step_of, 0xff, graph->tasks.count * sizeof *verifier.step_of);
    TRY(follow_edges(&verifier));
    TRY(check_constraints(&verifier));
    return check_arena(&verifier);
}
