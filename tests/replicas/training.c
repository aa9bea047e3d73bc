/* Training gives the same weights however it is split: as on one replica, which tests/train checks. */
#include "cli/shell.h"
#include "ir/types.h"
#include "replicas/cluster.h"
#include <stdio.h>
#include <stdlib.h>

/* No size divides by 4 or 8. With eight shards, `b` leaves some all padding,
 * and `c` is too small to shard. */
#define MODEL                                                                                                 \
    "input x f32[n,7]; weight a f32[7,5]; weight b f32[5]; weight c f32[1]; p = MatMul(x, a); q = Add(p, b);" \
    "t = Tanh(q); u = Mul(t, c); s = Mul(u, q); loss = ReduceMean(s); output loss"

static const struct {
    WeftOptimizer optimizer;
    double momentum;
    bool is_nesterov;
} optimizers[] = {
    {{WEFT_SGD}},
    {{WEFT_SGD}, 0.8},
    {{WEFT_SGD}, 0.8, true},
    {{WEFT_SGD, .separates_velocity = true}, 0.8},
    {{WEFT_SGD, .separates_velocity = true, .clips_gradients = true}, 0.8, true},
    {{WEFT_ADAM, .adds_decay_to_gradient = true}},
    {{WEFT_ADAMAX}},
    {{WEFT_LAMB}},
    {{WEFT_CENTERED_RMSPROP, .as_tensorflow = true}, 0.5},
    {{WEFT_ADADELTA}},
};

enum { ADAM_ROW = 5 };

typedef struct {
    Split split;
    WeftSharding sharding;
    unsigned accumulation;
    bool clips, is_plain, spills, adapts_loss_scale;
} Way;

static const Way ways[] = {
    {{1, 4}},
    {{1, 2}, .accumulation = 2},
    {{2, 2}, .accumulation = 2, .clips = true},
    {{1, 4}, {true, true, 2}},
    {{1, 8}, {true, true, 2}, .clips = true},
    {{1, 4}, {true, true, 2}, .is_plain = true},
    {{1, 4}, {.state = true, 2}},
    {{1, 4}, {.weights = true, .least_elements = 2}},
    {{1, 2}, {true, true, 2}, .accumulation = 4, .clips = true},
    {{1, 8}, {true, true, 2, {WEFT_GROUP_CONSECUTIVE, 4}}, .clips = true},
    {{1, 4}, {.state = true, 2, {WEFT_GROUP_ORTHOGONAL, 2}}},
    {{4, 1}, {true, true, 2}, .clips = true},
    {{2, 4}, {true, true, 2, {WEFT_GROUP_CONSECUTIVE, 4}}},
    {{2, 4}, {true, true, 2, {WEFT_GROUP_ORTHOGONAL, 2}}, .clips = true},
    {{2, 2}, {.state = true, 2}, .accumulation = 2},
    {{2, 2}, {true, true, 2}, .spills = true},
};

static Trainers trainers_for(int row, const Way *way) {
    WeftOptions *options = new_options();
    WeftOptimizer optimizer = optimizers[row].optimizer;
    optimizer.accumulation = way->accumulation;
    optimizer.adapts_loss_scale = way->adapts_loss_scale;
    weft_options_set_loss(options, "loss", NULL);
    weft_options_set_optimizer(options, &optimizer);
    weft_options_set_hyper(options, NULL, WEFT_LEARNING_RATE, 0.05, true);
    weft_options_set_hyper(options, NULL, WEFT_WEIGHT_DECAY, 0.1, false);
    if (optimizers[row].momentum > 0)
        weft_options_set_hyper(options, NULL, WEFT_MOMENTUM, optimizers[row].momentum, false);
    if (optimizers[row].is_nesterov)
        weft_options_set_hyper(options, NULL, WEFT_NESTEROV, 1, false);
    if (way->clips)
        weft_options_add_clipping(options, NULL, 0, 0.1);
    weft_options_set_sharding(options, &way->sharding);
    weft_options_set_optimize(options, !way->is_plain);
    weft_options_spill_classes(options, way->spills ? WEFT_WEIGHTS | WEFT_OPTIMIZER_STATE : 0);
    return trainers_new(way->split, MODEL, options);
}

static void step_both(Trainers *got, Trainers *want, int64_t samples, uint64_t seed) {
    WeftTensor x = random_tensor(WEFT_FLOAT32, SHAPE(samples, 7), &seed);
    ck_assert_double_eq_tol(trainers_step(got, x), trainers_step(want, x), 1e-5);
}

static void assert_same_weights(Trainers *got, Trainers *want, int way) {
    static const struct {
        const char *name;
        Shape shape;
    } weights[] = {{"a", {2, {7, 5}}}, {"b", {1, {5}}}, {"c", {1, {1}}}};
    for (size_t i = 0; i < COUNT(weights); i++) {
        WeftTensor ours = trainers_read(got, weights[i].name, weights[i].shape);
        WeftTensor theirs = trainers_read(want, weights[i].name, weights[i].shape);
        char what[32];
        snprintf(what, sizeof what, "%s, way %d", weights[i].name, way);
        assert_close(what, &ours, &theirs, 1e-5);
    }
}

/* SGD1's velocity is a sum over the replicas when it also accumulates, so clipping it is another matter. */
static bool clips_a_sum(int row, const Way *way) {
    return way->clips && way->accumulation && optimizers[row].optimizer.kind == WEFT_SGD &&
           optimizers[row].momentum > 0 && !optimizers[row].optimizer.separates_velocity;
}

TEST_EACH(the_split_changes_nothing, optimizers) {
    for (const Way *way = ways; way < ways + COUNT(ways); way++) {
        Way used = *way;
        used.clips &= !clips_a_sum(row, way);
        Trainers want = trainers_for(row, &(Way){{1, 1}, .clips = used.clips}),
                 got = trainers_for(row, &used);
        for (uint64_t step = 0; step < 3; step++)
            step_both(&got, &want, 16, step);
        assert_same_weights(&got, &want, (int)(way - ways));
        trainers_free(&got);
        trainers_free(&want);
    }
}

TEST_EACH(a_short_batch_leaves_some_replicas_idle, ways) {
    Trainers want = trainers_for(ADAM_ROW, &(Way){{1, 1}, .clips = ways[row].clips}),
             got = trainers_for(ADAM_ROW, &ways[row]);
    step_both(&got, &want, 11, 1);
    step_both(&got, &want, 1, 2);
    step_both(&got, &want, 8, 3);
    assert_same_weights(&got, &want, row);
    trainers_free(&got);
    trainers_free(&want);
}

/* Only the last replica meets the number that overflows, and its loss stays finite. */
TEST_EACH(all_skip_an_update_that_overflows_on_one, ways) {
    Way way = ways[row];
    way.adapts_loss_scale = true;
    Trainers want = trainers_for(ADAM_ROW, &(Way){{1, 1}, .clips = way.clips}),
             got = trainers_for(ADAM_ROW, &way);
    step_both(&got, &want, 16, 1);
    WeftTensor x = random_tensor(WEFT_FLOAT32, SHAPE(16, 7), &(uint64_t){2});
    ((float *)x.data)[15 * 7] = 1e36f;
    trainers_step(&got, x);
    step_both(&got, &want, 16, 3);
    assert_same_weights(&got, &want, row);
    for (unsigned rank = 0; rank < way.split.ranks; rank++) {
        double scale;
        MUST(weft_trainer_read(got.ranks[rank], WEFT_LOSS_SCALE_STATE, &scale, sizeof scale, &test_error));
        ck_assert_double_eq(scale, 32768);
    }
    trainers_free(&got);
    trainers_free(&want);
}

TEST(each_of_four_ranks_holds_a_quarter_of_the_state) {
    Trainers trainers = trainers_for(ADAM_ROW, &(Way){{4, 1}, {true, true, 2}});
    /* Two moments of 9 of 35, 2 of 5, and 1 of 1 elements, and three counts of steps. */
    for (int rank = 0; rank < 4; rank++)
        ck_assert_uint_eq(weft_trainer_state_bytes(trainers.ranks[rank]),
                          (2 * (9 + 2 + 1) + 3) * sizeof(float));
    trainers_free(&trainers);
}

/* ---- Files. Ranks above 0 are given a path that does not exist. ---- */

#define PATH(rank, name) ((rank) ? "nowhere/" name : name)

static WeftStatus save_checkpoint(unsigned rank, void *trainers, WeftError *error) {
    return weft_trainer_save_checkpoint(((Trainers *)trainers)->ranks[rank], PATH(rank, "ckpt"), "job",
                                        error);
}

static WeftStatus load_checkpoint(unsigned rank, void *trainers, WeftError *error) {
    return weft_trainer_load_checkpoint(((Trainers *)trainers)->ranks[rank], PATH(rank, "ckpt"), "job",
                                        error);
}

static WeftStatus save_model(unsigned rank, void *trainers, WeftError *error) {
    return weft_trainer_save_model(((Trainers *)trainers)->ranks[rank], PATH(rank, "m.onnx"), error);
}

TEST_EACH(a_checkpoint_resumes_under_another_split, ways) {
    enter_test_folder();
    Way first = ways[row], second = ways[(size_t)(row + 5) % COUNT(ways)];
    first.clips = second.clips = false;
    Trainers want = trainers_for(ADAM_ROW, &(Way){{1, 1}}), before = trainers_for(ADAM_ROW, &first),
             after = trainers_for(ADAM_ROW, &second);
    step_both(&before, &want, 16, 1);
    MUST(on_all_ranks(before.cluster, save_checkpoint, &before));
    MUST(on_all_ranks(after.cluster, load_checkpoint, &after));
    ck_assert_uint_eq(weft_trainer_steps(after.ranks[second.split.ranks - 1]), 1);
    step_both(&after, &want, 16, 2);
    assert_same_weights(&after, &want, row);
    trainers_free(&want);
    trainers_free(&before);
    trainers_free(&after);
}

TEST(all_ranks_hear_of_a_bad_checkpoint) {
    Trainers trainers = trainers_for(ADAM_ROW, &(Way){{3, 1}});
    enter_test_folder();
    MUST_FAIL(on_all_ranks(trainers.cluster, load_checkpoint, &trainers), WEFT_IO, "cannot open");
    succeeds("seq 100 >ckpt");
    MUST_FAIL(on_all_ranks(trainers.cluster, load_checkpoint, &trainers), WEFT_INVALID,
              "not a weft checkpoint");
    trainers_free(&trainers);
}

TEST(a_sharded_model_is_saved_whole) {
    enter_test_folder();
    Trainers trainers = trainers_for(ADAM_ROW, &(Way){{2, 2}, {true, true, 2}});
    trainers_step(&trainers, text_tensor("f32[4,7]"));
    MUST(on_all_ranks(trainers.cluster, save_model, &trainers));
    WeftModel *model;
    WeftOptions *options = new_options();
    TestRun run;
    MUST(weft_model_load("m.onnx", &model, &test_error));
    weft_options_add_anchor(options, "a");
    MUST(test_run(&run, model, options, (const char *[]){"f32[1,7]", NULL}));
    WeftTensor trained = trainers_read(&trainers, "a", SHAPE(7, 5));
    assert_close("a", test_output(&run, 1), &trained, 0);
    test_run_free(&run);
    weft_options_free(options);
    trainers_free(&trainers);
}

static WeftStatus check_same_job(unsigned rank, void *trainers, WeftError *error) {
    return weft_trainer_check_ranks(((Trainers *)trainers)->ranks[rank], "seed 1", error);
}

static WeftStatus check_odd_job(unsigned rank, void *trainers, WeftError *error) {
    return weft_trainer_check_ranks(((Trainers *)trainers)->ranks[rank], rank == 2 ? "seed 2" : "seed 1",
                                    error);
}

TEST(ranks_must_have_one_job) {
    Trainers trainers = trainers_for(ADAM_ROW, &(Way){{5, 1}});
    MUST(on_all_ranks(trainers.cluster, check_same_job, &trainers));
    MUST_FAIL(on_all_ranks(trainers.cluster, check_odd_job, &trainers), WEFT_INVALID,
              "rank 2 cannot join: rank 0 has another job: it has \"seed 1\" where this one has \"seed 2\"");
    trainers_free(&trainers);
}
