/* ONNX Runtime's kinds of attention. The wanted numbers are its own. */
#include "support/text_model.h"

/* clang-format off */
static const ModelCase cases[] = {
    {"ends of sequences",
     "input x f32[2,2,2]; input w f32[2,6]; input b f32[6]; weight m i32[2] = 1 2; "
     "y = com.microsoft:Attention(x, w, b, m) num_heads=2; output y",
     .outputs = {"f32[2,2,2] = -0.376411 -1.01846 -0.376411 -1.01846 -1.08691 -1.67678 -1.15128 -1.59636"}},
    {"ends and starts",
     "input x f32[2,2,2]; input w f32[2,6]; input b f32[6]; weight m i32[4] = 2 1 1 0; "
     "y = com.microsoft:Attention(x, w, b, m) num_heads=1 scale=3.0; output y",
     .outputs = {"f32[2,2,2] = -0.029385 -0.544543 -0.029385 -0.544543 -0.636245 -1.3043 -0.636245 -1.3043"}},
    {"a mask for each query",
     "input x f32[2,2,2]; input w f32[2,6]; input b f32[6]; weight m i32[2,2,2] = 1 0 1 1 0 1 1 0; "
     "input s f32[1,1,2,2]; "
     "y = com.microsoft:Attention(x, w, b, m, , s) num_heads=1 mask_filter_value=-2.0; output y",
     .outputs = {"f32[2,2,2] = -0.306454 -0.922925 -0.290572 -0.901235 -1.62745 -1.74134 -0.736363 -1.34844"}},
    {"one way, with a past",
     "input x f32[1,2,2]; input w f32[2,6]; input b f32[6]; input p f32[2,1,1,1,2]; "
     "weight m i32[1,3] = 0 1 1; "
     "y, n = com.microsoft:Attention(x, w, b, m, p) num_heads=1 unidirectional=1; output y n",
     .outputs = {"f32[1,2,2] = -0.668052 1.63769 -0.650578 1.62874",
                 "f32[2,1,1,3,2] = 0.485473 0.150699 -0.104907 0.233161 0.190558 0.212726 -0.740496 -0.830674 "
                 "-0.668052 1.63769 -0.63347 1.61998"}},
    {"wider values",
     "input x f32[2,2,2]; input w f32[2,6]; input b f32[6]; "
     "y = com.microsoft:Attention(x, w, b) num_heads=1 qkv_hidden_sizes=[1,1,4]; output y",
     .outputs = {"f32[2,2,4] = 0.382318 -0.344548 -0.201872 -0.780102 0.382356 -0.344478 -0.201925 -0.780174 0.884418 "
                 "0.884299 -1.28755 -1.59147 0.824885 0.701082 -1.11006 -1.51321"}},
    {"rotation inside",
     "input x f32[2,2,2]; input w f32[2,6]; input b f32[6]; "
     "y = com.microsoft:Attention(x, w, b) num_heads=1 do_rotary=1; output y",
     .outputs = {"error: do_rotary and past_present_share_buffer are not supported"}},
    {"quantized",
     "weight x u8[1,2,2] = 3 200 90 17; weight w i8[2,6] = 5 -7 100 3 -20 9 8 1 -60 44 2 -3; "
     "input b f32[6]; weight xs f32[] = 0.02; weight ws f32[6] = 0.01 0.02 0.01 0.03 0.01 0.02; "
     "weight xz u8[] = 100; y = com.microsoft:QAttention(x, w, b, xs, ws, , xz) num_heads=1; output y",
     .outputs = {"f32[1,2,2] = 0.64289 -0.588669 0.628835 -0.57089"}},
    {"across, with biases",
     "input q f32[1,2,4]; input k f32[1,3,4]; input v f32[1,3,2]; input b f32[10]; "
     "weight m i32[1,3] = 1 0 1; input s f32[1,2,2,3]; "
     "y = com.microsoft:MultiHeadAttention(q, k, v, b, m, s) num_heads=2; output y",
     .outputs = {"f32[1,2,2] = -0.610842 0.216603 -0.687959 0.392696"}},
    {"ready heads",
     "input q f32[1,1,4]; input k f32[1,2,3,2]; input v f32[1,2,3,2]; input b f32[12]; "
     "y = com.microsoft:MultiHeadAttention(q, k, v, b) num_heads=2; output y",
     .outputs = {"f32[1,1,4] = -0.004868 0.084493 -0.431885 -0.217847"}},
    {"a cache",
     "input q f32[1,2,4]; input k f32[1,2,4]; input v f32[1,2,4]; input pk f32[1,2,1,2]; "
     "input pv f32[1,2,1,2]; "
     "y, nk, nv = com.microsoft:MultiHeadAttention(q, k, v, , , , pk, pv) num_heads=2 unidirectional=1; "
     "output y nk nv",
     .outputs = {"f32[1,2,4] = -0.343039 -0.88506 0.153955 0.560926 -0.212321 -0.078971 0.26379 0.467867",
                 "f32[1,2,3,2] = -0.740496 -0.830674 -0.704541 0.873024 0.730837 0.152869 -0.772798 0.268594 "
                 "-0.174903 -0.699366 0.225728 -0.228153",
                 "f32[1,2,3,2] = -0.253073 -0.94774 -0.472983 -0.794529 -0.074306 0.918492 -0.352502 0.079754 "
                 "0.550811 0.937968 0.485473 0.150699"}},
    {"packed together, which only PyTorch confirms",
     "input p f32[1,2,2,3,2]; y = com.microsoft:MultiHeadAttention(p) num_heads=2; output y",
     .outputs = {"f32[1,2,4] = 0.124427 -0.687071 0.109003 -0.33391 0.15797 -0.681037 0.200503 -0.216127"}},
    {"a prompt, with a window",
     "input q f32[1,3,16]; input k f32[1,3,8]; input v f32[1,3,8]; input pk f32[1,1,0,8]; "
     "input pv f32[1,1,0,8]; weight n i32[1] = 2; weight t i32[] = 3; "
     "y, nk, nv = com.microsoft:GroupQueryAttention(q, k, v, pk, pv, n, t) num_heads=2 kv_num_heads=1 local_window_size=2 softcap=0.7; "
     "output y",
     .outputs = {"f32[1,3,16] = -0.713385 0.766852 -0.799857 -0.84862 0.254132 0.646597 -0.162222 0.476248 -0.713385 "
                 "0.766852 -0.799857 -0.84862 0.254132 0.646597 -0.162222 0.476248 0.162008 -0.005139 0.066758 "
                 "0.013421 -0.441248 0.789482 -0.379749 -0.078089 0.05583 0.088497 -0.038355 -0.091137 -0.356904 "
                 "0.772151 -0.353365 -0.010853 0.208578 -0.539006 0.56717 -0.048122 -0.922627 0.099277 0.132076 "
                 "0.378484 0.214585 -0.538092 0.56739 -0.040853 -0.921797 0.109053 0.123986 0.368553"}},
    {"a step for sequences of two lengths",
     "input q f32[2,1,16]; input k f32[2,1,8]; input v f32[2,1,8]; input pk f32[2,1,2,8]; "
     "input pv f32[2,1,2,8]; weight n i32[2] = 2 1; weight t i32[] = 3; "
     "y, nk, nv = com.microsoft:GroupQueryAttention(q, k, v, pk, pv, n, t) num_heads=2 kv_num_heads=1; "
     "output y nv",
     .outputs = {"f32[2,1,16] = 0.423604 0.100949 0.448928 -0.049828 -0.362067 -0.05966 -0.282386 -0.268497 0.405337 "
                 "0.026196 0.459951 0.01045 -0.289925 -0.015442 -0.281162 -0.30958 -0.124808 -0.714363 -0.217912 "
                 "0.152502 -0.210157 0.50354 -0.39315 0.091502 -0.203916 -0.576679 -0.411518 -0.112618 -0.465168 "
                 "0.550771 -0.192408 -0.025145",
                 "f32[2,1,3,8] = 0.174655 0.85976 0.103941 -0.545787 -0.506727 0.634384 0.529128 -0.984083 0.395342 "
                 "-0.953089 0.727404 0.738916 0.344932 -0.039513 -0.700083 -0.249866 0.676331 0.270456 0.537323 "
                 "-0.242903 -0.811515 -0.715893 -0.685973 0.375624 -0.016805 -0.902336 0.04641 0.514458 0.137998 "
                 "0.439058 -0.667214 0.250757 -0.307808 -0.39586 -0.66578 -0.460799 -0.800072 0.6128 0.071225 "
                 "-0.178338 0 0 0 0 0 0 0 0"}},
    {"a roomy cache, and sinks",
     "input q f32[1,1,16]; input k f32[1,1,8]; input v f32[1,1,8]; input pk f32[1,1,3,8]; "
     "input pv f32[1,1,3,8]; weight n i32[1] = 1; weight t i32[] = 2; input s f32[2]; "
     "input b f32[1,1,1,2]; "
     "y, nk, nv = com.microsoft:GroupQueryAttention(q, k, v, pk, pv, n, t, , , , b, s) num_heads=2 kv_num_heads=1; "
     "output y nk",
     .outputs = {"f32[1,1,16] = -0.30983 -0.359135 -0.402211 -0.01865 -0.264943 -0.166099 -0.097647 -0.01504 "
                 "-0.375318 -0.452641 -0.607114 -0.221782 -0.562734 0.149106 -0.042517 -0.09181",
                 "f32[1,1,3,8] = -0.970401 0.231992 -0.179612 -0.195874 0.54815 0.23989 0.635279 0.516337 -0.472983 "
                 "-0.794529 0.550811 0.937968 -0.074306 0.918492 0.485473 0.150699 0 0 0 0 0 0 0 0"}},
    {"packed and rotated",
     "input q f32[1,2,48]; input pk f32[1,1,1,16]; input pv f32[1,1,1,16]; weight n i32[1] = 2; "
     "weight t i32[] = 3; input c f32[4,8]; input s f32[4,8]; "
     "y, nk, nv = com.microsoft:GroupQueryAttention(q, , , pk, pv, n, t, c, s) num_heads=1 kv_num_heads=1 do_rotary=1 smooth_softmax=1; "
     "output y",
     .outputs = {"f32[1,2,16] = -0.295008 -0.280124 -0.035445 0.1408 0.216357 0.241184 -0.06926 0.250523 0.067812 "
                 "0.490649 -0.196027 -0.113912 0.051313 -0.155006 0.575222 0.442193 -0.138648 -0.200884 0.100939 "
                 "0.161783 -0.020737 0.378445 -0.041731 0.103828 -0.118887 0.213834 0.016935 -0.040237 -0.322821 "
                 "-0.334618 0.563682 0.488008"}},
    {"more past than the cache has",
     "input q f32[1,1,16]; input k f32[1,1,8]; input v f32[1,1,8]; input pk f32[1,1,1,8]; "
     "input pv f32[1,1,1,8]; weight n i32[1] = 3; weight t i32[] = 4; "
     "y = com.microsoft:GroupQueryAttention(q, k, v, pk, pv, n, t) num_heads=2 kv_num_heads=1; output y",
     .outputs = {"error: 3 past positions, more than the cache has"}},
    {"a sliding cache, whose last row is then free",
     "input q f32[1,2,24]; input pk f32[1,1,3,8]; input pv f32[1,1,3,8]; weight n i32[1] = 5; weight t"
     " i32[] = 6; input b f32[1,1,2,6]; y, nk, nv = com.microsoft:GroupQueryAttention(q, , , pk, pv, "
     "n, t, , , , b) num_heads=1 kv_num_heads=1 local_window_size=2 sliding_window_cache=1; output y "
     "nk",
     {"f32[1,2,24] = 0.6 -0.8 -0.6 -0.5 -0.6 0.6 0.7 0.2 -0.9 -0.8 -0.3 -0.1 0.2 0 -0.4 -0.6 0.4 0.4 "
      "-0.9 -0.7 -0.1 -0.2 0.7 0 -0.2 -0.1 0.3 0.2 -0.6 0.5 0.5 0.9 0.5 -0.4 -0.3 0.3 0.3 0.4 0.7 -0.4 "
      "0.8 -0.9 -0.8 0.9 0.8 -0.4 -0.7 -0.4",
      "f32[1,1,3,8] = -0.9 0.7 0.3 0.2 -0.5 -0.1 -0.6 0.5 0 -0.9 -0.5 0.4 0 -0.2 -0.5 -0.8 0.2 0.3 0 "
      "0.8 0.8 -0.6 0.2 0.2",
      "f32[1,1,3,8] = -0.5 -0.4 0 0.5 -0.4 0.4 0.3 -0.5 -0.2 0.6 0.7 0.3 -0.9 0.3 -0.5 0.6 0.8 -0.1 0.9"
      " 0.5 -0.3 0.7 -0.2 -0.8",
      "f32[1,1,2,6] = 0.2 0.7 0.3 -0.2 0.8 0 -0.2 -0.7 -0.5 0.4 0.6 -0.4"},
     {"f32[1,2,8] = 0.222304 0.459232 -0.426143 -0.40384 -0.336928 -0.0519198 0.344608 0.177696 "
      "0.525964 -0.00938353 -0.868509 -0.196143 0.183419 -0.262982 0.259125 -0.125964",
      "f32[1,1,3,8] = -0.9 -0.8 -0.3 -0.1 0.2 0 -0.4 -0.6 0.5 -0.4 -0.3 0.3 0.3 0.4 0.7 -0.4 0 0 0 0 0 "
      "0 0 0"}},
    {"a causal convolution",
     "input x f32[1,2,3]; input w f32[2,1,3]; input s f32[1,2,2]; y, t = "
     "com.microsoft:CausalConvWithState(x, w, , s) ndim=1 state_window=0 activation=\"silu\"; output y"
     " t",
     {"f32[1,2,3] = 0.2 0.7 -0.7 -0.4 0 0.1",
      "f32[2,1,3] = -0.2 -0.2 -0.7 0.2 0.8 -0.6",
      "f32[1,2,2] = 0.6 -0.6 -0.9 0.5"},
     {"f32[1,2,3] = -0.065108 -0.163554 0.178834 0.281987 -0.0979486 -0.065108",
      "f32[1,2,2] = 0.7 -0.7 0 0.1"}},
    {"linear attention",
     "input q f32[1,2,4]; input k f32[1,2,2]; input v f32[1,2,2]; input s f32[1,1,2,2]; input d "
     "f32[1,2,1]; input b f32[1,2,1]; y, t = com.microsoft:LinearAttention(q, k, v, s, d, b) "
     "q_num_heads=2 kv_num_heads=1 state_window=0; output y t",
     {"f32[1,2,4] = -0.6 0.5 -0.3 0.1 0.8 0.8 0 -0.6",
      "f32[1,2,2] = -0.5 0.7 0.2 -0.6",
      "f32[1,2,2] = 0.7 0.9 0.9 0.2",
      "f32[1,1,2,2] = 0.9 0.2 0 0.9",
      "f32[1,2,1] = 0.2 0.5",
      "f32[1,2,1] = -0.3 0.6"},
     {"f32[1,2,4] = -0.638684 0.250171 -0.291508 0.0141186 0.925965 1.0839 0.216572 -0.557406",
      "f32[1,1,2,2] = 2.14736 0.602262 -0.510464 1.31382"}},
    {"rotation from an offset",
     "input x f32[1,2,4]; weight p i64[1] = 1; input c f32[3,1]; input s f32[3,1]; "
     "y = com.microsoft:RotaryEmbedding(x, p, c, s); output y",
     .outputs = {"f32[1,2,4] = 0.880458 0.260717 0.617552 0.764916 -0.012274 0.196503 0.235049 0.067973"}},
    {"partial rotation",
     "input x f32[1,1,2,6]; weight p i64[1,2] = 2 1; input c f32[3,2]; input s f32[3,2]; "
     "y = com.microsoft:RotaryEmbedding(x, p, c, s) interleaved=1 rotary_embedding_dim=4 num_heads=1; "
     "output y",
     .outputs = {"f32[1,1,2,6] = -0.194245 0.510966 -0.698257 -0.005008 0.596478 -0.602161 -0.19436 -0.157742 "
                 "-0.641122 -0.846298 -0.174903 -0.699366"}},
};
/* clang-format on */

TEST_EACH(gives_what_the_reference_does, cases) {
    check_model_case(&cases[row]);
}
