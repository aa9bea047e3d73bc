/* The values of the losses, worked out by hand. */
#include "train/fixtures.h"
#include <math.h>

#define SCORES "input p f32[2,2]; input l i64[2];"
#define QUARTERS "f32[2,2] = 0.25 0.75 0.5 0.5"
#define CTC                                                                                                  \
    "input p f32[2,1,2]; input t i32[1,2]; input n i32[1]; input m i32[1]; q = Log(p); y = ai.graphcore:Ctc(q, t, n, m)"
#define FRAMES "f32[2,1,2] = 0.5 0.5 0.25 0.75"
#define PREVIEW "input r f32[]; input t i64[]; input x f32[1]; input g f32[1]; input v f32[1];"

static const ModelCase cases[] = {
    {"L1 takes the mean",
     "input x f32[4]; y = ai.graphcore:L1(x) lambda=0.5; output y",
     {"f32[4] = 1 -2 3 -4"},
     {"f32[] = 1.25"}},
    {"L1 of a constant",
     "weight x f32[2] = 1 -2; y = ai.graphcore:L1(x) lambda=2.0 reduction=\"None\"; output y",
     {0},
     {"f32[2] = 2 4"}},
    {"L1 sums float16 in float32",
     "input x f16[4096]; y = ai.graphcore:L1(x) lambda=1.0 reduction=\"Sum\"; output y",
     {"f16[4096] = 1"},
     {"f16[] = 4096"}},
    {"L1 of a scalar", "input x f32[]; y = ai.graphcore:L1(x) lambda=1.0; output y", {0}, {"error: scalar"}},
    {"IdentityLoss",
     "input x f32[2]; y = ai.graphcore:IdentityLoss(x) reduction=\"Mean\"; output y",
     {"f32[2] = 1 -2"},
     {"f32[] = -0.5"}},
    {"an unknown reduction",
     "input x f32[2]; y = ai.graphcore:IdentityLoss(x) reduction=\"Max\"; output y",
     {0},
     {"error: 'Max'"}},
    {"Nll takes probabilities",
     SCORES "y = ai.graphcore:Nll(p, l) reduction=\"None\"; output y",
     {QUARTERS, "i64[2] = 0 1"},
     {"f32[2] = 1.3862944 0.6931472"}},
    {"Nll stays finite",
     SCORES "y = ai.graphcore:Nll(p, l) reduction=\"Sum\"; output y",
     {"f32[2,2] = 0 1 0 1", "i64[2] = 0 1"},
     {"f32[] = 16.118096"}},
    {"Nll divides by what it counts",
     SCORES "y = ai.graphcore:Nll(p, l) ignoreIndex=1; output y",
     {QUARTERS, "i64[2] = 0 1"},
     {"f32[] = 1.3862944"}},
    {"Nll with nothing to count",
     SCORES "y = ai.graphcore:Nll(p, l) ignoreIndex=1; output y",
     {QUARTERS, "i64[2] = 1 1"},
     {"f32[] = 0"}},
    {"a label past the classes",
     SCORES "y = SoftmaxCrossEntropyLoss(p, l); output y",
     {QUARTERS, "i64[2] = 0 2"},
     {"error: label 2 is not one of the 2 classes"}},
    {"labels of another shape",
     "input p f32[2,2]; input l i64[3]; y = SoftmaxCrossEntropyLoss(p, l); output y",
     {0},
     {"error: [3] do not fit"}},
    {"large logits",
     SCORES "y = SoftmaxCrossEntropyLoss(p, l) reduction=\"none\"; output y",
     {"f32[2,2] = 1000 1000 -500 500", "i64[2] = 0 0"},
     {"f32[2] = 0.6931472 1000"}},
    {"a tiny loss",
     SCORES "s = SoftmaxCrossEntropyLoss(p, l); y = Log(s); output y",
     {"f32[2,2] = 20 0 0 20", "i64[2] = 0 1"},
     {"f32[] = -20"}},
    {"class weights divide the mean",
     SCORES "weight w f32[2] = 1 3; y = NegativeLogLikelihoodLoss(p, l, w); output y",
     {QUARTERS, "i64[2] = 0 1"},
     {"f32[] = -0.4375"}},
    /* The alignments of "1" are 11, 1- and -1: 0.375 + 0.125 + 0.375. */
    {"Ctc sums alignments",
     CTC " reduction=\"None\"; output y",
     {FRAMES, "i32[1,2] = 1 1", "i32[1] = 2", "i32[1] = 1"},
     {"f32[1] = 0.1335314"}},
    {"Ctc of an empty target",
     CTC "; output y",
     {FRAMES, "i32[1,2] = 1 1", "i32[1] = 2", "i32[1] = 0"},
     {"f32[] = 2.0794415"}},
    {"Ctc needs a blank between repeats",
     CTC " zeroInfinity=1; output y",
     {FRAMES, "i32[1,2] = 1 1", "i32[1] = 2", "i32[1] = 2"},
     {"f32[] = 0"}},
    {"Ctc past its frames",
     CTC "; output y",
     {FRAMES, "i32[1,2] = 1 1", "i32[1] = 3", "i32[1] = 1"},
     {"error: out of range"}},
    {"Ctc past its classes",
     CTC "; output y",
     {FRAMES, "i32[1,2] = 2 1", "i32[1] = 2", "i32[1] = 1"},
     {"error: label 2"}},
    {"ONNX's Adagrad",
     PREVIEW
     "y, h = ai.onnx.preview.training:Adagrad(r, t, x, g, v) decay_factor=1.0 epsilon=0.0; output y h",
     {"f32[] = 2", "i64[] = 1", "f32[1] = 1", "f32[1] = 3", "f32[1] = 16"},
     {"f32[1] = 0.4", "f32[1] = 25"}},
    {"ONNX's Momentum",
     PREVIEW
     "y, h = ai.onnx.preview.training:Momentum(r, t, x, g, v) alpha=0.5 beta=0.5 mode=\"nesterov\" norm_coefficient=1.0; output y h",
     {"f32[] = 2", "i64[] = 1", "f32[1] = 1", "f32[1] = 3", "f32[1] = 16"},
     {"f32[1] = -17", "f32[1] = 10"}},
    {"ONNX's Adam",
     PREVIEW
     "y, m, h = ai.onnx.preview.training:Adam(r, t, x, g, v, v) alpha=0.5 beta=0.75 epsilon=0.0; output y m h",
     {"f32[] = 2", "i64[] = 1", "f32[1] = 1", "f32[1] = 4", "f32[1] = 16"},
     {"f32[1] = -4", "f32[1] = 10", "f32[1] = 16"}},
    {"ONNX's Gradient",
     "input a f32[2]; weight b f32[] = 3; c = Mul(a, a); d = Mul(c, b);"
     "da, db = ai.onnx.preview.training:Gradient(a, b) xs=[\"a\",\"b\"] y=\"d\"; output da db",
     {"f32[2] = 1 2"},
     {"f32[2] = 6 12", "f32[] = 5"}},
};

TEST_EACH(operator_gives, cases) {
    check_model_case(&cases[row]);
}

#define PASS_ON "input x f32[n,2]; y = Identity(x); output y"

static const struct {
    const char *loss, *model, *x, *target, *wanted, *gradient;
} built_in[] = {
    {"mse", PASS_ON, "f32[1,2] = 1 5", "f32[1,2] = 2 2", "f32[] = 5", "f32[1,2] = -1 3"},
    {"l1", PASS_ON, "f32[1,2] = 1 5", "f32[1,2] = 2 2", "f32[] = 2", "f32[1,2] = -0.5 0.5"},
    /* A column against a list is compared row by row, not broadcast to a square. */
    {"mse", "input x f32[n,1]; y = Neg(x); output y", "f32[2,1] = 1 2", "f32[2] = -1 0", "f32[] = 2",
     "f32[2,1] = 0 2"},
    {"cross-entropy", PASS_ON, "f32[2,2] = 0 0 9 1", "i64[2,1] = 1 -100", "f32[] = 0.6931472",
     "f32[2,2] = 0.5 -0.5 0 0"},
    {"cross-entropy", PASS_ON, "f32[1,2] = 0 1", "i64[] = -100", "f32[] = 0", "f32[1,2] = 0"},
    /* Taking the probabilities for logits would give 1.31, and almost no gradient. */
    {"cross-entropy", "input x f32[n,2]; y = Softmax(x); output y", "f32[1,2] = 0 30", "i64[1] = 0",
     "f32[] = 30", "f32[1,2] = -1 1"},
    {"cross-entropy", "input x f32[n,2]; weight s i64[2] = -1 2; p = Softmax(x); y = Reshape(p, s); output y",
     "f32[1,2] = 0 30", "i64[1] = 0", "f32[] = 30", "f32[1,2] = -1 1"},
    {"cross-entropy", "opset 11; input x f32[n,2]; p = LogSoftmax(x); y = Identity(p); output y",
     "f32[1,2] = 0 30", "i64[1] = 0", "f32[] = 30", "f32[1,2] = -1 1"},
    /* Classes on axis 1: by the labels' shape, and where both axes fit, by the last layer. */
    {"cross-entropy", "input x f32[n,2,3]; y = Identity(x); output y", "f32[1,2,3] = 0 0 30 0 30 0",
     "i64[1,3] = -100 0 0", "f32[] = 15", "f32[1,2,3] = 0 -0.5 0 0 0.5 0"},
    {"cross-entropy", "input x f32[n,2,2]; weight w f32[2,2,1] = 1 0 0 1; y = Conv(x, w); output y",
     "f32[1,2,2] = 0 0 30 0", "i64[1,2] = 0 -100", "f32[] = 30", "f32[1,2,2] = -1 0 1 0"},
    {"cross-entropy",
     "input x f32[n,2,2]; weight w f32[2,2,1] = 1 0 0 1; c = Conv(x, w); y = Transpose(c) perm=[0,2,1]; output y",
     "f32[1,2,2] = 0 0 30 0", "i64[1,2] = 0 -100", "f32[] = 30", "f32[1,2,2] = -1 0 1 0"},
    {"cross-entropy", "input x f32[n,2,2]; y = Softmax(x) axis=1; output y", "f32[1,2,2] = 0 0 30 0",
     "i64[1,2] = 0 -100", "f32[] = 30", "f32[1,2,2] = -1 0 1 0"},
};

/* Each model gives the probabilities 0.25 and 0.75 for x = 0, log 3. A second softmax would give 0.97. */
static const char *const sources_of_probabilities[] = {
    "p = Softmax(x); t = Transpose(p); y = Transpose(t)",
    "l = LogSoftmax(x); y = Exp(l)",
    "e = Exp(x); weight a i64[1] = 1; s = ReduceSum(e, a); y = Div(e, s)",
    "p = Softmax(x); q = Softmax(x) axis=1; s = Add(p, q); weight half f32[] = 0.5; y = Mul(half, s)",
    "weight w f32[2,1] = 0 1; z = MatMul(x, w); p = Sigmoid(z); weight one f32[] = 1; q = Sub(one, p);"
    "y = Concat(q, p) axis=1",
    "c, y = ai.onnx.ml:LinearClassifier(x) coefficients=[1.0,0.0,0.0,1.0] classlabels_ints=[0,1] "
    "post_transform=\"SOFTMAX\"",
    "c, y = ai.onnx.ml:TreeEnsembleClassifier(x) nodes_treeids=[0] nodes_nodeids=[0] nodes_featureids=[0] "
    "nodes_modes=[\"LEAF\"] nodes_values=[0.0] nodes_truenodeids=[0] nodes_falsenodeids=[0] class_treeids=[0,0] "
    "class_nodeids=[0,0] class_ids=[0,1] class_weights=[0.25,0.75] classlabels_int64s=[0,1]",
};

TEST_EACH(probabilities_get_no_second_softmax, sources_of_probabilities) {
    WeftOptions *options = options_with_loss("cross-entropy");
    TestRun run;
    MUST(test_run(&run, text_model("input x f32[n,2]; %s; output y", sources_of_probabilities[row]), options,
                  (const char *[]){"f32[1,2] = 0 1.0986123", "i64[1] = 0", NULL}));
    WeftTensor loss = text_tensor("f32[] = 1.3862944");
    assert_close("loss", weft_request_output(run.request, "loss"), &loss, 1e-6);
    test_run_free(&run);
    weft_options_free(options);
}

TEST_EACH(built_in_loss_gives, built_in) {
    WeftOptions *options = options_with_loss(built_in[row].loss);
    weft_options_add_anchor(options, "Gradient___x");
    TestRun run;
    MUST(test_run(&run, text_model("%s", built_in[row].model), options,
                  (const char *[]){built_in[row].x, built_in[row].target, NULL}));
    WeftTensor loss = text_tensor(built_in[row].wanted), gradient = text_tensor(built_in[row].gradient);
    assert_close("loss", weft_request_output(run.request, weft_program_loss_name(run.program)), &loss, 1e-6);
    assert_close("gradient", weft_request_output(run.request, "Gradient___x"), &gradient, 1e-6);
    ck_assert_pstr_eq(weft_program_hidden_logits(run.program),
                      strstr(built_in[row].model, "Softmax") ? "x" : NULL);
    test_run_free(&run);
    weft_options_free(options);
}

static const struct {
    const char *loss, *model, *target, *anchor, *words;
} refusals[] = {
    {"nothing", PASS_ON, NULL, NULL, "neither a tensor of the model nor"},
    {"y", PASS_ON, NULL, NULL, "must have one element, but is [2,2]"},
    {"y", "input x f32[2,2]; y = ArgMax(x); output y", NULL, NULL, "not a floating-point"},
    {"mse", "input x f32[2,2]; y = Neg(x)", NULL, NULL, "no output"},
    {"mse", PASS_ON, "f32[2]", NULL, "the target is [2], but a prediction of [2,2] needs [2,2]"},
    {"cross-entropy", PASS_ON, "i64[2,3]", NULL, "needs [2]"},
    {"cross-entropy", "input x f32[2,2]; y = ReduceSum(x); output y", "i64[]", NULL, "two or more classes"},
    {"cross-entropy", "input x f32[2,2]; y = Softmax(x) axis=0; output y", "i64[2]", NULL, "has another"},
    {"mse", PASS_ON, "f32[]", "Gradient___z", "'z' has no gradient"},
    {"y", "input Step___x f32[2,2]; y = ReduceSum(Step___x); output y", NULL, NULL, "reserves"},
};

TEST_EACH(refuses_loss, refusals) {
    WeftOptions *options = options_with_loss(refusals[row].loss);
    if (refusals[row].anchor)
        weft_options_add_anchor(options, refusals[row].anchor);
    TestRun run;
    MUST_FAIL(test_run(&run, text_model("%s", refusals[row].model), options,
                       (const char *[]){"f32[2,2]", refusals[row].target, NULL}),
              WEFT_INVALID, refusals[row].words);
    test_run_free(&run);
    weft_options_free(options);
}

TEST(whatever_blocks_training_is_listed_at_once) {
    WeftOptions *options = options_with_loss("y");
    TestRun run;
    MUST_FAIL(
        test_run(&run,
                 text_model("weight w f32[4]; p = Unique(w) name=\"first\"; q = Unique(w) name=\"second\";"
                            "s = Add(p, q); y = ReduceSum(s); output y"),
                 options, NULL),
        WEFT_UNSUPPORTED, "first");
    ASSERT_CONTAINS(test_error.message, "second");

    test_run_free(&run);
    weft_options_free(options);
}

/* `h` is inside what would be recognised as one Swish, and its gradient includes the loss scale. */
TEST(an_inner_tensor_has_a_gradient_and_no_weight_changes) {
    WeftOptions *options = options_with_loss("y");
    weft_options_add_anchor(options, "Gradient___h");
    weft_options_anchor_gradients(options, true);
    TestRun run;
    MUST(test_run(
        &run,
        text_model("weight w f32[2] = 0 2; h = Sigmoid(w); s = Mul(w, h); d = ai.graphcore:Detach(w);"
                   "t = Add(s, d); y = ReduceSum(t); output y"),
        options, NULL));
    MUST(weft_request_run(run.request, &test_error));
    WeftTensor of_h = text_tensor("f32[2] = 0 2"), of_w = text_tensor("f32[2] = 0.5 1.0907842");
    assert_close("h", weft_request_output(run.request, "Gradient___h"), &of_h, 1e-6);
    assert_close("w", weft_request_output(run.request, "Gradient___w"), &of_w, 1e-6);
    test_run_free(&run);
    weft_options_free(options);
}

/* 1e5 is beyond float16, but not once the mean has divided it. */
TEST(a_loss_scale_keeps_float16_gradients_alive) {
    WeftOptions *options = options_to_train("y", (WeftOptimizer){WEFT_SGD}, 1);
    weft_options_set_hyper(options, NULL, WEFT_LOSS_SCALE, 1e5, true);
    weft_options_add_anchor(options, "Gradient___w");
    TestRun run;
    MUST(test_run(&run, text_model("weight w f16[4] = 1 1 -1 1; y = ai.graphcore:L1(w) lambda=1.0"), options,
                  NULL));
    WeftTensor scaled = text_tensor("f16[4] = 25000 25000 -25000 25000");
    assert_close("w", weft_request_output(run.request, "Gradient___w"), &scaled, 0);
    test_run_free(&run);
    weft_options_free(options);
}

static const char *const overwriters[] = {
    "next = Add(sum, x); y = ai.graphcore:CopyVarUpdate(sum, next)",
    "y = ai.graphcore:Call(x, sum) modifiedInputs=[1] callee={ input p; input s; next = Add(s, p);"
    "now = ai.graphcore:CopyVarUpdate(s, next); output now }",
};

TEST_EACH(a_model_can_overwrite_its_own_initializer, overwriters) {
    TestRun run;
    MUST(test_run(&run, text_model("input x f32[2]; weight sum f32[2] = 0; %s; output y", overwriters[row]),
                  NULL, (const char *[]){"f32[2] = 1 2", NULL}));
    MUST(weft_request_run(run.request, &test_error));
    WeftTensor twice = text_tensor("f32[2] = 2 4");
    assert_close("sum", test_output(&run, 0), &twice, 0);
    test_run_free(&run);
}
