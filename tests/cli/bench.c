#include "cli/files.h"

#include <string.h>

TEST(bench_reports_its_figures) {
    write_model("m.onnx", "input x f32[2]; y = Identity(x); output y");
    double median, least, first;
    int runs;
    json_int_t peak;
    ck_assert(json_unpack(prints_json("weft bench m.onnx --seconds 0.05 --json"), "{sfsfsfsisI}", "median_ms",
                          &median, "min_ms", &least, "first_result_ms", &first, "runs", &runs,
                          "peak_rss_bytes", &peak) == 0);
    ck_assert(median >= least && least > 0 && first > 0 && runs >= 3 && peak > 100000);
    ASSERT_CONTAINS(succeeds("weft bench m.onnx --seconds 0"), "; 3 runs");
}

TEST(made_up_indices_are_valid) {
    write_model("m.onnx",
                "input input_ids i64[batch,n]; input token_type_ids i32[batch,n]; input words string[1];"
                "weight vocabulary f32[2,4]; weight kinds f32[1,4]; a = Gather(vocabulary, input_ids);"
                "b = Gather(kinds, token_type_ids); y = Concat(a, b) axis=2; output y words");
    exits_with(0, "weft bench m.onnx --seconds 0 --dim n=5", "taken to be 1: batch (");

    write_npy("ids.npy", "i64[2,3]");
    Outcome outcome = shell("weft bench m.onnx --seconds 0 --input input_ids=ids.npy");
    ck_assert_msg(outcome.status == 0 && !*outcome.err, "the data fixes both dimensions: %s", outcome.err);
}

TEST(an_undeclared_input_is_not_made_up) {
    write_model("m.onnx", "input x; output x");
    exits_with(2, "weft bench m.onnx", "give --input x=FILE");
}

TEST(running_loads_no_large_library) {
    ck_assert_str_eq(succeeds("ldd $(command -v weft) | grep -E 'gvc|cgraph|mpi|gtk|glib|png|jpeg'; true"),
                     "");
}
