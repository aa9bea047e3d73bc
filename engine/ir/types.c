#include "ir/types.h"

#include <inttypes.h>
#include <stdio.h>

static const struct {
    const char *name;
    size_t size;
} types[WEFT_NOTHING + 1] = {
    [WEFT_FLOAT32] = {"float32", 4},
    [WEFT_UINT8] = {"uint8", 1},
    [WEFT_INT8] = {"int8", 1},
    [WEFT_UINT16] = {"uint16", 2},
    [WEFT_INT16] = {"int16", 2},
    [WEFT_INT32] = {"int32", 4},
    [WEFT_INT64] = {"int64", 8},
    [WEFT_STRING] = {"string", sizeof(char *)},
    [WEFT_BOOL] = {"bool", 1},
    [WEFT_FLOAT16] = {"float16", 2},
    [WEFT_FLOAT64] = {"float64", 8},
    [WEFT_UINT32] = {"uint32", 4},
    [WEFT_UINT64] = {"uint64", 8},
    [WEFT_COMPLEX64] = {"complex64", 8},
    [WEFT_COMPLEX128] = {"complex128", 16},
    [WEFT_BFLOAT16] = {"bfloat16", 2},
    [WEFT_FLOAT8_E4M3FN] = {"float8e4m3fn", 1},
    [WEFT_FLOAT8_E4M3FNUZ] = {"float8e4m3fnuz", 1},
    [WEFT_FLOAT8_E5M2] = {"float8e5m2", 1},
    [WEFT_FLOAT8_E5M2FNUZ] = {"float8e5m2fnuz", 1},
    [WEFT_UINT4] = {"uint4", 1},
    [WEFT_INT4] = {"int4", 1},
    [WEFT_FLOAT4_E2M1] = {"float4e2m1", 1},
    [WEFT_FLOAT8_E8M0] = {"float8e8m0", 1},
    [WEFT_UINT2] = {"uint2", 1},
    [WEFT_INT2] = {"int2", 1},
    [WEFT_FLOAT6_E2M3] = {"float6e2m3", 1},
    [WEFT_FLOAT6_E3M2] = {"float6e3m2", 1},
    [WEFT_SEQUENCE] = {"sequence", sizeof(WeftTensor)},
    [WEFT_NOTHING] = {"nothing", 0},
};

const char *weft_type_name(WeftType type) {
    return (size_t)type < COUNT(types) && types[type].name ? types[type].name : "undefined";
}

size_t weft_type_size(WeftType type) {
    return (size_t)type < COUNT(types) ? types[type].size : 0;
}

size_t weft_tensor_elements(const WeftTensor *tensor) {
    return (size_t)shape_elements(&tensor->shape);
}

size_t weft_tensor_bytes(const WeftTensor *tensor) {
    return weft_tensor_elements(tensor) * weft_type_size(tensor->type);
}

int64_t shape_product(const Shape *shape, int first, int end) {
    int64_t product = 1;
    for (int axis = first; axis < end; axis++)
        product *= shape->dims[axis];
    return product;
}

bool shape_equal(const Shape *a, const Shape *b) {
    if (a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->dims[axis] != b->dims[axis])
            return false;
    return true;
}

bool shape_is_valid(const Shape *shape) {
    const int64_t most_elements = (int64_t)1 << 44;
    if (shape->rank < 0 || shape->rank > MAX_RANK)
        return false;
    int64_t product = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < 0 || __builtin_mul_overflow(product, MAX(shape->dims[axis], 1), &product))
            return false;
    return product <= most_elements;
}

bool shape_broadcast(const Shape *a, const Shape *b, Shape *out) {
    if (a->rank < b->rank)
        SWAP(a, b);
    Shape joint = *a;
    for (int axis = 0; axis < b->rank; axis++) {
        int64_t *dim = &joint.dims[a->rank - b->rank + axis];
        if (*dim == 1)
            *dim = b->dims[axis];
        else if (b->dims[axis] != 1 && b->dims[axis] != *dim)
            return false;
    }
    *out = joint;
    return true;
}

bool shape_broadcasts_to(const Shape *from, Shape to) {
    Shape both;
    return shape_broadcast(from, &to, &both) && shape_equal(&both, &to);
}

void shape_strides(const Shape *shape, int64_t strides[MAX_RANK]) {
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= shape->dims[axis];
    }
}

ShapeText shape_text(const Shape *shape) {
    ShapeText result = {"["};
    char *end = result.text + 1;
    for (int axis = 0; axis < MIN(shape->rank, MAX_RANK); axis++)
        end += sprintf(end, "%s%" PRId64, axis ? "," : "", shape->dims[axis]);
    *end = ']';
    return result;
}
