#include "draw/chart.h"

#include <math.h>

enum { TICK_PIXELS = 80 };

Plot plot_of(const ChartKind *kind, WeftDocument *document, Range range, double width, double height) {
    Range all = kind->extent(document);
    double length = range.to > range.from
                        ? MIN(MAX(range.to - range.from, kind->least_range), all.to - all.from)
                        : all.to - all.from;
    double from = MAX(MIN(range.from, all.to - length), all.from);
    float left = kind->left + (kind->margin ? kind->margin(document) : 0);
    WeftRect area = {left, RULER_HEIGHT, MAX(width - left - kind->right, 1),
                     MAX(height - RULER_HEIGHT - LEGEND_HEIGHT, 1)};
    return (Plot){kind, document, {from, from + length}, area, {-1, -1}};
}

double plot_x(const Plot *plot, double value) {
    return plot->area.x + (value - plot->range.from) / (plot->range.to - plot->range.from) * plot->area.width;
}

double plot_value(const Plot *plot, double x) {
    return plot->range.from + (x - plot->area.x) / plot->area.width * (plot->range.to - plot->range.from);
}

double round_step(double least) {
    double power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

Phrase whole_number(double value) {
    return phrase_count((uint64_t)MAX(value, 0), "");
}

void clip_to_area(const Canvas *canvas, const Plot *plot) {
    cairo_save(canvas->cr);
    cairo_rectangle(canvas->cr, plot->area.x, plot->area.y, plot->area.width, plot->area.height);
    cairo_clip(canvas->cr);
}

void draw_level(const Canvas *canvas, const Plot *plot, double y, const char *label) {
    canvas_fill(canvas, (WeftRect){plot->area.x, round(y), plot->area.width, 1}, canvas->theme->grid, 1);
    canvas_text(canvas, plot->area.x - 8, y, ALIGN_RIGHT, 0, canvas->theme->faint, label);
}

void draw_cursor(const Canvas *canvas, const Plot *plot, double value, WeftColour colour) {
    if (value < plot->range.from || value > plot->range.to)
        return;
    float x = (float)round(plot_x(plot, value)), top = plot->area.y;
    canvas_fill(canvas, (WeftRect){x, top, 1, plot->area.height}, colour, 1);
    cairo_move_to(canvas->cr, x + 0.5, top + 1);
    cairo_rel_line_to(canvas->cr, -5, -6);
    cairo_rel_line_to(canvas->cr, 10, 0);
    cairo_fill(canvas->cr);
}

/* Where ticks are too close for their labels to differ, those after the first say how much later they are. */
static void draw_ruler(const Canvas *canvas, const Plot *plot) {
    double step = round_step(MAX((plot->range.to - plot->range.from) * TICK_PIXELS / plot->area.width, 1));
    double first = ceil(plot->range.from / step) * step;
    bool is_relative = plot->kind->tick != whole_number && plot->range.to > 100 * step;
    for (int i = 0; first + i * step <= plot->range.to && i < plot->area.width; i++) {
        double x = round(plot_x(plot, first + i * step));
        g_autofree char *label = is_relative && i ? g_strconcat("+", plot->kind->tick(i * step).text, NULL)
                                                  : g_strdup(plot->kind->tick(first + i * step).text);
        canvas_fill(canvas, (WeftRect){x, 6, 1, plot->area.y + plot->area.height - 6}, canvas->theme->grid,
                    1);
        if (x + 6.5 * (double)g_utf8_strlen(label, -1) < plot->area.x + plot->area.width)
            canvas_text(canvas, x + 5, RULER_HEIGHT / 2.0, ALIGN_LEFT, 0, canvas->theme->faint, label);
    }
}

void draw_plot(const Canvas *canvas, gconstpointer data) {
    const Plot *plot = data;
    canvas_fill(canvas, (WeftRect){0, 0, canvas->width, canvas->height}, canvas->theme->background, 1);
    if (plot->range.to <= plot->range.from) {
        canvas_text(canvas, canvas->width / 2, canvas->height / 2, ALIGN_CENTRE, canvas->width,
                    canvas->theme->faint, plot->kind->when_empty);
        return;
    }
    draw_ruler(canvas, plot);
    plot->kind->draw(canvas, plot);
}
