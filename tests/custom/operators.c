/* Operators that a program registers itself. */
#include "support/text_model.h"

#include <stdio.h>
#include <string.h>

static WeftStatus complain(WeftError *error, const char *words) {
    snprintf(error->message, sizeof error->message, "%s", words);
    return WEFT_INVALID;
}

/* Gives x[i] / x[i + 1] and, as a second output, x[i] squared, for the first `count` elements. Its name is
 * that of an operator which weft would drop. */
static WeftStatus ratio_shape(const WeftCall *call, WeftTensor outputs[], WeftError *error) {
    int64_t count = *(const int64_t *)call->inputs[1].data;
    if (count >= call->inputs[0].shape.dims[0])
        return complain(error, "the count is too large");
    for (size_t i = 0; i < call->n_outputs; i++)
        outputs[i] = (WeftTensor){call->inputs[0].type, {1, {count}}};
    return WEFT_OK;
}

static size_t ratio_tiles(const WeftCall *call) {
    return (size_t)call->outputs[0].shape.dims[0];
}

static size_t ratio_scratch(const WeftCall *call) {
    return sizeof(float);
}

static WeftStatus ratio_run(const WeftCall *call, size_t i, void *scratch, WeftError *error) {
    const float *x = call->inputs[0].data;
    if (x[i + 1] == 0)
        return complain(error, call->context);
    const WeftOperatorAttribute *shifts = weft_call_attribute(call, "shifts");
    *(float *)scratch = x[i] / x[i + 1] + (float)(shifts ? shifts->ints[i % shifts->count] : 0);
    ((float *)call->outputs[0].data)[i] = *(float *)scratch;
    if (call->n_outputs > 1)
        ((float *)call->outputs[1].data)[i] = x[i] * x[i];
    return WEFT_OK;
}

static WeftStatus ratio_gradient(const WeftCall *call, size_t tile, void *scratch, WeftError *error) {
    const float *x = call->inputs[0].data, *y = call->outputs[0].data;
    const float *of_ratio = call->output_gradients[0].data, *of_square = call->output_gradients[1].data;
    float *dx = memset(call->input_gradient->data, 0, weft_tensor_bytes(call->input_gradient));
    for (size_t i = 0; i < ratio_tiles(call); i++) {
        dx[i] += of_ratio[i] / x[i + 1] + of_square[i] * 2 * x[i];
        dx[i + 1] -= of_ratio[i] * y[i] / x[i + 1];
    }
    return WEFT_OK;
}

static const WeftOperator ratio = {
    .domain = "test",
    .type = "Identity",
    .inputs = 2,
    .outputs = 2,
    .attributes = "shifts:ints",
    .shape = ratio_shape,
    .shape_inputs = 1 << 1,
    .kernel = {ratio_run, ratio_tiles, ratio_scratch},
    .gradient = {ratio_gradient},
    .gradient_reads_outputs = true,
    .context = "it cannot divide by 0",
};

static WeftStatus run_with(const WeftOperator *op, const char *loss, const char *model,
                           const char *const inputs[], TestRun *run) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_add_operator(options, op);
    weft_options_set_loss(options, loss, NULL);
    if (loss)
        weft_options_add_anchor(options, "Gradient___x");
    WeftStatus status = test_run(run, text_model("%s", model), options, inputs);
    weft_options_free(options);
    return status;
}

#define TAKES(type) "input x " type "[4]; input n i64[];"
#define ONE_OUTPUT "y = test:Identity(x, n); output y"

static const ModelCase cases[] = {
    {"a shape from data", TAKES("f32") ONE_OUTPUT, {"f32[4] = 8 4 1 2", "i64[] = 2"}, {"f32[2] = 2 4"}},
    {"attributes and outputs",
     TAKES("f32") "y, z = test:Identity(x, n) shifts=[10,20]; output y z",
     {"f32[4] = 8 4 1 2", "i64[] = 3"},
     {"f32[3] = 12 24 10.5", "f32[3] = 64 16 1"}},
    {"float16 is widened", TAKES("f16") ONE_OUTPUT, {"f16[4] = 8 4 1 2", "i64[] = 2"}, {"f16[2] = 2 4"}},
    {"nothing to do", TAKES("f32") ONE_OUTPUT, {"f32[4] = 0", "i64[] = 0"}, {"f32[0]"}},
    {"constants", "weight x f32[4] = 8 4 1 2; weight n i64[] = 1;" ONE_OUTPUT, {0}, {"f32[1] = 2"}},
    {"in a body",
     TAKES("f32") "input c bool[]; r = If(c) then_branch={" ONE_OUTPUT
                  "} else_branch={z = Neg(x); output z}; output r",
     {"f32[4] = 8 4 1 2", "i64[] = 1", "bool[] = 1"},
     {"f32[1] = 2"}},
    {"a bad shape", TAKES("f32") ONE_OUTPUT, {"f32[4] = 1", "i64[] = 4"}, {"error: the count is too large"}},
    {"a negative shape", TAKES("f32") ONE_OUTPUT, {"f32[4] = 1", "i64[] = -1"}, {"error: negative"}},
    {"bad data", TAKES("f32") ONE_OUTPUT, {"f32[4] = 0", "i64[] = 2"}, {"error: it cannot divide by 0"}},
    {"a missing input", "input x f32[4]; y = test:Identity(x); output y", {0}, {"error: input 1 is missing"}},
    {"an unknown attribute",
     TAKES("f32") "y = test:Identity(x, n) a=1; output y",
     {0},
     {"error: unknown attribute 'a'"}},
};

TEST_EACH(an_operator_runs_or_says_why_not, cases) {
    const ModelCase *test = &cases[row];
    TestRun run;
    WeftStatus status = run_with(&ratio, NULL, test->model, test->inputs, &run);
    if (strncmp(test->outputs[0], "error: ", 7) == 0) {
        ck_assert_int_ne(status, WEFT_OK);
        ASSERT_CONTAINS(test_error.message, test->outputs[0] + 7);
    } else {
        MUST(status);
        for (size_t i = 0; test->outputs[i]; i++) {
            WeftTensor wanted = text_tensor(test->outputs[i]);
            assert_close(test->name, test_output(&run, i), &wanted, 0);
        }
    }
    test_run_free(&run);
}

#define SUM_OF(output)                                                                                       \
    "weight x f32[3] = 8 4 1; weight n i64[] = 2; y, z = test:Identity(x, n); loss = ReduceSum(" output      \
    ") keepdims=0; output loss"

static const struct {
    const char *model, *gradient;
} gradients[] = {{SUM_OF("y"), "f32[3] = 0.25 0.5 -4"}, {SUM_OF("z"), "f32[3] = 16 8 0"}};

TEST_EACH(an_output_without_a_gradient_gets_zeros, gradients) {
    TestRun run;
    MUST(run_with(&ratio, "loss", gradients[row].model, NULL, &run));
    WeftTensor wanted = text_tensor(gradients[row].gradient);
    assert_close("gradient", weft_request_output(run.request, "Gradient___x"), &wanted, 0);
    test_run_free(&run);
}

TEST(without_a_gradient_it_does_not_train) {
    WeftOperator op = ratio;
    op.gradient.run = NULL;
    TestRun run;
    MUST_FAIL(run_with(&op, "loss", SUM_OF("y"), NULL, &run), WEFT_UNSUPPORTED,
              "(test:Identity) has no gradient");
    test_run_free(&run);
}

static const struct {
    WeftOperator op;
    const char *words;
} faults[] = {
    {{"ai.onnx", "Relu", .shape = ratio_shape, .kernel = {ratio_run}}, "replace one of weft's own"},
    {{"weft", "New", .shape = ratio_shape, .kernel = {ratio_run}}, "replace one of weft's own"},
    {{"test", "New", .shape = ratio_shape}, "a shape function and a kernel"},
    {{"test", "New", 9, 8, .shape = ratio_shape, .kernel = {ratio_run}}, "more than 16"},
    {{"test", "New", .attributes = "a:i body:g", .shape = ratio_shape, .kernel = {ratio_run}}, "NAME:KIND"},
    {{"test"}, "no type"},
};

TEST_EACH(a_faulty_operator_is_refused, faults) {
    TestRun run;
    MUST_FAIL(run_with(&faults[row].op, NULL, "input x f32[1]; output x", NULL, &run), WEFT_INVALID,
              faults[row].words);
    test_run_free(&run);
}
