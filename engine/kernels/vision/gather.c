#include "kernels/vision/gather.h"
#include "kernels/vec.h"
#include <math.h>

/* Where the rows of a strip start. A short strip repeats its last, so that one unrolled loop serves all. */
typedef struct {
    size_t in[STRIP_ROWS], out[STRIP_ROWS];
} Rows;

INLINE Rows rows_of(const Strip *strip, size_t channels) {
    Rows rows;
    UNROLL for (size_t r = 0; r < STRIP_ROWS; r++) {
        rows.in[r] = strip->in[MIN(r, strip->rows - 1)] * channels;
        rows.out[r] = strip->out[MIN(r, strip->rows - 1)] * channels;
    }
    return rows;
}

INLINE IntVec tap_number(const Tap *tap) {
    return (IntVec){0} + (int32_t)tap->index;
}

INLINE void max_of_lanes(const PoolOperands *pool, const Strip *strip, const Rows *rows, size_t channel,
                         size_t lanes, bool finds_winners) {
    Vec best[STRIP_ROWS];
    IntVec winner[STRIP_ROWS];
    UNROLL for (int r = 0; r < STRIP_ROWS; r++) {
        best[r] = vec_splat(-INFINITY);
        winner[r] = strip->n_taps ? tap_number(strip->taps) : (IntVec){0};
    }
    for (const Tap *tap = strip->taps, *end = tap + strip->n_taps; tap < end; tap++) {
        const float *x = pool->x + tap->pixel * pool->channels + channel;
        UNROLL for (int r = 0; r < STRIP_ROWS; r++) {
            Vec v = vec_load_upto(x + rows->in[r], lanes);
            IntVec is_nan = vec_is_nan(v); /* all ones is a NaN too, and vec_max() keeps it from then on */
            if (finds_winners)
                winner[r] = (IntVec)vec_select((v > best[r]) | is_nan, (Vec)tap_number(tap), (Vec)winner[r]);
            best[r] = (Vec)((IntVec)vec_max(v, best[r]) | is_nan);
        }
    }
    UNROLL for (int r = 0; r < STRIP_ROWS; r++) {
        vec_store_upto(pool->y + rows->out[r] + channel, best[r], lanes);
        if (finds_winners)
            vec_store_upto((float *)pool->winners + rows->out[r] + channel, (Vec)winner[r], lanes);
    }
}

enum { WIDE_VECTORS = 4, WIDE_CHANNELS = WIDE_VECTORS * LANES };

/* Reads each pixel from end to end, which suits the caches, and leaves the search for NaNs to a sum. Returns
 * how many channels it has done: none, if there may be a NaN. */
static size_t max_along_channels(const PoolOperands *pool, const Strip *strip) {
    size_t channels = pool->channels, whole = channels - channels % WIDE_CHANNELS;
    Vec sums[WIDE_VECTORS] = {0};
    for (size_t r = 0; r < strip->rows; r++) {
        float *y = pool->y + strip->out[r] * channels;
        for (size_t c = 0; c < whole; c += WIDE_CHANNELS) {
            Vec best[WIDE_VECTORS];
            UNROLL for (int v = 0; v < WIDE_VECTORS; v++) best[v] = vec_splat(-INFINITY);
            for (const Tap *tap = strip->taps, *end = tap + strip->n_taps; tap < end; tap++) {
                const float *x = pool->x + (strip->in[r] + tap->pixel) * channels + c;
                UNROLL for (int v = 0; v < WIDE_VECTORS; v++) {
                    Vec next = vec_load(x + v * LANES);
                    best[v] = vec_max(next, best[v]);
                    sums[v] += next;
                }
            }
            UNROLL for (int v = 0; v < WIDE_VECTORS; v++) vec_store(y + c + v * LANES, best[v]);
        }
    }
    UNROLL for (int v = 1; v < WIDE_VECTORS; v++) sums[0] += sums[v];
    return vec_any(vec_is_nan(sums[0])) ? 0 : whole;
}

static void max_pool(const PoolOperands *pool, const Strip *strip) {
    Rows rows = rows_of(strip, pool->channels);
    for (size_t c = pool->winners ? 0 : max_along_channels(pool, strip); c < pool->channels; c += LANES) {
        if (c + LANES > pool->channels)
            max_of_lanes(pool, strip, &rows, c, pool->channels - c, pool->winners);
        else if (pool->winners)
            max_of_lanes(pool, strip, &rows, c, LANES, true);
        else
            max_of_lanes(pool, strip, &rows, c, LANES, false);
    }
}

INLINE void sum_of_lanes(const PoolOperands *pool, const Strip *strip, const Rows *rows, size_t channel,
                         size_t lanes, float factor, bool is_routed) {
    Vec sums[STRIP_ROWS];
    UNROLL for (int r = 0; r < STRIP_ROWS; r++) sums[r] = (Vec){0};
    for (const Tap *tap = strip->taps, *end = tap + strip->n_taps; tap < end; tap++) {
        size_t at = tap->pixel * pool->channels + channel;
        UNROLL for (int r = 0; r < STRIP_ROWS; r++) {
            Vec v = vec_load_upto(pool->x + at + rows->in[r], lanes);
            if (is_routed) {
                IntVec route = (IntVec)vec_load_upto((const float *)pool->routes + at + rows->in[r], lanes);
                v = vec_select(route == tap_number(tap), v, (Vec){0});
            }
            sums[r] += v;
        }
    }
    UNROLL for (int r = 0; r < STRIP_ROWS; r++) {
        vec_store_upto(pool->y + rows->out[r] + channel, sums[r] * factor, lanes);
    }
}

static void sum_pool(const PoolOperands *pool, const Strip *strip, float factor) {
    Rows rows = rows_of(strip, pool->channels);
    for (size_t c = 0; c < pool->channels; c += LANES) {
        if (c + LANES > pool->channels)
            sum_of_lanes(pool, strip, &rows, c, pool->channels - c, factor, pool->routes);
        else if (pool->routes)
            sum_of_lanes(pool, strip, &rows, c, LANES, factor, true);
        else
            sum_of_lanes(pool, strip, &rows, c, LANES, factor, false);
    }
}

static void unfold(Strips strips, ImageSlice x, size_t taps, float *patches) {
    size_t patch_floats = taps * x.channels;
    for (const Strip *strip = strips.items; strip < strips.items + strips.count; strip++) {
        size_t floats = strip->run * x.channels;
        for (size_t r = 0; r < strip->rows; r++) {
            float *patch = patches + (strip->out[r] - strips.pixels.first) * patch_floats;
            if (strip->n_taps * strip->run < taps)
                memset(patch, 0, patch_floats * sizeof(float));
            for (const Tap *tap = strip->taps, *end = tap + strip->n_taps; tap < end; tap++) {
                const float *from = x.data + (strip->in[r] + tap->pixel) * x.stride;
                float *to = patch + tap->index * x.channels;
                for (size_t i = 0; i < floats; i += LANES)
                    vec_store_upto(to + i, vec_load_upto(from + i, floats - i), floats - i);
            }
        }
    }
}

INLINE void correlate_lanes(const Strip *strip, ImageSlice x, const float *dy, float *sums, size_t stride,
                            size_t lanes) {
    Rows rows = rows_of(strip, x.stride);
    size_t count = strip->rows;
    Vec gradients[STRIP_ROWS];
    UNROLL for (size_t r = 0; r < STRIP_ROWS; r++) gradients[r] = vec_load_upto(dy + rows.out[r], lanes);
    for (const Tap *tap = strip->taps, *end = tap + strip->n_taps; tap < end; tap++) {
        const float *pixels = x.data + tap->pixel * x.stride;
        Vec sum = vec_load(sums + tap->index * stride);
        UNROLL for (size_t r = 0; r < STRIP_ROWS; r++) {
            if (r < count)
                sum += vec_load_upto(pixels + rows.in[r], lanes) * gradients[r];
        }
        vec_store(sums + tap->index * stride, sum);
    }
}

static void correlate(Strips strips, ImageSlice x, const float *dy, float *sums, size_t stride) {
    for (const Strip *strip = strips.items; strip < strips.items + strips.count; strip++) {
        for (size_t c = 0; c < x.channels; c += LANES) {
            ImageSlice lanes = {x.data + c, x.stride};
            if (c + LANES <= x.channels)
                correlate_lanes(strip, lanes, dy + c, sums + c, stride, LANES);
            else
                correlate_lanes(strip, lanes, dy + c, sums + c, stride, x.channels - c);
        }
    }
}

static void add_pixel_terms(const PixelTerms *p) {
    size_t columns = p->columns, width = ROUND_UP(columns, LANES);
    Vec zeros = {0};
    for (size_t n = 0; n < columns; n += LANES)
        zeros += 0 * vec_load_upto(p->dy + n, columns - n);
    bool skips_zeros = !vec_any(vec_is_nan(zeros)); /* sparse images are what mostly comes this way */
    for (const Tap *tap = p->taps; tap < p->taps + p->n_taps; tap++) {
        for (const uint16_t *input = p->inputs; input < p->inputs + p->n_inputs; input++) {
            float x = p->x.data[tap->pixel * p->x.stride + *input];
            if (x == 0 && skips_zeros)
                continue;
            float *sums = p->sums + (*input * p->window_size + tap->index) * width;
            for (size_t n = 0; n < columns; n += LANES)
                vec_store(sums + n, vec_load(sums + n) + x * vec_load_upto(p->dy + n, columns - n));
        }
    }
}

static bool has_nan(const float *x, size_t count) {
    IntVec found = {0};
    for (size_t i = 0; i < count; i += LANES)
        found |= vec_is_nan(vec_load(x + i));
    return vec_any(found);
}

const GatherKernels KERNELS(gather_kernels) = {max_pool,  sum_pool,        unfold,
                                               correlate, add_pixel_terms, has_nan};
