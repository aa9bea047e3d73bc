/* The kernels of steps: the generic one against known values, and each SIMD one against the generic one. */
#include "kernels/math/block.h"
#include "pool/float_mode.h"
#include "support/test.h"
#include <math.h>

static const struct {
    Function function;
    double a, b, want;
} known_values[] = {
    {FN_ERF, 1, 0, 0.8427007929497149},
    {FN_SIGMOID, 1, 0, 0.7310585786300049},
    {FN_GELU, -1, 0, -0.15865525393145707},
    {FN_GELU_TANH, 1, 0, 0.8411919906082768},
    {FN_SOFTPLUS, 1, 0, 1.3132616875182228},
    {FN_SOFTPLUS, 1000, 0, 1000},
    {FN_ELU, -1, 0, -1.2642411176571153},
    {FN_SWISH, 0.5, 0, 0.36552928931500245},
    {FN_HARD_SWISH, 1.5, 0, 1.125},
    {FN_HARD_SIGMOID, 0.1, 0, 0.7},
    {FN_ROUND, 2.5, 0, 2},
    {FN_ATAN2, 1, -1, 3 * M_PI_4},
    {FN_GELU_BACKWARD, 2, 0, 1},
    {FN_LOG_ADD_EXP, 0, 0, M_LN2},
};

TEST_EACH(generic_functions_give_known_values, known_values) {
    Step step = {known_values[row].function, WEFT_FLOAT64, .alpha = 2, .beta = 0.5};
    Number y = {known_values[row].a}, b = {known_values[row].b};
    combine_numbers(&step, 1, &y, &b);
    ck_assert_double_eq_tol(y.real, known_values[row].want, 1e-14);
}

enum { SAMPLES = 4001 };

static void fill_with_samples(float *x, uint64_t seed) {
    static const float special[] = {0,       -0.0f,  1,     -1,    0.5f, 2.5f,     -3.5f,     88,
                                    -80,     1e4f,   -1e7f, 1e30f, NAN,  INFINITY, -INFINITY, 1e-38f,
                                    -3e-41f, 1e-45f, -90,   -101,  -120, -1e9f};
    for (size_t i = 0; i < SAMPLES; i++) {
        double size = exp(test_random_between(&seed, -12, 4));
        x[i] = i % 8 ? (float)(i % 2 ? size : -size) : special[test_random_below(&seed, COUNT(special))];
    }
}

static bool is_gelu(Function f) {
    return f == FN_GELU || f == FN_GELU_TANH || f == FN_GELU_BACKWARD || f == FN_GELU_TANH_BACKWARD;
}

/* Errors are relative to the result, unless it is a difference of larger numbers. */
static double allowed_error(Function f, double a, double b, double want) {
    bool cancels = is_gelu(f) || f == FN_SIN || f == FN_COS || f == FN_HARD_SIGMOID || f == FN_HARD_SWISH;
    bool saturates = f == FN_SIGMOID || f == FN_SWISH; /* at zero, once e^-x overflows */
    double scale = f == FN_SCALED_ADD ? fabs(a) + fabs(b) : f > FN_ADD && cancels ? fabs(a) : cancels;
    return (f == FN_GELU_TANH_BACKWARD ? 3e-6 : 1e-6) * fmax(fabs(want), scale) + (saturates ? 1e-35 : 3e-45);
}

static void check_function(Function f, Isa isa) {
    static float x[MAX_ARITY][SAMPLES], y[SAMPLES];
    for (int i = 0; i < MAX_ARITY; i++)
        fill_with_samples(x[i], i + 1);
    bool gives_bool = f == FN_IS_NAN || (f >= FN_EQUAL && f <= FN_GREATER_OR_EQUAL);
    Step step = {f, WEFT_FLOAT32, gives_bool ? WEFT_BOOL : WEFT_FLOAT32, .alpha = 0.25, .beta = 0.5};
    FloatMode before = float_mode_enter();
    kernel_for_step(&step, isa)(&step, &(Block){1, SAMPLES, {{x[0]}, {x[1]}, {x[2]}}, y});
    float_mode_leave(before);
    for (size_t i = 0; i < SAMPLES; i++) {
        Number a = {x[0][i]}, b = {x[1][i]}, c = {x[2][i]}, exact;
        evaluate_step(&step, 1, &a, &b, &c, &exact);
        double want = (float)exact.real, got = load_double(step.result_type, y, i);
        bool takes_limit = is_gelu(f) && (isinf(a.real) || isinf(b.real)); /* where the formula gives NaN */
        if (!(got == want || (isnan(want) && isnan(got)) || takes_limit ||
              fabs(got - want) <= allowed_error(f, a.real, b.real, want)))
            ck_abort_msg("function %d on %s of %.9g, %.9g is %.9g, not %.9g", f, isa_name(isa), a.real,
                         b.real, got, want);
    }
}

TEST_ROWS(simd_functions_match_generic_ones, ISA_COUNT) {
    for (Function f = FN_NEG; f < FN_WHERE && isa_available(row); f++)
        if (PICK_KERNELS(block_kernels, row)->of_float32[f])
            check_function(f, row);
}

static void check_cast(Isa isa, WeftType from, const void *x, WeftType to, size_t count) {
    static float got[1 << 16], want[1 << 16];
    Step step = {FN_CAST, from, to};
    kernel_for_step(&step, isa)(&step, &(Block){1, count, {{x}, {x}, {x}}, got});
    convert_numbers((CastMode){0}, from, x, to, want, count);
    for (size_t i = 0; i < count; i++) {
        double a = load_double(to, got, i), b = load_double(to, want, i);
        if (a != b && !(isnan(a) && isnan(b)))
            ck_abort_msg("%s: %.9g as %s is %.9g, not %.9g", isa_name(isa), load_double(from, x, i),
                         weft_type_name(to), a, b);
    }
}

TEST_ROWS(simd_casts_match_generic_ones, ISA_COUNT) {
    static const WeftType types[] = {WEFT_FLOAT16, WEFT_BFLOAT16, WEFT_BOOL,
                                     WEFT_UINT8,   WEFT_INT8,     WEFT_INT32};
    static uint32_t codes[1 << 16];
    static float ties[1 << 16], small[SAMPLES];
    for (uint32_t i = 0; i < COUNT(codes); i++) {
        codes[i] = 2 * i % 65536 | (2 * i + 1) << 16;
        memcpy(&ties[i], &(uint32_t){i << 16 | (i * 7 % 16) << 12}, sizeof(float));
        small[i % SAMPLES] = (float)(i % 1000) / 4 - 120;
    }
    for (size_t t = 0; t < COUNT(types) && isa_available(row); t++) {
        bool is_half = type_is_float(types[t]);
        check_cast(row, types[t], codes, WEFT_FLOAT32, COUNT(codes) - 1);
        check_cast(row, WEFT_FLOAT32, is_half ? ties : small, types[t], is_half ? COUNT(ties) - 1 : SAMPLES);
    }
}
