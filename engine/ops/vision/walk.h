/* Walks the output pixels of a window in strips: a few pixels that use the same taps, and so can share a
 * register tile. Taps that fall on padding, or between the pixels of a transposed window, are never listed,
 * so kernels have no edge cases and waste no work. */
#pragma once

#include "ir/lowering/cutting.h"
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

/* Makes the boxes smaller, and perhaps the tiles' part of `across`, if that suits the plan's workers. A pixel
 * takes `pixel_ns` for each unit of that, and a box costs as much again as `overhead` pixels. */
void walk_cut_finer(const Lowering *l, StripWalk *walk, size_t copies, double pixel_ns, double overhead,
                    Division *across);

/* Narrows the bytes of an input image and an output image, both with channels last, to those of one box. */
void walk_touches(const StripWalk *walk, size_t box, Range *input, Range *output);

Strips walk_box(const StripWalk *walk, size_t box, void *scratch);
