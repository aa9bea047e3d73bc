#include "onnx/save.h"
#include "onnx/wire_text.h"
#include "support/text_model.h"

#include <stdlib.h>
#include <weft/file.h>

#define LARGE(name) "5{1:5000 2:2 8:'" name "' 9:z5000 12:'about it'}"
#define MODEL                                                                                                \
    "1:3 7{" NODE(UNARY("Identity", "w", "tied")) LARGE("w") LARGE("v")                                      \
        OUTPUT("tied") "} 8{2:9}"                                                                            \
                       "14{1:'author' 2:'me'} 6:'a field that weft does not know'"

static WeftModel *load(const char *path) {
    WeftModel *model;
    MUST(weft_model_load(path, &model, &test_error));
    MUST(weft_model_check(model, &test_error));
    return model;
}

static int last_byte(const WeftModel *model, const char *name) {
    uint8_t byte;
    const Stored *stored = graph_find(model->graph, name)->stored;
    MUST(stored_read(stored, stored_bytes(stored) - 1, 1, &byte, &test_error));
    return byte;
}

TEST(an_unchanged_model_is_saved_byte_for_byte) {
    write_wire("m.onnx", MODEL);
    WeftModel *model = load("m.onnx");
    MUST(weft_model_save(model, "copy.onnx", &test_error));
    succeeds("cmp m.onnx copy.onnx");
    void *bytes;
    size_t size;
    MUST(weft_model_serialize(model, &bytes, &size, &test_error));
    ck_assert(size == wire(MODEL)->size && memcmp(bytes, wire(MODEL)->bytes, size) == 0);
    free(bytes);
    weft_model_free(model);
}

static const uint64_t inline_limits[] = {0, 6000};

TEST_EACH(new_weights_replace_the_models_own_file, inline_limits) {
    write_wire("m.onnx", MODEL);
    WeftModel *model = load("m.onnx");
    static const uint8_t trained[5000] = {[4999] = 42};
    const NewWeight weights[] = {{"w", {WEFT_UINT8, {1, {5000}}, trained}},
                                 {"tied", {WEFT_UINT8, {0}, &(uint8_t){7}}}};
    const Metadata metadata[] = {{"author", "weft"}, {"classes", "a,b"}};
    MUST(model_save(model, &(ModelChanges){weights, 2, metadata, 2, inline_limits[row]}, "m.onnx",
                    &test_error));
    ck_assert_str_eq(succeeds("ls -A | grep -v '^.[oe]'"),
                     inline_limits[row] ? "m.onnx\nm.onnx.data\n" : "m.onnx\n");
    succeeds("grep -c 'about it' m.onnx");

    WeftModel *saved = load("m.onnx");
    ck_assert(last_byte(saved, "w") == 42 && last_byte(saved, "tied") == 7 &&
              last_byte(saved, "v") == 4999 % 251);
    ck_assert(!saved->graph->first && saved->summary.ir_version == 4);
    ck_assert_str_eq(weft_model_metadata(saved, "author"), "weft");
    ck_assert(same_text(weft_model_metadata_key(saved, 1), "classes") && !weft_model_metadata_key(saved, 2));
    ck_assert_int_eq(last_byte(model, "w"), 4999 % 251);
    weft_model_free(saved);
    weft_model_free(model);
}

static void save_with_data(const char *from, uint8_t last, const char *to) {
    WeftModel *model = load(from);
    const uint8_t trained[5000] = {[4999] = last};
    const NewWeight weight = {"w", {WEFT_UINT8, {1, {5000}}, trained}};
    MUST(model_save(model, &(ModelChanges){&weight, 1, .inline_limit = 6000}, to, &test_error));
    weft_model_free(model);
}

static void assert_last_byte(const char *path, int wanted) {
    WeftModel *model = load(path);
    ck_assert_int_eq(last_byte(model, "w"), wanted);
    weft_model_free(model);
}

TEST(a_data_file_is_replaced_only_with_the_model_that_reads_it) {
    write_wire("m.onnx", MODEL);
    save_with_data("m.onnx", 1, "m.onnx");
    save_with_data("m.onnx", 2, "m.onnx");
    ck_assert_str_eq(succeeds("ls"), "m.onnx\nm.onnx.data\n");
    succeeds("cp m.onnx earlier.onnx");
    save_with_data("earlier.onnx", 3, "m.onnx");
    assert_last_byte("earlier.onnx", 2);
    assert_last_byte("m.onnx", 3);

    WeftModel *model = load("earlier.onnx");
    ck_assert(weft_model_reads_file(model, "./m.onnx.data") && !weft_model_reads_file(model, "m.onnx"));
    weft_model_free(model);
}

TEST(saving_fails_if_the_source_was_overwritten) {
    write_wire("m.onnx", MODEL);
    succeeds("touch -d yesterday m.onnx && cp m.onnx again.onnx");
    WeftModel *model = load("m.onnx");
    succeeds("cat again.onnx >m.onnx");
    MUST_FAIL(weft_model_save(model, "out.onnx", &test_error), WEFT_IO, "has changed since it was opened");
    weft_model_free(model);
}

TEST(a_failed_save_keeps_the_old_file) {
    write_wire("m.onnx", MODEL);
    WeftModel *model = load("m.onnx");
    succeeds("echo old >out.onnx && truncate -s 6000 m.onnx");
    MUST_FAIL(weft_model_save(model, "out.onnx", &test_error), WEFT_IO, "since it was opened");
    const NewWeight stranger = {"stranger", {WEFT_UINT8, {0}, ""}};
    MUST_FAIL(model_save(model, &(ModelChanges){&stranger, 1}, "out.onnx", &test_error), WEFT_UNSUPPORTED,
              "'stranger'");
    ck_assert_str_eq(succeeds("cat out.onnx; ls -A | grep weft; true"), "old\n");
    weft_model_free(model);
}

TEST(a_file_that_is_overwritten_while_open_is_noticed) {
    write_wire("m.onnx", MODEL);
    WeftModel *model = load("m.onnx");
    succeeds("touch -d yesterday m.onnx");
    TestRun run;
    MUST_FAIL(test_run(&run, model, NULL, NULL), WEFT_IO, "has changed since it was opened");
    test_run_free(&run);
}
