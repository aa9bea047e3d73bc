/* The arena: each buffer at its offset for the steps that it lives, and beside it those alive at one step. */
#include "draw/chart.h"
#include "model/facts.h"
#include "model/sheet.h"

#include <math.h>

enum { LIST_WIDTH = 250, LIST_ROW = 16 };

static Range extent(const WeftDocument *document) {
    return (Range){0, document->plan && document->plan->arena_bytes ? document->plan->n_tasks : 0};
}

/* A limit that is far above the arena would squeeze it, and is only named. */
static double top_of(const WeftGraph *plan) {
    double arena = (double)plan->arena_bytes, limit = (double)weft_graph_arena_limit(plan);
    return limit > 0 && limit <= 4 * arena ? 1.12 * limit : arena;
}

static double y_of(const Plot *plot, double bytes) {
    return plot->area.y + (plot->area.height - 1) * (1 - bytes / top_of(plot->document->plan));
}

static WeftRect rect_of(const Plot *plot, const WeftGraphBuffer *buffer) {
    double left = round(MAX(plot_x(plot, buffer->first_step), 0));
    double right = round(MIN(plot_x(plot, buffer->last_step + 1), plot->area.x + plot->area.width + 1));
    double top = round(y_of(plot, (double)(buffer->offset + buffer->bytes))),
           bottom = round(y_of(plot, (double)buffer->offset));
    return (WeftRect){left, top, MAX(right - left, 1), MAX(bottom - top, 1)};
}

static int writer_of(const WeftGraph *plan, const WeftGraphBuffer *buffer) {
    return plan->tasks[plan->schedule[CLAMP(buffer->first_step, 0, plan->n_tasks - 1)]].node;
}

static bool is_selected(const WeftDocument *document, const WeftGraphBuffer *buffer) {
    const Selection *selection = &document->selection;
    if (selection->graph == document->plan && selection->value >= 0)
        return document->plan->values[selection->value].buffer == buffer - document->plan->buffers;
    int node = writer_of(document->plan, buffer);
    return node >= 0 && selection->in_plan[node];
}

/* The step at the playhead, else that of the selection, else the peak. */
static double focus(const WeftDocument *document) {
    const WeftGraph *plan = document->plan;
    double moment = weft_document_moment(document);
    int chosen = 0;
    for (int step = 0; step < plan->n_tasks; step++) {
        int task = plan->schedule[step], node = plan->tasks[task].node;
        if (moment < 0 && node >= 0 && document->selection.in_plan[node])
            return step;
        if (moment >= 0 ? run_progress(document->run, task, moment) > 0
                        : plan->live_bytes[step] > plan->live_bytes[chosen])
            chosen = step;
    }
    return chosen;
}

static int step_of_interest(const Plot *plot) {
    double step =
        rect_contains(plot->area, plot->pointer) ? plot_value(plot, plot->pointer.x) : focus(plot->document);
    return CLAMP((int)step, 0, plot->document->plan->n_tasks - 1);
}

/* A tensor that is alive at some step, on one replica or several. */
typedef struct {
    const WeftGraphBuffer *buffer;
    uint64_t copies;
} Alive;

static int by_size(gconstpointer left, gconstpointer right) {
    const Alive *a = left, *b = right;
    return (a->buffer->bytes * a->copies < b->buffer->bytes * b->copies) -
           (a->buffer->bytes * a->copies > b->buffer->bytes * b->copies);
}

static GArray *alive_at(const WeftGraph *plan, int step) {
    GArray *alive = g_array_new(FALSE, FALSE, sizeof(Alive));
    g_autofree guint *row_after = g_new0(guint, plan->n_values); /* by value; 0 until it has a row */
    for (const WeftGraphBuffer *buffer = plan->buffers; buffer < plan->buffers + plan->n_buffers; buffer++) {
        if (step < buffer->first_step || buffer->last_step < step)
            continue;
        if (buffer->value >= 0 && row_after[buffer->value]) {
            g_array_index(alive, Alive, row_after[buffer->value] - 1).copies++;
            continue;
        }
        g_array_append_vals(alive, &(Alive){buffer, 1}, 1);
        if (buffer->value >= 0)
            row_after[buffer->value] = alive->len;
    }
    g_array_sort(alive, by_size);
    return alive;
}

static void draw_list(const Canvas *canvas, const Plot *plot, int step) {
    const WeftGraph *plan = plot->document->plan;
    const Theme *theme = canvas->theme;
    g_autoptr(GArray) alive = alive_at(plan, step);
    g_autofree char *heading =
        g_strdup_printf("%s alive at step %d", phrase_count(alive->len, "tensors").text, step + 1);
    double left = canvas->width - LIST_WIDTH + 16, right = canvas->width - 12, y = RULER_HEIGHT / 2.0;
    canvas_text(canvas, left, y, ALIGN_LEFT, 0, theme->text, heading);
    canvas_text(canvas, right, y, ALIGN_RIGHT, 0, theme->text,
                phrase_bytes((double)plan->live_bytes[step]).text);
    canvas_fill(canvas, (WeftRect){left, RULER_HEIGHT, right - left, 1}, theme->grid, 1);
    for (guint i = 0; i < alive->len && (y = RULER_HEIGHT + (i + 0.75) * LIST_ROW) < canvas->height - 8;
         i++) {
        const WeftGraphBuffer *buffer = g_array_index(alive, Alive, i).buffer;
        uint64_t copies = g_array_index(alive, Alive, i).copies;
        g_autofree char *size =
            g_strdup_printf("%s%s%s", copies > 1 ? phrase_count(copies, "").text : "",
                            copies > 1 ? " × " : "", phrase_bytes((double)buffer->bytes).text);
        WeftColour colour = is_selected(plot->document, buffer) ? theme->accent : theme->faint;
        double taken = canvas_text(canvas, right, y, ALIGN_RIGHT, 0, colour, size);
        canvas_text(canvas, left, y, ALIGN_LEFT, right - left - MAX(taken, 48) - 10, colour,
                    value_title(plan, buffer->value));
    }
}

static WeftPaint paint_of(const Canvas *canvas, const WeftGraph *plan, const WeftGraphBuffer *buffer) {
    int node = writer_of(plan, buffer);
    return weft_role_paint(node < 0 ? WEFT_ROLE_TRANSFER : plan->nodes[node].role, canvas->is_dark);
}

static void draw_buffer(const Canvas *canvas, const Plot *plot, const WeftGraphBuffer *buffer) {
    WeftPaint paint = paint_of(canvas, plot->document->plan, buffer);
    WeftRect rect = rect_of(plot, buffer);
    bool is_marked = is_selected(plot->document, buffer);
    canvas_fill(canvas, rect, is_marked ? canvas->theme->accent : paint.stroke, is_marked ? 1 : 0.55);
    if (rect.width > 2 && rect.height > 2)
        canvas_fill(canvas, (WeftRect){rect.x + 1, rect.y + 1, rect.width - 2, rect.height - 2}, paint.fill,
                    is_marked ? 0.45 : 1);
}

/* A name stands on its buffer's own colour, over the line. */
static void name_buffer(const Canvas *canvas, const Plot *plot, const WeftGraphBuffer *buffer) {
    WeftRect rect = rect_of(plot, buffer);
    if (rect.width <= 70 || rect.height <= 13)
        return;
    const WeftGraph *plan = plot->document->plan;
    WeftColour fill = paint_of(canvas, plan, buffer).fill;
    if (is_selected(plot->document, buffer))
        fill = weft_colour_mix(canvas->theme->accent, fill, 0.45);
    double middle = rect.y + rect.height / 2;
    canvas_fill(canvas, (WeftRect){rect.x + 3, middle - 6, rect.width - 6, 12}, fill, 0.85);
    canvas_text(canvas, MAX(rect.x, plot->area.x) + 4, middle, ALIGN_LEFT, rect.width - 8,
                canvas->theme->text, value_title(plan, buffer->value));
}

static void draw_limit(const Canvas *canvas, const Plot *plot) {
    const WeftGraph *plan = plot->document->plan;
    double room = (double)weft_graph_arena_limit(plan), y = round(y_of(plot, room)) + 0.5;
    if (room == 0)
        return;
    bool is_in_sight = y >= plot->area.y;
    g_autofree char *label =
        g_strdup_printf("%sthe limit of %s leaves the arena %s", is_in_sight ? "" : "↑ ",
                        phrase_bytes((double)plan->memory_limit).text, phrase_bytes(room).text);
    canvas_text(canvas, plot->area.x + 4, is_in_sight ? y - 8 : plot->area.y + 8, ALIGN_LEFT,
                plot->area.width - 8, canvas->theme->alarm, label);
    for (int x = (int)plot->area.x; is_in_sight && (float)x < plot->area.x + plot->area.width - 6; x += 10)
        canvas_fill(canvas, (WeftRect){(float)x, y - 1.5, 6, 2}, canvas->theme->alarm, 1);
}

static void draw(const Canvas *canvas, const Plot *plot) {
    const WeftGraph *plan = plot->document->plan;
    double arena = (double)plan->arena_bytes,
           level = exp2(ceil(log2(MAX(top_of(plan) * 26 / plot->area.height, 1))));
    for (int i = 0; i * level <= top_of(plan); i++)
        draw_level(canvas, plot, y_of(plot, i * level), phrase_bytes(i * level).text);
    clip_to_area(canvas, plot);
    for (const WeftGraphBuffer *buffer = plan->buffers; buffer < plan->buffers + plan->n_buffers; buffer++)
        if (buffer->last_step + 1 > plot->range.from && buffer->first_step < plot->range.to)
            draw_buffer(canvas, plot, buffer);
    for (int step = (int)plot->range.from; step < MIN(plot->range.to, plan->n_tasks); step++)
        for (int side = 0; side < 2; side++)
            cairo_line_to(canvas->cr, round(plot_x(plot, step + side)) + 0.5,
                          round(y_of(plot, (double)plan->live_bytes[step])) + 0.5);
    canvas_colour(canvas, canvas->theme->text, 0.7);
    cairo_set_line_width(canvas->cr, 1);
    cairo_stroke(canvas->cr);
    for (const WeftGraphBuffer *buffer = plan->buffers; buffer < plan->buffers + plan->n_buffers; buffer++)
        if (buffer->last_step + 1 > plot->range.from && buffer->first_step < plot->range.to)
            name_buffer(canvas, plot, buffer);
    cairo_restore(canvas->cr);

    draw_limit(canvas, plot);
    int step = step_of_interest(plot);
    draw_cursor(canvas, plot, step + 0.5, canvas->theme->accent);
    draw_list(canvas, plot, step);
    const Run *run = plot->document->run;
    g_autofree char *caption =
        g_strdup_printf("An arena of %s, by step of the schedule%s", phrase_bytes(arena).text,
                        plan->is_partial                        ? ". Partial: only a run plans the rest."
                        : run && run->event.pipeline_stages > 1 ? ", one stage of the pipeline after another"
                        : plot->area.width > 420                ? ". The line is the sum of what is alive."
                                                                : "");
    canvas_text(canvas, plot->area.x, canvas->height - LEGEND_HEIGHT / 2.0, ALIGN_LEFT, 0,
                canvas->theme->faint, caption);
}

static const WeftGraphBuffer *pointed_buffer(const Plot *plot) {
    const WeftGraph *plan = plot->document->plan;
    if (plot->pointer.x > plot->area.x + plot->area.width) {
        g_autoptr(GArray) alive = alive_at(plan, step_of_interest(plot));
        double row = (plot->pointer.y - RULER_HEIGHT) / (double)LIST_ROW - 0.25;
        return row >= 0 && row < alive->len ? g_array_index(alive, Alive, (guint)row).buffer : NULL;
    }
    for (const WeftGraphBuffer *buffer = plan->buffers; buffer < plan->buffers + plan->n_buffers; buffer++)
        if (rect_contains(rect_of(plot, buffer), plot->pointer))
            return buffer;
    return NULL;
}

static char *describe(const Plot *plot) {
    const WeftGraph *plan = plot->document->plan;
    const WeftGraphBuffer *buffer = pointed_buffer(plot);
    return !buffer
               ? NULL
               : g_strdup_printf("%s %s\n%s at offset %s · steps %d to %d", value_title(plan, buffer->value),
                                 buffer->value < 0 ? "" : plan->values[buffer->value].type_text,
                                 phrase_bytes((double)buffer->bytes).text,
                                 phrase_count(buffer->offset, "").text, buffer->first_step + 1,
                                 buffer->last_step + 1);
}

static void pick(const Plot *plot) {
    const WeftGraph *plan = plot->document->plan;
    const WeftGraphBuffer *buffer = pointed_buffer(plot);
    weft_document_select(plot->document, plan, buffer && buffer->value < 0 ? writer_of(plan, buffer) : -1,
                         buffer ? buffer->value : -1);
}

const ChartKind memory_chart = {
    "memory",
    "There is no memory plan to show",
    CHANGED_RUN | CHANGED_SELECTION | CHANGED_PLAYHEAD,
    .left = 70,
    .right = LIST_WIDTH,
    .least_range = 4,
    extent,
    whole_number,
    draw,
    describe,
    pick,
    focus,
};
