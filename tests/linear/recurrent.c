#include "helpers.h"

/* One unit and two steps, so that the results can be worked out by hand. */
#define TINY(gates) "input x f32[2,1,1]; weight w f32[1," gates ",1] = 1; weight r f32[1," gates ",1] = 0.5; "
#define STEPS "f32[2,1,1] = 1 -2"

static const ModelCase cases[] = {
    {"RNN",
     TINY("1") "y, h = RNN(x, w, r); output y h",
     {STEPS},
     {"f32[2,1,1,1] = 0.76159416 -0.92450850", "f32[1,1,1] = -0.92450850"}},
    {"GRU", TINY("3") "y = GRU(x, w, r); output y", {STEPS}, {"f32[2,1,1,1] = 0.20482421 -0.81079965"}},
    {"LSTM",
     TINY("4") "y, h, c = LSTM(x, w, r); output y c",
     {STEPS},
     {"f32[2,1,1,1] = 0.36960635 -0.00766866", "f32[1,1,1] = -0.05482663"}},
    {"peepholes and coupled gates",
     TINY("4") "weight p f32[1,3] = 2; y = LSTM(x, w, r, , , , , p) input_forget=1; output y",
     {STEPS},
     {"f32[2,1,1,1] = 0.45108192 0.00715163"}},
    {"reversed and clipped",
     TINY("1") "y = RNN(x, w, r) direction=\"reverse\" clip=1.5 activations=[\"Affine\"]"
               " activation_alpha=[2.0] activation_beta=[1.0]; output y",
     {STEPS},
     {"f32[2,1,1,1] = 1 -2"}},
    {"a sequence that ends early",
     TINY("1") "weight n i32[1] = 1; y, h = RNN(x, w, r, , n); output y h",
     {STEPS},
     {"f32[2,1,1,1] = 0.76159416 0", "f32[1,1,1] = 0.76159416"}},
    {"no steps",
     "input x f32[0,1,1]; weight w f32[1,1,1]; weight s f32[1,1,1] = 3; y, h = RNN(x, w, w, , , s); output y h",
     {0},
     {"f32[0,1,1,1]", "f32[1,1,1] = 3"}},
    {"too long",
     TINY("1") "input n i32[1]; y = RNN(x, w, r, , n); output y",
     {STEPS, "i32[1] = 3"},
     {"error: sequence_lens has 3, but there are 2 steps"}},
    {"wrong gates",
     TINY("3") "y = LSTM(x, w, r); output y",
     {0},
     {"error: W must be float32 [1,4,1], not float32 [1,3,1]"}},
    {"wrong size",
     TINY("1") "y = RNN(x, w, r) hidden_size=2; output y",
     {0},
     {"error: hidden_size does not match"}},
    {"wrong direction", TINY("1") "y = RNN(x, w, r) direction=\"up\"; output y", {0}, {"error: not \"up\""}},
    {"unknown activation",
     TINY("1") "y = RNN(x, w, r) activations=[\"Step\"]; output y",
     {0},
     {"error: no activation \"Step\""}},
    {"too few activations",
     TINY("3") "y = GRU(x, w, r) activations=[\"Tanh\"]; output y",
     {0},
     {"error: needs 2 activations"}},
};

TEST_EACH(operators, cases) {
    check_model_case(&cases[row]);
}

static const struct {
    const char *op, *attributes;
    int gates, batch, directions, hidden;
} networks[] = {
    {"RNN", "direction=\"reverse\"", 1, 3, 1, 70},
    {"GRU", "direction=\"bidirectional\" linear_before_reset=1", 3, 7, 2, 19},
    {"LSTM", "direction=\"bidirectional\"", 4, 13, 2, 67},
    {"LSTM", "", 4, 2, 1, 200}, /* a task for each step */
    {"RNN", "", 1, 1, 1, 800},  /* deeper than one block */
};

/* A clip that never bites has the cell spelled out in small operators, which share no code with the
 * primitive. */
TEST_EACH(the_primitive_agrees_with_single_steps, networks) {
    int d = networks[row].directions, h = networks[row].hidden, width = networks[row].gates * h,
        batch = networks[row].batch;
    const char *op = networks[row].op, *attributes = networks[row].attributes,
               *c = networks[row].gates == 4 ? ", s" : "";
    Text model = text_of(
        "input x f32[5,%d,4]; weight w f32[%d,%d,4]; weight r0 f32[%d,%d,%d]; weight b f32[%d,%d];"
        "input s f32[%d,%d,%d]; input odd i32[%d]; weight three i32[] = 3; weight five i32[] = 5;"
        "weight small f32[] = 0.1; r = Mul(r0, small); less = Mul(odd, three); n = Sub(five, less);"
        "y, h = %s(x, w, r, b, n, s%s) %s; y2, h2 = %s(x, w, r, b, n, s%s) %s clip=1000.0; output y y2 h h2",
        batch, d, width, d, width, h, d, 2 * width, d, batch, h, batch, op, c, attributes, op, c, attributes);
    TestRun run = run_with(model.text, NULL);
    ck_assert_int_eq(count_planned(&run, "Recurrence"), 1);
    assert_close("Y", test_output(&run, 0), test_output(&run, 1), 1e-5);
    assert_close("Y_h", test_output(&run, 2), test_output(&run, 3), 1e-5);
    test_run_free(&run);
    check_variants_agree(model.text, 2e-5);
}
