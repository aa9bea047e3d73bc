#include "inspect/jobs.h"

#include "cli/shell.h"
#include "inspect/socket.h"
#include "inspect/stream.h"
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SOCKET "job.sock"

static WeftReader *attach(void) {
    WeftReader *reader;
    MUST(weft_reader_open(SOCKET, &reader, &test_error));
    return reader;
}

static void command(WeftReader *reader, WeftCommandKind kind, const char *name) {
    MUST(weft_reader_send(reader, &(WeftCommand){kind, name}, &test_error));
}

/* The job is then paused before its first node. */
static WeftReader *start_paused(Job *job, const char *model, const char *input, int runs) {
    job_open(job, model, input, true, (WeftRecorderOptions){.socket = SOCKET, .waits = true});
    job_start(job, runs);
    WeftReader *reader = attach();
    ck_assert_int_eq(next_event(reader, WEFT_EVENT_PAUSED)->pause.node, -1);
    return reader;
}

static void expect_pause(WeftReader *reader, WeftPauseReason reason, const char *node) {
    const WeftEvent *event = next_event(reader, WEFT_EVENT_PAUSED);
    ck_assert_int_eq(event->pause.reason, reason);
    ck_assert_str_eq(event->graph->nodes[event->pause.node].name, node);
}

static const WeftTensorEvent *read_tensor(WeftReader *reader, const char *name) {
    command(reader, WEFT_COMMAND_READ_TENSOR, name);
    return &next_event(reader, WEFT_EVENT_TENSOR)->tensor;
}

static void finish(Job *job, WeftReader *reader, WeftStatus wanted) {
    ck_assert_int_eq(next_event(reader, WEFT_EVENT_END)->end.status, wanted);
    ck_assert_int_eq(job_wait(job), wanted);
    ck_assert_int_ne(access(SOCKET, F_OK), 0);
    weft_reader_free(reader);
}

/* Its stages are more than a socket holds, so the job ends with most of them still unsent. */
TEST(a_busy_controller_gets_the_run_that_it_asked_for) {
    enum { NODES = 1500, LINE = 256 };
    static char text[NODES * LINE] = "input x f32[4]; t0 = Abs(x);";
    char *end = text + strlen(text);
    for (int i = 1; i < NODES - 1; i++)
        end += snprintf(end, LINE, "t%d = Sin(t%d) name=\"%0200d\";", i, i - 1, i);
    snprintf(end, LINE, "output t%d", NODES - 2);
    Job job;
    job_open(&job, text, "f32[4]", true, (WeftRecorderOptions){.socket = SOCKET, .waits = true});
    job_start(&job, 1);
    WeftReader *reader = attach();
    next_event(reader, WEFT_EVENT_JOB);
    command(reader, WEFT_COMMAND_CONTINUE, NULL);
    sleep(2);
    ck_assert_uint_eq(next_event(reader, WEFT_EVENT_RUN_END)->run.dropped_spans, 0);
    finish(&job, reader, WEFT_OK);
}

TEST(stepping_shows_each_tensor_as_it_is_computed) {
    Job job;
    WeftReader *reader = start_paused(&job, THREE_NODES, "f32[4] = 0 1 2 3", 1);
    ck_assert(read_tensor(reader, "x")->summary.mean == 1.5 && read_tensor(reader, "w")->summary.most == 1);
    ASSERT_CONTAINS(read_tensor(reader, "a")->problem, "not been computed");
    ASSERT_CONTAINS(read_tensor(reader, "absent")->problem, "no such tensor");
    command(reader, WEFT_COMMAND_STEP, NULL);
    expect_pause(reader, WEFT_PAUSE_STEP, "grow");
    command(reader, WEFT_COMMAND_STEP, NULL);
    expect_pause(reader, WEFT_PAUSE_STEP, "shift");
    ck_assert_double_eq_tol(read_tensor(reader, "b")->summary.values[2], exp(2) - 1, 1e-5);
    int a = read_tensor(reader, "a")->value;
    MUST(weft_reader_send(reader, &(WeftCommand){WEFT_COMMAND_READ_TENSOR, .value = a, .first = 3},
                          &test_error));
    ck_assert_double_eq_tol(next_event(reader, WEFT_EVENT_TENSOR)->tensor.summary.values[0], exp(3), 1e-4);
    const WeftEvent *event;
    MUST(weft_reader_next(reader, 1, &event, &test_error));
    ck_assert_int_eq(event->kind, WEFT_EVENT_NONE);
    command(reader, WEFT_COMMAND_CONTINUE, NULL);
    next_event(reader, WEFT_EVENT_RESUMED);
    finish(&job, reader, WEFT_OK);
}

TEST(a_breakpoint_holds_in_every_run_until_it_is_cleared) {
    Job job;
    WeftReader *reader = start_paused(&job, THREE_NODES, "f32[4] = 1", 5);
    command(reader, WEFT_COMMAND_BREAK_AT, "shift");
    for (int run = 0; run < 2; run++) {
        command(reader, WEFT_COMMAND_CONTINUE, NULL);
        expect_pause(reader, WEFT_PAUSE_BREAKPOINT, "shift");
    }
    command(reader, WEFT_COMMAND_CLEAR_BREAK, "shift");
    command(reader, WEFT_COMMAND_CONTINUE, NULL);
    finish(&job, reader, WEFT_OK);
}

TEST(a_view_is_reached_with_its_source) {
    Job job;
    WeftReader *reader =
        start_paused(&job,
                     "input x f32[2,2]; a = Exp(x) name=\"grow\"; f = Flatten(a) axis=0 name=\"flat\"\n"
                     "y = Neg(f); output y",
                     "f32[2,2] = 0", 1);
    command(reader, WEFT_COMMAND_BREAK_AT, "flat");
    command(reader, WEFT_COMMAND_CONTINUE, NULL);
    expect_pause(reader, WEFT_PAUSE_BREAKPOINT, "grow");
    ck_assert_int_eq(read_tensor(reader, "f")->summary.shape.dims[1], 4);
    command(reader, WEFT_COMMAND_STOP, NULL);
    finish(&job, reader, WEFT_CANCELLED);
}

TEST(a_step_is_a_whole_node_of_the_model) {
    Job job;
    WeftReader *reader =
        start_paused(&job,
                     "input x f32[1,2,3,3]; weight w f32[4,2,2,2] = 1; c = Conv(x, w) name=\"conv\"\n"
                     "y = Relu(c) name=\"act\"; output y",
                     "f32[1,2,3,3] = 1", 1);
    command(reader, WEFT_COMMAND_STEP, NULL);
    expect_pause(reader, WEFT_PAUSE_STEP, "conv");
    const WeftSummary *c = &read_tensor(reader, "c")->summary;
    ck_assert(c->mean == 8 && c->shape.dims[1] == 4);
    command(reader, WEFT_COMMAND_STEP, NULL);
    expect_pause(reader, WEFT_PAUSE_STEP, "act");
    command(reader, WEFT_COMMAND_CONTINUE, NULL);
    finish(&job, reader, WEFT_OK);
}

TEST(the_first_nan_pauses) {
    Job job;
    WeftReader *reader = start_paused(&job, THREE_NODES, "f32[4] = 1 -1 1 1", 1);
    command(reader, WEFT_COMMAND_BREAK_ON_NAN, NULL);
    command(reader, WEFT_COMMAND_CONTINUE, NULL);
    expect_pause(reader, WEFT_PAUSE_NAN, "root");
    ck_assert_int_eq(read_tensor(reader, "y")->summary.nans, 1);
    command(reader, WEFT_COMMAND_CONTINUE, NULL);
    finish(&job, reader, WEFT_OK);
}

TEST(reused_bytes_are_never_shown_but_a_watch_keeps_them) {
    Job job;
    WeftReader *reader =
        start_paused(&job,
                     "input x f32[64]; a = Neg(x); b = Exp(a); c = Neg(b); d = Exp(c); e = Neg(d)\n"
                     "y = Exp(e) name=\"last\"; output y",
                     "f32[64] = 3", 1);
    command(reader, WEFT_COMMAND_WATCH, "a");
    command(reader, WEFT_COMMAND_BREAK_AT, "last");
    command(reader, WEFT_COMMAND_CONTINUE, NULL);
    ck_assert(next_event(reader, WEFT_EVENT_TENSOR)->tensor.summary.mean == -3);
    expect_pause(reader, WEFT_PAUSE_BREAKPOINT, "last");
    ck_assert(read_tensor(reader, "a")->summary.mean == -3);
    ASSERT_CONTAINS(read_tensor(reader, "b")->problem, "reused");
    weft_reader_free(reader);
    ck_assert_int_eq(job_wait(&job), WEFT_OK);
}

TEST(a_paused_job_goes_on_when_its_controller_leaves) {
    Job job;
    WeftReader *controller = start_paused(&job, THREE_NODES, "f32[4] = 1", 3), *onlooker = attach();
    next_event(onlooker, WEFT_EVENT_PAUSED);
    command(controller, WEFT_COMMAND_BREAK_AT, "root");
    weft_reader_free(controller);
    finish(&job, onlooker, WEFT_OK);
}

TEST(a_pause_is_not_counted_as_the_nodes_time) {
    Job job;
    WeftReader *reader = start_paused(&job, THREE_NODES, "f32[4] = 1", 1);
    command(reader, WEFT_COMMAND_STEP, NULL);
    uint64_t end_ns = next_event(reader, WEFT_EVENT_SPANS)->spans[0].end_ns;
    ck_assert_int_le(end_ns, next_event(reader, WEFT_EVENT_PAUSED)->time_ns);
    command(reader, WEFT_COMMAND_CONTINUE, NULL);
    uint64_t resumed_ns = next_event(reader, WEFT_EVENT_RESUMED)->time_ns;
    ck_assert_int_ge(next_event(reader, WEFT_EVENT_SPANS)->spans[0].start_ns, resumed_ns);
    finish(&job, reader, WEFT_OK);
}

TEST(a_late_reader_learns_when_the_pause_began) {
    Job job;
    WeftReader *first = start_paused(&job, THREE_NODES, "f32[4] = 1", 1);
    command(first, WEFT_COMMAND_STEP, NULL);
    uint64_t paused_ns = next_event(first, WEFT_EVENT_PAUSED)->time_ns;
    WeftReader *late = attach();
    ck_assert_uint_le(next_event(late, WEFT_EVENT_PAUSED)->time_ns, paused_ns);
    weft_reader_free(first);
    finish(&job, late, WEFT_OK);
}

TEST(a_cancel_ends_a_pause) {
    Job job;
    WeftReader *reader = start_paused(&job, THREE_NODES, "f32[4] = 1", 1);
    weft_request_cancel(job.run.request);
    finish(&job, reader, WEFT_CANCELLED);
}

TEST(a_late_reader_gets_the_past_and_can_pause_an_optimized_job) {
    Job job;
    job_open(&job, THREE_NODES, "f32[4] = 1", false, (WeftRecorderOptions){.socket = SOCKET});
    job_run(&job, 1);
    weft_recorder_add_loss(job.recorder, 1, 0.25, true);
    job_start(&job, INT32_MAX);
    WeftReader *reader = attach();
    ck_assert_str_eq(next_event(reader, WEFT_EVENT_GRAPH)->graph->stage, "imported");
    ck_assert(next_event(reader, WEFT_EVENT_LOSS)->loss.is_held_out);
    ASSERT_CONTAINS(read_tensor(reader, "x")->problem, "not paused");
    command(reader, WEFT_COMMAND_PAUSE, NULL);
    ck_assert_int_eq(next_event(reader, WEFT_EVENT_PAUSED)->pause.reason, WEFT_PAUSE_ASKED);
    command(reader, WEFT_COMMAND_STOP, NULL);
    finish(&job, reader, WEFT_CANCELLED);
}

TEST(a_reader_that_never_reads_holds_nothing_up) {
    enum { RUNS = 60000 };
    Job job;
    WeftReader *reader = start_paused(&job, THREE_NODES, "f32[4] = 1", RUNS);
    command(reader, WEFT_COMMAND_WATCH, "b"); /* so that it is sent every run that there is room for */
    command(reader, WEFT_COMMAND_CONTINUE, NULL);
    ck_assert_int_eq(job_wait(&job), WEFT_OK);
    const WeftEvent *end = next_event(reader, WEFT_EVENT_END);
    ck_assert(end->end.is_cut_short && end->run.index < RUNS - 1);
    weft_reader_free(reader);
}

TEST(a_client_that_talks_nonsense_is_dropped) {
    Job job;
    WeftReader *reader = start_paused(&job, THREE_NODES, "f32[4] = 1", 1);
    int client;
    char answer[64];
    MUST(socket_connect(SOCKET, &client, &test_error));
    ck_assert_int_eq(write(client, "this is no greeting", 19), 19);
    while (read(client, answer, sizeof answer) > 0)
        continue;
    close(client);
    ck_assert_str_eq(read_tensor(reader, "x")->problem, "");
    command(reader, WEFT_COMMAND_CONTINUE, NULL);
    finish(&job, reader, WEFT_OK);
}

TEST(the_socket_is_private_and_replaces_only_a_dead_one) {
    succeeds("echo precious > file");
    WeftRecorder *first, *second;
    int dead;
    MUST(socket_listen(SOCKET, &dead, &test_error));
    close(dead);
    WeftReader *reader;
    MUST_FAIL(weft_reader_open(SOCKET, &reader, &test_error), WEFT_IO, "no job answers");
    MUST(weft_recorder_new(&(WeftRecorderOptions){.socket = SOCKET}, &first, &test_error));
    struct stat status;
    ck_assert(stat(SOCKET, &status) == 0 && (status.st_mode & 0777) == 0600 && weft_is_event_stream(SOCKET));
    MUST_FAIL(weft_recorder_new(&(WeftRecorderOptions){.socket = SOCKET}, &second, &test_error), WEFT_INVALID,
              "another program");
    MUST_FAIL(weft_recorder_new(&(WeftRecorderOptions){.socket = "file"}, &second, &test_error), WEFT_INVALID,
              "not a socket");
    MUST_FAIL(weft_recorder_new(&(WeftRecorderOptions){.waits = true}, &second, &test_error), WEFT_INVALID,
              "needs a socket");
    ck_assert_str_eq(succeeds("cat file"), "precious\n");
    MUST(weft_recorder_finish(first, NULL, &test_error));
}
