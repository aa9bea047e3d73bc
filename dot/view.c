/* Making a view, and what it measures. */
#include "view.h"

#include <stdlib.h>

static bool fill_view(WeftView *view) {
    for (int n = 0; n < view->graph->n_nodes; n++) {
        view->has_backward |= view->graph->nodes[n].role == WEFT_ROLE_BACKWARD;
        if (!view->before && !ARRAY_PUSH(&view->arena, &view->order, n))
            return false;
    }
    return add_node_entries(view) && (!view->before || compare_graphs(view)) && link_entries(view) &&
           choose_scopes(view) && build_groups(view);
}

WeftStatus weft_view_new(const WeftGraph *graph, const WeftViewOptions *options, WeftView **out,
                         WeftError *error) {
    WeftView *view = *out = calloc(1, sizeof *view);
    if (!view)
        return error_no_memory(error, sizeof *view);
    view->options = options ? *options : (WeftViewOptions){0};
    view->graph = weft_graph_retain(graph);
    view->before = weft_graph_retain(view->options.before);
    if (fill_view(view)) {
        fold_to_page(view);
        for (int n = 0; n < graph->n_nodes; n++)
            if (*graph->nodes[n].fault)
                weft_view_reveal(view, n);
        return WEFT_OK;
    }
    WeftStatus status = arena_error(&view->arena, error);
    weft_view_free(view);
    *out = NULL;
    return status;
}

void weft_view_free(WeftView *view) {
    if (!view)
        return;
    weft_graph_free(view->graph);
    weft_graph_free(view->before);
    arena_free(&view->arena);
    free(view);
}

int weft_view_count_changes(const WeftView *view, WeftChange change) {
    int count = 0;
    EACH (entry, view->entries)
        count += entry->node && entry->node->id >= 0 && !entry->is_hidden && entry->change == change;
    return count;
}

const WeftNodeChange *weft_view_change(const WeftView *view, int index) {
    return index >= 0 && (size_t)index < view->changes.count ? &view->changes.items[index] : NULL;
}

int weft_view_count_uncompared(const WeftView *view) {
    return view->n_uncompared;
}

void weft_view_focus(WeftView *view, int node, int radius) {
    int centre = node >= 0 && node < view->graph->n_nodes ? shown_entry(view, node) : -1;
    Entry *entries = view->entries.items;
    view->is_focused = centre >= 0;
    EACH (entry, view->entries)
        entry->distance = !view->is_focused || entry == &entries[centre] ? 0 : -1;
    bool has_grown = view->is_focused;
    for (int reached = 0; has_grown && reached < radius; reached++) {
        has_grown = false;
        EACH (link, view->links) {
            int *from = &entries[link->from].distance, *to = &entries[link->to].distance;
            if (MAX(*from, *to) == reached && MIN(*from, *to) < 0)
                *(*from < 0 ? from : to) = reached + 1, has_grown = true;
        }
    }
}

WeftStatus weft_view_set_number(WeftView *view, const char *tensor, double number, WeftError *error) {
    const double *kept = arena_copy(&view->arena, &number, sizeof number);
    return kept && map_put(&view->arena, &view->numbers, tensor, kept) ? WEFT_OK
                                                                       : arena_error(&view->arena, error);
}

/* NULL if memory ran out. */
static double *times_of_worker(WeftView *view, unsigned worker) {
    while (view->worker_ns.count <= worker)
        if (!ARRAY_PUSH(&view->arena, &view->worker_ns, NULL))
            return NULL;
    double **times = &view->worker_ns.items[worker];
    return *times = *times ? *times : ARENA_NEW(&view->arena, double, view->graph->n_nodes);
}

WeftStatus weft_view_add_spans(WeftView *view, const WeftGraph *plan, const WeftSpan *spans, size_t n_spans,
                               double weight, WeftError *error) {
    SCOPED_ARENA(scratch);
    ARRAY(double *) by_worker = {0}; /* then by node of the plan */
    for (const WeftSpan *span = spans; n_spans && span < spans + n_spans; span++) {
        while (by_worker.count <= span->worker && ARRAY_PUSH(&scratch, &by_worker, NULL))
            continue;
        double **times = scratch.refused ? NULL : &by_worker.items[span->worker];
        if (!times || !(*times = *times ? *times : ARENA_NEW(&scratch, double, plan->n_nodes)))
            return arena_error(&scratch, error);
        if (plan->tasks[span->task].node >= 0)
            (*times)[plan->tasks[span->task].node] += weight * (double)(span->end_ns - span->start_ns);
    }
    for (unsigned worker = 0; worker < by_worker.count; worker++) {
        if (!by_worker.items[worker])
            continue;
        double *sums = times_of_worker(view, worker);
        TRY(sums ? weft_graph_carry(plan, by_worker.items[worker], view->graph, sums, error)
                 : arena_error(&view->arena, error));
    }
    return WEFT_OK;
}

bool weft_view_leaves_out(const WeftView *view, int node) {
    return view->hidden[node];
}
