#include "model/slice.h"

#include <math.h>

Slice slice_of(const WeftTensor *tensor, bool as_image) {
    enum { COLOURS = 3 };
    const int64_t *dims = tensor->shape.dims;
    int last[] = {-1, -1, -1}, count = 0; /* from the end */
    for (int axis = tensor->shape.rank - 1; axis >= 0 && count < (int)G_N_ELEMENTS(last); axis--)
        if (dims[axis] > 1)
            last[count++] = axis;
    bool has_room = as_image && last[2] >= 0;
    if (has_room && dims[last[2]] != COLOURS && dims[last[0]] == COLOURS)
        return (Slice){tensor, .row_axis = last[2], .column_axis = last[1], .colour_axis = last[0]};
    return (Slice){tensor, .row_axis = last[1], .column_axis = last[0],
                   .colour_axis = has_room && dims[last[2]] == COLOURS ? last[2] : -1};
}

bool slice_is_chosen_by(const Slice *slice, int axis) {
    return slice->tensor->shape.dims[axis] > 1 && axis != slice->row_axis && axis != slice->column_axis &&
           axis != slice->colour_axis;
}

int64_t slice_length(const Slice *slice, int axis) {
    return axis < 0 ? 1 : slice->tensor->shape.dims[axis];
}

static int64_t index_along(const Slice *slice, int axis, int64_t row, int64_t column, int colour) {
    return axis == slice->row_axis      ? row
           : axis == slice->column_axis ? column
           : axis == slice->colour_axis ? colour
                                        : slice->index[axis];
}

double slice_number(const Slice *slice, int64_t row, int64_t column, int colour) {
    const WeftTensor *tensor = slice->tensor;
    int64_t at = 0;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        at = at * tensor->shape.dims[axis] + index_along(slice, axis, row, column, colour);
    if (tensor->type == WEFT_FLOAT32)
        return ((const float *)tensor->data)[at];
    double number;
    WeftTensor one = {tensor->type, .data = (char *)tensor->data + (size_t)at * weft_type_size(tensor->type)};
    return weft_tensor_convert(&one, &(WeftTensor){WEFT_FLOAT64, .data = &number}, NULL) == WEFT_OK ? number
                                                                                                    : NAN;
}

char *slice_place(const Slice *slice, int64_t row, int64_t column) {
    GString *text = g_string_new("[");
    for (int axis = 0; axis < slice->tensor->shape.rank; axis++) {
        g_string_append(text, axis ? ", " : "");
        if (axis == slice->colour_axis)
            g_string_append_c(text, ':');
        else
            g_string_append_printf(text, "%" G_GINT64_FORMAT, index_along(slice, axis, row, column, 0));
    }
    return g_string_free(g_string_append_c(text, ']'), FALSE);
}
