/* Bodies capture the outer values that they read. */
#include "onnx/wire_text.h"

static const struct {
    const char *model, *graph;
} bodies[] = {
    {"y = If(c) then_branch={ t = Concat(b, a, b) axis=0; output t } else_branch={ output a }",
     "y = If(c, b, a) {b@1 a@2 t = Concat(b, a, b) axis=0} {a@2 }"},
    {"y = If(c) then_branch={ t = If(c) then_branch={ output b } else_branch={ output b }; output t }"
     " else_branch={ weight w f32[1]; output w }",
     "y = If(c, b, c) {b@1 c@2 t = If(c, b) {b@1 } {b@1 }} {}"},
    {"y = If(c) then_branch={ output late } else_branch={ output late }; late = Identity(a)",
     "late = Identity(a); y = If(c, late) {late@1 } {late@1 }"},
    {"y = Loop(, ) body={ input i; input go; output go a }", "y = Loop(, , a) {a@2 }"},
};

TEST_EACH(outer_values_become_inputs, bodies) {
    WeftModel *model = text_model("input c bool[]; input a f32[1]; input b f32[1]; %s", bodies[row].model);
    MUST(weft_model_check(model, &test_error));
    ck_assert_str_eq(graph_text(model->graph), bodies[row].graph);
    weft_model_free(model);
}
