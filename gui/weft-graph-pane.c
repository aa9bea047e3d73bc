#include "weft-graph-pane.h"

#include "weft-graph-view.h"
#include "widgets.h"

enum { PATIENCE_MS = 400 };                          /* a quicker layout is not worth a notice */
enum { AGAINST_A_MODEL = WEFT_COLOUR_BY_ERROR + 1 }; /* the last choice of colours */

struct _WeftGraphPane {
    AdwBin parent_instance;
    WeftScene *scene;
    GSimpleActionGroup *actions;
    WeftGraphView *view;
    GtkDropDown *stages, *colouring;
    GtkStringList *stage_names;
    GtkLabel *passes, *activity;
    GtkRevealer *busy;
    GtkPopover *context_menu;
    guint patience;
    bool is_following; /* the controls are being set, not used */
};

G_DEFINE_FINAL_TYPE(WeftGraphPane, weft_graph_pane, ADW_TYPE_BIN)

/* ---- Stages ---- */

static void on_stage_chosen(WeftGraphPane *self) {
    const char *stage =
        gtk_string_list_get_string(self->stage_names, gtk_drop_down_get_selected(self->stages));
    if (self->scene && !self->is_following && stage)
        weft_document_show_stage(self->scene->document, stage);
}

static void list_stages(WeftGraphPane *self, const GPtrArray *stages) {
    g_autofree const char **names = g_new0(const char *, stages->len + 1);
    for (guint i = 0; i < stages->len; i++)
        names[i] = ((const WeftGraph *)stages->pdata[i])->stage;
    gtk_string_list_splice(self->stage_names, 0, g_list_model_get_n_items(G_LIST_MODEL(self->stage_names)),
                           names);
}

static void follow(WeftGraphPane *self, unsigned changes) {
    const WeftDocument *document = self->scene->document;
    if (!(changes & (CHANGED_STAGES | CHANGED_GRAPH)))
        return;
    guint shown = 0;
    g_ptr_array_find(document->stages, document->graph, &shown);
    self->is_following = true;
    if (changes & CHANGED_STAGES)
        list_stages(self, document->stages);
    gtk_drop_down_set_selected(self->stages, shown);
    self->is_following = false;
    enable_action(self->actions, "earlier-stage", shown > 0);
    enable_action(self->actions, "later-stage", shown + 1 < document->stages->len);
    enable_action(self->actions, "changes", document->stages->len > 1);

    g_autoptr(GString) passes = g_string_new(NULL);
    for (int i = 0; document->graph && i < document->graph->n_passes; i++)
        g_string_append_printf(passes, i ? " · %s" : "%s", document->graph->passes[i]);
    gtk_label_set_text(self->passes, passes->str);
}

/* ---- The scene ---- */

static void show_colouring(WeftGraphPane *self) {
    const WeftScene *scene = self->scene;
    bool is_against_model = scene->colouring == WEFT_COLOUR_BY_ERROR && !g_str_equal(scene->against, "bf16");
    self->is_following = true;
    gtk_drop_down_set_selected(self->colouring, is_against_model ? AGAINST_A_MODEL : scene->colouring);
    self->is_following = false;
}

static void on_other_model_chosen(WeftGraphPane *self, const char *path) {
    weft_scene_colour_by_error(self->scene, path);
}

static void on_colouring_chosen(WeftGraphPane *self) {
    guint chosen = gtk_drop_down_get_selected(self->colouring);
    if (!self->scene || self->is_following)
        return;
    if (chosen == AGAINST_A_MODEL)
        choose_file(GTK_WIDGET(self), "Compare With a Second Model", NULL, G_CALLBACK(on_other_model_chosen));
    else if (chosen == WEFT_COLOUR_BY_ERROR)
        weft_scene_colour_by_error(self->scene, "bf16");
    else
        weft_scene_set_colouring(self->scene, chosen);
    show_colouring(self);
}

static gboolean lose_patience(gpointer data) {
    WeftGraphPane *self = data;
    self->patience = 0;
    gtk_revealer_set_reveal_child(self->busy, TRUE);
    return G_SOURCE_REMOVE;
}

static void on_scene_changed(WeftGraphPane *self) {
    g_clear_handle_id(&self->patience, g_source_remove);
    bool is_computing = self->scene->document->numbers.running;
    gtk_label_set_text(self->activity, is_computing ? "Running the model…" : "Laying out…");
    if (weft_scene_is_busy(self->scene) || is_computing)
        self->patience = g_timeout_add(PATIENCE_MS, lose_patience, self);
    else
        gtk_revealer_set_reveal_child(self->busy, FALSE);
    show_colouring(self);
}

static void on_style_changed(WeftGraphPane *self) {
    weft_scene_set_dark(self->scene, is_dark_style());
}

/* ---- Actions ---- */

static void on_menu_wanted(WeftGraphPane *self, int x, int y) {
    gtk_popover_set_pointing_to(self->context_menu, &(GdkRectangle){x, y, 1, 1});
    gtk_popover_popup(self->context_menu);
}

static void turn_stage(GSimpleAction *action, GVariant *unused, gpointer data) {
    WeftGraphPane *self = data;
    gtk_drop_down_set_selected(self->stages, gtk_drop_down_get_selected(self->stages) +
                                                 (is_action(action, "later-stage") ? 1 : -1));
}

static void zoom(GSimpleAction *action, GVariant *unused, gpointer self) {
    weft_graph_view_zoom(WEFT_GRAPH_PANE(self)->view, is_action(action, "zoom-in") ? 1.3 : 1 / 1.3);
}

static void fit(GSimpleAction *action, GVariant *unused, gpointer self) {
    weft_graph_view_fit(WEFT_GRAPH_PANE(self)->view);
}

static void fold_all(GSimpleAction *action, GVariant *unused, gpointer self) {
    weft_scene_fold_all(WEFT_GRAPH_PANE(self)->scene, is_action(action, "fold-all"));
}

static void cancel(GSimpleAction *action, GVariant *unused, gpointer self) {
    WeftScene *scene = WEFT_GRAPH_PANE(self)->scene;
    if (scene->document->numbers.running) {
        weft_document_forget_answers(scene->document);
        weft_scene_set_colouring(scene, WEFT_COLOUR_BY_OPERATOR);
    } else {
        weft_scene_cancel(scene);
    }
}

static void switch_over(GSimpleAction *action, GVariant *state, gpointer self) {
    WeftScene *scene = WEFT_GRAPH_PANE(self)->scene;
    bool is_on = g_variant_get_boolean(state);
    g_simple_action_set_state(action, state);
    if (is_action(action, "changes"))
        weft_document_mark_changes(scene->document, is_on);
    else if (is_action(action, "focus"))
        weft_scene_focus(scene, is_on);
    else
        weft_scene_show_constants(scene, is_on);
}

static const GActionEntry actions[] = {
    {"earlier-stage", turn_stage},
    {"later-stage", turn_stage},
    {"zoom-in", zoom},
    {"zoom-out", zoom},
    {"fit", fit},
    {"fold-all", fold_all},
    {"unfold-all", fold_all},
    {"cancel", cancel},
    {"changes", .state = "false", .change_state = switch_over},
    {"focus", .state = "false", .change_state = switch_over},
    {"constants", .state = "false", .change_state = switch_over},
};

/* ---- The widget ---- */

void weft_graph_pane_bind(WeftGraphPane *self, WeftDocument *document) {
    self->scene = weft_scene_new(document, is_dark_style());
    self->actions = g_simple_action_group_new();
    g_action_map_add_action_entries(G_ACTION_MAP(self->actions), actions, G_N_ELEMENTS(actions), self);
    weft_graph_view_bind(self->view, self->scene);
    g_signal_connect_object(self->scene, "changed", G_CALLBACK(on_scene_changed), self, G_CONNECT_SWAPPED);
    g_signal_connect_object(adw_style_manager_get_default(), "notify::dark", G_CALLBACK(on_style_changed),
                            self, G_CONNECT_SWAPPED);
    weft_document_follow(document, G_CALLBACK(follow), self);
}

WeftScene *weft_graph_pane_scene(WeftGraphPane *self) {
    return self->scene;
}

GActionGroup *weft_graph_pane_actions(WeftGraphPane *self) {
    return G_ACTION_GROUP(self->actions);
}

static gboolean weft_graph_pane_grab_focus(GtkWidget *widget) {
    return gtk_widget_grab_focus(GTK_WIDGET(WEFT_GRAPH_PANE(widget)->view));
}

static void weft_graph_pane_dispose(GObject *object) {
    WeftGraphPane *self = WEFT_GRAPH_PANE(object);
    if (self->scene) {
        g_signal_handlers_disconnect_by_data(self->scene, self);
        weft_scene_cancel(self->scene);
    }
    g_clear_handle_id(&self->patience, g_source_remove);
    g_clear_object(&self->scene);
    g_clear_object(&self->actions);
    G_OBJECT_CLASS(weft_graph_pane_parent_class)->dispose(object);
}

static void weft_graph_pane_class_init(WeftGraphPaneClass *klass) {
    GtkWidgetClass *widget_class = GTK_WIDGET_CLASS(klass);
    G_OBJECT_CLASS(klass)->dispose = weft_graph_pane_dispose;
    g_type_ensure(WEFT_TYPE_GRAPH_VIEW);
    gtk_widget_class_set_template_from_resource(widget_class, RESOURCES "/weft-graph-pane.ui");
    gtk_widget_class_bind_template_child(widget_class, WeftGraphPane, view);
    gtk_widget_class_bind_template_child(widget_class, WeftGraphPane, stages);
    gtk_widget_class_bind_template_child(widget_class, WeftGraphPane, stage_names);
    gtk_widget_class_bind_template_child(widget_class, WeftGraphPane, colouring);
    gtk_widget_class_bind_template_child(widget_class, WeftGraphPane, passes);
    gtk_widget_class_bind_template_child(widget_class, WeftGraphPane, activity);
    gtk_widget_class_bind_template_child(widget_class, WeftGraphPane, busy);
    gtk_widget_class_bind_template_child(widget_class, WeftGraphPane, context_menu);
    gtk_widget_class_bind_template_callback(widget_class, on_menu_wanted);
    gtk_widget_class_bind_template_callback(widget_class, on_stage_chosen);
    gtk_widget_class_bind_template_callback(widget_class, on_colouring_chosen);
    widget_class->grab_focus = weft_graph_pane_grab_focus;
}

static void weft_graph_pane_init(WeftGraphPane *self) {
    gtk_widget_init_template(GTK_WIDGET(self));
}
