/* Diffs and measures. */
#include "dot/graphs.h"

#include <string.h>

static const char original[] =
    "input x f32[2]; a = LeakyRelu(x) alpha=0.5 name=\"act\"; b = Exp(a) name=\"grow\"\n"
    "y = Neg(b) name=\"flip\"; output y";

static const struct {
    const char *model;
    int added, removed, changed;
    const char *words;
} edits[] = {
    {original, 0, 0, 0, "Exp"},
    {"input x f32[2]; a = LeakyRelu(x) alpha=0.25 name=\"act\"; b = Exp(a) name=\"grow\"; y = Neg(b) name=\"flip\"; output y",
     0, 0, 1, "alpha 0.5 → 0.25"},
    {"input x f32[2]; a = LeakyRelu(x) alpha=0.5 name=\"act\"; b = Log(a) name=\"grow\"; y = Neg(b) name=\"flip\"; output y",
     0, 0, 1, "was Exp"},
    {"input x f32[2]; a = LeakyRelu(x) alpha=0.5 name=\"act\"; y = Neg(a) name=\"flip\"; output y", 0, 1, 0,
     "removed"},
    {"input x f32[2]; s = Sin(x); a = LeakyRelu(s) alpha=0.5 name=\"act\"; b = Exp(a) name=\"grow\"; y = Neg(b) name=\"flip\"; output y",
     1, 0, 0, "added"},
    {"input x f32[3]; a = LeakyRelu(x) alpha=0.5 name=\"act\"; b = Exp(a) name=\"grow\"; y = Neg(b) name=\"flip\"; output y",
     0, 0, 1, "X f32[2] → f32[3]"},
    {"input x f32[2]; p = LeakyRelu(x) alpha=0.5; q = Exp(p); y = Neg(q); output y", 0, 0, 0, "Exp"},
};

TEST_EACH(a_diff_says_what_was_edited, edits) {
    WeftView *view =
        view_of(graph_of(text_model("%s", edits[row].model)), graph_of(text_model("%s", original)));
    ck_assert_int_eq(weft_view_count_changes(view, WEFT_ADDED), edits[row].added);
    ck_assert_int_eq(weft_view_count_changes(view, WEFT_REMOVED), edits[row].removed);
    ck_assert_int_eq(weft_view_count_changes(view, WEFT_CHANGED), edits[row].changed);
    WeftPicture *picture = picture_of(view, WEFT_COLOUR_BY_ROLE);
    const WeftBox *box = box_saying(picture, edits[row].words);
    ck_assert(box && box->is_dashed == (edits[row].removed > 0));
    ck_assert_int_eq(picture->n_edges, 4 + edits[row].added + edits[row].removed);
    weft_picture_free(picture);
}

static const WeftGraph *stage_of(const TestRun *run, const char *stage) {
    const WeftGraph *graph;
    MUST(weft_request_graph(run->request, stage, &graph, &test_error));
    return graph;
}

TEST(a_diff_of_stages_names_the_pass) {
    TestRun run;
    MUST(test_run(&run, layered_model(12, true), NULL, NULL));
    WeftView *view = view_of(stage_of(&run, "final"), stage_of(&run, "bound"));
    weft_view_fold_to_depth(view, 1);
    WeftPicture *picture = picture_of(view, WEFT_COLOUR_BY_ROLE);
    ck_assert(box_saying(picture, " removed") && box_saying(picture, "by "));
    ASSERT_CONTAINS(picture->subtitle.text, "bound → final");
    weft_picture_free(picture);
    test_run_free(&run);
}

TEST(operators_of_one_family_share_a_colour) {
    const char *model = "input x f32[2]; a = Relu(x); b = Tanh(a); c = Softmax(b); y = Neg(c); output y";
    WeftPicture *picture =
        picture_of(view_of(graph_of(text_model("%s", model)), NULL), WEFT_COLOUR_BY_OPERATOR);
    const char *const keys[][2] = {
        {"Softmax", "normalization"}, {"Tanh", "activation"}, {"Neg", "arithmetic"}};
    ck_assert_int_eq(picture->n_legend_keys, 4);
    for (size_t i = 0; i < 3; i++) {
        ck_assert_str_eq(picture->legend[1 + i].label.text, keys[i][1]);
        ck_assert_uint_eq(picture->legend[1 + i].fill, box_saying(picture, keys[i][0])->fill);
    }
    ck_assert_uint_eq(box_saying(picture, "Relu")->fill, box_saying(picture, "Tanh")->fill);
    ck_assert_uint_ne(box_saying(picture, "Relu")->fill, box_saying(picture, "Neg")->fill);
    weft_picture_free(picture);
}

TEST(time_goes_to_the_models_node) {
    TestRun run;
    MUST(test_run(
        &run,
        text_model("input x f32[2,2]; weight w f32[2,2]; weight b f32[2]; h = MatMul(x, w); s = Add(h, b)\n"
                   "y = Softmax(s); output y"),
        NULL, NULL));
    const WeftGraph *plan = stage_of(&run, "planned");
    WeftSpan spans[] = {{plan->schedule[0], .worker = 0, .end_ns = 2000},
                        {plan->schedule[0], .worker = 1, .end_ns = 4000},
                        {plan->schedule[plan->n_tasks - 1], .end_ns = 2000}};
    for (int by_worker = 0; by_worker < 2; by_worker++) {
        WeftView *view = view_of(stage_of(&run, "imported"), NULL);
        MUST(weft_view_add_spans(view, plan, spans, 3, 0.5, &test_error));
        WeftPicture *picture = picture_of(view, by_worker ? WEFT_COLOUR_BY_WORKER : WEFT_COLOUR_BY_TIME);
        const WeftBox *box = box_saying(picture, "MatMul");
        ck_assert_ptr_eq(box, box_saying(picture, by_worker ? "worker 1" : "3 µs · 75.0%"));
        ck_assert_int_eq(box->fill,
                         by_worker ? weft_worker_paint(1, false).fill : weft_heat_paint(1, false).fill);
        weft_picture_free(picture);
    }
    weft_graph_free(plan);
    test_run_free(&run);
}

TEST(memory_counts_outputs_and_weights) {
    TestRun run;
    MUST(test_run(&run, text_model("input x f32[16,16]; weight w f32[16,32]; y = MatMul(x, w); output y"),
                  NULL, NULL));
    WeftPicture *picture = picture_of(view_of(stage_of(&run, "imported"), NULL), WEFT_COLOUR_BY_MEMORY);
    ck_assert_ptr_nonnull(box_saying(picture, "4 KiB"));
    weft_picture_free(picture);
    test_run_free(&run);
}
