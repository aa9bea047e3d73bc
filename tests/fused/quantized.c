/* More layers of quantized exports. The wanted numbers are ONNX Runtime's; for the LSTM, those of its float
 * LSTM on the dequantized weights. */
#include "support/text_model.h"
#include <stdio.h>

/* clang-format off */
static const ModelCase cases[] = {
    {"an LSTM",
     "input x f32[3,1,2]; input b f32[2,16]; weight w i8[2,2,8] = -6 2 50 89 -93 -71 63 88 -50 -38 73 -16 "
     "-45 64 -49 -18 28 9 -83 -94 72 50 66 7 62 -34 -10 57 -75 -39 -75 -10; weight r i8[2,2,8] = 94 -73 "
     "-24 -20 79 -59 0 -48 -96 49 -87 -44 -1 -3 -76 95 49 91 -81 44 -41 8 84 -45 44 -68 -36 93 -16 3 -41 "
     "-77; weight s f32[2] = 0.01 0.02; weight z i8[2] = 0; weight t f32[2,8] = 0.018 0.022 0.019 0.025 "
     "0.017 0.022 0.025 0.028 0.018 0.010 0.024 0.020 0.027 0.019 0.017 0.011; weight u i8[2,8] = 0; y, h, "
     "c = com.microsoft:DynamicQuantizeLSTM(x, w, r, b, , , , , s, z, t, u) hidden_size=2 "
     "direction=\"bidirectional\"; output y c",
     {0},
     {"f32[3,2,1,2] = 0.0945346 0.173695 0.040895 -0.0486288 0.101227 0.210301 0.0262191 -0.0569674 "
      "0.0740875 0.235706 0.0276217 -0.0252649",
      "f32[2,1,2] = 0.529242 0.411793 1.01323 -0.702042"}},
    {"without its scales",
     "input x f32[3,1,2]; weight w i8[1,2,8]; y = com.microsoft:DynamicQuantizeLSTM(x, w, w) "
     "hidden_size=2; output y",
     {0},
     {"error: need scales and zero points"}},
    {"FP4",
     "input x f32[2,7]; weight w u8[11] = 117 164 197 218 55 151 205 66 88 215 148; weight s f32[2] = 0.5 "
     "2; y = com.microsoft:MatMulBnb4(x, w, s) K=7 N=3 block_size=16 quant_type=0; output y",
     {0},
     {"f32[2,3] = -0.349889 0.0156502 -0.0280783 -0.346018 -0.194724 1.55367"}},
    {"NF4",
     "input x f32[2,7]; weight w u8[11] = 130 172 130 251 192 13 37 139 209 17 174; weight s f32[2] = 0.5 "
     "2; y = com.microsoft:MatMulBnb4(x, w, s) K=7 N=3 block_size=16 quant_type=1; output y",
     {0},
     {"f32[2,3] = 0.151881 -0.0742614 0.423673 0.0753305 -1.05677 1.10302"}},
    {"too few bytes",
     "input x f32[2,7]; weight w u8[11] = 194 201 223 49 142 205 91 48 122 20 56; weight s f32[2] = 0.5 2; "
     "y = com.microsoft:MatMulBnb4(x, w, s) K=7 N=4 block_size=16 quant_type=1; output y",
     {0},
     {"error: do not fit the weights"}},
    {"a choice",
     "input c bool[4]; input x u8[4]; weight s f32[] = 0.3; weight t f32[] = 0.7; weight z u8[] = 9; y = "
     "com.microsoft:QLinearWhere(c, x, s, z, x, t, z, t, z); output y",
     {"bool[4] = 1 0 1 0",
      "u8[4] = 0 50 200 255"},
     {"u8[4] = 5 50 91 255"}},
};
/* clang-format on */

TEST_EACH(gives_what_onnx_runtime_does, cases) {
    check_model_case(&cases[row]);
}

/* Rows, columns and depth each leave a remainder. */
static const struct {
    int rows, columns, depth, bits, block;
    bool has_zeros;
} products[] = {{1, 33, 64, 4, 32, false},
                {61, 70, 40, 4, 16, true},
                {12, 17, 48, 2, 16, true},
                {5, 64, 20, 8, 32, false}};

/* The unoptimized plan dequantizes the weights, and layers.c compares that with ONNX Runtime. */
TEST_EACH(narrow_weights_stay_narrow, products) {
    int columns = products[row].columns, depth = products[row].depth, bits = products[row].bits;
    int block = products[row].block, blocks = (depth + block - 1) / block;
    char model[600];
    snprintf(model, sizeof model,
             "input x f32[1,%d,%d]; weight r f32[%d,%d,%d]; weight half f32[] = 127.9; weight s f32[%d,%d]; "
             "a = Mul(r, half); b = Add(a, half); w = Cast(b) to=2; "
             "y = com.microsoft:MatMulNBits(x, w, s%s) K=%d N=%d bits=%d block_size=%d; output y",
             products[row].rows, depth, columns, blocks, block * bits / 8, columns, blocks,
             products[row].has_zeros ? ", s" : "", depth, columns, bits, block);
    TestRun run;
    MUST(test_run(&run, text_model("%s", model), NULL, NULL));
    ck_assert_int_eq(count_planned(&run, "NarrowProduct"), 1);
    test_run_free(&run);
    check_variants_agree(model, 1e-5);
}
