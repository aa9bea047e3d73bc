/* The shape, indexing and housekeeping operators of ai.graphcore. */
#include "support/text_model.h"

#define IN23 "input x f32[2,3];"
#define V23 "f32[2,3] = 1 2 3 4 5 6"
#define WINDOW "axes=[1] sizes=[2];"
#define RUNS                                                                                                 \
    "input s f32[3,1]; input d f32[4,1]; input n u32[2]; weight from u32[2] = 1 0; weight to u32[2] = 0 3;"

/* clang-format off */
static const ModelCase cases[] = {
    {"views", IN23 "a = ai.graphcore:Reshape(x) shape=[-1]; b = ai.graphcore:Slice(x) starts=[2] ends=[0] axes=[1] steps=[-1];"
     "c = ai.graphcore:Reverse(x) dimensions=[0,1]; d = ai.graphcore:Subsample(x) strides=[1,2]; output a b c d", {V23},
     {"f32[6] = 1 2 3 4 5 6", "f32[2,2] = 3 2 6 5", "f32[2,3] = 6 5 4 3 2 1", "f32[2,2] = 1 3 4 6"}},
    {"stride of 0", IN23 "y = ai.graphcore:Subsample(x) strides=[0]; output y", {V23}, {"error: stride of 0"}},
    {"windows", IN23 "input o u32[1]; weight u f32[2,2] = 10 20 30 40; a = ai.graphcore:DynamicSlice(x, o) " WINDOW
     "b = ai.graphcore:DynamicUpdate(x, o, u) " WINDOW "c = ai.graphcore:DynamicAdd(x, o, u) " WINDOW
     "d = ai.graphcore:DynamicZero(x, o) " WINDOW "output a b c d", {V23, "u32[1] = 1"},
     {"f32[2,2] = 2 3 5 6", "f32[2,3] = 1 10 20 4 30 40", "f32[2,3] = 1 12 23 4 35 46", "f32[2,3] = 1 0 0 4 0 0"}},
    {"a window on two axes", IN23 "input o i32[2]; weight u f32[2] = 8 9; a = ai.graphcore:DynamicSlice(x, o, u) axes=[1,0] sizes=[2,1];"
     "b = ai.graphcore:DynamicUpdate(x, o, u) axes=[1,0] sizes=[2,1]; output a b", {V23, "i32[2] = 0 1"}, {"f32[2] = 4 5", "f32[2,3] = 1 2 3 8 9 6"}},
    {"a window over the edge", IN23 "input o u32[1]; y = ai.graphcore:DynamicZero(x, o) " WINDOW "output y", {V23, "u32[1] = 2"}, {"error: an offset is 2, outside 0 .. 1"}},
    {"SequenceSlice", RUNS "a = ai.graphcore:SequenceSlice(s, d, n, from, to); b = ai.graphcore:SequenceSlice(s, d, n, from, to) zeroUnused=1; output a b",
     {"f32[3,1] = 1 2 3", "f32[4,1] = 9", "u32[2] = 2 1"}, {"f32[4,1] = 2 3 9 1", "f32[4,1] = 2 3 0 1"}},
    {"a run that is too long", RUNS "y = ai.graphcore:SequenceSlice(s, d, n, from, to); output y", {"f32[3,1]", "f32[4,1]", "u32[2] = 2 2"}, {"error: the end of a run is 5"}},
    {"GroupedGather", "input x f32[2,2,2]; weight i u32[2,1] = 1 0; a = ai.graphcore:GroupedGather(x, i) axis=2 group_size=2;"
     "b = ai.graphcore:GroupedGather(x, i) axis=1 group_size=2; c = ai.graphcore:GroupedGather(x, i); output a b c", {"f32[2,2,2] = 1 2 3 4 5 6 7 8"},
     {"f32[2,2,1] = 2 4 5 7", "f32[2,1,2] = 3 4 5 6", "f32[2,1,2,2] = 5 6 7 8 1 2 3 4"}},
    {"groups along the axis", IN23 "weight i i32[2,1]; y = ai.graphcore:GroupedGather(x, i) group_size=2; output y", {V23}, {"error: do not make 2 groups"}},
    {"ScatterReduce", IN23 "weight i u32[1,3] = 1 0 1; weight s f32[2,3] = 2; a = ai.graphcore:ScatterReduce(x, i) axis_size=3;"
     "b = ai.graphcore:ScatterReduce(x, i) axis_size=2 reduction=\"min\"; c = ai.graphcore:ScatterReduce(x, i, s) axis_size=3 reduction=\"mul\"; output a b c",
     {V23}, {"f32[2,3] = 2 4 0 5 10 0", "f32[2,2] = 2 1 5 4", "f32[2,3] = 4 6 2 10 48 2"}},
    {"slots without updates", "input x i64[2]; weight i u32[2] = 0; a = ai.graphcore:ScatterReduce(x, i) axis_size=2 reduction=\"max\";"
     "b = ai.graphcore:ScatterReduce(x, i) axis_size=2 reduction=\"mul\"; output a b", {"i64[2] = -2 -3"}, {"i64[2] = -2 0", "i64[2] = 6 1"}},
    {"larger initial values", IN23 "weight i u32[2,3] = 0; weight s f32[2,4] = 1; y = ai.graphcore:ScatterReduce(x, i, s) axis=0 axis_size=1; output y",
     {V23}, {"f32[2,4] = 6 8 10 1 1 1 1 1"}},
    {"a smaller index", IN23 "weight i u32[2,1] = 0; y = ai.graphcore:ScatterReduce(x, i) axis=0 axis_size=1 enable_index_broadcast=0; output y",
     {V23}, {"f32[1,1] = 5"}},
    {"the median over no axes", IN23 "y = ai.graphcore:ReduceMedian(x) axes=[] keepdims=0; output y", {V23}, {V23}},
    {"Scale of integers", "input x i32[2]; y = ai.graphcore:Scale(x) scale=1.5; output y", {"i32[2] = 2 -1"}, {"i32[2] = 3 -1"}},
    {"a linear spline in two axes, the second closed", "input x f32[1,2]; weight n i32[2] = 5 2; weight open u8[2] = 1 0;"
     "y, i = ai.graphcore:SplineBasis(x, n, open) degree=1; output y i", {"f32[1,2] = 0.3125 0.75"},
     {"f32[1,4] = 0.375 0.125 0.375 0.125", "i32[1,4] = 6 7 1 2"}},
    {"quadratic and cubic splines", "input x f32[1,1]; weight n i32[1] = 5; weight open u8[1] = 0;"
     "a = ai.graphcore:SplineBasis(x, n, open) degree=2; b = ai.graphcore:SplineBasis(x, n, open) degree=3; output a b", {"f32[1,1] = 0.1"},
     {"f32[1,3] = 0.125 0.75 0.125", "f32[1,4] = 0.020833333 0.47916667 0.47916667 0.020833333"}},
    {"SplineWeighting", "input x f32[2,1]; weight w f32[3,1,1] = 1 10 100; weight p f32[2,2] = 0.75 0.25 0.5 0.5; weight i i32[2,2] = 1 2 0 1;"
     "y = ai.graphcore:SplineWeighting(x, w, p, i); output y", {"f32[2,1] = 1 2"}, {"f32[2,1] = 32.5 11"}},
    {"Sort", IN23 "y, i = ai.graphcore:Sort(x) descending=1; output y i", {"f32[2,3] = 2 3 2 4 5 6"}, {"f32[2,3] = 3 2 2 6 5 4", "i32[2,3] = 1 0 2 2 1 0"}},
    {"the lower median", IN23 "a, i = ai.graphcore:ReduceMedian(x); b, j = ai.graphcore:ReduceMedian(x) axes=[0] keepdims=0; output a i b j",
     {"f32[2,3] = 6 1 4 2 5 3"}, {"f32[1,1] = 3", "i32[1,1] = 5", "f32[3] = 2 1 3", "i32[3] = 1 0 1"}},
    {"buckets", IN23 "weight e f32[2] = 2 5; a = ai.graphcore:Bucketize(x, e); b = ai.graphcore:Bucketize(x, e) right=1; n = Neg(x);"
     "c = ai.graphcore:Histogram(n) levels=[2.0,5.0] absoluteOfInput=1; output a b c", {V23}, {"i32[2,3] = 0 0 1 1 1 2", "i32[2,3] = 0 1 1 1 2 2", "u32[3] = 1 3 2"}},
    {"PackedDataBlock", "input x f32[5,1]; weight from u32[2] = 0 2; weight n u32[2] = 2 3; weight to u32[2] = 4 0; weight k f32[] = 10;"
     "y = ai.graphcore:PackedDataBlock(x, from, n, to, n) maxSequenceLengths=[3] resultSize=6 callbackBatchSize=1 "
     "callback={ input p f32[1,3,1]; s = ReduceSum(p); t = Mul(s, k); r = Add(p, t); output r }; output y",
     {"f32[5,1] = 1 2 3 4 5"}, {"f32[6,1] = 123 124 125 0 31 32"}},
    {"zeros", IN23 "a = ai.graphcore:Zeros() shape=[2] dtype=6; b = ai.graphcore:ZerosLike(x);"
     "c = ai.graphcore:Init() shape=[3] data_type=11 tensor_type=0 init_type=1; output a b c", {V23}, {"i32[2] = 0", "f32[2,3] = 0", "f32[3] = 0"}},
    {"Init of strings", "y = ai.graphcore:Init() shape=[3] data_type=17 tensor_type=0 init_type=1; output y", {0}, {"error: data_type 17"}},
    {"identities", IN23 "a = ai.graphcore:Nop(x); b = ai.graphcore:TensorRemap(a, x) remap_type=0; c = ai.graphcore:AutoLossScaleProxy(b);"
     "y = ai.graphcore:PrintTensor(c) title=\"c\"; output y", {V23}, {V23}},
    {"AllReduce", IN23 "weight w f32[2,3] = 1; a, b = ai.graphcore:AllReduce(x, w) ipus=[0,1]; output a b", {V23}, {"f32[2,3] = 2 3 4 5 6 7", "f32[2,3] = 2 3 4 5 6 7"}},
    {"AllReduce by product", IN23 "y = ai.graphcore:AllReduce(x) ipus=[0] __collectiveOperator=2; output y", {V23}, {"error: can only add"}},
    {"going on", "input c bool[]; = ai.graphcore:Abort(c); = ai.graphcore:RemoteCodeLoad() graphId=\"g\"; y = Not(c); output y", {"bool[] = 0"}, {"bool[] = 1"}},
    {"Abort", "input c bool[]; = ai.graphcore:Abort(c); y = Not(c); output y", {"bool[] = 1"}, {"error: stopped the run"}},
};
/* clang-format on */

TEST_EACH(graphcore, cases) {
    check_model_case(&cases[row]);
}
