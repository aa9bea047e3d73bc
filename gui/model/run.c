#include "model/run.h"

#include "model/kinship.h"

enum { MOST_THREADS = 4096 };

Run *run_new(const WeftGraph *plan, const WeftRunEvent *event) {
    Run *run = g_rc_box_new(Run);
    *run = (Run){.plan = weft_graph_retain(plan),
                 .parts = graph_array_new(),
                 .event = *event,
                 .n_lanes = MIN(event->threads, MOST_THREADS) + 2};
    run->lanes = g_new(GArray *, run->n_lanes);
    for (unsigned lane = 0; lane < run->n_lanes; lane++)
        run->lanes[lane] = g_array_new(FALSE, FALSE, sizeof(WeftSpan));
    run_begin_part(run, plan);
    return run;
}

void run_begin_part(Run *run, const WeftGraph *plan) {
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
    run->tasks = g_renew(TaskTime, run->tasks, run->n_tasks + plan->n_tasks);
    for (const WeftGraphTask *task = plan->tasks; task < plan->tasks + plan->n_tasks; task++) {
        run->tasks[run->n_tasks++] = (TaskTime){0};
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
    g_free(run->tasks);
    g_ptr_array_unref(run->parts);
    weft_graph_free(run->plan);
}

void run_unref(Run *run) {
    g_rc_box_release_full(run, clear_run);
}

static uint64_t own_time(const Run *run, uint64_t ns) {
    return ns - MIN(ns, run->event.start_ns + run->paused_ns);
}

void run_add_spans(Run *run, const WeftSpan *spans, size_t n_spans) {
    for (size_t i = 0; i < n_spans; i++) {
        WeftSpan span = spans[i];
        span.task += (WeftTaskId)run->part.task;
        span.start_ns = own_time(run, span.start_ns);
        span.end_ns = MAX(own_time(run, span.end_ns), span.start_ns);
        g_array_append_val(run->lanes[MIN(span.worker, run->n_lanes - 1)], span);

        TaskTime *task = &run->tasks[span.task];
        task->start_ns = task->tiles_done ? MIN(task->start_ns, span.start_ns) : span.start_ns;
        task->end_ns = MAX(task->end_ns, span.end_ns);
        task->tiles_done += MAX(span.n_tiles, 1);
        run->length_ns = MAX(run->length_ns, span.end_ns);
        run->busy_ns += span.end_ns - span.start_ns;
        run->n_stolen += span.stolen;
    }
    run->n_spans += n_spans;
}

void run_end_part(Run *run, const WeftRunEvent *event) {
    run->event.dropped_spans += event->dropped_spans;
    run->length_ns = MAX(run->length_ns, own_time(run, event->end_ns));
    run->is_finished = !event->continues;
}

guint run_find_span(const Run *run, unsigned lane, double ns) {
    guint low = 0, high = run->lanes[lane]->len;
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
    const TaskTime *time = &run->tasks[task];
    if (!time->tiles_done || ns < (double)time->start_ns)
        return 0;
    if (ns >= (double)time->end_ns)
        return MIN(1, (double)time->tiles_done / MAX(run->plan->tasks[task].tiles, 1));
    return (ns - (double)time->start_ns + 1) / (double)(time->end_ns - time->start_ns + 1);
}
