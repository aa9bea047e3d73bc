#include "onnx/wire_text.h"

#include <stdlib.h>
#include <weft/builder.h>

static const WeftPort pair = {NULL, WEFT_FLOAT32, {1, {2}}};

static WeftBuilder *new_builder(void) {
    WeftBuilder *b;
    MUST(weft_builder_new(11, &b, &test_error));
    return b;
}

static WeftModel *finish(WeftBuilder *b) {
    WeftModel *model;
    MUST(weft_builder_finish(b, &model, &test_error));
    return model;
}

TEST(the_bytes_are_onnx) {
    WeftBuilder *b = new_builder();
    const char *x = weft_builder_input(b, &(WeftPort){"x", WEFT_FLOAT32, {2, {-1, 3}}, {"n"}});
    const char *w =
        weft_builder_initializer(b, "w", &(WeftTensor){WEFT_INT4, {1, {3}}, (int8_t[]){-1, 2, 3}});
    const char *y = weft_builder_op(b, "my:Op", WEFT_INPUTS(x, NULL, w));
    weft_builder_set_name(b, "node");
    weft_builder_set_int(b, "i", 1);
    weft_builder_set_int(b, "i", 0);
    weft_builder_set_float(b, "f", 0.5f);
    weft_builder_set_text(b, "s", "text");
    weft_builder_set_ints(b, "is", (int64_t[]){1, -1}, 2);
    weft_builder_set_floats(b, "fs", (float[]){2}, 1);
    weft_builder_set_texts(b, "ss", (const char *[]){"a"}, 1);
    weft_builder_set_tensor(b, "t", &(WeftTensor){WEFT_STRING, {0}, (const char *[]){"b"}});
    weft_builder_output(b, &(WeftPort){y, WEFT_INT64, {-1}, .is_sequence = true, .is_optional = true});
    weft_builder_metadata(b, "key", "value");
    WeftModel *model = finish(b);

    void *bytes;
    size_t size;
    MUST(weft_model_serialize(model, &bytes, &size, &test_error));
    const Wire *wanted = wire(
        "1:8 2:'weft' 7{1{1:'x' 1:'' 1:'w' 2:'Op:0' 3:'node' 4:'Op' 5{1:'i' 3:0 20:2} 5{1:'f' 2:f0.5 20:1}"
        "5{1:'s' 4:'text' 20:3} 5{1:'is' 8:1 8:-1 20:7} 5{1:'fs' 7:f2 20:6} 5{1:'ss' 9:'a' 20:8}"
        "5{1:'t' 5{2:8 6:'b'} 20:4} 7:'my'} 2:'main' 5{1:3 2:22 8:'w' 9:x2f03}"
        "11{1:'x' 2{1{1:1 2{1{2:'n'} 1{1:3}}}}} 12{1:'Op:0' 2{9{1{4{1{1{1:7}}}}}}}}"
        "8{1:'' 2:11} 8{1:'my' 2:1} 14{1:'key' 2:'value'}");
    ck_assert_uint_eq(size, wanted->size);
    ck_assert_mem_eq(bytes, wanted->bytes, size);
    free(bytes);
    weft_model_free(model);
}

TEST(names_are_scoped_and_unique) {
    WeftBuilder *b = new_builder();
    weft_builder_input(b, &(WeftPort){"input/1", WEFT_FLOAT32});
    const char *first = weft_builder_input(b, &pair), *second = weft_builder_input(b, &pair);
    weft_builder_open_scope(b, "outer");
    weft_builder_open_scope(b, "inner");
    const char *outputs[] = {"left", "", NULL};
    weft_builder_node(b, "Split", WEFT_INPUTS(first), outputs, 3);
    weft_builder_close(b);
    weft_builder_op(b, "Shape", WEFT_INPUTS(weft_builder_op(b, "Shape", WEFT_INPUTS(second))));
    WeftModel *model = finish(b);
    ck_assert_str_eq(graph_text(model->graph), "outer/inner/left, , outer/inner/Split:2 = Split(input); "
                                               "outer/Shape:0 = Shape(input/2); "
                                               "outer/Shape:0/1 = Shape(outer/Shape:0)");
    weft_model_free(model);
}

TEST(placements_end_with_their_scope) {
    WeftBuilder *b = new_builder();
    const char *x = weft_builder_input(b, &pair);
    weft_builder_place(b, WEFT_PLACE_VIRTUAL_GRAPH, 1);
    weft_builder_open_scope(b, NULL);
    weft_builder_place(b, WEFT_PLACE_EXECUTION_PHASE, 2);
    weft_builder_place(b, WEFT_PLACE_PRIORITY, 0.5);
    weft_builder_place(b, WEFT_PLACE_RECOMPUTE, 1);
    weft_builder_place(b, WEFT_PLACE_IO_TILES, 1);
    x = weft_builder_op(b, "Identity", WEFT_INPUTS(x));
    weft_builder_close(b);
    weft_builder_op(b, "Identity", WEFT_INPUTS(x));
    WeftModel *model = finish(b);
    Placement in = model->graph->first->placement, after = model->graph->last->placement;
    ck_assert(in.virtual_graph == 2 && in.execution_phase == 3 && in.priority == 0.5f);
    ck_assert(in.recompute == RECOMPUTE_YES && in.on_io_tiles);
    ck_assert(after.virtual_graph == 2 && !after.execution_phase && !after.recompute && !after.on_io_tiles);
    weft_model_free(model);
}

static void assert_spoilt(WeftBuilder *b, const char *words) {
    ck_assert_str_eq(weft_builder_op(b, "Identity", WEFT_INPUTS(weft_builder_input(b, &pair))), "");
    WeftModel *model;
    MUST_FAIL(weft_builder_finish(b, &model, &test_error), WEFT_INVALID, words);
    ck_assert_ptr_null(model);
}

/* ASan sees whether anything is left of it. */
TEST(a_builder_can_be_abandoned) {
    WeftBuilder *b = new_builder();
    ck_assert_ptr_nonnull(weft_builder_op(b, "Relu", WEFT_INPUTS(weft_builder_input(b, &pair))));
    weft_builder_free(b);
    weft_builder_free(NULL);
}

TEST(the_first_failure_is_kept) {
    WeftBuilder *b = new_builder();
    weft_builder_set_int(b, "axis", 1);
    weft_builder_close(b);
    assert_spoilt(b, "no node yet to give 'axis' to");
    weft_builder_close(b = new_builder());
    assert_spoilt(b, "no scope or body to close");
    weft_builder_initializer(b = new_builder(), "w", &(WeftTensor){WEFT_FLOAT32, {1, {-4}}, ""});
    assert_spoilt(b, "valid shape");
    weft_builder_input(b = new_builder(), &(WeftPort){"x", WEFT_FLOAT32, {13}});
    assert_spoilt(b, "valid rank");
    weft_builder_place(b = new_builder(), WEFT_PLACE_VIRTUAL_GRAPH, 1e30);
    assert_spoilt(b, "not valid");
    MUST_FAIL(weft_builder_new(0, &b, &test_error), WEFT_INVALID, "not an opset");
}
