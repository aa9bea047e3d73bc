/* What a document has selected, and the contents of the tensor that this is about. */
#include "model/document.h"

static bool *marks_in(const Selection *selection, const WeftGraph *graph) {
    bool *marks = g_new0(bool, graph ? graph->n_nodes : 0);
    if (!graph || !selection->nodes->len)
        return marks;
    g_autoptr(Kinship) kinship = kinship_new(selection->graph, graph);
    for (guint i = 0; i < selection->nodes->len; i++)
        for (const int *kin = kinship_of(kinship, g_array_index(selection->nodes, int, i)); *kin >= 0; kin++)
            marks[*kin] = true;
    return marks;
}

void weft_document_mark_selection(WeftDocument *self) {
    Selection *selection = &self->selection;
    g_free(selection->in_graph);
    g_free(selection->in_plan);
    selection->in_graph = marks_in(selection, self->graph);
    selection->in_plan = marks_in(selection, self->plan);
}

static void replace_selection(WeftDocument *self, const WeftGraph *graph, int node, int value,
                              const char *group, const int *nodes, guint n_nodes) {
    Selection *selection = &self->selection;
    hold_graph(&selection->graph, graph);
    selection->node = node, selection->value = value;
    g_free(selection->group);
    selection->group = g_strdup(group);
    g_array_append_vals(g_array_set_size(selection->nodes, 0), nodes, n_nodes);
    g_debug("selected %s", !graph      ? "nothing"
                           : group     ? group
                           : node >= 0 ? graph->nodes[node].name
                                       : graph->values[value].name);
    self->changes |= CHANGED_SELECTION;
    weft_document_read_contents(self, 0);
}

void weft_document_select(WeftDocument *self, const WeftGraph *graph, int node, int value) {
    if (!graph || (node < 0 && value < 0)) {
        replace_selection(self, NULL, -1, -1, NULL, NULL, 0);
        return;
    }
    const WeftGraphValue *v = node < 0 ? &graph->values[value] : NULL;
    bool is_weight = v && v->producer < 0 && v->kind != WEFT_VALUE_INPUT && v->n_consumers;
    int nearest = !v ? node : is_weight ? v->consumers[0] : v->producer;
    replace_selection(self, graph, node, v ? value : -1, NULL, &nearest, nearest >= 0);
}

void weft_document_select_group(WeftDocument *self, const WeftGraph *graph, const char *path, GArray *nodes) {
    guint within = 0;
    for (int n = 0; *path && n < graph->n_nodes; n++)
        within += is_within(graph->nodes[n].scope, path);
    /* A picture hides a module's constants, and takes in nodes without a scope. A repeat has the path around
     * it. */
    self->selection.is_module = within && nodes->len * 10 >= within * 9;
    replace_selection(self, graph, -1, -1, path, (const int *)nodes->data, nodes->len);
}

bool weft_document_select_named(WeftDocument *self, const char *name) {
    if (self->graph)
        weft_document_select(self, self->graph, weft_graph_find_node(self->graph, name),
                             weft_graph_find_value(self->graph, name));
    return self->selection.graph;
}

/* ---- Contents ---- */

static bool is_stored(const WeftGraphValue *value) {
    return *value->name && (value->kind == WEFT_VALUE_CONSTANT || value->kind == WEFT_VALUE_VARIABLE);
}

/* After a run, or while the values are being looked at. */
static bool can_compute(const WeftDocument *self) {
    return self->model && !self->feed &&
           (self->shows_values || (self->state == JOB_DONE && !self->recipe.trains));
}

/* Of a node: what it computes if that can be had, and otherwise its largest weight. */
static int subject_of(const WeftDocument *self) {
    const Selection *selection = &self->selection;
    const WeftGraph *graph = self->contents.graph;
    if (!selection->graph)
        return graph && graph->n_outputs && can_compute(self) ? graph->outputs[0].value : -1;
    if (selection->node < 0)
        return selection->value;
    const WeftGraphNode *node = &selection->graph->nodes[selection->node];
    const WeftGraphValue *values = selection->graph->values;
    int output = node->n_outputs ? node->outputs[0] : -1, largest = -1;
    if (output >= 0 && (self->state == JOB_PAUSED || (can_compute(self) && *values[output].name) ||
                        g_hash_table_contains(self->watched, values[output].name)))
        return output;
    for (const int *input = node->inputs; input < node->inputs + node->n_inputs; input++)
        if (*input >= 0 && is_stored(&values[*input]) && !*values[*input].literal &&
            (largest < 0 || values[*input].bytes > values[largest].bytes))
            largest = *input;
    return largest;
}

static void set_contents(WeftDocument *self, const WeftSummary *summary, const char *problem) {
    Contents *contents = &self->contents;
    g_free(contents->problem);
    contents->problem = problem ? g_utf8_make_valid(problem, -1) : NULL;
    contents->summary = *summary;
    contents->is_awaited = false;
    self->changes |= CHANGED_TENSOR;
    g_debug("tensor %s has %" G_GUINT64_FORMAT " elements", contents->graph->values[contents->value].name,
            summary->elements);
}

typedef struct {
    char *name;
    unsigned serial;
    WeftSummary summary;
    WeftError error;
} Reading;

static void read_in_thread(GTask *task, gpointer self, gpointer data, GCancellable *unused) {
    Reading *r = data;
    g_task_return_boolean(task, weft_model_summarize(WEFT_DOCUMENT(self)->model, r->name, r->summary.first,
                                                     &r->summary, &r->error) == WEFT_OK);
}

static void on_read(GObject *source, GAsyncResult *result, gpointer data) {
    WeftDocument *self = WEFT_DOCUMENT(source);
    Reading *r = data;
    self->pending--;
    if (r->serial == self->contents_asked)
        set_contents(self, &r->summary,
                     g_task_propagate_boolean(G_TASK(result), NULL) ? NULL : r->error.message);
    g_free(r->name);
    g_free(r);
    weft_document_announce(self, 0);
}

static void read_from_file(WeftDocument *self, const char *name, uint64_t first) {
    Reading *reading = g_new(Reading, 1);
    *reading = (Reading){g_strdup(name), self->contents_asked, .summary.first = first};
    g_autoptr(GTask) task = g_task_new(self, NULL, on_read, reading);
    g_task_set_task_data(task, reading, NULL);
    self->pending++;
    g_task_run_in_thread(task, read_in_thread);
}

static void read_from_answer(WeftDocument *self, uint64_t first) {
    const Question *values = &self->values;
    WeftSummary summary = {0};
    WeftError error;
    if (values->running)
        return;
    bool is_summed =
        values->answer && weft_tensor_summarize(values->answer->tensor, first, &summary, &error) == WEFT_OK;
    set_contents(self, &summary, is_summed ? NULL : values->answer ? error.message : values->problem);
}

static bool is_in_file(const WeftDocument *self, const WeftGraphValue *value) {
    return self->model && *value->name && (is_stored(value) || *value->literal) &&
           weft_graph_find_value(self->stages->pdata[0], value->name) >= 0;
}

void weft_document_read_contents(WeftDocument *self, uint64_t first) {
    Contents *contents = &self->contents;
    hold_graph(&contents->graph, self->selection.graph ? self->selection.graph
                                 : self->stages->len   ? self->stages->pdata[0]
                                                       : NULL);
    int index = contents->value = subject_of(self);
    const WeftGraphValue *value = index < 0 ? NULL : &contents->graph->values[index];
    bool is_computed =
        value && *value->name && can_compute(self) && (self->shows_values || !is_in_file(self, value));
    if (is_computed)
        weft_document_ask_values(self, value->name);
    bool is_live =
        value && self->state == JOB_PAUSED && (*value->name || self->selection.graph == self->plan);
    self->contents_asked++;
    contents->is_awaited = true;
    if (value && is_in_file(self, value) && !(is_live && value->kind == WEFT_VALUE_VARIABLE)) {
        contents->source = "in the file";
        read_from_file(self, value->name, first);
    } else if (is_live) {
        contents->source = "in the paused run";
        feed_send(self->feed, &(WeftCommand){WEFT_COMMAND_READ_TENSOR, *value->name ? value->name : NULL,
                                             index - history_latest(&self->history)->part.value, first});
    } else if (is_computed) {
        contents->source = weft_document_basis(self);
        read_from_answer(self, first);
    } else if (value && g_hash_table_contains(self->watched, value->name)) {
        contents->source = "as last watched";
        set_contents(self, g_hash_table_lookup(self->watched, value->name), NULL);
    } else {
        contents->value = -1, contents->is_awaited = false;
    }
    weft_document_announce(self, CHANGED_TENSOR);
}

void weft_document_take_tensor(WeftDocument *self, const WeftTensorEvent *tensor) {
    if (self->state != JOB_PAUSED && *tensor->name && !*tensor->problem)
        g_hash_table_insert(self->watched, g_strdup(tensor->name),
                            g_memdup2(&tensor->summary, sizeof tensor->summary));
    int index = self->contents.value;
    const Run *run = history_latest(&self->history);
    if (index >= 0 && g_str_equal(tensor->name, self->contents.graph->values[index].name) &&
        (*tensor->name || (run && tensor->value + run->part.value == index)))
        set_contents(self, &tensor->summary, *tensor->problem ? tensor->problem : NULL);
}
