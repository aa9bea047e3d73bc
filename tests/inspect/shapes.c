/* The shapes of a model that has no data. */
#include "support/text_model.h"

#include "onnx/document.h"
#include "onnx/ports.h"

static const struct {
    const char *model, *type; /* of the tensor t */
} formulas[] = {
    {"input x f32[batch,tokens,8]; t = Transpose(x) perm=[1,0,2]", "f32[tokens,batch,8]"},
    {"input x f32[batch,tokens,8]; t = Flatten(x) axis=2", "f32[batch·tokens,8]"},
    {"input x f32[batch,tokens,8]; t = Flatten(x) axis=1", "f32[batch,8·tokens]"},
    {"input x f32[past,8]; input z f32[new,8]; t = Concat(x, z) axis=0", "f32[past+new,8]"},
    {"input x f32[1,1,height,width]; weight w f32[2,1,3,3]; t = Conv(x, w) strides=[2,1] pads=[1,0,1,0]",
     "f32[1,2,height/2,width-2]"},
    {"input x f32[past]; input z f32[new]; input mask f32[total]; c = Concat(x, z) axis=0; t = Add(c, mask)",
     "f32[total]"},
    {"input x f32[rows,8]; input z f32[others,8]; t = Concat(x, z) axis=1", "f32[rows,16]"},
    {"input x f32[fixed,free]; t = Transpose(x)", "f32[free,7]"},
    {"input x f32[batch,8]; weight w f32[5]; t = Abs(x); bad = Add(t, w); output bad", "f32[batch,8]"},
};

TEST_EACH(free_axes_keep_their_names, formulas) {
    WeftModel *model = text_model("%s; y = Neg(t); output y", formulas[row].model);
    const WeftGraph *graph;
    WeftError obstacle;
    MUST(weft_model_shaped_graph(model, &(WeftDimension){"fixed", 7}, 1, &graph, &obstacle, &test_error));
    ck_assert_str_eq(graph->values[weft_graph_find_value(graph, "t")].type_text, formulas[row].type);
    int faulty = weft_graph_find_node(graph, "bad");
    ck_assert_int_eq(obstacle.status, faulty < 0 ? WEFT_OK : WEFT_INVALID);
    for (int n = 0; n < graph->n_nodes; n++)
        ck_assert_int_eq(*graph->nodes[n].fault != '\0', n == faulty);
    weft_graph_free(graph);
    weft_model_free(model);
}

TEST(a_computed_shape_names_its_free_dimensions) {
    WeftModel *model = text_model("input x f32[n,8]; s = Shape(x); y = Expand(x, s); output y");
    const WeftGraph *graph;
    MUST(weft_model_shaped_graph(model, NULL, 0, &graph, NULL, &test_error));
    ck_assert_str_eq(graph->values[weft_graph_find_value(graph, "s")].literal, "[n, 8]");
    weft_graph_free(graph);
    weft_model_free(model);
}

static const struct {
    const char *type;
    int version, index;
    const char *name;
} operands[] = {
    {"Conv", 17, 1, "W"},
    {"Conv", 17, 3, ""},
    {"Resize", 10, 1, "scales"},
    {"Resize", 13, 1, "roi"},
    {"Concat", 13, 2, "inputs[2]"},
    {"Loop", 16, 3, "v_initial[1]"},
    {"Conv", 0, 1, ""},
    {"Odd", 1, 0, ""},
};

TEST_EACH(operands_have_the_names_of_their_opset, operands) {
    WeftGraphNode node = {.type = operands[row].type, .domain = "", .version = operands[row].version};
    WeftShortName name = weft_operand_name(&node, false, operands[row].index);
    ck_assert_str_eq(name.text, operands[row].name);
}

TEST(a_node_has_the_class_and_the_line_that_the_exporter_left) {
    static const char *const entries[][2] = {
        {"pkg.torch.onnx.name_scopes", "['', 'body', 'body.act', 'relu_1']"},
        {"pkg.torch.onnx.class_hierarchy",
         "['__main__.Net', 'lib.blocks.Block', 'torch.nn.modules.activation.ReLU', 'aten.relu.default']"},
        {"pkg.torch.onnx.stack_trace",
         "File \"/home/a/net.py\", line 7, in forward\n    return self.body(x)\n"
         "  File \"/home/a/lib/blocks.py\", line 94, in forward\n    return self.act(x)\n"
         "  File \"/env/torch/nn/modules/activation.py\", line 143, in forward\n    return F.relu(x)"},
    };
    WeftModel *plain = text_model("input x f32[2]; y = Relu(x); output y"), *model;
    MUST(model_copy(plain, &model, &test_error));
    Onnx__Node *written = model->document->model->graph->node[0];
    for (size_t i = 0; i < COUNT(entries); i++)
        ck_assert(document_set_entry(model->document, &written->metadata_props, &written->n_metadata_props,
                                     entries[i][0], entries[i][1]));
    MUST(import_model(model, &test_error));
    const WeftGraph *graph;
    MUST(weft_model_graph(model, &graph, &test_error));
    ck_assert_str_eq(graph->nodes->source, "blocks.py:94");
    const char *const classes[][2] = {{"", "Net"}, {"body", "Block"}, {"body/act", "ReLU"}, {"bod", ""}};
    for (size_t i = 0; i < COUNT(classes); i++) {
        WeftShortName class = weft_module_class(graph->nodes, classes[i][0]);
        ck_assert_str_eq(class.text, classes[i][1]);
    }
    weft_graph_free(graph);
    weft_model_free(model);
    weft_model_free(plain);
}

TEST(axes_that_cannot_be_bound_keep_the_names_that_the_file_gives_them) {
    WeftModel *plain = text_model("input x f32[batch,4]; h = com.example:Odd(x); y = Abs(h); output y"),
              *model;
    MUST(model_copy(plain, &model, &test_error));
    Onnx__Graph *written = model->document->model->graph;
    WeftPort declared = {"h", WEFT_FLOAT32, {2, {-1, -1}}, {"batch", "unk__7"}};
    ck_assert(document_append(model->document, &written->value_info, &written->n_value_info,
                              port_encode(model->document, &declared)));
    MUST(import_model(model, &test_error));
    const WeftGraph *graph;
    MUST(weft_model_graph(model, &graph, &test_error));
    ck_assert_str_eq(graph->values[weft_graph_find_value(graph, "h")].type_text, "f32[batch,?]");
    weft_graph_free(graph);
    weft_model_free(model);
    weft_model_free(plain);
}
