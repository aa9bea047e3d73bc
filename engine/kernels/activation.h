/* An activation function as plain data, so that a matrix product or a convolution can apply it to results
 * that are still in registers or in cache. A zeroed one does nothing. */
#pragma once

#include "base/common.h"

typedef enum {
    ACTIVATION_NONE,
    ACTIVATION_CLIP,       /* to alpha .. beta; Relu is 0 .. infinity */
    ACTIVATION_LEAKY_RELU, /* alpha x below zero */
    ACTIVATION_SIGMOID,
    ACTIVATION_TANH,
    ACTIVATION_GELU,
    ACTIVATION_GELU_TANH,
    ACTIVATION_SWISH,        /* x sigmoid(alpha x) */
    ACTIVATION_HARD_SIGMOID, /* alpha x + beta, clipped to 0 .. 1 */
    ACTIVATION_HARD_SWISH,   /* x times that */
} ActivationKind;

BEGIN_UNPADDED
typedef struct {
    ActivationKind kind;
    float alpha, beta;
} Activation;
END_UNPADDED

#ifdef VEC_BYTES
#include "kernels/vec_math.h"

INLINE Vec vec_activate(Activation a, Vec x) {
    switch (a.kind) {
    case ACTIVATION_NONE:
        break;
    case ACTIVATION_CLIP:
        return vec_clamp(x, a.alpha, a.beta);
    case ACTIVATION_LEAKY_RELU:
        return vec_select(x < 0, x * a.alpha, x);
    case ACTIVATION_SIGMOID:
        return vec_sigmoid(x);
    case ACTIVATION_TANH:
        return vec_tanh(x);
    case ACTIVATION_GELU:
        return vec_gelu(x);
    case ACTIVATION_GELU_TANH:
        return vec_gelu_tanh(x);
    case ACTIVATION_SWISH:
        return x / vec_one_plus_exp(x * -a.alpha);
    case ACTIVATION_HARD_SIGMOID:
        return vec_clamp(x * a.alpha + a.beta, 0, 1);
    case ACTIVATION_HARD_SWISH:
        return x * vec_clamp(x * a.alpha + a.beta, 0, 1);
    }
    return x;
}

/* These two are so cheap that a register tile can afford to unroll them: it clamps each sum with
 * activation_bounds() as it stores it, and calls activate_rows() on what it stored for any other kind. */
INLINE bool activation_is_clamp(Activation a) {
    return a.kind <= ACTIVATION_CLIP;
}

/* Those of a clip; for any other kind, the infinities. */
INLINE void activation_bounds(Activation a, Vec *low, Vec *high) {
    *low = vec_splat(a.kind == ACTIVATION_CLIP ? a.alpha : -INFINITY);
    *high = vec_splat(a.kind == ACTIVATION_CLIP ? a.beta : INFINITY);
}

#define ACTIVATE_ROWS_JOIN(suffix) activate_rows_##suffix
#define ACTIVATE_ROWS_FOR(suffix) ACTIVATE_ROWS_JOIN(suffix)
#define activate_rows ACTIVATE_ROWS_FOR(ISA_SUFFIX)

/* In place, on `rows` runs of `count` floats that start `stride` floats apart. */
void activate_rows(Activation a, float *data, size_t rows, size_t count, size_t stride);
#endif
