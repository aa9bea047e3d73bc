/* Scenes, and what is drawn of them and of the charts. */
#include "draw/chart.h"
#include "draw/graph.h"
#include "gui/fixture.h"

enum { WIDTH = 700, HEIGHT = 500 };

static WeftColour pixel_of(Painter *paint, gconstpointer context, WeftPoint at) {
    cairo_surface_t *surface = cairo_image_surface_create(CAIRO_FORMAT_RGB24, WIDTH, HEIGHT);
    cairo_t *cr = cairo_create(surface);
    g_auto(Canvas) canvas = canvas_begin(cr, WIDTH, HEIGHT, false);
    paint(&canvas, context);
    ck_assert_int_eq(cairo_status(cr), CAIRO_STATUS_SUCCESS);
    cairo_surface_flush(surface);
    WeftColour colour =
        ((uint32_t *)cairo_image_surface_get_data(surface))[(int)at.y * WIDTH + (int)at.x] & 0xffffff;
    cairo_destroy(cr);
    cairo_surface_destroy(surface);
    return colour;
}

static const WeftBox *box_of(const WeftScene *scene, const char *node) {
    return &scene->sheet->picture->boxes[box_named(scene, node)];
}

TEST(selecting_unfolds_and_folding_outlasts_the_stage) {
    g_autoptr(WeftDocument) document = open_chain(3);
    g_autoptr(WeftScene) scene = laid_out_scene(document);
    weft_scene_fold_all(scene, true);
    AWAIT(!weft_scene_is_busy(scene));
    ck_assert_int_eq(box_of(scene, "block0/relu")->kind, WEFT_BOX_GROUP);
    weft_document_show_stage(document, "bound");
    AWAIT(!weft_scene_is_busy(scene));
    ck_assert_int_eq(box_of(scene, "block0/relu")->kind, WEFT_BOX_GROUP);
    weft_document_select_named(document, "block0/relu");
    AWAIT(!weft_scene_is_busy(scene));
    ck_assert_int_eq(box_of(scene, "block0/relu")->kind, WEFT_BOX_NODE);
}

TEST(a_cancelled_layout_keeps_the_picture_and_its_folding) {
    g_autoptr(WeftDocument) document = open_chain(30);
    g_autoptr(WeftScene) scene = laid_out_scene(document);
    g_autoptr(Sheet) before = sheet_ref(scene->sheet);
    weft_scene_fold_all(scene, false);
    AWAIT(scene->coming);
    weft_scene_cancel(scene);
    ck_assert_ptr_eq(scene->sheet, before);
    weft_scene_set_dark(scene, true);
    AWAIT(!weft_scene_is_busy(scene));
    ck_assert_int_eq(scene->sheet->picture->n_boxes, before->picture->n_boxes);
}

TEST(points_and_arrows_find_boxes_and_edges) {
    g_autoptr(WeftDocument) document = open_chain(1);
    g_autoptr(WeftScene) scene = laid_out_scene(document);
    const Sheet *sheet = scene->sheet;
    int log = box_named(scene, "log"), negate = box_named(scene, "negate");
    WeftRect rect = box_of(scene, "log")->rect;
    ck_assert_int_eq(sheet_hit(sheet, centre_of(rect), 3).box, log);
    int edge = sheet_hit(sheet, (WeftPoint){centre_of(rect).x, rect.y + rect.height + 3}, 3).edge;
    ck_assert(edge >= 0 && sheet->picture->edges[edge].to == negate);
    ck_assert_int_eq(sheet_neighbour(sheet, log, (WeftPoint){0, 1}), negate);
    ck_assert_int_eq(sheet_neighbour(sheet, negate, (WeftPoint){0, -1}), log);
}

typedef struct {
    Drawing *drawing;
    Camera camera;
} Shot;

static void paint_shot(const Canvas *canvas, gconstpointer shot) {
    draw_graph(canvas, ((const Shot *)shot)->drawing, ((const Shot *)shot)->camera);
}

static const double zooms[] = {0.25, 0.4, 1, 4};

TEST_EACH(a_box_is_where_the_camera_says_at_each_level_of_detail, zooms) {
    g_autoptr(WeftDocument) document = open_chain(1);
    g_autoptr(WeftScene) scene = laid_out_scene(document);
    const WeftBox *box = box_of(scene, "block0/product");
    WeftPoint inside = {box->rect.x + box->rect.width / 2,
                        box->rect.y + box->rect.height - 2.2 / MIN(zooms[row], 1)};
    Shot shot = {drawing_new(scene->sheet),
                 camera_centred((Camera){.zoom = zooms[row]}, inside, (WeftPoint){WIDTH, HEIGHT})};
    drawing_update(shot.drawing, document);
    ck_assert_uint_eq(pixel_of(paint_shot, &shot, (WeftPoint){WIDTH / 2.0, HEIGHT / 2.0}), box->fill);
    drawing_free(shot.drawing);
}

TEST(a_paused_run_has_nodes_done_and_nodes_waiting) {
    g_autoptr(WeftDocument) document = open_chain(1);
    weft_document_toggle_breakpoint(document, "log");
    weft_document_start(document, false);
    AWAIT(document->state == JOB_PAUSED);
    g_autoptr(WeftScene) scene = laid_out_scene(document);
    Drawing *drawing = drawing_new(scene->sheet);
    drawing_update(drawing, document);
    const BoxState *log = &drawing->states[box_named(scene, "log")];
    ck_assert(log->is_selected && log->has_breakpoint && log->progress == 1);
    ck_assert_float_eq(drawing->states[box_named(scene, "negate")].progress, 0);
    drawing_free(drawing);
}

TEST(a_span_is_drawn_described_and_picked_at_its_time) {
    g_autoptr(WeftDocument) document = open_chain(1);
    const WeftGraph *plan = document->plan;
    document->run = run_new(plan, &(WeftRunEvent){.threads = 2});
    document->tint = TINT_BY_ROLE;
    run_add_spans(document->run, &(WeftSpan){.n_tiles = 1, .stolen = true, .start_ns = 5000, .end_ns = 10000},
                  1);
    Plot plot = plot_of(&timeline_chart, document, (Range){0}, WIDTH, HEIGHT);
    plot.pointer = (WeftPoint){plot_x(&plot, 9900), RULER_HEIGHT + 4};
    ck_assert_uint_eq(pixel_of(draw_plot, &plot, plot.pointer),
                      weft_role_paint(WEFT_ROLE_FORWARD, false).fill);
    g_autofree char *text = timeline_chart.describe(&plot);
    ASSERT_CONTAINS(text, "5 µs · tiles 1 to 1 of 1 · stolen");
    timeline_chart.pick(&plot);
    ck_assert_int_eq(document->selection.node, plan->tasks[0].node);
    plot.pointer.x = (float)plot_x(&plot, 4000);
    ck_assert_ptr_null(timeline_chart.describe(&plot));
    AWAIT(!document->pending);
}

TEST(the_memory_chart_picks_the_tensor_in_a_buffer) {
    g_autoptr(WeftDocument) document = open_chain(3);
    const WeftGraph *plan = document->plan;
    const WeftGraphBuffer *buffer = plan->buffers;
    Plot plot = plot_of(&memory_chart, document, (Range){0}, WIDTH, HEIGHT);
    double height = ((double)buffer->offset + (double)buffer->bytes / 2) / (double)plan->arena_bytes;
    plot.pointer =
        (WeftPoint){plot_x(&plot, buffer->first_step + 0.5), plot.area.y + plot.area.height * (1 - height)};
    g_autofree char *text = memory_chart.describe(&plot);
    ASSERT_CONTAINS(text, "f32[1,8]");
    memory_chart.pick(&plot);
    ck_assert_int_eq(document->selection.value, buffer->value);
}

static const struct {
    const ChartKind *kind;
    const char *path, *start;
} exports[] = {
    {&timeline_chart, "chart.svg", "<?xml"},
    {&memory_chart, "chart.PDF", "%PDF"},
    {&loss_chart, "chart.png", "\x89PNG"},
    {&loss_chart, "chart.dot"},
};

TEST_EACH(charts_are_exported_by_their_ending, exports) {
    g_autoptr(WeftDocument) document = open_chain(2);
    run_to_end(document);
    const double losses[] = {3, 1e300, __builtin_nan(""), __builtin_inf(), 2};
    for (uint64_t i = 0; i < G_N_ELEMENTS(losses); i++)
        history_add(&document->history,
                    &(WeftEvent){WEFT_EVENT_LOSS, .loss = {i + 1, 1, losses[i], losses[i], losses[i]}});
    Plot plot = plot_of(exports[row].kind, document, (Range){0}, WIDTH, HEIGHT);
    g_autofree char *bytes = NULL;
    ck_assert(canvas_export(exports[row].path, WIDTH, HEIGHT, true, draw_plot, &plot, NULL) ==
              (exports[row].start != NULL));
    ck_assert(g_file_get_contents(exports[row].path, &bytes, NULL, NULL)
                  ? g_str_has_prefix(bytes, exports[row].start)
                  : !exports[row].start);
}
