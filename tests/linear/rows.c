#include "helpers.h"

#define LOGS "0 0.693147181 1.09861229 1.38629436" /* of 1, 2, 3 and 4 */
#define NORM_INPUT "input x f32[2,2]; weight s f32[2] = 1 10; weight c f32[2] = 100 200; "

static const ModelCase cases[] = {
    {"last axis",
     "input x f32[2,2]; y = Softmax(x); output y",
     {"f32[2,2] = " LOGS},
     {"f32[2,2] = 0.33333333 0.66666667 0.42857143 0.57142857"}},
    {"first axis",
     "input x f64[2,2]; y = Softmax(x) axis=0; output y",
     {"f64[2,2] = " LOGS},
     {"f64[2,2] = 0.25 0.33333333 0.75 0.66666667"}},
    {"older opsets flatten",
     "opset 11; input x f32[1,2,2]; y = Softmax(x); output y",
     {"f32[1,2,2] = " LOGS},
     {"f32[1,2,2] = 0.1 0.2 0.3 0.4"}},
    {"large and infinite",
     "input x f32[2,2]; y = Softmax(x); output y",
     {"f32[2,2] = 1e30 1e30 -inf -5"},
     {"f32[2,2] = 0.5 0.5 0 1"}},
    {"logarithm",
     "input x f32[2,2]; y = LogSoftmax(x); output y",
     {"f32[2,2] = 7 7 0 -1000"},
     {"f32[2,2] = -0.69314718 -0.69314718 0 -1000"}},
    {"a logarithm near zero keeps its digits",
     "input x f32[1,2]; weight m f32[2] = 1e8 0; t = Transpose(x); a = LogSoftmax(x); b = LogSoftmax(t) axis=0;"
     "c = Transpose(b); y = Mul(a, m); z = Mul(c, m); output y z",
     {"f32[1,2] = 0 -20"},
     {"f32[1,2] = -0.20611536 0", "f32[1,2] = -0.20611536 0"}},
    {"empty", "input x f32[2,0]; y = Softmax(x); output y", {0}, {"f32[2,0]"}},
    {"no such axis",
     "input x f32[2]; y = Softmax(x) axis=1; output y",
     {0},
     {"error: axis 1 is out of range"}},
    {"layer norm",
     NORM_INPUT "y, m, d = LayerNormalization(x, s, c) epsilon=0.0; output y m d",
     {"f32[2,2] = 1 3 10 2"},
     {"f32[2,2] = 99 210 101 190", "f32[2,1] = 2 6", "f32[2,1] = 1 0.25"}},
    {"a large mean costs no digits",
     NORM_INPUT "y = LayerNormalization(x, s) epsilon=3.0; output y",
     {"f32[2,2] = 100000 100002 5 5"},
     {"f32[2,2] = -0.5 5 0 0"}},
    {"a scale that is broadcast",
     NORM_INPUT "y = LayerNormalization(x, s, c) axis=0 epsilon=0.0; output y",
     {"f32[2,2] = 1 1 3 3"},
     {"f32[2,2] = 99 190 101 210"}},
    {"a scale for each row",
     "input x f32[2,2]; weight s f32[2,1] = 1 10; y = LayerNormalization(x, s) epsilon=0.0; output y",
     {"f32[2,2] = 1 3 1 3"},
     {"f32[2,2] = -1 1 -10 10"}},
    {"root mean square",
     NORM_INPUT "y = RMSNormalization(x, s) epsilon=0.0; output y",
     {"f32[2,2] = 1 7 -2 -2"},
     {"f32[2,2] = 0.2 14 -1 -10"}},
    {"a scale that does not fit",
     "input x f32[2,2]; input s f32[3]; y = RMSNormalization(x, s); output y",
     {0},
     {"error: cannot broadcast the scale [3] to the input [2,2]"}},
};

TEST_EACH(operators, cases) {
    check_model_case(&cases[row]);
}

#define SPELLED_INPUTS                                                                                       \
    "opset 13; input x f32[70,3,85]; weight s f32[85]; weight c f32[85]; weight two f32[] = 2;"              \
    "weight one f32[] = 1; weight e f32[] = 0.01; "
#define CENTERED "m = ReduceMean(x) axes=[-1]; d = Sub(x, m); q = Pow(d, two); "
#define DEVIATION "v = ReduceMean(q) axes=[-1]; ve = Add(v, e); r = Sqrt(ve); "

static const FusionCase fusions[] = {
    {"layer norm",
     SPELLED_INPUTS CENTERED DEVIATION "n = Div(d, r); t = Mul(n, s); y = Add(t, c); output y",
     {{"LayerNormalization", 1}, {"ReduceMean"}, {"Add"}, {"Chain"}}},
    {"T5's and Llama's",
     SPELLED_INPUTS "q = Pow(x, two);" DEVIATION "i = Div(one, r); n = Mul(x, i); y = Mul(s, n); output y",
     {{"RMSNormalization", 1}, {"ReduceMean"}}},
    {"with a reciprocal",
     SPELLED_INPUTS "q = Mul(x, x);" DEVIATION "i = Reciprocal(r); n = Mul(i, x); y = Mul(n, s); output y",
     {{"RMSNormalization", 1}, {"ReduceMean"}}},
    {"centered along another axis",
     SPELLED_INPUTS "m = ReduceMean(x) axes=[1]; d = Sub(x, m); q = Pow(d, two);" DEVIATION
                    "n = Div(d, r); y = Mul(n, s); output y",
     {{"LayerNormalization"}, {"RMSNormalization", 1}}},
    {"a deviation that is an output",
     SPELLED_INPUTS CENTERED DEVIATION "n = Div(d, r); y = Mul(n, s); output y r",
     {{"LayerNormalization"}}},
};

TEST_EACH(recognition, fusions) {
    check_fusion_case(&fusions[row]);
}

TEST_ROWS(softmax_agrees_with_its_formula, 3) {
    Text model = text_of(
        "input x f32[37,530,19]; weight a i64[1] = %d; y = Softmax(x) axis=%d; l = LogSoftmax(x) axis=%d;"
        "e = Exp(x); s = ReduceSum(e, a); p = Div(e, s); q = Log(p); output y p l q",
        row, row, row);
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_available(isa))
            continue;
        TestRun run = run_with(model.text, options_for(isa));
        assert_close("Softmax", test_output(&run, 0), test_output(&run, 1), 1e-6);
        assert_close("LogSoftmax", test_output(&run, 2), test_output(&run, 3), 1e-6);
        test_run_free(&run);
    }
}
