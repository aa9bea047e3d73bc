#include "support/text_model.h"

#define POOL "min_gram_length=1 max_gram_length=2 ngram_counts=[0,1] ngram_indexes=[2,0,1] "

/* clang-format off */
static const ModelCase cases[] = {
    {"StringConcat broadcasts", "input a string[2,1]; input b string[2]; y = StringConcat(a, b); output y",
     {"string[2,1] = \"a\" \"b\"", "string[2] = \"\" \"é\""}, {"string[2,2] = \"a\" \"aé\" \"b\" \"bé\""}},
    {"StringConcat of misfits", "input a string[2]; input b string[3]; y = StringConcat(a, b); output y",
     {"string[2] = \"a\"", "string[3] = \"b\""}, {"error: cannot broadcast"}},
    {"split at white space", "input x string[2]; y, n = StringSplit(x); output y n", {"string[2] = \" a  b \" \" \""},
     {"string[2,2] = \"a\" \"b\" \"\" \"\"", "i64[2] = 2 0"}},
    {"split at most twice", "input x string[]; y, n = StringSplit(x) delimiter=\"--\" maxsplit=2; output y n", {"string[] = \"a----b--c\""},
     {"string[3] = \"a\" \"\" \"b--c\"", "i64[] = 3"}},
    {"stopwords in any case", "input x string[1,3]; y = StringNormalizer(x) stopwords=[\"été\"] case_change_action=\"UPPER\"; output y",
     {"string[1,3] = \"Été\" \"über\" \"a\""}, {"string[1,2] = \"ÜBER\" \"A\""}},
    {"stopwords in one case", "input x string[2]; y = StringNormalizer(x) stopwords=[\"a\"] is_case_sensitive=1 case_change_action=\"LOWER\"; output y",
     {"string[2] = \"A\" \"a\""}, {"string[1] = \"a\""}},
    {"all words stopped", "input x string[2]; y = StringNormalizer(x) stopwords=[\"a\"] locale=\"en_US\"; output y", {"string[2] = \"a\""}, {"string[1] = \"\""}},
    {"unknown locale", "input x string[1]; y = StringNormalizer(x) locale=\"xx_YY\"; output y", {"string[1] = \"a\""}, {"error: xx_YY.UTF-8 is not installed"}},
    {"normalize a table", "input x string[2,1]; y = StringNormalizer(x); output y", {"string[2,1] = \"a\""}, {"error: [C] or [1,C]"}},
    {"match", "input x string[2]; y = RegexFullMatch(x) pattern=\"a+b\"; output y", {"string[2] = \"aab\" \"aabc\""}, {"bool[2] = 1 0"}},
    {"bad pattern", "input x string[1]; y = RegexFullMatch(x) pattern=\"(a\"; output y", {"string[1] = \"a\""}, {"error: lacks a )"}},
    {"n-grams with skips", "input x i64[2,3]; y = TfIdfVectorizer(x) " POOL "pool_int64s=[1,1,2,1,1] max_skip_count=1 mode=\"TF\"; output y",
     {"i64[2,3] = 1 1 2 2 2 1"}, {"f32[2,3] = 2 1 2 0 0 1"}},
    {"weighted words", "input x string[3]; a = TfIdfVectorizer(x) " POOL "pool_strings=[\"a\",\"a\",\"b\",\"b\",\"b\"] max_skip_count=0 "
     "weights=[0.5,2.0,3.0] mode=\"TFIDF\"; b = TfIdfVectorizer(x) " POOL "pool_strings=[\"a\",\"a\",\"b\",\"b\",\"b\"] max_skip_count=0 mode=\"IDF\"; output a b",
     {"string[3] = \"a\" \"a\" \"b\""}, {"f32[3] = 0.5 0 6", "f32[3] = 1 0 1"}},
    {"half an n-gram", "input x i64[1]; y = TfIdfVectorizer(x) " POOL "pool_int64s=[1,1] max_skip_count=0 mode=\"TF\"; output y", {"i64[1]"}, {"error: whole 2-grams"}},
};
/* clang-format on */

TEST_EACH(strings, cases) {
    check_model_case(&cases[row]);
}
