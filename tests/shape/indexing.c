/* Operators that take or give indices. */
#include "support/text_model.h"

#define IN23 "input x f32[2,3];"
#define V23 "f32[2,3] = 1 2 3 4 5 6"
#define SCATTER "input x f32[3]; weight i i64[3] = 0 -1 0; weight u f32[3] = 5 2 3;"
#define BIG "9223372036854775807"

/* clang-format off */
static const ModelCase gathers[] = {
    {"negative indices", IN23 "input i i32[1,2]; y = Gather(x, i) axis=1; output y", {V23, "i32[1,2] = -1 0"}, {"f32[2,1,2] = 3 1 6 4"}},
    {"one fixed index", IN23 "weight i i64[] = -1; a = Gather(x, i); b = Gather(x, i) axis=1; output a b", {V23}, {"f32[3] = 4 5 6", "f32[2] = 3 6"}},
    {"index too high", IN23 "input i i64[1]; y = Gather(x, i); output y", {V23, "i64[1] = 2"}, {"error: index 2 is out of range for an axis of size 2"}},
    {"fixed index too low", IN23 "weight i i64[] = -3; y = Gather(x, i); output y", {V23}, {"error: index -3 is out of range"}},
    {"bad index into one slice", "input x f32[1,2]; weight i i64[1] = 1; h = Gather(x, i); y = Neg(h); output y", {"f32[1,2]"}, {"error: out of range"}},
    {"float indices", IN23 "y = Gather(x, x); output y", {V23}, {"error: indices cannot be of type float32"}},
    {"elements of fewer rows", IN23 "weight i i64[1,4] = 2 0 -2 2; y = GatherElements(x, i) axis=1; output y", {V23}, {"f32[1,4] = 3 1 2 3"}},
    {"elements of more rows", IN23 "weight i i64[3,1] = 0; y = GatherElements(x, i) axis=1; output y", {V23}, {"error: do not fit"}},
    {"tuples", IN23 "weight i i64[2,2] = 1 2 0 -2; y = GatherND(x, i); output y", {V23}, {"f32[2] = 6 2"}},
    {"tuples in a batch", IN23 "weight i i64[2,1] = 2 0; y = GatherND(x, i) batch_dims=1; output y", {V23}, {"f32[2] = 3 4"}},
    {"long tuples", IN23 "weight i i64[3] = 0; y = GatherND(x, i); output y", {V23}, {"error: do not fit"}},
};

static const ModelCase scatters[] = {
    {"the last update wins", "opset 10;" SCATTER "y = Scatter(x, i, u); output y", {"f32[3] = 4"}, {"f32[3] = 3 4 2"}},
    {"reductions", SCATTER "a = ScatterElements(x, i, u) reduction=\"add\"; b = ScatterElements(x, i, u) reduction=\"mul\";"
     "c = ScatterElements(x, i, u) reduction=\"max\"; d = ScatterElements(x, i, u) reduction=\"min\";"
     "e = ScatterElements(x, i, u) reduction=\"mean\"; output a b c d e", {"f32[3] = 4"},
     {"f32[3] = 12 4 6", "f32[3] = 60 4 8", "f32[3] = 5 4 4", "f32[3] = 3 4 2", "f32[3] = 4 4 3"}},
    {"integers", "input x i8[2]; weight i i64[3,1] = 0 0 1; weight u i8[3] = 127 126 -4; a = ScatterND(x, i, u) reduction=\"mean\";"
     "b = ScatterND(x, i, u) reduction=\"min\"; output a b", {"i8[2] = 127 1"}, {"i8[2] = 126 -2", "i8[2] = 126 -4"}},
    {"rows", IN23 "weight i i64[1,1] = 1; weight u f32[1,3] = 7 8 9; y = ScatterND(x, i, u); output y x", {V23}, {"f32[2,3] = 1 2 3 7 8 9", V23}},
    {"in place of a temporary", IN23 "weight i i64[1,1] = 1; weight u f32[1,3] = 7 8 9; h = Neg(x); s = ScatterND(h, i, u); y = Neg(s); output y",
     {V23}, {"f32[2,3] = 1 2 3 -7 -8 -9"}},
    {"updates of the wrong shape", IN23 "weight i i64[1,1] = 1; y = ScatterND(x, i, x); output y", {V23}, {"error: shape [2,3] instead of [1,3]"}},
    {"index out of range", IN23 "weight i i64[2,3] = 2; y = ScatterElements(x, i, x); output y", {V23}, {"error: index 2 is out of range"}},
    {"TensorScatter", "input c f32[2,3,1]; input w i64[2]; weight u f32[2,2,1] = 1 2 3 4; a = TensorScatter(c, u, w) mode=\"circular\";"
     "b = TensorScatter(c, u); output a b", {"f32[2,3,1] = 0", "i64[2] = 1 5"}, {"f32[2,3,1] = 0 1 2 4 0 3", "f32[2,3,1] = 1 2 0 3 4 0"}},
    {"a full cache", "input c f32[2,3,1]; input w i64[2]; weight u f32[2,2,1]; y = TensorScatter(c, u, w); output y",
     {"f32[2,3,1]", "i64[2] = 2 0"}, {"error: a write index is 2, outside 0 .. 1"}},
    {"ReverseSequence", IN23 "input n i64[2]; y = ReverseSequence(x, n) batch_axis=0 time_axis=1; output y", {V23, "i64[2] = 2 3"}, {"f32[2,3] = 2 1 3 6 5 4"}},
    {"time first", IN23 "input n i64[3]; y = ReverseSequence(x, n); output y", {V23, "i64[3] = 0 1 2"}, {"f32[2,3] = 1 2 6 4 5 3"}},
    {"negative length", IN23 "input n i64[3]; y = ReverseSequence(x, n); output y", {V23, "i64[3] = -1"}, {"error: a sequence length is -1"}},
};

static const ModelCase masks[] = {
    {"Trilu", IN23 "weight k i64[] = 1; weight far i64[] = " BIG "; a = Trilu(x, k); b = Trilu(x) upper=0; c = Trilu(x, far); output a b c",
     {V23}, {"f32[2,3] = 0 2 3 0 0 6", "f32[2,3] = 1 0 0 4 5 0", "f32[2,3] = 0"}},
    {"Trilu of a list", "weight x f32[3]; y = Trilu(x); output y", {0}, {"error: rank at least 2"}},
    {"EyeLike", IN23 "y = EyeLike(x) k=1 dtype=6; output y", {V23}, {"i32[2,3] = 0 1 0 0 0 1"}},
    {"EyeLike of no type", IN23 "y = EyeLike(x) dtype=99; output y", {V23}, {"error: cannot be type 99"}},
    {"OneHot", "input i i64[3]; weight d i64[] = 2; weight v f32[2] = 5 7; y = OneHot(i, d, v) axis=0; output y", {"i64[3] = -1 0 2"}, {"f32[2,3] = 5 7 5 7 5 5"}},
    {"old OneHot has no negative indices", "opset 9; input i i64[1]; weight d i64[] = 2; weight v f32[2] = 5 7; y = OneHot(i, d, v); output y", {"i64[1] = -1"}, {"f32[1,2] = 5"}},
    {"Hardmax takes the first", "input x f32[1,2,2]; y = Hardmax(x); output y", {"f32[1,2,2] = 1 1 2 3"}, {"f32[1,2,2] = 1 0 0 1"}},
    {"old Hardmax flattens", "opset 11; input x f32[1,2,2]; y = Hardmax(x); output y", {"f32[1,2,2] = 1 1 2 3"}, {"f32[1,2,2] = 0 0 0 1"}},
};

static const ModelCase selections[] = {
    {"TopK keeps ties in order", "input x f32[5]; weight k i64[1] = 3; a, i = TopK(x, k); b, j = TopK(x, k) largest=0; output a i b j",
     {"f32[5] = 0 7 -0.0 -2 7"}, {"f32[3] = 7 7 0", "i64[3] = 1 4 0", "f32[3] = -2 0 0", "i64[3] = 3 0 2"}},
    {"TopK down columns", "opset 9; input x i32[2,2]; a, i = TopK(x) k=1 axis=0; output a i", {"i32[2,2] = -1 4 3 -2"}, {"i32[1,2] = 3 4", "i64[1,2] = 1 0"}},
    {"k too large", IN23 "weight k i64[1] = 4; a, i = TopK(x, k); output a", {V23}, {"error: cannot take 4"}},
    {"NonZero", IN23 "y = NonZero(x); output y", {"f32[2,3] = 0 2 -0.0 4 0 6"}, {"i64[2,3] = 0 1 1 1 0 2"}},
    {"NonZero of none", "input x bool[2]; y = NonZero(x); output y", {"bool[2] = 0"}, {"i64[1,0]"}},
    {"Compress", IN23 "weight c bool[2] = 0 1; a = Compress(x, c) axis=-1; b = Compress(x, c); output a b", {V23}, {"f32[2,1] = 2 5", "f32[1] = 2"}},
    {"Compress past the end", IN23 "weight c bool[3] = 1; y = Compress(x, c) axis=0; output y", {V23}, {"error: slice 2 of only 2"}},
    {"Compress along no axis", IN23 "weight c bool[1] = 1; y = Compress(x, c) axis=2; output y", {V23}, {"error: axis 2 is out of range"}},
    {"Unique as met", "input x i32[5]; y, i, r, n = Unique(x) sorted=0; output y i r n", {"i32[5] = 2 -1 2 0 -1"},
     {"i32[3] = 2 -1 0", "i64[3] = 0 1 3", "i64[5] = 0 1 0 2 1", "i64[3] = 2 2 1"}},
    {"Unique columns", IN23 "y, i, r, n = Unique(x) axis=1; output y i r n", {"f32[2,3] = 1 1 1 5 4 5"},
     {"f32[2,2] = 1 1 4 5", "i64[2] = 1 0", "i64[3] = 1 0 1", "i64[2] = 1 2"}},
    {"Unique strings", "input x string[3]; y = Unique(x); output y", {"string[3] = \"b\" \"a\" \"b\""}, {"string[2] = \"a\" \"b\""}},
};
/* clang-format on */

TEST_EACH(gathers_cells, gathers) {
    check_model_case(&gathers[row]);
}

TEST_EACH(scatters_cells, scatters) {
    check_model_case(&scatters[row]);
}

TEST_EACH(masks_by_position, masks) {
    check_model_case(&masks[row]);
}

TEST_EACH(selects_by_value, selections) {
    check_model_case(&selections[row]);
}
