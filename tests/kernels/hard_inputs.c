#include "hard_inputs.h"
#include "ir/types.h"
#include <math.h>

const char *input_kind_name(InputKind kind) {
    static const char *const names[INPUT_KINDS] = {
        "even",       "sparse",           "with a hole",      "first is an outlier",
        "outliers",   "filled with -1e9", "masked with -inf", "not finite",
        "wide range", "mixed units",      "decaying",         "large mean"};
    return names[kind];
}

/* A tensor is taken as samples of channels of pixels; a matrix as one channel for each row. */
typedef struct {
    size_t index, count, channel, pixel, pixels;
} Place;

static bool one_in(uint64_t *seed, size_t count) {
    return test_random_below(seed, (int)MAX(count, 2)) == 0;
}

static double hard_number(InputKind kind, Place at, uint64_t *seed) {
    double x = test_random_between(seed, -1, 1);
    switch (kind) {
    case INPUT_SPARSE:
        return one_in(seed, 40) ? x : 0;
    case INPUT_WITH_HOLE:
        return at.pixel >= at.pixels / 7 && at.pixel < at.pixels * 3 / 4 ? 0 : x;
    case INPUT_FIRST_IS_OUTLIER:
        return at.pixel == 0 ? 3000 : x;
    case INPUT_OUTLIERS:
        return one_in(seed, at.count / 4) ? x * pow(10, test_random_between(seed, 2, 9)) : x;
    case INPUT_FILLED:
        return at.pixel == at.pixels / 3 || at.pixel + 1 == at.pixels ? -1e9 : x;
    case INPUT_MASKED:
        return one_in(seed, at.count / 2) || at.index + 1 == at.count ? -INFINITY : x;
    case INPUT_NOT_FINITE:
        return !one_in(seed, at.count / 3) ? x : one_in(seed, 2) ? NAN : x * INFINITY;
    case INPUT_WIDE_RANGE:
        return x * pow(10, test_random_between(seed, -6, 6));
    case INPUT_MIXED_UNITS:
        return x * pow(10, (double)(at.channel * 5 % 13) - 6);
    case INPUT_DECAYING:
        return fabs(x) * pow(10, -(double)(at.pixel % 11));
    case INPUT_LARGE_MEAN:
        return x + 300;
    default:
        return x;
    }
}

void fill_hard_input(double *x, const WeftShape *shape, InputKind kind, uint64_t *seed) {
    int first_spatial = MIN(shape->rank - 1, 2);
    Place at = {.count = shape_elements(shape), .pixels = shape_product(shape, first_spatial, shape->rank)};
    for (; at.index < at.count; at.index++) {
        at.pixel = at.index % at.pixels;
        at.channel = first_spatial ? at.index / at.pixels % shape->dims[first_spatial - 1] : 0;
        x[at.index] = (float)hard_number(kind, at, seed);
    }
}
