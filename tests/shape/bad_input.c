/* Whatever the shapes and numbers, an operator gives a result or a refusal. */
#include "base/common.h"
#include "support/text_model.h"
#include <stdio.h>

/* `x` and `u` are floats and `i` integers, of any shape; `a`, `b` and `c` are lists of integers, and `n` is
 * one. Each # becomes a number. */
/* clang-format off */
static const char *const calls[] = {
    "y = Reshape(x, a) allowzero=#", "y = Flatten(x) axis=#", "y = Squeeze(x, a)", "y = Unsqueeze(x, a)",
    "y = Shape(x) start=# end=#", "y = ConstantOfShape(a)", "weight m i64[] = #; y = Range(n, m, n)",
    "y = Transpose(x) perm=[#,#]", "y = Slice(x, a, b, , c)", "y = Slice(x, a, b, c, a)", "y = Concat(x, u, x) axis=#",
    "y, z = Split(x, a) axis=#", "y, z = Split(x) axis=# num_outputs=2", "y = Expand(x, a)", "y = Tile(x, a)",
    "p = Concat(a, b) axis=0; y = Pad(x, p, u)", "p = Concat(a, b) axis=0; y = Pad(x, p, , c) mode=\"reflect\"",
    "y = CenterCropPad(x, a)", "y = Gather(x, i) axis=#", "y = GatherElements(x, i) axis=#", "y = GatherND(x, i) batch_dims=#",
    "y = ScatterElements(x, i, u) axis=# reduction=\"mean\"", "y = ScatterND(x, i, u)", "y = Trilu(x, n)", "y = EyeLike(x) k=#",
    "y = OneHot(i, n, u) axis=#", "y = Hardmax(x) axis=#", "y, z = TopK(x, n) axis=#", "y = DepthToSpace(x) blocksize=#",
    "y = SpaceToDepth(x) blocksize=#", "y = ReverseSequence(x, a)", "y = TensorScatter(x, u, a) axis=# mode=\"circular\"",
    "y = NonZero(x)", "k = Cast(a) to=9; y = Compress(x, k) axis=#", "y, z = Unique(x) axis=#",
    "s = SplitToSequence(x, n) axis=#; y = ConcatFromSequence(s) axis=# new_axis=#", "s = SplitToSequence(x, a); y = SequenceAt(s, n)",
    "y = TfIdfVectorizer(i) min_gram_length=# max_gram_length=# max_skip_count=# ngram_counts=[0,#] ngram_indexes=[#,#] pool_int64s=[0,1]",
    "y = ai.graphcore:Reverse(x) dimensions=[#]", "y = ai.graphcore:Subsample(x) strides=[#,#]",
    "y = ai.graphcore:DynamicUpdate(x, n, u) axes=[#] sizes=[#]", "y = ai.graphcore:SequenceSlice(x, u, a, b, c)",
    "y = ai.graphcore:GroupedGather(x, i) axis=# group_size=#", "y = ai.graphcore:ScatterReduce(x, i) axis=# axis_size=# reduction=\"max\"",
    "y, z = ai.graphcore:ReduceMedian(x) axes=[#]", "y = ai.graphcore:Bucketize(x, u)",
    /* Layers that expand into these. */
    "y, p, q, s = Attention(x, u, u, x) q_num_heads=# kv_num_heads=# left_window_size=# is_causal=#",
    "y = Attention(x, u, u, , , , a) right_window_size=# softmax_precision=#", "y = ai.onnx.preview:FlexAttention(x, u, u)",
    "y = RotaryEmbedding(x, u, u, i) num_heads=# rotary_embedding_dim=#", "y = GroupedMatMul(x, u, i) transB=#",
    "y, s, t = LinearAttention(x, x, u, , u, u) q_num_heads=# kv_num_heads=# v_num_heads=#",
    "y, s = CausalConvWithState(x, u) dilation=#", "y = LpNormalization(x) axis=#", "y = MeanVarianceNormalization(x) axes=[#]",
    "y, p = com.microsoft:Attention(x, u, , i, u) num_heads=# qkv_hidden_sizes=[#,#,#] unidirectional=#",
    "y = com.microsoft:MultiHeadAttention(x, u, u, x, i) num_heads=#", "y = com.microsoft:RotaryEmbedding(x, i, u, u) num_heads=#",
    "y, k = com.microsoft:GroupQueryAttention(x, x, x, u, u, a, n) num_heads=# kv_num_heads=# local_window_size=#",
    "y, m = com.microsoft:EmbedLayerNormalization(i, , x, x, , u, u, i)", "y = com.microsoft:FusedMatMul(x, u) transA=# transBatchB=#",
    "w = Cast(i) to=2; y = com.microsoft:MatMulNBits(x, w, u, w) K=# N=# block_size=#",
    "w = Cast(i) to=2; y = com.microsoft:GatherBlockQuantized(w, a, u) block_size=# bits=#",
    "y, m = ai.graphcore:GroupNormalization(x, u, u) num_groups=#", "y = ai.graphcore:LSTM(x, u)",
    "y = ai.graphcore:MultiConv(x, u) inDilations=[#,#] outPads=[#,#,#,#]",
    "y = ai.graphcore:CtcBeamSearchDecoder(x, a) blank=# beam_width=# top_paths=#",
};
/* clang-format on */

static void put_number(FILE *text, uint64_t *seed) {
    static const int64_t numbers[] = {
        0, 0, 0, 1, 1, 1, 1, 2, 2, 3, -1, -1, -2, -4, INT64_MIN, INT64_MAX, INT64_MAX / 2};
    fprintf(text, "%lld", (long long)numbers[test_random_below(seed, COUNT(numbers))]);
}

static void put_form(FILE *text, const char *form, uint64_t *seed) {
    for (; *form; form++)
        if (*form == '#')
            put_number(text, seed);
        else
            fputc(*form, text);
}

static void put_operands(FILE *text, uint64_t *seed) {
    static const char *const shapes[] = {"[]",    "[0]",   "[1]",   "[2]",     "[2,1]",
                                         "[2,2]", "[2,0]", "[0,2]", "[3,1,2]", "[1,4,2,2]"};
    const char *shape = shapes[test_random_below(seed, COUNT(shapes))];
    for (const char *name = "xui"; *name; name++) {
        fprintf(text, "input %c %s%s;", *name, *name == 'i' ? "i64" : "f32", shape);
        shape = test_random_below(seed, 2) ? shape : shapes[test_random_below(seed, COUNT(shapes))];
    }
    int length = test_random_below(seed, 3);
    for (const char *name = "abc"; *name; name++) {
        fprintf(text, "weight %c i64[%d]", *name, length);
        put_form(text, length == 0 ? ";" : length == 1 ? " = #;" : " = # #;", seed);
    }
    put_form(text, "weight n i64[] = #;", seed);
}

TEST_EACH(runs_or_refuses, calls) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_threads(options, 1);
    uint64_t seed = row + 1;
    for (int trial = 0; trial < 150; trial++) {
        char model[1024];
        FILE *text = fmemopen(model, sizeof model, "w");
        put_operands(text, &seed);
        put_form(text, calls[row], &seed);
        fclose(text);
        TestRun run;
        WeftStatus status = test_run(&run, text_model("%s; output y", model), options, NULL);
        bool is_refused =
            (status == WEFT_INVALID || status == WEFT_UNSUPPORTED) && strstr(test_error.message, "node '");
        ck_assert_msg(status == WEFT_OK || is_refused, "%s: %s", model, test_error.message);
        test_run_free(&run);
    }
    weft_options_free(options);
}
