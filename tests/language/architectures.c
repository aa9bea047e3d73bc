/* Decoders that are not Llama's, against the whole text computed anew for each token. */
#include "base/common.h"
#include "cli/shell.h"
#include "language/tiny_decoder.h"
#include <weft/generate.h>
#include <weft/state.h>

#define WINDOW "do_rotary=1", "do_rotary=1 local_window_size=5 sliding_window_cache=1"

static const struct {
    const char *name;
    TinyForm form;
    const char *edits[7]; /* a text, and what replaces it */
    bool is_copied;
    const char *config;
} variants[] = {
    {"a sliding cache", TINY_GENAI, {WINDOW}},
    {"one that is copied",
     TINY_GENAI,
     {WINDOW, "x1 = Add(h0, down0)",
      "n = Size(past_key_values.0.key); none = Min(n, zero); f = Cast(none) to=1; x1 = Sum(h0, down0, f)"},
     .is_copied = true},
    {"other angles for a long text",
     TINY_GENAI,
     {"total, cos_cache, sin_cache", "total, cosines, sines", "total = Cast(mask_length) to=6",
      "total = Cast(mask_length) to=6; weight limit i64[] = 20; is_long = Greater(mask_length, limit)\n"
      "cosines, sines = If(is_long) then_branch={ lc = Identity(cos_cache); ls = Neg(sin_cache); output lc ls }"
      " else_branch={ sc = Identity(cos_cache); ss = Identity(sin_cache); output sc ss }"}},
    {"the same, as PyTorch exports it",
     TINY_PLAIN,
     {"cos_cache, sin_cache, position_ids", "cos_cache, sines, position_ids", "table = Transpose",
      "weight limit i64[] = 19; last = ReduceMax(position_ids); is_long = Greater(last, limit)\n"
      "other = Neg(sin_cache); sines = Where(is_long, other, sin_cache); table = Transpose"},
     .config = "{\"original_max_position_embeddings\": 20, \"rope_scaling\": {\"long_factor\": [2]}}"},
    {"a causal mask without the past",
     TINY_PLAIN,
     {"Range(past, total, one)", "Range(zero, new, one)", "Range(zero, total, one)",
      "Range(zero, new, one)"}},
    {"a state of fixed size",
     TINY_GENAI,
     {"x1 = Add(h0, down0)",
      "input past.0.conv f32[batch,32,2]; weight taps f32[32,1,3]; lanes = Transpose(h0) perm=[0,2,1]\n"
      "mix, present.0.conv = com.microsoft:CausalConvWithState(lanes, taps, , past.0.conv)\n"
      "back = Transpose(mix) perm=[0,2,1]; x1 = Add(back, down0)",
      "output logits", "output logits, present.0.conv"}},
};

/* Against one unoptimized run with no past. */
static void check_scores(const WeftTensor *scores, WeftModel *model, const int64_t ids[], size_t count) {
    char tokens[1000], mask[40], positions[1000];
    int at = sprintf(tokens, "i64[1,%zu] =", count), end = sprintf(positions, "%s", tokens);
    sprintf(mask, "i64[1,%zu] = 1", count);
    for (size_t i = 0; i < count; i++) {
        at += sprintf(tokens + at, " %d", (int)ids[i]);
        end += sprintf(positions + end, " %zu", i);
    }
    const char *inputs[10] = {tokens, mask};
    const WeftPort *port;
    for (size_t i = 2; (port = weft_model_input(model, i)); i++)
        inputs[i] = port->shape.rank == 2   ? positions
                    : port->shape.rank == 3 ? "f32[1,32,2] = 0"
                                            : "f32[1,2,0,8]";
    WeftOptions *options;
    TestRun run;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_optimize(options, false);
    MUST(test_run(&run, weft_model_retain(model), options, inputs));
    float *logits = (float *)test_output(&run, 0)->data + (count - 1) * TINY_VOCABULARY;
    assert_close("the scores", scores, &(WeftTensor){WEFT_FLOAT32, scores->shape, logits}, 2e-5);
    test_run_free(&run);
    weft_options_free(options);
}

static void check_answer(WeftGenerator *g, WeftModel *model, size_t kept, const char *text) {
    weft_generator_cut(g, kept);
    MUST(weft_generator_add_text(g, text, strlen(text), &test_error));
    MUST(weft_generator_start(g, &(WeftSampling){8, .ignores_eos = true}, &test_error));
    for (WeftGenerated next = {0}; !next.ending;) {
        size_t count;
        MUST(weft_generator_next(g, &next, &test_error));
        const int64_t *ids = weft_generator_tokens(g, &count);
        check_scores(weft_request_output(weft_generator_request(g), "logits"), model, ids, count - 1);
    }
}

TEST_EACH(pieces_and_caches_change_no_score, variants) {
    enter_test_folder();
    write_tiny_decoder("tiny", variants[row].form);
    WeftModel *model = tiny_variant(variants[row].form, variants[row].edits);
    MUST(weft_model_save(model, "tiny/model.onnx", &test_error));
    if (variants[row].config)
        ck_assert(!shell("echo '%s' >tiny/config.json", variants[row].config).status);
    WeftGenerator *g;
    MUST(weft_generator_new(&(WeftGeneratorSpec){"tiny", .piece = 6}, &g, &test_error));
    check_answer(g, model, 0, "Over the clouds,");
    check_answer(g, model, SIZE_MAX, " and then some more");
    check_answer(g, model, 22, "or");
    check_answer(g, model, 7, "y");
    check_answer(g, model, 3, "a text that is long from its start");
    const char *why = weft_request_why_copied(weft_generator_request(g));
    ck_assert_msg(!!why == variants[row].is_copied, "%s: %s", variants[row].name, why);
    weft_generator_free(g);
    weft_model_free(model);
    succeeds("yes 'warp and weft' | head -4 >text.txt; "
             "weft train tiny -i text.txt --loss next-token --sequence 24 --lora 2 --steps 2 --threads 1");
}

TEST(a_fixed_number_of_tokens_is_refused) {
    enter_test_folder();
    write_tiny_decoder("tiny", TINY_GENAI);
    WeftModel *model = tiny_variant(TINY_GENAI, (const char *[]){"[batch,sequence]", "[batch,16]", NULL});
    MUST(weft_model_save(model, "tiny/model.onnx", &test_error));
    weft_model_free(model);
    exits_with(2, "weft generate tiny --prompt a", "export it with a free axis of tokens");
}
