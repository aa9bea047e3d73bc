/* Expected ids and texts are those of Hugging Face's library: make_cases.py wrote files/, and the rows below
 * were checked against it. */
#include "support/test.h"

#include <jansson.h>
#include <stdio.h>
#include <weft/tokenizer.h>

static WeftTokenizer *tokenizer;
static WeftCoder *coder;

static void close_tokenizer(void) {
    weft_coder_free(coder);
    weft_tokenizer_free(tokenizer);
}

static json_t *as_json(const int64_t *numbers, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer(numbers[i]));
    return list;
}

static void check_case(const char *family, json_t *test) {
    WeftEncodeInput input = {
        .text = json_string_value(json_object_get(test, "text")),
        .size = json_string_length(json_object_get(test, "text")),
        .pair = json_string_value(json_object_get(test, "pair")),
        .pair_size = json_string_length(json_object_get(test, "pair")),
        .max_length = (size_t)json_integer_value(json_object_get(test, "max_length")),
        .without_special = json_is_false(json_object_get(test, "special")),
    };
    WeftTokens tokens;
    const char *text, *key;
    size_t size;
    MUST(weft_coder_encode(coder, &input, &tokens, &test_error));
    MUST(
        weft_coder_decode(coder, tokens.ids, tokens.count, input.without_special, &text, &size, &test_error));
    json_auto_t *got = json_pack("{s:o, s:o, s:s%}", "ids", as_json(tokens.ids, tokens.count), "type_ids",
                                 as_json(tokens.type_ids, tokens.count), "decoded", text, size);
    ck_assert_ptr_nonnull(got);
    json_t *value;
    json_object_foreach(got, key, value) {
        ck_assert_msg(json_equal(value, json_object_get(test, key)), "%s: \"%s\" has the %s %s", family,
                      input.text, key, json_dumps(value, JSON_ENCODE_ANY));
    }
}

static const char *const families[] = {"wordpiece", "bytes",   "split", "fallback",
                                       "suffix",    "unigram", "words"};

TEST_EACH(agrees_with_hugging_face, families) {
    char path[1000];
    snprintf(path, sizeof path, TEXT_FILES "/%s.json", families[row]);
    MUST(weft_tokenizer_load(path, &tokenizer, &test_error));
    MUST(weft_coder_new(tokenizer, &coder, &test_error));
    snprintf(path, sizeof path, TEXT_FILES "/%s.jsonl", families[row]);
    FILE *cases = fopen(path, "r");
    int count = 0;
    for (json_t *test; (test = json_loadf(cases, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, NULL)); count++) {
        check_case(families[row], test);
        check_case(families[row], test); /* from the cache */
        json_decref(test);
    }
    ck_assert_int_eq(count, 12);
    fclose(cases);
    close_tokenizer();
}

/* ---- Single parts. Here ` stands for ", and the model's tokens show where words begin. ---- */

#define LETTERS                                                                                                 \
    "`model`:{`type`:`WordPiece`,`unk_token`:`?`,`continuing_subword_prefix`:`+`,`max_input_chars_per_word`:9," \
    "`vocab`:{`?`:0,`a`:1,`+a`:2,`b`:3,`+b`:4,`-`:5,`+-`:6,`<pad>`:7}}"
#define SPLIT(pattern, behavior, invert)                                                                     \
    "{" LETTERS ",`pre_tokenizer`:{`type`:`Split`,`pattern`:" pattern ",`behavior`:`" behavior               \
    "`,`invert`:" invert "}}"
#define MATCHES(regex) SPLIT("{`Regex`:`" regex "`}", "Removed", "true")
#define CUT(fields) "{" LETTERS ",`truncation`:{`max_length`:4,`stride`:0," fields "}}"

static WeftStatus open_text(const char *quoted) {
    char json[1000];
    size_t size = strlen(quoted);
    for (size_t i = 0; i < size; i++)
        json[i] = quoted[i] == '`' ? '"' : quoted[i];
    WeftStatus status = weft_tokenizer_parse(json, size, &tokenizer, &test_error);
    return status == WEFT_OK ? weft_coder_new(tokenizer, &coder, &test_error) : status;
}

static const struct {
    const char *json, *text, *pair, *want;
} parts[] = {
    {SPLIT("{`String`:`-`}", "Removed", "false"), "-a--b-", .want = "ab"},
    {SPLIT("{`String`:`-`}", "Isolated", "false"), "-a--b-", .want = "-a--b-"},
    {SPLIT("{`String`:`-`}", "MergedWithPrevious", "false"), "-a--b-", .want = "-a+--b+-"},
    {SPLIT("{`String`:`-`}", "MergedWithNext", "false"), "-a--b-", .want = "-+a--+b-"},
    {SPLIT("{`String`:`-`}", "Contiguous", "false"), "-a--b-", .want = "-a-+-b-"},
    {SPLIT("{`Regex`:`a*`}", "Isolated", "false"), "bbaab", .want = "bba+ab"},
    {MATCHES("[^(b|[-])]+"), "aa-ab", .want = "a+aa"},
    {MATCHES("\\\\h{,2}"), "aba", .want = "a+ba"},
    {MATCHES("\\\\u0061$"), "ba\nab", .want = "a"},
    {MATCHES("\\\\s"), "a\u180e", .want = ""},
    {MATCHES("\\\\p{Han}"), "、日", .want = "?"},
    {CUT("`strategy`:`LongestFirst`,`direction`:`Left`"), "aaabbb", .want = "+a+b+b+b"},
    {CUT("`strategy`:`OnlyFirst`"), "aaa", "bbb", "ab+b+b"},
    {CUT("`strategy`:`OnlySecond`"), "aaa", "bbb", "a+a+ab"},
};

TEST_EACH(single_parts, parts) {
    MUST(open_text(parts[row].json));
    const char *pair = parts[row].pair;
    WeftEncodeInput input = {.text = parts[row].text,
                             .size = strlen(parts[row].text),
                             .pair = pair,
                             .pair_size = pair ? strlen(pair) : 0,
                             .max_length = weft_tokenizer_info(tokenizer).max_length};
    WeftTokens tokens;
    MUST(weft_coder_encode(coder, &input, &tokens, &test_error));
    char got[100] = "", *end = got;
    for (size_t i = 0; i < tokens.count; i++)
        end = stpcpy(end, weft_tokenizer_token(tokenizer, tokens.ids[i]));
    ck_assert_str_eq(got, parts[row].want);
    ck_assert_uint_eq(tokens.dropped, input.max_length ? 2 : 0);
    close_tokenizer();
}

TEST(padding_is_the_files_or_else_found_by_name) {
    MUST(open_text("{" LETTERS "}"));
    ck_assert_int_eq(weft_tokenizer_info(tokenizer).pad_id, 7);
    ck_assert_int_eq(weft_tokenizer_info(tokenizer).n_ids, 8);
    close_tokenizer();
    MUST(open_text("\xef\xbb\xbf{" LETTERS ",`padding`:{`pad_id`:3,`direction`:`Left`}}"));
    ck_assert_int_eq(weft_tokenizer_info(tokenizer).pad_id, 3);
    ck_assert(weft_tokenizer_info(tokenizer).pads_left);
    close_tokenizer();
}

static const struct {
    const char *json;
    WeftStatus status;
    const char *words;
} refusals[] = {
    {"", WEFT_INVALID, "not a tokenizer.json"},
    {"{`do_lower_case`:true}", WEFT_INVALID, "it has no \"model\""},
    {"{`version`:`2.0`," LETTERS "}", WEFT_UNSUPPORTED, "the version \"2.0\""},
    {"{`model`:{`type`:`Morphemes`}}", WEFT_UNSUPPORTED, "model: the type \"Morphemes\""},
    {"{" LETTERS ",`normalizer`:{`type`:`Sequence`,`normalizers`:[{`type`:`Stem`}]}}", WEFT_UNSUPPORTED,
     "normalizer: the type \"Stem\""},
    {"{" LETTERS ",`pre_tokenizer`:{`type`:`UnicodeScripts`}}", WEFT_UNSUPPORTED, "\"UnicodeScripts\""},
    {"{" LETTERS ",`decoder`:{`type`:`Metaspace`,`replacement`:`ab`}}", WEFT_INVALID, "one character"},
    {"{" LETTERS ",`normalizer`:{`type`:`Precompiled`,`precompiled_charsmap`:`/////w==`}}", WEFT_INVALID,
     "damaged"},
    {SPLIT("{`String`:`-`}", "Doubled", "false"), WEFT_UNSUPPORTED, "Split: the behavior \"Doubled\""},
    {MATCHES("[a-z&&[^b]]"), WEFT_UNSUPPORTED, "\"&&\""},
    {MATCHES("(a"), WEFT_INVALID, "regular expression (a"},
    {"{`model`:{`vocab`:{`a`:0},`merges`:[`a a`]}}", WEFT_INVALID, "merge 1"},
    {"{`model`:{`vocab`:{`a`:-1},`merges`:[]}}", WEFT_INVALID, "\"a\" must be an id"},
    {"{`model`:{`vocab`:{},`merges`:[],`dropout`:0.1}}", WEFT_UNSUPPORTED, "dropout"},
    {"{`model`:{`vocab`:[[`a`,0]],`unk_id`:1}}", WEFT_INVALID, "unk_id"},
};

TEST_EACH(refuses_by_name, refusals) {
    MUST_FAIL(open_text(refusals[row].json), refusals[row].status, refusals[row].words);
    ck_assert_ptr_null(tokenizer);
}

TEST(a_coder_outlives_bad_input) {
    MUST(weft_tokenizer_load(TEXT_FILES "/wordpiece.json", &tokenizer, &test_error));
    MUST(weft_coder_new(tokenizer, &coder, &test_error));
    WeftTokens tokens;
    MUST_FAIL(weft_coder_encode(coder, &(WeftEncodeInput){"caf\xe9", 4}, &tokens, &test_error), WEFT_INVALID,
              "byte 4 is 0xe9");
    MUST_FAIL(weft_coder_encode(coder, &(WeftEncodeInput){"a", 1, .max_length = 1}, &tokens, &test_error),
              WEFT_INVALID, "no room for the 2 special tokens");
    MUST(weft_coder_encode(coder, &(WeftEncodeInput){"a", 1}, &tokens, &test_error));
    ck_assert_uint_eq(tokens.count, 3);
    close_tokenizer();
}

/* As Python's bytes.decode(errors="replace"): one U+FFFD for each start of a character, or stray byte. */
TEST(half_a_character_decodes_as_a_replacement) {
    MUST(weft_tokenizer_load(TEXT_FILES "/bytes.json", &tokenizer, &test_error));
    MUST(weft_coder_new(tokenizer, &coder, &test_error));
    const char *const spellings[] = {"è", "ª", "a", "ª", "ª"}; /* e8 aa 61 aa aa */
    int64_t ids[5];
    for (size_t i = 0; i < 5; i++)
        ids[i] = weft_tokenizer_id(tokenizer, spellings[i]);
    const char *text;
    MUST(weft_coder_decode(coder, ids, 5, false, &text, NULL, &test_error));
    ck_assert_str_eq(text, "\ufffda\ufffd\ufffd");
    close_tokenizer();
}
