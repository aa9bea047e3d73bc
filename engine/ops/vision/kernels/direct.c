#include "ops/vision/kernels/direct.h"

enum { TILE_VECTORS = LANES == 16 ? 4 : 2, DEPTHWISE_VECTORS = 2, LONGEST_RUN = 7 };

/* What changes from one register tile to the next. */
typedef struct {
    const StripProduct *product;
    const float *x, *weights;
    size_t columns;
    ConvOutput out;
    Prefetch prefetch;
} Sweep;

INLINE void add_products(Sweep *sweep, const Strip *strip, Vec *sums, int rows, int vectors) {
    const StripProduct *p = sweep->product;
    size_t depth = strip->run * p->depth;
    Prefetch prefetch = sweep->prefetch;
    const float *x[STRIP_ROWS];
    UNROLL for (int r = 0; r < rows; r++) x[r] = sweep->x + strip->in[r] * p->x_stride;
    for (const Tap *tap = strip->taps, *end = tap + strip->n_taps; tap < end; tap++) {
        if (tap->index < p->taps.first || tap->index >= p->taps.end)
            continue;
        const float *w = sweep->weights + tap->index * p->tap_stride;
        for (size_t at = tap->pixel * p->x_stride, stop = at + depth; at < stop; at++, w += vectors * LANES) {
            prefetch_turn(&prefetch);
            UNROLL for (int i = 0; i < rows * vectors; i++) {
                sums[i] += x[i / vectors][at] * vec_load(w + i % vectors * LANES);
            }
        }
    }
    sweep->prefetch.next = prefetch.next;
}

INLINE void add_channel_products(const Sweep *sweep, const Strip *strip, Vec *sums, int rows, int vectors,
                                 size_t columns) {
    const StripProduct *p = sweep->product;
    for (const Tap *tap = strip->taps, *end = tap + strip->n_taps; tap < end; tap++) {
        const float *w = sweep->weights + tap->index * p->tap_stride;
        const float *x = sweep->x + (strip->in[0] + tap->pixel - p->x_first) * p->x_stride;
        for (size_t k = 0; k < strip->run; k++, w += p->tap_stride, x += p->x_stride) {
            UNROLL for (int i = 0; i < rows * vectors; i++) {
                int v = i % vectors;
                const float *pixel = x + (strip->in[i / vectors] - strip->in[0]) * p->x_stride;
                sums[i] +=
                    vec_load_upto(pixel + v * LANES, lanes_in(v, vectors, columns)) * vec_load(w + v * LANES);
            }
        }
    }
}

/* Out of line, so that tiles need not unroll short vectors. */
static __attribute__((noinline)) void store_ragged(const Sweep *sweep, const Strip *strip, Vec *sums,
                                                   size_t vectors) {
    for (size_t r = 0; r < strip->rows; r++) {
        size_t at = strip->out[r] * sweep->out.stride;
        for (size_t v = 0; v < vectors; v++) {
            ConvOutput out = conv_output_from(sweep->out, v * LANES);
            conv_store(&out, &sums[r * vectors + v], &at, 1, 1, sweep->columns - v * LANES);
        }
    }
}

typedef enum { FORM_DENSE, FORM_DEPTHWISE, FORM_DEPTHWISE_TAIL } Form;

INLINE void tile(Sweep *sweep, const Strip *strip, int rows, int vectors, Form form) {
    Vec sums[STRIP_ROWS * TILE_VECTORS];
    UNROLL for (int i = 0; i < rows * vectors; i++) sums[i] = (Vec){0};
    size_t whole = vectors * LANES;
    if (form == FORM_DENSE)
        add_products(sweep, strip, sums, rows, vectors);
    else
        add_channel_products(sweep, strip, sums, rows, vectors,
                             form == FORM_DEPTHWISE ? whole : sweep->columns);
    if (form == FORM_DEPTHWISE || sweep->columns == whole) {
        size_t at[STRIP_ROWS];
        UNROLL for (int r = 0; r < rows; r++) at[r] = strip->out[r] * sweep->out.stride;
        conv_store(&sweep->out, sums, at, rows, vectors, whole);
        return;
    }
    Vec spilled[STRIP_ROWS * TILE_VECTORS];
    UNROLL for (int i = 0; i < rows * vectors; i++) spilled[i] = sums[i];
    store_ragged(sweep, strip, spilled, vectors);
}

INLINE void tile_of_any_rows(Sweep *sweep, const Strip *strip, int vectors, Form form) {
    switch (strip->rows) {
    case 1:
        tile(sweep, strip, 1, vectors, form);
        break;
    case 2:
        tile(sweep, strip, 2, vectors, form);
        break;
    case 3:
        tile(sweep, strip, 3, vectors, form);
        break;
    case 4:
        tile(sweep, strip, 4, vectors, form);
        break;
    case 5:
        tile(sweep, strip, 5, vectors, form);
        break;
    default:
        tile(sweep, strip, STRIP_ROWS, vectors, form);
    }
}

static void convolve(const StripProduct *p) {
    size_t turns = p->strips.count * (p->taps.end - p->taps.first) * p->depth;
    size_t vectors = CEIL_DIV(p->columns, LANES);
    Sweep sweep = {p, p->x, p->weights, p->columns, p->out, prefetch_over(p->ahead, p->ahead_bytes, turns)};
    for (const Strip *strip = p->strips.items; strip < p->strips.items + p->strips.count; strip++) {
        if (vectors == TILE_VECTORS)
            tile_of_any_rows(&sweep, strip, TILE_VECTORS, FORM_DENSE);
        else if (vectors == 1)
            tile_of_any_rows(&sweep, strip, 1, FORM_DENSE);
        else if (TILE_VECTORS > 2 && vectors == 2)
            tile_of_any_rows(&sweep, strip, 2, FORM_DENSE);
        else if (TILE_VECTORS > 2)
            tile_of_any_rows(&sweep, strip, TILE_VECTORS - 1, FORM_DENSE);
        conv_activate(&p->out, strip->out, strip->rows, p->columns);
    }
}

/* Neighbouring outputs share most of their inputs, so a whole strip of them loads each input once. */
INLINE void slide_along_line(const StripProduct *p, const Strip *strip, size_t channel, int run, int step) {
    Vec sums[STRIP_ROWS];
    size_t at[STRIP_ROWS], x_stride = p->x_stride;
    UNROLL for (int r = 0; r < STRIP_ROWS; r++) sums[r] = (Vec){0};
    for (const Tap *tap = strip->taps, *end = tap + strip->n_taps; tap < end; tap++) {
        const float *x = p->x + (strip->in[0] + tap->pixel - p->x_first) * x_stride + channel;
        Vec w[LONGEST_RUN];
        UNROLL for (int k = 0; k < run; k++) w[k] =
            vec_load(p->weights + (tap->index + k) * p->tap_stride + channel);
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

INLINE size_t slide_over_channels(const StripProduct *shared, const Strip *strip, int run, int step) {
    StripProduct p = *shared; /* so that the compiler knows that no store changes it */
    size_t c = 0;
    for (; c + LANES <= p.columns; c += LANES)
        slide_along_line(&p, strip, c, run, step);
    return c;
}

/* Returns how many channels it has done: none, unless the strip lies evenly along one line. */
static size_t slide(const StripProduct *p, const Strip *strip) {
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

static void depthwise(const StripProduct *p) {
    for (const Strip *strip = p->strips.items; strip < p->strips.items + p->strips.count; strip++) {
        for (size_t c = slide(p, strip); c < p->columns;) {
            bool is_tail = p->columns - c < DEPTHWISE_VECTORS * LANES;
            size_t columns = is_tail ? MIN(p->columns - c, LANES) : DEPTHWISE_VECTORS * LANES;
            Sweep sweep = {p, p->x + c, p->weights + c, columns, conv_output_from(p->out, c)};
            if (is_tail)
                tile_of_any_rows(&sweep, strip, 1, FORM_DEPTHWISE_TAIL);
            else
                tile_of_any_rows(&sweep, strip, DEPTHWISE_VECTORS, FORM_DEPTHWISE);
            c += columns;
        }
        conv_activate(&p->out, strip->out, strip->rows, p->columns);
    }
}

const DirectKernels KERNELS(direct_kernels) = {convolve, depthwise};
