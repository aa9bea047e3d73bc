/* The fast paths, forward and backward, against the plain ones; and what the passes leave of a network. */
#include "ir/numbers.h"
#include "ir/options/options.h"
#include "runtime/request.h"
#include "support/text_model.h"
#include <stdio.h>
#include <weft/train.h>

/* Each takes `x` to `y`, with `w` among its weights. TYPE stands for the type. */
#define NORM(c) "weight s TYPE[" #c "]; weight b TYPE[" #c "]; weight v TYPE[" #c "] = 2;"
#define SAME " pads=[1,1,1,1];"

static const struct {
    const char *name, *model;
    bool is_large; /* too much for the generic path: unoptimized float32 stands in */
} networks[] = {
    {"a stem", "input x TYPE[2,3,21,19]; weight w TYPE[24,3,7,7]; weight b TYPE[24];"
               "c = Conv(x, w, b) strides=[2,2] pads=[3,3,3,3]; r = Relu(c);"
               "y = MaxPool(r) kernel_shape=[3,3] strides=[2,2]" SAME},
    {"depthwise, then pointwise",
     "input x TYPE[2,8,9,11]; weight e TYPE[52,8,1,1]; weight w TYPE[52,1,3,3]; weight p TYPE[8,52,1,1];"
     "a = Conv(x, e); h = HardSwish(a); d = Conv(h, w) group=52" SAME
     "r = Relu(d); q = Conv(r, p); y = Add(q, x);"},
    {"depthwise with a stride",
     "input x TYPE[3,8,40,31]; weight e TYPE[80,8,1,1]; weight w TYPE[80,1,5,5];"
     "a = Conv(x, e); r = Relu(a); y = Conv(r, w) group=80 strides=[2,2] pads=[2,2,2,2];"},
    {"narrow groups", "input x TYPE[2,24,9,9]; weight w TYPE[24,4,3,3]; y = Conv(x, w) group=6" SAME},
    {"transposed groups",
     "input x TYPE[2,8,4,5]; weight w TYPE[8,3,4,4];" NORM(
         6) "c = ConvTranspose(x, w) group=2 strides=[2,2]" SAME "y = BatchNormalization(c, s, b, b, v);"},
    {"sound", "input x TYPE[2,6,700]; weight w TYPE[10,6,5]; c = Conv(x, w) dilations=[3] pads=[12,0];"
              "t = Tanh(c); y = AveragePool(t) kernel_shape=[3] strides=[2] pads=[1,1];"},
    {"volumes", "input x TYPE[1,4,5,6,7]; weight w TYPE[5,4,3,3,3];" NORM(
                    5) "c = Conv(x, w) pads=[1,1,1,1,1,1];"
                       "n = InstanceNormalization(c, s, b); y = LeakyRelu(n);"},
    {"a residual block in training",
     "input x TYPE[4,20,6,7]; weight w TYPE[20,20,3,3]; weight u TYPE[20,20,1,1];" NORM(
         20) "r = Relu(x); c = Conv(r, w)" SAME "n = BatchNormalization(c, s, b, b, v) training_mode=1;"
             "d = Conv(r, u); m = BatchNormalization(d, b, s, b, v) training_mode=1; a = Add(n, m); y = Relu(a);"},
    {"normalised groups",
     "input x TYPE[2,4,9,9]; weight w TYPE[12,4,1,1]; weight k TYPE[12,1,1];" NORM(
         12) "c = Conv(x, w); n = GroupNormalization(c, s, b) num_groups=3; m = Mul(n, k); y = Add(k, m);"},
    {"normalised planes",
     "input x TYPE[3,5,70,70]; weight w TYPE[5];" NORM(
         5) "n = InstanceNormalization(x, w, b);"
            "m = BatchNormalization(x, s, b, b, v) training_mode=1; a = Add(m, n); y = Sigmoid(a);"},
    {"branches",
     "input x TYPE[2,4,6,6]; weight w TYPE[8,4,1,1]; weight pads i64[8] = 0 0 1 0 0 0 2 1;"
     "weight u TYPE[4,10,3,3]; c = Conv(x, w); p, q = Split(c) axis=1 num_outputs=2; l = LRN(p) size=3;"
     "g = GlobalAveragePool(q); e = Mul(g, q); weight two TYPE[2,2,6,6]; j = Concat(l, e, two) axis=1;"
     "z = Pad(j, pads); y = Conv(z, u);"},
    {"the model's own transposes",
     "input x TYPE[2,6,5,5]; weight w TYPE[6,1,3,3]; weight m TYPE[6,6]; weight k TYPE[6,1,1];"
     "c = Conv(x, w) group=6" SAME "t = Transpose(c) perm=[0,2,3,1]; p = MatMul(t, m);"
     "f = Transpose(p) perm=[0,3,1,2]; g = Mul(f, k); a = Add(g, c); y = Conv(a, w) group=6;"},
    {"resized", "input x TYPE[1,3,4,5]; weight w TYPE[3,3,1,1]; weight twice f32[4] = 1 1 2 2;"
                "c = Conv(x, w); r = Resize(c, , twice) mode=\"linear\"; y = Conv(r, w);"},
    {"wide kernels",
     "input x TYPE[1,17,9,20]; weight w TYPE[17,1,7,7]; weight u TYPE[17,1,5,5]; weight t TYPE[17,1,3,3];"
     "c = Conv(x, w) group=17 pads=[3,3,3,3]; d = Conv(c, u) group=17 pads=[2,2,2,2]; y = Conv(d, t) group=17 strides=[2,2];"},
    {"bands",
     "input x TYPE[2,4,60,50]; weight e TYPE[72,4,1,1]; weight b TYPE[72]; weight w TYPE[72,1,3,3];"
     "a = Conv(x, e, b); t = Tanh(a); y = Conv(t, w, b) group=72" SAME,
     true},
    {"side by side",
     "input x TYPE[1,16,56,56]; weight w TYPE[24,16,3,3]; weight u TYPE[20,16,1,1]; weight d TYPE[16,1,3,3];"
     "a = Conv(x, w)" SAME "t = Tanh(a); b = Conv(x, u); c = Conv(x, d) group=16" SAME
     "y = Concat(t, b, c) axis=1;",
     true},
    {"unfolded",
     "input x TYPE[2,100,15,15]; weight w TYPE[200,100,3,3]; weight u TYPE[100,200,1,1]; weight b TYPE[100];"
     "weight r TYPE[2,100,8,8]; c = Conv(x, w) strides=[2,2]" SAME "d = Conv(c, u, b); y = Add(d, r);",
     true},
    {"patches of 4",
     "input x TYPE[3,70,23,30]; weight w TYPE[83,70,3,3]; weight b TYPE[83];"
     "c = Conv(x, w, b) pads=[1,0,2,1]; y = Tanh(c);",
     true},
    {"patches of 3",
     "input x TYPE[9,150,6,6]; weight w TYPE[150,150,3,3]; c = Conv(x, w)" SAME "y = Add(c, x);", true},
    {"patches of 2", "input x TYPE[40,160,2,2]; weight w TYPE[160,160,3,3]; y = Conv(x, w) pads=[2,2,0,0];",
     true},
    {"patches in groups",
     "input x TYPE[2,96,16,16]; weight w TYPE[96,48,3,3]; r = Relu(x); y = Conv(r, w) group=2" SAME, true},
    {"streamed weights",
     "input x TYPE[3,150,3,4]; input w TYPE[150,150,3,3]; weight b TYPE[150];"
     "r = Relu(x); c = Conv(r, w, b)" SAME "a = Add(c, x); y = Relu(a);",
     true},
    {"streamed groups with a stride",
     "input x TYPE[2,260,5,6]; input w TYPE[140,130,3,3]; y = Conv(x, w) group=2 strides=[2,2]" SAME, true},
    {"streamed points", "input x TYPE[2,700,7,7]; input w TYPE[200,700,1,1]; y = Conv(x, w);", true},
    {"streamed into one output", "input x TYPE[1,15000,3,3]; input w TYPE[1,15000,3,3]; y = Conv(x, w);",
     true},
    {"several chunks",
     "input x TYPE[2,700,5,5]; weight w TYPE[40,700,2,2]; weight b TYPE[40];"
     "c = Conv(x, w, b) strides=[2,2]" SAME "y = Tanh(c);",
     true},
};

typedef struct {
    const char *type;
    Isa isa;
    bool optimize, has_gradients;
    unsigned threads;
    bool is_bfloat16;
} Variant;

static WeftModel *typed_model(const char *text, const char *type, bool has_loss) {
    char model[2048];
    snprintf(model, sizeof model, "%s %s", text,
             has_loss ? "y2 = Mul(y, y); loss = ReduceSum(y2) keepdims=0; output y loss" : "output y");
    for (char *at; (at = strstr(model, "TYPE"));) {
        *at = ' ';
        memcpy(at + 1, type, 3);
    }
    return text_model("%s", model);
}

static TestRun run_variant(const char *text, Variant variant) {
    TestRun run;
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_instruction_set(options, isa_name(variant.isa));
    weft_options_set_optimize(options, variant.optimize);
    weft_options_set_threads(options, variant.threads);
    options->linear.bfloat16 = variant.is_bfloat16;
    if (variant.has_gradients) {
        weft_options_set_loss(options, "loss", NULL);
        weft_options_add_anchor(options, "Gradient___x");
        weft_options_add_anchor(options, "Gradient___w");
    }
    MUST(test_run(&run, typed_model(text, variant.type, variant.has_gradients), options, NULL));
    weft_options_free(options);
    return run;
}

static void assert_runs_close(const char *name, const TestRun *got, const TestRun *want, double tolerance) {
    SCOPED_ARENA(arena);
    for (size_t i = 0; weft_program_output_name(want->program, i); i++) {
        WeftTensor wanted = {WEFT_FLOAT32, test_output(want, i)->shape};
        wanted.data = arena_alloc(&arena, weft_tensor_bytes(&wanted), 1);
        MUST(weft_tensor_convert(test_output(want, i), &wanted, &test_error));
        assert_close(arena_printf(&arena, "%s, %s", name, weft_program_output_name(want->program, i)),
                     test_output(got, i), &wanted, tolerance);
    }
}

static void check_network(int row, bool has_gradients) {
    const char *name = networks[row].name, *model = networks[row].model;
    bool is_large = networks[row].is_large;
    TestRun plain =
        run_variant(model, (Variant){is_large ? "f32" : "f64", isa_best(), false, has_gradients, 1});
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_available(isa))
            continue;
        TestRun alone = run_variant(model, (Variant){"f32", isa, true, has_gradients, 1});
        TestRun together = run_variant(model, (Variant){"f32", isa, true, has_gradients, 3});
        assert_runs_close(name, &alone, &plain, is_large ? 1e-3 : 1e-4);
        assert_runs_close(name, &together, &alone, 0);
        test_run_free(&alone);
        test_run_free(&together);
    }
    test_run_free(&plain);
}

TEST_EACH(fast_paths_agree, networks) {
    check_network(row, false);
}

TEST_EACH(fast_gradients_agree, networks) {
    check_network(row, true);
}

/* Small whole numbers lose nothing in bfloat16, and 257 does. */
TEST(bfloat16_rounds_the_factors) {
    const char *model = "input x f32[1,8,3]; weight w f32[2,8,2] = 2; weight t f32[8,1,2] = 1;"
                        "y = Conv(x, w) pads=[1,0]; z = ConvTranspose(x, t); output y z";
    TestRun run;
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    options->linear.bfloat16 = true;
    MUST(test_run(&run, text_model("%s", model), options, (const char *[]){"f32[1,8,3] = 257", NULL}));
    WeftTensor y = text_tensor("f32[1,2,3] = 4096 8192 8192 4096 8192 8192");
    WeftTensor z = text_tensor("f32[1,1,4] = 2048 4096 4096 2048");
    assert_close("y", test_output(&run, 0), &y, 0);
    assert_close("z", test_output(&run, 1), &z, 0);
    test_run_free(&run);
    weft_options_free(options);
}

/* Signs, and images clipped to small numbers, so every product and every stored image is exact. The second
 * convolution is deeper than one block, and 96 channels end inside a panel. No size suits Winograd. */
TEST(images_between_convolutions_stay_bfloat16) {
    const char *model =
        "input x TYPE[2,20,7,5]; weight p TYPE[96,20,1,1]; weight q TYPE[96,96,5,2]; weight r TYPE[96,96,1,1];"
        "weight s TYPE[96,96,2,1]; weight t TYPE[96]; weight lo TYPE[] = -4; weight hi TYPE[] = 6;"
        "X = Sign(x); P = Sign(p); Q = Sign(q); R = Sign(r); S = Sign(s); T = Sign(t);"
        "a = Conv(X, P, T); A = LeakyRelu(a) alpha=0.5; b = Conv(A, Q, T) pads=[2,1,2,0]; c = Add(b, A);"
        "C = Clip(c, lo, hi); d = Conv(C, R); D = Clip(d, lo, hi); e = Conv(D, S) pads=[1,0,0,0]; y = Add(e, C);";
    TestRun plain = run_variant(model, (Variant){"f64", isa_best(), false, false, 1});
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_available(isa))
            continue;
        TestRun narrow = run_variant(model, (Variant){"f32", isa, true, false, 2, .is_bfloat16 = true});
        assert_runs_close(isa_name(isa), &narrow, &plain, 0);
        int images = 0;
        EACH_NODE (node, request_first_plan(narrow.request)->graph)
            images += node_is(node, "PackedConv") && node->out[0]->type == WEFT_BFLOAT16;
        ck_assert_int_eq(images, 3);
        test_run_free(&narrow);
    }
    test_run_free(&plain);
}

static const struct {
    const char *network;
    bool has_gradients;
    const char *type;
    int count;
} leftovers[] = {
    {"a stem", false, "Relu", 0},
    {"a stem", true, "Pool", 2},
    {"depthwise, then pointwise", false, "Transpose", 2},
    {"depthwise, then pointwise", false, "Add", 0},
    {"transposed groups", false, "ChannelAffine", 0},
    {"a residual block in training", false, "ChannelAffine", 1},
    {"normalised groups", false, "Transpose", 2},
    {"branches", false, "Transpose", 2},
    {"the model's own transposes", false, "Transpose", 2},
    {"resized", false, "Transpose", 2},
    {"bands", false, "PackedConv", 1},
    {"side by side", false, "Concat", 0},
    {"patches in groups", true, "ReluBackward", 0},
    {"streamed weights", true, "PackConvWeights", 0},
    {"streamed groups with a stride", true, "PackConvWeights", 0},
    {"streamed points", true, "PackConvWeights", 0},
};

TEST_EACH(passes_leave_little, leftovers) {
    size_t index = 0;
    while (!same_text(networks[index].name, leftovers[row].network))
        index++;
    TestRun run = run_variant(networks[index].model,
                              (Variant){"f32", isa_best(), true, leftovers[row].has_gradients, 1});
    ck_assert_int_eq(count_planned(&run, leftovers[row].type), leftovers[row].count);
    test_run_free(&run);
}
