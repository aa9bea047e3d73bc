/* --keep-best and --patience. */
#include "cli/files.h"

/* Each step halves the weight's distance from 16: it is 8, 12, 14, 15. The held-out set wants 12.5. */
#define TRAIN                                                                                                \
    "weft train m.onnx --input x.npy --target y.npy --loss mse --optimizer sgd --lr 0.25 "                   \
    "--eval-input x.npy --eval-target held.npy "

static void write_job(void) {
    write_model("m.onnx", "input x f32[n,1]; weight w f32[1] = 0; y = Mul(x, w); output y");
    write_npy("x.npy", "f32[2,1] = 1");
    write_npy("y.npy", "f32[2,1] = 16");
    write_npy("held.npy", "f32[2,1] = 12 13");
    succeeds(TRAIN "--steps 2 --save second.onnx");
}

TEST(the_best_weights_are_saved_and_patience_runs_out) {
    write_job();
    const char *result = succeeds(TRAIN "--steps 99 --patience 3 --save out.onnx --log log --json");
    ASSERT_CONTAINS(result, "\"steps\": 5");
    ASSERT_CONTAINS(result, "\"best\": {\"figure\": \"loss\", \"step\": 2, \"value\": 0.5}");
    succeeds("cmp out.onnx second.onnx && test ! -e out.onnx.checkpoint");
    ASSERT_CONTAINS(succeeds("sed -n 3p log"), "\"held_out_mae\": 1.5, \"held_out_r2\": -9.0");
    exits_with(0, TRAIN "--steps 9 --keep-best r2 --save r2.onnx && cmp r2.onnx second.onnx", "as of step 2");
}

TEST(a_recording_and_its_report_have_the_figures) {
    write_job();
    succeeds(TRAIN "--steps 3 --record run.weft && weft report run.weft -o report.html");
    ASSERT_CONTAINS(succeeds("weft events run.weft | grep r2"),
                    "\"held_out\": true, \"mae\": 1.5, \"r2\": -9.0");
    succeeds("grep -F '<b>1.5</b>held-out MAE' report.html && ! grep 'held-out accuracy' report.html");
}

TEST(a_resumed_job_remembers_the_best) {
    write_job();
    succeeds(TRAIN "--steps 3 --patience 3 --save out.onnx --checkpoint c");
    for (int again = 0; again < 2; again++)
        ASSERT_CONTAINS(
            succeeds(TRAIN "--steps 99 --patience 3 --save out.onnx --checkpoint c --resume --json"),
            "\"steps\": 5");
    succeeds("cmp out.onnx second.onnx");
    exits_with(0,
               TRAIN "--steps 6 --keep-best loss --save new.onnx --checkpoint c --resume && test -s new.onnx",
               "starts anew");
}

static const struct {
    const char *flags, *words;
} refusals[] = {
    {"--keep-best f1 --save out.onnx", "f1 is a figure of classes"},
    {"--keep-best wit --save out.onnx", "takes one of loss, accuracy"},
    {"--keep-best loss", "needs --save"},
    {"--keep-best loss --save m.onnx", "cannot replace the one that is trained"},
};

TEST_EACH(what_cannot_be_judged_is_refused_at_once, refusals) {
    write_job();
    Outcome outcome = shell(TRAIN "%s", refusals[row].flags);
    ck_assert_int_eq(outcome.status, 2);
    ASSERT_CONTAINS(outcome.err, refusals[row].words);
}
