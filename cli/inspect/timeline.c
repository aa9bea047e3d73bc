/* The report's timeline: a lane for each worker of each rank, with the critical path and the gaps. */
#include "inspect/charts.h"
#include "inspect/pictures.h"
#include "inspect/profile.h"
#include "inspect/trace.h"

#include <math.h>
#include <stdlib.h>

enum { LANE_HEIGHT = 26, HEADING_HEIGHT = 20, NAMED_KERNELS = 7, NARROWEST_GAP = 2 };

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

typedef struct {
    Chart chart;
    const RecordedRun *run;
    Kernels kernels; /* none if spans are coloured by role */
    WeftNodeTime *times;
} Timeline;

static double x_at(const Timeline *t, uint64_t ns) {
    return x_of(&t->chart, (double)(ns - t->run->run.start_ns) / 1e6);
}

static const WeftGraphNode *node_at(const WeftGraph *plan, int index) {
    static const WeftGraphNode copy = {.name = "", .type = "Copy", .role = WEFT_ROLE_TRANSFER};
    return index < 0 ? &copy : &plan->nodes[index];
}

static void write_name(FILE *page, const WeftGraphNode *node) {
    html_text(page, name_label(*node->name ? node->name : node->type).text);
}

/* `next` may be NULL. */
static void write_gap(const Timeline *t, uint64_t from_ns, const WeftSpan *next, double top) {
    const WeftGraph *plan = t->run->plan;
    FILE *page = t->chart.page;
    uint64_t to_ns = next ? next->start_ns : t->run->run.end_ns;
    if (t->run->run.dropped_spans || x_at(t, to_ns) - x_at(t, from_ns) < NARROWEST_GAP)
        return;
    fprintf(page,
            "<rect class=\"gap\" x=\"%.2f\" y=\"%.0f\" width=\"%.2f\" height=\"%d\"><title>idle for %.3g ms",
            x_at(t, from_ns), top + 2, x_at(t, to_ns) - x_at(t, from_ns), LANE_HEIGHT - 4,
            (double)(to_ns - from_ns) / 1e6);
    int node = next ? plan->tasks[next->task].node : -1;
    int awaited = node < 0 || plan->tasks[next->task].replica ? -1 : t->times[node].awaited;
    if (next) {
        fputs("; next is ", page);
        write_name(page, node_at(plan, node));
    }
    if (awaited >= 0 && t->times[awaited].end_ns > from_ns) {
        fputs(", which waits for ", page);
        write_name(page, node_at(plan, awaited));
    }
    fputs("</title></rect>\n", page);
}

static void write_span(const Timeline *t, const WeftSpan *span, double left, double width, double top) {
    FILE *page = t->chart.page;
    const WeftGraphTask *task = &t->run->plan->tasks[span->task];
    const WeftGraphNode *node = node_at(t->run->plan, task->node);
    WeftPaint paint = t->kernels.count ? weft_worker_paint(place_among(&t->kernels, node->type), false)
                                       : weft_role_paint(node->role, false);
    fprintf(page, "<rect x=\"%.2f\" y=\"%.0f\" width=\"%.2f\" height=\"%d\" fill=\"#%06x\"><title>", left,
            top + 2, width, LANE_HEIGHT - 4, paint.stroke);
    write_name(page, node);
    fprintf(page, ": %.3g µs%s</title></rect>\n", (double)(span->end_ns - span->start_ns) / 1e3,
            span->stolen ? ", stolen" : "");
    if (task->node >= 0 && !task->replica && t->times[task->node].is_critical)
        fprintf(page, "<path class=\"critical\" d=\"M%.2f %.0fh%.2f\"/>\n", left, top + 3, width);
}

static void write_lane(const Timeline *t, const RunRank *rank, unsigned worker, double top) {
    const RecordedRun *run = t->run;
    fprintf(t->chart.page, "<text x=\"%d\" y=\"%.0f\" text-anchor=\"end\">%s</text>\n", LEFT - 8, top + 16,
            worker == rank->threads ? "network" : worker_label(worker, rank->threads).text);
    double covered = 0;
    uint64_t reached_ns = run->run.start_ns;
    for (const WeftSpan *span = run->spans; span < run->spans + run->n_spans; span++) {
        if (span->worker != rank->first_lane + worker)
            continue;
        write_gap(t, reached_ns, span, top);
        reached_ns = span->end_ns;
        double left = x_at(t, span->start_ns), right = x_at(t, span->end_ns);
        if (right < covered)
            continue;
        covered = fmax(right, left + 0.4);
        write_span(t, span, left, covered - left, top);
    }
    write_gap(t, reached_ns, NULL, top);
}

static bool has_lane(const RecordedRun *run, const RunRank *rank, unsigned worker) {
    for (size_t i = 0; worker >= rank->threads && i < run->n_spans; i++)
        if (run->spans[i].worker == rank->first_lane + worker)
            return true;
    return worker < rank->threads;
}

/* Returns where they end. Without a page, it only measures. */
static double write_lanes(const Timeline *t) {
    const RecordedRun *run = t->run;
    double top = TOP;
    for (const RunRank *rank = run->ranks; rank < run->ranks + run->n_ranks; rank++) {
        if (run->n_ranks > 1 && t->chart.page)
            fprintf(t->chart.page, "<text class=\"rank\" x=\"0\" y=\"%.0f\">%s</text>\n", top + 14,
                    rank_label(run, rank).text);
        top += run->n_ranks > 1 ? HEADING_HEIGHT : 0;
        for (unsigned worker = 0; worker < rank->threads + 2; worker++) {
            if (!has_lane(run, rank, worker))
                continue;
            if (t->chart.page)
                write_lane(t, rank, worker, top);
            top += LANE_HEIGHT;
        }
    }
    return top;
}

static void write_solid_key(FILE *page, WeftPaint paint, const char *text) {
    write_key(page, (WeftPaint){paint.stroke, paint.stroke}, text);
}

static void write_keys(const Timeline *t) {
    const Kernels *kernels = &t->kernels;
    for (unsigned i = 0; i < kernels->count + (kernels->count == NAMED_KERNELS); i++)
        write_solid_key(t->chart.page, weft_worker_paint(i, false),
                        i < NAMED_KERNELS ? name_label(kernels->names[i]).text : "other");
    for (WeftRole role = 0; !kernels->count && role < WEFT_ROLE_COUNT; role++)
        if (has_role(t->run->plan, role))
            write_solid_key(t->chart.page, weft_role_paint(role, false), weft_role_name(role));
}

/* What matters among ranks is who computes, and in which pass. */
void html_timeline(FILE *page, const History *history, const RecordedRun *run) {
    uint64_t critical_ns, length_ns = run->run.end_ns - run->run.start_ns;
    AUTO_FREE WeftNodeTime *times = time_nodes(run, 0, &critical_ns);
    Timeline t = {.run = run, .times = times};
    if (run->n_ranks == 1)
        t.kernels = slowest_kernels(history);
    t.chart = (Chart){page, {0, (double)length_ns / 1e6, " ms"}, .bottom = write_lanes(&t)};
    open_chart(&t.chart, "What each worker ran", 0);
    write_lanes(&t);
    fputs("</svg>\n<p>", page);
    write_keys(&t);
    fputs("</p>\n", page);
    if (critical_ns)
        fprintf(page,
                "<p>A dark top edge marks the critical path, the chain of dependent nodes that took longest: "
                "%.0f%% of the run.</p>\n",
                fmin(100 * (double)critical_ns / (double)length_ns, 100));
}

static void write_rank(FILE *page, const RecordedRun *run, const RunRank *rank) {
    AUTO_FREE WeftSpan *work = allocate(run->n_spans + 1, sizeof *work);
    double length = fmax((double)(run->run.end_ns - run->run.start_ns), 1), busy = 0, exchanging = 0;
    size_t count = 0;
    for (const WeftSpan *span = run->spans; span < run->spans + run->n_spans; span++) {
        unsigned worker = span->worker - rank->first_lane; /* huge for an earlier rank's */
        if (worker < rank->threads)
            work[count++] = *span, busy += (double)(span->end_ns - span->start_ns);
        exchanging += worker == rank->threads ? (double)(span->end_ns - span->start_ns) : 0;
    }
    AUTO_FREE char *exchanges = format_text(exchanging > 0 ? "%.0f%%" : "–", 100 * exchanging / length);
    fprintf(page,
            "<tr><td>%s</td><td class=\"n\">%u</td><td class=\"n\">%.0f%%</td><td class=\"n\">%.0f%%</td>"
            "<td class=\"n\">%s</td><td class=\"n\">%s</td></tr>\n",
            rank_label(run, rank).text, rank->threads, 100 * busy / length / rank->threads,
            100 * (1 - (double)weft_spans_covered_ns(work, count) / length), exchanges,
            size_label(rank->peak_resident_bytes).text);
}

void html_ranks(FILE *page, const RecordedRun *run) {
    fputs(
        "<table>\n<tr><th>Process</th><th class=\"n\">Workers</th><th class=\"n\">Busy</th>"
        "<th class=\"n\">Bubbles</th><th class=\"n\">In collectives</th><th class=\"n\">Peak resident</th></tr>\n",
        page);
    for (size_t i = 0; i < run->n_ranks; i++)
        write_rank(page, run, &run->ranks[i]);
    fputs("</table>\n", page);
}
