/* Files from PopART's builder. */
#include "onnx/wire_text.h"

#define ANNOTATED(attributes) "1:4 7{" INPUT("x") NODE(UNARY("Identity", "x", "y") attributes) "}"

TEST(annotations_become_a_placement) {
    WeftModel *model = wire_model(ANNOTATED(
        "5{1:'__ipu_number' 20:2 3:0} 5{1:'__execution_phase' 20:2 3:4} 5{1:'__schedule_priority' 20:1 2:f-2.5}"
        "5{1:'__recompute_output_in_backward_pass' 20:2 3:1} 5{1:'__tile_set' 20:2 3:1}"
        "5{1:'__output_tensor_location' 20:7 8:x010000010000} 5{1:'__debug_info_id' 20:2 3:77}"
        "5{1:'__execution_context' 20:2 3:1} 5{1:'__pipeline_stage' 20:2 3:1}"));
    MUST(weft_model_check(model, &test_error));
    const Node *node = model->graph->first;
    Placement at = node->placement;
    ck_assert(at.virtual_graph == 1 && at.execution_phase == 5 && at.priority == -2.5f && at.on_io_tiles);
    ck_assert(at.recompute == RECOMPUTE_KEEP && at.once_per_update && at.location.items[3] == 1);
    ck_assert_int_eq(node->version, 10);
    weft_model_free(model);
}

static const char *const invalid[] = {
    ANNOTATED("5{1:'__ipu_number' 20:2 3:-3}"),
    ANNOTATED("5{1:'__pipeline_stage' 20:2 3:-1}"),
    ANNOTATED("5{1:'__execution_phase' 20:3 4:'one'}"),
    ANNOTATED("5{1:'__schedule_priority' 20:1 2:fnan}"),
    ANNOTATED("5{1:'__recompute_output_in_backward_pass' 20:2 3:4}"),
    ANNOTATED("5{1:'__output_tensor_location' 20:7 8:1}"),
};

TEST_EACH(bad_annotations_are_refused, invalid) {
    WeftModel *model = wire_model(invalid[row]);
    MUST_FAIL(weft_model_check(model, &test_error), WEFT_INVALID, "has no valid value");
    weft_model_free(model);
}

#define PACKED(tensor) GRAPH("5{8:'w' " tensor "}") "14{1:'__debug_id/input/w' 2:'7'}"

static const struct {
    const char *wire, *tensor;
} packed[] = {
    {PACKED("1:3 2:10 5:1073757184 5:15872"), "f16[3] = 1 2 1.5"},
    {PACKED("1:3 2:3 5:196609 5:0 5:0"), "i8[3] = 1 0 3"},
    {PACKED("1:2 2:12 11:8589934593 11:0"), "u32[2] = 1 2"},
    {PACKED("1:2 2:6 5:1 5:2"), "i32[2] = 1 2"},
};

TEST_EACH(narrow_initializers_are_packed, packed) {
    WeftModel *model = wire_model(packed[row].wire);
    MUST(weft_model_check(model, &test_error));
    WeftTensor wanted = text_tensor(packed[row].tensor);
    ck_assert_mem_eq(graph_find(model->graph, "w")->stored->data, wanted.data, weft_tensor_bytes(&wanted));
    weft_model_free(model);
}

TEST(the_tensors_of_constant_nodes_are_packed_too) {
    WeftModel *model = wire_model(GRAPH(NODE("2:'c' 4:'Constant' 5{1:'__debug_info_id' 20:2 3:2}"
                                             "5{1:'value' 20:4 5{1:3 2:3 5:196609 5:0 5:0}}")));
    MUST(weft_model_check(model, &test_error));
    ck_assert_mem_eq(attrs_find(model->graph->first->attrs, "value", ATTR_TENSOR)->tensor->data, "\1\0\3", 3);
    weft_model_free(model);
}

#define BRANCH(name) "5{1:'" name "' 20:5 6{" INPUT("x") NODE(UNARY("Neg", "x", "t")) OUTPUT("t") "}}"

TEST(branches_may_list_the_outer_tensors_that_they_read) {
    WeftModel *model = wire_model(
        GRAPH(INPUT("c") INPUT("x") NODE(UNARY("If", "c", "y") BRANCH("then_branch") BRANCH("else_branch"))));
    MUST(weft_model_check(model, &test_error));
    ck_assert_str_eq(graph_text(model->graph), "y = If(c, x) {x@1 t = Neg(x)} {x@1 t = Neg(x)}");
    weft_model_free(model);
}
