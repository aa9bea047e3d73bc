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

/* Only the fifth sample is wrong, and only there do the two models differ. */
TEST_ROWS(a_fixed_batch_leaves_no_sample_out, 2) {
    const char *batch = row ? "8" : "2";
    char model[200];
    for (int side = 0; side < 2; side++) {
        snprintf(model, sizeof model,
                 "input x f32[%s,3]; weight b f32[%s,3] = 0; s = Add(x, b); y = %s(s); output y", batch,
                 batch, side ? "Abs" : "Identity");
        write_model(side ? "new.onnx" : "m.onnx", model);
    }
    write_npy("x.npy", "f32[5,3] = 1 0 0  0 1 0  0 1 0  0 0 1  1 0 -2");
    write_npy("t.npy", "i64[5] = 0 1 1 2 1");
    double loss, accuracy;
    ck_assert(json_unpack(prints_json(EVAL "--json"), "{sFsF}", "loss", &loss, "accuracy", &accuracy) == 0);
    ck_assert_double_eq_tol(loss, (4 * (log(M_E + 2) - 1) + log(M_E + 1 + exp(-2))) / 5, 1e-6);
    ck_assert_double_eq(accuracy, 0.8);
    exits_with(1, "weft compare m.onnx new.onnx --input x.npy", "is 2, not -2");
    exits_with(1, "weft compare m.onnx new.onnx --input x.npy --min-agreement 0.9", "4 of 5");
}

static double figure_in(json_t *result, const char *name) {
    return json_number_value(json_object_get(result, name));
}

/* The figures here and below were worked out from their definitions, AUC by comparing every pair. */
TEST(eval_gives_f1_auc_and_the_confusion_matrix) {
    write_model("m.onnx", "input x f32[n,3]; y = Identity(x); output y");
    write_npy("x.npy", "f32[7,3] = 2 1 0  0 1 0  0 3 1  1 0 2  1 0 0  0 1 0  2 0 1");
    write_npy("t.npy", "i64[7] = 0 0 1 2 1 1 2");
    json_t *result = prints_json(EVAL "--batch 3 --json");
    ck_assert_double_eq_tol(figure_in(result, "f1"), 0.5777778, 1e-6);
    ck_assert_double_eq_tol(figure_in(result, "auc"), 0.7972222, 1e-6);
    ASSERT_CONTAINS(succeeds(EVAL "--json"), "\"confusion\": [[1, 1, 0], [1, 2, 0], [1, 0, 1]]");
    ASSERT_CONTAINS(succeeds(EVAL), "  1:  1  2  0\n");
    exits_with(1, EVAL "--min-f1 0.6 --min-auc 0.5", "f1: 0.57");
    exits_with(1, EVAL "--min-r2 0", "r2: it has no value");
}

/* Both probabilities round to 1, but the logits still rank them. */
TEST(auc_tells_confident_predictions_apart) {
    write_model("m.onnx", "input x f32[n,2]; y = Softmax(x); output y");
    write_npy("x.npy", "f32[4,2] = 0 50  0 60  0 0  0 0");
    write_npy("t.npy", "i64[4] = 0 1 0 1");
    ck_assert_double_eq(figure_in(prints_json(EVAL "--json"), "auc"), 0.625);
}

/* One logit is two classes. Several are a label each: the first has an F1 of 2/3, and the second of 1/2. */
TEST(eval_judges_logits_of_yes_or_no) {
    write_model("m.onnx", "input x f32[n,k]; y = Identity(x); output y");
    write_npy("x.npy", "f32[4,1] = 2 -1 -3 -2");
    write_npy("t.npy", "f32[4,1] = 1 0 0 1");
    ASSERT_CONTAINS(succeeds(EVAL "--loss bce"), "accuracy 75.00%, F1 0.7333, AUC 0.7500");
    ASSERT_CONTAINS(succeeds(EVAL "--loss bce --json"), "\"confusion\": [[2, 0], [1, 1]]");
    write_npy("x.npy", "f32[4,2] = 2 1  -1 3  -3 -1  -2 -2");
    write_npy("t.npy", "f32[4,2] = 1 0  0 1  0 0  1 1");
    ASSERT_CONTAINS(succeeds(EVAL "--loss bce"), "accuracy 62.50%, F1 0.5833, AUC 0.6250");
}

TEST(eval_gives_mae_and_r2) {
    write_model("m.onnx", "input x f32[n,2]; y = Identity(x); output y");
    write_npy("x.npy", "f32[4,2] = 100002.5 0  100000 2  100002 1  100008 5");
    write_npy("t.npy", "f32[4,2] = 100003 1  99999.5 1  100002 2  100007 3");
    json_t *result = prints_json(EVAL "--loss mse --batch 3 --json");
    ck_assert_double_eq_tol(figure_in(result, "mae"), 0.875, 1e-6);
    ck_assert_double_eq_tol(figure_in(result, "r2"), -0.2984232, 1e-6);
    exits_with(1, EVAL "--loss mse --max-mae 0.5", "mae: 0.875");
    write_model("m.onnx", "input x f32[1,2]; y = Identity(x); output y");
    ck_assert_int_le(shell(EVAL).status, 2); /* fractions as labels are no crash */
}

TEST(eval_takes_other_losses) {
    make_scores("n");
    write_model("m.onnx", "input x f32[n,3]; y = Neg(x); output y");
    ASSERT_CONTAINS(succeeds("weft eval m.onnx --input x.npy --target x.npy --loss l1"),
                    "5 samples: loss 0.6667, MAE 0.6667");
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
    {"y = Div(x, x); output y", "--min-cosine 0.1", 1, "the new one 10, which cannot be judged"},
    {ADDING("nan nan nan"), "--min-agreement 0.1", 1, "cannot be judged"},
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

TEST(two_models_of_nans_do_not_agree) {
    write_model("m.onnx", "input x f32[3]; z = Sub(x, x); y = Div(z, z); output y");
    exits_with(1, "weft compare m.onnx m.onnx", "cannot be judged");
}

TEST(compare_misses_a_lost_output) {
    write_model("old.onnx", "input x f32[3]; a = Neg(x); b = Abs(x); output a b");
    write_model("new.onnx", "input x f32[3]; b = Abs(x); output b");
    exits_with(1, "weft compare old.onnx new.onnx", "a: the new model has no such output");
    exits_with(2, "weft compare new.onnx old.onnx --min-agreement 1", "classes on its last axis");
}

TEST(outputs_without_a_finite_value_do_not_agree) {
    write_model("m.onnx", "input x f32[n]; weight zero f32[] = 0; y = Div(x, zero); output y");
    write_npy("none.npy", "f32[0]");
    exits_with(1, "weft compare m.onnx m.onnx --input none.npy", "nothing can be judged");
    exits_with(1, "weft compare m.onnx m.onnx --min-cosine 0.9", "nothing can be judged");
}

TEST(passes_are_not_judged_by_nans) {
    write_model("m.onnx", "input x f32[2]; y = Sqrt(x); output y");
    write_npy("x.npy", "f32[2] = -1 4");
    exits_with(1, "weft check-passes m.onnx --input x.npy", "cannot be judged");
}
