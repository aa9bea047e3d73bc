/* Local functions are inlined. */
#include "onnx/wire_text.h"

#define CALL(op, x, y) UNARY(op, x, y) "7:'my'"
#define FUNCTION(name, fields) "25{1:'" name "' 10:'my' 4:'in' 5:'out' " fields "}"
#define STEP(fields) "7{" fields "}"
#define MAIN(nodes) GRAPH(nodes INPUT("x") OUTPUT("y"))
#define FLATTEN STEP(UNARY("Flatten", "in", "out") "5{1:'axis' 20:2 21:'where'}")
#define TWO_STEPS STEP(UNARY("Shape", "t", "out")) STEP(UNARY("Identity", "in", "t"))

static const struct {
    const char *wire, *graph;
} calls[] = {
    {MAIN(NODE(CALL("F", "x", "t") "3:'f'") NODE(CALL("F", "t", "y") "3:'f'")) FUNCTION("F", TWO_STEPS),
     "f/t = Identity(x); t = Shape(f/t); f/t_1 = Identity(t); y = Shape(f/t_1)"},
    {MAIN(NODE(CALL("F", "x", "y") "5{1:'where' 20:2 3:0}")) FUNCTION("F", FLATTEN "11{1:'where' 20:2 3:1}"),
     "y = Flatten(x) axis=0"},
    {MAIN(NODE(CALL("F", "x", "y"))) FUNCTION("F", FLATTEN), "y = Flatten(x)"},
    /* The outer call leaves the attribute out, so the inner function's default holds. */
    {MAIN(NODE(CALL("G", "x", "y"))) FUNCTION("G", STEP(CALL("F", "in", "out") "5{1:'where' 21:'at'}"))
         FUNCTION("F", FLATTEN "11{1:'where' 20:2 3:-1}"),
     "y = Flatten(x) axis=-1"},
    {MAIN(NODE(CALL("F", "x", "y"))) "25{1:'F' 10:'my' 4:'in' 5:'in'}", "y = Identity(x)"},
    {MAIN(NODE(CALL("F", "x", "y")))
         FUNCTION("F", "4:'axes' 5:'spare'" STEP("1:'in' 1:'axes' 2:'out' 4:'Squeeze'")),
     "y = Squeeze(x)"},
    {MAIN(NODE(CALL("F", "x", "y") "8:'b'")) FUNCTION("F", "13:'b'" FLATTEN) FUNCTION("F", TWO_STEPS),
     "y = Flatten(x)"},
    {MAIN(NODE(UNARY("Size", "x", "y"))) "25{1:'Size' 4:'in' 5:'out'" FLATTEN "}", "y = Size(x)"},
    /* A graph that is handed over reads the caller's names, and one written inside reads the function's. */
    {MAIN(NODE(UNARY("Shape", "x", "in")) NODE(CALL("F", "x", "y") "5{1:'branch' 20:5 6{" OUTPUT("in") "}}"))
         FUNCTION("F", STEP(UNARY("If", "in", "out") "5{1:'then_branch' 21:'branch'}"
                                                     "5{1:'else_branch' 20:5 6{" OUTPUT("in") "}}")),
     "in = Shape(x); y = If(x, in, x) {in@1 } {x@2 }"},
};

TEST_EACH(calls_are_inlined, calls) {
    WeftModel *model = wire_model(calls[row].wire);
    MUST(weft_model_check(model, &test_error));
    ck_assert_str_eq(graph_text(model->graph), calls[row].graph);
    weft_model_free(model);
}

TEST(a_function_has_its_own_opset_and_its_callers_placement) {
    WeftModel *model = wire_model(MAIN(NODE(CALL("F", "x", "y") "3:'f' 5{1:'__ipu_number' 20:2 3:2}"))
                                      FUNCTION("F", FLATTEN "9{2:11}"));
    const Node *node = model->graph->first;
    ck_assert(node->version == 11 && node->placement.virtual_graph == 3 && same_text(node->name, "f/out"));
    weft_model_free(model);
}

static const struct {
    const char *wire, *words;
} faults[] = {
    {MAIN(NODE(CALL("F", "x", "y"))) FUNCTION("F", STEP(CALL("G", "in", "out")))
         FUNCTION("G", STEP(CALL("F", "in", "out"))),
     "recursive functions: my:F"},
    {MAIN(NODE(CALL("F", "x", "y"))) FUNCTION("F", ""), "'out' (an output of F)"},
    {MAIN(NODE(CALL("F", "x", "y"))) FUNCTION("F", STEP(UNARY("Shape", "x", "out"))),
     "undefined values: 'x'"},
    {MAIN(NODE(CALL("F", "x", "y") "1:'x'")) FUNCTION("F", FLATTEN), "F has only 1 inputs"},
};

TEST_EACH(faults_are_obstacles, faults) {
    WeftModel *model = wire_model(faults[row].wire);
    MUST_FAIL(weft_model_check(model, &test_error), WEFT_INVALID, faults[row].words);
    weft_model_free(model);
}

static const struct {
    int depth;
    bool doubles;
    const char *words;
} towers[] = {{70, false, "nested more than 64"}, {60, true, "more than 1000000 nodes"}};

TEST_EACH(inlining_is_bounded, towers) {
    SCOPED_ARENA(arena);
    const char *text = MAIN(NODE(CALL("F0", "x", "y")));
    for (int i = 0; i < towers[row].depth; i++)
        text = arena_printf(
            &arena, "%s" FUNCTION("F%d", STEP(CALL("F%d", "in", "out") "3:'f'") "%s"), text, i, i + 1,
            towers[row].doubles ? arena_printf(&arena, STEP("1:'in' 3:'g' 4:'F%d' 7:'my'"), i + 1) : "");
    const Wire *bytes = wire(text);
    WeftModel *model;
    MUST_FAIL(weft_model_load_memory(bytes->bytes, bytes->size, &model, &test_error), WEFT_UNSUPPORTED,
              towers[row].words);
}
