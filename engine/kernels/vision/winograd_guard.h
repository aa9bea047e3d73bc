/* The test that winograd.h describes, and the direct sums. Only for winograd.c. */
#pragma once

#include "kernels/vision/winograd.h"
#include <float.h>

enum { CENTER_TAP = WINOGRAD_TAPS / 2, TERMS_AT_ONCE = 8 };

/* The center comes first, since it is the least likely to be padding or a zero weight. */
INLINE int tap_in_turn(int turn) {
    return (turn + CENTER_TAP) % WINOGRAD_TAPS;
}

/* What a result must exceed. Zero does if the size is zero; nothing does if the size is not finite. */
INLINE Vec least_trusted(Vec size, Vec share) {
    return size * share - FLT_MIN;
}

/* ---- Images ---- */

/* The share for each filter of a vector. It is infinite, so that all goes the direct way, for two kinds of
 * filter: one that counts, whose weights are whole 256ths and whose results people compare exactly; and one
 * whose every tap adds up to nothing, since a value that fills all channels cancels there, and leaves its
 * error but no size. */
static Vec filter_shares(int m, const PlainOperands *plain, size_t column) {
    IntVec is_fractional = {0}, keeps_fill = {0};
    Vec largest = {0};
    for (int turn = 0; turn < WINOGRAD_TAPS && vec_any(~(is_fractional & keeps_fill)); turn++) {
        const float *w = plain->filters + tap_in_turn(turn) * plain->x.channels * plain->width + column;
        Vec sum = {0};
        for (size_t c = 0; c < plain->x.channels; c++, w += plain->width) {
            Vec weight = vec_load(w), steps = weight * 256;
            is_fractional |= steps + ROUNDING_SHIFT - ROUNDING_SHIFT != steps;
            largest = vec_max(vec_abs(weight), largest);
            sum += weight;
        }
        keeps_fill |= vec_abs(sum) * 16 > largest;
    }
    IntVec is_ordinary = (is_fractional & keeps_fill) | (largest == 0);
    return vec_select(is_ordinary, vec_splat(winograd_fair_share(m)), vec_splat(INFINITY));
}

/* One vector of one output pixel. */
typedef struct {
    const PlainOperands *plain;
    Patch inputs;
    int i, j;
    size_t column;
} PixelVector;

/* The channels that a tap reads, and their weights; false in the padding. */
INLINE bool find_terms(const PixelVector *r, int tap, const float **x, const float **w) {
    const PlainOperands *plain = r->plain;
    int i = r->i + tap / 3, j = r->j + tap % 3;
    if (!patch_has(plain->grid, r->inputs, i, j))
        return false;
    *x = plain->x.data + patch_pixel(plain->grid, r->inputs, i, j) * plain->x.stride;
    *w = plain->filters + (plain->flips ? WINOGRAD_TAPS - 1 - tap : tap) * plain->x.channels * plain->width +
         r->column;
    return true;
}

/* Whether the magnitudes of the terms add up to more than `wanted` in all of `lanes`. It stops once they do.
 */
INLINE bool terms_exceed(const PixelVector *r, Vec wanted, IntVec lanes) {
    size_t channels = r->plain->x.channels, width = r->plain->width;
    const float *x, *w;
    Vec sum = {0};
    if (vec_any(lanes & ~(wanted < INFINITY)))
        return false;
    for (int turn = 0; turn < WINOGRAD_TAPS; turn++) {
        if (!find_terms(r, tap_in_turn(turn), &x, &w))
            continue;
        for (size_t c = 0; c < channels;) {
            for (size_t end = MIN(c + TERMS_AT_ONCE, channels); c < end; c++)
                sum += vec_abs(x[c] * vec_load(w + c * width));
            if (!vec_any(lanes & ~(sum > wanted)))
                return true;
        }
    }
    return false;
}

INLINE Vec sum_directly(const PixelVector *r, bool parts_groups) {
    enum { CHAINS = 4 }; /* sums in flight, since each addition waits for the one before */
    size_t channels = r->plain->x.channels, width = r->plain->width;
    const float *x, *w;
    Vec sums[CHAINS] = {0};
    for (int tap = 0; tap < WINOGRAD_TAPS; tap++) {
        if (!find_terms(r, tap, &x, &w))
            continue;
        size_t c = 0;
        for (; !parts_groups && c + CHAINS <= channels; c += CHAINS) {
            UNROLL for (int k = 0; k < CHAINS; k++) sums[k] += x[c + k] * vec_load(w + (c + k) * width);
        }
        for (; c < channels; c++) {
            Vec terms = x[c] * vec_load(w + c * width);
            sums[0] += parts_groups ? within_group(r->plain->joining, c, terms) : terms;
        }
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* One vector of the pixels of a patch that lie in the image. */
typedef struct {
    int m, rows, width;
    size_t index, column;
    Vec y[WINOGRAD_MOST][WINOGRAD_MOST];
} PatchResults;

INLINE bool results_hold(const PatchResults *patch, PixelVector r, Vec least) {
    for (r.i = 0; r.i < patch->rows; r.i++) {
        for (r.j = 0; r.j < patch->width; r.j++) {
            IntVec is_small = ~(vec_abs(patch->y[r.i][r.j]) > least);
            if (vec_any(is_small) && !terms_exceed(&r, least * (float)WINOGRAD_TERM_SHARES, is_small))
                return false;
        }
    }
    return true;
}

/* For a patch in which some result is not above `least`. If one fails, its neighbours are hardly better. */
static __attribute__((noinline)) void settle_patch(PatchResults *patch, const PlainOperands *plain,
                                                   Vec least) {
    PixelVector r = {plain, patch_at(plain->grid, patch->index, patch->m), .column = patch->column};
    if (results_hold(patch, r, least))
        return;
    for (r.i = 0; r.i < patch->rows; r.i++) {
        for (r.j = 0; r.j < patch->width; r.j++) {
            Vec sum = sum_directly(&r, false);
            patch->y[r.i][r.j] =
                plain->joining.inputs && vec_any(vec_is_nan(sum)) ? sum_directly(&r, true) : sum;
        }
    }
}

/* ---- Weight gradients ---- */

/* As terms_exceed(). It gives up when it has used the `patches` that are left to it. */
static bool gradient_terms_exceed(const GradientSums *g, int tap, size_t column, Vec wanted, IntVec lanes,
                                  size_t *patches) {
    Vec sum = {0};
    for (size_t index = g->patches.first; index<g->patches.end && * patches> 0; index++, --*patches) {
        Patch inputs = patch_at(g->x_grid, index, g->m), outputs = patch_at(g->dy_grid, index, g->m);
        for (int i = 0; i < g->m; i++) {
            for (int j = 0; j < g->m; j++) {
                if (!patch_has(g->dy_grid, outputs, i, j) ||
                    !patch_has(g->x_grid, inputs, i + tap / 3, j + tap % 3))
                    continue;
                float x = g->x.data[patch_pixel(g->x_grid, inputs, i + tap / 3, j + tap % 3) * g->x.stride];
                const float *dy = g->dy.data + patch_pixel(g->dy_grid, outputs, i, j) * g->dy.stride + column;
                sum += vec_abs(x * vec_load_upto(dy, g->dy.channels - column));
            }
            if (!vec_any(lanes & ~(sum > wanted)))
                return true;
        }
    }
    return false;
}

/* Sizes add up over many patches while errors partly cancel, and the gradients of a sparse channel are uneven
 * by nature. So a smaller share is asked of them, or a tenth of a trained network's channels would go the
 * direct way. */
static bool gradient_holds(const GradientSums *g) {
    Vec share = vec_splat(winograd_fair_share(g->m) / 8);
    size_t width = ROUND_UP(g->dy.channels, LANES);
    size_t patches =
        2 * (g->patches.end - g->patches.first) + width; /* beyond these, direct sums are quicker */
    for (size_t column = 0; column < width; column += LANES) {
        Vec least = least_trusted(vec_load(g->sizes + column), share);
        if (vec_any(~(least < INFINITY)))
            return false;
        for (int tap = 0; tap < WINOGRAD_TAPS; tap++) {
            IntVec is_small = ~(vec_abs(vec_load(g->sums + tap * width + column)) > least);
            if (vec_any(is_small) &&
                !gradient_terms_exceed(g, tap, column, least * (float)WINOGRAD_TERM_SHARES, is_small,
                                       &patches))
                return false;
        }
    }
    return true;
}
