/* Gradients against finite differences. These come from the forward pass alone, in float64, and the loss (the
 * mean squared distance from a random target) is computed here. */
#include "ir/numbers.h"
#include "ops/gradient/gradient_node.h"
#include "train/fixtures.h"
#include "train/gradient_rows.h"
#include <stdio.h>

enum { MOST_INPUTS = 8 };

typedef struct {
    char model[1024];
    char names[MOST_INPUTS][2], gradient_names[MOST_INPUTS][16];
    int n_inputs;
} Spelled;

static Spelled spell(const GradientRow *row, WeftType type) {
    Spelled spelled = {0};
    FILE *text = fmemopen(spelled.model, sizeof spelled.model, "w");
    for (const char *shape = row->shapes; shape; shape = strchr(shape + 1, '['), spelled.n_inputs++) {
        char name = spelled.names[spelled.n_inputs][0] = (char)('a' + spelled.n_inputs);
        snprintf(spelled.gradient_names[spelled.n_inputs], 16, "Gradient___%c", name);
        fprintf(text, "input %c f32%.*s; ", name, (int)strcspn(shape, " "), shape);
    }
    fprintf(text, "%s; output y", row->nodes);
    fclose(text);
    for (char *at; type == WEFT_FLOAT64 && (at = strstr(spelled.model, "f32"));) {
        at[1] = '6';
        at[2] = '4';
    }
    return spelled;
}

static WeftOptions *gradient_options(const Spelled *spelled, bool optimize) {
    WeftOptions *options = options_with_loss("mse");
    weft_options_set_optimize(options, optimize);
    for (int i = 0; i < spelled->n_inputs; i++)
        weft_options_add_anchor(options, spelled->gradient_names[i]);
    return options;
}

static WeftTensor converted(const WeftTensor *from, WeftType type) {
    WeftTensor to = random_tensor(type, from->shape, &(uint64_t){1});
    MUST(weft_tensor_convert(from, &to, &test_error));
    return to;
}

/* Random numbers that float32 holds exactly. */
static WeftTensor random_doubles(Shape shape, uint64_t *seed) {
    WeftTensor floats = random_tensor(WEFT_FLOAT32, shape, seed);
    return converted(&floats, WEFT_FLOAT64);
}

static TestRun start(const Spelled *spelled, WeftOptions *options) {
    TestRun run;
    WeftModel *model = text_model("%s", spelled->model);
    MUST(weft_compile(model, options, &run.program, &test_error));
    MUST(weft_request_new(run.program, &run.request, &test_error));
    weft_model_free(model);
    weft_options_free(options);
    return run;
}

static void run_once(const Spelled *spelled, const TestRun *run) {
    request_position(run->request)->step = 0; /* so that dropout repeats */
    ck_assert_msg(weft_request_run(run->request, &test_error) == WEFT_OK, "%s: %s", spelled->model,
                  test_error.message);
}

typedef struct {
    WeftTensor inputs[MOST_INPUTS], slopes[MOST_INPUTS], target;
} Point;

static double loss_at(const Spelled *spelled, const TestRun *run, const WeftTensor *target) {
    run_once(spelled, run);
    const double *y = test_output(run, 0)->data, *wanted = target->data;
    double sum = 0;
    for (size_t i = 0; i < weft_tensor_elements(target); i++)
        sum += (y[i] - wanted[i]) * (y[i] - wanted[i]);
    return sum / (double)weft_tensor_elements(target);
}

static Point finite_differences(const GradientRow *row) {
    static const double h = 1e-6;
    Spelled spelled = spell(row, WEFT_FLOAT64);
    WeftOptions *options = options_with_loss(NULL);
    weft_options_set_optimize(options, false);
    TestRun run = start(&spelled, options);
    Point point;
    uint64_t seed = 7;
    for (int i = 0; i < spelled.n_inputs; i++) {
        point.inputs[i] = random_doubles(weft_program_input(run.program, (size_t)i)->shape, &seed);
        point.slopes[i] = converted(&point.inputs[i], WEFT_FLOAT64);
        MUST(weft_request_set_input(run.request, spelled.names[i], &point.inputs[i], &test_error));
    }
    run_once(&spelled, &run);
    point.target = random_doubles(test_output(&run, 0)->shape, &seed);
    for (int i = 0; i < spelled.n_inputs; i++)
        for (size_t k = 0; k < weft_tensor_elements(&point.inputs[i]); k++) {
            double *x = (double *)point.inputs[i].data + k, middle = *x;
            *x = middle + h;
            double above = loss_at(&spelled, &run, &point.target);
            *x = middle - h;
            ((double *)point.slopes[i].data)[k] = (above - loss_at(&spelled, &run, &point.target)) / (2 * h);
            *x = middle;
        }
    test_run_free(&run);
    return point;
}

static void check_gradients(const GradientRow *row, const Point *point, WeftType type, bool optimize,
                            Isa isa) {
    Spelled spelled = spell(row, type);
    WeftOptions *options = gradient_options(&spelled, optimize);
    weft_options_set_instruction_set(options, isa_name(isa));
    TestRun run = start(&spelled, options);
    for (int i = 0; i <= spelled.n_inputs; i++) {
        bool is_target = i == spelled.n_inputs;
        WeftTensor fed = converted(is_target ? &point->target : &point->inputs[i], type);
        MUST(weft_request_set_input(run.request, is_target ? "target" : spelled.names[i], &fed, &test_error));
    }
    run_once(&spelled, &run);
    MUST(weft_schedule_verify(weft_request_schedule(run.request, NULL), &test_error));
    for (int i = 0; i < spelled.n_inputs; i++) {
        char what[1200];
        snprintf(what, sizeof what, "d/d%s, %s, %s: %s", spelled.names[i], isa_name(isa),
                 optimize ? "optimized" : "plain", spelled.model);
        WeftTensor want = converted(&point->slopes[i], type);
        assert_close(what, weft_request_output(run.request, spelled.gradient_names[i]), &want,
                     type == WEFT_FLOAT64 ? 1e-7 : 1e-5);
    }
    test_run_free(&run);
}

TEST_ROWS(gradient_is_the_slope, (int)n_gradient_rows) {
    Point point = finite_differences(&gradient_rows[row]);
    check_gradients(&gradient_rows[row], &point, WEFT_FLOAT64, false, ISA_BASELINE);
    check_gradients(&gradient_rows[row], &point, WEFT_FLOAT64, true, ISA_BASELINE);
    check_gradients(&gradient_rows[row], &point, WEFT_FLOAT32, false, ISA_BASELINE);
    for (Isa isa = 0; isa < ISA_COUNT; isa++)
        if (isa_available(isa))
            check_gradients(&gradient_rows[row], &point, WEFT_FLOAT32, true, isa);
}

/* Those that no row can have: one needs replicas, a tensor whose gradient is watched, or
 * a gradient that is not the slope. */
static bool is_checked_elsewhere(const OpDef *op) {
    return op->spans_replicas || same_text(op->type, "GradientTap") || same_text(op->type, "StraightThrough");
}

TEST(every_differentiable_primitive_has_a_row) {
    SCOPED_ARENA(scratch);
    Map seen = {0};
    for (size_t i = 0; i < n_gradient_rows; i++) {
        Spelled spelled = spell(&gradient_rows[i], WEFT_FLOAT32);
        WeftOptions *options = gradient_options(&spelled, false);
        weft_options_set_loss(options, "total", NULL);
        Staged *staged = stage_model(arena_printf(&scratch, "%s; total = ReduceSum(y)", spelled.model),
                                     options, STAGE_DIFFERENTIATED);
        EACH_NODE (node, staged->graph)
            if (gradient_forward(node))
                map_store(&scratch, &seen, hash_pointer(gradient_forward(node)->op), node);
        staged_free(staged);
    }
    WeftError missing = {0};
    const OpDef *op;
    for (size_t i = 0; (op = op_at(i)); i++)
        if (op->grad && !is_checked_elsewhere(op) && !map_find(&seen, hash_pointer(op)))
            error_append(&missing, WEFT_INVALID, "%s:%s", op->domain ? op->domain : "", op->type);
    ck_assert_msg(missing.status == WEFT_OK, "no row of gradient_rows.c differentiates %s", missing.message);
}
