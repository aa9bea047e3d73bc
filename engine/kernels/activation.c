#include "kernels/activation.h"

/* `kind` is a constant at each call, so every activation gets a loop of its own. */
INLINE void activate_as(ActivationKind kind, Activation a, float *data, size_t rows, size_t count,
                        size_t stride) {
    a.kind = kind;
    for (; rows > 0; rows--, data += stride) {
        size_t i = 0;
        for (; i + 2 * LANES <= count; i += 2 * LANES) {
            Vec first = vec_activate(a, vec_load(data + i));
            Vec second = vec_activate(a, vec_load(data + i + LANES));
            vec_store(data + i, first);
            vec_store(data + i + LANES, second);
        }
        for (; i < count; i += LANES) {
            size_t part = MIN(count - i, LANES);
            vec_store_part(data + i, vec_activate(a, vec_load_part(data + i, part)), part);
        }
    }
}

void activate_rows(Activation a, float *data, size_t rows, size_t count, size_t stride) {
    if (stride == count) {
        count *= rows;
        rows = 1;
    }
    switch (a.kind) {
    case ACTIVATION_NONE:
        break;
    case ACTIVATION_CLIP:
        activate_as(ACTIVATION_CLIP, a, data, rows, count, stride);
        break;
    case ACTIVATION_LEAKY_RELU:
        activate_as(ACTIVATION_LEAKY_RELU, a, data, rows, count, stride);
        break;
    case ACTIVATION_SIGMOID:
        activate_as(ACTIVATION_SIGMOID, a, data, rows, count, stride);
        break;
    case ACTIVATION_TANH:
        activate_as(ACTIVATION_TANH, a, data, rows, count, stride);
        break;
    case ACTIVATION_GELU:
        activate_as(ACTIVATION_GELU, a, data, rows, count, stride);
        break;
    case ACTIVATION_GELU_TANH:
        activate_as(ACTIVATION_GELU_TANH, a, data, rows, count, stride);
        break;
    case ACTIVATION_SWISH:
        activate_as(ACTIVATION_SWISH, a, data, rows, count, stride);
        break;
    case ACTIVATION_HARD_SIGMOID:
        activate_as(ACTIVATION_HARD_SIGMOID, a, data, rows, count, stride);
        break;
    case ACTIVATION_HARD_SWISH:
        activate_as(ACTIVATION_HARD_SWISH, a, data, rows, count, stride);
        break;
    }
}
