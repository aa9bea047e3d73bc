/* Shapes that depend on values: plans that are tied to their inputs, and plans that are cut. */
#include "runtime/request.h"
#include "support/text_model.h"

static const ModelCase cases[] = {
    {"a shape that is an input",
     "input x f32[6]; input s i64[2]; y = Reshape(x, s); output y",
     {"f32[6] = 1 2 3 4 5 6", "i64[2] = 3 2"},
     {"f32[3,2] = 1 2 3 4 5 6"}},
    {"a shape from a large input",
     "input mask i64[40]; weight one f32[] = 1; n = ReduceSum(mask); y = Expand(one, n); s = Shape(y); output s",
     {"i64[40] = 2"},
     {"i64[1] = 80"}},
    {"values cross two cuts",
     "input x f32[4]; d = Neg(x); at = NonZero(x); g = Gather(d, at); again = NonZero(g); n = Size(again); e = Add(d, x); output n g d e",
     {"f32[4] = 0 3 0 5"},
     {"i64[] = 4", "f32[1,2] = -3 -5", "f32[4] = 0 -3 0 -5", "f32[4] = 0"}},
    {"a derived weight is needed on both sides of a cut",
     "input x i64[3]; weight w f32[2000] = 2; v = Neg(w); before = Gather(v, x); at = NonZero(x); after = Gather(v, at); output before after",
     {"i64[3] = 0 7 9"},
     {"f32[3] = -2", "f32[1,2] = -2"}},
    {"inputs and weights as outputs",
     "input x f32[2]; weight w f32[2] = 5 6; at = NonZero(w); output x w at x",
     {"f32[2] = 1 2"},
     {"f32[2] = 1 2", "f32[2] = 5 6", "i64[1,2] = 0 1", "f32[2] = 1 2"}},
    {"a failure after a cut names its node",
     "input x f32[2]; at = NonZero(x); y = Reshape(x, at) name=\"late\"; output y",
     {"f32[2] = 0 0"},
     {"error: node 'late' (Reshape)"}},
};

TEST_EACH(shapes_may_depend_on_values, cases) {
    check_model_case(&cases[row]);
}

TEST(a_plan_follows_the_values_that_it_is_tied_to) {
    TestRun run;
    MUST(test_run(&run, text_model("input x f32[6]; input s i64[2]; y = Reshape(x, s); output y"), NULL,
                  (const char *[]){"f32[6]", "i64[2] = 3 2", NULL}));
    int64_t dims[2] = {3, 2};
    MUST(weft_request_set_input(run.request, "s", &(WeftTensor){WEFT_INT64, {1, {2}}, dims}, &test_error));
    for (int round = 0; round < 4; round++) {
        SWAP(dims[0], dims[1]);
        MUST(weft_request_run(run.request, &test_error));
        ck_assert_int_eq(test_output(&run, 0)->shape.dims[0], dims[0]);
    }
    ck_assert_uint_eq(plans_made(run.program), 2);
    test_run_free(&run);
}
