/* Operators that move elements: small cases worked out by hand, and what they refuse. */
#include "support/text_model.h"

#define X23 "weight x f32[2,3] = 1 2 3 4 5 6;"
#define IN23 "input x f32[2,3];"
#define V23 "f32[2,3] = 1 2 3 4 5 6"
#define BIG "9223372036854775807"

/* clang-format off */
static const ModelCase constants[] = {
    {"every kind of Constant",
     "a = Constant() value_int=3; b = Constant() value_floats=[0.5,2.0]; c = Constant() value_string=\"hi\";"
     "d = Constant() value_ints=[1,2]; e = Constant() value_float=1.5; output a b c d e",
     {0}, {"i64[] = 3", "f32[2] = 0.5 2", "string[] = \"hi\"", "i64[2] = 1 2", "f32[] = 1.5"}},
    {"Constant with two values", "y = Constant() value_int=3 value_float=1.5; output y", {0}, {"error: exactly one value"}},
    {"Shape clamps its range", IN23 "a = Shape(x) start=-9 end=-1; b = Shape(x) start=2 end=1; c = Size(x); output a b c",
     {V23}, {"i64[1] = 2", "i64[0]", "i64[] = 6"}},
    {"ConstantOfShape", "input s i64[2]; a = ConstantOfShape(s); b = ConstantOfShape(s) value=<i32[1] = 7>; output a b",
     {"i64[2] = 1 2"}, {"f32[1,2] = 0", "i32[1,2] = 7"}},
    {"ConstantOfShape of two values", "weight s i64[1] = 2; y = ConstantOfShape(s) value=<i32[2] = 7>; output y",
     {0}, {"error: one element"}},
    {"Range downwards", "input a i32[]; input b i32[]; input c i32[]; y = Range(a, b, c); output y",
     {"i32[] = 10", "i32[] = 3", "i32[] = -3"}, {"i32[3] = 10 7 4"}},
    {"Range of floats", "input a f32[]; input b f32[]; input c f32[]; y = Range(a, b, c); z = Range(b, a, c); output y z",
     {"f32[] = 1", "f32[] = 2.25", "f32[] = 0.5"}, {"f32[3] = 1 1.5 2", "f32[0]"}},
    {"Range that stands still", "weight a i64[] = 0; y = Range(a, a, a); output y", {0}, {"error: the step is 0"}},
    {"float Range that stands still", "weight a f32[] = 0; y = Range(a, a, a); output y", {0}, {"error: no number of steps"}},
    {"Range of mixed types", "weight a f32[] = 1; weight b i32[] = 1; y = Range(a, b, a); output y", {0}, {"error: cannot mix"}},
};

static const ModelCase reshapes[] = {
    {"0 copies and -1 fills", IN23 "weight s i64[3] = 0 -1 1; y = Reshape(x, s); output y", {V23}, {"f32[2,3,1] = 1 2 3 4 5 6"}},
    {"allowzero", "input x f32[2,0]; weight s i64[2] = 0 5; y = Reshape(x, s) allowzero=1; output y", {"f32[2,0]"}, {"f32[0,5]"}},
    {"shape as an attribute", "opset 4;" IN23 "y = Reshape(x) shape=[6]; output y", {V23}, {"f32[6] = 1 2 3 4 5 6"}},
    {"wrong size", X23 "weight s i64[2] = 4 -1; y = Reshape(x, s); output y", {0}, {"error: cannot reshape [2,3] to [4,-1]"}},
    {"two open sizes", X23 "weight s i64[2] = -1 -1; y = Reshape(x, s); output y", {0}, {"error: cannot reshape"}},
    {"size that wraps around to 6", X23 "weight s i64[3] = 2 4611686018427387905 3; y = Reshape(x, s); output y", {0}, {"error: cannot reshape"}},
    {"0 past the rank", X23 "weight s i64[3] = 2 3 0; y = Reshape(x, s); output y", {0}, {"error: cannot copy dimension 2"}},
    {"Flatten at both ends", IN23 "a = Flatten(x) axis=0; b = Flatten(x) axis=2; output a b", {V23},
     {"f32[1,6] = 1 2 3 4 5 6", "f32[6,1] = 1 2 3 4 5 6"}},
    {"Squeeze and Unsqueeze", "opset 11; input x f32[1,2,1]; a = Squeeze(x); b = Squeeze(x) axes=[-1]; c = Unsqueeze(a) axes=[2,0]; output a b c",
     {"f32[1,2,1] = 1 2"}, {"f32[2] = 1 2", "f32[1,2] = 1 2", "f32[1,2,1] = 1 2"}},
    {"Squeeze of a long axis", X23 "weight a i64[1] = 0; y = Squeeze(x, a); output y", {0}, {"error: not of size 1"}},
    {"Unsqueeze twice", X23 "weight a i64[2] = 0 -4; y = Unsqueeze(x, a); output y", {0}, {"error: given twice"}},
    {"Unsqueeze past the limit", X23 "weight a i64[11] = 0; y = Unsqueeze(x, a); output y", {0}, {"error: rank"}},
};

static const ModelCase copies[] = {
    {"Transpose reverses by default", IN23 "y = Transpose(x); output y", {V23}, {"f32[3,2] = 1 4 2 5 3 6"}},
    {"strings move too", "input x string[2,2]; y = Transpose(x); output y", {"string[2,2] = \"a\" \"b\" \"c\" \"d\""},
     {"string[2,2] = \"a\" \"c\" \"b\" \"d\""}},
    {"perm repeats", X23 "y = Transpose(x) perm=[1,1]; output y", {0}, {"error: given twice"}},
    {"perm is short", X23 "y = Transpose(x) perm=[0]; output y", {0}, {"error: perm has 1 axes"}},
    {"DepthToSpace", "input x f32[1,8,1,1]; a = DepthToSpace(x) blocksize=2; b = DepthToSpace(x) blocksize=2 mode=\"CRD\";"
     "c = SpaceToDepth(a) blocksize=2; d = SpaceToDepth(b) blocksize=2 mode=\"CRD\"; output a b c d", {"f32[1,8,1,1] = 0 1 2 3 4 5 6 7"},
     {"f32[1,2,2,2] = 0 2 4 6 1 3 5 7", "f32[1,2,2,2] = 0 1 2 3 4 5 6 7", "f32[1,8,1,1] = 0 1 2 3 4 5 6 7", "f32[1,8,1,1] = 0 1 2 3 4 5 6 7"}},
    {"too few channels", "weight x f32[1,3,2,2]; y = DepthToSpace(x) blocksize=2; output y", {0}, {"error: do not make blocks"}},
    {"odd pixels", "weight x f32[1,1,3,2]; y = SpaceToDepth(x) blocksize=2; output y", {0}, {"error: do not make blocks"}},
    {"no blocksize", "weight x f32[1,1,2,2]; y = SpaceToDepth(x) blocksize=0; output y", {0}, {"error: blocksize of 0"}},
    {"Slice by attributes", "opset 9;" IN23 "y = Slice(x) starts=[1] ends=[99] axes=[1]; output y", {V23}, {"f32[2,2] = 2 3 5 6"}},
    {"Slice with extreme bounds", IN23 "weight s i64[2] = " BIG " 0; weight e i64[2] = -" BIG " " BIG "; weight t i64[2] = -1 " BIG ";"
     "y = Slice(x, s, e, , t); output y", {V23}, {"f32[2,1] = 4 1"}},
    {"Slice of nothing, backwards", "input x f32[0]; weight m i64[1] = -1; weight e i64[1] = -9; y = Slice(x, m, e, , m); output y", {"f32[0]"}, {"f32[0]"}},
    {"Slice by 0", X23 "weight z i64[1] = 0; y = Slice(x, z, z, z, z); output y", {0}, {"error: is 0"}},
    {"Slice of uneven lists", X23 "weight z i64[1] = 0; weight e i64[2] = 1; y = Slice(x, z, e); output y", {0}, {"error: differ in length"}},
    {"Concat skips what is empty", IN23 "weight e f32[0]; weight c f32[2,1] = 7 8; y = Concat(e, x, c) axis=-1; z = Concat(e, x) axis=1; output y z",
     {V23}, {"f32[2,4] = 1 2 3 7 4 5 6 8", V23}},
    {"Concat of misfits", X23 "weight c f32[3,1]; y = Concat(x, c) axis=1; output y", {0}, {"error: cannot join [2,3] and [3,1]"}},
    {"Concat of two types", X23 "weight c f64[2,1]; y = Concat(x, c) axis=1; output y", {0}, {"error: cannot mix"}},
    {"the last part is short", IN23 "a, b = Split(x) axis=1 num_outputs=2; output a b", {V23}, {"f32[2,2] = 1 2 4 5", "f32[2,1] = 3 6"}},
    {"Split into views", IN23 "weight s i64[3] = 1 0 1; a, b, c = Split(x, s); output a b c", {V23}, {"f32[1,3] = 1 2 3", "f32[0,3]", "f32[1,3] = 4 5 6"}},
    {"old Split is even", "opset 13;" X23 "a, b = Split(x) axis=1; output a b", {0}, {"error: equal parts"}},
    {"negative part", X23 "weight s i64[2] = 3 -1; a, b = Split(x, s); output a b", {0}, {"error: do not add up"}},
    {"Expand stretches both ways", "input x f32[2,1]; weight s i64[3] = 2 1 2; y = Expand(x, s); output y", {"f32[2,1] = 1 2"}, {"f32[2,2,2] = 1 1 2 2 1 1 2 2"}},
    {"Expand of a misfit", X23 "weight s i64[1] = 2; y = Expand(x, s); output y", {0}, {"error: cannot broadcast"}},
    {"Tile", "input x f32[2,1]; weight r i64[2] = 2 2; y = Tile(x, r); output y", {"f32[2,1] = 1 2"}, {"f32[4,2] = 1 1 2 2 1 1 2 2"}},
    {"the first Tile", "opset 1; input x f32[1,2]; weight n f32[] = 2; weight a f32[] = 1; y = Tile(x, n, a); output y", {"f32[1,2] = 1 2"}, {"f32[1,4] = 1 2 1 2"}},
    {"Tile that overflows", X23 "weight r i64[2] = " BIG " 1; y = Tile(x, r); output y", {0}, {"error: Tile"}},
    {"negative repeats", X23 "weight r i64[2] = -1 1; y = Tile(x, r); output y", {0}, {"error: cannot repeat -1 times"}},
};

static const ModelCase pads[] = {
    {"modes, past the tensor's own length", "input x f32[3]; weight p i64[2] = 4 1; a = Pad(x, p); b = Pad(x, p) mode=\"reflect\";"
     "c = Pad(x, p) mode=\"edge\"; d = Pad(x, p) mode=\"wrap\"; output a b c d", {"f32[3] = 1 2 3"},
     {"f32[8] = 0 0 0 0 1 2 3 0", "f32[8] = 1 2 3 2 1 2 3 2", "f32[8] = 1 1 1 1 1 2 3 3", "f32[8] = 3 1 2 3 1 2 3 1"}},
    {"attributes", "opset 10;" IN23 "y = Pad(x) pads=[0,-1,1,0] value=9.0; output y", {V23}, {"f32[3,2] = 2 3 5 6 9 9"}},
    {"axes", IN23 "input v f32[]; weight p i64[2] = 1 -2; weight a i64[1] = -1; y = Pad(x, p, v, a); output y", {V23, "f32[] = 9"}, {"f32[2,2] = 9 1 9 4"}},
    {"all is cropped", "input x f32[2]; weight p i64[2] = -3 4; y = Pad(x, p); output y", {"f32[2] = 1 2"}, {"f32[3] = 0"}},
    {"strings", "input x string[1]; weight p i64[2] = 1 0; y = Pad(x, p); output y", {"string[1] = \"a\""}, {"string[2] = \"\" \"a\""}},
    {"CenterCropPad", IN23 "weight s i64[2] = 3 2; y = CenterCropPad(x, s); output y", {V23}, {"f32[3,2] = 1 2 4 5 0 0"}},
    {"too much is cropped", X23 "weight p i64[4] = -3 0 0 0; y = Pad(x, p); output y", {0}, {"error: cannot crop"}},
    {"nothing to mirror", "weight x f32[0]; weight p i64[2] = 1 0; y = Pad(x, p) mode=\"reflect\"; output y", {0}, {"error: nothing to repeat"}},
    {"overflow", X23 "weight p i64[4] = " BIG "; y = Pad(x, p); output y", {0}, {"error: cannot pad by"}},
    {"too few pads", X23 "weight p i64[2] = 1; y = Pad(x, p); output y", {0}, {"error: 2 pads for 2 axes"}},
    {"unknown mode", X23 "weight p i64[4] = 1; y = Pad(x, p) mode=\"mirror\"; output y", {0}, {"error: unknown mode 'mirror'"}},
};
/* clang-format on */

TEST_EACH(makes_constants, constants) {
    check_model_case(&constants[row]);
}

TEST_EACH(changes_shapes, reshapes) {
    check_model_case(&reshapes[row]);
}

TEST_EACH(copies_elements, copies) {
    check_model_case(&copies[row]);
}

TEST_EACH(pads_and_crops, pads) {
    check_model_case(&pads[row]);
}
