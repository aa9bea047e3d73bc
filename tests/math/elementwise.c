/* Element-wise operators on small tensors, against values worked out from their definitions. */
#include "support/text_model.h"

#define ONE(type, formula) "input a " type "; y = " formula "; output y"
#define TWO(type, formula) "input a " type "[n]; input b " type "[n]; y = " formula "; output y"
#define SPREAD                                                                                               \
    { "f32[5] = -4 -1 0 0.5 4" }

/* clang-format off */
static const ModelCase cases[] = {
    {"both sides stretch", "input a f32[2,1]; input b f32[3]; y = Sub(a, b); output y", {"f32[2,1] = 10 20", "f32[3] = 1 2 3"}, {"f32[2,3] = 9 8 7 19 18 17"}},
    {"empty stays empty", "input a f32[0,3]; input b f32[1,3]; y = Add(a, b); output y", {0}, {"f32[0,3]"}},
    {"a mismatch names both", "input a f32[2]; input b f32[3]; y = Add(a, b); output y", {0}, {"error: cannot broadcast [2] with [3]"}},
    {"mixed types", "input a f32[2]; input b i64[2]; y = Add(a, b); output y", {0}, {"error: not float32 and int64"}},
    {"old axis", "opset 6; input a f32[2,2]; input b f32[2]; y = Mul(a, b) broadcast=1 axis=0; output y", {"f32[2,2] = 1 2 3 4", "f32[2] = 1 10"}, {"f32[2,2] = 1 2 30 40"}},
    {"integers wrap", TWO("i8", "Add(a, b)"), {"i8[2] = 127 -128", "i8[2] = 1 -1"}, {"i8[2] = -128 127"}},
    {"division truncates", TWO("i32", "Div(a, b)"), {"i32[4] = -7 7 5 -2147483648", "i32[4] = 2 -2 0 -1"}, {"i32[4] = -3 -3 0 -2147483648"}},
    {"floored remainder", TWO("i64", "Mod(a, b)"), {"i64[4] = -7 7 6 1", "i64[4] = 3 -3 -3 0"}, {"i64[4] = 2 -2 0 0"}},
    {"truncated remainder", TWO("f32", "Mod(a, b) fmod=1"), {"f32[2] = -7 7", "f32[2] = 3 -3"}, {"f32[2] = -1 1"}},
    {"real floored remainder", TWO("f32", "ai.graphcore:Remainder(a, b)"), {"f32[3] = -7 7 6", "f32[3] = 3 -3 3"}, {"f32[3] = 2 -2 0"}},
    {"integer powers", TWO("i64", "Pow(a, b)"), {"i64[4] = 3 2 -1 0", "i64[4] = 5 -1 -3 0"}, {"i64[4] = 243 0 -1 1"}},
    {"a real exponent", "input a i32[1]; input b f32[1]; y = Pow(a, b); output y", {"i32[1] = 16", "f32[1] = 0.5"}, {"i32[1] = 4"}},
    {"a 16-bit exponent", "input a f32[1]; input b f16[1]; y = Pow(a, b); output y", {"f32[1] = 3", "f16[1] = 2"}, {"f32[1] = 9"}},
    {"extremes keep NaN", "input a f32[3]; input b f32[3]; y = Max(a, b); z = Min(a, b); output y z", {"f32[3] = nan 1 2", "f32[3] = 0 nan 3"}, {"f32[3] = nan nan 3", "f32[3] = nan nan 2"}},
    {"a long sum", ONE("i32[1]", "Sum(a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a)"), {"i32[1] = 2"}, {"i32[1] = 38"}},
    {"mean", TWO("f16", "Mean(a, b, b)"), {"f16[1] = 1", "f16[1] = 4"}, {"f16[1] = 3"}},
    {"signed functions", "input a i16[3]; n = Neg(a); m = Abs(a); s = Sign(a); r = Relu(a); p = PRelu(a, a); output n m s r p", {"i16[3] = -3 0 2"}, {"i16[3] = 3 0 -2", "i16[3] = 3 0 2", "i16[3] = -1 0 1", "i16[3] = 0 0 2", "i16[3] = 9 0 2"}},
    {"comparisons", "input a i8[3]; input b i8[]; e = Equal(a, b); l = Less(a, b); m = LessOrEqual(a, b); g = Greater(a, b); h = GreaterOrEqual(a, b); output e l m g h", {"i8[3] = -1 0 1", "i8[] = 0"}, {"bool[3] = 0 1 0", "bool[3] = 1 0 0", "bool[3] = 1 1 0", "bool[3] = 0 0 1", "bool[3] = 0 1 1"}},
    {"logic", "input a bool[4]; input b bool[4]; n = Not(a); c = And(a, b); o = Or(a, b); x = Xor(a, b); output n c o x", {"bool[4] = 0 0 1 1", "bool[4] = 0 1 0 1"}, {"bool[4] = 1 1 0 0", "bool[4] = 0 0 0 1", "bool[4] = 0 1 1 1", "bool[4] = 0 1 1 0"}},
    {"xnor", TWO("u8", "ai.graphcore:BitwiseXnor(a, b)"), {"u8[1] = 12", "u8[1] = 10"}, {"u8[1] = 249"}},
    {"right shift", TWO("i8", "BitShift(a, b) direction=\"RIGHT\""), {"i8[4] = -8 -8 8 8", "i8[4] = 1 9 -1 2"}, {"i8[4] = -4 -1 0 2"}},
    {"left shift", TWO("u8", "BitShift(a, b) direction=\"LEFT\""), {"u8[2] = 129 1", "u8[2] = 1 8"}, {"u8[2] = 2 0"}},
    {"no direction", TWO("u8", "BitShift(a, b)"), {0}, {"error: LEFT or RIGHT"}},
    {"one infinity", ONE("f16[3]", "IsInf(a) detect_positive=0"), {"f16[3] = -inf inf nan"}, {"bool[3] = 1 0 0"}},
    {"strings", "input a string[2]; input b string[]; e = Equal(a, b); weight c string[] = \"no\"; y = Where(e, a, c); output y", {"string[2] = \"x\" \"y\"", "string[] = \"y\""}, {"string[2] = \"no\" \"y\""}},
    {"where", "input c bool[2,1]; input a f32[2]; weight b f32[] = 9; y = Where(c, a, b); output y", {"bool[2,1] = 0 1", "f32[2] = 1 2"}, {"f32[2,2] = 9 9 1 2"}},
    {"old clip", "opset 6; " ONE("f32[5]", "Clip(a) min=-2.0"), SPREAD, {"f32[5] = -2 -1 0 0.5 4"}},
    {"crossed bounds", "input a i32[2]; weight l i32[] = 5; weight h i32[] = 3; y = Clip(a, l, h); z = Clip(a, , h); output y z", {"i32[2] = 1 9"}, {"i32[2] = 3 3", "i32[2] = 1 3"}},
    {"old slopes", "opset 6; input a f32[1,2,2]; weight s f32[2] = 2 3; y = PRelu(a, s); output y", {"f32[1,2,2] = -1"}, {"f32[1,2,2] = -2 -2 -3 -3"}},
    {"selu", ONE("f32[5]", "Selu(a)"), SPREAD, {"f32[5] = -1.725899 -1.111331 0 0.5253505 4.202804"}},
    {"celu", ONE("f32[5]", "Celu(a) alpha=2.0"), SPREAD, {"f32[5] = -1.729329 -0.7869387 0 0.5 4"}},
    {"thresholded", ONE("f32[5]", "ThresholdedRelu(a) alpha=0.5"), SPREAD, {"f32[5] = 0 0 0 0 4"}},
    {"shrink", ONE("f32[5]", "Shrink(a) bias=1.5"), SPREAD, {"f32[5] = -2.5 0.5 0 0 2.5"}},
    {"softsign", ONE("f32[5]", "Softsign(a)"), SPREAD, {"f32[5] = -0.8 -0.5 0 0.333333 0.8"}},
    {"mish", ONE("f32[2]", "Mish(a)"), {"f32[2] = -1 1"}, {"f32[2] = -0.303401 0.865098"}},
    {"gated", "input a f32[1]; input b f32[1]; y = GeGLU(a, b); z = SwiGLU(a, b); output y z", {"f32[1] = 1", "f32[1] = 2"}, {"f32[1] = 1.682689", "f32[1] = 1.462117"}},
    {"a gate does not broadcast", "input a f32[1]; input b f32[2]; y = GeGLU(a, b); output y", {0}, {"error: one shape"}},
    {"unknown approximation", ONE("f32[1]", "Gelu(a) approximate=\"fast\""), {0}, {"error: none or tanh"}},
    {"fused by another optimizer", "input a f32[2]; weight b f32[2] = 0.5; y = com.microsoft:BiasGelu(a, b); f = com.microsoft:FastGelu(a, b); q = com.microsoft:QuickGelu(b); s = com.microsoft:BiasSplitGelu(a, b); output y f q s", {"f32[2] = 1.5 0.5"}, {"f32[2] = 1.9545 0.841345", "f32[2] = 1.954598 0.841192", "f32[2] = 0.350388", "f32[1] = 1.682689"}},
    {"scaled add", "input a f32[1]; weight s f32[] = 3; y = ai.graphcore:ScaledAdd(a, a, s) scale0=7.0 scale1=2.0; output y", {"f32[1] = 2"}, {"f32[1] = 10"}},
    {"constant first", ONE("f32[1]", "ai.graphcore:BinaryConstScalar(a) op=\"Sub\" value=5.0 scalar_in_index=0"), {"f32[1] = 2"}, {"f32[1] = 3"}},
    {"increment", ONE("i32[2]", "ai.graphcore:IncrementMod(a) increment=2.0 modulus=5.0"), {"i32[2] = 1 4"}, {"i32[2] = 3 1"}},
    {"channel bias", "input a f32[1,2,2]; weight b f32[2] = 1 2; y = ai.graphcore:AddBias(a, b); output y", {"f32[1,2,2] = 0"}, {"f32[1,2,2] = 1 1 2 2"}},
    {"through eight bits", "input a f16[2]; weight e i32[] = 1; q = ai.graphcore:Pow2ScaleThenCast(a, e) to=\"FLOAT8_143\"; y = ai.graphcore:CastThenPow2Scale(q, e) to=12; output y", {"f16[2] = 1.05 500"}, {"f16[2] = 4 480"}},
    {"image", "input a u8[1,3]; weight o f32[3] = 1 2 3; y = ai.graphcore:NormalizeImage(a, o, o) scale=0.5; output y", {"u8[1,3] = 10"}, {"f32[1,4] = 4 6 6 0"}},
    {"a loss scale", "input f f32[]; input few u32[2]; input many u32[2]; a = ai.graphcore:LossScaleUpdate(f, few) updateFactorDType=1; b = ai.graphcore:LossScaleUpdate(f, many) updateFactorDType=10; output a b", {"f32[] = 8", "u32[2] = 20000000 1", "u32[2] = 20000000 3"}, {"f32[] = 16", "f16[] = 4"}},
    {"from strings", "input a string[3]; y = Cast(a) to=1; output y", {"string[3] = \"1e-1\" \"-INF\" \"NaN\""}, {"f32[3] = 0.1 -inf nan"}},
    {"to strings", "input a f32[3]; y = Cast(a) to=8; output y", {"f32[3] = 0.1 314.15927 inf"}, {"string[3] = \"0.1\" \"314.15927\" \"INF\""}},
    {"long integers as text", "input a string[1]; weight like i64[1] = 0; n = CastLike(a, like); y = Cast(n) to=8; output y", {"string[1] = \"-9007199254740993\""}, {"string[1] = \"-9007199254740993\""}},
    {"words are no numbers", "input a string[1]; y = Cast(a) to=1; output y", {"string[1] = \"12 apples\""}, {"error: '12 apples' is not a number"}},
    {"no such type", ONE("f32[1]", "Cast(a) to=99"), {0}, {"error: cannot be type 99"}},
    {"bits", ONE("f32[1]", "BitCast(a) to=6"), {"f32[1] = 1"}, {"i32[1] = 1065353216"}},
    {"four bits", ONE("uint4[2]", "BitCast(a) to=22"), {"uint4[2] = 15 7"}, {"int4[2] = -1 7"}},
    {"other widths", ONE("f32[1]", "BitCast(a) to=7"), {0}, {"error: different widths"}},
};
/* clang-format on */

TEST_EACH(give_what_they_should, cases) {
    check_model_case(&cases[row]);
}
