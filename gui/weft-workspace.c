#include "weft-workspace.h"

#include "widgets.h"

G_DEFINE_FINAL_TYPE(WeftWorkspace, weft_workspace, ADW_TYPE_BIN)

static void on_dismissed(WeftWorkspace *self) {
    weft_document_set_problem(self->document, NULL, NULL);
}

static void follow(WeftWorkspace *self, unsigned changes) {
    const WeftDocument *document = self->document;
    if (!(changes & CHANGED_JOB))
        return;
    gtk_revealer_set_reveal_child(self->banner, document->problem != NULL);
    if (document->problem) {
        gtk_label_set_text(self->problem_title, document->problem_title);
        gtk_label_set_text(self->problem, document->problem);
        g_debug("%s: %s", document->problem_title, document->problem);
    }
}

WeftWorkspace *weft_workspace_new(WeftDocument *document) {
    WeftWorkspace *self = g_object_new(WEFT_TYPE_WORKSPACE, NULL);
    self->document = g_object_ref(document);
    weft_graph_pane_bind(self->graph_pane, document);
    weft_node_list_bind(self->node_list, document);
    weft_run_pane_bind(self->run_pane, document);
    weft_inspector_bind(self->inspector, document);
    g_object_bind_property(weft_run_pane_dashboard(self->run_pane), "active",
                           gtk_widget_get_parent(GTK_WIDGET(self->graph_pane)), "visible",
                           G_BINDING_INVERT_BOOLEAN);
    weft_document_follow(document, G_CALLBACK(follow), self);
    return self;
}

static void weft_workspace_finalize(GObject *object) {
    WeftWorkspace *self = WEFT_WORKSPACE(object);
    g_clear_object(&self->document);
    G_OBJECT_CLASS(weft_workspace_parent_class)->finalize(object);
}

static void weft_workspace_class_init(WeftWorkspaceClass *klass) {
    GtkWidgetClass *widget_class = GTK_WIDGET_CLASS(klass);
    G_OBJECT_CLASS(klass)->finalize = weft_workspace_finalize;
    g_type_ensure(WEFT_TYPE_NODE_LIST);
    g_type_ensure(WEFT_TYPE_GRAPH_PANE);
    g_type_ensure(WEFT_TYPE_RUN_PANE);
    g_type_ensure(WEFT_TYPE_INSPECTOR);
    gtk_widget_class_set_template_from_resource(widget_class, RESOURCES "/weft-workspace.ui");
    gtk_widget_class_bind_template_child(widget_class, WeftWorkspace, node_list);
    gtk_widget_class_bind_template_child(widget_class, WeftWorkspace, graph_pane);
    gtk_widget_class_bind_template_child(widget_class, WeftWorkspace, run_pane);
    gtk_widget_class_bind_template_child(widget_class, WeftWorkspace, inspector);
    gtk_widget_class_bind_template_child(widget_class, WeftWorkspace, banner);
    gtk_widget_class_bind_template_child(widget_class, WeftWorkspace, problem_title);
    gtk_widget_class_bind_template_child(widget_class, WeftWorkspace, problem);
    gtk_widget_class_bind_template_callback(widget_class, on_dismissed);
}

static void weft_workspace_init(WeftWorkspace *self) {
    gtk_widget_init_template(GTK_WIDGET(self));
}
