/* Bad models get a clear refusal. */
#include "onnx/wire_text.h"

#define BYTES(text) text, sizeof text - 1

static const struct {
    const char *bytes;
    size_t size;
    const char *words;
} unreadable[] = {
    {BYTES(""), "it is empty"},
    {BYTES("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"), "Git LFS pointer"},
    {BYTES("<!DOCTYPE html>"), "web page"},
    {BYTES("PK\3\4\0\0\10\10"), "zip archive"},
    {BYTES("\x7b\x21\0\0\0\0\0\0{\"__metadata__\""), "safetensors"},
    {BYTES("\x1c\0\0\0TFL3"), "TensorFlow Lite"},
    {BYTES("{\n  \"architectures\""), "JSON"},
    {BYTES("\x08\x08"), "no graph"},
    {BYTES("\x08\x08\x3a\x10\x0a"), "a field at byte 4 needs 16 bytes, but the file ends after 1"},
    {BYTES("\x3a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), "truncated"},
    {BYTES("\x3a\x02\x0a\x02\x08\x08"), "overruns its message at byte 4 (in a Graph)"},
    {BYTES("\x08\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01"), "an endless number"},
    {BYTES("\x38\x01"), "an impossible field"},
    {BYTES("\0\0\0\0"), "an impossible field"},
    {BYTES("\x3a\x05\x2a\x03\xf8\x7f\x00"), "an impossible field"}, /* weft's own field for blobs */
    {BYTES("\x3a\0\x3a\0"), "comes twice"},
    {BYTES("\x3a\x05\x2a\x03\x22\x01\x00"), "ends within a number"},
};

TEST_EACH(what_is_no_model_is_named, unreadable) {
    WeftModel *model;
    MUST_FAIL(weft_model_load_memory(unreadable[row].bytes, unreadable[row].size, &model, &test_error),
              WEFT_INVALID, unreadable[row].words);
    ck_assert_ptr_null(model);
}

TEST(no_truncation_goes_unnoticed) {
    const Wire *whole =
        wire(GRAPH(NODE(UNARY("Identity", "w", "y")) "5{1:4100 2:2 8:'w' 9:z4100}" OUTPUT("y")));
    size_t unnoticed = 0;
    for (size_t size = 0; size < whole->size; size++) {
        WeftModel *model;
        if (weft_model_load_memory(whole->bytes, size, &model, NULL) == WEFT_OK)
            unnoticed += weft_model_summary(model)->n_notes == 0;
        weft_model_free(model);
    }
    ck_assert_uint_eq(unnoticed, 0);
}

TEST(nesting_is_bounded) {
    SCOPED_ARENA(arena);
    const char *graph = "";
    for (int depth = 1; depth <= 100; depth++) {
        graph = arena_printf(&arena, NODE("4:'If' 5{1:'then_branch' 6{%s}}"), graph);
        const Wire *bytes = wire(arena_printf(&arena, GRAPH("%s"), graph));
        WeftModel *model;
        WeftStatus status = weft_model_load_memory(bytes->bytes, bytes->size, &model, &test_error);
        ck_assert(depth <= 64 ? status == WEFT_OK : strstr(test_error.message, "nested more than") != NULL);
        weft_model_free(model);
    }
}

static const struct {
    const char *wire, *words;
} obstacles[] = {
    {GRAPH("5{1:3 2:1 4:f1 8:'w'}"), "bad tensors: 'w': float32[3] needs 3 numbers, but has 1"},
    {GRAPH(NODE("2:'k' 4:'Constant' 5{1:'value' 5{1:4611686018427387904 2:1}}")), "'k': the shape"},
    {GRAPH("15{1{1:1 2:1 4:f1 8:'s'} 2{1:1 2:7 7:4} 3:4}"), "'s': index 0 lies outside [4]"},
    {GRAPH("15{1{1:1 2:1 4:f1 8:'s'} 3:4}"), "indices do not fit"},
    {GRAPH("15{1{1:0 2:1 8:'s'} 3:100000000000}"), "more than 2 GB"},
    {GRAPH(OUTPUT("y")), "'y' (needed by the graph's outputs)"},
    {GRAPH(OUTPUT("")), "left out"},
    {GRAPH(INPUT("x") NODE(UNARY("Identity", "x", "x"))), "defined twice: 'x'"},
    {GRAPH(NODE(UNARY("Identity", "y", "y"))), "cycle"},
    {GRAPH(INPUT("x") NODE(UNARY("Identity", "x", "y") "7:'weft'")), "unknown operators: weft:Identity"},
    {GRAPH(INPUT("x") NODE(UNARY("Identity", "x", "y") "5{1:'many' 20:10}")), "attribute 'many'"},
    {GRAPH("11{1:'m' 2{5{1:7}}}"), "'m' is declared with a map"},
    {GRAPH("11{1:'x'" TENSOR_TYPE(77, "") "}"), "unknown element type"},
};

TEST_EACH(a_model_that_cannot_run_still_loads, obstacles) {
    WeftModel *model = wire_model(obstacles[row].wire);
    WeftProgram *program;
    ck_assert(weft_compile(model, NULL, &program, &test_error) != WEFT_OK);
    ASSERT_CONTAINS(test_error.message, obstacles[row].words);
    weft_model_free(model);
}

TEST(many_faults_of_one_kind_leave_room_for_the_others) {
    SCOPED_ARENA(arena);
    const char *nodes = NODE(UNARY("Unheard", "x", "y")) NODE(UNARY("Unheard", "x", "z"));
    for (int i = 0; i < 500; i++)
        nodes = arena_printf(&arena, "%s" NODE(UNARY("Identity", "ghost%d", "v%d")), nodes, i, i);
    WeftModel *model = wire_model(arena_printf(&arena, GRAPH(INPUT("x") "%s"), nodes));
    MUST_FAIL(weft_model_check(model, &test_error), WEFT_INVALID, " more\nunknown operators: Unheard");
    ck_assert_ptr_null(strstr(test_error.message, "Unheard, Unheard"));
    weft_model_free(model);
}
