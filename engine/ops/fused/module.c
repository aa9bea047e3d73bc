#include "modules.h"
#include "ops/fused/fused.h"

static const OpDef *const ops[] = {
    onnx_attention_ops,
    multi_head_ops,
    grouped_query_ops,
    rotary_ops,
    stateful_ops,
    fused_norm_ops,
    fused_product_ops,
    fused_quantized_ops,
    blockwise_ops,
    narrow_product_ops,
    graphcore_layer_ops,
    beam_search_ops,
    NULL,
};

const Module fused_module = {.ops = ops};
