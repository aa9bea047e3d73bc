/* A real job under mpirun, in the views that need no display. */
#include "cli/files.h"

TEST(both_ranks_reach_the_recording_the_trace_and_the_report) {
    write_model("m.onnx", "input x f32[n,100]; weight w f32[100,100]; y = MatMul(x, w); s = Mul(y, y);"
                          "loss = ReduceMean(s); output loss");
    write_npy("x.npy", "f32[16,100]");
    succeeds("timeout 60 mpirun --oversubscribe --allow-run-as-root --mca btl self,vader --bind-to none -n 2 "
             "weft train m.onnx --input x.npy --loss loss --batch 8 --accumulate 2 --steps 3 --threads 1 "
             "--record r.weft --trace t.json");
    ck_assert_str_eq(succeeds("weft events r.weft | grep -c '\"ranks\": 2'"), "3\n");
    ASSERT_CONTAINS(succeeds("grep '\"pid\":2' t.json"), "\"cat\":\"collective\"");
    ASSERT_CONTAINS(succeeds("weft report r.weft -o r.html && cat r.html"), "<td>rank 1</td>");
    exits_with(2, "weft dot r.weft -o g.dot --colour critical-path", "spans several ranks");
}
