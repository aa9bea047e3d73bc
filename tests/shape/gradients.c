/* The gradient of every mode and expansion, against central differences in float64. */
#include "support/text_model.h"
#include <math.h>
#include <string.h>
#include <weft/train.h>

#define PADS "weight p i64[4] = 1 4 -1 2;"
#define ELEMENTS "weight i i64[3,4] = 0 0 1 -1 2 0 2 1 0 1 1 1; u = Sin(x);"
#define WINDOW                                                                                               \
    "weight o i32[1] = 1; u = ai.graphcore:DynamicSlice(x, o) axes=[0] sizes=[2]; v = Sin(u); weight z i32[1] = 0;"

/* Each makes y from x, which is f64[3,4]. */
/* clang-format off */
static const char *const cases[] = {
    "weight s i64[3] = 2 3 2; r = Reshape(x, s); y = Transpose(r) perm=[1,2,0]",
    "weight s i64[2] = 1 3; weight e i64[2] = 3 0; weight t i64[2] = 1 -2; y = Slice(x, s, e, , t)",
    "weight e f64[0]; a, b, c = Split(x) num_outputs=3; y = Concat(c, e, a, c) axis=1",
    "weight r i64[2] = 2 3; y = Tile(x, r)",
    "weight s i64[3] = 2 1 1; y = Expand(x, s)",
    PADS "v = ReduceMean(x) keepdims=0; y = Pad(x, p, v)",
    PADS "y = Pad(x, p) mode=\"reflect\"",
    PADS "y = Pad(x, p) mode=\"edge\"",
    PADS "y = Pad(x, p) mode=\"wrap\"",
    "weight i i64[2,2] = 3 0 -1 1; y = Gather(x, i) axis=1",
    ELEMENTS "y = GatherElements(x, i)",
    "weight i i64[3,2,1] = 0 0 1 3 2 -2; y = GatherND(x, i) batch_dims=1",
    "weight i i64[3,1] = 2 0 1; u = Sin(x); weight n i64[4] = 0 0 1 0; d = Pad(x, n); y = ScatterND(d, i, u)",
    ELEMENTS "y = ScatterElements(x, i, u) reduction=\"add\"",
    ELEMENTS "y = ScatterElements(x, i, u) reduction=\"mean\"",
    ELEMENTS "y = ScatterElements(x, i, u) reduction=\"max\"",
    ELEMENTS "y = ScatterElements(x, i, u) reduction=\"mul\"",
    ELEMENTS "y = ScatterElements(u, i, x) reduction=\"mul\"",
    "weight k i64[1] = 2; y = TopK(x, k)",
    "y = ai.graphcore:ReduceMedian(x) axes=[1]",
    "y = Trilu(x)",
    "weight n i64[4] = 3 2 1 0; y = ReverseSequence(x, n)",
    WINDOW "y = ai.graphcore:DynamicUpdate(x, z, v) axes=[0] sizes=[2]",
    ("weight p i64[] = 1; s = SplitToSequence(x) keepdims=0; a = SequenceAt(s, p); t = SequenceErase(s); v = Sin(a);"
     "u = SequenceInsert(t, v, p); y = ConcatFromSequence(u) axis=-1 new_axis=1"),
    "v = Sin(x); s = SequenceConstruct(x, v); y = ConcatFromSequence(s) axis=0",
};
/* clang-format on */

static double loss_of(WeftRequest *request) {
    MUST(weft_request_run(request, &test_error));
    return *(const double *)weft_request_output(request, "loss")->data;
}

TEST_EACH(match_finite_differences, cases) {
    const double step = 1e-6;
    double x[12] = {0.3, -0.7, 0, 0.9, -0.2, 0.5, 0.8, -0.4, 0.1, -0.9, 0.6, -0.55}, gradient[12];
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_loss(options, "loss", NULL);
    weft_options_add_anchor(options, "Gradient___x");

    /* A running sum gives each element a weight of its own. */
    WeftModel *model = text_model("input x f64[3,4]; %s; weight all i64[1] = -1; weight first i64[] = 0;"
                                  "flat = Reshape(y, all); sums = CumSum(flat, first); waves = Sin(sums);"
                                  "loss = ReduceSum(waves) keepdims=0; output loss",
                                  cases[row]);
    TestRun run;
    MUST(test_run(&run, model, options, (const char *const[]){"f64[3,4] = 0.1", NULL}));
    MUST(weft_request_set_input(run.request, "x", &(WeftTensor){WEFT_FLOAT64, {2, {3, 4}}, x}, &test_error));
    loss_of(run.request);
    memcpy(gradient, weft_request_output(run.request, "Gradient___x")->data, sizeof gradient);
    for (int i = 0; i < 12; i++) {
        double middle = x[i];
        x[i] = middle + step;
        double above = loss_of(run.request);
        x[i] = middle - step;
        double slope = (above - loss_of(run.request)) / (2 * step);
        x[i] = middle;
        ck_assert_msg(fabs(slope - gradient[i]) < 1e-5, "%s: element %d is %g, not %g", cases[row], i,
                      gradient[i], slope);
    }
    test_run_free(&run);
    weft_options_free(options);
}
