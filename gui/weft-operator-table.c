#include "weft-operator-table.h"

#include "model/phrase.h"
#include "model/rows.h"
#include "widgets.h"

struct _WeftOperatorTable {
    AdwBin parent_instance;
    WeftDocument *document;
    GtkColumnView *table;
    GtkSingleSelection *selection;
    GtkSortListModel *sorted;
    const WeftGraph *plan;
    bool is_grouped, is_syncing, is_stale;
};

G_DEFINE_FINAL_TYPE(WeftOperatorTable, weft_operator_table, ADW_TYPE_BIN)

/* ---- Columns ---- */

typedef enum { TYPE, NAME, SHAPE, COUNT, TIME, SHARE, SPEED, BYTES, N_COLUMNS } Column;

static const struct {
    const char *title;
    int width;
} columns[N_COLUMNS] = {
    {"Operator", 140}, {"Node", 120},  {"Output", 140}, {"Nodes", 70},
    {"Time", 80},      {"Share", 130}, {"Speed", 100},  {"Writes", 80},
};

static const char *text_in(const WeftRow *row, Column column) {
    return column == TYPE ? row->type : column == NAME ? row->name : row->shape;
}

static double number_in(const WeftRow *row, Column column) {
    return (double[]){[COUNT] = row->count,
                      row->ns,
                      row->share,
                      row->ns > 0 ? row->flops / row->ns * 1e9 : 0,
                      row->bytes}[column];
}

static Phrase phrase_in(const WeftRow *row, Column column) {
    double number = number_in(row, column);
    Phrase share = {""};
    if (number > 0)
        g_snprintf(share.text, sizeof share.text, "%.1f%%", 100 * number);
    return number == 0 || column == SHARE ? share
           : column == COUNT              ? phrase_count((uint64_t)number, "")
           : column == TIME               ? phrase_duration(number)
           : column == SPEED              ? phrase_amount(number, "FLOP/s")
                                          : phrase_bytes(number);
}

static int compare_rows(gconstpointer a, gconstpointer b, gpointer data) {
    Column column = GPOINTER_TO_INT(data);
    if (column < COUNT)
        return gtk_ordering_from_cmpfunc(strverscmp(text_in(a, column), text_in(b, column)));
    return (number_in(a, column) > number_in(b, column)) - (number_in(a, column) < number_in(b, column));
}

static void set_up_cell(gpointer column, GtkListItem *item) {
    bool is_number = GPOINTER_TO_INT(column) >= COUNT;
    GtkWidget *cell = gtk_box_new(GTK_ORIENTATION_HORIZONTAL, 8),
              *label = short_label(NULL, is_number, is_number ? "numeric" : NULL);
    gtk_widget_set_hexpand(label, TRUE);
    if (GPOINTER_TO_INT(column) == NAME)
        gtk_label_set_ellipsize(GTK_LABEL(label), PANGO_ELLIPSIZE_START);
    gtk_box_append(GTK_BOX(cell), label);
    if (GPOINTER_TO_INT(column) == SHARE)
        gtk_box_append(GTK_BOX(cell), share_bar(0));
    gtk_list_item_set_child(item, cell);
}

static void bind_cell(gpointer data, GtkListItem *item) {
    Column column = GPOINTER_TO_INT(data);
    const WeftRow *row = gtk_list_item_get_item(item);
    GtkWidget *label = gtk_widget_get_first_child(gtk_list_item_get_child(item)),
              *bar = gtk_widget_get_next_sibling(label);
    gtk_label_set_text(GTK_LABEL(label), column < COUNT ? text_in(row, column) : phrase_in(row, column).text);
    if (bar)
        g_object_set(bar, "fraction", row->share, "visible", row->share > 0, NULL);
}

static void add_column(WeftOperatorTable *self, Column id) {
    GtkListItemFactory *factory = gtk_signal_list_item_factory_new();
    g_signal_connect_swapped(factory, "setup", G_CALLBACK(set_up_cell), GINT_TO_POINTER(id));
    g_signal_connect_swapped(factory, "bind", G_CALLBACK(bind_cell), GINT_TO_POINTER(id));
    g_autoptr(GtkColumnViewColumn) column = gtk_column_view_column_new(columns[id].title, factory);
    g_autoptr(GtkCustomSorter) sorter = gtk_custom_sorter_new(compare_rows, GINT_TO_POINTER(id), NULL);
    g_object_set(column, "sorter", sorter, "resizable", TRUE, "fixed-width", columns[id].width, "expand",
                 id == NAME || id == COUNT, NULL);
    gtk_column_view_append_column(self->table, column);
    /* GTK has no property for the alignment of a title. */
    GtkWidget *title = gtk_widget_get_last_child(gtk_widget_get_first_child(GTK_WIDGET(self->table)));
    gtk_widget_set_halign(gtk_widget_get_first_child(title), id >= COUNT ? GTK_ALIGN_END : GTK_ALIGN_FILL);
    if (id == TIME)
        gtk_column_view_sort_by_column(self->table, column, GTK_SORT_DESCENDING);
}

/* ---- Rows ---- */

static void on_row_chosen(WeftOperatorTable *self) {
    const WeftRow *row = gtk_single_selection_get_selected_item(self->selection);
    if (!row || self->is_syncing)
        return;
    g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(int));
    for (int n = 0; n < row->graph->n_nodes; n++)
        if (g_str_equal(row->graph->nodes[n].type, row->type))
            g_array_append_val(nodes, n);
    self->is_syncing = true;
    if (self->is_grouped)
        weft_document_select_group(self->document, row->graph, row->type, nodes);
    else
        weft_document_select(self->document, row->graph, row->node, -1);
    self->is_syncing = false;
}

static void refill(WeftOperatorTable *self) {
    const WeftGraph *plan = self->document->plan;
    const Profile *profile =
        self->document->profile && self->document->profile->plan == plan ? self->document->profile : NULL;
    g_autoptr(GListStore) rows = !plan              ? NULL
                                 : self->is_grouped ? rows_of_types(plan, NULL, profile)
                                                    : rows_of_plan(plan, profile);
    gtk_sort_list_model_set_model(self->sorted, G_LIST_MODEL(rows));
    for (Column id = NAME; id <= COUNT; id++) {
        g_autoptr(GtkColumnViewColumn) column =
            g_list_model_get_item(gtk_column_view_get_columns(self->table), id);
        bool is_shown = self->is_grouped == (id == COUNT); /* GTK 4.8 counts the width of a hidden one too */
        g_object_set(column, "visible", is_shown, "fixed-width", is_shown ? columns[id].width : 0, NULL);
    }
    self->is_stale = false;
}

/* A table that is out of sight is not worth its hundreds of labels. */
static void follow(WeftOperatorTable *self, unsigned changes) {
    self->is_stale |= hold_graph(&self->plan, self->document->plan) || changes & CHANGED_PROFILE;
    if (!gtk_widget_get_mapped(GTK_WIDGET(self)) || self->is_syncing ||
        !(self->is_stale || changes & CHANGED_SELECTION))
        return;
    self->is_syncing = true;
    if (self->is_stale)
        refill(self);
    show_row(self->selection, gtk_widget_get_last_child(GTK_WIDGET(self->table)),
             rows_find_marked(G_LIST_MODEL(self->selection), self->document->selection.in_plan));
    self->is_syncing = false;
}

static void on_mapped(WeftOperatorTable *self) {
    follow(self, CHANGED_SELECTION);
}

void weft_operator_table_group_by_type(WeftOperatorTable *self, bool is_grouped) {
    self->is_grouped = is_grouped;
    follow(self, CHANGED_PROFILE);
}

void weft_operator_table_bind(WeftOperatorTable *self, WeftDocument *document) {
    self->document = g_object_ref(document);
    for (Column id = 0; id < N_COLUMNS; id++)
        add_column(self, id);
    g_signal_connect_after(self, "map", G_CALLBACK(on_mapped), NULL);
    weft_document_follow(document, G_CALLBACK(follow), self);
}

static void weft_operator_table_finalize(GObject *object) {
    WeftOperatorTable *self = WEFT_OPERATOR_TABLE(object);
    weft_graph_free(self->plan);
    g_clear_object(&self->document);
    G_OBJECT_CLASS(weft_operator_table_parent_class)->finalize(object);
}

static void weft_operator_table_class_init(WeftOperatorTableClass *klass) {
    GtkWidgetClass *widget_class = GTK_WIDGET_CLASS(klass);
    G_OBJECT_CLASS(klass)->finalize = weft_operator_table_finalize;
    gtk_widget_class_set_template_from_resource(widget_class, RESOURCES "/weft-operator-table.ui");
    gtk_widget_class_bind_template_child(widget_class, WeftOperatorTable, table);
    gtk_widget_class_bind_template_child(widget_class, WeftOperatorTable, selection);
    gtk_widget_class_bind_template_child(widget_class, WeftOperatorTable, sorted);
    gtk_widget_class_bind_template_callback(widget_class, on_row_chosen);
}

static void weft_operator_table_init(WeftOperatorTable *self) {
    gtk_widget_init_template(GTK_WIDGET(self));
}
