#include "kernels/vision/channel.h"

/* Rows are taken so many at a time: enough to pay for loading a channel's numbers, and few enough that the
 * prefetcher sees one stream. */
enum { ROWS_AT_ONCE = 8, SUM_VECTORS = 4 };

typedef struct {
    Vec scale, shift, z_scale, low, high;
} Terms;

INLINE void affine_lanes(const AffineOperands *o, const Terms *t, size_t at, size_t lanes, bool has_z) {
    Vec y = vec_load_upto(o->x + at, lanes) * t->scale + t->shift;
    if (has_z)
        y += vec_load_upto(o->z + at, lanes) * t->z_scale;
    vec_store_upto(o->y + at, vec_min(t->high, vec_max(t->low, y)), lanes);
}

INLINE void affine_by_row(ChannelBlock block, AffineOperands o, Terms t) {
    for (size_t r = 0; r < block.rows; r++) {
        t.scale = vec_splat(o.scale[r]);
        t.shift = vec_splat(o.shift ? o.shift[r] : 0);
        t.z_scale = vec_splat(o.z_scale ? o.z_scale[r] : 1);
        for (size_t c = 0; c < block.columns; c += LANES)
            affine_lanes(&o, &t, r * block.columns + c, block.columns - c, o.z);
    }
}

INLINE void affine_by_column(ChannelBlock block, AffineOperands o, Terms t, bool has_z) {
    for (size_t first = 0; first < block.rows; first += ROWS_AT_ONCE) {
        size_t end = MIN(first + ROWS_AT_ONCE, block.rows);
        for (size_t c = 0; c < block.columns; c += LANES) {
            size_t lanes = block.columns - c;
            t.scale = vec_load_upto(o.scale + c, lanes);
            t.shift = o.shift ? vec_load_upto(o.shift + c, lanes) : (Vec){0};
            t.z_scale = o.z_scale ? vec_load_upto(o.z_scale + c, lanes) : vec_splat(1);
            for (size_t r = first; r < end; r++)
                affine_lanes(&o, &t, r * block.columns + c, lanes, has_z);
        }
    }
}

static void affine(ChannelBlock block, const AffineOperands *o) {
    Terms terms = {0};
    activation_bounds(o->activation, &terms.low, &terms.high);
    if (!block.channels_last)
        affine_by_row(block, *o, terms);
    else if (o->z)
        affine_by_column(block, *o, terms, true);
    else
        affine_by_column(block, *o, terms, false);
    if (!activation_is_clamp(o->activation))
        activate_rows(o->activation, o->y, 1, block.rows * block.columns, 0);
}

/* Floats add up only so many vectors before doubles take over. */
enum { FLOAT_RUN = 256 };

/* The sums of p - origin and of its product with q, or else with itself. */
typedef struct {
    double sum, product;
} Totals;

/* Deviations are taken from a first pass's mean, so that neither a large mean nor an outlier cancels digits.
 * What they add up to corrects that mean. */
static void store_totals(const SumOperands *o, size_t channel, Totals t, double origin, size_t count) {
    o->sums[channel] = t.sum + origin * count;
    o->products[channel] = o->q ? t.product : t.product - t.sum * t.sum / count;
}

INLINE Totals sum_row(const float *p, const float *q, size_t count, float origin) {
    Totals t = {0};
    size_t c = 0;
    while (c + LANES <= count) {
        Vec sums = {0}, products = {0};
        for (size_t i = 0; i < FLOAT_RUN && c + LANES <= count; i++, c += LANES) {
            Vec v = vec_load(p + c) - origin;
            sums += v;
            products += v * (q ? vec_load(q + c) : v);
        }
        t.sum += vec_sum(sums);
        t.product += vec_sum(products);
    }
    for (; c < count; c++) {
        double v = p[c] - origin;
        t.sum += v;
        t.product += v * (q ? q[c] : v);
    }
    return t;
}

static void sums_by_row(ChannelBlock block, const SumOperands *o) {
    size_t count = block.columns;
    for (size_t r = 0; r < block.rows; r++) {
        const float *p = o->p + r * count;
        float origin = o->q ? 0 : (float)(sum_row(p, NULL, count, 0).sum / count);
        Totals totals = o->q ? sum_row(p, o->q + r * count, count, 0) : sum_row(p, NULL, count, origin);
        store_totals(o, r, totals, origin, count);
    }
}

INLINE void sum_columns(ChannelBlock block, const SumOperands *o, size_t first, int vectors, size_t lanes) {
    Vec origins[SUM_VECTORS], sums[SUM_VECTORS], products[SUM_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) origins[v] = sums[v] = products[v] = (Vec){0};
    const float *p = o->p, *q = o->q;
    for (size_t r = 0, at = first; !q && r < block.rows; r++, at += block.columns) {
        UNROLL for (int v = 0; v < vectors; v++) origins[v] += vec_load_upto(p + at + v * LANES, lanes);
    }
    UNROLL for (int v = 0; v < vectors; v++) origins[v] /= (float)block.rows;
    for (size_t r = 0, at = first; r < block.rows; r++, at += block.columns) {
        UNROLL for (int v = 0; v < vectors; v++) {
            Vec deviation = vec_load_upto(p + at + v * LANES, lanes) - origins[v];
            sums[v] += deviation;
            products[v] += deviation * (q ? vec_load_upto(q + at + v * LANES, lanes) : deviation);
        }
    }
    UNROLL for (int v = 0; v < vectors; v++) {
        float sum[LANES], product[LANES], origin[LANES];
        vec_store(sum, sums[v]);
        vec_store(product, products[v]);
        vec_store(origin, origins[v]);
        for (size_t i = 0; i < lanes; i++)
            store_totals(o, first + v * LANES + i, (Totals){sum[i], product[i]}, origin[i], block.rows);
    }
}

static void sums_by_column(ChannelBlock block, const SumOperands *o) {
    size_t c = 0;
    for (; c + SUM_VECTORS * LANES <= block.columns; c += SUM_VECTORS * LANES)
        sum_columns(block, o, c, SUM_VECTORS, LANES);
    for (; c + 2 * LANES <= block.columns; c += 2 * LANES)
        sum_columns(block, o, c, 2, LANES);
    for (; c < block.columns; c += LANES)
        sum_columns(block, o, c, 1, MIN(block.columns - c, LANES));
}

static void sums(ChannelBlock block, const SumOperands *operands) {
    (block.channels_last ? sums_by_column : sums_by_row)(block, operands);
}

const ChannelKernels KERNELS(channel_kernels) = {affine, sums};
