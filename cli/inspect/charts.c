/* The report's charts, as inline SVG. However long the job, each has a few marks for every pixel at most. */
#include "inspect/html.h"
#include "inspect/profile.h"
#include "inspect/trace.h"

#include <math.h>
#include <stdlib.h>
#include <weft/dot.h>

enum {
    WIDTH = 720,
    LEFT = 72,
    RIGHT = WIDTH - 20,
    TOP = 12,
    CURVE_HEIGHT = 170,
    LANE_HEIGHT = 26,
    NAMED_KERNELS = 7
};

typedef struct {
    double least, most;
    const char *unit;
} Axis;

typedef struct {
    FILE *page;
    Axis x, y;
    double bottom;
} Chart;

static double share_of(const Axis *axis, double value) {
    return axis->most > axis->least ? (value - axis->least) / (axis->most - axis->least) : 0.5;
}

static double x_of(const Chart *chart, double value) {
    return LEFT + share_of(&chart->x, value) * (RIGHT - LEFT);
}

static double y_of(const Chart *chart, double value) {
    return chart->bottom - share_of(&chart->y, value) * (chart->bottom - TOP);
}

/* The round number of that index along the axis; false past the last. */
static bool tick_at(const Axis *axis, int index, double finest, double *value) {
    double rough = (axis->most - axis->least) / 6, power = pow(10, floor(log10(rough)));
    double step = fmax(power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2), finest);
    *value = step > 0 ? (ceil(axis->least / step) + index) * step + 0.0 : axis->least;
    return *value <= axis->most && index < (step > 0 ? 8 : 1);
}

static void open_chart(const Chart *chart, const char *label, double finest_x) {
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

static void write_key(FILE *page, WeftPaint paint, const char *text) {
    fprintf(page, "<span class=\"key\"><i style=\"background:#%06x;border-color:#%06x\"></i>", paint.fill,
            paint.stroke);
    html_text(page, text);
    fputs("</span> ", page);
}

/* ---- Timeline ---- */

typedef struct {
    const char *names[NAMED_KERNELS];
    unsigned count;
} Kernels;

/* NAMED_KERNELS for any other. */
static unsigned place_among(const Kernels *kernels, const char *type) {
    for (unsigned i = 0; i < kernels->count; i++)
        if (same_text(kernels->names[i], type))
            return i;
    return NAMED_KERNELS;
}

static Kernels slowest_kernels(const History *history) {
    Kernels kernels = {0};
    Profile profile = profile_of(history, BY_KERNEL);
    for (size_t i = 0; i < profile.count && kernels.count < NAMED_KERNELS; i++)
        if (place_among(&kernels, profile.rows[i].kernel) == NAMED_KERNELS)
            kernels.names[kernels.count++] = profile.rows[i].kernel;
    free(profile.rows);
    return kernels;
}

static void write_lane(const Chart *chart, const RecordedRun *run, const Kernels *kernels, unsigned worker,
                       double top) {
    fprintf(chart->page, "<text x=\"%d\" y=\"%.0f\" text-anchor=\"end\">%.9s</text>\n", LEFT - 8, top + 16,
            worker_label(worker, run->run.threads).text);
    double covered = 0;
    for (const WeftSpan *span = run->spans; span < run->spans + run->n_spans; span++) {
        double left = x_of(chart, (double)(span->start_ns - run->run.start_ns) / 1e6);
        double right = x_of(chart, (double)(span->end_ns - run->run.start_ns) / 1e6);
        if (span->worker != worker || right < covered)
            continue;
        covered = fmax(right, left + 0.4);
        int index = run->plan->tasks[span->task].node;
        const WeftGraphNode *node =
            index < 0 ? &(WeftGraphNode){.name = "", .type = "Copy"} : &run->plan->nodes[index];
        WeftPaint paint = weft_worker_paint(place_among(kernels, node->type), false);
        fprintf(chart->page,
                "<rect x=\"%.2f\" y=\"%.0f\" width=\"%.2f\" height=\"%d\" fill=\"#%06x\"><title>", left,
                top + 2, covered - left, LANE_HEIGHT - 4, paint.stroke);
        html_text(chart->page, name_label(node->name).text);
        fprintf(chart->page, ": %.3g µs%s</title></rect>\n", (double)(span->end_ns - span->start_ns) / 1e3,
                span->stolen ? ", stolen" : "");
    }
}

void html_timeline(FILE *page, const History *history, const RecordedRun *run) {
    unsigned lanes = run->run.threads;
    for (size_t i = 0; i < run->n_spans; i++)
        lanes = MAX(lanes, run->spans[i].worker + 1);
    Chart chart = {page,
                   {0, (double)(run->run.end_ns - run->run.start_ns) / 1e6, " ms"},
                   .bottom = TOP + lanes * LANE_HEIGHT};
    Kernels kernels = slowest_kernels(history);
    open_chart(&chart, "What each worker ran", 0);
    for (unsigned worker = 0; worker < lanes; worker++)
        write_lane(&chart, run, &kernels, worker, TOP + worker * LANE_HEIGHT);
    fputs("</svg>\n<p>", page);
    for (unsigned i = 0; i < kernels.count + (kernels.count == NAMED_KERNELS); i++) {
        WeftColour colour = weft_worker_paint(i, false).stroke;
        write_key(page, (WeftPaint){colour, colour},
                  i < NAMED_KERNELS ? name_label(kernels.names[i]).text : "other");
    }
    fputs("</p>\n", page);
}

/* ---- Memory ---- */

void html_memory_curve(FILE *page, const WeftGraph *plan) {
    bool is_large = plan->arena_bytes >= 4 << 20;
    double unit = is_large ? 1 << 20 : 1 << 10, arena = (double)plan->arena_bytes / unit;
    Chart chart = {
        page, {0, plan->n_tasks, ""}, {0, arena * 1.08, is_large ? " MiB" : " KiB"}, TOP + CURVE_HEIGHT};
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
    fprintf(
        page,
        "V%.0f\"/>\n<path class=\"limit\" d=\"M%d %.1fH%d\"/><text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">arena, %s</text>\n</svg>\n",
        chart.bottom, LEFT, y_of(&chart, arena), RIGHT, RIGHT, y_of(&chart, arena) - 5,
        size_label(plan->arena_bytes).text);
}

/* ---- Loss ---- */

/* Points that share a pixel are averaged. */
static void write_losses(const Chart *chart, const History *history, bool is_held_out, WeftColour colour) {
    fprintf(chart->page, "<path class=\"curve\" stroke=\"#%06x\" d=\"", colour);
    double sum = 0, count = 0, reached = -INFINITY;
    for (const WeftLossEvent *loss = history->losses; loss < history->losses + history->n_losses; loss++) {
        if (loss->is_held_out != is_held_out || !isfinite(loss->mean))
            continue;
        double x = x_of(chart, (double)loss->step);
        sum += loss->mean, count++;
        if (x < reached + 1)
            continue;
        fprintf(chart->page, "%s%.1f %.1fh0", isinf(reached) ? "M" : "L", x, y_of(chart, sum / count));
        sum = count = 0, reached = x;
    }
    fputs("\"/>\n", chart->page);
}

void html_loss_curve(FILE *page, const History *history) {
    Chart chart = {page, {INFINITY, 0, ""}, {0, 0, ""}, TOP + CURVE_HEIGHT};
    bool has_kind[2] = {false, false};
    for (const WeftLossEvent *loss = history->losses; loss < history->losses + history->n_losses; loss++) {
        chart.x.least = fmin(chart.x.least, (double)loss->step),
        chart.x.most = fmax(chart.x.most, (double)loss->step);
        if (isfinite(loss->mean))
            chart.y.least = fmin(chart.y.least, loss->mean), chart.y.most = fmax(chart.y.most, loss->mean);
        has_kind[loss->is_held_out] = true;
    }
    open_chart(&chart, "Loss by step", 1);
    for (unsigned kind = 0; kind < 2; kind++)
        if (has_kind[kind])
            write_losses(&chart, history, kind, weft_worker_paint(kind, false).stroke);
    fputs("</svg>\n<p>", page);
    for (unsigned kind = 0; kind < 2; kind++)
        if (has_kind[kind])
            write_key(page, weft_worker_paint(kind, false), kind ? "held out" : "training");
    fputs("</p>\n", page);
}
