#include "weft-graph-view.h"

#include "draw/graph.h"
#include "model/facts.h"
#include "widgets.h"
#include <math.h>

enum { REACH_PIXELS = 5, WHEEL_PIXELS = 70 };

struct _WeftGraphView {
    GtkWidget parent_instance;
    WeftScene *scene;
    Drawing *drawing; /* NULL until the first layout */
    Camera camera, camera_when_pressed;
    bool has_moved;       /* until then, it frames each layout anew */
    bool seeks_selection; /* moves to it once that has been laid out */
    bool is_selecting;    /* the selection comes from here, so it is in sight */
    bool has_dragged, drags_minimap;
    int anchor; /* a box that should stay in place through the next layout, or -1 */
    int width;  /* as last allocated: when it changes, the middle stays in the middle */
    WeftPoint pointer, pressed_at;
};

G_DEFINE_FINAL_TYPE(WeftGraphView, weft_graph_view, GTK_TYPE_WIDGET)

static guint menu_signal;

/* ---- The camera ---- */

static WeftPoint room_of(WeftGraphView *self) {
    return (WeftPoint){gtk_widget_get_width(GTK_WIDGET(self)),
                       MAX(gtk_widget_get_height(GTK_WIDGET(self)) - CAPTION_HEIGHT, 0)};
}

static const WeftPicture *picture_of(const WeftGraphView *self) {
    return self->drawing->sheet->picture;
}

static void move_camera(WeftGraphView *self, Camera camera) {
    if (!self->drawing)
        return;
    self->camera = camera_kept_near(camera, picture_of(self), room_of(self));
    self->has_moved = true;
    gtk_widget_queue_draw(GTK_WIDGET(self));
}

void weft_graph_view_zoom(WeftGraphView *self, double factor) {
    move_camera(self,
                camera_zoomed(self->camera, factor, (WeftPoint){room_of(self).x / 2, room_of(self).y / 2}));
}

void weft_graph_view_fit(WeftGraphView *self) {
    if (self->drawing)
        move_camera(self, camera_framing(picture_of(self), room_of(self), false));
}

static int selected_box(const WeftGraphView *self) {
    const WeftPicture *picture = picture_of(self);
    int box = weft_picture_box_of(picture, weft_scene_selected_node(self->scene));
    for (int i = 0; box < 0 && i < picture->n_boxes; i++)
        box = self->drawing->states[i].is_selected ? i : -1;
    return box;
}

static void show_box(WeftGraphView *self, int box) {
    WeftRect rect = picture_of(self)->boxes[box].rect;
    move_camera(self, camera_showing(self->camera, rect, room_of(self)));
    WeftPoint middle = centre_of(camera_to_canvas(self->camera, rect));
    graphene_point_t at;
    GtkWidget *widget = GTK_WIDGET(self);
    if (gtk_widget_compute_point(widget, GTK_WIDGET(gtk_widget_get_root(widget)),
                                 &GRAPHENE_POINT_INIT(middle.x, middle.y), &at))
        g_debug("the box %s is at %.0f %.0f", picture_of(self)->boxes[box].lines[0].text, at.x, at.y);
}

static void refresh(WeftGraphView *self) {
    if (!self->drawing)
        return;
    drawing_update(self->drawing, self->scene->document);
    if (!self->has_moved)
        self->camera = camera_framing(picture_of(self), room_of(self), true);
    /* A layout may still arrive after the window has closed. */
    bool has_place = gtk_widget_get_root(GTK_WIDGET(self)) && room_of(self).y > 0;
    if (self->seeks_selection && !weft_scene_is_busy(self->scene) && has_place) {
        self->seeks_selection = false;
        if (selected_box(self) >= 0)
            show_box(self, selected_box(self));
    }
    gtk_widget_queue_draw(GTK_WIDGET(self));
}

static void on_scene_changed(WeftGraphView *self) {
    Sheet *sheet = self->scene->sheet;
    if (sheet && (!self->drawing || self->drawing->sheet != sheet)) {
        if (self->drawing) {
            self->camera =
                camera_carried(self->camera, self->drawing->sheet, self->anchor, sheet, room_of(self));
            drawing_free(self->drawing);
        }
        self->drawing = drawing_new(sheet);
        self->anchor = -1;
    }
    refresh(self);
}

static void follow(WeftGraphView *self, unsigned changes) {
    if (changes & CHANGED_SELECTION)
        self->seeks_selection = !self->is_selecting;
    if (changes & (CHANGED_SELECTION | CHANGED_PLAYHEAD | CHANGED_RUN | CHANGED_JOB | CHANGED_GRAPH))
        refresh(self);
}

/* ---- Selecting and folding ---- */

static Hit hit_at(WeftGraphView *self, WeftPoint at) {
    if (!self->drawing || at.y > room_of(self).y)
        return (Hit){-1, -1, -1};
    return sheet_hit(self->drawing->sheet, camera_to_picture(self->camera, at.x, at.y),
                     REACH_PIXELS / self->camera.zoom);
}

static void select_hit(WeftGraphView *self, Hit hit) {
    const Sheet *sheet = self->drawing->sheet;
    WeftDocument *document = self->scene->document;
    const WeftBox *box = hit.box < 0 ? NULL : &sheet->picture->boxes[hit.box];
    int group = sheet_group_at(sheet, hit);
    self->is_selecting = true;
    if (group >= 0) {
        g_autoptr(GArray) nodes = sheet_nodes_at(sheet, hit);
        weft_document_select_group(document, sheet->graph, weft_view_group(sheet->view, group)->path, nodes);
    } else if (box && (box->kind == WEFT_BOX_NODE || box->kind == WEFT_BOX_REMOVED)) {
        weft_document_select(document, box->kind == WEFT_BOX_NODE ? sheet->graph : sheet->before, box->index,
                             -1);
    } else {
        weft_document_select(document, sheet->graph, -1,
                             box             ? sheet_value_of(sheet, hit.box)
                             : hit.edge >= 0 ? sheet->picture->edges[hit.edge].value
                                             : -1);
    }
    self->is_selecting = false;
}

static void go_to_box(WeftGraphView *self, int box) {
    if (box < 0)
        return;
    select_hit(self, (Hit){box, -1, -1});
    show_box(self, box);
}

/* A repeated block opens once, and opens in full when asked for `all`. */
static void toggle_group(WeftGraphView *self, Hit hit, bool all) {
    const Sheet *sheet = self->drawing->sheet;
    int group = sheet_group_at(sheet, hit);
    if (group < 0)
        return;
    g_autoptr(GArray) nodes = sheet_nodes_at(sheet, hit);
    self->anchor = nodes->len ? weft_picture_box_of(sheet->picture, g_array_index(nodes, int, 0)) : -1;
    self->has_moved = true;
    weft_scene_fold(self->scene, group, all ? WEFT_OPEN : hit.box >= 0 ? WEFT_OPEN_ONCE : WEFT_FOLDED);
}

static void fold_cluster(WeftGraphView *self, int cluster) {
    if (cluster < 0)
        return;
    select_hit(self, (Hit){-1, -1, cluster});
    toggle_group(self, (Hit){-1, -1, cluster}, false);
}

static void follow_edge(WeftGraphView *self, const WeftEdge *edge) {
    WeftPoint at = camera_to_picture(self->camera, self->pointer.x, self->pointer.y);
    WeftPoint start = picture_of(self)->points[edge->first_point];
    go_to_box(self, hypotf(at.x - start.x, at.y - start.y) < hypotf(at.x - edge->tip.x, at.y - edge->tip.y)
                        ? edge->to
                        : edge->from);
}

/* ---- The pointer ---- */

static Camera minimap_of(WeftGraphView *self) {
    return minimap_camera(picture_of(self), self->camera, room_of(self).x, room_of(self).y + CAPTION_HEIGHT);
}

static void on_drag(WeftGraphView *self, double dx, double dy) {
    Camera camera = self->camera_when_pressed;
    self->has_dragged |= self->drags_minimap || hypot(dx, dy) > 3;
    if (self->drags_minimap && minimap_of(self).zoom > 0)
        move_camera(self, camera_centred(camera,
                                         camera_to_picture(minimap_of(self), self->pressed_at.x + dx,
                                                           self->pressed_at.y + dy),
                                         room_of(self)));
    else if (self->has_dragged && !self->drags_minimap)
        move_camera(self, (Camera){camera.x + dx, camera.y + dy, camera.zoom});
}

static void on_press(WeftGraphView *self, double x, double y) {
    gtk_widget_grab_focus(GTK_WIDGET(self));
    self->pressed_at = (WeftPoint){x, y}, self->camera_when_pressed = self->camera, self->has_dragged = false;
    self->drags_minimap = self->drawing && minimap_of(self).zoom > 0 &&
                          rect_contains(minimap_frame(picture_of(self), minimap_of(self)), self->pressed_at);
    on_drag(self, 0, 0);
}

static void on_click(WeftGraphView *self, int clicks, double x, double y, GtkEventController *gesture) {
    if (self->has_dragged || !self->drawing)
        return;
    self->pointer = (WeftPoint){x, y};
    Hit hit = hit_at(self, self->pointer);
    if (clicks == 2 && hit.edge >= 0)
        follow_edge(self, &picture_of(self)->edges[hit.edge]);
    else if (clicks == 2)
        toggle_group(self, hit, gtk_event_controller_get_current_event_state(gesture) & GDK_SHIFT_MASK);
    else if (hit.line && hit.line->link >= 0)
        go_to_box(self, hit.line->link);
    else
        select_hit(self, hit);
}

static void on_secondary_click(WeftGraphView *self, int clicks, double x, double y) {
    if (!self->drawing)
        return;
    select_hit(self, hit_at(self, (WeftPoint){x, y}));
    g_signal_emit(self, menu_signal, 0, (int)x, (int)y);
}

static void on_motion(WeftGraphView *self, double x, double y) {
    Hit hit = hit_at(self, self->pointer = (WeftPoint){x, y});
    gtk_widget_set_cursor_from_name(GTK_WIDGET(self),
                                    hit.edge >= 0 || (hit.line && hit.line->link >= 0) ? "pointer" : NULL);
    if (self->drawing && self->drawing->hovered_box != hit.box) {
        self->drawing->hovered_box = hit.box;
        gtk_widget_queue_draw(GTK_WIDGET(self));
    }
}

static void on_leave(WeftGraphView *self) {
    on_motion(self, 0, G_MAXINT);
}

static gboolean on_scroll(WeftGraphView *self, double dx, double dy, GtkEventController *scroll) {
    GdkModifierType modifiers = gtk_event_controller_get_current_event_state(scroll);
    double pixels =
        gtk_event_controller_scroll_get_unit(GTK_EVENT_CONTROLLER_SCROLL(scroll)) == GDK_SCROLL_UNIT_WHEEL
            ? WHEEL_PIXELS
            : 2;
    Camera camera = self->camera;
    if (modifiers & GDK_CONTROL_MASK)
        move_camera(self, camera_zoomed(camera, pow(1.2, -dy * pixels / WHEEL_PIXELS), self->pointer));
    else if (modifiers & GDK_SHIFT_MASK)
        move_camera(self, (Camera){camera.x - (dx + dy) * pixels, camera.y, camera.zoom});
    else
        move_camera(self, (Camera){camera.x - dx * pixels, camera.y - dy * pixels, camera.zoom});
    return TRUE;
}

static void on_pinch_begin(WeftGraphView *self) {
    self->camera_when_pressed = self->camera;
}

static void on_pinch(WeftGraphView *self, double scale, GtkGesture *gesture) {
    double x = self->pointer.x, y = self->pointer.y;
    gtk_gesture_get_bounding_box_center(gesture, &x, &y);
    move_camera(self, camera_zoomed(self->camera_when_pressed, scale, (WeftPoint){x, y}));
}

/* ---- The keyboard ---- */

static void walk(WeftGraphView *self, WeftPoint direction) {
    int box = selected_box(self);
    go_to_box(self, box >= 0                    ? sheet_neighbour(self->drawing->sheet, box, direction)
                    : picture_of(self)->n_boxes ? 0
                                                : -1);
}

static gboolean on_key(WeftGraphView *self, guint key, guint code, GdkModifierType modifiers) {
    if (!self->drawing || modifiers & (GDK_CONTROL_MASK | GDK_ALT_MASK))
        return FALSE;
    int box = selected_box(self), cluster = self->drawing->selected_cluster;
    Camera camera = self->camera;
    if (key >= GDK_KEY_Left && key <= GDK_KEY_Down)
        walk(self, (WeftPoint[]){{-1, 0}, {0, -1}, {1, 0}, {0, 1}}[key - GDK_KEY_Left]);
    else if (key == GDK_KEY_Return)
        toggle_group(self, (Hit){cluster < 0 ? box : -1, -1, cluster}, modifiers & GDK_SHIFT_MASK);
    else if (key == GDK_KEY_BackSpace)
        fold_cluster(self, cluster >= 0 || box < 0 ? cluster : picture_of(self)->boxes[box].cluster);
    else if (key == GDK_KEY_Page_Up || key == GDK_KEY_Page_Down)
        move_camera(self,
                    (Camera){camera.x, camera.y + room_of(self).y * (key == GDK_KEY_Page_Up ? 0.8 : -0.8),
                             camera.zoom});
    else if (key == GDK_KEY_Home)
        move_camera(self, camera_framing(picture_of(self), room_of(self), true));
    else if (key == GDK_KEY_Escape)
        select_hit(self, (Hit){-1, -1, -1});
    else
        return FALSE;
    return TRUE;
}

/* ---- The widget ---- */

static char *describe(const Sheet *sheet, Hit hit) {
    const WeftBox *box = hit.box < 0 ? NULL : &sheet->picture->boxes[hit.box];
    int value = hit.edge >= 0 ? sheet->picture->edges[hit.edge].value : -1;
    if (hit.line && hit.line->link >= 0)
        return g_strdup("Click to go to the other end");
    if (value >= 0)
        return g_strdup_printf("%s %s\nDouble-click to follow", value_title(sheet->graph, value),
                               sheet->graph->values[value].type_text);
    if (box && box->kind == WEFT_BOX_GROUP)
        return g_strdup_printf("%s\nDouble-click to unfold", weft_view_group(sheet->view, box->index)->path);
    return box && box->kind == WEFT_BOX_NODE
               ? g_strdup_printf("%.300s", node_title(&sheet->graph->nodes[box->index]))
               : NULL;
}

static gboolean weft_graph_view_query_tooltip(GtkWidget *widget, int x, int y, gboolean by_keyboard,
                                              GtkTooltip *tooltip) {
    WeftGraphView *self = WEFT_GRAPH_VIEW(widget);
    g_autofree char *text = by_keyboard || !self->drawing
                                ? NULL
                                : describe(self->drawing->sheet, hit_at(self, (WeftPoint){x, y}));
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    gtk_tooltip_set_text(tooltip, valid);
    gtk_tooltip_set_tip_area(tooltip, &(GdkRectangle){x - 8, y - 8, 16, 16});
    return text != NULL;
}

static void weft_graph_view_snapshot(GtkWidget *widget, GtkSnapshot *snapshot) {
    WeftGraphView *self = WEFT_GRAPH_VIEW(widget);
    g_auto(Canvas) canvas = canvas_of_widget(widget, snapshot);
    if (self->drawing)
        draw_graph(&canvas, self->drawing, self->camera);
    else
        canvas_fill(&canvas, (WeftRect){0, 0, canvas.width, canvas.height}, canvas.theme->background, 1);
}

static void weft_graph_view_size_allocate(GtkWidget *widget, int width, int height, int baseline) {
    WeftGraphView *self = WEFT_GRAPH_VIEW(widget);
    self->camera.x += (width - self->width) / 2.0;
    self->width = width;
    refresh(self);
}

void weft_graph_view_bind(WeftGraphView *self, WeftScene *scene) {
    self->scene = g_object_ref(scene);
    g_signal_connect_object(scene, "changed", G_CALLBACK(on_scene_changed), self, G_CONNECT_SWAPPED);
    weft_document_follow(scene->document, G_CALLBACK(follow), self);
}

static void weft_graph_view_finalize(GObject *object) {
    g_clear_pointer(&WEFT_GRAPH_VIEW(object)->drawing, drawing_free);
    g_clear_object(&WEFT_GRAPH_VIEW(object)->scene);
    G_OBJECT_CLASS(weft_graph_view_parent_class)->finalize(object);
}

static void weft_graph_view_class_init(WeftGraphViewClass *klass) {
    GtkWidgetClass *widget_class = GTK_WIDGET_CLASS(klass);
    G_OBJECT_CLASS(klass)->finalize = weft_graph_view_finalize;
    widget_class->snapshot = weft_graph_view_snapshot;
    widget_class->size_allocate = weft_graph_view_size_allocate;
    widget_class->query_tooltip = weft_graph_view_query_tooltip;
    gtk_widget_class_set_accessible_role(widget_class, GTK_ACCESSIBLE_ROLE_IMG);
    menu_signal = g_signal_new("menu-wanted", WEFT_TYPE_GRAPH_VIEW, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                               G_TYPE_NONE, 2, G_TYPE_INT, G_TYPE_INT);
}

static void weft_graph_view_init(WeftGraphView *self) {
    self->camera.zoom = 1, self->anchor = -1;
    g_object_set(self, "focusable", TRUE, "has-tooltip", TRUE, "overflow", GTK_OVERFLOW_HIDDEN, NULL);
    gpointer motion =
        add_controller(self, gtk_event_controller_motion_new(), "motion", G_CALLBACK(on_motion));
    g_signal_connect_swapped(motion, "leave", G_CALLBACK(on_leave), self);
    gpointer drag = add_controller(self, gtk_gesture_drag_new(), "drag-begin", G_CALLBACK(on_press));
    g_signal_connect_swapped(drag, "drag-update", G_CALLBACK(on_drag), self);
    gpointer pinch = add_controller(self, gtk_gesture_zoom_new(), "begin", G_CALLBACK(on_pinch_begin));
    g_signal_connect_swapped(pinch, "scale-changed", G_CALLBACK(on_pinch), self);
    add_controller(self, gtk_gesture_click_new(), "released", G_CALLBACK(on_click));
    gtk_gesture_single_set_button(
        add_controller(self, gtk_gesture_click_new(), "pressed", G_CALLBACK(on_secondary_click)),
        GDK_BUTTON_SECONDARY);
    add_controller(self, gtk_event_controller_scroll_new(GTK_EVENT_CONTROLLER_SCROLL_BOTH_AXES), "scroll",
                   G_CALLBACK(on_scroll));
    add_controller(self, gtk_event_controller_key_new(), "key-pressed", G_CALLBACK(on_key));
}
