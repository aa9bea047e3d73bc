/* How `weft run` finds its inputs and writes its outputs. */
#include "cli/files.h"

#include <string.h>

static void write_pair(void) {
    write_model("m.onnx", "input a f32[n]; input b f32[m]; both = Concat(a, b) axis=0; y = Identity(both);"
                          "size = Size(both); output y size");
    write_npy("a.npy", "f32[2] = 1 2");
    write_npy("b.npy", "f32[1] = 3");
    write_npy("unused.npy", "u8[1]");
    write_npy("arr_0.npy", "f32[1] = 3");
    write_zip("stored.npz", false, (const char *[]){"unused.npy", "b.npy", "a.npy", NULL});
    write_zip("packed.npz", true, (const char *[]){"a.npy", "b.npy", NULL});
    write_zip("nameless.npz", false, (const char *[]){"arr_0.npy", NULL});
    write_zip("other.npz", false, (const char *[]){"unused.npy", "arr_0.npy", NULL});
    succeeds("mkdir set && cp a.npy lr=1.npy");
    write_pb("set/input_0.pb", "f32[2] = 1 2");
    write_pb("set/input_1.pb", "f32[1] = 3");
}

static const char *const ways[] = {
    "weft run m.onnx -o out --input b=b.npy --input a=a.npy",
    "weft run m.onnx -o out --input a.npy --input b.npy",
    "weft run m.onnx -o out --input stored.npz",
    "weft run m.onnx -o out --input packed.npz",
    "weft run m.onnx -o out/ --input set",
    "weft run m.onnx -o out --input a=stored.npz --input b=other.npz:arr_0",
    "weft run m.onnx -o out --input a=lr=1.npy --input nameless.npz",
    "weft run m.onnx -o out --input lr=1.npy --input b=set/input_1.pb",
    "gzip a.npy && cat b.npy | weft run m.onnx -o out --input a=a.npy.gz --input b=/dev/stdin",
};

TEST_EACH(inputs_are_found, ways) {
    write_pair();
    ck_assert_str_eq(succeeds(ways[row]), "");
    assert_pb("out/output_0.pb", "f32[3] = 1 2 3");
    assert_pb("out/output_1.pb", "i64[] = 3");
}

static const struct {
    const char *line, *words;
} refusals[] = {
    {"weft run m.onnx", "no data is given for 'a' float32[n], 'b' float32[m]"},
    {"weft run m.onnx -i c=a.npy", "no input 'c'; it has 'a'"},
    {"weft run m.onnx -i a=absent.npy", "absent.npy: cannot open it: No such file"},
    {"weft run m.onnx -i a=set", "a folder"},
    {"weft run m.onnx -i stored.npz -i a=b.npy", "'a' is given twice"},
    {"weft run m.onnx -i stored.npz -i a.npy", "no input is left"},
    {"weft run m.onnx -i other.npz", "no key of other.npz (unused, arr_0) names an input"},
    {"weft run m.onnx -i a=other.npz", "other.npz:KEY; it has unused, arr_0"},
    {"weft run m.onnx -i .", "no input_0.pb"},
    {"cp set/input_1.pb set/input_2.pb && weft run m.onnx -i set", "input_2.pb is one too many"},
    {"weft run m.onnx -i set --anchor nowhere", "nowhere"},
    {"weft run absent.onnx -o absent/out.npz", "there is no folder absent/"},
    {"weft run absent.onnx -o absent/out", "there is no folder absent/"},
    {"touch a.txt; weft run m.onnx -i set -o a.txt", "a.txt is a file"},
};

TEST_EACH(mistakes_are_named, refusals) {
    write_pair();
    exits_with(2, refusals[row].line, refusals[row].words);
}

TEST(an_npz_gets_outputs_and_anchors) {
    write_pair();
    write_model("echo.onnx", "input both f32[3]; input size i64[]; output both size");
    succeeds(
        "weft run m.onnx -i set --anchor both --anchor y -o out.npz && weft run echo.onnx -i out.npz -o out");
    assert_pb("out/output_0.pb", "f32[3] = 1 2 3");
    assert_pb("out/output_1.pb", "i64[] = 3");
}

TEST(an_npz_holds_strings_sequences_and_types_that_numpy_lacks) {
    write_model("m.onnx",
                "weight s string[2] = \"é\" \"warp\"; weight h bf16[1] = 1.5; weight q int4[1] = -3;"
                "list = SequenceConstruct(h, h); output s list q");
    write_model("echo.onnx", "input s; input list/1; input q; output s list/1 q");
    succeeds("weft run m.onnx -o out.npz && weft run echo.onnx -i out.npz -o out");
    assert_pb("out/output_0.pb", "string[2] = \"é\" \"warp\"");
    assert_pb("out/output_1.pb", "f32[1] = 1.5");
    assert_pb("out/output_2.pb", "i8[1] = -3");
    ASSERT_CONTAINS(succeeds("weft run m.onnx"), "\"é\" \"warp\"\nlist");
}

TEST(outputs_are_summarized) {
    write_model("m.onnx", "input x f32[n]; output x");
    write_npy("x.npy", "f32[4] = 1 -2 nan 7");
    ck_assert_str_eq(succeeds("weft run m.onnx -i x.npy"),
                     "x  float32[4]  min -2  mean 2  max 7  (1 not finite)\n    1 -2 nan 7\n");
    double mean;
    int not_finite;
    ck_assert(json_unpack(prints_json("weft run m.onnx -i x.npy --json"), "{s[{sfsi}]}", "outputs", "mean",
                          &mean, "not_finite", &not_finite) == 0);
    ck_assert(mean == 2 && not_finite == 1);
}

TEST(a_failed_write_keeps_the_old_file) {
    write_model("m.onnx", "weight w f32[9000]; output w");
    exits_with(2, "echo old >out.npz; ulimit -f 8; weft run m.onnx -o out.npz", "File too large");
    ck_assert_str_eq(succeeds("cat out.npz; ls -A | grep weft; true"), "old\n");
}

TEST(an_only_output_may_be_written_as_npy) {
    write_model("m.onnx", "input x f32[2]; h = Neg(x); y = Relu(h); output y");
    write_npy("x.npy", "f32[2] = -3 4");
    write_npy("wanted.npy", "f32[2] = 3 0");
    succeeds("weft run m.onnx -i x.npy -o y.npy && test -f y.npy");
    succeeds("tail -c 8 y.npy >got && tail -c 8 wanted.npy | cmp - got");
    exits_with(2, "weft run m.onnx -i x.npy --anchor h -o y.npy", "not a single array");
}
