#include "train/trainer/storage.h"
#include "ir/numbers.h"
#include <math.h>

WeftStatus variable_read(Variable *variable, size_t first, size_t bytes, void *to, WeftError *error) {
    return variable_read_local(variable, first, bytes, to, error);
}

WeftStatus variable_write(Variable *variable, size_t first, size_t bytes, const void *from,
                          WeftError *error) {
    for (size_t copy = 0; copy < (size_t)MAX(variable->copies, 1); copy++)
        TRY(variable_write_local(variable, copy * variable_bytes(variable) + first, bytes, from, error));
    return WEFT_OK;
}

WeftStatus variable_contents(Variable *variable, Stored *contents, WeftError *error) {
    TRY(variable_load(variable, error));
    *contents = (Stored){variable->type, variable->shape, variable->data};
    const Spill *spill = variable->spill;
    if (spill)
        *contents = (Stored){variable->type, variable->shape,        NULL,
                             spill->file,    variable->spill_offset, spill->folder};
    return WEFT_OK;
}

WeftStatus variable_require_finite(Variable *variable, WeftError *error) {
    size_t size = weft_type_size(variable->type), total = (size_t)shape_elements(&variable->shape);
    double raw[2048], numbers[COUNT(raw)];
    for (size_t first = 0; first < total && type_is_float(variable->type); first += COUNT(raw)) {
        size_t count = MIN(COUNT(raw), total - first);
        TRY(variable_read(variable, first * size, count * size, raw, error));
        load_doubles(variable->type, raw, 0, count, numbers);
        for (size_t i = 0; i < count; i++)
            if (!isfinite(numbers[i]))
                return error_set(error, WEFT_CHECK_FAILED,
                                 "'%s' holds a NaN or an infinity, so it is not saved", variable->name);
    }
    return WEFT_OK;
}
