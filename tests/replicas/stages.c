/* A model that is cut into stages trains as it does whole, on the same replicas and micro batches. */
#include "cli/shell.h"
#include "ir/types.h"
#include "replicas/cluster.h"
#include "runtime/request.h"
#include "train/balance.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/memory.h>

/* `a` is tied between the first layer and the last, `h` skips to the end, and the second layer has dropout
 * and a batch normalisation. */
#define LAYERS(s0, s1, s2, s3)                                                                               \
    "input x f32[n,7]; weight a f32[7,5]; weight b f32[5,5]; weight c f32[5,5]; weight d f32[5];"            \
    "weight g f32[5]; weight e f32[5]; weight m f32[5] = 0; weight v f32[5] = 1; at = Transpose(a);"         \
    "p = MatMul(x, a)" s0 "; h = Tanh(p); q = MatMul(h, b)" s1 "; r = Dropout(q);"                           \
    "z = BatchNormalization(r, g, e, m, v); k = MatMul(z, c)" s2 "; t = Tanh(k); u = Add(t, h)" s3 ";"       \
    "w = Mul(u, d); y = MatMul(w, at); miss = Sub(y, x); s = Mul(miss, miss); loss = ReduceMean(s);"         \
    "output loss"
#define IN(stage) " __pipeline_stage=" #stage
#define MARKED LAYERS(IN(0), IN(1), IN(2), IN(3))
#define UNMARKED LAYERS("", "", "", "")

static const struct {
    const char *name;
    Shape shape;
} variables[] = {{"a", {2, {7, 5}}}, {"b", {2, {5, 5}}}, {"c", {2, {5, 5}}}, {"d", {1, {5}}},
                 {"g", {1, {5}}},    {"m", {1, {5}}},    {"v", {1, {5}}}};

typedef struct {
    const char *model;
    unsigned stages;
    Split split; /* of one stage */
    WeftOptimizer optimizer;
    WeftSharding sharding;
    bool clips, is_plain, spills, recomputes;
    size_t limit;
} Way;

#define ADAM(micro_batches)                                                                                  \
    { WEFT_ADAM, .accumulation = (micro_batches) }

static const Way ways[] = {
    {MARKED, 4, {1, 1}, ADAM(1)},
    {MARKED, 4, {1, 1}, ADAM(2), .clips = true},
    {MARKED, 4, {1, 1}, ADAM(4), .is_plain = true},
    {MARKED, 4, {1, 1}, {WEFT_SGD, .accumulation = 8}},
    {MARKED, 3, {1, 2}, {WEFT_LAMB, .accumulation = 4}, .clips = true},
    {MARKED, 4, {2, 1}, {WEFT_ADAM, .accumulation = 4, .adapts_loss_scale = true}, .clips = true},
    {MARKED, 2, {2, 2}, {WEFT_LAMB, .accumulation = 2}, {true, true, 2}, .clips = true},
    {MARKED, 2, {2, 1}, ADAM(4), {.state = true, 2}},
    {MARKED, 4, {1, 1}, ADAM(4), .spills = true},
    {MARKED, 2, {2, 1}, ADAM(4), {true, true, 2}, .spills = true, .limit = 1 << 30},
    {MARKED, 4, {1, 1}, ADAM(4), .recomputes = true},
    {MARKED, 2, {2, 1}, ADAM(4), {true, true, 2}, .recomputes = true},
    {UNMARKED, 2, {1, 1}, ADAM(4)},
    {UNMARKED, 3, {2, 1}, ADAM(3), {true, true, 2}, .clips = true},
    {UNMARKED, 8, {1, 1}, {WEFT_RMSPROP, .accumulation = 4}, .clips = true},
};

static WeftOptions *options_for(const Way *way) {
    WeftOptions *options = new_options();
    weft_options_set_loss(options, "loss", NULL);
    weft_options_set_optimizer(options, &way->optimizer);
    weft_options_set_hyper(options, NULL, WEFT_LEARNING_RATE, 0.02, true);
    weft_options_set_hyper(options, NULL, WEFT_WEIGHT_DECAY, 0.1, false);
    if (way->clips)
        weft_options_add_clipping(options, NULL, 0, 0.1);
    weft_options_set_stages(options, way->stages);
    weft_options_set_sharding(options, &way->sharding);
    weft_options_set_optimize(options, !way->is_plain);
    weft_options_spill_classes(options,
                               way->spills ? WEFT_WEIGHTS | WEFT_OPTIMIZER_STATE | WEFT_ACTIVATIONS : 0);
    weft_options_set_recomputation(options,
                                   way->recomputes ? WEFT_RECOMPUTE_STANDARD : WEFT_RECOMPUTE_MARKED);
    weft_options_set_memory_limit(options, way->limit, 0);
    return options;
}

static Trainers in_stages(const Way *way) {
    return trainers_new((Split){way->split.ranks * way->stages, way->split.local}, way->model,
                        options_for(way));
}

static Trainers whole(const Way *way) {
    return in_stages(&(Way){way->model, 1, way->split, way->optimizer, .clips = way->clips});
}

static void step_both(Trainers *got, Trainers *want, int64_t samples, uint64_t seed) {
    WeftTensor x = random_tensor(WEFT_FLOAT32, SHAPE(samples, 7), &seed);
    ck_assert_double_eq_tol(trainers_step(got, x), trainers_step(want, x), 1e-4);
}

static void assert_same_variables(Trainers *got, Trainers *want) {
    for (size_t i = 0; i < COUNT(variables); i++) {
        WeftTensor ours = trainers_read(got, variables[i].name, variables[i].shape);
        WeftTensor theirs = trainers_read(want, variables[i].name, variables[i].shape);
        assert_close(variables[i].name, &ours, &theirs, 1e-4);
    }
}

typedef struct {
    Trainers *trainers;
    WeftTensor x;
    WeftScore scores[MOST_RANKS];
} Scoring;

static WeftStatus score_rank(unsigned rank, void *context, WeftError *error) {
    Scoring *scoring = context;
    WeftTrainer *trainer = scoring->trainers->ranks[rank];
    size_t samples = (size_t)scoring->x.shape.dims[0], first, count;
    weft_trainer_share(trainer, samples, &first, &count);
    WeftFeed feed = {"x", {WEFT_FLOAT32, SHAPE((int64_t)count, 7), (float *)scoring->x.data + 7 * first}};
    return weft_trainer_evaluate(trainer, &(WeftBatch){&feed, 1, samples}, &scoring->scores[rank], error);
}

/* As rank 0 has it. */
static double score_of(Trainers *trainers) {
    Scoring scoring = {trainers, random_tensor(WEFT_FLOAT32, SHAPE(19, 7), &(uint64_t){9})};
    MUST(on_all_ranks(trainers->cluster, score_rank, &scoring));
    return scoring.scores[0].loss / scoring.scores[0].weight;
}

/* The second batch has a last micro batch of another size. */
TEST_EACH(stages_change_nothing, ways) {
    Trainers want = whole(&ways[row]), got = in_stages(&ways[row]);
    step_both(&got, &want, 96, 1);
    step_both(&got, &want, 76, 2);
    ck_assert_double_eq_tol(score_of(&got), score_of(&want), 1e-4);
    step_both(&got, &want, 96, 3);
    assert_same_variables(&got, &want);
    trainers_free(&got);
    trainers_free(&want);
}

static bool has_loaded(const Trainers *trainers, unsigned rank, const char *name) {
    return variables_find(weft_trainer_program(trainers->ranks[rank])->variables, name)->data;
}

TEST(a_rank_holds_only_its_stage) {
    static const struct {
        const char *name;
        unsigned stages;
    } held[] = {{"a", 1 | 8}, {"Accum___a", 1 | 8}, {"Accl1___a", 8}, {"b", 2}, {"m", 2}, {"Accl2___c", 4}};
    Trainers trainers = in_stages(&ways[1]);
    score_of(&trainers);
    trainers_step(&trainers, text_tensor("f32[8,7]"));
    trainers_read(&trainers, "b", SHAPE(5, 5));
    for (size_t i = 0; i < COUNT(held); i++)
        for (unsigned rank = 0; rank < 4; rank++)
            ck_assert_msg(has_loaded(&trainers, rank, held[i].name) == (held[i].stages >> rank & 1),
                          "%s on rank %u", held[i].name, rank);
    ck_assert_uint_eq(weft_trainer_state_bytes(trainers.ranks[0]), 0);
    ck_assert_uint_eq(weft_trainer_state_bytes(trainers.ranks[2]), (2 * 25 + 1) * sizeof(float));
    unsigned count;
    ck_assert_uint_eq(weft_trainer_own_stage(trainers.ranks[2], &count), 2);
    ck_assert_uint_eq(count, 4);
    ck_assert_str_eq(weft_trainer_stage(trainers.ranks[3], 2)->first_node, "k");
    ck_assert_uint_eq(weft_trainer_stage(trainers.ranks[3], 2)->arriving_bytes, 2 * 10 * 5 * sizeof(float));
    ck_assert_ptr_null(weft_trainer_stage(trainers.ranks[0], 4));
    trainers_free(&trainers);
}

static WeftStatus save(unsigned rank, void *trainers, WeftError *error) {
    WeftTrainer *trainer = ((Trainers *)trainers)->ranks[rank];
    TRY(weft_trainer_save_model(trainer, rank ? "nowhere/m.onnx" : "m.onnx", error));
    return weft_trainer_save_checkpoint(trainer, rank ? "nowhere/ckpt" : "ckpt", "job", error);
}

static WeftStatus load(unsigned rank, void *trainers, WeftError *error) {
    return weft_trainer_load_checkpoint(((Trainers *)trainers)->ranks[rank], "ckpt", "job", error);
}

/* Stages before and after. With `is_cut`, the second job has made its cut by the time that it loads. */
static const struct {
    unsigned before, after;
    bool is_cut;
} resumptions[] = {{4, 2, true}, {3, 1}, {1, 4}};

TEST_EACH(a_checkpoint_resumes_under_another_cut, resumptions) {
    enter_test_folder();
    Way first = {MARKED, resumptions[row].before, {2, 1}, ADAM(2), {true, true, 2}};
    Way second = {MARKED, resumptions[row].after, {2, 1}, ADAM(2)};
    Trainers want = whole(&first), before = in_stages(&first), after = in_stages(&second);
    step_both(&before, &want, 16, 1);
    MUST(on_all_ranks(before.cluster, save, &before));
    WeftModel *model;
    WeftOptions *options = new_options();
    TestRun run;
    MUST(weft_model_load("m.onnx", &model, &test_error));
    weft_options_add_anchor(options, "c");
    MUST(test_run(&run, model, options, (const char *[]){"f32[1,7]", NULL}));
    WeftTensor trained = trainers_read(&before, "c", SHAPE(5, 5));
    assert_close("c", test_output(&run, 1), &trained, 0);
    test_run_free(&run);
    weft_options_free(options);

    if (resumptions[row].is_cut)
        trainers_step(&after, text_tensor("f32[16,7]"));
    MUST(on_all_ranks(after.cluster, load, &after));
    step_both(&after, &want, 16, 2);
    step_both(&after, &want, 16, 3);
    assert_same_variables(&after, &want);
    trainers_free(&want);
    trainers_free(&before);
    trainers_free(&after);
}

/* The gradient that crosses is far below the least float16. */
TEST(small_gradients_of_a_float16_model_cross_in_float32) {
    Way way = {
        "input x f32[n,7]; weight a f16[7,5]; weight b f16[5,5]; weight tiny f32[] = 1e-9;"
        "narrow = Cast(x) to=10; p = MatMul(narrow, a)" IN(0) "; q = MatMul(p, b)" IN(
            1) "; wide = Cast(q) to=1; s = Mul(wide, wide); mean = ReduceMean(s); loss = Mul(mean, tiny)",
        2,
        {1, 1},
        {WEFT_ADAM, .accumulation = 2, .state_type = WEFT_FLOAT32}};
    Trainers want = whole(&way), got = in_stages(&way);
    step_both(&got, &want, 8, 1);
    WeftTensor ours = trainers_read(&got, "Accl1___a", SHAPE(7, 5)),
               theirs = trainers_read(&want, "Accl1___a", SHAPE(7, 5));
    for (int i = 0; i < 35; i++) {
        float wanted = ((float *)theirs.data)[i];
        ck_assert(wanted != 0 && fabsf(((float *)ours.data)[i] - wanted) <= 1e-3f * fabsf(wanted));
    }
    trainers_free(&got);
    trainers_free(&want);
}

/* Its velocity decays before the other stage's gradient has come, and grows after: two updates in slices. */
#define LARGE_TIED                                                                                                     \
    "input x f32[n,7]; weight u f32[7,200]; weight a f32[6001,200]; weight small f32[] = 0.01;"                        \
    "p = MatMul(x, u) __pipeline_stage=0; q = Gemm(p, a) transB=1; t = Tanh(q); r = Mul(t, small) __pipeline_stage=1;" \
    "y = MatMul(r, a); s = Mul(y, y); loss = ReduceMean(s); output loss"

static Trainers with_momentum(unsigned stages, size_t limit) {
    Way way = {LARGE_TIED,
               stages,
               {1, 1},
               {WEFT_SGD, .accumulation = 2, .separates_velocity = true},
               .limit = limit};
    WeftOptions *options = options_for(&way);
    weft_options_set_hyper(options, NULL, WEFT_MOMENTUM, 0.9, false);
    weft_options_set_spill_folder(options, ".");
    return trainers_new((Split){stages, 1}, way.model, options);
}

static WeftStatus plan(unsigned rank, void *trainers, WeftError *error) {
    WeftFeed feed = {"x", {WEFT_FLOAT32, SHAPE(8, 7)}};
    return weft_trainer_plan(((Trainers *)trainers)->ranks[rank], &(WeftBatch){&feed, 1, 8}, error);
}

TEST(a_large_tied_weight_trains_at_the_least_limit) {
    enter_test_folder();
    Trainers refused = with_momentum(2, 1000);
    ck_assert_int_ne(on_all_ranks(refused.cluster, plan, &refused), WEFT_OK);
    ASSERT_CONTAINS(test_error.message, "the least that would do");
    size_t least = strtoul(strrchr(test_error.message, ' '), NULL, 10) << 20;
    Trainers want = with_momentum(1, 0), got = with_momentum(2, least);
    for (uint64_t seed = 1; seed <= 3; seed++)
        step_both(&got, &want, 8, seed);
    WeftTensor ours = trainers_read(&got, "a", SHAPE(6001, 200)),
               theirs = trainers_read(&want, "a", ours.shape);
    assert_close("a", &ours, &theirs, 1e-5);
    trainers_free(&refused);
    trainers_free(&got);
    trainers_free(&want);
}

/* With no room for a second plan, each shape pushes the other's out of the cache. */
TEST(a_micro_batch_under_way_keeps_its_plan) {
    Way way = {MARKED, 2, {1, 1}, ADAM(2), .limit = 1 << 30};
    Trainers roomy = in_stages(&way);
    trainers_step(&roomy, text_tensor("f32[75,7]"));
    way.limit = 0;
    for (unsigned rank = 0; rank < 2; rank++)
        way.limit =
            MAX(way.limit, weft_request_memory_report(weft_trainer_request(roomy.ranks[rank])).needed_bytes);
    way.limit += 16 << 10;
    Trainers want = whole(&way), got = in_stages(&way);
    for (uint64_t seed = 1; seed <= 3; seed++)
        step_both(&got, &want, 75, seed);
    assert_same_variables(&got, &want);
    trainers_free(&roomy);
    trainers_free(&got);
    trainers_free(&want);
}

/* ---- Refusals ---- */

#define SMALL "input x f32[n,7]; weight a f32[7,5]; p = MatMul(x, a)"

static const struct {
    const char *model;
    unsigned stages;
    const char *words;
} refusals[] = {
    {MARKED, 5, "marks 4 stages (__pipeline_stage), fewer than 5"},
    {LAYERS(IN(0), IN(2), IN(1), IN(3)), 4, "it is in stage 1, but reads 'z' of stage 2"},
    {SMALL "; loss = ReduceMean(p)", 3, "at most 2 stages, not 3"},
    {SMALL IN(0) "; weight seen i64[5]; more = Neg(seen); now = ai.graphcore:CopyVarUpdate(seen, more);"
                 "q = Mul(p, p)" IN(1) "; wide = Cast(seen) to=1; s = Add(q, wide); loss = ReduceMean(s)",
     2, "'seen' changes in each micro batch, so only one stage can read it"},
};

TEST_EACH(a_cut_that_cannot_be_made_is_refused_on_all_ranks, refusals) {
    Trainers trainers = in_stages(&(Way){refusals[row].model, refusals[row].stages, {1, 1}, ADAM(2)});
    ck_assert_int_ne(on_all_ranks(trainers.cluster, plan, &trainers), WEFT_OK);
    ck_assert_msg(strstr(test_error.message, refusals[row].words), "%s", test_error.message);
    trainers_free(&trainers);
}

/* ---- Where the cut falls ---- */

static const struct {
    const char *what;
    double ns[6], live[6], weights[6], room[3];
    size_t second, third;
} rows[] = {
    {"equal times", {10, 10, 10, 10, 20, 60}, {0}, {0}, {INFINITY, INFINITY, INFINITY}, 3, 5},
    {"where little is live",
     {90, 10, 90, 10, 50, 50},
     {0, 1, 60, 1, 60, 60},
     {0},
     {INFINITY, INFINITY, INFINITY},
     1,
     3},
    {"within a small rank", {1, 1, 1, 1, 1, 1}, {0}, {4, 4, 4, 4, 4, 4}, {5, 9, 99}, 1, 3},
    {"nothing fits", {9, 1, 1, 1, 1, 1}, {0}, {1, 1, 1, 1, 4, 4}, {2, 2, 2}, 4, 5},
};

TEST_EACH(the_cut_balances_time_within_memory, rows) {
    SCOPED_ARENA(arena);
    Piece pieces[6];
    Row problem = {pieces, 6, .n_stages = 3, .micro_batches = 4, .room = rows[row].room};
    for (size_t i = 0; i < 6; i++) {
        pieces[i] = (Piece){rows[row].ns[i], .live_bytes = rows[row].live[i], .may_begin = true};
        ck_assert(ARRAY_PUSH(&arena, &problem.residents, (Resident){rows[row].weights[i], i, i}));
        ck_assert(ARRAY_PUSH(&arena, &pieces[i].residents, i));
    }
    size_t firsts[3];
    Load loads[3];
    MUST(balance_stages(&problem, firsts, loads, &test_error));
    ck_assert_msg(firsts[0] == 0 && firsts[1] == rows[row].second && firsts[2] == rows[row].third,
                  "%s: %zu and %zu", rows[row].what, firsts[1], firsts[2]);
}
