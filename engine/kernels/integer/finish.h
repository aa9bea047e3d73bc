/* What becomes of the int32 sums of a product or a convolution, as plain data:
 *
 *     sum  = sum + offset                                      the result, if that is int32
 *     real = activation(sum factor scale + bias + residual)    ... if it is float32
 *     byte = real, rounded to `first`                          ... if it is bytes, and not rounded again
 *     byte = (that + addend), rounded to `last`                both as the real numbers that they stand for
 */
#pragma once

#include "ir/types.h"
#include "kernels/activation.h"
#include "kernels/isa.h"

enum { SIGN_BIT = 0x80 };

BEGIN_UNPADDED
/* A byte stands for (level - zero) scale. Its level is itself if it is uint8, and with the sign bit flipped
 * if it is int8, so kernels know only levels of 0 to 255. */
typedef struct {
    float scale;
    int32_t zero;
    int32_t low, high; /* what rounding clamps to */
    int32_t flip;      /* 0 or SIGN_BIT */
} Levels;

typedef struct {
    WeftType type;
    Activation activation;
    int32_t rounds_again;
    Levels first, addend, last; /* without rounding again, `last` is `first` */
} Finish;
END_UNPADDED

/* Each pointer is at the first row and column. All but `y` may be NULL. */
typedef struct {
    const Finish *finish;
    void *y;
    const void *addend; /* the residual of floats, or the addend of bytes */
    size_t stride;      /* of the rows of both, in elements */
    const int32_t *offsets;
    const float *scales, *biases;
    float factor;
} SumsOutput;

static inline int32_t flip_of(WeftType type) {
    return type == WEFT_INT8 ? SIGN_BIT : 0;
}

static inline SumsOutput sums_output_at(SumsOutput out, size_t row, size_t column) {
    size_t size = type_in(out.finish->type, TYPES_BYTE) ? 1 : sizeof(float);
    size_t bytes = (row * out.stride + column) * size;
    out.y = (char *)out.y + bytes;
    out.addend = out.addend ? (const char *)out.addend + bytes : NULL;
    out.offsets = out.offsets ? out.offsets + column : NULL;
    out.scales = out.scales ? out.scales + column : NULL;
    out.biases = out.biases ? out.biases + column : NULL;
    return out;
}
