/* Each gradient in float64 against a finite difference along one random direction, and in float32, with every
 * fusion, against float64. */
#include "helpers.h"
#include "ir/numbers.h"
#include <math.h>
#include <weft/train.h>

enum { MOST_WEIGHTS = 7 };

static const struct {
    const char *body; /* gives y, of the weights a, b, c, ... */
    const char *shapes[MOST_WEIGHTS];
    bool fuses_attention;
} cases[] = {
    {"y = MatMul(a, b)", {"2,3,4", "4,5"}},
    {"y = MatMul(a, b)", {"2,1,3,4", "3,4,2"}},
    {"y = MatMul(a, b)", {"4", "2,4,3"}},
    {"y = MatMul(a, b)", {"2,3,4", "4"}},
    {"y = MatMul(a, b)", {"4", "4"}},
    {"y = Gemm(a, b, c) transB=1 alpha=0.05", {"100,98", "97,98", "97"}},
    {"y = Softmax(a)", {"3,21"}},
    {"y = Softmax(a) axis=0", {"3,4"}},
    {"y = LogSoftmax(a)", {"3,21"}},
    {"y = LogSoftmax(a) axis=0", {"3,4"}},
    {"y = LayerNormalization(a, b, c)", {"300,70", "70", "70"}},
    {"y = RMSNormalization(a, b) axis=1", {"2,3,7", "3,7"}},
    {"y = Einsum(a, b) equation=\"iij,jk->ki\"", {"2,2,3", "3,4"}},
    {"weight n i32[2] = 2 4; s, h = RNN(a, b, c, d, n, e); y = Add(s, h)",
     {"4,2,3", "1,5,3", "1,5,5", "1,10", "1,2,5"}},
    {"weight n i32[2] = 2 4; s, h = GRU(a, b, c, d, n, e) direction=\"bidirectional\" linear_before_reset=1; y = Add(s, h)",
     {"4,2,3", "2,15,3", "2,15,5", "2,30", "2,2,5"}},
    {"weight n i32[7] = 1 3 0 2 3 3 1; s, h, l = LSTM(a, b, c, d, n, e, f) direction=\"bidirectional\"; y = Sum(s, h, l)",
     {"3,7,2", "2,72,2", "2,72,18", "2,144", "2,7,18", "2,7,18"}},
    {"s, y = LSTM(a, b, c) layout=1", {"2,3,2", "1,8,2", "1,8,2"}},
    {"y = GRU(a, b, c) activations=[\"Softsign\",\"ScaledTanh\"]", {"3,2,2", "1,6,2", "1,6,2"}},
    {"q = Transpose(a) perm=[0,2,1,3]; k = Transpose(b) perm=[0,2,3,1]; v = Transpose(c) perm=[0,2,1,3];"
     "s = MatMul(q, k); m = Add(s, d); p = Softmax(m); o = MatMul(p, v); y = Transpose(o) perm=[0,2,1,3]",
     {"2,5,3,4", "2,7,3,4", "2,7,3,6", "2,1,1,7"}},
    {"weight ones bool[70,70] = 1; seen = Trilu(ones) upper=0; "
     "weight n0 f32[] = 0; weight n1 f32[] = -inf; weight n2 f32[] = 0.6;"
     "zero = CastLike(n0, a); never = CastLike(n1, a); factor = CastLike(n2, a);"
     "mask = Where(seen, zero, never); q0 = Transpose(a) perm=[0,2,1,3];"
     "k0 = Transpose(b) perm=[0,2,3,1]; v = Transpose(c) perm=[0,2,1,3]; q = Mul(q0, factor); k = Mul(k0, factor);"
     "s = MatMul(q, k); m = Add(s, mask); p = Softmax(m); bad = IsNaN(p); w = Where(bad, zero, p); o = MatMul(w, v);"
     "y = Transpose(o) perm=[0,2,1,3]",
     {"2,70,2,5", "2,70,2,5", "2,70,2,18"},
     .fuses_attention = true},
    {"weight three f32[] = 3; root = CastLike(three, a); s = MatMul(a, b); m = Div(s, root); p = Softmax(m); y = MatMul(p, c)",
     {"3,4,16", "3,16,9", "3,9,2"},
     .fuses_attention = true},
};

/* Weights are stored in float32 and cast, so that both types see the same numbers. The one that `moved` names
 * is shifted by `step` times its own cosine. */
static Text model_of(int row, WeftType type, int moved, double step) {
    Text model = text_of("weight step f64[] = %g;", step);
    for (int i = 0; cases[row].shapes[i]; i++) {
        char w = (char)('a' + i);
        model = text_of("%s weight %c0 f32[%s]; %c1 = Cast(%c0) to=%d;", model.text, w, cases[row].shapes[i],
                        w, w, type);
        model = i == moved
                    ? text_of("%s u = Cos(%c1); du = Mul(u, step); %c = Add(%c1, du);", model.text, w, w, w)
                    : text_of("%s %c = Identity(%c1);", model.text, w, w);
    }
    return text_of("%s %s; wavy = Sin(y); loss = ReduceSum(wavy) keepdims=0; output loss", model.text,
                   cases[row].body);
}

/* The outputs are the loss, and then each weight and its gradient. */
static TestRun differentiate(int row, WeftType type, Isa isa) {
    WeftOptions *options = options_for(isa);
    weft_options_set_loss(options, "loss", NULL);
    for (int i = 0; cases[row].shapes[i]; i++) {
        weft_options_add_anchor(options, text_of("%c0", 'a' + i).text);
        weft_options_add_anchor(options, text_of("Gradient___%c0", 'a' + i).text);
    }
    return run_with(model_of(row, type, -1, 0).text, options);
}

static double loss_after(int row, int moved, double step) {
    TestRun run = run_with(model_of(row, WEFT_FLOAT64, moved, step).text, options_for(ISA_BASELINE));
    double loss = *(const double *)test_output(&run, 0)->data;
    test_run_free(&run);
    return loss;
}

TEST_EACH(gradients_match_differences, cases) {
    TestRun exact = differentiate(row, WEFT_FLOAT64, ISA_BASELINE);
    for (int i = 0; cases[row].shapes[i]; i++) {
        const WeftTensor *weight = test_output(&exact, 1 + 2 * i), *gradient = test_output(&exact, 2 + 2 * i);
        double slope = 0, size = 1;
        for (size_t k = 0; k < weft_tensor_elements(weight); k++) {
            double term = cos(load_double(WEFT_FLOAT32, weight->data, k)) *
                          load_double(WEFT_FLOAT32, gradient->data, k);
            slope += term;
            size += fabs(term);
        }
        ck_assert_double_eq_tol(slope, (loss_after(row, i, 1e-6) - loss_after(row, i, -1e-6)) / 2e-6,
                                1e-6 * size);
    }
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_available(isa))
            continue;
        TestRun fast = differentiate(row, WEFT_FLOAT32, isa);
        for (int i = 0; cases[row].shapes[i]; i++)
            assert_close(cases[row].body, test_output(&fast, 2 + 2 * i), test_output(&exact, 2 + 2 * i),
                         2e-5);
        ck_assert_int_eq(count_planned(&fast, "FusedAttention"), cases[row].fuses_attention);
        ck_assert_int_eq(count_planned(&fast, "FusedAttentionBackward"), cases[row].fuses_attention);
        test_run_free(&fast);
    }
    test_run_free(&exact);
}
