#include "kernels/move.h"
#include "kernels/vec.h"

/* The lanes of two vectors in turn, from lane `i` of each on. */
#define ZIP_4(i) (i), (i) + LANES, (i) + 1, (i) + 1 + LANES
#define ZIP_8(i) ZIP_4(i), ZIP_4((i) + 2)
#if VEC_BYTES == 64
#define ZIP(i) ZIP_8(i), ZIP_8((i) + 4)
#elif VEC_BYTES == 32
#define ZIP ZIP_8
#else
#define ZIP ZIP_4
#endif

/* Interleaving the upper half of the rows with the lower, log2(LANES) times, transposes a square. */
INLINE void transpose_square(Vec v[LANES]) {
    UNROLL for (int round = 0; round < __builtin_ctz(LANES); round++) {
        Vec mixed[LANES];
        UNROLL for (int i = 0; i < LANES / 2; i++) {
            mixed[2 * i] = __builtin_shufflevector(v[i], v[i + LANES / 2], ZIP(0));
            mixed[2 * i + 1] = __builtin_shufflevector(v[i], v[i + LANES / 2], ZIP(LANES / 2));
        }
        UNROLL for (int i = 0; i < LANES; i++) {
            v[i] = mixed[i];
        }
    }
}

INLINE void transpose_whole(float *to, int64_t to_stride, const float *from, int64_t from_stride) {
    Vec v[LANES];
    UNROLL for (int c = 0; c < LANES; c++) {
        v[c] = vec_load(from + c * from_stride);
    }
    transpose_square(v);
    UNROLL for (int r = 0; r < LANES; r++) {
        vec_store(to + r * to_stride, v[r]);
    }
}

/* Both sides are at least LANES. The last square of each overlaps its neighbour rather than being partial. */
static void transpose_squares(float *to, int64_t to_stride, const float *from, int64_t from_stride,
                              int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row += LANES)
        for (int64_t column = 0; column < columns; column += LANES) {
            int64_t r = MIN(row, rows - LANES), c = MIN(column, columns - LANES);
            transpose_whole(to + r * to_stride + c, to_stride, from + c * from_stride + r, from_stride);
        }
}

INLINE void copy_line(float *to, int64_t to_stride, const float *from, int64_t from_stride, int64_t count) {
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) {
        memcpy(to + i * to_stride, from + i * from_stride, sizeof(float));
    }
}

static void transpose(float *to, int64_t to_stride, const float *from, int64_t from_stride, int64_t rows,
                      int64_t columns) {
    if (rows >= LANES && columns >= LANES)
        transpose_squares(to, to_stride, from, from_stride, rows, columns);
    else if (rows < columns)
        for (int64_t r = 0; r < rows; r++)
            copy_line(to + r * to_stride, 1, from + r, from_stride, columns);
    else
        for (int64_t c = 0; c < columns; c++)
            copy_line(to + c, to_stride, from + c * from_stride, 1, rows);
}

/* ---- Bytes, in squares of 16 on every instruction set ---- */

enum { SIDE = 16 };
typedef uint8_t Line __attribute__((vector_size(SIDE), aligned(1), may_alias));

#define ZIP_BYTES_4(i) (i), (i) + SIDE, (i) + 1, (i) + 1 + SIDE
#define ZIP_BYTES(i) ZIP_BYTES_4(i), ZIP_BYTES_4((i) + 2), ZIP_BYTES_4((i) + 4), ZIP_BYTES_4((i) + 6)

/* Afterwards the `count` lines hold the first byte of each, then the second of each, and so on. */
INLINE void interleave_lines(Line lines[], int count) {
    UNROLL for (int round = 0; round < __builtin_ctz(count); round++) {
        Line mixed[SIDE];
        UNROLL for (int i = 0; i < count / 2; i++) {
            mixed[2 * i] = __builtin_shufflevector(lines[i], lines[i + count / 2], ZIP_BYTES(0));
            mixed[2 * i + 1] = __builtin_shufflevector(lines[i], lines[i + count / 2], ZIP_BYTES(SIDE / 2));
        }
        UNROLL for (int i = 0; i < count; i++) lines[i] = mixed[i];
    }
}

/* The planes of a colour image. Returns the pixels that it did. */
static int64_t interleave_three(uint8_t *to, const uint8_t *from, int64_t from_stride, int64_t pixels) {
    int64_t done = 0;
    for (; done + SIDE + 2 <= pixels; done += SIDE) { /* the last store reaches four bytes further */
        Line lines[4] = {0};
        UNROLL for (int c = 0; c < 3; c++) lines[c] = *(const Line *)(from + c * from_stride + done);
        interleave_lines(lines, 4);
        UNROLL for (int i = 0; i < 4; i++) {
            *(Line *)(to + 3 * (done + 4 * i)) = __builtin_shufflevector(lines[i], lines[i], 0, 1, 2, 4, 5, 6,
                                                                         8, 9, 10, 12, 13, 14, 3, 3, 3, 3);
        }
    }
    return done;
}

static void transpose_bytes(uint8_t *to, int64_t to_stride, const uint8_t *from, int64_t from_stride,
                            int64_t rows, int64_t columns) {
    if (rows < SIDE || columns < SIDE) {
        int64_t done = columns == 3 && to_stride == 3 ? interleave_three(to, from, from_stride, rows) : 0;
        for (int64_t r = done; rows < columns && r < rows; r++)
            for (int64_t c = 0; c < columns; c++)
                to[r * to_stride + c] = from[c * from_stride + r];
        for (int64_t c = 0; rows >= columns && c < columns; c++)
            for (int64_t r = done; r < rows; r++)
                to[r * to_stride + c] = from[c * from_stride + r];
        return;
    }
    for (int64_t row = 0; row < rows; row += SIDE)
        for (int64_t column = 0; column < columns; column += SIDE) {
            int64_t r = MIN(row, rows - SIDE), c = MIN(column, columns - SIDE);
            Line lines[SIDE];
            UNROLL for (int i = 0; i < SIDE; i++) lines[i] =
                *(const Line *)(from + (c + i) * from_stride + r);
            interleave_lines(lines, SIDE);
            UNROLL for (int i = 0; i < SIDE; i++) * (Line *)(to + (r + i) * to_stride + c) = lines[i];
        }
}

static void add(float *sums, const float *terms, size_t count) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        vec_store(sums + i, vec_load(sums + i) + vec_load(terms + i));
    for (; i < count; i++)
        sums[i] += terms[i];
}

const MoveKernels KERNELS(move_kernels) = {transpose, transpose_bytes, add};
