/* Cutting work into tiles for the plan's number of workers, and saying which bytes a tile touches.
 * A finer cut must leave every sum's terms and their order as they are: results have equal bits for any
 * number. */
#pragma once

#include "ir/lowering/lower.h"

/* So few do as well with the usual tiles, and with a join after each task. */
enum { FEW_WORKERS = 2 };

/* Rough figures for one core, as in the scheduler's estimates. */
enum { FLOPS_PER_NS = 64, BYTES_PER_NS = 16 };

/* Those that the plan is for, of one replica. */
size_t workers_of(const Lowering *l);

/* One way in which a task's work divides. */
typedef struct {
    size_t units;
    size_t per_tile; /* the usual number of them, which a finer cut lowers */
    double overhead; /* what each tile does again, counted in units */
    size_t least;    /* of `per_tile`, if that is more than 1 */
    size_t block;    /* if not 0, `per_tile` stays a multiple or a divisor of it */
} Division;

/* Cuts as finely as makes the task end soonest on the plan's workers. There are `copies` times as many tiles
 * as the two give, and one unit of both takes about `unit_ns`. `across` may be NULL. False if nothing
 * changed. */
bool cut_for_workers(const Lowering *l, size_t copies, double unit_ns, Division *down, Division *across);

/* The same for light work: how many of `total` items a tile should take, where each moves `item_bytes`. */
static inline size_t finer_items(const Lowering *l, size_t total, size_t usual, size_t item_bytes) {
    Division items = {total, usual};
    cut_for_workers(l, 1, (double)item_bytes / BYTES_PER_NS, &items, NULL);
    return items.per_tile;
}

/* Part `index` of `parts` nearly equal ones, in whole units. The last also takes what is left over, so none
 * is shorter than a unit unless `total` is. There may be up to most_parts(). */
static inline Range nth_part(size_t index, size_t parts, size_t total, size_t unit) {
    size_t units = total / unit;
    return (Range){index * units / parts * unit,
                   index + 1 == parts ? total : (index + 1) * units / parts * unit};
}

static inline size_t most_parts(size_t total, size_t unit) {
    return MAX(total / unit, 1);
}

static inline size_t longest_part(size_t parts, size_t total, size_t unit) {
    return total - nth_part(parts - 1, parts, total, unit).first;
}

/* ---- For a TouchFunction ---- */

static inline Range range_times(Range items, size_t item_bytes) {
    return (Range){items.first * item_bytes, items.end * item_bytes};
}

/* The least range that holds both. */
static inline Range range_hull(Range a, Range b) {
    if (a.first >= a.end || b.first >= b.end)
        return a.first < a.end ? a : b;
    return (Range){MIN(a.first, b.first), MAX(a.end, b.end)};
}

/* From the first element to the last of some rows and columns, of a matrix that starts at element `offset`.
 */
static inline Range range_of_block(size_t offset, Range rows, size_t row_stride, Range columns,
                                   size_t column_stride) {
    if (rows.first >= rows.end || columns.first >= columns.end)
        return (Range){0};
    return (Range){offset + rows.first * row_stride + columns.first * column_stride,
                   offset + (rows.end - 1) * row_stride + (columns.end - 1) * column_stride + 1};
}
