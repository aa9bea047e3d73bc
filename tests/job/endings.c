/* However `weft train` ends, its work is kept, and it resumes only what is the same job. */
#include "cli/files.h"
#include <stdio.h>
#include <stdlib.h>
#include <weft/job.h>

#define NETWORK(slope)                                                                                       \
    "input x f32[n,4]; weight w f32[4,5000]; weight v f32[5000,3]; h = MatMul(x, w); "                       \
    "a = LeakyRelu(h) alpha=" slope "; y = MatMul(a, v); output y"
#define TRAIN                                                                                                \
    "weft train m.onnx --input x.npy --target y.npy --loss cross-entropy --batch 2 --no-shuffle --threads 1 "

static void write_job(void) {
    write_model("m.onnx", NETWORK("0.1"));
    write_npy("x.npy", "f32[8,4]");
    write_npy("y.npy", "i64[8] = 0 1 2 0 1 2 0 1");
}

static uint64_t step_in(const char *path) {
    WeftCheckpointSummary found;
    MUST(weft_checkpoint_summarize(path, &found, &test_error));
    return found.steps;
}

/* Signals an endless job once the test `ready` holds. */
static Outcome signal_job(const char *signals, const char *flags, const char *ready) {
    return shell("rm -f log; " TRAIN "--steps 1000000000 --log log %s & job=$!\n"
                 "while ! test %s && kill -0 $job; do sleep 0.02; done\n"
                 "for signal in %s; do kill -$signal $job; done; wait $job",
                 flags, ready, signals);
}

TEST(signals_that_come_together_are_one_stop) {
    write_job();
    Outcome outcome = signal_job("TERM TERM HUP", "--save out.onnx", "-s log");
    ASSERT_CONTAINS(outcome.err, "`--checkpoint out.onnx.checkpoint --resume` goes on");
    ck_assert_uint_eq(step_in("out.onnx.checkpoint"), (uint64_t)atoi(succeeds("wc -l <log")));
}

static const char *const warnings[] = {"USR1", "USR2", "XCPU", "ALRM"};

TEST_EACH(a_warning_from_a_batch_system_keeps_the_work, warnings) {
    write_job();
    ck_assert_int_eq(signal_job(warnings[row], "--save out.onnx", "-s log").status, 2);
    ck_assert_uint_eq(step_in("out.onnx.checkpoint"), (uint64_t)atoi(succeeds("wc -l <log")));
}

TEST(a_checkpoint_replaces_no_other_kind_of_file) {
    write_job();
    succeeds("echo weights >pretrained.pt; touch empty");
    exits_with(2, TRAIN "--checkpoint pretrained.pt", "is no checkpoint that this weft reads");
    ck_assert_str_eq(succeeds("cat pretrained.pt"), "weights\n");
    succeeds(TRAIN "--steps 2 --checkpoint empty");
    ck_assert_uint_eq(step_in("empty"), 2);
}

TEST(outputs_that_meet_through_a_dangling_link_are_refused) {
    write_job();
    succeeds("mkdir links; ln -s ../out.onnx links/first; ln -s links/first second");
    exits_with(2, TRAIN "--save out.onnx --trace second", "would overwrite");
}

TEST(a_job_that_waits_for_a_controller_still_stops) {
    write_job();
    ck_assert_int_eq(signal_job("TERM", "--serve socket --wait --checkpoint c", "-e log").status, 2);
}

/* A weight is half updated at most pauses, so the job must finish its step to resume to the same bits. */
TEST(a_controller_that_stops_a_paused_step_loses_nothing) {
    write_job();
    succeeds(TRAIN "--steps 3 --debug --save straight.onnx");
    succeeds("(" TRAIN
             "--steps 3 --debug --save out.onnx --serve socket --wait; echo $? >status) >/dev/null 2>&1 &");
    WeftReader *reader;
    while (weft_reader_open("socket", &reader, NULL) != WEFT_OK)
        succeeds("sleep 0.02");
    const WeftEvent *event = NULL;
    for (int pauses = 0; !event || event->kind != WEFT_EVENT_END;) {
        MUST(weft_reader_next(reader, -1, &event, &test_error));
        if (event->kind == WEFT_EVENT_PAUSED)
            MUST(weft_reader_send(
                reader, &(WeftCommand){++pauses < 12 ? WEFT_COMMAND_STEP : WEFT_COMMAND_STOP}, &test_error));
    }
    ck_assert_int_eq(event->end.status, WEFT_CANCELLED);
    weft_reader_free(reader);
    succeeds("while ! test -s status; do sleep 0.02; done");
    exits_with(0, TRAIN "--steps 3 --debug --save out.onnx --resume && cmp out.onnx straight.onnx",
               "resumed after");
}

TEST(a_further_checkpoint_stays_until_it_is_overtaken) {
    write_job();
    succeeds(TRAIN "--steps 9 --checkpoint c && cp c kept");
    exits_with(2, TRAIN "--steps 20 --checkpoint c --log /dev/full",
               "`--checkpoint c.1 --resume` goes on from step 1");
    succeeds("cmp c kept && rm c.1");
    exits_with(0, TRAIN "--steps 4 --checkpoint c --checkpoint-every 1", "step 9 is now c.1");
    ck_assert_uint_eq(step_in("c"), 4);
    succeeds("cmp c.1 kept && rm c.1 kept && " TRAIN "--steps 7 --checkpoint c --checkpoint-every 1");
    ck_assert_str_eq(succeeds("ls c*"), "c\n");
    ck_assert_uint_eq(step_in("c"), 7);
}

TEST(another_file_of_the_default_name_is_left_alone) {
    write_job();
    succeeds("echo mine >out.onnx.checkpoint && " TRAIN "--steps 4 --checkpoint-every 1 --save out.onnx");
    ck_assert_str_eq(succeeds("cat out.onnx.checkpoint*"), "mine\n");
}

static const char *const ways[] = {"",
                                   "--passes none",
                                   "--optimizer lamb --clip-norm 1",
                                   "--replicas 2 --shard",
                                   "--spill weights --spill state",
                                   "--accumulate 2"};

/* Adam's step counters and the running statistics have moved on by the time that the label is looked at. */
TEST_EACH(a_bad_label_keeps_the_steps_before_it, ways) {
    static const char job[] = "weft train m.onnx --input x.npy --loss cross-entropy --batch 4 --no-shuffle";
    write_model("m.onnx", "input x f32[n,100]; weight w f32[100,90]; weight s f32[90]; weight b f32[90];"
                          "weight m f32[90] = 0; weight v f32[90] = 1; weight u f32[90,3]; h = MatMul(x, w);"
                          "a = BatchNormalization(h, s, b, m, v); y = MatMul(a, u); output y");
    write_npy("x.npy", "f32[12,100]");
    write_npy("good.npy", "i64[12] = 0 1 2 0 1 2 0 1 2 0 1 2");
    write_npy("bad.npy", "i64[12] = 0 1 2 0 1 2 0 1 2 0 1 7");
    const char *way = ways[row];
    ck_assert_int_eq(shell("%s %s --target bad.npy --save out.onnx 2>err", job, way).status, 2);
    ASSERT_CONTAINS(succeeds("cat err"), "goes on from step 2, with --new-data");
    ck_assert_int_eq(shell("%s %s --target good.npy --save out.onnx --resume", job, way).status, 2);
    ck_assert_int_eq(shell("%s %s --target good.npy --save out.onnx --resume --new-data", job, way).status,
                     0);
    ck_assert_int_eq(shell("%s %s --target good.npy --save straight.onnx", job, way).status, 0);
    succeeds("cmp out.onnx straight.onnx");
}

TEST(a_nan_in_the_data_keeps_the_steps_before_it) {
    write_job();
    write_npy("x.npy", "f32[8,4] = 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 nan 1 1");
    exits_with(1, TRAIN "--checkpoint c", "NaN at step 4");
    ck_assert_uint_eq(step_in("c"), 3);
}

/* The model has 140 kB, and a checkpoint three times that. */
#define SMALL_DISK "ulimit -f 500; "

TEST(without_room_for_a_checkpoint_the_model_is_kept) {
    write_job();
    succeeds(TRAIN "--save straight.onnx && " TRAIN "--steps 1 --save one.onnx");
    exits_with(2, SMALL_DISK TRAIN "--checkpoint c --checkpoint-every 2 --save out.onnx", "training goes on");
    exits_with(2, SMALL_DISK TRAIN "--save other.onnx --log /dev/full", "saved in other.step1.onnx");
    succeeds("cmp out.onnx straight.onnx && cmp other.step1.onnx one.onnx && test ! -e other.onnx");
}

TEST(a_full_log_at_the_last_step_still_saves) {
    write_job();
    exits_with(2, TRAIN "--steps 1 --save out.onnx --log /dev/full", "saved out.onnx");
}

/* ---- What a checkpoint knows ---- */

TEST(another_attribute_or_a_late_weight_is_another_model) {
    write_job();
    succeeds(TRAIN "--checkpoint c && cp m.onnx kept.onnx");
    write_model("m.onnx", NETWORK("0.2"));
    exits_with(2, TRAIN "--checkpoint c --resume", "another model");
    succeeds("cp kept.onnx m.onnx && printf 1234 | dd of=m.onnx bs=1 seek=75000 conv=notrunc");
    exits_with(2, TRAIN "--checkpoint c --resume", "another model");
    succeeds("cp kept.onnx m.onnx");
    exits_with(2, TRAIN "--checkpoint c --resume --ignore-index 2", "ignoring label");
}

/* The inputs are a sparse file of 640 MB, of which only some rows are compared. */
TEST(one_corrected_label_is_other_data) {
    enum { SAMPLES = 4000 };
    static uint8_t labels[SAMPLES];
    write_model("m.onnx", "input x f32[n,40000]; weight w f32[40000,2]; y = MatMul(x, w); output y");
    write_raw_npy("x.npy", "<f4", "False", "(4000, 40000)", "", 0);
    succeeds("truncate -s +640000000 x.npy");
    write_raw_npy("y.npy", "|u1", "False", "(4000,)", labels, sizeof labels);
    succeeds(TRAIN "--steps 1 --checkpoint c");
    labels[SAMPLES - 1] = 1;
    write_raw_npy("y.npy", "|u1", "False", "(4000,)", labels, sizeof labels);
    exits_with(2, TRAIN "--checkpoint c --resume", "data of 4000 samples");
}

#define OLD_JOB                                                                                              \
    "weft train m.onnx --input x.npy --loss loss --optimizer sgd --lr 1 --momentum 0.5 --batch 2 --no-shuffle "

/* The first release wrote it, after gradients of 1.5 and 6: the weight is -7.25 and its velocity 6.75. */
TEST(a_checkpoint_of_format_1_resumes) {
    write_model("m.onnx",
                "input x f32[n,1]; weight w f32[1] = 1; y = Mul(x, w); loss = ReduceMean(y); output loss");
    write_npy("x.npy", "f32[5,1] = 1 2 4 8 17");
    exits_with(2, "cp $SOURCE/tests/job/format-1.checkpoint c && " OLD_JOB "--checkpoint c --resume",
               "data of 5");
    write_npy("x.npy", "f32[5,1] = 1 2 4 8 16");
    succeeds(OLD_JOB "--checkpoint c --resume --steps 3");
    json_t *result = prints_json(OLD_JOB "--checkpoint c --resume --steps 4 --json");
    ck_assert_double_eq(json_number_value(json_object_get(result, "loss")), 1.5 * (-7.25 - (6.75 / 2 + 16)));
}

/* The file pins how a model and its data are identified, which no later release may change. */
TEST(a_checkpoint_of_format_2_resumes) {
    write_model("m.onnx", "opset 17; input x f32[n,1]; weight w f32[1] = 1; y = Mul(x, w); "
                          "z = LeakyRelu(y) alpha=1.0; loss = ReduceMean(z) axes=[0,1]; output loss");
    write_npy("x.npy", "f32[5,1] = 1 2 4 8 16");
    json_t *result = prints_json("cp $SOURCE/tests/job/format-2.checkpoint c && " OLD_JOB
                                 "--checkpoint c --resume --steps 3 --json");
    ck_assert_double_eq(json_number_value(json_object_get(result, "loss")), 16 * -7.25);
}

/* ---- Launchers ---- */

static const struct {
    const char *variables;
    int status;
} launchers[] = {
    {"SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=0", 2},
    {"PMI_SIZE=4 PMI_RANK=3", 2},
    {"WORLD_SIZE=2 RANK=1", 2},
    {"SLURM_NTASKS=8 SLURM_PROCID=0", 0}, /* a batch script */
    {"OMPI_COMM_WORLD_SIZE=1 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1", 0},
};

TEST_EACH(a_rank_that_cannot_join_does_not_train_alone, launchers) {
    write_job();
    Outcome outcome = shell("%s " TRAIN "--save out.onnx", launchers[row].variables);
    ck_assert_int_eq(outcome.status, launchers[row].status);
    ASSERT_CONTAINS(outcome.err, outcome.status ? "has started this process as rank" : "saved out.onnx");
}
