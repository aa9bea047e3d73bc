/* Recomputation, spilling and phases, each asked for by hand. */
#include "base/arena.h"
#include "memory/training.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { EVERYTHING = WEFT_WEIGHTS | WEFT_OPTIMIZER_STATE | WEFT_ACTIVATIONS };

static const struct {
    WeftRecomputation recomputation;
    unsigned spilled, phases, virtual_graphs;
    const char *folder;
    bool shrinks_arena;
} means[] = {
    {WEFT_RECOMPUTE_STANDARD, .shrinks_arena = true},
    {WEFT_RECOMPUTE_NORMS},
    {WEFT_RECOMPUTE_ALL},
    {.spilled = WEFT_WEIGHTS},
    {.spilled = WEFT_OPTIMIZER_STATE, .folder = "."},
    {.spilled = WEFT_ACTIVATIONS, .shrinks_arena = true},
    {.spilled = EVERYTHING, .folder = ".", .shrinks_arena = true},
    {.phases = 3, .virtual_graphs = 2},
    {.spilled = EVERYTHING, .phases = 6, .folder = ".", .shrinks_arena = true},
    {WEFT_RECOMPUTE_STANDARD, .spilled = EVERYTHING, .phases = 3},
};

TEST_EACH(no_value_changes, means) {
    Outcome plain, saving;
    MUST(train_briefly(deep_model, training_options(), &plain));
    WeftOptions *options = training_options();
    weft_options_set_recomputation(options, means[row].recomputation);
    weft_options_spill_classes(options, means[row].spilled);
    weft_options_set_phases(options, means[row].phases);
    weft_options_set_virtual_graphs(options, means[row].virtual_graphs);
    weft_options_set_spill_folder(options, means[row].folder);
    MUST(train_briefly(deep_model, options, &saving));
    assert_same_training(&saving, &plain);
    ck_assert_int_eq(saving.report.recomputed_nodes > 0, means[row].recomputation != WEFT_RECOMPUTE_MARKED);
    ck_assert_int_eq(saving.report.spilled_variable_bytes > 0, (means[row].spilled & ~WEFT_ACTIVATIONS) != 0);
    ck_assert_int_eq(saving.report.spilled_activation_bytes > 0,
                     (means[row].spilled & WEFT_ACTIVATIONS) != 0);
    if (means[row].shrinks_arena)
        ck_assert_uint_lt(saving.arena_bytes, plain.arena_bytes * 3 / 4);
}

/* Each block doubles the paths from the input to the loss. */
TEST_ROWS(residual_blocks_are_recomputed_once, 2) {
    enum { BLOCKS = 60 };
    SCOPED_ARENA(arena);
    const char *model = "input x f32[4,8]; h0 = Neg(x);";
    for (int i = 0; i < BLOCKS; i++)
        model = arena_printf(
            &arena,
            "%s weight w%d f32[8,8]; m%d = MatMul(h%d, w%d); t%d = Softmax(m%d); h%d = Add(t%d, h%d);", model,
            i, i, i, i, i, i, i + 1, i, i);
    model = arena_printf(&arena, "%s loss = ReduceMean(h%d) keepdims=0; output loss", model, BLOCKS);
    Outcome plain, saving;
    MUST(train_briefly(model, training_options(), &plain));
    WeftOptions *options = training_options();
    weft_options_set_recomputation(options, row ? WEFT_RECOMPUTE_ALL : WEFT_RECOMPUTE_STANDARD);
    MUST(train_briefly(model, options, &saving));
    assert_same_training(&saving, &plain);
    ck_assert_uint_ge(saving.report.recomputed_nodes, BLOCKS);
    ck_assert_uint_le(saving.report.recomputed_nodes, 3 * BLOCKS + 1);
}

#define MARKED(annotation)                                                                                       \
    "input x f32[64,64]; weight w f32[64,64]; weight v f32[64,64]; h = MatMul(x, w); s = Softmax(h) " annotation \
    ";"                                                                                                          \
    "y = MatMul(s, v); square = Mul(y, y); loss = ReduceMean(square) keepdims=0; output loss"

TEST(a_model_can_ask_by_annotation) {
    Outcome plain, recomputed, spilled;
    MUST(train_briefly(MARKED(""), training_options(), &plain));
    MUST(train_briefly(MARKED("__recompute_output_in_backward_pass=2"), training_options(), &recomputed));
    MUST(train_briefly(MARKED("__output_tensor_location=[1,0,0,0,0,0]"), training_options(), &spilled));
    assert_same_training(&recomputed, &plain);
    assert_same_training(&spilled, &plain);
    ck_assert_uint_eq(recomputed.report.recomputed_nodes, 1);
    ck_assert_uint_eq(spilled.report.spilled_activation_bytes, sizeof(float[64][64]));
}

TEST(marks_and_a_mode_do_not_mix) {
    WeftOptions *options = training_options();
    weft_options_set_recomputation(options, WEFT_RECOMPUTE_STANDARD);
    MUST_FAIL(train_briefly(MARKED("__recompute_output_in_backward_pass=2"), options, &(Outcome){0}),
              WEFT_INVALID, "is marked for recomputation");
}

TEST(one_tensor_can_differ_from_its_class) {
    WeftOptions *options = training_options();
    weft_options_spill_classes(options, WEFT_WEIGHTS);
    weft_options_spill_tensor(options, "w", false);
    Outcome outcome;
    MUST(train_briefly(MARKED(""), options, &outcome));
    ck_assert_uint_eq(outcome.report.spilled_variable_bytes, sizeof(float[64][64]));
}

static const unsigned table_classes[] = {WEFT_OPTIMIZER_STATE, WEFT_OPTIMIZER_STATE | WEFT_WEIGHTS};

TEST_EACH(a_large_update_runs_in_slices, table_classes) {
    const size_t table_bytes = sizeof(float[20000][128]);
    Outcome plain, sliced;
    MUST(train_briefly(table_model, training_options(), &plain));
    WeftOptions *options = training_options();
    weft_options_spill_classes(options, table_classes[row]);
    weft_options_set_spill_folder(options, ".");
    MUST(train_briefly(table_model, options, &sliced));
    assert_same_training(&sliced, &plain);
    ck_assert_uint_ge(sliced.report.spilled_variable_bytes, 2 * table_bytes);
    ck_assert_uint_lt(sliced.arena_bytes, table_bytes * 3 / 2);
}

static WeftOptions *lamb_options(void) {
    WeftOptions *options = training_options();
    weft_options_set_optimizer(options, &(WeftOptimizer){WEFT_LAMB});
    return options;
}

TEST_EACH(a_large_update_whose_norm_is_wanted_stays_whole, table_classes) {
    Outcome plain, spilled;
    MUST(train_briefly(table_model, lamb_options(), &plain));
    WeftOptions *options = lamb_options();
    weft_options_spill_classes(options, table_classes[row]);
    MUST(train_briefly(table_model, options, &spilled));
    assert_same_training(&spilled, &plain);
}

TEST(spill_files_have_no_names) {
    char folder[] = "spill-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(folder));
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_spill_folder(options, folder);
    weft_options_set_loss(options, "loss", NULL);
    weft_options_add_anchor(options, "Gradient___w");
    weft_options_spill_classes(options, WEFT_ACTIVATIONS);
    TestRun run;
    MUST(test_run(&run, text_model(MARKED("")), options, NULL));
    ck_assert_str_eq(weft_request_memory_report(run.request).spill_folder, folder);
    ck_assert_int_eq(rmdir(folder), 0); /* so it is empty, while the request still uses its file */
    test_run_free(&run);
    weft_options_free(options);
}

TEST(a_full_disk_is_an_error) {
    WeftOptions *options = training_options();
    weft_options_spill_classes(options, WEFT_OPTIMIZER_STATE);
    weft_options_set_spill_folder(options, ".");
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, 1 << 20});
    MUST_FAIL(train_briefly(table_model, options, &(Outcome){0}), WEFT_IO, "cannot spill");
}
