#include "helpers.h"

#define MATMUL(a, b) "input a " a "; input b " b "; y = MatMul(a, b); output y"
#define GEMM_INPUTS(type) "input a " type "[2,2]; input b " type "[2,2]; input c " type "[2]; "

static const ModelCase cases[] = {
    {"matrices",
     MATMUL("f32[2,3]", "f32[3,2]"),
     {"f32[2,3] = 1 2 3 4 5 6", "f32[3,2] = 1 0 0 1 1 1"},
     {"f32[2,2] = 4 5 10 11"}},
    {"two vectors", MATMUL("f32[3]", "f32[3]"), {"f32[3] = 1 2 3", "f32[3] = 4 5 6"}, {"f32[] = 32"}},
    {"vector and stack",
     MATMUL("f64[2]", "f64[2,2,1]"),
     {"f64[2] = 1 2", "f64[2,2,1] = 1 2 3 4"},
     {"f64[2,1] = 5 11"}},
    {"stack and vector",
     MATMUL("f16[2,1,2]", "f16[2]"),
     {"f16[2,1,2] = 1 2 3 4", "f16[2] = 1 2"},
     {"f16[2,1] = 5 11"}},
    {"both sides broadcast",
     MATMUL("f32[2,1,1,1]", "f32[3,1,1]"),
     {"f32[2,1,1,1] = 1 2", "f32[3,1,1] = 1 10 100"},
     {"f32[2,3,1,1] = 1 10 100 2 20 200"}},
    {"integers are exact",
     MATMUL("i64[1,2]", "i64[2,1]"),
     {"i64[1,2] = 3000000001 1", "i64[2,1] = 3000000001 -1"},
     {"i64[1,1] = 9000000006000000000"}},
    {"no depth", MATMUL("f32[2,0]", "f32[0,2]"), {0}, {"f32[2,2] = 0"}},
    {"no rows", MATMUL("f32[0,3]", "f32[3,2]"), {0}, {"f32[0,2]"}},
    {"depths differ", MATMUL("f32[2,3]", "f32[4,2]"), {0}, {"error: cannot multiply [2,3] by [4,2]"}},
    {"batches differ",
     MATMUL("f32[2,1,3]", "f32[3,3,2]"),
     {0},
     {"error: cannot multiply [2,1,3] by [3,3,2]"}},
    {"a scalar", MATMUL("f32[]", "f32[1]"), {0}, {"error: cannot multiply [] by [1]"}},
    {"types differ", MATMUL("f32[1]", "f64[1]"), {0}, {"error: cannot multiply float32 by float64"}},
    {"Gemm",
     GEMM_INPUTS("f32") "y = Gemm(a, b, c) alpha=2.0 beta=0.5 transA=1 transB=1; output y",
     {"f32[2,2] = 1 2 3 4", "f32[2,2] = 1 0 1 1", "f32[2] = 2 4"},
     {"f32[2,2] = 3 10 5 14"}},
    {"Gemm ignores C when beta is 0",
     GEMM_INPUTS("f32") "y = Gemm(a, b, c) beta=0.0; output y",
     {"f32[2,2] = 1", "f32[2,2] = 1", "f32[2] = nan"},
     {"f32[2,2] = 2"}},
    {"Gemm of integers with a fraction",
     GEMM_INPUTS("i32") "y = Gemm(a, b, c) alpha=0.5; output y",
     {"i32[2,2] = 2", "i32[2,2] = 3", "i32[2] = 1 2"},
     {"i32[2,2] = 7 8 7 8"}},
    {"Gemm of a vector",
     "input a f32[2]; input b f32[2,1]; y = Gemm(a, b) transA=1; output y",
     {"f32[2] = 1 2", "f32[2,1] = 3 4"},
     {"f32[1] = 11"}},
    {"older Gemm takes matrices",
     "opset 13; input a f32[2]; input b f32[2,1]; y = Gemm(a, b); output y",
     {0},
     {"error: must be matrices, not [2] and [2,1]"}},
    {"C does not stretch the product",
     "input a f32[1,2]; input b f32[2,1]; y = Gemm(a, b, a); output y",
     {0},
     {"error: cannot add C [1,2] to the product [1,1]"}},
};

TEST_EACH(operators, cases) {
    check_model_case(&cases[row]);
}

/* Each crosses another boundary of tiles, panels, strips or blocks of the depth. */
static const struct {
    int batch, rows, depth, columns;
} sizes[] = {
    {1, 1, 800, 300}, {1, 7, 5, 3},    {1, 100, 97, 130}, {1, 29, 1700, 97}, {1, 530, 96, 100},
    {1, 600, 9, 17},  {5, 13, 20, 70}, {300, 2, 3, 2},    {2, 40, 300, 90},
};

static const char *const operand_forms[] = {"input", "weight"};

/* The output is the product in float32, and in float64 by its own kernel. */
TEST_EACH(float32_agrees_with_float64, sizes) {
    for (int form = 0; form < 4; form++) {
        int batch = sizes[row].batch, m = sizes[row].rows, k = sizes[row].depth, n = sizes[row].columns;
        bool transposes = form / 2;
        Text model = text_of(
            "input a0 f32[%d,%d,%d]; %s b0 f32[%d,%d,%d]; a = Transpose(a0) perm=%s;"
            "b = Transpose(b0) perm=%s; y = MatMul(a, b); a2 = Cast(a) to=11; b2 = Cast(b) to=11;"
            "y2 = MatMul(a2, b2); want = Cast(y2) to=1; output y want",
            batch, transposes ? k : m, transposes ? m : k, operand_forms[form % 2], batch, transposes ? n : k,
            transposes ? k : n, transposes ? "[0,2,1]" : "[0,1,2]", transposes ? "[0,2,1]" : "[0,1,2]");
        for (Isa isa = 0; isa < ISA_COUNT; isa++) {
            if (!isa_available(isa))
                continue;
            TestRun run = run_with(model.text, options_for(isa));
            assert_close(model.text, test_output(&run, 0), test_output(&run, 1), 3e-6);
            test_run_free(&run);
        }
    }
}

#define LAYER "input x f32[2,9,100]; weight w f32[100,100]; weight c f32[100]; p = MatMul(x, w); "

static const FusionCase fusions[] = {
    {"bias, residual and activation",
     LAYER "q = Add(c, p); r = Add(q, x); y = Relu(r); output y",
     {{"FusedMatMul", 1}, {"Add"}, {"Relu"}, {"Chain"}}},
    {"through a reshape",
     LAYER "weight s i64[2] = 18 100; q = Reshape(p, s); r = Add(q, c); y = Gelu(r); output y",
     {{"Add"}, {"Gelu"}, {"Chain"}}},
    {"factors",
     LAYER "weight h f32[] = 0.5; q = Div(p, h); r = Mul(q, h); t = Mul(h, w); y = MatMul(r, t); output y",
     {{"FusedMatMul", 2}, {"Mul"}, {"Div"}, {"Chain"}}},
    {"a factor of zero", LAYER "weight h f32[] = 0; y = Mul(p, h); output y", {{"FusedMatMul", 1}}},
    {"a factor after the bias",
     LAYER "weight h f32[] = 3; q = Add(p, c); y = Mul(q, h); output y",
     {{"FusedMatMul", 1}}},
    {"a term after the activation", LAYER "q = Tanh(p); y = Add(q, c); output y", {{"Tanh"}}},
    {"a product that is read twice", LAYER "y = Add(p, c); output y p", {{"FusedMatMul", 1}}},
    {"a term for each row", LAYER "weight d f32[9,1]; y = Add(p, d); output y", {{"FusedMatMul", 1}}},
    {"over several blocks of the depth",
     "input x f32[5,1600]; input r f32[5,99]; weight w f32[99,1600]; weight c f32[99];"
     "p = Gemm(x, w, c) transB=1 alpha=0.1; q = Add(p, r); y = Sigmoid(q); output y",
     {{"FusedMatMul", 1}, {"Transpose"}, {"Chain"}}},
    {"large enough to pair factors that change",
     "input x f32[790,200]; input w f32[790,215]; y = Gemm(x, w) transA=1; output y",
     {{"FusedMatMul", 1}, {"Transpose"}}},
    {"slices and splits",
     "input x f32[3,6,8]; weight s i64[1] = 1; weight e i64[1] = 5; a, b = Split(x) axis=2 num_outputs=2;"
     "c = Slice(b, s, e, s); y = MatMul(a, c); output y",
     {{"Split"}, {"Slice"}}},
    {"a slice with steps",
     "input x f32[4,8]; weight s i64[1] = 1; weight e i64[1] = 8; weight t i64[1] = 2; c = Slice(x, s, e, s, t);"
     "y = MatMul(c, x); output y",
     {{"Slice", 1}}},
    {"rows that strides cannot reach",
     "input x f32[3,4,5]; weight w f32[5,2]; t = Transpose(x) perm=[1,0,2]; y = MatMul(t, w); output y",
     {{"Transpose", 1}}},
    {"a reshape across a transpose",
     "input x f32[3,4]; weight s i64[2] = 6 2; t = Transpose(x); r = Reshape(t, s); u = Transpose(r); y = MatMul(u, r); output y",
     {{"Transpose", 1}}},
    {"a broadcast weight",
     "input x f32[3,2,4,5]; weight w f32[2,5,6]; y = MatMul(x, w); output y",
     {{"FusedMatMul", 1}}},
};

TEST_EACH(fusion, fusions) {
    check_fusion_case(&fusions[row]);
}

TEST(bfloat16_rounds_the_factors_and_nothing_else) {
    const char *model =
        "input x f32[13,900]; weight w f32[900,70]; weight c f32[70]; p = MatMul(x, w); y = Add(p, c);"
        "x1 = Cast(x) to=16; x2 = Cast(x1) to=11; w1 = Cast(w) to=16; w2 = Cast(w1) to=11;"
        "p2 = MatMul(x2, w2); p3 = Cast(p2) to=1; want = Add(p3, c); output y want";
    for (Isa isa = 0; isa < ISA_COUNT; isa++)
        for (int optimize = 0; optimize < 2 && isa_available(isa); optimize++) {
            WeftOptions *options = options_for(isa);
            weft_options_set_precision(options, "bf16");
            weft_options_set_optimize(options, optimize);
            TestRun run = run_with(model, options);
            assert_close(isa_name(isa), test_output(&run, 0), test_output(&run, 1), 3e-6);
            test_run_free(&run);
        }
}

TEST(an_unknown_precision_is_refused) {
    WeftOptions *options = options_for(ISA_BASELINE);
    weft_options_set_precision(options, "f8");
    TestRun run;
    MUST_FAIL(test_run(&run, text_model(MATMUL("f32[1]", "f32[1]")), options, NULL), WEFT_INVALID,
              "f32 or bf16");
    test_run_free(&run);
    weft_options_free(options);
}
