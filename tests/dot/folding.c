#include "dot/graphs.h"

#include <stdio.h>
#include <string.h>
#include <weft/train.h>

static WeftView *twelve_layers(void) {
    return view_of(graph_of(layered_model(12, true)), NULL);
}

TEST(repeated_layers_are_drawn_once) {
    WeftPicture *picture = picture_of(twelve_layers(), WEFT_COLOUR_BY_ROLE);
    ck_assert_str_eq(picture->clusters[0].label.text, "net/layer.0 … layer.11  ×12");
    ck_assert_int_lt(picture->n_boxes, 12);
    ck_assert_int_eq(picture->n_edges, picture->n_boxes - 1); /* a chain, with no edge from layer to layer */
    for (int node = 0; node < 96; node++)
        ck_assert(weft_picture_box_of(picture, node) == weft_picture_box_of(picture, node % 8) &&
                  weft_picture_box_of(picture, node) > 0);
    weft_picture_free(picture);
}

static const struct {
    int depth;
    const char *expand;
    int reveal, boxes;
} foldings[] = {
    {0, NULL, -1, 1},        {1, NULL, -1, 2},
    {2, NULL, -1, 7},        {-1, NULL, -1, 96},
    {0, "mix", -1, 6},       {0, "/net/layer.3/out", -1, 11 + 1 + 3},
    {0, NULL, 0, 2 + 3 + 1}, {0, NULL, 8 * 5 + 6, 11 + 1 + 3},
};

TEST_EACH(folding_shows_the_boxes_asked_for, foldings) {
    WeftView *view = twelve_layers();
    weft_view_fold_to_depth(view, foldings[row].depth);
    ck_assert(!weft_view_expand(view, "mi"));
    ck_assert(!foldings[row].expand || weft_view_expand(view, foldings[row].expand));
    weft_view_reveal(view, foldings[row].reveal);
    WeftPicture *picture = picture_of(view, WEFT_COLOUR_BY_ROLE);
    ck_assert_int_eq(picture->n_boxes, foldings[row].boxes + 2);
    weft_picture_free(picture);
}

TEST(a_folded_group_sums_up_its_nodes) {
    WeftView *view = twelve_layers();
    ck_assert(weft_view_group(view, 1)->repeats == 12 && weft_view_group(view, 1)->n_nodes == 96);
    weft_view_fold(view, 1, WEFT_FOLDED);
    WeftPicture *picture = picture_of(view, WEFT_COLOUR_BY_ROLE);
    const WeftBox *box = box_saying(picture, "MatMul ×24");
    ck_assert(box && box->kind == WEFT_BOX_GROUP && box->index == 1 &&
              box == box_saying(picture, "960 weights"));
    weft_picture_free(picture);
}

TEST(a_shared_weight_counts_once) {
    WeftView *view =
        view_of(graph_of(text_model("input x f32[1,4]; weight w f32[4,4]; h = MatMul(x, w) name=\"/tied/a\";"
                                    "y = MatMul(h, w) name=\"/tied/b\"; z = Relu(y) name=\"/c\"; output z")),
                NULL);
    weft_view_fold_to_depth(view, 0);
    WeftPicture *picture = picture_of(view, WEFT_COLOUR_BY_ROLE);
    ck_assert_ptr_nonnull(box_saying(picture, "16 weights"));
    weft_picture_free(picture);
}

TEST(packed_weights_are_measured_in_bytes) {
    WeftView *view =
        view_of(graph_of(text_model(
                    "input x f32[1,32]; weight w u8[4,1,16]; weight s f32[4];"
                    "h = com.microsoft:MatMulNBits(x, w, s) K=32 N=4 bits=4 block_size=32 name=\"/narrow/a\";"
                    "y = Relu(h) name=\"/narrow/b\"; z = Relu(y) name=\"/c\"; output z")),
                NULL);
    weft_view_fold_to_depth(view, 0);
    WeftPicture *picture = picture_of(view, WEFT_COLOUR_BY_ROLE);
    ck_assert_ptr_nonnull(box_saying(picture, "80 B of weights"));
    weft_picture_free(picture);
}

TEST(blocks_are_found_without_names) {
    WeftPicture *picture =
        picture_of(view_of(graph_of(layered_model(100, false)), NULL), WEFT_COLOUR_BY_ROLE);
    ck_assert_str_eq(picture->clusters[0].label.text, "block  ×100");
    ck_assert_int_eq(picture->n_boxes, 8 + 2);
    weft_picture_free(picture);
}

TEST(a_long_list_without_order_is_cut_into_parts) {
    static const char *const types[] = {"Relu", "Exp", "Neg", "Abs", "Sin", "Cos", "Erf", "Tanh"};
    static char text[40000];
    uint64_t seed = 1;
    int length = sprintf(text, "input v0 f32[2]; output v1000\n");
    for (int i = 0; i < 1000; i++)
        length += sprintf(text + length, "v%d = %s(v%d)\n", i + 1, types[test_random_below(&seed, 8)], i);
    WeftPicture *picture = picture_of(view_of(graph_of(text_model("%s", text)), NULL), WEFT_COLOUR_BY_ROLE);
    ck_assert(picture->n_boxes <= 22 && box_saying(picture, "part 2"));
    weft_picture_free(picture);
}

TEST(focus_keeps_the_neighbours) {
    WeftView *view = twelve_layers();
    weft_view_focus(view, 40, 2);
    WeftPicture *picture = picture_of(view, WEFT_COLOUR_BY_ROLE);
    for (int node = 0; node < 96; node++)
        ck_assert_int_eq(weft_picture_box_of(picture, node) >= 0, node >= 38 && node <= 42);
    ck_assert_int_eq(picture->n_boxes, 5);
    weft_picture_free(picture);
}

TEST(a_long_edge_becomes_a_stub_at_both_ends) {
    char text[1000];
    int length = sprintf(text, "input v0 f32[2]; y = Add(v0, v30) name=\"far\"; output y\n");
    for (int i = 0; i < 30; i++)
        length += sprintf(text + length, "v%d = Relu(v%d)\n", i + 1, i);
    WeftPicture *picture = picture_of(view_of(graph_of(text_model("%s", text)), NULL), WEFT_COLOUR_BY_ROLE);
    const WeftBox *start = box_saying(picture, "→ far"), *end = box_saying(picture, "← v0");
    ck_assert(start && end && start->kind == WEFT_BOX_INPUT);
    ck_assert_ptr_eq(&picture->boxes[start->lines[start->n_lines - 1].link], end);
    int stubs = 0;
    for (int i = 0; i < picture->n_edges; i++)
        stubs += picture->edges[i].is_stub;
    ck_assert_int_eq(stubs, 1);
    weft_picture_free(picture);
}

TEST(constants_are_drawn_in_their_consumer) {
    const WeftGraph *graph =
        graph_of(text_model("input x f32[2]; c = Constant() value=<f32[] = 0.125>; y = Mul(x, c); output y"));
    WeftPicture *picture = picture_of(view_of(graph, NULL), WEFT_COLOUR_BY_ROLE);
    ck_assert(picture->n_boxes == 3 && box_saying(picture, "0.125") == box_saying(picture, "Mul"));
    weft_picture_free(picture);
}

TEST(placements_make_clusters) {
    const WeftGraph *graph =
        graph_of(text_model("input x f32[2]; a = Exp(x) __ipu_number=0 __execution_phase=2\n"
                            "y = Neg(a) __ipu_number=1 __execution_phase=2; output y"));
    for (WeftGrouping grouping = WEFT_GROUP_BY_PHASE; grouping <= WEFT_GROUP_BY_VIRTUAL_GRAPH; grouping++) {
        WeftView *view;
        MUST(weft_view_new(graph, &(WeftViewOptions){.grouping = grouping}, &view, &test_error));
        WeftPicture *picture = picture_of(view, WEFT_COLOUR_BY_ROLE);
        ck_assert_str_eq(picture->clusters[picture->n_clusters - 1].label.text,
                         grouping == WEFT_GROUP_BY_PHASE ? "phase 2" : "virtual graph 1");
        weft_picture_free(picture);
    }
    weft_graph_free(graph);
}

TEST(the_backward_pass_climbs_in_its_own_colour) {
    WeftOptions *options;
    TestRun run;
    const WeftGraph *graph;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_loss(options, "l", NULL);
    MUST(test_run(&run,
                  text_model("input x f32[2,3]; weight w f32[3,2]; h = MatMul(x, w); t = Tanh(h)\n"
                             "l = ReduceMean(t) keepdims=0; output l"),
                  options, NULL));
    MUST(weft_request_graph(run.request, "differentiated", &graph, &test_error));
    WeftPicture *picture = picture_of(view_of(graph, NULL), WEFT_COLOUR_BY_ROLE);
    const WeftBox *gradient = box_saying(picture, "TanhGrad");
    ck_assert_str_eq(picture->clusters[picture->clusters[gradient->cluster].parent].label.text, "backward");
    ck_assert_int_eq(gradient->stroke, weft_role_paint(WEFT_ROLE_BACKWARD, false).stroke);
    for (int i = 0; i < picture->n_edges; i++)
        ck_assert(&picture->boxes[picture->edges[i].to] != gradient || picture->edges[i].is_upward);
    weft_picture_free(picture);
    test_run_free(&run);
    weft_options_free(options);
}
