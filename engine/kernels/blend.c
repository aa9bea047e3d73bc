#include "kernels/blend.h"

#include "kernels/vec.h"

INLINE Vec blend_lanes(const float *x, const int64_t *sources, const float *weights, size_t width,
                       size_t stride, size_t lanes) {
    Vec sum = {0};
    for (size_t t = 0; t < width && sources[t] >= 0; t++) {
        const float *row = x + (size_t)sources[t] * stride;
        sum += weights[t] * (lanes == LANES ? vec_load(row) : vec_load_part(row, lanes));
    }
    return sum;
}

static void blend(const float *x, const int64_t *sources, const float *weights, size_t length, size_t width,
                  size_t count, float *y) {
    for (size_t at = 0; at < length; at++, sources += width, weights += width, y += count) {
        if (count == 1) {
            float sum = 0;
            for (size_t t = 0; t < width && sources[t] >= 0; t++)
                sum += weights[t] * x[sources[t]];
            *y = sum;
            continue;
        }
        size_t i = 0;
        for (; i + LANES <= count; i += LANES)
            vec_store(y + i, blend_lanes(x + i, sources, weights, width, count, LANES));
        if (i < count)
            vec_store_part(y + i, blend_lanes(x + i, sources, weights, width, count, count - i), count - i);
    }
}

const BlendKernels KERNELS(blend_kernels) = {blend};
