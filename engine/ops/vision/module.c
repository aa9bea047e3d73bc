#include "modules.h"
#include "ops/vision/channel.h"
#include "ops/vision/packed_conv.h"
#include "ops/vision/passes.h"
#include "ops/vision/pool.h"

static const OpDef *const ops[] = {
    conv_ops,
    quantized_conv_ops,
    packed_conv_ops,
    conv_weight_ops,
    weight_gradient_ops,
    pool_ops,
    image_normalization_ops,
    channel_ops,
    NULL,
};

static const Pass passes[] = {
    {"fold-into-convolutions", STAGE_FUSED, fold_into_convolutions},
    {"channels-last", STAGE_LAID_OUT, put_channels_last, .is_required = true},
    {"carry-channels-last", STAGE_LAID_OUT, carry_channels_last},
    {"fuse-convolution-epilogues", STAGE_LAID_OUT, fuse_epilogues},
    {0},
};

const Module vision_module = {.ops = ops, .passes = passes};
