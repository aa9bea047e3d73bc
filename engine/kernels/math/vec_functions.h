/* The functions of step.h on vectors of float32. */
#pragma once

#include "kernels/activation.h"
#include "kernels/math/step.h"

/* Unlike vec_max() and vec_min(), these keep a NaN on either side. */
INLINE Vec vec_larger(Vec a, Vec b) {
    return vec_select(vec_is_nan(a), a, vec_max(a, b));
}

INLINE Vec vec_smaller(Vec a, Vec b) {
    return vec_select(vec_is_nan(a), a, vec_min(a, b));
}

INLINE Vec vec_with_sign_of(Vec magnitude, Vec sign) {
    return (Vec)((IntVec)vec_abs(magnitude) | ((IntVec)sign & INT32_MIN));
}

INLINE Vec vec_round(Vec x) {
#if defined(__AVX512F__)
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT);
#elif defined(__AVX2__)
    return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT);
#else
    Vec a = vec_abs(x);
    return vec_select(a < 0x1p23f, vec_with_sign_of(a + 0x1p23f - 0x1p23f, x), x);
#endif
}

INLINE Vec vec_floor(Vec x) {
    Vec nearest = vec_round(x);
    return vec_select(nearest > x, nearest - 1, nearest);
}

INLINE Vec vec_expm1(Vec x) {
    Vec t = vec_tanh(x * 0.5f); /* this way nothing cancels near zero */
    return vec_select(x < 0.5f, (t + t) / (1 - t), vec_exp(x) - 1);
}

INLINE Vec vec_log1p(Vec x) {
    Vec sum = 1 + x, kept = sum - 1; /* the quotient makes up for what the sum has lost of x */
    return vec_select(kept == 0, x, vec_log(sum) * vec_select(kept == x, vec_splat(1), x / kept));
}

/* sin(x + quarters pi / 2). Arguments too large for a short reduction go to libm. */
INLINE Vec vec_sine(Vec x, int quarters) {
    Vec shifted = x * (float)M_2_PI + ROUNDING_SHIFT, n = shifted - ROUNDING_SHIFT;
    Vec r = x - n * 1.5703125f - n * 4.83751297e-4f - n * 7.54979013e-8f, s = r * r;
    Vec sine = r + r * s * VEC_POLYNOMIAL(s, 1 / 362880.f, -1 / 5040.f, 1 / 120.f, -1 / 6.f);
    Vec cosine = VEC_POLYNOMIAL(s, 1 / 40320.f, -1 / 720.f, 1 / 24.f, -0.5f, 1);
    IntVec quadrant = ((IntVec)shifted & 3) + quarters;
    Vec y = vec_select((quadrant & 1) != 0, cosine, sine);
    y = vec_select((quadrant & 2) != 0, -y, y);
    IntVec is_large = vec_abs(x) > 8192;
    if (vec_any(is_large))
        for (int i = 0; i < LANES; i++)
            y[i] = !is_large[i] ? y[i] : quarters ? cosf(x[i]) : sinf(x[i]);
    return y;
}

INLINE Vec vec_gelu_slope(Vec x) {
    Vec a = vec_min(vec_splat(NORMAL_TAIL_END), vec_abs(x));
    Vec density = vec_exp2_bounded(a * a * (float)(-M_LOG2E / 2)) * (float)NORMAL_PEAK;
    Vec below_zero = vec_normal_tail(a) - a * density;
    return vec_select(x < 0, below_zero, 1 - below_zero);
}

INLINE Vec vec_gelu_tanh_slope(Vec x) {
    x = vec_clamp(x, -NORMAL_TAIL_END, NORMAL_TAIL_END);
    Vec cubic = (float)GELU_CUBIC * x * x, gate = vec_sigmoid(x * ((float)GELU_LINEAR + cubic));
    return gate + gate * (1 - gate) * x * ((float)GELU_LINEAR + 3 * cubic);
}

INLINE Vec vec_of_one(Function function, float alpha, float beta, Vec x) {
    switch (function) {
    case FN_NEG:
        return -x;
    case FN_ABS:
        return vec_abs(x);
    case FN_SIGN:
        return vec_select(vec_abs(x) > 0, vec_with_sign_of(vec_splat(1), x), x);
    case FN_SQUARE:
        return x * x;
    case FN_SCALE:
        return alpha * x;
    case FN_RECIPROCAL:
        return 1 / x;
    case FN_SQRT:
        return vec_sqrt(x);
    case FN_FLOOR:
        return vec_floor(x);
    case FN_CEIL:
        return -vec_floor(-x);
    case FN_ROUND:
        return vec_round(x);
    case FN_EXP:
        return vec_exp(x);
    case FN_EXPM1:
        return vec_expm1(x);
    case FN_LOG:
        return vec_log(x);
    case FN_LOG1P:
        return vec_log1p(x);
    case FN_ERF:
        return vec_erf(x);
    case FN_SIN:
        return vec_sine(x, 0);
    case FN_COS:
        return vec_sine(x, 1);
    case FN_TANH:
        return vec_tanh(x);
    case FN_RELU:
        return vec_max((Vec){0}, x);
    case FN_LEAKY_RELU:
        return vec_activate((Activation){ACTIVATION_LEAKY_RELU, alpha}, x);
    case FN_ELU:
        return vec_select(x < 0, alpha * vec_expm1(x), x);
    case FN_SIGMOID:
        return vec_sigmoid(x);
    case FN_HARD_SIGMOID:
        return vec_activate((Activation){ACTIVATION_HARD_SIGMOID, alpha, beta}, x);
    case FN_SWISH:
        return vec_activate((Activation){ACTIVATION_SWISH, alpha}, x);
    case FN_HARD_SWISH:
        return vec_activate((Activation){ACTIVATION_HARD_SWISH, 1.0f / 6, 0.5f}, x);
    case FN_SOFTPLUS:
        return vec_max((Vec){0}, x) + vec_log1p(vec_exp_nonpositive(-vec_abs(x)));
    case FN_GELU:
        return vec_gelu(x);
    case FN_GELU_TANH:
        return vec_gelu_tanh(x);
    case FN_IS_NAN:
        return (Vec)vec_is_nan(x);
    default:
        return x;
    }
}

/* A truth value, going in or coming out, is a mask. */
INLINE Vec vec_function(Function function, float alpha, float beta, Vec a, Vec b, Vec c) {
    switch (function) {
    case FN_ADD:
        return a + b;
    case FN_SUB:
        return a - b;
    case FN_MUL:
        return a * b;
    case FN_DIV:
        return a / b;
    case FN_SCALED_ADD:
        return alpha * a + beta * b;
    case FN_MAX:
        return vec_larger(a, b);
    case FN_MIN:
        return vec_smaller(a, b);
    case FN_PRELU:
        return vec_select(a < 0, a * b, a);
    case FN_RELU_BACKWARD:
        return vec_select(b > 0, a, (Vec){0});
    case FN_GELU_BACKWARD:
        return a * vec_gelu_slope(b);
    case FN_GELU_TANH_BACKWARD:
        return a * vec_gelu_tanh_slope(b);
    case FN_EQUAL:
        return (Vec)(a == b);
    case FN_LESS:
        return (Vec)(a < b);
    case FN_LESS_OR_EQUAL:
        return (Vec)(a <= b);
    case FN_GREATER:
        return (Vec)(a > b);
    case FN_GREATER_OR_EQUAL:
        return (Vec)(a >= b);
    case FN_CLIP:
        return vec_min(c, vec_max(b, a));
    case FN_WHERE:
        return vec_select((IntVec)a, b, c);
    default:
        return vec_of_one(function, alpha, beta, a);
    }
}
