#include "inspect/charts.h"

#include <math.h>

static double share_of(const Axis *axis, double value) {
    return axis->most > axis->least ? (value - axis->least) / (axis->most - axis->least) : 0.5;
}

double x_of(const Chart *chart, double value) {
    return LEFT + share_of(&chart->x, value) * (RIGHT - LEFT);
}

double y_of(const Chart *chart, double value) {
    return chart->bottom - share_of(&chart->y, value) * (chart->bottom - TOP);
}

/* The round number of that index along the axis; false past the last. */
static bool tick_at(const Axis *axis, int index, double finest, double *value) {
    double rough = (axis->most - axis->least) / 6, power = pow(10, floor(log10(rough)));
    double step = fmax(power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2), finest);
    *value = step > 0 ? (ceil(axis->least / step) + index) * step + 0.0 : axis->least;
    return *value <= axis->most && index < (step > 0 ? 8 : 1);
}

void open_chart(const Chart *chart, const char *label, double finest_x) {
    fprintf(chart->page, "<svg class=\"chart\" viewBox=\"0 0 %d %.0f\" role=\"img\" aria-label=\"%s\">\n",
            WIDTH, chart->bottom + 24, label);
    double value;
    for (int i = 0; tick_at(&chart->x, i, finest_x, &value); i++)
        fprintf(
            chart->page,
            "<path class=\"grid\" d=\"M%.1f %dV%.0f\"/><text x=\"%.1f\" y=\"%.0f\" text-anchor=\"middle\">%.8g%s</text>\n",
            x_of(chart, value), TOP, chart->bottom + 4, x_of(chart, value), chart->bottom + 17, value,
            chart->x.unit);
    for (int i = 0; chart->y.unit && tick_at(&chart->y, i, 0, &value); i++)
        fprintf(
            chart->page,
            "<path class=\"grid\" d=\"M%d %.1fH%d\"/><text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%.5g%s</text>\n",
            LEFT, y_of(chart, value), RIGHT, LEFT - 8, y_of(chart, value) + 4, value, chart->y.unit);
}

void write_key(FILE *page, WeftPaint paint, const char *text) {
    fprintf(page, "<span class=\"key\"><i style=\"background:#%06x;border-color:#%06x\"></i>", paint.fill,
            paint.stroke);
    html_text(page, text);
    fputs("</span> ", page);
}

static void write_level(const Chart *chart, double level, const char *kind, int x, const char *anchor,
                        const char *text) {
    fprintf(chart->page,
            "<path class=\"%s\" d=\"M%d %.1fH%d\"/><text x=\"%d\" y=\"%.1f\" text-anchor=\"%s\">%s</text>\n",
            kind, LEFT, y_of(chart, level), RIGHT, x, y_of(chart, level) - 5, anchor, text);
}

void html_memory_curve(FILE *page, const WeftGraph *plan) {
    bool is_large = plan->arena_bytes >= 4 << 20;
    double unit = is_large ? 1 << 20 : 1 << 10, arena = (double)plan->arena_bytes / unit;
    uint64_t room = weft_graph_arena_limit(plan);
    double limit = (double)room / unit, top = limit > 4 * arena ? arena : fmax(arena, limit);
    Chart chart = {
        page, {0, plan->n_tasks, ""}, {0, top * 1.08, is_large ? " MiB" : " KiB"}, TOP + CURVE_HEIGHT};
    WeftPaint paint = weft_role_paint(WEFT_ROLE_FORWARD, false);
    open_chart(&chart, "Bytes alive at each step", 1);
    fprintf(page, "<path fill=\"#%06x\" stroke=\"#%06x\" d=\"M%d %.0f", paint.fill, paint.stroke, LEFT,
            chart.bottom);
    for (int stride = plan->n_tasks / WIDTH + 1, first = 0; first < plan->n_tasks; first += stride) {
        uint64_t most = 0;
        int end = MIN(first + stride, plan->n_tasks);
        for (int step = first; step < end; step++)
            most = MAX(most, plan->live_bytes[step]);
        fprintf(page, "V%.1fH%.1f", y_of(&chart, (double)most / unit), x_of(&chart, end));
    }
    fprintf(page, "V%.0f\"/>\n", chart.bottom);
    AUTO_FREE char *own = format_text("arena, %s", size_label(plan->arena_bytes).text);
    AUTO_FREE char *left =
        format_text("the limit of %s leaves %s", size_label(plan->memory_limit).text, size_label(room).text);
    write_level(&chart, arena, "arena", RIGHT, "end", own);
    if (room && limit <= chart.y.most)
        write_level(&chart, limit, "limit", LEFT + 4, "start", left);
    fputs("</svg>\n", page);
}
