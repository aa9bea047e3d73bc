/* Broadcasts and reductions of seeded random shapes, large enough for many tiles, against plain loops. */
#include "ir/numbers.h"
#include "support/text_model.h"
#include <math.h>
#include <stdlib.h>

static Shape random_shape(uint64_t *seed) {
    static const int64_t dims[] = {1, 2, 3, 16, 37, 130, 1100, 40000};
    Shape shape = {1 + test_random_below(seed, 4)};
    do {
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = dims[test_random_below(seed, COUNT(dims))];
    } while (shape_elements(&shape) > 160000);
    return shape;
}

static Shape with_random_ones(Shape shape, uint64_t *seed) {
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = test_random_below(seed, 2) ? 1 : shape.dims[axis];
    return shape;
}

/* The element of `small` that element `index` of `large` meets. */
static size_t broadcast_index(const Shape *large, const Shape *small, int64_t index) {
    int64_t result = 0, stride = 1;
    for (int axis = large->rank - 1; axis >= 0; index /= large->dims[axis--]) {
        result += index % large->dims[axis] % small->dims[axis] * stride;
        stride *= small->dims[axis];
    }
    return (size_t)result;
}

static double broadcast_element(const WeftTensor *x, const Shape *large, int64_t index) {
    return load_double(x->type, x->data, broadcast_index(large, &x->shape, index));
}

static const char *const types[] = {"f32", "f32", "f64", "i32"};

TEST_ROWS(broadcasts_match_plain_loops, 48) {
    uint64_t seed = row;
    Shape full = random_shape(&seed), first = with_random_ones(full, &seed),
          second = with_random_ones(full, &seed);
    const char *type = types[row % COUNT(types)];
    TestRun run;
    MUST(test_run(
        &run,
        text_model("input a %s%s; input b %s%s; input c %s%s; d = Sub(c, a); l = Less(d, b); p = Mul(a, b);"
                   "y = Where(l, c, p); output y a b c",
                   type, shape_text(&first).text, type, shape_text(&second).text, type,
                   shape_text(&full).text),
        NULL, NULL));
    for (int64_t i = 0; i < shape_elements(&full); i++) {
        double x[4];
        for (int k = 0; k < 4; k++)
            x[k] = broadcast_element(test_output(&run, k), &full, i);
        double want = x[3] - x[1] < x[2] ? x[3] : x[1] * x[2];
        if (fabs(x[0] - want) > 1e-6)
            ck_abort_msg("element %ld of %s is %g, not %g", (long)i, shape_text(&full).text, x[0], want);
    }
    test_run_free(&run);
}

TEST_ROWS(reductions_match_plain_loops, 48) {
    uint64_t seed = 1000 + row;
    Shape full = random_shape(&seed), kept = with_random_ones(full, &seed), axes = {0};
    kept.dims[row % kept.rank] = 1;
    for (int axis = 0; axis < full.rank; axis++)
        if (kept.dims[axis] == 1)
            axes.dims[axes.rank++] = axis;
    ShapeText list = shape_text(&axes);
    TestRun run;
    MUST(test_run(
        &run,
        text_model("opset 12; input x %s%s; s = ReduceSum(x) axes=%s; m = ReduceMax(x) axes=%s; output x s m",
                   types[row / 12], shape_text(&full).text, list.text, list.text),
        NULL, NULL));
    size_t results = (size_t)shape_elements(&kept);
    double *sums = calloc(2 * results, sizeof *sums), *largest = sums + results;
    for (size_t i = 0; i < results; i++)
        largest[i] = -INFINITY;
    for (int64_t i = 0; i < shape_elements(&full); i++) {
        size_t at = broadcast_index(&full, &kept, i);
        double x = broadcast_element(test_output(&run, 0), &full, i);
        sums[at] += x;
        largest[at] = fmax(largest[at], x);
    }
    const WeftTensor *s = test_output(&run, 1), *m = test_output(&run, 2);
    for (size_t i = 0; i < results; i++)
        if (fabs(load_double(s->type, s->data, i) - sums[i]) > 3e-4 ||
            load_double(m->type, m->data, i) != largest[i])
            ck_abort_msg("result %zu of %s over %s is wrong", i, shape_text(&full).text, list.text);
    free(sums);
    test_run_free(&run);
}

TEST(threads_and_instruction_sets_agree) {
    check_variants_agree(
        "opset 17; input x f32[70,33,50]; a = ReduceMean(x) axes=[0,2]; b = ReduceMin(x) axes=[1];"
        "c = ReduceMean(x); d = Sub(x, a); e = Mul(d, b); y = Tanh(e); output y c",
        1e-5);
}
