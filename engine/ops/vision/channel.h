/* Operators with a number for each channel, which every normalisation expands into. Their coefficients and
 * results are [C], shared by the batch, or else [N, C]. Only float32 images may have their channels last.
 *
 *     ChannelAffine(x, scale, shift?, z?, z_scale?)   activation(x * scale + shift + z * z_scale)
 *     ChannelMoments(x)                               the mean and the biased variance
 *     ChannelSums(p, q)                               the sums of p and of p * q */
#pragma once

#include "ir/builder.h"
#include "kernels/activation.h"

BEGIN_UNPADDED
typedef struct {
    int32_t per_sample, channels_last;
    Activation activation;
} ChannelForm;
END_UNPADDED

enum { AFFINE_X, AFFINE_SCALE, AFFINE_SHIFT, AFFINE_Z, AFFINE_Z_SCALE, AFFINE_INPUTS };

static inline ChannelForm channel_form(const Node *node) {
    return *(const ChannelForm *)attr_bytes(node, "form");
}

typedef struct {
    Value *mean, *variance;
} Moments;

Moments op_channel_moments(Builder *b, Value *x, bool per_sample);

/* `shift` may be NULL. */
Value *op_channel_affine(Builder *b, Value *x, Value *scale, Value *shift);

void build_channel_op(Builder *b, const char *op, ChannelForm form, Values inputs, int n_out, Value *out[]);
