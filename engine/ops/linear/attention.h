/* softmax(scale q k + mask) v, for each of a stack of heads, without the matrix of all scores. */
#pragma once

#include "ops/linear/view.h"

/* The mask is optional. Only FusedAttentionBackward takes dy; it gives the gradients of q, k and v. With an
 * extent, the keys are a growing axis (ops/shape/growing.h), and only those that count are read. */
enum {
    ATTENTION_Q,
    ATTENTION_K,
    ATTENTION_V,
    ATTENTION_MASK,
    ATTENTION_DY,
    ATTENTION_EXTENT,
    ATTENTION_INPUTS
};
enum { ATTENTION_GRADIENTS = ATTENTION_MASK };

BEGIN_UNPADDED
typedef struct {
    size_t heads, queries, keys, depth;
    int64_t keys_offset; /* from the extent */
    Stack q, k;          /* queries by depth, and depth by keys */
    Stack mask;          /* with adjacent columns */
    float scale;
    int32_t zeroes_nan; /* a query whose weights are NaN, as when every key is masked, gives zeros */
} Scores;

/* The attribute "attention" of both nodes. */
typedef struct {
    Scores scores;
    size_t value_depth;
    Stack v, y;                           /* the result, with adjacent columns; or its gradient */
    Stack gradients[ATTENTION_GRADIENTS]; /* that of q has adjacent columns */
    float value_scale, gradient_scales[ATTENTION_GRADIENTS];
} Attention;
END_UNPADDED

/* The attribute that holds the shape of a gradient. */
static inline const char *gradient_shape_name(int input) {
    return input == ATTENTION_Q ? "dq" : input == ATTENTION_K ? "dk" : "dv";
}
