#include "ops/shape/slices.h"
#include <inttypes.h>

WeftStatus slices_along(HostCall *call, Tensor tensor, int64_t axis, Slices *slices) {
    const Shape *shape = &tensor.shape;
    *slices = (Slices){tensor};
    if (axis < -shape->rank || axis >= shape->rank)
        return error_set(call->error, WEFT_INVALID, "axis %" PRId64 " is out of range for shape %s", axis,
                         shape_text(shape).text);
    slices->axis = (int)(axis < 0 ? axis + shape->rank : axis);
    slices->count = shape->dims[slices->axis];
    slices->run_elements = shape_product(shape, slices->axis + 1, shape->rank);
    slices->n_runs = shape_elements(shape) ? shape_product(shape, 0, slices->axis) : 0;
    return WEFT_OK;
}

WeftStatus slices_or_elements(HostCall *call, Tensor tensor, Slices *slices) {
    if (!has_attr(call->node, "axis"))
        tensor.shape = SHAPE(shape_elements(&tensor.shape));
    return slices_along(call, tensor, attr_int(call->node, "axis", 0), slices);
}

Slices slices_resized(const Slices *slices, size_t count) {
    Slices resized = *slices;
    resized.count = count;
    resized.tensor.shape.dims[slices->axis] = (int64_t)count;
    resized.tensor.data = NULL;
    return resized;
}

void copy_slices(const Slices *to, size_t to_first, const Slices *from, size_t from_first, size_t count) {
    size_t size = weft_type_size(from->tensor.type);
    for (size_t run = 0; count && run < from->n_runs; run++)
        memcpy((char *)to->tensor.data + run_start(to, to_first, run) * size,
               (const char *)from->tensor.data + run_start(from, from_first, run) * size,
               count * from->run_elements * size);
}
