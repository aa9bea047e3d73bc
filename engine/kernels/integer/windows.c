#include "kernels/integer/windows.h"
#include "kernels/integer/rounding.h"

enum { PAIRS_OF_3_BY_3 = 5, STORED_ROWS = 16 };

static void stage(uint8_t *to, const StagedLine *line) {
    Bytes *pixels = (Bytes *)to, padding = line->padding + (Bytes){0}, flip = line->flip + (Bytes){0};
    size_t i = 0, end = line->before + line->count, total = line->total, stride = line->stride;
    for (size_t before = line->before; i < before; i++)
        pixels[i] = padding;
    const uint8_t *from = line->from;
    size_t at = 0, room = line->count ? (size_t)(line->limit - from) : 0;
    for (; i < end && at + VEC_BYTES <= room; i++, at += stride)
        pixels[i] = bytes_dealt(bytes_load(from + at) ^ flip);
    for (; i < end; i++, at += stride)
        pixels[i] = bytes_dealt(bytes_load_upto(from + at, room - at) ^ flip);
    for (; i < total; i++)
        pixels[i] = padding;
}

/* With fewer `vectors`, the compiler drops the widening of the others. */
INLINE void add_taps(Sums sums[ROW_VECTORS], const Sums *start, const uint8_t *x, const size_t *taps,
                     const Shorts *weights, size_t n_pairs, int vectors) {
    UNROLL for (int v = 0; v < vectors; v++) sums[v] = start[v];
    _Pragma("GCC unroll 5") for (size_t pair = 0; pair < n_pairs; pair++) {
        Shorts levels[ROW_VECTORS];
        widen_in_pairs(bytes_load(x + taps[2 * pair]), bytes_load(x + taps[2 * pair + 1]), levels);
        UNROLL for (int v = 0; v < vectors; v++) {
            sums[v] =
                add_short_products(sums[v], levels[v], (Shorts)bytes_load(weights + pair * ROW_VECTORS + v));
        }
    }
}

INLINE void convolve_pixels(const ByteWindows *w, const Finisher *f, const Sums *start, const size_t *taps,
                            const Shorts *weights, size_t n_pairs, int vectors) {
    size_t step = w->pixel_step, stride = w->out.stride, channels = w->channels;
    for (size_t line = 0; line < w->lines; line++) {
        const uint8_t *x = w->staged + line * w->line_step;
        size_t at = line * w->y_line_step * stride;
        for (size_t left = w->pixels; left > 0; left--, x += step, at += stride) {
            Sums sums[ROW_VECTORS];
            add_taps(sums, start, x, taps, weights, n_pairs, vectors);
            finish_directly(f, sums, vectors, at, channels, false);
        }
    }
}

INLINE void convolve_directly(const ByteWindows *w, const Finisher *f, const Sums *start,
                              const Shorts *weights, int vectors) {
    if (w->n_pairs != PAIRS_OF_3_BY_3) {
        convolve_pixels(w, f, start, w->taps, weights, w->n_pairs, vectors);
        return;
    }
    size_t taps[2 * PAIRS_OF_3_BY_3]; /* copies, which no store can change, stay in registers */
    Shorts copied[PAIRS_OF_3_BY_3 * ROW_VECTORS];
    UNROLL for (size_t i = 0; i < COUNT(taps); i++) taps[i] = w->taps[i];
    UNROLL for (size_t i = 0; i < COUNT(copied); i++) copied[i] = (Shorts)bytes_load(weights + i);
    convolve_pixels(w, f, start, taps, copied, PAIRS_OF_3_BY_3, vectors);
}

static void convolve(const ByteWindows *w) {
    const char *packed = w->weights;
    const Shorts *weights = (const Shorts *)(packed + ROW_VECTORS * VEC_BYTES);
    Finisher f;
    Sums start[ROW_VECTORS], stored[STORED_ROWS * ROW_VECTORS];
    prepare_finisher(&f, &w->out, w->channels);
    for (int v = 0; v < ROW_VECTORS; v++)
        start[v] =
            starting_sums(&w->out, w->channels, v, (Sums)bytes_load(packed + v * VEC_BYTES), w->x_zero);
    if (f.is_direct && !w->out.finish->rounds_again) {
        if (w->channels <= LANES)
            convolve_directly(w, &f, start, weights, 1);
        else if (w->channels <= 2 * LANES)
            convolve_directly(w, &f, start, weights, 2);
        else
            convolve_directly(w, &f, start, weights, ROW_VECTORS);
        return;
    }
    for (size_t line = 0; line < w->lines; line++)
        for (size_t first = 0; first < w->pixels; first += STORED_ROWS) {
            size_t rows = MIN(w->pixels - first, STORED_ROWS);
            for (size_t r = 0; r < rows; r++) {
                Sums sums[ROW_VECTORS];
                add_taps(sums, start, w->staged + line * w->line_step + (first + r) * w->pixel_step, w->taps,
                         weights, w->n_pairs, ROW_VECTORS);
                memcpy(stored + r * ROW_VECTORS, sums, sizeof sums);
            }
            finish_rows(&f, stored, line * w->y_line_step + first, rows);
        }
}

static void max_pool(const ByteWindows *w) {
    Bytes flip = (uint8_t)flip_of(w->out.finish->type) + (Bytes){0};
    size_t step = w->pixel_step, stride = w->out.stride, channels = w->channels;
    const size_t *taps = w->taps, *end = taps + 2 * w->n_pairs;
    for (size_t line = 0; line < w->lines; line++) {
        const uint8_t *x = w->staged + line * w->line_step;
        uint8_t *y = (uint8_t *)w->out.y + line * w->y_line_step * stride;
        for (size_t pixel = 0, pixels = w->pixels; pixel < pixels; pixel++, x += step) {
            Bytes most = {0};
            for (const size_t *tap = taps; tap < end; tap += 2)
                most = bytes_max(most, bytes_max(bytes_load(x + tap[0]), bytes_load(x + tap[1])));
            bytes_store_upto(y + pixel * stride, bytes_in_order(most) ^ flip, channels);
        }
    }
}

const ByteWindowKernels DOT_KERNELS(byte_window_kernels) = {VEC_BYTES, stage, convolve, max_pool};
