#include "ops/text/regex.h"
#include "support/test.h"
#include <regex.h>
#include <stdio.h>

static bool matches(const char *pattern, const char *text) {
    SCOPED_ARENA(arena);
    const Regex *regex;
    MUST(regex_compile(&arena, pattern, &regex, &test_error));
    return regex_matches(regex, text, arena_alloc(&arena, regex_scratch_bytes(regex), 1));
}

static const struct {
    const char *pattern, *match, *mismatch;
} patterns[] = {
    {"", "", "a"},
    {"\\d+\\.\\D\\s\\S", "12.x\ty", "12.3 y"},
    {"[\\w.-]+", "a.b-c_1", "a b"},
    {"[^\\W\\d]", "a", "1"},
    {"[]a][[:^alpha:]]", "]1", "ab"},
    {"[а-я]{2}.", "да€", "da€"},
    {".", "\xff", "\n"},
    {"(?s).", "\n", ""},
    {"a(?i:b[c-d])e", "aBDe", "aBDE"},
    {"(?i)[^a](?-i)b", "Bb", "Ab"},
    {"(?m)^a$\\n^b$", "a\nb", "a\n\nb"},
    {"\\Aa\\b \\B-b\\z", "a -b", "a -bc"},
    {"a^b|c$", "c", "ab"},
    {"(?P<name>a|b)+?", "abba", ""},
    {"\\x41\\x{20ac}\\101", "A€A", "AAA"},
    {"\\Q.*\\E+", ".**", ".*.*"},
    {"a{,2}{", "a{,2}{", "aa{"},
    {"(a*)*b", "aaab", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"},
};

TEST_EACH(reads_the_syntax_of_re2, patterns) {
    ck_assert_msg(matches(patterns[row].pattern, patterns[row].match), "%s", patterns[row].pattern);
    ck_assert_msg(!matches(patterns[row].pattern, patterns[row].mismatch), "%s", patterns[row].pattern);
}

static const struct {
    const char *pattern, *words;
    WeftStatus status;
} faults[] = {
    {"a)", ") too many", WEFT_INVALID},
    {"[a", "ends too early", WEFT_INVALID},
    {"[b-a]", "backwards", WEFT_INVALID},
    {"a**", "repeats nothing", WEFT_INVALID},
    {"a{2,1}", "count of repeats", WEFT_INVALID},
    {"(a)\\1", "unknown escape", WEFT_INVALID},
    {"(?=a)", "unknown kind of group", WEFT_INVALID},
    {"\\pL", "\\p", WEFT_UNSUPPORTED},
    {"(?i)é", "outside ASCII", WEFT_UNSUPPORTED},
    {"(a{1000}){1000}", "too large", WEFT_UNSUPPORTED},
};

TEST_EACH(names_the_fault, faults) {
    SCOPED_ARENA(arena);
    const Regex *regex;
    MUST_FAIL(regex_compile(&arena, faults[row].pattern, &regex, &test_error), faults[row].status,
              faults[row].words);
}

static char *random_pattern(uint64_t *seed, int depth, char *end) {
    static const char *const atoms[] = {"a", "b", ".", "[^a]"};
    static const char *const counts[] = {"", "", "", "*", "+", "?", "{2}", "{0,2}", "{1,3}", "{2,}", "{0}"};
    for (int n = 1 + test_random_below(seed, 3); n > 0; n--) {
        if (depth && test_random_below(seed, 3) == 0)
            end = stpcpy(random_pattern(seed, depth - 1, stpcpy(end, "(")), ")");
        else
            end = stpcpy(end, atoms[test_random_below(seed, COUNT(atoms))]);
        end = stpcpy(end, counts[test_random_below(seed, COUNT(counts))]);
        end = stpcpy(end, n > 1 && test_random_below(seed, 3) == 0 ? "|" : "");
    }
    return end;
}

TEST(agrees_with_posix) {
    uint64_t seed = 1;
    for (int trial = 0; trial < 300; trial++) {
        char pattern[256], anchored[300];
        random_pattern(&seed, 1, pattern);
        snprintf(anchored, sizeof anchored, "^(%s)$", pattern);
        regex_t posix;
        ck_assert_int_eq(regcomp(&posix, anchored, REG_EXTENDED | REG_NOSUB), 0);
        for (int length = 0; length < 8; length++) {
            char text[8] = {0};
            for (int i = 0; i < length; i++)
                text[i] = "ab"[test_random_below(&seed, 2)];
            ck_assert_msg(matches(pattern, text) == !regexec(&posix, text, 0, NULL, 0), "%s on %s", pattern,
                          text);
        }
        regfree(&posix);
    }
}
