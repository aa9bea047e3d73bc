/* ONNX Runtime's fused and quantized layers. The wanted numbers are its own. */
#include "support/text_model.h"

/* clang-format off */
static const ModelCase cases[] = {
    {"a skip",
     "input x f32[1,2,3]; input s f32[2,3]; input g f32[3]; input e f32[3]; input b f32[3]; "
     "y, m, d, t = com.microsoft:SkipLayerNormalization(x, s, g, e, b) epsilon=0.01; output y t",
     .outputs = {"f32[1,2,3] = 0.718112 -0.632887 -0.850679 0.348497 -0.378534 -1.1121",
                 "f32[1,2,3] = 0.721465 -0.269058 0.068312 1.59082 1.35954 -1.37583"}},
    {"a simplified skip",
     "input x f32[1,2,3]; input s f32[2,3]; input g f32[3]; input e f32[3]; input b f32[3]; "
     "y, m, d, t = com.microsoft:SkipSimplifiedLayerNormalization(x, s, g, b); output y t",
     .outputs = {"f32[1,2,3] = 1.18141 -0.092158 0.03455 0.804081 0.143738 -0.214788",
                 "f32[1,2,3] = 0.721465 -0.269058 0.068312 1.59082 1.35954 -1.37583"}},
    {"simplified",
     "input x f32[2,3]; input g f32[3]; y = SimplifiedLayerNormalization(x, g) epsilon=0.1; output y",
     .outputs = {"f32[2,3] = -0.564934 0.381267 -0.800416 -0.160976 -0.895107 0.718386"}},
    {"embeddings",
     "weight i i32[2,2] = 2 0 1 1; weight s i32[2,2] = 0 1 1 0; input w f32[3,3]; input p f32[4,3]; "
     "input t f32[2,3]; input g f32[3]; input b f32[3]; weight m i32[2,2] = 1 0 1 1; "
     "y, n, u = com.microsoft:EmbedLayerNormalization(i, s, w, p, t, g, b, m); output y n u",
     .outputs = {"f32[2,2,3] = 0.013786 0.170233 -0.016783 -0.089464 0.427283 -1.34374 -0.075139 -0.001349 0.312006 "
                 "-0.079065 -0.006571 0.31771",
                 "i32[2] = 1 2",
                 "f32[2,2,3] = 1.22221 -0.57565 -1.25321 0.730299 -0.99861 0.300089 0.299513 -0.409099 -2.07432 "
                 "1.81631 1.23482 -0.225734"}},
    {"given positions",
     "weight i i32[1,2] = 2 0; input w f32[3,3]; input p f32[4,3]; input g f32[3]; input b f32[3]; "
     "weight at i32[1,2] = 3 1; y, n = com.microsoft:EmbedLayerNormalization(i, , w, p, , g, b, , at); "
     "output y n",
     .outputs = {"f32[1,2,3] = -0.178689 -0.443055 -0.985298 0.15298 -1.49838 -0.712126",
                 "i32[1] = 0"}},
    {"transposed factors",
     "input a f32[2,3,2,1]; input c f32[3,2,2,2]; "
     "y = com.microsoft:FusedMatMul(a, c) alpha=0.5 transA=1 transBatchA=1 transB=1 transBatchB=0; "
     "output y",
     .outputs = {"f32[3,2,1,2] = 0.22688 0.148459 0.427932 -0.503975 -0.355032 0.15255 -0.424425 0.052722 0.007405 "
                 "-0.112104 0.211045 0.122571"}},
    {"Gemm with an activation",
     "input a f32[2,3]; input w f32[2,3]; input c f32[2]; "
     "y = com.microsoft:FusedGemm(a, w, c) transB=1 beta=2.0 activation=\"LeakyRelu\" activation_alpha=0.3; "
     "output y",
     .outputs = {"f32[2,2] = 0.727858 0.415377 1.26224 0.768325"}},
    {"Conv with a sum and a clip",
     "input x f32[1,1,2,3]; input w f32[2,1,2,2]; input b f32[2]; input z f32[1,2,1,2]; "
     "y = com.microsoft:FusedConv(x, w, b, z) activation=\"Clip\" activation_params=[-0.5,0.9]; output y",
     .outputs = {"f32[1,2,1,2] = 0.018881 -0.5 0.630819 0.517327"}},
    {"Conv with parameters",
     "input x f32[1,1,2,3]; input w f32[2,1,2,2]; input b f32[2]; "
     "y = com.microsoft:FusedConv(x, w, b) pads=[0,1,0,0] activation=\"HardSigmoid\" activation_params=[0.4,0.3]; "
     "output y",
     .outputs = {"f32[1,2,1,3] = 0.186297 0.496745 0 0.011949 0.332003 0.131744"}},
    {"an unknown activation",
     "input x f32[1,1,2,3]; input w f32[2,1,2,2]; input b f32[2]; "
     "y = com.microsoft:FusedConv(x, w) activation=\"Shape\"; output y",
     .outputs = {"error: Shape"}},
    {"dynamic quantization",
     "input x f32[2,3]; weight w i8[3,2] = 5 -7 100 3 -20 9; weight ws f32[2] = 0.01 0.02; "
     "input b f32[2]; y = com.microsoft:DynamicQuantizeMatMul(x, w, ws, , b); output y",
     .outputs = {"f32[2,2] = -1.02001 -0.856324 0.156208 -0.981932"}},
    {"integers to floats",
     "weight x u8[2,3] = 3 200 90 17 0 255; weight xs f32[] = 0.02; weight xz u8[] = 100; "
     "weight w i8[3,2] = 5 -7 100 3 -20 9; weight ws f32[2] = 0.01 0.02; weight wz i8[2] = 1 -2; "
     "y = com.microsoft:MatMulIntegerToFloat(x, w, xs, ws, xz, wz); output y",
     .outputs = {"f32[2,2] = 1.9444 0.35 -2.6974 0.648"}},
    {"QGemm",
     "weight x u8[2,3] = 3 200 90 17 0 255; weight xs f32[] = 0.02; weight xz u8[] = 100; "
     "weight w i8[3,2] = 5 -7 100 3 -20 9; weight ws f32[2] = 0.01 0.02; weight wz i8[2] = 0; "
     "weight c i32[2] = 900 -50; weight ys f32[] = 0.011; "
     "y = com.microsoft:QGemm(x, xs, xz, w, ws, wz, c, ys, xz) alpha=0.5; "
     "f = com.microsoft:QGemm(x, xs, xz, w, ws, wz); output y f",
     .outputs = {"u8[2,2] = 196 115 0 130",
                 "f32[2,2] = 1.943 0.3556 -2.703 0.6704"}},
    {"quantized pools",
     "weight x u8[1,2,2,2] = 3 200 90 17 0 255 8 41; weight s f32[] = 0.02; weight z u8[] = 100; "
     "weight ys f32[] = 0.013; a = com.microsoft:QLinearGlobalAveragePool(x, s, z, ys, z); "
     "b = com.microsoft:QLinearAveragePool(x, s, z, ys, z) kernel_shape=[1,2]; output a b",
     .outputs = {"u8[1,2,1,1] = 65 63",
                 "u8[1,2,2,1] = 102 28 142 0"}},
    {"quantized Concat",
     "weight x u8[1,2,2,2] = 3 200 90 17 0 255 8 41; weight s f32[] = 0.02; weight z u8[] = 100; "
     "weight ys f32[] = 0.013; y = com.microsoft:QLinearConcat(ys, z, x, s, z, x, ys, z) axis=1; output y",
     .outputs = {"u8[1,4,2,2] = 0 254 85 0 0 255 0 9 3 200 90 17 0 255 8 41"}},
    {"quantized Softmax",
     "weight x u8[1,2,2,2] = 3 200 90 17 0 255 8 41; weight s f32[] = 0.02; weight z u8[] = 100; "
     "weight ys f32[] = 0.013; weight ps f32[] = 0.00390625; weight pz u8[] = 0; "
     "y = com.microsoft:QLinearSoftmax(x, s, z, ps, pz) axis=1 opset=11; output y",
     .outputs = {"u8[1,2,2,2] = 1 60 7 2 1 181 1 3"}},
    {"four bits, and a partial block",
     "input x f32[1,20]; "
     "weight w u8[2,2,8] = 68 32 130 60 253 230 241 194 107 48 249 14 199 221 1 228 136 117 52 162 15 11 13 4 195 110 216 14 113 224 253 119; "
     "weight s f32[2,2]; weight z u8[2,1] = 55 201; input b f32[2]; "
     "y = com.microsoft:MatMulNBits(x, w, s, z, , b) K=20 N=2 bits=4 block_size=16; output y",
     .outputs = {"f32[1,2] = -8.06245 -2.02199"}},
    {"two bits",
     "input x f32[1,16]; weight w u8[2,1,4] = 176 118 112 235 148 11 213 51; weight s f32[2]; "
     "y = com.microsoft:MatMulNBits(x, w, s) K=16 N=2 bits=2 block_size=16; output y",
     .outputs = {"f32[1,2] = -1.27563 0.174648"}},
    {"zero points as floats",
     "input x f32[1,16]; weight w u8[1,1,8] = 95 151 61 170 216 97 155 145; weight s f32[1]; "
     "weight z f32[1]; y = com.microsoft:MatMulNBits(x, w, s, z) K=16 N=1 bits=4 block_size=16; output y",
     .outputs = {"f32[1,1] = -13.5884"}},
    {"three bits",
     "input x f32[1,16]; weight w u8[1,1,6]; weight s f32[1]; "
     "y = com.microsoft:MatMulNBits(x, w, s) K=16 N=1 bits=3 block_size=16; output y",
     .outputs = {"error: numbers of 3 bits are not supported"}},
    {"a table of four bits",
     "weight w u8[2,8] = 255 201 17 245 124 206 212 88 187 191 44 224 55 83 201 189; "
     "weight i i64[1,1] = 1; weight s f32[2,1]; weight z u8[2,1] = 3 9; "
     "y = com.microsoft:GatherBlockQuantized(w, i, s, z) block_size=16; output y",
     .outputs = {"f32[1,1,16] = -0.647769 -0.647769 -1.94331 -0.647769 -0.971654 2.26719 2.91496 -1.61942 0.647769 "
                 "1.94331 1.94331 1.29554 0 -0.971654 -1.29554 -0.647769"}},
};
/* clang-format on */

TEST_EACH(gives_what_the_reference_does, cases) {
    check_model_case(&cases[row]);
}
