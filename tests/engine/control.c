#include "runtime/request.h"
#include "support/text_model.h"

#define BRANCHES                                                                                             \
    "y = If(c) then_branch={ t = Neg(x); output t } else_branch={ e = Concat(x, x) axis=0; output e }; output y"
#define COUNTING "body={ input i i64[]; input go bool[]; input s; n = Add(s, step); output go n n }"

static const ModelCase cases[] = {
    {"If on an input",
     "input c bool[]; input x f32[2];" BRANCHES,
     {"bool[] = 1", "f32[2] = 1 2"},
     {"f32[2] = -1 -2"}},
    {"If on a computed value",
     "input n i64[]; input x f32[2]; weight z i64[] = 0; c = Greater(n, z);" BRANCHES,
     {"i64[] = -1", "f32[2] = 1 2"},
     {"f32[4] = 1 2 1 2"}},
    {"If refuses two conditions", "input c bool[2]; input x f32[2];" BRANCHES, {0}, {"error: one number"}},
    {"If with a branch that has to be cut",
     "input c bool[]; input x f32[3]; y = If(c) then_branch={ t = NonZero(x); output t } else_branch={ output x }; output y",
     {"bool[] = 1", "f32[3] = 5 0 7"},
     {"i64[1,2] = 0 2"}},
    {"Loop carries and stacks",
     "input m i64[]; input s0 f32[2]; weight step f32[2] = 1 10; last, all = Loop(m, , s0) " COUNTING
     "; output last all",
     {"i64[] = 3", "f32[2] = 0"},
     {"f32[2] = 3 30", "f32[3,2] = 1 10 2 20 3 30"}},
    {"Loop of no trips",
     "input m i64[]; input s0 f32[2]; weight step f32[2] = 1; last, all = Loop(m, , s0) " COUNTING
     "; output last",
     {"i64[] = 0", "f32[2] = 4 5"},
     {"f32[2] = 4 5"}},
    {"Loop while a condition holds",
     "input go0 bool[]; input s0 f32[]; weight limit f32[] = 100;"
     "last = Loop(, go0, s0) body={ input i; input go; input s; n = Add(s, s); more = Less(n, limit); output more n }; output last",
     {"bool[] = 1", "f32[] = 1"},
     {"f32[] = 128"}},
    {"Loop swaps its carried values",
     "input m i64[]; input a0 i64[]; input b0 i64[];"
     "a1, b1 = Loop(m, , a0, b0) body={ input i; input go; input a; input b; c = Add(a, b); output go b c }; output a1 b1",
     {"i64[] = 10", "i64[] = 0", "i64[] = 1"},
     {"i64[] = 55", "i64[] = 89"}},
    {"Loop with a value that grows",
     "input m i64[]; input s0 f32[1]; last = Loop(m, , s0) body={ input i; input go; input s; n = Concat(s, s) axis=0; output go n }; output last",
     {"i64[] = 2", "f32[1] = 7"},
     {"f32[4] = 7"}},
    {"Loop refuses a scan output that changes shape",
     "input m i64[]; input s0 f32[1]; last, all = Loop(m, , s0) body={ input i; input go; input s; n = Concat(s, s) axis=0; output go n n }; output all",
     {"i64[] = 2"},
     {"error: changes from float32[2] to float32[4]"}},
    {"Scan backwards along an inner axis",
     "input s0 f32[2]; input x f32[2,3]; last, all = Scan(s0, x) num_scan_inputs=1 scan_input_axes=[1] scan_input_directions=[1] "
     "scan_output_axes=[-1] body={ input s; input e; n = Add(s, e); output n n }; output last all",
     {"f32[2] = 0", "f32[2,3] = 1 2 3 10 20 30"},
     {"f32[2] = 6 60", "f32[2,3] = 3 5 6 30 50 60"}},
    {"Scan of opset 8 pads short samples",
     "opset 8; input n i64[2]; input s0 f32[2,1]; input x f32[2,2,1];"
     "last, all = Scan(n, s0, x) num_scan_inputs=1 body={ input s; input e; t = Add(s, e); output t t }; output last all",
     {"i64[2] = 2 1", "f32[2,1] = 0", "f32[2,2,1] = 1 2 3 4"},
     {"f32[2,1] = 3 3", "f32[2,2,1] = 1 3 3 0"}},
    {"SequenceMap",
     "input a f32[1]; input b f32[2]; s = SequenceConstruct(a, b); t = SequenceMap(s, a) body={ input e; input k; n = Mul(e, k); output n };"
     "y = ConcatFromSequence(t) axis=0; output y",
     {"f32[1] = 2", "f32[2] = 3 4"},
     {"f32[3] = 4 6 8"}},
    {"Call",
     "input x f32[2]; weight w f32[2] = 3 4; y = ai.graphcore:Call(x) num_outputs=1 callee={ input p; q = Mul(p, w); output q }; output y",
     {"f32[2] = 1 2"},
     {"f32[2] = 3 8"}},
};

TEST_EACH(bodies_run, cases) {
    check_model_case(&cases[row]);
}

TEST(a_long_loop_is_planned_once) {
    TestRun run;
    WeftModel *model = text_model(
        "input m i64[]; input s0 i64[]; last = Loop(m, , s0) body={ input i; input go; input s; n = Add(s, i); output go n }; output last");
    MUST(test_run(&run, model, NULL, (const char *[]){"i64[] = 10000", "i64[] = 0", NULL}));
    ck_assert_int_eq(*(int64_t *)test_output(&run, 0)->data, 9999 * 10000 / 2);
    ck_assert_uint_eq(plans_made(run.program), 3); /* before the loop, its body, and after it */
    test_run_free(&run);
}

TEST(nested_loops_run_on_one_thread) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_threads(options, 1);
    WeftModel *model = text_model(
        "input m i64[]; input s0 i64[];"
        "last = Loop(m, , s0) body={ input i; input go; input s;"
        "  inner = Loop(m, , s) body={ input j; input on; input t; p = Mul(i, j); u = Add(t, p); output on u };"
        "  output go inner }; output last");
    TestRun run;
    MUST(test_run(&run, model, options, (const char *[]){"i64[] = 10", "i64[] = 0", NULL}));
    ck_assert_int_eq(*(int64_t *)test_output(&run, 0)->data, 45 * 45);
    test_run_free(&run);
    weft_options_free(options);
}
