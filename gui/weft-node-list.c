#include "weft-node-list.h"

#include "model/phrase.h"
#include "model/rows.h"
#include "widgets.h"

struct _WeftNodeList {
    AdwBin parent_instance;
    WeftDocument *document;
    GtkEditable *entry;
    GtkWidget *list;
    GtkSingleSelection *selection;
    GtkLabel *count;
    bool is_syncing; /* the list and the document are being brought into step */
};

G_DEFINE_FINAL_TYPE(WeftNodeList, weft_node_list, ADW_TYPE_BIN)

static void set_up_row(WeftNodeList *self, GtkListItem *item) {
    GtkWidget *box = gtk_box_new(GTK_ORIENTATION_HORIZONTAL, 8), *name = short_label(NULL, 1, "dim-label");
    gtk_label_set_ellipsize(GTK_LABEL(name), PANGO_ELLIPSIZE_START);
    gtk_label_set_max_width_chars(GTK_LABEL(name), 1);
    gtk_widget_set_hexpand(name, TRUE);
    gtk_box_append(GTK_BOX(box), short_label(NULL, 0, NULL));
    gtk_box_append(GTK_BOX(box), name);
    gtk_list_item_set_child(item, g_object_new(GTK_TYPE_TREE_EXPANDER, "child", box, NULL));
}

/* The tree keeps it. */
static const WeftRow *row_in(GtkTreeListRow *place) {
    g_autoptr(WeftRow) row = place ? gtk_tree_list_row_get_item(place) : NULL;
    return row;
}

static void bind_row(WeftNodeList *self, GtkListItem *item) {
    GtkTreeExpander *expander = GTK_TREE_EXPANDER(gtk_list_item_get_child(item));
    const WeftRow *row = row_in(gtk_list_item_get_item(item));
    GtkWidget *box = gtk_tree_expander_get_child(expander), *type = gtk_widget_get_first_child(box);
    g_autofree char *tip =
        row->path ? g_strdup_printf("%s\n%s", row->path, phrase_count(row->nodes->len, "nodes").text)
                  : g_strdup_printf("%s\n%s", row->node < 0 ? row->name : row->graph->nodes[row->node].name,
                                    row->shape);
    gtk_tree_expander_set_list_row(expander, gtk_list_item_get_item(item));
    gtk_label_set_text(GTK_LABEL(type), row->type);
    gtk_widget_set_css_classes(type, (const char *[]){row->path ? "module" : NULL, NULL});
    gtk_label_set_text(GTK_LABEL(gtk_widget_get_last_child(box)),
                       g_str_equal(row->name, row->type) ? "" : row->name);
    gtk_widget_set_tooltip_text(box, tip);
}

static void on_row_chosen(WeftNodeList *self) {
    const WeftRow *row = row_in(gtk_single_selection_get_selected_item(self->selection));
    if (!row || self->is_syncing)
        return;
    self->is_syncing = true;
    if (row->path)
        weft_document_select_group(self->document, row->graph, row->path, row->nodes);
    else
        weft_document_select(self->document, row->graph, row->node, row->value);
    self->is_syncing = false;
}

static void on_row_activated(WeftNodeList *self, guint position) {
    g_autoptr(GtkTreeListRow) place = g_list_model_get_item(G_LIST_MODEL(self->selection), position);
    gtk_tree_list_row_set_expanded(place, !gtk_tree_list_row_get_expanded(place));
}

/* Opens the modules around it on the way. Past the last row if there is none. */
static guint find_selection(WeftNodeList *self) {
    const Selection *selection = &self->document->selection;
    GListModel *places = G_LIST_MODEL(self->selection);
    guint position = 0;
    for (; position < g_list_model_get_n_items(places); position++) {
        g_autoptr(GtkTreeListRow) place = g_list_model_get_item(places, position);
        const WeftRow *row = row_in(place);
        if (!row_is_marked(row, selection->in_graph))
            continue;
        if (!row->path || (selection->group && is_within(row->path, selection->group)))
            break;
        gtk_tree_list_row_set_expanded(place, TRUE);
    }
    return position;
}

static void show_selection(WeftNodeList *self) {
    self->is_syncing = true;
    show_row(self->selection, self->list, find_selection(self));
    self->is_syncing = false;
}

static GListModel *children_of(gpointer row, gpointer unused) {
    return WEFT_ROW(row)->children ? g_object_ref(G_LIST_MODEL(WEFT_ROW(row)->children)) : NULL;
}

/* Opens level after level, for as long as the list stays short. */
static void open_outer_modules(GtkTreeListModel *tree) {
    enum { SHORT_LIST = 40 };
    GListModel *places = G_LIST_MODEL(tree);
    for (guint added = 1; added;) {
        g_autoptr(GPtrArray) closed = g_ptr_array_new_with_free_func(g_object_unref);
        added = 0;
        for (guint i = 0; i < MIN(g_list_model_get_n_items(places), SHORT_LIST); i++) {
            g_autoptr(GtkTreeListRow) place = g_list_model_get_item(places, i);
            if (!row_in(place)->children || gtk_tree_list_row_get_expanded(place))
                continue;
            added += g_list_model_get_n_items(G_LIST_MODEL(row_in(place)->children));
            g_ptr_array_add(closed, g_steal_pointer(&place));
        }
        if (g_list_model_get_n_items(places) + added > SHORT_LIST)
            return;
        for (guint i = 0; i < closed->len; i++)
            gtk_tree_list_row_set_expanded(closed->pdata[i], TRUE);
    }
}

static void refill(WeftNodeList *self) {
    const char *query = gtk_editable_get_text(self->entry);
    const WeftGraph *graph = self->document->graph;
    GListStore *rows = !graph   ? g_list_store_new(WEFT_TYPE_ROW)
                       : *query ? rows_matching(graph, query)
                                : rows_of_modules(graph);
    gtk_label_set_text(self->count,
                       *query ? phrase_count(g_list_model_get_n_items(G_LIST_MODEL(rows)), "results").text
                              : phrase_count(graph ? (uint64_t)graph->n_nodes : 0, "nodes").text);
    g_autoptr(GtkTreeListModel) tree =
        gtk_tree_list_model_new(G_LIST_MODEL(rows), FALSE, FALSE, children_of, NULL, NULL);
    open_outer_modules(tree);
    gtk_single_selection_set_model(self->selection, G_LIST_MODEL(tree));
    if (!*query)
        show_selection(self);
}

static void turn(WeftNodeList *self, int direction) {
    guint count = g_list_model_get_n_items(G_LIST_MODEL(self->selection)),
          at = gtk_single_selection_get_selected(self->selection);
    if (count)
        show_row(self->selection, self->list, at >= count ? 0 : (at + count + direction) % count);
}

static void on_next(WeftNodeList *self) {
    turn(self, 1);
}

static void on_previous(WeftNodeList *self) {
    turn(self, -1);
}

static void on_stopped(WeftNodeList *self) {
    gtk_editable_set_text(self->entry, "");
    gtk_widget_activate_action(GTK_WIDGET(self), "win.focus-graph", NULL);
}

static void follow(WeftNodeList *self, unsigned changes) {
    if (changes & CHANGED_GRAPH)
        refill(self);
    else if (changes & CHANGED_SELECTION && !self->is_syncing)
        show_selection(self);
}

void weft_node_list_bind(WeftNodeList *self, WeftDocument *document) {
    self->document = g_object_ref(document);
    weft_document_follow(document, G_CALLBACK(follow), self);
}

void weft_node_list_start_search(WeftNodeList *self) {
    gtk_widget_set_visible(GTK_WIDGET(self), TRUE);
    gtk_widget_grab_focus(GTK_WIDGET(self->entry));
    gtk_editable_select_region(self->entry, 0, -1);
}

static void weft_node_list_finalize(GObject *object) {
    WeftNodeList *self = WEFT_NODE_LIST(object);
    g_clear_object(&self->document);
    G_OBJECT_CLASS(weft_node_list_parent_class)->finalize(object);
}

static void weft_node_list_class_init(WeftNodeListClass *klass) {
    GtkWidgetClass *widget_class = GTK_WIDGET_CLASS(klass);
    G_OBJECT_CLASS(klass)->finalize = weft_node_list_finalize;
    gtk_widget_class_set_template_from_resource(widget_class, RESOURCES "/weft-node-list.ui");
    gtk_widget_class_bind_template_child(widget_class, WeftNodeList, entry);
    gtk_widget_class_bind_template_child(widget_class, WeftNodeList, list);
    gtk_widget_class_bind_template_child(widget_class, WeftNodeList, selection);
    gtk_widget_class_bind_template_child(widget_class, WeftNodeList, count);
    gtk_widget_class_bind_template_callback(widget_class, set_up_row);
    gtk_widget_class_bind_template_callback(widget_class, bind_row);
    gtk_widget_class_bind_template_callback(widget_class, on_row_chosen);
    gtk_widget_class_bind_template_callback(widget_class, on_row_activated);
    gtk_widget_class_bind_template_callback(widget_class, refill);
    gtk_widget_class_bind_template_callback(widget_class, on_next);
    gtk_widget_class_bind_template_callback(widget_class, on_previous);
    gtk_widget_class_bind_template_callback(widget_class, on_stopped);
}

static void weft_node_list_init(WeftNodeList *self) {
    gtk_widget_init_template(GTK_WIDGET(self));
}
