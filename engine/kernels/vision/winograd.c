#include "kernels/vision/winograd.h"
#include "kernels/vision/winograd_guard.h"

enum { SIDE = WINOGRAD_MOST + 2 };

typedef float Coefficients[SIDE][SIDE];

/* The polynomials are evaluated at 0, 1, -1 and infinity; and F(3) adds 2. F(4) takes 0, 3/4, -3/4, 3/2,
 * -3/2 and infinity, whose error is a third of that of whole numbers. */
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
    [4] = {.bt = {{1.265625f, 0, -2.8125f, 0, 1, 0},
                  {0, -1.6875f, -2.25f, 0.75f, 1, 0},
                  {0, 1.6875f, -2.25f, -0.75f, 1, 0},
                  {0, -0.84375f, -0.5625f, 1.5f, 1, 0},
                  {0, 0.84375f, -0.5625f, -1.5f, 1, 0},
                  {0, 1.265625f, 0, -2.8125f, 0, 1}},
           .g = {{64 / 81.0f, 0, 0},
                 {-128 / 243.0f, -32 / 81.0f, -8 / 27.0f},
                 {-128 / 243.0f, 32 / 81.0f, -8 / 27.0f},
                 {32 / 243.0f, 16 / 81.0f, 8 / 27.0f},
                 {32 / 243.0f, -16 / 81.0f, 8 / 27.0f},
                 {0, 0, 1}},
           .at = {{1, 1, 1, 1, 1, 0},
                  {0, 0.75f, -0.75f, 1.5f, -1.5f, 0},
                  {0, 0.5625f, 0.5625f, 2.25f, 2.25f, 0},
                  {0, 0.421875f, -0.421875f, 3.375f, -3.375f, 1}}},
};

/* A matrix that takes `inputs` numbers to `outputs`. All of it is known to the compiler. */
typedef struct {
    const float (*coefficients)[SIDE];
    int inputs, outputs;
    bool is_transposed;
} Transform;

INLINE float coefficient_of(Transform t, int row, int column) {
    return t.is_transposed ? t.coefficients[column][row] : t.coefficients[row][column];
}

/* Even and odd terms are summed apart, each in units of its last coefficient: the rows for opposite points
 * then share both sums. */
INLINE Vec row_times(Transform t, int row, const Vec x[SIDE]) {
    Vec halves[2] = {-(Vec){0}, -(Vec){0}}; /* adding to -0 costs nothing */
    float units[2] = {0, 0};
    UNROLL for (int k = 1; k <= t.inputs; k++) {
        int i = t.inputs - k;
        float coefficient = coefficient_of(t, row, i);
        if (coefficient != 0 && units[i % 2] == 0)
            units[i % 2] = coefficient;
        if (coefficient != 0)
            halves[i % 2] += coefficient / units[i % 2] * x[i];
    }
    return units[0] * halves[0] + units[1] * halves[1];
}

/* The most that the transform multiplies an input by. */
INLINE float gain_of(Transform t, int input) {
    float gain = 0;
    UNROLL for (int row = 0; row < t.outputs; row++) gain = MAX(gain, fabsf(coefficient_of(t, row, input)));
    return gain;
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

/* Returns their size, as winograd.h defines it. */
INLINE Vec load_points(Transform t, const float *from, ptrdiff_t point_stride, Vec square[SIDE][SIDE]) {
    Vec size = -(Vec){0};
    UNROLL for (int j = 0; j < t.inputs; j++) {
        Vec column[SIDE], column_size = -(Vec){0};
        UNROLL for (int i = 0; i < t.inputs; i++) {
            column[i] = vec_load(from + (i * t.inputs + j) * point_stride);
            column_size += gain_of(t, i) * vec_abs(column[i]);
        }
        transform_column(t, column, square, j);
        size += gain_of(t, j) * column_size;
    }
    return size;
}

/* ---- Images ---- */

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
                size_t pixel = patch_pixel(grid, patch, i, j);
                pixels[i][j] = patch_has(grid, patch, i, j) ? x.data + pixel * x.stride : zeros;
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

/* Fills in `patch->y`. */
INLINE void find_results(int m, PatchResults *patch, Points from, const PlainOperands *plain, Vec share) {
    Transform t = {matrices[m].at, m + 2, m};
    Vec square[SIDE][SIDE], smallest = vec_splat(INFINITY);
    Vec least = least_trusted(load_points(t, from.data + patch->column, from.point_stride, square), share);
    UNROLL for (int i = 0; i < m; i++) {
        Vec of_line = vec_splat(INFINITY);
        UNROLL for (int j = 0; j < m; j++) {
            patch->y[i][j] = row_times(t, j, square[i]);
            of_line = vec_min(vec_abs(patch->y[i][j]), of_line);
        }
        smallest = vec_min(of_line, smallest);
    }
    if (vec_any(~(smallest > least)))
        settle_patch(patch, plain, least);
}

INLINE void transform_output(int m, const PatchGrid *grid, Range patches, Points from, size_t columns,
                             const PlainOperands *plain, const ConvOutput *whole) {
    enum { MOST_PANEL_VECTORS = 4 };
    Vec shares[MOST_PANEL_VECTORS];
    for (size_t c = 0; c < columns; c += LANES)
        shares[c / LANES] = filter_shares(m, plain, c);
    PatchResults results = {.m = m};
    for (size_t index = patches.first; index < patches.end; index++, from.data += from.row_stride) {
        Patch patch = patch_at(grid, index, m);
        int rows = MIN(grid->height - patch.row, m), width = MIN(grid->width - patch.column, m);
        results.index = index;
        results.rows = rows;
        results.width = width;
        size_t pixels[WINOGRAD_MOST][WINOGRAD_MOST], at[WINOGRAD_MOST][WINOGRAD_MOST];
        UNROLL for (int i = 0; i < m * m; i++) {
            pixels[i / m][i % m] = patch.pixel + i / m * grid->width + i % m;
            at[i / m][i % m] = pixels[i / m][i % m] * whole->stride;
        }
        for (size_t c = 0; c < columns; c += LANES) {
            ConvOutput out = conv_output_from(*whole, c);
            results.column = c;
            find_results(m, &results, from, plain, shares[c / LANES]);
            UNROLL for (int i = 0; i < m; i++) {
                Vec line[WINOGRAD_MOST];
                UNROLL for (int j = 0; j < m; j++) line[j] = results.y[i][j];
                if (i < rows && width == m && c + LANES <= columns)
                    conv_store(&out, line, at[i], m, 1, LANES);
                else if (i < rows)
                    conv_store_pixels(&out, results.y[i], pixels[i], width, MIN(columns - c, LANES));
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
        for (size_t c = 0; c < to.row_stride; c += LANES) {
            Vec square[SIDE][SIDE];
            load_points(t, from + c, tap_stride, square);
            store_points(t, square, to.data + c, to.point_stride);
        }
    }
}

INLINE void add_weight_gradient(int m, Points from, size_t rows, float *sums, float *sizes) {
    Transform t = {matrices[m].g, m + 2, 3, .is_transposed = true};
    size_t width = from.row_stride;
    for (size_t r = 0; r < rows; r++, from.data += width, sums += WINOGRAD_TAPS * width, sizes += width) {
        for (size_t c = 0; c < width; c += LANES) {
            Vec square[SIDE][SIDE];
            vec_store(sizes + c,
                      vec_load(sizes + c) + load_points(t, from.data + c, from.point_stride, square));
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
                   const PlainOperands *plain, const ConvOutput *out) {
    if (m == 2)
        transform_output(2, grid, patches, from, columns, plain, out);
    else if (m == 3)
        transform_output(3, grid, patches, from, columns, plain, out);
    else
        transform_output(4, grid, patches, from, columns, plain, out);
}

static void weights(int m, Points filters, size_t rows, bool flips, Points to) {
    if (m == 2)
        transform_weights(2, filters, rows, flips, to);
    else if (m == 3)
        transform_weights(3, filters, rows, flips, to);
    else
        transform_weights(4, filters, rows, flips, to);
}

static void weight_gradient(int m, Points from, size_t rows, float *sums, float *sizes) {
    if (m == 2)
        add_weight_gradient(2, from, rows, sums, sizes);
    else if (m == 3)
        add_weight_gradient(3, from, rows, sums, sizes);
    else
        add_weight_gradient(4, from, rows, sums, sizes);
}

const WinogradKernels KERNELS(winograd_kernels) = {input,   gradient,        output,
                                                   weights, weight_gradient, gradient_holds};
