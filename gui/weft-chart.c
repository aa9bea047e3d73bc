#include "weft-chart.h"

#include "widgets.h"
#include <math.h>

struct _WeftChart {
    GtkWidget parent_instance;
    const ChartKind *kind;
    WeftDocument *document;
    Range range; /* empty: all, however that grows */
    WeftPoint pointer, pressed_at;
    Range range_when_pressed;
    bool has_dragged, is_pressed;
};

G_DEFINE_FINAL_TYPE(WeftChart, weft_chart, GTK_TYPE_WIDGET)

static Plot plot_now(WeftChart *self) {
    GtkWidget *widget = GTK_WIDGET(self);
    Plot plot = plot_of(self->kind, self->document, self->range, gtk_widget_get_width(widget),
                        gtk_widget_get_height(widget));
    plot.pointer = self->pointer;
    return plot;
}

static bool is_empty(const Plot *plot) {
    return plot->range.to <= plot->range.from;
}

static void show_range(WeftChart *self, Range range) {
    Range all = self->kind->extent(self->document);
    self->range = range.to - range.from < all.to - all.from ? range : (Range){0};
    gtk_widget_queue_draw(GTK_WIDGET(self));
}

static void zoom_and_pan(WeftChart *self, double factor, double about_x, double pixels) {
    Plot plot = plot_now(self);
    if (is_empty(&plot))
        return;
    double length = plot.range.to - plot.range.from, fixed = plot_value(&plot, about_x);
    double scale = MAX(1 / factor, self->kind->least_range / length);
    double from = fixed + (plot.range.from - fixed) * scale + pixels * length / plot.area.width;
    show_range(self, (Range){from, from + length * scale});
}

/* ---- Input ---- */

static void on_motion(WeftChart *self, double x, double y) {
    self->pointer = (WeftPoint){x, y};
    gtk_widget_set_cursor_from_name(GTK_WIDGET(self),
                                    self->kind->scrub && y < RULER_HEIGHT ? "col-resize" : NULL);
    if (self->kind == &memory_chart)
        gtk_widget_queue_draw(GTK_WIDGET(self));
}

static void on_leave(WeftChart *self) {
    on_motion(self, -1, RULER_HEIGHT);
}

static gboolean on_scroll(WeftChart *self, double dx, double dy, GtkEventControllerScroll *scroll) {
    double notch = gtk_event_controller_scroll_get_unit(scroll) == GDK_SCROLL_UNIT_WHEEL ? 1 : 40;
    zoom_and_pan(self, pow(1.3, -dy / notch), self->pointer.x, 40 * dx / notch);
    return TRUE;
}

static bool is_scrubbing(const WeftChart *self) {
    return self->kind->scrub && self->pressed_at.y < RULER_HEIGHT;
}

static void on_drag(WeftChart *self, double dx, double dy) {
    self->has_dragged |= fabs(dx) > 3;
    self->range = self->range_when_pressed;
    Plot plot = plot_now(self);
    if (is_scrubbing(self) && !is_empty(&plot))
        self->kind->scrub(self->document, MAX(plot_value(&plot, self->pressed_at.x + dx), 0));
    else if (self->has_dragged)
        zoom_and_pan(self, 1, 0, -dx);
}

static void on_press(WeftChart *self, double x, double y) {
    gtk_widget_grab_focus(GTK_WIDGET(self));
    self->pointer = self->pressed_at = (WeftPoint){x, y};
    self->range_when_pressed = self->range, self->has_dragged = false, self->is_pressed = true;
    on_drag(self, 0, 0);
}

static void on_release(WeftChart *self) {
    Plot plot = plot_now(self);
    if (!self->has_dragged && !is_scrubbing(self) && !is_empty(&plot) && self->kind->pick)
        self->kind->pick(&plot);
    self->is_pressed = false;
}

static gboolean on_key(WeftChart *self, guint key, guint code, GdkModifierType modifiers) {
    static const struct {
        guint key;
        double factor, pixels;
    } moves[] = {
        {GDK_KEY_plus, 1.5},   {GDK_KEY_equal, 1.5},   {GDK_KEY_minus, 1 / 1.5},
        {GDK_KEY_Home, 1e-15}, {GDK_KEY_Left, 1, -80}, {GDK_KEY_Right, 1, 80},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(moves) && !(modifiers & GDK_CONTROL_MASK); i++)
        if (key == moves[i].key) {
            zoom_and_pan(self, moves[i].factor, gtk_widget_get_width(GTK_WIDGET(self)) / 2.0,
                         moves[i].pixels);
            return TRUE;
        }
    return FALSE;
}

/* ---- The widget ---- */

static void weft_chart_snapshot(GtkWidget *widget, GtkSnapshot *snapshot) {
    g_auto(Canvas) canvas = canvas_of_widget(widget, snapshot);
    Plot plot = plot_now(WEFT_CHART(widget));
    draw_plot(&canvas, &plot);
}

static gboolean weft_chart_query_tooltip(GtkWidget *widget, int x, int y, gboolean by_keyboard,
                                         GtkTooltip *tooltip) {
    Plot plot = plot_now(WEFT_CHART(widget));
    g_autofree char *text = by_keyboard || is_empty(&plot) ? NULL : plot.kind->describe(&plot);
    if (text)
        g_debug("the %s says: %s", plot.kind->name, text);
    gtk_tooltip_set_text(tooltip, text);
    gtk_tooltip_set_tip_area(tooltip, &(GdkRectangle){x - 8, y - 8, 16, 16});
    return text != NULL;
}

bool weft_chart_export(WeftChart *self, const char *path, GError **error) {
    enum { WIDTH = 1100, HEIGHT = 320 };
    Plot plot = plot_of(self->kind, self->document, self->range, WIDTH, HEIGHT);
    if (is_empty(&plot))
        g_set_error_literal(error, G_IO_ERROR, G_IO_ERROR_FAILED, self->kind->when_empty);
    return !is_empty(&plot) && canvas_export(path, WIDTH, HEIGHT, is_dark_style(), draw_plot, &plot, error);
}

static void keep_focus_in_sight(WeftChart *self) {
    Plot plot = plot_now(self);
    double at = is_empty(&plot) ? -1 : self->kind->focus(self->document),
           length = plot.range.to - plot.range.from;
    if (at >= 0 && (at < plot.range.from || at > plot.range.to))
        show_range(self, (Range){at - length / 8, at + length * 7 / 8});
}

static void follow(WeftChart *self, unsigned changes) {
    bool has_aim = changes & CHANGED_PLAYHEAD
                       ? self->document->playhead_ns >= 0
                       : changes & CHANGED_SELECTION && self->document->selection.graph;
    if (has_aim && self->kind->focus && !self->is_pressed)
        keep_focus_in_sight(self);
    if (changes & self->kind->follows)
        gtk_widget_queue_draw(GTK_WIDGET(self));
}

void weft_chart_bind(WeftChart *self, const ChartKind *kind, WeftDocument *document) {
    self->kind = kind, self->document = g_object_ref(document);
    gtk_accessible_update_property(GTK_ACCESSIBLE(self), GTK_ACCESSIBLE_PROPERTY_LABEL, kind->name, -1);
    weft_document_follow(document, G_CALLBACK(follow), self);
}

static void weft_chart_finalize(GObject *object) {
    g_clear_object(&WEFT_CHART(object)->document);
    G_OBJECT_CLASS(weft_chart_parent_class)->finalize(object);
}

static void weft_chart_class_init(WeftChartClass *klass) {
    G_OBJECT_CLASS(klass)->finalize = weft_chart_finalize;
    GTK_WIDGET_CLASS(klass)->snapshot = weft_chart_snapshot;
    GTK_WIDGET_CLASS(klass)->query_tooltip = weft_chart_query_tooltip;
    gtk_widget_class_set_accessible_role(GTK_WIDGET_CLASS(klass), GTK_ACCESSIBLE_ROLE_IMG);
}

static void weft_chart_init(WeftChart *self) {
    self->pointer = (WeftPoint){-1, -1};
    g_object_set(self, "focusable", TRUE, "has-tooltip", TRUE, "vexpand", TRUE, "height-request", 90, NULL);
    gpointer motion =
        add_controller(self, gtk_event_controller_motion_new(), "motion", G_CALLBACK(on_motion));
    g_signal_connect_swapped(motion, "leave", G_CALLBACK(on_leave), self);
    gpointer drag = add_controller(self, gtk_gesture_drag_new(), "drag-begin", G_CALLBACK(on_press));
    g_signal_connect_swapped(drag, "drag-update", G_CALLBACK(on_drag), self);
    g_signal_connect_swapped(drag, "drag-end", G_CALLBACK(on_release), self);
    add_controller(self, gtk_event_controller_scroll_new(GTK_EVENT_CONTROLLER_SCROLL_BOTH_AXES), "scroll",
                   G_CALLBACK(on_scroll));
    add_controller(self, gtk_event_controller_key_new(), "key-pressed", G_CALLBACK(on_key));
    g_signal_connect_object(adw_style_manager_get_default(), "notify::dark",
                            G_CALLBACK(gtk_widget_queue_draw), self, G_CONNECT_SWAPPED);
}
