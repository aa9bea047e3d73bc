/* Reductions. ReduceSum, ReduceMean, ReduceProd, ReduceMax and ReduceMin are primitives. */
#pragma once

#include "ir/lowering/lower.h"
#include "kernels/math/reduce.h"

/* The `params` of those nodes. */
typedef struct {
    Function function; /* FN_ADD, FN_MUL, FN_MAX or FN_MIN */
    bool is_mean;
    uint32_t axes; /* a bit for each */
} Reduction;

static inline uint32_t reduced_axes(const Node *node) {
    return ((const Reduction *)node->params)->axes;
}

Shape reduced_shape(const Shape *shape, uint32_t axes, bool keep_dims);
WeftStatus reduction_lower(Lowering *l, const Node *node);

/* A tensor seen as three axes, of which the middle one is worked along. */
typedef struct {
    size_t outer, length, inner;
} Lines;

static inline Lines lines_along(const Shape *shape, int axis) {
    return (Lines){(size_t)shape_product(shape, 0, axis), (size_t)shape->dims[axis],
                   (size_t)shape_product(shape, axis + 1, shape->rank)};
}
