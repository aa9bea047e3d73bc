#include "draw/graph.h"

#include <math.h>

/* Below the first zoom, a box shows only its heading; below the second, it is a plain rectangle. */
static const double ALL_TEXT_ZOOM = 0.62, OUTLINE_ZOOM = 0.42;

enum { MINIMAP_HEIGHT = 200, MINIMAP_PADDING = 6, MARGIN = 12 };

typedef struct {
    const Canvas *canvas;
    Drawing *drawing;
    const WeftPicture *picture;
    Camera camera;
    WeftRect sight; /* in the picture */
} Frame;

static WeftRect grown(WeftRect rect, double by) {
    return (WeftRect){rect.x - by, rect.y - by, rect.width + 2 * by, rect.height + 2 * by};
}

static Frame frame_of(const Canvas *canvas, Drawing *drawing, Camera camera) {
    WeftPoint corner = camera_to_picture(camera, 0, 0);
    WeftRect sight = {corner.x, corner.y, canvas->width / camera.zoom, canvas->height / camera.zoom};
    return (Frame){canvas, drawing, drawing->sheet->picture, camera, grown(sight, 8 / camera.zoom)};
}

/* ---- From near ---- */

static PangoLayout *layout_of(Drawing *drawing, const WeftLine *line) {
    PangoLayout *layout = g_hash_table_lookup(drawing->layouts, line);
    if (!layout) {
        g_hash_table_insert(drawing->layouts, (gpointer)line,
                            layout = scalable_layout(WEFT_PICTURE_FONT, line->size, line->is_bold));
        pango_layout_set_text(layout, line->text, -1);
    }
    return layout;
}

static void draw_line(const Frame *f, const WeftLine *line) {
    PangoLayout *layout = layout_of(f->drawing, line);
    int width, height;
    pango_layout_get_size(layout, &width, &height);
    bool is_selected = line->value >= 0 && line->value == f->drawing->selected_value;
    canvas_colour(f->canvas, is_selected ? f->canvas->theme->accent : line->colour, 1);
    /* Cairo cuts the tops off glyphs whose baseline lies between two pixels. */
    double ascent = pango_units_to_double(pango_layout_get_baseline(layout)), zoom = f->camera.zoom;
    double baseline = round((line->at.y - pango_units_to_double(height) / 2 + ascent) * zoom) / zoom;
    cairo_move_to(f->canvas->cr, line->at.x - line->is_right * pango_units_to_double(width),
                  baseline - ascent);
    pango_cairo_show_layout(f->canvas->cr, layout);
}

/* As large as fits, so that it stays readable when the rest no longer is. */
static void draw_heading(const Frame *f, const WeftBox *box) {
    cairo_t *cr = f->canvas->cr;
    PangoLayout *layout = layout_of(f->drawing, &box->lines[0]);
    int width, height;
    pango_layout_get_pixel_size(layout, &width, &height);
    double fitting = MIN((box->rect.width - 10) / MAX(width, 1), box->rect.height / MAX(height, 1));
    double scale = CLAMP(floor(fitting * 2) / 2, 1, 2); /* few sizes, so that their glyphs stay cached */
    cairo_save(cr);
    cairo_move_to(cr, centre_of(box->rect).x - scale * width / 2,
                  centre_of(box->rect).y - scale * height / 2);
    cairo_scale(cr, scale, scale);
    canvas_colour(f->canvas, box->lines[0].colour, 1);
    pango_cairo_show_layout(cr, layout);
    cairo_restore(cr);
}

static void outline(const Frame *f, WeftRect rect, WeftColour colour, double opacity, double pixels) {
    double width = pixels / f->camera.zoom;
    canvas_rounded_path(f->canvas, grown(rect, width / 4), WEFT_CORNER_RADIUS + width / 4);
    canvas_colour(f->canvas, colour, opacity);
    cairo_set_line_width(f->canvas->cr, width);
    cairo_stroke(f->canvas->cr);
}

static void draw_progress(const Frame *f, WeftRect rect, const BoxState *state) {
    const Canvas *canvas = f->canvas;
    if (state->progress < 1 && !state->is_running) {
        canvas_rounded_path(canvas, grown(rect, 1), WEFT_CORNER_RADIUS);
        canvas_colour(canvas, canvas->theme->background, state->progress > 0 ? 0.3 : 0.66);
        cairo_fill(canvas->cr);
    }
    if (state->is_running)
        outline(f, rect, weft_role_paint(WEFT_ROLE_OPTIMIZER, canvas->is_dark).stroke, 1, 3);
    if (state->progress > 0 && state->progress < 1)
        canvas_fill(
            canvas,
            (WeftRect){rect.x + 8, rect.y + rect.height - 4, (rect.width - 16) * state->progress, 2.5f},
            weft_role_paint(WEFT_ROLE_OPTIMIZER, canvas->is_dark).stroke, 1);
}

static void draw_box(const Frame *f, int index) {
    const WeftBox *box = &f->picture->boxes[index];
    cairo_t *cr = f->canvas->cr;
    canvas_rounded_path(f->canvas, box->rect, WEFT_CORNER_RADIUS);
    cairo_set_dash(cr, (double[]){4, 3}, box->is_dashed ? 2 : 0, 0);
    canvas_paint(f->canvas, (WeftPaint){box->fill, box->stroke},
                 MAX(box->stroke_width, 0.7 / f->camera.zoom));
    cairo_set_dash(cr, NULL, 0, 0);
    if (f->camera.zoom < ALL_TEXT_ZOOM && box->n_lines)
        draw_heading(f, box);
    for (int i = 0; f->camera.zoom >= ALL_TEXT_ZOOM && i < box->n_lines; i++)
        draw_line(f, &box->lines[i]);
    draw_progress(f, box->rect, &f->drawing->states[index]);
}

static bool is_in_sight(const Frame *f, const WeftEdge *edge) {
    WeftPoint low = edge->tip, high = edge->tip;
    for (int i = 0; i < edge->n_points; i++) {
        WeftPoint p = f->picture->points[edge->first_point + i];
        low = (WeftPoint){MIN(low.x, p.x), MIN(low.y, p.y)},
        high = (WeftPoint){MAX(high.x, p.x), MAX(high.y, p.y)};
    }
    return edge->n_points &&
           rects_overlap(f->sight, (WeftRect){low.x, low.y, high.x - low.x, high.y - low.y});
}

static void draw_edge(const Frame *f, const WeftEdge *edge) {
    cairo_t *cr = f->canvas->cr;
    const WeftPoint *p = &f->picture->points[edge->first_point], *last = p + edge->n_points - 1;
    const BoxState *states = f->drawing->states;
    bool is_selected = f->drawing->selected_value >= 0
                           ? edge->value == f->drawing->selected_value
                           : states[edge->from].is_selected || states[edge->to].is_selected;
    canvas_colour(f->canvas, is_selected ? f->canvas->theme->accent : edge->colour,
                  states[edge->from].progress > 0 ? 1 : 0.35);
    cairo_set_line_width(cr, MAX(1, 0.7 / f->camera.zoom) * (is_selected ? 1.8 : 1));
    cairo_set_dash(cr, (double[]){4, 3}, edge->is_dashed ? 2 : 0, 0);
    cairo_move_to(cr, p->x, p->y);
    for (; p + 3 <= last; p += 3)
        cairo_curve_to(cr, p[1].x, p[1].y, p[2].x, p[2].y, p[3].x, p[3].y);
    cairo_stroke(cr);
    WeftPoint side = {(edge->tip.y - last->y) * 0.45f, (last->x - edge->tip.x) * 0.45f};
    cairo_move_to(cr, edge->tip.x, edge->tip.y);
    cairo_line_to(cr, last->x + side.x, last->y + side.y);
    cairo_line_to(cr, last->x - side.x, last->y - side.y);
    cairo_fill(cr);
}

/* Over the edges, which fade where they pass behind it. */
static void draw_cluster_label(const Frame *f, const WeftCluster *cluster) {
    if (!rects_overlap(f->sight, cluster->rect))
        return;
    int width, height;
    pango_layout_get_pixel_size(layout_of(f->drawing, &cluster->label), &width, &height);
    canvas_fill(f->canvas,
                (WeftRect){cluster->label.at.x - 1, cluster->label.at.y - height / 2.0, width + 3, height},
                cluster->fill, 0.85);
    draw_line(f, &cluster->label);
}

static void draw_near(const Frame *f) {
    const WeftPicture *picture = f->picture;
    for (const WeftCluster *cluster = picture->clusters; cluster < picture->clusters + picture->n_clusters;
         cluster++) {
        if (!rects_overlap(f->sight, cluster->rect))
            continue;
        canvas_rounded_path(f->canvas, cluster->rect, WEFT_CORNER_RADIUS);
        canvas_paint(f->canvas, (WeftPaint){cluster->fill, cluster->stroke}, MAX(1, 0.7 / f->camera.zoom));
    }
    for (int i = 0; i < picture->n_edges; i++)
        if (is_in_sight(f, &picture->edges[i]))
            draw_edge(f, &picture->edges[i]);
    cairo_set_dash(f->canvas->cr, NULL, 0, 0);
    for (int i = 0; f->camera.zoom >= ALL_TEXT_ZOOM && i < picture->n_clusters; i++)
        draw_cluster_label(f, &picture->clusters[i]);
    for (int i = 0; i < picture->n_boxes; i++)
        if (rects_overlap(f->sight, picture->boxes[i].rect))
            draw_box(f, i);
}

/* ---- From afar: whole pixels, which Cairo fills without computing any coverage ---- */

static WeftRect pixels_of(Camera camera, WeftRect rect) {
    rect = camera_to_canvas(camera, rect);
    return (WeftRect){roundf(rect.x), roundf(rect.y), MAX(roundf(rect.width), 1),
                      MAX(roundf(rect.height), 1)};
}

static void fill_framed(const Frame *f, WeftRect rect, WeftPaint paint, double opacity) {
    bool has_inside = rect.width > 3 && rect.height > 3;
    canvas_fill(f->canvas, rect, paint.stroke, has_inside ? opacity : 0.6 * opacity);
    if (has_inside)
        canvas_fill(f->canvas, grown(rect, -1), paint.fill, 1);
}

static void draw_far(const Frame *f, bool shows_states) {
    const WeftPicture *picture = f->picture;
    cairo_t *cr = f->canvas->cr;
    for (const WeftCluster *c = picture->clusters; c < picture->clusters + picture->n_clusters; c++)
        if (rects_overlap(f->sight, c->rect) && c->rect.height * f->camera.zoom > 6)
            fill_framed(f, pixels_of(f->camera, c->rect), (WeftPaint){c->fill, c->stroke}, 1);
    cairo_set_line_width(cr, 0.5);
    for (const WeftEdge *edge = picture->edges; edge < picture->edges + picture->n_edges; edge++) {
        const WeftPoint *p = &picture->points[edge->first_point];
        if (!is_in_sight(f, edge) || hypotf(p->x - edge->tip.x, p->y - edge->tip.y) * f->camera.zoom < 3)
            continue;
        for (int i = 0; i < edge->n_points; i += 3)
            cairo_line_to(cr, p[i].x * f->camera.zoom + f->camera.x, p[i].y * f->camera.zoom + f->camera.y);
        canvas_colour(f->canvas, edge->colour, 1);
        cairo_stroke(cr);
    }
    for (int i = 0; i < picture->n_boxes; i++) {
        const WeftBox *box = &picture->boxes[i];
        bool waits = shows_states && f->drawing->states[i].progress == 0;
        if (rects_overlap(f->sight, box->rect))
            fill_framed(f, pixels_of(f->camera, box->rect),
                        (WeftPaint){waits ? picture->background : box->fill, box->stroke}, waits ? 0.25 : 1);
    }
}

/* ---- On top ---- */

static void draw_marks(const Frame *f) {
    const Theme *theme = f->canvas->theme;
    if (f->drawing->selected_cluster >= 0)
        outline(f, f->picture->clusters[f->drawing->selected_cluster].rect, theme->accent, 1, 2.5);
    for (int i = 0; i < f->picture->n_boxes; i++) {
        const BoxState *state = &f->drawing->states[i];
        WeftRect rect = f->picture->boxes[i].rect;
        if (!rects_overlap(f->sight, rect))
            continue;
        if (state->is_selected || i == f->drawing->hovered_box)
            outline(f, rect, theme->accent, state->is_selected ? 1 : 0.45, 2.5);
        if (state->has_breakpoint) {
            cairo_new_path(f->canvas->cr);
            cairo_arc(f->canvas->cr, rect.x + rect.width - 3, rect.y + 3, MAX(6, 4 / f->camera.zoom), 0,
                      2 * G_PI);
            canvas_paint(f->canvas, (WeftPaint){theme->alarm, theme->background}, 1.5);
        }
    }
}

Camera minimap_camera(const WeftPicture *picture, Camera camera, double width, double height) {
    WeftRect all = camera_to_canvas(camera, (WeftRect){0, 0, picture->width, picture->height});
    bool is_whole =
        all.x > -1 && all.y > -1 && all.x + all.width < width + 1 && all.y + all.height < height + 1;
    if (is_whole || !picture->n_boxes || width < 2 * MINIMAP_WIDTH || height < MINIMAP_WIDTH)
        return (Camera){0};
    double zoom = MIN(MINIMAP_WIDTH / picture->width,
                      MIN(MINIMAP_HEIGHT, height - 4 * MARGIN - CAPTION_HEIGHT) / picture->height);
    double across = picture->width * zoom;
    return (Camera){round(width - MARGIN - MINIMAP_PADDING - (MAX(across, 2 * MARGIN) + across) / 2),
                    MARGIN + MINIMAP_PADDING, zoom};
}

WeftRect minimap_frame(const WeftPicture *picture, Camera minimap) {
    WeftRect rect = pixels_of(minimap, (WeftRect){0, 0, picture->width, picture->height});
    float more = MAX(2 * MARGIN - rect.width, 0);
    return grown((WeftRect){rect.x - roundf(more / 2), rect.y, rect.width + more, rect.height},
                 MINIMAP_PADDING - 0.5);
}

/* Drawn once, finer than it is shown. */
static cairo_surface_t *minimap_image(const Frame *f, double *zoom) {
    *zoom = 2 * MIN(MINIMAP_WIDTH / f->picture->width, MINIMAP_HEIGHT / f->picture->height);
    if (!f->drawing->minimap) {
        int width = (int)ceil(f->picture->width * *zoom) + 1,
            height = (int)ceil(f->picture->height * *zoom) + 1;
        f->drawing->minimap = cairo_image_surface_create(CAIRO_FORMAT_ARGB32, width, height);
        cairo_t *cr = cairo_create(f->drawing->minimap);
        g_auto(Canvas) canvas = canvas_begin(cr, width, height, f->canvas->is_dark);
        Frame whole = frame_of(&canvas, f->drawing, (Camera){0, 0, *zoom});
        draw_far(&whole, false);
        cairo_destroy(cr);
    }
    return f->drawing->minimap;
}

static void draw_minimap(const Frame *f) {
    const Canvas *canvas = f->canvas;
    cairo_t *cr = canvas->cr;
    Camera minimap = minimap_camera(f->picture, f->camera, canvas->width, canvas->height);
    if (minimap.zoom == 0)
        return;
    double zoom;
    cairo_surface_t *image = minimap_image(f, &zoom);
    WeftRect frame = minimap_frame(f->picture, minimap), sight = pixels_of(minimap, f->sight);
    canvas_rounded_path(canvas, frame, 6);
    canvas_paint(canvas, (WeftPaint){canvas->theme->background, canvas->theme->grid}, 1);
    cairo_save(cr);
    canvas_rounded_path(canvas, frame, 6);
    cairo_clip(cr);
    canvas_fill(canvas, sight, canvas->theme->accent, 0.1);
    cairo_save(cr);
    cairo_translate(cr, minimap.x, minimap.y);
    cairo_scale(cr, minimap.zoom / zoom, minimap.zoom / zoom);
    cairo_set_source_surface(cr, image, 0, 0);
    cairo_paint(cr);
    cairo_restore(cr);
    cairo_rectangle(cr, sight.x + 0.5, sight.y + 0.5, sight.width, sight.height);
    canvas_colour(canvas, canvas->theme->accent, 0.8);
    cairo_stroke(cr);
    cairo_restore(cr);
    for (int i = 0; i < f->picture->n_boxes; i++)
        if (f->drawing->states[i].is_selected || f->drawing->states[i].is_running)
            canvas_fill(canvas, grown(pixels_of(minimap, f->picture->boxes[i].rect), 1),
                        canvas->theme->accent, 1);
}

static void draw_caption(const Frame *f) {
    const Canvas *canvas = f->canvas;
    float top = (float)canvas->height - CAPTION_HEIGHT;
    double x = MARGIN, y = top + CAPTION_HEIGHT / 2.0;
    canvas_fill(canvas, (WeftRect){0, top, canvas->width, CAPTION_HEIGHT}, canvas->theme->background, 1);
    canvas_fill(canvas, (WeftRect){0, top, canvas->width, 1}, canvas->theme->grid, 1);
    for (const WeftLegendKey *key = f->picture->legend; key < f->picture->legend + f->picture->n_legend_keys;
         key++)
        x = canvas_key(canvas, x, y, (WeftPaint){key->fill, key->stroke}, key->label.text);
    g_autofree char *subtitle = g_strjoin(" · ", f->picture->subtitle.text, f->drawing->sheet->basis, NULL);
    double room = canvas->width - x - MARGIN;
    if (room > 60) /* its start gives way: the end says what the colours mean, and for which sizes */
        canvas_text(canvas, canvas->width - MARGIN, y, ALIGN_RIGHT, room, canvas->theme->faint, subtitle);
}

void draw_graph(const Canvas *canvas, Drawing *drawing, Camera camera) {
    Frame frame = frame_of(canvas, drawing, camera);
    canvas_fill(canvas, (WeftRect){0, 0, canvas->width, canvas->height}, frame.picture->background, 1);
    if (camera.zoom < OUTLINE_ZOOM)
        draw_far(&frame, true);
    cairo_save(canvas->cr);
    cairo_translate(canvas->cr, round(camera.x), round(camera.y));
    cairo_scale(canvas->cr, camera.zoom, camera.zoom);
    if (camera.zoom >= OUTLINE_ZOOM)
        draw_near(&frame);
    draw_marks(&frame);
    cairo_restore(canvas->cr);
    draw_minimap(&frame);
    draw_caption(&frame);
}
