/* The range of an activation. A float's leading bits are its bin, so one pass over the data does, with no
 * range known in advance, and in any order. */
#include "quantize/quantizer.h"

#include <math.h>

enum {
    DROPPED_BITS = 18, /* which leaves 32 bins for each power of two */
    SIDE_BINS = 1 << (31 - DROPPED_BITS),
    INFINITE_BIN = 0x7f800000 >> DROPPED_BITS,
    TOP_LEVEL = 255,
    MOST_CLIPPED = 4 * 32, /* bins: a range keeps at least a sixteenth of the largest number */
};

#define SMALLEST_STEP 0x1p-40f

struct Histogram {
    uint64_t counts[2][SIDE_BINS]; /* by sign */
    uint32_t peaks[2];             /* the bits of the largest magnitude, which order as magnitudes do */
};

Histogram *histogram_new(Arena *arena) {
    return ARENA_NEW(arena, Histogram, 1);
}

void histogram_add(Histogram *histogram, const float *numbers, size_t count) {
    uint32_t above = histogram->peaks[0], below = histogram->peaks[1];
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &numbers[i], sizeof bits);
        uint32_t sign = bits >> 31, magnitude = bits & INT32_MAX;
        histogram->counts[sign][magnitude >> DROPPED_BITS]++;
        above = MAX(above, magnitude & (sign - 1));
        below = MAX(below, magnitude & -sign);
    }
    histogram->peaks[0] = above;
    histogram->peaks[1] = below;
}

static double number_of(uint32_t bits) {
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

/* Where a side ends if so many of its bins are clipped. */
static double end_of(const Histogram *h, int side, uint32_t clipped) {
    uint32_t top = h->peaks[side] >> DROPPED_BITS;
    return number_of(clipped && clipped <= top ? (top - clipped + 1) << DROPPED_BITS : h->peaks[side]);
}

/* Within the range, a number is off by a uniform share of a step, or by itself if it is far below one. */
static double squared_error(const Histogram *h, const double ends[2]) {
    enum { COUNTED = 16 * 32 }; /* smaller numbers become 0 in any range */
    double step = (ends[0] + ends[1]) / TOP_LEVEL, sum = 0;
    for (int side = 0; side < 2; side++) {
        uint32_t top = h->peaks[side] >> DROPPED_BITS;
        for (uint32_t bin = top > COUNTED ? top - COUNTED : 0; bin <= top; bin++) {
            double x = MIN(number_of((2 * bin + 1) << (DROPPED_BITS - 1)), number_of(h->peaks[side]));
            double beyond = MAX(x - ends[side], 0);
            sum += (double)h->counts[side][bin] * (beyond * beyond + MIN(x * x, step * step / 12));
        }
    }
    return sum;
}

bool histogram_levels(const Histogram *h, Levels *out) {
    if (MAX(h->peaks[0], h->peaks[1]) >> DROPPED_BITS >= INFINITE_BIN)
        return false;
    double ends[] = {end_of(h, 0, 0), end_of(h, 1, 0)}, least = squared_error(h, ends);
    for (int turn = 0; turn < 3; turn++)
        for (uint32_t clipped = 0; clipped <= MOST_CLIPPED && h->peaks[turn % 2]; clipped++) {
            double tried[] = {ends[0], ends[1]};
            tried[turn % 2] = end_of(h, turn % 2, clipped);
            double error = squared_error(h, tried);
            if (error < least) {
                least = error;
                ends[turn % 2] = tried[turn % 2];
            }
        }
    float step = fmaxf((float)((ends[0] + ends[1]) / TOP_LEVEL), SMALLEST_STEP);
    *out = (Levels){step, (uint8_t)MIN(lrint(ends[1] / step), TOP_LEVEL)};
    return true;
}
