/* Samples that travel to sharded filters train them as one replica does, which tests/train checks. */
#include "ir/types.h"
#include "ops/collective/bucket.h"
#include "replicas/cluster.h"
#include "runtime/request.h"
#include <stdio.h>

enum { CHANNELS = 96 };

/* The filter comes after another weight, so that the gradient of its input is needed too. */
#define MODEL                                                                                                \
    "input x f32[n,96,2,2]; weight gain f32[96,1,1]; weight w f32[%d,%d,3,3]; weight bias f32[%d];"          \
    "h = Mul(x, gain); y = %s; s = Mul(y, y); loss = ReduceMean(s); output loss"

typedef struct {
    const char *node;
    int rows, columns, outputs;
    bool stays_home;
} Layer;

static const Layer layers[] = {
    {"Conv(h, w) pads=[1,1,1,1]", 96, 96, 96},
    {"Conv(h, w, bias) pads=[1,1,1,1] strides=[2,2]", 40, 96, 40},
    {"ConvTranspose(h, w, bias) pads=[1,1,1,1] strides=[2,2]", 96, 50, 50},
    {"Conv(h, w) pads=[1,1,1,1] group=2", 96, 48, 96, .stays_home = true},
    {"Conv(h, w) pads=[1,1,1,1]", 95, 96, 95, .stays_home = true}, /* a shard ends within a filter */
    {"Conv(h, w) pads=[6,6,6,6]", 96, 96, 96, .stays_home = true}, /* the output is too large */
};

typedef struct {
    Split split;
    WeftOptimizer optimizer;
    WeftSharding sharding;
    bool spills;
} Way;

static const Way ways[] = {
    {{2, 1}, {WEFT_SGD}},
    {{4, 1}, {WEFT_SGD}, {true, true, 2}},
    {{1, 4}, {WEFT_SGD}},
    {{2, 2}, {WEFT_SGD}, .spills = true},
    {{2, 2}, {WEFT_SGD}, {.domain = {WEFT_GROUP_ORTHOGONAL, 2}}},
    {{2, 1}, {WEFT_SGD, .accumulation = 2}},
    {{2, 1}, {WEFT_LAMB}},
};

static WeftOptions *options_for(Way way) {
    WeftOptions *options = new_options();
    weft_options_set_loss(options, "loss", NULL);
    weft_options_set_optimizer(options, &way.optimizer);
    weft_options_set_hyper(options, NULL, WEFT_LEARNING_RATE, 0.05, true);
    way.sharding.least_filter_elements = 1000;
    weft_options_set_sharding(options, &way.sharding);
    weft_options_spill_classes(options, way.spills ? WEFT_WEIGHTS | WEFT_OPTIMIZER_STATE : 0);
    return options;
}

/* It lasts until the next call. */
static const char *model_of(const Layer *layer) {
    static char text[512];
    snprintf(text, sizeof text, MODEL, layer->rows, layer->columns, layer->outputs, layer->node);
    return text;
}

static Trainers trainers_for(const Layer *layer, Way way) {
    return trainers_new(way.split, model_of(layer), options_for(way));
}

static WeftTensor images(int64_t count, uint64_t seed) {
    return random_tensor(WEFT_FLOAT32, SHAPE(count, CHANNELS, 2, 2), &seed);
}

static void assert_same(Trainers *got, Trainers *want, const char *name, Shape shape) {
    WeftTensor ours = trainers_read(got, name, shape), theirs = trainers_read(want, name, shape);
    assert_close(name, &ours, &theirs, 1e-5);
}

TEST_EACH(the_weights_are_those_of_one_replica, layers) {
    const Layer *layer = &layers[row];
    for (const Way *way = ways; way < ways + COUNT(ways); way++) {
        Trainers got = trainers_for(layer, *way), want = trainers_for(layer, (Way){{1, 1}, way->optimizer});
        for (const int *samples = (const int[]){8, 7, 1, 0}; *samples; samples++) {
            WeftTensor x = images(*samples, (uint64_t)*samples);
            double wanted = trainers_step(&want, x);
            ck_assert_double_eq_tol(trainers_step(&got, x), wanted, 1e-4 * wanted);
        }
        assert_same(&got, &want, "w", SHAPE(layer->rows, layer->columns, 3, 3));
        assert_same(&got, &want, "gain", SHAPE(CHANNELS, 1, 1));
        trainers_free(&got);
        trainers_free(&want);
    }
}

TEST_EACH(neither_the_filters_nor_their_gradient_travel, layers) {
    Trainers trainers = trainers_for(&layers[row], ways[0]);
    trainers_step(&trainers, images(8, 1));
    size_t exchanged = 0, weights = (size_t)layers[row].rows * (size_t)layers[row].columns * 9;
    EACH (task, request_first_plan(weft_trainer_request(trainers.ranks[0]))->tasks.tasks)
        if (node_is(task->node, "BucketExchange"))
            exchanged += bucket_of(task->node)->total;
    if (layers[row].stays_home)
        ck_assert_uint_ge(exchanged, 2 * weights);
    else
        ck_assert_uint_lt(exchanged, weights);
    trainers_free(&trainers);
}

TEST(a_mean_over_replicas_is_kept) {
    WeftTensor weights[2];
    for (int travels = 0; travels < 2; travels++) {
        WeftOptions *options = options_for((Way){.optimizer = {WEFT_SGD, .reduction = WEFT_RUNNING_MEAN}});
        if (!travels)
            weft_options_set_sharding(options, &(WeftSharding){0});
        weft_options_add_anchor(options, "w");
        Runs runs;
        MUST(run_split(&runs, (Split){2, 1}, model_of(layers), options, text_tensor("f32[2,4,96,2,2]")));
        run_again(&runs);
        weights[travels] = output_of(&runs, "w");
        runs_free(&runs);
    }
    assert_close("w", &weights[1], &weights[0], 1e-5);
}
