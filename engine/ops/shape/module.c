#include "modules.h"
#include "ops/shape/shape.h"

static const OpDef *const ops[] = {
    constant_ops, reshape_ops, transpose_ops, slice_ops,   concat_ops,
    expand_ops,   pad_ops,     gather_ops,    scatter_ops, NULL,
};
static const Pass passes[] = {{0}};

const Module shape_module = {.ops = ops, .passes = passes};
