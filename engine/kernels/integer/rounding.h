/* Takes a register tile's sums to a SumsOutput. Only for files in `simd_sources` and `byte_dot_sources`. */
#pragma once

#include "kernels/integer/byte_vec.h"
#include "kernels/integer/finish.h"

enum { ROW_VECTORS = WORD_BYTES }; /* as many as make one vector of bytes */

/* Levels, spread over vectors. */
typedef struct {
    Vec most;
    Shorts zero;
    Bytes low, flip;
} Rounder;

INLINE Rounder rounder_for(Levels levels) {
    return (Rounder){vec_splat((float)(levels.high - levels.zero)), (int16_t)levels.zero + (Shorts){0},
                     (uint8_t)levels.low + (Bytes){0}, (uint8_t)levels.flip + (Bytes){0}};
}

/* The bytes of the first `vectors` of `steps`, which are multiples of the scale. */
BYTE_STEP Bytes round_to_bytes(const Rounder *r, const Vec steps[], int vectors) {
    IntVec words[ROW_VECTORS];
    UNROLL for (int v = 0; v < ROW_VECTORS; v++) {
        words[v] = v < vectors ? nearest_integers(vec_min(r->most, steps[v])) : words[MAX(v - 2, 0)];
    }
    return bytes_max(bytes_in_order(narrow_to_bytes(words, r->zero)), r->low) ^ r->flip;
}

/* A SumsOutput, made ready for up to ROW_VECTORS vectors of columns. */
typedef struct {
    Vec scales[ROW_VECTORS], biases[ROW_VECTORS]; /* in steps of `first`, if it is direct */
    Vec least, most;                              /* steps of `first` */
    Vec own_weight, addend_weight, shift;         /* from those and the addend's levels, to steps of `last` */
    IntVec addend_flip;
    Rounder last;
    SumsOutput out;
    size_t columns;
    bool is_direct; /* from sums to bytes, with no real numbers in between */
} Finisher;

#define prepare_finisher KERNELS(prepare_finisher)
#define finish_rows KERNELS(finish_rows)

void prepare_finisher(Finisher *f, const SumsOutput *out, size_t columns);

/* Any output, from `rows` rows of ROW_VECTORS vectors in memory, which it may change. They hold the offsets
 * already. `first` is the first one's row in the output. */
void finish_rows(const Finisher *f, Sums *sums, size_t first, size_t rows);

/* `at` counts the elements of the output before the row. */
BYTE_STEP void store_steps(const Finisher *f, Vec steps[], int vectors, size_t at, size_t columns,
                           bool rounds_again) {
    UNROLL for (int v = 0; rounds_again && v < vectors; v++) {
        Vec rounded = to_floats(nearest_integers(vec_min(f->most, vec_max(f->least, steps[v]))));
        Vec rest = f->shift;
        if (f->out.addend) {
            IntVec levels = lanes_load_upto((const uint8_t *)f->out.addend + at + v * LANES,
                                            v < vectors - 1 ? LANES : columns - v * LANES);
            rest += to_floats(levels ^ f->addend_flip) * f->addend_weight;
        }
        steps[v] = rounded * f->own_weight + rest;
    }
    bytes_store_upto((uint8_t *)f->out.y + at, round_to_bytes(&f->last, steps, vectors), columns);
}

/* One row of a direct output. `vectors` is as many as `columns` needs. */
INLINE void finish_directly(const Finisher *f, const Sums sums[], int vectors, size_t at, size_t columns,
                            bool rounds_again) {
    Vec steps[ROW_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) steps[v] =
        to_floats((IntVec)sums[v]) * f->scales[v] + f->biases[v];
    store_steps(f, steps, vectors, at, columns, rounds_again);
}

/* Where the sums of vector `v` start: at the offsets, less what the input's zero adds to them. */
INLINE Sums starting_sums(const SumsOutput *out, size_t columns, int v, Sums weight_sums, int32_t zero) {
    Sums sums = weight_sums * (uint32_t)-zero;
    size_t at = (size_t)v * LANES;
    return out->offsets && at < columns ? sums + sums_load_upto(out->offsets + at, columns - at) : sums;
}
