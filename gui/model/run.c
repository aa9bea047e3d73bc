#include "model/run.h"

#include "model/kinship.h"

enum { MOST_THREADS = 4096 };

Run *run_new(const WeftGraph *plan, const WeftRunEvent *event) {
    Run *run = g_rc_box_new(Run);
    *run = (Run){.plan = weft_graph_retain(plan), .parts = graph_array_new(), .event = *event};
    run_begin_part(run, plan, event);
    return run;
}

static void add_rank(Run *run, const WeftRunEvent *event) {
    RunRank rank = {event->rank, event->pipeline_stage, MIN(event->threads, MOST_THREADS), run->n_lanes};
    run->ranks = g_renew(RunRank, run->ranks, run->n_ranks + 1);
    run->ranks[run->n_ranks++] = rank;
    run->n_lanes += rank.threads + 2, run->n_workers += rank.threads;
    run->lanes = g_renew(GArray *, run->lanes, run->n_lanes);
    for (unsigned lane = rank.first_lane; lane < run->n_lanes; lane++)
        run->lanes[lane] = g_array_new(FALSE, FALSE, sizeof(WeftSpan));
}

/* For a rank that began before those that are there. */
static void begin_earlier(Run *run, uint64_t by_ns) {
    run->event.start_ns -= by_ns, run->length_ns += by_ns;
    for (unsigned lane = 0; lane < run->n_lanes; lane++)
        for (guint i = 0; i < run->lanes[lane]->len; i++) {
            WeftSpan *span = &g_array_index(run->lanes[lane], WeftSpan, i);
            span->start_ns += by_ns, span->end_ns += by_ns;
        }
    for (WeftTaskTime *task = run->tasks; task < run->tasks + run->n_tasks; task++)
        if (task->tiles_done)
            task->start_ns += by_ns, task->end_ns += by_ns;
}

void run_begin_part(Run *run, const WeftGraph *plan, const WeftRunEvent *event) {
    if (event->start_ns < run->event.start_ns)
        begin_earlier(run, run->event.start_ns - event->start_ns);
    if (!run->n_ranks || event->rank > run->ranks[run->n_ranks - 1].rank)
        add_rank(run, event);
    run->is_finished = false;
    run->part = (PartStart){0};
    for (guint i = 0; i < run->parts->len; i++) {
        const WeftGraph *part = run->parts->pdata[i];
        if (part == plan)
            return;
        run->part.node += part->n_nodes, run->part.value += part->n_values, run->part.task += part->n_tasks;
    }
    run->needs_join = run->parts->len > 0;
    g_ptr_array_add(run->parts, (gpointer)weft_graph_retain(plan));
    run->tasks = g_renew(WeftTaskTime, run->tasks, run->n_tasks + plan->n_tasks);
    for (const WeftGraphTask *task = plan->tasks; task < plan->tasks + plan->n_tasks; task++) {
        run->tasks[run->n_tasks++] = (WeftTaskTime){0};
        run->replicas = MAX(run->replicas, task->replica + 1);
    }
}

bool run_join(Run *run, const GPtrArray *others) {
    const GPtrArray *parts = run->parts;
    for (guint i = 0; run->needs_join && i < others->len; i++) {
        const Run *other = others->pdata[i];
        if (!other->needs_join && other->parts->len == parts->len &&
            memcmp(other->parts->pdata, parts->pdata, parts->len * sizeof(gpointer)) == 0) {
            hold_graph(&run->plan, other->plan);
            run->needs_join = false;
        }
    }
    const WeftGraph *joined;
    if (run->needs_join &&
        weft_graph_join((const WeftGraph *const *)parts->pdata, parts->len, &joined, NULL) == WEFT_OK) {
        weft_graph_free(run->plan);
        run->plan = joined, run->needs_join = false;
    }
    return !run->needs_join;
}

Run *run_ref(Run *run) {
    return g_rc_box_acquire(run);
}

static void clear_run(gpointer data) {
    Run *run = data;
    for (unsigned lane = 0; lane < run->n_lanes; lane++)
        g_array_unref(run->lanes[lane]);
    g_free(run->lanes);
    g_free(run->ranks);
    g_free(run->tasks);
    g_ptr_array_unref(run->parts);
    weft_graph_free(run->plan);
}

void run_unref(Run *run) {
    g_rc_box_release_full(run, clear_run);
}

static uint64_t own_time(const Run *run, uint64_t ns) {
    return ns - MIN(ns, run->event.start_ns + (run->event.ranks > 1 ? 0 : run->paused_ns));
}

void run_add_spans(Run *run, const WeftSpan *spans, size_t n_spans) {
    const RunRank *rank = &run->ranks[run->n_ranks - 1];
    for (size_t i = 0; i < n_spans; i++) {
        WeftSpan span = spans[i];
        span.task += (WeftTaskId)run->part.task;
        span.start_ns = own_time(run, span.start_ns);
        span.end_ns = MAX(own_time(run, span.end_ns), span.start_ns);
        g_array_append_val(run->lanes[rank->first_lane + MIN(span.worker, rank->threads + 1)], span);
        weft_task_time_add(&run->tasks[span.task], &span);
        run->length_ns = MAX(run->length_ns, span.end_ns);
        run->busy_ns += span.worker < rank->threads ? span.end_ns - span.start_ns : 0;
        run->n_stolen += span.stolen;
    }
    run->n_spans += n_spans;
}

void run_end_part(Run *run, const WeftRunEvent *event) {
    run->event.dropped_spans += event->dropped_spans;
    run->length_ns = MAX(run->length_ns, own_time(run, event->end_ns));
    run->is_finished = !event->continues;
    run->ranks[run->n_ranks - 1].peak_resident_bytes = event->peak_resident_bytes;
}

const RunRank *run_rank_of(const Run *run, unsigned lane) {
    const RunRank *rank = run->ranks;
    while (rank + 1 < run->ranks + run->n_ranks && rank[1].first_lane <= lane)
        rank++;
    return rank;
}

Phrase run_rank_name(const Run *run, const RunRank *rank) {
    Phrase name;
    g_snprintf(name.text, sizeof name.text, run->event.pipeline_stages > 1 ? "rank %u · stage %u" : "rank %u",
               rank->rank, rank->pipeline_stage);
    return name;
}

guint run_find_span(const Run *run, unsigned lane, double ns) {
    return run_find_later_span(run, lane, ns, 0);
}

/* It gallops first, since a walk along the pixels finds the next span near the last, and in the cache. */
guint run_find_later_span(const Run *run, unsigned lane, double ns, guint low) {
    guint high = low, count = run->lanes[lane]->len;
    for (guint reach = 32;
         high < count && (double)g_array_index(run->lanes[lane], WeftSpan, high).end_ns <= ns; reach *= 4)
        low = high + 1, high = MIN(high + reach, count);
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if ((double)g_array_index(run->lanes[lane], WeftSpan, middle).end_ns > ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

const WeftSpan *run_span_at(const Run *run, unsigned lane, double ns) {
    guint i = run_find_span(run, lane, ns);
    const WeftSpan *span = i < run->lanes[lane]->len ? &g_array_index(run->lanes[lane], WeftSpan, i) : NULL;
    return span && (double)span->start_ns <= ns ? span : NULL;
}

double run_progress(const Run *run, int task, double ns) {
    const WeftTaskTime *time = &run->tasks[task];
    if (!time->tiles_done || ns < (double)time->start_ns)
        return 0;
    if (ns >= (double)time->end_ns)
        return MIN(1, (double)time->tiles_done / MAX(run->plan->tasks[task].tiles, 1));
    return (ns - (double)time->start_ns + 1) / (double)(time->end_ns - time->start_ns + 1);
}
