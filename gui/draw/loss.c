/* The loss by step: the mean of each few pixels as a line, and their spread as a band. */
#include "draw/chart.h"

#include <math.h>

enum { PIXELS_A_POINT = 3 };

typedef struct {
    double x, mean, least, most;
} Sample;

static Range extent(const WeftDocument *document) {
    const GArray *losses = document->history.losses[0];
    return (Range){0, losses->len ? (double)MAX(g_array_index(losses, WeftLossEvent, losses->len - 1).step, 1)
                                  : 0};
}

static bool is_finite(const WeftLossEvent *loss) {
    return isfinite(loss->mean) && isfinite(loss->least) && isfinite(loss->most);
}

/* Those in sight and one on either side. */
static GArray *samples_of(const Plot *plot, const GArray *losses) {
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(Sample));
    const WeftLossEvent *points = (const WeftLossEvent *)losses->data;
    for (guint i = 0, merged = 0; i < losses->len; i++) {
        if (!is_finite(&points[i]) || (double)points[MIN(i + 1, losses->len - 1)].step < plot->range.from ||
            (i > 0 && (double)points[i - 1].step > plot->range.to))
            continue;
        Sample next = {plot_x(plot, (double)points[i].step), points[i].mean, points[i].least, points[i].most};
        Sample *last = samples->len ? &g_array_index(samples, Sample, samples->len - 1) : NULL;
        if (last && next.x - last->x < PIXELS_A_POINT) {
            *last = (Sample){last->x, last->mean + (next.mean - last->mean) / ++merged,
                             MIN(last->least, next.least), MAX(last->most, next.most)};
        } else {
            g_array_append_val(samples, next);
            merged = 1;
        }
    }
    return samples;
}

static Range levels_of(GArray *const curves[2]) {
    Range levels = {INFINITY, -INFINITY};
    for (int curve = 0; curve < 2; curve++)
        for (guint i = 0; i < curves[curve]->len; i++) {
            const Sample *sample = &g_array_index(curves[curve], Sample, i);
            levels = (Range){MIN(levels.from, sample->least), MAX(levels.to, sample->most)};
        }
    double margin = MAX((levels.to - levels.from) * 0.06, MAX(fabs(levels.to) * 1e-4, 1e-12));
    return isfinite(margin) ? (Range){levels.from - margin, levels.to + margin} : (Range){0, 1};
}

static double y_of(const Plot *plot, Range levels, double loss) {
    return plot->area.y + plot->area.height * (levels.to - loss) / (levels.to - levels.from);
}

static void draw_curve(const Canvas *canvas, const Plot *plot, Range levels, const GArray *curve,
                       WeftColour colour) {
    cairo_t *cr = canvas->cr;
    const Sample *samples = (const Sample *)curve->data;
    for (guint i = 0; i < curve->len; i++)
        cairo_line_to(cr, samples[i].x, y_of(plot, levels, samples[i].most));
    for (guint i = curve->len; i-- > 0;)
        cairo_line_to(cr, samples[i].x, y_of(plot, levels, samples[i].least));
    canvas_colour(canvas, colour, 0.2);
    cairo_fill(cr);
    for (guint i = 0; i < curve->len; i++)
        cairo_line_to(cr, samples[i].x, y_of(plot, levels, samples[i].mean));
    canvas_colour(canvas, colour, 1);
    cairo_set_line_width(cr, 1.5);
    cairo_set_line_join(cr, CAIRO_LINE_JOIN_ROUND);
    cairo_stroke(cr);
    for (guint i = 0; curve->len < plot->area.width / 12 && i < curve->len; i++) {
        cairo_arc(cr, samples[i].x, y_of(plot, levels, samples[i].mean), 2.5, 0, 2 * G_PI);
        cairo_fill(cr);
    }
}

static char *key_of(const WeftLossEvent *last) {
    double accuracy = last->figures[WEFT_FIGURE_ACCURACY], r2 = last->figures[WEFT_FIGURE_R2];
    if (!last->is_held_out)
        return g_strdup_printf("loss %.4g", last->mean);
    if (!isnan(accuracy))
        return g_strdup_printf("held out %.4g, accuracy %.1f%%", last->mean, 100 * accuracy);
    return isnan(r2) ? g_strdup_printf("held out %.4g", last->mean)
                     : g_strdup_printf("held out %.4g, R² %.3f", last->mean, r2);
}

static void draw(const Canvas *canvas, const Plot *plot) {
    GArray *const *losses = plot->document->history.losses;
    g_autoptr(GArray) training = samples_of(plot, losses[0]), held_out = samples_of(plot, losses[1]);
    GArray *const curves[] = {training, held_out};
    Range levels = levels_of(curves);
    double step = round_step((levels.to - levels.from) * MIN(24 / plot->area.height, 1)),
           first = ceil(levels.from / step);
    for (int i = 0; (first + i) * step <= levels.to; i++) {
        g_autofree char *label = g_strdup_printf("%.5g", (first + i) * step + 0.0);
        draw_level(canvas, plot, y_of(plot, levels, (first + i) * step), label);
    }
    double x = plot->area.x;
    for (unsigned curve = 0; curve < 2 && losses[curve]->len; curve++) {
        WeftPaint paint = weft_worker_paint(curve, canvas->is_dark);
        Plot with_room = *plot; /* for the last point's dot */
        with_room.area.width += 3;
        clip_to_area(canvas, &with_room);
        draw_curve(canvas, plot, levels, curves[curve], paint.stroke);
        cairo_restore(canvas->cr);
        g_autofree char *key = key_of(&g_array_index(losses[curve], WeftLossEvent, losses[curve]->len - 1));
        x = canvas_key(canvas, x, canvas->height - LEGEND_HEIGHT / 2.0, paint, key);
    }
    const Run *run = plot->document->run;
    if (run && (!plot->document->feed || !plot->document->follows_job))
        draw_cursor(canvas, plot, (double)run->event.step + 1, canvas->theme->faint);
}

static char *describe(const Plot *plot) {
    const GArray *losses = plot->document->history.losses[0];
    const WeftLossEvent *loss = (const WeftLossEvent *)losses->data, *last = loss + losses->len - 1;
    while (loss < last && (double)loss->step + 0.5 < plot_value(plot, plot->pointer.x))
        loss++;
    return g_strdup_printf("step %s · loss %.5g", phrase_count(loss->step, "").text, loss->mean);
}

static void pick(const Plot *plot) {
    weft_document_show_step(plot->document, plot_value(plot, plot->pointer.x));
}

const ChartKind loss_chart = {
    "loss",
    "Train the model to see its loss",
    CHANGED_LOSS | CHANGED_RUN | CHANGED_JOB,
    .left = 48,
    .right = 12,
    .least_range = 4,
    extent,
    whole_number,
    draw,
    describe,
    pick,
};
