/* A library with one operator, com.example:Swish: y = x sigmoid(beta x), with an optional learned gain.
 *
 *     cc -O2 -shared -fPIC swish.c $(pkg-config --cflags weft) -lm -o swish.so
 *     weft run model.onnx --operators swish.so --input x.npy
 */
#include <math.h>
#include <stdio.h>
#include <weft/operator.h>

enum { X, GAIN }; /* the inputs */
enum { PER_TILE = 4096 };

static size_t count_elements(const WeftTensor *tensor) {
    size_t count = 1;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        count *= (size_t)tensor->shape.dims[axis];
    return count;
}

static WeftStatus shape(const WeftCall *call, WeftTensor outputs[], WeftError *error) {
    const WeftTensor *x = &call->inputs[X], *gain = &call->inputs[GAIN];
    bool has_gain = gain->type != WEFT_UNDEFINED;
    if (x->type != WEFT_FLOAT32 || (has_gain && (gain->type != WEFT_FLOAT32 || count_elements(gain) != 1))) {
        snprintf(error->message, sizeof error->message, "it takes float32, and a gain of one element");
        return WEFT_INVALID;
    }
    outputs[0] = *x;
    return WEFT_OK;
}

/* ---- What the kernels share ---- */

typedef struct {
    const float *x;
    float beta, gain;
    size_t first, end;
} Work;

static Work work_of(const WeftCall *call, size_t tile) {
    const WeftOperatorAttribute *beta = weft_call_attribute(call, "beta");
    const float *gain = call->inputs[GAIN].data;
    size_t count = count_elements(&call->inputs[X]), end = (tile + 1) * PER_TILE;
    return (Work){call->inputs[X].data, beta ? beta->floats[0] : 1, gain ? *gain : 1, tile * PER_TILE,
                  end < count ? end : count};
}

static float sigmoid(float x) {
    return 1 / (1 + expf(-x));
}

/* ---- Forward ---- */

static size_t tiles(const WeftCall *call) {
    return (count_elements(&call->inputs[X]) + PER_TILE - 1) / PER_TILE;
}

static WeftStatus forward(const WeftCall *call, size_t tile, void *scratch, WeftError *error) {
    Work w = work_of(call, tile);
    float *y = call->outputs[0].data;
    for (size_t i = w.first; i < w.end; i++)
        y[i] = w.gain * w.x[i] * sigmoid(w.beta * w.x[i]);
    return WEFT_OK;
}

/* ---- Backward. The gain's gradient is one sum, so one tile takes all of it. ---- */

static size_t gradient_tiles(const WeftCall *call) {
    return call->input == GAIN ? 1 : tiles(call);
}

static WeftStatus backward(const WeftCall *call, size_t tile, void *scratch, WeftError *error) {
    Work w = work_of(call, tile);
    const float *dy = call->output_gradients[0].data;
    float *gradient = call->input_gradient->data;
    if (call->input == GAIN) {
        double sum = 0;
        for (size_t i = 0, count = count_elements(&call->inputs[X]); i < count; i++)
            sum += dy[i] * w.x[i] * sigmoid(w.beta * w.x[i]);
        *gradient = (float)sum;
        return WEFT_OK;
    }
    for (size_t i = w.first; i < w.end; i++) {
        float s = sigmoid(w.beta * w.x[i]);
        gradient[i] = dy[i] * w.gain * s * (1 + w.beta * w.x[i] * (1 - s));
    }
    return WEFT_OK;
}

static const WeftOperator operators[] = {{
    .domain = "com.example",
    .type = "Swish",
    .inputs = 1,
    .optional_inputs = 1,
    .attributes = "beta:f",
    .shape = shape,
    .kernel = {forward, tiles},
    .gradient = {backward, gradient_tiles},
    .batched_inputs = 1 << X,
}};

WEFT_EXPORT_OPERATORS(operators)
