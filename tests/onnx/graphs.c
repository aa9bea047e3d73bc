/* What exporters really write. */
#include "onnx/wire_text.h"

static const struct {
    const char *wire, *graph;
} graphs[] = {
    {GRAPH(NODE(UNARY("Shape", "a", "y")) NODE(UNARY("Identity", "x", "a")) INPUT("x") OUTPUT("y")),
     "a = Identity(x); y = Shape(a)"},
    {GRAPH(NODE("1:'x' 1:'x' 1:'x' 1:'' 1:'x' 2:'y' 4:'Slice'") INPUT("x")), "y = Slice(x, x, x, , x)"},
    {GRAPH(NODE("1:'x' 1:'' 2:'y' 2:'' 4:'Squeeze' 7:'ai.onnx'") INPUT("x")), "y = Squeeze(x)"},
    {GRAPH(NODE(UNARY("Flatten", "x", "y") "5{1:'axis' 3:0}") INPUT("x")), "y = Flatten(x) axis=0"},
    {GRAPH(NODE("2:'y' 4:'Optional' 5{1:'type' 20:13 14{1{1:7}}}")), "y = Optional() type=7"},
    {"1:99 7{" NODE(UNARY("Identity", "x", "y") "77:1") INPUT("x") "} 8{2:9000} 123:'new'",
     "y = Identity(x)"},
};

TEST_EACH(graphs_are_imported, graphs) {
    WeftModel *model = wire_model(graphs[row].wire);
    MUST(weft_model_check(model, &test_error));
    ck_assert_str_eq(graph_text(model->graph), graphs[row].graph);
    weft_model_free(model);
}

TEST(declarations_are_kept) {
    WeftModel *model = wire_model(GRAPH(NODE(UNARY(
        "Identity", "x",
        "y")) "5{2:1 4:f1 8:'w'} 11{1:'w'}"
              "11{1:'x'" TENSOR_TYPE(
                  1,
                  "1{2:'batch'} 1{} 1{1:-1} 1{2:'?'} 1{1:0}") "}"
                                                              "11{1:'list' 2{9{1{4{1{1{1:7}}}}}}} 13{1:'y'" TENSOR_TYPE(
                                                                  10, "1{1:4}") "}"));
    const WeftPort *w = weft_model_input(model, 0), *x = weft_model_input(model, 1);
    const WeftPort *list = weft_model_input(model, 2);
    ck_assert(w->has_default && !x->has_default && !weft_model_input(model, 3) &&
              !weft_model_output(model, 0));
    ck_assert(shape_equal(&x->shape, &SHAPE(-1, -1, -1, -1, 0)));
    ck_assert(same_text(x->dim_names[0], "batch") && !x->dim_names[3]);
    ck_assert(list->is_optional && list->is_sequence && list->type == WEFT_INT64 && list->shape.rank == -1);
    const Value *y = graph_find(model->graph, "y");
    ck_assert(y->type == WEFT_FLOAT16 && shape_equal(&y->shape, &SHAPE(4)));
    ck_assert_int_eq(y->producer->version, 17);
    weft_model_free(model);
}

TEST(pytorch_modules_become_scopes) {
    WeftModel *model = wire_model(GRAPH(INPUT("x") NODE(
        UNARY("Identity", "x", "y") "9{1:'pkg.torch.onnx.name_scopes'" /* ['', 'a', 'a.b.2', 'add'] */
                                    "2:x5b27272c202761272c2027612e622e32272c2027616464275d}")));
    ck_assert_str_eq(model->graph->first->scope, "a/b.2");
    weft_model_free(model);
}
