#include "kernels/vision/direct.h"
#include "kernels/prefetch.h"

enum { TILE_VECTORS = VEC_REGISTERS / 8 };

/* What changes from one register tile to the next. */
typedef struct {
    const StripProduct *product;
    Prefetch prefetch;
} Sweep;

INLINE void add_products(Sweep *sweep, const Strip *strip, Vec *sums, int rows, int vectors) {
    const StripProduct *p = sweep->product;
    size_t depth = strip->run * p->depth;
    Prefetch prefetch = sweep->prefetch;
    const float *x[STRIP_ROWS];
    UNROLL for (int r = 0; r < rows; r++) x[r] = p->x + strip->in[r] * p->x_stride;
    for (const Tap *tap = strip->taps, *end = tap + strip->n_taps; tap < end; tap++) {
        if (tap->index < p->taps.first || tap->index >= p->taps.end)
            continue;
        const float *w = p->weights + tap->index * p->tap_stride;
        for (size_t at = tap->pixel * p->x_stride, stop = at + depth; at < stop; at++, w += vectors * LANES) {
            prefetch_turn(&prefetch);
            UNROLL for (int i = 0; i < rows * vectors; i++) {
                sums[i] += x[i / vectors][at] * vec_load(w + i % vectors * LANES);
            }
        }
    }
    sweep->prefetch = prefetch;
}

/* One row's sums, without the zeros between joined groups. */
static __attribute__((noinline)) Vec sum_groups_apart(const StripProduct *p, const Strip *strip, int row) {
    Vec sum = {0};
    for (const Tap *tap = strip->taps, *end = tap + strip->n_taps; tap < end; tap++) {
        if (tap->index < p->taps.first || tap->index >= p->taps.end)
            continue;
        const float *x = p->x + (strip->in[row] + tap->pixel) * p->x_stride;
        const float *w = p->weights + tap->index * p->tap_stride;
        for (size_t i = 0; i < strip->run * p->depth; i++)
            sum += within_group(p->joining, p->first_input + i % p->depth, x[i] * vec_load(w + i * LANES));
    }
    return sum;
}

INLINE void tile(Sweep *sweep, const Strip *strip, int rows, int vectors) {
    const StripProduct *p = sweep->product;
    Vec sums[STRIP_ROWS * TILE_VECTORS], spilled[STRIP_ROWS * TILE_VECTORS];
    UNROLL for (int i = 0; i < rows * vectors; i++) sums[i] = (Vec){0};
    add_products(sweep, strip, sums, rows, vectors);
    if (vectors == 1 && p->joining.inputs) {
        UNROLL for (int r = 0; r < rows; r++) {
            if (vec_any(vec_is_nan(sums[r])))
                sums[r] = sum_groups_apart(p, strip, r);
        }
    }
    if (rows == STRIP_ROWS && p->columns == (size_t)vectors * LANES) {
        size_t at[STRIP_ROWS];
        UNROLL for (int r = 0; r < rows; r++) at[r] = strip->out[r] * p->out.stride;
        conv_store(&p->out, sums, at, rows, vectors, vectors * LANES);
        return;
    }
    UNROLL for (int i = 0; i < rows * vectors; i++) spilled[i] = sums[i];
    conv_store_pixels(&p->out, spilled, strip->out, rows, p->columns);
}

INLINE void tile_of_any_rows(Sweep *sweep, const Strip *strip, int vectors) {
    switch (strip->rows) {
    case 1:
        tile(sweep, strip, 1, vectors);
        break;
    case 2:
        tile(sweep, strip, 2, vectors);
        break;
    case 3:
        tile(sweep, strip, 3, vectors);
        break;
    case 4:
        tile(sweep, strip, 4, vectors);
        break;
    case 5:
        tile(sweep, strip, 5, vectors);
        break;
    default:
        tile(sweep, strip, STRIP_ROWS, vectors);
    }
}

static void convolve(const StripProduct *p) {
    size_t turns = p->strips.count * (p->taps.end - p->taps.first) * p->depth;
    size_t vectors = CEIL_DIV(p->columns, LANES);
    Sweep sweep = {p, prefetch_runs(p->ahead, p->ahead_bytes, p->ahead_runs, p->ahead_stride, turns)};
    for (const Strip *strip = p->strips.items; strip < p->strips.items + p->strips.count; strip++) {
        if (vectors == TILE_VECTORS)
            tile_of_any_rows(&sweep, strip, TILE_VECTORS);
        else if (vectors == 1)
            tile_of_any_rows(&sweep, strip, 1);
        else if (TILE_VECTORS > 2 && vectors == 2)
            tile_of_any_rows(&sweep, strip, 2);
        else if (TILE_VECTORS > 2)
            tile_of_any_rows(&sweep, strip, TILE_VECTORS - 1);
        conv_activate(&p->out, strip->out, strip->rows, p->columns);
    }
}

const DirectKernels KERNELS(direct_kernels) = {convolve};
