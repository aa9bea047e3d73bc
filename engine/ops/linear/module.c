#include "modules.h"
#include "ops/linear/linear.h"

static const OpDef *const ops[] = {
    matmul_ops,        packing_ops,           einsum_ops,     softmax_ops,
    normalization_ops, recurrent_ops,         recurrence_ops, attention_ops,
    embedding_ops,     quantized_product_ops, NULL,
};

static const Pass passes[] = {
    {"recognize-normalizations", STAGE_SIMPLIFIED, recognize_normalizations},
    {"fuse-attention-gradients", STAGE_FUSED, fuse_attention_gradients},
    {"fuse-attention", STAGE_FUSED, fuse_attention},
    {"fuse-products", STAGE_FUSED, fuse_products},
    {"pack-factors", STAGE_LAID_OUT, pack_factors},
    {"leave-embeddings-in-files", STAGE_LAID_OUT, leave_embeddings_in_files},
    {0},
};

const Module linear_module = {.ops = ops, .passes = passes};
