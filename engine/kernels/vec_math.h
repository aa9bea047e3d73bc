/* Elementary functions of a vector. Only for files in `simd_sources`.
 * Each is good to a few units in the last place, keeps NaN, and takes its limit at the infinities.
 * The polynomials are minimax fits over the reduced ranges. */
#pragma once

#include "kernels/gelu.h"
#include "kernels/vec.h"
#include <math.h>

/* VEC_POLYNOMIAL(x, a, b, c) is a x^2 + b x + c. */
#define VEC_POLYNOMIAL(x, ...) vec_horner(x, (const float[]){__VA_ARGS__}, COUNT(((float[]){__VA_ARGS__})))

INLINE Vec vec_horner(Vec x, const float *coefficients, size_t count) {
    Vec sum = vec_splat(coefficients[0]);
    UNROLL for (size_t i = 1; i < count; i++) sum = sum * x + coefficients[i];
    return sum;
}

/* 0, 1, 2, ... */
INLINE IntVec vec_lane_numbers(void) {
    IntVec numbers;
    UNROLL for (int i = 0; i < LANES; i++) numbers[i] = i;
    return numbers;
}

INLINE Vec vec_abs(Vec x) {
    return (Vec)((IntVec)x & INT32_MAX);
}

INLINE Vec vec_clamp(Vec x, float low, float high) {
    return vec_min(vec_splat(high), vec_max(vec_splat(low), x));
}

INLINE Vec vec_sqrt(Vec x) {
#if defined(__AVX512F__)
    return _mm512_sqrt_ps(x);
#elif defined(__AVX2__)
    return _mm256_sqrt_ps(x);
#else
    UNROLL for (int i = 0; i < LANES; i++) x[i] = sqrtf(x[i]);
    return x;
#endif
}

/* Adding this leaves a small number's nearest integer in the low bits of the sum. */
#define ROUNDING_SHIFT 12582912.0f

/* 2^(n + bias), or exactly 0 if that exponent is -127; `shifted` is n + ROUNDING_SHIFT. */
INLINE Vec vec_power_of_two(Vec shifted, IntVec bias) {
    typedef uint32_t Bits __attribute__((vector_size(VEC_BYTES)));
    return (Vec)(((Bits)shifted + (Bits)(bias + 127)) << 23);
}

/* e^x = p 2^n, but 2^n need not be a normal float. So it is applied as 2^-bias and 2^(n + bias). Each caller
 * clamps x to where the second is exactly 0: a masked score then costs no slow underflow. */
INLINE Vec vec_exp_with_bias(Vec x, IntVec bias) {
    Vec shifted = x * (float)M_LOG2E + ROUNDING_SHIFT, n = shifted - ROUNDING_SHIFT;
    Vec r = x - n * 0.693359375f + n * 2.12194440e-4f; /* log 2 in two parts, of which the first is exact */
    Vec p = VEC_POLYNOMIAL(r, 0.00829031765f, 0.0418979875f, 0.166676365f, 0.499991491f, 0.999999707f, 1);
    return p * vec_power_of_two((Vec){0}, -bias) * vec_power_of_two(shifted, bias);
}

INLINE Vec vec_exp(Vec x) {
    return vec_exp_with_bias(vec_clamp(x, -132.4f, 89), ((x < 0) & 65) - 1);
}

/* Quicker, for x <= 0. */
INLINE Vec vec_exp_nonpositive(Vec x) {
    return vec_exp_with_bias(vec_max(vec_splat(-132.4f), x), (IntVec){0} + 64);
}

/* 1 + e^x, in which no denormal would show. */
INLINE Vec vec_one_plus_exp(Vec x) {
    return 1 + vec_exp_with_bias(vec_clamp(x, -87.4f, 89), (IntVec){0} - 1);
}

/* 2^x, for x from -1e6 to 127, and 0 below 2^-127. */
INLINE Vec vec_exp2_bounded(Vec x) {
    Vec shifted = x + ROUNDING_SHIFT, r = x - (shifted - ROUNDING_SHIFT);
    Vec p = VEC_POLYNOMIAL(r, 0.00132647423f, 0.00967151798f, 0.0555073376f, 0.24022242f, 0.693146978f, 1);
    return p * vec_power_of_two(vec_max(vec_splat(ROUNDING_SHIFT - 127), shifted), (IntVec){0});
}

INLINE Vec vec_log(Vec x) {
    enum { ROOT_OF_HALF = 0x3f3504f3 };
    IntVec magnitude = (IntVec)vec_abs(x), is_denormal = magnitude < 1 << 23; /* a whole number of 2^-149 */
    Vec normal = vec_select(is_denormal, __builtin_convertvector(magnitude, Vec), (Vec)magnitude);
    IntVec bits = (IntVec)normal - ROOT_OF_HALF;
    Vec n = __builtin_convertvector((bits >> 23) - (is_denormal & 149), Vec);
    Vec f = (Vec)((bits & 0x7fffff) + ROOT_OF_HALF) - 1; /* x = 2^n (1 + f) */
    Vec p = VEC_POLYNOMIAL(f, 0.0873265637f, -0.143070359f, 0.149184527f, -0.165705891f, 0.199620401f,
                           -0.250017518f, 0.333339508f, -0.499999916f);
    Vec y = n * (float)M_LN2 + (f * f * p + f);
    y = vec_select(x < INFINITY, y, x);
    y = vec_select(x < 0, vec_splat(NAN), y);
    return vec_select(x == 0, vec_splat(-INFINITY), y);
}

INLINE Vec vec_sigmoid(Vec x) {
    return 1 / vec_one_plus_exp(-x);
}

/* Here and in vec_erf(), x is clamped to where the fit has just passed 1. */
INLINE Vec vec_tanh(Vec x) {
    x = vec_clamp(x, -10, 10);
    Vec s = x * x;
    Vec p = VEC_POLYNOMIAL(s, 1.33544128e-08f, 2.06089055e-05f, 0.00349557752f, 0.133810168f, 1);
    Vec q = VEC_POLYNOMIAL(s, 7.77645727e-07f, 0.000328561738f, 0.025876942f, 0.467143324f, 1);
    return vec_clamp(x * p / q, -1, 1);
}

INLINE Vec vec_erf(Vec x) {
    x = vec_clamp(x, -4.5f, 4.5f);
    Vec s = x * x;
    Vec p = VEC_POLYNOMIAL(s, 2.05003965e-06f, 0.000284881081f, 0.0037656642f, 0.0527488534f, 0.190407939f,
                           1.12837915f);
    Vec q = VEC_POLYNOMIAL(s, 3.80911369e-05f, 0.00116254205f, 0.014969311f, 0.114109662f, 0.502077383f, 1);
    return vec_clamp(x * p / q, -1, 1);
}

enum { NORMAL_TAIL_END = 14 }; /* where the tail underflows */

/* The chance that a standard normal exceeds `a`, for 0 <= a <= NORMAL_TAIL_END, to within 2e-7. */
INLINE Vec vec_normal_tail(Vec a) {
    return vec_exp2_bounded(VEC_POLYNOMIAL(a, 2.38622594e-05f, -0.000689346506f, 0.0078235189f,
                                           -0.0530276841f, -0.459041506f, -1.15112185f, -1));
}

/* x P(N < x), which needs no division in this form. */
INLINE Vec vec_gelu(Vec x) {
    Vec a = vec_min(vec_splat(NORMAL_TAIL_END), vec_abs(x));
    return vec_max((Vec){0}, x) - a * vec_normal_tail(a);
}

INLINE Vec vec_gelu_tanh(Vec x) {
    x = vec_max(vec_splat(-NORMAL_TAIL_END), x);
    return x / vec_one_plus_exp(x * ((float)-GELU_LINEAR - (float)GELU_CUBIC * x * x));
}
