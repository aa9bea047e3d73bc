/* ONNX's own layers. The wanted numbers are from the onnx package's reference evaluator. */
#include "support/text_model.h"

/* clang-format off */
static const ModelCase cases[] = {
    {"heads that share keys",
     "input q f32[1,2,2,2]; input k f32[1,1,3,2]; input v f32[1,1,3,2]; y = Attention(q, k, v); output y",
     .outputs = {"f32[1,2,2,2] = 0.131724 0.114277 0.204501 0.209033 0.074482 0.028057 -0.077281 -0.277178"}},
    {"causal, with a past",
     "input q f32[1,2,4]; input k f32[1,2,4]; input v f32[1,2,4]; input pk f32[1,2,1,2]; "
     "input pv f32[1,2,1,2]; "
     "y, nk = Attention(q, k, v, , pk, pv) is_causal=1 q_num_heads=2 kv_num_heads=2; output y nk",
     .outputs = {"f32[1,2,4] = -0.343039 -0.88506 0.153955 0.560926 -0.212321 -0.078971 0.26379 0.467867",
                 "f32[1,2,3,2] = -0.740496 -0.830674 -0.704541 0.873024 0.730837 0.152869 -0.772798 0.268594 "
                 "-0.174903 -0.699366 0.225728 -0.228153"}},
    {"a short mask that blinds a query",
     "input q f32[1,2,2,2]; input k f32[1,1,3,2]; input v f32[1,1,3,2]; weight m bool[2,2] = 0 0 1 1; "
     "y, a, b, w = Attention(q, k, v, m) qk_matmul_output_mode=3; output y w",
     .outputs = {"f32[1,2,2,2] = 0 0 -0.146583 -0.529949 0 0 -0.252177 -0.615544",
                 "f32[1,2,2,3] = 0 0 0 0.467145 0.532855 0 0 0 0 0.316018 0.683982 0"}},
    {"lengths, a window and a cap",
     "input q f32[1,2,2,2]; input k f32[1,1,3,2]; input v f32[1,1,3,2]; weight n i64[1] = 2; "
     "y, a, b, s = Attention(q, k, v, , , , n) left_window_size=0 softcap=0.5 qk_matmul_output_mode=2; "
     "output y s",
     .outputs = {"f32[1,2,2,2] = -0.204712 -0.577069 -0.472983 -0.794529 -0.232656 -0.59972 -0.472983 -0.794529",
                 "f32[1,2,2,3] = -0.406082 0.066732 -inf -inf -0.179049 -inf -0.435567 0.210139 -inf -inf 0.38439 -inf"}},
    {"half a past",
     "input q f32[1,2,2,2]; input k f32[1,1,3,2]; input v f32[1,1,3,2]; y = Attention(q, k, v, , k); "
     "output y",
     .outputs = {"error: past_key and past_value go together"}},
    {"no count of heads",
     "input q f32[1,2,4]; input k f32[1,2,4]; input v f32[1,2,4]; y = Attention(q, k, v); output y",
     .outputs = {"error: does not make 0 heads"}},
    {"heads that do not divide",
     "input q f32[1,3,2,2]; input k f32[1,2,3,2]; y = Attention(q, k, k); output y",
     .outputs = {"error: 3 heads of queries cannot share 2"}},
    {"FlexAttention",
     "input q f32[1,2,2,2]; input k f32[1,1,3,2]; input v f32[1,1,3,2]; "
     "y = ai.onnx.preview:FlexAttention(q, k, v) scale=2.0; output y",
     .outputs = {"f32[1,2,2,2] = 0.2317 0.367591 0.391979 0.615148 0.059249 0.08305 -0.33929 -0.626513"}},
    {"rotating halves",
     "input x f32[1,2,4]; input c f32[3,2]; input s f32[3,2]; weight p i64[1,2] = 2 0; "
     "y = RotaryEmbedding(x, c, s, p) num_heads=1; output y",
     .outputs = {"f32[1,2,4] = 0.074164 -0.205667 1.02671 -0.275379 -0.291735 -0.727895 0.53574 -0.636307"}},
    {"rotating some neighbours",
     "input x f32[1,1,2,6]; input c f32[1,2,2]; input s f32[1,2,2]; "
     "y = RotaryEmbedding(x, c, s) interleaved=1 rotary_embedding_dim=4; output y",
     .outputs = {"f32[1,1,2,6] = 0.389053 -0.584444 0.262179 -0.647565 0.596478 -0.602161 0.359632 -0.513624 "
                 "-0.658126 -0.86002 -0.174903 -0.699366"}},
    {"too few angles",
     "input x f32[1,1,2,6]; input c f32[1,2,2]; y = RotaryEmbedding(x, c, c); output y",
     .outputs = {"error: do not rotate 6 numbers"}},
    {"the gated delta rule",
     "input q f32[1,2,4]; input k f32[1,2,4]; input v f32[1,2,4]; input s f32[1,2,2,2]; "
     "input d f32[1,2,4]; input b f32[1,2,1]; "
     "y, t = LinearAttention(q, k, v, s, d, b) q_num_heads=2 kv_num_heads=2; output y t",
     .outputs = {"f32[1,2,4] = 0.137667 -0.703281 -0.124689 -0.36829 0.506699 -0.869325 0.317755 0.102425",
                 "f32[1,2,2,2] = -0.127895 -0.493001 -1.3167 1.55332 -0.24723 -1.21362 -0.348248 0.616178"}},
    {"two queries for each state",
     "input q f32[1,2,4]; input k f32[1,2,2]; input v f32[1,2,1]; "
     "y, t, all = LinearAttention(q, k, v) q_num_heads=2 kv_num_heads=1 update_rule=\"linear\"; output y all",
     .outputs = {"f32[1,2,2] = -0.414148 -0.233107 -0.454599 -0.114789",
                 "f32[1,2,1,2,1] = -0.514904 0.638038 -0.541641 0.531126"}},
    {"a rule without its inputs",
     "input q f32[1,2,4]; input k f32[1,2,4]; input v f32[1,2,4]; "
     "y = LinearAttention(q, k, v) q_num_heads=2 kv_num_heads=2; output y",
     .outputs = {"error: decay goes with the gated rules"}},
    {"a causal convolution",
     "input x f32[1,2,3]; input w f32[2,1,2]; input b f32[2]; input s f32[1,2,2]; "
     "y, t = CausalConvWithState(x, w, b, s) dilation=2 activation=\"silu\"; output y t",
     .outputs = {"f32[1,2,3] = -0.278353 0.011311 -0.27797 -0.234466 -0.008861 -0.278028",
                 "f32[1,2,2] = -0.320806 0.847159 0.596478 -0.602161"}},
    {"groups for few tokens",
     "input x f32[1,2]; input w f32[3,2,2]; weight g i64[1,2] = 2 0; y = GroupedMatMul(x, w, g) transB=1; "
     "output y",
     .outputs = {"f32[1,2,2] = 0.09494 0.491747 0.573293 0.634546"}},
    {"groups for many",
     "input x f32[3,2]; input w f32[2,2,2]; input b f32[2,2]; weight g i32[3,1] = 1 0 1; "
     "y = GroupedMatMul(x, w, g, b); output y",
     .outputs = {"f32[3,1,2] = -0.83686 -1.36107 -0.37421 -0.833141 -1.01739 -1.30374"}},
    {"a negative group",
     "input x f32[1,2]; input w f32[2,2,2]; weight g i32[1,1] = -1; y = GroupedMatMul(x, w, g); output y",
     .outputs = {"error: a group's index is -1"}},
    {"norms of zeros and of huge numbers",
     "weight x f32[3,2] = 0 0 3e30 -4e30 1 1; a = LpNormalization(x); b = LpNormalization(x) p=1; "
     "output a b",
     .outputs = {"f32[3,2] = 0 0 0.6 -0.8 0.707107 0.707107",
                 "f32[3,2] = 0 0 0.428571 -0.571429 0.5 0.5"}},
    {"mean and variance",
     "input x f32[2,2,1,2]; y = MeanVarianceNormalization(x); output y",
     .outputs = {"f32[2,2,1,2] = 1.10561 -0.736691 1.42485 0.412692 0.856419 -1.22534 -0.682972 -1.15457"}},
};
/* clang-format on */

TEST_EACH(gives_what_the_reference_does, cases) {
    check_model_case(&cases[row]);
}
