/* The optimizer as a graph: its small operators, their fusion, and settings for single weights. */
#include "train/fixtures.h"

#define TWO_WEIGHTS                                                                                          \
    "input x f32[n,2]; weight v f32[2] = 1 2; weight w f32[2] = 3 4; s = Add(v, w); t = Mul(s, x);"          \
    "loss = ReduceSum(t); output loss"

static const struct {
    WeftOptimizer optimizer;
    double momentum;
    struct {
        const char *type;
        int each;
    } wanted[6];
    int passes; /* over each weight, and its step counter */
} decompositions[] = {
    {{WEFT_SGD}, 0, {{"SGD0VarUpdate", 1}}, 1},
    {{WEFT_SGD}, 0.8, {{"Accumulate", 1}, {"SGD1VarUpdate", 1}, {"SGD1AcclUpdate", 1}}, 1},
    {{WEFT_SGD, .separates_velocity = true},
     0.8,
     {{"SGD2PartialAcclUpdate", 1}, {"Accumulate", 1}, {"SGD2VarUpdate", 1}},
     1},
    {{WEFT_ADAM, .adds_decay_to_gradient = true},
     0,
     {{"Scale", 1}, {"ScaledAdd", 1}, {"Accumulate", 3}, {"AdamUpdater", 1}, {"AdamVarUpdate", 1}},
     2},
    {{WEFT_LAMB}, 0, {{"AdamUpdater", 1}, {"LambSquare", 2}, {"AdamVarUpdate", 1}}, 3},
    {{WEFT_ADAM, .accumulation = 2}, 0, {{"Accumulate", 4}, {"AccumulatorZero", 1}}, 3},
    {{WEFT_CENTERED_RMSPROP}, 0.8, {{"Accumulate", 3}, {"RMSPropUpdater", 1}, {"ScaledVarUpdate", 1}}, 1},
};

TEST_EACH(is_small_operators_and_then_one_pass, decompositions) {
    WeftOptions *options = options_to_train("loss", decompositions[row].optimizer, 0.1);
    weft_options_set_hyper(options, NULL, WEFT_WEIGHT_DECAY, 0.1, false);
    if (decompositions[row].momentum)
        weft_options_set_hyper(options, NULL, WEFT_MOMENTUM, decompositions[row].momentum, false);
    Staged *staged =
        stage_model("weight t0 f32[4,4]; weight t1 f32[4]; input t2 f32[4,4]; p = MatMul(t0, t2);"
                    "s = Add(t1, p); loss = ai.graphcore:L1(s) lambda=1.0 reduction=\"Mean\"",
                    options, STAGE_DISTRIBUTED);
    for (int i = 0; decompositions[row].wanted[i].type; i++)
        ck_assert_int_eq(count_nodes(staged, decompositions[row].wanted[i].type),
                         2 * decompositions[row].wanted[i].each);
    ck_assert_int_eq(count_planned(&staged->run, "WeightUpdate"), 2 * decompositions[row].passes);
    staged_free(staged);
}

TEST(a_weight_has_its_own_values_and_variant) {
    WeftOptions *options = options_to_train("loss", (WeftOptimizer){WEFT_SGD}, 1);
    weft_options_set_hyper(options, "w", WEFT_LEARNING_RATE, 0.5, true);
    weft_options_set_hyper(options, "w", WEFT_MOMENTUM, 0.5, false);
    WeftTrainer *trainer = new_trainer(TWO_WEIGHTS, options);
    step_on(trainer, batch_of("f32[1,2] = 1 2", NULL));
    MUST(weft_trainer_set_hyper(trainer, "w", WEFT_LEARNING_RATE, 2, &test_error));
    step_on(trainer, batch_of("f32[1,2] = 1 2", NULL));
    assert_variable(trainer, "v", "f32[2] = -1 -2");
    assert_variable(trainer, "w", "f32[2] = -0.5 -3"); /* 0.5 g, then 2 (g + 0.5 g) */
    ck_assert_uint_eq(weft_trainer_state_bytes(trainer), 2 * sizeof(float));
    MUST_FAIL(weft_trainer_set_hyper(trainer, NULL, WEFT_LEARNING_RATE, 2, &test_error), WEFT_INVALID,
              "may change");
    MUST_FAIL(weft_trainer_set_hyper(trainer, "w", WEFT_LEARNING_RATE, -1, &test_error), WEFT_INVALID,
              "0 or more");
    weft_trainer_free(trainer);
}

TEST(each_group_is_clipped_by_its_own_norm) {
    WeftOptions *options = options_to_train("loss", (WeftOptimizer){WEFT_SGD}, 1);
    weft_options_add_clipping(options, (const char *[]){"v"}, 1, 1);
    weft_options_add_anchor(options, "GlobalNorm___0");
    weft_options_add_anchor(options, "UpdatedVar___w");
    WeftTrainer *trainer = new_trainer(TWO_WEIGHTS, options);
    step_on(trainer, batch_of("f32[1,2] = 3 4", NULL));
    assert_variable(trainer, "v", "f32[2] = 0.4 1.2");
    assert_variable(trainer, "w", "f32[2] = 0 0");
    ck_assert_double_eq(*(double *)weft_request_output(weft_trainer_request(trainer), "GlobalNorm___0")->data,
                        5);
    ck_assert_float_eq(*(float *)weft_request_output(weft_trainer_request(trainer), "UpdatedVar___w")->data,
                       0);
    weft_trainer_free(trainer);
}

TEST(an_initializer_gives_the_state_its_start) {
    WeftOptions *options = options_to_train("loss", (WeftOptimizer){WEFT_SGD, .separates_velocity = true}, 1);
    weft_options_set_hyper(options, NULL, WEFT_MOMENTUM, 0.5, false);
    WeftTrainer *trainer = new_trainer("weight Accl1___v f32[2] = 2 4;" TWO_WEIGHTS, options);
    step_on(trainer, batch_of("f32[1,2] = 1 1", NULL));
    assert_variable(trainer, "v", "f32[2] = -1 -1");
    weft_trainer_free(trainer);
}

/* The table spans several tiles, and rows repeat, count from the end, and rest for a step. */
TEST(an_embedding_is_updated_from_its_few_rows) {
    WeftTrainer *trainers[2];
    for (int optimize = 0; optimize < 2; optimize++) {
        WeftOptions *options = options_to_train("mse", (WeftOptimizer){WEFT_ADAM}, 0.1);
        weft_options_set_hyper(options, NULL, WEFT_WEIGHT_DECAY, 0.1, false);
        weft_options_set_optimize(options, optimize);
        trainers[optimize] = new_trainer(
            "input x i64[n,2]; weight table f32[700,130]; y = Gather(table, x); output y", options);
        step_on(trainers[optimize], batch_of("i64[3,2] = 0 699 -1 252 253 0", "f32[3,2,130]"));
        step_on(trainers[optimize], batch_of("i64[3,2] = 5 5 5 300 -700 1", "f32[3,2,130]"));
        TestRun run = {.request = weft_trainer_request(trainers[optimize])};
        ck_assert_int_eq(count_planned(&run, "ScatterSum"), !optimize);
    }
    assert_same_weights(trainers[0], trainers[1], 1e-6);
    weft_trainer_free(trainers[0]);
    weft_trainer_free(trainers[1]);
}

static const struct {
    WeftOptimizer optimizer;
    HyperSetting setting;
    const char *words;
} refusals[] = {
    {{WEFT_SGD}, {NULL, WEFT_LEARNING_RATE, 0}, "learning rate must be above 0"},
    {{WEFT_SGD}, {NULL, WEFT_WEIGHT_DECAY, -1}, "weight decay must be 0 or more"},
    {{WEFT_SGD}, {NULL, WEFT_VELOCITY_SCALING, 0}, "velocity scaling must be above 0"},
    {{WEFT_SGD}, {NULL, WEFT_LOSS_SCALE, 0}, "loss scale must be above 0"},
    {{WEFT_SGD}, {NULL, WEFT_LOSS_SCALE, 3e38}, "between 2^-16 and 2^48"},
    {{WEFT_SGD}, {NULL, WEFT_LOSS_SCALE, 1e-44}, "between 2^-16 and 2^48"},
    {{WEFT_SGD}, {"w", WEFT_LOSS_SCALE, 2}, "the same for all"},
    {{WEFT_SGD}, {NULL, WEFT_NESTEROV, 1}, "Nesterov needs momentum"},
    {{WEFT_SGD}, {NULL, WEFT_NESTEROV, 1, true}, "cannot change"},
    {{WEFT_SGD}, {NULL, WEFT_BETA1, 0.5}, "has no beta1"},
    {{WEFT_SGD}, {"x", WEFT_MOMENTUM, 0.5}, "'x', which is no trained weight"},
    {{WEFT_SGD}, {NULL, 99, 1}, "number 99"},
    {{WEFT_ADAM}, {NULL, WEFT_BETA2, 1}, "below 1"},
    {{WEFT_ADAM}, {NULL, WEFT_EPSILON, 0}, "epsilon must be above 0"},
    {{WEFT_ADAM, .as_tensorflow = true}, {NULL, WEFT_LEARNING_RATE, 1}, "only RMSProp"},
    {{WEFT_ADAM, .separates_velocity = true}, {NULL, WEFT_LEARNING_RATE, 1}, "only SGD"},
    {{WEFT_SGD, .scales_state = true}, {NULL, WEFT_LEARNING_RATE, 1}, "only the Adam family"},
    {{WEFT_SGD, .clips_gradients = true}, {NULL, WEFT_MOMENTUM, 0.5}, "separate velocity"},
    {{WEFT_ADAM, .state_type = WEFT_INT8}, {NULL, WEFT_LEARNING_RATE, 1}, "cannot be int8"},
    {{99}, {NULL, WEFT_LEARNING_RATE, 1}, "no such optimizer"},
    {{.accumulation = 2}, {NULL, WEFT_LEARNING_RATE, 1}, "needs an optimizer"},
};

TEST_EACH(refuses_settings, refusals) {
    WeftOptions *options = options_to_train("loss", refusals[row].optimizer, 0.1);
    HyperSetting setting = refusals[row].setting;
    weft_options_set_hyper(options, setting.weight, setting.hyper, setting.value, setting.may_change);
    WeftTrainer *trainer;
    MUST_FAIL(try_trainer(TWO_WEIGHTS, options, &trainer), WEFT_INVALID, refusals[row].words);
    ck_assert_ptr_null(trainer);
}

static const struct {
    const char *second;
    double norm;
    const char *words;
} bad_groups[] = {{NULL, 1, "must be the only one"},
                  {"v", 1, "two clipping groups"},
                  {"x", 1, "no trained weight"},
                  {"w", 0, "above 0"}};

TEST_EACH(refuses_clipping_groups, bad_groups) {
    WeftOptions *options = options_to_train("loss", (WeftOptimizer){WEFT_SGD}, 0.1);
    weft_options_add_clipping(options, (const char *[]){"v"}, 1, 1);
    weft_options_add_clipping(options, bad_groups[row].second ? &bad_groups[row].second : NULL, 1,
                              bad_groups[row].norm);
    WeftTrainer *trainer;
    MUST_FAIL(try_trainer(TWO_WEIGHTS, options, &trainer), WEFT_INVALID, bad_groups[row].words);
}
