/* The flags of weft edit. tests/onnx/edit.c has the edits themselves. */
#include "cli/files.h"

#define MODEL "input x f32[n,t,4]; weight w f32[4,6]; h = Tanh(x) name=\"act\"; y = MatMul(h, w); output y"

TEST(edits_combine_and_may_replace_their_file) {
    write_model("m.onnx", MODEL);
    succeeds("printf '\\357\\273\\277cat \\r\\n\\r\\n\\tbig dog\\r\\n\\r\\n' >names.txt");
    ASSERT_CONTAINS(
        succeeds(
            "weft edit m.onnx --cut h --head first --classes 2 --labels names.txt --metadata a=b=c -o m.onnx"),
        "output logits  float32[n,2]");
    const char *out = succeeds("weft info m.onnx");
    ASSERT_CONTAINS(out, "[\"cat\",\"big dog\"]");
    ASSERT_CONTAINS(out, "b=c");
    succeeds(
        "weft edit m.onnx --classes 3 --metadata a= -o m.onnx && ! weft info m.onnx | grep -E 'cat|b=c'");
}

static const struct {
    const char *line, *words;
} refusals[] = {
    {"weft edit m.onnx --classes 2", "-o OUT.onnx"},
    {"weft edit m.onnx -o n.onnx --head none", "--head none needs --classes"},
    {"weft edit m.onnx -o n.onnx --head max --classes 2", "mean, first or none"},
    {"weft edit m.onnx -o n.onnx --mask x", "--mask needs"},
    {"weft edit m.onnx -o n.onnx --cut act", "'act' is a node; the tensor that it gives is 'h'"},
    {"weft edit m.onnx -o n.onnx --metadata key", "KEY=VALUE"},
    {"weft edit m.onnx -o n.onnx --labels absent.txt", "absent.txt"},
    {"echo one >names.txt; weft edit m.onnx -o n.onnx --classes 2 --labels names.txt", "the model has 2"},
    {"printf 'caf\\351' >names.txt; weft edit m.onnx -o n.onnx --labels names.txt", "names.txt is not UTF-8"},
    {"printf 'a\\0b\\0' >names.txt; weft edit m.onnx -o n.onnx --labels names.txt", "names.txt is not UTF-8"},
    {"weft edit m.onnx -o n.onnx --mean 0", "four axes"},
};

TEST_EACH(a_refused_edit_writes_nothing, refusals) {
    write_model("m.onnx", MODEL);
    exits_with(2, refusals[row].line, refusals[row].words);
    succeeds("test ! -e n.onnx");
}

TEST(a_head_is_not_put_on_probabilities) {
    write_model("m.onnx", "input x f32[n,4]; h = Tanh(x); y = Softmax(h); output y");
    exits_with(2, "weft edit m.onnx --head none --classes 2 -o n.onnx", "cut it at 'h'");
}
