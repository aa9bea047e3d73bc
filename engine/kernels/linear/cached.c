#include "kernels/linear/cached.h"

#include "kernels/linear/vec_transpose.h"
#include "kernels/vec_math.h"

enum { FETCH_AHEAD = 16, /* rows */ MOST_QUERIES = LANES == 16 ? 4 : 2, RUN = 4 /* vectors */ };

static void rotate(float *to, const float *x, const float *cosines, const float *sines, size_t half) {
    for (size_t i = 0; i < half; i += LANES) {
        size_t left = half - i;
        Vec low = vec_load_upto(x + i, left), high = vec_load_upto(x + half + i, left);
        Vec cosine = vec_load_upto(cosines + i, left), sine = vec_load_upto(sines + i, left);
        vec_store_upto(to + i, low * cosine - high * sine, left);
        vec_store_upto(to + half + i, high * cosine + low * sine, left);
    }
}

/* Lane i is the sum of the lanes of vector i. */
INLINE Vec sum_each(Vec v[LANES]) {
    UNROLL for (int half = LANES / 2; half > 0; half /= 2) {
        UNROLL for (int i = 0; i < half; i++) {
            v[i] = __builtin_shufflevector(v[i], v[i + half], ZIP_LOW) +
                   __builtin_shufflevector(v[i], v[i + half], ZIP_HIGH);
        }
    }
    return v[0];
}

/* With LANES keys at most. */
INLINE Vec dot_each(const float *q, const float *keys, size_t count, size_t depth, size_t stride) {
    Vec sums[LANES] = {0};
    for (size_t at = 0; at < depth; at += LANES) {
        size_t left = depth - at;
        Vec own = vec_load_upto(q + at, left);
        const float *key = keys + at;
        if (left >= LANES && count >= LANES) {
            UNROLL for (size_t k = 0; k < LANES; k++, key += stride) {
                __builtin_prefetch(key + FETCH_AHEAD * stride);
                sums[k] += own * vec_load(key);
            }
        } else {
            UNROLL for (size_t k = 0; k < LANES; k++) {
                sums[k] += own * vec_load_upto(key + MIN(k, count - 1) * stride, left);
            }
        }
    }
    return sum_each(sums);
}

static void score(float *scores, size_t stride, const float *q, size_t queries, CachedRows keys,
                  float scale) {
    for (size_t first = 0; first < keys.count; first += LANES)
        for (size_t i = 0; i < queries; i++) {
            size_t left = keys.count - first;
            Vec dots =
                dot_each(q + i * keys.depth, keys.data + first * keys.stride, left, keys.depth, keys.stride);
            vec_store_upto(scores + i * stride + first, dots * scale, left);
        }
}

static void cap(float *x, size_t count, float limit) {
    for (size_t i = 0; i < count; i += LANES)
        vec_store_upto(x + i, limit * vec_tanh(vec_load_upto(x + i, count - i) / limit), count - i);
}

INLINE Vec load_scores(const float *x, size_t left) {
    return left >= LANES
               ? vec_load(x)
               : vec_select(vec_lane_numbers() < (int32_t)left, vec_load_part(x, left), vec_splat(-INFINITY));
}

/* While every score is hidden, the weights are 0 and not NaN: later keys may be seen. */
INLINE Vec finite_peak(Vec peak) {
    return vec_select(peak == -INFINITY, (Vec){0}, peak);
}

static float exponentiate(float *x, size_t count, float *peak) {
    Vec largest = vec_splat(*peak), total = {0};
    for (size_t i = 0; i < count; i += LANES)
        largest = vec_max(load_scores(x + i, count - i), largest);
    *peak = vec_largest(largest);
    largest = finite_peak(vec_splat(*peak));
    for (size_t i = 0; i < count; i += LANES) {
        Vec weight = vec_exp_nonpositive(load_scores(x + i, count - i) - largest);
        vec_store_upto(x + i, weight, count - i);
        total += weight;
    }
    return vec_sum(total);
}

/* `vectors` of the depth, of which the last has `left` floats. */
INLINE void weigh_run(float *to, const float *weights, size_t stride, int queries, CachedRows values,
                      int vectors, size_t left) {
    Vec sums[MOST_QUERIES][RUN] = {0};
    for (size_t k = 0; k < values.count; k++, values.data += values.stride) {
        UNROLL for (int v = 0; v < vectors; v++) {
            __builtin_prefetch(values.data + FETCH_AHEAD * values.stride + v * LANES);
            Vec value = vec_load_upto(values.data + v * LANES, left);
            UNROLL for (int q = 0; q < queries; q++) sums[q][v] += weights[q * stride + k] * value;
        }
    }
    UNROLL for (int i = 0; i < queries * vectors; i++) {
        vec_store_upto(to + i / vectors * values.depth + i % vectors * LANES, sums[i / vectors][i % vectors],
                       left);
    }
}

INLINE void weigh_queries(float *to, const float *weights, size_t stride, int queries, CachedRows values) {
    size_t at = 0;
    for (; at + RUN * LANES <= values.depth; at += RUN * LANES, values.data += RUN * LANES)
        weigh_run(to + at, weights, stride, queries, values, RUN, LANES);
    for (; at < values.depth; at += LANES, values.data += LANES)
        weigh_run(to + at, weights, stride, queries, values, 1, values.depth - at);
}

static void weigh(float *sums, const float *weights, size_t stride, size_t queries, CachedRows values) {
    for (size_t q = 0; q < queries; q += MOST_QUERIES) {
        UNROLL for (int count = 1; count <= MOST_QUERIES; count++) {
            if ((size_t)count == MIN(queries - q, MOST_QUERIES))
                weigh_queries(sums + q * values.depth, weights + q * stride, stride, count, values);
        }
    }
}

static void hide_unseen(const ScoreColumns *c, size_t column) {
    IntVec firsts, ends;
    memcpy(&firsts, c->firsts + column, sizeof firsts);
    memcpy(&ends, c->ends + column, sizeof ends);
    float *scores = c->scores + column;
    for (int32_t key = (int32_t)c->first_key; key < (int32_t)(c->first_key + c->keys);
         key++, scores += c->width)
        vec_store(scores, vec_select((firsts <= key) & (ends > key), vec_load(scores), vec_splat(-INFINITY)));
}

static void absorb(const ScoreColumns *c) {
    size_t width = c->width, end = c->keys * width;
    for (size_t column = 0; column < width; column += LANES) {
        float *scores = c->scores + column, *sums = c->sums + column;
        if (c->firsts)
            hide_unseen(c, column);
        Vec earlier = vec_load(c->peaks + column), peak = earlier, total = {0};
        for (size_t at = 0; at < end; at += width)
            peak = vec_max(vec_load(scores + at), peak);
        vec_store(c->peaks + column, peak);
        peak = finite_peak(peak);
        for (size_t at = 0; at < end; at += width) {
            Vec weight = vec_exp_nonpositive(vec_load(scores + at) - peak);
            vec_store(scores + at, weight);
            total += weight;
        }
        Vec fading = vec_exp_nonpositive(earlier - peak);
        vec_store(c->totals + column, vec_load(c->totals + column) * fading + total);
        for (size_t i = 0; i < c->depth; i++, sums += width)
            vec_store(sums, vec_load(sums) * fading);
    }
}

const CachedKernels KERNELS(cached_kernels) = {rotate, score, cap, exponentiate, weigh, absorb};
