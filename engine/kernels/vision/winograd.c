#include "kernels/vision/winograd.h"

enum { SIDE = WINOGRAD_MOST + 2 };

typedef float Coefficients[SIDE][SIDE];

/* The polynomials are evaluated at 0, 1, -1 and infinity; F(3) adds 2, and F(4) also -2. */
static const struct {
    Coefficients bt, g, at;
} matrices[WINOGRAD_MOST + 1] = {
    [2] = {.bt = {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, -1, 0, 1}},
           .g = {{1, 0, 0}, {0.5f, 0.5f, 0.5f}, {0.5f, -0.5f, 0.5f}, {0, 0, 1}},
           .at = {{1, 1, 1, 0}, {0, 1, -1, 1}}},
    [3] =
        {.bt = {{2, -1, -2, 1, 0}, {0, 2, 1, -1, 0}, {0, -2, 3, -1, 0}, {0, -1, 0, 1, 0}, {0, 2, -1, -2, 1}},
         .g = {{0.5f, 0, 0},
               {0.5f, 0.5f, 0.5f},
               {1 / 6.0f, -1 / 6.0f, 1 / 6.0f},
               {1 / 6.0f, 1 / 3.0f, 2 / 3.0f},
               {0, 0, 1}},
         .at = {{1, 1, 1, 1, 0}, {0, 1, -1, 2, 0}, {0, 1, 1, 4, 1}}},
    [4] = {.bt = {{4, 0, -5, 0, 1, 0},
                  {0, -4, -4, 1, 1, 0},
                  {0, 4, -4, -1, 1, 0},
                  {0, -2, -1, 2, 1, 0},
                  {0, 2, -1, -2, 1, 0},
                  {0, 4, 0, -5, 0, 1}},
           .g = {{0.25f, 0, 0},
                 {-1 / 6.0f, -1 / 6.0f, -1 / 6.0f},
                 {-1 / 6.0f, 1 / 6.0f, -1 / 6.0f},
                 {1 / 24.0f, 1 / 12.0f, 1 / 6.0f},
                 {1 / 24.0f, -1 / 12.0f, 1 / 6.0f},
                 {0, 0, 1}},
           .at = {{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}}},
};

/* A matrix that takes `inputs` numbers to `outputs`. All of it is known to the compiler. */
typedef struct {
    const float (*coefficients)[SIDE];
    int inputs, outputs;
    bool is_transposed;
} Transform;

/* Even and odd terms are summed apart: the rows for opposite points then share both sums. */
INLINE Vec row_times(Transform t, int row, const Vec x[SIDE]) {
    Vec halves[2] = {-(Vec){0}, -(Vec){0}}; /* adding to -0 costs nothing */
    float signs[2] = {0, 0};
    UNROLL for (int i = 0; i < t.inputs; i++) {
        float coefficient = t.is_transposed ? t.coefficients[i][row] : t.coefficients[row][i];
        if (coefficient != 0 && signs[i % 2] == 0)
            signs[i % 2] = coefficient < 0 ? -1 : 1;
        if (coefficient != 0)
            halves[i % 2] += coefficient * signs[i % 2] * x[i];
    }
    return (signs[0] < 0 ? -halves[0] : halves[0]) + (signs[1] < 0 ? -halves[1] : halves[1]);
}

/* Transforms column `column` of a square, whose numbers are `x`. Its rows then go through row_times(). */
INLINE void transform_column(Transform t, const Vec x[SIDE], Vec square[SIDE][SIDE], int column) {
    UNROLL for (int i = 0; i < t.outputs; i++) square[i][column] = row_times(t, i, x);
}

INLINE void store_points(Transform t, Vec square[SIDE][SIDE], float *to, size_t point_stride) {
    UNROLL for (int i = 0; i < t.outputs; i++) {
        UNROLL for (int j = 0; j < t.outputs; j++, to += point_stride) {
            vec_store(to, row_times(t, j, square[i]));
        }
    }
}

INLINE void load_points(Transform t, const float *from, ptrdiff_t point_stride, Vec square[SIDE][SIDE]) {
    UNROLL for (int j = 0; j < t.inputs; j++) {
        Vec column[SIDE];
        UNROLL for (int i = 0; i < t.inputs; i++) {
            column[i] = vec_load(from + (i * t.inputs + j) * point_stride);
        }
        transform_column(t, column, square, j);
    }
}

/* ---- Images ---- */

typedef struct {
    ptrdiff_t pixel; /* its top left corner, which may lie in the padding */
    ptrdiff_t row, column;
} Patch;

INLINE Patch patch_at(const PatchGrid *grid, size_t index, int m) {
    size_t line = index / grid->across;
    ptrdiff_t row = grid->top + (ptrdiff_t)(line % grid->down) * m;
    ptrdiff_t column = grid->left + (ptrdiff_t)(index % grid->across) * m;
    return (Patch){((ptrdiff_t)(line / grid->down) * grid->height + row) * grid->width + column, row, column};
}

INLINE bool is_inside(const PatchGrid *grid, Patch patch, int i, int j) {
    return (size_t)(patch.row + i) < (size_t)grid->height && (size_t)(patch.column + j) < (size_t)grid->width;
}

INLINE void transform_lanes(Transform t, const float *pixels[SIDE][SIDE], size_t channel, float *to,
                            size_t point_stride) {
    Vec square[SIDE][SIDE];
    UNROLL for (int j = 0; j < t.inputs; j++) {
        Vec column[SIDE];
        UNROLL for (int i = 0; i < t.inputs; i++) column[i] = vec_load(pixels[i][j] + channel);
        transform_column(t, column, square, j);
    }
    store_points(t, square, to, point_stride);
}

/* Copies the last, short vector of each pixel to where a whole one can be read. */
static __attribute__((noinline)) void widen_tails(const float *pixels[SIDE][SIDE], int side, size_t channel,
                                                  size_t lanes, Vec tails[SIDE][SIDE]) {
    for (int i = 0; i < side; i++) {
        for (int j = 0; j < side; j++) {
            tails[i][j] = vec_load_part(pixels[i][j] + channel, lanes);
            pixels[i][j] = (const float *)&tails[i][j];
        }
    }
}

INLINE void transform_image(Transform t, int m, const PatchGrid *grid, Range patches, ImageSlice x,
                            Points to) {
    static const float zeros[WINOGRAD_CHANNELS];
    for (size_t index = patches.first; index < patches.end; index++, to.data += to.row_stride) {
        Patch patch = patch_at(grid, index, m);
        const float *pixels[SIDE][SIDE];
        Vec tails[SIDE][SIDE];
        for (int i = 0; i < t.inputs; i++) {
            UNROLL for (int j = 0; j < t.inputs; j++) {
                size_t pixel = patch.pixel + i * grid->width + j;
                pixels[i][j] = is_inside(grid, patch, i, j) ? x.data + pixel * x.stride : zeros;
            }
        }
        for (size_t c = 0; c < x.channels; c += LANES) {
            bool is_short = x.channels - c < LANES;
            if (is_short)
                widen_tails(pixels, t.inputs, c, x.channels - c, tails);
            transform_lanes(t, pixels, is_short ? 0 : c, to.data + c, to.point_stride);
        }
    }
}

INLINE void transform_output(int m, const PatchGrid *grid, Range patches, Points from, size_t columns,
                             const ConvOutput *whole) {
    Transform t = {matrices[m].at, m + 2, m};
    for (size_t index = patches.first; index < patches.end; index++, from.data += from.row_stride) {
        Patch patch = patch_at(grid, index, m);
        int rows = MIN(grid->height - patch.row, m), width = MIN(grid->width - patch.column, m);
        size_t pixels[WINOGRAD_MOST][WINOGRAD_MOST], at[WINOGRAD_MOST][WINOGRAD_MOST];
        UNROLL for (int i = 0; i < m * m; i++) {
            pixels[i / m][i % m] = patch.pixel + i / m * grid->width + i % m;
            at[i / m][i % m] = pixels[i / m][i % m] * whole->stride;
        }
        for (size_t c = 0; c < columns; c += LANES) {
            ConvOutput out = conv_output_from(*whole, c);
            Vec square[SIDE][SIDE];
            load_points(t, from.data + c, from.point_stride, square);
            UNROLL for (int i = 0; i < m; i++) {
                Vec line[WINOGRAD_MOST], spilled[WINOGRAD_MOST];
                UNROLL for (int j = 0; j < m; j++) line[j] = row_times(t, j, square[i]);
                if (i < rows && width == m && c + LANES <= columns) {
                    conv_store(&out, line, at[i], m, 1, LANES);
                } else if (i < rows) {
                    UNROLL for (int j = 0; j < m; j++) spilled[j] = line[j];
                    conv_store_pixels(&out, spilled, pixels[i], width, MIN(columns - c, LANES));
                }
            }
        }
        for (int i = 0; i < rows; i++)
            conv_activate(whole, pixels[i], width, columns);
    }
}

/* ---- Weights ---- */

INLINE void transform_weights(int m, Points filters, size_t rows, bool flips, Points to) {
    Transform t = {matrices[m].g, 3, m + 2};
    const float *from = filters.data + (flips ? (WINOGRAD_TAPS - 1) * filters.point_stride : 0);
    ptrdiff_t tap_stride = flips ? -filters.point_stride : filters.point_stride;
    for (size_t r = 0; r < rows; r++, from += filters.row_stride, to.data += to.row_stride) {
        for (size_t c = 0; c < filters.row_stride; c += LANES) {
            Vec square[SIDE][SIDE];
            load_points(t, from + c, tap_stride, square);
            store_points(t, square, to.data + c, to.point_stride);
        }
    }
}

INLINE void add_weight_gradient(int m, Points from, size_t rows, float *sums) {
    Transform t = {matrices[m].g, m + 2, 3, .is_transposed = true};
    size_t width = from.row_stride;
    for (size_t r = 0; r < rows; r++, from.data += width, sums += WINOGRAD_TAPS * width) {
        for (size_t c = 0; c < width; c += LANES) {
            Vec square[SIDE][SIDE];
            load_points(t, from.data + c, from.point_stride, square);
            UNROLL for (int tap = 0; tap < WINOGRAD_TAPS; tap++) {
                float *sum = sums + tap * width + c;
                vec_store(sum, vec_load(sum) + row_times(t, tap % 3, square[tap / 3]));
            }
        }
    }
}

/* ---- One copy of each for each size ---- */

static void input(int m, const PatchGrid *grid, Range patches, ImageSlice x, Points to) {
    if (m == 2)
        transform_image((Transform){matrices[2].bt, 4, 4}, 2, grid, patches, x, to);
    else if (m == 3)
        transform_image((Transform){matrices[3].bt, 5, 5}, 3, grid, patches, x, to);
    else
        transform_image((Transform){matrices[4].bt, 6, 6}, 4, grid, patches, x, to);
}

static void gradient(int m, const PatchGrid *grid, Range patches, ImageSlice dy, Points to) {
    if (m == 2)
        transform_image((Transform){matrices[2].at, 2, 4, true}, 2, grid, patches, dy, to);
    else if (m == 3)
        transform_image((Transform){matrices[3].at, 3, 5, true}, 3, grid, patches, dy, to);
    else
        transform_image((Transform){matrices[4].at, 4, 6, true}, 4, grid, patches, dy, to);
}

static void output(int m, const PatchGrid *grid, Range patches, Points from, size_t columns,
                   const ConvOutput *out) {
    if (m == 2)
        transform_output(2, grid, patches, from, columns, out);
    else if (m == 3)
        transform_output(3, grid, patches, from, columns, out);
    else
        transform_output(4, grid, patches, from, columns, out);
}

static void weights(int m, Points filters, size_t rows, bool flips, Points to) {
    if (m == 2)
        transform_weights(2, filters, rows, flips, to);
    else if (m == 3)
        transform_weights(3, filters, rows, flips, to);
    else
        transform_weights(4, filters, rows, flips, to);
}

static void weight_gradient(int m, Points from, size_t rows, float *sums) {
    if (m == 2)
        add_weight_gradient(2, from, rows, sums);
    else if (m == 3)
        add_weight_gradient(3, from, rows, sums);
    else
        add_weight_gradient(4, from, rows, sums);
}

const WinogradKernels KERNELS(winograd_kernels) = {input, gradient, output, weights, weight_gradient};
