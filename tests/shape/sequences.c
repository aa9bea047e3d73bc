#include "support/text_model.h"

#define PAIR "input a f32[1]; input b f32[2]; s = SequenceConstruct(a, b);"
#define A_B                                                                                                  \
    { "f32[1] = 1", "f32[2] = 2 3" }
#define IN23 "input x f32[2,3];"
#define V23 "f32[2,3] = 1 2 3 4 5 6"

/* clang-format off */
static const ModelCase cases[] = {
    {"insert", PAIR "weight p i64[] = -1; t = SequenceInsert(s, b, p); u = SequenceInsert(t, a); y = ConcatFromSequence(u) axis=0;"
     "n = SequenceLength(u); output y n", A_B, {"f32[6] = 1 2 3 2 3 1", "i64[] = 4"}},
    {"erase", PAIR "weight p i32[] = 0; t = SequenceErase(s, p); u = SequenceErase(s); y = SequenceAt(t, p); z = SequenceAt(u, p); output y z",
     A_B, {"f32[2] = 2 3", "f32[1] = 1"}},
    {"from empty", IN23 "e = SequenceEmpty(); i = Identity(e); s = SequenceInsert(i, x); y = ConcatFromSequence(s) axis=-1 new_axis=1; output y",
     {V23}, {"f32[2,3,1] = 1 2 3 4 5 6"}},
    {"unbind and stack", IN23 "s = SplitToSequence(x) axis=1 keepdims=0; y = ConcatFromSequence(s) axis=0 new_axis=1; output y", {V23}, {"f32[3,2] = 1 4 2 5 3 6"}},
    {"the last chunk is short", IN23 "weight n i64[] = 2; weight p i64[] = -1; s = SplitToSequence(x, n) axis=1; y = SequenceAt(s, p); output y", {V23}, {"f32[2,1] = 3 6"}},
    {"listed sizes", IN23 "weight n i64[3] = 1 0 2; weight p i64[] = 2; s = SplitToSequence(x, n) axis=1; y = SequenceAt(s, p); output y", {V23}, {"f32[2,2] = 2 3 5 6"}},
    {"chunks of 0", IN23 "weight n i64[] = 0; s = SplitToSequence(x, n); output s", {V23}, {"error: cannot take a part of 0"}},
    {"sizes fall short", IN23 "weight n i64[1] = 1; s = SplitToSequence(x, n); output s", {V23}, {"error: do not add up"}},
    {"position past the end", PAIR "weight p i64[] = 2; y = SequenceAt(s, p); output y", A_B, {"error: position 2 is out of range"}},
    {"erase from nothing", "e = SequenceEmpty(); s = SequenceErase(e); output s", {0}, {"error: out of range"}},
    {"join nothing", "e = SequenceEmpty(); y = ConcatFromSequence(e) axis=0; output y", {0}, {"error: the sequence is empty"}},
    {"stack misfits", PAIR "y = ConcatFromSequence(s) axis=0 new_axis=1; output y", A_B, {"error: cannot join float32[1] and float32[2]"}},
    {"mixed types", PAIR "weight i i32[1]; t = SequenceInsert(s, i); output t", A_B, {"error: cannot hold int32"}},
    {"optionals", IN23 "o = Optional(x); n = Optional() type=1; a = OptionalHasElement(o); b = OptionalHasElement(n); y = OptionalGetElement(o); output a b y",
     {V23}, {"bool[] = 1", "bool[] = 0", V23}},
    {"empty optional", "n = Optional() type=1; y = OptionalGetElement(n); output y", {0}, {"error: the optional is empty"}},
};
/* clang-format on */

TEST_EACH(sequences_and_optionals, cases) {
    check_model_case(&cases[row]);
}

/* Appending happens in place, which no other holder of the shorter sequence may notice. */
TEST(a_loop_appends_to_sequences_that_others_still_hold) {
    check_model_case(&(ModelCase){
        "grown, lagging and branching",
        "input n i64[]; weight yes bool[] = 1; weight front i64[] = 0; e = SequenceEmpty() dtype=7;"
        "a, b, c, d = Loop(n, yes, e, e, e, e) body={ input i i64[]; input on bool[]; input grown i64[]; input lagging i64[];"
        "  input branch i64[]; input reversed i64[]; longer = SequenceInsert(grown, i); minus = Neg(i);"
        "  other = SequenceInsert(grown, minus); before = SequenceInsert(reversed, i, front);"
        "  output on longer grown other before };"
        "p = ConcatFromSequence(a) axis=0 new_axis=1; q = ConcatFromSequence(b) axis=0 new_axis=1;"
        "r = ConcatFromSequence(c) axis=0 new_axis=1; s = ConcatFromSequence(d) axis=0 new_axis=1; output p q r s",
        {"i64[] = 12"},
        {"i64[12] = 0 1 2 3 4 5 6 7 8 9 10 11", "i64[11] = 0 1 2 3 4 5 6 7 8 9 10",
         "i64[12] = 0 1 2 3 4 5 6 7 8 9 10 -11", "i64[12] = 11 10 9 8 7 6 5 4 3 2 1 0"}});
}
