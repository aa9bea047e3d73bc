/* Each form against the model that it was made of, and the nodes that it writes. */
#include "onnx/wire_text.h"

#include <math.h>
#include <string.h>
#include <weft/quantizer.h>

enum {
    STATIC = WEFT_STATIC_INT8,
    DYNAMIC = WEFT_DYNAMIC_INT8,
    INT4 = WEFT_INT4_WEIGHTS,
    HALF = WEFT_FLOAT16_WEIGHTS
};

static size_t count_nodes(const WeftModel *model, const char *type) {
    const WeftModelSummary *summary = weft_model_summary(model);
    for (size_t i = 0; i < summary->n_operators; i++)
        if (strcmp(summary->operators[i].type, type) == 0)
            return summary->operators[i].count;
    return 0;
}

/* The model's one input is "x", and it is calibrated on the numbers that it is then run on. */
static WeftStatus quantize(const char *text, int form, const char *x, WeftModel **out) {
    WeftModel *model = text_model("%s", text);
    WeftQuantizer *quantizer;
    WeftStatus status =
        weft_quantizer_new(model, NULL, &(WeftQuantizerSettings){form}, &quantizer, &test_error);
    weft_model_free(model);
    if (status == WEFT_OK && form == STATIC)
        status = weft_quantizer_observe(quantizer, &(WeftFeed){"x", text_tensor(x)}, 1, &test_error);
    if (status == WEFT_OK)
        status = weft_quantizer_make(quantizer, NULL, out, &test_error);
    weft_quantizer_free(quantizer);
    return status;
}

#define IMAGE "f32[2,4,6,6]"
#define ROWS "f32[6,40]"
#define TOKENS "i64[2,3] = 0 2047 5 -1 9 100"
#define ON_IMAGE(opset) "opset " #opset "; input x " IMAGE "; weight w f32[4,4,3,3]; weight b f32[4];"
#define ON_ROWS(opset) "opset " #opset "; input x " ROWS "; weight w f32[40,40]; weight b f32[40];"
#define CONV(opset) ON_IMAGE(opset) "c = Conv(x, w, b) pads=[1,1,1,1];"
#define TIED                                                                                                 \
    "input x i64[2,3]; weight w f32[2048,32]; e = Gather(w, x); t = Transpose(w); y = MatMul(e, t); output y"
#define GEMM ON_ROWS(17) "t = Transpose(x); y = Gemm(t, w, b) transA=1 transB=1 alpha=0.5 beta=2.0; output y"
#define BODIES                                                                                               \
    ON_ROWS(17)                                                                                              \
    "weight c bool[] = 1; h = MatMul(x, w); y = If(c) then_branch={ t = MatMul(h, w); output t }"            \
    "else_branch={ weight v f32[40,40]; t = MatMul(h, v); output t }; output y"

static const struct {
    const char *name;
    int form;
    const char *x, *model;
    struct {
        const char *type;
        size_t count;
    } nodes[4];
    size_t most_bytes; /* of initializers */
} cases[] = {
    {"a residual block stays in bytes",
     STATIC,
     IMAGE,
     CONV(
         17) "r = Relu(c); d = Conv(r, w) pads=[1,1,1,1]; s = Add(r, d); t = Relu(s); p = MaxPool(t) kernel_shape=[2,2];"
             "y = Conv(p, w); output y",
     {{"Relu", 0}, {"QuantizeLinear", 6}}},
    {"batch normalisation is folded",
     STATIC,
     IMAGE,
     CONV(17) "weight g f32[4] = 1 -2 0.5 3; weight v f32[4] = 1 2 3 4; weight k f32[4,1,1];"
              "n = BatchNormalization(c, g, b, b, v); m = Mul(k, n); y = Add(m, k); output y",
     {{"BatchNormalization", 0}, {"Mul", 0}, {"Add", 0}}},
    {"but not if another reads its input",
     STATIC,
     IMAGE,
     CONV(17) "weight v f32[4] = 1; n = BatchNormalization(c, b, b, b, v); y = Add(n, c); output y",
     {{"BatchNormalization", 1}}},
    {"nor a constant along another axis",
     STATIC,
     "f32[2,4,4,4]",
     "input x f32[2,4,4,4]; weight w f32[4,4,1,1]; weight k f32[4]; c = Conv(x, w); y = Mul(c, k); output y",
     {{"Mul", 1}}},
    {"a clip from 0 saturates",
     STATIC,
     IMAGE,
     CONV(17) "weight low f32[] = 0; weight high f32[] = 2; y = Clip(c, low, high); output y",
     {{"Clip", 0}}},
    {"another stays",
     STATIC,
     IMAGE,
     CONV(17) "weight low f32[] = 1; y = Clip(c, low); output y",
     {{"Clip", 1}}},
    {"a dead channel keeps its bias", STATIC, "f32[2,1,3,3]",
     "input x f32[2,1,3,3]; weight w f32[3,1,1,1] = 1 1e-12 0; weight b f32[3] = 0 3 -2; y = Conv(x, w, b); output y"},
    {"groups", STATIC, IMAGE, "input x " IMAGE "; weight w f32[6,2,3,3]; y = Conv(x, w) group=2; output y"},
    {"a product gives floats",
     STATIC,
     ROWS,
     ON_ROWS(17) "h = MatMul(x, w); y = Add(h, b); output y",
     {{"Gemm", 1}, {"QuantizeLinear", 1}, {"DequantizeLinear", 3}}},
    {"a bias after a product of three axes",
     STATIC,
     "f32[2,3,40]",
     "input x f32[2,3,40]; weight w f32[40,5]; weight b f32[5]; h = MatMul(x, w); y = Add(b, h); output y",
     {{"MatMul", 1}}},
    {"a Sum of two",
     STATIC,
     IMAGE,
     CONV(9) "s = Sum(c, x); y = Conv(s, w); output y",
     {{"Add", 1}, {"QuantizeLinear", 4}}},
    {"all of Gemm", STATIC, ROWS, GEMM},
    {"all of Gemm", DYNAMIC, ROWS, GEMM, {{"MatMulInteger", 1}, {"Gemm", 0}}},
    {"all of Gemm", INT4, ROWS, GEMM, {{"MatMulNBits", 1}, {"Gemm", 0}}},
    {"all of Gemm", HALF, ROWS, GEMM, {{"Cast", 1}}, 40 * 40 * 2 + 160},
    {"products share their input and weight",
     DYNAMIC,
     ROWS,
     ON_ROWS(17) "v = Identity(w); p = MatMul(x, w); q = MatMul(x, v); y = Add(p, q); output y",
     {{"DynamicQuantizeLinear", 1}, {"Identity", 0}},
     40 * 40 + 200},
    {"a tied table is stored once", DYNAMIC, TOKENS, TIED, {{"MatMulInteger", 1}}, 2048 * (32 + 9)},
    {"a tied table is stored once", STATIC, TOKENS, TIED, {{"QuantizeLinear", 1}}, 2048 * (32 + 9) + 5},
    {"a tied table is stored once", HALF, TOKENS, TIED, {{"Cast", 2}}, 2048 * 32 * 2},
    {"bodies", STATIC, ROWS, BODIES, {{"QuantizeLinear", 1}, {"MatMulInteger", 2}}, 2 * (40 * 40 + 210)},
    {"bodies", INT4, ROWS, BODIES, {{"MatMulNBits", 3}}},
    {"a weight in a node",
     DYNAMIC,
     ROWS,
     "input x " ROWS "; w = Constant() value=<f32[40,3]>; y = MatMul(x, w); output y",
     {{"Constant", 0}}},
    {"weights beyond float16",
     HALF,
     ROWS,
     ON_ROWS(17) "weight v f32[40,2] = 70000; h = MatMul(x, w); y = MatMul(h, v); output y",
     {{"Cast", 1}}},

    {"the old Softmax",
     STATIC,
     IMAGE,
     CONV(11) "weight k f32[] = 20; d = Div(c, k); y = Softmax(d); z = LogSoftmax(d) axis=3; output y z",
     {{"Flatten", 1}}},
    {"old attributes", STATIC, IMAGE,
     CONV(
         9) "k = Clip(c) max=3.0; p = Pad(k) pads=[0,0,1,0,0,0,0,1] value=2.0; s = Slice(p) starts=[1] ends=[6] axes=[3];"
            "u, v = Split(s) axis=1 split=[1,3]; q = Squeeze(u) axes=[1]; r = Unsqueeze(q) axes=[0]; d, mask = Dropout(r) ratio=0.3;"
            "y = ReduceSum(v) axes=[1]; z, at = TopK(d) k=2; output y z"},
    {"Upsample",
     STATIC,
     IMAGE,
     CONV(7) "y = Upsample(c) scales=[1.0,1.0,1.5,2.0]; output y",
     {{"Resize", 1}}},
    {"the old Resize", STATIC, IMAGE, CONV(10) "weight s f32[4] = 1 1 0.7 0.7; y = Resize(c, s); output y"},
};

static double relative_error(const WeftTensor *got, const WeftTensor *wanted) {
    ck_assert_mem_eq(got->shape.dims, wanted->shape.dims, (size_t)wanted->shape.rank * sizeof(int64_t));
    const float *a = got->data, *b = wanted->data;
    double differences = 0, squares = 0;
    for (size_t i = 0; i < weft_tensor_elements(wanted); i++) {
        differences += (double)(a[i] - b[i]) * (a[i] - b[i]);
        squares += (double)b[i] * b[i];
    }
    return sqrt(differences / squares);
}

/* Uniform weights are off by 1 / (2 top) of their norm: 0.8% at 64 levels each way, and 6.7% at 7.5. */
static const double tolerances[] = {[STATIC] = 0.025, [DYNAMIC] = 0.02, [INT4] = 0.11, [HALF] = 0.001};

TEST_EACH(a_quantized_model_stays_close, cases) {
    WeftModel *model;
    MUST(quantize(cases[row].model, cases[row].form, cases[row].x, &model));
    for (size_t i = 0; cases[row].nodes[i].type; i++)
        ck_assert_msg(count_nodes(model, cases[row].nodes[i].type) == cases[row].nodes[i].count,
                      "%s: %zu of %s", cases[row].name, count_nodes(model, cases[row].nodes[i].type),
                      cases[row].nodes[i].type);
    if (cases[row].most_bytes)
        ck_assert_uint_le(weft_model_summary(model)->initializer_bytes, cases[row].most_bytes);
    TestRun old, new;
    const char *inputs[] = {cases[row].x, NULL};
    MUST(test_run(&old, text_model("%s", cases[row].model), NULL, inputs));
    MUST(test_run(&new, model, NULL, inputs));
    for (size_t i = 0; weft_program_output_name(old.program, i); i++) {
        double error = relative_error(test_output(&new, i), test_output(&old, i));
        ck_assert_msg(error < tolerances[cases[row].form], "%s: output %zu is off by %g", cases[row].name, i,
                      error);
    }
    test_run_free(&old);
    test_run_free(&new);
}

/* Beside a weight of 64, the step is 1, and each 0.4 becomes 0 by itself. */
static const struct {
    const char *name, *x, *model;
    double wanted;
} drifts[] = {
    {"a window's errors cancel", "f32[1,1,6] = 1",
     "input x f32[1,1,6]; weight w f32[1,1,6] = 64 .4 .4 .4 .4 .4; y = Conv(x, w); output y", 66},
    {"the bias takes the mean error", "f32[1,6] = 1",
     "input x f32[1,6]; weight w f32[6,1] = 64 .4 .4 .4 .4 .4; weight b f32[1] = 1; y = Gemm(x, w, b); output y",
     67},
};

TEST_EACH(rounding_does_not_drift, drifts) {
    WeftModel *model;
    TestRun run;
    MUST(quantize(drifts[row].model, STATIC, drifts[row].x, &model));
    MUST(test_run(&run, model, NULL, (const char *[]){drifts[row].x, NULL}));
    ck_assert_double_eq_tol(*(const float *)test_output(&run, 0)->data, drifts[row].wanted, 0.05);
    test_run_free(&run);
}

/* y = F(F(x, w) slope=0.25, w), where F(in, by) = LeakyRelu(in by) with a slope of 0.5 by default, and w = -2
 * I. */
TEST(local_functions_are_inlined) {
    WeftModel *
        model = wire_model(GRAPH(
           NODE(UNARY("F", "x", "t") "1:'w' 7:'my' 5{1:'slope' 20:1 2:f0.25}") NODE(
               UNARY("F", "t", "y") "1:'w' 7:'my'") "5{1:2 1:2 2:1 8:'w' 4:f-2 4:f0 4:f0 4:f-2}" INPUT("x")
               OUTPUT(
                   "y")) "25{1:'F' 10:'my' 4:'in' 4:'by' 5:'out' 11{1:'slope' 20:1 2:f0.5} 7{" UNARY("MatMul",
                                                                                                     "in",
                                                                                                     "t") "1:'by'}"
                                                                                                          "7{" UNARY(
                                                                                                              "LeakyRelu",
                                                                                                              "t",
                                                                                                              "out") "5{1:'alpha' 21:'slope'}}}"),
       *made;
    WeftQuantizer *quantizer;
    MUST(weft_quantizer_new(model, NULL, &(WeftQuantizerSettings){WEFT_FLOAT16_WEIGHTS}, &quantizer,
                            &test_error));
    MUST(weft_quantizer_make(quantizer, NULL, &made, &test_error));
    weft_quantizer_free(quantizer);
    weft_model_free(model);
    ck_assert_uint_eq(weft_model_summary(made)->initializer_bytes, 8);
    TestRun run;
    MUST(test_run(&run, made, NULL, (const char *[]){"f32[2] = 3 -1", NULL}));
    WeftTensor wanted = text_tensor("f32[2] = 3 -2");
    assert_close("y", test_output(&run, 0), &wanted, 0);
    test_run_free(&run);
}

static const struct {
    int form;
    const char *x, *model, *words;
} refusals[] = {
    {STATIC, ROWS, "input x " ROWS "; y = Relu(x); output y", "no layer with float32 weights"},
    {DYNAMIC, IMAGE, CONV(17) "output c", "only in the static form"},
    {STATIC, IMAGE, CONV(6) "output c", "cannot go from 6 to 13"},
    {STATIC, IMAGE, CONV(9) "d, mask = Dropout(c); output d mask", "its mask is read"},
    {STATIC, ROWS, ON_ROWS(17) "l = Log(x); y = MatMul(l, w); output y", "'l' is not finite"},
    {INT4, ROWS, "input x " ROWS "; weight w f32[40,2] = inf; y = MatMul(x, w); output y",
     "a weight is not finite"},
    {STATIC, ROWS,
     "input x " ROWS
     "; weight q i8[40,2]; weight s f32[] = 1; w = DequantizeLinear(q, s); y = MatMul(x, w); output y",
     "quantized already"},
};

TEST_EACH(what_cannot_be_quantized_says_why, refusals) {
    WeftModel *model;
    ck_assert_int_ne(quantize(refusals[row].model, refusals[row].form, refusals[row].x, &model), WEFT_OK);
    ASSERT_CONTAINS(test_error.message, refusals[row].words);
}
