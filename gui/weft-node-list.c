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
    gtk_list_item_set_child(item, box);
}

static void bind_row(WeftNodeList *self, GtkListItem *item) {
    const WeftRow *row = gtk_list_item_get_item(item);
    GtkWidget *box = gtk_list_item_get_child(item);
    g_autofree char *tip = g_strdup_printf("%s\n%s", row->name, row->shape);
    gtk_label_set_text(GTK_LABEL(gtk_widget_get_first_child(box)), row->type);
    gtk_label_set_text(GTK_LABEL(gtk_widget_get_last_child(box)), row->name);
    gtk_widget_set_tooltip_text(box, tip);
}

static void on_row_chosen(WeftNodeList *self) {
    const WeftRow *row = gtk_single_selection_get_selected_item(self->selection);
    if (!row || self->is_syncing)
        return;
    self->is_syncing = true;
    weft_document_select(self->document, row->graph, row->node, row->value);
    self->is_syncing = false;
}

static void show_selection(WeftNodeList *self) {
    self->is_syncing = true;
    show_row(self->selection, self->list,
             rows_find_marked(G_LIST_MODEL(self->selection), self->document->selection.in_graph));
    self->is_syncing = false;
}

static void refill(WeftNodeList *self) {
    const char *query = gtk_editable_get_text(self->entry);
    const WeftGraph *graph = self->document->graph;
    g_autoptr(GListStore) rows = graph ? rows_matching(graph, query) : NULL;
    gtk_single_selection_set_model(self->selection, G_LIST_MODEL(rows));
    guint count = g_list_model_get_n_items(G_LIST_MODEL(self->selection));
    guint all = graph ? (guint)graph->n_nodes : 0;
    g_autofree char *caption =
        *query || count == all
            ? g_strdup(phrase_count(count, *query ? "results" : "nodes").text)
            : g_strdup_printf("%s of %s", phrase_count(count, "").text, phrase_count(all, "nodes").text);
    gtk_label_set_text(self->count, caption);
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
    gtk_widget_class_bind_template_callback(widget_class, refill);
    gtk_widget_class_bind_template_callback(widget_class, on_next);
    gtk_widget_class_bind_template_callback(widget_class, on_previous);
    gtk_widget_class_bind_template_callback(widget_class, on_stopped);
}

static void weft_node_list_init(WeftNodeList *self) {
    gtk_widget_init_template(GTK_WIDGET(self));
}
