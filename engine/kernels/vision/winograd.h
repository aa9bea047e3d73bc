/* The transforms of Winograd's F(m x m, 3 x 3), which turn a 3 x 3 convolution into (m + 2)^2 independent
 * matrix products, one for each point:
 *
 *     y = At [(G g Gt) . (Bt d B)] A        dg = Gt [(A dy At) . (Bt d B)] G
 *
 * A patch is an m x m square of outputs. Vectors run along the channels.
 *
 * Every result of a patch gets a rounding error of some 1e-7 of the patch's size, which is the sum of the
 * magnitudes of its points, each times the most that the last transform multiplies it by. So a result is kept
 * only if it, or else the sum of its own terms' magnitudes, is a fair share of that size. That one test
 * catches outliers, holes, sparse filters and numbers that are not finite. What fails it is summed directly.
 */
#pragma once

#include "kernels/vision/conv_output.h"
#include "kernels/vision/gather.h"
#include "kernels/vision/joining.h"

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
    ptrdiff_t pixel; /* its top left corner, which may lie in the padding */
    ptrdiff_t row, column;
} Patch;

static inline Patch patch_at(const PatchGrid *grid, size_t index, int m) {
    size_t line = index / grid->across;
    ptrdiff_t row = grid->top + (ptrdiff_t)(line % grid->down) * m;
    ptrdiff_t column = grid->left + (ptrdiff_t)(index % grid->across) * m;
    return (Patch){((ptrdiff_t)(line / grid->down) * grid->height + row) * grid->width + column, row, column};
}

static inline bool patch_has(const PatchGrid *grid, Patch patch, int i, int j) {
    return (size_t)(patch.row + i) < (size_t)grid->height && (size_t)(patch.column + j) < (size_t)grid->width;
}

static inline size_t patch_pixel(const PatchGrid *grid, Patch patch, int i, int j) {
    return patch.pixel + i * grid->width + j;
}

/* The share of the size that a result must exceed. On even data one in two hundred misses it by chance. */
static inline float winograd_fair_share(int m) {
    return m == 2 ? 0x1p-10f : m == 3 ? 0x1p-12f : 0x1p-13f;
}

/* The terms of a result that has missed its share must come to so many shares. On even data a few of them do.
 */
enum { WINOGRAD_TERM_SHARES = 8 };

/* What the sums of one panel were made of, before any transform. */
typedef struct {
    ImageSlice x;
    const PatchGrid *grid; /* of x */
    const float *filters;  /* [tap][input][width] */
    size_t width;
    bool flips;
    Joining joining;
} PlainOperands;

/* One input's weight gradients, and what they were made of. */
typedef struct {
    int m;
    Range patches;
    const PatchGrid *x_grid, *dy_grid;
    ImageSlice x, dy;
    const float *sums, *sizes; /* [tap][column] and [column], in rows of whole vectors */
} GradientSums;

typedef struct {
    /* Each of `patches` becomes a row: Bt d B of the inputs that it reads, or A dy At of its gradient. */
    void (*input)(int m, const PatchGrid *grid, Range patches, ImageSlice x, Points to);
    void (*gradient)(int m, const PatchGrid *grid, Range patches, ImageSlice dy, Points to);

    /* Each row becomes one of `patches`, or else the patch is summed from `plain`. At most a panel of
     * columns. */
    void (*output)(int m, const PatchGrid *grid, Range patches, Points from, size_t columns,
                   const PlainOperands *plain, const ConvOutput *out);

    /* G g Gt for `rows` rows of filters[tap][row][column]. A transposed convolution `flips` them. */
    void (*weights)(int m, Points filters, size_t rows, bool flips, Points to);

    /* Adds Gt u G of each row to sums[row][tap][from.row_stride], and its size to
     * sizes[row][from.row_stride]. */
    void (*weight_gradient)(int m, Points from, size_t rows, float *sums, float *sizes);

    /* Whether one input's gradients may be kept. */
    bool (*gradient_holds)(const GradientSums *sums);
} WinogradKernels;

DECLARE_KERNELS(WinogradKernels, winograd_kernels);
