#include "support/text_model.h"
#include <stdio.h>

static const struct {
    const char *statements, *type;
    int left;
} cases[] = {
    {"a = Flatten(x); weight s i64[1] = -1; y = Reshape(a, s)", "Reshape", 1},
    {"a = Flatten(x); s = Shape(x); y = Reshape(a, s)", "Reshape", 0},
    {"a = Transpose(x) perm=[1,0,2]; y = Transpose(a) perm=[0,2,1]", "Transpose", 1},
    {"a = Transpose(x) perm=[1,2,0]; i = Identity(a); y = Transpose(i) perm=[2,0,1]", "Transpose", 0},
    {"y = Transpose(x) perm=[1,0,2]", "Transpose", 1},
    {"weight s i64[1] = 0; weight e i64[1] = 9; y = Slice(x, s, e)", "Slice", 0},
    {"weight s i64[1] = -1; weight e i64[1] = -9; y = Slice(x, s, e, , s)", "Slice", 1},
    {"weight s i64[1] = 1; y = Expand(x, s)", "Expand", 0},
    {"weight p i64[6] = 0; y = Pad(x, p)", "Pad", 0},
    {"weight p i64[6] = 1 0 0 -1 0 0; y = Pad(x, p)", "Pad", 1},
    {"a, b = Split(x) axis=2 num_outputs=2; y = Concat(a, b) axis=2", "Concat", 0},
    {"a, b = Split(x) axis=2 num_outputs=2; y = Concat(b, a) axis=2", "Concat", 1},
    {"y = Identity(x) __recompute_output_in_backward_pass=1", "Identity", 1},
};

TEST_EACH(leaves_only_what_moves, cases) {
    char model[256];
    snprintf(model, sizeof model, "input x f32[3,3,4]; %s; z = Neg(y); output z", cases[row].statements);
    check_variants_agree(model, 0);
    TestRun run;
    MUST(test_run(&run, text_model("%s", model), NULL, NULL));
    ck_assert_msg(count_planned(&run, cases[row].type) == cases[row].left, "%s", model);
    test_run_free(&run);
}
