#include "gui/fixture.h"

enum { WIDTH = 8 };

static const char *add_node(WeftBuilder *b, const char *type, const char *name, const char *x) {
    x = weft_builder_op(b, type, WEFT_INPUTS(x));
    weft_builder_set_name(b, name);
    return x;
}

void write_chain(int blocks) {
    float weights[WIDTH * WIDTH];
    for (int i = 0; i < WIDTH * WIDTH; i++)
        weights[i] = (float)(i + 1) / 64;
    WeftBuilder *b;
    WeftModel *model;
    enter_test_folder();
    MUST(weft_builder_new(17, &b, &test_error));
    const char *x = weft_builder_input(b, &(WeftPort){"x", WEFT_FLOAT32, {2, {-1, WIDTH}}, {"batch"}}),
               *y = "y";
    for (int i = 0; i < blocks; i++) {
        g_autofree char *scope = g_strdup_printf("block%d", i);
        weft_builder_open_scope(b, scope);
        const char *weight =
            weft_builder_initializer(b, "weight", &(WeftTensor){WEFT_FLOAT32, {2, {WIDTH, WIDTH}}, weights});
        x = weft_builder_op(b, "MatMul", WEFT_INPUTS(x, weight));
        weft_builder_set_name(b, "product");
        x = add_node(b, "Relu", "relu", x);
        weft_builder_close(b);
    }
    x = add_node(b, "Log", "log", x);
    weft_builder_node(b, "Neg", WEFT_INPUTS(x), &y, 1);
    weft_builder_set_name(b, "negate");
    weft_builder_output(b, &(WeftPort){y, WEFT_FLOAT32, {2, {-1, WIDTH}}, {"batch"}});
    MUST(weft_builder_finish(b, &model, &test_error));
    MUST(weft_model_save(model, "chain.onnx", &test_error));
    weft_model_free(model);
}

void write_samples(void) {
    write_npy("x.npy", "f32[64,8] = 1");
    write_npy("y.npy", "f32[64,8] = 0");
}

static void keep_result(GObject *source, GAsyncResult *result, gpointer kept) {
    *(GAsyncResult **)kept = g_object_ref(result);
}

WeftDocument *try_document(const char *path, const Recipe *recipe, GError **error) {
    g_autoptr(GAsyncResult) result = NULL;
    g_log_set_always_fatal(G_LOG_LEVEL_WARNING | G_LOG_LEVEL_CRITICAL);
    weft_document_open_async(path, recipe, keep_result, &result);
    AWAIT(result);
    WeftDocument *document = weft_document_open_finish(result, error);
    AWAIT(!document || (!document->pending && !(document->is_recording && document->feed)));
    return document;
}

WeftDocument *open_document(const char *path) {
    g_autoptr(GError) error = NULL;
    WeftDocument *document = try_document(path, NULL, &error);
    ck_assert_msg(document, "%s", error ? error->message : "");
    return document;
}

WeftDocument *open_chain(int blocks) {
    write_chain(blocks);
    WeftDocument *document = open_document("chain.onnx");
    recipe_set(&document->recipe, SETTING_SECONDS, "0");
    return document;
}

void set_up_training(WeftDocument *document, const char *steps, const char *rate) {
    write_samples();
    recipe_copy(
        &document->recipe,
        &(Recipe){true, {[SETTING_INPUT] = "x=x.npy", [SETTING_LOSS] = "mse", [SETTING_TARGET] = "y.npy"}});
    recipe_set(&document->recipe, SETTING_STEPS, steps);
    recipe_set(&document->recipe, SETTING_LR, rate);
}

void run_to_end(WeftDocument *document) {
    weft_document_start(document, false);
    AWAIT(!document->feed && !document->pending);
    ck_assert_msg(document->state == JOB_DONE, "%s", document->problem);
}

WeftScene *laid_out_scene(WeftDocument *document) {
    WeftScene *scene = weft_scene_new(document, false);
    AWAIT(!weft_scene_is_busy(scene));
    ck_assert_msg(scene->sheet, "%s", document->problem);
    return scene;
}

int box_named(const WeftScene *scene, const char *node) {
    int box = weft_picture_box_of(scene->sheet->picture, weft_graph_find_node(scene->sheet->graph, node));
    ck_assert_int_ge(box, 0);
    return box;
}
