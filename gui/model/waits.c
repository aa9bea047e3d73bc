#include "model/waits.h"

#include "model/facts.h"
#include "model/phrase.h"

WeftNodeTime *time_nodes(const Run *run, int replica, uint64_t *critical_ns) {
    /* No edge leads from rank to rank. */
    bool is_traceable = run->is_finished && run->n_ranks == 1 && !run->event.dropped_spans;
    WeftNodeTime *nodes = g_new(WeftNodeTime, run->plan->n_nodes);
    *critical_ns = is_traceable ? weft_graph_time_nodes(run->plan, run->tasks, replica, nodes) : 0;
    if (!*critical_ns)
        g_clear_pointer(&nodes, g_free);
    return nodes;
}

GArray *critical_path(const Run *run, uint64_t *ns) {
    GArray *path = g_array_new(FALSE, FALSE, sizeof(int));
    g_autofree WeftNodeTime *nodes = time_nodes(run, 0, ns);
    for (int n = run->plan->n_nodes - 1; nodes && n >= 0; n--)
        if (nodes[n].is_critical)
            g_array_append_val(path, n);
    return path;
}

double share_of_bubbles(const Run *run, const RunRank *rank) {
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(WeftSpan));
    for (unsigned lane = rank->first_lane; lane < rank->first_lane + rank->threads; lane++)
        g_array_append_vals(spans, run->lanes[lane]->data, run->lanes[lane]->len);
    return 1 - (double)weft_spans_covered_ns((WeftSpan *)spans->data, spans->len) /
                   (double)MAX(run->length_ns, 1);
}

static const char *title_of_task(const Run *run, uint32_t task) {
    int node = run->plan->tasks[task].node;
    return node < 0 ? "the copy of an output" : node_title(&run->plan->nodes[node]);
}

static guint part_of(const Run *run, const WeftSpan *span) {
    guint part = 0;
    for (int end = 0; part + 1 < run->parts->len; part++)
        if ((int)span->task < (end += ((const WeftGraph *)run->parts->pdata[part])->n_tasks))
            break;
    return part;
}

static bool is_between_plans(const Run *run, double ns) {
    const WeftSpan *last = NULL, *next = NULL;
    for (unsigned lane = 0; lane < run->n_lanes; lane++) {
        const WeftSpan *spans = (const WeftSpan *)run->lanes[lane]->data;
        guint i = run_find_span(run, lane, ns);
        if (i > 0 && (!last || spans[i - 1].end_ns > last->end_ns))
            last = &spans[i - 1];
        if (i < run->lanes[lane]->len && (!next || spans[i].start_ns < next->start_ns))
            next = &spans[i];
    }
    return last && next && part_of(run, last) != part_of(run, next);
}

/* On the same rank if anything does, since that is the nearer cause. */
static void say_what_runs(GString *text, const Run *run, const RunRank *own, double ns) {
    for (unsigned i = 0; i < run->n_lanes; i++) {
        unsigned lane = (own->first_lane + i) % run->n_lanes;
        const WeftSpan *span = run_span_at(run, lane, ns);
        if (!span)
            continue;
        const RunRank *rank = run_rank_of(run, lane);
        g_string_append_printf(text, "\nMeanwhile %s runs", title_of_task(run, span->task));
        if (rank != own)
            g_string_append_printf(text, " on %s", run_rank_name(run, rank).text);
        else if (lane == own->first_lane + own->threads)
            g_string_append(text, ", trading with other ranks");
        else
            g_string_append_printf(text, ", which has %s",
                                   phrase_count(run->plan->tasks[span->task].tiles, "tiles").text);
        return;
    }
    g_string_append(text, "\nNo task runs anywhere");
    if (run->n_ranks == 1 && is_between_plans(run, ns))
        g_string_append(text, ": the next plan is being found or made, for the shapes just computed");
}

static void say_what_comes(GString *text, const Run *run, const WeftSpan *next, double ns) {
    const WeftGraphTask *task = &run->plan->tasks[next->task];
    g_string_append_printf(text, "\nNext here is %s", title_of_task(run, next->task));
    g_autofree WeftNodeTime *nodes = time_nodes(run, task->replica, &(uint64_t){0});
    if (task->node < 0 || !nodes)
        return;
    int awaited = nodes[task->node].awaited;
    if (awaited >= 0 && (double)nodes[awaited].end_ns > ns)
        g_string_append_printf(text, ", which waits for %s", node_title(&run->plan->nodes[awaited]));
    else
        g_string_append(text, ", whose inputs are ready");
}

char *explain_idleness(const Run *run, unsigned lane, double ns) {
    if (run_span_at(run, lane, ns) || run->event.dropped_spans || !run->is_finished)
        return NULL;
    const WeftSpan *spans = (const WeftSpan *)run->lanes[lane]->data;
    guint next = run_find_span(run, lane, ns), count = run->lanes[lane]->len;
    uint64_t from = next ? spans[next - 1].end_ns : 0,
             to = next < count ? spans[next].start_ns : run->length_ns;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "Idle for %s", phrase_duration((double)to - (double)from).text);
    if (run->n_ranks > 1)
        g_string_append_printf(text, " · %s", run_rank_name(run, run_rank_of(run, lane)).text);
    say_what_runs(text, run, run_rank_of(run, lane), ns);
    if (next < count)
        say_what_comes(text, run, &spans[next], ns);
    return g_string_free(text, FALSE);
}
