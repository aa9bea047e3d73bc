#include "kernels/integer/windows.h"
#include "kernels/integer/rounding.h"

enum { PAIRS_OF_3_BY_3 = 5, STORED_ROWS = 16 };

static void stage(uint8_t *to, const StagedLine *line) {
    Bytes *pixels = (Bytes *)to, padding = line->padding + (Bytes){0}, flip = line->flip + (Bytes){0};
    size_t i = 0, end = line->before + line->count, total = line->total, stride = line->stride;
    for (size_t before = line->before; i < before; i++)
        pixels[i] = padding;
    for (size_t at = 0, room = line->count ? (size_t)(line->limit - line->from) : 0; i < end;
         i++, at += stride)
        pixels[i] = bytes_dealt(bytes_load_upto(line->from + at, room - at) ^ flip);
    for (; i < total; i++)
        pixels[i] = padding;
}

INLINE void add_taps(Sums sums[ROW_VECTORS], const Sums *start, const uint8_t *x, const size_t *taps,
                     const Shorts *weights, size_t n_pairs) {
    UNROLL for (int v = 0; v < ROW_VECTORS; v++) sums[v] = start[v];
    _Pragma("GCC unroll 5") for (size_t pair = 0; pair < n_pairs; pair++) {
        Shorts levels[ROW_VECTORS];
        widen_in_pairs(bytes_load(x + taps[2 * pair]), bytes_load(x + taps[2 * pair + 1]), levels);
        UNROLL for (int v = 0; v < ROW_VECTORS; v++) {
            sums[v] =
                add_short_products(sums[v], levels[v], (Shorts)bytes_load(weights + pair * ROW_VECTORS + v));
        }
    }
}

INLINE void convolve_directly(const ByteWindows *w, const Finisher *f, const Sums *start, const size_t *taps,
                              const Shorts *weights, size_t n_pairs) {
    size_t step = w->pixel_step, stride = w->out.stride, channels = w->channels;
    for (size_t line = 0; line < w->lines; line++) {
        const uint8_t *x = w->staged + line * w->line_step;
        size_t at = line * w->y_line_step * stride;
        for (size_t left = w->pixels; left > 0; left--, x += step, at += stride) {
            Sums sums[ROW_VECTORS];
            add_taps(sums, start, x, taps, weights, n_pairs);
            finish_directly(f, sums, ROW_VECTORS, at, channels, false);
        }
    }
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
    bool is_simple = f.is_direct && !w->out.finish->rounds_again;
    if (is_simple && w->n_pairs == PAIRS_OF_3_BY_3) {
        size_t taps[2 * PAIRS_OF_3_BY_3]; /* copies, which no store can change, stay in registers */
        memcpy(taps, w->taps, sizeof taps);
        convolve_directly(w, &f, start, taps, weights, PAIRS_OF_3_BY_3);
        return;
    }
    if (is_simple) {
        convolve_directly(w, &f, start, w->taps, weights, w->n_pairs);
        return;
    }
    for (size_t line = 0; line < w->lines; line++)
        for (size_t first = 0; first < w->pixels; first += STORED_ROWS) {
            size_t rows = MIN(w->pixels - first, STORED_ROWS);
            for (size_t r = 0; r < rows; r++) {
                Sums sums[ROW_VECTORS];
                add_taps(sums, start, w->staged + line * w->line_step + (first + r) * w->pixel_step, w->taps,
                         weights, w->n_pairs);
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
