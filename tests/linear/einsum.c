#include "helpers.h"

#define ONE(shape, equation) "input a f32" shape "; y = Einsum(a) equation=\"" equation "\"; output y"
#define TWO(a, b, equation)                                                                                  \
    "input a f32" a "; input b f32" b "; y = Einsum(a, b) equation=\"" equation "\"; output y"
#define SQUARE "f32[2,2] = 1 2 3 4"

static const ModelCase cases[] = {
    {"implicit transpose", ONE("[2,2]", "ji"), {SQUARE}, {"f32[2,2] = 1 3 2 4"}},
    {"capitals sort first", ONE("[2,2]", "aB"), {SQUARE}, {"f32[2,2] = 1 3 2 4"}},
    {"trace", ONE("[2,2]", "ii"), {SQUARE}, {"f32[] = 5"}},
    {"diagonal of a cube", ONE("[2,2,2]", "iii->i"), {"f32[2,2,2] = 1 2 3 4 5 6 7 8"}, {"f32[2] = 1 8"}},
    {"diagonal around an ellipsis",
     ONE("[2,2,2]", "i...i -> ...i"),
     {"f32[2,2,2] = 1 2 3 4 5 6 7 8"},
     {"f32[2,2] = 1 6 3 8"}},
    {"scalar", ONE("[]", "->"), {"f32[] = 3"}, {"f32[] = 3"}},
    {"product", TWO("[2,2]", "[2,2]", "ik,jk->ji"), {SQUARE, "f32[2,2] = 1 0 1 1"}, {"f32[2,2] = 1 3 3 7"}},
    {"outer", TWO("[2]", "[2]", "i,j"), {"f32[2] = 1 2", "f32[2] = 3 4"}, {"f32[2,2] = 3 4 6 8"}},
    {"summed on one side", TWO("[2,2]", "[2]", "ij,j->"), {SQUARE, "f32[2] = 1 10"}, {"f32[] = 64"}},
    {"ellipses broadcast",
     TWO("[2,1,2]", "[2,2]", "...i,...i->..."),
     {"f32[2,1,2] = 1 0 0 1", SQUARE},
     {"f32[2,2] = 1 3 2 4"}},
    {"three operands",
     "input a i32[2,2]; y = Einsum(a, a, a) equation=\"ij,jk,kl->il\"; output y",
     {"i32[2,2] = 1 2 3 4"},
     {"i32[2,2] = 37 54 81 118"}},
    {"too few terms", TWO("[2]", "[2]", "i->i"), {0}, {"error: must have 2 input terms"}},
    {"wrong rank", ONE("[2]", "ij"), {0}, {"error: the term \"ij\" does not fit the shape [2]"}},
    {"sizes differ", TWO("[2]", "[3]", "i,i"), {0}, {"error: differs in size"}},
    {"unknown output", ONE("[2]", "i->j"), {0}, {"error: each letter of the output"}},
    {"stray character", ONE("[2]", "i?"), {0}, {"error: a stray '?'"}},
};

TEST_EACH(equations, cases) {
    check_model_case(&cases[row]);
}
