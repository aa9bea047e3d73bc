#include "inspect/history.h"

#include <stdlib.h>

/* Room for one more item; lists double at each power of two. */
static void *grown(void *items, size_t count, size_t size) {
    return count & (count - 1) ? items : reallocate(items, MAX(2 * count, 1), size);
}

/* Where the tasks of one of its plans begin in the joined one. */
static WeftTaskId first_task_of(RecordedRun *run, const WeftGraph *plan) {
    WeftTaskId first = 0;
    for (size_t i = 0; i < run->n_parts; first += (WeftTaskId)run->parts[i++]->n_tasks)
        if (run->parts[i] == plan)
            return first;
    run->parts = grown(run->parts, run->n_parts, sizeof *run->parts);
    run->parts[run->n_parts++] = weft_graph_retain(plan);
    return first;
}

static void begin_part(History *h, const WeftEvent *event) {
    if (!h->n_recorded || h->timeline[h->n_recorded - 1].run.index != event->run.index) {
        h->timeline = grown(h->timeline, h->n_recorded, sizeof *h->timeline);
        h->timeline[h->n_recorded++] = (RecordedRun){.run = event->run};
        h->timeline[h->n_recorded - 1].run.end_ns = event->run.start_ns;
    }
    RecordedRun *run = &h->timeline[h->n_recorded - 1];
    run->run.continues = true;
    run->run.start_ns = MIN(run->run.start_ns, event->run.start_ns); /* another rank may have been first */
    RunRank last = run->n_ranks ? run->ranks[run->n_ranks - 1] : (RunRank){0};
    if (!run->n_ranks || event->run.rank > last.rank) {
        run->ranks = grown(run->ranks, run->n_ranks, sizeof *run->ranks);
        run->ranks[run->n_ranks] = (RunRank){event->run.rank, event->run.pipeline_stage, event->run.threads,
                                             run->n_ranks ? last.first_lane + last.threads + 2 : 0};
        run->n_ranks++;
    }
    first_task_of(run, event->graph);
}

static void add_spans(RecordedRun *run, const WeftEvent *event) {
    WeftTaskId first = first_task_of(run, event->graph);
    const RunRank *rank = &run->ranks[run->n_ranks - 1];
    for (size_t i = 0; i < event->n_spans; i++) {
        WeftSpan span = event->spans[i];
        span.task += first, span.worker = rank->first_lane + MIN(span.worker, rank->threads + 1);
        span.start_ns = MAX(span.start_ns, run->run.start_ns), span.end_ns = MAX(span.end_ns, span.start_ns);
        run->spans = grown(run->spans, run->n_spans, sizeof *run->spans);
        run->spans[run->n_spans++] = span;
        run->run.end_ns = MAX(run->run.end_ns, span.end_ns);
    }
}

static void end_part(History *h, const WeftRunEvent *part) {
    RecordedRun *whole = &h->timeline[h->n_recorded - 1];
    WeftRunEvent *run = &whole->run;
    run->end_ns = MAX(run->end_ns, part->end_ns), run->continues = part->continues;
    run->dropped_spans += part->dropped_spans;
    whole->ranks[whole->n_ranks - 1].peak_resident_bytes = part->peak_resident_bytes;
    h->peak_resident_bytes = run->peak_resident_bytes =
        MAX(h->peak_resident_bytes, part->peak_resident_bytes);
}

static void end_history(History *h, const WeftEvent *event) {
    h->is_cut_short = event->end.is_cut_short;
    h->runs = event->end.runs, h->dropped_spans = event->end.dropped_spans;
    h->failure = event->end.status == WEFT_OK ? NULL : format_text("%s", event->end.message);
}

static WeftStatus add_event(History *h, const WeftEvent *event, WeftError *error) {
    if (event->kind == WEFT_EVENT_JOB && !h->model) {
        h->model = format_text("%s", event->job.model), h->command = format_text("%s", event->job.command);
    } else if (event->kind == WEFT_EVENT_GRAPH && h->n_stages < COUNT(h->stages)) {
        TRY(weft_graph_open_bodies(event->graph, &h->stages[h->n_stages++], error));
    } else if (event->kind == WEFT_EVENT_RUN_BEGIN) {
        begin_part(h, event);
    } else if (event->kind == WEFT_EVENT_SPANS) {
        add_spans(&h->timeline[h->n_recorded - 1], event);
    } else if (event->kind == WEFT_EVENT_RUN_END) {
        end_part(h, &event->run);
    } else if (event->kind == WEFT_EVENT_LOSS) {
        h->losses = grown(h->losses, h->n_losses, sizeof *h->losses);
        h->losses[h->n_losses++] = event->loss;
    } else if (event->kind == WEFT_EVENT_END) {
        end_history(h, event);
    }
    return WEFT_OK;
}

static bool has_same_parts(const RecordedRun *a, const RecordedRun *b) {
    return a->n_parts == b->n_parts && memcmp(a->parts, b->parts, a->n_parts * sizeof *a->parts) == 0;
}

/* Runs that took the same plans share the joined one, if they are near each other. */
static WeftStatus join_plans(History *h, WeftError *error) {
    enum { NEAR = 64 };
    for (size_t r = 0; r < h->n_recorded; r++) {
        RecordedRun *run = &h->timeline[r];
        for (size_t back = 1; !run->plan && back <= MIN(r, NEAR); back++)
            if (has_same_parts(run, run - back))
                run->plan = weft_graph_retain((run - back)->plan);
        if (!run->plan)
            TRY(weft_graph_join(run->parts, run->n_parts, &run->plan, error));
    }
    return WEFT_OK;
}

static void choose_runs(History *h) {
    enum { WARM, WHOLE, ANY };
    for (int level = WARM; level <= ANY && !h->counted_runs; level++)
        for (size_t r = 0; r < h->n_recorded; r++) {
            RecordedRun *run = &h->timeline[r];
            run->counts = level == ANY || (!run->run.continues && (r > 0 || level == WHOLE));
            h->counted_runs += run->counts;
        }
}

static PlanTimes *times_of(History *h, const WeftGraph *plan) {
    for (size_t i = h->n_plans; i-- > 0;)
        if (h->plans[i].graph == plan)
            return &h->plans[i];
    h->plans = grown(h->plans, h->n_plans, sizeof *h->plans);
    h->plans[h->n_plans] = (PlanTimes){plan, allocate((size_t)plan->n_tasks + 1, sizeof(double)),
                                       allocate((size_t)plan->n_tasks + 1, sizeof(double))};
    return &h->plans[h->n_plans++];
}

static void add_up_times(History *h) {
    for (size_t r = 0; r < h->n_recorded; r++) {
        const RecordedRun *run = &h->timeline[r];
        if (!run->counts)
            continue;
        PlanTimes *times = times_of(h, run->plan);
        h->counted_ns += (double)(run->run.end_ns - run->run.start_ns);
        for (const WeftSpan *span = run->spans; span && span < run->spans + run->n_spans; span++) {
            times->task_ns[span->task] += (double)(span->end_ns - span->start_ns);
            times->task_runs[span->task] +=
                (double)span->n_tiles / MAX(run->plan->tasks[span->task].tiles, 1);
        }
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
        status = status == WEFT_OK ? add_event(out, event, error) : status;
    } while (status == WEFT_OK && event->kind != WEFT_EVENT_END);
    weft_reader_free(reader);
    TRY(status);
    if (!out->model)
        return error_set(error, WEFT_INVALID, "%s: the recording ends before its first event", path);
    TRY(join_plans(out, error));
    choose_runs(out);
    add_up_times(out);
    return WEFT_OK;
}

void history_free(History *h) {
    for (size_t i = 0; i < h->n_stages; i++)
        weft_graph_free(h->stages[i]);
    for (size_t i = 0; i < h->n_plans; i++) {
        free(h->plans[i].task_ns);
        free(h->plans[i].task_runs);
    }
    for (size_t i = 0; i < h->n_recorded; i++) {
        weft_graph_free(h->timeline[i].plan);
        free(h->timeline[i].spans);
        free(h->timeline[i].ranks);
        for (size_t k = 0; k < h->timeline[i].n_parts; k++)
            weft_graph_free(h->timeline[i].parts[k]);
        free(h->timeline[i].parts);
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

const WeftGraph *history_plan(const History *h) {
    const WeftGraph *last = h->n_stages ? h->stages[h->n_stages - 1] : NULL;
    return h->n_recorded ? history_typical_run(h)->plan : last && last->n_tasks ? last : NULL;
}

const WeftGraph *history_stage(const History *h, const char *stage) {
    if (weft_stage_index(stage) == weft_stage_index("planned"))
        return history_plan(h);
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
    AUTO_FREE const RecordedRun **runs = allocate(h->n_recorded + 1, sizeof *runs);
    size_t count = 0;
    for (size_t r = 0; r < h->n_recorded; r++)
        if (h->timeline[r].counts)
            runs[count++] = &h->timeline[r];
    qsort(runs, count, sizeof *runs, by_length);
    return runs[count / 2];
}

const RunRank *rank_of_lane(const RecordedRun *run, unsigned lane) {
    const RunRank *rank = run->ranks;
    while (rank + 1 < run->ranks + run->n_ranks && rank[1].first_lane <= lane)
        rank++;
    return rank;
}

unsigned count_workers(const RecordedRun *run) {
    unsigned workers = 0;
    for (size_t i = 0; i < run->n_ranks; i++)
        workers += run->ranks[i].threads;
    return workers;
}

WeftNodeTime *time_nodes(const RecordedRun *run, int replica, uint64_t *critical_ns) {
    AUTO_FREE WeftTaskTime *tasks = allocate((size_t)run->plan->n_tasks + 1, sizeof *tasks);
    WeftNodeTime *nodes = allocate((size_t)run->plan->n_nodes + 1, sizeof *nodes);
    bool is_traceable = run->n_ranks == 1 && !run->run.dropped_spans; /* no edge leads from rank to rank */
    for (size_t i = 0; is_traceable && i < run->n_spans; i++)
        weft_task_time_add(&tasks[run->spans[i].task], &run->spans[i]);
    *critical_ns = weft_graph_time_nodes(run->plan, tasks, replica, nodes);
    return nodes;
}
