/* The spill store: room outside the arena, in a file or else in memory. A zeroed one is empty. */
#pragma once

#include "base/block.h"
#include <stdatomic.h>

typedef struct Spill {
    const char *folder; /* NULL: in memory. Set it before the first spill_reserve() */
    bool is_open;
    int file;
    Block memory;
    size_t size;
} Spill;

/* $TMPDIR, or else /var/tmp, which unlike /tmp is seldom in memory. */
const char *spill_usual_folder(void);

/* Makes it at least that large, so that a full disk shows now. A file keeps its contents and reads as zeros
 * beyond them; memory keeps nothing. The file has no name, so it vanishes however the process ends. */
WeftStatus spill_reserve(Spill *spill, size_t bytes, WeftError *error);
void spill_close(Spill *spill);

/* Safe in any thread. */
WeftStatus spill_read(const Spill *spill, size_t first, size_t bytes, void *to, WeftError *error);
WeftStatus spill_write(const Spill *spill, size_t first, size_t bytes, const void *from, WeftError *error);

/* A stretch of a spill file that starts as zeros and may largely stay so, as the optimizer state of a table's
 * unused rows does. A page that has never held anything else is neither written nor read. */
typedef struct {
    const Spill *spill;
    size_t start;
    atomic_bool *is_written; /* by page */
} Sparse;

enum { SPILL_PAGE = 4096 };

/* `first` counts from the stretch's start. Safe in any thread. */
WeftStatus sparse_read(Sparse sparse, size_t first, size_t bytes, void *to, WeftError *error);
WeftStatus sparse_write(Sparse sparse, size_t first, size_t bytes, const void *from, WeftError *error);
