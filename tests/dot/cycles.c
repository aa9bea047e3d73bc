/* However an acyclic graph is scoped and folded, its picture is acyclic. */
#include "dot/graphs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/builder.h>

enum { MOST_NODES = 240 };

/* Takes away boxes that nothing leads to, for as long as there are any. */
static bool is_acyclic(const WeftPicture *picture) {
    bool *is_gone = calloc((size_t)picture->n_boxes, sizeof *is_gone);
    int left = picture->n_boxes;
    for (int before = 0; before != left;) {
        before = left;
        for (int box = 0; box < picture->n_boxes; box++) {
            bool is_free = !is_gone[box];
            for (int e = 0; is_free && e < picture->n_edges; e++)
                is_free = picture->edges[e].to != box || is_gone[picture->edges[e].from];
            is_gone[box] |= is_free, left -= is_free;
        }
    }
    free(is_gone);
    return left == 0;
}

/* Scopes that come and go, in a pattern that repeats now and then, so that there are repeated blocks too. */
static WeftModel *tangled_model(uint64_t seed) {
    static const char *const scopes[] = {"", "a/", "b/", "c/", "a/x/", "a/y/", "b/x/", "a/x/z/"};
    const char *values[MOST_NODES + 1];
    WeftBuilder *b;
    WeftModel *model;
    MUST(weft_builder_new(17, &b, &test_error));
    values[0] = weft_builder_input(b, &(WeftPort){"x", WEFT_FLOAT32, {1, {4}}});
    WeftTensor numbers = text_tensor("f32[4]");
    int count = 1 + test_random_below(&seed, MOST_NODES), period = 3 + test_random_below(&seed, 60);
    bool has_layers = test_random_below(&seed, 2);
    uint64_t pattern = seed;
    for (int n = 0; n < count; n++) {
        pattern = n % period ? pattern : seed;
        int reach = test_random_below(&pattern, 8) ? 3 : 40, choice = test_random_below(&pattern, 4);
        int first = n - test_random_below(&pattern, 2), second = n - test_random_below(&pattern, reach);
        const char *operands[] = {values[first < 0 ? 0 : first],
                                  choice ? values[second < 0 ? 0 : second]
                                         : weft_builder_initializer(b, NULL, &numbers)};
        values[n + 1] = weft_builder_op(b, "Mul", operands, 2);
        char name[64];
        snprintf(name, sizeof name, "/layer.%d/%sn%d", has_layers ? n / period : 0,
                 scopes[test_random_below(&pattern, 8)], n);
        weft_builder_set_name(b, test_random_below(&pattern, 10) ? name : strrchr(name, '/') + 1);
    }
    weft_builder_output(b, &(WeftPort){values[count]});
    MUST(weft_builder_finish(b, &model, &test_error));
    return model;
}

static void fold_in_many_ways(WeftView *view, uint64_t seed) {
    for (int way = 0; way < 12; way++) {
        if (way >= 1 && way <= 4)
            weft_view_fold_to_depth(view, way - 1);
        for (int group = 1; way > 4 && weft_view_group(view, group); group++)
            weft_view_fold(view, group, (WeftFolding)test_random_below(&seed, 3));
        WeftPicture *picture;
        MUST(weft_picture_new(view, NULL, &picture, &test_error));
        ck_assert_msg(is_acyclic(picture), "folding %d makes a cycle", way);
        weft_picture_free(picture);
    }
    weft_view_free(view);
}

TEST_ROWS(folding_makes_no_cycle, 8) {
    for (uint64_t seed = 20 * (uint64_t)row + 1; seed <= 20 * (uint64_t)row + 20; seed++)
        fold_in_many_ways(view_of(graph_of(tangled_model(seed)), NULL), seed);
}

TEST(a_module_that_is_called_twice_is_drawn_twice) {
    WeftView *view = view_of(
        graph_of(text_model(
            "input x f32[4]; a = Abs(x) name=\"/act/a\"; b = Neg(a) name=\"/act/b\"; c = Exp(b) name=\"/mid/c\";"
            "d = Abs(c) name=\"/act/d\"; y = Sin(d) name=\"/act/e\"; output y")),
        NULL);
    weft_view_fold_to_depth(view, 0);
    WeftPicture *picture = picture_of(view, WEFT_COLOUR_BY_ROLE);
    ck_assert_int_eq(picture->n_boxes, 5);
    ck_assert_ptr_eq(box_saying(picture, "act (2)"), box_saying(picture, "Sin"));
    weft_picture_free(picture);
}

TEST(a_node_without_a_scope_joins_the_one_around_it) {
    WeftView *view = view_of(
        graph_of(text_model(
            "input x f32[4]; a = Abs(x) name=\"/act/a\"; b = Neg(a) name=\"stray\"; c = Exp(b) name=\"/act/c\";"
            "y = Sin(c) name=\"last\"; output y")),
        NULL);
    weft_view_fold_to_depth(view, 0);
    WeftPicture *picture = picture_of(view, WEFT_COLOUR_BY_ROLE);
    ck_assert_ptr_nonnull(box_saying(picture, "3 nodes"));
    weft_picture_free(picture);
}
