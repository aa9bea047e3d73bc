#include "model/rows.h"

#include "model/facts.h"

G_DEFINE_FINAL_TYPE(WeftRow, weft_row, G_TYPE_OBJECT)

static void weft_row_finalize(GObject *object) {
    WeftRow *self = WEFT_ROW(object);
    weft_graph_free(self->graph);
    g_free(self->path);
    g_clear_pointer(&self->nodes, g_array_unref);
    g_clear_object(&self->children);
    G_OBJECT_CLASS(weft_row_parent_class)->finalize(object);
}

static void weft_row_class_init(WeftRowClass *klass) {
    G_OBJECT_CLASS(klass)->finalize = weft_row_finalize;
}

static void weft_row_init(WeftRow *self) {}

static WeftRow *add_row(GListStore *rows, const WeftGraph *graph, int node, int value, bool is_first) {
    g_autoptr(WeftRow) row = g_object_new(WEFT_TYPE_ROW, NULL);
    const WeftGraphNode *n = node < 0 ? NULL : &graph->nodes[node];
    int shown = !n ? value : n->n_outputs ? n->outputs[0] : -1;
    row->graph = weft_graph_retain(graph), row->node = node, row->value = value;
    row->name = n ? node_title(n) : graph->values[value].label;
    row->type = n ? n->type : "tensor";
    row->shape = shown < 0 ? "" : graph->values[shown].type_text;
    g_list_store_insert(rows, is_first ? 0 : g_list_model_get_n_items(G_LIST_MODEL(rows)), row);
    return row;
}

static void count_in(WeftRow *row, int node, const Profile *profile) {
    const WeftGraphNode *n = &row->graph->nodes[node];
    row->count++;
    for (int i = 0; i < n->n_outputs; i++)
        row->bytes += n->outputs[i] < 0 ? 0 : (double)row->graph->values[n->outputs[i]].bytes;
    if (profile) {
        row->ns += profile->node_ns[node], row->flops += profile->node_flops[node];
        row->share = row->ns / MAX(profile->total_ns, 1);
    }
}

GListStore *rows_of_plan(const WeftGraph *plan, const Profile *profile) {
    GListStore *rows = g_list_store_new(WEFT_TYPE_ROW);
    g_autofree bool *is_listed = g_new0(bool, plan->n_nodes);
    for (int step = 0; step < plan->n_tasks; step++) {
        int node = plan->tasks[plan->schedule[step]].node;
        if (node < 0 || is_listed[node])
            continue;
        is_listed[node] = true;
        count_in(add_row(rows, plan, node, -1, false), node, profile);
    }
    return rows;
}

GListStore *rows_of_types(const WeftGraph *graph, const bool *is_chosen, const Profile *profile) {
    GListStore *rows = g_list_store_new(WEFT_TYPE_ROW);
    g_autoptr(GHashTable) by_type = g_hash_table_new(g_str_hash, g_str_equal);
    for (int n = 0; n < graph->n_nodes; n++) {
        if (is_chosen && !is_chosen[n])
            continue;
        WeftRow *row = g_hash_table_lookup(by_type, graph->nodes[n].type);
        if (!row)
            g_hash_table_insert(by_type, (gpointer)graph->nodes[n].type,
                                row = add_row(rows, graph, n, -1, false));
        count_in(row, n, profile);
    }
    return rows;
}

/* Exporters write "layer/3" or "layer.3". */
static char *with_dots(const char *text) {
    return g_strdelimit(g_strdup(text), "/", '.');
}

static bool matches(GStrv words, const char *name, const char *type, const char *scope) {
    g_autofree char *all = g_strdelimit(g_strjoin(" ", name, type, scope, NULL), "/", '.');
    for (; *words; words++)
        if (!strcasestr(all, *words))
            return false;
    return true;
}

static bool is_constant(const WeftGraph *graph, const WeftGraphNode *node) {
    const WeftGraphValue *output =
        node->n_outputs && node->outputs[0] >= 0 ? &graph->values[node->outputs[0]] : NULL;
    return g_str_equal(node->type, "Constant") ||
           (output && (output->kind == WEFT_VALUE_CONSTANT || *output->literal));
}

GListStore *rows_matching(const WeftGraph *graph, const char *query) {
    GListStore *rows = g_list_store_new(WEFT_TYPE_ROW);
    g_autofree char *dotted = with_dots(query);
    g_auto(GStrv) words = g_strsplit(dotted, " ", -1);
    bool has_exact = false;
    for (int n = 0; n < graph->n_nodes; n++) {
        const WeftGraphNode *node = &graph->nodes[n];
        bool is_exact = !has_exact && g_str_equal(node->name, query);
        has_exact |= is_exact;
        if (matches(words, node->name, node->type, node->scope))
            add_row(rows, graph, n, -1, is_exact);
    }
    for (int v = 0; v < graph->n_values; v++) {
        const WeftGraphValue *value = &graph->values[v];
        if (*value->name && matches(words, value->name, value->type_text, value->label))
            add_row(rows, graph, -1, v, !has_exact && g_str_equal(value->name, query));
    }
    return rows;
}

/* ---- Modules ---- */

static WeftRow *add_module(GListStore *rows, const WeftGraph *graph, const WeftGraphNode *first, char *path) {
    g_autoptr(WeftRow) row = g_object_new(WEFT_TYPE_ROW, NULL);
    row->graph = weft_graph_retain(graph), row->node = row->value = -1;
    row->path = path, row->class = weft_module_class(first, path);
    row->type = basename(path), row->name = row->class.text, row->shape = "";
    row->nodes = g_array_new(FALSE, FALSE, sizeof(int)), row->children = g_list_store_new(WEFT_TYPE_ROW);
    g_list_store_append(rows, row);
    return row;
}

/* What takes a module's place keeps its name. `known` is the length of the path that the rows around it give.
 */
static void give_way(GListStore *rows, size_t known) {
    for (guint i = 0; i < g_list_model_get_n_items(G_LIST_MODEL(rows)); i++) {
        g_autoptr(WeftRow) row = g_list_model_get_item(G_LIST_MODEL(rows), i);
        while (row->children && g_list_model_get_n_items(G_LIST_MODEL(row->children)) == 1) {
            WeftRow *only = g_list_model_get_item(G_LIST_MODEL(row->children), 0);
            g_list_store_splice(rows, i, 1, (gpointer[]){only}, 1);
            g_object_unref(row);
            row = only;
        }
        const char *scope = row->children ? row->path : row->graph->nodes[row->node].scope;
        if (row->children) {
            row->type = scope + known;
            give_way(row->children, strlen(scope) + 1);
        } else {
            row->name = strlen(scope) > known ? scope + known : basename(row->name);
        }
    }
}

GListStore *rows_of_modules(const WeftGraph *graph) {
    enum { DEEPEST = 24 };
    GListStore *top = g_list_store_new(WEFT_TYPE_ROW);
    g_autoptr(GHashTable) by_path = g_hash_table_new(g_str_hash, g_str_equal);
    /* The tree leaves out what the picture does, and puts nodes without a module where it does. */
    WeftView *view;
    if (weft_view_new(graph, NULL, &view, NULL) != WEFT_OK)
        view = NULL;
    for (int n = 0; n < graph->n_nodes; n++) {
        const WeftGraphNode *node = &graph->nodes[n];
        GListStore *rows = is_constant(graph, node) || (view && weft_view_leaves_out(view, n)) ? NULL : top;
        const char *scope = view && !*node->scope ? weft_view_scope_of(view, n) : node->scope, *end = scope;
        for (int depth = 0; *end && depth < DEEPEST; depth++) {
            end += (depth > 0) + strcspn(end + (depth > 0), "/");
            g_autofree char *path = g_strndup(scope, (size_t)(end - scope));
            WeftRow *module = g_hash_table_lookup(by_path, path);
            if (!module && rows) {
                module = add_module(rows, graph, node, g_steal_pointer(&path));
                g_hash_table_insert(by_path, module->path, module);
            }
            if (module)
                g_array_append_val(module->nodes, n);
            rows = rows ? module->children : NULL;
        }
        if (rows)
            add_row(rows, graph, n, -1, false);
    }
    weft_view_free(view);
    give_way(top, 0);
    return top;
}

bool row_is_marked(const WeftRow *row, const bool *marks) {
    for (guint i = 0; row->nodes && i < row->nodes->len; i++)
        if (marks[g_array_index(row->nodes, int, i)])
            return true;
    return row->node >= 0 && marks[row->node];
}

guint rows_find_marked(GListModel *rows, const bool *marks) {
    guint position = 0;
    for (; position < g_list_model_get_n_items(rows); position++) {
        g_autoptr(WeftRow) row = g_list_model_get_item(rows, position);
        if (row->node >= 0 && marks[row->node])
            break;
    }
    return position;
}
