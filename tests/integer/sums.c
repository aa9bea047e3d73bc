/* Integer sums are exact: they equal those of the float operators, which here have room for them. */
#include "variants.h"

/* Declares `name` as random bytes of up to `span` around the middle of their type, and `name`_real as those
 * less a zero point `name`_zero of the shape `zeros`, which `aligned` lines up. */
static Text bytes_and_zero(const char *kind, const char *name, const char *shape, int span, bool is_signed,
                           const char *zeros, const char *aligned) {
    const char *n = name, *type = is_signed ? "i8" : "u8";
    return text_of(
        "%s %s0 f32[%s]; weight %s1 f32[%s]; weight %s_step f32[] = %g; weight %s_middle %s[] = %d;"
        "%s = QuantizeLinear(%s0, %s_step, %s_middle); %s_zero = QuantizeLinear(%s1, %s_step, %s_middle);"
        "weight %s_shape i64[%s; %s2 = Reshape(%s_zero, %s_shape); %s3 = Cast(%s2) to=1;"
        "%s4 = Cast(%s) to=1; %s5 = Sub(%s4, %s3); %s_real = Cast(%s5) to=11;",
        kind, n, shape, n, zeros, n, 1.0 / span, n, type, is_signed ? 0 : 128, n, n, n, n, n, n, n, n, n,
        aligned, n, n, n, n, n, n, n, n, n, n, n, n);
}

static void check_sums(const char *name, const char *operands, const char *integer, const char *real) {
    TestRun want = run_with(text_of("%s r = %s; y = Cast(r) to=6; output y", operands, real).text,
                            options_for(ISA_BASELINE));
    const char *variant;
    size_t place = 0;
    for (WeftOptions *options; (options = next_variant(&place, &variant));) {
        TestRun got = run_with(text_of("%s y = %s; output y", operands, integer).text, options);
        assert_close(text_of("%s, %s", name, variant).text, test_output(&got, 0), test_output(&want, 0), 0);
        test_run_free(&got);
    }
    test_run_free(&want);
}

static const struct {
    const char *name, *x, *w, *attributes;
} convolutions[] = {
    {"pointwise, with every remainder of rows", "1,36,1,13", "70,36,1,1", ""},
    {"pointwise, with a ragged depth", "2,67,3,7", "24,67,1,1", ""},
    {"strided pointwise", "1,40,5,6", "48,40,1,1", "strides=[2,2]"},
    {"padded", "1,16,6,7", "33,16,3,3", "pads=[1,1,1,1]"},
    {"a stem", "1,3,11,13", "16,3,7,7", "pads=[3,3,2,3] strides=[2,2]"},
    {"one input", "1,1,5,5", "3,1,2,3", "pads=[0,2,1,0]"},
    {"dilated past the image", "1,5,4,5", "7,5,3,3", "dilations=[3,6] pads=[3,6,3,6]"},
    {"windows of only padding", "1,2,2,2", "2,2,1,2", "pads=[2,3,1,4] strides=[1,2]"},
    {"groups", "1,16,4,4", "40,8,3,3", "group=2 pads=[1,1,1,1]"},
    {"pointwise groups", "1,12,3,3", "51,4,1,1", "group=3"},
    {"narrow groups", "1,24,4,4", "24,4,3,3", "group=6 pads=[1,1,1,1]"},
    {"two outputs for each input", "1,8,4,4", "16,1,3,3", "group=8"},
    {"one axis", "2,6,40", "5,6,5", "strides=[3] dilations=[2] pads=[4,1]"},
    {"three axes", "1,3,4,4,5", "4,3,2,3,2", "strides=[2,1,2] pads=[1,1,0,0,1,1]"},
    {"depthwise", "2,70,5,6", "70,1,3,3", "group=70 pads=[1,1,1,1]"},
    {"depthwise and strided", "1,17,9,8", "17,1,5,5", "group=17 pads=[2,2,2,2] strides=[2,2]"},
    {"depthwise, with taps far apart", "1,4,6,7", "4,1,3,3", "group=4 dilations=[7,9] pads=[7,9,7,9]"},
    {"depthwise, in several boxes", "1,2,9,141", "2,1,2,3", "group=2 dilations=[2,2] pads=[1,1,1,1]"},
    {"depthwise on one axis", "1,5,33", "5,1,4", "group=5 strides=[2] pads=[3,0]"},
    {"depthwise on three axes", "1,3,4,3,4", "3,1,2,2,3", "group=3 dilations=[2,1,1] pads=[1,0,1,1,1,1]"},
};

/* The rows take turns with the types, with small weights, and with a zero point for each filter. */
TEST_EACH(convolutions_are_exact, convolutions) {
    const char *w = convolutions[row].w, *attributes = convolutions[row].attributes;
    int rank = 1;
    for (const char *c = w; *c; c++)
        rank += *c == ',';
    for (size_t turn = row; turn < (size_t)row + 2; turn++) {
        Text filters = text_of("%.*s", turn % 3 ? (int)strcspn(w, ",") : 0, w);
        Text aligned = text_of("%d] = -1%.*s", rank, 2 * (rank - 1), " 1 1 1 1");
        Text operands = text_of(
            "%s %s", bytes_and_zero("input", "x", convolutions[row].x, 140, turn % 4 > 1, "", "1] = 1").text,
            bytes_and_zero("weight", "w", w, turn % 2 ? 140 : 40, turn % 5 > 1, filters.text, aligned.text)
                .text);
        check_sums(convolutions[row].name, operands.text,
                   text_of("ConvInteger(x, w, x_zero, w_zero) %s", attributes).text,
                   text_of("Conv(x_real, w_real) %s", attributes).text);
    }
}

static const struct {
    const char *name, *a, *b, *a_zeros, *a_aligned;
} products[] = {
    {"one row", "130", "130,150", "", "1] = 1"},
    {"blocks of 32 rows, and a rest above 16", "3,17,72", "72,40", "", "1] = 1"},
    {"a zero point for each row", "37,33", "33,9", "37", "2] = -1 1"},
    {"a full tile of rows with zero points of their own", "192,5", "5,3", "192", "2] = -1 1"},
    {"batches", "2,7,40", "2,40,17", "", "1] = 1"},
};

TEST_EACH(products_are_exact, products) {
    Text operands =
        text_of("%s %s",
                bytes_and_zero("input", "a", products[row].a, 140, row % 2, products[row].a_zeros,
                               products[row].a_aligned)
                    .text,
                bytes_and_zero("weight", "b", products[row].b, 140, row / 2 % 2, "", "1] = 1").text);
    check_sums(products[row].name, operands.text, "MatMulInteger(a, b, a_zero, b_zero)",
               "MatMul(a_real, b_real)");
}

/* Two products of 255 and 65 would not fit a sum of 16 bits, nor four of 255 and 33. */
static const int extreme_weights[] = {-128, -65, -64, -33, -32, 32, 33, 64, 65, 127};

TEST_EACH(extremes_do_not_saturate, extreme_weights) {
    check_sums(
        "extremes",
        text_of("weight a u8[7,64] = 255; weight b i8[64,20] = %d; p = Cast(a) to=11; q = Cast(b) to=11;",
                extreme_weights[row])
            .text,
        "MatMulInteger(a, b)", "MatMul(p, q)");
}
