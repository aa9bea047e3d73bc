/* A tensor as a stack of planes. Axes of length 1 do not count, and the last two that do make the plane. */
#pragma once

#include <glib.h>
#include <weft/tensor.h>

typedef struct {
    const WeftTensor *tensor;     /* borrowed; it holds numbers, and is not empty */
    int row_axis, column_axis;    /* -1 where there are too few */
    int colour_axis;              /* of an image: the red, green and blue that belong to the plane; else -1 */
    int64_t index[WEFT_MAX_RANK]; /* along the other axes */
} Slice;

/* With `as_image`, it has a colour axis if one of 3 lies just before or after a plane. */
Slice slice_of(const WeftTensor *tensor, bool as_image);

/* Whether an index along that axis chooses among planes. */
bool slice_is_chosen_by(const Slice *slice, int axis);

/* 1 for an axis of -1. */
int64_t slice_length(const Slice *slice, int axis);

double slice_number(const Slice *slice, int64_t row, int64_t column, int colour);

/* "[0, 12, 3, 4]" */
char *slice_place(const Slice *slice, int64_t row, int64_t column);
