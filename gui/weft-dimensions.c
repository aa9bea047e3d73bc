#include "weft-dimensions.h"

#include "model/stages.h"
#include "widgets.h"

struct _WeftDimensions {
    GtkBox parent_instance;
    WeftDocument *document;
    GPtrArray *entries; /* each has its dimension as its name */
};

G_DEFINE_FINAL_TYPE(WeftDimensions, weft_dimensions, GTK_TYPE_BOX)

static void on_entered(WeftDimensions *self, GtkWidget *entry) {
    g_autofree char *text = g_strstrip(g_strdup(gtk_editable_get_text(GTK_EDITABLE(entry))));
    gint64 size = -1;
    if (*text && !g_ascii_string_to_signed(text, 10, 0, G_MAXINT32, &size, NULL)) {
        gtk_widget_add_css_class(entry, "error");
        return;
    }
    gtk_widget_remove_css_class(entry, "error");
    if (size != size_given(self->document->dims, gtk_widget_get_name(entry)) && !self->document->feed)
        weft_document_set_dimension(self->document, gtk_widget_get_name(entry), size);
}

static void on_left(WeftDimensions *self, GtkEventController *focus) {
    if (!self->document->is_closed)
        on_entered(self, gtk_event_controller_get_widget(focus));
}

static void add_row(WeftDimensions *self, GtkWidget *card, const char *name) {
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    GtkWidget *row = gtk_box_new(GTK_ORIENTATION_HORIZONTAL, 10), *label = short_label(valid, 0, "dim-label");
    GtkWidget *entry = g_object_new(GTK_TYPE_ENTRY, "name", name, "placeholder-text", "free", "xalign", 1.0,
                                    "width-chars", 6, "max-width-chars", 6, "tooltip-text",
                                    "Its size, for shapes and for the next run", NULL);
    GtkEventController *focus = gtk_event_controller_focus_new();
    g_object_set(label, "hexpand", TRUE, "mnemonic-widget", entry, NULL);
    g_signal_connect_swapped(entry, "activate", G_CALLBACK(on_entered), self);
    g_signal_connect_object(focus, "leave", G_CALLBACK(on_left), self, G_CONNECT_SWAPPED);
    gtk_widget_add_controller(entry, focus);
    gtk_widget_add_css_class(row, "fact");
    gtk_box_append(GTK_BOX(row), label);
    gtk_box_append(GTK_BOX(row), entry);
    gtk_box_append(GTK_BOX(card), row);
    g_ptr_array_add(self->entries, entry);
}

static void follow(WeftDimensions *self, unsigned changes) {
    const WeftDocument *document = self->document;
    gtk_widget_set_visible(GTK_WIDGET(self), self->entries->len && !document->selection.graph);
    for (guint i = 0; changes & CHANGED_JOB && i < self->entries->len; i++) {
        GtkEditable *entry = self->entries->pdata[i];
        int64_t size = size_given(document->dims, gtk_widget_get_name(GTK_WIDGET(entry)));
        g_autofree char *text = size < 0 ? g_strdup("") : g_strdup_printf("%" G_GINT64_FORMAT, size);
        if (!g_str_equal(text, gtk_editable_get_text(entry)))
            gtk_editable_set_text(entry, text);
        gtk_editable_set_editable(entry, !document->feed);
    }
}

void weft_dimensions_bind(WeftDimensions *self, WeftDocument *document) {
    self->document = g_object_ref(document);
    g_autoptr(GPtrArray) names = document->model ? free_dimensions(document->model) : g_ptr_array_new();
    GtkWidget *card = gtk_box_new(GTK_ORIENTATION_VERTICAL, 2);
    gtk_widget_add_css_class(card, "card");
    gtk_box_append(GTK_BOX(self), short_label("Free dimensions", 0, "section"));
    gtk_box_append(GTK_BOX(self), card);
    for (guint i = 0; i < names->len; i++)
        if (*(const char *)names->pdata[i])
            add_row(self, card, names->pdata[i]);
    weft_document_follow(document, G_CALLBACK(follow), self);
}

static gboolean weft_dimensions_grab_focus(GtkWidget *widget) {
    const GPtrArray *entries = WEFT_DIMENSIONS(widget)->entries;
    return entries->len && gtk_widget_grab_focus(entries->pdata[0]);
}

static void weft_dimensions_finalize(GObject *object) {
    g_ptr_array_unref(WEFT_DIMENSIONS(object)->entries);
    g_clear_object(&WEFT_DIMENSIONS(object)->document);
    G_OBJECT_CLASS(weft_dimensions_parent_class)->finalize(object);
}

static void weft_dimensions_class_init(WeftDimensionsClass *klass) {
    G_OBJECT_CLASS(klass)->finalize = weft_dimensions_finalize;
    GTK_WIDGET_CLASS(klass)->grab_focus = weft_dimensions_grab_focus;
}

static void weft_dimensions_init(WeftDimensions *self) {
    self->entries = g_ptr_array_new();
    gtk_orientable_set_orientation(GTK_ORIENTABLE(self), GTK_ORIENTATION_VERTICAL);
}
