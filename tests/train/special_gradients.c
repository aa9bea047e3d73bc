/* Gradients that finite differences cannot check, worked by hand. Each is that of the sum of `y` by `x`. */
#include "train/fixtures.h"
#include <stdio.h>

#define LEVELS "weight s f32[] = 0.5; weight z u8[] = 0;"
#define NEVER "weight zero f32[] = 0; top = ReduceMax(x) keepdims=0; c = Greater(top, zero);"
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

    /* Nothing comes back through a step function, and every path counts, folded or not. */
    {"y = Floor(x)", "f32[2,2] = 0.3", "f32[2,2] = 0"},

    /* A branch that is not taken neither fails nor adds anything. */
    {NEVER "y = If(c) then_branch={ t = Sqrt(x); output t } else_branch={ e = Neg(x); output e }",
     "f32[2,2] = -1", "f32[2,2] = -1"},
    {NEVER "k = Cast(top) to=7; y = If(c) then_branch={ g = Gather(x, k); t = Add(x, g); output t }"
           "else_branch={ e = Neg(x); output e }",
     "f32[2,2] = -9", "f32[2,2] = -1"},
    {NEVER "y = If(c) then_branch={ weight w f32[3,1]; t = MatMul(x, w); output t }"
           "else_branch={ e = Concat(x, x) axis=0; output e }",
     "f32[2,2] = -1", "f32[2,2] = 2"},

    /* Loops whose trips follow from shapes. */
    {"n = Size(x); y = Loop(n, , x) body={ input i; input go; input s; t = Add(s, s); output go t }",
     "f32[2,2] = 1", "f32[2,2] = 16"},
    {"n = Size(x); weight on bool[] = 1; weight k0 i64[] = 2; k, y = Loop(, on, k0) body={ input i; input go;"
     "input at; weight one i64[] = 1; next = Add(at, one); more = Less(next, n); t = Neg(x); output more next t }",
     "f32[2,2] = 1", "f32[2,2] = -2"},
    {"weight s0 f32[2] = 0; last, y = Scan(s0, x) num_scan_inputs=1 scan_input_directions=[1] "
     "body={ input s; input e; t = Add(s, e); output t t }",
     "f32[2,2] = 1", "f32[2,2] = 1 1 2 2"},

    /* Shapes that depend on data, where no gradient has to pass. */
    {"r = Relu(x); at = NonZero(r); places = Transpose(at); y = GatherND(x, places)", "f32[2,2] = 1 -1 -1 1",
     "f32[2,2] = 1 0 0 1"},
    {"u = Unique(x); output u; y = Neg(x)", "f32[2,2] = 1", "f32[2,2] = -1"},
    {"weight first i64[1] = 0; noisy = Dropout(x); top = ReduceMax(noisy); count = Cast(top) to=7;"
     "end = Squeeze(count, first); y = Slice(x, first, end)",
     "f32[2,2] = 1", "f32[2,2] = 1 1 0 0"},
    {"d = ai.graphcore:Detach(x); weight on bool[] = 1; weight limit f32[] = 20; grown = Loop(, on, d) body={"
     "input i; input go; input s; t = Add(s, s); sum = ReduceSum(t) keepdims=0; more = Less(sum, limit);"
     "output more t }; y = Mul(x, grown)",
     "f32[2,2] = 1", "f32[2,2] = 8"},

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

TEST(every_path_from_a_constant_counts_although_it_could_be_folded) {
    WeftOptions *options = options_with_loss("y");
    weft_options_add_anchor(options, "Gradient___c");
    TestRun run;
    MUST(
        test_run(&run,
                 text_model("input x f32[2]; c = Constant() value=<f32[2] = 1>; n = Add(c, c); p = Mul(x, n);"
                            "q = Mul(x, c); r = Add(p, q); y = ReduceSum(r); output y"),
                 options, (const char *[]){"f32[2] = 2 3", NULL}));
    WeftTensor wanted = text_tensor("f32[2] = 6 9");
    assert_close("gradient", weft_request_output(run.request, "Gradient___c"), &wanted, 0);
    test_run_free(&run);
    weft_options_free(options);
}

#define NORMALIZED                                                                                           \
    "input x f32[n,1]; weight g f32[1] = 1; weight b f32[1] = 0; weight mean f32[1] = 0; weight var f32[1] = 1;"
#define NORMALIZE "BatchNormalization(x, g, b, mean, var) momentum=0.5"

static const struct {
    const char *model, *x, *mean;
} statistics[] = {
    {NORMALIZED NEVER "y = If(c) then_branch={ t = " NORMALIZE
                      "; output t } else_branch={ e = Mul(x, g); output e }",
     "f32[2,1] = -2 -6", "f32[1] = 0"},
    {NORMALIZED NEVER "y = If(c) then_branch={ t = " NORMALIZE
                      "; output t } else_branch={ e = Mul(x, g); output e }",
     "f32[2,1] = 2 6", "f32[1] = 2"},
    {NORMALIZED "h = " NORMALIZE
                "; r = Relu(h); at = NonZero(r); places = Transpose(at); y = GatherND(h, places)",
     "f32[2,1] = 2 6", "f32[1] = 2"},
};

TEST_EACH(statistics_move_once_and_only_in_the_branch_that_is_taken, statistics) {
    char model[1024];
    snprintf(model, sizeof model, "%s; loss = ReduceMean(y); output loss", statistics[row].model);
    WeftTrainer *trainer = new_trainer(model, options_to_train("loss", (WeftOptimizer){WEFT_SGD}, 0.1));
    step_on(trainer, batch_of(statistics[row].x, NULL));
    assert_variable(trainer, "mean", statistics[row].mean);
    weft_trainer_free(trainer);
}

TEST(each_trip_drops_other_elements) {
    WeftOptions *options = options_with_loss("total");
    TestRun run;
    MUST(
        test_run(&run,
                 text_model("input x f32[64]; weight n i64[] = 2; weight p f32[] = 0.5; weight on bool[] = 1;"
                            "y = Loop(n) body={ input i; input go; d = Dropout(x, p, on); output go d };"
                            "total = ReduceSum(y); output y"),
                 options, (const char *[]){"f32[64] = 1", NULL}));
    const float *y = test_output(&run, 0)->data;
    ck_assert_mem_ne(y, y + 64, 64 * sizeof *y);
    test_run_free(&run);
    weft_options_free(options);
}
