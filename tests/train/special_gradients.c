/* Gradients that finite differences cannot check, worked by hand. Each is that of the sum of `y` by `x`. */
#include "train/fixtures.h"

#define LEVELS "weight s f32[] = 0.5; weight z u8[] = 0;"
#define MASKED "weight m f32[2,2] = 0 0 -inf -inf; weight zero f32[] = 0; t = Add(x, m);"
#define GUARDED "bad = IsNaN(p); safe = Where(bad, zero, p);"

static const struct {
    const char *nodes, *x, *wanted;
} cases[] = {
    /* Straight through quantization, but for what is clamped. */
    {LEVELS "q = QuantizeLinear(x, s, z); y = DequantizeLinear(q, s, z)", "f32[2,2] = -1 0 1.3 200",
     "f32[2,2] = 0 1 1 0"},
    {LEVELS "weight w f32[2] = 2 3; q = QuantizeLinear(x, s, z); t = Transpose(q);"
            "d = DequantizeLinear(t, s, z); y = Mul(d, w)",
     "f32[2,2] = 1", "f32[2,2] = 2 2 3 3"},
    {"weight w i8[2,1] = 2 -3; q, s, z = DynamicQuantizeLinear(x); i = MatMulInteger(q, w, z);"
     "f = Cast(i) to=1; y = Mul(f, s)",
     "f32[2,2] = -1 0.3 0.7 2", "f32[2,2] = 2 -3 2 -3"},
    {"weight w u8[2,1,1] = 2 3; weight at i64[3] = 1 1 4; r = Reshape(x, at); q, s, z = DynamicQuantizeLinear(r);"
     "i = ConvInteger(q, w, z); f = Cast(i) to=1; y = Mul(f, s)",
     "f32[2,2] = -1 0.3 0.7 2", "f32[2,2] = 5"},
    {LEVELS "weight w u8[2,1] = 2 6; q = QuantizeLinear(x, s, z); p = QLinearMatMul(q, s, z, w, s, z, s, z);"
            "y = DequantizeLinear(p, s, z)",
     "f32[2,2] = 1", "f32[2,2] = 1 3 1 3"},

    /* A row that is all masked is NaN, which the model replaces. */
    {MASKED "p = Softmax(t);" GUARDED "weight v f32[2,1] = 4 0; y = MatMul(safe, v)", "f32[2,2] = 0",
     "f32[2,2] = 1 -1 0 0"},
    {MASKED "u = Transpose(t); p = Softmax(u) axis=0;" GUARDED "weight v f32[1,2] = 4 0; y = MatMul(v, safe)",
     "f32[2,2] = 0", "f32[2,2] = 1 -1 0 0"},
};

TEST_EACH(gradient_is_as_worked_by_hand, cases) {
    for (int optimize = 0; optimize < 2; optimize++) {
        WeftOptions *options = options_with_loss("total");
        weft_options_set_optimize(options, optimize);
        weft_options_add_anchor(options, "Gradient___x");
        TestRun run;
        MUST(test_run(&run, text_model("input x f32[2,2]; %s; total = ReduceSum(y)", cases[row].nodes),
                      options, (const char *[]){cases[row].x, NULL}));
        WeftTensor wanted = text_tensor(cases[row].wanted);
        assert_close(cases[row].nodes, weft_request_output(run.request, "Gradient___x"), &wanted, 1e-6);
        test_run_free(&run);
        weft_options_free(options);
    }
}
