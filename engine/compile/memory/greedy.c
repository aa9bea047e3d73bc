/* Saves bytes at the peak, cheapest first. The limit plays no part in the choice, so the least that was seen
 * on the way down is a limit that works. */
#include "compile/memory/round.h"

#include <math.h>
#include <stdlib.h>

enum {
    SHARE_PER_ROUND = 48, /* a round tries to save this fraction of what is needed */
    DEEPEST_RECOMPUTATION = 6,
};

typedef enum { RECOMPUTE, SPILL_ACTIVATION, SPILL_VARIABLE, STREAM_CONSTANT } Measure;

typedef struct {
    Measure measure;
    Value *value;
    double ns_per_byte;
} Candidate;

typedef ARRAY(Candidate) Candidates;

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

static bool propose(Round *round, Candidates *candidates, Measure measure, Value *value, double ns_per_byte) {
    return value_bytes(value) < LEAST_MEASURED_BYTES ||
           ARRAY_PUSH(&round->arena, candidates, (Candidate){measure, value, ns_per_byte});
}

static bool propose_activation(Round *round, Candidates *candidates, Value *value) {
    /* Above its two moves, because a variable's bytes are saved at every peak, and these only at this one. */
    double spilling = 3 * NS_PER_MOVED_BYTE,
           recomputing = recomputing_ns(round, value->producer, 0) / (double)MAX(value_bytes(value), 1);
    const Node *first_reader = next_reader(value, value->producer->position - 1);
    /* That would only move the node, and the scheduler has put it best. */
    if (first_reader->position > round->peak)
        recomputing = INFINITY;
    return propose(round, candidates, recomputing <= spilling ? RECOMPUTE : SPILL_ACTIVATION, value,
                   MIN(recomputing, spilling));
}

static bool propose_weight(Round *round, Candidates *candidates, Value *value) {
    if (!value->variable)
        return value->n_results ||
               propose(round, candidates, STREAM_CONSTANT, value, 4 * NS_PER_MOVED_BYTE * value->n_uses);
    return !can_spill_variable(value) || propose(round, candidates, SPILL_VARIABLE, value,
                                                 (2 + 1.5 * (value->n_uses - 1)) * NS_PER_MOVED_BYTE);
}

static int cheaper_first(const void *a, const void *b) {
    const Candidate *x = a, *y = b;
    if (x->ns_per_byte != y->ns_per_byte)
        return x->ns_per_byte < y->ns_per_byte ? -1 : 1;
    if (value_bytes(x->value) != value_bytes(y->value))
        return value_bytes(x->value) > value_bytes(y->value) ? -1 : 1;
    return x->value->id - y->value->id;
}

static WeftStatus find_candidates(Round *round, Candidates *candidates, WeftError *error) {
    bool has_room = true;
    ValueList weights = list_weights(&round->c->builder, &round->arena);
    EACH (weight, weights)
        has_room &= propose_weight(round, candidates, *weight);
    EACH_NODE (node, round->c->graph)
        for (int i = 0; i < node->n_out; i++)
            if (idles_at_peak(round, node->out[i]) && !round_shares(round, node->out[i]))
                has_room &= propose_activation(round, candidates, node->out[i]);
    if (candidates->count)
        qsort(candidates->items, candidates->count, sizeof(Candidate), cheaper_first);
    return has_room ? WEFT_OK : arena_error(&round->arena, error);
}

/* False if an earlier measure of the round has changed what this one counted on. */
static bool take_measure(Round *round, const Candidate *candidate) {
    Builder *b = &round->c->builder;
    Value *value = candidate->value;
    if (candidate->measure == SPILL_VARIABLE) {
        spill_variable(round->c, value, false);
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

WeftStatus take_greedy_measures(Round *round, bool *took_any, WeftError *error) {
    TRY(round_adopt_order(round, error));
    Candidates candidates = {0};
    TRY(find_candidates(round, &candidates, error));
    size_t saved = 0, goal = (round->needed - round->c->options->memory_use.reserved) / SHARE_PER_ROUND;
    EACH (candidate, candidates)
        if (saved <= goal && !build_failed(&round->c->builder) && take_measure(round, candidate))
            saved += value_bytes(candidate->value);
    *took_any = saved > 0;
    return round->c->builder.error.status;
}
