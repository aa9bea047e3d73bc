/* A lane for each worker, and below them the memory in use. Its cost follows the pixels, not the spans. */
#include "draw/batch.h"
#include "draw/chart.h"
#include "model/facts.h"
#include "model/sheet.h"
#include "model/waits.h"

#include <math.h>

enum { HUES = 6, TALLEST_LANE = 44, NAMED_WIDTH = 90, TRACK_GAP = 6, RANK_WIDTH = 58 };

typedef struct {
    const Canvas *canvas;
    const Plot *plot;
    const Run *run;
    const char *types[HUES]; /* the operators that have a hue of their own */
    bool dims_others;
    double moment;
} Frame;

static Range extent(const WeftDocument *document) {
    return (Range){0, document->run && document->run->n_spans ? (double)document->run->length_ns : 0};
}

/* ---- Lanes ---- */

static bool is_shown(const Run *run, unsigned lane) {
    const RunRank *rank = run_rank_of(run, lane);
    return lane < rank->first_lane + rank->threads || run->lanes[lane]->len;
}

/* With a `lane` of n_lanes, the memory track, which several ranks have no room for. */
static WeftRect lane_rect(const Plot *plot, unsigned lane) {
    const Run *run = plot->document->run;
    bool has_ranks = run->n_ranks > 1;
    unsigned above = 0, all = !has_ranks;
    for (const RunRank *rank = run->ranks; rank < run->ranks + run->n_ranks; rank++)
        for (unsigned other = rank->first_lane; other < rank->first_lane + rank->threads + 2; other++)
            if (other < rank->first_lane + rank->threads || run->lanes[other]->len)
                all++, above += other < lane;
    float gaps = (float)run->n_ranks * TRACK_GAP, room = plot->area.height - MIN(gaps, plot->area.height / 4);
    float height = MIN(room / (float)all, TALLEST_LANE),
          gap = (plot->area.height - room) / (float)run->n_ranks;
    height = height > 2 ? floorf(height) : height;
    unsigned ranks_above =
        lane == run->n_lanes ? run->n_ranks : (unsigned)(run_rank_of(run, lane) - run->ranks);
    float top = plot->area.y + (float)above * height + floorf((float)ranks_above * gap);
    if (lane == run->n_lanes)
        return (WeftRect){plot->area.x, top, plot->area.width,
                          has_ranks ? 0 : plot->area.y + plot->area.height - top};
    return (WeftRect){plot->area.x, top, plot->area.width, height - (height > 8 ? 3 : height > 2)};
}

static Phrase lane_name(const Run *run, unsigned lane) {
    const RunRank *rank = run_rank_of(run, lane);
    unsigned worker = lane - rank->first_lane;
    Phrase name;
    g_snprintf(name.text, sizeof name.text,
               worker < rank->threads    ? "worker %u"
               : worker == rank->threads ? "network"
                                         : "I/O",
               worker);
    return name;
}

static float margin(const WeftDocument *document) {
    return document->run && document->run->n_ranks > 1 ? RANK_WIDTH : 0;
}

/* A bracket beside its lanes, and its name. */
static void draw_rank(const Frame *f, const RunRank *rank) {
    const Theme *theme = f->canvas->theme;
    unsigned last = rank->first_lane + rank->threads + 1;
    while (last > rank->first_lane && !is_shown(f->run, last))
        last--;
    WeftRect first = lane_rect(f->plot, rank->first_lane), end = lane_rect(f->plot, last);
    float height = end.y + end.height - first.y, middle = first.y + height / 2;
    bool has_stage = f->run->event.pipeline_stages > 1 && height >= 26;
    g_autofree char *name = g_strdup_printf("rank %u", rank->rank),
                    *stage = g_strdup_printf("stage %u", rank->pipeline_stage);
    canvas_fill(f->canvas, (WeftRect){RANK_WIDTH + 2, first.y, 2, height}, theme->faint, 0.5);
    if (height >= 10)
        canvas_text(f->canvas, 10, middle - 7.0 * has_stage, ALIGN_LEFT, 0, theme->text, name);
    if (has_stage)
        canvas_text(f->canvas, 10, middle + 7, ALIGN_LEFT, 0, theme->faint, stage);
}

static const WeftGraphNode *node_of(const Run *run, uint32_t task) {
    int node = run->plan->tasks[task].node;
    return node < 0 ? NULL : &run->plan->nodes[node];
}

/* ---- Colours ---- */

static void rank_types(Frame *f) {
    const Profile *profile = f->plot->document->profile;
    g_autoptr(GHashTable) sums = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    const WeftGraph *plan = profile ? profile->plan : f->run->plan;
    for (int n = 0; n < plan->n_nodes; n++) {
        double *sum = g_hash_table_lookup(sums, plan->nodes[n].type);
        if (!sum)
            g_hash_table_insert(sums, (gpointer)plan->nodes[n].type, sum = g_new0(double, 1));
        *sum += profile ? profile->node_ns[n] : 1;
    }
    for (int hue = 0; hue < HUES; hue++) {
        GHashTableIter each;
        double most = 0;
        g_hash_table_iter_init(&each, sums);
        for (gpointer type, sum; g_hash_table_iter_next(&each, &type, &sum);)
            if (*(double *)sum > most)
                most = *(double *)sum, f->types[hue] = type;
        if (f->types[hue])
            g_hash_table_remove(sums, f->types[hue]);
    }
}

static WeftPaint paint_of(const Frame *f, uint32_t task) {
    const WeftGraphNode *node = node_of(f->run, task);
    bool is_dark = f->canvas->is_dark;
    if (!node || f->plot->document->tint == TINT_BY_ROLE || node->role == WEFT_ROLE_COLLECTIVE)
        return weft_role_paint(node ? node->role : WEFT_ROLE_TRANSFER, is_dark);
    if (f->plot->document->tint == TINT_BY_REPLICA)
        return weft_worker_paint((unsigned)f->run->plan->tasks[task].replica % HUES, is_dark);
    unsigned hue = 0;
    while (hue < HUES && g_strcmp0(f->types[hue], node->type) != 0)
        hue++;
    return weft_worker_paint(hue, is_dark);
}

static void draw_legend(const Frame *f) {
    const Canvas *canvas = f->canvas;
    SpanTint tint = f->plot->document->tint;
    double x = f->plot->area.x, y = canvas->height - LEGEND_HEIGHT / 2.0, end = canvas->width - 150;
    for (unsigned hue = 0; tint == TINT_BY_OPERATOR && hue < HUES && f->types[hue] && x < end; hue++)
        x = canvas_key(canvas, x, y, weft_worker_paint(hue, canvas->is_dark), f->types[hue]);
    for (int replica = 0; tint == TINT_BY_REPLICA && replica < f->run->replicas && x < end; replica++) {
        g_autofree char *name = g_strdup_printf("replica %d", replica);
        x = canvas_key(canvas, x, y, weft_worker_paint((unsigned)replica % HUES, canvas->is_dark), name);
    }
    for (WeftRole role = 0; role < WEFT_ROLE_COUNT && x < end; role++)
        if ((tint == TINT_BY_ROLE || role == WEFT_ROLE_COLLECTIVE) && count_role(f->run->plan, role))
            x = canvas_key(canvas, x, y, weft_role_paint(role, canvas->is_dark), weft_role_name(role));
    if (f->run->n_stolen) {
        canvas_fill(canvas, (WeftRect){round(x), round(y) - 1, 10, 2}, canvas->theme->text, 0.75);
        canvas_text(canvas, x + 14, y, ALIGN_LEFT, 0, canvas->theme->faint, "stolen");
    }
}

/* ---- Spans ---- */

/* A span where it is drawn. Of those that share a pixel, the first stands for all. */
typedef struct {
    const WeftSpan *span;
    WeftRect rect;
    bool is_selected, is_dim;
} Slice;

static GArray *slices_of(const Frame *f, unsigned lane, WeftRect track) {
    const Plot *plot = f->plot;
    const GArray *spans = f->run->lanes[lane];
    GArray *slices = g_array_new(FALSE, FALSE, sizeof(Slice));
    double x = track.x, end = track.x + track.width;
    for (guint i = 0;
         x < end && (i = run_find_later_span(f->run, lane, plot_value(plot, x + 0.5), i)) < spans->len;) {
        const WeftSpan *span = &g_array_index(spans, WeftSpan, i);
        double left = MAX(floor(plot_x(plot, (double)span->start_ns) + 0.5), x);
        x = MAX(MIN(floor(plot_x(plot, (double)span->end_ns) + 0.5), end), left + 1);
        int node = f->run->plan->tasks[span->task].node;
        Slice slice = {span,
                       {left, track.y, x - left, track.height},
                       node >= 0 && plot->document->selection.in_plan[node]};
        slice.is_dim =
            (f->dims_others && !slice.is_selected) || (f->moment >= 0 && (double)span->start_ns > f->moment);
        if (left < end)
            g_array_append_val(slices, slice);
    }
    return slices;
}

static void add_slice(const Frame *f, const Slice *slice, Batch *fills, Batch *marks) {
    const Theme *theme = f->canvas->theme;
    WeftRect rect = slice->rect;
    WeftPaint paint = paint_of(f, slice->span->task);
    double fading = slice->is_dim ? 0.6 : 0;
    bool is_narrow = rect.width <= 3;
    /* A box's fill is too faint where there is no outline. */
    WeftColour fill = weft_colour_mix(paint.fill, paint.stroke, f->canvas->is_dark || is_narrow ? 0.25 : 0);
    if (!is_narrow) {
        batch_add(fills, (WeftRect){rect.x, rect.y, 1, rect.height},
                  weft_colour_mix(paint.stroke, theme->band, 0.2 + fading));
        rect.x++, rect.width--;
    }
    batch_add(fills, rect,
              slice->is_selected && is_narrow ? theme->accent : weft_colour_mix(fill, theme->band, fading));
    if (slice->is_selected)
        batch_add(marks, (WeftRect){rect.x, rect.y, rect.width, MIN(4, rect.height / 2)}, theme->accent);
    if (slice->span->stolen)
        batch_add(marks, (WeftRect){rect.x, rect.y + rect.height - 2, rect.width, 2},
                  weft_colour_mix(theme->text, theme->band, 0.25 + fading));
}

static void label_slice(const Frame *f, const Slice *slice) {
    const WeftGraphNode *node = node_of(f->run, slice->span->task);
    const Theme *theme = f->canvas->theme;
    const char *type = node ? node->type : "copy";
    WeftRect rect = slice->rect;
    if (rect.height < 13 || rect.width < 6.5 * (double)strlen(type) + 6)
        return;
    bool has_name = node && rect.height >= 30 && rect.width > NAMED_WIDTH;
    WeftColour colour = slice->is_dim ? theme->faint : theme->text;
    double middle = rect.y + rect.height / 2;
    canvas_text(f->canvas, rect.x + 4, middle - 6.5 * has_name, ALIGN_LEFT, rect.width - 6, colour, type);
    if (has_name)
        canvas_text(f->canvas, rect.x + 4, middle + 6.5, ALIGN_LEFT, rect.width - 6,
                    weft_colour_mix(colour, theme->faint, 0.6), node->name);
}

static void draw_lane(const Frame *f, unsigned lane) {
    WeftRect track = lane_rect(f->plot, lane);
    g_autoptr(GArray) slices = slices_of(f, lane, track);
    Batch *fills = batch_new(), *marks = batch_new();
    canvas_fill(f->canvas, track, f->canvas->theme->grid, 0.3);
    for (guint i = 0; i < slices->len; i++)
        add_slice(f, &g_array_index(slices, Slice, i), fills, marks);
    batch_finish(fills, f->canvas);
    batch_finish(marks, f->canvas);
    for (guint i = 0; i < slices->len; i++)
        label_slice(f, &g_array_index(slices, Slice, i));
    if (track.height >= 10)
        canvas_text(f->canvas, track.x - 8, track.y + track.height / 2, ALIGN_RIGHT, 0,
                    f->canvas->theme->faint, lane_name(f->run, lane).text);
}

/* ---- Memory ---- */

/* What the plan has alive at the step of the task that was running; 0 between tasks. */
static uint64_t live_bytes_at(const Run *run, double ns) {
    uint64_t most = 0;
    for (unsigned lane = 0; lane < run->n_lanes && !most; lane++) {
        const WeftSpan *span = run_span_at(run, lane, ns);
        if (span)
            most = run->plan->live_bytes[run->plan->tasks[span->task].step];
    }
    return most;
}

static void draw_memory(const Frame *f) {
    WeftRect track = lane_rect(f->plot, f->run->n_lanes);
    const Canvas *canvas = f->canvas;
    double bottom = track.y + track.height, arena = (double)f->run->plan->arena_bytes, height = 0;
    if (track.height < 16 || arena == 0)
        return;
    cairo_move_to(canvas->cr, track.x, bottom);
    for (int x = 0; x <= track.width; x++) {
        double bytes = (double)live_bytes_at(f->run, plot_value(f->plot, track.x + (double)x)),
               before = height;
        height = bytes > 0 ? round(MIN(bytes / arena, 1) * (track.height - 1)) : height;
        if (height != before || x + 1 > track.width) {
            cairo_line_to(canvas->cr, track.x + (double)x, bottom - before);
            cairo_line_to(canvas->cr, track.x + (double)x, bottom - height);
        }
    }
    cairo_line_to(canvas->cr, track.x + track.width, bottom);
    canvas_colour(canvas, canvas->theme->faint, 0.25);
    cairo_fill(canvas->cr);
    bool is_tall = track.height >= 28;
    canvas_text(canvas, track.x - 8, track.y + track.height / 2 - 7 * is_tall, ALIGN_RIGHT, 0,
                canvas->theme->faint, "arena");
    if (is_tall)
        canvas_text(canvas, track.x - 8, track.y + track.height / 2 + 7, ALIGN_RIGHT, 0, canvas->theme->faint,
                    phrase_bytes(arena).text);
}

static void draw(const Canvas *canvas, const Plot *plot) {
    const WeftDocument *document = plot->document;
    Frame frame = {canvas, plot, document->run, .moment = document->playhead_ns};
    for (int n = 0; n < frame.run->plan->n_nodes; n++)
        frame.dims_others |= document->selection.in_plan[n] && document->state != JOB_PAUSED;
    if (document->tint == TINT_BY_OPERATOR)
        rank_types(&frame);
    for (unsigned lane = 0; lane < frame.run->n_lanes; lane++)
        if (is_shown(frame.run, lane))
            draw_lane(&frame, lane);
    for (unsigned i = 0; frame.run->n_ranks > 1 && i < frame.run->n_ranks; i++)
        draw_rank(&frame, &frame.run->ranks[i]);
    draw_memory(&frame);
    draw_legend(&frame);
    draw_cursor(canvas, plot, frame.moment, canvas->theme->alarm);
}

/* ---- Under the pointer ---- */

/* n_lanes if there is none. */
static unsigned pointed_lane(const Plot *plot) {
    const Run *run = plot->document->run;
    unsigned lane = 0;
    while (lane < run->n_lanes &&
           !(is_shown(run, lane) && rect_contains(lane_rect(plot, lane), plot->pointer)))
        lane++;
    return lane;
}

static const WeftSpan *pointed_span(const Plot *plot) {
    const Run *run = plot->document->run;
    unsigned lane = pointed_lane(plot);
    guint i = lane < run->n_lanes ? run_find_span(run, lane, plot_value(plot, plot->pointer.x)) : 0;
    if (lane == run->n_lanes || i == run->lanes[lane]->len)
        return NULL;
    const WeftSpan *span = &g_array_index(run->lanes[lane], WeftSpan, i);
    return plot_x(plot, (double)span->start_ns) <= plot->pointer.x + 2 ? span : NULL;
}

static char *describe(const Plot *plot) {
    const Run *run = plot->document->run;
    const WeftSpan *span = pointed_span(plot);
    if (!span && pointed_lane(plot) < run->n_lanes)
        return explain_idleness(run, pointed_lane(plot), plot_value(plot, plot->pointer.x));
    if (!span) {
        uint64_t bytes = live_bytes_at(run, plot_value(plot, plot->pointer.x));
        return bytes && run->n_ranks == 1 && plot->pointer.y > lane_rect(plot, run->n_lanes).y
                   ? g_strdup_printf("%s alive", phrase_bytes((double)bytes).text)
                   : NULL;
    }
    const WeftGraphNode *node = node_of(run, span->task);
    const WeftGraphTask *task = &run->plan->tasks[span->task];
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s %s\n%s · tiles %u to %u of %u", node ? node->type : "Copy of an output",
                    node ? node->name : "", phrase_duration((double)(span->end_ns - span->start_ns)).text,
                    span->first_tile + 1, span->first_tile + span->n_tiles, task->tiles);
    if (run->n_ranks > 1)
        g_string_append_printf(text, " · %s", run_rank_name(run, run_rank_of(run, pointed_lane(plot))).text);
    if (run->replicas > 1)
        g_string_append_printf(text, " · replica %d", task->replica);
    return g_string_free(g_string_append(text, span->stolen ? " · stolen" : ""), FALSE);
}

static void pick(const Plot *plot) {
    const WeftSpan *span = pointed_span(plot);
    const WeftGraph *plan = plot->document->run->plan;
    weft_document_select(plot->document, plan, span ? plan->tasks[span->task].node : -1, -1);
}

static double focus(const WeftDocument *document) {
    const Run *run = document->run;
    for (int task = 0; document->playhead_ns < 0 && task < run->plan->n_tasks; task++)
        if (run->plan->tasks[task].node >= 0 && document->selection.in_plan[run->plan->tasks[task].node] &&
            run->tasks[task].tiles_done)
            return (double)run->tasks[task].start_ns;
    return document->playhead_ns;
}

const ChartKind timeline_chart = {
    "timeline",
    "Run the model to see what each worker does",
    CHANGED_RUN | CHANGED_SELECTION | CHANGED_PLAYHEAD | CHANGED_PROFILE,
    .left = 70,
    .right = 12,
    .least_range = 1000,
    extent,
    phrase_duration,
    draw,
    describe,
    pick,
    focus,
    weft_document_set_playhead,
    margin,
};
