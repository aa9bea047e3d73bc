#include "kernels/vision/direct.h"

enum { LONGEST_RUN = 7 };

/* Neighbouring outputs share most of their inputs, so a whole strip of them loads each input once. */
INLINE void slide_along_line(const StripProduct *p, const Strip *strip, size_t channel, int run, int step) {
    Vec sums[STRIP_ROWS];
    size_t at[STRIP_ROWS], x_stride = p->x_stride;
    UNROLL for (int r = 0; r < STRIP_ROWS; r++) sums[r] = (Vec){0};
    for (const Tap *tap = strip->taps, *end = tap + strip->n_taps; tap < end; tap++) {
        const float *x = p->x + (strip->in[0] + tap->pixel - p->x_first) * x_stride + channel;
        Vec w[LONGEST_RUN];
        UNROLL for (int k = 0; k < run; k++) {
            w[k] = vec_load(p->weights + (tap->index + k) * p->tap_stride + channel);
        }
        UNROLL for (int i = 0; i < (STRIP_ROWS - 1) * step + run; i++, x += x_stride) {
            Vec input = vec_load(x);
            UNROLL for (int r = 0; r < STRIP_ROWS; r++) {
                if (i >= r * step && i < r * step + run)
                    sums[r] += input * w[i - r * step];
            }
        }
    }
    ConvOutput out = conv_output_from(p->out, channel);
    UNROLL for (int r = 0; r < STRIP_ROWS; r++) at[r] = strip->out[r] * out.stride;
    conv_store(&out, sums, at, STRIP_ROWS, 1, LANES);
}

INLINE size_t slide_over_channels(const StripProduct *p, const Strip *strip, int run, int step) {
    size_t c = 0;
    for (; c + LANES <= p->columns; c += LANES)
        slide_along_line(p, strip, c, run, step);
    return c;
}

/* Returns how many channels it has done: none, unless the strip lies evenly along one line. */
INLINE size_t slide(const StripProduct *p, const Strip *strip) {
    size_t step = strip->rows == STRIP_ROWS ? strip->in[1] - strip->in[0] : 0;
    for (size_t r = 2; step && r < STRIP_ROWS; r++)
        step = strip->in[r] - strip->in[r - 1] == step ? step : 0;
    if (step == 1 && strip->run == 3)
        return slide_over_channels(p, strip, 3, 1);
    if (step == 1 && strip->run == 5)
        return slide_over_channels(p, strip, 5, 1);
    if (step == 1 && strip->run == LONGEST_RUN)
        return slide_over_channels(p, strip, LONGEST_RUN, 1);
    if (step == 2 && strip->run == 3)
        return slide_over_channels(p, strip, 3, 2);
    return step == 2 && strip->run == 5 ? slide_over_channels(p, strip, 5, 2) : 0;
}

/* Any strip, one vector of channels at a time. A short strip repeats its last row. */
INLINE void gather_taps(const StripProduct *p, const Strip *strip, size_t channel, size_t lanes) {
    Vec sums[STRIP_ROWS], spilled[STRIP_ROWS];
    size_t rows[STRIP_ROWS];
    UNROLL for (size_t r = 0; r < STRIP_ROWS; r++) {
        sums[r] = (Vec){0};
        rows[r] = (strip->in[MIN(r, strip->rows - 1)] - strip->in[0]) * p->x_stride;
    }
    for (const Tap *tap = strip->taps, *end = tap + strip->n_taps; tap < end; tap++) {
        const float *w = p->weights + tap->index * p->tap_stride + channel;
        const float *x = p->x + (strip->in[0] + tap->pixel - p->x_first) * p->x_stride + channel;
        for (size_t k = 0; k < strip->run; k++, w += p->tap_stride, x += p->x_stride) {
            UNROLL for (int r = 0; r < STRIP_ROWS; r++) {
                sums[r] += vec_load_upto(x + rows[r], lanes) * vec_load(w);
            }
        }
    }
    ConvOutput out = conv_output_from(p->out, channel);
    if (lanes == LANES) {
        UNROLL for (size_t r = 0; r < STRIP_ROWS; r++) {
            rows[r] = strip->out[MIN(r, strip->rows - 1)] * out.stride;
        }
        conv_store(&out, sums, rows, STRIP_ROWS, 1, LANES);
        return;
    }
    UNROLL for (int r = 0; r < STRIP_ROWS; r++) spilled[r] = sums[r];
    conv_store_pixels(&out, spilled, strip->out, strip->rows, lanes);
}

static void depthwise(const StripProduct *shared) {
    const StripProduct own = *shared, *p = &own; /* so that the compiler knows that no store changes it */
    for (const Strip *strip = p->strips.items, *end = strip + p->strips.count; strip < end; strip++) {
        size_t c = slide(p, strip);
        for (; c + LANES <= p->columns; c += LANES)
            gather_taps(p, strip, c, LANES);
        if (c < p->columns)
            gather_taps(p, strip, c, p->columns - c);
        conv_activate(&p->out, strip->out, strip->rows, p->columns);
    }
}

const DepthwiseKernels KERNELS(depthwise_kernels) = {depthwise};
