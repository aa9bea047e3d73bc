#include "support/text_model.h"
#include <complex.h>
#include <math.h>

static const int lengths[] = {1, 2, 8, 31, 60, 74, 101, 400};

TEST_EACH(transforms_match_the_definition, lengths) {
    int n = lengths[row];
    TestRun run;
    MUST(test_run(
        &run, text_model("input x f64[%d,3,2]; weight first i64[] = 0; y = DFT(x, , first); output x y", n),
        NULL, NULL));
    const double complex *x = test_output(&run, 0)->data, *y = test_output(&run, 1)->data;
    for (int at = 0; at < 3 * n; at++) {
        double complex sum = 0;
        for (int j = 0; j < n; j++)
            sum += x[3 * j + at % 3] * cexp(-2 * M_PI * I * (at / 3 * j % n) / n);
        ck_assert_double_lt(cabs(sum - y[at]), 1e-11);
    }
    test_run_free(&run);
}

/* clang-format off */
static const ModelCase cases[] = {
    {"real, there and back", "input x f32[4,1]; s = DFT(x) onesided=1; y = DFT(s) onesided=1 inverse=1; output s y", {"f32[4,1] = 1 2 3 4"}, {"f32[3,2] = 10 0 -2 2 -2 0", "f32[4,1] = 1 2 3 4"}},
    {"an odd length", "input x f32[2,1]; weight n i64[] = 3; s = DFT(x, n) onesided=1; y = DFT(s, n) onesided=1 inverse=1; output y", {"f32[2,1] = 1 2"}, {"f32[3,1] = 1 2 0"}},
    {"no signal", "input x f32[4,3]; y = DFT(x); output y", {0}, {"error: the last of length 1 or 2"}},
    {"frames", "input x f32[1,5,1]; weight step i64[] = 2; weight w f32[2] = 1 10; y = STFT(x, step, w); output y", {"f32[1,5,1] = 1 2 3 4 5"}, {"f32[1,2,2,2] = 21 0 -19 0 43 0 -37 0"}},
    {"no step", "input x f32[1,5,1]; weight step i64[] = 0; y = STFT(x, step); output y", {0}, {"error: do not fit"}},
    {"windows", "weight n i64[] = 4; a = HannWindow(n); b = HammingWindow(n) periodic=0; c = BlackmanWindow(n); output a b c", {0}, {"f32[4] = 0 0.5 1 0.5", "f32[4] = 0.08 0.77 0.77 0.08", "f32[4] = 0 0.34 1 0.34"}},
    {"a mel band", "weight m i64[] = 1; weight n i64[] = 12; weight r i64[] = 8000; weight l f32[] = 0; weight h f32[] = 8000; y = MelWeightMatrix(m, n, r, l, h); output y", {0}, {"f32[7,1] = 0 1 0.666667 0.333333 0 0 0"}},
};
/* clang-format on */

TEST_EACH(signals_are_as_defined, cases) {
    check_model_case(&cases[row]);
}
