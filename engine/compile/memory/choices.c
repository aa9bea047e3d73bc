/* From a graph to a Tradeoff, and from its choices back to the graph. */
#include "compile/memory/round.h"

typedef struct {
    Round *round;
    Menu *menu;
    int *step_at; /* by position */
} Describer;

static bool is_step(const Node *node) {
    return node->position != IS_VIEW;
}

static ReadStage stage_of(const Node *node) {
    Role role = node->placement.role;
    return role == ROLE_FORWARD ? READ_FORWARD : role == ROLE_BACKWARD ? READ_BACKWARD : READ_TO_UPDATE;
}

static void list_steps(Describer *d) {
    Tradeoff *problem = &d->menu->problem;
    EACH_NODE (node, d->round->c->graph) {
        if (!is_step(node))
            continue;
        d->step_at[node->position] = problem->n_steps;
        d->menu->positions[problem->n_steps] = node->position;
        problem->steps[problem->n_steps++] =
            (TradeStep){.ns = d->round->costs[node->id], .stage = stage_of(node)};
    }
}

static TradeItem *add_item(Describer *d, Value *value, int producer) {
    Tradeoff *problem = &d->menu->problem;
    d->menu->values[problem->n_items] = value;
    TradeItem *item = &problem->items[problem->n_items++];
    *item = (TradeItem){.bytes = (int64_t)value_bytes(value), .producer = producer};
    return item;
}

/* How much of a spilled weight one use loads at a time, and in all. */
static void count_load(Builder *b, TradeItem *item, const Value *weight, const Use *use) {
    const Node *reader = real_reader(use->node);
    size_t moved = value_bytes(weight), held = moved;
    if (!weight->variable) {
        held += weight->stored ? 0 : source_bytes(weight);
        moved = 2 * held; /* it is derived again too */
    } else if (picks_few_rows(use)) {
        moved = value_bytes(reader->out[0]);
        held = 0;
    } else if (updated_output(use->node, use->index)) {
        held = bytes_updated_at_once(b, use->node, weight);
        item->spill_ns = NS_PER_MOVED_BYTE * (double)moved;
    } else if (use->node->op->is_window) {
        held = MIN(held, 2 * value_bytes(use->node->out[0])); /* one slice ahead */
        item->spill_ns = is_pinned(use->node->out[0]) ? NS_PER_MOVED_BYTE * (double)moved : item->spill_ns;
    }
    ReadStage stage = stage_of(reader);
    item->loads[stage].bytes = MAX(item->loads[stage].bytes, (int64_t)held);
    item->loads[stage].ns = MAX(item->loads[stage].ns, NS_PER_MOVED_BYTE * (double)moved);
}

static void list_items(Describer *d) {
    ValueList weights = list_weights(&d->round->c->builder, &d->round->arena);
    EACH (listed, weights) {
        Value *weight = *listed;
        if (value_bytes(weight) < LEAST_MEASURED_BYTES ||
            (weight->variable ? !can_spill_variable(weight) : weight->n_results))
            continue;
        TradeItem *item = add_item(d, weight, NO_STEP);
        EACH_USE (use, weight)
            if (!node_is_constant(use->node))
                count_load(&d->round->c->builder, item, weight, use);
        item->can_hold = can_hold_for_update(weight);
        item->loads[READ_TO_RECOMPUTE] = item->loads[READ_FORWARD];
    }
    EACH_NODE (node, d->round->c->graph) {
        for (int i = 0; is_step(node) && !node->op->overwrites && node->placement.role != ROLE_TRANSFER &&
                        i < node->n_out;
             i++) {
            Value *value = node->out[i];
            if (value->kind != VALUE_TEMPORARY || value_bytes(value) < LEAST_MEASURED_BYTES ||
                is_pinned(value) || round_shares(d->round, value))
                continue;
            TradeItem *item = add_item(d, value, d->step_at[node->position]);
            item->can_recompute = node->n_out == 1 && can_recompute(node);
            item->spill_ns = 2 * NS_PER_MOVED_BYTE * (double)item->bytes;
        }
    }
}

static bool list_reads(Describer *d) {
    Tradeoff *problem = &d->menu->problem;
    Arena *arena = &d->round->arena;
    int *item_of = ARENA_NEW(arena, int, (size_t)d->round->c->graph->n_values); /* plus 1 */
    if (!item_of)
        return false;
    for (int i = 0; i < problem->n_items; i++)
        item_of[d->menu->values[i]->id] = i + 1;
    EACH_NODE (node, d->round->c->graph) {
        for (int i = 0; is_step(node) && i < node->n_in; i++) {
            int index = node->in[i] ? item_of[behind_views(node->in[i])->id] - 1 : -1;
            int step = d->step_at[node->position];
            if (index >= 0 && !(ARRAY_PUSH(arena, &problem->items[index].reads, step) &&
                                ARRAY_PUSH(arena, &problem->steps[step].inputs, index)))
                return false;
        }
    }
    return true;
}

/* The arena's live bytes during each task of the order. */
static int64_t *live_by_turn(Round *round) {
    const WeftScheduleSummary *summary = weft_schedule_summary(round->schedule);
    const WeftTaskGraph *tasks = round->list.task_graph;
    int64_t *live = ARENA_NEW(&round->arena, int64_t, summary->n_tasks + 1);
    size_t *ends = ARENA_NEW(&round->arena, size_t, summary->n_buffers);
    if (!live || !ends)
        return NULL;
    for (size_t turn = 0; turn < summary->n_tasks; turn++) {
        const WeftTask *task = weft_task_graph_task(tasks, summary->order[turn]);
        for (size_t i = 0; i < task->n_reads + task->n_writes; i++) {
            WeftBufferId id = i < task->n_reads ? task->reads[i] : task->writes[i - task->n_reads];
            int64_t bytes = (int64_t)weft_task_graph_buffer(tasks, id)->bytes;
            live[ends[id] ? ends[id] : turn] +=
                bytes; /* it starts here, or does not end where it seemed to */
            ends[id] = turn + 1;
            live[ends[id]] -= bytes;
        }
    }
    for (size_t turn = 1; turn < summary->n_tasks; turn++)
        live[turn] += live[turn - 1];
    return live;
}

/* Whatever the lowered graph holds beyond the items, or saves by working in place, is taken to stay as it is.
 */
static bool count_other_bytes(Describer *d) {
    Round *round = d->round;
    Tradeoff *problem = &d->menu->problem;
    const WeftScheduleSummary *summary = weft_schedule_summary(round->schedule);
    int64_t *live = live_by_turn(round),
            *changes = ARENA_NEW(&round->arena, int64_t, (size_t)problem->n_steps + 1);
    if (!live || !changes)
        return false;
    for (size_t turn = 0; turn < summary->n_tasks; turn++) {
        const Node *node = round->list.tasks.items[summary->order[turn]].node;
        TradeStep *step = node ? &problem->steps[d->step_at[node->position]] : NULL;
        if (step)
            step->other_bytes = MAX(step->other_bytes, live[turn]);
    }
    d->menu->fixed_bytes = round->needed - summary->arena_bytes;
    for (const TradeItem *item = problem->items; item < problem->items + problem->n_items; item++) {
        if (item->producer == NO_STEP) {
            d->menu->fixed_bytes -= MIN((size_t)item->bytes, d->menu->fixed_bytes);
            continue;
        }
        changes[item->producer] += item->bytes;
        changes[(item->reads.count ? item->reads.items[item->reads.count - 1] : item->producer) + 1] -=
            item->bytes;
    }
    for (int step = 0; step < problem->n_steps; step++) {
        problem->steps[step].other_bytes -= changes[step];
        changes[step + 1] += changes[step];
    }
    return true;
}

WeftStatus describe_tradeoff(Round *round, Menu *menu, WeftError *error) {
    Arena *arena = &round->arena;
    size_t n_nodes = 0, n_operands = 0;
    EACH_NODE (node, round->c->graph) {
        n_nodes++;
        n_operands += (size_t)(node->n_in + node->n_out);
    }
    size_t most_items = MIN(n_operands + round->c->graph->results.count, (size_t)round->c->graph->n_values);
    *menu = (Menu){.problem = {ARENA_NEW(arena, TradeStep, n_nodes), ARENA_NEW(arena, TradeItem, most_items)},
                   .values = ARENA_NEW(arena, Value *, most_items),
                   .positions = ARENA_NEW(arena, int, n_nodes)};
    Describer d = {round, menu, ARENA_NEW(arena, int, n_nodes)};
    if (arena->refused)
        return arena_error(arena, error);
    list_steps(&d);
    list_items(&d);
    if (!list_reads(&d) || !count_other_bytes(&d))
        return arena_error(arena, error);
    return round->c->builder.error.status;
}

/* From the last item back, so that the recomputations that read one are there when its turn comes. */
WeftStatus apply_tradeoff(Compilation *c, const Menu *menu, const Choice choices[]) {
    Builder *b = &c->builder;
    Recomputations recomputations = start_recomputations(b);
    for (int i = menu->problem.n_items; i-- > 0 && !build_failed(b);) {
        Value *value = menu->values[i];
        if (choices[i].way == WAY_KEEP)
            continue;
        if (choices[i].way == WAY_RECOMPUTE)
            recompute_node(&recomputations, value->producer, menu->positions[choices[i].cut]);
        else if (menu->problem.items[i].producer != NO_STEP)
            spill_after(b, value, menu->positions[choices[i].cut]);
        else if (value->variable)
            spill_variable(c, value, choices[i].way == WAY_HOLD);
        else
            stream_constant(b, value);
    }
    return b->error.status;
}
