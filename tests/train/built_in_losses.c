/* The built-in losses, and one step of SGD at a rate of 1 on y = x w. The wanted numbers are PyTorch 2.13's,
 * in float64, for the expression above each row: bce is binary_cross_entropy_with_logits, and cw is [1, 5,
 * 2]. */
#include "train/fixtures.h"
#include <math.h>
#include <stdio.h>

#define LAYER "input x f32[batch,2]; weight w f32[2,3] = 0.5 -1 0.25 1 0.75 -0.5; y = MatMul(x, w);"
#define PLAIN "output y"
#define SAMPLES "f32[6,2] = 1 2 -1 0.5 0 0 3 -2 0.5 1 -2 -1"
#define LABELS "i64[6] = 0 0 1 -100 2 1"
#define SHARES "f32[6,3] = 1 0 0 0.5 0.5 0 0.25 0.25 0.5 0 0 1 0 1 0 0.125 0.125 0.75"
#define WEIGHTS(...)                                                                                         \
    { (const double[]){__VA_ARGS__}, COUNT(((const double[]){__VA_ARGS__})) }

typedef struct {
    const char *loss, *ending, *target;
    double value;
    const char *wanted; /* w after the step, or the words of a refusal */
    WeftLossSettings settings;
    struct {
        double weight;
        const char *loss, *prediction, *target;
    } added;
} LossCase;

static WeftStatus start(const LossCase *test, unsigned parts, WeftTrainer **out) {
    char model[400];
    snprintf(model, sizeof model, LAYER "%s", test->ending);
    WeftOptions *options = options_to_train(test->loss, (WeftOptimizer){WEFT_SGD, .accumulation = parts}, 1);
    weft_options_set_loss_settings(options, &test->settings);
    if (test->added.loss)
        weft_options_add_loss(options, test->added.weight, test->added.loss, test->added.prediction,
                              test->added.target);
    return try_trainer(model, options, out);
}

static const LossCase cases[] = {
    /* cross_entropy(y, labels, weight=cw) */
    {"cross-entropy", PLAIN, LABELS, 0.923077,
     "f32[2,3] = 0.4272576 -1.149546 0.4722885 0.9696315 0.5868923 -0.3065237",
     .settings = {.class_weights = WEIGHTS(1, 5, 2)}},
    /* cross_entropy(y, labels, label_smoothing=.1) */
    {"cross-entropy", PLAIN, LABELS, 1.110044,
     "f32[2,3] = 0.3034156 -0.972512 0.4190964 0.9860414 0.5733382 -0.3093796",
     .settings = {.label_smoothing = 0.1}},
    /* cross_entropy(y, labels, weight=cw, label_smoothing=.1) */
    {"cross-entropy", "p = Softmax(y); output p", LABELS, 0.95996,
     "f32[2,3] = 0.4131904 -1.114593 0.4514021 0.9328469 0.6316956 -0.3145424",
     .settings = {.class_weights = WEIGHTS(1, 5, 2), .label_smoothing = 0.1}},
    /* cross_entropy(y, shares) */
    {"cross-entropy", PLAIN, SHARES, 0.910431,
     "f32[2,3] = 0.3385881 -0.7112983 0.1227103 0.9853734 0.9269741 -0.6623474"},
    /* cross_entropy(y, shares, weight=cw, label_smoothing=.1) */
    {"cross-entropy", PLAIN, SHARES, 2.738302,
     "f32[2,3] = 0.1392697 -0.3354165 -0.05385319 0.5149013 1.489632 -0.7545328",
     .settings = {.class_weights = WEIGHTS(1, 5, 2), .label_smoothing = 0.1}},
    /* bce(y, shares) */
    {"bce", PLAIN, SHARES, 0.6256395,
     "f32[2,3] = 0.4190551 -0.9352068 0.238733 1.006872 0.7343381 -0.5991023"},
    /* bce(y*40, shares) */
    {"bce", "k = Constant() value=<f32[] = 40>; z = Mul(y, k); p = Sigmoid(z); output p", SHARES, 8.595321,
     "f32[2,3] = -1.166667 1.777828 -0.8611114 -1.5 -2.305455 -1.055556"},
    /* bce(y, shares, weight=cw, pos_weight=tensor([3, 1, .5])) */
    {"bce", PLAIN, SHARES, 1.830327,
     "f32[2,3] = 0.3752394 -0.6760339 0.2444582 1.025385 0.6716903 -0.6609215",
     .settings = {.class_weights = WEIGHTS(1, 5, 2), .positive_weights = WEIGHTS(3, 1, 0.5)}},
    /* bce(y[:, 0], flags, weight=2+3*flags) */
    {"bce", "k = Constant() value=<i64[] = 0>; s = Gather(y, k) axis=1; output s", "f32[6,1] = 1 0 0 1 1 0",
     1.591821, "f32[2,3] = 2.45829 -1 0.25 0.2309825 0.75 -0.5",
     .settings = {.class_weights = WEIGHTS(2, 5)}},
    /* binary_cross_entropy(y.softmax(1), shares) */
    {"bce", "p = Softmax(y); output p", SHARES, 0.5464638,
     "f32[2,3] = 0.4082956 -0.8217531 0.1634574 0.9920504 0.8491905 -0.5912409"},
    /* huber_loss(y, shares) */
    {"huber", PLAIN, SHARES, 0.5703125,
     "f32[2,3] = 0.3611111 -0.6805556 0.06597222 0.7361111 0.65625 -0.3402778"},
    /* huber_loss(y, shares, delta=.5) */
    {"huber", PLAIN, SHARES, 0.3719618,
     "f32[2,3] = 0.4583333 -0.8472222 0.1215278 0.8472222 0.6805556 -0.3819444",
     .settings = {.huber_delta = 0.5}},
    /* cross_entropy(y, labels, weight=cw)+.4*cross_entropy(y.tanh(), labels) */
    {"cross-entropy", "h = Tanh(y); output y h", LABELS, 1.351975,
     "f32[2,3] = 0.3630801 -1.187388 0.5490874 0.9900372 0.5092651 -0.2420175",
     .settings = {.class_weights = WEIGHTS(1, 5, 2)}, .added = {0.4, "cross-entropy", "h", "target"}},
    /* cross_entropy(y, labels)+2*mse_loss(y.tanh(), y) */
    {"cross-entropy", "h = Tanh(y); output y h", LABELS, 2.938646,
     "f32[2,3] = -0.4685769 1.541658 -0.02989661 0.08286098 -1.000242 0.03440564",
     .added = {2, "mse", "h", "y"}},
    /* l1_loss(y, shares)+.1*(y*y).mean() */
    {"l1", "q = Mul(y, y); m = ReduceMean(q); output y m", SHARES, 1.208854,
     "f32[2,3] = 0.3541667 -0.5083333 -0.05347222 0.5916667 0.5034722 -0.1875", .added = {0.1, "m"}},
};

TEST_EACH(equal_to_pytorch_however_the_batch_is_cut, cases) {
    const LossCase *test = &cases[row];
    for (unsigned parts = 1; parts <= 4; parts += 3) {
        WeftTrainer *trainer;
        WeftScore score = {0};
        MUST(start(test, parts, &trainer));
        MUST(weft_trainer_evaluate(trainer, batch_of(SAMPLES, test->target), &score, &test_error));
        ck_assert_double_eq_tol(score.loss / score.weight, test->value, 1e-5 * test->value);
        ck_assert_double_eq_tol(step_on(trainer, batch_of(SAMPLES, test->target)), test->value,
                                1e-5 * test->value);
        assert_variable(trainer, "w", test->wanted);
        weft_trainer_free(trainer);
    }
}

/* cross_entropy(normalize(y[0::2]) @ normalize(y[1::2]).T / 0.5, arange(3)) */
TEST(pairs_are_contrasted_in_one_piece) {
    const char *pairs = "f32[3,2,2] = 1.25 2.25 -0.75 0.75 0.25 0.25 3.25 -1.75 0.75 1.25 -1.75 -0.75";
    const LossCase test = {"contrastive", PLAIN, .settings.temperature = 0.5};
    WeftTrainer *trainer;
    double loss;
    MUST(start(&test, 1, &trainer));
    ck_assert_double_eq_tol(step_on(trainer, batch_of(pairs, NULL)), 1.248064, 1e-5);
    assert_variable(trainer, "w", "f32[2,3] = 0.6331278 -1.658884 0.4593377 0.4699526 0.5487785 -0.3063632");
    weft_trainer_free(trainer);
    MUST(start(&test, 3, &trainer));
    MUST_FAIL(weft_trainer_step(trainer, batch_of(pairs, NULL), &loss, &test_error), WEFT_INVALID,
              "cannot be cut");
    weft_trainer_free(trainer);
}

static const LossCase refusals[] = {
    {"hinge", PLAIN, SHARES, .wanted = "cross-entropy, bce,"},
    {"bce", PLAIN, "f32[6,3] = -1", .wanted = "from 0 to 1, but one is -1"},
    {"cross-entropy", PLAIN, "f32[6,3] = 50", .wanted = "from 0 to 1, but one is 50"},
    {"cross-entropy", PLAIN, "f32[6] = 1.5", .wanted = "whole number"},
    {"cross-entropy", PLAIN, "i64[6] = 3", .wanted = "the label 3",
     .settings.class_weights = WEIGHTS(1, 5, 2)},
    {"cross-entropy", PLAIN, LABELS, .wanted = "2 class weights are given",
     .settings.class_weights = WEIGHTS(1, 5)},
    {"cross-entropy", PLAIN, LABELS, .wanted = "not -5", .settings.class_weights = WEIGHTS(1, -5, 2)},
    {"cross-entropy", PLAIN, LABELS, .wanted = "from 0 to 1, not 10", .settings.label_smoothing = 10},
    {"bce", PLAIN, SHARES, .wanted = "takes no label smoothing", .settings.label_smoothing = 0.1},
    {"mse", PLAIN, SHARES, .wanted = "must be the first term", .added = {1, "contrastive"}},
    {"mse", PLAIN, SHARES, .wanted = "target_y", .added = {1, "l1"}},
};

TEST_EACH(misuse_is_named, refusals) {
    WeftTrainer *trainer = NULL;
    double loss;
    WeftStatus status = start(&refusals[row], 1, &trainer);
    if (status == WEFT_OK)
        status = weft_trainer_step(trainer, batch_of(SAMPLES, refusals[row].target), &loss, &test_error);
    MUST_FAIL(status, WEFT_INVALID, refusals[row].wanted);
    weft_trainer_free(trainer);
}
