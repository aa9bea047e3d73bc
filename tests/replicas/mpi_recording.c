/* Real jobs under mpirun, in the views that need no display. */
#include "cli/files.h"

#include <stdlib.h>

#define TWO_RANKS                                                                                            \
    "timeout 60 mpirun --oversubscribe --allow-run-as-root --mca btl self,vader --bind-to none -n 2 "
#define TRAIN                                                                                                \
    "weft train m.onnx --input x.npy --loss loss --batch 8 --accumulate 2 --steps 3 --threads 1 "            \
    "--gradient-norm --trace t.json --record r.weft "

static double last_norm(void) {
    return strtod(succeeds("weft events r.weft | grep -o 'norm\": [^,}]*' | tail -1 | cut -d' ' -f2"), NULL);
}

static const struct {
    const char *flags, *second_rank;
} jobs[] = {{"", "<td>rank 1</td>"}, {"--stages 2", "<td>rank 1, stage 1</td>"}};

TEST_EACH(both_ranks_reach_the_recording_the_trace_and_the_report, jobs) {
    write_model("m.onnx", "input x f32[n,50]; weight w f32[50,50]; weight v f32[50,50]; h = MatMul(x, w)\n"
                          "a = Tanh(h); y = MatMul(a, v); s = Mul(y, y); loss = ReduceMean(s); output loss");
    write_npy("x.npy", "f32[16,50]");
    succeeds(TRAIN);
    double alone = last_norm();
    ck_assert_int_eq(shell(TWO_RANKS TRAIN "%s", jobs[row].flags).status, 0);
    ck_assert_double_eq_tol(last_norm(), alone, 1e-4 * alone);
    ck_assert_str_eq(succeeds("weft events r.weft | grep -c '\"ranks\": 2'"), "3\n");
    ASSERT_CONTAINS(succeeds("grep '\"pid\":2' t.json"), "\"cat\":\"backward\"");
    ASSERT_CONTAINS(succeeds("weft report r.weft -o r.html && cat r.html"), jobs[row].second_rank);
    exits_with(2, "weft dot r.weft -o g.dot --colour critical-path", "spans several ranks");
}
