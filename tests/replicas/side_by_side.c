/* Replicas run at the same time, and share what they only read. */
#include "replicas/cluster.h"
#include "runtime/request.h"
#include <semaphore.h>

#define MODEL "input x f32[256,256]; weight w f32[256,256]; y = MatMul(x, w); output y"

/* Holds up the first worker in the middle of its replica, until the other replica has got somewhere. */
typedef struct {
    Watcher watcher;
    atomic_int held_replica; /* plus 1 */
    sem_t other_has_run;
    bool have_met;
} Meeting;

static void meet(Watcher *self, const Execution *execution, const WeftSpan *span) {
    Meeting *meeting = (Meeting *)self;
    int replica = execution->plan->tasks.tasks.items[span->task].replica + 1, held = 0;
    if (atomic_compare_exchange_strong(&meeting->held_replica, &held, replica))
        meeting->have_met = !sem_timedwait(&meeting->other_has_run, &(struct timespec){time(NULL) + 20});
    else if (held != replica)
        sem_post(&meeting->other_has_run);
}

TEST(two_replicas_run_at_the_same_time) {
    WeftOptions *options = new_options();
    weft_options_set_threads(options, 2);
    Runs runs;
    MUST(run_split(&runs, (Split){1, 2}, MODEL, options, text_tensor("f32[2,256,256]")));
    Meeting meeting = {{.span = meet}};
    sem_init(&meeting.other_has_run, 0, 0);
    request_watch(runs.ranks[0].request, &meeting.watcher);
    run_again(&runs);
    ck_assert(meeting.have_met);
    runs_free(&runs);
}

static uint64_t critical_path_on(unsigned replicas, const char *x) {
    WeftOptions *options = new_options();
    weft_options_set_threads(options, 2); /* one would get the tightest arena */
    Runs runs;
    MUST(run_split(&runs, (Split){1, replicas},
                   "input x f32[64,64]; a = MatMul(x, x); b = MatMul(a, a); c = MatMul(b, b); output c",
                   options, text_tensor(x)));
    uint64_t ns = weft_schedule_summary(weft_request_schedule(runs.ranks[0].request, NULL))->critical_path;
    runs_free(&runs);
    return ns;
}

TEST(no_replica_waits_for_the_bytes_of_another) {
    ck_assert_uint_eq(critical_path_on(8, "f32[8,64,64]"), critical_path_on(1, "f32[1,64,64]"));
}

TEST(eight_replicas_have_one_copy_of_a_weight) {
    Runs runs;
    MUST(run_split(&runs, (Split){1, 8}, MODEL, NULL, text_tensor("f32[8,256,256]")));
    ck_assert_uint_lt(weft_request_footprint(runs.ranks[0].request).constant_bytes,
                      2 * sizeof(float[256][256]));
    runs_free(&runs);
}

static WeftStatus lose_peer(WeftTransport *self, const WeftMessage *messages, size_t count,
                            bool (*should_stop)(void), WeftError *error) {
    return error_set(error, WEFT_IO, "rank 1 is gone");
}

TEST(a_failure_of_the_transport_ends_the_run) {
    WeftOptions *options = new_options();
    WeftTransport transport = {0, 2, lose_peer};
    weft_options_set_transport(options, &transport);
    TestRun run;
    MUST_FAIL(test_run(&run, text_model("input x f32[3]; y = ai.graphcore:ReplicatedAllReduce(x); output y"),
                       options, NULL),
              WEFT_IO, "rank 1 is gone");
    test_run_free(&run);
    weft_options_free(options);
}
