#include "draw/canvas.h"

#include <cairo-pdf.h>
#include <cairo-svg.h>
#include <gio/gio.h>
#include <math.h>

enum { FONT_SIZE = 11, PNG_SCALE = 2 };

static const Theme themes[] = {
    {0xffffff, 0xf6f8fa, 0xe3e7eb, 0x1b2530, 0x66727f, 0x1c71d8, 0xe01b24},
    {0x1e2126, 0x262a31, 0x363c45, 0xeef1f4, 0xa3adb8, 0x78aeed, 0xff7b63},
};

PangoLayout *scalable_layout(const char *family, double size, bool is_bold) {
    static PangoContext *context;
    if (!context) {
        context = pango_font_map_create_context(pango_cairo_font_map_get_default());
        cairo_font_options_t *options = cairo_font_options_create();
        cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
        /* A hinted glyph outgrows its unhinted metrics, and a recording cuts it off there. */
        cairo_font_options_set_hint_style(options, CAIRO_HINT_STYLE_NONE);
        cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
        pango_cairo_context_set_font_options(context, options);
        pango_context_set_round_glyph_positions(context, FALSE);
        cairo_font_options_destroy(options);
    }
    g_autoptr(PangoFontDescription) font = pango_font_description_new();
    pango_font_description_set_family(font, family);
    pango_font_description_set_absolute_size(font, size * PANGO_SCALE);
    pango_font_description_set_weight(font, is_bold ? PANGO_WEIGHT_BOLD : PANGO_WEIGHT_NORMAL);
    PangoLayout *layout = pango_layout_new(context);
    pango_layout_set_font_description(layout, font);
    pango_layout_set_single_paragraph_mode(layout, TRUE);
    pango_layout_set_auto_dir(layout, FALSE);
    return layout;
}

Canvas canvas_begin(cairo_t *cr, double width, double height, bool is_dark) {
    Canvas canvas = {
        .cr = cairo_reference(cr),
        .width = width,
        .height = height,
        .is_dark = is_dark,
        .theme = &themes[is_dark],
        .layout = scalable_layout(WEFT_PICTURE_FONT, FONT_SIZE, false),
    };
    pango_layout_set_ellipsize(canvas.layout, PANGO_ELLIPSIZE_START);
    return canvas;
}

void canvas_end(Canvas *canvas) {
    g_object_unref(canvas->layout);
    cairo_destroy(canvas->cr);
}

void canvas_colour(const Canvas *canvas, WeftColour colour, double opacity) {
    cairo_set_source_rgba(canvas->cr, (colour >> 16 & 0xff) / 255.0, (colour >> 8 & 0xff) / 255.0,
                          (colour & 0xff) / 255.0, opacity);
}

void canvas_fill(const Canvas *canvas, WeftRect rect, WeftColour colour, double opacity) {
    canvas_colour(canvas, colour, opacity);
    cairo_rectangle(canvas->cr, rect.x, rect.y, rect.width, rect.height);
    cairo_fill(canvas->cr);
}

void canvas_rounded_path(const Canvas *canvas, WeftRect rect, double radius) {
    radius = MIN(radius, MIN(rect.width, rect.height) / 2);
    cairo_new_sub_path(canvas->cr);
    for (int corner = 0; corner < 4; corner++)
        cairo_arc(canvas->cr, corner == 0 || corner == 3 ? rect.x + rect.width - radius : rect.x + radius,
                  corner < 2 ? rect.y + rect.height - radius : rect.y + radius, radius, corner * G_PI_2,
                  (corner + 1) * G_PI_2);
    cairo_close_path(canvas->cr);
}

void canvas_paint(const Canvas *canvas, WeftPaint paint, double line_width) {
    canvas_colour(canvas, paint.fill, 1);
    cairo_fill_preserve(canvas->cr);
    canvas_colour(canvas, paint.stroke, 1);
    cairo_set_line_width(canvas->cr, line_width);
    cairo_stroke(canvas->cr);
}

double canvas_text(const Canvas *canvas, double x, double y, Alignment alignment, double room,
                   WeftColour colour, const char *text) {
    int width, height;
    pango_layout_set_width(canvas->layout, room > 0 ? (int)(room * PANGO_SCALE) : -1);
    pango_layout_set_text(canvas->layout, text, -1);
    pango_layout_get_pixel_size(canvas->layout, &width, &height);
    canvas_colour(canvas, colour, 1);
    cairo_move_to(canvas->cr, round(x - width * (int)alignment / 2.0), round(y - height / 2.0));
    pango_cairo_show_layout(canvas->cr, canvas->layout);
    cairo_new_path(canvas->cr);
    return width;
}

double canvas_key(const Canvas *canvas, double x, double y, WeftPaint paint, const char *text) {
    canvas_rounded_path(canvas, (WeftRect){round(x) + 0.5, round(y) - 4.5, 9, 9}, 2);
    canvas_paint(canvas, paint, 1);
    return x + 26 + canvas_text(canvas, x + 14, y, ALIGN_LEFT, 240, canvas->theme->faint, text);
}

static cairo_status_t append(void *bytes, const unsigned char *data, unsigned length) {
    g_byte_array_append(bytes, data, length);
    return CAIRO_STATUS_SUCCESS;
}

bool canvas_export(const char *path, int width, int height, bool is_dark, Painter *paint,
                   gconstpointer context, GError **error) {
    g_autofree char *lower = g_ascii_strdown(path, -1);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    bool is_png = g_str_has_suffix(lower, ".png");
    cairo_surface_t *surface =
        is_png ? cairo_image_surface_create(CAIRO_FORMAT_RGB24, PNG_SCALE * width, PNG_SCALE * height)
        : g_str_has_suffix(lower, ".svg") ? cairo_svg_surface_create_for_stream(append, bytes, width, height)
        : g_str_has_suffix(lower, ".pdf") ? cairo_pdf_surface_create_for_stream(append, bytes, width, height)
                                          : NULL;
    if (!surface) {
        g_set_error(error, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED, "a chart is written as .svg, .png or .pdf");
        return false;
    }
    cairo_t *cr = cairo_create(surface);
    cairo_scale(cr, is_png ? PNG_SCALE : 1, is_png ? PNG_SCALE : 1);
    g_auto(Canvas) canvas = canvas_begin(cr, width, height, is_dark);
    paint(&canvas, context);
    cairo_destroy(cr);
    cairo_status_t status =
        is_png ? cairo_surface_write_to_png_stream(surface, append, bytes) : cairo_surface_status(surface);
    cairo_surface_finish(surface);
    cairo_surface_destroy(surface);
    if (status == CAIRO_STATUS_SUCCESS)
        return g_file_set_contents(path, (const char *)bytes->data, bytes->len, error);
    g_set_error_literal(error, G_IO_ERROR, G_IO_ERROR_FAILED, cairo_status_to_string(status));
    return false;
}
