/* Greedy decoding with a key-value cache: bench-decode MODEL [THREADS]. Every step has new shapes, and its
 * planning is part of the time. The model's inputs are the token, the mask and the cache, and its outputs the
 * logits and the new cache. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <weft/weft.h>

enum { TOKENS = 128, FIRST_CACHE_INPUT = 2 };

static WeftError error;

static void must(WeftStatus status) {
    if (status != WEFT_OK) {
        fprintf(stderr, "bench-decode: %s\n", error.message);
        exit(1);
    }
}

static double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static const WeftTensor *output_at(const WeftProgram *program, const WeftRequest *request, size_t index) {
    return weft_request_output(request, weft_program_output_name(program, index));
}

static void feed(const WeftProgram *program, WeftRequest *request, int64_t *token, int past) {
    static int64_t mask[TOKENS];
    mask[past] = 1;
    must(weft_request_set_input(request, "input_ids", &(WeftTensor){WEFT_INT64, {2, {1, 1}}, token}, &error));
    must(weft_request_set_input(request, "attention_mask",
                                &(WeftTensor){WEFT_INT64, {2, {1, past + 1}}, mask}, &error));
    const WeftPort *port;
    for (size_t i = FIRST_CACHE_INPUT; (port = weft_program_input(program, i)); i++) {
        WeftTensor empty = {port->type, port->shape, mask};
        empty.shape.dims[2] = 0;
        must(weft_request_set_input(request, port->name, past ? output_at(program, request, i - 1) : &empty,
                                    &error));
    }
}

static int64_t likeliest(const WeftTensor *logits) {
    const float *scores = logits->data;
    int64_t best = 0;
    for (int64_t i = 1; i < logits->shape.dims[2]; i++)
        best = scores[i] > scores[best] ? i : best;
    return best;
}

/* Milliseconds. */
static double decode(WeftProgram *program, WeftRequest *request, int64_t tokens[TOKENS + 1]) {
    double start = now_ms();
    for (int past = 0; past < TOKENS; past++) {
        feed(program, request, &tokens[past], past);
        must(weft_request_run(request, &error));
        tokens[past + 1] = likeliest(output_at(program, request, 0));
    }
    return now_ms() - start;
}

int main(int argc, char *argv[]) {
    if (argc < 2) {
        fputs("usage: bench-decode MODEL [THREADS]\n", stderr);
        return 2;
    }
    WeftModel *model;
    WeftOptions *options;
    WeftProgram *program;
    WeftRequest *request;
    must(weft_model_load(argv[1], &model, &error));
    must(weft_options_new(&options, &error));
    if (argc > 2)
        weft_options_set_threads(options, (unsigned)strtoul(argv[2], NULL, 10));
    must(weft_compile(model, options, &program, &error));
    must(weft_request_new(program, &request, &error));

    /* The first pass also reads the weights. It has more shapes than the cache keeps, so the second plans all
     * again. */
    int64_t tokens[TOKENS + 1] = {0};
    double first = decode(program, request, tokens), second = decode(program, request, tokens);
    printf("{\"first_ms\": %.1f, \"ms\": %.1f, \"tokens\": [", first, second);
    for (int i = 1; i <= TOKENS; i++)
        printf("%lld%s", (long long)tokens[i], i < TOKENS ? ", " : "]}\n");

    weft_request_free(request);
    weft_program_free(program);
    weft_options_free(options);
    weft_model_free(model);
    return 0;
}
