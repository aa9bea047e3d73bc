/* What recording costs: bench-recording [MODEL.onnx]. Plain and recorded runs take turns, so that a busy
 * machine slows both, and the figure is the median of their ratios. */
#include "base/clock.h"
#include <stdio.h>
#include <stdlib.h>
#include <weft/builder.h>
#include <weft/events.h>

enum { PAIRS = 150 };

static WeftError error;

static void must(WeftStatus status) {
    if (status != WEFT_OK) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

static WeftModel *many_products(void) {
    WeftBuilder *b;
    WeftModel *model;
    must(weft_builder_new(17, &b, &error));
    const char *x = weft_builder_input(b, &(WeftPort){"x", WEFT_FLOAT32, {2, {192, 192}}}), *y = x;
    for (int i = 0; i < 50; i++)
        y = weft_builder_op(b, "MatMul", WEFT_INPUTS(y, x));
    weft_builder_output(b, &(WeftPort){y});
    must(weft_builder_finish(b, &model, &error));
    return model;
}

static WeftRequest *request_for(const WeftModel *model, const WeftOptions *options, const void *zeros) {
    WeftProgram *program;
    WeftRequest *request;
    must(weft_compile(model, options, &program, &error));
    must(weft_request_new(program, &request, &error));
    const WeftPort *port;
    for (size_t i = 0; (port = weft_program_input(program, i)); i++) {
        WeftTensor input = {port->type, port->shape, (void *)zeros};
        for (int axis = 0; axis < input.shape.rank; axis++)
            input.shape.dims[axis] = llabs(input.shape.dims[axis]);
        must(weft_request_set_input(request, port->name, &input, &error));
    }
    return request;
}

static double time_run(WeftRequest *request) {
    uint64_t start = clock_ns();
    must(weft_request_run(request, &error));
    return (double)(clock_ns() - start) / 1e6;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    static char zeros[64 << 20];
    WeftModel *model = argc > 1 ? NULL : many_products();
    WeftOptions *options;
    WeftRecorder *recorder;
    WeftPool *pool;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(tmpfile()));
    if (!model)
        must(weft_model_load(argv[1], &model, &error));
    must(weft_pool_new(0, &pool, &error));
    must(weft_options_new(&options, &error));
    weft_options_set_pool(options, pool);
    WeftRequest *plain = request_for(model, options, zeros);
    must(
        weft_recorder_new(&(WeftRecorderOptions){path, .limit_bytes = UINT64_C(1) << 40}, &recorder, &error));
    weft_options_set_recorder(options, recorder);
    WeftRequest *recorded = request_for(model, options, zeros);

    double times[PAIRS], ratios[PAIRS];
    for (int i = 0; i < PAIRS; i++) {
        times[i] = time_run(plain);
        ratios[i] = time_run(recorded) / times[i];
    }
    must(weft_recorder_finish(recorder, NULL, &error));
    qsort(times, PAIRS, sizeof *times, ascending);
    qsort(ratios, PAIRS, sizeof *ratios, ascending);
    printf("a run takes %.3g ms, and %+.2f%% when every run is recorded\n", times[PAIRS / 2],
           100 * (ratios[PAIRS / 2] - 1));
}
