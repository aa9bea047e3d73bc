#include "helpers.h"

/* Two sequences, three heads of 20, from one projection. */
#define HEADS(length)                                                                                        \
    "input x f32[2," length ",180]; weight split i64[4] = 0 0 3 20; weight joined i64[3] = 0 0 60;"          \
    "weight s f32[] = 0.47; weight zero f32[] = 0; weight low f32[] = -3e38; weight never f32[] = -inf;"     \
    "q0, k0, v0 = Split(x) axis=2 num_outputs=3; q1 = Reshape(q0, split); k1 = Reshape(k0, split);"          \
    "v1 = Reshape(v0, split); q = Transpose(q1) perm=[0,2,1,3]; k = Transpose(k1) perm=[0,2,3,1];"           \
    "v = Transpose(v1) perm=[0,2,1,3]; "
#define GUARDED "p0 = Softmax(masked); bad = IsNaN(p0); p = Where(bad, zero, p0); "
#define MERGED "o = MatMul(p, v); t = Transpose(o) perm=[0,2,1,3]; y = Reshape(t, joined); output y"
#define ALL_FUSED                                                                                            \
    {                                                                                                        \
        {"FusedAttention", 1}, {"Softmax"}, {"Transpose"}, {                                                 \
            "Split"                                                                                          \
        }                                                                                                    \
    }
#define CAUSAL(length, diagonal)                                                                             \
    "weight ones bool[" length "," length "] = 1; weight d i64[] = " diagonal                                \
    "; seen = Trilu(ones, d) upper=0; "

static const FusionCase cases[] = {
    {"PyTorch's, with a padding mask",
     HEADS("7") "input seen bool[2,1,1,7]; qs = Mul(q, s); ks = Mul(k, s); scores = MatMul(qs, ks);"
                "mask = Where(seen, zero, never); masked = Add(scores, mask);" GUARDED MERGED,
     ALL_FUSED},
    {"keys transposed as a flat stack",
     HEADS(
         "5") "weight flat i64[3] = 6 5 20; weight back i64[4] = 2 3 20 5; k2 = Transpose(k1) perm=[0,2,1,3];"
              "k3 = Reshape(k2, flat); k4 = Transpose(k3) perm=[0,2,1]; k5 = Reshape(k4, back);"
              "masked = MatMul(q, k5);" GUARDED MERGED,
     ALL_FUSED},
    {"causal, and long enough to skip keys",
     HEADS("170") CAUSAL(
         "170", "0") "scores = MatMul(q, k); scaled = Div(scores, s); masked = Where(seen, scaled, low);"
                     "p = Softmax(masked);" MERGED,
     ALL_FUSED},
    {"queries that see nothing give zeros",
     HEADS("90")
         CAUSAL("90", "-3") "scores = MatMul(q, k); masked = Where(seen, scores, never);" GUARDED MERGED,
     ALL_FUSED},
    {"or weigh all keys alike",
     HEADS("90")
         CAUSAL("90", "-3") "hidden = Not(seen); scores = MatMul(q, k); masked = Where(hidden, low, scores);"
                            "p = Softmax(masked);" MERGED,
     ALL_FUSED},
    {"a transposed bias, a mask, and then a factor",
     HEADS(
         "6") "input bias0 f32[6,6,3]; input mask f32[2,1,1,6]; bias = Transpose(bias0) perm=[2,0,1];"
              "scores = MatMul(q, k); a = Add(bias, scores); b = Add(a, mask); c = Mul(b, s); p = Softmax(c);" MERGED,
     {{"FusedAttention", 1}, {"Softmax"}}},
    {"one query, with keys shared by groups of heads",
     "input q f32[1,6,1,16]; input k0 f32[1,2,1,33,16]; input v0 f32[1,2,1,33,16]; weight wide i64[5] = 1 2 3 33 16;"
     "weight flat i64[4] = 1 6 33 16; k1 = Expand(k0, wide); k2 = Reshape(k1, flat); k = Transpose(k2) perm=[0,1,3,2];"
     "v1 = Expand(v0, wide); v = Reshape(v1, flat); scores = MatMul(q, k); p = Softmax(scores); y = MatMul(p, v); output y",
     {{"FusedAttention", 1}, {"Expand"}, {"Transpose"}}},
    {"MultiheadAttention's, with the sequence first",
     "input x f32[5,2,3,4,8]; weight first i64[] = 0; weight second i64[] = 1; weight last i64[] = -1;"
     "t = Transpose(x) perm=[2,1,3,0,4]; q = Gather(t, first); k0 = Gather(t, second); v = Gather(t, last);"
     "k = Transpose(k0) perm=[0,1,3,2]; scores = MatMul(q, k); p = Softmax(scores); o = MatMul(p, v);"
     "y = Transpose(o) perm=[2,0,1,3]; output y",
     {{"FusedAttention", 1}, {"Gather"}, {"Transpose"}}},
    {"weights that are an output",
     HEADS("4") "scores = MatMul(q, k); p = Softmax(scores);" MERGED " p",
     {{"FusedAttention"}, {"Softmax", 1}}},
    {"a softmax over the queries",
     HEADS("4") "scores = MatMul(q, k); p = Softmax(scores) axis=2;" MERGED,
     {{"FusedAttention"}}},
    {"a filler that is not low",
     HEADS("4") CAUSAL("4", "0") "scores = MatMul(q, k); masked = Where(seen, scores, s);" GUARDED MERGED,
     {{"FusedAttention"}}},
};

TEST_EACH(fusion, cases) {
    check_fusion_case(&cases[row]);
}
