/* Where the sums of a channels-last convolution go, and what happens to them on the way. */
#pragma once

#include "kernels/activation.h"

/* y = activation(sums + bias + addend), and zero wherever `gate` is not positive. Zero leaves a part out. */
typedef struct {
    float *y;
    size_t stride;       /* between the pixels of y, addend and gate */
    const float *bias;   /* one for each channel */
    const float *addend; /* may be y */
    const float *gate;   /* the output of a Relu whose gradient this is */
    Activation activation;
} ConvOutput;

static inline ConvOutput conv_output_from(ConvOutput out, size_t channel) {
    out.y += channel;
    out.bias = out.bias ? out.bias + channel : NULL;
    out.addend = out.addend ? out.addend + channel : NULL;
    out.gate = out.gate ? out.gate + channel : NULL;
    return out;
}

#ifdef VEC_BYTES
/* Only the last vector of a row may be short. */
INLINE size_t lanes_in(int vector, int vectors, size_t columns) {
    return vector < vectors - 1 ? LANES : columns - vector * LANES;
}

/* Row r of the sums belongs at y + at[r]. `rows` and `vectors` are constants, so that the sums stay in
 * registers. Of the activations it applies only a clip; call conv_activate() afterwards. */
INLINE void conv_store(const ConvOutput *out, Vec *sums, const size_t at[], int rows, int vectors,
                       size_t columns) {
    if (out->bias) {
        UNROLL for (int v = 0; v < vectors; v++) {
            Vec bias = vec_load_upto(out->bias + v * LANES, lanes_in(v, vectors, columns));
            UNROLL for (int r = 0; r < rows; r++) sums[r * vectors + v] += bias;
        }
    }
    if (out->addend) {
        UNROLL for (int i = 0; i < rows * vectors; i++) {
            const float *addend = out->addend + at[i / vectors] + i % vectors * LANES;
            sums[i] += vec_load_upto(addend, lanes_in(i % vectors, vectors, columns));
        }
    }
    Activation activation = out->activation;
    if (activation.kind == ACTIVATION_CLIP) {
        UNROLL for (int i = 0; i < rows * vectors; i++) {
            sums[i] = vec_clamp(sums[i], activation.alpha, activation.beta);
        }
    }
    if (out->gate) {
        UNROLL for (int i = 0; i < rows * vectors; i++) {
            const float *gate = out->gate + at[i / vectors] + i % vectors * LANES;
            Vec relu = vec_load_upto(gate, lanes_in(i % vectors, vectors, columns));
            sums[i] = vec_select(relu > 0, sums[i], (Vec){0});
        }
    }
    float *y = out->y;
    UNROLL for (int i = 0; i < rows * vectors; i++) {
        vec_store_upto(y + at[i / vectors] + i % vectors * LANES, sums[i],
                       lanes_in(i % vectors, vectors, columns));
    }
}

/* The same out of line, for edges: any number of pixels, each with the vectors that `columns` need. */
UNUSED static __attribute__((noinline)) void conv_store_pixels(const ConvOutput *shared, const Vec *sums,
                                                               const size_t pixels[], size_t count,
                                                               size_t columns) {
    size_t vectors = CEIL_DIV(columns, LANES);
    for (size_t v = 0; v < vectors; v++) {
        ConvOutput out = conv_output_from(*shared, v * LANES);
        for (size_t i = 0; i < count; i++) {
            size_t at = pixels[i] * out.stride;
            Vec sum = sums[i * vectors + v];
            conv_store(&out, &sum, &at, 1, 1, columns - v * LANES);
        }
    }
}

INLINE void conv_activate(const ConvOutput *out, const size_t pixels[], size_t count, size_t columns) {
    if (activation_is_clamp(out->activation))
        return;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && pixels[end] == pixels[end - 1] + 1;)
            end++;
        activate_rows(out->activation, out->y + pixels[first] * out->stride, end - first, columns,
                      out->stride);
    }
}
#endif
