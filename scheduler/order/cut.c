#include "order/cut.h"

#include "order/flow.h"

typedef struct {
    const Problem *problem;
    const uint32_t *order;
    uint32_t *node_of; /* by task: FLOW_SOURCE if it must have run, FLOW_SINK if it cannot have, or its own */
    FlowNetwork network;
    size_t most_arcs;
} Cutter;

/* The task itself counts as both, and is left on the sink's side. So are the `later` tasks, none of which
 * leads to it. */
static void place_tasks(Cutter *cutter, uint32_t step, Ids later) {
    const Problem *problem = cutter->problem;
    uint32_t *node_of = cutter->node_of, task = cutter->order[step];
    memset(node_of, 0xff, problem->n_tasks * sizeof *node_of);
    node_of[task] = FLOW_SOURCE;
    for (uint32_t i = step + 1; i-- > 0;)
        if (node_of[cutter->order[i]] == FLOW_SOURCE)
            EACH (pred, problem->preds[cutter->order[i]])
                node_of[*pred] = FLOW_SOURCE;
    node_of[task] = FLOW_SINK;
    EACH (other, later)
        node_of[*other] = FLOW_SINK;
    for (uint32_t i = later.count ? 0 : step; i < problem->n_tasks; i++)
        if (node_of[cutter->order[i]] == FLOW_SINK)
            EACH (succ, problem->succs[cutter->order[i]])
                node_of[*succ] = FLOW_SINK;
    for (uint32_t t = 0; t < problem->n_tasks; t++)
        if (node_of[t] == NO_ID)
            node_of[t] = flow_add_node(&cutter->network);
    /* A task that has run pulls its predecessors to the source's side. */
    for (uint32_t t = 0; t < problem->n_tasks; t++)
        EACH (pred, problem->preds[t])
            if (node_of[t] > FLOW_SINK && node_of[*pred] > FLOW_SINK)
                flow_add_arc(&cutter->network, node_of[t], node_of[*pred], FLOW_UNLIMITED);
}

/* A buffer is live if it has users on both sides: they all lead into one arc of its size, and out of it.
 * Returns its bytes instead if it is live whatever the cut. */
static size_t add_demand(Cutter *cutter, uint32_t buffer, uint32_t task) {
    Demand demand = cutter->problem->demands[buffer];
    Ids users = cutter->problem->users[buffer];
    bool before = demand.from_start, after = demand.to_end, either = false;
    EACH (user, users) {
        before |= cutter->node_of[*user] == FLOW_SOURCE || *user == task;
        after |= cutter->node_of[*user] == FLOW_SINK;
        either |= cutter->node_of[*user] > FLOW_SINK;
    }
    if (before && after)
        return users.count ? demand.bytes : 0;
    if (!either)
        return 0;
    FlowNetwork *network = &cutter->network;
    uint32_t in = before ? FLOW_SOURCE : flow_add_node(network),
             out = after ? FLOW_SINK : flow_add_node(network);
    flow_add_arc(network, in, out, demand.bytes);
    EACH (user, users) {
        uint32_t node = cutter->node_of[*user];
        if (node > FLOW_SINK && !before)
            flow_add_arc(network, node, in, FLOW_UNLIMITED);
        if (node > FLOW_SINK && !after)
            flow_add_arc(network, out, node, FLOW_UNLIMITED);
    }
    return 0;
}

/* Any flow is a lower bound on the cut, so running out of budget only weakens the answer. */
static size_t least_during(Cutter *cutter, uint32_t step, Ids later, Budget *budget) {
    if (!budget_spend(budget, cutter->most_arcs))
        return 0;
    flow_clear(&cutter->network);
    place_tasks(cutter, step, later);
    size_t certain = cutter->problem->resident;
    for (uint32_t b = 0; b < cutter->problem->n_buffers; b++)
        certain += add_demand(cutter, b, cutter->order[step]);
    return certain + flow_maximise(&cutter->network, budget);
}

/* The steps after `step` whose tasks could have come before it, those that use the most bytes first. */
static uint32_t list_postponed(Cutter *cutter, uint32_t step, Keyed *list) {
    const Problem *problem = cutter->problem;
    uint32_t count = 0;
    flow_clear(&cutter->network);
    place_tasks(cutter, step, (Ids){0});
    for (uint32_t i = step + 1; i < problem->n_tasks; i++) {
        size_t bytes = 0;
        EACH (b, problem->uses[cutter->order[i]])
            bytes += problem->demands[*b].bytes;
        if (cutter->node_of[cutter->order[i]] > FLOW_SINK)
            list[count++] = (Keyed){~bytes, i};
    }
    keyed_sort(list, list + problem->n_tasks, count);
    return count;
}

/* The cut at a task takes it for granted that side branches have run and freed their inputs, though they
 * might not have fitted. Every order either runs one of some such tasks before this one, or all of them after
 * it, so the least of those cases' cuts is a bound. `list` has room for two for each task. */
static size_t least_either_way(Cutter *cutter, uint32_t step, Keyed *list, Budget *budget) {
    enum { MOST_CASES = 12 };
    uint32_t count = list_postponed(cutter, step, list), task = cutter->order[step], later[MOST_CASES];
    count = MIN(count, MOST_CASES);
    for (uint32_t i = 0; i < count; i++)
        list[i].key = ~least_during(cutter, list[i].id, (Ids){&task, 1}, budget);
    keyed_sort(list, list + cutter->problem->n_tasks, count);
    size_t bound = 0;
    for (uint32_t i = 0; i < count && ~list[i].key > bound; i++) {
        later[i] = cutter->order[list[i].id];
        size_t least = least_during(cutter, step, (Ids){later, i + 1}, budget);
        bound = MAX(bound, MIN(least, ~list[i].key));
    }
    return bound;
}

bool raise_bound_by_cuts(const Problem *problem, Budget *budget, Ordering *best) {
    SCOPED_ARENA(scratch);
    uint32_t n = problem->n_tasks;
    size_t most_arcs = problem->n_buffers;
    for (uint32_t t = 0; t < n; t++)
        most_arcs += problem->preds[t].count + 2 * problem->uses[t].count;
    Cutter cutter = {problem, best->tasks, ARENA_NEW(&scratch, uint32_t, n), .most_arcs = most_arcs};
    Life *lives = ARENA_NEW(&scratch, Life, problem->n_buffers);
    size_t *profile = ARENA_NEW(&scratch, size_t, n + 1);
    Keyed *highest = ARENA_NEW(&scratch, Keyed, 2 * n);
    if (!flow_network_init(&scratch, &cutter.network, n + 2 * problem->n_buffers, most_arcs))
        return false;
    problem_lives(problem, best->tasks, lives);
    lives_profile(lives, problem->n_buffers, n, profile);
    for (uint32_t step = 0; step < n; step++)
        highest[step] = (Keyed){~profile[step], step};
    keyed_sort(highest, highest + n, n);
    Budget for_single = budget_part(budget, 2);
    for (uint32_t i = 0; i < n && profile[highest[i].id] > best->bound && for_single.work; i++) {
        size_t least = least_during(&cutter, highest[i].id, (Ids){0}, &for_single);
        best->bound = MAX(best->bound, least);
    }
    if (best->bound < best->peak) {
        size_t least = least_either_way(&cutter, highest[0].id, highest, budget);
        best->bound = MAX(best->bound, least);
    }
    return true;
}
