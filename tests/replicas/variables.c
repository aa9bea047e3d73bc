/* Grouped variables, remote buffers and host streams. */
#include "ir/types.h"
#include "replicas/cluster.h"

static const Split eights[] = {{1, 8}, {2, 4}, {8, 1}};

typedef struct {
    Runs *runs;
    size_t count;
    float values[MOST_RANKS][8];
} Reading;

static WeftStatus read_w(unsigned rank, void *context, WeftError *error) {
    Reading *reading = context;
    return weft_program_read_variable(reading->runs->ranks[rank].program, "w", reading->values[rank],
                                      reading->count * sizeof(float), error);
}

/* Each group adds the sum of its members' inputs to its own w, in every run. */
TEST_EACH(a_grouped_variable_is_read_back_in_each_mode, eights) {
    static const float per_group[] = {14, 28, 50, 64}, per_replica[] = {14, 28, 14, 28, 50, 64, 50, 64};
    for (WeftRetrieval mode = 0; mode <= WEFT_ALL_REPLICAS; mode++) {
        WeftOptions *options = new_options();
        weft_options_set_variable_settings(options, "w", (WeftVariableSettings){.stride = 2, 2, mode});
        Runs runs;
        MUST(run_split(&runs, eights[row],
                       "input x f32[1]; weight w f32[4,1] = 10 20 30 40;"
                       "s = ai.graphcore:ReplicatedAllReduce(x) __collectiveReplicaGrouping=[8,2,2];"
                       "n = Add(w, s); y = ai.graphcore:CopyVarUpdate(w, n); output y",
                       options, text_tensor("f32[8,1] = 0 1 2 3 4 5 6 7")));
        assert_output(&runs, "y", "f32[8,1] = 12 24 12 24 40 52 40 52");
        run_again(&runs);
        Reading reading = {&runs, mode == WEFT_ALL_REPLICAS ? 8 : 4};
        MUST(on_all_ranks(runs.cluster, read_w, &reading));
        for (unsigned rank = 0; rank < runs.split.ranks; rank++)
            ck_assert_mem_eq(reading.values[rank], reading.count == 8 ? per_replica : per_group,
                             reading.count * sizeof(float));
        reading.count = 3;
        MUST_FAIL(on_all_ranks(runs.cluster, read_w, &reading), WEFT_INVALID, "values of 4 bytes");
        runs_free(&runs);
    }
}

/* The gradient of a group's w is the sum of its samples over 8, and each group has its own momentum. */
TEST_EACH(each_group_trains_its_own_value, eights) {
    for (int shards = 0; shards < 2; shards++) {
        WeftOptions *options = new_options();
        weft_options_set_loss(options, "loss", NULL);
        weft_options_set_optimizer(options, &(WeftOptimizer){WEFT_SGD, .separates_velocity = true});
        weft_options_set_hyper(options, NULL, WEFT_LEARNING_RATE, 8, false);
        weft_options_set_hyper(options, NULL, WEFT_MOMENTUM, 0.5, false);
        weft_options_set_variable_settings(options, "w", (WeftVariableSettings){{WEFT_GROUP_ORTHOGONAL, 4}});
        weft_options_set_sharding(options, &(WeftSharding){shards, shards, 2});
        Trainers trainers = trainers_new(
            eights[row],
            "input x f32[n,1]; weight w f32[2,3] = 1 2 3 4 5 6; y = Mul(x, w); weight across i64[1] = 1;"
            "each = ReduceSum(y, across); loss = ReduceMean(each)",
            options);
        trainers_step(&trainers, text_tensor("f32[8,1] = 1 10 1 10 1 10 1 10"));
        trainers_step(&trainers, text_tensor("f32[8,1] = 0"));
        WeftTensor got = trainers_read(&trainers, "w", SHAPE(2, 3));
        WeftTensor want = text_tensor("f32[2,3] = -5 -4 -3 -56 -55 -54");
        assert_close("w", &got, &want, 0);
        trainers_free(&trainers);
    }
}

static WeftStatus run_with_metadata(TestRun *run, const char *type, const char *size) {
    WeftBuilder *b;
    WeftModel *model;
    MUST(weft_builder_new(11, &b, &test_error));
    WeftTensor values = text_tensor("f32[2,2] = 1 2 3 4");
    const char *w = weft_builder_initializer(b, "w", &values);
    weft_builder_output(b, &(WeftPort){weft_builder_op(b, "Neg", WEFT_INPUTS(w))});
    weft_builder_metadata(b, "__comm_group_type/w", type);
    weft_builder_metadata(b, "__comm_group_size/w", size);
    MUST(weft_builder_finish(b, &model, &test_error));
    WeftOptions *options = new_options();
    weft_options_set_replicas(options, 4);
    WeftStatus status = test_run(run, model, options, NULL);
    weft_options_free(options);
    return status;
}

TEST(a_model_brings_its_own_settings) {
    TestRun run;
    MUST(run_with_metadata(&run, "1", "2"));
    WeftTensor want = text_tensor("f32[4,2] = -1 -2 -1 -2 -3 -4 -3 -4");
    assert_close("y", test_output(&run, 0), &want, 0);
    test_run_free(&run);
    MUST_FAIL(run_with_metadata(&run, "3", "0"), WEFT_INVALID, "should count its 4 groups, but it is [2,2]");
    MUST_FAIL(run_with_metadata(&run, "1", "two"), WEFT_INVALID, "is 'two', which is no count");
}

TEST(settings_need_an_initializer) {
    WeftOptions *options = new_options();
    weft_options_set_variable_settings(options, "x", (WeftVariableSettings){0});
    Runs runs;
    MUST_FAIL(run_split(&runs, (Split){1, 2}, "input x f32[1]; output x", options, text_tensor("f32[2,1]")),
              WEFT_INVALID, "'x' has variable settings, but is no initializer");
    runs_free(&runs);
}

TEST(a_variable_keeps_what_is_reduced_in_place) {
    WeftOptions *options = new_options();
    weft_options_set_variable_settings(options, "w", (WeftVariableSettings){{WEFT_GROUP_NONE}});
    Runs runs;
    MUST(run_split(
        &runs, (Split){1, 2},
        "input x f32[1]; weight w f32[2,1] = 1 2; y = ai.graphcore:ReplicatedAllReduceInplace(w); output y",
        options, text_tensor("f32[2,1]")));
    run_again(&runs);
    assert_output(&runs, "y", "f32[2,1] = 6 6");
    runs_free(&runs);
}

TEST(a_remote_buffer_keeps_each_replicas_tensor_from_run_to_run) {
    Runs runs;
    MUST(run_split(
        &runs, (Split){1, 2},
        "input x f32[2]; weight one i32[1] = 1; before = ai.graphcore:RemoteLoad(x, one) bufferid=3;"
        "sum = Add(before, x); stored = ai.graphcore:RemoteStore(sum, one) bufferid=3;"
        "after = ai.graphcore:RemoteLoadInplace(x, one) bufferid=3;"
        "other = ai.graphcore:RemoteLoad(x) bufferid=3; output before after other",
        NULL, text_tensor("f32[2,2] = 1 2 3 4")));
    run_again(&runs);
    assert_output(&runs, "before", "f32[2,2] = 1 2 3 4");
    assert_output(&runs, "after", "f32[2,2] = 2 4 6 8");
    assert_output(&runs, "other", "f32[2,2] = 0");
    runs_free(&runs);
}

#define ROOM "room = ai.graphcore:Init() shape=[2] data_type=11 tensor_type=0 init_type=0;"

static const ModelCase streams[] = {
    {"streams are inputs and results",
     ROOM
     "x = ai.graphcore:HostLoad(room) streamid=\"in\"; y = Neg(x); z = ai.graphcore:HostStore(y) streamid=\"out\"",
     {"f32[2] = 1 2"},
     {"f32[2] = -1 -2"}},
    {"a stream may be an input of the model",
     "input in f32[2];" ROOM "x = ai.graphcore:HostLoad(room) streamid=\"in\"; y = Neg(x); output y",
     {"f32[2] = 1 2"},
     {"f32[2] = -1 -2"}},
    {"a stream has the shape of its room",
     ROOM "x = ai.graphcore:HostLoad(room) streamid=\"in\"; output x",
     {"f32[3]"},
     {"error: the stream 'in' is float32[3], but should be float32[2]"}},
    {"a stream has a name of its own",
     ROOM "x = ai.graphcore:HostLoad(room) streamid=\"room\"; output x",
     {NULL},
     {"error: has the name of another tensor"}},
    {"a buffer has one shape",
     "input x f32[2]; input y f32[3]; s = ai.graphcore:RemoteStore(x) bufferid=0; z = ai.graphcore:RemoteLoad(y) bufferid=0; output z",
     {NULL},
     {"error: the remote buffer holds float32[2], not float32[3]"}},
    {"a tensor comes back from the IO tiles",
     "input x f32[2]; a = Neg(x) __tile_set=1; b = Add(a, a); c = Mul(a, b); output c",
     {"f32[2] = 1 2"},
     {"f32[2] = 2 8"}},
};

TEST_EACH(stream, streams) {
    check_model_case(&streams[row]);
}
