/* weft tokenize. */
#include "cli/shell.h"

#define TOKENIZE "weft tokenize $SOURCE/tests/text/files/wordpiece.json "

TEST(lines_as_windows_saves_them_give_the_same_ids) {
    succeeds(
        "printf 'the loom\\n\\nweft\\n' >a.txt; printf '\\357\\273\\277the loom\\r\\n\\r\\nweft' >b.txt");
    succeeds(
        "for f in a b; do weft tokenize $SOURCE/tests/text/files/bytes.json --input $f.txt --json >$f.json; done");
    json_t *ids = json_object_get(prints_json("cmp a.json b.json && cat a.json"), "ids");
    ck_assert_uint_eq(json_array_size(ids), 3);
    ck_assert_uint_eq(json_array_size(json_array_get(ids, 1)), 2);
}

TEST(what_it_prints_decodes) {
    ck_assert_str_eq(
        succeeds(TOKENIZE "--text 'The WEFT, naïve' | " TOKENIZE "--decode --no-special --input -"),
        "the weft, naive\n");
    ck_assert_str_eq(succeeds(TOKENIZE "--decode --text '[1, 2]' --json"), "{\"texts\":[\"<s> </s>\"]}\n");
}

TEST(pairs_have_type_ids_and_cuts_are_counted) {
    Outcome outcome =
        shell("printf 'a a a\\tw w w\\n' | " TOKENIZE "--input - --pairs --max-length 6 --json");
    ASSERT_CONTAINS(outcome.out, "\"type_ids\":[[0,0,0,1,1,1]]}");
    ASSERT_CONTAINS(outcome.err, "1 of 1 texts were cut to 6 tokens");
}

TEST(bad_lines_are_named) {
    exits_with(2, "printf 'a\\ncaf\\351\\n' >a.txt; " TOKENIZE "--input a.txt",
               "a.txt, line 2: the text is not UTF-8");
    exits_with(2, TOKENIZE "--decode --text '1 9999'", "\"9999\" is not the id of a token");
    exits_with(2, "weft tokenize . --text a", "tokenizer.json");
}
