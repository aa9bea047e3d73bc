/* Following the samples: where they lie, what mixes them, and that a cut batch gives what the whole one does.
 */
#include "train/fixtures.h"
#include <stdio.h>

#define LAYER "input x f32[n,4]; weight w f32[4,3]; h = MatMul(x, w);"
#define SCALAR " keepdims=0;"
#define SIZE_OF(x) "weight zero i64[] = 0; dims = Shape(" x "); size = Gather(dims, zero);"
#define PLACES SIZE_OF("x") "weight one i64[] = 1; places = Range(zero, size, one);"
#define TOKENS "input x f32[n,2,4]; weight w f32[4,3]; h = MatMul(x, w);"
#define PADDED "i64[6,2] = -100 -100 -100 -100 1 -100 2 0 1 1 0 2"
#define MASK "f32[6,3] = 0 0 0 0 0 0 1 0 0 1 1 1 1 0 1 1 1 1"

typedef struct {
    const char *name, *model;
    const char *data[3]; /* of six samples, for the model's inputs in order */
    const char *verdict; /* part of it, if they mix */
    int axes[3];
} Case;

static const Case losses[] = {
    {"a mean", LAYER "s = Mul(h, h); loss = ReduceMean(s)" SCALAR, {"f32[6,4]"}},
    {"a sum", LAYER "s = Mul(h, h); loss = ReduceSum(s)" SCALAR, {"f32[6,4]"}},
    {"a sum over the batch's size",
     LAYER SIZE_OF("x") "s = Mul(h, h); t = ReduceSum(s)" SCALAR "m = Cast(size) to=1; loss = Div(t, m);",
     {"f32[6,4]"}},
    {"a mean with a penalty",
     LAYER "m = ReduceMean(h)" SCALAR "p = ReduceSumSquare(w)" SCALAR "loss = Add(m, p);",
     {"f32[6,4]"}},
    {"its own cross-entropy, with parts that are all padding",
     TOKENS
     "input t i64[n,2]; s = Transpose(h) perm=[0,2,1]; loss = SoftmaxCrossEntropyLoss(s, t) ignore_index=-100;",
     {"f32[6,2,4]", PADDED}},
    {"class weights",
     LAYER "input t i64[n]; weight c f32[3] = 1 5 2; loss = SoftmaxCrossEntropyLoss(h, t, c);",
     {"f32[6,4]", "i64[6] = 0 0 1 1 2 0"}},
    {"a guarded masked mean beside a plain one",
     LAYER "input m f32[n,3]; s = Mul(h, h); k = Mul(s, m); t = ReduceSum(k)" SCALAR "c = ReduceSum(m)" SCALAR
           "least = Constant() value=<f32[] = 5>; d = Max(c, least); q = Div(t, d); r = Mul(q, least);"
           "a = ReduceMean(h)" SCALAR "loss = Sub(r, a);",
     {"f32[6,4]", MASK}},
    {"two counts",
     TOKENS
     "input t i64[n,2]; input m f32[n,3]; s = Transpose(h) perm=[0,2,1];"
     "a = SoftmaxCrossEntropyLoss(s, t) ignore_index=-100; weight ax i64[1] = 1; g = ReduceMax(h, ax)" SCALAR
     "k = Mul(g, m); u = ReduceMean(k)" SCALAR "c = ReduceMean(m)" SCALAR "b = Div(u, c); loss = Add(a, b);",
     {"f32[6,2,4]", PADDED, MASK}},
    {"two towers in one batch",
     "input x f32[n,4]; input z f32[n,4]; weight w f32[4,3]; j = Concat(x, z) axis=0; h = MatMul(j, w);"
     "a, b = Split(h) axis=0 num_outputs=2; p = Mul(a, b); loss = ReduceMean(p)" SCALAR,
     {"f32[6,4]", "f32[6,4]"}},
    {"a class token",
     TOKENS SIZE_OF(
         "x") "weight token f32[1,1,3]; weight ones i64[2] = 1 1; weight ax i64[1] = 0; l = Unsqueeze(size, ax);"
              "to = Concat(l, ones) axis=0; e = Expand(token, to); c = Concat(e, h) axis=1; s = Softmax(c) axis=1;"
              "p = Mul(s, c); loss = ReduceMean(p)" SCALAR,
     {"f32[6,2,4]"}},
    {"each sample's own token, by tuples",
     TOKENS "input at i64[n,1];" PLACES "weight ax i64[1] = 1; column = Unsqueeze(places, ax);"
            "tuples = Concat(column, at) axis=1; g = GatherND(h, tuples); loss = ReduceMean(g)" SCALAR,
     {"f32[6,2,4]", "i64[6,1]"}},
    {"the same by rows",
     TOKENS "input at i64[n];" PLACES
            "weight two i64[] = 2; rows = Flatten(h) axis=2; first = Mul(places, two);"
            "i = Add(first, at); g = Gather(rows, i); loss = ReduceMean(g)" SCALAR,
     {"f32[6,2,4]", "i64[6]"}},
    {"time first",
     "input x f32[t,n,4]; input y f32[t,1,n,2]; weight w f32[1,2,4]; weight r f32[1,2,2]; h = RNN(x, w, r) hidden_size=2;"
     "p = Mul(h, y); loss = ReduceMean(p)" SCALAR,
     {"f32[5,6,4]", "f32[5,1,6,2]"},
     .axes = {1, 2}},
    {"a rate and a table for all samples",
     LAYER "input rate f32[]; input k f32[3]; p = Mul(h, rate); q = Mul(p, k); loss = ReduceMean(q)" SCALAR,
     {"f32[6,4]", "f32[]", "f32[3]"},
     .axes = {0, -1, -1}},

    {"all pairs",
     LAYER "t = Transpose(h); pairs = MatMul(h, t); loss = ReduceMean(pairs)" SCALAR,
     {"f32[6,4]"},
     "'pairs' (MatMul) mixes"},
    {"a root of the mean",
     LAYER "s = Mul(h, h); m = ReduceMean(s)" SCALAR "loss = Sqrt(m);",
     {"f32[6,4]"},
     "'loss' (Sqrt)"},
    {"centred on the batch",
     LAYER "m = ReduceMean(h); c = Sub(h, m); s = Abs(c); loss = ReduceMean(s)" SCALAR,
     {"f32[6,4]"},
     "'c' (Sub)"},
    {"the worst sample", LAYER "loss = ReduceMax(h)" SCALAR, {"f32[6,4]"}, "(ReduceMax)"},
    {"Dice",
     LAYER "s = Sigmoid(h); a = ReduceSum(h)" SCALAR "b = ReduceSum(s)" SCALAR "loss = Div(a, b);",
     {"f32[6,4]"},
     "(Div)"},
    {"a sum with a penalty",
     LAYER "m = ReduceSum(h)" SCALAR "p = ReduceSumSquare(w)" SCALAR "loss = Add(m, p);",
     {"f32[6,4]"},
     "(Add)"},
    {"weighed by place",
     LAYER PLACES "f = Cast(places) to=1; weight ax i64[1] = 1; c = Unsqueeze(f, ax); p = Mul(h, c);"
                  "loss = ReduceMean(p)" SCALAR,
     {"f32[6,4]"},
     "'p' (Mul)"},
    {"scaled by the root of the size",
     LAYER SIZE_OF("x") "f = Cast(size) to=1; r = Sqrt(f); p = Mul(h, r);"
                        "loss = ReduceMean(p)" SCALAR,
     {"f32[6,4]"},
     "'p' (Mul)"},
};

typedef struct {
    WeftFeed feeds[3];
    size_t n_feeds;
    int axes[3], output_axis;
    WeftSampleReport report;
} Found;

static Found find_samples(const Case *test, const char *model, const char *loss) {
    static Found found;
    WeftTrainer *trainer = new_trainer(model, options_with_loss(loss));
    const WeftProgram *program = weft_trainer_program(trainer);
    static char names[3][20];
    for (found.n_feeds = 0; found.n_feeds < 3 && test->data[found.n_feeds]; found.n_feeds++) {
        size_t i = found.n_feeds;
        snprintf(names[i], sizeof names[i], "%s", weft_program_input(program, i)->name);
        found.feeds[i] = (WeftFeed){names[i], text_tensor(test->data[i])};
    }
    MUST(weft_program_find_sample_axes(program, found.feeds, found.n_feeds, found.axes, &test_error));
    MUST(weft_program_follow_samples(program, found.feeds, found.n_feeds, found.axes,
                                     loss ? NULL : &found.output_axis, &found.report, &test_error));
    weft_trainer_free(trainer);
    return found;
}

static WeftTrainer *trainer_for(const char *model, const Found *found, unsigned micro_batches,
                                unsigned replicas) {
    WeftOptions *options =
        options_to_train("loss", (WeftOptimizer){WEFT_SGD, .accumulation = micro_batches}, 0.1);
    weft_options_set_replicas(options, replicas);
    for (size_t i = 0; i < found->n_feeds; i++)
        weft_options_set_sample_axis(options, found->feeds[i].name, found->axes[i]);
    return new_trainer(model, options);
}

TEST_EACH(a_cut_gives_the_whole_loss_or_names_the_node, losses) {
    const Case *test = &losses[row];
    char model[1000];
    snprintf(model, sizeof model, "%s output loss", test->model);
    Found found = find_samples(test, model, "loss");
    ck_assert_mem_eq(found.axes, test->axes, found.n_feeds * sizeof(int));
    ck_assert_msg(test->verdict ? !!strstr(found.report.mixing, test->verdict) : !*found.report.mixing,
                  "%s: %s", test->name, found.report.mixing);

    WeftBatch batch = {found.feeds, found.n_feeds, 6};
    static const unsigned cuts[][2] = {{3, 1}, {4, 1}, {1, 4}, {2, 2}};
    for (size_t i = 0; i < COUNT(cuts); i++) {
        WeftTrainer *whole = trainer_for(model, &found, 1, 1),
                    *cut = trainer_for(model, &found, cuts[i][0], cuts[i][1]);
        double wanted = step_on(whole, &batch), loss;
        WeftScore score = {0};
        if (test->verdict) {
            MUST_FAIL(weft_trainer_step(cut, &batch, &loss, &test_error), WEFT_INVALID, test->verdict);
        } else {
            MUST(weft_trainer_evaluate(cut, &batch, &score, &test_error));
            ck_assert_double_eq_tol(score.loss / score.weight, wanted, 1e-5);
            MUST(weft_trainer_step(cut, &batch, &loss, &test_error));
            ck_assert_double_eq_tol(loss, wanted, 1e-5);
            assert_same_weights(whole, cut, 1e-5);
        }
        weft_trainer_free(whole);
        weft_trainer_free(cut);
    }
}

TEST(batches_add_up_to_the_loss_of_all_their_labels) {
    WeftTrainer *trainer =
        new_trainer("input x f32[n,2]; input target i64[n]; weight w f32[2] = 1; y = Mul(x, w);"
                    "loss = NegativeLogLikelihoodLoss(y, target) ignore_index=7; output loss",
                    options_with_loss("loss"));
    WeftScore score = {0};
    MUST(
        weft_trainer_evaluate(trainer, batch_of("f32[2,2] = -8 0 0 0", "i64[2] = 0 7"), &score, &test_error));
    MUST(weft_trainer_evaluate(trainer, batch_of("f32[2,2]", "i64[2] = 7 7"), &score, &test_error));
    MUST(weft_trainer_evaluate(trainer, batch_of("f32[3,2] = -1 0 0 -2 -1 0", "i64[3] = 0 1 0"), &score,
                               &test_error));
    ck_assert_double_eq(score.weight, 4);
    ck_assert_double_eq_tol(score.loss / score.weight, (8 + 1 + 2 + 1) / 4.0, 1e-6);
    weft_trainer_free(trainer);
}

#define DECLARING(batch) "input x f32[" batch ",4]; weight w f32[4,3] = 0; h = MatMul(x, w);"

/* With weights of zero, no trial on numbers could tell these apart. */
static const struct {
    Case test;
    bool takes_any_batch;
    int output_axis;
} declared[] = {
    {{"plain", DECLARING("1") "y = Relu(h); output y", {"f32[6,4]"}}, true},
    {{"its size in a Reshape",
      DECLARING("2") "weight to i64[3] = 2 3 1; y = Reshape(h, to); output y",
      {"f32[6,4]"}},
     true},
    {{"samples last", DECLARING("2") "y = Transpose(h); output y", {"f32[6,4]"}}, true, 1},
    {{"a row for each place", DECLARING("2") "weight p f32[2,3]; y = Add(h, p); output y", {"f32[6,4]"}},
     false},
    {{"along the batch", DECLARING("2") "y = Softmax(h) axis=0; output y", {"f32[6,4]"}, "(Softmax)"},
     false,
     -1},
    {{"its first sample",
      DECLARING("3") "weight i i64[] = 0; y = Gather(h, i); output y",
      {"f32[6,4]"},
      "(Gather)"},
     false,
     -1},
    {{"swapped",
      DECLARING("2") "weight i i64[2] = 1 0; y = Gather(h, i); output y",
      {"f32[6,4]"},
      "(Gather)"},
     false,
     -1},
    {{"each its own", DECLARING("2") "weight i i64[2] = 0 1; y = Gather(h, i); output y", {"f32[6,4]"}},
     false,
     -1},
    {{"along a batch of one", DECLARING("1") "y = Softmax(h) axis=0; output y", {"f32[6,4]"}}, false},
    {{"squeezed", DECLARING("1") "s = Squeeze(h); y = Relu(s); output y", {"f32[6,4]"}}, false, -1},
};

TEST_EACH(a_declared_batch_is_freed_only_if_samples_stay_apart, declared) {
    const Case *test = &declared[row].test;
    Found found = find_samples(test, test->model, NULL);
    ck_assert_int_eq(found.axes[0], 0);
    ck_assert_msg(found.report.takes_any_batch == declared[row].takes_any_batch, "%s", test->name);
    ck_assert_int_eq(found.output_axis, declared[row].output_axis);
    ck_assert(test->verdict ? !!strstr(found.report.mixing, test->verdict) : !*found.report.mixing);
}

TEST(a_graph_with_its_edges_is_one_sample) {
    Case test = {.data = {"f32[6,4]", "i64[9]", "i64[9,1]"}};
    Found found =
        find_samples(&test,
                     LAYER "input from i64[e]; input to i64[e,1]; sent = Gather(h, from);"
                           "y = ScatterND(h, to, sent) reduction=\"add\"; loss = ReduceMean(y); output loss",
                     "loss");
    ck_assert_mem_eq(found.axes, ((int[]){-1, -1, -1}), sizeof found.axes);
}

TEST(batch_normalisation_is_named_but_may_be_cut) {
    WeftTrainer *trainer =
        new_trainer(LAYER "weight g f32[3]; weight b f32[3]; weight m f32[3]; weight v f32[3] = 1;"
                          "y = BatchNormalization(h, g, b, m, v); output y",
                    options_to_train("mse", (WeftOptimizer){WEFT_SGD, .accumulation = 2}, 1));
    const WeftBatch *batch = batch_of("f32[6,4]", "f32[6,3]");
    WeftSampleReport report;
    MUST(weft_program_follow_samples(weft_trainer_program(trainer), batch->feeds, 2, NULL, NULL, &report,
                                     &test_error));
    ck_assert_str_eq(report.mixing, "");
    ck_assert_ptr_nonnull(strstr(report.normalizing, "'y' (BatchNormalization)"));
    ck_assert_double_gt(step_on(trainer, batch), 0);
    weft_trainer_free(trainer);
}
