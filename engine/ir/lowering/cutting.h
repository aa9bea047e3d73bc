/* Cutting work into tiles for the plan's number of workers, and saying which bytes a tile touches.
 * A finer cut must leave every sum's terms and their order as they are: results have equal bits for any
 * number. */
#pragma once

#include "ir/lowering/lower.h"
#include "ir/options/options.h"

/* So few do as well with the usual tiles, and with a join after each task. */
enum { FEW_WORKERS = 2 };

/* Several tiles for each worker even out their ends, but a tile must be worth its hand-over. */
enum { TILES_PER_WORKER = 2, LEAST_TILE_NS = 2000 };

/* Rough figures for one core, as in the scheduler's estimates. */
enum { FLOPS_PER_NS = 64, BYTES_PER_NS = 16 };

/* How many tiles a task of about `ns` should have at least. */
static inline size_t wanted_tiles(const Lowering *l, double ns) {
    size_t workers = l->options ? l->options->schedule.workers / (size_t)MAX(l->n_replicas, 1) : 1;
    if (workers <= FEW_WORKERS)
        return 1;
    return (size_t)MAX(MIN((double)(TILES_PER_WORKER * workers), ns / LEAST_TILE_NS), 1);
}

/* How many of `total` items a tile should take, if there are to be `wanted`: `usual`, or fewer. */
static inline size_t finer_part(size_t total, size_t usual, size_t wanted) {
    return MAX(MIN(usual, CEIL_DIV(total, MAX(wanted, 1))), 1);
}

/* The same for light work that moves `item_bytes` for each item. */
static inline size_t finer_items(const Lowering *l, size_t total, size_t usual, size_t item_bytes) {
    return finer_part(total, usual, wanted_tiles(l, (double)total * (double)item_bytes / BYTES_PER_NS));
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
