/* Worked by hand from the operators' definitions. ONNX's own cases cover the usual forms. */
#include "support/text_model.h"

#define RESIZE(type, size, attributes)                                                                       \
    "input x " type "; weight s i64[1] = " size "; y = Resize(x, , , s) " attributes "; output y"
#define SAMPLE(attributes)                                                                                   \
    "input x f32[1,1,1,3]; input g f32[1,1,3,2]; y = GridSample(x, g) " attributes "; output y"
#define ROW "f32[1,1,1,3] = 10 20 40"
#define POINTS "f32[1,1,3,2] = 0.5 0  1.5 0  -3 0"

static const ModelCase cases[] = {
    {"linear, half pixel", RESIZE("f32[2]", "4", "mode=\"linear\""), {"f32[2] = 0 4"}, {"f32[4] = 0 1 3 4"}},
    {"linear, corners",
     RESIZE("f64[2]", "5", "mode=\"linear\" coordinate_transformation_mode=\"align_corners\""),
     {"f64[2] = 0 4"},
     {"f64[5] = 0 1 2 3 4"}},
    {"antialiasing",
     RESIZE("f32[4]", "2", "mode=\"linear\" antialias=1 exclude_outside=1"),
     {"f32[4] = 0 7 14 21"},
     {"f32[2] = 5 16"}},
    {"cubic saturates bytes",
     RESIZE("u8[2]", "4", "mode=\"cubic\""),
     {"u8[2] = 0 255"},
     {"u8[4] = 0 58 197 255"}},
    {"nearest moves any type",
     RESIZE("i64[2]", "3", "nearest_mode=\"floor\" coordinate_transformation_mode=\"asymmetric\""),
     {"i64[2] = 7 9"},
     {"i64[3] = 7 7 9"}},
    {"a third takes every third pixel, although float32 rounds it up",
     "input x f32[9]; weight s f32[1] = 0.33333334;"
     "y = Resize(x, , s) nearest_mode=\"floor\" coordinate_transformation_mode=\"asymmetric\"; output y",
     {"f32[9] = 0 1 2 3 4 5 6 7 8"},
     {"f32[3] = 0 3 6"}},
    {"opset 10 rounds up when it shrinks",
     "opset 10; input x f32[4]; weight s f32[1] = 0.6; y = Resize(x, s); output y",
     {"f32[4] = 1 2 3 4"},
     {"f32[2] = 1 3"}},
    {"PopART's rounding for PyTorch",
     RESIZE("f32[4]", "6", "nearest_mode=\"pytorch\""),
     {"f32[4] = 0 1 2 3"},
     {"f32[6] = 0 0 1 2 2 3"}},
    {"an infinity stays in its place",
     RESIZE("f32[2]", "3", "mode=\"linear\" coordinate_transformation_mode=\"align_corners\""),
     {"f32[2] = 1 inf"},
     {"f32[3] = 1 inf inf"}},
    {"cropping extrapolates",
     "input x f32[3]; weight r f32[2] = 0.5 1.5; weight s i64[1] = 3; y = Resize(x, r, , s) mode=\"linear\" "
     "coordinate_transformation_mode=\"tf_crop_and_resize\" extrapolation_value=-1.0; output y",
     {"f32[3] = 1 2 3"},
     {"f32[3] = 2 3 -1"}},
    {"the aspect ratio is kept",
     "input x f32[2,4]; weight s i64[2] = 2 2; y = Resize(x, , , s) keep_aspect_ratio_policy=\"not_larger\"; z = Shape(y); output z",
     {0},
     {"i64[2] = 1 2"}},
    {"Upsample of opset 7",
     "opset 7; input x f32[1,2]; y = Upsample(x) scales=[1.0,2.0] mode=\"linear\"; output y",
     {"f32[1,2] = 0 4"},
     {"f32[1,4] = 0 2 4 4"}},
    {"Resize of opset 10",
     "opset 10; input x f32[4]; weight s f32[1] = 0.5; y = Resize(x, s); output y",
     {"f32[4] = 1 2 3 4"},
     {"f32[2] = 1 3"}},
    {"an unknown mode", RESIZE("f32[2]", "4", "mode=\"lanczos\""), {0}, {"error: unknown mode 'lanczos'"}},
    {"a negative size", RESIZE("f32[2]", "-4", ""), {0}, {"error: cannot become"}},
    {"no scales", "input x f32[2]; y = Resize(x); output y", {0}, {"error: either scales or sizes"}},

    {"zeros outside", SAMPLE("align_corners=1"), {ROW, POINTS}, {"f32[1,1,1,3] = 30 20 0"}},
    {"the border outside",
     SAMPLE("align_corners=1 padding_mode=\"border\""),
     {ROW, POINTS},
     {"f32[1,1,1,3] = 30 40 10"}},
    {"a reflection outside",
     SAMPLE("align_corners=1 padding_mode=\"reflection\""),
     {ROW, POINTS},
     {"f32[1,1,1,3] = 30 30 40"}},
    {"cubic samples",
     SAMPLE("align_corners=1 padding_mode=\"border\" mode=\"cubic\""),
     {ROW, POINTS},
     {"f32[1,1,1,3] = 30.9375 41.875 10"}},
    {"a grid of another rank",
     "input x f32[1,1,2,2]; input g f32[1,2,2]; y = GridSample(x, g); output y",
     {0},
     {"error: does not fit"}},
    {"AffineGrid",
     "input t f32[1,2,3]; weight s i64[4] = 1 1 1 2; y = AffineGrid(t, s); output y",
     {"f32[1,2,3] = 2 0 1  0 1 5"},
     {"f32[1,1,2,2] = 0 5 2 5"}},
    {"DeformConv",
     "input x f32[1,1,1,3]; input o f32[1,4,1,2]; weight w f32[1,1,1,2] = 1 100; y = DeformConv(x, w, o); output y",
     {ROW, "f32[1,4,1,2] = 0 0  0.5 0  0 0  0 1"},
     {"f32[1,1,1,2] = 2015 20"}},

    {"RoiAlign",
     "input x f32[1,1,1,3]; input r f32[1,4]; input i i64[1]; y = RoiAlign(x, r, i) output_width=2 sampling_ratio=1; output y",
     {ROW, "f32[1,4] = 0.5 0 2.5 1", "i64[1] = 0"},
     {"f32[1,1,1,2] = 15 30"}},
    {"RoiAlign of an image that is not there",
     "input x f32[1,1,1,3]; input r f32[1,4]; input i i64[1]; y = RoiAlign(x, r, i); output y",
     {ROW, "f32[1,4] = 0", "i64[1] = 1"},
     {"error: region 0 is of image 1"}},
    {"MaxRoiPool",
     "input x f32[1,1,1,3]; input r f32[1,5]; y = MaxRoiPool(x, r) pooled_shape=[1,2]; output y",
     {ROW, "f32[1,5] = 0 0 0 2 0"},
     {"f32[1,1,1,2] = 20 40"}},
    {"NonMaxSuppression",
     "input b f32[1,3,4]; input s f32[1,1,3]; weight n i64[1] = 9; weight t f32[1] = 0.5; y = NonMaxSuppression(b, s, n, t); output y",
     {"f32[1,3,4] = 0 0 2 2  2 2.1 0 0  5 5 6 6", "f32[1,1,3] = 0.5 0.9 0.7"},
     {"i64[2,3] = 0 0 1  0 0 2"}},

    {"Col2Im sums overlaps",
     "input x f32[1,2,3]; weight i i64[1] = 3; weight k i64[1] = 2; y = Col2Im(x, i, k) pads=[1,0]; output y",
     {"f32[1,2,3] = 1 2 3 10 20 30"},
     {"f32[1,1,3] = 12 23 30"}},
    {"Col2Im with too few blocks",
     "input x f32[1,2,3]; weight i i64[1] = 9; weight k i64[1] = 2; y = Col2Im(x, i, k); output y",
     {0},
     {"error: do not cover"}},
    {"MaxUnpool",
     "input x f32[1,1,2]; input i i64[1,1,2]; y = MaxUnpool(x, i) kernel_shape=[2] strides=[2]; output y",
     {"f32[1,1,2] = 5 6", "i64[1,1,2] = 1 2"},
     {"f32[1,1,4] = 0 5 6 0"}},
};

TEST_EACH(sampling_follows_the_definitions, cases) {
    check_model_case(&cases[row]);
}

TEST(resizing_agrees_everywhere) {
    check_variants_agree(
        "input x f32[2,19,21,37]; weight w f32[24,19,1,1]; weight s f32[4] = 1 1 2.5 0.6; c = Conv(x, w);"
        "y = Resize(c, , s) mode=\"cubic\" antialias=1; output y",
        1e-5);
}
