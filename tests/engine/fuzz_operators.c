/* libFuzzer's entry for operators: a model that loads is planned for the inputs that it declares, and run if
 * it is small. Any refusal will do. */
#include "base/common.h"
#include <stdlib.h>
#include <weft/weft.h>

enum { MOST_ELEMENTS = 1 << 12, MOST_BYTES = 1 << 18, FREE_DIMENSION = 2 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Small numbers, so that many of them are valid as indices, axes and sizes. */
static bool fill(WeftTensor *tensor) {
    static const float numbers[] = {1, 0, 2, 1, 3, 0, 2, -1};
    static const char *const words[] = {"a", "", "b c"};
    float cycled[MOST_ELEMENTS];
    for (size_t i = 0; i < weft_tensor_elements(tensor); i++) {
        cycled[i] = numbers[i % COUNT(numbers)];
        if (tensor->type == WEFT_STRING)
            ((const char **)tensor->data)[i] = words[i % COUNT(words)];
    }
    return tensor->type == WEFT_STRING ||
           weft_tensor_convert(&(WeftTensor){WEFT_FLOAT32, tensor->shape, cycled}, tensor, NULL) == WEFT_OK;
}

/* An input that is too large gets no data, which is enough for planning. */
static WeftTensor input_for(const WeftPort *port) {
    WeftTensor tensor = {port->type, port->shape};
    tensor.shape.rank = MAX(tensor.shape.rank, 0);
    double elements = 1;
    for (int axis = 0; axis < tensor.shape.rank; axis++) {
        int64_t *dim = &tensor.shape.dims[axis];
        *dim = *dim < 0 ? FREE_DIMENSION : *dim;
        elements *= (double)MAX(*dim, 1);
    }
    if (elements <= MOST_ELEMENTS && (tensor.data = malloc(weft_tensor_bytes(&tensor))) && !fill(&tensor)) {
        free(tensor.data);
        tensor.data = NULL;
    }
    return tensor;
}

/* A loop may rightly take for ever. */
static bool has_loop(const WeftModel *model) {
    const WeftModelSummary *summary = weft_model_summary(model);
    for (size_t i = 0; i < summary->n_operators; i++)
        if (same_text(summary->operators[i].type, "Loop"))
            return true;
    return false;
}

static bool is_small(const WeftRequest *request) {
    WeftFootprint footprint = weft_request_footprint(request);
    const WeftSchedule *schedule = weft_request_schedule(request, NULL);
    return schedule && weft_schedule_summary(schedule)->arena_bytes <= MOST_BYTES &&
           MAX(footprint.constant_bytes, footprint.output_bytes) <= MOST_BYTES &&
           footprint.scratch_bytes <= 16 * MOST_BYTES;
}

static void plan_and_run(WeftProgram *program, bool may_run) {
    WeftTensor inputs[32];
    WeftRequest *request;
    if (weft_request_new(program, &request, NULL) != WEFT_OK)
        abort();
    size_t count = 0;
    bool is_fed = true;
    for (const WeftPort *port; is_fed && count < COUNT(inputs) && (port = weft_program_input(program, count));
         count++) {
        inputs[count] = input_for(port);
        is_fed =
            port->has_default || weft_request_set_input(request, port->name, &inputs[count], NULL) == WEFT_OK;
    }
    WeftError error;
    if (is_fed && weft_request_plan(request, &error) == WEFT_OK && may_run && is_small(request) &&
        weft_request_run(request, &error) != WEFT_OK && !*error.message)
        abort();
    weft_request_free(request);
    while (count > 0)
        free(inputs[--count].data);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    WeftModel *model;
    WeftOptions *options;
    WeftProgram *program;
    if (weft_model_load_memory(bytes, size, &model, NULL) != WEFT_OK)
        return 0;
    if (weft_options_new(&options, NULL) != WEFT_OK)
        abort();
    weft_options_set_threads(options, 1);
    if (weft_compile(model, options, &program, NULL) == WEFT_OK) {
        plan_and_run(program, !has_loop(model));
        weft_program_free(program);
    }
    weft_options_free(options);
    weft_model_free(model);
    return 0;
}
