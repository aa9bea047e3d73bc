/* Takes a register tile's sums to a GemmOutput. Only for files in `simd_sources`. */
#pragma once

#include "kernels/linear/gemm.h"

/* For a tile that ends inside a vector. Row `r` of the sums starts at sums[r * stride]. */
UNUSED static void output_ragged(const GemmOutput *out, const Vec *sums, size_t stride, size_t rows,
                                 size_t columns) {
    for (size_t r = 0; r < rows; r++)
        for (size_t n = 0; n < columns; n += LANES) {
            float *c = out->c + r * out->c_stride + n;
            Vec sum = sums[r * stride + n / LANES];
            if (out->accumulate)
                sum += vec_load_upto(c, columns - n);
            if (out->bias)
                sum += vec_load_upto(out->bias + n, columns - n);
            if (out->residual)
                sum += vec_load_upto(out->residual + r * out->residual_stride + n, columns - n);
            vec_store_upto(c, sum, columns - n);
        }
    if (out->activation.kind)
        activate_rows(out->activation, out->c, rows, columns, out->c_stride);
}

INLINE void sums_add(Vec *sums, int rows, int vectors, const float *terms, size_t stride) {
    UNROLL for (int r = 0; r < rows; r++, terms += stride) {
        UNROLL for (int v = 0; v < vectors; v++) sums[r * vectors + v] += vec_load(terms + v * LANES);
    }
}

/* `rows` and `vectors` are constants, so that the sums stay in registers. */
INLINE void output_sums(const GemmOutput *out, Vec *sums, int rows, int vectors, size_t columns) {
    if (out->scale != 0) {
        UNROLL for (int i = 0; i < rows * vectors; i++) sums[i] *= out->scale;
    }
    if (columns != (size_t)vectors * LANES) {
        Vec spilled[24];
        UNROLL for (int i = 0; i < rows * vectors; i++) spilled[i] = sums[i];
        output_ragged(out, spilled, vectors, rows, columns);
        return;
    }
    if (out->accumulate)
        sums_add(sums, rows, vectors, out->c, out->c_stride);
    if (out->bias)
        sums_add(sums, rows, vectors, out->bias, 0);
    if (out->residual)
        sums_add(sums, rows, vectors, out->residual, out->residual_stride);
    Activation activation = out->activation;
    if (activation.kind == ACTIVATION_CLIP) {
        UNROLL for (int i = 0; i < rows * vectors; i++) {
            sums[i] = vec_clamp(sums[i], activation.alpha, activation.beta);
        }
    }
    float *c = out->c;
    size_t stride = out->c_stride;
    UNROLL for (int r = 0; r < rows; r++, c += stride) {
        UNROLL for (int v = 0; v < vectors; v++) vec_store(c + v * LANES, sums[r * vectors + v]);
    }
    if (!activation_is_clamp(activation))
        activate_rows(activation, out->c, rows, columns, stride);
}
