#include "draw/values.h"

#include <math.h>

enum { WRAP = 10, MARGIN = 10, GUTTER = 64, KEY_WIDTH = 110, COLOURS = 3 };

static int64_t rows_of(const Plane *plane) {
    return slice_length(&plane->slice, plane->slice.row_axis);
}

static int64_t columns_of(const Plane *plane) {
    return slice_length(&plane->slice, plane->slice.column_axis);
}

void measure_plane(Plane *plane) {
    plane->least = INFINITY, plane->most = -INFINITY;
    for (int colour = 0; colour < slice_length(&plane->slice, plane->slice.colour_axis); colour++)
        for (int64_t row = 0; row < rows_of(plane); row++)
            for (int64_t column = 0, columns = columns_of(plane); column < columns; column++) {
                double number = slice_number(&plane->slice, row, column, colour);
                if (isfinite(number))
                    plane->least = MIN(plane->least, number), plane->most = MAX(plane->most, number);
            }
    if (plane->least > plane->most)
        plane->least = plane->most = 0;
}

char *number_text(const Plane *plane, double number) {
    bool is_float = strstr(weft_type_name(plane->slice.tensor->type), "float");
    return isnan(number) ? g_strdup("NaN") : g_strdup_printf(is_float ? "%.5g" : "%.0f", number);
}

/* Zero is the background, and the two signs have a hue each. */
static WeftColour heat_of(const Canvas *canvas, const Plane *plane, double number, double strength) {
    enum { NEGATIVE = 0x0072b2, POSITIVE = 0xd55e00, NOT_FINITE = 0xcc00cc };
    double largest = MAX(fabs(plane->least), fabs(plane->most));
    if (!isfinite(number))
        return weft_colour_mix(canvas->theme->background, NOT_FINITE, strength);
    return weft_colour_mix(canvas->theme->background, number < 0 ? NEGATIVE : POSITIVE,
                           largest > 0 ? strength * fabs(number) / largest : 0);
}

static void draw_number(const Canvas *canvas, const Plane *plane, WeftPoint at, Alignment alignment,
                        WeftColour colour, double number) {
    g_autofree char *text = number_text(plane, number);
    canvas_text(canvas, at.x, at.y, alignment, 0, colour, text);
}

static void draw_index(const Canvas *canvas, WeftPoint at, const char *sign, int64_t index) {
    g_autofree char *text = g_strdup_printf("%s%" G_GINT64_FORMAT, sign, index);
    canvas_text(canvas, at.x, at.y, ALIGN_RIGHT, 0, canvas->theme->faint, text);
}

/* ---- A table ---- */

void table_size(const Plane *plane, int64_t *rows, int64_t *columns) {
    bool wraps = rows_of(plane) == 1;
    *rows = wraps ? (columns_of(plane) + WRAP - 1) / WRAP : rows_of(plane);
    *columns = wraps ? MIN(columns_of(plane), WRAP) : columns_of(plane);
}

/* From a place in the table to one in the plane. False past its end. */
static bool unwrap(const Plane *plane, int64_t *row, int64_t *column) {
    int64_t rows, columns;
    table_size(plane, &rows, &columns);
    if (*row >= rows || *column >= columns)
        return false;
    if (rows_of(plane) == 1)
        *column += *row * WRAP, *row = 0;
    return *column < columns_of(plane);
}

static void draw_table(const Canvas *canvas, const Plane *plane) {
    bool wraps = rows_of(plane) == 1;
    for (int down = 0; (down + 1) * CELL_HEIGHT < canvas->height; down++)
        for (int across = 0; GUTTER + across * CELL_WIDTH < canvas->width; across++) {
            int64_t row = plane->first_row + down, column = plane->first_column + across;
            if (!unwrap(plane, &row, &column))
                break;
            WeftRect cell = {GUTTER + across * CELL_WIDTH, (down + 1) * CELL_HEIGHT, CELL_WIDTH - 1,
                             CELL_HEIGHT - 1};
            WeftPoint end = {cell.x + cell.width - 4, cell.y + cell.height / 2};
            double number = slice_number(&plane->slice, row, column, 0);
            canvas_fill(canvas, cell, heat_of(canvas, plane, number, 0.4), 1);
            draw_number(canvas, plane, end, ALIGN_RIGHT, canvas->theme->text, number);
            if (!down)
                draw_index(canvas, (WeftPoint){end.x, CELL_HEIGHT / 2.0},
                           wraps && columns_of(plane) > WRAP ? "+" : "", plane->first_column + across);
            if (!across)
                draw_index(canvas, (WeftPoint){GUTTER - 8, end.y}, "",
                           (plane->first_row + down) * (wraps ? WRAP : 1));
        }
}

/* ---- The whole plane at once ---- */

/* Elements are square, unless that would leave a sliver. */
static WeftRect frame_of(const Plane *plane, WeftPoint size) {
    WeftRect room = {GUTTER, CELL_HEIGHT, MAX(size.x - GUTTER - KEY_WIDTH, 1),
                     MAX(size.y - CELL_HEIGHT - MARGIN, 1)};
    double rows = (double)rows_of(plane), columns = (double)columns_of(plane),
           side = MIN(room.width / columns, room.height / rows);
    if (rows > 1 && (plane->showing == SHOW_IMAGE || MIN(rows, columns) * side > room.height / 2))
        room.width = (float)ceil(columns * side), room.height = (float)ceil(rows * side);
    return room;
}

/* Of all the elements in a pixel, the largest in magnitude, so that a spike or a NaN is never lost. */
static double boldest_in(const Plane *plane, int x, int y, int width, int height) {
    int64_t rows = rows_of(plane), columns = columns_of(plane);
    double boldest = 0;
    for (int64_t row = y * rows / height; row < (y + 1) * rows / height; row++)
        for (int64_t column = x * columns / width; column < (x + 1) * columns / width; column++) {
            double number = slice_number(&plane->slice, row, column, 0);
            boldest = isnan(number) || fabs(number) > fabs(boldest) ? number : boldest;
        }
    return boldest;
}

static WeftColour image_colour(const Plane *plane, int64_t row, int64_t column) {
    WeftColour colour = 0;
    for (int channel = 0; channel < COLOURS; channel++) {
        double share =
            (slice_number(&plane->slice, row, column, channel) - plane->least) / (plane->most - plane->least);
        colour = colour << 8 | (WeftColour)(share > 0 ? 255 * MIN(share, 1) : 0);
    }
    return colour;
}

static void draw_pixels(const Canvas *canvas, const Plane *plane, WeftRect frame) {
    int width = (int)MIN(columns_of(plane), (int64_t)frame.width),
        height = (int)MIN(rows_of(plane), (int64_t)frame.height);
    cairo_surface_t *image = cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height);
    uint32_t *pixels = (uint32_t *)cairo_image_surface_get_data(image);
    for (int y = 0; pixels && y < height; y++)
        for (int x = 0; x < width; x++)
            pixels[y * cairo_image_surface_get_stride(image) / 4 + x] =
                plane->showing == SHOW_IMAGE
                    ? image_colour(plane, y * rows_of(plane) / height, x * columns_of(plane) / width)
                    : heat_of(canvas, plane, boldest_in(plane, x, y, width, height), 1);
    cairo_surface_mark_dirty(image);
    cairo_save(canvas->cr);
    cairo_translate(canvas->cr, frame.x, frame.y);
    cairo_scale(canvas->cr, frame.width / (double)width, frame.height / (double)height);
    cairo_set_source_surface(canvas->cr, image, 0, 0);
    cairo_pattern_set_filter(cairo_get_source(canvas->cr), CAIRO_FILTER_NEAREST);
    cairo_paint(canvas->cr);
    cairo_restore(canvas->cr);
    cairo_surface_destroy(image);
}

/* A single row, such as a sound, says more as bars from zero. */
static void draw_bars(const Canvas *canvas, const Plane *plane, WeftRect frame) {
    int64_t columns = columns_of(plane), count = MIN(columns, (int64_t)frame.width);
    double top = MAX(plane->most, 0), span = MAX(top - MIN(plane->least, 0), 1e-300),
           step = frame.width / (double)count;
    for (int64_t bar = 0; bar < count; bar++) {
        double low = 0, high = 0;
        bool is_finite = true;
        for (int64_t column = bar * columns / count; column < (bar + 1) * columns / count; column++) {
            double number = slice_number(&plane->slice, 0, column, 0);
            is_finite &= isfinite(number) != 0, low = MIN(low, number), high = MAX(high, number);
        }
        WeftRect rect = {frame.x + (double)bar * step, frame.y, step - (step > 4), frame.height};
        if (is_finite)
            rect.y += frame.height * (top - high) / span,
                rect.height = MAX(frame.height * (high - low) / span, 1);
        canvas_fill(canvas, rect, is_finite ? canvas->theme->accent : heat_of(canvas, plane, NAN, 1), 1);
    }
    draw_number(canvas, plane, (WeftPoint){GUTTER - 6, frame.y + 4}, ALIGN_RIGHT, canvas->theme->faint, top);
    draw_number(canvas, plane, (WeftPoint){GUTTER - 6, frame.y + frame.height - 4}, ALIGN_RIGHT,
                canvas->theme->faint, MIN(plane->least, 0));
}

static void draw_whole(const Canvas *canvas, const Plane *plane) {
    WeftRect frame = frame_of(plane, (WeftPoint){canvas->width, canvas->height});
    draw_index(canvas, (WeftPoint){frame.x + 7, CELL_HEIGHT / 2.0}, "", 0);
    draw_index(canvas, (WeftPoint){frame.x + frame.width, CELL_HEIGHT / 2.0}, "", columns_of(plane) - 1);
    if (rows_of(plane) == 1) {
        draw_bars(canvas, plane, frame);
        return;
    }
    canvas_fill(canvas, (WeftRect){frame.x - 1, frame.y - 1, frame.width + 2, frame.height + 2},
                canvas->theme->grid, 1);
    draw_pixels(canvas, plane, frame);
    draw_index(canvas, (WeftPoint){GUTTER - 8, frame.y + 6}, "", 0);
    draw_index(canvas, (WeftPoint){GUTTER - 8, frame.y + frame.height - 6}, "", rows_of(plane) - 1);
    for (int end = 0; end < 2; end++) {
        double number = end ? plane->least : plane->most;
        g_autofree char *text = number_text(plane, number);
        WeftColour fill = plane->showing == SHOW_IMAGE ? 0xffffff * !end : heat_of(canvas, plane, number, 1);
        canvas_key(canvas, frame.x + frame.width + 14, frame.y + 6 + (float)(end * CELL_HEIGHT),
                   (WeftPaint){fill, canvas->theme->faint}, text);
    }
}

static void draw_classes(const Canvas *canvas, const json_t *classes) {
    enum { NAME_WIDTH = 220, SHARE_WIDTH = 70, ROW = 26 };
    for (size_t i = 0; i < json_array_size(classes); i++) {
        const json_t *class = json_array_get(classes, i);
        double probability = json_number_value(json_object_get(class, "probability")),
               y = MARGIN + ROW * ((double)i + 0.5);
        double width = MAX((canvas->width - NAME_WIDTH - SHARE_WIDTH - 2 * MARGIN) * probability, 1);
        g_autofree char *share = g_strdup_printf("%.3g%%", 100 * probability);
        canvas_text(canvas, NAME_WIDTH, y, ALIGN_RIGHT, NAME_WIDTH - MARGIN, canvas->theme->text,
                    json_string_value(json_object_get(class, "name")));
        canvas_fill(canvas, (WeftRect){NAME_WIDTH + MARGIN, y - 8, width, 16}, canvas->theme->accent,
                    i ? 0.45 : 1);
        canvas_text(canvas, NAME_WIDTH + MARGIN + width + 6, y, ALIGN_LEFT, 0, canvas->theme->faint, share);
    }
}

void draw_plane(const Canvas *canvas, const Plane *plane) {
    if (plane->showing == SHOW_CLASSES)
        draw_classes(canvas, plane->classes);
    else if (plane->showing == SHOW_TABLE)
        draw_table(canvas, plane);
    else
        draw_whole(canvas, plane);
}

bool plane_element_at(const Plane *plane, WeftPoint size, WeftPoint at, int64_t *row, int64_t *column) {
    WeftRect frame = frame_of(plane, size);
    if (plane->showing == SHOW_CLASSES || at.x < GUTTER || at.y < CELL_HEIGHT)
        return false;
    if (plane->showing == SHOW_TABLE) {
        *row = plane->first_row + (int)at.y / CELL_HEIGHT - 1,
        *column = plane->first_column + ((int)at.x - GUTTER) / CELL_WIDTH;
        return unwrap(plane, row, column);
    }
    *row = (int64_t)((at.y - frame.y) / frame.height * (double)rows_of(plane));
    *column = (int64_t)((at.x - frame.x) / frame.width * (double)columns_of(plane));
    return *row < rows_of(plane) && *column < columns_of(plane);
}
