/* Quantized networks become integer layers, and give the bits of the model as it is written: the scales are
 * powers of two, so that its float arithmetic is exact too. */
#include "variants.h"

/* `name` is `real`, rounded to the levels `to`, which a row of LEVELS declares. */
#define QDQ(name, real, to)                                                                                  \
#name "_q = QuantizeLinear(" #real ", " #to "_s, " #to "_z); " #name " = DequantizeLinear(" #name        \
          "_q, " #to "_s, " #to "_z);"
#define LEVELS(name, scale, type, zero)                                                                      \
    "weight " #name "_s f32[] = " #scale "; weight " #name "_z " #type "[] = " #zero ";"
#define ALL_LEVELS                                                                                           \
    LEVELS(fine, 0.0078125, u8, 131)                                                                         \
    LEVELS(mid, 0.03125, u8, 101)                                                                            \
    LEVELS(coarse, 0.125, u8, 7) LEVELS(sym, 0.0078125, i8, 0) LEVELS(neg, 0.0625, i8, -9)

#define INPUT(shape, to) ALL_LEVELS "input x0 f32[" shape "];" QDQ(x, x0, to)
#define WEIGHT(name, shape, to) "weight " #name "0 f32[" shape "];" QDQ(name, name##0, to)

/* A scale for each of four, along that axis. */
#define FOUR_SCALES(shape, axis)                                                                             \
    "weight w0 f32[" shape                                                                                   \
    "]; weight ws f32[4] = 0.0078125 0.015625 0.25 0.125; weight wz i8[4] = 0 3 -5 0;"                       \
    "wq = QuantizeLinear(w0, ws, wz) axis=" #axis "; w = DequantizeLinear(wq, ws, wz) axis=" #axis ";"

#define BIASED_CONV(channels)                                                                                \
    INPUT("1,8,5,5", fine)                                                                                   \
    WEIGHT(w, #channels ",8,3,3", sym) WEIGHT(bias, #channels, sym) "c = Conv(x, w, bias) pads=[1,1,1,1];"
#define DEPTHWISE INPUT("1,70,4,5", sym) WEIGHT(w, "70,1,3,3", fine) "c = Conv(x, w) group=70 pads=[1,1,1,1];"
#define OUTPUT(real, to) "y = QuantizeLinear(" #real ", " #to "_s, " #to "_z); output y"

#define DYNAMIC(name, real, weights)                                                                         \
#name "q, " #name "s, " #name "z = DynamicQuantizeLinear(" #real "); " #name "i = MatMulInteger(" #name  \
          "q, " #weights "_q, " #name "z, sym_z); " #name "f = Cast(" #name "i) to=1; " #name                \
          "m = Mul(" #name "s, sym_s); " #name " = Mul(" #name "f, " #name "m);"

static const FusionCase networks[] = {
    {"a layer", BIASED_CONV(80) OUTPUT(c, mid), {{"IntegerConv", 1}, {"PackedConv", 0}, {"Chain", 0}}},
    {"signed, and clamped",
     BIASED_CONV(48) "weight lo f32[] = -0.3; weight hi f32[] = 2; r = Clip(c, lo, hi);" OUTPUT(r, neg),
     {{"IntegerConv", 1}, {"Clip", 0}, {"Chain", 0}}},
    {"an activation before rounding",
     BIASED_CONV(20) "r = LeakyRelu(c) alpha=0.25;" OUTPUT(r, mid),
     {{"IntegerConv", 1}, {"LeakyRelu", 0}, {"Chain", 0}}},
    {"floats out", BIASED_CONV(8) "s = Add(c, x); y = Relu(s); output y", {{"IntegerConv", 1}, {"Relu", 0}}},
    {"a residual",
     INPUT("1,72,3,5", sym) WEIGHT(w, "72,72,1,1", sym) "c = Conv(x, w);" QDQ(
         d, c, mid) "s = Add(x, d); r = Relu(s);" OUTPUT(r, neg),
     {{"IntegerConv", 1}, {"ByteArithmetic", 0}, {"Chain", 0}}},
    {"a tensor that is an output too",
     BIASED_CONV(8) QDQ(d, c, mid) "s = Add(d, x);" OUTPUT(s, neg) " d_q d c",
     {{"IntegerConv", 1}, {"ByteArithmetic", 1}}},
    {"a scale for each filter",
     INPUT("2,3,6", neg) FOUR_SCALES("4,3,2", 0) "c = Conv(x, w);" OUTPUT(c, coarse),
     {{"IntegerConv", 1}}},
    {"a scale for each input stays float",
     INPUT("2,4,6", neg) FOUR_SCALES("4,4,2", 1) "c = Conv(x, w);" OUTPUT(c, coarse),
     {{"IntegerConv", 0}}},
    {"depthwise", DEPTHWISE OUTPUT(c, mid), {{"IntegerConv", 1}, {"Chain", 0}}},
    {"depthwise with a residual",
     DEPTHWISE QDQ(d, c, mid) "s = Add(d, x);" OUTPUT(s, neg),
     {{"IntegerConv", 1}, {"ByteArithmetic", 0}, {"Chain", 0}}},
    {"a table",
     BIASED_CONV(5)
         QDQ(d, c, neg) "g = HardSigmoid(d) alpha=0.25;" QDQ(h, g, fine) "m = Mul(d, h);" OUTPUT(m, mid),
     {{"ByteLookUp", 1}, {"Chain", 0}}},
    {"squeeze and excite",
     INPUT("2,20,4,4", fine) WEIGHT(w, "20,20,1,1", sym) "c = Conv(x, w);" QDQ(
         d, c, neg) "g = GlobalAveragePool(d);" QDQ(h, g, fine) "m = Mul(h, d);" OUTPUT(m, mid),
     {{"ByteMean", 1}, {"ByteArithmetic", 1}, {"Chain", 0}}},
    {"branches",
     BIASED_CONV(6)
         QDQ(d, c,
             mid) "p = MaxPool(x) kernel_shape=[3,3] pads=[1,1,1,1]; j = Concat(d, p) axis=1;" OUTPUT(j, neg),
     {{"ByteMaxPool", 1}, {"ByteLookUp", 1}, {"Chain", 0}}},
    {"a pool that hangs over",
     INPUT("1,70,6,6", sym) "p = MaxPool(x) kernel_shape=[3,3] strides=[2,2] ceil_mode=1;" OUTPUT(p, sym),
     {{"ByteMaxPool", 1}, {"ByteLookUp", 0}, {"Chain", 0}}},
    {"a mean",
     INPUT("1,5,5,6",
           fine) "p = AveragePool(x) kernel_shape=[2,2] pads=[1,0,0,1] count_include_pad=1;" OUTPUT(p, sym),
     {{"IntegerConv", 1}, {"Chain", 0}}},
    {"a mean of fewer taps at the edge stays float",
     INPUT("1,5,5,6", fine) "p = AveragePool(x) kernel_shape=[2,2] pads=[0,0,0,1];" OUTPUT(p, sym),
     {{"IntegerConv", 0}}},
    {"padding, flattening and a transposed matrix",
     INPUT("3,2,2", fine)
         FOUR_SCALES("4,6", 0) "weight p i64[6] = 0 0 1 0 0 0; d = Pad(x, p); f = Flatten(d);"
                               "g = Gemm(f, w) transB=1;" OUTPUT(g, mid),
     {{"IntegerMatMul", 1}, {"Chain", 0}}},
    {"two computed factors",
     INPUT("2,7,9", fine) "t = Transpose(x) perm=[0,2,1]; m = MatMul(x, t);" OUTPUT(m, mid),
     {{"ByteMatMul", 1}, {"FusedMatMul", 0}}},
    {"rows of a table",
     ALL_LEVELS WEIGHT(w, "50,40", fine) "input i i64[3]; y = Gather(w, i); output y",
     {{"Gather", 1}, {"Chain", 1}}},
    {"the operator form",
     INPUT("1,4,5,5", fine)
         WEIGHT(w, "18,4,2,2",
                sym) "weight bias i32[18] = 1000;"
                     "y = QLinearConv(x_q, fine_s, fine_z, w_q, sym_s, sym_z, mid_s, mid_z, bias); output y",
     {{"IntegerConv", 1}, {"Chain", 0}, {"Add", 0}}},
    {"dynamic",
     ALL_LEVELS WEIGHT(w, "20,70", sym) WEIGHT(v, "70,9", sym) "input x f32[2,5,20];" DYNAMIC(
         h, x, w) "r = Relu(h);" DYNAMIC(y, r, v) "output y",
     {{"IntegerMatMul", 2}, {"Extremes", 1}, {"Chain", 0}, {"Mul", 0}}},
};

static void check_network(const FusionCase *test, const char *only) {
    WeftOptions *options = options_for(isa_best());
    weft_options_set_optimize(options, false);
    TestRun want = run_with(test->model, options);
    const char *variant;
    for (size_t place = 0; (options = next_variant(&place, &variant));) {
        if (only && !starts_with(variant, only)) {
            weft_options_free(options);
            continue;
        }
        weft_options_set_threads(options, only ? 3 : 1);
        weft_options_set_schedule(options, &(WeftScheduleOptions){.workers = only ? 16 : 1});
        TestRun got = run_with(test->model, options);
        for (size_t i = 0; weft_program_output_name(want.program, i); i++)
            assert_close(text_of("%s, %s", test->name, variant).text, test_output(&got, i),
                         test_output(&want, i), 0);
        for (size_t i = 0; i < COUNT(test->planned) && test->planned[i].type; i++) {
            int count = count_planned(&got, test->planned[i].type);
            ck_assert_msg(count == test->planned[i].count, "%s: %d of %s", test->name, count,
                          test->planned[i].type);
        }
        test_run_free(&got);
    }
    test_run_free(&want);
}

TEST_EACH(bytes_stay_bytes, networks) {
    check_network(&networks[row], NULL);
}

static const FusionCase large_networks[] = {
    {"tiles of rows",
     INPUT("2,16,30,31", fine) WEIGHT(w, "72,16,3,3", sym)
         WEIGHT(v, "72,1,3,3", sym) "c = Conv(x, w) pads=[1,1,1,1];" QDQ(
             d, c, mid) "e = Conv(d, v) group=72 pads=[1,1,1,1];" QDQ(f, e,
                                                                      neg) "s = Add(f, d);" OUTPUT(s,
                                                                                                   coarse)},
    {"tiles of columns", INPUT("1,24,10,10", fine)
                             WEIGHT(w, "300,24,3,3", sym) "c = Conv(x, w) pads=[1,1,1,1];" OUTPUT(c, coarse)},
    {"tiles of groups",
     INPUT("1,160,9,9", fine) WEIGHT(w, "160,8,3,3", sym) "c = Conv(x, w) group=20;" OUTPUT(c, mid)},
    {"the extremes of many tiles",
     ALL_LEVELS WEIGHT(w, "200,400", sym) WEIGHT(v, "400,9", sym) "input x f32[100,200];" DYNAMIC(h, x, w)
         DYNAMIC(y, h, v) "output y"},
};

TEST_EACH(tiles_meet_on_three_threads, large_networks) {
    check_network(&large_networks[row], isa_name(isa_best()));
}

static const ModelCase cases[] = {
    {"far outside the range",
     "input x f32[5]; weight s f32[] = 0.5; weight z i8[] = 3; y = QuantizeLinear(x, s, z); output y",
     {"f32[5] = 1e30 -1e30 0.25 0.75 -1.25"},
     {"i8[5] = 127 -128 3 5 1"}},
    {"a NaN is not hidden by the range",
     "input x f32[3]; q, s, z = DynamicQuantizeLinear(x); y = IsNaN(s); output y",
     {"f32[3] = 1 nan -2"},
     {"bool[] = 1"}},
    {"a sum that 32 bits would not hold",
     "input q u8[1,40000]; weight w u8[40000,1] = 255; weight s f32[] = 1; x = DequantizeLinear(q, s);"
     "m = DequantizeLinear(w, s); p = MatMul(x, m); weight two f32[] = 2e9; y = Greater(p, two); output y",
     {"u8[1,40000] = 255"},
     {"bool[1,1] = 1"}},
    {"a negative scale reverses the order",
     "input q u8[1,1,2]; weight s f32[] = -1; x = DequantizeLinear(q, s); p = MaxPool(x) kernel_shape=[2];"
     "y = QuantizeLinear(p, s); output y",
     {"u8[1,1,2] = 3 9"},
     {"u8[1,1,1] = 3"}},
};

TEST_EACH(edges, cases) {
    check_model_case(&cases[row]);
}

static const char *const normalizations[] = {"LayerNormalization(x, g, g)",
                                             "RMSNormalization(x, g) epsilon=0.5"};

/* Their sums depend on the instruction set, so it is compared with itself. */
TEST_EACH(normalizations_find_their_extremes, normalizations) {
    Text model = text_of("input x f32[30,600]; weight g f32[600]; n = %s; q, s, z = DynamicQuantizeLinear(n);"
                         "output q s z n",
                         normalizations[row]);
    WeftOptions *plain = options_for(isa_best());
    weft_options_set_optimize(plain, false);
    TestRun want = run_with(model.text, plain), got = run_with(model.text, options_for(isa_best()));
    for (size_t i = 0; i < 4; i++)
        assert_close(normalizations[row], test_output(&got, i), test_output(&want, i), 0);
    ck_assert_int_eq(count_planned(&got, "Extremes"), 0);
    test_run_free(&want);
    test_run_free(&got);
}
