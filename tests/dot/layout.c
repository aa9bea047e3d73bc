/* What needs Graphviz. */
#include "dot/graphs.h"

#include "cli/shell.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static WeftPicture *unfolded(int layers) {
    WeftView *view = view_of(graph_of(layered_model(layers, true)), NULL);
    weft_view_fold_to_depth(view, -1);
    return picture_of(view, WEFT_COLOUR_BY_ROLE);
}

static bool is_near(WeftPoint p, WeftRect r, float slack) {
    return p.x >= r.x - slack && p.x <= r.x + r.width + slack && p.y >= r.y - slack &&
           p.y <= r.y + r.height + slack;
}

static const int layers[] = {3, 200}; /* the second is laid out in columns */

TEST_EACH(geometry_is_consistent, layers) {
    WeftPicture *picture = unfolded(layers[row]);
    MUST(weft_picture_lay_out(picture, &test_error));
    WeftRect page = {0, 0, picture->width, picture->height};
    for (const WeftBox *box = picture->boxes; box < picture->boxes + picture->n_boxes; box++) {
        WeftRect around = box->cluster < 0 ? page : picture->clusters[box->cluster].rect;
        ck_assert(box->rect.width > 20 && is_near((WeftPoint){box->rect.x, box->rect.y}, around, 1));
        ck_assert(
            is_near((WeftPoint){box->rect.x + box->rect.width, box->rect.y + box->rect.height}, around, 1));
        for (int i = 0; i < box->n_lines; i++)
            ck_assert(is_near(box->lines[i].at, box->rect, -4));
    }
    for (const WeftEdge *edge = picture->edges; edge < picture->edges + picture->n_edges; edge++) {
        if (edge->is_stub && row > 0)
            continue;
        WeftRect from = picture->boxes[edge->from].rect, to = picture->boxes[edge->to].rect;
        ck_assert(edge->n_points % 3 == 1 && from.y + from.height < to.y);
        ck_assert(is_near(picture->points[edge->first_point], from, 2) && is_near(edge->tip, to, 2));
    }
    weft_picture_free(picture);
}

static bool overlap(WeftRect a, WeftRect b) {
    return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

/* Forty boxes in a chain are over 1,500 points long. */
TEST_ROWS(a_long_picture_wraps_to_its_page, 2) {
    WeftView *view = view_of(graph_of(layered_model(5, true)), NULL);
    WeftPicture *picture;
    weft_view_fold_to_depth(view, -1);
    MUST(weft_picture_new(view, &(WeftPictureStyle){.is_sideways = row}, &picture, &test_error));
    double scale;
    MUST(weft_picture_fit(picture, (WeftPoint){523, 770}, &scale, &test_error));
    ck_assert_double_gt(scale, 0.5);
    for (const WeftBox *box = picture->boxes; box < picture->boxes + picture->n_boxes; box++) {
        WeftRect around = box->cluster < 0 ? (WeftRect){0, 0, picture->width, picture->height}
                                           : picture->clusters[box->cluster].rect;
        ck_assert(is_near(box->lines[0].at, box->rect, 0) && is_near(box->lines[0].at, around, 0));
        for (const WeftBox *other = picture->boxes; other < box; other++)
            ck_assert(!overlap(box->rect, other->rect));
    }
    for (const WeftEdge *edge = picture->edges; edge < picture->edges + picture->n_edges; edge++)
        ck_assert(edge->n_points % 3 == 1 &&
                  is_near(picture->points[edge->first_point], picture->boxes[edge->from].rect, 2) &&
                  is_near(edge->tip, picture->boxes[edge->to].rect, 2));
    char *svg, *end;
    MUST(weft_picture_render(picture, "svg", &svg, &(size_t){0}, &test_error));
    long width = strtol(strstr(svg, "<svg width=\"") + strlen("<svg width=\""), &end, 10);
    long height = strtol(end + strlen("pt\" height=\""), NULL, 10);
    ck_assert_msg(width <= 523 && height <= 770 && (width > 500 || height > 740), "%ld by %ld", width,
                  height);
    ASSERT_CONTAINS(svg, "xlink:title=\"/net/layer.4/out/Relu");
    free(svg);
    weft_picture_free(picture);
    weft_view_free(view);
}

static const struct {
    const char *format, *start;
} formats[] = {{"dot", "digraph"}, {"svg", "<?xml"}, {"PNG", "\x89PNG"}, {"pdf", "%PDF"}};

TEST_EACH(each_format_is_written_and_dot_repeats_itself, formats) {
    char *bytes[2];
    size_t size;
    for (int i = 0; i < 2; i++) {
        WeftPicture *picture = unfolded(2);
        MUST(weft_picture_render(picture, formats[row].format, &bytes[i], &size, &test_error));
        ck_assert(size > 2000 && strncmp(bytes[i], formats[row].start, strlen(formats[row].start)) == 0);
        weft_picture_free(picture);
    }
    ck_assert(row > 1 || strcmp(bytes[0], bytes[1]) == 0);
    free(bytes[0]);
    free(bytes[1]);
}

TEST(an_unknown_ending_leaves_no_file) {
    enter_test_folder();
    WeftPicture *picture = unfolded(1);
    MUST_FAIL(weft_picture_save(picture, "graph.jpg", &test_error), WEFT_INVALID, ".dot, .svg, .png or .pdf");
    ck_assert_str_eq(succeeds("ls"), "");
    weft_picture_free(picture);
}

static void *cancel(void *picture) {
    weft_picture_cancel(picture);
    return NULL;
}

TEST(another_thread_can_cancel) {
    WeftPicture *picture = unfolded(1000);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, cancel, picture), 0);
    MUST_FAIL(weft_picture_lay_out(picture, &test_error), WEFT_CANCELLED, "cancelled");
    pthread_join(thread, NULL);
    weft_picture_free(picture);
}

TEST(checkpoints_are_written_while_compiling) {
    enter_test_folder();
    WeftOptions *options;
    TestRun run;
    MUST(weft_options_new(&options, &test_error));
    MUST_FAIL(weft_options_set_dot_checkpoints(options, &(WeftDotCheckpoints){"Fwd0,Fwd9"}, &test_error),
              WEFT_INVALID, "Fwd9");
    WeftDotCheckpoints checkpoints = {"Fwd0,final", "."};
    MUST(weft_options_set_dot_checkpoints(options, &checkpoints, &test_error));
    MUST(test_run(&run, text_model("input x f32[2]; a = Identity(x); y = Softmax(a); output y"), options,
                  NULL));
    ck_assert_str_eq(succeeds("grep -l Softmax Fwd0_*.dot final_*.dot | wc -l; ls | wc -l"), "2\n2\n");
    test_run_free(&run);
    weft_options_free(options);
}
