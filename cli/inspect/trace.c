#include "inspect/trace.h"

#include <weft/file.h>

/* Each rank is a process. Track 0 shows the runs, so worker w has track w + 1. */
enum { FIRST_PROCESS = 1, MOST_SPANS = 500000 };

Label worker_label(unsigned worker, unsigned threads) {
    Label label;
    snprintf(label.text, sizeof label.text,
             worker < threads    ? "worker %u"
             : worker == threads ? "communication"
                                 : "I/O",
             worker);
    return label;
}

Label rank_label(const RecordedRun *run, const RunRank *rank) {
    Label label;
    snprintf(label.text, sizeof label.text, run->run.pipeline_stages > 1 ? "rank %u, stage %u" : "rank %u",
             rank->rank, rank->pipeline_stage);
    return label;
}

static void write_event(FILE *stream, const char *phase, unsigned rank, unsigned track, json_t *event) {
    json_object_update_new(
        event, json_pack("{ss si si}", "ph", phase, "pid", FIRST_PROCESS + (int)rank, "tid", (int)track));
    fputs(",\n", stream);
    json_dumpf(event, stream, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(event);
}

static json_t *slice(json_t *name, const char *category, uint64_t start_ns, uint64_t end_ns, json_t *args) {
    return json_pack("{so ss sf sf so}", "name", name, "cat", category, "ts", (double)start_ns / 1e3, "dur",
                     (double)(end_ns - start_ns) / 1e3, "args", args);
}

static void write_span(FILE *stream, const RecordedRun *run, const WeftSpan *span) {
    const WeftGraph *plan = run->plan;
    const RunRank *rank = rank_of_lane(run, span->worker);
    const WeftGraphTask *task = &plan->tasks[span->task];
    const WeftGraphNode *node =
        task->node < 0 ? &(WeftGraphNode){.name = "", .type = "Copy"} : &plan->nodes[task->node];
    json_t *args = json_pack("{so sI sI sb si}", "operator", json_text(node->type), "first_tile",
                             (json_int_t)span->first_tile, "tiles", (json_int_t)span->n_tiles, "stolen",
                             span->stolen, "replica", task->replica);
    write_event(stream, "X", rank->rank, span->worker - rank->first_lane + 1,
                slice(json_text(*node->name ? node->name : node->type), weft_role_name(node->role),
                      span->start_ns, span->end_ns, args));
}

static void write_run(FILE *stream, const RecordedRun *run) {
    write_event(
        stream, "X", 0, 0,
        slice(json_string("run"), "run", run->run.start_ns, run->run.end_ns,
              json_pack("{sI sI sI}", "index", (json_int_t)run->run.index, "step", (json_int_t)run->run.step,
                        "arena_bytes", (json_int_t)run->plan->arena_bytes)));
    for (size_t i = 0; i < run->n_spans; i++)
        write_span(stream, run, &run->spans[i]);
}

static void write_name(FILE *stream, const char *kind, unsigned rank, unsigned track, const char *name) {
    write_event(stream, "M", rank, track, json_pack("{ss s{ss}}", "name", kind, "args", "name", name));
}

static bool uses_lane(const History *history, unsigned lane) {
    for (size_t r = 0; r < history->n_recorded; r++)
        for (size_t i = 0; i < history->timeline[r].n_spans; i++)
            if (history->timeline[r].spans[i].worker == lane)
                return true;
    return false;
}

static void name_tracks(FILE *stream, const History *history) {
    const RecordedRun *run = history_typical_run(history);
    write_name(stream, "thread_name", 0, 0, "runs");
    for (size_t i = 0; run && i < run->n_ranks; i++) {
        const RunRank *rank = &run->ranks[i];
        if (run->run.ranks > 1)
            write_name(stream, "process_name", rank->rank, 0, rank_label(run, rank).text);
        for (unsigned worker = 0; worker < rank->threads + 2; worker++)
            if (worker < rank->threads || uses_lane(history, rank->first_lane + worker))
                write_name(stream, "thread_name", rank->rank, worker + 1,
                           worker_label(worker, rank->threads).text);
    }
}

WeftStatus trace_write(const History *history, const char *path, WeftError *error) {
    WeftFile *file;
    TRY(weft_file_create(path, &file, error));
    FILE *stream = weft_file_stream(file);
    fprintf(stream,
            "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
            "{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":%d,\"tid\":0,\"args\":{\"name\":\"weft\"}}",
            FIRST_PROCESS);
    name_tracks(stream, history);
    size_t written = 0;
    for (size_t spans = 0; written < history->n_recorded && spans < MOST_SPANS; written++) {
        write_run(stream, &history->timeline[written]);
        spans += history->timeline[written].n_spans + 1;
    }
    fputs("\n]}\n", stream);
    if (written < history->n_recorded)
        say("note: %s has the first %zu recorded runs; more would be slow to open", path, written);
    return weft_file_close(file, WEFT_OK, error);
}
