#include "weft-inspector.h"

#include "model/facts.h"
#include "weft-dimensions.h"
#include "weft-tensor-view.h"
#include "widgets.h"

struct _WeftInspector {
    AdwBin parent_instance;
    WeftDocument *document;
    Facts *facts;
    GtkLabel *title, *subtitle;
    GtkWidget *breakpoint;
    WeftTensorView *tensor;
    WeftDimensions *dimensions;
    GtkBox *sections;
};

G_DEFINE_FINAL_TYPE(WeftInspector, weft_inspector, ADW_TYPE_BIN)

static void on_fact_followed(WeftInspector *self, GtkWidget *button) {
    const Fact *fact = g_object_get_data(G_OBJECT(button), "fact");
    if (fact->group)
        weft_document_select_group(self->document, fact->graph, fact->key, fact->group);
    else
        weft_document_select(self->document, fact->graph, fact->node, fact->value);
}

static GtkWidget *row_of(WeftInspector *self, const Fact *fact) {
    if (fact->is_prose)
        return g_object_new(GTK_TYPE_LABEL, "label", fact->text, "xalign", 0.0, "wrap", TRUE,
                            "max-width-chars", 1, "css-classes", (const char *[]){"fact", NULL}, NULL);
    GtkWidget *row = gtk_box_new(GTK_ORIENTATION_HORIZONTAL, 10);
    GtkWidget *key = short_label(fact->key, 0, fact->graph || fact->uri ? "accent" : "dim-label"),
              *text = short_label(fact->text, 1, "numeric");
    g_autofree char *tip = g_strdup_printf("%s\n%s", fact->key, fact->uri ? fact->uri : fact->text);
    gtk_widget_set_hexpand(key, TRUE);
    gtk_widget_set_tooltip_text(row, tip);
    if (*fact->operand.text)
        gtk_box_append(GTK_BOX(row), g_object_new(GTK_TYPE_LABEL, "label", fact->operand.text, "css-classes",
                                                  (const char *[]){"dim-label", NULL}, NULL));
    gtk_box_append(GTK_BOX(row), key);
    gtk_box_append(GTK_BOX(row), text);
    if (fact->share >= 0)
        gtk_box_append(GTK_BOX(row), share_bar(fact->share));
    if (fact->graph) {
        gtk_label_set_ellipsize(GTK_LABEL(key), PANGO_ELLIPSIZE_START);
        row = g_object_new(GTK_TYPE_BUTTON, "child", row, "has-frame", FALSE, NULL);
        g_object_set_data(G_OBJECT(row), "fact", (gpointer)fact);
        g_signal_connect_swapped(row, "clicked", G_CALLBACK(on_fact_followed), self);
    }
    if (fact->uri)
        row = g_object_new(GTK_TYPE_LINK_BUTTON, "uri", fact->uri, "child", row, NULL);
    gtk_widget_add_css_class(row, "fact");
    return row;
}

static void show_facts(WeftInspector *self) {
    G_GNUC_UNUSED g_autoptr(Facts) old = self->facts; /* its rows point into it until they go */
    const Facts *facts = self->facts = facts_new(self->document);
    for (GtkWidget *child; (child = gtk_widget_get_first_child(GTK_WIDGET(self->sections)));)
        gtk_box_remove(self->sections, child);
    gtk_label_set_text(self->title, facts->title);
    gtk_label_set_text(self->subtitle, facts->subtitle);
    GtkWidget *card = NULL;
    for (guint i = 0; i < facts->list->len; i++) {
        const Fact *fact = &g_array_index(facts->list, Fact, i);
        if (i == 0 || fact->section != fact[-1].section) {
            card = gtk_box_new(GTK_ORIENTATION_VERTICAL, 0);
            gtk_widget_add_css_class(card, "card");
            gtk_box_append(self->sections, short_label(fact->section, 0, "section"));
            gtk_box_append(self->sections, card);
        }
        gtk_box_append(GTK_BOX(card), row_of(self, fact));
    }
}

static void follow(WeftInspector *self, unsigned changes) {
    const WeftDocument *document = self->document;
    bool shows_run = !document->selection.graph && (!document->run || document->run->is_finished);
    if (changes & (CHANGED_SELECTION | CHANGED_GRAPH | CHANGED_STAGES | CHANGED_PROFILE |
                   (shows_run ? CHANGED_RUN : 0)))
        show_facts(self);
    gtk_widget_set_visible(self->breakpoint, document->selection.node >= 0 && !document->is_recording);
}

void weft_inspector_bind(WeftInspector *self, WeftDocument *document) {
    self->document = g_object_ref(document);
    weft_tensor_view_bind(self->tensor, document);
    weft_dimensions_bind(self->dimensions, document);
    weft_document_follow(document, G_CALLBACK(follow), self);
}

void weft_inspector_edit_dimensions(WeftInspector *self) {
    weft_document_select(self->document, NULL, -1, -1);
    gtk_widget_set_visible(GTK_WIDGET(self), TRUE);
    gtk_widget_grab_focus(GTK_WIDGET(self->dimensions));
}

static void weft_inspector_finalize(GObject *object) {
    WeftInspector *self = WEFT_INSPECTOR(object);
    g_clear_pointer(&self->facts, facts_free);
    g_clear_object(&self->document);
    G_OBJECT_CLASS(weft_inspector_parent_class)->finalize(object);
}

static void weft_inspector_class_init(WeftInspectorClass *klass) {
    GtkWidgetClass *widget_class = GTK_WIDGET_CLASS(klass);
    G_OBJECT_CLASS(klass)->finalize = weft_inspector_finalize;
    g_type_ensure(WEFT_TYPE_DIMENSIONS);
    g_type_ensure(WEFT_TYPE_TENSOR_VIEW);
    gtk_widget_class_set_template_from_resource(widget_class, RESOURCES "/weft-inspector.ui");
    gtk_widget_class_bind_template_child(widget_class, WeftInspector, title);
    gtk_widget_class_bind_template_child(widget_class, WeftInspector, subtitle);
    gtk_widget_class_bind_template_child(widget_class, WeftInspector, breakpoint);
    gtk_widget_class_bind_template_child(widget_class, WeftInspector, tensor);
    gtk_widget_class_bind_template_child(widget_class, WeftInspector, dimensions);
    gtk_widget_class_bind_template_child(widget_class, WeftInspector, sections);
}

static void weft_inspector_init(WeftInspector *self) {
    gtk_widget_init_template(GTK_WIDGET(self));
}
