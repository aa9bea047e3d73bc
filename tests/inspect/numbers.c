/* Tracing values that are not finite, and comparing passes. */
#include "support/text_model.h"

#include <weft/debug.h>
#include <weft/replicas.h>
#include <weft/train.h>

#define MASKED                                                                                               \
    "input x f32[1,2]; weight mask f32[1,2] = 0 -inf; e = Exp(x) name=\"grow\"; m = Add(e, mask)\n"          \
    "y = Softmax(m) name=\"soft\"; output y"

static const struct {
    const char *model, *input, *words; /* no words: it passes */
} traces[] = {
    {"input x f32[2]; a = Log(x) name=\"log\"; y = Exp(a); output y", "f32[2] = 1 -1",
     "began as NaN in node \"log\" (Log)"},
    {"input x f32[2]; a = Exp(x); y = Neg(a); output y", "f32[2] = 1 nan", "began as NaN in input \"x\""},
    {"input x f32[1,2]; weight w f32[2,2] = 1 2 nan 4; a = MatMul(x, w); y = Neg(a); output y",
     "f32[1,2] = 1", "weight \"w\""},
    {"input x f32[1,40]; weight w f32[40,40] = inf; t = Transpose(w); y = MatMul(x, t); output y",
     "f32[1,40] = 1", "weight \"w\""},
    {"input x f32[2]; weight w f32[2] = -1 1; l = Log(w) name=\"fold\"; y = Add(x, l); output y",
     "f32[2] = 1", "node \"fold\""},
    {MASKED, "f32[1,2] = 1 1"},
    {MASKED, "f32[1,2] = 1000 1", "an infinity in node \"grow\" (Exp), and became NaN in node \"soft\""},
    {"input x f32[2]; weight c bool[2] = 0 1; n = Neg(x); a = Log(n) name=\"unused\"; b = Sqrt(x) name=\"used\"\n"
     "y = Where(c, b, x); z = Where(c, a, b); output z y",
     "f32[2] = -1 -2", "node \"used\""},
    {"input x f32[2,2]; a = Sqrt(x) name=\"root\"; i = NonZero(x); f = Cast(i) to=1; s = ReduceSum(f); y = Add(a, s); output y",
     "f32[2,2] = -1 1 1 1", "node \"root\""},
    {"input x f32[2,2]; a = Sqrt(x) name=\"root\"; y = Flatten(a) axis=0; output y", "f32[2,2] = -1",
     "(4 NaN, 0 infinite)"},
    {"input x f16[2]; y = Mul(x, x) name=\"square\"; output y", "f16[2] = 300", "node \"square\""},
    {"input x f32[2]; a = Log(x) name=\"log\"; y = SequenceConstruct(x, a); output y", "f32[2] = -1",
     "node \"log\""},
    {"input x f32[2]; y = SequenceConstruct(x); output y", "f32[2] = inf", "an infinity in input \"x\""},
    {"input x i32[2]; y = Neg(x); output y", "i32[2] = 1"},
};

TEST_EACH(the_cause_is_named, traces) {
    TestRun run;
    MUST(
        test_run(&run, text_model("%s", traces[row].model), NULL, (const char *[]){traces[row].input, NULL}));
    if (traces[row].words)
        MUST_FAIL(weft_request_check_finite(run.request, &test_error), WEFT_CHECK_FAILED, traces[row].words);
    else
        MUST(weft_request_check_finite(run.request, &test_error));
    test_run_free(&run);
}

TEST(any_replica_is_traced) {
    WeftOptions *options;
    TestRun run;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_replicas(options, 2);
    MUST(test_run(&run, text_model("%s", traces[0].model), options,
                  (const char *[]){"f32[2,2] = 1 1 1 -1", NULL}));
    MUST_FAIL(weft_request_check_finite(run.request, &test_error), WEFT_CHECK_FAILED, traces[0].words);
    test_run_free(&run);
    weft_options_free(options);
}

TEST(a_gradient_is_traced_to_its_node) {
    WeftOptions *options;
    TestRun run;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_loss(options, "l", NULL);
    weft_options_anchor_gradients(options, true);
    MUST(test_run(
        &run,
        text_model("input x f32[2]; weight w f32[2] = 0 1; p = Mul(x, w); r = Sqrt(p) name=\"root\"\n"
                   "l = ReduceSum(r) keepdims=0; output l"),
        options, (const char *[]){"f32[2] = 1", NULL}));
    MUST_FAIL(weft_request_check_finite(run.request, &test_error), WEFT_CHECK_FAILED,
              "the gradient of node \"root\"");
    test_run_free(&run);
    weft_options_free(options);
}

typedef struct {
    char names[200];
} Seen;

static void note(void *seen, const WeftComparison *comparison) {
    char *names = ((Seen *)seen)->names;
    snprintf(names + strlen(names), 20, "%s ", comparison->tensor);
}

/* Erf rounds to -1 here, so the exported formula gives 0, while Gelu keeps the tail. */
static const char gelu_tail[] =
    "input x f32[8,8]; weight k f32[] = 1.4142135; weight one f32[] = 1; weight half f32[] = 0.5\n"
    "t = Transpose(x); s = Softmax(t); u = Transpose(s); v = Sub(x, u) name=\"before\"\n"
    "d = Div(v, k); e = Erf(d); p = Add(e, one); m = Mul(v, p); g = Mul(m, half) name=\"gelu\"\n"
    "y = LogSoftmax(g); output y";

TEST(tensors_that_agree_are_listed_in_order) {
    TestRun run;
    Seen seen = {""};
    MUST(test_run(&run, text_model("%s", gelu_tail), NULL, NULL));
    MUST(weft_request_compare_passes(run.request, 1e-4, note, &seen, &test_error));
    ASSERT_CONTAINS(seen.names, "g y ");
    ck_assert_ptr_null(strstr(seen.names, "e "));
    test_run_free(&run);
}

TEST(the_first_tensor_that_differs_is_named) {
    TestRun run;
    MUST(test_run(&run, text_model("%s", gelu_tail), NULL, (const char *[]){"f32[8,8] = -4.7", NULL}));
    MUST_FAIL(weft_request_compare_passes(run.request, 1e-4, NULL, NULL, &test_error), WEFT_CHECK_FAILED,
              "\"g\", from node \"gelu\"");
    test_run_free(&run);
}

TEST(a_tensor_that_is_kept_channels_last_is_compared_too) {
    TestRun run;
    Seen seen = {""};
    MUST(test_run(&run,
                  text_model("input x f32[1,16,8,8]; weight w f32[16,16,3,3]; c = Conv(x, w); r = Relu(c)\n"
                             "d = Conv(r, w); s = Relu(d); y = Conv(s, w); output y"),
                  NULL, NULL));
    MUST(weft_request_compare_passes(run.request, 1e-4, note, &seen, &test_error));
    ck_assert_str_eq(seen.names, "r s y ");
    test_run_free(&run);
}
