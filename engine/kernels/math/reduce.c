#include "kernels/math/reduce.h"
#include "kernels/math/vec_functions.h"

INLINE Vec combine(Function function, Vec a, Vec b) {
    return vec_function(function, 0, 0, a, b, b);
}

INLINE Vec neutral(Function function) {
    return vec_splat(function == FN_ADD   ? 0
                     : function == FN_MUL ? 1
                     : function == FN_MAX ? -INFINITY
                                          : INFINITY);
}

INLINE float across_lanes(Function function, Vec v) {
    if (function == FN_ADD)
        return vec_sum(v);
    UNROLL for (int half = LANES / 2; half > 0; half /= 2) {
        Vec swapped;
        UNROLL for (int i = 0; i < LANES; i++) swapped[i] = v[i ^ half];
        v = combine(function, v, swapped);
    }
    return v[0];
}

INLINE float reduce_run(Function function, const float *x, size_t length) {
    enum { CHAINS = 4 }; /* independent, to hide an addition's latency */
    Vec total[CHAINS];
    UNROLL for (int k = 0; k < CHAINS; k++) total[k] = neutral(function);
    for (; length >= CHAINS * LANES; length -= CHAINS * LANES, x += CHAINS * LANES)
        UNROLL for (int k = 0; k < CHAINS; k++) total[k] =
            combine(function, total[k], vec_load(x + k * LANES));
    for (; length >= LANES; length -= LANES, x += LANES)
        total[0] = combine(function, total[0], vec_load(x));
    Vec rest = vec_select(vec_lane_numbers() < (int)length, vec_load_part(x, length), neutral(function));
    Vec first = combine(function, total[0], total[1]), second = combine(function, total[2], total[3]);
    return across_lanes(function, combine(function, first, combine(function, second, rest)));
}

INLINE Vec load_lanes(const float *from, size_t count) {
    return count == LANES ? vec_load(from) : vec_load_part(from, count);
}

/* Takes rows `first` to `end` - 1 into `count` columns of y. */
INLINE void reduce_rows(Function function, const LineGroup *s, size_t first, size_t end, size_t column,
                        size_t count) {
    const float *x = (const float *)s->x + column;
    float *y = (float *)s->y + column;
    Vec total = neutral(function);
    for (size_t row = first; row < end; row++)
        total = combine(function, total, load_lanes(x + row * s->stride, count));
    if (first)
        total = combine(function, total, load_lanes(y, count));
    if (end == s->length && s->divisor != 1)
        total /= (float)s->divisor;
    vec_store_part(y, total, count);
}

INLINE void reduce_strip(Function function, LineGroup s) {
    enum { ROWS_AT_ONCE = 8 }; /* few enough streams for the prefetcher */
    if (s.stride == 1) {
        for (size_t i = 0; i < s.width; i++)
            ((float *)s.y)[i] =
                reduce_run(function, (const float *)s.x + i * s.length, s.length) / (float)s.divisor;
        return;
    }
    for (size_t first = 0; first < s.length; first += ROWS_AT_ONCE) {
        size_t end = MIN(first + ROWS_AT_ONCE, s.length), column = 0;
        for (; column + LANES <= s.width; column += LANES)
            reduce_rows(function, &s, first, end, column, LANES);
        if (column < s.width)
            reduce_rows(function, &s, first, end, column, s.width % LANES);
    }
}

static void reduce(Function function, const LineGroup *strip) {
    if (function == FN_ADD)
        reduce_strip(FN_ADD, *strip);
    else if (function == FN_MUL)
        reduce_strip(FN_MUL, *strip);
    else if (function == FN_MAX)
        reduce_strip(FN_MAX, *strip);
    else
        reduce_strip(FN_MIN, *strip);
}

const ReduceKernels KERNELS(reduce_kernels) = {reduce};
