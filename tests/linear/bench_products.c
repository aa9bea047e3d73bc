/* MatMul on one thread, beside the peak of fused multiply-adds that the same run measures.
 * Usage: bench-products [baseline|avx2|avx512] [f32|bf16] */
#include "base/clock.h"
#include "kernels/isa.h"
#include <stdio.h>
#include <stdlib.h>
#include <weft/weft.h>

enum { CHAINS = 12, PEAK_TURNS = 200000, ROUNDS = 15, MOST_ELEMENTS = 1 << 22 };

static WeftError error;

static void must(WeftStatus status) {
    if (status != WEFT_OK) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

/* Independent chains of multiply-adds on vectors of `bytes` bytes; returns the operations done. */
#define SPIN(bytes)                                                                                          \
    typedef float Vector __attribute__((vector_size(bytes)));                                                \
    static volatile Vector source, sink;                                                                     \
    Vector x = source, sums[CHAINS];                                                                         \
    _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) sums[i] = source;                              \
    for (int turn = 0; turn < PEAK_TURNS; turn++)                                                            \
        _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) sums[i] = sums[i] * x + x;                 \
    _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) sink = sums[i];                                \
    source = sink;                                                                                           \
    return 2.0 * PEAK_TURNS * CHAINS * (bytes) / sizeof(float)

static double spin_baseline(void) {
    SPIN(16);
}

#ifdef __x86_64__
__attribute__((target("avx2,fma"))) static double spin_avx2(void) {
    SPIN(32);
}

__attribute__((target("avx512f"))) static double spin_avx512(void) {
    SPIN(64);
}

static double (*const spins[ISA_COUNT])(void) = {spin_baseline, spin_avx2, spin_avx512, spin_baseline};
#else
static double (*const spins[ISA_COUNT])(void) = {spin_baseline, [ISA_WIDE] = spin_baseline};
#endif

typedef struct {
    int rows, depth, columns;
    const char *form; /* B is a "weight" or an "input"; or it is an input, and A is "transposed" */
} Case;

static const Case cases[] = {
    {1024, 1024, 1024, "weight"}, {1024, 1024, 1024, "input"}, {128, 768, 3072, "weight"},
    {128, 3072, 768, "weight"},   {48, 384, 384, "weight"},    {1, 768, 768, "weight"},
    {3136, 64, 64, "weight"},     {512, 384, 1536, "input"},   {1536, 512, 384, "transposed"},
    {128, 784, 256, "input"},
};

static WeftRequest *prepare(const Case *c, const WeftOptions *options, float *data, WeftProgram **program) {
    bool is_weight = same_text(c->form, "weight"), is_transposed = same_text(c->form, "transposed");
    WeftTensor a = {WEFT_FLOAT32, {2, {c->rows, c->depth}}, data},
               b = {WEFT_FLOAT32, {2, {c->depth, c->columns}}, data};
    if (is_transposed)
        SWAP(a.shape.dims[0], a.shape.dims[1]);
    WeftBuilder *builder;
    must(weft_builder_new(17, &builder, &error));
    const char *left = weft_builder_input(builder, &(WeftPort){"a", a.type, a.shape});
    const char *right = is_weight ? weft_builder_initializer(builder, "b", &b)
                                  : weft_builder_input(builder, &(WeftPort){"b", b.type, b.shape});
    const char *y = weft_builder_op(builder, "Gemm", WEFT_INPUTS(left, right));
    weft_builder_set_int(builder, "transA", is_transposed);
    weft_builder_output(builder, &(WeftPort){y});
    WeftModel *model;
    WeftRequest *request;
    must(weft_builder_finish(builder, &model, &error));
    must(weft_compile(model, options, program, &error));
    weft_model_free(model);
    must(weft_request_new(*program, &request, &error));
    must(weft_request_set_input(request, "a", &a, &error));
    if (!is_weight)
        must(weft_request_set_input(request, "b", &b, &error));
    return request;
}

static void measure(const Case *c, const WeftOptions *options, Isa isa, float *data) {
    WeftProgram *program;
    WeftRequest *request = prepare(c, options, data, &program);
    double peak = 0, best = 0;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = clock_ns();
        double spun = spins[isa]();
        uint64_t middle = clock_ns();
        must(weft_request_run(request, &error));
        double speed = 2.0 * c->rows * c->depth * c->columns / (double)(clock_ns() - middle);
        peak = MAX(peak, spun / (double)(middle - start));
        best = MAX(best, speed);
    }
    printf("%5d x %4d x %4d  %-10s %6.1f GFLOP/s  %3.0f%% of %.0f\n", c->rows, c->depth, c->columns, c->form,
           best, 100 * best / peak, peak);
    weft_request_free(request);
    weft_program_free(program);
}

int main(int argc, char **argv) {
    Isa isa = isa_best();
    if (argc > 1)
        must(isa_by_name(argv[1], &isa, &error));
    WeftOptions *options;
    must(weft_options_new(&options, &error));
    weft_options_set_threads(options, 1);
    weft_options_set_instruction_set(options, isa_name(isa));
    weft_options_set_precision(options, argc > 2 ? argv[2] : "f32");
    static _Alignas(CACHE_LINE) float data[MOST_ELEMENTS];
    for (size_t i = 0; i < MOST_ELEMENTS; i++)
        data[i] = (float)(drand48() - 0.5);
    for (size_t i = 0; i < COUNT(cases); i++)
        measure(&cases[i], options, isa, data);
    weft_options_free(options);
    return 0;
}
