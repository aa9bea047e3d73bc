/* Random operators, by the moments of their distributions. The seed is fixed, so nothing here is flaky. */
#include "ir/numbers.h"
#include "support/text_model.h"
#include <math.h>

#define TRAINING "weight ratio f32[] = 0.2; weight on bool[] = 1;"

static const struct {
    const char *nodes;
    double mean, variance;
} distributions[] = {
    {"y = RandomUniform() shape=[100003] low=-1.0 high=2.0", 0.5, 0.75},
    {"weight x f64[100003] = 0; y = RandomNormalLike(x) mean=1.0 scale=0.5", 1, 0.25},
    {"a = RandomNormal() shape=[100003]; b = RandomNormal() shape=[100003]; y = Mul(a, b)", 0, 1},
    {"weight p f32[100003] = 0.3; y = Bernoulli(p) dtype=9", 0.3, 0.21},
    {"weight l f32[1,3] = 0 -inf 1.0986123; y = Multinomial(l) sample_size=100003", 1.5, 0.75},
    {TRAINING "weight x f32[100003] = 1; y = Dropout(x, ratio, on)", 1, 0.25},
    {TRAINING "weight x f64[100003] = 1; y = Dropout(x, ratio, on)", 1, 0.25},
};

TEST_EACH(have_their_moments, distributions) {
    TestRun run;
    MUST(test_run(&run, text_model("%s; output y", distributions[row].nodes), NULL, NULL));
    const WeftTensor *y = test_output(&run, 0);
    size_t count = weft_tensor_elements(y);
    double sum = 0, squares = 0, with_neighbour = 0, previous = 0;
    for (size_t i = 0; i < count; i++) {
        double deviation = load_double(y->type, y->data, i) - distributions[row].mean;
        sum += deviation;
        squares += deviation * deviation;
        with_neighbour += deviation * previous;
        previous = deviation;
    }
    ck_assert_double_eq_tol(sum / count, 0, 0.012);
    ck_assert_double_eq_tol(squares / count / distributions[row].variance, 1, 0.04);
    ck_assert_double_eq_tol(with_neighbour / squares, 0, 0.012);
    test_run_free(&run);
}

/* clang-format off */
static const ModelCase cases[] = {
    {"inference keeps all", "input x f32[2]; y, m = Dropout(x); output y m", {"f32[2] = 1 2"}, {"f32[2] = 1 2", "bool[2] = 1"}},
    {"the mask is what was kept", TRAINING "input x f32[999]; y, m = Dropout(x, ratio, on); k = Cast(y) to=9; d = Xor(k, m); a = ReduceMax(d); output a", {"f32[999] = 1"}, {"bool[1] = 0"}},
    {"nothing kept", "input x f32[2]; weight r f32[] = 1; weight on bool[] = 1; y = Dropout(x, r, on); output y", {0}, {"error: below 1"}},
    {"no shape", "y = RandomUniform(); output y", {0}, {"error: 'shape'"}},
};
/* clang-format on */

TEST_EACH(drop_as_defined, cases) {
    check_model_case(&cases[row]);
}

TEST(draws_do_not_depend_on_threads_or_instructions) {
    check_variants_agree(TRAINING "input x f32[50001]; y = Dropout(x, ratio, on); output y", 0);
}
