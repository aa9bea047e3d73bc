/* The time to load and to plan one long chain, which must grow no faster than the chain. */
#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <weft/builder.h>
#include <weft/weft.h>

static WeftError error;

static void must(WeftStatus status) {
    if (status == WEFT_OK)
        return;
    fprintf(stderr, "%s\n", error.message);
    exit(EXIT_FAILURE);
}

static void *chain(int nodes, size_t *size) {
    WeftBuilder *b;
    must(weft_builder_new(17, &b, &error));
    const char *x = weft_builder_input(b, &(WeftPort){"x", WEFT_FLOAT32, {1, {16}}}), *y = x;
    for (int i = 0; i < nodes; i++)
        y = i % 2 ? weft_builder_op(b, "Add", WEFT_INPUTS(y, x)) : weft_builder_op(b, "Tanh", WEFT_INPUTS(y));
    weft_builder_output(b, &(WeftPort){y});
    WeftModel *model;
    void *bytes;
    must(weft_builder_finish(b, &model, &error));
    must(weft_model_serialize(model, &bytes, size, &error));
    weft_model_free(model);
    return bytes;
}

static double load_and_plan(int nodes) {
    size_t size;
    void *bytes = chain(nodes, &size);
    WeftModel *model;
    WeftProgram *program;
    WeftRequest *request;
    uint64_t start = clock_ns();
    must(weft_model_load_memory(bytes, size, &model, &error));
    double load_ms = (double)(clock_ns() - start) / 1e6;
    must(weft_compile(model, NULL, &program, &error));
    must(weft_request_new(program, &request, &error));
    must(weft_request_set_input(request, "x", &(WeftTensor){WEFT_FLOAT32, {1, {16}}}, &error));
    must(weft_request_plan(request, &error));
    double total_ms = (double)(clock_ns() - start) / 1e6;
    printf("%6d nodes: load %6.1f ms, load and plan %6.1f ms\n", nodes, load_ms, total_ms);
    weft_request_free(request);
    weft_program_free(program);
    weft_model_free(model);
    free(bytes);
    return total_ms;
}

int main(void) {
    double short_chain = load_and_plan(10000);
    printf("ten times the nodes take %.1f times as long\n", load_and_plan(100000) / short_chain);
    return EXIT_SUCCESS;
}
