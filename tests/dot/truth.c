/* What a picture says of shapes, operands, bodies and differences. */
#include "dot/graphs.h"

#include <stdio.h>
#include <string.h>

static const WeftGraph *shaped(const WeftModel *model) {
    const WeftGraph *graph, *opened;
    MUST(weft_model_shaped_graph(model, NULL, 0, &graph, NULL, &test_error));
    MUST(weft_graph_open_bodies(graph, &opened, &test_error));
    weft_graph_free(graph);
    return opened;
}

#define LOOP(activation)                                                                                     \
    "input x f32[4]; weight n i64[] = 3; weight k f32[4] = 2; y = Loop(n, , x) name=\"again\" body={"        \
    "input i i64[]; input go bool[]; input v f32[4]; m = Mul(v, k); u = " activation                         \
    "(m) name=\"inner\"; output go u }; output y"

static const struct {
    const char *model, *words;
} pictures[] = {
    {"input x f32[4]; weight c f32[] = 6; y = Sub(x, c); output y", "in − 6"},
    {"input x f32[4]; weight c f32[] = 6; y = Div(c, x); output y", "6 ÷ in"},
    {"input x f32[4,4]; weight w f32[4,4]; y = MatMul(w, x); output y", "W[4,4] × in"},
    {"input p f32[4]; input q f32[4]; y = Sub(q, p); output y", "q − p"},
    {"input p f32[4]; input q f32[4]; y = Concat(q, p, q) axis=0; output y", "q, p, q"},
    {"input m bool[4]; input q f32[4]; weight z f32[] = 0; y = Where(m, z, q); output y",
     "condition: m, Y: q"},
    {"input x f32[batch,tokens,8]; weight w f32[8,4]; h = MatMul(x, w); y = Abs(h); output y",
     "f32[batch,tokens,4]"},
    {"input x f32[3,8]; weight u f32[8,5]; a = MatMul(x, u); y = Add(a, x); output y", "f32[3,5]"},
    {"input x f32[3,8]; weight u f32[8,5]; a = MatMul(x, u); y = Add(a, x); output y", "broadcast"},
    {"input x f32[n,8]; weight r i64[1] = 0; weight k i64[2] = 2 4; s = Shape(x); f = Gather(s, r); c = Concat(f, k) axis=0; y = Reshape(x, c); output y",
     "f32[n,2,4]"},
    {LOOP("Tanh"), "Tanh"},
    {"input x f32[2]; input c bool[]; y = If(c) then_branch={ t = Neg(x); output t } else_branch={ u = Abs(x); output u }; output y",
     "Abs"},
    {"input x f32[2]; input c bool[]; y = If(c) else_branch={ u = Abs(x); output u } then_branch={ t = Neg(x); output t }; output y",
     "cond: c, else: u, then: t"},
};

TEST_EACH(a_picture_says, pictures) {
    WeftModel *model = text_model("%s", pictures[row].model);
    WeftPicture *picture = picture_of(view_of(shaped(model), NULL), WEFT_COLOUR_BY_ROLE);
    ck_assert_msg(box_saying(picture, pictures[row].words), "no box says %s", pictures[row].words);
    weft_picture_free(picture);
    weft_model_free(model);
}

#define BINARY(weight, nodes)                                                                                \
    "input p f32[16]; input q f32[16]; weight w f32[16] = " weight "; " nodes "; output y"
#define LONG_LIST(last)                                                                                       \
    "input x f32[1,17]; y = ai.onnx.ml:Scaler(x) offset=[0.0] scale=[1.0,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1," last \
    "]; output y"

static const struct {
    const char *before, *after, *note; /* of the one change; NULL if there is none */
} differences[] = {
    {BINARY("1", "y = LeakyRelu(p) alpha=0.25"), BINARY("1", "y = LeakyRelu(p) alpha=0.5"),
     "alpha 0.25 → 0.5"},
    {BINARY("1", "y = LeakyRelu(p)"), BINARY("1", "y = LeakyRelu(p) alpha=0.5"), "alpha unset → 0.5"},
    {BINARY("4", "y = Mul(p, w)"), BINARY("5", "y = Mul(p, w)"), "B moved by 25%"},
    {BINARY("4", "y = Mul(p, w)"), BINARY("4", "y = Mul(p, w)"), NULL},
    {BINARY("1", "c = Constant() value=<f32[16] = 2>; y = Mul(p, c)"),
     BINARY("1", "c = Constant() value=<f32[16] = 3>; y = Mul(p, c)"), "B moved by 50%"},
    {BINARY("1", "c = Constant() value=<f32[] = 2>; y = Mul(p, c)"),
     BINARY("1", "c = Constant() value=<f32[] = 3>; y = Mul(p, c)"), "B 2 → 3"},
    {BINARY("1", "y = Sub(p, q)"), BINARY("1", "y = Sub(q, p)"), "A p → q; B q → p"},
    {LONG_LIST("1"), LONG_LIST("2"), "scale has other values"},
    {LOOP("Tanh"), LOOP("Erf"), "was Tanh"},
};

TEST_EACH(a_diff_gives_old_and_new, differences) {
    WeftModel *old = text_model("%s", differences[row].before),
              *new = text_model("%s", differences[row].after);
    const WeftGraph *before = shaped(old), *graph = shaped(new);
    WeftView *view;
    MUST(weft_view_new(graph, &(WeftViewOptions){before, .model = new, .model_before = old}, &view,
                       &test_error));
    const WeftNodeChange *change = weft_view_change(view, 0);
    ck_assert_pstr_eq(change ? change->note : NULL, differences[row].note);
    ck_assert(!weft_view_change(view, 1) && !weft_view_count_uncompared(view));
    weft_view_free(view);
    weft_graph_free(before);
    weft_graph_free(graph);
    weft_model_free(old);
    weft_model_free(new);
}

TEST(a_diff_without_the_models_counts_what_it_cannot_compare) {
    WeftView *view = view_of(graph_of(text_model(BINARY("4", "y = Mul(p, w)"))),
                             graph_of(text_model(BINARY("5", "y = Mul(p, w)"))));
    ck_assert_int_eq(weft_view_count_uncompared(view), 1);
    weft_view_free(view);
}

TEST(a_cache_folds_with_its_layers) {
    char text[8192] = "input x0 f32[4];", outputs[512] = "";
    for (int i = 0; i < 20; i++) {
        snprintf(
            text + strlen(text), sizeof text - strlen(text),
            "input past%d f32[4]; present%d = Add(past%d, x%d) name=\"/layer.%d/keep\"; t%d = Abs(present%d) name=\"/layer.%d/abs\";"
            "x%d = Neg(t%d) name=\"/layer.%d/neg\";",
            i, i, i, i, i, i, i, i, i + 1, i, i);
        snprintf(outputs + strlen(outputs), sizeof outputs - strlen(outputs), " present%d", i);
    }
    WeftView *view = view_of(graph_of(text_model("%s output x20%s", text, outputs)), NULL);
    WeftPicture *folded, *open;
    MUST(weft_picture_new(view, NULL, &folded, &test_error));
    weft_view_fold_to_depth(view, -1);
    open = picture_of(view, WEFT_COLOUR_BY_ROLE);
    ck_assert(box_saying(folded, "past*  ×20") && box_saying(folded, "present*  ×20") &&
              box_saying(folded, "x20"));
    ck_assert_int_le(folded->n_boxes, 7);
    ck_assert_int_eq(open->n_boxes, 60 + 2 * 21);
    weft_picture_free(folded);
    weft_picture_free(open);
}

TEST(a_group_opens_by_the_name_that_it_shows) {
    WeftView *view = view_of(
        graph_of(text_model(
            "input x f32[4]; a = Abs(x) name=\"/list/0/a\"; b = Neg(a) name=\"/list/0/b\"; y = Exp(b) name=\"/list/1/c\"; output y")),
        NULL);
    for (int group = 1; weft_view_group(view, group); group++)
        ck_assert(weft_view_expand(view, weft_view_group(view, group)->name));
    ck_assert(weft_view_expand(view, "list.0") && weft_view_expand(view, "list/0") &&
              !weft_view_expand(view, "list.2"));
    weft_view_free(view);
}
