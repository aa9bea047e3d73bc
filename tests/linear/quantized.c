#include "helpers.h"

#define QLINEAR(type)                                                                                        \
    "input a " type "[1,2]; input b " type                                                                   \
    "[2,2]; weight half f32[] = 0.5; weight each f32[2] = 1 100; weight one f32[] = 1;"                      \
    "weight z " type "[] = 2; y = QLinearMatMul(a, half, z, b, each, z, one, z); output y"

static const ModelCase cases[] = {
    {"extremes do not saturate",
     "input a u8[1,4]; input b i8[4,1]; y = MatMulInteger(a, b); output y",
     {"u8[1,4] = 255", "i8[4,1] = -128"},
     {"i32[1,1] = -130560"}},
    {"vectors", "input a i8[2]; y = MatMulInteger(a, a); output y", {"i8[2] = -3 4"}, {"i32[] = 25"}},
    {"no depth",
     "input a i8[1,0]; input b i8[0,2]; y = MatMulInteger(a, b); output y",
     {0},
     {"i32[1,2] = 0"}},
    {"a zero point of another type",
     "input a u8[1,1]; input z i8[]; y = MatMulInteger(a, a, z); output y",
     {0},
     {"error: must be uint8 like its matrix"}},
    {"too many zero points",
     "input a u8[2,2]; input z u8[3]; y = MatMulInteger(a, a, , z); output y",
     {0},
     {"error: the zero points [3] do not fit"}},
    {"rounds to even, and saturates",
     QLINEAR("u8"),
     {"u8[1,2] = 3 4", "u8[2,2] = 3 9 4 9"},
     {"u8[1,2] = 4 255"}},
    {"signed", QLINEAR("i8"), {"i8[1,2] = 3 4", "i8[2,2] = -1 -9 0 -9"}, {"i8[1,2] = -2 -128"}},
};

TEST_EACH(operators, cases) {
    check_model_case(&cases[row]);
}

static const struct {
    const char *a, *b, *a_zeros, *b_zeros;
} shapes[] = {
    {"150,131", "131,400", "", ""},
    {"2,9,70", "70,33", "2,9,1", "33"},
    {"3,1,5,6", "2,6,65", "5,1", "2,1,65"},
};

/* Declares `name` as random bytes, and `name`_wide as the same in int32. */
static Text random_bytes(const char *name, const char *shape, bool is_signed) {
    return text_of(
        "input %s0 f32[%s]; %s1 = Mul(%s0, span); %s2 = Cast(%s1) to=6; %s = Cast(%s2) to=%d; %s_wide = Cast(%s) to=6;",
        name, shape, name, name, name, name, name, name, is_signed ? WEFT_INT8 : WEFT_UINT8, name, name);
}

TEST_EACH(bytes_agree_with_int32, shapes) {
    for (int signs = 0; signs < 4; signs++) {
        Text model = text_of(
            "weight span f32[] = 128; %s %s %s %s y = MatMulInteger(a, b, za, zb); p = Sub(a_wide, za_wide);"
            "q = Sub(b_wide, zb_wide); want = MatMul(p, q); output y want",
            random_bytes("a", shapes[row].a, signs % 2).text,
            random_bytes("b", shapes[row].b, signs / 2).text,
            random_bytes("za", shapes[row].a_zeros, signs % 2).text,
            random_bytes("zb", shapes[row].b_zeros, signs / 2).text);
        for (Isa isa = 0; isa < ISA_COUNT; isa++) {
            if (!isa_available(isa))
                continue;
            TestRun run = run_with(model.text, options_for(isa));
            assert_close(isa_name(isa), test_output(&run, 0), test_output(&run, 1), 0);
            test_run_free(&run);
        }
    }
}
