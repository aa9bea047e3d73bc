#include "weft-run-pane.h"

#include "weft-operator-table.h"
#include "weft-plan-bar.h"
#include "weft-values-pane.h"
#include "widgets.h"

static const double replay_seconds[] = {3, 10, 30, 120}; /* as `pace` lists them */

struct _WeftRunPane {
    AdwBin parent_instance;
    WeftDocument *document;
    GtkStack *pages;
    WeftChart *timeline, *memory, *loss;
    WeftOperatorTable *operators;
    WeftValuesPane *values;
    WeftPlanBar *plan_bar;
    GtkTextView *log;
    GtkToggleButton *by_type, *replay, *dashboard;
    GtkDropDown *tint, *pace;
    GtkWidget *transport, *earlier, *later, *to_end, *compare, *switcher, *memory_page;
    GtkLabel *run_name;
    guint ticker;
    gint64 ticked_at;
    bool has_run;
};

G_DEFINE_FINAL_TYPE(WeftRunPane, weft_run_pane, ADW_TYPE_BIN)

/* ---- Replay ---- */

static gboolean advance_replay(GtkWidget *widget, GdkFrameClock *clock, gpointer unused) {
    WeftRunPane *self = WEFT_RUN_PANE(widget);
    WeftDocument *document = self->document;
    gint64 now = g_get_monotonic_time();
    double share = (double)(now - self->ticked_at) / G_USEC_PER_SEC /
                   replay_seconds[gtk_drop_down_get_selected(self->pace)];
    double length = document->run ? (double)document->run->length_ns : 0,
           next = MAX(document->playhead_ns, 0) + share * length;
    self->ticked_at = now;
    weft_document_set_playhead(document, next < length ? next : -1);
    if (next >= length)
        gtk_toggle_button_set_active(self->replay, FALSE);
    return G_SOURCE_CONTINUE;
}

static void on_replay_toggled(WeftRunPane *self) {
    self->ticked_at = g_get_monotonic_time();
    if (gtk_toggle_button_get_active(self->replay))
        self->ticker = gtk_widget_add_tick_callback(GTK_WIDGET(self), advance_replay, NULL, NULL);
    else
        gtk_widget_remove_tick_callback(GTK_WIDGET(self), self->ticker);
    g_debug("the replay %s", gtk_toggle_button_get_active(self->replay) ? "plays" : "rests");
}

void weft_run_pane_toggle_replay(WeftRunPane *self) {
    gtk_toggle_button_set_active(self->replay, !gtk_toggle_button_get_active(self->replay));
}

static void on_to_end(WeftRunPane *self) {
    gtk_toggle_button_set_active(self->replay, FALSE);
    weft_document_set_playhead(self->document, -1);
}

static void on_turned(WeftRunPane *self, GtkWidget *button) {
    weft_document_turn_run(self->document, button == self->later ? 1 : -1);
}

/* ---- Controls ---- */

static void on_tint_chosen(WeftRunPane *self) {
    if (!self->document)
        return;
    self->document->tint = gtk_drop_down_get_selected(self->tint);
    gtk_widget_queue_draw(GTK_WIDGET(self->timeline));
}

static void on_grouping_toggled(WeftRunPane *self) {
    weft_operator_table_group_by_type(self->operators, gtk_toggle_button_get_active(self->by_type));
}

static void on_rival_chosen(WeftRunPane *self, const char *path) {
    weft_document_add_rival(self->document, path);
}

static void on_compare(WeftRunPane *self) {
    choose_file(GTK_WIDGET(self), "Compare With a Recording", NULL, G_CALLBACK(on_rival_chosen));
}

/* Returns whether the curves have the pane to themselves. */
static bool show_training(WeftRunPane *self) {
    bool is_whole = gtk_toggle_button_get_active(self->dashboard);
    bool has_curves = is_whole || self->document->history.losses[0]->len || self->document->rivals->len;
    gtk_widget_set_visible(GTK_WIDGET(self->loss), has_curves);
    gtk_widget_set_visible(GTK_WIDGET(self->dashboard), has_curves);
    if (is_whole && !gtk_widget_get_visible(self->compare))
        g_debug("training has the whole pane");
    gtk_widget_set_visible(self->compare, is_whole);
    gtk_widget_set_visible(self->switcher, !is_whole);
    gtk_widget_set_visible(GTK_WIDGET(self->pages), !is_whole);
    return is_whole;
}

static void show_controls(WeftRunPane *self) {
    if (!self->document)
        return;
    const Run *run = self->document->run;
    GtkWidget *page = show_training(self) ? NULL : gtk_stack_get_visible_child(self->pages);
    gtk_widget_set_visible(GTK_WIDGET(self->by_type), page == (GtkWidget *)self->operators);
    gtk_widget_set_visible(GTK_WIDGET(self->tint), run && page == (GtkWidget *)self->timeline);
    gtk_widget_set_visible(self->transport, run && page);
    if (!run)
        return;
    const History *history = &self->document->history;
    double playhead = self->document->playhead_ns;
    g_autofree char *name =
        g_strdup_printf("%s %s · %s", run->n_ranks > 1 ? "Step" : "Run",
                        phrase_count((run->n_ranks > 1 ? run->event.step : run->event.index) + 1, "").text,
                        phrase_duration(playhead >= 0 ? playhead : (double)run->length_ns).text);
    gtk_label_set_text(self->run_name, name);
    gtk_drop_down_set_selected(self->tint, self->document->tint);
    gtk_widget_set_sensitive(self->earlier, run != history->runs->pdata[0]);
    gtk_widget_set_sensitive(self->later, run != history_latest(history));
    gtk_widget_set_sensitive(self->to_end,
                             playhead >= 0 || (self->document->feed && !self->document->follows_job));
}

static void show_log(WeftRunPane *self) {
    const WeftDocument *document = self->document;
    g_autofree char *text =
        document->command ? g_strdup_printf("$ %s\n%s", document->command, document->log->str) : NULL;
    GtkTextBuffer *buffer = gtk_text_view_get_buffer(self->log);
    gtk_text_buffer_set_text(buffer, text ? text : "A job's command line, and what it prints, will be here.",
                             -1);
    gtk_text_view_scroll_mark_onscreen(self->log, gtk_text_buffer_get_insert(buffer));
}

/* Whoever brings data wants to see what comes of it. Without, a run is for its timing. */
static bool gives_results(const WeftDocument *document) {
    return document->model && document->recipe.values[SETTING_INPUT] && !document->recipe.trains &&
           !document->debugs_one_run;
}

static void follow(WeftRunPane *self, unsigned changes) {
    const WeftDocument *document = self->document;
    if (document->run && !self->has_run && gtk_stack_get_visible_child(self->pages) == self->memory_page)
        gtk_stack_set_visible_child_name(self->pages, gives_results(document) ? "values" : "timeline");
    self->has_run |= document->run != NULL;
    if (changes & (CHANGED_RUN | CHANGED_PLAYHEAD | CHANGED_JOB | CHANGED_LOSS))
        show_controls(self);
    if (changes & CHANGED_LOG)
        show_log(self);
}

bool weft_run_pane_show(WeftRunPane *self, const char *page) {
    GtkWidget *child = gtk_stack_get_child_by_name(self->pages, page);
    if (child)
        gtk_stack_set_visible_child(self->pages, child);
    gtk_toggle_button_set_active(self->dashboard, g_str_equal(page, "training"));
    return child || g_str_equal(page, "training");
}

GtkToggleButton *weft_run_pane_dashboard(WeftRunPane *self) {
    return self->dashboard;
}

WeftChart *weft_run_pane_chart(WeftRunPane *self, const char *name) {
    return g_str_equal(name, "timeline") ? self->timeline
           : g_str_equal(name, "memory") ? self->memory
                                         : self->loss;
}

/* The plan's memory is known before anything runs, so that page comes first until something does. */
void weft_run_pane_bind(WeftRunPane *self, WeftDocument *document) {
    self->document = g_object_ref(document);
    weft_chart_bind(self->timeline, &timeline_chart, document);
    weft_chart_bind(self->memory, &memory_chart, document);
    weft_chart_bind(self->loss, &loss_chart, document);
    weft_operator_table_bind(self->operators, document);
    weft_plan_bar_bind(self->plan_bar, document);
    weft_values_pane_bind(self->values, document);
    weft_run_pane_show(self, "memory");
    weft_document_follow(document, G_CALLBACK(follow), self);
}

static void weft_run_pane_dispose(GObject *object) {
    WeftRunPane *self = WEFT_RUN_PANE(object);
    if (self->document)
        g_signal_handlers_disconnect_by_func(self->pages, show_controls, self);
    g_clear_object(&self->document);
    G_OBJECT_CLASS(weft_run_pane_parent_class)->dispose(object);
}

static void weft_run_pane_class_init(WeftRunPaneClass *klass) {
    GtkWidgetClass *widget_class = GTK_WIDGET_CLASS(klass);
    G_OBJECT_CLASS(klass)->dispose = weft_run_pane_dispose;
    g_type_ensure(WEFT_TYPE_CHART);
    g_type_ensure(WEFT_TYPE_OPERATOR_TABLE);
    g_type_ensure(WEFT_TYPE_PLAN_BAR);
    g_type_ensure(WEFT_TYPE_VALUES_PANE);
    gtk_widget_class_set_template_from_resource(widget_class, RESOURCES "/weft-run-pane.ui");
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, pages);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, timeline);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, memory);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, memory_page);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, plan_bar);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, loss);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, operators);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, values);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, log);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, by_type);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, replay);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, tint);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, pace);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, transport);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, earlier);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, later);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, to_end);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, run_name);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, switcher);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, compare);
    gtk_widget_class_bind_template_child(widget_class, WeftRunPane, dashboard);
    gtk_widget_class_bind_template_callback(widget_class, on_compare);
    gtk_widget_class_bind_template_callback(widget_class, on_replay_toggled);
    gtk_widget_class_bind_template_callback(widget_class, on_to_end);
    gtk_widget_class_bind_template_callback(widget_class, on_turned);
    gtk_widget_class_bind_template_callback(widget_class, on_tint_chosen);
    gtk_widget_class_bind_template_callback(widget_class, on_grouping_toggled);
    gtk_widget_class_bind_template_callback(widget_class, show_controls);
}

static void weft_run_pane_init(WeftRunPane *self) {
    gtk_widget_init_template(GTK_WIDGET(self));
}
