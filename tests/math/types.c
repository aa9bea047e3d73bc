/* Types and defaults follow the specification, and 16-bit floats are rounded only where the model says so. */
#include "support/text_model.h"

#define HALF_PARAMETERS "weight one f16[1] = 1; weight zero f16[1] = 0;"

static const ModelCase typed[] = {
    {"float16 parameters do not narrow BatchNormalization",
     "input x f32[1,1,1];" HALF_PARAMETERS
     "y = BatchNormalization(x, one, zero, zero, one) epsilon=0.0; output y",
     {"f32[1,1,1] = 70001"},
     {"f32[1,1,1] = 70001"}},
    {"running statistics keep their own type",
     "input x f16[2,1]; weight m f32[1] = 100000;" HALF_PARAMETERS
     "y, mean, variance = BatchNormalization(x, one, zero, m, m) training_mode=1 momentum=0.5; output y mean",
     {"f16[2,1] = -2 2"},
     {"f16[2,1] = -1 1", "f32[1] = 50000"}},
    {"a float16 grid does not narrow GridSample",
     "input x f32[1,1,1,1]; weight g f16[1,1,1,2] = 0; y = GridSample(x, g); output y",
     {"f32[1,1,1,1] = 70001"},
     {"f32[1,1,1,1] = 70001"}},
    {"a float16 mask does not narrow Attention",
     "input x f32[1,1,1,1]; weight m f16[1,1] = 0; y = Attention(x, x, x, m); output y",
     {"f32[1,1,1,1] = 70001"},
     {"f32[1,1,1,1] = 70001"}},
    {"LayerNormalization's statistics are float32",
     "input x f16[1,2]; weight g f16[2] = 1; y, mean, inverse = LayerNormalization(x, g); output y mean inverse",
     {"f16[1,2] = 1000 3000"},
     {"f16[1,2] = -1 1", "f32[1,1] = 2000", "f32[1,1] = 0.001"}},
    {"and so are SkipLayerNormalization's",
     "input x f16[1,1,2]; weight g f16[2] = 1;"
     "y, mean, inverse, sum = com.microsoft:SkipLayerNormalization(x, x, g); output y mean inverse sum",
     {"f16[1,1,2] = 1 5"},
     {"f16[1,1,2] = -1 1", "f32[1,1,1] = 6", "f32[1,1,1] = 0.25", "f16[1,1,2] = 2 10"}},
    {"a float16 scatter adds in float32",
     "input x f16[1]; weight at i64[4] = 0; weight ones f16[4] = 1;"
     "y = ScatterElements(x, at, ones) reduction=\"add\"; output y",
     {"f16[1] = 2048"},
     {"f16[1] = 2052"}},
    {"Clip's absent bounds are finite",
     "input x f32[2]; input h f16[1]; y = Clip(x); z = Clip(h); output y z",
     {"f32[2] = -inf inf", "f16[1] = inf"},
     {"f32[2] = -3.4028235e38 3.4028235e38", "f16[1] = 65504"}},
    {"as attributes they are float32's",
     "opset 10; input x f64[1]; y = Clip(x) min=0.0; output y",
     {"f64[1] = 1e300"},
     {"f64[1] = 3.4028234663852886e38"}},
    {"QLinearSoftmax takes the last axis in any opset",
     "input x u8[1,2,2]; weight s f32[] = 0.01; weight z u8[] = 0;"
     "y = com.microsoft:QLinearSoftmax(x, s, z, s, z) opset=11; output y",
     {"u8[1,2,2] = 7"},
     {"u8[1,2,2] = 50"}},
};

TEST_EACH(types_and_defaults_are_the_specifications, typed) {
    check_model_case(&typed[row]);
}

/* Each computes `s`, the square of x = 1000, which float16 cannot hold; `y` is its root. */
static const struct {
    const char *nodes, *wanted;
} squares[] = {
    {"s = Mul(x, x)", "f16[1] = 1000"},
    {"weight two f16[] = 2; s = Pow(x, two)", "f16[1] = 1000"},
    {"weight c f16[1] = 1000; s = Mul(c, c)", "f16[1] = 1000"},
    {"weight c f16[4096] = 1000; p = Mul(c, c); s = ReduceMean(p)", "f16[1] = 1000"},
    {"p = Mul(x, x); s = Dropout(p)", "f16[1] = 1000"},
    {"weight k i64[1] = 1; p = Mul(x, x); c = Concat(x, p) axis=0; s, at = TopK(c, k)", "f16[1] = 1000"},
    {"weight a i64[1] = 0; p = Mul(x, x); u = Unsqueeze(p, a); t = Transpose(u); s = Squeeze(t, a)",
     "f16[1] = 1000"},
    {"weight a i64[] = 0; p = Mul(x, x); s = CumSum(p, a)", "f16[1] = 1000"},
    {"weight zero f16[] = 0; p = Mul(x, x); s = Clip(p, zero)", "f16[1] = 1000"},
    {"weight a i64[] = 0; c = Concat(x, x) axis=0; p = CumProd(c, a); s = ReduceMax(p)", "f16[1] = 1000"},
    {"weight at i64[1] = 0; s = ScatterElements(x, at, x) reduction=\"mul\"", "f16[1] = 1000"},
    {"weight m f16[1,2,2] = 1000 0 0 1000; s = Det(m)", "f16[1] = 1000"},
    {"p = Mul(x, x); w = Cast(p) to=1; s = Cast(w) to=10", "f16[1] = inf"},
};

TEST_EACH(numbers_stay_wide_until_the_model_rounds_them, squares) {
    TestRun run;
    MUST(test_run(&run, text_model("input x f16[1]; %s; y = Sqrt(s); output y", squares[row].nodes), NULL,
                  (const char *const[]){"f16[1] = 1000", NULL}));
    WeftTensor want = text_tensor(squares[row].wanted);
    ck_assert_mem_eq(test_output(&run, 0)->data, want.data, weft_tensor_bytes(&want));
    test_run_free(&run);
}
