/* Which initializers train: the traps of ordinary exports, and the user's choice. */
#include "train/fixtures.h"

#define LAYER(input) "weight m f32[2,2]; y = MatMul(" input ", m); output y"
#define IMAGE "input x f32[n,3,2,2]; weight k f32[1,3,1,1]; weight w f32[3,1,1];"

static const struct {
    const char *name, *model;
    WeftWeightRole role; /* of the weight "w" */
} roles[] = {
    {"a mean", "input x f32[n,2]; weight w f32[2]; c = Sub(x, w);" LAYER("c"), WEFT_WEIGHT_NORMALISER},
    {"a deviation, after a cast and a mean",
     "input x u8[n,2]; weight u f32[2]; weight w f32[2]; f = Cast(x) to=1; c = Sub(f, u); d = Div(c, w);" LAYER(
         "d"),
     WEFT_WEIGHT_NORMALISER},
    {"a factor for each colour", IMAGE "c = Mul(x, w); y = Conv(c, k); output y", WEFT_WEIGHT_NORMALISER},
    {"a learned embedding of positions", "input x f32[n,2]; weight w f32[2]; c = Add(x, w);" LAYER("c"),
     WEFT_WEIGHT_TRAINED},
    {"an offset that is the whole model", "input x f32[n,2]; weight w f32[2]; y = Sub(x, w); output y",
     WEFT_WEIGHT_TRAINED},
    {"a causal mask",
     "input x f32[2,2]; weight w f32[2,2] = 0 -1e9 0 0; s = MatMul(x, x); y = Add(s, w); output y",
     WEFT_WEIGHT_MASK},
    {"a mask of ones, sliced",
     "input x f32[2,2]; weight w f32[3,2] = 1 0 1 1 1 1; weight i i64[2] = 0 1; g = Gather(w, i); y = Mul(x, g); output y",
     WEFT_WEIGHT_MASK},
    {"a matrix that starts as the identity",
     "input x f32[n,2]; weight w f32[2,2] = 1 0 0 1; y = MatMul(x, w); output y", WEFT_WEIGHT_TRAINED},
    {"a bias that starts as zeros", "input x f32[2,2]; weight w f32[2,2] = 0; y = Add(x, w); output y",
     WEFT_WEIGHT_TRAINED},
    {"rotary frequencies",
     "input x f32[n,1]; weight w f32[3] = 1 0.1 0.01; a = Mul(x, w); y = Cos(a); output y",
     WEFT_WEIGHT_POSITION_TABLE},
    {"a table of cosines",
     "input x f32[3,2]; weight w f32[3,2] = 1 1 0.5403 0.99 -0.4161 0.98; y = Mul(x, w); output y",
     WEFT_WEIGHT_POSITION_TABLE},
    {"learned frequencies", "input x f32[n,1]; weight w f32[3]; a = Mul(x, w); y = Sin(a); output y",
     WEFT_WEIGHT_TRAINED},
    {"a running mean",
     "input x f32[n,2]; weight s f32[2]; weight w f32[2]; weight v f32[2] = 1; y = BatchNormalization(x, s, s, w, v); output y",
     WEFT_WEIGHT_STATISTIC},
    {"a lone Identity", "input x f32[n,2]; weight w f32[2]; i = Identity(w); y = Mul(x, i); output y",
     WEFT_WEIGHT_TRAINED},
    {"a threshold", "input x f32[n,2]; weight w f32[2]; g = Greater(x, w); c = Cast(g) to=1;" LAYER("c"),
     WEFT_WEIGHT_UNREACHED},
    {"another output's head", "input x f32[n,2]; weight w f32[2]; z = Mul(x, w);" LAYER("x") " z",
     WEFT_WEIGHT_UNREACHED},
};

static const WeftWeight *weight_named(const WeftTrainer *trainer, const char *name) {
    const WeftWeight *weight;
    for (size_t i = 0; (weight = weft_program_weight(weft_trainer_program(trainer), i)); i++)
        if (same_text(weight->name, name))
            break;
    ck_assert_msg(weight, "there is no weight '%s'", name);
    return weight;
}

static WeftOptions *plain_sgd(const char *loss) {
    return options_to_train(loss, (WeftOptimizer){WEFT_SGD}, 1);
}

TEST_EACH(an_initializer_is_known_for_what_it_is, roles) {
    WeftTrainer *trainer = new_trainer(roles[row].model, plain_sgd("mse"));
    WeftWeightRole role = weight_named(trainer, "w")->role;
    ck_assert_msg(role == roles[row].role, "%s has the role %d", roles[row].name, role);
    weft_trainer_free(trainer);
}

TEST_ROWS(only_its_exact_name_trains_what_looks_constant, 2) {
    WeftOptions *options = plain_sgd("mse");
    weft_options_train_only(options, row ? "w" : "*");
    WeftTrainer *trainer = new_trainer(roles[0].model, options);
    ck_assert_int_eq(weight_named(trainer, "w")->role, row ? WEFT_WEIGHT_TRAINED : WEFT_WEIGHT_NORMALISER);
    weft_trainer_free(trainer);
}

#define MERGED                                                                                               \
    "input x f32[n,1]; weight w f32[1] = 1; twin = Identity(w); p = Mul(x, w); q = Mul(p, w);"               \
    "s = Add(q, twin); loss = ReduceSum(s); output loss"

/* The loss is x w w + twin. */
TEST(merged_weights_part_and_shared_ones_stay_tied) {
    WeftTrainer *trainer = new_trainer(MERGED, plain_sgd("loss"));
    ck_assert_str_eq(weight_named(trainer, "twin")->untied_from, "w");
    step_on(trainer, batch_of("f32[1,1] = 3", NULL));
    assert_variable(trainer, "w", "f32[1] = -5");
    assert_variable(trainer, "twin", "f32[1] = 0");
    weft_trainer_free(trainer);
}

TEST(a_frozen_twin_does_not_follow_its_original) {
    WeftOptions *options = plain_sgd("loss");
    weft_options_freeze(options, "twin");
    WeftTrainer *trainer = new_trainer(MERGED, options);
    step_on(trainer, batch_of("f32[1,1] = 3", NULL));
    ck_assert_double_eq(step_on(trainer, batch_of("f32[1,1] = 0", NULL)), 1);
    weft_trainer_free(trainer);
}

/* All four start as ones or zeros, so an exporter keeps two of them. */
TEST(running_statistics_are_written_back_apart_from_their_twins) {
    WeftTrainer *trainer = new_trainer("input x f32[n,1]; weight scale f32[1] = 1; weight bias f32[1] = 0;"
                                       "mean = Identity(bias); variance = Identity(scale);"
                                       "y = BatchNormalization(x, scale, bias, mean, variance) momentum=0.5;"
                                       "loss = ReduceSum(y); output loss",
                                       plain_sgd("loss"));
    step_on(trainer, batch_of("f32[2,1] = 2 6", NULL));
    assert_variable(trainer, "mean", "f32[1] = 2");
    assert_variable(trainer, "variance", "f32[1] = 4.5");
    assert_variable(trainer, "bias", "f32[1] = -2");

    WeftScore score = {0};
    MUST(weft_trainer_evaluate(trainer, batch_of("f32[1,1] = 2", NULL), &score, &test_error));
    ck_assert_double_eq_tol(score.loss / score.weight, -2, 1e-6);
    assert_variable(trainer, "mean", "f32[1] = 2");
    weft_trainer_free(trainer);
}

/* Means of 4 and then 8, variances of 8 and then 32. */
TEST(a_normalization_that_is_called_twice_updates_its_statistics_twice) {
    WeftTrainer *trainer =
        new_trainer("input x f32[n,1]; weight s f32[1] = 1; weight b f32[1] = 0;"
                    "weight mean f32[1] = 0; weight variance f32[1] = 2; z = Add(x, x);"
                    "p = BatchNormalization(x, s, b, mean, variance) momentum=0.5 name=\"n/a\";"
                    "q = BatchNormalization(z, s, b, mean, variance) momentum=0.5 name=\"n/b\";"
                    "y = Add(p, q); loss = ReduceSum(y); output loss",
                    plain_sgd("loss"));
    step_on(trainer, batch_of("f32[2,1] = 2 6", NULL));
    assert_variable(trainer, "mean", "f32[1] = 5");
    assert_variable(trainer, "variance", "f32[1] = 18.5");
    weft_trainer_free(trainer);
}

#define TWO_LAYERS                                                                                           \
    "input x f32[n,2]; weight first f32[2,2]; weight head.weight f32[2,2];"                                  \
    "h = MatMul(x, first) name=\"/body/layer1/MatMul\"; r = Tanh(h); t = Transpose(head.weight);"            \
    "y = MatMul(r, t) name=\"/out/MatMul\"; output y"

static const struct {
    const char *frozen, *chosen;
} choices[] = {{"first"},        {"/body/*"},           {"body"},    {"*layer1"},
               {NULL, "head.*"}, {NULL, "/out/MatMul"}, {"f*", "*"}, {"body.layer1.*"},
               {"*.layer1"},     {NULL, "head"}};

TEST_EACH(a_frozen_layer_gets_no_backward_pass, choices) {
    WeftOptions *options = plain_sgd("loss");
    if (choices[row].frozen)
        weft_options_freeze(options, choices[row].frozen);
    if (choices[row].chosen)
        weft_options_train_only(options, choices[row].chosen);
    Staged *staged = stage_model(TWO_LAYERS "; loss = ReduceSum(y)", options, STAGE_DIFFERENTIATED);
    ck_assert_int_eq(weft_program_weight(staged->run.program, 0)->role, WEFT_WEIGHT_FROZEN);
    ck_assert_str_eq(weft_program_weight(staged->run.program, 1)->consumer, "/out/MatMul");
    ck_assert_int_eq(count_nodes(staged, "OptimizerStep"), 1);
    ck_assert_int_eq(count_nodes(staged, "TanhGrad") + count_nodes(staged, "MatMulArg0Grad"), 0);
    staged_free(staged);
}

TEST_ROWS(a_glob_that_matches_nothing_is_refused, 2) {
    WeftOptions *options = plain_sgd("mse");
    (row ? weft_options_freeze : weft_options_train_only)(options, "layer");
    WeftTrainer *trainer;
    MUST_FAIL(try_trainer(TWO_LAYERS, options, &trainer), WEFT_INVALID, "'layer' matches no weight");
}
