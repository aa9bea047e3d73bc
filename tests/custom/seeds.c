/* Reseeding what is already compiled. */
#include "support/text_model.h"

#include <string.h>

enum { DRAWS = 8 };

static TestRun run_with_seed(uint64_t seed) {
    WeftOptions *options;
    TestRun run;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_seed(options, seed);
    MUST(test_run(&run, text_model("y = RandomUniform() shape=[%d]; output y", DRAWS), options, NULL));
    weft_options_free(options);
    return run;
}

static bool draw_alike(const TestRun *a, const TestRun *b) {
    return memcmp(test_output(a, 0)->data, test_output(b, 0)->data, DRAWS * sizeof(float)) == 0;
}

TEST(a_reseeded_request_draws_as_a_new_one) {
    TestRun used = run_with_seed(1), fresh = run_with_seed(7);
    ck_assert(!draw_alike(&used, &fresh));
    weft_request_reseed(used.request, 7);
    for (int i = 0; i < 3; i++) {
        MUST(weft_request_run(used.request, &test_error));
        ck_assert(draw_alike(&used, &fresh));
        MUST(weft_request_run(fresh.request, &test_error));
        ck_assert(!draw_alike(&used, &fresh));
    }
    test_run_free(&used);
    test_run_free(&fresh);
}

static double step(WeftTrainer *trainer) {
    WeftFeed feed = {"x", text_tensor("f32[2,500]")};
    double loss;
    MUST(weft_trainer_step(trainer, &(WeftBatch){&feed, 1, 2}, &loss, &test_error));
    return loss;
}

/* The loss is a mean of what dropout keeps, whatever the weight becomes. */
TEST(a_reseeded_trainer_drops_the_same_again) {
    WeftModel *model = text_model("input x f32[n,500]; weight w f32[500]; d = Dropout(x); z = Sub(w, w);"
                                  "s = Add(d, z); loss = ReduceMean(s) keepdims=0; output loss");
    WeftOptions *options;
    WeftTrainer *trainer;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_seed(options, 7);
    weft_options_set_loss(options, "loss", NULL);
    weft_options_set_optimizer(options, &(WeftOptimizer){WEFT_SGD});
    MUST(weft_trainer_new(model, options, &trainer, &test_error));
    double first = step(trainer), second = step(trainer);
    ck_assert(first != second);
    weft_trainer_reseed(trainer, 7);
    ck_assert(step(trainer) == first);
    ck_assert(step(trainer) == second);
    weft_trainer_reseed(trainer, 8);
    ck_assert(step(trainer) != first);
    weft_trainer_free(trainer);
    weft_options_free(options);
    weft_model_free(model);
}
