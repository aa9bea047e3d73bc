/* The facts about a document as a whole: its run, its schedule and its file. */
#include "model/phrase.h"
#include "model/waits.h"
#include "model/writer.h"

static void add_run(Writer *w) {
    const Run *run = w->document->run;
    begin_section(w, run && run->n_ranks > 1 ? "Step" : "Run");
    if (run && run->length_ns) {
        double busy = (double)run->busy_ns / (double)run->length_ns / MAX(run->n_workers, 1);
        add_fact(w, "Length", "%s", phrase_duration((double)run->length_ns).text);
        add_fact(w, phrase_count(run->n_workers, "workers").text, "%.0f%% busy", 100 * busy)->share =
            MIN(busy, 1);
        add_fact(w, "Spans", "%s · %s stolen", phrase_count(run->n_spans, "").text,
                 phrase_count(run->n_stolen, "").text);
        add_text(w, "Not recorded",
                 run->event.dropped_spans ? phrase_count(run->event.dropped_spans, "spans").text : NULL);
        add_text(w, "Replicas", run->replicas > 1 ? phrase_count((uint64_t)run->replicas, "").text : NULL);
    }
    if (w->document->history.peak_resident_bytes && (!run || run->n_ranks == 1))
        add_text(w, "Peak resident", phrase_bytes((double)w->document->history.peak_resident_bytes).text);
}

static void add_ranks(Writer *w, const Run *run) {
    begin_section(w, "Bubbles, with no worker busy");
    for (const RunRank *rank = run->ranks; rank < run->ranks + run->n_ranks; rank++) {
        double share = share_of_bubbles(run, rank);
        add_fact(w, run_rank_name(run, rank).text, "%.0f%%", 100 * share)->share = share;
    }
    begin_section(w, "Peak resident memory");
    for (const RunRank *rank = run->ranks; rank < run->ranks + run->n_ranks; rank++)
        add_text(w, run_rank_name(run, rank).text, phrase_bytes((double)rank->peak_resident_bytes).text);
}

/* A fact that selects those nodes of the plan, which it takes over. */
static Fact *add_group(Writer *w, const char *key, GArray *nodes) {
    if (!nodes->len) {
        g_array_unref(nodes);
        return &w->overflow;
    }
    Fact *fact = add_fact(w, key, "%s", phrase_count(nodes->len, "nodes").text);
    fact->graph = w->document->plan, fact->group = nodes;
    return fact;
}

static GArray *nodes_that(const WeftGraph *graph, bool (*is_wanted)(const WeftGraphNode *node)) {
    GArray *nodes = g_array_new(FALSE, FALSE, sizeof(int));
    for (int n = 0; n < graph->n_nodes; n++)
        if (is_wanted(&graph->nodes[n]))
            g_array_append_val(nodes, n);
    return nodes;
}

static void add_schedule(Writer *w, const WeftGraph *plan) {
    const Run *run = w->document->run;
    uint64_t peak = 0, bound = plan->lower_bound_bytes, ns;
    for (int step = 0; step < plan->n_tasks; step++)
        peak = MAX(peak, plan->live_bytes[step]);
    begin_section(w, "Schedule");
    add_text(w, "For", plan->sizes);
    add_text(w, "Partial", plan->is_partial ? "up to a shape that depends on data" : NULL);
    add_text(w, "Tasks", phrase_count((uint64_t)plan->n_tasks, "").text);
    add_text(w, "Arena", phrase_bytes((double)plan->arena_bytes).text);
    add_text(w, "Most alive", phrase_bytes((double)peak).text);
    if (bound && bound < peak)
        add_fact(w, "Other orders", "may save up to %.2g%%", 100 * (double)(peak - bound) / (double)peak);
    else if (bound)
        add_fact(w, "Other orders", "none needs less");
    add_text(w, plan->memory_limit ? "Memory in all" : "With weights and data",
             plan->needed_bytes ? phrase_bytes((double)plan->needed_bytes).text : NULL);
    add_text(w, "Limit of the process",
             plan->memory_limit ? phrase_bytes((double)plan->memory_limit).text : NULL);
    add_group(w, "Recomputed", nodes_that(plan, weft_node_is_recomputed));
    add_group(w, "Spills and loads", nodes_that(plan, weft_node_is_spill));
    if (plan->extra_work > 0)
        add_fact(w, "Which adds", "about %.0f%% of work", 100 * plan->extra_work);
    add_text(w, "Moved in a run", plan->moved_bytes ? phrase_bytes((double)plan->moved_bytes).text : NULL);
    if (!run && plan->workers > 1 && plan->speedup > 0)
        add_fact(w, "Predicted speed-up", "%.1f on %u workers", plan->speedup, plan->workers);
    if (run && run->is_finished && run->length_ns && !run->event.dropped_spans) {
        Fact *path = add_group(w, "Critical path", critical_path(run, &ns));
        path->share = MIN((double)ns / (double)run->length_ns, 1);
    }
}

static void add_file(Writer *w, const WeftModel *model) {
    const WeftModelSummary *summary = weft_model_summary(model);
    const char *key;
    begin_section(w, "File");
    add_fact(w, "Weights", "%s in %s", phrase_bytes((double)summary->initializer_bytes).text,
             phrase_count(summary->n_initializers, "tensors").text);
    if (*summary->producer)
        add_fact(w, "Producer", "%s%s%s", summary->producer, *summary->producer_version ? " " : "",
                 summary->producer_version);
    for (size_t i = 0, found = 0; i < summary->n_operators && !found; i++)
        if ((found = !*summary->operators[i].domain))
            add_fact(w, "Opset", "%d", summary->operators[i].version);
    for (size_t i = 0; i < summary->n_notes; i++)
        add_text(w, "Note", summary->notes[i]);
    for (size_t i = 0; (key = weft_model_metadata_key(model, i)); i++)
        add_fact(w, key, "%.200s", weft_model_metadata(model, key));
}

/* "past.3.key" gives "past.*.key". */
static char *pattern_of(const char *name) {
    GString *pattern = g_string_new(NULL);
    for (const char *c = name; *c; c++)
        if (!g_ascii_isdigit(*c) || !g_ascii_isdigit(c[1]))
            g_string_append_c(pattern, g_ascii_isdigit(*c) ? '*' : *c);
    return g_string_free(pattern, FALSE);
}

static bool is_alike(const WeftGraph *graph, GArray *ports, GPtrArray *patterns, guint a, guint b) {
    return g_str_equal(patterns->pdata[a], patterns->pdata[b]) &&
           g_str_equal(graph->values[g_array_index(ports, int, a)].type_text,
                       graph->values[g_array_index(ports, int, b)].type_text);
}

/* Those of which each layer has one, such as a cache's, share a line, as they share a box in the picture. */
static void add_ports(Writer *w, const char *section, const WeftGraph *graph, GArray *ports) {
    enum { FEWEST_FOLDED = 4 };
    g_autoptr(GPtrArray) patterns = g_ptr_array_new_with_free_func(g_free);
    g_autofree bool *is_folded = g_new0(bool, ports->len);
    for (guint i = 0; i < ports->len; i++)
        g_ptr_array_add(patterns, pattern_of(value_title(graph, g_array_index(ports, int, i))));
    begin_section(w, section);
    for (guint i = 0; i < ports->len; i++) {
        guint count = 0;
        for (guint other = i; !is_folded[i] && other < ports->len; other++)
            count += is_alike(graph, ports, patterns, i, other);
        int value = g_array_index(ports, int, i);
        if (count && count < FEWEST_FOLDED)
            add_value(w, graph, value);
        if (count < FEWEST_FOLDED)
            continue;
        for (guint other = i; other < ports->len; other++)
            is_folded[other] |= is_alike(graph, ports, patterns, i, other);
        g_autofree char *key = g_strdup_printf("%s ×%u", (char *)patterns->pdata[i], count);
        Fact *fact = add_fact(w, key, "%s", graph->values[value].type_text);
        fact->graph = graph, fact->node = -1, fact->value = value;
    }
}

void describe_whole(Writer *w, const WeftGraph *graph) {
    const WeftDocument *document = w->document;
    w->facts->title = g_strdup(document->model ? "Model" : document->is_recording ? "Recording" : "Job");
    w->facts->subtitle = g_strdup(document->title);
    if (!graph)
        return;
    begin_section(w, "Passes of this stage");
    for (int i = 0; document->wanted_stage && i < graph->n_passes; i++)
        add_fact(w, graph->passes[i], "%s", "");
    g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof(int)), outputs = g_array_copy(inputs);
    for (int v = 0; v < graph->n_values; v++)
        if (graph->values[v].kind == WEFT_VALUE_INPUT)
            g_array_append_val(inputs, v);
    for (int i = 0; i < graph->n_outputs; i++)
        if (graph->outputs[i].value >= 0)
            g_array_append_val(outputs, graph->outputs[i].value);
    add_ports(w, "Inputs", graph, inputs);
    add_ports(w, "Outputs", graph, outputs);
    add_run(w);
    if (document->run && document->run->n_ranks > 1)
        add_ranks(w, document->run);
    if (document->plan)
        add_schedule(w, document->plan);
    add_types(w, document->profile ? document->profile->plan : graph, NULL, document->profile);
    if (document->model)
        add_file(w, document->model);
}
