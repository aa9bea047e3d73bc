/* The report's curves of training, for one recording or several. */
#include "inspect/charts.h"

#include <math.h>

/* A track shows a WeftFigure, or one of these. */
enum { LEARNING_RATE = WEFT_N_FIGURES, GRADIENT_NORM };

/* NaN if the point has none. */
static double value_of(const WeftLossEvent *loss, int shown) {
    switch (shown) {
    case WEFT_FIGURE_LOSS:
        return loss->mean;
    case WEFT_FIGURE_ACCURACY:
        return 100 * loss->figures[shown];
    case LEARNING_RATE:
        return loss->is_held_out ? NAN : loss->learning_rate;
    case GRADIENT_NORM:
        return loss->gradient_norm;
    default:
        return loss->figures[shown];
    }
}

/* The first job's two curves have a colour each. Another's share one, and that held out is dashed. */
static WeftPaint paint_of(size_t job, bool is_held_out) {
    return weft_worker_paint(job ? (unsigned)job + 1 : is_held_out, false);
}

/* Points that share a pixel are averaged. */
static void write_curve(const Chart *chart, const History *history, size_t job, bool is_held_out, int shown) {
    double sum = 0, count = 0, reached = -INFINITY;
    for (const WeftLossEvent *loss = history->losses; loss < history->losses + history->n_losses; loss++) {
        if (loss->is_held_out != is_held_out || !isfinite(value_of(loss, shown)))
            continue;
        double x = x_of(chart, (double)loss->step);
        sum += value_of(loss, shown), count++;
        if (x < reached + 1)
            continue;
        if (isinf(reached))
            fprintf(chart->page, "<path class=\"curve\" stroke=\"#%06x\"%s d=\"",
                    paint_of(job, is_held_out).stroke, job && is_held_out ? " stroke-dasharray=\"5 4\"" : "");
        fprintf(chart->page, "%s%.1f %.1fh0", isinf(reached) ? "M" : "L", x, y_of(chart, sum / count));
        sum = count = 0, reached = x;
    }
    fputs(isinf(reached) ? "" : "\"/>\n", chart->page);
}

static void write_track(FILE *page, const History *const jobs[], size_t count, int shown, const char *title) {
    Chart chart = {page,
                   {INFINITY, 0, ""},
                   {INFINITY, -INFINITY, shown == WEFT_FIGURE_ACCURACY ? "%" : ""},
                   TOP + (shown == WEFT_FIGURE_LOSS ? CURVE_HEIGHT : CURVE_HEIGHT / 2)};
    for (size_t job = 0; job < count; job++)
        for (size_t i = 0; i < jobs[job]->n_losses; i++) {
            double step = (double)jobs[job]->losses[i].step, value = value_of(&jobs[job]->losses[i], shown);
            chart.x.least = fmin(chart.x.least, step), chart.x.most = fmax(chart.x.most, step);
            if (isfinite(value))
                chart.y.least = fmin(chart.y.least, value), chart.y.most = fmax(chart.y.most, value);
        }
    if (isinf(chart.y.least))
        return;
    if (shown != WEFT_FIGURE_ACCURACY && shown != WEFT_FIGURE_R2)
        chart.y.least = fmin(chart.y.least, 0);
    fprintf(page, "<h3>%s</h3>\n", title);
    AUTO_FREE char *label = format_text("%s by step", title);
    open_chart(&chart, label, 1);
    for (size_t curve = 2 * count; curve-- > 0;)
        write_curve(&chart, jobs[curve / 2], curve / 2, curve % 2, shown);
    fputs("</svg>\n", page);
}

static bool has_losses(const History *history, bool is_held_out) {
    for (size_t i = 0; i < history->n_losses; i++)
        if (history->losses[i].is_held_out == is_held_out)
            return true;
    return false;
}

void html_training(FILE *page, const History *const jobs[], const char *const names[], size_t count) {
    fputs("<p>", page);
    for (unsigned kind = 0; kind < 2; kind++)
        if (has_losses(jobs[0], kind))
            write_key(page, paint_of(0, kind), kind ? "held out" : "training");
    for (size_t job = 1; job < count; job++)
        write_key(page, paint_of(job, false), names[job]);
    fputs("</p>\n", page);
    write_track(page, jobs, count, WEFT_FIGURE_LOSS, "Loss");
    write_track(page, jobs, count, WEFT_FIGURE_ACCURACY, "Held-out accuracy");
    write_track(page, jobs, count, WEFT_FIGURE_R2, "Held-out R²");
    write_track(page, jobs, count, LEARNING_RATE, "Learning rate");
    write_track(page, jobs, count, GRADIENT_NORM, "Gradient norm");
}
