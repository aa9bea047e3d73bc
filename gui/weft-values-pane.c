#include "weft-values-pane.h"

#include "draw/values.h"
#include "widgets.h"
#include <math.h>

struct _WeftValuesPane {
    AdwBin parent_instance;
    WeftDocument *document;
    const Answer
        *answer; /* the document's, while it is what the selection is about and holds numbers; else NULL */
    Plane plane;
    GtkWidget *bar, *area, *row_bar, *column_bar;
    GtkLabel *name;
    GtkBox *indices;
    GtkDropDown *showing;
    GtkStringList *showings;
    GtkAdjustment *rows, *columns;
    bool is_following; /* the controls are being set, not used */
};

G_DEFINE_FINAL_TYPE(WeftValuesPane, weft_values_pane, ADW_TYPE_BIN)

static WeftPoint size_of(WeftValuesPane *self) {
    return (WeftPoint){gtk_widget_get_width(self->area), gtk_widget_get_height(self->area)};
}

static const json_t *classes_of(const Answer *answer) {
    return json_object_get(answer->json, "classes");
}

/* ---- Choosing a plane ---- */

static void fit_scrollbar(GtkAdjustment *adjustment, int64_t count, double in_sight) {
    double page = MAX(floor(in_sight), 1);
    gtk_adjustment_configure(adjustment, gtk_adjustment_get_value(adjustment), 0, (double)count, 1, page,
                             MIN(page, (double)count));
}

static void fit_scrollbars(WeftValuesPane *self) {
    int64_t rows = 1, columns = 1;
    if (self->answer)
        table_size(&self->plane, &rows, &columns);
    fit_scrollbar(self->rows, rows, size_of(self).y / CELL_HEIGHT - 1);
    fit_scrollbar(self->columns, columns, size_of(self).x / CELL_WIDTH - 1);
}

static void on_scrolled(WeftValuesPane *self) {
    self->plane.first_row = (int64_t)gtk_adjustment_get_value(self->rows);
    self->plane.first_column = (int64_t)gtk_adjustment_get_value(self->columns);
    gtk_widget_queue_draw(self->area);
}

static void take_plane(WeftValuesPane *self) {
    Plane *plane = &self->plane;
    plane->classes = json_array_get(classes_of(self->answer), (size_t)plane->slice.index[0]);
    measure_plane(plane);
    gtk_widget_queue_draw(self->area);
    g_autofree char *place = slice_place(&plane->slice, 0, 0);
    g_debug("%s of %s from %s", gtk_string_list_get_string(self->showings, plane->showing),
            self->document->values.subject, place);
}

static void on_index_changed(WeftValuesPane *self, GtkSpinButton *button) {
    if (!self->answer)
        return;
    self->plane.slice.index[GPOINTER_TO_INT(g_object_get_data(G_OBJECT(button), "axis"))] =
        (int64_t)gtk_spin_button_get_value(button);
    take_plane(self);
}

static void add_index(WeftValuesPane *self, int axis, int64_t count) {
    g_autofree char *title = g_strdup_printf("axis %d", axis);
    GtkWidget *button = gtk_spin_button_new_with_range(0, (double)count - 1, 1);
    gtk_spin_button_set_value(GTK_SPIN_BUTTON(button), (double)self->plane.slice.index[axis]);
    g_object_set_data(G_OBJECT(button), "axis", GINT_TO_POINTER(axis));
    g_signal_connect_swapped(button, "value-changed", G_CALLBACK(on_index_changed), self);
    gtk_box_append(self->indices, g_object_new(GTK_TYPE_LABEL, "label", title, "mnemonic-widget", button,
                                               "margin-start", 6, NULL));
    gtk_box_append(self->indices, button);
}

/* The indices stay as they were, as far as they fit. */
static void show_as(WeftValuesPane *self, Showing showing) {
    Plane *plane = &self->plane;
    Slice slice = slice_of(self->answer->tensor, showing == SHOW_IMAGE);
    const WeftShape *shape = &slice.tensor->shape;
    for (GtkWidget *child; (child = gtk_widget_get_first_child(GTK_WIDGET(self->indices)));)
        gtk_box_remove(self->indices, child);
    for (int axis = 0; axis < shape->rank; axis++)
        slice.index[axis] = MIN(plane->slice.index[axis], shape->dims[axis] - 1);
    plane->slice = slice, plane->showing = showing;
    for (int axis = 0; axis < shape->rank; axis++)
        if (showing != SHOW_CLASSES && slice_is_chosen_by(&slice, axis))
            add_index(self, axis, shape->dims[axis]);
    if (showing == SHOW_CLASSES && json_array_size(classes_of(self->answer)) > 1)
        add_index(self, 0, (int64_t)json_array_size(classes_of(self->answer)));
    self->is_following = true;
    gtk_drop_down_set_selected(self->showing, showing);
    self->is_following = false;
    gtk_widget_set_visible(self->row_bar, showing == SHOW_TABLE);
    gtk_widget_set_visible(self->column_bar, showing == SHOW_TABLE);
    fit_scrollbars(self);
    take_plane(self);
}

static void on_showing_chosen(WeftValuesPane *self) {
    if (self->answer && !self->is_following)
        show_as(self, gtk_drop_down_get_selected(self->showing));
}

static Showing natural_showing(const Answer *answer) {
    enum { FEW = 120, SMALLEST_IMAGE = 16, MANY_CLASSES = 10 };
    Slice image = slice_of(answer->tensor, true);
    int64_t rows = slice_length(&image, image.row_axis), columns = slice_length(&image, image.column_axis);
    if (classes_of(answer) &&
        (json_is_true(json_object_get(answer->json, "is_classifier")) || columns >= MANY_CLASSES))
        return SHOW_CLASSES;
    if (image.colour_axis >= 0 && MIN(rows, columns) >= SMALLEST_IMAGE)
        return SHOW_IMAGE;
    return rows * columns <= FEW ? SHOW_TABLE : SHOW_HEAT;
}

/* ---- Following the document ---- */

static bool is_answer_current(const WeftDocument *document) {
    const Contents *contents = &document->contents;
    return contents->value >= 0 &&
           g_strcmp0(document->values.subject, contents->graph->values[contents->value].name) == 0;
}

static bool holds_numbers(const WeftTensor *tensor) {
    return weft_tensor_elements(tensor) &&
           weft_tensor_convert(&(WeftTensor){tensor->type, .data = tensor->data},
                               &(WeftTensor){WEFT_FLOAT64, .data = &(double){0}}, NULL) == WEFT_OK;
}

static const char *why_nothing_shows(const WeftDocument *document) {
    const Question *values = &document->values;
    if (!document->model)
        return "Values come from running the model, so open its file";
    if (document->feed)
        return "Values are computed once the job has ended";
    if (!is_answer_current(document))
        return "Select a node or an edge of the model to see its values";
    return values->running ? "Running the model…" : values->problem ? values->problem : "It holds no numbers";
}

static void follow(WeftValuesPane *self, unsigned changes) {
    const WeftDocument *document = self->document;
    if (!(changes & (CHANGED_VALUES | CHANGED_TENSOR | CHANGED_JOB)))
        return;
    const Answer *answer = is_answer_current(document) ? document->values.answer : NULL;
    answer = answer && holds_numbers(answer->tensor) ? answer : NULL;
    gtk_widget_queue_draw(self->area);
    if (answer == self->answer && !(changes & CHANGED_VALUES))
        return;
    self->answer = answer;
    GtkWidget *const controls[] = {self->bar, self->row_bar, self->column_bar};
    for (size_t i = 0; i < G_N_ELEMENTS(controls); i++)
        gtk_widget_set_visible(controls[i], answer != NULL);
    if (!answer)
        return;
    g_autoptr(GString) name = g_string_new(NULL);
    g_string_printf(name, "%s  %s[", document->values.subject, weft_type_name(answer->tensor->type));
    for (int axis = 0; axis < answer->tensor->shape.rank; axis++)
        g_string_append_printf(name, "%s%" G_GINT64_FORMAT, axis ? "," : "",
                               answer->tensor->shape.dims[axis]);
    g_string_append_printf(name, "] · %s", weft_document_basis(document));
    gtk_label_set_text(self->name, name->str);
    self->is_following = true;
    gtk_string_list_splice(self->showings, SHOW_CLASSES,
                           g_list_model_get_n_items(G_LIST_MODEL(self->showings)) - SHOW_CLASSES,
                           (const char *[]){classes_of(answer) ? "Top Classes" : NULL, NULL});
    show_as(self, natural_showing(answer));
}

static void on_sight_changed(WeftValuesPane *self) {
    self->document->shows_values = gtk_widget_get_mapped(GTK_WIDGET(self));
    if (self->document->shows_values)
        weft_document_read_contents(self->document, 0);
}

/* ---- The area ---- */

static void draw(GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data) {
    WeftValuesPane *self = data;
    g_auto(Canvas) canvas = canvas_begin(cr, width, height, is_dark_style());
    canvas_fill(&canvas, (WeftRect){0, 0, width, height}, canvas.theme->background, 1);
    if (self->answer && self->answer == self->document->values.answer)
        draw_plane(&canvas, &self->plane);
    else
        canvas_text(&canvas, width / 2.0, height / 2.0, ALIGN_CENTRE, width, canvas.theme->faint,
                    why_nothing_shows(self->document));
}

static gboolean on_tooltip(WeftValuesPane *self, int x, int y, gboolean by_keyboard, GtkTooltip *tooltip) {
    const Slice *slice = &self->plane.slice;
    int64_t row, column;
    if (!self->answer || !plane_element_at(&self->plane, size_of(self), (WeftPoint){x, y}, &row, &column))
        return FALSE;
    g_autofree char *place = slice_place(slice, row, column);
    g_autoptr(GString) text = g_string_new(place);
    for (int colour = 0; colour < slice_length(slice, slice->colour_axis); colour++)
        g_string_append_printf(text, "%s%.9g", colour ? ", " : " = ",
                               slice_number(slice, row, column, colour));
    gtk_tooltip_set_text(tooltip, text->str);
    gtk_tooltip_set_tip_area(tooltip, &(GdkRectangle){x - 1, y - 1, 2, 2});
    return TRUE;
}

/* A click in a picture opens the table there. */
static void on_click(WeftValuesPane *self, int clicks, double x, double y) {
    int64_t row, column, rows, columns;
    if (!self->answer || self->plane.showing == SHOW_TABLE ||
        self->plane.slice.colour_axis > self->plane.slice.column_axis ||
        !plane_element_at(&self->plane, size_of(self), (WeftPoint){x, y}, &row, &column))
        return;
    show_as(self, SHOW_TABLE);
    table_size(&self->plane, &rows, &columns);
    int64_t place = row * slice_length(&self->plane.slice, self->plane.slice.column_axis) + column,
            table_row = place / columns;
    gtk_adjustment_set_value(self->rows, (double)table_row);
    gtk_adjustment_set_value(self->columns, (double)(place % columns));
}

static gboolean on_wheel(WeftValuesPane *self, double dx, double dy, GtkEventController *scroll) {
    bool is_across = gtk_event_controller_get_current_event_state(scroll) & GDK_SHIFT_MASK;
    bool is_wheel =
        gtk_event_controller_scroll_get_unit(GTK_EVENT_CONTROLLER_SCROLL(scroll)) == GDK_SCROLL_UNIT_WHEEL;
    gtk_adjustment_set_value(self->rows,
                             gtk_adjustment_get_value(self->rows) + (is_across  ? 0
                                                                     : is_wheel ? 3 * dy
                                                                                : dy / CELL_HEIGHT));
    gtk_adjustment_set_value(self->columns, gtk_adjustment_get_value(self->columns) +
                                                (dx + is_across * dy) / (is_wheel ? 1 : CELL_WIDTH));
    return TRUE;
}

/* ---- The widget ---- */

void weft_values_pane_bind(WeftValuesPane *self, WeftDocument *document) {
    self->document = g_object_ref(document);
    gtk_drawing_area_set_draw_func(GTK_DRAWING_AREA(self->area), draw, self, NULL);
    g_signal_connect_after(self, "map", G_CALLBACK(on_sight_changed), NULL);
    g_signal_connect_after(self, "unmap", G_CALLBACK(on_sight_changed), NULL);
    g_signal_connect_object(adw_style_manager_get_default(), "notify::dark",
                            G_CALLBACK(gtk_widget_queue_draw), self->area, G_CONNECT_SWAPPED);
    weft_document_follow(document, G_CALLBACK(follow), self);
}

static void weft_values_pane_finalize(GObject *object) {
    g_clear_object(&WEFT_VALUES_PANE(object)->document);
    G_OBJECT_CLASS(weft_values_pane_parent_class)->finalize(object);
}

static void weft_values_pane_class_init(WeftValuesPaneClass *klass) {
    GtkWidgetClass *widget_class = GTK_WIDGET_CLASS(klass);
    G_OBJECT_CLASS(klass)->finalize = weft_values_pane_finalize;
    gtk_widget_class_set_template_from_resource(widget_class, RESOURCES "/weft-values-pane.ui");
    gtk_widget_class_bind_template_child(widget_class, WeftValuesPane, bar);
    gtk_widget_class_bind_template_child(widget_class, WeftValuesPane, area);
    gtk_widget_class_bind_template_child(widget_class, WeftValuesPane, row_bar);
    gtk_widget_class_bind_template_child(widget_class, WeftValuesPane, column_bar);
    gtk_widget_class_bind_template_child(widget_class, WeftValuesPane, name);
    gtk_widget_class_bind_template_child(widget_class, WeftValuesPane, indices);
    gtk_widget_class_bind_template_child(widget_class, WeftValuesPane, showing);
    gtk_widget_class_bind_template_child(widget_class, WeftValuesPane, showings);
    gtk_widget_class_bind_template_child(widget_class, WeftValuesPane, rows);
    gtk_widget_class_bind_template_child(widget_class, WeftValuesPane, columns);
    gtk_widget_class_bind_template_callback(widget_class, on_scrolled);
    gtk_widget_class_bind_template_callback(widget_class, on_showing_chosen);
    gtk_widget_class_bind_template_callback(widget_class, on_tooltip);
    gtk_widget_class_bind_template_callback(widget_class, fit_scrollbars);
}

static void weft_values_pane_init(WeftValuesPane *self) {
    gtk_widget_init_template(GTK_WIDGET(self));
    GtkEventController *click = GTK_EVENT_CONTROLLER(gtk_gesture_click_new());
    GtkEventController *wheel = gtk_event_controller_scroll_new(GTK_EVENT_CONTROLLER_SCROLL_BOTH_AXES);
    g_signal_connect_swapped(click, "released", G_CALLBACK(on_click), self);
    g_signal_connect_swapped(wheel, "scroll", G_CALLBACK(on_wheel), self);
    gtk_widget_add_controller(self->area, click);
    gtk_widget_add_controller(self->area, wheel);
}
