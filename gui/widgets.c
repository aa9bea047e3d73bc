#include "widgets.h"

bool is_dark_style(void) {
    return adw_style_manager_get_dark(adw_style_manager_get_default());
}

Canvas canvas_of_widget(GtkWidget *widget, GtkSnapshot *snapshot) {
    int width = gtk_widget_get_width(widget), height = gtk_widget_get_height(widget);
    cairo_t *cr = gtk_snapshot_append_cairo(snapshot, &GRAPHENE_RECT_INIT(0, 0, width, height));
    Canvas canvas = canvas_begin(cr, width, height, is_dark_style());
    cairo_destroy(cr);
    return canvas;
}

gpointer add_controller(gpointer widget, gpointer controller, const char *signal, GCallback handler) {
    g_signal_connect_swapped(controller, signal, handler, widget);
    gtk_widget_add_controller(widget, controller);
    return controller;
}

GtkWidget *short_label(const char *text, float xalign, const char *css_class) {
    return g_object_new(GTK_TYPE_LABEL, "label", text, "xalign", xalign, "ellipsize", PANGO_ELLIPSIZE_MIDDLE,
                        "single-line-mode", TRUE, "css-classes", (const char *[]){css_class, NULL}, NULL);
}

GtkWidget *share_bar(double share) {
    return g_object_new(GTK_TYPE_PROGRESS_BAR, "fraction", share, "valign", GTK_ALIGN_CENTER, "css-classes",
                        (const char *[]){"horizontal", "share", NULL}, NULL);
}

/* A list that has just been filled knows where its rows are only once it has been laid out. */
static gboolean scroll_to_selection(GtkWidget *list, GdkFrameClock *clock, gpointer selection) {
    guint position = gtk_single_selection_get_selected(selection);
    if (gtk_widget_get_height(list) == 0)
        return G_SOURCE_CONTINUE;
    if (position != GTK_INVALID_LIST_POSITION)
        gtk_widget_activate_action(list, "list.scroll-to-item", "u", position);
    return G_SOURCE_REMOVE;
}

void show_row(GtkSingleSelection *selection, GtkWidget *list, guint position) {
    bool exists = position < g_list_model_get_n_items(G_LIST_MODEL(selection));
    gtk_single_selection_set_selected(selection, exists ? position : GTK_INVALID_LIST_POSITION);
    if (exists && gtk_widget_get_mapped(list))
        gtk_widget_add_tick_callback(list, scroll_to_selection, selection, NULL);
}

void enable_action(gpointer action_map, const char *name, bool is_enabled) {
    g_simple_action_set_enabled(G_SIMPLE_ACTION(g_action_map_lookup_action(action_map, name)), is_enabled);
}

bool is_action(GSimpleAction *action, const char *name) {
    return g_str_equal(g_action_get_name(G_ACTION(action)), name);
}

static void on_file_chosen(GtkWidget *owner, int response, GtkFileChooser *chooser) {
    g_autoptr(GFile) file = response == GTK_RESPONSE_ACCEPT ? gtk_file_chooser_get_file(chooser) : NULL;
    void (*chosen)(GtkWidget *, const char *) = g_object_get_data(G_OBJECT(chooser), "chosen");
    if (file && g_file_peek_path(file)) {
        g_debug("chose %s", g_file_peek_path(file));
        chosen(owner, g_file_peek_path(file));
    }
    g_object_set_data(G_OBJECT(owner), "chooser", NULL);
}

void choose_file(GtkWidget *owner, const char *title, const char *new_name, GCallback chosen) {
    GtkFileChooserNative *chooser = gtk_file_chooser_native_new(
        title, GTK_WINDOW(gtk_widget_get_root(owner)),
        new_name ? GTK_FILE_CHOOSER_ACTION_SAVE : GTK_FILE_CHOOSER_ACTION_OPEN, NULL, NULL);
    if (new_name)
        gtk_file_chooser_set_current_name(GTK_FILE_CHOOSER(chooser), new_name);
    g_object_set_data(G_OBJECT(chooser), "chosen", chosen);
    g_object_set_data_full(G_OBJECT(owner), "chooser", chooser, g_object_unref);
    g_signal_connect_object(chooser, "response", G_CALLBACK(on_file_chosen), owner, G_CONNECT_SWAPPED);
    gtk_native_dialog_set_modal(GTK_NATIVE_DIALOG(chooser), TRUE);
    gtk_native_dialog_show(GTK_NATIVE_DIALOG(chooser));
}
