#include "compile/memory/round.h"

#include "ops/transfer/transfers.h"

void round_free(Round *round) {
    weft_schedule_free(round->schedule);
    weft_task_graph_free(round->list.task_graph);
    arena_free(&round->arena);
}

WeftStatus round_measure(Round *round, const WeftScheduleOptions *effort, WeftError *error) {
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

WeftStatus round_adopt_order(Round *round, WeftError *error) {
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

bool round_shares(const Round *round, const Value *value) {
    const Slot *own = tasks_slot(&round->list, value, 0);
    for (int replica = 1; own && replica < round->list.n_replicas; replica++) {
        const Slot *other = tasks_slot(&round->list, value, replica);
        if (other && other->contents == own->contents)
            return true;
    }
    return false;
}

double round_ns(const Round *round) {
    double ns = 0;
    for (size_t id = 0; id < round->list.tasks.count; id++) {
        const Node *node = round->list.tasks.items[id].node;
        if (node && node->placement.role == ROLE_TRANSFER)
            ns += NS_PER_MOVED_BYTE * (double)transferred_bytes(node);
        else
            ns += (double)weft_task_graph_task(round->list.task_graph, (WeftTaskId)id)->cost;
    }
    return ns;
}
