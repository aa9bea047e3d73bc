/* What weft makes of a language model's folder. */
#include "cli/shell.h"
#include "job/language/decoder.h"
#include "language/tiny_decoder.h"

TEST_ROWS(every_input_gets_its_role, TINY_FORMS) {
    enter_test_folder();
    write_tiny_decoder("tiny", row);
    Decoder d;
    MUST(decoder_open(&d, row % 2 ? "tiny" : "tiny/model.onnx", NULL, &test_error));
    ck_assert_str_eq(d.tokens->name, "input_ids");
    ck_assert_str_eq(d.mask->name, "attention_mask");
    ck_assert_int_eq(!!d.positions, row == TINY_PLAIN || row == TINY_MERGED);
    ck_assert_int_eq(!!d.has_past, row == TINY_MERGED);
    ck_assert_int_eq(d.caches.count, 2 * TINY_LAYERS);
    const DecoderCache *cache = &d.caches.items[3];
    ck_assert_str_eq(cache->present, "present.1.value");
    ck_assert_int_eq(cache->axis, 2);
    ck_assert_mem_eq(cache->empty.shape.dims, ((int64_t[]){1, TINY_SHARED_HEADS, 0, TINY_HEAD_SIZE}), 32);
    ck_assert_int_eq(d.context, TINY_CONTEXT);
    ck_assert(d.stop_tokens.count == 1 && d.stop_tokens.items[0] == TINY_END);
    ck_assert_int_eq(weft_tokenizer_id(d.tokenizer, "A"), 'A');
    decoder_close(&d);
}

TEST(files_above_belong_only_to_a_folder_called_onnx) {
    enter_test_folder();
    write_tiny_decoder("tiny", TINY_GENAI);
    succeeds("echo '{\"eos_token_id\": 7}' >config.json; cp -r tiny onnx");
    const char *paths[] = {"tiny/model.onnx", "onnx/model.onnx", "onnx"};
    for (int i = 0; i < 3; i++) {
        Decoder d;
        MUST(decoder_open(&d, paths[i], NULL, &test_error));
        ck_assert_int_eq(d.stop_tokens.count, i ? 2 : 1);
        decoder_close(&d);
    }
}

static const struct {
    const char *damage, *words;
} damaged[] = {
    {"rm tiny/model.onnx", "has no model.onnx"},
    {"rm tiny/tokenizer.json", "no tokenizer.json in tiny"},
    {"rm tiny/genai_config.json", "gives the size of axis 3"},
    {"echo { >tiny/genai_config.json", "genai_config.json, line 2"},
};

TEST_EACH(a_damaged_folder_is_refused, damaged) {
    enter_test_folder();
    write_tiny_decoder("tiny", TINY_4_BITS);
    succeeds(damaged[row].damage);
    Decoder d;
    ck_assert_int_ne(decoder_open(&d, "tiny", NULL, &test_error), WEFT_OK);
    ASSERT_CONTAINS(test_error.message, damaged[row].words);
    decoder_close(&d);
}

TEST(the_forms_are_one_model) {
    const char *ids = "i64[1,3] = 5 200 17", *mask = "i64[1,3] = 1", *at = "i64[1,3] = 0 1 2",
               *past = "f32[1,2,0,8]";
    TestRun fused, other;
    MUST(test_run(&fused, tiny_decoder(TINY_GENAI), NULL,
                  (const char *[]){ids, mask, past, past, past, past, NULL}));
    for (int i = 0; i < 3; i++) {
        const char *branch = i == 0 ? NULL : i == 1 ? "bool[1] = 0" : "bool[1] = 1";
        MUST(test_run(&other, tiny_decoder(branch ? TINY_MERGED : TINY_PLAIN), NULL,
                      (const char *[]){ids, mask, at, past, past, past, past, branch, NULL}));
        assert_close("logits", test_output(&other, 0), test_output(&fused, 0), 1e-5);
        test_run_free(&other);
    }
    test_run_free(&fused);
    MUST(test_run(&other, tiny_decoder(TINY_4_BITS), NULL,
                  (const char *[]){ids, mask, past, past, past, past, NULL}));
    ck_assert_int_eq(weft_tensor_elements(test_output(&other, 0)), 3 * TINY_VOCABULARY);
    test_run_free(&other);
}
