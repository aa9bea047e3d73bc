/* One array in a data file: .npy, a member of an .npz, IDX with or without gzip, or .pb. Rows are read on
 * demand and in any order, so it may be larger than memory. (A compressed or Fortran-order array is first
 * copied to a nameless file in $TMPDIR, or else /var/tmp. Only .pb files and text are held in memory.) */
#pragma once

#include "job/data/bytes.h"

typedef struct {
    Arena arena;        /* of `origin` and `texts` */
    const char *origin; /* for messages: "data.npz:x" */
    WeftType type;      /* as stored */
    WeftShape shape;    /* may be changed to another with the same first dimension and number of elements */
    bool is_idx;

    Bytes *bytes; /* where the elements lie, from `start` on; or else */
    uint64_t start;
    bool is_swapped;
    WeftTensor *loaded;   /* a .pb file; or else */
    char **texts;         /* or else */
    const void *borrowed; /* the caller's memory */
} Array;

/* `path` may be FILE.npz:KEY, or an .npz with a single array or one that is named as `port` is. `port`, which
 * may be NULL, also says what a .pb file holds. The caller owns `*out`. */
WeftStatus array_open(const char *path, const WeftPort *port, Array **out, WeftError *error);
void array_free(Array *array);

/* An array with nothing but its origin, for the caller to fill in. */
WeftStatus array_new(const char *origin, Array **out, WeftError *error);

/* A scalar is one row. */
int64_t array_rows(const Array *array);
size_t array_row_elements(const Array *array);

/* Reads `count` rows from `first` on, as `type`. A number that an integer type cannot hold is refused, and
 * nothing is scaled. Texts and sequences stay the array's. Safe in any thread. */
WeftStatus array_read(const Array *array, int64_t first, int64_t count, WeftType type, void *to,
                      WeftError *error);

/* Fails if its file has been written to since it was opened. Ask after reading. */
WeftStatus array_check(const Array *array, WeftError *error);

/* Gives each row the shape that `port` declares behind its first axis, if that only adds or drops axes of 1,
 * or flattens: [N,28,28] becomes [N,1,28,28] or [N,784]. Otherwise it changes nothing. */
void array_fit_rows(Array *array, const WeftPort *port);
