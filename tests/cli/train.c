/* weft train, and --loss on other commands. */
#include "cli/files.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* The loss is the mean of x w, so the gradient is the mean of the batch. */
#define MEAN "input x f32[n,1]; weight w f32[1] = 1; y = Mul(x, w); loss = ReduceMean(y); output loss"
#define ON_MEAN "weft train m.onnx --input x.npy --loss loss "
#define PLAIN_SGD "--optimizer sgd --lr 1 "

#define NETWORK(batch, flat)                                                                                 \
    "input x f32[" batch ",2,2]; weight s i64[2] = " flat                                                    \
    " 4; weight a f32[4,8]; weight b f32[8,2]; f = Reshape(x, s);"                                           \
    "h = MatMul(f, a) name=\"body/product\"; t = Tanh(h); l = MatMul(t, b) name=\"head\"; y = Softmax(l); output y"
#define RIGID(batch)                                                                                         \
    NETWORK(batch, batch) "; weight z f32[" batch ",1]; pair = Concat(l, z) axis=1; output pair"
#define ON_NETWORK "weft train m.onnx --input x.npy --loss cross-entropy --target y.npy "

static void write_mean_job(void) {
    write_model("m.onnx", MEAN);
    write_npy("x.npy", "f32[5,1] = 1 2 4 8 16");
}

/* The label says whether the first number is above the second. */
static void write_network_job(const char *model) {
    enum { SAMPLES = 60 };
    float x[SAMPLES][4];
    uint8_t y[SAMPLES];
    uint64_t seed = 3;
    for (int i = 0; i < SAMPLES; i++) {
        for (int k = 0; k < 4; k++)
            x[i][k] = (float)test_random_between(&seed, -1, 1);
        y[i] = x[i][0] > x[i][1];
        x[i][0] += y[i] ? 0.5f : -0.5f;
    }
    write_model("m.onnx", model);
    write_raw_npy("x.npy", "<f4", "False", "(60, 2, 2)", x, sizeof x);
    write_raw_npy("y.npy", "|u1", "False", "(60,)", y, sizeof y);
}

static double number_in(json_t *object, const char *key) {
    ck_assert_msg(json_is_number(json_object_get(object, key)), "no number \"%s\"", key);
    return json_number_value(json_object_get(object, key));
}

/* One number from each line of the file "log". Returns how many there are. */
static int read_log(const char *key, double numbers[], int most) {
    FILE *log = fopen("log", "r");
    int count = 0;
    for (json_t *line; count < most && (line = json_loadf(log, JSON_DISABLE_EOF_CHECK, NULL));
         json_decref(line))
        numbers[count++] = number_in(line, key);
    fclose(log);
    return count;
}

static double saved_weight(void) {
    write_npy("one.npy", "f32[1,1] = 1");
    return number_in(prints_json("weft train out.onnx --input one.npy --loss loss --json"), "loss");
}

/* PyTorch's results, by its equations. Without --batch, every gradient is 6.2. */
static const struct {
    const char *flags;
    double weight;
} recipes[] = {
    {PLAIN_SGD "--batch 2 --no-shuffle", 1 - 1.5 - 6 - 16},
    {PLAIN_SGD "--batch 3 --no-shuffle --accumulate 2 --epochs 2", 1 - 2 * (7 / 3.0 + 12)},
    {PLAIN_SGD "--batch 1 --epochs 3", 1 - 3 * 31},
    {PLAIN_SGD "--steps 2 --momentum 0.5", 1 - 6.2 * 2.5},
    {PLAIN_SGD "--steps 1 --momentum 0.5 --nesterov --weight-decay 0.8", 1 - 7 * 1.5},
    {PLAIN_SGD "--steps 2 --clip-norm 2 --loss-scale 64 --momentum 0.5", 1 - 2 * 2.5},
    {PLAIN_SGD "--steps 4 --warmup 2", 1 - 6.2 * 3.5},
    {PLAIN_SGD "--steps 4 --schedule linear", 1 - 6.2 * 2.5},
    {PLAIN_SGD "--steps 3 --schedule cosine", 1 - 6.2 * 2},
    {PLAIN_SGD "--steps 3 --schedule step --step-every 2 --step-factor 0.5", 1 - 6.2 * 2.5},
    {"--optimizer sgd", 1 - 0.0062},
    {"--lr 0.5", 1 - 0.005 - 0.5},
    {"--lr 0", 1},
    {"--optimizer adam --lr 0.5 --weight-decay 9", 0.5},
    {"--optimizer adamax", 0.998},
    {"--optimizer lamb --lr 0.25", 0.75},
    {"--optimizer adamax --lr 1 --eps 6.2 --beta2 0.5 --steps 2", 1 - 2 * 0.5},
    {"--optimizer lamb --lr 0.25 --weight-decay 0 --eps 1",
     1 - 0.25 * 0.5}, /* clipped to 1, and not adapted */
    {"--optimizer lamb --lr 0.25 --weight-decay 0 --eps 1 --clip-norm 3", 1 - 0.25 * 0.75},
    {"--optimizer lamb --lr 20 --steps 2", 1 - 20 - 20 * 19}, /* no norm is too large */
    {"--optimizer adagrad", 0.99},
    {"--optimizer rmsprop", 0.9},
    {"--optimizer adadelta", 1 - 0.00316228},
};

TEST_EACH(a_recipe_moves_the_weight, recipes) {
    write_mean_job();
    ck_assert_int_eq(shell(ON_MEAN "%s --save out.onnx", recipes[row].flags).status, 0);
    ck_assert_double_eq_tol(saved_weight(), recipes[row].weight, 2e-6 * fmax(1, fabs(recipes[row].weight)));
}

/* With a rate of 0, the loss of a batch of one is the sample. */
TEST(each_epoch_takes_every_sample_once_in_a_new_order) {
    double seen[2][20];
    write_mean_job();
    for (int seed = 0; seed < 2; seed++) {
        ck_assert_int_eq(shell(ON_MEAN "--lr 0 --batch 1 --epochs 4 --log log --seed %d", seed).status, 0);
        ck_assert_int_eq(read_log("loss", seen[seed], 20), 20);
        for (const double *epoch = seen[seed]; epoch < seen[seed] + 20; epoch += 5)
            ck_assert_int_eq((int)epoch[0] | (int)epoch[1] | (int)epoch[2] | (int)epoch[3] | (int)epoch[4],
                             31);
        ck_assert_mem_ne(seen[seed], seen[seed] + 5, 15 * sizeof(double));
    }
    ck_assert_mem_ne(seen[0], seen[1], sizeof seen[0]);
}

TEST(it_learns_and_says_what_it_does) {
    write_network_job(NETWORK("n", "-1"));
    Outcome outcome = shell(
        ON_NETWORK "--lr 0.05 --batch 16 --epochs 20 --holdout 0.25 --eval-every 30 --log log --json > out");
    ASSERT_CONTAINS(outcome.err, "takes the logits 'l'");
    ASSERT_CONTAINS(outcome.err, "training 2 weights (48 numbers)");
    ASSERT_CONTAINS(outcome.err, "the new weights are not kept");
    ASSERT_CONTAINS(outcome.err, "step 30: held-out loss");
    ASSERT_CONTAINS(outcome.err, "step 60/60  epoch 20");
    ck_assert_double_eq(number_in(prints_json("cat out"), "held_out_accuracy"), 1);
    json_t *last = prints_json("tail -n 1 log");
    ck_assert(number_in(last, "step") == 60 && number_in(last, "ms") > 0 &&
              number_in(last, "peak_rss_bytes") > 1e6);
    ck_assert_double_eq(number_in(last, "optimizer_state_bytes"), (2 * 48 + 2) * sizeof(float));
    exits_with(0, ON_NETWORK "--eval-input x.npy --eval-target y.npy", "accuracy");
    exits_with(0, ON_NETWORK "--dim n=3", "--dim has no effect");
}

TEST(a_terminal_gets_a_bar) {
    write_mean_job();
    ASSERT_CONTAINS(succeeds("script -qec '" ON_MEAN "--steps 9' /dev/null"), "█");
}

static const struct {
    const char *model, *words;
} fixed_batches[] = {
    {NETWORK("1", "-1"), "declares batches of 1, but takes any"},
    {NETWORK("1", "1"), "declares batches of 1, but takes any"},
    {NETWORK("8", "8"), "declares batches of 8, but takes any"},
    {"input x f32[1,2,2]; weight s i64[2] = 1 -1; weight a f32[4,8]; weight b f32[8,2]; weight rows i64[2] = 2 2;"
     "r = Reshape(x, rows); f = Reshape(x, s); h = MatMul(f, a); t = Tanh(h); y = MatMul(t, b); output y r",
     "declares batches of 1, but takes any"},
    {RIGID("1"), "batches of 1, so their gradients are accumulated"},
    {RIGID("4"), "batches of 4, so their gradients are accumulated"},
};

TEST_EACH(a_fixed_batch_trains_like_a_free_one, fixed_batches) {
    write_network_job(NETWORK("n", "-1"));
    double wanted = number_in(prints_json(ON_NETWORK PLAIN_SGD "--batch 16 --epochs 2 --json"), "loss");
    write_model("m.onnx", fixed_batches[row].model);
    exits_with(0, ON_NETWORK PLAIN_SGD "--batch 16 --epochs 2 --json > out", fixed_batches[row].words);
    ck_assert_double_eq_tol(number_in(prints_json("cat out"), "loss"), wanted, 1e-5);
}

/* Its shapes would allow any batch, but the samples would then see each other. */
TEST(a_batch_that_the_graph_relies_on_is_not_freed) {
    write_network_job(
        "input x f32[1,2,2]; weight s i64[2] = -1 4; weight a f32[4,2]; m = ReduceMax(x); d = Sub(x, m);"
        "f = Reshape(d, s); y = MatMul(f, a); output y");
    exits_with(0, ON_NETWORK "--batch 4", "accumulated");
    write_model("m.onnx", RIGID("8"));
    exits_with(0, ON_NETWORK "--batch 8", "each epoch leaves out 4");
    exits_with(2, ON_NETWORK "--batch 12", "the batch must be a multiple");
}

TEST(a_dry_run_lists_weights_and_memory) {
    write_network_job(NETWORK("n", "-1"));
    json_t *result = prints_json(ON_NETWORK "--freeze body --dry-run --save out.onnx --json");
    json_t *first = json_array_get(json_object_get(result, "weights"), 0);
    ck_assert_str_eq(json_string_value(json_object_get(first, "consumer")), "body/product");
    ck_assert_str_eq(json_string_value(json_object_get(first, "state")), "frozen");
    ck_assert_double_gt(number_in(result, "memory_bytes"), (32 + 3 * 16) * sizeof(float));
    ASSERT_CONTAINS(succeeds("test ! -e out.onnx && " ON_NETWORK "--dry-run"), "memory: ");
    ASSERT_CONTAINS(succeeds("weft train m.onnx --loss cross-entropy --train-only head --dry-run"), "frozen");
}

TEST(constants_and_merged_weights_are_announced_and_saved_apart) {
    write_model(
        "m.onnx",
        "input x f32[n,1]; weight mean f32[1] = 0; weight w f32[1,1] = 1; twin = Identity(w); c = Sub(x, mean);"
        "p = MatMul(c, w); y = Add(p, twin); loss = ReduceMean(y); output loss");
    write_npy("x.npy", "f32[1,1] = 3");
    Outcome outcome = shell(ON_MEAN PLAIN_SGD "--save out.onnx");
    ASSERT_CONTAINS(outcome.err, "'mean' is not trained (input normaliser)");
    ASSERT_CONTAINS(outcome.err, "untied");
    ck_assert_double_eq(saved_weight(), -2 + 0);
}

/* ---- Nothing is lost ---- */

#define LONG_JOB ON_NETWORK "--batch 7 --schedule cosine --warmup 3 --threads 1 "

TEST(a_resumed_job_equals_a_straight_one) {
    write_network_job(NETWORK("n", "-1"));
    succeeds(ON_NETWORK "--batch 7 --steps 12 --threads 3 --save straight.onnx");
    exits_with(0, ON_NETWORK "--batch 7 --steps 6 --checkpoint c --resume", "this is the start");
    succeeds(ON_NETWORK "--batch 7 --steps 12 --checkpoint c --resume --log log --save resumed.onnx");
    double steps[12];
    ck_assert(read_log("step", steps, 12) == 6 && steps[0] == 7);
    succeeds(ON_NETWORK "--batch 7 --steps 12 --checkpoint c --resume --log log --save again.onnx");
    succeeds("cmp straight.onnx resumed.onnx && cmp straight.onnx again.onnx && test ! -s log");

    exits_with(2, ON_NETWORK "--batch 8 --checkpoint c --resume",
               "\"batch 7\" where this one has \"batch 8\"");
    write_npy("y.npy", "i64[60] = 0");
    exits_with(2, ON_NETWORK "--batch 7 --checkpoint c --resume", "data of 60 samples");
}

#define LOGGED_JOB ON_NETWORK "--batch 7 --checkpoint c --resume --log "

TEST(resuming_keeps_the_earlier_logs) {
    write_network_job(NETWORK("n", "-1"));
    succeeds("mkdir a.b; " LOGGED_JOB "a.b/log.jsonl --steps 2 && cp a.b/log.jsonl first");
    exits_with(0, LOGGED_JOB "a.b/log.jsonl --steps 5", "the earlier log is kept as a.b/log.1.jsonl");
    /* A finished job leaves an empty log, which is not worth a copy. */
    succeeds(LOGGED_JOB "a.b/log.jsonl --steps 5 && " LOGGED_JOB "a.b/log.jsonl --steps 6");
    ck_assert_str_eq(succeeds("cmp first a.b/log.1.jsonl && grep -c step a.b/*"),
                     "a.b/log.1.jsonl:2\na.b/log.2.jsonl:3\na.b/log.jsonl:1\n");

    succeeds("cp first a.b/plain; " LOGGED_JOB "a.b/plain --steps 7 && cmp first a.b/plain.1");
    ck_assert_str_eq(
        succeeds(LOGGED_JOB "/dev/stdout --steps 8 2>&1 >> first | grep -c earlier; wc -l < first"),
        "0\n3\n");
}

/* The log is a pipe, so a whole job cannot finish before it is stopped, wherever in a step that falls. */
static int stop_after(int lines, const char *signal, const char *flags) {
    Outcome outcome =
        shell("rm -f pipe; mkfifo pipe; " LONG_JOB "--steps 1200 --log pipe %s & "
              "{ head -n %d >/dev/null; kill -%s $!; cat >/dev/null; } < pipe; wait $!; echo $?",
              flags, lines, signal);
    return atoi(outcome.out);
}

TEST(a_job_killed_at_any_moment_resumes) {
    write_network_job(NETWORK("n", "-1"));
    succeeds(LONG_JOB "--steps 1200 --save straight.onnx");
    for (int lines = 1; lines < 12; lines += 2) {
        int status = stop_after(lines, "KILL", "--checkpoint c --checkpoint-every 1 --resume");
        ck_assert(status == 128 + 9 || (lines > 1 && status == 0));
    }
    exits_with(0, LONG_JOB "--steps 1200 --checkpoint c --resume --save resumed.onnx", "resumed after step");
    succeeds("cmp straight.onnx resumed.onnx");
}

TEST(an_interrupt_leaves_a_checkpoint) {
    write_network_job(NETWORK("n", "-1"));
    succeeds(LONG_JOB "--steps 1200 --save straight.onnx");
    ck_assert_int_eq(stop_after(3, "TERM", "--save out.onnx"), 2);
    exits_with(0,
               "test ! -e out.onnx && " LONG_JOB
               "--steps 1200 --checkpoint out.onnx.checkpoint --resume --save out.onnx",
               "resumed after step");
    succeeds("cmp straight.onnx out.onnx");
}

TEST(a_nan_stops_the_job_and_leaves_the_last_good_checkpoint) {
    write_model("m.onnx", MEAN);
    write_npy("x.npy", "f32[4,1] = 1 2 nan 8");
    exits_with(1,
               ON_MEAN PLAIN_SGD "--batch 1 --no-shuffle --checkpoint c --checkpoint-every 1 --save out.onnx",
               "NaN at step 3");
    succeeds("test ! -e out.onnx && " ON_MEAN PLAIN_SGD
             "--batch 1 --no-shuffle --steps 2 --checkpoint c --resume --save out.onnx");
    ck_assert_double_eq(saved_weight(), -2);
}

static const struct {
    const char *line, *words;
} refusals[] = {
    {"weft train m.onnx --input x.npy", "needs --loss"},
    {"weft train m.onnx --loss mse --target y.npy", "no data is given for the input 'x'"},
    {"weft train m.onnx --input x.npy --loss mse", "needs a target"},
    {"weft train m.onnx --input x.npy --loss mse --target few.npy", "has 3 samples, but x.npy has 60"},
    {"weft train m.onnx --input x.npy --loss cross-entropy --target sevens.npy",
     "label 7 is not one of the 2 classes"},
    {"weft run m.onnx --input x.npy --target y.npy", "need --loss"},
    {ON_NETWORK "--save no/folder/out.onnx", "no/folder"},
    {ON_NETWORK "--steps 1 --epochs 1", "not both"},
    {ON_NETWORK "--resume", "need --checkpoint"},
    {ON_NETWORK "--resume --checkpoint few.npy", "not a weft checkpoint"},
    {ON_NETWORK "--optimizer newton", "one of adamw, sgd"},
    {ON_NETWORK "--momentum 0.9", "has no momentum"},
    {ON_NETWORK "--schedule spiral", "not 'spiral'"},
    {ON_NETWORK "--step-every 3", "go together"},
    {ON_NETWORK "--holdout 0.001", "leaves one side empty"},
    {ON_NETWORK "--eval-input x.npy", "the held-out set: the loss needs a target"},
    {ON_NETWORK "--freeze tail",
     "'tail' matches no weight, and no node or scope that reads one; the first is 'a', of 'body/product'"},
    {ON_NETWORK "--freeze '*'", "nothing to train"},
};

TEST_EACH(training_refuses, refusals) {
    write_network_job(NETWORK("n", "-1"));
    write_npy("few.npy", "f32[3,2]");
    write_npy("sevens.npy", "i64[60] = 7");
    exits_with(2, refusals[row].line, refusals[row].words);
}

TEST(other_commands_take_a_loss) {
    write_mean_job();
    succeeds("weft run m.onnx --input x.npy --loss loss --anchor Gradient___w --output out");
    ASSERT_CONTAINS(succeeds("weft run m.onnx --input x.npy --loss loss --anchor Gradient___w"), "6.2");
    write_network_job(NETWORK("n", "-1"));
    ck_assert_double_gt(
        number_in(prints_json("weft bench m.onnx --loss cross-entropy --seconds 0.01 --json"), "median_ms"),
        0);
}
