/* weft eval and weft compare. */
#include "cli/files.h"

#include <math.h>

/* The inputs are the logits. The predictions are 0 1 1 2 0, and the last label is ignored. */
static void make_scores(const char *batch) {
    char model[200];
    snprintf(model, sizeof model, "input x f32[%s,3]; y = Softmax(x); output y", batch);
    write_model("m.onnx", model);
    write_npy("x.npy", "f32[5,3] = 1 0 0  0 1 0  0 1 0  0 0 1  1 0 0");
    write_npy("t.npy", "i64[5] = 0 0 1 2 -100");
}

#define EVAL "weft eval m.onnx --input x.npy --target t.npy "

static const char *const batches[] = {"n", "1", "2"};

TEST_EACH(eval_gives_loss_accuracy_and_classes, batches) {
    make_scores(batches[row]);
    double loss, accuracy, recall, precision;
    ck_assert(json_unpack(prints_json(EVAL "--batch 3 --json"), "{sFsFs[{sF}{sF}]}", "loss", &loss,
                          "accuracy", &accuracy, "classes", "recall", &recall, "precision", &precision) == 0);
    ck_assert_double_eq_tol(loss, log(M_E + 2) - 0.75, 1e-6);
    ck_assert(accuracy == 0.75 && recall == 0.5 && precision == 0.5);
}

TEST(both_say_what_a_fixed_batch_leaves_out) {
    make_scores("n");
    write_model("m.onnx", "input x f32[2,3]; weight b f32[2,3]; y = Add(x, b); output y");
    exits_with(0, EVAL, "leaves out the last 1");
    exits_with(0, "weft compare m.onnx m.onnx --input x.npy >out && grep -q '4 of 4' out",
               "leaves out the last 1");
}

TEST(eval_takes_other_losses) {
    make_scores("n");
    write_model("m.onnx", "input x f32[n,3]; y = Neg(x); output y");
    ASSERT_CONTAINS(succeeds("weft eval m.onnx --input x.npy --target x.npy --loss l1"),
                    "5 samples: loss 0.6667\n");
    exits_with(2, "weft eval m.onnx --input x.npy --target x.npy --loss l1 --min-accuracy 0.5",
               "need a cross-entropy");
}

static const struct {
    const char *flags;
    int status;
    const char *words;
} thresholds[] = {
    {"--min-accuracy 0.75 --max-loss 0.81 --min-recall 0.5", 0, ""},
    {"--min-accuracy 0.76", 1, "accuracy: 75.00%, and the least allowed is 76.00%"},
    {"--max-loss 0.8", 1, "loss: 0.801445"},
    {"--min-recall 0.6", 1, "recall of 0: 50.00%"},
    {"--min-accuracy 75", 2, "a fraction from 0 to 1"},
};

TEST_EACH(eval_holds_thresholds, thresholds) {
    char line[200];
    make_scores("n");
    snprintf(line, sizeof line, EVAL "%s", thresholds[row].flags);
    exits_with(thresholds[row].status, line, thresholds[row].words);
}

TEST(verdicts_reach_junit_and_the_report) {
    make_scores("n");
    exits_with(1, EVAL "--min-accuracy 0.9 --junit eval.xml --json >eval.json", "accuracy");
    ASSERT_CONTAINS(succeeds("cat eval.xml"), "tests=\"2\" failures=\"1\"");
    succeeds("weft compare m.onnx m.onnx --input x.npy --json >same.json");
    const char *page = succeeds(
        "weft report m.onnx --seconds 0 --results eval.json --results same.json -o r.html && cat r.html");
    ASSERT_CONTAINS(page, "75.00%, and the least allowed is 90.00%");
    ASSERT_CONTAINS(page, "within the tolerance");
}

#define ADDING(numbers) "weight b f32[3] = " numbers "; y = Add(x, b); output y"

static const struct {
    const char *new, *flags;
    int status;
    const char *words;
} comparisons[] = {
    {ADDING("0 0 0.00001"), "", 0, ""},
    {ADDING("0 0 0.5"), "", 1, "y: 5 of 15 values differ"},
    {ADDING("0 0 0.5"), "--batch 2", 1, "y: the batch from sample 0: 2 of 6 values differ"},
    {ADDING("0 0 0.5"), "--atol 0.5", 0, ""},
    {ADDING("0 0 0.5"), "--min-agreement 1 --min-cosine 0.91", 0, ""},
    {ADDING("0 0 0.5"), "--min-cosine 0.92", 1, "cosine of y: 0.913500"},
    {ADDING("0 0 2"), "--min-agreement 0.5 --batch 2", 1, "agreement of y: 1 of 5"},
    {"y = Div(x, x); output y", "--min-cosine 0.1", 1, "nan"},
    {"renamed = Relu(x); output renamed", "", 0, ""},
    {"y = Transpose(x); output y", "--min-agreement 0", 1, "it is float32[3,5], not float32[5,3]"},
};

TEST_EACH(compare_holds_thresholds, comparisons) {
    char model[200], line[200];
    make_scores("n");
    write_model("old.onnx", "input x f32[n,3]; y = Identity(x); output y");
    snprintf(model, sizeof model, "input x f32[n,3]; %s", comparisons[row].new);
    write_model("new.onnx", model);
    snprintf(line, sizeof line, "weft compare old.onnx new.onnx --input x.npy %s", comparisons[row].flags);
    exits_with(comparisons[row].status, line, comparisons[row].words);
}

TEST(compare_misses_a_lost_output) {
    write_model("old.onnx", "input x f32[3]; a = Neg(x); b = Abs(x); output a b");
    write_model("new.onnx", "input x f32[3]; b = Abs(x); output b");
    exits_with(1, "weft compare old.onnx new.onnx", "a: the new model has no such output");
    exits_with(2, "weft compare new.onnx old.onnx --min-agreement 1", "classes on its last axis");
}
