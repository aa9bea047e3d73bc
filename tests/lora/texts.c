/* Texts and tables as the samples of a language model. */
#include "cli/files.h"
#include "job/language/corpus.h"
#include "language/tiny_decoder.h"
#include <math.h>
#include <stdlib.h>

/* ---- The loss, against logits from plain inference ---- */

static void set_ids(WeftRequest *request, const char *name, const int64_t *ids, size_t count) {
    WeftTensor tensor = {WEFT_INT64, {2, {1, (int64_t)count}}, (void *)ids};
    MUST(weft_request_set_input(request, name, &tensor, &test_error));
}

/* The sum of the surprise at each token of `text` from `first` on. "|" is the stop token. */
static double surprise(TinyForm form, const char *text, size_t first) {
    size_t count = strlen(text) - 1;
    int64_t ids[TINY_CONTEXT], ones[TINY_CONTEXT];
    for (size_t i = 0; i <= count; i++) {
        ids[i] = text[i] == '|' ? TINY_END : (unsigned char)text[i];
        ones[i] = 1;
    }
    WeftModel *model = tiny_decoder(form == TINY_4_BITS ? form : TINY_GENAI);
    WeftOptions *options;
    TestRun run;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_optimize(options, false);
    MUST(weft_compile(model, options, &run.program, &test_error));
    MUST(weft_request_new(run.program, &run.request, &test_error));
    set_ids(run.request, "input_ids", ids, count);
    set_ids(run.request, "attention_mask", ones, count);
    WeftTensor empty = {WEFT_FLOAT32, {4, {1, TINY_SHARED_HEADS, 0, TINY_HEAD_SIZE}}, ones};
    for (size_t i = 2; weft_model_input(model, i); i++)
        MUST(weft_request_set_input(run.request, weft_model_input(model, i)->name, &empty, &test_error));
    MUST(weft_request_run(run.request, &test_error));
    double total = 0;
    for (size_t i = first; i <= count; i++) {
        const float *logits = (const float *)test_output(&run, 0)->data + (i - 1) * TINY_VOCABULARY;
        double sum = 0;
        for (int k = 0; k < TINY_VOCABULARY; k++)
            sum += exp((double)logits[k]);
        total += log(sum) - logits[ids[i]];
    }
    test_run_free(&run);
    weft_options_free(options);
    weft_model_free(model);
    return total;
}

static void write_text(const char *path, const char *text) {
    write_bytes(path, text, strlen(text));
}

static void assert_loss(const char *line, int samples, double loss) {
    json_t *result = prints_json(line);
    ck_assert_int_eq(json_integer_value(json_object_get(result, "samples")), samples);
    ck_assert_double_eq_tol(json_number_value(json_object_get(result, "loss")), loss, 1e-4);
    ck_assert_double_eq_tol(json_number_value(json_object_get(result, "perplexity")) / exp(loss), 1, 2e-4);
    ck_assert(!json_object_get(result, "classes"));
}

TEST_ROWS(a_text_is_cut_into_sequences_whose_targets_lie_one_further_on, TINY_FORMS) {
    enter_test_folder();
    write_tiny_decoder("tiny", (TinyForm)row);
    write_text("a.txt", "\uFEFFwarp and");
    write_text("b.txt", "weft");
    double loss = (surprise((TinyForm)row, "warp a", 1) + surprise((TinyForm)row, "and|we", 1)) / 10;
    assert_loss("weft eval tiny -i a.txt -i b.txt --sequence 5 --threads 1 --json", 2, loss);
}

TEST(only_answers_count) {
    enter_test_folder();
    write_tiny_decoder("tiny", TINY_GENAI);
    write_text("rows.csv", "n,prompt,answer\n1,Who?,Me\n2,And where is the loom?,Here<|end|>\n3,Silent,\n");
    double loss =
        (surprise(TINY_GENAI, "Who?Me|", 4) + surprise(TINY_GENAI, "And where is the loom?Here|", 22)) / 8;
    assert_loss("weft eval tiny -i rows.csv --threads 1 --json", 2, loss);
    assert_loss("weft eval tiny -i rows.csv --prompt-column prompt --batch 1 --threads 1 --json", 2, loss);
    assert_loss("weft eval tiny -i rows.csv --sequence 5 --threads 1 --json", 1,
                surprise(TINY_GENAI, "Who?Me", 4) / 2);
    assert_loss(
        "weft eval tiny -i rows.csv --loss next-token --text-column n --threads 1 --json", 3,
        (surprise(TINY_GENAI, "1|", 1) + surprise(TINY_GENAI, "2|", 1) + surprise(TINY_GENAI, "3|", 1)) / 3);
}

TEST(a_start_token_that_is_spelled_out_comes_once) {
    enter_test_folder();
    write_tiny_decoder("tiny", TINY_GENAI);
    succeeds(
        "sed -i '1s/{/{\"post_processor\": {\"type\": \"TemplateProcessing\", \"single\": [{\"SpecialToken\": "
        "{\"id\": \"s\", \"type_id\": 0}}, {\"Sequence\": {\"id\": \"A\", \"type_id\": 0}}], \"pair\": [], "
        "\"special_tokens\": {\"s\": {\"id\": \"s\", \"ids\": [256], \"tokens\": [\"s\"]}}},/' tiny/tokenizer.json");
    write_text("rows.csv", "prompt,answer\n<|end|>Who?,Me\nWho?,Me\n");
    write_text("text.txt", "<|end|>warp");
    assert_loss("weft eval tiny -i rows.csv --threads 1 --json", 2, surprise(TINY_GENAI, "|Who?Me|", 5) / 3);
    assert_loss("weft eval tiny -i rows.csv --text-column prompt --threads 1 --json", 2,
                surprise(TINY_GENAI, "|Who?|", 1) / 5);
    assert_loss("weft eval tiny -i text.txt --sequence 4 --threads 1 --json", 1,
                surprise(TINY_GENAI, "|warp", 1) / 4);
}

TEST(no_guess_leaves_out_a_prompt) {
    enter_test_folder();
    write_tiny_decoder("tiny", TINY_GENAI);
    write_text("pairs.csv", "input,output\nWho?,Me\n");
    write_text("alpaca.csv", "instruction,input,output\nWho?,I,Me\n");
    write_text("other.csv", "Frage,answer\nWho?,Me\n");
    write_text("silent.csv", "prompt,answer\nWho?,\n");
    double loss = surprise(TINY_GENAI, "Who?Me|", 4) / 3;
    assert_loss("weft eval tiny -i pairs.csv --threads 1 --json", 1, loss);
    assert_loss("weft eval tiny -i alpaca.csv --prompt-column instruction --threads 1 --json", 1, loss);
    exits_with(2, "weft eval tiny -i alpaca.csv", "has both 'instruction' and 'input'");
    exits_with(2, "weft eval tiny -i other.csv", "has the columns Frage, answer");
    exits_with(2, "weft eval tiny -i silent.csv", "no answer within");
}

TEST(bad_texts_are_refused) {
    enter_test_folder();
    write_tiny_decoder("tiny", TINY_GENAI);
    write_text("short.txt", "abc");
    write_text("latin.txt", "caf\xe9 au lait");
    write_text("rows.csv", "a,b\nx,y\n");
    exits_with(2, "weft eval tiny -i short.txt --sequence 3", "3 tokens are too few");
    exits_with(2, "weft eval tiny -i short.txt --sequence 97", "context of 96");
    exits_with(2, "weft eval tiny -i latin.txt", "latin.txt: byte 4 is not UTF-8");
    exits_with(2, "weft eval tiny -i rows.csv --loss next-token", "has the columns a, b");
    exits_with(2, "weft train tiny -i short.txt --loss cross-entropy", "need --loss next-token");
    WeftBuilder *b;
    WeftModel *pruned;
    MUST(weft_builder_new(21, &b, &test_error));
    const char *ids = weft_builder_input(b, &(WeftPort){"input_ids", WEFT_INT64, {2, {-1, -1}}});
    weft_builder_node(b, "Identity", WEFT_INPUTS(ids), (const char *[]){"logits"}, 1);
    weft_builder_output(b, &(WeftPort){"logits", WEFT_FLOAT32, {3, {-1, 1, TINY_VOCABULARY}}});
    MUST(weft_builder_finish(b, &pruned, &test_error));
    MUST(weft_model_save(pruned, "tiny/model.onnx", &test_error));
    weft_model_free(pruned);
    exits_with(2, "weft eval tiny -i short.txt --sequence 2", "needs those of every position");
}

/* ---- Pieces ---- */

static const char *const tokenizers[] = {"bytes", "fallback", "split", "unigram", "wordpiece"};

TEST_EACH(a_text_in_pieces_has_the_tokens_of_the_whole, tokenizers) {
    enum { SIZE = 110 << 10, WITHOUT_SPACES = 70 << 10 };
    static const char *const words[] = {"the",  " ",    " ", "  ",   "\n", "\n\n",
                                        "loom", "1234", "é", "日本", ".",  "'s"};
    static char text[SIZE + 10];
    char *end = text, path[1000];
    for (uint64_t seed = (uint64_t)row; end < text + SIZE;) {
        int word = test_random_below(&seed, COUNT(words));
        bool is_dense = end > text + WITHOUT_SPACES - 8000 && end < text + WITHOUT_SPACES;
        end = stpcpy(end, words[is_dense ? word % 5 + 7 : word]);
    }
    enter_test_folder();
    write_text("long.txt", text);
    snprintf(path, sizeof path, TEXT_FILES "/%s.json", tokenizers[row]);
    Decoder decoder = {0};
    Corpus corpus = {0};
    Scribe scribe;
    WeftTokens whole;
    MUST(weft_tokenizer_load(path, &decoder.tokenizer, &test_error));
    MUST(scribe_open(&scribe, &corpus, &decoder, &test_error));
    MUST(scribe_add_text(&scribe, "long.txt", &test_error));
    MUST(weft_coder_encode(scribe.coder, &(WeftEncodeInput){text, strlen(text)}, &whole, &test_error));
    ck_assert_uint_eq(corpus.n_tokens, whole.count);
    int32_t *ids = ARENA_NEW(&corpus.arena, int32_t, whole.count);
    size_t same = 0;
    MUST(bytes_read(corpus.file, 0, whole.count * sizeof *ids, ids, &test_error));
    while (same < whole.count && ids[same] == whole.ids[same])
        same++;
    ck_assert_uint_eq(same, whole.count);
    scribe_close(&scribe);
    corpus_free(&corpus);
    decoder_close(&decoder);
}
