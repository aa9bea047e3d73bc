#include "modules.h"
#include "ops/sampling/sampling.h"

static const OpDef *const ops[] = {resample_ops,    resize_ops, grid_ops, roi_ops,
                                   suppression_ops, unfold_ops, NULL};

const Module sampling_module = {.ops = ops};
