#include "inspect/history.h"

#include <stdlib.h>

/* Room for one more item; lists double at each power of two. */
static void *grown(void *items, size_t count, size_t size) {
    return count & (count - 1) ? items : reallocate(items, MAX(2 * count, 1), size);
}

static void add_spans(RecordedRun *run, const WeftEvent *event) {
    for (size_t i = 0; i < event->n_spans; i++) {
        run->spans = grown(run->spans, run->n_spans, sizeof *run->spans);
        run->spans[run->n_spans++] = event->spans[i];
    }
}

static void end_history(History *h, const WeftEvent *event) {
    h->is_cut_short = event->end.is_cut_short;
    h->runs = event->end.runs, h->dropped_spans = event->end.dropped_spans;
    h->failure = event->end.status == WEFT_OK ? NULL : format_text("%s", event->end.message);
    RecordedRun *last = h->n_recorded ? &h->timeline[h->n_recorded - 1] : NULL;
    if (!last || last->run.end_ns)
        return;
    last->run.end_ns = last->run.start_ns;
    for (size_t i = 0; i < last->n_spans; i++)
        last->run.end_ns = MAX(last->run.end_ns, last->spans[i].end_ns);
}

static void add_event(History *h, const WeftEvent *event) {
    if (event->kind == WEFT_EVENT_JOB && !h->model) {
        h->model = format_text("%s", event->job.model), h->command = format_text("%s", event->job.command);
    } else if (event->kind == WEFT_EVENT_GRAPH && h->n_stages < COUNT(h->stages)) {
        h->stages[h->n_stages++] = weft_graph_retain(event->graph);
    } else if (event->kind == WEFT_EVENT_RUN_BEGIN) {
        h->timeline = grown(h->timeline, h->n_recorded, sizeof *h->timeline);
        h->timeline[h->n_recorded++] = (RecordedRun){weft_graph_retain(event->graph), event->run};
    } else if (event->kind == WEFT_EVENT_SPANS) {
        add_spans(&h->timeline[h->n_recorded - 1], event);
    } else if (event->kind == WEFT_EVENT_RUN_END) {
        h->timeline[h->n_recorded - 1].run = event->run;
        h->peak_resident_bytes = event->run.peak_resident_bytes;
    } else if (event->kind == WEFT_EVENT_LOSS) {
        h->losses = grown(h->losses, h->n_losses, sizeof *h->losses);
        h->losses[h->n_losses++] = event->loss;
    } else if (event->kind == WEFT_EVENT_END) {
        end_history(h, event);
    }
}

bool history_counts(const History *h, const RecordedRun *run) {
    uint64_t first = h->timeline[0].run.index;
    return run->run.index != first || h->timeline[h->n_recorded - 1].run.index == first;
}

static PlanTimes *times_of(History *h, const WeftGraph *plan) {
    for (size_t i = h->n_plans; i-- > 0;)
        if (h->plans[i].graph == plan)
            return &h->plans[i];
    h->plans = grown(h->plans, h->n_plans, sizeof *h->plans);
    h->plans[h->n_plans] = (PlanTimes){plan, allocate((size_t)plan->n_tasks + 1, sizeof(double))};
    return &h->plans[h->n_plans++];
}

static void add_up_times(History *h) {
    for (size_t r = 0; r < h->n_recorded; r++) {
        const RecordedRun *run = &h->timeline[r];
        if (!history_counts(h, run))
            continue;
        PlanTimes *times = times_of(h, run->plan);
        times->runs++;
        h->counted_runs += r == 0 || run[-1].run.index != run->run.index;
        h->counted_ns += (double)(run->run.end_ns - run->run.start_ns);
        for (size_t i = 0; i < run->n_spans; i++)
            times->task_ns[run->spans[i].task] += (double)(run->spans[i].end_ns - run->spans[i].start_ns);
    }
}

WeftStatus history_read(const char *path, History *out, WeftError *error) {
    *out = (History){0};
    WeftReader *reader;
    TRY(weft_reader_open(path, &reader, error));
    const WeftEvent *event;
    WeftStatus status;
    do {
        status = weft_reader_next(reader, -1, &event, error);
        add_event(out, event);
    } while (status == WEFT_OK && event->kind != WEFT_EVENT_END);
    weft_reader_free(reader);
    if (status == WEFT_OK && !out->model)
        return error_set(error, WEFT_INVALID, "%s: the recording ends before its first event", path);
    add_up_times(out);
    return status;
}

void history_free(History *h) {
    for (size_t i = 0; i < h->n_stages; i++)
        weft_graph_free(h->stages[i]);
    for (size_t i = 0; i < h->n_plans; i++)
        free(h->plans[i].task_ns);
    for (size_t i = 0; i < h->n_recorded; i++) {
        weft_graph_free(h->timeline[i].plan);
        free(h->timeline[i].spans);
    }
    void *blocks[] = {h->model, h->command, h->failure, h->plans, h->timeline, h->losses};
    for (size_t i = 0; i < COUNT(blocks); i++)
        free(blocks[i]);
    *h = (History){0};
}

WeftStatus history_require_runs(const History *h, const char *path, WeftError *error) {
    return h->n_recorded
               ? WEFT_OK
               : error_set(error, WEFT_INVALID, "%s: the recording ends before its first run", path);
}

const WeftGraph *history_stage(const History *h, const char *stage) {
    if (weft_stage_index(stage) == weft_stage_index("planned"))
        return h->n_recorded ? history_typical_run(h)->plan : NULL;
    const WeftGraph *latest = NULL;
    for (size_t i = 0; i < h->n_stages; i++)
        if (weft_stage_index(h->stages[i]->stage) <= weft_stage_index(stage))
            latest = h->stages[i];
    return latest;
}

static int by_length(const void *left, const void *right) {
    const WeftRunEvent *a = &(*(const RecordedRun *const *)left)->run,
                       *b = &(*(const RecordedRun *const *)right)->run;
    uint64_t x = a->end_ns - a->start_ns, y = b->end_ns - b->start_ns;
    return (x > y) - (x < y);
}

const RecordedRun *history_typical_run(const History *h) {
    const WeftGraph *busiest = NULL;
    double most = -1;
    for (size_t p = 0; p < h->n_plans; p++) {
        double ns = 0;
        for (int task = 0; task < h->plans[p].graph->n_tasks; task++)
            ns += h->plans[p].task_ns[task];
        if (ns > most)
            most = ns, busiest = h->plans[p].graph;
    }
    AUTO_FREE const RecordedRun **runs = allocate(h->n_recorded + 1, sizeof *runs);
    size_t count = 0;
    for (size_t r = 0; r < h->n_recorded; r++)
        if (h->timeline[r].plan == busiest && history_counts(h, &h->timeline[r]))
            runs[count++] = &h->timeline[r];
    qsort(runs, count, sizeof *runs, by_length);
    return runs[count / 2];
}
