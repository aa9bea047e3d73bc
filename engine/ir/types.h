/* Element types and shapes. */
#pragma once

#include "base/common.h"
#include <weft/tensor.h>

enum { MAX_RANK = WEFT_MAX_RANK };

typedef WeftShape Shape;
typedef WeftTensor Tensor;

/* A borrowed list of integers: axes, dimensions, pads. */
typedef struct {
    const int64_t *items;
    int count;
} Ints;

#define INTS(...) ((Ints){(const int64_t[]){__VA_ARGS__}, (int)COUNT(((const int64_t[]){__VA_ARGS__}))})
#define SHAPE(...) ((Shape){(int)COUNT(((const int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define SCALAR_SHAPE ((Shape){0})

typedef uint64_t TypeSet;
#define TYPE_BIT(type) ((TypeSet)1 << (type))
#define TYPES_HALF (TYPE_BIT(WEFT_FLOAT16) | TYPE_BIT(WEFT_BFLOAT16))
#define TYPES_FLOAT (TYPE_BIT(WEFT_FLOAT32) | TYPE_BIT(WEFT_FLOAT64) | TYPES_HALF)
#define TYPES_SIGNED                                                                                         \
    (TYPE_BIT(WEFT_INT8) | TYPE_BIT(WEFT_INT16) | TYPE_BIT(WEFT_INT32) | TYPE_BIT(WEFT_INT64))
#define TYPES_UNSIGNED                                                                                       \
    (TYPE_BIT(WEFT_UINT8) | TYPE_BIT(WEFT_UINT16) | TYPE_BIT(WEFT_UINT32) | TYPE_BIT(WEFT_UINT64))
#define TYPES_BYTE (TYPE_BIT(WEFT_INT8) | TYPE_BIT(WEFT_UINT8))
#define TYPES_INTEGER (TYPES_SIGNED | TYPES_UNSIGNED)
#define TYPES_NUMBER (TYPES_FLOAT | TYPES_INTEGER)
#define TYPES_TENSOR (TYPE_BIT(WEFT_FLOAT6_E3M2 + 1) - 2)

static inline bool type_in(WeftType type, TypeSet set) {
    return set >> type & 1;
}

static inline Ints shape_dims(const Shape *shape) {
    return (Ints){shape->dims, shape->rank};
}

/* The product of the dimensions first .. end - 1. */
int64_t shape_product(const Shape *shape, int first, int end);

static inline int64_t shape_elements(const Shape *shape) {
    return shape_product(shape, 0, shape->rank);
}

bool shape_equal(const Shape *a, const Shape *b);

/* No negative dimension, and few enough elements that sizes in bytes cannot overflow (zeros
 * counting as 1). */
bool shape_is_valid(const Shape *shape);

/* NumPy's rule; false if the two do not fit. `out` may be either of them. */
bool shape_broadcast(const Shape *a, const Shape *b, Shape *out);

/* The same, where only `from` may stretch. */
bool shape_broadcasts_to(const Shape *from, Shape to);

/* Row-major strides, in elements. */
void shape_strides(const Shape *shape, int64_t strides[MAX_RANK]);

/* For messages: shape_text(&shape).text is "[2,3]". */
typedef struct {
    char text[MAX_RANK * 21 + 3];
} ShapeText;

ShapeText shape_text(const Shape *shape);
