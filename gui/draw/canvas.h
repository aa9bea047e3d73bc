/* Cairo with a theme and a font. All that is drawn by hand goes through it, whether to the window or to a
 * file. */
#pragma once

#include <pango/pangocairo.h>
#include <weft/dot.h>

typedef struct {
    WeftColour background, band, grid, text, faint, accent, alarm;
} Theme;

typedef struct {
    cairo_t *cr;
    double width, height;
    bool is_dark;
    const Theme *theme;
    PangoLayout *layout;
} Canvas;

Canvas canvas_begin(cairo_t *cr, double width, double height, bool is_dark);
void canvas_end(Canvas *canvas);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Canvas, canvas_end)

/* A layout whose widths do not depend on the scale at which it is drawn. */
PangoLayout *scalable_layout(const char *family, double size, bool is_bold);

void canvas_colour(const Canvas *canvas, WeftColour colour, double opacity);
void canvas_fill(const Canvas *canvas, WeftRect rect, WeftColour colour, double opacity);
void canvas_rounded_path(const Canvas *canvas, WeftRect rect, double radius);

/* Fills the current path, and outlines it. */
void canvas_paint(const Canvas *canvas, WeftPaint paint, double line_width);

typedef enum { ALIGN_LEFT, ALIGN_CENTRE, ALIGN_RIGHT } Alignment;

/* One line whose middle is at `y`, with its start cut to fit `room` unless that is 0: names differ at their
 * ends. Returns its width. */
double canvas_text(const Canvas *canvas, double x, double y, Alignment alignment, double room,
                   WeftColour colour, const char *text);

/* A swatch and its label. Returns where the next one goes. */
double canvas_key(const Canvas *canvas, double x, double y, WeftPaint paint, const char *text);

typedef void Painter(const Canvas *canvas, gconstpointer context);

/* The ending of `path` chooses SVG, PNG or PDF. */
bool canvas_export(const char *path, int width, int height, bool is_dark, Painter *paint,
                   gconstpointer context, GError **error);
