/* A request with state gives what the same model gives, unoptimized, when its outputs are fed back by hand.
 */
#include "ir/isa.h"
#include "runtime/request.h"
#include "support/text_model.h"
#include <stdio.h>
#include <stdlib.h>
#include <weft/debug.h>
#include <weft/state.h>

/* ---- Models whose inputs are x, mask, and then states; and whose outputs are y, and then the states' ----
 */

#define START                                                                                                \
    "input x f32[2,n,4]; input mask f32[2,total]; input past f32[2,p,4]\n"                                   \
    "weight zero i64[] = 0; weight one i64[] = 1; weight at0 i64[1] = 0; weight at1 i64[1] = 1\n"            \
    "weight at2 i64[1] = 2; weight end i64[1] = 9223372036854775807\n"                                       \
    "all = Concat(past, x) axis=1; dims = Shape(all); ts = Gather(dims, at1); t = Squeeze(ts)\n"             \
    "ps = Shape(past) start=1 end=2; p = Squeeze(ps); ns = Sub(ts, ps)\n"
#define SCORES START "keys = Transpose(all) perm=[0,2,1]; scores = MatMul(x, keys)\n"
#define WEIGH "; w = Softmax(masked); y = MatMul(w, all); output y all"
#define SUM_OF(tensor) "; y = ReduceSum(" tensor ", at1); output y all"

#define GROUPED(width, depth, more)                                                                          \
    "input x f32[2,n," width "]; input mask f32[2,total]; input k f32[2,2,p," depth "];"                     \
    "input v f32[2,2,p," depth "]; weight cos f32[300,4]; weight sin f32[300,4]; weight sinks f32[6]\n"      \
    "weight at12 i64[2] = 1 2; weight less i32[2] = 1 1; bias = Unsqueeze(mask, at12)\n"                     \
    "ts = Shape(mask) start=1; total = Cast(ts) to=6; last = Sub(total, less)\n"                             \
    "y, k2, v2 = com.microsoft:GroupQueryAttention(x, , , k, v, last, total, cos, sin" more                  \
    " num_heads=6 kv_num_heads=2; output y k2 v2"

static const struct {
    const char *name, *model;
    const char *why_copied;
    int more_plans; /* than there are sizes of x */
    bool is_long;
} growing[] = {
    {"attention", SCORES "m = Unsqueeze(mask, at1); masked = Add(scores, m)" WEIGH},
    {"a causal mask from ranges", SCORES
     "own = Range(p, t, one); rows = Unsqueeze(own, at1); all_places = Range(zero, t, one);"
     "sees = LessOrEqual(all_places, rows); weight low f32[] = -1e30; masked = Where(sees, scores, low)" WEIGH},
    {"one from a table",
     SCORES "weight table f32[40,40]; rows = Slice(table, ps, ts, at0); term = Slice(rows, at0, ts, at1);"
            "masked = Add(scores, term)" WEIGH},
    {"one from Trilu",
     SCORES "size = Concat(ns, ts) axis=0; low = ConstantOfShape(size) value=<f32[1] = -1e30>;"
            "k = Add(p, one); term = Trilu(low, k); masked = Add(scores, term)" WEIGH},
    {"one joined from two parts",
     SCORES "wide = Concat(ns, ps) axis=0; seen = ConstantOfShape(wide); xt = Transpose(x) perm=[0,2,1];"
            "square = MatMul(x, xt); own = Gather(square, zero); term = Concat(seen, own) axis=1;"
            "masked = Add(scores, term)" WEIGH},
    {"positions from the mask",
     START "sums = CumSum(mask, one); back = Neg(ns); y = Slice(sums, back, end, at1); output y all"},
    {"indices from the end", START "weight i i64[2] = -1 0; y = Gather(all, i) axis=1; output y all"},
    {"growing indices",
     START "places = Range(zero, t, one); top = Sub(t, one); back = Sub(top, places);"
           "r = Gather(all, back) axis=1; m = Unsqueeze(mask, at2); both = Mul(r, m)" SUM_OF("both")},
    {"tuples of indices", START
     "places = Range(zero, t, one); c = Unsqueeze(places, at1); z = Mul(c, zero); i = Concat(z, c) axis=1;"
     "g = GatherND(mask, i); u = Mul(g, g); s = ScatterND(mask, i, u)" SUM_OF("s")},
    {"updates from the padding", START
     "places = Range(zero, t, one); top = Sub(t, one); back = Sub(top, places); c = Unsqueeze(back, at1);"
     "z = Mul(c, zero); i = Concat(z, c) axis=1; u = Cast(places) to=1; s = ScatterND(mask, i, u);"
     "both = Mul(s, mask)" SUM_OF("both")},
    {"an expansion with -1", START
     "weight keep i64[1] = -1; wanted = Concat(keep, ts, at1) axis=0; is = Equal(wanted, keep);"
     "size = Where(is, at1, wanted); weight c f32[2,1,4]; e = Expand(c, size); both = Mul(e, all)" SUM_OF(
         "both")},
    {"a window",
     START "weight size i64[1] = 6; from = Sub(ts, size); first = Max(from, at0);"
           "seen = Slice(all, first, end, at1)" SUM_OF("seen"),
     .more_plans = 1},
    {"a branch on the past",
     START "is_first = Equal(p, zero); y = If(is_first) then_branch={ a = Neg(x); output a } else_branch="
           "{ s = ReduceSum(past, at1); b = Add(x, s); output b }; output y all"},
    {"a length as a number", START "f = Cast(t) to=1; y = Div(x, f); output y all"},
    {"the largest", START "y = ReduceMax(all, at1); output y all"},
    {"a mean", START "y = ReduceMean(all, at1); output y all", "ReduceMean"},
    {"a size", START "n = Size(all); f = Cast(n) to=1; y = Mul(x, f); output y all", "Size"},
    {"a merged axis", START "flat = Flatten(all); y = ReduceSum(flat, at1); output y all", "Flatten"},
    {"a growing output", START "y = Neg(all); output y all", "'y' grows"},
    {"a state that changes", START "y = Neg(x); next = Neg(all); output y next", "is not its state"},
    {"a shape from data", START "at = NonZero(x); f = Cast(at) to=1; y = ReduceSum(f); output y all", "data"},
    {"grouped queries", GROUPED("80", "8", ") do_rotary=1"), .is_long = true},
    {"with a window and a cap",
     GROUPED("100", "10",
             ") do_rotary=1 rotary_interleaved=1 local_window_size=70 softcap=0.5 smooth_softmax=1"),
     .is_long = true},
    {"with a bias and sinks", GROUPED("720", "72", ", , bias, sinks) scale=0.3"), .is_long = true},
};

static const int64_t short_steps[] = {3, 1, 1, 1, 1, 3, 1, 1, 0}, long_steps[] = {110, 1, 30, 1, 1, 0};

static WeftOptions *new_options(void) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_threads(options, 2);
    return options;
}

/* Takes over the options. */
static TestRun compiled(const WeftModel *model, WeftOptions *options) {
    TestRun run;
    MUST(weft_compile(model, options, &run.program, &test_error));
    MUST(weft_request_new(run.program, &run.request, &test_error));
    weft_options_free(options);
    return run;
}

static int growing_axis(const WeftPort *port) {
    return port->shape.rank - 2;
}

static TestRun with_state(const WeftModel *model, Isa isa, bool optimizes) {
    WeftOptions *options = new_options();
    weft_options_set_instruction_set(options, isa_name(isa));
    weft_options_set_optimize(options, optimizes);
    weft_options_add_growing_input(options, "mask", 1);
    const WeftPort *port;
    for (size_t i = 2; (port = weft_model_input(model, i)); i++)
        weft_options_add_state(options, port->name, weft_model_output(model, i - 1)->name,
                               growing_axis(port));
    return compiled(model, options);
}

static void feed_step(const WeftModel *model, TestRun *run, int64_t past, int64_t fresh) {
    uint64_t seed = (uint64_t)past + 1;
    WeftShape shape = weft_model_input(model, 0)->shape;
    shape.dims[1] = fresh;
    WeftTensor x = random_tensor(WEFT_FLOAT32, shape, &seed);
    WeftTensor mask = random_tensor(WEFT_FLOAT32, (WeftShape){2, {2, past + fresh}}, &seed);
    MUST(weft_request_set_input(run->request, "x", &x, &test_error));
    MUST(weft_request_set_input(run->request, "mask", &mask, &test_error));
}

static void feed_back(const WeftModel *model, TestRun *run, int64_t past) {
    const WeftPort *port;
    for (size_t i = 2; (port = weft_model_input(model, i)); i++) {
        WeftTensor empty = {port->type, port->shape};
        empty.shape.dims[growing_axis(port)] = 0;
        MUST(weft_request_set_input(run->request, port->name, past ? test_output(run, i - 1) : &empty,
                                    &test_error));
    }
}

static void check_states(const WeftModel *model, const TestRun *run, const TestRun *by_hand) {
    const WeftPort *port;
    for (size_t i = 2; (port = weft_model_input(model, i)); i++) {
        WeftTensor state;
        MUST(weft_request_state(run->request, port->name, &state, &test_error));
        assert_close(port->name, &state, test_output(by_hand, i - 1), 1e-6);
    }
}

TEST_EACH(one_plan_serves_every_extent, growing) {
    WeftModel *model = text_model("%s", growing[row].model);
    WeftOptions *plain = new_options();
    weft_options_set_optimize(plain, false);
    TestRun by_hand = compiled(model, plain), runs[ISA_COUNT + 1];
    int n_runs = 0, sizes = growing[row].is_long ? 3 : 2;
    runs[n_runs++] = with_state(model, isa_best(), false);
    for (Isa isa = 0; isa < ISA_COUNT; isa++)
        if (isa_available(isa) && (growing[row].is_long || isa == isa_best()))
            runs[n_runs++] = with_state(model, isa, true);
    int64_t past = 0;
    for (const int64_t *fresh = growing[row].is_long ? long_steps : short_steps; *fresh; past += *fresh++) {
        feed_step(model, &by_hand, past, *fresh);
        feed_back(model, &by_hand, past);
        MUST(weft_request_run(by_hand.request, &test_error));
        for (TestRun *run = runs; run < runs + n_runs; run++) {
            MUST(weft_request_set_capacity(run->request, growing[row].is_long ? 143 : 50, &test_error));
            feed_step(model, run, past, *fresh);
            MUST(weft_request_run(run->request, &test_error));
            assert_close(growing[row].name, test_output(run, 0), test_output(&by_hand, 0), 2e-5);
            check_states(model, run, &by_hand);
        }
    }
    for (TestRun *run = runs; run < runs + n_runs; run++) {
        const char *why = weft_request_why_copied(run->request);
        ck_assert_msg(!why == !growing[row].why_copied, "%s: %s", growing[row].name, why);
        if (why)
            ASSERT_CONTAINS(why, growing[row].why_copied);
        else /* a branch or a clamp adds one */
            ck_assert_int_le(plans_made(run->program), sizes + 1 + growing[row].more_plans);
        test_run_free(run);
    }
    test_run_free(&by_hand);
    weft_model_free(model);
}

/* ---- The calls on a request ---- */

static const char *const summing[] = {
    "input x f32[n]; input past f32[p]; all = Concat(past, x) axis=0; y = ReduceSum(all) keepdims=0; output y all",
    "input x f32[n]; input past f32[p]; all = Concat(past, x) axis=0; mean = ReduceMean(all) keepdims=0;"
    "n = Size(all); f = Cast(n) to=1; y = Mul(mean, f); output y all",
};

static WeftStatus run_on(TestRun *run, const char *x) {
    WeftTensor tensor = text_tensor(x);
    MUST(weft_request_set_input(run->request, "x", &tensor, &test_error));
    return weft_request_run(run->request, &test_error);
}

static void gives(TestRun *run, const char *x, const char *y) {
    WeftTensor want = text_tensor(y);
    MUST(run_on(run, x));
    assert_close(x, test_output(run, 0), &want, 1e-6);
}

static TestRun one_state(const char *text, const char *input, const char *output, int axis) {
    WeftModel *model = text_model("%s", text);
    WeftOptions *options = new_options();
    weft_options_add_state(options, input, output, axis);
    TestRun run = compiled(model, options);
    weft_model_free(model);
    return run;
}

TEST_EACH(a_state_is_set_rewound_and_given_more_room, summing) {
    TestRun run = one_state(summing[row], "past", "all", 0);
    WeftTensor start = text_tensor("f32[2] = 1 2");
    MUST(weft_request_set_input(run.request, "past", &start, &test_error));
    MUST(weft_request_set_capacity(run.request, 4, &test_error));
    gives(&run, "f32[1] = 4", "f32[] = 7");
    ck_assert_int_eq(!!weft_request_why_copied(run.request), row);
    ck_assert_int_eq(weft_request_output(run.request, "all")->type, WEFT_UNDEFINED);
    MUST_FAIL(run_on(&run, "f32[2] = 100"), WEFT_CHECK_FAILED, "the state is full");
    gives(&run, "f32[1] = 8", "f32[] = 15");
    MUST_FAIL(run_on(&run, "f32[1] = 100"), WEFT_CHECK_FAILED, "the state is full");
    MUST_FAIL(weft_request_set_capacity(run.request, 3, &test_error), WEFT_INVALID, "from 4");
    MUST(weft_request_set_capacity(run.request, 9, &test_error));
    gives(&run, "f32[2] = 16 32", "f32[] = 63");
    MUST_FAIL(weft_request_rewind(run.request, 7, &test_error), WEFT_INVALID, "not an earlier extent");
    MUST(weft_request_rewind(run.request, 1, &test_error));
    gives(&run, "f32[1] = 10", "f32[] = 11");
    ck_assert_int_eq(weft_request_extent(run.request), 2);
    test_run_free(&run);
}

TEST(a_state_that_does_not_grow_is_replaced) {
    TestRun run = one_state("input x i64[1]; input h f32[batch,2]; weight steps f32[2,2] = 1 2 10 20;"
                            "step = Gather(steps, x); next = Add(h, step); output next",
                            "h", "next", WEFT_NO_AXIS);
    gives(&run, "i64[1] = 0", "f32[1,2] = 1 2");
    gives(&run, "i64[1] = 1", "f32[1,2] = 11 22");
    MUST_FAIL(run_on(&run, "i64[1] = 2"), WEFT_INVALID, "out of range");
    gives(&run, "i64[1] = 0", "f32[1,2] = 12 24");
    MUST_FAIL(weft_request_set_output(run.request, "next", &(float[2]){0}, 8, &test_error), WEFT_INVALID,
              "state");
    MUST(weft_request_rewind(run.request, 0, &test_error));
    gives(&run, "i64[1] = 1", "f32[1,2] = 10 20");
    ck_assert_int_eq(plans_made(run.program), 1);
    test_run_free(&run);
}

TEST(an_index_into_the_padding_is_refused) {
    TestRun run =
        one_state("input x i64[1]; input past i64[p]; all = Concat(past, x) axis=0; y = Gather(all, x);"
                  "output y all",
                  "past", "all", 0);
    gives(&run, "i64[1] = 0", "i64[1] = 0");
    MUST_FAIL(run_on(&run, "i64[1] = 2"), WEFT_INVALID, "within its axis");
    gives(&run, "i64[1] = -1", "i64[1] = -1");
    ck_assert(!weft_request_why_copied(run.request));
    test_run_free(&run);
}

TEST(tracing_a_nan_leaves_the_state) {
    TestRun run = one_state("input x f32[n]; input past f32[p]; all = Concat(past, x) axis=0;"
                            "s = ReduceSum(all) keepdims=0; y = Sqrt(s) name=\"root\"; output y all",
                            "past", "all", 0);
    gives(&run, "f32[1] = 9", "f32[] = 3");
    MUST(run_on(&run, "f32[1] = -10"));
    MUST_FAIL(weft_request_check_finite(run.request, &test_error), WEFT_CHECK_FAILED, "root");
    gives(&run, "f32[1] = 5", "f32[] = 2");
    test_run_free(&run);
}

static const struct {
    const char *input, *output;
    int axis;
    const char *words;
} refused[] = {
    {"none", "y", 0, "no input named 'none'"},
    {"x", "none", 0, "no output named 'none'"},
    {"x", "y", 1, "no free axis 1"},
    {"x", "y", -2, "cannot have an axis -2"},
};

TEST_EACH(a_state_must_fit_the_model, refused) {
    WeftModel *model = text_model("input x f32[n,2]; y = Neg(x); output y");
    WeftOptions *options = new_options();
    WeftProgram *program;
    weft_options_add_state(options, refused[row].input, refused[row].output, refused[row].axis);
    MUST_FAIL(weft_compile(model, options, &program, &test_error), WEFT_INVALID, refused[row].words);
    weft_options_free(options);
    weft_model_free(model);
}

TEST(only_the_last_index_is_computed) {
    const char *text =
        "input x f32[1,5,8]; weight w f32[8,8]; weight g f32[8]; weight s i64[3] = 1 5 8;"
        "c = Softmax(x) axis=1; n = LayerNormalization(c, g); h = MatMul(n, w); r = Reshape(h, s);"
        "y = Add(r, c); output y";
    WeftOptions *options = new_options();
    weft_options_keep_last(options, "y", 1);
    TestRun whole, last;
    MUST(test_run(&whole, text_model("%s", text), NULL, NULL));
    MUST(test_run(&last, text_model("%s", text), options, NULL));
    WeftTensor want = {WEFT_FLOAT32, {3, {1, 1, 8}}, (float *)test_output(&whole, 0)->data + 4 * 8};
    assert_close("y", test_output(&last, 0), &want, 1e-6);
    EACH_NODE (node, request_first_plan(last.request)->graph)
        if (node_is(node, "FusedMatMul") || node_is(node, "LayerNormalization"))
            ck_assert_int_eq(value_elements(node->out[0]), 8);
    weft_options_free(options);
    test_run_free(&whole);
    test_run_free(&last);
}

/* ---- Weights without lower halves ---- */

static void write_halves(FILE *text, int count, bool spoils_last) {
    uint64_t seed = 3;
    for (int i = 0; i < count; i++)
        fprintf(text, " %.9g",
                (test_random_below(&seed, 255) - 127) / 128. + (spoils_last && i == count - 1) * 1e-3);
}

TEST_ROWS(a_weight_of_16_bits_is_held_so, 2) {
    enum { DEPTH = 200, COLUMNS = 70, BLOCKS = 64, BYTES = DEPTH * COLUMNS * sizeof(float) };
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    fprintf(stream, "input x i64[n]; input h f32[1]; weight w f32[%d,%d] =", DEPTH, COLUMNS);
    write_halves(stream, DEPTH * COLUMNS, row);
    fprintf(stream, "; weight scales f32[%d,%d] =", COLUMNS, BLOCKS);
    write_halves(stream, COLUMNS * BLOCKS, row);
    fprintf(
        stream,
        "; weight b f32[%d]; t = Transpose(w); e = Gather(t, x); p = MatMul(e, w); s = Add(p, b); y = Relu(s);"
        "weight q u8[%d,%d,4]; weight wide i64[2] = 1 %d; one = Cast(x) to=1; weight at1 i64[1] = 1;"
        "c = Unsqueeze(one, at1); a = Expand(c, wide); z = com.microsoft:MatMulNBits(a, q, scales) K=%d N=%d "
        "bits=2 block_size=16 accuracy_level=4; next = Neg(h); output y z next",
        COLUMNS, COLUMNS, BLOCKS, 16 * BLOCKS, 16 * BLOCKS, COLUMNS);
    fclose(stream);
    WeftModel *model = text_model("%s", text);
    free(text);
    static const char *const lookups[] = {"i64[1] = 69", "i64[2] = 3 64", "i64[7] = 0 1 -1 65 17 63 5"};
    for (size_t i = 0; i < ISA_COUNT * COUNT(lookups); i++) {
        if (!isa_available(i % ISA_COUNT))
            continue;
        WeftOptions *options = new_options(), *plain = new_options();
        weft_options_set_instruction_set(options, isa_name(i % ISA_COUNT));
        weft_options_add_state(options, "h", "next", WEFT_NO_AXIS);
        TestRun run = compiled(model, options), whole;
        MUST(test_run(&whole, weft_model_retain(model), plain,
                      (const char *[]){lookups[i / ISA_COUNT], NULL}));
        MUST(run_on(&run, lookups[i / ISA_COUNT]));
        for (size_t output = 0; output < 2; output++)
            assert_close("halved", test_output(&run, output), test_output(&whole, output), 1e-6);
        size_t held = weft_request_footprint(run.request).constant_bytes;
        size_t usual = weft_request_footprint(whole.request).constant_bytes;
        ck_assert_msg(row ? held >= BYTES : held + COLUMNS * BLOCKS * 2 < usual, "%zu of %zu", held, usual);
        ck_assert_int_eq(run.program->halved_weights.count, row ? 0 : 2);
        weft_options_free(plain);
        test_run_free(&run);
        test_run_free(&whole);
    }
    weft_model_free(model);
}
