/* Results that people rely on to the last bit: counts, zeros, and the smallest numbers. */
#include "hard_inputs.h"
#include "ir/types.h"
#include "kernels/training.h"
#include <math.h>

#define TINY "weight tiny f32[] = 1e-38;"

static const ModelCase cases[] = {
    {"a guard below the normal floats",
     "input x f32[3];" TINY "a = Add(x, tiny); l = Log(a); y = Mul(l, x); output l y",
     {"f32[3] = 0 0.5 1e-42"},
     {"f32[3] = -87.49823 -0.693147 -87.49813", "f32[3] = 0 -0.346574 0"}},
    {"a guard after a product",
     "input x f32[2,2]; weight w f32[2,1] = 1;" TINY
     "p = MatMul(x, w); a = Add(p, tiny); y = Log(a); output y",
     {"f32[2,2] = 0 0 0.5 0.5"},
     {"f32[2,1] = -87.49823 0"}},
    {"a floor after a product",
     "input x f32[1,2]; weight w f32[2,2] = 1 0 1 0;" TINY
     "p = MatMul(x, w); a = Clip(p, tiny); y = Log(a); output y",
     {"f32[1,2] = 0.5"},
     {"f32[1,2] = 0 -87.49823"}},
    {"a guard after a convolution",
     "input x f32[1,2,2]; weight w f32[1,2,1] = 1;" TINY
     "p = Conv(x, w); a = Add(p, tiny); y = Log(a); output y",
     {"f32[1,2,2] = 0 0.5 0 0.5"},
     {"f32[1,1,2] = -87.49823 0"}},
    {"the logarithm of an unlikely class",
     "input x f32[3]; input one f32[3]; p = Softmax(x); q = Mul(p, one); y = Log(q); output y",
     {"f32[3] = 0 -90 -1e9", "f32[3] = 1"},
     {"f32[3] = 0 -90 -inf"}},
    {"float64 keeps its denormals in a product",
     "input x f64[1,2]; input w f64[2,1]; p = MatMul(x, w); y = Log(p); output y",
     {"f64[1,2] = 1e-310", "f64[2,1] = 0.5"},
     {"f64[1,1] = -713.80138"}},
    {"a filled row has no deviation",
     "input x f32[1,777]; weight s f32[777] = 1; y = LayerNormalization(x, s); output y",
     {"f32[1,777] = -1e9"},
     {"f32[1,777] = 0"}},
    {"a level at its zero point is no weight",
     "input x f32[1,16]; weight w u8[1,1,8] = 119 119 119 119 119 119 119 135; weight s f32[1] = 0.3;"
     "weight z u8[1] = 7; y = com.microsoft:MatMulNBits(x, w, s, z) K=16 N=1 bits=4 block_size=16; output y",
     {"f32[1,16] = -1e9 0 0 0 0 0 0 0 0 0 0 0 0 0 0 2"},
     {"f32[1,1] = 0.6"}},
    {"a filter that counts is exact",
     "input x f32[1,24,16,16]; weight w f32[32,24,3,3] = 1; weight all f32[] = 216; c = Conv(x, w);"
     "y = Equal(c, all); output y",
     {"f32[1,24,16,16] = 1"},
     {"bool[1,32,14,14] = 1"}},
    {"a max pool keeps a NaN",
     "input x f32[1,1,4]; y = MaxPool(x) kernel_shape=[2]; output y",
     {"f32[1,1,4] = 1 nan 2 3"},
     {"f32[1,1,3] = nan nan 3"}},
};

TEST_EACH(small_cases_are_exact, cases) {
    check_model_case(&cases[row]);
}

/* Half of the channels are taken from the other half, so a value that fills a pixel leaves no trace in the
 * sums. */
TEST(a_fill_value_that_cancels_stays_in_its_windows) {
    check_model_case(
        &(ModelCase){"a difference of frames",
                     "input ones f32[1,8,10,10]; input fill f32[1,16,1,1]; weight half f32[16,8,3,3] = 0.1;"
                     "weight corner i64[8] = 0 0 1 1 0 0 8 8; weight from i64[1] = 2; weight to i64[1] = 8;"
                     "other = Neg(half); w = Concat(half, other) axis=1; twos = Add(ones, ones);"
                     "frames = Concat(twos, ones) axis=1; spot = Pad(fill, corner); x = Add(frames, spot);"
                     "c = Conv(x, w); y = Slice(c, from, to, from); output y",
                     {"f32[1,8,10,10] = 1", "f32[1,16,1,1] = -1e9"},
                     {"f32[1,16,6,8] = 7.2"}});
}

/* ---- The steps of optimizers ---- */

/* With the coefficients of the test below. `size` gets the magnitude of the terms. */
static double step_in_double(StepKind kind, double a, double x, double *size) {
    double wanted[] = {[STEP_LINEAR] = 0.5 * a + 0.25 * x,
                       [STEP_SQUARE] = 0.5 * a + 0.25 * x * x,
                       [STEP_LARGEST] = isnan(x) ? x : fmax(0.5 * a, fabs(x) + 0.125),
                       [STEP_OVER] = 0.5 * a / (x + 0.125),
                       [STEP_OVER_ROOT] = 0.5 * a / (sqrt(0.25 * x) + 0.125),
                       [STEP_TIMES_ROOT] = a * sqrt(x)};
    *size = fabs(wanted[kind]) + (kind == STEP_LINEAR || kind == STEP_SQUARE ? fabs(a) : 0);
    return wanted[kind];
}

TEST_ROWS(updates_are_relative_to_own_terms, INPUT_KINDS) {
    static const StepKind kinds[] = {STEP_LINEAR, STEP_SQUARE,    STEP_LARGEST,
                                     STEP_OVER,   STEP_OVER_ROOT, STEP_TIMES_ROOT};
    enum { LENGTH = STEP_BLOCK + 21 };
    uint64_t seed = row;
    double wide[2][LENGTH];
    float narrow[3][LENGTH];
    for (int i = 0; i < 2; i++) {
        fill_hard_input(wide[i], &SHAPE(LENGTH), i ? row : INPUT_EVEN, &seed);
        for (size_t k = 0; k < LENGTH; k++)
            narrow[i][k] = (float)wide[i][k];
    }
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        for (size_t i = 0; i < COUNT(kinds) && isa_available(isa); i++) {
            Step step = {.kind = kinds[i], .a = 0, .x = 1, .out = 2, .p = 0.5, .q = 0.25, .s = 0.125};
            PICK_KERNELS(train_kernels, isa)
                ->run_steps(&step, 1, (Register[]){{narrow[0]}, {narrow[1]}, {narrow[2]}}, LENGTH);
            for (size_t k = 0; k < LENGTH; k++) {
                double size, want = step_in_double(kinds[i], wide[0][k], wide[1][k], &size),
                             got = narrow[2][k];
                if (!(got == want || (isnan(got) && isnan(want)) || fabs(got - want) <= 1e-6 * size))
                    ck_abort_msg("step %d on %s gives %g, not %g", kinds[i], isa_name(isa), got, want);
            }
        }
    }
}
