/* What travels between ranks in a training step, and when. */
#include "ops/collective/bucket.h"
#include "replicas/cluster.h"
#include "runtime/request.h"

static Trainers plain_sgd(Split split, const char *model, bool shards) {
    WeftOptions *options = new_options();
    weft_options_set_loss(options, "loss", NULL);
    weft_options_set_optimizer(options, &(WeftOptimizer){WEFT_SGD});
    weft_options_set_sharding(options, &(WeftSharding){shards, shards});
    return trainers_new(split, model, options);
}

TEST(running_statistics_are_averaged) {
    Trainers trainers = plain_sgd((Split){2, 2},
                                  "input x f32[n,1]; weight s f32[1] = 1; weight b f32[1] = 0;"
                                  "weight m f32[1] = 0; weight v f32[1] = 1;"
                                  "y = BatchNormalization(x, s, b, m, v) momentum=0.5; loss = ReduceMean(y)",
                                  false);
    trainers_step(&trainers, text_tensor("f32[8,1] = 1 3 5 7 9 11 13 15"));
    ck_assert_float_eq(*(float *)trainers_read(&trainers, "m", SHAPE(1)).data, 4);
    trainers_free(&trainers);
}

typedef struct {
    Pattern pattern;
    size_t elements;
    int backward_after; /* products of the backward pass, up to the next exchange */
} Departure;

/* The exchanges of one step on two ranks, in the order of the schedule. */
static int list_departures(bool shards, Departure *out) {
    Trainers trainers = plain_sgd(
        (Split){2, 1},
        "input x f32[n,8]; weight a f32[8,8]; weight b f32[8,800]; weight c f32[800,800]; weight d f32[800,700];"
        "weight e f32[700]; p = MatMul(x, a); q = Tanh(p); r = MatMul(q, b); s = Tanh(r); t = MatMul(s, c);"
        "u = Tanh(t); v = MatMul(u, d); w = Add(v, e); y = Tanh(w); loss = ReduceMean(y); output loss",
        shards);
    trainers_step(&trainers, text_tensor("f32[4,8]"));
    const Plan *plan = request_first_plan(weft_trainer_request(trainers.ranks[0]));
    const WeftScheduleSummary *summary = weft_schedule_summary(plan->schedule);
    int count = 0;
    for (size_t step = 0; step < summary->n_tasks; step++) {
        const LoweredTask *task = &plan->tasks.tasks.items[summary->order[step]];
        if (node_is(task->node, "BucketExchange"))
            out[count++] = (Departure){bucket_of(task->node)->how.pattern, bucket_of(task->node)->total};
        else if (count && task->node && task->task.flops > 0)
            out[count - 1].backward_after += task->node->placement.role == ROLE_BACKWARD;
    }
    trainers_free(&trainers);
    return count;
}

TEST_ROWS(large_gradients_leave_during_the_backward_pass_and_small_ones_together, 2) {
    Departure all[8];
    int gathers = row ? 2 : 0;
    ck_assert_int_eq(list_departures(row, all), gathers + 3);
    for (int i = 0; i < gathers; i++)
        ck_assert_int_eq(all[i].pattern, ALL_GATHER);
    const Departure *d = &all[gathers], *c = d + 1, *rest = d + 2;
    ck_assert(d->pattern == (row ? REDUCE_SCATTER : ALL_REDUCE) && rest->pattern == ALL_REDUCE);
    ck_assert_uint_eq(d->elements, 800 * 700);
    ck_assert_uint_eq(c->elements, 800 * 800);
    ck_assert_uint_eq(rest->elements, 8 * 8 + 8 * 800 + 700);
    ck_assert(d->backward_after > 0 && c->backward_after > 0);
}

/* The three large weights are more than may be under way at once. */
TEST_ROWS(a_model_that_must_wait_for_its_first_buckets_trains_as_on_one_rank, 2) {
    const char *model =
        "input x f32[n,1]; weight a f32[1,2400000]; weight b f32[2400000]; weight c f32[2400000];"
        "p = MatMul(x, a); q = Mul(p, b); r = Mul(q, c); loss = ReduceMean(r); output loss";
    Trainers want = plain_sgd((Split){1, 1}, model, false), got = plain_sgd((Split){2, 1}, model, row);
    trainers_step(&want, text_tensor("f32[2,1] = 1000000 2000000"));
    trainers_step(&got, text_tensor("f32[2,1] = 1000000 2000000"));
    for (const char *const *name = (const char *[]){"a", "b", "c", NULL}; *name; name++) {
        WeftTensor ours = trainers_read(&got, *name, SHAPE(2400000));
        WeftTensor theirs = trainers_read(&want, *name, SHAPE(2400000));
        assert_close(*name, &ours, &theirs, 1e-5);
    }
    trainers_free(&want);
    trainers_free(&got);
}
