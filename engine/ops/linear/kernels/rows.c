#include "ops/linear/kernels/rows.h"
#include "ops/linear/kernels/real.h"

/* ---- Softmax ---- */

static void softmax_row(Real *y, const Real *x, size_t count, bool takes_log) {
    Vec largest = vec_splat(-INFINITY), sum = {0};
    EACH_VECTOR(i, left, count,
                { largest = vec_max(vec_keep(vec_load_upto(x + i, left), left, -INFINITY), largest); });
    Real shift = vec_largest(largest);
    EACH_VECTOR(i, left, count, {
        Vec shifted = vec_load_upto(x + i, left) - shift, power = vec_exp(shifted);
        vec_store_upto(y + i, takes_log ? shifted : power, left);
        sum += vec_keep(power, left, 0);
    });
    Vec total = vec_splat(vec_sum(sum));
    Vec factor = takes_log ? vec_splat(1) : 1 / total, term = takes_log ? vec_log(total) : vec_splat(0);
    EACH_VECTOR(i, left, count, { vec_store_upto(y + i, vec_load_upto(y + i, left) * factor - term, left); });
}

static void softmax(void *y, const void *x, size_t rows, size_t count, bool takes_log) {
    for (size_t r = 0; r < rows; r++)
        softmax_row((Real *)y + r * count, (const Real *)x + r * count, count, takes_log);
}

INLINE void softmax_lanes(Real *y, const Real *x, size_t lanes, size_t count, size_t stride, bool takes_log) {
    Vec largest = vec_splat(-INFINITY), total = {0};
    for (size_t i = 0; i < count * stride; i += stride)
        largest = vec_max(vec_load_upto(x + i, lanes), largest);
    for (size_t i = 0; i < count * stride; i += stride) {
        Vec shifted = vec_load_upto(x + i, lanes) - largest, power = vec_exp(shifted);
        vec_store_upto(y + i, takes_log ? shifted : power, lanes);
        total += power;
    }
    Vec factor = takes_log ? vec_splat(1) : 1 / total, term = takes_log ? vec_log(total) : vec_splat(0);
    for (size_t i = 0; i < count * stride; i += stride)
        vec_store_upto(y + i, vec_load_upto(y + i, lanes) * factor - term, lanes);
}

static void softmax_columns(void *y, const void *x, size_t columns, size_t count, size_t stride,
                            bool takes_log) {
    for (size_t i = 0; i < columns; i += LANES)
        softmax_lanes((Real *)y + i, (const Real *)x + i, columns - i, count, stride, takes_log);
}

/* dx = y (dy - sum(y dy)), or after a logarithm, dx = dy - exp(y) sum(dy) */
static void softmax_backward_row(Real *dx, const Real *dy, const Real *y, size_t count, bool took_log) {
    Vec sum = {0};
    EACH_VECTOR(i, left, count, {
        sum += vec_load_upto(dy + i, left) * (took_log ? vec_splat(1) : vec_load_upto(y + i, left));
    });
    Real total = vec_sum(sum);
    EACH_VECTOR(i, left, count, {
        Vec d = vec_load_upto(dy + i, left), v = vec_load_upto(y + i, left);
        vec_store_upto(dx + i, took_log ? d - vec_exp(v) * total : v * (d - total), left);
    });
}

static void softmax_backward(void *dx, const void *dy, const void *y, size_t rows, size_t count,
                             bool took_log) {
    for (size_t at = 0; at < rows * count; at += count)
        softmax_backward_row((Real *)dx + at, (const Real *)dy + at, (const Real *)y + at, count, took_log);
}

/* ---- Normalization ---- */

typedef struct {
    Real mean, inverse_deviation;
} Moments;

enum { CHAINS = 4 }; /* sums in flight, since each addition waits for the one before */

INLINE Real mean_deviation(const Real *x, size_t count, Real center, bool squares) {
    Vec sums[CHAINS] = {0};
    size_t done = 0;
    for (; done + CHAINS * LANES <= count; done += CHAINS * LANES) {
        UNROLL for (int chain = 0; chain < CHAINS; chain++) {
            Vec deviation = vec_load(x + done + chain * LANES) - center;
            sums[chain] += squares ? deviation * deviation : deviation;
        }
    }
    EACH_VECTOR(i, left, count - done, {
        Vec deviation = vec_keep(vec_load_upto(x + done + i, left) - center, left, 0);
        sums[0] += squares ? deviation * deviation : deviation;
    });
    return vec_sum((sums[0] + sums[1]) + (sums[2] + sums[3])) / (Real)count;
}

static Moments moments_of(const Real *x, Norm norm) {
    Real mean = norm.centers ? mean_deviation(x, norm.count, 0, false) : 0;
    return (Moments){mean, (Real)(1 / sqrt(mean_deviation(x, norm.count, mean, true) + norm.epsilon))};
}

static void normalize_row(Real *y, const Real *x, const Real *scale, const Real *bias, Norm norm) {
    Moments m = moments_of(x, norm);
    EACH_VECTOR(i, left, norm.count, {
        Vec scaled =
            (vec_load_upto(x + i, left) - m.mean) * m.inverse_deviation * vec_load_upto(scale + i, left);
        vec_store_upto(y + i, bias ? scaled + vec_load_upto(bias + i, left) : scaled, left);
    });
}

static void normalize(void *y, const void *x, const void *scale, const void *bias, size_t rows, Norm norm) {
    for (size_t at = 0; at < rows * norm.count; at += norm.count)
        normalize_row((Real *)y + at, (const Real *)x + at, scale, bias, norm);
}

/* With n the normalized row and g = dy scale: dx = (g - mean(g) - n mean(g n)) / deviation */
static void normalize_backward_row(Real *dx, Real *d_scale, Real *d_bias, const Real *dy, const Real *x,
                                   const Real *scale, Norm norm) {
    Moments m = moments_of(x, norm);
    Vec sum = {0}, weighted_sum = {0};
    EACH_VECTOR(i, left, norm.count, {
        Vec n = (vec_load_upto(x + i, left) - m.mean) * m.inverse_deviation;
        Vec d = vec_load_upto(dy + i, left), g = d * vec_load_upto(scale + i, left);
        vec_store_upto(d_scale + i, vec_load_upto(d_scale + i, left) + d * n, left);
        vec_store_upto(d_bias + i, vec_load_upto(d_bias + i, left) + d, left);
        sum += g;
        weighted_sum += g * n;
    });
    Real mean = norm.centers ? vec_sum(sum) / (Real)norm.count : 0;
    Real weighted_mean = vec_sum(weighted_sum) / (Real)norm.count;
    EACH_VECTOR(i, left, norm.count, {
        Vec n = (vec_load_upto(x + i, left) - m.mean) * m.inverse_deviation;
        Vec g = vec_load_upto(dy + i, left) * vec_load_upto(scale + i, left);
        vec_store_upto(dx + i, (g - mean - n * weighted_mean) * m.inverse_deviation, left);
    });
}

static void normalize_backward(void *dx, void *d_scale, void *d_bias, const void *dy, const void *x,
                               const void *scale, size_t rows, Norm norm) {
    memset(d_scale, 0, norm.count * sizeof(Real));
    memset(d_bias, 0, norm.count * sizeof(Real));
    for (size_t at = 0; at < rows * norm.count; at += norm.count)
        normalize_backward_row((Real *)dx + at, d_scale, d_bias, (const Real *)dy + at, (const Real *)x + at,
                               scale, norm);
}

const RowKernels KERNELS(row_kernels) = {softmax, softmax_columns, softmax_backward, normalize,
                                         normalize_backward};
