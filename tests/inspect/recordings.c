#include "inspect/jobs.h"

#include "cli/shell.h"
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char products[] = "input x f32[200,200]; a = MatMul(x, x); y = Softmax(a); output y";

static WeftReader *open_reader(const char *path) {
    WeftReader *reader;
    MUST(weft_reader_open(path, &reader, &test_error));
    return reader;
}

static long size_of(const char *path) {
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    return status.st_size;
}

static void record_three_nodes(void) {
    Job job;
    job_open(&job, THREE_NODES, "f32[4] = 1", true, (WeftRecorderOptions){"run.weft"});
    MUST(weft_recorder_watch(job.recorder, "b", &test_error));
    job_run(&job, 2);
    weft_recorder_add_loss(job.recorder, 1, 0.5, false);
    job_close(&job);
}

/* Reads to the end, or to a failure. */
static WeftStatus read_all(const char *path, WeftEndEvent *end) {
    WeftReader *reader = open_reader(path);
    const WeftEvent *event;
    WeftStatus status;
    while ((status = weft_reader_next(reader, -1, &event, &test_error)) == WEFT_OK &&
           event->kind != WEFT_EVENT_END)
        continue;
    *end = event->end;
    weft_reader_free(reader);
    return status;
}

TEST(every_tile_of_every_run_is_recorded_once) {
    Job job;
    job_open(&job, products, "f32[200,200]", false,
             (WeftRecorderOptions){"run.weft", .model = "m", .command = "c"});
    job_run(&job, 3);
    job_close(&job);
    ck_assert(weft_is_event_stream("run.weft"));
    WeftReader *reader = open_reader("run.weft");
    ck_assert_str_eq(next_event(reader, WEFT_EVENT_JOB)->job.command, "c");
    ck_assert_str_eq(next_event(reader, WEFT_EVENT_GRAPH)->graph->stage, "imported");
    ck_assert_str_eq(next_event(reader, WEFT_EVENT_GRAPH)->graph->stage, "bound");
    for (uint64_t run = 0; run < 3; run++) {
        const WeftEvent *event = next_event(reader, WEFT_EVENT_RUN_BEGIN);
        ck_assert(event->run.index == run && event->run.threads == 2 && !event->run.is_debug);
        uint32_t tiles[32] = {0};
        uint64_t latest = 0;
        while (weft_reader_next(reader, -1, &event, NULL) == WEFT_OK && event->kind == WEFT_EVENT_SPANS)
            for (size_t i = 0; i < event->n_spans; i++) {
                tiles[event->spans[i].task] += event->spans[i].n_tiles;
                latest = event->spans[i].end_ns > latest ? event->spans[i].end_ns : latest;
            }
        ck_assert_int_eq(event->kind, WEFT_EVENT_RUN_END);
        ck_assert(latest <= event->run.end_ns && event->run.peak_resident_bytes > 1 << 20);
        for (int task = 0; task < event->graph->n_tasks; task++)
            ck_assert_int_eq(tiles[task], event->graph->tasks[task].tiles);
    }
    const WeftEndEvent *end = &next_event(reader, WEFT_EVENT_END)->end;
    ck_assert(end->runs == 3 && !end->is_cut_short && end->status == WEFT_OK && !end->dropped_spans);
    MUST_FAIL(weft_reader_send(reader, &(WeftCommand){0}, &test_error), WEFT_INVALID, "takes no commands");
    weft_reader_free(reader);
}

TEST(more_plans_than_slots_keep_their_shapes) {
    Job job;
    job_open(&job, "input x f32[n]; y = Exp(x); output y", "f32[100]", false,
             (WeftRecorderOptions){"run.weft"});
    for (int run = 0; run < 100; run++) {
        job.input.shape.dims[0] = 1 + run % 40;
        MUST(weft_request_set_input(job.run.request, "x", &job.input, &test_error));
        job_run(&job, 1);
    }
    job_close(&job);
    WeftReader *reader = open_reader("run.weft");
    for (int run = 0; run < 100; run++) {
        const WeftGraph *plan = next_event(reader, WEFT_EVENT_RUN_BEGIN)->graph;
        ck_assert_int_eq(plan->values[weft_graph_find_value(plan, "x")].shape.dims[0], 1 + run % 40);
    }
    weft_reader_free(reader);
}

TEST(a_long_job_stays_within_its_limit_and_is_covered_to_the_end) {
    enum { RUNS = 100000, LIMIT = 64 << 10 };
    Job job;
    job_open(&job, THREE_NODES, "f32[4] = 1", false, (WeftRecorderOptions){"run.weft", .limit_bytes = LIMIT});
    for (int step = 1; step <= RUNS; step++) {
        job_run(&job, 1);
        weft_recorder_add_loss(job.recorder, (uint64_t)step, step, false);
    }
    job_close(&job);
    ck_assert_int_le(size_of("run.weft"), LIMIT);
    WeftReader *reader = open_reader("run.weft");
    uint64_t steps = 0;
    const WeftEvent *event;
    while (weft_reader_next(reader, -1, &event, NULL) == WEFT_OK && event->kind != WEFT_EVENT_END)
        if (event->kind == WEFT_EVENT_LOSS) {
            const WeftLossEvent *loss = &event->loss;
            ck_assert(loss->least == steps + 1 && loss->most == loss->step &&
                      loss->mean == (loss->least + loss->most) / 2);
            steps += loss->n_steps;
        }
    ck_assert_int_eq(steps, RUNS);
    ck_assert_int_eq(event->end.runs, RUNS);
    ck_assert_int_gt(event->run.index, RUNS * 0.8);
    weft_reader_free(reader);
}

TEST(large_graphs_do_not_thin_out_a_short_job) {
    static char command[8 << 10];
    memset(command, 'c', sizeof command - 1); /* as large as the stages of a small network */
    Job job;
    job_open(&job, THREE_NODES, "f32[4] = 1", false,
             (WeftRecorderOptions){"run.weft", .limit_bytes = 64 << 10, .command = command});
    job_run(&job, 4);
    job_close(&job);
    WeftReader *reader = open_reader("run.weft");
    for (uint64_t run = 0; run < 4; run++)
        ck_assert_uint_eq(next_event(reader, WEFT_EVENT_RUN_END)->run.index, run);
    weft_reader_free(reader);
}

TEST(a_recording_opens_wherever_it_is_cut) {
    record_three_nodes();
    WeftEndEvent end;
    long size = size_of("run.weft");
    while (--size >= 12) {
        ck_assert_int_eq(truncate("run.weft", size), 0);
        MUST(read_all("run.weft", &end));
        ck_assert(end.is_cut_short);
    }
    ck_assert_int_eq(truncate("run.weft", 4096), 0); /* zeros, as a file system may leave */
    MUST(read_all("run.weft", &end));
    ck_assert(end.is_cut_short);
}

TEST(a_damaged_byte_is_refused_or_harmless) {
    record_three_nodes();
    FILE *file = fopen("run.weft", "r+");
    int refused = 0;
    for (long at = 0, size = size_of("run.weft"); at < size; at++) {
        uint8_t byte;
        ck_assert_int_eq(pread(fileno(file), &byte, 1, at), 1);
        ck_assert_int_eq(pwrite(fileno(file), &(uint8_t){byte ^ 0x54}, 1, at), 1);
        WeftStatus status = read_all("run.weft", &(WeftEndEvent){0});
        ck_assert(status == WEFT_OK || status == WEFT_INVALID || status == WEFT_UNSUPPORTED);
        refused += status != WEFT_OK;
        ck_assert_int_eq(pwrite(fileno(file), &byte, 1, at), 1);
    }
    ck_assert_int_gt(refused, 100);
    fclose(file);
}

TEST(other_files_and_versions_are_named_as_such) {
    succeeds(
        "printf 'WEFTEVTS\\002\\000\\000\\000' > newer; echo 'plain text, long enough' > text; : > empty");
    WeftEndEvent end;
    WeftReader *reader;
    MUST_FAIL(read_all("newer", &end), WEFT_UNSUPPORTED, "newer: its format is version 2");
    MUST_FAIL(read_all("text", &end), WEFT_INVALID, "not a weft recording");
    MUST_FAIL(read_all("empty", &end), WEFT_INVALID, "not a weft recording");
    MUST_FAIL(weft_reader_open("absent", &reader, &test_error), WEFT_IO, "absent");
    ck_assert(weft_is_event_stream("newer") && !weft_is_event_stream("text") &&
              !weft_is_event_stream("absent"));
}

TEST(a_full_disk_fails_the_recording_but_not_the_job) {
    Job job;
    job_open(&job, THREE_NODES, "f32[4] = 1", false, (WeftRecorderOptions){"/dev/full"});
    job_run(&job, 10);
    ck_assert_int_eq(job.outcome.status, WEFT_OK);
    MUST_FAIL(weft_recorder_finish(job.recorder, NULL, &test_error), WEFT_IO, "No space left");
    test_run_free(&job.run);
    MUST_FAIL(weft_recorder_new(&(WeftRecorderOptions){"no/run.weft"}, &job.recorder, &test_error), WEFT_IO,
              "no/run.weft");
}

/* THREE_NODES on x = 1, with b watched, for two runs and one loss of 0.5. It must open for ever. */
TEST(the_first_format_still_opens) {
    WeftReader *reader = open_reader(FIRST_FORMAT);
    ck_assert_str_eq(next_event(reader, WEFT_EVENT_GRAPH)->graph->nodes[1].name, "shift");
    ck_assert(next_event(reader, WEFT_EVENT_RUN_BEGIN)->run.is_debug);
    const WeftTensorEvent *b = &next_event(reader, WEFT_EVENT_TENSOR)->tensor;
    ck_assert_str_eq(b->name, "b");
    ck_assert_double_eq_tol(b->summary.mean, 1.7182818, 1e-6);
    ck_assert_int_eq(next_event(reader, WEFT_EVENT_SPANS)->n_spans, 3);
    ck_assert(next_event(reader, WEFT_EVENT_LOSS)->loss.mean == 0.5);
    ck_assert_int_eq(next_event(reader, WEFT_EVENT_END)->end.runs, 2);
    weft_reader_free(reader);
}
