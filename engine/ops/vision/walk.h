/* Walks the output pixels of a window in strips: a few pixels that use the same taps, and so can share a
 * register tile. Taps that fall on padding, or between the pixels of a transposed window, are never listed,
 * so kernels have no edge cases and waste no work. */
#pragma once

#include "ir/lowering/lower.h"
#include "ops/vision/window.h"

/* Outputs along one axis that use the same taps. */
typedef struct {
    int64_t first, count;
} Span;

/* The outputs are cut into boxes: whole images, whole lines of one image, or a part of one line. */
typedef struct {
    Window window;
    const Span *spans[WINDOW_AXES];
    size_t n_spans[WINDOW_AXES];
    int64_t box[1 + WINDOW_AXES]; /* its extent along the batch and each axis */
    size_t n_boxes, box_pixels;
    size_t most_regions;
    size_t scratch_bytes; /* a multiple of the cache line */
    bool merges_taps;     /* the caller's choice, after planning: whether a strip's `run` may exceed 1 */
} StripWalk;

/* Boxes of about `pixels` outputs. */
WeftStatus walk_plan(Lowering *l, const Window *window, size_t pixels, StripWalk *walk);

Strips walk_box(const StripWalk *walk, size_t box, void *scratch);
