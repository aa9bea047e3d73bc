/* Which tensors are parameters, in files as exporters write them. */
#include "onnx/pytorch.h"
#include "train/fixtures.h"
#include <stdlib.h>
#include <unistd.h>

/* A model as text, with what the builder cannot write. In one that has `members`, a node's name is the record
 * of its call: "module|function|arguments". */
typedef struct {
    const char *producer, *model;
    const char *members;  /* "a.weight a.bias +a.running_mean", where + marks a buffer */
    const char *folds[3]; /* "val_1 'a.weight'": an initializer, and what it was folded from */
} Export;

static void record_members(Document *d, const char *members) {
    const char *lines = "";
    for (char *name = strtok(arena_text(d->arena, members), " "); name; name = strtok(NULL, " ")) {
        const char *target = name + (*name == '+');
        lines = arena_printf(d->arena, "%s\np_%s: %s target='%s'", lines, target,
                             *name == '+' ? "BUFFER" : "PARAMETER", target);
    }
    Onnx__Graph *graph = d->model->graph;
    document_set_entry(d, &graph->metadata_props, &graph->n_metadata_props,
                       "pkg.torch.export.ExportedProgram.graph_signature", lines);
}

static void record_call(Document *d, Onnx__Node *node) {
    char *rest = node->name, *module = strsep(&rest, "|"), *function = strsep(&rest, "|");
    if (!rest)
        return;
    const char *entries[][2] = {
        {"pkg.torch.onnx.name_scopes", arena_printf(d->arena, "['', '%s', 'call']", module)},
        {"pkg.torch.onnx.fx_node",
         arena_printf(d->arena, "%%call = call_function[target=%s](args = (%s))", function, rest)},
        {"pkg.onnxscript.rewriter.rule_name",
         same_text(node->op_type, "Gemm") ? "RemoveOptionalBiasFromGemm" : ""},
    };
    for (size_t i = 0; i < COUNT(entries); i++)
        document_set_entry(d, &node->metadata_props, &node->n_metadata_props, entries[i][0], entries[i][1]);
    node->name = "";
}

static void record_fold(Document *d, const char *fold) {
    Onnx__ValueInfo *info = document_message(d, &onnx__value_info__descriptor);
    char *rest = arena_text(d->arena, fold);
    info->name = strsep(&rest, " ");
    document_set_entry(d, &info->metadata_props, &info->n_metadata_props, FOLDED_FROM_KEY, rest);
    document_append(d, &d->model->graph->value_info, &d->model->graph->n_value_info, info);
}

static WeftModel *exported(const Export *export) {
    WeftModel *built = text_model("%s", export->model), *model;
    MUST(model_copy(built, &model, &test_error));
    weft_model_free(built);
    Document *d = model->document;
    d->model->producer_name = (char *)export->producer;
    if (export->members)
        record_members(d, export->members);
    for (size_t i = 0; i < d->model->graph->n_node; i++)
        record_call(d, d->model->graph->node[i]);
    for (size_t i = 0; i < COUNT(export->folds) && export->folds[i]; i++)
        record_fold(d, export->folds[i]);
    MUST(import_model(model, &test_error));
    EACH_NODE (node, model->graph) /* exporters declare what each layer gives */
        if (node_is(node, "Gemm"))
            node->out[0]->shape = SHAPE(-1, 2);
    return model;
}

static WeftOptions *plain_sgd(const char *loss) {
    return options_to_train(loss, (WeftOptimizer){WEFT_SGD}, 1);
}

/* Takes over both. */
static WeftTrainer *trainer_of(WeftModel *model, WeftOptions *options) {
    WeftTrainer *trainer;
    MUST(weft_trainer_new(model, options, &trainer, &test_error));
    weft_model_free(model);
    weft_options_free(options);
    return trainer;
}

/* "a.weight:trained b:constant?", where ? marks a guess. */
static void assert_verdicts(const WeftTrainer *trainer, const char *what, const char *wanted) {
    static const char *const roles[] = {"trained", "frozen",    "statistic", "normaliser", "mask",
                                        "table",   "unreached", "constant",  "tied",       "quantized"};
    char got[1000] = "";
    const WeftWeight *weight;
    for (size_t i = 0; (weight = weft_program_weight(weft_trainer_program(trainer), i)); i++)
        snprintf(got + strlen(got), sizeof got - strlen(got), "%s%s:%s%s", i ? " " : "", weight->label,
                 roles[weight->role], weight->is_guess ? "?" : "");
    ck_assert_msg(same_text(got, wanted), "%s: %s", what, got);
}

#define X "input x f32[n,2];"
#define RANDOM "f32[2,2] = 0.3 0.7 -0.1 0.9;"
#define TRANSPOSED "f32[2,2] = 0.3 -0.1 0.7 0.9;"

/* Two products, of which the second reads a twin of the first's matrix. */
#define TWINS(matrix, first, second)                                                                         \
    X "weight onnx::MatMul_1 " matrix "onnx::MatMul_2 = Identity(onnx::MatMul_1);"                           \
      "h = MatMul(x, onnx::MatMul_1) name=\"/" first "/MatMul\";"                                            \
      "y = MatMul(h, onnx::MatMul_2) name=\"/" second "/MatMul\"; output y"

#define TIED_HEAD                                                                                                \
    X "weight words.weight " RANDOM "weight onnx::MatMul_9 " TRANSPOSED                                          \
      "h = MatMul(x, words.weight) name=\"/words/MatMul\"; y = MatMul(h, onnx::MatMul_9) name=\"/head/MatMul\";" \
      "output y; loss = ReduceSum(y)"

#define TWO_SCALES                                                                                               \
    {                                                                                                            \
        "pytorch",                                                                                               \
            "input x f32[n,1]; weight a.weight f32[1] = 1; h = Mul(x, a.weight) name=\"a|mul|%x, %p_a.weight\";" \
            "g = Add(h, a.weight) name=\"|add|%h, 1.0\"; y = Mul(g, a.weight) name=\"b|mul|%g, %p_b.weight\";"   \
            "output y; loss = ReduceSum(y)",                                                                     \
            "a.weight b.weight"                                                                                  \
    }

#define TEMPERATURE                                                                                                          \
    {                                                                                                                        \
        "pytorch",                                                                                                           \
            "input x f32[n,1]; weight exp f32[] = 2; y = Mul(x, exp) name=\"|mul|%x, %exp\"; output y; loss = ReduceSum(y)", \
            "scale", {                                                                                                       \
            "exp 'scale'"                                                                                                    \
        }                                                                                                                    \
    }

#define CLASS_TOKEN(numbers)                                                                                 \
    {                                                                                                        \
        "pytorch",                                                                                           \
            "input x f32[2,2]; weight expand f32[2,2] = " numbers                                            \
            "; y = Mul(x, expand) name=\"|mul|%x, %expand\";"                                                \
            "output y; loss = ReduceSum(y)",                                                                 \
            "token", {                                                                                       \
            "expand 'token'"                                                                                 \
        }                                                                                                    \
    }

#define DROPPED_BIAS                                                                                         \
    {                                                                                                        \
        "pytorch",                                                                                           \
            X "weight fc.weight " RANDOM                                                                     \
              "y = Gemm(x, fc.weight) name=\"fc|linear|%x, %p_fc.weight, %p_fc.bias\";"                      \
              "output y; loss = ReduceSum(y)",                                                               \
            "fc.weight fc.bias"                                                                              \
    }

#define BRANCH(op) "{ weight w f32[1] = 2; z = " op "(x, w); output z }"
#define BRANCHES                                                                                             \
    "input x f32[n,1]; weight c bool[] = 1; y = If(c) then_branch=" BRANCH("Mul") " else_branch=" BRANCH(    \
        "Add") "; output y; loss = ReduceSum(y)"

static const struct {
    const char *name;
    Export export;
    const char *verdicts, *note;
} cases[] = {
    {"equal parameters and a constant, stored once", TWO_SCALES,
     "a.weight:trained a.weight_1:constant b.weight:trained"},
    {"a scale that is also a variance",
     {"pytorch",
      X
      "weight n.weight f32[2] = 1; weight n.bias f32[2] = 0; y = BatchNormalization(x, n.weight, n.bias, n.bias, "
      "n.weight) name=\"n|batch_norm|%x, %p_n.weight, %p_n.bias, %p_n.mean, %p_n.var\"; output y",
      "n.weight n.bias +n.mean +n.var"},
     "n.weight:trained n.var:statistic n.bias:trained n.mean:statistic"},
    {"layers that began as deep copies",
     {"pytorch",
      X "weight val_1 " RANDOM "h = MatMul(x, val_1) name=\"a|linear|%x, %p_a.weight\";"
        "y = MatMul(h, val_1) name=\"b|linear|%h, %p_b.weight\"; output y",
      "a.weight b.weight",
      {"val_1 'a.weight'"}},
     "a.weight:trained b.weight:trained"},
    {"a buffer that looks like a weight",
     {"pytorch", X "weight links " RANDOM "y = MatMul(x, links) name=\"|matmul|%x, %p_links\"; output y",
      "+links"},
     "links:constant"},
    {"a recorded tie",
     {"pytorch",
      X "weight w " RANDOM "weight val_1 " TRANSPOSED "h = MatMul(x, w) name=\"|matmul|%x, %p_w\";"
        "y = MatMul(h, val_1) name=\"head|linear|%h, %p_w\"; output y",
      "w",
      {"val_1 'w'"}},
     "w:trained w:tied"},
    {"a temperature", TEMPERATURE, "scale:tied scale:trained"},
    {"a class token of zeros", CLASS_TOKEN("0"), "token:tied token:trained"},
    {"a dropped bias", DROPPED_BIAS, "fc.weight:trained fc.bias:trained"},
    {"a fold that cannot be undone",
     {"pytorch",
      X "weight div " RANDOM "y = MatMul(x, div) name=\"|matmul|%x, %div\"; output y",
      "g v",
      {"div 'g', 'v'"}},
     "g:trained",
     "computed from 'g' and 'v'"},
    {"a factor of 1 that is gone",
     {"pytorch", X "weight w " RANDOM "y = MatMul(x, w) name=\"|matmul|%x, %p_w\"; output y", "w gain"},
     "w:trained",
     "left out 'gain'"},
    {"a folded BatchNorm",
     {"pytorch",
      X "weight fc.weight " RANDOM
        "y = Gemm(x, fc.weight) name=\"n|batch_norm|%linear, %p_n.weight\"; output y",
      "fc.weight n.weight"},
     "fc.weight:trained",
     "folded BatchNorm into the layer before it, at 'n'"},
    {"an embedding with a padding row",
     {"pytorch",
      "input x i64[n]; weight w " RANDOM
      "y = Gather(w, x) name=\"|aten.embedding.default|%p_w, %x, 0\"; output y",
      "w"},
     "w:trained",
     "the padding row of 'w' trains"},
    {"a dropped Dropout",
     {"pytorch", X "weight w " RANDOM "y = MatMul(x, w) name=\"|matmul|%clone, %p_w\"; output y", "w"},
     "w:trained",
     "Dropout, the exporter dropped it, and training goes without; torch.onnx.export(module.train()"},

    {"a module that is called twice",
     {"pytorch", TWINS(RANDOM, "fc", "fc_1")},
     "fc.weight:trained fc.weight:tied"},
    {"fresh adapters",
     {"pytorch", TWINS("f32[2,2] = 0;", "up", "down")},
     "up.weight:trained down.weight:trained"},
    {"numbered layers that are equal",
     {"pytorch", TWINS(RANDOM, "layers.0", "layers.1")},
     "layers.0.weight:trained layers.1.weight:trained?"},
    {"an output layer that is the embedding",
     {"pytorch", TIED_HEAD},
     "words.weight:trained head.weight:tied?"},
    {"a scalar of the module, and a constant",
     {"pytorch", X
      "weight t f32[] = 2; k = Constant() value=<f32[2] = 1 2>; e = Exp(t); h = Mul(x, e); y = Mul(h, k); output y"},
     "t:trained? k:constant"},
    {"weights of a loss's terms",
     {"pytorch",
      X "weight fc.weight " RANDOM "weight pos_weight f32[2]; h = MatMul(x, fc.weight); d = Mul(h, x);"
        "t = Mul(d, pos_weight); own = ReduceMean(t); output own"},
     "fc.weight:trained pos_weight:constant?"},

    {"fresh scales that a simplifier merged",
     {"other", X "weight a.weight f32[2] = 1; h = LayerNormalization(x, a.weight) name=\"/a/Norm\";"
                 "y = LayerNormalization(h, a.weight) name=\"/b/Norm\"; output y"},
     "a.weight:trained b.weight:trained"},
    {"fresh scales in a file without its record",
     {"pytorch", X "weight a.weight f32[2] = 1; h = LayerNormalization(x, a.weight);"
                   "y = LayerNormalization(h, a.weight); output y"},
     "a.weight:trained a.weight_1:trained?"},
    {"TensorFlow's fresh biases",
     {"tf2onnx", X "weight bias f32[2] = 0; h = Add(x, bias) name=\"a/BiasAdd\"; t = Tanh(h);"
                   "y = Add(t, bias) name=\"b/BiasAdd\"; output y"},
     "bias:trained bias_1:trained"},
    {"a class token that a simplifier repeated",
     {"other", "input x f32[2,2]; weight t f32[2,2] = 0.3 0.7 0.3 0.7; y = Mul(x, t); output y"},
     "t:tied t:trained"},
    {"a blank state",
     {"other", "input x f32[1,1,1]; weight w f32[1,1,1]; weight r f32[1,1,1]; weight h f32[1,1,1] = 0;"
               "y = RNN(x, w, r, , , h) hidden_size=1; output y"},
     "w:trained r:trained h:constant"},
    {"weights in Constant nodes",
     {"other", X
      "w = Constant() value=<f32[2,2]>; b = Constant() value_floats=[0.5,0.1]; k = Constant() value_float=2.0;"
      "h = MatMul(x, w); s = Add(h, b); y = Mul(s, k); output y"},
     "w:trained b:trained k:constant"},
    {"a quantized matrix",
     {"other", X
      "weight q i8[2,2]; weight s f32[2] = 0.1 0.2; w = DequantizeLinear(q, s); y = MatMul(x, w); output y"},
     "q:quantized s:constant",
     "quantized weights stay as they are: 'q'"},
};

TEST_EACH(each_read_is_known_for_what_it_is, cases) {
    const char *loss = strstr(cases[row].export.model, "output own") ? "own" : "mse", *note;
    WeftTrainer *trainer = trainer_of(exported(&cases[row].export), plain_sgd(loss));
    assert_verdicts(trainer, cases[row].name, cases[row].verdicts);
    bool is_said = !cases[row].note;
    for (size_t i = 0; !is_said && (note = weft_program_export_note(weft_trainer_program(trainer), i)); i++)
        is_said = strstr(note, cases[row].note);
    ck_assert_msg(is_said, "%s is not noted", cases[row].name);
    weft_trainer_free(trainer);
}

TEST(pictures_know_a_weight_by_its_module) {
    const WeftGraph *graph;
    WeftModel *model = exported(&(Export){"pytorch", TIED_HEAD});
    MUST(weft_model_graph(model, &graph, &test_error));
    ck_assert_str_eq(graph->values[weft_graph_find_value(graph, "onnx::MatMul_9")].label, "head.weight");
    ck_assert_str_eq(graph->values[weft_graph_find_value(graph, "x")].label, "x");
    weft_graph_free(graph);
    weft_model_free(model);
}

/* ---- One step at a rate of 1, worked out by hand ---- */

static WeftModel *saved_by(WeftTrainer *trainer) {
    char path[] = "/tmp/weft-export-XXXXXX";
    WeftModel *model;
    close(mkstemp(path));
    MUST(weft_trainer_save_model(trainer, path, &test_error));
    MUST(weft_model_load(path, &model, &test_error));
    unlink(path);
    weft_trainer_free(trainer);
    return model;
}

static void assert_initializer(const WeftModel *model, const char *name, const char *wanted) {
    const Value *value = graph_find(model->graph, name);
    ck_assert_msg(value && value->stored, "'%s' is no initializer", name);
    WeftTensor want = text_tensor(wanted);
    assert_close(name, &(WeftTensor){value->type, value->shape, (void *)value->stored->data}, &want, 1e-5);
}

static const struct {
    Export export;
    const char *x, *saved[3][2];
} steps[] = {
    /* (x a + 1) b */
    {TWO_SCALES,
     "f32[1,1] = 3",
     {{"a.weight", "f32[1] = -2"}, {"b.weight", "f32[1] = -3"}, {"a.weight_1", "f32[1] = 1"}}},
    /* x exp(s): s falls by 2 x */
    {TEMPERATURE, "f32[1,1] = 0.5", {{"exp", "f32[] = 0.7357589"}}},
    {CLASS_TOKEN("0.3 0.7 0.3 0.7"), "f32[2,2] = 1 2 3 4", {{"expand", "f32[2,2] = -3.7 -5.3 -3.7 -5.3"}}},
    {DROPPED_BIAS, "f32[1,2] = 0", {{"fc.bias", "f32[2] = -1"}}},
    /* The sum of x W W': the gradient is x' s + 1 x W, where s has the sums of W's columns. */
    {{"pytorch", TIED_HEAD},
     "f32[1,2] = 1 0",
     {{"words.weight", "f32[2,2] = -0.2 -1.6 -0.4 0.2"},
      {"onnx::MatMul_9", "f32[2,2] = -0.2 -0.4 -1.6 0.2"}}},
    {{"other", BRANCHES}, "f32[1,1] = 3", {{"w", "f32[1] = -1"}}},
};

TEST_EACH(the_saved_model_holds_the_step_and_reads_as_the_original, steps) {
    WeftTrainer *trainer = trainer_of(exported(&steps[row].export), plain_sgd("loss"));
    step_on(trainer, batch_of(steps[row].x, NULL));
    size_t state = weft_trainer_program(trainer)->variables->all.count;
    WeftModel *saved = saved_by(trainer);
    for (size_t i = 0; i < COUNT(steps[row].saved) && steps[row].saved[i][0]; i++)
        assert_initializer(saved, steps[row].saved[i][0], steps[row].saved[i][1]);
    trainer = trainer_of(saved, plain_sgd("loss"));
    ck_assert_uint_eq(weft_trainer_program(trainer)->variables->all.count, state);
    weft_trainer_free(trainer);
}

/* The first release took this model for two matrices. Its checkpoint is from after one step on x = 1 0. */
TEST(a_job_of_the_first_release_keeps_its_parameters) {
    char path[] = "/tmp/weft-export-XXXXXX";
    close(mkstemp(path));
    const char *job = "data of 1 samples with checksum a269ef95\nloss loss\nbatch 1\nseed 0\nshuffled";
    const char *checkpoints[] = {TESTS_FOLDER "/untied.checkpoint", path};
    for (size_t i = 0; i < COUNT(checkpoints); i++) {
        WeftTrainer *trainer = trainer_of(exported(&(Export){"pytorch", TIED_HEAD}), plain_sgd("loss"));
        MUST_FAIL(weft_trainer_load_checkpoint(trainer, checkpoints[i], "other", &test_error), WEFT_INVALID,
                  "another job");
        assert_verdicts(trainer, "refused", "words.weight:trained head.weight:tied?");
        MUST(weft_trainer_load_checkpoint(trainer, checkpoints[i], job, &test_error));
        assert_verdicts(trainer, "resumed", "words.weight:trained head.weight:trained");
        assert_variable(trainer, "words.weight", "f32[2,2] = 0.1 -0.9 -0.1 0.9");
        assert_variable(trainer, "onnx::MatMul_9", "f32[2,2] = 0 -0.4 0 0.2");
        MUST(weft_trainer_save_checkpoint(trainer, path, job, &test_error));
        ck_assert_double_eq_tol(step_on(trainer, batch_of("f32[1,2] = 1 0", NULL)), -0.22, 1e-6);
        weft_trainer_free(trainer);
    }
    unlink(path);
}

/* ---- The user's word ---- */

static const struct {
    Export export;
    void (*choose)(WeftOptions *options, const char *glob);
    const char *glob, *verdicts;
} choices[] = {
    {TWO_SCALES, weft_options_freeze, "b", "a.weight:trained a.weight_1:constant b.weight:frozen"},
    {TWO_SCALES, weft_options_also_train, "a.weight_1",
     "a.weight:trained a.weight_1:trained b.weight:trained"},
    {{"pytorch", TIED_HEAD}, weft_options_freeze, "head", "words.weight:frozen head.weight:tied"},
    {{"pytorch", TIED_HEAD}, weft_options_untie, "head", "words.weight:trained head.weight:trained"},
    {{"pytorch", TWINS(RANDOM, "fc", "fc_1")},
     weft_options_untie,
     "fc.weight",
     "fc.weight:trained fc.weight:trained"},
    {CLASS_TOKEN("0"), weft_options_untie, "token", "token:trained"},
};

TEST_EACH(the_user_overrules, choices) {
    WeftOptions *options = plain_sgd("mse");
    choices[row].choose(options, choices[row].glob);
    WeftTrainer *trainer = trainer_of(exported(&choices[row].export), options);
    assert_verdicts(trainer, choices[row].glob, choices[row].verdicts);
    weft_trainer_free(trainer);
}

#define TWO_FACTORS                                                                                              \
    "input x f32[n,1]; weight a f32[1] = 2; weight b f32[1] = 5; weight c f32[2]; h = Mul(x, a); y = Mul(h, b);" \
    "loss = ReduceSum(y); z = Add(x, c); output loss z"

/* x a a */
TEST(a_tie_by_the_user_makes_one_parameter) {
    WeftOptions *options = plain_sgd("loss");
    weft_options_tie(options, "b", "a");
    WeftTrainer *trainer = new_trainer(TWO_FACTORS, options);
    ck_assert_double_eq(step_on(trainer, batch_of("f32[1,1] = 3", NULL)), 12);
    WeftModel *saved = saved_by(trainer);
    assert_initializer(saved, "a", "f32[1] = -10");
    assert_initializer(saved, "b", "f32[1] = -10");
    weft_model_free(saved);
}

TEST(a_wish_that_cannot_be_met_is_refused) {
    WeftTrainer *trainer;
    WeftOptions *options = plain_sgd("loss");
    weft_options_tie(options, "c", "a");
    MUST_FAIL(try_trainer(TWO_FACTORS, options, &trainer), WEFT_INVALID,
              "'c' (float32[2]) cannot be tied to 'a'");
    weft_options_also_train(options = plain_sgd("loss"), "c");
    MUST_FAIL(try_trainer(TWO_FACTORS, options, &trainer), WEFT_INVALID,
              "'c' cannot be trained: the loss has no");
    weft_options_untie(options = plain_sgd("loss"), "d");
    MUST_FAIL(try_trainer(TWO_FACTORS, options, &trainer), WEFT_INVALID, "'d' matches no weight");
}
