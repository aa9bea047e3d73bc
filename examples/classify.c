/* Runs a model on one image: classify data/models/fashion.onnx */
#include <stdio.h>
#include <weft/weft.h>

int main(int argc, char **argv) {
    static float pixels[28 * 28];
    WeftTensor image = {WEFT_FLOAT32, {4, {1, 1, 28, 28}}, pixels};
    WeftError error = {.message = "usage: classify MODEL"};
    WeftModel *model = NULL;
    WeftProgram *program = NULL;
    WeftRequest *request = NULL;

    bool ran = argc == 2 && weft_model_load(argv[1], &model, &error) == WEFT_OK &&
               weft_compile(model, NULL, &program, &error) == WEFT_OK &&
               weft_request_new(program, &request, &error) == WEFT_OK &&
               weft_request_set_input(request, "image", &image, &error) == WEFT_OK &&
               weft_request_run(request, &error) == WEFT_OK;
    if (ran) {
        const WeftTensor *logits = weft_request_output(request, weft_program_output_name(program, 0));
        for (size_t i = 0; i < weft_tensor_elements(logits); i++)
            printf("class %zu: %g\n", i, ((const float *)logits->data)[i]);
    } else {
        fprintf(stderr, "%s\n", error.message);
    }

    weft_request_free(request);
    weft_program_free(program);
    weft_model_free(model);
    return !ran;
}
