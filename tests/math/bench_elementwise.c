/* What one thread takes for each element of the element-wise work and the reductions that networks do. */
#include "base/clock.h"
#include "base/common.h"
#include "support/text_model.h"
#include <stdio.h>

enum { ELEMENTS = 64 * 32 * 32, RUNS = 200 }; /* small enough for the second-level cache */

static const char *const formulas[] = {
    "y = Relu(x)",
    "y = Gelu(x)",
    "y = Gelu(x) approximate=\"tanh\"",
    "y = Swish(x)",
    "y = Sin(x)",
    "weight b f32[32]; y = Add(x, b)",
    "weight b f32[64,1,1]; y = Mul(x, b)",
    "weight b f32[] = 2; m = Mul(x, b); a = Add(m, x); y = Relu(a)",
    "weight b f32[] = 0; n = IsNaN(x); y = Where(n, b, x)",
    "y = Cast(x) to=10",
    "y = DynamicQuantizeLinear(x)",
    "weight r f32[] = 0.1; weight on bool[] = 1; y = Dropout(x, r, on)",
    "weight a i64[1] = 0; y = ReduceSum(x, a)",
    "weight a i64[2] = 0 1; y = ReduceSum(x, a)",
    "weight a i64[2] = 1 2; y = ReduceMean(x, a)",
    "weight a i64[1] = 2; y = ReduceMean(x, a)",
    "y = ArgMax(x) axis=2",
    "i = Cast(x) to=7; y = Add(i, i)",
};

TEST_EACH(time_formulas, formulas) {
    WeftOptions *one_thread;
    MUST(weft_options_new(&one_thread, &test_error));
    weft_options_set_threads(one_thread, 1);
    TestRun run;
    MUST(test_run(&run, text_model("input x f32[64,32,32]; %s; output y", formulas[row]), one_thread, NULL));
    weft_options_free(one_thread);
    uint64_t best = UINT64_MAX;
    for (int i = 0; i < RUNS; i++) {
        uint64_t start = clock_ns();
        WeftStatus status = weft_request_run(run.request, &test_error);
        best = MIN(best, clock_ns() - start);
        MUST(status);
    }
    printf("%6.3f ns  %s\n", (double)best / ELEMENTS, formulas[row]);
    test_run_free(&run);
}
