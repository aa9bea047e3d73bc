/* Makes fashion.onnx, an untrained classifier for Fashion-MNIST. To refresh it:
 *     build/tests/cli/make-models data/models/fashion.onnx */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/builder.h>

enum { SIDE = 28, CLASSES = 10, MOST_WEIGHTS = 1 << 16 };

/* Uniform in -bound .. bound, and the same on every machine. */
static const char *weight(WeftBuilder *b, const char *name, WeftShape shape, float bound) {
    static float numbers[MOST_WEIGHTS];
    static uint32_t state = 1;
    WeftTensor tensor = {WEFT_FLOAT32, shape, numbers};
    for (size_t i = 0; i < weft_tensor_elements(&tensor); i++) {
        state = state * 1664525 + 1013904223;
        numbers[i] = bound == 0 ? 0 : bound * (float)((int32_t)(state >> 8) - (1 << 23)) * 0x1p-23f;
    }
    return weft_builder_initializer(b, name, &tensor);
}

/* A 3x3 convolution, Relu, and pooling to half the size. */
static const char *block(WeftBuilder *b, const char *name, const char *x, int64_t in, int64_t out) {
    weft_builder_open_scope(b, name);
    const char *kernel = weight(b, "weight", (WeftShape){4, {out, in, 3, 3}}, sqrtf(6.0f / (float)(9 * in)));
    const char *bias = weight(b, "bias", (WeftShape){1, {out}}, 0);
    x = weft_builder_op(b, "Conv", WEFT_INPUTS(x, kernel, bias));
    weft_builder_set_name(b, "conv");
    weft_builder_set_ints(b, "pads", (int64_t[]){1, 1, 1, 1}, 4);
    x = weft_builder_op(b, "Relu", WEFT_INPUTS(x));
    weft_builder_set_name(b, "relu");
    x = weft_builder_op(b, "MaxPool", WEFT_INPUTS(x));
    weft_builder_set_name(b, "pool");
    weft_builder_set_ints(b, "kernel_shape", (int64_t[]){2, 2}, 2);
    weft_builder_set_ints(b, "strides", (int64_t[]){2, 2}, 2);
    weft_builder_close(b);
    return x;
}

static void classifier(WeftBuilder *b) {
    const char *x =
        weft_builder_input(b, &(WeftPort){"image", WEFT_FLOAT32, {4, {-1, 1, SIDE, SIDE}}, {"batch"}});
    const char *scale =
        weft_builder_initializer(b, "scale", &(WeftTensor){WEFT_FLOAT32, {0}, &(float){1.0f / 255}});
    x = weft_builder_op(b, "Mul", WEFT_INPUTS(x, scale));
    weft_builder_set_name(b, "normalize");
    x = block(b, "block1", x, 1, 16);
    x = block(b, "block2", x, 16, 32);
    x = weft_builder_op(b, "Flatten", WEFT_INPUTS(x));
    weft_builder_set_name(b, "flatten");

    int64_t features = 32 * (SIDE / 4) * (SIDE / 4);
    const char *matrix =
        weight(b, "head/weight", (WeftShape){2, {features, CLASSES}}, 1 / sqrtf((float)features));
    const char *bias = weight(b, "head/bias", (WeftShape){1, {CLASSES}}, 0);
    const char *logits = "logits";
    weft_builder_node(b, "Gemm", WEFT_INPUTS(x, matrix, bias), &logits, 1);
    weft_builder_set_name(b, "head");
    weft_builder_output(b, &(WeftPort){logits, WEFT_FLOAT32, {2, {-1, CLASSES}}, {"batch"}});
}

int main(int argc, char **argv) {
    WeftError error = {.message = "usage: make-models OUT.onnx"};
    WeftBuilder *builder;
    WeftModel *model = NULL;
    bool is_saved = false;
    if (argc == 2 && weft_builder_new(17, &builder, &error) == WEFT_OK) {
        classifier(builder);
        is_saved = weft_builder_finish(builder, &model, &error) == WEFT_OK &&
                   weft_model_save(model, argv[1], &error) == WEFT_OK;
    }
    weft_model_free(model);
    if (!is_saved)
        fprintf(stderr, "%s\n", error.message);
    return is_saved ? EXIT_SUCCESS : EXIT_FAILURE;
}
