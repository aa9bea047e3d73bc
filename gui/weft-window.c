#include "weft-window.h"

#include "recent.h"
#include "weft-run-dialog.h"
#include "weft-welcome.h"
#include "widgets.h"

struct _WeftWindow {
    AdwApplicationWindow parent_instance;
    AdwWindowTitle *title;
    AdwToastOverlay *body;
    GtkWidget *controls, *pane_toggles;
    AdwButtonContent *run_label;
    GMenu *recent_menu;
    WeftWorkspace *workspace; /* NULL while nothing is open */
    WeftDocument *document;   /* the workspace's */
    char *exporting;          /* which view */
};

G_DEFINE_FINAL_TYPE(WeftWindow, weft_window, ADW_TYPE_APPLICATION_WINDOW)

static guint opened_signal;

static void report_failure(WeftWindow *self, const char *heading, const GError *error) {
    g_debug("%s: %s", heading, error->message);
    GtkWidget *dialog = adw_message_dialog_new(GTK_WINDOW(self), heading, error->message);
    adw_message_dialog_add_response(ADW_MESSAGE_DIALOG(dialog), "close", "_Close");
    adw_message_dialog_set_default_response(ADW_MESSAGE_DIALOG(dialog), "close");
    gtk_window_present(GTK_WINDOW(dialog));
}

/* ---- Following the document ---- */

static const char *selected_node_name(const WeftDocument *document) {
    const Selection *selection = &document->selection;
    const char *name = selection->node < 0 ? "" : selection->graph->nodes[selection->node].name;
    return *name ? name : NULL;
}

static void set_switch(WeftWindow *self, const char *name, bool is_on) {
    g_simple_action_set_state(G_SIMPLE_ACTION(g_action_map_lookup_action(G_ACTION_MAP(self), name)),
                              g_variant_new_boolean(is_on));
}

static void enable_actions(WeftWindow *self) {
    const WeftDocument *document = self->document;
    bool is_live = document && document->feed && !document->is_recording;
    bool can_start = document && document->model && !document->feed,
         is_paused = is_live && document->state == JOB_PAUSED;
    const char *node = document ? selected_node_name(document) : NULL;
    const struct {
        const char *name;
        bool is_enabled;
    } actions[] = {
        {"run", can_start || is_paused},
        {"step", can_start || is_paused},
        {"pause", is_live && !is_paused},
        {"stop", is_live},
        {"set-up-run", can_start},
        {"set-up-training", can_start},
        {"stop-on-nan", can_start || is_live},
        {"breakpoint", node && (can_start || is_live)},
        {"export", document},
        {"search", document},
        {"values", document},
        {"training", document},
        {"save-values", document && document->values.answer},
        {"dimensions", can_start},
        {"focus-graph", document},
        {"replay", document && document->run},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++)
        enable_action(self, actions[i].name, actions[i].is_enabled);
    set_switch(self, "breakpoint", node && g_hash_table_contains(document->breakpoints, node));
    set_switch(self, "stop-on-nan", document && document->stops_on_nan);
    adw_button_content_set_label(self->run_label, is_paused                             ? "Continue"
                                                  : document && document->recipe.trains ? "Train"
                                                                                        : "Run");
}

static void follow(WeftWindow *self, unsigned changes) {
    if (changes & (CHANGED_JOB | CHANGED_SELECTION | CHANGED_RUN | CHANGED_VALUES))
        enable_actions(self);
    if (changes & (CHANGED_JOB | CHANGED_LOSS | CHANGED_RUN)) {
        g_autofree char *status = weft_document_status(self->document);
        adw_window_title_set_subtitle(self->title, status);
    }
}

/* ---- Opening ---- */

static void list_recent(WeftWindow *self) {
    g_auto(GStrv) paths = recent_paths();
    g_menu_remove_all(self->recent_menu);
    for (char **path = paths; *path; path++) {
        g_autofree char *name = title_of_path(*path);
        g_autoptr(GString) label = g_string_new(name);
        g_string_replace(label, "_", "__", 0);
        g_autoptr(GMenuItem) item = g_menu_item_new(label->str, NULL);
        g_menu_item_set_action_and_target(item, "win.open-path", "^ay", *path);
        g_menu_append_item(self->recent_menu, item);
    }
}

static void offer_panes(WeftWindow *self) {
    const WeftWorkspace *workspace = self->workspace;
    const char *const names[] = {"nodes", "run", "inspector"};
    gpointer panes[] = {workspace->node_list, workspace->run_pane, workspace->inspector};
    g_autoptr(GSimpleActionGroup) actions = g_simple_action_group_new();
    for (size_t i = 0; i < G_N_ELEMENTS(panes); i++) {
        g_autoptr(GPropertyAction) action = g_property_action_new(names[i], panes[i], "visible");
        g_action_map_add_action(G_ACTION_MAP(actions), G_ACTION(action));
    }
    gtk_widget_insert_action_group(GTK_WIDGET(self), "show", G_ACTION_GROUP(actions));
    gtk_widget_insert_action_group(GTK_WIDGET(self), "graph", weft_graph_pane_actions(workspace->graph_pane));
}

static void close_document(WeftWindow *self) {
    if (!self->document)
        return;
    weft_document_close(self->document);
    g_clear_object(&self->document);
    self->workspace = NULL;
}

static void show_document(WeftWindow *self, WeftDocument *document) {
    close_document(self);
    self->document = g_object_ref(document);
    self->workspace = weft_workspace_new(document);
    adw_toast_overlay_set_child(self->body, GTK_WIDGET(self->workspace));
    offer_panes(self);
    adw_window_title_set_title(self->title, document->title);
    gtk_window_set_title(GTK_WINDOW(self), document->title);
    gtk_widget_set_visible(self->controls, !document->is_recording);
    gtk_widget_set_visible(self->pane_toggles, TRUE);
    gtk_widget_grab_focus(GTK_WIDGET(self->workspace->graph_pane));
    weft_document_follow(document, G_CALLBACK(follow), self);
    recent_add(document->path);
    list_recent(self);
    g_debug("opened %s", document->title);
}

static void on_opened(GObject *source, GAsyncResult *result, gpointer data) {
    g_autoptr(WeftWindow) self = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(WeftDocument) document = weft_document_open_finish(result, &error);
    if (!gtk_window_get_application(GTK_WINDOW(self)))
        return;
    if (document)
        show_document(self, document);
    else
        report_failure(self, "Could Not Open the File", error);
    g_signal_emit(self, opened_signal, 0, error);
}

void weft_window_open_with(WeftWindow *self, const char *path, const Recipe *recipe) {
    weft_document_open_async(path, recipe, on_opened, g_object_ref(self));
}

static void weft_window_open(WeftWindow *self, const char *path) {
    weft_window_open_with(self, path, NULL);
}

static gboolean on_drop(WeftWindow *self, const GValue *value) {
    const char *path = g_file_peek_path(g_value_get_object(value));
    if (path)
        weft_window_open(self, path);
    return path != NULL;
}

static void open_chosen(GSimpleAction *action, GVariant *unused, gpointer self) {
    choose_file(self, "Open a Model or a Recording", NULL, G_CALLBACK(weft_window_open));
}

static void open_path(GSimpleAction *action, GVariant *path, gpointer self) {
    weft_window_open(self, g_variant_get_bytestring(path));
}

static void on_attach_answered(WeftWindow *self, const char *response, AdwMessageDialog *dialog) {
    weft_window_open(self, gtk_editable_get_text(GTK_EDITABLE(adw_message_dialog_get_extra_child(dialog))));
}

static void attach(GSimpleAction *action, GVariant *unused, gpointer self) {
    GtkWidget *entry = g_object_new(GTK_TYPE_ENTRY, "placeholder-text", "The path of its socket",
                                    "activates-default", TRUE, NULL);
    AdwMessageDialog *dialog = g_object_new(
        ADW_TYPE_MESSAGE_DIALOG, "transient-for", self, "title", "Attach to a Job", "heading",
        "Attach to a Job", "body",
        "Start weft run, bench or train with\n<tt>--serve SOCKET</tt>\nto watch and pause it from here.",
        "body-use-markup", TRUE, "extra-child", entry, NULL);
    adw_message_dialog_add_responses(dialog, "close", "_Cancel", "attach", "_Attach", NULL);
    adw_message_dialog_set_response_appearance(dialog, "attach", ADW_RESPONSE_SUGGESTED);
    adw_message_dialog_set_default_response(dialog, "attach");
    g_signal_connect_swapped(dialog, "response::attach", G_CALLBACK(on_attach_answered), self);
    gtk_window_present(GTK_WINDOW(dialog));
    gtk_widget_grab_focus(entry);
}

/* ---- Exporting ---- */

static void announce_success(WeftWindow *self, const char *note) {
    adw_toast_overlay_add_toast(self->body, adw_toast_new(note));
    g_debug("%s", note);
}

static void report_export(WeftWindow *self, const GError *error) {
    if (error) {
        report_failure(self, "Could Not Export", error);
        return;
    }
    g_autofree char *note = g_strconcat("Exported the ", self->exporting,
                                        g_str_equal(self->exporting, "graph") ? "" : " chart", NULL);
    announce_success(self, note);
}

static void on_graph_exported(GObject *scene, GAsyncResult *result, gpointer data) {
    g_autoptr(WeftWindow) self = data;
    g_autoptr(GError) error = NULL;
    weft_scene_export_finish(result, &error);
    if (gtk_window_get_application(GTK_WINDOW(self)))
        report_export(self, error);
}

static void export_to(WeftWindow *self, const char *path) {
    if (g_str_equal(self->exporting, "graph")) {
        weft_scene_export_async(weft_graph_pane_scene(self->workspace->graph_pane), path, on_graph_exported,
                                g_object_ref(self));
        return;
    }
    g_autoptr(GError) error = NULL;
    weft_chart_export(weft_run_pane_chart(self->workspace->run_pane, self->exporting), path, &error);
    report_export(self, error);
}

static void export(GSimpleAction *action, GVariant *view, gpointer data) {
    WeftWindow *self = data;
    g_free(self->exporting);
    self->exporting = g_variant_dup_string(view, NULL);
    g_autofree char *name = g_strconcat(self->exporting, ".svg", NULL);
    choose_file(data,
                g_str_equal(self->exporting, "graph") ? "Export as .svg, .png, .pdf or .dot"
                                                      : "Export as .svg, .png or .pdf",
                name, G_CALLBACK(export_to));
}

static void on_values_saved(GObject *document, GAsyncResult *result, gpointer data) {
    g_autoptr(WeftWindow) self = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(Answer) answer = errand_finish(result, &error);
    if (!gtk_window_get_application(GTK_WINDOW(self)))
        return;
    if (answer)
        announce_success(self, "Saved the values");
    else
        report_failure(self, "Could Not Save the Values", error);
}

static void save_values_to(WeftWindow *self, const char *path) {
    weft_document_save_values(self->document, path, on_values_saved, g_object_ref(self));
}

static void save_values(GSimpleAction *action, GVariant *unused, gpointer self) {
    choose_file(self, "Save as .npy", "tensor.npy", G_CALLBACK(save_values_to));
}

static void toggle_training(GSimpleAction *action, GVariant *unused, gpointer self) {
    WeftRunPane *pane = WEFT_WINDOW(self)->workspace->run_pane;
    GtkToggleButton *dashboard = weft_run_pane_dashboard(pane);
    gtk_widget_set_visible(GTK_WIDGET(pane), TRUE);
    gtk_toggle_button_set_active(dashboard, !gtk_toggle_button_get_active(dashboard));
}

static void show_values(GSimpleAction *action, GVariant *unused, gpointer self) {
    WeftRunPane *pane = WEFT_WINDOW(self)->workspace->run_pane;
    gtk_widget_set_visible(GTK_WIDGET(pane), TRUE);
    weft_run_pane_show(pane, "values");
}

/* ---- Running ---- */

static void go(GSimpleAction *action, GVariant *unused, gpointer self) {
    WeftDocument *document = WEFT_WINDOW(self)->document;
    if (document->feed)
        weft_document_command(document,
                              is_action(action, "step") ? WEFT_COMMAND_STEP : WEFT_COMMAND_CONTINUE);
    else
        weft_document_start(document, is_action(action, "step"));
}

static void halt(GSimpleAction *action, GVariant *unused, gpointer self) {
    weft_document_command(WEFT_WINDOW(self)->document,
                          is_action(action, "stop") ? WEFT_COMMAND_STOP : WEFT_COMMAND_PAUSE);
}

static void set_up(GSimpleAction *action, GVariant *unused, gpointer self) {
    weft_run_dialog_present(self, WEFT_WINDOW(self)->document, is_action(action, "set-up-training"));
}

static void toggle_breakpoint(GSimpleAction *action, GVariant *unused, gpointer self) {
    WeftDocument *document = WEFT_WINDOW(self)->document;
    weft_document_toggle_breakpoint(document, selected_node_name(document));
}

static void stop_on_nan(GSimpleAction *action, GVariant *state, gpointer self) {
    weft_document_stop_on_nan(WEFT_WINDOW(self)->document, g_variant_get_boolean(state));
}

static void replay(GSimpleAction *action, GVariant *unused, gpointer self) {
    weft_run_pane_toggle_replay(WEFT_WINDOW(self)->workspace->run_pane);
}

static void search(GSimpleAction *action, GVariant *unused, gpointer self) {
    weft_node_list_start_search(WEFT_WINDOW(self)->workspace->node_list);
}

static void edit_dimensions(GSimpleAction *action, GVariant *unused, gpointer self) {
    weft_inspector_edit_dimensions(WEFT_WINDOW(self)->workspace->inspector);
}

static void focus_graph(GSimpleAction *action, GVariant *unused, gpointer self) {
    gtk_widget_grab_focus(GTK_WIDGET(WEFT_WINDOW(self)->workspace->graph_pane));
}

static const GActionEntry actions[] = {
    {"open", open_chosen},
    {"open-path", open_path, "ay"},
    {"attach", attach},
    {"export", export, "s"},
    {"run", go},
    {"step", go},
    {"pause", halt},
    {"stop", halt},
    {"set-up-run", set_up},
    {"set-up-training", set_up},
    {"breakpoint", toggle_breakpoint, .state = "false"},
    {"stop-on-nan", .state = "false", .change_state = stop_on_nan},
    {"replay", replay},
    {"search", search},
    {"values", show_values},
    {"training", toggle_training},
    {"save-values", save_values},
    {"dimensions", edit_dimensions},
    {"focus-graph", focus_graph},
};

/* ---- The widget ---- */

WeftWindow *weft_window_new(GtkApplication *application) {
    return g_object_new(WEFT_TYPE_WINDOW, "application", application, NULL);
}

WeftWorkspace *weft_window_workspace(WeftWindow *self) {
    return self->workspace;
}

static void weft_window_dispose(GObject *object) {
    close_document(WEFT_WINDOW(object));
    g_clear_pointer(&WEFT_WINDOW(object)->exporting, g_free);
    G_OBJECT_CLASS(weft_window_parent_class)->dispose(object);
}

static void weft_window_class_init(WeftWindowClass *klass) {
    GtkWidgetClass *widget_class = GTK_WIDGET_CLASS(klass);
    G_OBJECT_CLASS(klass)->dispose = weft_window_dispose;
    g_type_ensure(WEFT_TYPE_WELCOME);
    gtk_widget_class_set_template_from_resource(widget_class, RESOURCES "/weft-window.ui");
    gtk_widget_class_bind_template_child(widget_class, WeftWindow, title);
    gtk_widget_class_bind_template_child(widget_class, WeftWindow, body);
    gtk_widget_class_bind_template_child(widget_class, WeftWindow, controls);
    gtk_widget_class_bind_template_child(widget_class, WeftWindow, pane_toggles);
    gtk_widget_class_bind_template_child(widget_class, WeftWindow, run_label);
    gtk_widget_class_bind_template_child(widget_class, WeftWindow, recent_menu);
    opened_signal = g_signal_new("opened", WEFT_TYPE_WINDOW, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                                 G_TYPE_NONE, 1, G_TYPE_ERROR);
}

static void weft_window_init(WeftWindow *self) {
    g_action_map_add_action_entries(G_ACTION_MAP(self), actions, G_N_ELEMENTS(actions), self);
    gtk_widget_init_template(GTK_WIDGET(self));
    add_controller(self, gtk_drop_target_new(G_TYPE_FILE, GDK_ACTION_COPY), "drop", G_CALLBACK(on_drop));
    enable_actions(self);
    list_recent(self);
}
