#include "cli/files.h"

#include <string.h>

TEST(info_shows_ports_and_operators) {
    write_model("m.onnx", "opset 17; input x f32[batch,3]; weight w f32[2,3]; a = Concat(x, w) axis=0;"
                          "b = Identity(a); y = Identity(b); output y");
    const char *out = succeeds("weft info m.onnx");
    ASSERT_CONTAINS(out, "3 nodes; 1 initializers with 6 elements (24 bytes)");
    ASSERT_CONTAINS(out, "x  float32[batch,3]");
    ASSERT_CONTAINS(out, "2  Identity-17\n       1  Concat-17");
    ASSERT_CONTAINS(out, "Can run: yes");

    const char *name, *first_dim;
    int second_dim, can_run;
    ck_assert(json_unpack(prints_json("weft info m.onnx --json"), "{s[{sss[si]}]sb}", "inputs", "name", &name,
                          "shape", &first_dim, &second_dim, "can_run", &can_run) == 0);
    ck_assert(!strcmp(name, "x") && !strcmp(first_dim, "batch") && second_dim == 3 && can_run);
}

static const char *const commands[] = {"weft info m.onnx", "weft run m.onnx", "weft bench m.onnx"};

TEST_EACH(one_message_names_every_cause, commands) {
    write_model("m.onnx",
                "input x f32[2]; a = Frobnicate(x); b = acme:Mangle(ghost);"
                "ping = Identity(pong); pong = Identity(ping); c = Flatten(x) colour=1; output a b c");
    Outcome outcome = shell("%s", commands[row]);
    ck_assert_int_eq(outcome.status, 2);
    const char *const causes[] = {"Frobnicate", "acme:Mangle", "'ghost'", "cycle", "ping", "pong", "colour"};
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++)
        ASSERT_CONTAINS(outcome.err, causes[i]);
}

TEST(a_truncated_model_is_refused) {
    exits_with(2, "head -c 40000 $SOURCE/data/models/fashion.onnx >m.onnx && weft info m.onnx",
               "m.onnx: truncated");
}

TEST(a_guessed_shape_that_does_not_fit_settles_nothing) {
    write_model("m.onnx", "input x f32[n]; weight s i64[2] = 2 3; y = Reshape(x, s); output y");
    ASSERT_CONTAINS(succeeds("weft info m.onnx"), "Can run: unknown");
    ASSERT_CONTAINS(succeeds("weft info m.onnx --dim n=6"), "Can run: yes");
    exits_with(2, "weft info m.onnx --dim n=5", "Reshape");
}

TEST(names_stay_text) {
    write_model("m.onnx", "input a\xff\x1b\\é f32[1]; output a\xff\x1b\\é");
    const char *name;
    ck_assert(json_unpack(prints_json("weft info m.onnx --json"), "{s[{ss}]}", "inputs", "name", &name) == 0);
    ck_assert_str_eq(name, "a\uFFFD\x1b\\é");
    ck_assert_ptr_null(strchr(succeeds("weft info m.onnx"), '\x1b'));
}

static const struct {
    const char *model, *verdict;
} trainable[] = {
    {"input x f32[n,2]; weight w f32[2,2]; y = MatMul(x, w); output y", "Can train: yes"},
    {"input x f32[n,2]; weight q i8[2,2]; weight s f32[] = 0.1; weight b f32[2]; w = DequantizeLinear(q, s);"
     "y = Gemm(x, w, b); output y",
     "Can train: no\n  its quantized matrices would not move, such as 'q'"},
    {"input x f32[n,2]; weight w f32[2,2]; weight b f32[2]; h = MatMul(x, w); s = Sign(h); y = Add(s, b); output y",
     "Can train: no\n  its matrices would not move, such as 'w'"},
    {"input x f32[1,1,n]; input c bool[]; weight w f32[1,1,3];"
     "y = If(c) then_branch={ p = Conv(x, w); output p } else_branch={ q = Conv(x, w); output q }; output y",
     "Can train: unknown"},
};

TEST_EACH(a_model_can_train_only_if_its_matrices_move, trainable) {
    write_model("m.onnx", trainable[row].model);
    ASSERT_CONTAINS(succeeds("weft info m.onnx"), trainable[row].verdict);
}
