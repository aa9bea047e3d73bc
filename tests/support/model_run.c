/* Running the models of text_model.h, and judging what they give. */
#include "support/text_model.h"

#include "ir/numbers.h"
#include "runtime/request.h"
#include <math.h>
#include <stdio.h>

static WeftStatus feed(const TestRun *run, const char *const inputs[]) {
    uint64_t seed = 42;
    const WeftPort *port;
    for (size_t i = 0; (port = weft_program_input(run->program, i)); i++) {
        if (port->has_default)
            continue;
        WeftShape shape = port->shape;
        shape.rank = MAX(shape.rank, 0);
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = shape.dims[axis] < 0 ? 2 : shape.dims[axis];
        WeftTensor tensor =
            inputs && *inputs ? text_tensor(*inputs++) : random_tensor(port->type, shape, &seed);
        TRY(weft_request_set_input(run->request, port->name, &tensor, &test_error));
    }
    return WEFT_OK;
}

WeftStatus test_run(TestRun *run, WeftModel *model, const WeftOptions *options, const char *const inputs[]) {
    *run = (TestRun){0};
    test_error = (WeftError){0};
    WeftStatus status = weft_compile(model, options, &run->program, &test_error);
    weft_model_free(model);
    TRY(status);
    TRY(weft_request_new(run->program, &run->request, &test_error));
    TRY(feed(run, inputs));
    TRY(weft_request_run(run->request, &test_error));
    return weft_schedule_verify(weft_request_schedule(run->request, NULL), &test_error);
}

void test_run_free(TestRun *run) {
    weft_request_free(run->request);
    weft_program_free(run->program);
    *run = (TestRun){0};
}

const WeftTensor *test_output(const TestRun *run, size_t index) {
    const char *name = weft_program_output_name(run->program, index);
    if (!name) /* a passing ck_assert writes to a file, and this is called for every element */
        ck_abort_msg("there is no output %zu", index);
    return weft_request_output(run->request, name);
}

static void assert_numbers_close(const char *what, const WeftTensor *got, const WeftTensor *want,
                                 double tolerance) {
    size_t count = weft_tensor_elements(want);
    double largest = 1;
    for (size_t i = 0; i < count; i++) {
        double magnitude = fabs(load_double(want->type, want->data, i));
        largest = isfinite(magnitude) ? MAX(largest, magnitude) : largest;
    }
    for (size_t i = 0; i < count; i++) {
        double a = load_double(got->type, got->data, i), b = load_double(want->type, want->data, i);
        bool agree = type_is_float(want->type)
                         ? a == b || (isnan(a) && isnan(b)) || fabs(a - b) <= tolerance * largest
                         : load_int(got->type, got->data, i) == load_int(want->type, want->data, i);
        if (!agree)
            ck_abort_msg("%.1500s: element %zu is %.9g, not %.9g", what, i, a, b);
    }
}

void assert_close(const char *what, const WeftTensor *got, const WeftTensor *want, double tolerance) {
    ck_assert_msg(got->type == want->type && shape_equal(&got->shape, &want->shape),
                  "%.1500s: got %s%s, not %s%s", what, weft_type_name(got->type),
                  shape_text(&got->shape).text, weft_type_name(want->type), shape_text(&want->shape).text);
    if (type_is_numeric(want->type))
        assert_numbers_close(what, got, want, tolerance);
    for (size_t i = 0; want->type == WEFT_STRING && i < weft_tensor_elements(want); i++) {
        const char *a = ((const char **)got->data)[i], *b = ((const char **)want->data)[i];
        ck_assert_msg(same_text(a, b), "%.1500s: element %zu is '%s', not '%s'", what, i, a, b);
    }
    for (size_t i = 0; want->type == WEFT_SEQUENCE && i < weft_tensor_elements(want); i++)
        assert_close(what, (const WeftTensor *)got->data + i, (const WeftTensor *)want->data + i, tolerance);
}

typedef struct {
    Isa isa;
    bool optimize;
    unsigned threads;
} Variant;

static WeftStatus run_variant(TestRun *run, const char *model, const char *const inputs[], Variant variant) {
    static StageObserver verify_each_pass;
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_instruction_set(options, isa_name(variant.isa));
    weft_options_set_optimize(options, variant.optimize);
    weft_options_set_threads(options, variant.threads);
    options->inspect.observer = &verify_each_pass;
    WeftStatus status = test_run(run, text_model("%s", model), options, inputs);
    weft_options_free(options);
    return status;
}

typedef struct {
    char text[1500];
} Label;

static Label label(const char *name, Variant variant) {
    Label result;
    snprintf(result.text, sizeof result.text, "(%s, %s) %.1400s", isa_name(variant.isa),
             variant.optimize ? "optimized" : "not optimized", name);
    return result;
}

static void check_variant(const ModelCase *test, Variant variant) {
    TestRun run;
    Label what = label(test->name, variant);
    WeftStatus status = run_variant(&run, test->model, test->inputs, variant);
    if (starts_with(test->outputs[0], "error: ")) {
        ck_assert_msg(status != WEFT_OK, "%s: it was not refused", what.text);
        const char *words = test->outputs[0] + strlen("error: ");
        ck_assert_msg(strstr(test_error.message, words), "%s: no \"%s\" in: %s", what.text, words,
                      test_error.message);
    } else {
        ck_assert_msg(status == WEFT_OK, "%s: %s", what.text, test_error.message);
        for (size_t i = 0; i < COUNT(test->outputs) && test->outputs[i]; i++) {
            WeftTensor want = text_tensor(test->outputs[i]);
            assert_close(what.text, test_output(&run, i), &want,
                         type_in(want.type, TYPES_HALF) ? 1e-2 : 1e-5);
        }
    }
    test_run_free(&run);
}

void check_model_case(const ModelCase *test) {
    for (Isa isa = 0; isa < ISA_COUNT; isa++)
        for (int optimize = 0; optimize < 2 && isa_available(isa); optimize++)
            check_variant(test, (Variant){isa, optimize, 1});
}

static void must_run(TestRun *run, const char *model, Variant variant) {
    ck_assert_msg(run_variant(run, model, NULL, variant) == WEFT_OK, "%s: %s", test_error.message,
                  label(model, variant).text);
}

void check_variants_agree(const char *model, double tolerance) {
    TestRun plain, alone, together;
    must_run(&plain, model, (Variant){ISA_BASELINE, false, 1});
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_available(isa))
            continue;
        Variant variant = {isa, true, 1};
        must_run(&alone, model, variant);
        must_run(&together, model, (Variant){isa, true, 3});
        for (size_t i = 0; weft_program_output_name(plain.program, i); i++) {
            assert_close(label(model, variant).text, test_output(&alone, i), test_output(&plain, i),
                         tolerance);
            assert_close(label("on three threads", variant).text, test_output(&together, i),
                         test_output(&alone, i), 0);
        }
        test_run_free(&alone);
        test_run_free(&together);
    }
    test_run_free(&plain);
}

int count_planned(const TestRun *run, const char *type) {
    int count = 0;
    EACH_NODE (node, request_first_plan(run->request)->graph)
        count += node_is(node, type) && !node_is_constant(node);
    return count;
}
