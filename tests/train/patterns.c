/* The named patterns, each alone, on the graph as it is once the optimizer is in place. */
#include "compile/simplify/patterns/rewrites.h"
#include "compile/training.h"
#include "ops/gradient/gradient_node.h"
#include "train/fixtures.h"

#define ONE "opset 9; input a f32[2];"
#define TWO ONE "input b f32[2];"
#define L1_OF(tensor) "; loss = ai.graphcore:L1(" tensor ") lambda=0.1 reduction=\"Mean\""
#define ADD_PAD_IDENTITY TWO "sum = Add(a, b); padded = Pad(sum) pads=[0,0]; y = Identity(padded)" L1_OF("y")
#define CUBES "opset 9; input a f32[2,2,2]; input b f32[2,2,2];"
#define LABELS "weight labels i64[2] = 2 0;"

typedef struct {
    const char *patterns[2], *model, *anchors[3];
    struct {
        const char *type;
        int off, on; /* how many there are without the patterns, and with them */
    } counts[8];
} Case;

static const Case cases[] = {
    {{"Atan2Arg0GradOp", "Atan2Arg1GradOp"},
     TWO "y = ai.graphcore:Atan2(a, b)" L1_OF("y"),
     {"y", "Gradient___a", "Gradient___b"},
     {{"Atan2Arg0Grad", 1, 0},
      {"Atan2Arg1Grad", 1, 0},
      {"Square", 0, 2},
      {"Add", 0, 1},
      {"Div", 0, 2},
      {"Neg", 0, 1},
      {"ReduceSum", 0, 2}}},
    {{"SubtractArg1GradOp"},
     TWO "d = Sub(a, b); y = Identity(d)" L1_OF("y"),
     {"y", "Gradient___a", "Gradient___b"},
     {{"SubArg1Grad", 1, 0}, {"SubArg0Grad", 1, 1}, {"Neg", 0, 1}, {"ReduceSum", 0, 1}}},
    {{"ReciprocalGradOp"},
     ONE "y = Reciprocal(a)" L1_OF("y"),
     {"y", "Gradient___a", "loss"},
     {{"ReciprocalGrad", 1, 0}, {"Square", 0, 1}, {"Reciprocal", 1, 2}, {"Neg", 0, 1}, {"Mul", 0, 1}}},
    {{"Expm1GradOp"},
     ONE "y = ai.graphcore:Expm1(a)" L1_OF("y"),
     {"y", "Gradient___a", "loss"},
     {{"Expm1Grad", 1, 0}, {"Mul", 0, 1}, {"Add", 0, 1}}},
    {{"Log1pGradOp"},
     ONE "y = ai.graphcore:Log1p(a)" L1_OF("y"),
     {"y", "Gradient___a", "loss"},
     {{"Log1pGrad", 1, 0}, {"Div", 0, 1}, {"Add", 0, 1}}},
    {{"PreUniRepl"}, ADD_PAD_IDENTITY, {"y"}, {{"Pad", 1, 0}}},
    /* An input has no producer to take over the output. */
    {{"PreUniRepl"},
     CUBES "p = Pad(a) pads=[0,0,0,0,0,0]; q = Pad(b) pads=[0,0,0,0,0,0]; y = Concat(p, q) axis=1",
     {"y"},
     {{"Pad", 2, 2}}},
    {{"OpToIdentity"}, ADD_PAD_IDENTITY, {"y"}, {{"Pad", 1, 0}, {"Identity", 1, 2}}},
    {{"OpToIdentity"},
     "opset 9; input a f32[2,1,2]; input i i32[1]; z = Sub(i, i); y = Gather(a, z) axis=1" L1_OF("y"),
     {"y"},
     {{"Gather", 1, 0}, {"Identity", 0, 1}}},
    {{"OpToIdentity"},
     ONE "y = ai.graphcore:Scale(a) scale=1.0",
     {"y"},
     {{"Scale", 1, 0}, {"Identity", 0, 1}}},
    {{"OpToIdentity"},
     "opset 9; input a f32[2,1]; s = ReduceSum(a) axes=[1]; d = Dropout(s); y = Sum(d)",
     {"y"},
     {{"ReduceSum", 1, 0}, {"Dropout", 1, 0}, {"Identity", 0, 3}}},
    {{"NegativeOneScale"},
     ONE "y = ai.graphcore:Scale(a) scale=-1.0",
     {"y"},
     {{"Scale", 1, 0}, {"Neg", 0, 1}}},
    {{"PadSum"},
     CUBES "p = Pad(a) pads=[0,0,0,0,2,0]; q = Pad(b) pads=[0,2,0,0,0,0]; y = Sum(p, q)",
     {"y"},
     {{"Sum", 1, 0}, {"Concat", 0, 1}, {"Pad", 2, 0}}},
    {{"PadSum"},
     TWO "p = Pad(a) pads=[4,1]; q = Pad(b) pads=[1,4]; y = Add(p, q)",
     {"y"},
     {{"Add", 1, 0}, {"Concat", 0, 1}}},
    /* These two overlap. */
    {{"PadSum"}, TWO "p = Pad(a) pads=[1,0]; q = Pad(b) pads=[0,1]; y = Add(p, q)", {"y"}, {{"Add", 1, 1}}},
    {{"SumToAdd"}, TWO "y = Sum(a, b)", {"y"}, {{"Sum", 1, 0}, {"Add", 0, 1}}},
    {{"SumToAdd"}, TWO "y = Sum(a, b) __exclude_patterns=[\"SumToAdd\"]", {"y"}, {{"Sum", 1, 1}}},
    {{"ExpandCast"},
     ONE "weight s i64[2] = 3 2; e = Expand(a, s); y = Cast(e) to=11",
     {"y"},
     {{"Expand", 1, 1}}},
    {{"SoftmaxGradDirect", "PostNRepl"},
     "input a f32[2,3];" LABELS "p = Softmax(a); loss = ai.graphcore:Nll(p, labels)",
     {"Gradient___a"},
     {{"SoftmaxGrad", 1, 0}, {"NllGrad", 1, 0}}},
    {{"NlllWithSoftmaxGradDirect"},
     "input a f32[2,3];" LABELS "p = LogSoftmax(a); loss = NegativeLogLikelihoodLoss(p, labels)",
     {"Gradient___a"},
     {{"LogSoftmax", 1, 0}, {"CrossEntropy", 0, 1}}},
};

static Staged *stage_case(const Case *test, bool is_on) {
    WeftOptions *options = strstr(test->model, "loss =")
                               ? options_to_train("loss", (WeftOptimizer){WEFT_SGD}, 0.01)
                               : options_with_loss(NULL);
    weft_options_set_patterns(options, WEFT_PATTERNS_NONE);
    for (size_t i = 0; i < COUNT(test->patterns) && test->patterns[i]; i++)
        weft_options_set_pattern(options, test->patterns[i], is_on);
    for (size_t i = 0; i < COUNT(test->anchors) && test->anchors[i]; i++)
        weft_options_add_anchor(options, test->anchors[i]);
    return stage_model(test->model, options, STAGE_DISTRIBUTED);
}

TEST_EACH(changes_the_graph_but_no_value, cases) {
    const Case *test = &cases[row];
    Staged *off = stage_case(test, false), *on = stage_case(test, true);
    for (int i = 0; test->counts[i].type; i++) {
        const char *type = test->counts[i].type;
        ck_assert_msg(count_nodes(off, type) == test->counts[i].off &&
                          count_nodes(on, type) == test->counts[i].on,
                      "%s: %d %s without it, and %d with it", test->patterns[0], count_nodes(off, type), type,
                      count_nodes(on, type));
    }
    for (size_t i = 0; weft_program_output_name(on->run.program, i); i++)
        assert_close(test->model, test_output(&on->run, i), test_output(&off->run, i), 1e-6);
    staged_free(off);
    staged_free(on);
}

static bool has_tensor(const Graph *graph, const char *name) {
    EACH_NODE (node, graph) {
        for (int i = 0; i < node->n_in; i++)
            if (node->in[i] && same_text(node->in[i]->name, name))
                return true;
        if (node->n_out && same_text(node->out[0]->name, name))
            return true;
    }
    return false;
}

TEST_ROWS(a_chain_of_identities_keeps_only_its_anchors, 2) {
    static const Case chain = {{"PostNRepl"},
                               "input t0 f32[2]; t1 = Identity(t0); t2 = Identity(t1); t3 = Identity(t2);"
                               "t4 = Identity(t3); t5 = Identity(t4); t6 = Identity(t5)" L1_OF("t6"),
                               {"t6", "t2"}};
    Staged *staged = stage_case(&chain, row);
    ck_assert_int_eq(count_nodes(staged, "Identity"), row ? 2 : 6);
    for (char name[] = "t0"; name[1] <= '6'; name[1]++)
        ck_assert_int_eq(has_tensor(staged->graph, name), !row || strchr("026", name[1]));
    staged_free(staged);
}

TEST_ROWS(the_producer_takes_over_the_output_of_a_zero_pad, 2) {
    Staged *staged = stage_case(&(Case){{"PreUniRepl"}, ADD_PAD_IDENTITY, {"y"}}, row);
    ck_assert_int_eq(has_tensor(staged->graph, "sum"), !row);
    ck_assert_int_eq(graph_find(staged->graph, "sum") != NULL, !row);
    ck_assert_str_eq(graph_find(staged->graph, "padded")->producer->type, row ? "Add" : "Pad");
    staged_free(staged);
}

TEST_ROWS(a_replacement_inherits_name_and_placement, 2) {
    static const Case placed = {
        {"OpToIdentity"},
        TWO
        "sum = Add(a, b) __ipu_number=20;"
        "padded = Pad(sum) pads=[0,0] name=\"MyPadOp\" __ipu_number=20 __recompute_output_in_backward_pass=2;"
        "y = Identity(padded) __ipu_number=20 __recompute_output_in_backward_pass=2" L1_OF(
            "y") " __ipu_number=20",
        {"y"}};
    Staged *staged = stage_case(&placed, row);
    const Node *node = graph_find(staged->graph, "padded")->producer;
    ck_assert_int_eq(count_nodes(staged, "Pad"), !row);
    ck_assert_str_eq(node->name, row ? "MyPadOp:OpToIdentity" : "MyPadOp");
    ck_assert_int_eq(node->placement.virtual_graph - 1, 20);
    ck_assert_int_eq(node->placement.recompute, RECOMPUTE_YES);
    staged_free(staged);
}

TEST(levels_nest_and_names_are_checked) {
    WeftOptions *options = options_with_loss(NULL);
    WeftPatternLevel level;
    const char *name;
    for (WeftPatternLevel chosen = 0; chosen <= WEFT_PATTERNS_ALL; chosen++) {
        weft_options_set_patterns(options, chosen);
        for (size_t i = 0; (name = weft_pattern_name(i, &level)); i++)
            ck_assert_int_eq(pattern_is_on(options, name), level <= chosen);
    }
    weft_options_set_patterns(options, WEFT_PATTERNS_MINIMAL);
    ck_assert(pattern_is_on(options, "ReciprocalGradOp") && !pattern_is_on(options, "SumToAdd"));
    weft_options_set_pattern(options, "SumToMul", true);
    WeftTrainer *trainer;
    MUST_FAIL(try_trainer(ONE "output a", options, &trainer), WEFT_INVALID, "no pattern named 'SumToMul'");
}

/* ---- RemoveUnnecessaryLossGradCast, on graphs made by hand ---- */

typedef enum { CAST, IDENTITY, NO_PRODUCER, TWO_ELEMENTS, FLOAT32_SCALE } Scaling;

typedef struct {
    Arena arena;
    Builder b;
    Value *scale, *narrow_scale, *probabilities, *labels, *gradient;
} ByHand;

static Value *add_input(Graph *graph, WeftType type, Shape shape) {
    Value *input = graph_new_value(graph, VALUE_INPUT);
    input->type = type;
    input->shape = shape;
    return input;
}

static void build_by_hand(ByHand *g, Scaling scaling) {
    static const WeftOptions options = {.threads = 1};
    *g = (ByHand){0};
    Builder *b = &g->b;
    *b = (Builder){graph_new(&g->arena), &options};
    g->scale = add_input(b->graph, WEFT_FLOAT32, SHAPE(scaling == TWO_ELEMENTS ? 2 : 1));
    g->labels = add_input(b->graph, WEFT_INT16, SHAPE(2));
    g->probabilities = add_input(b->graph, WEFT_FLOAT16, SHAPE(2, 2));
    Value *half = add_input(b->graph, WEFT_FLOAT16, SHAPE(1));
    g->narrow_scale = scaling == IDENTITY        ? op_unary(b, "Identity", half)
                      : scaling == NO_PRODUCER   ? half
                      : scaling == FLOAT32_SCALE ? g->scale
                                                 : op_cast(b, g->scale, WEFT_FLOAT16);
    Value *loss = op_binary(b, "Nll", g->probabilities, g->labels);
    g->gradient = build_gradient_node(b, loss->producer, &g->narrow_scale, 0);
    ck_assert(!build_failed(b) && graph_add_result(b->graph, "gradient", g->gradient));
}

TEST_ROWS(only_a_cast_of_one_element_to_float16_matches, FLOAT32_SCALE + 1) {
    ByHand g;
    build_by_hand(&g, (Scaling)row);
    ck_assert_str_eq(g.gradient->producer->type, "NllGrad");
    ck_assert_int_eq(has_cast_loss_gradient(g.gradient->producer), row == CAST);
    arena_free(&g.arena);
}

TEST(a_node_that_is_no_loss_gradient_does_not_match) {
    ByHand g;
    build_by_hand(&g, CAST);
    ck_assert(!has_cast_loss_gradient(op_unary(&g.b, "Identity", g.narrow_scale)->producer));
    arena_free(&g.arena);
}

static void assert_nll_gradient_reads(const ByHand *g, const Value *scale) {
    const Value *gradient = g->b.graph->results.items[0].value;
    const Node *node = producer_if(gradient, "NllGrad");
    ck_assert(node && node->in[0] == g->probabilities && node->in[1] == g->labels && node->in[2] == scale);
    ck_assert_int_eq(gradient->type, WEFT_FLOAT16);
}

TEST(the_loss_gradient_takes_the_scale_from_before_the_cast) {
    ByHand g;
    build_by_hand(&g, CAST);
    const Node *cast = g.narrow_scale->producer;
    ck_assert(node_is(cast, "Cast") && !cast->is_removed && g.scale->n_uses == 1 &&
              g.narrow_scale->n_uses == 1);
    assert_nll_gradient_reads(&g, g.narrow_scale);

    WeftOptions *options = options_with_loss(NULL);
    weft_options_set_patterns(options, WEFT_PATTERNS_NONE);
    weft_options_set_pattern(options, "RemoveUnnecessaryLossGradCast", true);
    Compilation c = {g.b, g.b.graph, options, &(WeftProgram){.train = NULL}};
    apply_patterns(&c);
    ck_assert(cast->is_removed && g.narrow_scale->n_uses == 0 && g.scale->n_uses == 1);
    assert_nll_gradient_reads(&g, g.scale);
    weft_options_free(options);
    arena_free(&g.arena);
}
