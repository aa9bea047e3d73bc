/* Operators that read an image between its pixels, or put pixels back where they came from. */
#pragma once

#include "ir/formulas.h"

/* Position i of the result along `axis` is the sum over t of weights[i][t] times position sources[i][t] of
 * `x`. A source of -1 ends a row of the table. */
typedef struct {
    int64_t length, width;
    int64_t *sources;
    double *weights;
} Taps;

/* With every source -1. False if the builder has failed. */
bool taps_new(Builder *b, int64_t length, int64_t width, Taps *taps);
Value *op_resample(Builder *b, Value *x, int axis, const Taps *taps);

/* start + step * i along one axis of a tensor of that shape, to which it broadcasts. */
Value *op_ramp(Builder *b, WeftType type, const Shape *shape, int axis, double start, double step);
