/* What there is to draw, and how it is connected. */
#include "view.h"

static bool is_static(const WeftGraph *graph, const bool *hidden, int value) {
    const WeftGraphValue *v = &graph->values[value];
    return v->producer >= 0 ? hidden[v->producer] : v->kind != WEFT_VALUE_INPUT;
}

static bool only_computes_constants(const WeftGraph *graph, const bool *hidden, const WeftGraphNode *node) {
    if (same_text(node->type, "Shape") || same_text(node->type, "Size"))
        return true;
    for (int i = 0; i < node->n_inputs; i++)
        if (node->inputs[i] >= 0 && !is_static(graph, hidden, node->inputs[i]))
            return false;
    /* What is done to a variable alone, such as a transposition, happens in every run. */
    for (int i = 0; i < node->n_inputs; i++)
        if (node->inputs[i] >= 0 && graph->values[node->inputs[i]].kind == WEFT_VALUE_VARIABLE)
            return false;
    return node->n_inputs > 0;
}

static bool gives_output(const WeftGraph *graph, int node) {
    for (int i = 0; i < graph->n_outputs; i++)
        if (graph->outputs[i].value >= 0 && graph->values[graph->outputs[i].value].producer == node)
            return true;
    return false;
}

bool *find_hidden(WeftView *view, const WeftGraph *graph) {
    bool *hidden = ARENA_NEW(&view->arena, bool, graph->n_nodes);
    bool is_small_model = graph->n_nodes <= SMALL_GRAPH && same_text(graph->stage, "imported");
    for (int n = 0; hidden && !view->options.shows_constants && n < graph->n_nodes; n++) {
        const WeftGraphNode *node = &graph->nodes[n];
        hidden[n] = !node->is_unknown && !*node->fault &&
                    (same_text(node->type, "Constant") ||
                     (!is_small_model && only_computes_constants(graph, hidden, node))) &&
                    !gives_output(graph, n);
    }
    return hidden;
}

bool is_inline(const WeftView *view, const WeftGraph *graph, int value) {
    return is_static(graph, graph == view->graph ? view->hidden : view->hidden_before, value);
}

int shown_entry(const WeftView *view, int node) {
    while (view->hidden[node]) {
        const WeftGraphNode *n = &view->graph->nodes[node];
        const WeftGraphValue *output =
            n->n_outputs && n->outputs[0] >= 0 ? &view->graph->values[n->outputs[0]] : NULL;
        if (!output || !output->n_consumers || output->consumers[0] <= node)
            return -1;
        node = output->consumers[0];
    }
    return node;
}

bool add_node_entries(WeftView *view) {
    const WeftGraph *graph = view->graph;
    bool fits = (view->hidden = find_hidden(view, graph));
    for (int n = 0; fits && n < graph->n_nodes; n++)
        fits = ARRAY_PUSH(&view->arena, &view->entries,
                          (Entry){WEFT_BOX_NODE, n, graph, &graph->nodes[n], view->hidden[n]});
    return fits;
}

static bool add_port(WeftView *view, WeftBoxKind kind, int index, const char *name) {
    WeftChange change =
        view->before && weft_graph_find_value(view->before, name) < 0 ? WEFT_ADDED : WEFT_UNCHANGED;
    return ARRAY_PUSH(&view->arena, &view->entries, (Entry){kind, index, view->graph, .change = change});
}

/* The entry that gives a value of either graph, or -1. `input_entries` is by value of the view's graph. */
static int source_of(const WeftView *view, const int *input_entries, const WeftGraph *graph, int value) {
    if (value < 0 || is_inline(view, graph, value))
        return -1;
    const WeftGraphValue *v = &graph->values[value];
    if (graph == view->graph)
        return v->producer >= 0 ? v->producer : input_entries[value];
    if (v->producer >= 0)
        return view->entry_of_before[v->producer];
    int same = weft_graph_find_value(view->graph, v->name);
    return same >= 0 ? source_of(view, input_entries, view->graph, same) : -1;
}

static bool add_link(WeftView *view, int from, int to, int value) {
    const Entry *entries = view->entries.items;
    return from < 0 || entries[from].is_hidden || entries[to].is_hidden ||
           ARRAY_PUSH(&view->arena, &view->links, (Link){from, to, value});
}

/* Only those that touch a removed node. */
static bool link_before(WeftView *view, const int *input_entries) {
    for (int n = 0; view->before && n < view->before->n_nodes; n++)
        for (int i = 0; i < view->before->nodes[n].n_inputs; i++) {
            int from = source_of(view, input_entries, view->before, view->before->nodes[n].inputs[i]);
            int to = view->entry_of_before[n];
            const Entry *entries = view->entries.items;
            if (from >= 0 && (entries[from].change == WEFT_REMOVED || entries[to].change == WEFT_REMOVED) &&
                !add_link(view, from, to, -1))
                return false;
        }
    return true;
}

bool link_entries(WeftView *view) {
    const WeftGraph *graph = view->graph;
    int *input_entries = ARENA_NEW(&view->arena, int, graph->n_values);
    bool fits = input_entries;
    for (int v = 0; fits && v < graph->n_values; v++) {
        input_entries[v] = (int)view->entries.count;
        if (graph->values[v].kind == WEFT_VALUE_INPUT && graph->values[v].producer < 0)
            fits = add_port(view, WEFT_BOX_INPUT, v, graph->values[v].name);
    }
    for (int n = 0; fits && n < graph->n_nodes; n++)
        for (const int *v = graph->nodes[n].inputs;
             fits && v && v < graph->nodes[n].inputs + graph->nodes[n].n_inputs; v++)
            fits = add_link(view, source_of(view, input_entries, graph, *v), n, *v);
    for (int i = 0; fits && i < graph->n_outputs; i++) {
        int value = graph->outputs[i].value;
        fits =
            add_port(view, WEFT_BOX_OUTPUT, i, graph->outputs[i].name) &&
            add_link(view, source_of(view, input_entries, graph, value), (int)view->entries.count - 1, value);
    }
    return fits && link_before(view, input_entries);
}
