/* MatMulNBits at an accuracy_level of 4, against its definition in float64. */
#include "ir/isa.h"
#include "support/text_model.h"
#include <math.h>

static const struct {
    int rows, depth, columns, bits, block;
    bool has_zeros;
} products[] = {
    {1, 96, 70, 4, 32},      {13, 64, 33, 4, 16, true}, {100, 40, 48, 4, 32},     {7, 256, 32, 8, 128},
    {1, 64, 5, 8, 32, true}, {8, 128, 40, 2, 64},       {2, 32, 17, 2, 16, true},
};

enum { X, BYTES, SCALES, ZEROS, RESIDUAL, N_INPUTS };

static double element(int row, const WeftTensor in[], int r, int column) {
    int depth = products[row].depth, block = products[row].block, bits = products[row].bits;
    int blocks = CEIL_DIV(depth, block);
    const float *x = (const float *)in[X].data + r * depth;
    const uint8_t *bytes = (const uint8_t *)in[BYTES].data + column * blocks * block * bits / 8;
    double sum = ((const float *)in[RESIDUAL].data)[r * products[row].columns + column];
    for (int first = 0, at = column * blocks; first < depth; first += block, at++) {
        float peak = 0;
        for (int k = first; k < MIN(first + block, depth); k++)
            peak = fmaxf(peak, fabsf(x[k]));
        double zero = products[row].has_zeros ? ((const float *)in[ZEROS].data)[at] : 1 << (bits - 1);
        for (int k = first; peak > 0 && k < MIN(first + block, depth); k++)
            sum += rintf(x[k] * (127 / peak)) * (double)peak / 127 * ((const float *)in[SCALES].data)[at] *
                   ((bytes[k * bits / 8] >> k * bits % 8 & ((1 << bits) - 1)) - zero);
    }
    return MAX(sum, 0);
}

static void check_on(int row, const WeftModel *model, const char *isa, const WeftTensor in[],
                     const WeftTensor *want) {
    WeftOptions *options;
    TestRun run;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_threads(options, 1);
    weft_options_set_instruction_set(options, isa);
    MUST(weft_compile(model, options, &run.program, &test_error));
    MUST(weft_request_new(run.program, &run.request, &test_error));
    for (size_t i = 0; i < N_INPUTS; i++)
        MUST(weft_request_set_input(run.request, weft_model_input(model, i)->name, &in[i], &test_error));
    MUST(weft_request_run(run.request, &test_error));
    assert_close(isa, test_output(&run, 0), want, 2e-6);
    ck_assert_int_eq(count_planned(&run, "RoundedProduct"), 1);
    ck_assert_int_eq(count_planned(&run, "Add") + count_planned(&run, "Relu") + count_planned(&run, "Chain"),
                     0);

    float *x = in[X].data, kept = x[3];
    x[3] = NAN;
    MUST(weft_request_run(run.request, &test_error));
    const float *y = test_output(&run, 0)->data;
    ck_assert(isnan(y[products[row].columns - 1]) &&
              (products[row].rows == 1 || !isnan(y[products[row].columns])));
    x[3] = kept;
    test_run_free(&run);
    weft_options_free(options);
}

TEST_EACH(the_input_is_rounded_block_by_block, products) {
    int rows = products[row].rows, depth = products[row].depth, columns = products[row].columns;
    int bits = products[row].bits, block = products[row].block, blocks = CEIL_DIV(depth, block);
    WeftModel *model =
        text_model("input x; input bytes; input scales; input zeros; input residual;"
                   "p = com.microsoft:MatMulNBits(x, bytes, scales%s) K=%d N=%d bits=%d block_size=%d "
                   "accuracy_level=4; s = Add(p, residual); y = Relu(s); output y",
                   products[row].has_zeros ? ", zeros" : "", depth, columns, bits, block);
    uint64_t seed = 5;
    WeftShape of_blocks = {2, {columns, blocks}}, of_result = {2, {rows, columns}};
    WeftTensor in[N_INPUTS] = {
        random_tensor(WEFT_FLOAT32, (WeftShape){2, {rows, depth}}, &seed),
        random_tensor(WEFT_UINT8, (WeftShape){3, {columns, blocks, block * bits / 8}}, &seed),
        random_tensor(WEFT_FLOAT32, of_blocks, &seed),
        random_tensor(WEFT_FLOAT32, of_blocks, &seed),
        random_tensor(WEFT_FLOAT32, of_result, &seed),
    };
    for (size_t i = 0; i < weft_tensor_elements(&in[BYTES]); i++)
        ((uint8_t *)in[BYTES].data)[i] = (uint8_t)test_random(&seed);
    for (int i = 0; i < columns * blocks; i++)
        ((float *)in[ZEROS].data)[i] = (float)test_random_below(&seed, 1 << bits);
    memset((float *)in[X].data + (rows - 1) * depth, 0, (size_t)block * sizeof(float));
    WeftTensor want = random_tensor(WEFT_FLOAT32, of_result, &seed);
    for (int i = 0; i < rows * columns; i++)
        ((float *)want.data)[i] = (float)element(row, in, i / columns, i % columns);

    static const char *const ways[] = {"baseline",  "wide",         "avx2:plain",
                                       "avx2:vnni", "avx512:plain", "avx512:vnni"};
    for (size_t i = 0; i < COUNT(ways); i++)
        if (isa_and_dot_by_name(ways[i], &(Isa){0}, &(const char *){0}, NULL) == WEFT_OK)
            check_on(row, model, ways[i], in, &want);
    weft_model_free(model);
}
