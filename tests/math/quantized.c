#include "support/text_model.h"
#include <math.h>
#include <stdio.h>

/* clang-format off */
static const ModelCase cases[] = {
    {"ties to even, and saturation", "input x f32[4]; weight s f32[] = 2; weight z i8[] = 1; y = QuantizeLinear(x, s, z); output y", {"f32[4] = 1 3 1000 -inf"}, {"i8[4] = 1 3 127 -128"}},
    {"by axis", "input x u8[2,2]; weight s f32[2] = 1 10; weight z u8[2] = 1 2; y = DequantizeLinear(x, s, z) axis=0; output y", {"u8[2,2] = 0 3 0 3"}, {"f32[2,2] = -1 2 -20 10"}},
    {"a short last block", "input x f32[1,3]; weight s f32[1,2] = 1 10; y = QuantizeLinear(x, s) block_size=2 output_dtype=22; output y", {"f32[1,3] = 3 9 -20"}, {"int4[1,3] = 3 7 -2"}},
    {"eight-bit floats", "input x f32[2]; weight s f16[] = 2; q = QuantizeLinear(x, s) output_dtype=17; y = DequantizeLinear(q, s); output y", {"f32[2] = 3 10000"}, {"f16[2] = 3 896"}},
    {"a scale of the wrong length", "input x u8[2,3]; weight s f32[2] = 1; y = DequantizeLinear(x, s); output y", {0}, {"error: does not fit axis 1"}},
    {"dynamic", "input x f32[3]; y, s, z = DynamicQuantizeLinear(x); output y s z", {"f32[3] = -10 0 500"}, {"u8[3] = 0 5 255", "f32[] = 2", "u8[] = 5"}},
    {"dynamic zeros", "input x f32[1]; y, s = DynamicQuantizeLinear(x); output y s", {"f32[1] = 0"}, {"u8[1] = 0", "f32[] = 1"}},
    {"quantized sum", "input a u8[2]; weight s f32[] = 2; weight z u8[] = 10; y = com.microsoft:QLinearAdd(a, s, z, a, s, , s, z); output y", {"u8[2] = 20 200"}, {"u8[2] = 40 255"}},
    {"three bits", "input x u8[8]; weight n i64[] = 8; p = Pack(x) bits=3; y = Unpack(p, n) bits=3; output p y", {"u8[8] = 0 1 2 3 4 5 6 7"}, {"u8[3] = 136 198 250", "u8[8] = 0 1 2 3 4 5 6 7"}},
    {"ternary words", "input x u8[2,2]; p = Pack(x) radix=3 group_size=5 axis=0 output_type=12; output p", {"u8[2,2] = 1 0 2 1"}, {"u32[1,2] = 7 3"}},
    {"too few words", "input x u8[1]; weight n i64[] = 3; y = Unpack(x, n) bits=3; output y", {0}, {"error: 3 codes take 2 words"}},
    {"a group too large", "input x u8[1]; y = Pack(x) radix=3 group_size=40; output y", {0}, {"error: 63 bits"}},
    {"a codebook format", "input x u8[66]; y = DequantizePacked(x) format=\"gguf:iq2_xxs\" shape=[256]; output y", {0}, {"error: gguf:iq2_xxs"}},
    {"a short block", "input x u8[17]; y = DequantizePacked(x) format=\"gguf:q4_0\" shape=[32]; output y", {0}, {"error: takes 18 bytes"}},
};
/* clang-format on */

TEST_EACH(quantize_as_defined, cases) {
    check_model_case(&cases[row]);
}

/* The sum of (i + 1) y[i] that ONNX's reference implementation gives for the bytes below. */
static const struct {
    const char *format;
    int elements, bytes;
    double checksum;
} blocks[] = {
    {"q1_0", 128, 18, 26.6534729},     {"q2_0", 64, 18, -4.83110046},       {"q4_0", 32, 18, 13.9607391},
    {"q4_1", 32, 20, -38.1854553},     {"q5_0", 32, 22, 16.52211},          {"q5_1", 32, 24, -77.2146606},
    {"q8_0", 32, 34, 89.8762207},      {"q8_1", 32, 36, 120.30835},         {"q2_k", 256, 84, 189.477015},
    {"q3_k", 256, 110, -336.118652},   {"q4_k", 256, 144, -79130.0331},     {"q5_k", 256, 176, -164982.315},
    {"q6_k", 256, 210, -5903.14293},   {"q8_k", 256, 292, -5.42025838e-23}, {"iq4_nl", 32, 18, 205.581711},
    {"iq4_xs", 256, 136, -148012.175}, {"tq1_0", 256, 54, -0.189215899},    {"tq2_0", 256, 66, 104.24054},
    {"mxfp4", 32, 17, 91.75},          {"nvfp4", 64, 36, 20679.6562},
};

TEST_EACH(decode_gguf_blocks, blocks) {
    char bytes[1300];
    for (int i = 0, length = 0; i < blocks[row].bytes; i++)
        length += sprintf(bytes + length, " %d", (i * i * 7 + i * 29 + 126) & (i % 2 ? 0xbb : 0xff));
    TestRun run;
    MUST(test_run(
        &run,
        text_model("weight x u8[%d] =%s; y = DequantizePacked(x) format=\"gguf:%s\" shape=[%d]; output y",
                   blocks[row].bytes, bytes, blocks[row].format, blocks[row].elements),
        NULL, NULL));
    const float *y = test_output(&run, 0)->data;
    double sum = 0;
    for (int i = 0; i < blocks[row].elements; i++)
        sum += (i + 1.0) * y[i];
    ck_assert_double_eq_tol(sum / blocks[row].checksum, 1, 1e-6);
    test_run_free(&run);
}
