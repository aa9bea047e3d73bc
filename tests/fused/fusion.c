/* What the expansions are for: they reach the fused kernels, and a body sees the graph around it. */
#include "support/text_model.h"

#define MERGED "input q f32[2,30,32]; input k f32[2,30,16]; input v f32[2,30,16]; "

/* clang-format off */
static const char *const attentions[] = {
    MERGED "y = Attention(q, k, v) q_num_heads=4 kv_num_heads=2 is_causal=1; output y",
    MERGED "input m bool[2,1,30,30]; y = Attention(q, k, v, m) q_num_heads=4 kv_num_heads=2; output y",
    MERGED "input m i32[2,30]; y = com.microsoft:MultiHeadAttention(k, k, v, , m) num_heads=2 mask_filter_value=-9.0; output y",
    MERGED "weight w f32[16,48]; y = com.microsoft:Attention(k, w) num_heads=2 unidirectional=1; output y",
    MERGED "weight n i32[2] = 29; weight t i32[] = 30;"
           "y = com.microsoft:GroupQueryAttention(q, k, v, , , n, t) num_heads=4 kv_num_heads=2; output y",
};
/* clang-format on */

TEST_EACH(attention_is_one_task, attentions) {
    TestRun run;
    MUST(test_run(&run, text_model("%s", attentions[row]), NULL, NULL));
    ck_assert_int_eq(count_planned(&run, "FusedAttention"), 1);
    ck_assert_int_eq(count_planned(&run, "Softmax"), 0);
    test_run_free(&run);
    check_variants_agree(attentions[row], 1e-5);
}

/* The scores become 0 and log 3, so the weights are 1/4 and 3/4, and then doubled. */
TEST(flex_attention_runs_its_bodies) {
    check_model_case(&(ModelCase){
        "both bodies",
        "input q f32[1,1,1,1]; weight v f32[1,1,2,1] = 4 8; weight term f32[2] = 0 1.0986123;"
        "y = ai.onnx.preview:FlexAttention(q, v, v) score_mod={ input s f32[1,1,1,2]; t = Add(s, term); output t }"
        " prob_mod={ input p f32[1,1,1,2]; d = Add(p, p); output d }; output y",
        {"f32[1,1,1,1] = 0"},
        {"f32[1,1,1,1] = 14"}});
}
