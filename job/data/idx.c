/* IDX, the format of MNIST: two zero bytes, a type, a rank, the dimensions and the elements,
 * all big-endian. */
#include "job/data/formats.h"

#include <endian.h>

static const WeftType types[] = {
    [0x08] = WEFT_UINT8, [0x09] = WEFT_INT8,    [0x0B] = WEFT_INT16,
    [0x0C] = WEFT_INT32, [0x0D] = WEFT_FLOAT32, [0x0E] = WEFT_FLOAT64,
};

WeftStatus idx_open(Array *array, WeftError *error) {
    uint8_t magic[4];
    TRY(bytes_read(array->bytes, 0, sizeof magic, magic, error));
    if (magic[2] >= COUNT(types) || !types[magic[2]] || magic[3] > WEFT_MAX_RANK)
        return error_set(error, WEFT_INVALID, "it starts like an IDX file, but with type %d and rank %d",
                         magic[2], magic[3]);
    uint32_t dims[WEFT_MAX_RANK];
    TRY(bytes_read(array->bytes, sizeof magic, magic[3] * sizeof *dims, dims, error));
    array->type = types[magic[2]];
    array->shape.rank = magic[3];
    for (int axis = 0; axis < array->shape.rank; axis++)
        array->shape.dims[axis] = be32toh(dims[axis]);
    array->start = sizeof magic + magic[3] * sizeof *dims;
    array->is_idx = array->is_swapped = true;
    return check_array_size(array, weft_type_size(array->type), error);
}
