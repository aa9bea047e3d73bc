#include "memory/training.h"

#include "runtime/request.h"
#include <stdlib.h>

#define LAYER(in, out)                                                                                       \
    "weight w" #out " f32[128,128]; m" #out " = MatMul(h" #in ", w" #out "); n" #out                         \
    " = LayerNormalization(m" #out ", g);"                                                                   \
    "t" #out " = Gelu(n" #out "); d" #out " = Dropout(t" #out ", ratio, yes); h" #out " = Add(d" #out        \
    ", h" #in ");"

const char deep_model[] =
    "input h0 f32[256,128]; weight g f32[128]; weight ratio f32[] = 0.25; weight yes bool[] = 1;" LAYER(0, 1)
        LAYER(1, 2) LAYER(2, 3) LAYER(3, 4) LAYER(4, 5)
            LAYER(5, 6) "square = Mul(h6, h6); loss = ReduceMean(square) keepdims=0; output loss";

const char table_model[] =
    "input ids i64[6]; weight table f32[20000,128]; weight w1 f32[128,8]; weight at i64[6] = 0 4095 4096 9000 -2 19000;"
    "rows = Add(ids, at); e = Gather(table, rows); m = MatMul(e, w1); square = Mul(m, m);"
    "loss = ReduceMean(square) keepdims=0; output loss";

WeftOptions *training_options(void) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_threads(options, 3);
    weft_options_set_loss(options, "loss", NULL);
    weft_options_set_optimizer(options, &(WeftOptimizer){WEFT_ADAM});
    weft_options_set_hyper(options, NULL, WEFT_LEARNING_RATE, 0.01, false);
    return options;
}

WeftOptions *limited(WeftOptions *options, size_t limit) {
    weft_options_set_memory_limit(options, limit, 0);
    weft_options_set_spill_folder(options, ".");
    return options;
}

size_t named_limit(void) {
    ASSERT_CONTAINS(test_error.message, "the least that would do is ");
    char *unit;
    size_t mebibytes = strtoul(strrchr(test_error.message, ' '), &unit, 10);
    ck_assert_str_eq(unit, "M");
    return mebibytes << 20;
}

static Hash hash_weights(WeftTrainer *trainer) {
    Hash hash = {0};
    const WeftWeight *weight;
    for (size_t i = 0; (weight = weft_program_weight(weft_trainer_program(trainer), i)); i++) {
        if (weight->role != WEFT_WEIGHT_TRAINED)
            continue;
        size_t bytes = (size_t)shape_elements(&weight->shape) * sizeof(float);
        void *data = malloc(bytes);
        MUST(weft_trainer_read(trainer, weight->name, data, bytes, &test_error));
        hash = hash_bytes(hash, data, bytes);
        free(data);
    }
    return hash;
}

static WeftStatus take_steps(WeftTrainer *trainer, Outcome *outcome) {
    const WeftPort *port = weft_program_input(weft_trainer_program(trainer), 0);
    uint64_t seed = 5;
    for (int step = 0; step < N_STEPS; step++) {
        WeftFeed feed = {port->name, random_tensor(port->type, port->shape, &seed)};
        TRY(weft_trainer_step(trainer, &(WeftBatch){&feed, 1, (size_t)port->shape.dims[0]},
                              &outcome->losses[step], &test_error));
    }
    WeftRequest *request = weft_trainer_request(trainer);
    const WeftSchedule *schedule = weft_request_schedule(request, NULL);
    MUST(weft_schedule_verify(schedule, &test_error));
    outcome->weights = hash_weights(trainer);
    outcome->report = weft_request_memory_report(request);
    outcome->arena_bytes = weft_schedule_summary(schedule)->arena_bytes;
    return WEFT_OK;
}

WeftStatus train_briefly(const char *model, WeftOptions *options, Outcome *outcome) {
    static StageObserver verify_each_pass;
    options->inspect.observer = &verify_each_pass;
    WeftModel *built = text_model("%s", model);
    WeftTrainer *trainer;
    MUST(weft_trainer_new(built, options, &trainer, &test_error));
    WeftStatus status = take_steps(trainer, outcome);
    weft_trainer_free(trainer);
    weft_model_free(built);
    weft_options_free(options);
    return status;
}

void assert_same_training(const Outcome *got, const Outcome *want) {
    ck_assert(want->losses[0] != want->losses[N_STEPS - 1]);
    for (int step = 0; step < N_STEPS; step++)
        ck_assert_double_eq(got->losses[step], want->losses[step]);
    ck_assert(hash_equal(got->weights, want->weights));
}
