/* Every way in which ONNX stores a tensor, through .pb files. */
#include "onnx/wire_text.h"

static const struct {
    const char *wire, *tensor; /* or "error: words" */
} tensors[] = {
    {"1:2 2:1 9:x0000803f000000c0", "f32[2] = 1 -2"},
    {"1:x0102 2:1 4:f1 4:f-2", "f32[1,2] = 1 -2"},
    {"2:1 4:x0000c03f", "f32[] = 1.5"},
    {"1:0 1:3 2:1", "f32[0,3]"},
    {"2:11 10:x000000000000f83f", "f64[] = 1.5"},
    {"1:2 2:7 7:-1 7:5000000000", "i64[2] = -1 5000000000"},
    {"1:2 2:3 5:-128 5:127", "i8[2] = -128 127"},
    {"1:2 2:10 5:15872 5:49152", "f16[2] = 1.5 -2"},
    {"1:2 2:12 11:4294967295 11:1", "u32[2] = 4294967295 1"},
    {"1:2 2:9 5:1 5:0", "bool[2] = 1 0"},
    {"1:2 2:9 9:xff00", "bool[2] = 1 0"},
    {"1:2 2:8 6:'warp' 6:''", "string[2] = \"warp\" \"\""},
    {"1:3 2:22 9:x8f07", "int4[3] = -1 -8 7"},
    {"1:3 2:21 5:143 5:7", "uint4[3] = 15 8 7"},
    {"1:5 2:26 9:xe401", "int2[5] = 0 1 -2 -1 1"},
    {"1:5 2:25 5:228 5:1", "uint2[5] = 0 1 2 3 1"},
    {"1:3 2:27 9:x08ca00", "float6e2m3[3] = 1 -1 1.5"},
    {"1:2 2:27 5:8 5:40", "float6e2m3[2] = 1 -1"},

    {"1:3 2:1 9:x0000803f", "error: float32[3] needs 12 bytes, but has 4"},
    {"1:1 2:2 9:x0102", "error: needs 1 bytes, but has 2"},
    {"1:9000 2:1 9:z5000", "error: needs 36000 bytes, but has 5000"},
    {"1:3 2:1 4:f1", "error: needs 3 numbers, but has 1"},
    {"1:3 2:1", "error: needs 3 numbers, but has 0"},
    {"1:2 2:14 4:f1 4:f2", "error: needs 4 numbers"},
    {"1:2 2:8 6:'a'", "error: needs 2 strings"},
    {"1:-1 2:1", "error: negative or overflows"},
    {"1:4294967296 1:4294967296 2:1", "error: negative or overflows"},
    {"1:x01010101010101010101010101 2:1 4:f1", "error: rank 13"},
    {"2:99", "error: unknown element type 99"},
    {"2:1 14:1", "error: another file"},
    {"", "error: not an ONNX tensor"},
};

static void assert_loads_as(const char *path, const char *text) {
    WeftTensor *got, wanted = text_tensor(text);
    MUST(weft_tensor_load(path, NULL, &got, &test_error));
    assert_close(text, got, &wanted, 0);
    MUST(weft_tensor_save(got, NULL, "again.pb", &test_error));
    weft_tensor_free(got);
}

TEST_EACH(tensors_are_read_and_written, tensors) {
    write_wire("t.pb", tensors[row].wire);
    if (starts_with(tensors[row].tensor, "error: ")) {
        WeftTensor *got;
        ck_assert(weft_tensor_load("t.pb", NULL, &got, &test_error) != WEFT_OK && !got);
        ASSERT_CONTAINS(test_error.message, tensors[row].tensor + strlen("error: "));
        return;
    }
    assert_loads_as("t.pb", tensors[row].tensor);
    assert_loads_as("again.pb", tensors[row].tensor);
}

#define ONE "1:1 2:2 9:x07"

static const struct {
    const char *wire;
    WeftPort port;
    WeftType type;
    size_t elements;
} containers[] = {
    {"1:'v' 2:1 3{" ONE "} 3{" ONE "}", {"v", .is_sequence = true}, WEFT_SEQUENCE, 2},
    {"1:'v' 2:1", {"v", .is_sequence = true}, WEFT_SEQUENCE, 0},
    {"1:'v' 2:1 3{" ONE "}", {"v", .is_optional = true}, WEFT_UINT8, 1},
    {"1:'v' 2:0", {"v", .is_optional = true}, WEFT_NOTHING, 1},
    {"1:'v' 2:3 5{2:1 3{" ONE "}}", {"v", .is_sequence = true, .is_optional = true}, WEFT_SEQUENCE, 1},
    {"1:5000 2:2 8:'v' 9:z5000", {"v"}, WEFT_UINT8, 5000},
};

TEST_EACH(values_are_written_as_they_were_read, containers) {
    write_wire("in.pb", containers[row].wire);
    WeftTensor *value;
    MUST(weft_tensor_load("in.pb", &containers[row].port, &value, &test_error));
    ck_assert_int_eq(value->type, containers[row].type);
    ck_assert_uint_eq(weft_tensor_elements(value), containers[row].elements);
    MUST(weft_tensor_save(value, &containers[row].port, "out.pb", &test_error));
    succeeds("cmp in.pb out.pb");
    weft_tensor_free(value);
}

#define SPARSE(indices) GRAPH("15{1{1:2 2:1 4:f5 4:f6 8:'s'} 2{2:7 " indices "} 3:2 3:2}" OUTPUT("s"))

static const char *const sparse[] = {SPARSE("1:2 7:1 7:2"), SPARSE("1:2 1:2 7:0 7:1 7:1 7:0")};

TEST_EACH(sparse_tensors_become_dense, sparse) {
    WeftModel *model = wire_model(sparse[row]);
    ck_assert_mem_eq(graph_find(model->graph, "s")->stored->data, ((float[]){0, 5, 6, 0}), 16);
    weft_model_free(model);
}

TEST(only_large_tensors_stay_in_the_file) {
    write_wire("m.onnx", GRAPH("5{1:1025 2:1 8:'large' 9:z4100} 5{1:1024 2:7 8:'few' 9:z8192}"
                               "5{1:4096 2:2 8:'small' 9:z4096} 5{1:10000 2:21 8:'nibbles' 9:z5000}"));
    WeftModel *model;
    MUST(weft_model_load("m.onnx", &model, &test_error));
    EACH (value, model->graph->initializers) {
        const Stored *stored = (*value)->stored;
        ck_assert((stored->data == NULL) == same_text((*value)->name, "large") &&
                  (uintptr_t)stored->data % 16 == 0);
        uint8_t byte;
        MUST(stored_read(stored, 506, 1, &byte, &test_error));
        ck_assert_int_eq(byte, stored->type == WEFT_UINT4 ? 253 % 251 : 506 % 251);
    }
    weft_model_free(model);
}
