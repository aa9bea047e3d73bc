/* The transforms of Winograd's F(m x m, 3 x 3), which turn a 3 x 3 convolution into (m + 2)^2 independent
 * matrix products, one for each point:
 *
 *     y = At [(G g Gt) . (Bt d B)] A        dg = Gt [(A dy At) . (Bt d B)] G
 *
 * A patch is an m x m square of outputs. Vectors run along the channels. */
#pragma once

#include "kernels/vision/conv_output.h"
#include "kernels/vision/gather.h"

enum { WINOGRAD_LEAST = 2, WINOGRAD_MOST = 4, WINOGRAD_TAPS = 9 };

/* The most that one call transforms. */
enum { WINOGRAD_CHANNELS = 256 };

/* How patches cover an image. */
typedef struct {
    size_t across, down;
    ptrdiff_t width, height;
    ptrdiff_t left, top; /* where the first patch starts; negative in the padding */
} PatchGrid;

/* One matrix for each point. Rows hold whole vectors. */
typedef struct {
    float *data;
    size_t point_stride, row_stride;
} Points;

typedef struct {
    /* Each of `patches` becomes a row: Bt d B of the inputs that it reads, or A dy At of its gradient. */
    void (*input)(int m, const PatchGrid *grid, Range patches, ImageSlice x, Points to);
    void (*gradient)(int m, const PatchGrid *grid, Range patches, ImageSlice dy, Points to);

    /* Each row becomes one of `patches`. */
    void (*output)(int m, const PatchGrid *grid, Range patches, Points from, size_t columns,
                   const ConvOutput *out);

    /* G g Gt for `rows` rows of filters[tap][row][column]. A transposed convolution `flips` them. */
    void (*weights)(int m, Points filters, size_t rows, bool flips, Points to);

    /* Adds Gt u G of each row to sums[row][tap][from.row_stride]. */
    void (*weight_gradient)(int m, Points from, size_t rows, float *sums);
} WinogradKernels;

DECLARE_KERNELS(WinogradKernels, winograd_kernels);
