/* <weft/edit.h>: cutting, and heads. */
#include "support/text_model.h"

#include <math.h>
#include <string.h>
#include <weft/edit.h>

static void assert_output(const WeftModel *model, const char *wanted) {
    const WeftPort *port = weft_model_output(model, 0);
    char text[200];
    int at = snprintf(text, sizeof text, "%s %s", port->name, weft_type_name(port->type));
    for (int axis = 0; axis < port->shape.rank; axis++)
        at += port->shape.dims[axis] < 0
                  ? snprintf(text + at, sizeof text - (size_t)at, " %s",
                             port->dim_names[axis] ? port->dim_names[axis] : "?")
                  : snprintf(text + at, sizeof text - (size_t)at, " %d", (int)port->shape.dims[axis]);
    ck_assert_str_eq(text, wanted);
}

TEST(a_cut_keeps_what_its_outputs_need) {
    WeftModel *cut,
        *model = text_model(
            "input x f32[n,2]; input flag bool[]; input unused f32[1]; weight w f32[2] = 10 20; weight v f32[2];"
            "a = Neg(x); h = If(flag) then_branch={ t = Add(a, w); output t } else_branch={ u = Abs(a); output u };"
            "y = acme:Unknown(h, v, unused); output y");
    MUST(weft_model_cut(model, (const char *[]){"h"}, 1, &cut, &test_error));
    ck_assert(!weft_model_input(cut, 2) && weft_model_input(model, 2));
    ck_assert_int_eq(weft_model_summary(cut)->n_initializers, 1);
    weft_model_free(model);
    TestRun run;
    MUST(test_run(&run, cut, NULL, (const char *[]){"f32[1,2] = 1 2", "bool[] = 1", NULL}));
    WeftTensor wanted = text_tensor("f32[1,2] = 9 18");
    assert_close("h", test_output(&run, 0), &wanted, 0);
    test_run_free(&run);
}

TEST(a_cut_declares_its_outputs) {
    WeftModel *cut,
        *model = text_model(
            "input x f16[n,3,height,width]; h = Transpose(x) perm=[0,2,3,1]; y = Neg(h); output y");
    MUST(weft_model_cut(model, (const char *[]){"h"}, 1, &cut, &test_error));
    assert_output(cut, "h float16 n ? ? 3");
    weft_model_free(cut);
    MUST_FAIL(weft_model_cut(model, (const char *[]){"g"}, 1, &cut, &test_error), WEFT_INVALID,
              "no tensor 'g'");
    MUST_FAIL(weft_model_cut(model, (const char *[]){"h", "h"}, 2, &cut, &test_error), WEFT_INVALID, "twice");
    weft_model_free(model);
}

static const struct {
    const char *model, *output;
    size_t weights; /* elements, afterwards */
} renewals[] = {
    {"input x f32[1,4]; weight w f32[9,4]; weight b f32[9]; z = Gemm(x, w, b) transB=1; y = Softmax(z); output y",
     "y float32 1 3", 15},
    {"input x f16[n,4]; weight w f16[4,4]; h = Gemm(x, w); y = Gemm(h, w); output y", "y float16 n 3",
     16 + 12},
    {"input x f32[n,7,4]; weight w f32[9,4]; weight b f32[9]; t = Transpose(w); z = MatMul(x, t); y = Add(b, z); output y",
     "y float32 n 7 3", 15},
    {"input x f32[n,4,2,2]; weight w f32[9,4,1,1]; weight b f32[9]; weight s i64[2] = -1 9; z = Conv(x, w, b);"
     "r = Relu(z); p = GlobalAveragePool(r); y = Reshape(p, s); output y",
     "y float32 n 3", 15 + 2},
};

TEST_EACH(the_last_layer_is_renewed, renewals) {
    WeftModel *renewed, *model = text_model("%s", renewals[row].model);
    MUST(weft_model_renew_head(model, 3, 0, &renewed, &test_error));
    assert_output(renewed, renewals[row].output);
    ck_assert_int_eq(weft_model_summary(renewed)->initializer_elements, renewals[row].weights);
    weft_model_free(renewed);
    weft_model_free(model);
}

static void run_with_anchors(TestRun *run, WeftModel *model, const char *const inputs[]) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_add_anchor(options, "head.weight");
    weft_options_add_anchor(options, "head.bias");
    MUST(test_run(run, model, options, inputs));
    weft_options_free(options);
}

TEST(fresh_weights_are_uniform) {
    WeftModel *renewed,
        *model = text_model(
            "input x f32[1,100]; weight w f32[100,2]; weight b f32[2]; y = Gemm(x, w, b); output y");
    MUST(weft_model_renew_head(model, 100, 7, &renewed, &test_error));
    TestRun run;
    run_with_anchors(&run, renewed, NULL);
    const float *w = test_output(&run, 1)->data;
    double sum = 0, squares = 0, neighbours = 0;
    for (int i = 1; i < 10000; i++) {
        sum += w[i];
        squares += w[i] * w[i];
        neighbours += w[i] * w[i - 1];
    }
    ck_assert(fabs(sum) < 20 && fabs(squares - 100 / 3.0) < 1 && fabs(neighbours) < 1.2);
    test_run_free(&run);
    weft_model_free(model);
}

#define TOKENS "input x f32[n,t,2]; input attention_mask i64[n,t]; y = Identity(x); output y"
#define TOKEN_INPUTS                                                                                         \
    { "f32[1,3,2] = 1 2 3 4 50 60", "i64[1,3] = 1 1 0" }

static const struct {
    const char *model;
    WeftPooling pooling;
    const char *inputs[3];
    float pooled[2];
} heads[] = {
    {"opset 11;" TOKENS, WEFT_POOL_MEAN, TOKEN_INPUTS, {2, 3}},
    {"opset 18;" TOKENS, WEFT_POOL_MEAN, TOKEN_INPUTS, {2, 3}},
    {TOKENS, WEFT_POOL_MEAN, {"f32[1,1,2] = 1 2", "i64[1,1] = 0"}, {0, 0}},
    {TOKENS, WEFT_POOL_FIRST, {"f32[1,2,2] = 1 2 3 4"}, {1, 2}},
    {"opset 17; input x f32[n,t,2]; output x", WEFT_POOL_MEAN, {"f32[1,2,2] = 1 2 3 4"}, {2, 3}},
    {"opset 18; input x f32[n,t,2]; output x", WEFT_POOL_MEAN, {"f32[1,2,2] = 1 2 3 4"}, {2, 3}},
    {"input x f32[n,2,1,2]; output x", WEFT_POOL_MEAN, {"f32[1,2,1,2] = 1 2 3 4"}, {1.5f, 3.5f}},
    {"input x f32[n,2]; output x", WEFT_POOL_NONE, {"f32[1,2] = 5 6"}, {5, 6}},
};

TEST_EACH(a_head_pools_and_projects, heads) {
    WeftModel *grown, *model = text_model("%s", heads[row].model);
    MUST(weft_model_add_head(model, &(WeftHead){heads[row].pooling, .classes = 3}, &grown, &test_error));
    weft_model_free(model);
    assert_output(grown, "logits float32 n 3");
    TestRun run;
    run_with_anchors(&run, grown, heads[row].inputs);
    const float *logits = test_output(&run, 0)->data, *w = test_output(&run, 1)->data,
                *b = test_output(&run, 2)->data;
    for (int i = 0; i < 3; i++)
        ck_assert_float_eq_tol(logits[i],
                               heads[row].pooled[0] * w[i] + heads[row].pooled[1] * w[3 + i] + b[i], 1e-5);
    test_run_free(&run);
}

static const struct {
    const char *model;
    WeftHead head;
    const char *words;
} refusals[] = {
    {TOKENS, {WEFT_POOL_MEAN, NULL, -1}, "from 1 to"},
    {TOKENS, {WEFT_POOL_FIRST, "attention_mask", 2}, "only the mean"},
    {TOKENS, {WEFT_POOL_MEAN, "x", 2}, "not [batch, tokens]"},
    {"input mask2 i64[n,t];" TOKENS, {WEFT_POOL_MEAN, NULL, 2}, "name the mask"},
    {"input x f32[n,2]; output x", {WEFT_POOL_FIRST, NULL, 2}, "has 2 axes"},
    {"input x f32[n,m]; output x", {WEFT_POOL_NONE, NULL, 2}, "width is not fixed"},
};

TEST_EACH(a_head_that_cannot_fit_is_refused, refusals) {
    WeftModel *out, *model = text_model("%s", refusals[row].model);
    MUST_FAIL(weft_model_add_head(model, &refusals[row].head, &out, &test_error), WEFT_INVALID,
              refusals[row].words);
    MUST_FAIL(weft_model_renew_head(model, 2, 0, &out, &test_error), WEFT_INVALID,
              "does not end in a linear layer");
    weft_model_free(model);
}
