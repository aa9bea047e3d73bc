/* Codes from the tables of IEEE 754, ONNX and the OCP microscaling formats. */
#include "ir/numbers.h"
#include "support/test.h"
#include <math.h>

#define SATURATING                                                                                           \
    { 0 }
#define OVERFLOWING                                                                                          \
    { .overflows = true }

static const struct {
    WeftType type;
    CastMode mode;
    double number;
    unsigned code;
    double decoded;
} codes[] = {
    {WEFT_FLOAT16, SATURATING, 65519, 0x7bff, 65504},
    {WEFT_FLOAT16, SATURATING, 65520, 0x7c00, INFINITY},
    {WEFT_FLOAT16, SATURATING, 0x3p-25, 0x0002, 0x1p-23},
    {WEFT_FLOAT16, SATURATING, -0x1p-25, 0x8000, 0},
    {WEFT_BFLOAT16, SATURATING, 1 + 0x1p-8, 0x3f80, 1},
    {WEFT_BFLOAT16, SATURATING, NAN, 0x7fc0, NAN},
    {WEFT_FLOAT8_E4M3FN, SATURATING, INFINITY, 0x7e, 448},
    {WEFT_FLOAT8_E4M3FN, OVERFLOWING, 465, 0x7f, NAN},
    {WEFT_FLOAT8_E4M3FNUZ, SATURATING, -1000, 0xff, -240},
    {WEFT_FLOAT8_E4M3FNUZ, SATURATING, -0.0, 0, 0},
    {WEFT_FLOAT8_E5M2, OVERFLOWING, -1e6, 0xfc, -INFINITY},
    {WEFT_FLOAT8_E5M2FNUZ, OVERFLOWING, 1e6, 0x80, NAN},
    {WEFT_FLOAT8_E8M0, SATURATING, 1.1, 128, 2},
    {WEFT_FLOAT8_E8M0, SATURATING, 0, 0, 0x1p-127},
    {WEFT_FLOAT8_E8M0, OVERFLOWING, INFINITY, 255, NAN},
    {WEFT_FLOAT8_E8M0, {.rounding = ROUND_POWER_DOWN}, 1.9, 127, 1},
    {WEFT_FLOAT8_E8M0, {.rounding = ROUND_POWER_NEAREST}, 1.5, 128, 2},
    {WEFT_FLOAT6_E2M3, SATURATING, 100, 0x1f, 7.5},
    {WEFT_FLOAT6_E3M2, OVERFLOWING, -100, 0x3f, -28},
    {WEFT_FLOAT4_E2M1, SATURATING, 2.5, 0x4, 2},
    {WEFT_INT4, SATURATING, -7.9, 0xf9, -7},
    {WEFT_UINT2, SATURATING, 4, 0, 0},
    {WEFT_INT16, SATURATING, -2.7, 0xfffe, -2},
    {WEFT_BOOL, SATURATING, 0.25, 1, 1},
};

TEST_EACH(numbers_have_their_codes, codes) {
    uint16_t code = 0;
    store_doubles_as(codes[row].mode, codes[row].type, &code, 0, 1, &codes[row].number);
    ck_assert_uint_eq(code, codes[row].code);
    double decoded = load_double(codes[row].type, &code, 0);
    ck_assert(decoded == codes[row].decoded || (isnan(decoded) && isnan(codes[row].decoded)));
}

TEST(integers_keep_all_their_bits) {
    int64_t from = INT64_MAX - 1;
    uint64_t to;
    MUST(weft_tensor_convert(&(WeftTensor){WEFT_INT64, .data = &from},
                             &(WeftTensor){WEFT_UINT64, .data = &to}, &test_error));
    ck_assert_uint_eq(to, INT64_MAX - 1);
    store_double(WEFT_UINT64, &to, 0, 0x3p62);
    ck_assert_uint_eq(to, 3ull << 62);
    ck_assert_int_eq(load_int(WEFT_FLOAT64, &(double){-1e300}, 0), INT64_MIN);
}

TEST(conversion_refuses_what_does_not_fit) {
    WeftTensor two = {WEFT_FLOAT32, SHAPE(2)};
    MUST_FAIL(weft_tensor_convert(&two, &(WeftTensor){WEFT_STRING, SHAPE(2)}, &test_error), WEFT_INVALID,
              "float32 to string");
    MUST_FAIL(weft_tensor_convert(&two, &(WeftTensor){WEFT_INT8, SHAPE(3)}, &test_error), WEFT_INVALID,
              "2 elements to 3");
}
