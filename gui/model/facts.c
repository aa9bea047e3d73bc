#include "model/facts.h"

#include "model/phrase.h"
#include "model/rows.h"
#include "model/writer.h"

enum { MOST_IN_SECTION = 24, MOST_TYPES = 10 };

const char *node_title(const WeftGraphNode *node) {
    return *node->name ? node->name : node->type;
}

const char *value_title(const WeftGraph *graph, int value) {
    const WeftGraphValue *v = value < 0 ? NULL : &graph->values[value];
    return !v                 ? "scratch"
           : *v->label        ? v->label
           : v->producer >= 0 ? node_title(&graph->nodes[v->producer])
                              : "constant";
}

void begin_section(Writer *w, const char *section) {
    w->section = section, w->in_section = 0;
}

Fact *add_fact(Writer *w, const char *key, const char *format, ...) {
    GArray *list = w->facts->list;
    if (++w->in_section > MOST_IN_SECTION + 1) {
        Fact *rest = &g_array_index(list, Fact, list->len - 1);
        g_free(rest->key);
        g_free(rest->text);
        g_free(rest->uri);
        *rest = (Fact){w->section, g_strdup("…"), g_strdup_printf("%d more", w->in_section - MOST_IN_SECTION),
                       .share = -1};
        return &w->overflow;
    }
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    Fact fact = {w->section, g_utf8_make_valid(key, -1), g_utf8_make_valid(text, -1), .share = -1};
    g_array_append_val(list, fact);
    return &g_array_index(list, Fact, list->len - 1);
}

void add_text(Writer *w, const char *key, const char *text) {
    if (text && *text)
        add_fact(w, key, "%s", text);
}

static void lead_to(Fact *fact, const WeftGraph *graph, int node, int value) {
    fact->graph = graph, fact->node = node, fact->value = value;
}

static void add_node(Writer *w, const WeftGraph *graph, int node) {
    lead_to(add_fact(w, node_title(&graph->nodes[node]), "%s", graph->nodes[node].type), graph, node, -1);
}

void add_value(Writer *w, const WeftGraph *graph, int value) {
    const WeftGraphValue *v = value < 0 ? NULL : &graph->values[value];
    if (v)
        lead_to(add_fact(w, value_title(graph, value), "%s", *v->literal ? v->literal : v->type_text), graph,
                -1, value);
}

/* By ONNX's name for it, and else by its own. */
static void add_operand(Writer *w, const WeftGraph *graph, const WeftGraphNode *node, bool is_output,
                        int index) {
    int value = (is_output ? node->outputs : node->inputs)[index];
    guint count = w->facts->list->len;
    add_value(w, graph, value);
    if (w->facts->list->len > count)
        g_array_index(w->facts->list, Fact, count).operand = weft_operand_name(node, is_output, index);
}

/* ---- Nodes and groups ---- */

/* By node of the plan: whether its time and work count as the selection's. Those of a fused node go to the
 * weightiest in it, as in the picture. */
static bool *find_own_nodes(const WeftDocument *document) {
    const Selection *selection = &document->selection;
    const WeftGraph *plan = document->plan;
    bool *is_own = g_new0(bool, plan ? plan->n_nodes : 0);
    g_autoptr(GHashTable) origins = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < selection->nodes->len; i++) {
        const WeftGraphNode *node = &selection->graph->nodes[g_array_index(selection->nodes, int, i)];
        if (node->n_origins)
            g_hash_table_add(origins, GINT_TO_POINTER(node->origins[0].id));
    }
    for (int n = 0; plan && n < plan->n_nodes; n++)
        is_own[n] = selection->in_plan[n] &&
                    (!plan->nodes[n].n_origins ||
                     g_hash_table_contains(origins, GINT_TO_POINTER(plan->nodes[n].origins[0].id)));
    return is_own;
}

static void add_times(Writer *w) {
    const Profile *profile = w->document->profile;
    double ns = 0, flops = 0;
    int host = -1;
    for (int n = 0; profile && profile->plan == w->document->plan && n < profile->plan->n_nodes; n++)
        if (w->is_own[n])
            ns += profile->node_ns[n], flops += profile->node_flops[n];
        else if (w->document->selection.in_plan[n] && host < 0 && profile->node_ns[n] > 0)
            host = n;
    begin_section(w, "Time");
    if (ns > 0)
        add_fact(w, "On all workers", "%s · %.1f%%", phrase_duration(ns).text, 100 * ns / profile->total_ns)
            ->share = ns / profile->total_ns;
    if (ns > 0 && flops > 0)
        add_fact(w, "Speed", "%s a worker", phrase_amount(flops / ns * 1e9, "FLOP/s").text);
    if (ns == 0 && host >= 0)
        lead_to(add_fact(w, "Fused into", "%s", node_title(&profile->plan->nodes[host])), profile->plan, host,
                -1);
}

static void add_placement(Writer *w, const WeftGraphNode *node) {
    static const char *const lanes[] = {NULL, "communication thread", "I/O thread"};
    const WeftGraph *plan = w->document->plan;
    const WeftGraphTask *first = NULL;
    uint64_t tasks = 0, tiles = 0;
    double flops = 0;
    for (int t = 0; plan && t < plan->n_tasks; t++) {
        const WeftGraphTask *task = &plan->tasks[t];
        if (task->node < 0 || !w->is_own[task->node])
            continue;
        tasks++, tiles += task->tiles, flops += task->flops;
        first = !first || task->step < first->step ? task : first;
    }
    begin_section(w, "Placement");
    if (node && node->virtual_graph >= 0)
        add_fact(w, "Virtual graph", "%d", node->virtual_graph);
    if (node && node->execution_phase >= 0)
        add_fact(w, "Phase", "%d", node->execution_phase);
    if (!first)
        return;
    add_fact(w, "Schedule", "step %d of %d", first->step + 1, plan->n_tasks);
    add_fact(w, "Cut into", "%s · %s", phrase_count(tasks, "tasks").text, phrase_count(tiles, "tiles").text);
    add_text(w, "Runs on", first->lane < G_N_ELEMENTS(lanes) ? lanes[first->lane] : NULL);
    add_text(w, "Work", flops > 0 ? phrase_amount(flops, "FLOP").text : NULL);
}

/* Of the planned nodes that do its work, each way once. */
static void add_algorithms(Writer *w) {
    const WeftGraph *plan = w->document->plan;
    g_autoptr(GHashTable) said = g_hash_table_new(g_str_hash, g_str_equal);
    begin_section(w, "Algorithm");
    for (int n = 0; plan && n < plan->n_nodes; n++) {
        const WeftGraphNode *node = &plan->nodes[n];
        if (!w->document->selection.in_plan[n] || !*node->algorithm ||
            !g_hash_table_add(said, (gpointer)node->algorithm))
            continue;
        const char *lead = w->is_own[n] ? "" : "Fused into ";
        add_fact(w, node->type, "%s%s: %s", lead, node->type, node->algorithm)->is_prose = true;
    }
}

static void add_kin(Writer *w, const char *section, const WeftGraph *graph, int node,
                    const WeftGraph *other) {
    if (!other || g_str_equal(other->stage, graph->stage))
        return;
    g_autoptr(Kinship) kinship = kinship_new(graph, other);
    begin_section(w, section);
    for (const int *kin = kinship_of(kinship, node); *kin >= 0; kin++)
        add_node(w, other, *kin);
}

static void add_provenance(Writer *w, const WeftGraphNode *node) {
    begin_section(w, "Comes from");
    add_text(w, "Module", node->scope);
    add_text(w, "Class", weft_module_class(node, node->scope).text);
    add_text(w, "Source", node->source);
    if (node->version && weft_is_standard_operator(node))
        add_fact(w, "Specification", "%s, opset %d", node->type, node->version)->uri = g_strdup_printf(
            "https://onnx.ai/onnx/operators/onnx_%s_%s.html", *node->domain ? "aionnxml" : "", node->type);
}

static void describe_node(Writer *w, const WeftGraph *graph, int index) {
    const WeftDocument *document = w->document;
    const WeftGraphNode *node = &graph->nodes[index];
    w->facts->title = g_strdup(node->type);
    w->facts->subtitle = g_strdup(node->name);
    add_times(w);
    add_algorithms(w);
    begin_section(w, "Inputs");
    for (int i = 0; i < node->n_inputs; i++)
        add_operand(w, graph, node, false, i);
    begin_section(w, "Outputs");
    for (int i = 0; i < node->n_outputs; i++)
        add_operand(w, graph, node, true, i);
    begin_section(w, "Attributes");
    for (const WeftGraphAttribute *a = node->attributes; a && a < node->attributes + node->n_attributes; a++)
        if (node->version || !g_str_has_suffix(a->text, " bytes")) /* a kernel's own settings say nothing */
            add_fact(w, a->name, "%s", a->text);
    add_provenance(w, node);
    add_placement(w, node);
    begin_section(w, "Node");
    add_fact(w, "Stage", "%s · %s", graph->stage, weft_role_name(node->role));
    add_text(w, "Support", node->is_unknown ? "weft has no such operator" : NULL);
    add_text(w, "Fault", node->fault);
    add_text(w, "Domain", node->domain);
    add_text(w, "Made by", node->made_by);
    add_text(w, "Removed by",
             graph == document->before ? weft_graph_removed_by(document->graph, node->id) : NULL);
    add_kin(w, "In the model", graph, index, document->stages->len ? document->stages->pdata[0] : NULL);
    add_kin(w, "Runs as", graph, index, document->plan);
}

static int by_amount(gconstpointer left, gconstpointer right, gpointer unused) {
    const WeftRow *a = left, *b = right;
    return a->ns != b->ns ? (a->ns < b->ns) - (a->ns > b->ns) : b->count - a->count;
}

/* By time if the nodes are those of a profiled plan, and otherwise by number. */
void add_types(Writer *w, const WeftGraph *graph, const bool *is_chosen, const Profile *profile) {
    g_autoptr(GListStore) rows = rows_of_types(graph, is_chosen, profile);
    g_list_store_sort(rows, by_amount, NULL);
    begin_section(w, profile ? "Time by operator" : "Operators");
    double most = 0;
    for (guint i = 0; i < MIN(g_list_model_get_n_items(G_LIST_MODEL(rows)), MOST_TYPES); i++) {
        g_autoptr(WeftRow) row = g_list_model_get_item(G_LIST_MODEL(rows), i);
        double amount = profile ? row->ns : row->count;
        if (amount == 0)
            break;
        most = MAX(most, amount);
        add_fact(w, row->type, "%s",
                 (profile ? phrase_duration(row->ns) : phrase_count((uint64_t)row->count, "")).text)
            ->share = amount / most;
    }
}

static void describe_group(Writer *w, const Selection *selection) {
    g_autofree bool *is_member = g_new0(bool, selection->graph->n_nodes);
    for (guint i = 0; i < selection->nodes->len; i++)
        is_member[g_array_index(selection->nodes, int, i)] = true;
    WeftShortName class = {""};
    for (int n = 0; !*class.text && *selection->group && n < selection->graph->n_nodes; n++)
        class = is_member[n] ? weft_module_class(&selection->graph->nodes[n], selection->group) : class;
    w->facts->title = g_strdup_printf("%s of %s", *class.text && selection->is_module ? class.text : "Group",
                                      phrase_count(selection->nodes->len, "nodes").text);
    w->facts->subtitle = g_strdup(selection->group);
    add_times(w);
    add_types(w, selection->graph, is_member, NULL);
    add_placement(w, NULL);
}

/* ---- Values ---- */

static void add_storage(Writer *w, const WeftGraph *graph, int value) {
    const WeftGraph *plan = w->document->plan;
    const WeftGraphValue *own = &graph->values[value];
    int planned = graph == plan ? value : plan && *own->name ? weft_graph_find_value(plan, own->name) : -1;
    const WeftGraphValue *v = planned < 0 ? NULL : &plan->values[planned];
    begin_section(w, "In memory");
    if (!v || v->buffer < 0) {
        add_text(w, "Kept", !plan ? NULL : v ? "outside the arena" : "not in this form");
        return;
    }
    const WeftGraphBuffer *buffer = &plan->buffers[v->buffer];
    add_text(w, "Layout", v->type_text);
    add_fact(w, "Arena offset", "%s", phrase_count(buffer->offset, "bytes").text);
    add_fact(w, "Alive", "steps %d to %d", buffer->first_step + 1, buffer->last_step + 1);
    if (buffer->value >= 0 && buffer->value != planned)
        lead_to(add_fact(w, value_title(plan, buffer->value), "shares its bytes"), plan, -1, buffer->value);
}

static void describe_value(Writer *w, const WeftGraph *graph, int index) {
    static const char *const kinds[] = {"Tensor", "Input", "Constant", "Variable"};
    const WeftGraphValue *value = &graph->values[index];
    w->facts->title = g_strdup(kinds[value->kind]);
    w->facts->subtitle = g_strdup(value_title(graph, index));
    begin_section(w, "Tensor");
    add_text(w, "Stored as", g_str_equal(value->label, value->name) ? NULL : value->name);
    add_text(w, "Type", *value->type_text ? value->type_text : "unknown");
    add_text(w, "Size", value->bytes ? phrase_bytes((double)value->bytes).text : NULL);
    add_text(w, "Value", value->literal);
    add_text(w, "Stage", graph->stage);
    begin_section(w, "Comes from");
    if (value->producer >= 0)
        add_node(w, graph, value->producer);
    begin_section(w, "Goes to");
    for (int i = 0; i < value->n_consumers; i++)
        add_node(w, graph, value->consumers[i]);
    add_storage(w, graph, index);
}

static void clear_fact(gpointer fact) {
    g_free(((Fact *)fact)->key);
    g_free(((Fact *)fact)->text);
    g_free(((Fact *)fact)->uri);
    g_clear_pointer(&((Fact *)fact)->group, g_array_unref);
}

Facts *facts_new(const WeftDocument *document) {
    const Selection *selection = &document->selection;
    g_autofree bool *is_own = find_own_nodes(document);
    Writer w = {document, g_new0(Facts, 1), is_own};
    w.facts->list = g_array_new(FALSE, FALSE, sizeof(Fact));
    g_array_set_clear_func(w.facts->list, clear_fact);
    if (!selection->graph)
        describe_whole(&w, document->graph);
    else if (selection->group)
        describe_group(&w, selection);
    else if (selection->node >= 0)
        describe_node(&w, selection->graph, selection->node);
    else
        describe_value(&w, selection->graph, selection->value);
    for (guint i = 0; i < w.facts->list->len; i++)
        weft_graph_retain(g_array_index(w.facts->list, Fact, i).graph);
    return w.facts;
}

void facts_free(Facts *facts) {
    for (guint i = 0; i < facts->list->len; i++)
        weft_graph_free(g_array_index(facts->list, Fact, i).graph);
    g_array_unref(facts->list);
    g_free(facts->title);
    g_free(facts->subtitle);
    g_free(facts);
}
