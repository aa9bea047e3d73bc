/* Pools: each channel of each window is reduced to one number. */
#pragma once

#include "ir/lowering/lower.h"
#include "ops/vision/window.h"

typedef enum {
    POOL_MAX, /* a second output, if there is one, says which tap won, as int32 */
    POOL_SUM,
    POOL_MEAN,
    POOL_PADDED_MEAN, /* the padding counts as zeros */
    POOL_ROUTE,       /* the gradient of POOL_MAX: sums where the second input names the tap */
} PoolKind;

BEGIN_UNPADDED
typedef struct {
    Window window;
    PoolKind kind;
    int32_t channels_last; /* only for float32 */
} Pooling;
END_UNPADDED

/* That of a MaxPool, an AveragePool, a SumPool or a Pool. NULL for any other node, or none. */
const Pooling *pooling_of(const Node *node);

void build_pool(Builder *b, const Pooling *pooling, Values inputs, int n_out, Value *out[]);

WeftStatus lower_channels_last_pool(Lowering *l, const Node *node);
