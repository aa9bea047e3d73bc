/* ONNX Runtime's GroupQueryAttention, and CachedAttention, which is what it becomes on growing states. */
#pragma once

#include "ir/builder.h"

enum {
    Q,
    K,
    V,
    PAST_K,
    PAST_V,
    LAST_KEYS,
    TOTAL,
    COSINES,
    SINES,
    POSITIONS,
    SCORE_BIAS,
    SINKS,
    GROUPED_INPUTS
};

/* Fills the three outputs of the model's `node`. Its caches are states, of which `in[TOTAL]` is the extent
 * before this run. They, and the last axis of a bias, are bound at their room. */
void op_cached_attention(Builder *b, const Node *node, Value *const in[GROUPED_INPUTS], Value *out[3]);
