/* Opening, stages, selecting and searching. */
#include "gui/fixture.h"
#include "model/facts.h"
#include "model/rows.h"

static void assert_fact(const WeftDocument *document, const char *section, const char *key,
                        const char *text) {
    g_autoptr(Facts) facts = facts_new(document);
    for (guint i = 0; i < facts->list->len; i++) {
        const Fact *fact = &g_array_index(facts->list, Fact, i);
        if (g_str_equal(fact->section, section) && g_str_equal(fact->key, key) && strstr(fact->text, text))
            return;
    }
    ck_abort_msg("no fact %s / %s / %s", section, key, text);
}

TEST(the_schedule_says_what_is_proven_recomputed_and_spilled) {
    g_autoptr(WeftDocument) document = open_chain(8);
    assert_fact(document, "Schedule", "Other orders", "none needs less");
    set_up_training(document, "2", "0");
    recipe_set(&document->recipe, SETTING_FLAGS, "--recompute all --spill state --memory-limit 64G");
    run_to_end(document);
    weft_document_select(document, NULL, -1, -1);
    assert_fact(document, "Schedule", "Limit of the process", "64 GiB");
    assert_fact(document, "Schedule", "Recomputed", "nodes");
    assert_fact(document, "Schedule", "Spills and loads", "nodes");
    assert_fact(document, "Schedule", "Critical path", "nodes");
}

TEST(a_tried_plan_replaces_the_run_and_keeps_the_losses) {
    g_autoptr(WeftDocument) document = open_chain(1);
    set_up_training(document, "2", "0");
    run_to_end(document);
    recipe_set(&document->recipe, SETTING_MEMORY_LIMIT, "1M");
    weft_document_try_plan(document);
    recipe_set(&document->recipe, SETTING_MEMORY_LIMIT, "64G");
    recipe_set(&document->recipe, SETTING_THREADS, "3");
    weft_document_try_plan(document);
    AWAIT(!document->pending);
    ck_assert(!document->run && !document->trial.problem && document->history.losses[0]->len);
    ck_assert(document->plan->workers == 3 && document->plan->memory_limit == UINT64_C(64) << 30);
    ck_assert(count_role(document->plan, WEFT_ROLE_OPTIMIZER) && weft_graph_arena_limit(document->plan));
}

TEST(a_node_says_how_it_is_computed) {
    g_autoptr(WeftDocument) document = open_chain(1);
    weft_document_select_named(document, "block0/product");
    assert_fact(document, "Algorithm", "FusedMatMul", "a blocked product of 1×8 by 8×8");
    AWAIT(!document->pending);
}

TEST(the_inputs_of_all_layers_share_a_line) {
    write_model("m.onnx",
                "input k1 f32[2]; input k2 f32[2]; input k3 f32[2]; input k10 f32[2]; input k5 f32[1]\n"
                "y = Sum(k1, k2, k3, k10, k5); output y");
    g_autoptr(WeftDocument) document = open_document("m.onnx");
    assert_fact(document, "Inputs", "k* ×4", "f32[2]");
    assert_fact(document, "Inputs", "k5", "f32[1]");
}

TEST(a_node_without_a_module_is_listed_in_the_one_around_it) {
    write_model("m.onnx", "input x f32[2]; a = Abs(x) name=\"/net/Abs\"; b = Neg(a) name=\"stray\"\n"
                          "y = Exp(b) name=\"/net/Exp\"; output y");
    g_autoptr(WeftDocument) document = open_document("m.onnx");
    g_autoptr(GListStore) rows = rows_of_modules(document->graph);
    ck_assert_uint_eq(g_list_model_get_n_items(G_LIST_MODEL(rows)), 1);
}

TEST(a_model_opens_with_its_stages_and_shapes) {
    g_autoptr(WeftDocument) document = open_chain(2);
    g_autofree char *status = weft_document_status(document);
    ck_assert_str_eq(status, "6 nodes · 128 parameters");
    ck_assert_str_eq(document->graph->stage, "imported");
    assert_fact(document, "Schedule", "For", "batch = 1");
    assert_fact(document, "Operators", "MatMul", "2");
    assert_fact(document, "Outputs", "y", "f32[batch,8]");
    weft_document_show_stage(document, "bound");
    weft_document_mark_changes(document, true);
    ck_assert_str_eq(document->before->stage, "imported");
    assert_fact(document, "Outputs", "y", "f32[1,8]");
    weft_document_show_stage(document, "planned");
    ck_assert_ptr_eq(document->graph, document->plan);
}

TEST(free_dimensions_hold_for_viewing) {
    g_autoptr(GError) error = NULL;
    write_chain(1);
    g_autoptr(WeftDocument) document =
        try_document("chain.onnx", &(Recipe){.values[SETTING_DIM] = "batch=5"}, NULL);
    assert_fact(document, "Outputs", "y", "f32[5,8]");
    weft_document_set_dimension(document, "batch", 9);
    weft_document_set_dimension(document, "batch", 7);
    AWAIT(!document->pending);
    assert_fact(document, "Outputs", "y", "f32[7,8]");
    assert_fact(document, "Schedule", "For", "batch = 7");
    ck_assert_str_eq(document->recipe.values[SETTING_DIM], "batch=7");
    weft_document_set_dimension(document, "batch", -1);
    AWAIT(!document->pending);
    assert_fact(document, "Outputs", "y", "f32[batch,8]");
    ck_assert_ptr_null(try_document("chain.onnx", &(Recipe){.values[SETTING_DIM] = "bat=5"}, &error));
    ASSERT_CONTAINS(error->message, "--dim bat=5");
}

TEST(a_model_that_cannot_run_opens_and_says_why) {
    write_model("odd.onnx", "input x f32[2]; y = com.example:Odd(x) name=\"<b>&\"; output y");
    g_autoptr(WeftDocument) document = open_document("odd.onnx");
    ASSERT_CONTAINS(document->problem, "Odd");
    ck_assert(weft_document_select_named(document, "<b>&"));
    assert_fact(document, "Node", "Support", "no such operator");
}

TEST(a_body_is_part_of_the_graph) {
    write_model(
        "if.onnx",
        "input x f32[2]; input flag bool[]; e = Exp(x); r = If(flag) name=\"choice\" "
        "then_branch={ t = Neg(e) name=\"inner\"; output t } else_branch={ u = Abs(e); output u }; output r");
    g_autoptr(WeftDocument) document = open_document("if.onnx");
    ck_assert(weft_document_select_named(document, "inner"));
    assert_fact(document, "Inputs", "e", "f32[2]");
    g_autoptr(GListStore) rows = rows_matching(document->graph, "choice.then_branch");
    ck_assert_uint_eq(g_list_model_get_n_items(G_LIST_MODEL(rows)), 1);
}

TEST(a_fused_node_does_not_claim_the_work_of_its_host) {
    g_autoptr(WeftDocument) document = open_chain(1);
    run_to_end(document);
    weft_document_select_named(document, "block0/product");
    assert_fact(document, "Placement", "Work", "128 FLOP");
    weft_document_select_named(document, "block0/relu");
    assert_fact(document, "Time", "Fused into", "block0/product");
    g_autoptr(Facts) facts = facts_new(document);
    for (guint i = 0; i < facts->list->len; i++)
        ck_assert_str_ne(g_array_index(facts->list, Fact, i).key, "Work");
    AWAIT(!document->pending);
}

TEST(what_is_no_model_is_refused) {
    g_autoptr(GError) error = NULL;
    write_bytes("notes.txt", "some words", 10);
    ck_assert_ptr_null(try_document("notes.txt", NULL, &error));
    ASSERT_CONTAINS(error->message, "notes.txt");
}

TEST(a_selection_is_marked_in_the_graph_and_the_plan) {
    g_autoptr(WeftDocument) document = open_chain(2);
    const WeftGraph *graph = document->graph, *plan = document->plan;
    int written = weft_graph_find_node(graph, "block1/relu"),
        planned = weft_graph_find_node(plan, "block1/relu");
    weft_document_select(document, graph, written, -1);
    ck_assert(document->selection.in_plan[planned]);
    ck_assert(!document->selection.in_plan[weft_graph_find_node(plan, "block0/product")]);
    weft_document_select(document, plan, planned, -1);
    ck_assert(document->selection.in_graph[written]);
    assert_fact(document, "In the model", "block1/relu", "Relu");
    ck_assert(!weft_document_select_named(document, "nothing of the kind"));
    ck_assert(!document->selection.in_graph[written]);
}

TEST(a_node_shows_its_weight_a_page_at_a_time) {
    g_autoptr(WeftDocument) document = open_chain(1);
    const WeftSummary *summary = &document->contents.summary;
    weft_document_select_named(document, "block0/product");
    weft_document_read_contents(document, 31);
    AWAIT(!document->pending);
    ck_assert_double_eq(summary->mean, 32.5 / 64);
    ck_assert_double_eq(summary->values[0], 0.5);
    weft_document_select_named(document, "block0/weight");
    assert_fact(document, "Tensor", "Size", "256 B");
    assert_fact(document, "Goes to", "block0/product", "MatMul");
    AWAIT(!document->pending);
}

static const struct {
    const char *query, *first;
    guint count;
} searches[] = {
    {"block1 PRODUCT", "block1/product", 1},
    {"weight", "block0/weight", 2},
    {"absent", NULL, 0},
};

TEST_EACH(search_looks_at_nodes_and_tensors, searches) {
    g_autoptr(WeftDocument) document = open_chain(2);
    g_autoptr(GListStore) rows = rows_matching(document->graph, searches[row].query);
    g_autoptr(WeftRow) first = g_list_model_get_item(G_LIST_MODEL(rows), 0);
    ck_assert_uint_eq(g_list_model_get_n_items(G_LIST_MODEL(rows)), searches[row].count);
    ck_assert_pstr_eq(first ? first->name : NULL, searches[row].first);
}

TEST(modules_make_a_tree_without_needless_levels) {
    write_model(
        "m.onnx",
        "input x f32[2]; a = Abs(x) name=\"/net/body/one/Abs\"; b = Neg(a) name=\"/net/body/two/Neg\";"
        "c = Exp(b) name=\"/net/body/two/Exp\"; y = Sin(c) name=\"last\"; output y");
    g_autoptr(WeftDocument) document = open_document("m.onnx");
    g_autoptr(GListStore) rows = rows_of_modules(document->graph);
    g_autoptr(WeftRow) body = g_list_model_get_item(G_LIST_MODEL(rows), 0);
    g_autoptr(WeftRow) one = g_list_model_get_item(G_LIST_MODEL(body->children), 0),
                       two = g_list_model_get_item(G_LIST_MODEL(body->children), 1);
    ck_assert_uint_eq(g_list_model_get_n_items(G_LIST_MODEL(rows)), 2);
    ck_assert(g_str_equal(body->type, "net/body") && body->nodes->len == 3);
    ck_assert(g_str_equal(one->type, "Abs") && g_str_equal(one->name, "one"));
    ck_assert(g_str_equal(two->type, "two") && g_str_equal(two->path, "net/body/two"));
}

TEST(a_node_names_its_operands_and_leads_to_its_specification) {
    g_autoptr(WeftDocument) document = open_chain(1);
    weft_document_select_named(document, "block0/product");
    g_autoptr(Facts) facts = facts_new(document);
    const Fact *list = (const Fact *)facts->list->data;
    ck_assert(g_str_equal(list[2].key, "block0/weight") && g_str_equal(list[2].operand.text, "B"));
    while (!list->uri)
        list++;
    ck_assert_str_eq(list->uri, "https://onnx.ai/onnx/operators/onnx__MatMul.html");
    AWAIT(!document->pending);
}
