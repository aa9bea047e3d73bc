/* softmax(scale q k + mask) v, for each of a stack of heads, without the matrix of all scores. */
#pragma once

#include "ops/linear/view.h"

enum { ATTENTION_Q, ATTENTION_K, ATTENTION_V, ATTENTION_MASK, ATTENTION_INPUTS }; /* the mask is optional */

/* The attribute "attention" of FusedAttention. It has no padding. */
typedef struct {
    size_t heads, queries, keys, depth, value_depth;
    Stack q, k, v; /* queries by depth, depth by keys, keys by value_depth */
    Stack mask, y; /* both with adjacent columns */
    float scale, value_scale;
    int64_t zeroes_nan; /* a query whose weights are NaN, as when every key is masked, gives zeros */
} Attention;
