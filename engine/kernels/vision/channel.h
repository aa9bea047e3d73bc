/* The passes over an image that normalisations are made of. */
#pragma once

#include "kernels/activation.h"
#include "kernels/isa.h"

/* A matrix whose channels are its columns, or else its rows. */
typedef struct {
    size_t rows, columns;
    bool channels_last;
} ChannelBlock;

/* y = activation(x * scale + shift + z * z_scale), with one scale and shift for each channel.
 * NULL leaves a part out. y may be x or z. */
typedef struct {
    const float *x, *scale, *shift, *z, *z_scale;
    float *y;
    Activation activation;
} AffineOperands;

/* The sums of p and of p q, for each channel. Without q, the second is that of the squared deviations of p
 * from its mean within the block. */
typedef struct {
    const float *p, *q;
    double *sums, *products;
} SumOperands;

typedef struct {
    void (*affine)(ChannelBlock block, const AffineOperands *operands);
    void (*sums)(ChannelBlock block, const SumOperands *operands);
} ChannelKernels;

DECLARE_KERNELS(ChannelKernels, channel_kernels);
