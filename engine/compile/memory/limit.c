/* Fits a graph into a memory limit. It measures by really lowering and scheduling, takes the measures that
 * save bytes at the peak most cheaply, and measures again. The limit only says when to stop, so the least
 * that was seen on the way is a limit that works. */
#include "compile/memory/memory.h"
#include "compile/passes.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_ROUNDS = 400,
    SHARE_PER_ROUND = 48,   /* a round tries to save this fraction of what is needed */
    LEAST_BYTES = 16 << 10, /* of a tensor that is worth a measure */
    DEEPEST_RECOMPUTATION = 6,
    REORDERING_WORK = 20000000,
};

typedef enum { RECOMPUTE, SPILL_ACTIVATION, SPILL_VARIABLE, STREAM_CONSTANT } Measure;

typedef struct {
    Measure measure;
    Value *value;
    double ns_per_byte;
} Candidate;

/* One lowering and its schedule. */
typedef struct {
    Compilation *c;
    Arena arena;
    TaskList list;
    WeftSchedule *schedule;
    size_t needed;
    int peak;      /* the position of the node during which the arena is fullest */
    double *costs; /* by node id */
    int n_costs;
    ARRAY(Candidate) candidates;
} Round;

static void round_free(Round *round) {
    weft_schedule_free(round->schedule);
    weft_task_graph_free(round->list.task_graph);
    arena_free(&round->arena);
}

static WeftStatus measure(Round *round, const WeftScheduleOptions *effort, WeftError *error) {
    Compilation *c = round->c;
    TRY(graph_sort(c->graph, error));
    remove_dead_nodes(c->graph);
    Lowering lowering = {c->options->isa, c->options, .n_replicas = c->program->replicas, .error = error,
                         .arena = &round->arena};
    TRY(lower_graph(&lowering, c->graph, &round->list));
    TRY(weft_schedule_new(round->list.task_graph, effort, &round->schedule, error));
    round->needed = needed_bytes(c->program, &round->list, round->schedule);
    return WEFT_OK;
}

/* Lists the nodes in the schedule's order, so that what is inserted beside a node also runs beside it. */
static WeftStatus adopt_order(Round *round, WeftError *error) {
    Graph *graph = round->c->graph;
    const WeftScheduleSummary *summary = weft_schedule_summary(round->schedule);
    round->n_costs = graph->n_nodes;
    round->costs = ARENA_NEW(&round->arena, double, (size_t)graph->n_nodes);
    if (!round->costs)
        return arena_error(&round->arena, error);
    Node *at_peak = NULL;
    for (size_t step = 0; step < summary->n_tasks; step++) {
        Node *node = (Node *)round->list.tasks.items[summary->order[step]].node;
        if (node && round->costs[node->id] == 0)
            graph_move_to_end(graph, node);
        if (node)
            round->costs[node->id] +=
                (double)weft_task_graph_task(round->list.task_graph, summary->order[step])->cost;
        at_peak = node && step <= summary->peak_step ? node : at_peak;
    }
    for (Node *node = graph->first, *last = graph->last, *next; node; node = next) {
        next = node == last ? NULL : node->next;
        if (round->costs[node->id] == 0) /* sorting then puts each in front of its first reader */
            graph_move_to_end(graph, node);
    }
    TRY(graph_sort(graph, error));
    EACH_NODE (node, graph)
        node->position = round->costs[node->id] == 0 ? IS_VIEW : node->position;
    round->peak = at_peak ? at_peak->position : 0;
    return WEFT_OK;
}

/* ---- What could be done ---- */

static bool is_gone_after(const Value *value, int position) {
    return value->kind == VALUE_TEMPORARY && !value->n_results && !next_reader(value, position);
}

static double recomputing_ns(const Round *round, const Node *node, int depth) {
    if (depth > DEEPEST_RECOMPUTATION || node->id >= round->n_costs || !can_recompute(node))
        return INFINITY;
    double ns = round->costs[node->id];
    for (int i = 0; i < node->n_in && ns < INFINITY; i++) {
        const Value *input = node->in[i] ? behind_views(node->in[i]) : NULL;
        if (input && is_gone_after(input, round->peak))
            ns += recomputing_ns(round, input->producer, depth + 1);
    }
    return ns;
}

/* Whether the value only waits in the arena while that is fullest. */
static bool idles_at_peak(const Round *round, const Value *value) {
    const Node *node = value->producer, *reader = next_reader(value, round->peak - 1);
    return value->kind == VALUE_TEMPORARY && node->position != IS_VIEW && node->position < round->peak &&
           reader && reader->position > round->peak && !node->op->overwrites && !is_pinned(value);
}

static bool propose(Round *round, Measure measure, Value *value, double ns_per_byte) {
    return value_bytes(value) < LEAST_BYTES ||
           ARRAY_PUSH(&round->arena, &round->candidates, (Candidate){measure, value, ns_per_byte});
}

static bool propose_activation(Round *round, Value *value) {
    /* Above its two moves, because a variable's bytes are saved at every peak, and these only at this one. */
    double spilling = 3 * NS_PER_MOVED_BYTE,
           recomputing = recomputing_ns(round, value->producer, 0) / (double)MAX(value_bytes(value), 1);
    const Node *first_reader = next_reader(value, value->producer->position - 1);
    /* That would only move the node, and the scheduler has put it best. */
    if (first_reader->position > round->peak)
        recomputing = INFINITY;
    return propose(round, recomputing <= spilling ? RECOMPUTE : SPILL_ACTIVATION, value,
                   MIN(recomputing, spilling));
}

static bool propose_weight(Round *round, Value *value) {
    if (!value->variable)
        return value->n_results ||
               propose(round, STREAM_CONSTANT, value, 4 * NS_PER_MOVED_BYTE * value->n_uses);
    return !can_spill_variable(value) ||
           propose(round, SPILL_VARIABLE, value, (2 + 1.5 * (value->n_uses - 1)) * NS_PER_MOVED_BYTE);
}

static int cheaper_first(const void *a, const void *b) {
    const Candidate *x = a, *y = b;
    if (x->ns_per_byte != y->ns_per_byte)
        return x->ns_per_byte < y->ns_per_byte ? -1 : 1;
    if (value_bytes(x->value) != value_bytes(y->value))
        return value_bytes(x->value) > value_bytes(y->value) ? -1 : 1;
    return x->value->id - y->value->id;
}

static WeftStatus find_candidates(Round *round, WeftError *error) {
    bool has_room = true;
    ValueList weights = list_weights(&round->c->builder);
    EACH (weight, weights)
        has_room &= propose_weight(round, *weight);
    EACH_NODE (node, round->c->graph)
        for (int i = 0; i < node->n_out; i++)
            if (idles_at_peak(round, node->out[i]))
                has_room &= propose_activation(round, node->out[i]);
    if (round->candidates.count)
        qsort(round->candidates.items, round->candidates.count, sizeof(Candidate), cheaper_first);
    return has_room ? WEFT_OK : arena_error(&round->arena, error);
}

/* False if an earlier measure of the round has changed what this one counted on. */
static bool take_measure(Round *round, const Candidate *candidate) {
    Builder *b = &round->c->builder;
    Value *value = candidate->value;
    if (candidate->measure == SPILL_VARIABLE) {
        spill_variable(round->c, value);
    } else if (candidate->measure == STREAM_CONSTANT) {
        stream_constant(b, value);
    } else if (!idles_at_peak(round, value)) {
        return false;
    } else if (candidate->measure == SPILL_ACTIVATION) {
        spill_after(b, value, round->peak);
    } else {
        if (recomputing_ns(round, value->producer, 0) >
            1.01 * candidate->ns_per_byte * (double)value_bytes(value))
            return false;
        recompute_after(b, value, round->peak, is_gone_after);
    }
    return true;
}

static WeftStatus take_measures(Round *round, bool *took_any, WeftError *error) {
    TRY(adopt_order(round, error));
    TRY(find_candidates(round, error));
    size_t saved = 0, goal = (round->needed - round->c->options->memory_use.reserved) / SHARE_PER_ROUND;
    EACH (candidate, round->candidates)
        if (saved <= goal && !build_failed(&round->c->builder) && take_measure(round, candidate))
            saved += value_bytes(candidate->value);
    *took_any = saved > 0;
    return round->c->builder.error.status;
}

/* ---- The search ---- */

static WeftStatus reorder(Compilation *c, WeftError *error) {
    __attribute__((cleanup(round_free))) Round round = {c};
    TRY(measure(&round, &(WeftScheduleOptions){WEFT_EFFORT_EXACT, REORDERING_WORK}, error));
    return adopt_order(&round, error);
}

static WeftStatus refuse(Compilation *c, size_t least, WeftError *error) {
    enum { MIB = 1 << 20, SLACK_MIB = 2 }; /* what the caller reserves may differ a little next time */
    c->program->least_limit = (CEIL_DIV(least, MIB) + SLACK_MIB) * MIB;
    return error_set(error, WEFT_CHECK_FAILED,
                     "the job does not fit into the memory limit; the least that would do is %zuM",
                     c->program->least_limit / MIB);
}

static WeftStatus search(Compilation *c, WeftError *error) {
    size_t least = SIZE_MAX;
    bool goes_on = true;
    for (int count = 0; count < MOST_ROUNDS && goes_on; count++) {
        __attribute__((cleanup(round_free))) Round round = {c};
        TRY(measure(&round, &(WeftScheduleOptions){WEFT_EFFORT_QUICK}, error));
        least = MIN(least, round.needed);
        if (round.needed <= c->options->memory_use.limit) {
            if (!c->options->train.is_scoring)
                c->program->variables->constant_bytes = resident_constant_bytes(&round.list);
            return WEFT_OK;
        }
        TRY(count == 0 ? reorder(c, error) : take_measures(&round, &goes_on, error));
    }
    return refuse(c, least, error);
}

void fit_limit(Compilation *c) {
    const MemoryOptions *options = &c->options->memory_use;
    if (options->limit && !c->is_whole)
        build_unsupported(
            &c->builder,
            "a memory limit cannot be kept, because this model's shapes or loops depend on data");
    else if (options->limit)
        search(c, &c->builder.error);
    if (!options->limit || build_failed(&c->builder))
        return;
    ValueList weights = list_weights(&c->builder);
    EACH (weight, weights)
        if ((*weight)->variable)
            (*weight)->variable->is_settled = true;
}
