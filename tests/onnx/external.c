/* Weights in files of their own. */
#include "onnx/wire_text.h"

#define ENTRY(key, value) "13{1:'" key "' 2:'" value "'}"
#define AT(location) ENTRY("location", location)
#define WEIGHT(entries) GRAPH("5{1:4 2:2 8:'w' 14:1 " entries "}")

static const struct {
    const char *wire, *setup, *path, *result; /* the weight's bytes, or words of the refusal */
    bool is_refused;
} cases[] = {
    {WEIGHT(AT("data")), "true", "home/m.onnx", "warp"},
    {WEIGHT(AT("./data") ENTRY("offset", "4") ENTRY("length", "4")), "true", "home/m.onnx", "weft"},
    {WEIGHT(AT("sub/data")), "mkdir home/sub && mv home/data home/sub", "home/m.onnx", "warp"},
    {WEIGHT(AT("data")), "ln -s home/m.onnx link.onnx", "link.onnx", "warp"},
    /* A download cache: both files are links into one folder of blobs. */
    {WEIGHT(AT("m.data")), "mkdir view && ln -s ../home/m.onnx view && ln -s ../home/data view/m.data",
     "view/m.onnx", "warp"},

    {WEIGHT(AT("absent")), "true", "home/m.onnx", "absent is missing", true},
    {WEIGHT(AT("../home2/data")), "cp -r home home2", "home/m.onnx", "outside the model's folder", true},
    {WEIGHT(AT("link")), "cp home/data . && ln -s ../data home/link", "home/m.onnx", "outside", true},
    {WEIGHT(AT("/absent/data")), "true", "home/m.onnx", "absolute path", true},
    {WEIGHT(AT("pipe")), "mkfifo home/pipe", "home/m.onnx", "not a regular file", true},
    {WEIGHT(""), "true", "home/m.onnx", "names no file", true},
    {WEIGHT(AT("data") ENTRY("offset", "6")), "true", "home/m.onnx", "data is truncated: it has 8 bytes",
     true},
    {WEIGHT(AT("data") ENTRY("offset", "-1")), "true", "home/m.onnx", "truncated", true},
    {WEIGHT(AT("data") ENTRY("length", "3")), "true", "home/m.onnx", "needs 4 bytes, but has 3", true},
};

TEST_EACH(external_data_stays_in_the_models_folder, cases) {
    succeeds("mkdir home && printf warpweft >home/data");
    write_wire("home/m.onnx", cases[row].wire);
    succeeds(cases[row].setup);
    WeftModel *model;
    MUST(weft_model_load(cases[row].path, &model, &test_error));
    if (cases[row].is_refused) {
        ck_assert(weft_model_check(model, &test_error) != WEFT_OK);
        ASSERT_CONTAINS(test_error.message, cases[row].result);
    } else {
        MUST(weft_model_check(model, &test_error));
        ck_assert_mem_eq(graph_find(model->graph, "w")->stored->data, cases[row].result, 4);
    }
    weft_model_free(model);
}

TEST(a_model_in_memory_has_no_folder_and_cannot_be_saved_without_its_weights) {
    enter_test_folder();
    WeftModel *model = wire_model(WEIGHT(AT("data")));
    MUST_FAIL(weft_model_check(model, &test_error), WEFT_IO, "loaded from memory");
    MUST_FAIL(weft_model_save(model, "m.onnx", &test_error), WEFT_IO, "missing");
    ck_assert_str_eq(succeeds("ls"), "");
    weft_model_free(model);
}
