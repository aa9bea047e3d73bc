#include "support/text_model.h"

#include <math.h>
#include <weft/graph.h>
#include <weft/train.h>

static const char dense[] = "input x f32[batch,3]; weight w f32[3,2] = 1 2 3 4 5 6; weight b f32[2] = 0.5 0\n"
                            "h = MatMul(x, w) name=\"/net/fc/MatMul\" __ipu_number=1\n"
                            "s = Add(h, b) name=\"/net/fc/Add\" __ipu_number=1\n"
                            "y = LeakyRelu(s) alpha=0.25 name=\"act\" __ipu_number=1; output y";

static const WeftGraph *imported(const char *text) {
    WeftModel *model = text_model("%s", text);
    const WeftGraph *graph;
    MUST(weft_model_graph(model, &graph, &test_error));
    weft_model_free(model);
    return graph;
}

static const WeftGraph *stage_of(const char *text, const char *stage, const WeftOptions *options) {
    TestRun run;
    const WeftGraph *graph;
    MUST(test_run(&run, text_model("%s", text), options, (const char *[]){"f32[5,3]", NULL}));
    MUST(weft_request_graph(run.request, stage, &graph, &test_error));
    test_run_free(&run);
    return graph;
}

static const WeftGraphValue *value_named(const WeftGraph *graph, const char *name) {
    ck_assert_int_ge(weft_graph_find_value(graph, name), 0);
    return &graph->values[weft_graph_find_value(graph, name)];
}

TEST(an_imported_graph_says_what_the_model_does) {
    const WeftGraph *graph = imported(dense);
    ck_assert_str_eq(graph->stage, "imported");
    ck_assert_int_eq(graph->n_nodes, 3);
    const WeftGraphNode *product = &graph->nodes[0], *act = &graph->nodes[weft_graph_find_node(graph, "act")];
    ck_assert_str_eq(product->scope, "net/fc");
    ck_assert_int_eq(product->virtual_graph, 1);
    ck_assert_int_eq(product->execution_phase, -1);
    ck_assert_str_eq(act->attributes[0].name, "alpha");
    ck_assert_str_eq(act->attributes[0].text, "0.25");
    ck_assert_str_eq(value_named(graph, "x")->type_text, "f32[batch,3]");
    ck_assert_str_eq(value_named(graph, "b")->literal, "[0.5, 0]");
    ck_assert_int_eq(value_named(graph, "w")->bytes, 24);
    ck_assert_int_eq(value_named(graph, "h")->producer, 0);
    ck_assert_int_eq(value_named(graph, "h")->n_consumers, 1);
    ck_assert_int_eq(value_named(graph, "h")->consumers[0], 1);
    ck_assert_int_eq(graph->outputs[0].value, act->outputs[0]);
    ck_assert_int_eq(weft_graph_find_node(graph, "absent"), -1);
    weft_graph_free(graph);
}

TEST(unknown_operators_and_bodies_can_be_looked_at) {
    const WeftGraph *graph =
        imported("input x f32[2]; input c bool[]\n"
                 "u = Mystery(x) mode=\"odd\" sizes=[1,2] scales=[0.5,2.0] like=<f32[9]>\n"
                 "y = If(c) then_branch={ t = Neg(u); output t } else_branch={ output u }; output y");
    ck_assert(graph->nodes[0].is_unknown && !graph->nodes[1].is_unknown);
    static const char *const texts[] = {"odd", "[1, 2]", "[0.5, 2]", "f32[9]"};
    for (int i = 0; i < 4; i++)
        ck_assert_str_eq(graph->nodes[0].attributes[i].text, texts[i]);
    ck_assert_str_eq(graph->nodes[1].attributes[0].body->nodes[0].type, "Neg");
    weft_graph_free(graph);
}

TEST(binding_gives_the_imported_graph_its_shapes) {
    const WeftGraph *graph = stage_of(dense, "imported", NULL);
    ck_assert_str_eq(value_named(graph, "h")->type_text, "f32[5,2]");
    weft_graph_free(graph);
}

TEST(a_fused_node_knows_its_origins_and_its_pass) {
    const WeftGraph *bound = stage_of(dense, "Fwd0", NULL), *final = stage_of(dense, "FINAL", NULL);
    const WeftGraphNode *fused = &final->nodes[weft_graph_find_node(final, "/net/fc/Add")];
    ck_assert_str_eq(fused->origins[0].name, "/net/fc/MatMul");
    ck_assert_str_ne(fused->made_by, "");
    ck_assert_ptr_nonnull(
        weft_graph_removed_by(final, bound->nodes[weft_graph_find_node(bound, "/net/fc/Add")].id));
    ck_assert_ptr_null(weft_graph_removed_by(final, fused->id));

    double amounts[16] = {0}, sums[16] = {0};
    amounts[fused - final->nodes] = 7;
    MUST(weft_graph_carry(final, amounts, bound, sums, &test_error));
    ck_assert(sums[weft_graph_find_node(bound, "/net/fc/MatMul")] == 7);
    weft_graph_free(bound);
    weft_graph_free(final);
}

TEST(a_backward_node_stands_for_its_forward_node) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_loss(options, "l", NULL);
    const WeftGraph *graph = stage_of("input x f32[5,3]; weight w f32[3,2]; h = MatMul(x, w) name=\"fc\"\n"
                                      "l = ReduceMean(h) keepdims=0; output l",
                                      "Bwd0", options);
    const WeftGraphNode *gradient = &graph->nodes[value_named(graph, "Gradient___w")->producer];
    ck_assert_str_eq(weft_role_name(gradient->role), "backward");
    ck_assert_str_eq(gradient->origins[0].name, "fc");
    weft_graph_free(graph);
    weft_options_free(options);
}

TEST(a_planned_graph_agrees_with_the_schedule) {
    TestRun run;
    const WeftGraph *plan;
    MUST(test_run(&run,
                  text_model("input x f32[64,64]; a = MatMul(x, x); b = MatMul(a, x); c = MatMul(b, a)\n"
                             "y = MatMul(c, c); output y"),
                  NULL, NULL));
    MUST(weft_request_graph(run.request, "planned", &plan, &test_error));
    const WeftScheduleSummary *summary = weft_schedule_summary(weft_request_schedule(run.request, NULL));
    ck_assert_int_eq(plan->n_tasks, summary->n_tasks);
    ck_assert_int_eq(plan->arena_bytes, summary->arena_bytes);
    ck_assert_int_eq(plan->live_bytes[summary->peak_step], summary->peak_bytes);
    for (int step = 0; step < plan->n_tasks; step++) {
        ck_assert_int_eq(plan->schedule[step], summary->order[step]);
        ck_assert_int_le(plan->live_bytes[step], summary->peak_bytes);
    }
    const WeftGraphBuffer *a = &plan->buffers[value_named(plan, "a")->buffer],
                          *b = &plan->buffers[value_named(plan, "b")->buffer];
    ck_assert_int_eq(a->bytes, 64 * 64 * 4);
    ck_assert(a->offset + a->bytes <= b->offset || b->offset + b->bytes <= a->offset);
    ck_assert_int_eq(value_named(plan, "x")->buffer, -1);
    weft_graph_free(plan);
    MUST_FAIL(weft_request_graph(run.request, "late", &plan, &test_error), WEFT_INVALID, "imported, bound");
    test_run_free(&run);
}

static WeftStatus check_order(void *next, const WeftGraph *graph, WeftError *error) {
    ck_assert_str_eq(graph->stage, weft_stage_name((*(int *)next)++));
    return WEFT_OK;
}

TEST(an_observer_sees_each_stage_of_the_first_plan_once) {
    WeftOptions *options;
    TestRun run;
    int next = 0;
    MUST(weft_options_new(&options, &test_error));
    weft_options_add_stage_observer(options, check_order, &next);
    MUST(test_run(&run, text_model("%s", dense), options, (const char *[]){"f32[5,3]", NULL}));
    WeftTensor other = text_tensor("f32[6,3]");
    MUST(weft_request_set_input(run.request, "x", &other, &test_error));
    MUST(weft_request_run(run.request, &test_error));
    ck_assert_str_eq(weft_stage_name(next), "planned");
    test_run_free(&run);
    weft_options_free(options);
}

static const struct {
    const char *pattern;
    int node;
} matches[] = {
    {"Relu", 1},
    {"Add(MatMul($0, _), Relu($0))", 2},
    {" Add( MatMul , Relu(_) ) ", 2},
    {"Add(MatMul(_, $0), Relu($0))", -1},
    {"Add(Relu, MatMul)", -1},
    {"Add(_)", -1},
    {"Ad", -1},
    {"Add(_, _", -1},
    {"Add(_, $)", -1},
    {"Relu Relu", -1},
    {"", -1},
};

TEST_EACH(patterns_match_subgraphs, matches) {
    const WeftGraph *graph = imported("input x f32[2,2]; weight w f32[2,2]; h = MatMul(x, w); r = Relu(x)\n"
                                      "s = Add(h, r); y = Relu(s); output y");
    int captures[WEFT_MAX_CAPTURES];
    ck_assert_int_eq(weft_graph_match(graph, matches[row].pattern, -1, captures), matches[row].node);
    if (matches[row].node >= 0 && strchr(matches[row].pattern, '$'))
        ck_assert_str_eq(graph->values[captures[0]].name, "x");
    ck_assert_int_eq(weft_graph_match(graph, "Relu", 1, NULL), 3);
    weft_graph_free(graph);
}

TEST(a_weight_is_summarized) {
    WeftModel *model =
        text_model("input x f32[7]; weight w f32[7] = 0 2 4 10 nan inf -inf; weight big f16[3,2000] = 2\n"
                   "y = Add(x, w); output y big");
    WeftSummary s;
    MUST(weft_model_summarize(model, "w", 2, &s, &test_error));
    ck_assert(s.elements == 7 && s.nans == 1 && s.infinities == 2 && s.zeros == 1);
    ck_assert(s.least == 0 && s.most == 10 && s.mean == 4);
    ck_assert_double_eq_tol(s.deviation, sqrt((16 + 4 + 0 + 36) / 4.0), 1e-12);
    ck_assert(s.histogram[0] == 1 && s.histogram[6] == 1 && s.histogram[12] == 1 && s.histogram[31] == 1);
    ck_assert(s.n_values == 5 && s.values[0] == 4);
    MUST(weft_model_summarize(model, "big", 5990, &s, &test_error));
    ck_assert(s.histogram[0] == 6000 && s.mean == 2 && s.deviation == 0 && s.n_values == 10);
    MUST_FAIL(weft_model_summarize(model, "y", 0, &s, &test_error), WEFT_INVALID, "no weight");
    weft_model_free(model);
}
