/* Greedy decoding with a key-value cache, in which every step has a new shape.
 * Usage: bench-decode MODEL.onnx [TOKENS]
 * The model is a decoder as Hugging Face's Optimum exports it: int64 inputs for tokens, "mask" and
 * "pos"itions; caches [batch, heads, past, size]; and as outputs the logits, then the caches in the same
 * order. */
#include "base/clock.h"
#include "base/common.h"
#include <stdio.h>
#include <stdlib.h>
#include <weft/weft.h>

enum { MOST_TOKENS = 1024, MOST_INPUTS = 256 };

static WeftError error;

static void must(WeftStatus status) {
    if (status != WEFT_OK) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

typedef struct {
    WeftProgram *program;
    WeftRequest *request;
    int64_t token, position, ones[MOST_TOKENS];
    void *caches[MOST_INPUTS];
} Decoder;

static const WeftTensor *output(const Decoder *d, size_t index) {
    return weft_request_output(d->request, weft_program_output_name(d->program, index));
}

static WeftTensor next_cache(Decoder *d, const WeftPort *port, size_t index) {
    WeftTensor cache = {port->type, {4, {1, port->shape.dims[1], d->position, port->shape.dims[3]}}};
    if (d->position == 0)
        d->caches[index] =
            malloc(MOST_TOKENS * port->shape.dims[1] * port->shape.dims[3] * weft_type_size(port->type));
    else
        memcpy(d->caches[index], output(d, 1 + index)->data, weft_tensor_bytes(&cache));
    cache.data = d->caches[index];
    return cache;
}

static void step(Decoder *d) {
    const WeftPort *port;
    d->ones[d->position] = 1;
    for (size_t i = 0, caches = 0; i < MOST_INPUTS && (port = weft_program_input(d->program, i)); i++) {
        WeftTensor tensor = {WEFT_INT64, {2, {1, 1}}, strstr(port->name, "pos") ? &d->position : &d->token};
        if (port->shape.rank == 4)
            tensor = next_cache(d, port, caches++);
        else if (strstr(port->name, "mask"))
            tensor = (WeftTensor){WEFT_INT64, {2, {1, d->position + 1}}, d->ones};
        must(weft_request_set_input(d->request, port->name, &tensor, &error));
    }
    must(weft_request_run(d->request, &error));
    const float *logits = output(d, 0)->data;
    size_t best = 0;
    for (size_t i = 1, count = weft_tensor_elements(output(d, 0)); i < count; i++)
        best = logits[i] > logits[best] ? i : best;
    d->token = (int64_t)best;
    d->position++;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("Usage: bench-decode MODEL.onnx [TOKENS]\n", stderr);
        return 2;
    }
    int tokens = argc > 2 ? MIN(atoi(argv[2]), MOST_TOKENS - 1) : 128;
    static Decoder d = {.token = 1};
    WeftModel *model;
    must(weft_model_load(argv[1], &model, &error));
    must(weft_compile(model, NULL, &d.program, &error));
    weft_model_free(model);
    must(weft_request_new(d.program, &d.request, &error));
    step(&d); /* loads the weights */
    uint64_t start = clock_ns();
    for (int i = 0; i < tokens; i++)
        step(&d);
    printf("%d tokens in %.0f ms, planning included; the last is %d\n", tokens,
           1e-6 * (double)(clock_ns() - start), (int)d.token);
    for (size_t i = 0; i < MOST_INPUTS; i++)
        free(d.caches[i]);
    weft_request_free(d.request);
    weft_program_free(d.program);
    return 0;
}
