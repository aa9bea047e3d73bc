/* Each rewrite happens where it should, nowhere else, and changes no result. */
#include "support/text_model.h"
#include <stdio.h>
#include <weft/train.h>

#define CONSTANTS                                                                                            \
    "input x f32[5,67]; weight half f32[] = 0.5; weight one f32[] = 1; weight zero f32[] = 0;"               \
    "weight three f32[] = 3; weight six f32[] = 6; weight root f32[] = 1.4142135;"                           \
    "weight cubic f32[] = 0.044715; weight slope f32[] = 0.7978846;"
#define ERF "d = Div(x, root); e = Erf(d); g = Add(e, one);"
#define TANH                                                                                                 \
    "c = Mul(p, cubic); s = Add(x, c); u = Mul(s, slope); t = Tanh(u); g = Add(t, one); h = Mul(x, half);"   \
    "y = Mul(h, g)"

/* clang-format off */
static const struct {
    const char *nodes, *type;
    int count;
} cases[] = {
    {ERF "m = Mul(x, g); y = Mul(m, half)", "Gelu", 1},
    {ERF "m = Mul(half, g); y = Mul(x, m)", "Gelu", 1},
    {ERF "m = Mul(x, half); y = Mul(g, m)", "Gelu", 1},
    {ERF "m = Mul(x, g); y = Mul(m, three)", "Gelu", 0},
    {ERF "n = Neg(x); m = Mul(n, g); y = Mul(m, half)", "Gelu", 0},
    {ERF "m = Mul(x, g); y = Mul(m, half); output e", "Gelu", 0},
    {"p = Pow(x, three);" TANH, "Gelu", 1},
    {"s = Sigmoid(x); y = Mul(x, s)", "Swish", 1},
    {"z = Mul(x, three); s = Sigmoid(z); y = Mul(s, x)", "Swish", 1},
    {"z = Add(x, three); s = Sigmoid(z); y = Mul(s, x)", "Swish", 0},
    {"s = HardSigmoid(x) alpha=0.16666667; y = Mul(x, s)", "HardSwish", 1},
    {"s = HardSigmoid(x); y = Mul(x, s)", "HardSwish", 0},
    {"a = Add(x, three); c = Clip(a, zero, six); m = Mul(x, c); y = Div(m, six)", "HardSwish", 1},
    {"a = Mul(one, x); b = Add(a, zero); c = Div(b, one); d = Dropout(c); e = Sum(d); y = Exp(e)", "Exp", 1},
    {"y = Sub(zero, x)", "Sub", 1},
    {"weight ones f32[2,1,1] = 1; y = Mul(x, ones)", "Mul", 1},
    {"weight e f32[] = -0.5; a = Exp(x); output a; y = Pow(a, e)", "Pow", 0},
    {"d = Cast(x) to=11; f = Cast(d) to=1; y = Exp(f)", "Exp", 1},
    {"h = Cast(x) to=10; y = Cast(h) to=1; output h", "Cast", 2},
    {"a = Exp(x); b = Neg(a); c = Less(b, x); d = Sum(a, b, x); y = Where(c, d, a)", "Chain", 1},
    {"a = Exp(x); b = Neg(a); c = Abs(b); y = Sqrt(c); output b", "Chain", 2},
    {"weight s i64[3] = 3 5 67; e = Expand(x, s); i = Cast(e) to=11; y = Neg(i)", "Expand", 0},
    {"a = Sum(x,x,x,x,x,x,x,x,x,x,x,x,x,x); b = Max(a,x,x,x,x,x,x,x,x,x,x,x,x,x); y = Neg(b)", "Sum", 1},
};
/* clang-format on */

TEST_EACH(rewrite_only_what_they_should, cases) {
    char model[1024];
    snprintf(model, sizeof model, CONSTANTS "%s; output y", cases[row].nodes);
    TestRun run;
    MUST(test_run(&run, text_model("%s", model), NULL, NULL));
    ck_assert_msg(count_planned(&run, cases[row].type) == cases[row].count, "%s", cases[row].nodes);
    test_run_free(&run);
    check_variants_agree(model, 2e-6);
}

static const struct {
    const char *nodes;
    int count;
} gelus[] = {
    {ERF "m = Mul(x, g); y = Mul(m, half)", 1},
    {"p = Pow(x, three);" TANH, 1},
    {"weight n i64[] = 3; p = Pow(x, n);" TANH, 1},
    {"q = Mul(x, x); p = Mul(q, x);" TANH, 1},
    {"weight n f32[] = 2; q = Pow(x, n); p = Mul(q, x);" TANH, 1},
    {"weight n f32[] = 2; p = Pow(x, n);" TANH, 0},
    {"p = Pow(x, six);" TANH, 0},
};

TEST_EACH(choosing_one_pattern_leaves_gelu_recognised, gelus) {
    WeftOptions *options, *plain;
    MUST(weft_options_new(&options, &test_error));
    MUST(weft_options_new(&plain, &test_error));
    weft_options_set_pattern(options, "SumToAdd", false);
    weft_options_set_optimize(plain, false);
    TestRun run, pieces;
    MUST(test_run(&run, text_model(CONSTANTS "%s; output y", gelus[row].nodes), options, NULL));
    MUST(test_run(&pieces, text_model(CONSTANTS "%s; output y", gelus[row].nodes), plain, NULL));
    ck_assert_msg(count_planned(&run, "Gelu") == gelus[row].count, "%s", gelus[row].nodes);
    assert_close("y", test_output(&run, 0), test_output(&pieces, 0), 2e-6);
    test_run_free(&run);
    test_run_free(&pieces);
    weft_options_free(options);
    weft_options_free(plain);
}
