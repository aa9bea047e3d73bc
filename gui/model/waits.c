#include "model/waits.h"

#include "model/facts.h"
#include "model/phrase.h"

typedef struct {
    uint64_t start_ns, end_ns; /* both 0 for a node that did no work */
    int awaited;               /* the last to end of the working nodes that it reads from, or -1 */
    int before;                /* the node before it in the longest chain that leads to it, or -1 */
    uint64_t chain_ns;         /* of that chain, with itself */
} Timing;

/* By node, on one replica. A node without work, such as a view, hands on what it waits for. */
static Timing *timings_of(const Run *run, int replica) {
    const WeftGraph *plan = run->plan;
    Timing *timings = g_new0(Timing, plan->n_nodes);
    for (int t = 0; t < plan->n_tasks; t++) {
        if (plan->tasks[t].node < 0 || plan->tasks[t].replica != replica || !run->tasks[t].tiles_done)
            continue;
        Timing *node = &timings[plan->tasks[t].node];
        node->start_ns = node->end_ns ? MIN(node->start_ns, run->tasks[t].start_ns) : run->tasks[t].start_ns;
        node->end_ns = MAX(node->end_ns, run->tasks[t].end_ns);
    }
    for (int n = 0; n < plan->n_nodes; n++) {
        Timing *node = &timings[n];
        node->awaited = node->before = -1;
        for (int i = 0; i < plan->nodes[n].n_inputs; i++) {
            int value = plan->nodes[n].inputs[i], from = value < 0 ? -1 : plan->values[value].producer;
            if (from < 0)
                continue;
            if (timings[from].chain_ns > node->chain_ns)
                node->before = from, node->chain_ns = timings[from].chain_ns;
            from = timings[from].end_ns ? from : timings[from].awaited;
            if (from >= 0 && (node->awaited < 0 || timings[from].end_ns > timings[node->awaited].end_ns))
                node->awaited = from;
        }
        node->chain_ns += node->end_ns - node->start_ns;
    }
    return timings;
}

GArray *critical_path(const Run *run, uint64_t *ns) {
    GArray *path = g_array_new(FALSE, FALSE, sizeof(int));
    g_autofree Timing *timings = timings_of(run, 0);
    int last = -1;
    *ns = 0;
    for (int n = 0; run->parts->len == 1 && n < run->plan->n_nodes; n++)
        if (timings[n].chain_ns > *ns)
            last = n, *ns = timings[n].chain_ns;
    for (; last >= 0; last = timings[last].before)
        if (timings[last].end_ns)
            g_array_append_val(path, last);
    return path;
}

static const char *title_of_task(const Run *run, uint32_t task) {
    int node = run->plan->tasks[task].node;
    return node < 0 ? "the copy of an output" : node_title(&run->plan->nodes[node]);
}

static void say_what_runs(GString *text, const Run *run, double ns) {
    for (unsigned lane = 0; lane < run->n_lanes; lane++) {
        const WeftSpan *span = run_span_at(run, lane, ns);
        if (span) {
            g_string_append_printf(text, "\nMeanwhile %s runs, which has %s", title_of_task(run, span->task),
                                   phrase_count(run->plan->tasks[span->task].tiles, "tiles").text);
            return;
        }
    }
    g_string_append(text, "\nNo task runs anywhere");
}

static void say_what_comes(GString *text, const Run *run, const WeftSpan *next, double ns) {
    const WeftGraphTask *task = &run->plan->tasks[next->task];
    g_string_append_printf(text, "\nNext here is %s", title_of_task(run, next->task));
    if (task->node < 0 || run->parts->len > 1)
        return;
    g_autofree Timing *timings = timings_of(run, task->replica);
    int awaited = timings[task->node].awaited;
    if (awaited >= 0 && (double)timings[awaited].end_ns > ns)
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
    say_what_runs(text, run, ns);
    if (next < count)
        say_what_comes(text, run, &spans[next], ns);
    return g_string_free(text, FALSE);
}
