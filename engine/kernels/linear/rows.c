#include "kernels/linear/rows.h"
#include "kernels/linear/real.h"

/* ---- Softmax ---- */

/* The sum of the powers, with those that are exactly 1 counted apart. When the largest element dominates, the
 * logarithm depends on digits that adding to 1 would lose. */
typedef struct {
    Vec ones, rest;
} Total;

/* Adds the power of `shifted`, and returns what to store until the total is known. */
INLINE Vec add_power(Total *total, Vec shifted, size_t lanes, bool takes_log) {
    Vec power = vec_keep(vec_exp_nonpositive(shifted), lanes, 0),
        one = takes_log ? vec_is_one(power) : vec_splat(0);
    total->ones += one;
    total->rest += power - one;
    return takes_log ? shifted : power;
}

/* What divides, or is taken from, each stored element. */
INLINE Vec correction_for(Total total, bool takes_log) {
    Vec excess = total.ones - 1 + total.rest, rounded = 1 + excess;
    return takes_log ? vec_log(rounded) + (excess - (rounded - 1)) / rounded : 1 / total.rest;
}

INLINE void correct(Real *y, size_t lanes, Vec correction, bool takes_log) {
    Vec stored = vec_load_upto(y, lanes);
    vec_store_upto(y, takes_log ? stored - correction : stored * correction, lanes);
}

enum { ROWS_IN_FLIGHT = 8 }; /* each step is taken for several rows, or short ones would wait on every sum */

INLINE void softmax_few_rows(Real *y, const Real *x, size_t rows, size_t count, bool takes_log) {
    Real shifts[ROWS_IN_FLIGHT];
    Vec corrections[ROWS_IN_FLIGHT];
    for (size_t r = 0; r < rows; r++) {
        Vec largest = vec_splat(-INFINITY);
        EACH_VECTOR(i, left, count, {
            largest = vec_max(vec_keep(vec_load_upto(x + r * count + i, left), left, -INFINITY), largest);
        });
        shifts[r] = vec_largest(largest);
    }
    for (size_t r = 0; r < rows; r++) {
        Total total = {0};
        EACH_VECTOR(i, left, count, {
            Vec shifted = vec_load_upto(x + r * count + i, left) - shifts[r];
            vec_store_upto(y + r * count + i, add_power(&total, shifted, left, takes_log), left);
        });
        corrections[r] = correction_for(
            (Total){vec_splat(vec_sum(total.ones)), vec_splat(vec_sum(total.rest))}, takes_log);
    }
    for (size_t r = 0; r < rows; r++)
        EACH_VECTOR(i, left, count, { correct(y + r * count + i, left, corrections[r], takes_log); });
}

static void softmax(void *y, const void *x, size_t rows, size_t count, bool takes_log) {
    size_t together = count <= 512 ? ROWS_IN_FLIGHT : 1;
    for (size_t r = 0; r < rows; r += together) {
        if (takes_log)
            softmax_few_rows((Real *)y + r * count, (const Real *)x + r * count, MIN(rows - r, together),
                             count, true);
        else
            softmax_few_rows((Real *)y + r * count, (const Real *)x + r * count, MIN(rows - r, together),
                             count, false);
    }
}

INLINE void softmax_lanes(Real *y, const Real *x, size_t lanes, size_t count, size_t stride, bool takes_log) {
    Vec largest = vec_splat(-INFINITY);
    Total total = {0};
    for (size_t i = 0; i < count * stride; i += stride)
        largest = vec_max(vec_load_upto(x + i, lanes), largest);
    for (size_t i = 0; i < count * stride; i += stride)
        vec_store_upto(y + i, add_power(&total, vec_load_upto(x + i, lanes) - largest, lanes, takes_log),
                       lanes);
    Vec correction = correction_for(total, takes_log);
    for (size_t i = 0; i < count * stride; i += stride)
        correct(y + i, lanes, correction, takes_log);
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
        vec_store_upto(dx + i, took_log ? d - vec_exp_nonpositive(v) * total : v * (d - total), left);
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

enum { REAL_RUN = 4096 }; /* so many are summed before doubles take over */

/* The means of the deviations from a center, and of their squares. */
typedef struct {
    double plain, squared;
} Deviations;

INLINE void add_deviations(Deviations *total, const Real *x, size_t count, Real center) {
    Vec sums[CHAINS] = {0}, squares[CHAINS] = {0};
    size_t done = 0;
    for (; done + CHAINS * LANES <= count; done += CHAINS * LANES) {
        UNROLL for (int chain = 0; chain < CHAINS; chain++) {
            Vec deviation = vec_load(x + done + chain * LANES) - center;
            sums[chain] += deviation;
            squares[chain] += deviation * deviation;
        }
    }
    EACH_VECTOR(i, left, count - done, {
        Vec deviation = vec_keep(vec_load_upto(x + done + i, left) - center, left, 0);
        sums[0] += deviation;
        squares[0] += deviation * deviation;
    });
    total->plain += vec_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
    total->squared += vec_sum((squares[0] + squares[1]) + (squares[2] + squares[3]));
}

INLINE Deviations deviations_from(const Real *x, size_t count, Real center) {
    Deviations total = {0};
    for (size_t first = 0; first < count; first += REAL_RUN)
        add_deviations(&total, x + first, MIN(count - first, REAL_RUN), center);
    double share = 1 / (double)count;
    return (Deviations){total.plain * share, total.squared * share};
}

/* The second pass corrects the mean of the first. Otherwise a row filled with -1e9 would deviate from its
 * mean. */
static Moments moments_of(const Real *x, Norm norm) {
    Real center = norm.centers ? (Real)deviations_from(x, norm.count, 0).plain : 0;
    Deviations d = deviations_from(x, norm.count, center);
    double offset = norm.centers ? d.plain : 0, variance = d.squared - offset * offset;
    return (Moments){(Real)(center + offset), (Real)(1 / sqrt((variance < 0 ? 0 : variance) + norm.epsilon))};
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
