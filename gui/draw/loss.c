/* Training by step: the mean of each few pixels as a line, and their spread as a band. With room, the
 * held-out figure, the learning rate and the gradient's norm have tracks below the loss. */
#include "draw/chart.h"

#include <math.h>

enum { PIXELS_A_POINT = 3, HEIGHT_FOR_TRACKS = 260, TITLE_HEIGHT = 26 };

/* A track shows a WeftFigure, or one of these. */
enum { LEARNING_RATE = WEFT_N_FIGURES, GRADIENT_NORM };

typedef struct {
    double x, mean, least, most;
} Sample;

/* The document's own first, then its rivals'; NULL past the last. */
static const History *history_at(const WeftDocument *document, guint index) {
    return !index                           ? &document->history
           : index <= document->rivals->len ? &((Rival *)document->rivals->pdata[index - 1])->history
                                            : NULL;
}

static Range extent(const WeftDocument *document) {
    Range all = {0, 0};
    for (guint i = 0; history_at(document, i); i++) {
        const WeftLossEvent *last = history_last_loss(history_at(document, i), false);
        all.to = last ? MAX(all.to, (double)MAX(last->step, 1)) : all.to;
    }
    return all;
}

static Sample sample_of(const WeftLossEvent *loss, int shown, double x) {
    if (shown == WEFT_FIGURE_LOSS)
        return (Sample){x, loss->mean, loss->least, loss->most};
    double value = loss->is_held_out != (shown < WEFT_N_FIGURES) ? NAN
                   : shown == LEARNING_RATE                      ? loss->learning_rate
                   : shown == GRADIENT_NORM                      ? loss->gradient_norm
                                                                 : loss->figures[shown];
    return (Sample){x, value, value, value};
}

/* Those in sight and one on either side. */
static GArray *samples_of(const Plot *plot, const GArray *losses, int shown) {
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(Sample));
    const WeftLossEvent *points = (const WeftLossEvent *)losses->data;
    for (guint i = 0, merged = 0; i < losses->len; i++) {
        Sample next = sample_of(&points[i], shown, plot_x(plot, (double)points[i].step));
        if (!isfinite(next.mean) || !isfinite(next.least) || !isfinite(next.most) ||
            (double)points[MIN(i + 1, losses->len - 1)].step < plot->range.from ||
            (i > 0 && (double)points[i - 1].step > plot->range.to))
            continue;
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

static Range levels_of(const GPtrArray *curves) {
    Range levels = {INFINITY, -INFINITY};
    for (guint curve = 0; curve < curves->len; curve++)
        for (guint i = 0; i < ((GArray *)curves->pdata[curve])->len; i++) {
            const Sample *sample = &g_array_index((GArray *)curves->pdata[curve], Sample, i);
            levels = (Range){MIN(levels.from, sample->least), MAX(levels.to, sample->most)};
        }
    double margin = MAX((levels.to - levels.from) * 0.06,
                        MAX(fabs(levels.to) * (levels.to > levels.from ? 1e-4 : 0.1), 1e-12));
    return isfinite(margin) ? (Range){levels.from - margin, levels.to + margin} : (Range){0, 1};
}

static double y_of(const Plot *plot, Range levels, double loss) {
    return plot->area.y + plot->area.height * (levels.to - loss) / (levels.to - levels.from);
}

/* Curves come in pairs, for training and held out. A rival's share a colour, and the second is dashed. */
static WeftPaint paint_of(const Canvas *canvas, guint curve) {
    return weft_worker_paint(curve < 2 ? curve : curve / 2 + 1, canvas->is_dark);
}

static void draw_curve(const Canvas *canvas, const Plot *plot, Range levels, const GArray *curve,
                       guint index) {
    WeftColour colour = paint_of(canvas, index).stroke;
    cairo_t *cr = canvas->cr;
    const Sample *samples = (const Sample *)curve->data;
    for (guint i = 0; i < curve->len; i++)
        cairo_line_to(cr, samples[i].x, y_of(plot, levels, samples[i].most));
    for (guint i = curve->len; i-- > 0;)
        cairo_line_to(cr, samples[i].x, y_of(plot, levels, samples[i].least));
    canvas_colour(canvas, colour, index < 2 ? 0.2 : 0.08);
    cairo_fill(cr);
    for (guint i = 0; i < curve->len; i++)
        cairo_line_to(cr, samples[i].x, y_of(plot, levels, samples[i].mean));
    canvas_colour(canvas, colour, 1);
    cairo_set_line_width(cr, 1.5);
    cairo_set_line_join(cr, CAIRO_LINE_JOIN_ROUND);
    cairo_set_dash(cr, (const double[]){5, 3}, index > 2 && index % 2 ? 2 : 0, 0);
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

static void draw_track(const Canvas *canvas, const Plot *plot, int shown) {
    g_autoptr(GPtrArray) curves = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint i = 0; history_at(plot->document, i / 2); i++)
        g_ptr_array_add(curves, samples_of(plot, history_at(plot->document, i / 2)->losses[i % 2], shown));
    Range levels = levels_of(curves);
    double step = round_step((levels.to - levels.from) * MIN(24 / plot->area.height, 1)),
           first = ceil(levels.from / step);
    for (int i = 0; (first + i) * step <= levels.to; i++) {
        double level = (first + i) * step + 0.0;
        g_autofree char *label = shown == WEFT_FIGURE_ACCURACY ? g_strdup_printf("%.5g%%", 100 * level)
                                                               : g_strdup_printf("%.5g", level);
        draw_level(canvas, plot, y_of(plot, levels, level), label);
    }
    Plot with_room = *plot; /* for the last point's dot */
    with_room.area.width += 3;
    clip_to_area(canvas, &with_room);
    for (guint i = curves->len; i-- > 0;)
        draw_curve(canvas, plot, levels, curves->pdata[i], i);
    cairo_restore(canvas->cr);
}

static bool has_any(const WeftDocument *document, int shown) {
    for (guint i = 0; history_at(document, i); i++) {
        const GArray *losses = history_at(document, i)->losses[shown < WEFT_N_FIGURES];
        for (guint point = 0; point < losses->len; point++)
            if (!isnan(sample_of(&g_array_index(losses, WeftLossEvent, point), shown, 0).mean))
                return true;
    }
    return false;
}

/* The loss is twice as tall as each of the others. */
static void draw_tracks(const Canvas *canvas, const Plot *plot) {
    static const struct {
        int shown;
        const char *title;
    } tracks[] = {{WEFT_FIGURE_LOSS, "Loss"},
                  {WEFT_FIGURE_ACCURACY, "Held-out accuracy"},
                  {WEFT_FIGURE_R2, "Held-out R²"},
                  {LEARNING_RATE, "Learning rate"},
                  {GRADIENT_NORM, "Gradient norm"}};
    int shares = 2;
    for (size_t i = 1; i < G_N_ELEMENTS(tracks); i++)
        shares += has_any(plot->document, tracks[i].shown);
    Plot track = *plot;
    for (size_t i = 0; i < G_N_ELEMENTS(tracks); i++) {
        if (i && !has_any(plot->document, tracks[i].shown))
            continue;
        canvas_fill(canvas, (WeftRect){0, track.area.y, canvas->width, TITLE_HEIGHT},
                    canvas->theme->background, 1);
        canvas_text(canvas, track.area.x, track.area.y + TITLE_HEIGHT * 0.6, ALIGN_LEFT, 0,
                    canvas->theme->text, tracks[i].title);
        track.area.y += TITLE_HEIGHT;
        track.area.height = floorf(plot->area.height * (i ? 1.0f : 2.0f) / (float)shares) - TITLE_HEIGHT;
        draw_track(canvas, &track, tracks[i].shown);
        track.area.y += track.area.height;
    }
}

static void draw_legend(const Canvas *canvas, const Plot *plot) {
    const WeftDocument *document = plot->document;
    double x = plot->area.x, y = canvas->height - LEGEND_HEIGHT / 2.0;
    for (guint curve = 0; curve < 2 && document->history.losses[curve]->len; curve++) {
        g_autofree char *key = key_of(history_last_loss(&document->history, curve));
        x = canvas_key(canvas, x, y, paint_of(canvas, curve), key);
    }
    for (guint i = 0; i < document->rivals->len; i++) {
        const Rival *rival = document->rivals->pdata[i];
        g_autofree char *key = key_of(history_last_loss(&rival->history, rival->history.losses[1]->len));
        x = canvas_key(canvas, x, y, paint_of(canvas, 2 + 2 * i), rival->title) - 8;
        x += canvas_text(canvas, x, y, ALIGN_LEFT, 0, canvas->theme->faint, key) + 14;
    }
}

static void draw(const Canvas *canvas, const Plot *plot) {
    const WeftDocument *document = plot->document;
    const WeftLossEvent *last = history_last_loss(&document->history, false);
    if (plot->area.height >= HEIGHT_FOR_TRACKS)
        draw_tracks(canvas, plot);
    else
        draw_track(canvas, plot, WEFT_FIGURE_LOSS);
    draw_legend(canvas, plot);
    if (last && last->step < last->total_steps) {
        canvas_fill(canvas, (WeftRect){0, 0, canvas->width, 3}, canvas->theme->grid, 1);
        canvas_fill(canvas,
                    (WeftRect){0, 0, canvas->width * (double)last->step / (double)last->total_steps, 3},
                    canvas->theme->accent, 1);
    }
    if (document->run && (!document->feed || !document->follows_job))
        draw_cursor(canvas, plot, (double)document->run->event.step + 1, canvas->theme->faint);
}

/* A line for each curve, about its first point from the pointer on, or else its last. */
static char *describe(const Plot *plot) {
    const WeftDocument *document = plot->document;
    GString *text = g_string_new(NULL);
    for (guint i = 0; history_at(document, i / 2); i++) {
        const History *history = history_at(document, i / 2);
        const WeftLossEvent *loss = (const WeftLossEvent *)history->losses[i % 2]->data,
                            *last = history_last_loss(history, i % 2);
        if (!last)
            continue;
        while (loss < last && (double)loss->step + 0.5 < plot_value(plot, plot->pointer.x))
            loss++;
        g_autofree char *key = key_of(loss);
        g_string_append(text, text->len ? "\n" : "");
        if (i >= 2)
            g_string_append_printf(text, "%s: ", ((Rival *)document->rivals->pdata[i / 2 - 1])->title);
        g_string_append_printf(text, "step %s · %s", phrase_count(loss->step, "").text, key);
        if (loss->total_steps && !loss->is_held_out)
            g_string_append_printf(text, " · rate %.3g", loss->learning_rate);
        if (!isnan(loss->gradient_norm) && !loss->is_held_out)
            g_string_append_printf(text, " · gradient norm %.3g", loss->gradient_norm);
    }
    return g_string_free(text, FALSE);
}

static void pick(const Plot *plot) {
    weft_document_show_step(plot->document, plot_value(plot, plot->pointer.x));
}

const ChartKind loss_chart = {
    "loss",
    "Train the model to see its loss",
    CHANGED_LOSS | CHANGED_RUN | CHANGED_JOB,
    .left = 56,
    .right = 12,
    .least_range = 4,
    extent,
    whole_number,
    draw,
    describe,
    pick,
};
