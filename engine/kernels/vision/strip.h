/* A strip: a few output pixels that use the same taps of a window, and so can share a register tile. */
#pragma once

#include "ir/lowering/lower.h"
#include "kernels/isa.h"

typedef struct {
    size_t pixel; /* of the input image */
    size_t index; /* within the window, row-major */
} Tap;

enum { STRIP_ROWS = 6 };

/* Row r is output pixel out[r], and tap t of it reads input pixel in[r] + taps[t].pixel. */
typedef struct {
    const Tap *taps;
    size_t n_taps;
    size_t run; /* each tap stands for so many, which are adjacent in the input and in the window */
    size_t rows;
    size_t in[STRIP_ROWS], out[STRIP_ROWS];
} Strip;

typedef struct {
    const Strip *items;
    size_t count;
    Range pixels; /* the outputs that they cover, counted through the whole batch */
} Strips;
